"""Jobs on IBM's service."""
