"""Experiments, their runs, sweeps and error budgets."""
