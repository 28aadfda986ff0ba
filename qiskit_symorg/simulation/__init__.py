"""Exact states, Pauli propagation, noisy shots and gradients."""
