"""What to measure, and how to estimate sector statistics from the shots."""
