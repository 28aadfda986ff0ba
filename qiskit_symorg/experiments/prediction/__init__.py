"""What an experiment would give under a backend's noise, with no shots."""
