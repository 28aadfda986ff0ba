"""Experiment files and the symorg command."""
