"""Which kind of backend this is, found without importing IBM's client."""

import sys
from typing import Any

from qiskit.providers import BackendV2

from qiskit_symorg.core.errors import InputError

# The limits are fixed, and not read from the machine, so that a seed gives the same shots everywhere.
WIDEST_DENSITY_MATRIX = 12
WIDEST_STATE_VECTOR = 26

_GENERIC = ("qiskit.providers.fake_provider", "GenericBackendV2")
_BASIC = ("qiskit.providers.basic_provider", "BasicSimulator")


def _is_instance(backend: Any, module: str, name: str) -> bool:
    """An object cannot be of a class whose module was never imported."""
    return module in sys.modules and isinstance(backend, getattr(sys.modules[module], name))


def is_ibm(backend: Any) -> bool:
    """Say whether this is a real IBM device."""
    return _is_instance(backend, "qiskit_ibm_runtime.ibm_backend", "IBMBackend")


def is_fake(backend: Any) -> bool:
    """Say whether this is one of the device snapshots that come with IBM's client."""
    return _is_instance(backend, "qiskit_ibm_runtime.fake_provider.fake_backend", "FakeBackendV2")


def is_aer(backend: Any) -> bool:
    return _is_instance(backend, "qiskit_aer.backends.aerbackend", "AerBackend")


def is_twin(backend: Any) -> bool:
    return _is_instance(backend, "qiskit_symorg.backends.noisy", "Twin")


def is_generic(backend: Any) -> bool:
    """Say whether this is Qiskit's made-up device, which runs on Aer with the noise of its target."""
    # A subclass may run circuits in its own way.
    return _is_instance(backend, *_GENERIC) and type(backend).run.__qualname__ == "GenericBackendV2.run"


def has_known_noise(backend: Any) -> bool:
    """Say whether the backend's noise can be read, so that the fast simulation can stand in for it."""
    return is_aer(backend) or is_fake(backend) or is_twin(backend) or is_generic(backend)


def is_simulated(backend: Any) -> bool:
    """Say whether the backend is known to run on this machine, at no charge."""
    return has_known_noise(backend) or _is_instance(backend, *_GENERIC) or _is_instance(backend, *_BASIC)


def has_own_target(backend: BackendV2) -> bool:
    """A bare Aer simulator makes up its target on request, with a width that means nothing."""
    return not is_aer(backend) or is_twin(backend) or backend._from_backend


def qubit_limit(backend: BackendV2) -> int | None:
    """The widest circuit that the backend takes; None for a simulator that is limited by memory alone."""
    if has_own_target(backend):
        return backend.num_qubits or None
    edges = aer_couplers(backend)
    return max(map(max, edges)) + 1 if edges else None


def aer_couplers(backend: BackendV2) -> list[list[int]] | None:
    """Aer keeps its coupling map as it was given: as a list of pairs, or as a `CouplingMap`."""
    return [list(map(int, pair)) for pair in backend.configuration().coupling_map or ()] or None


def checked_backend(backend: Any) -> BackendV2:
    """Return `backend` if it is one."""
    if not isinstance(backend, BackendV2):
        hint = f"load_backend({backend!r})" if isinstance(backend, str) else "load_backend('fake_torino')"
        found = "a str" if isinstance(backend, str) else f"{backend!r:.80}"
        raise InputError(
            f"backend is {found}. Give a Qiskit BackendV2, such as {hint} or Noise(…).backend(n)."
        )
    return backend
