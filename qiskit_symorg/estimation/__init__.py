"""From shots to sector statistics."""
