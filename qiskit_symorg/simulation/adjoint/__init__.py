"""Expectation values and their gradients by the adjoint method."""
