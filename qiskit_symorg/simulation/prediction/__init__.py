"""What endless shots of a noisy circuit would give, without drawing any."""
