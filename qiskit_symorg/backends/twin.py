"""The twin is in `noisy`."""

from qiskit_symorg.backends.noisy import Twin

__all__ = ["Twin"]
