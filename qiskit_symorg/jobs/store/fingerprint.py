"""Moved to core."""

from qiskit_symorg.core.fingerprint import digest, plain, request_parts  # noqa: F401
