"""From a plan to stored shots, on any device."""
