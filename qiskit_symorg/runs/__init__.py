"""Experiments, their runs, echoes and sweeps."""
