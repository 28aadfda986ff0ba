"""The kinds of backend are told apart in `load`."""

from qiskit_symorg.backends.load import is_ibm

__all__ = ["is_ibm"]
