"""Backends by name or from a file, and all that depends on which kind of backend one is."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.backends.aerbackend import AerBackend
from qiskit_aer.noise import NoiseModel

from qiskit_symorg.backends.aer_internals import changed_options, has_own_target, snapshot_model
from qiskit_symorg.backends.calibration.ibm_csv import read_calibration_csv
from qiskit_symorg.backends.calibration.ibm_properties import calibration_from_properties
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.channels import Channels, Strengths
from qiskit_symorg.backends.chip import Chip, without_bounded_gates
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.backends.noise_model import ModelChannels, aer_couplers, noisy_target, option_doubt
from qiskit_symorg.backends.noisy import NoisyAer, Twin, UnscheduledTwin
from qiskit_symorg.backends.profile import ProfileAer
from qiskit_symorg.core.errors import InputError, checked_path, suggest
from qiskit_symorg.readers.tables import read_json

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_SNAPSHOT_FILE = "calibration.json"
_GENERIC = ("qiskit.providers.fake_provider", "GenericBackendV2")
_BASIC = ("qiskit.providers.basic_provider", "BasicSimulator")
_Built = TypeVar("_Built")
_built: WeakKeyDictionary[BackendV2, tuple[list[Any], dict[Any, Any]]] = WeakKeyDictionary()


def load_backend(
    name_or_path: str | Path, service: QiskitRuntimeService | None = None, instance: str | None = None
) -> BackendV2:
    """A backend by its name, or a simulated one from a file.

    Args:
        name_or_path: "aer" (no noise); a snapshot such as "fake_torino"; a device such as "ibm_fez"; a
            noise profile (.toml); or, for a twin, IBM's calibration table (.csv), its backend
            properties (.json) or a run folder.
        service: For a device; by default, the saved account.
        instance: The name or CRN of its instance; by default, the account's.

    Example:
        >>> load_backend("fake_manila").num_qubits
        5
    """
    if isinstance(name_or_path, BackendV2):
        return name_or_path
    if not isinstance(name_or_path, str | Path):
        raise InputError(
            f"The backend is {name_or_path!r:.80}. Give a name such as 'fake_torino', or a path."
        )
    name = name_or_path.strip().casefold().replace("-", "_") if isinstance(name_or_path, str) else ""
    if name in ("aer", "aer_simulator"):
        return AerSimulator()
    if re.fullmatch(r"fake\w+", name):
        return _fake_backend(name)
    if re.fullmatch(r"ibm_\w+", name):
        from qiskit_symorg.backends.ibm_account import ibm_backend

        return ibm_backend(name, service, instance)
    path = checked_path("name_or_path", name_or_path)
    if re.fullmatch(r"\w*", name) and isinstance(name_or_path, str) and not (name and path.exists()):
        raise InputError(
            f"The backend {name_or_path!r} is not known. Give 'aer', a snapshot such as 'fake_torino', a "
            "device such as 'ibm_fez', or the path of a noise profile, a calibration file or a run folder."
        )
    return _from_file(path)


def _fake_backend(name: str) -> BackendV2:
    from qiskit_ibm_runtime import fake_provider

    classes = {
        kind.backend_name: kind for kind in vars(fake_provider).values() if hasattr(kind, "backend_name")
    }
    for known, kind in classes.items():
        if name in (known, kind.__name__.casefold()):
            return kind()
    raise InputError(f"There is no snapshot named {name!r}. {suggest(name, classes)}")


def _from_file(path: Path) -> BackendV2:
    if path.is_dir():
        if not (path / _SNAPSHOT_FILE).is_file():
            raise InputError(
                f"{path} holds no {_SNAPSHOT_FILE}. Give the folder of a run on a device, a snapshot, a "
                "twin or a noise profile."
            )
        path = path / _SNAPSHOT_FILE
    suffix = path.suffix.casefold()
    if suffix == ".toml":
        return Noise.load(path).backend()
    if suffix == ".json":
        return backend_from_snapshot(read_json(path), path)
    return Twin(read_calibration_csv(path))


def backend_from_snapshot(snapshot: Any, source: str | Path) -> BackendV2:
    """Undo `calibration_snapshot`, or read IBM's backend properties."""
    if isinstance(snapshot, dict) and "noise" in snapshot:
        return Noise.from_dict(snapshot["noise"], source).backend(snapshot.get("num_qubits"))
    return Twin(*calibration_from_properties(snapshot, source))


def calibration_snapshot(backend: BackendV2) -> dict[str, Any] | None:
    """The backend's noise as JSON, from which `load_backend` builds it again; None if it has no such form."""
    if isinstance(backend, ProfileAer):
        whole = backend.strengths == Strengths() and not backend.altered
        return {"noise": backend.noise.to_dict(), "num_qubits": backend.num_qubits} if whole else None
    if not _is_calibrated(backend):
        return None
    twin = twin_of(backend)
    return twin.calibration.to_dict() | {"strengths": vars(twin.strengths)}


def checked_backend(backend: Any) -> BackendV2:
    """Return `backend` if it is one."""
    if not isinstance(backend, BackendV2):
        hint = f"load_backend({backend!r})" if isinstance(backend, str) else "load_backend('fake_torino')"
        found = "a str" if isinstance(backend, str) else f"{backend!r:.80}"
        raise InputError(
            f"backend is {found}. Give a Qiskit BackendV2, such as {hint} or Noise(…).backend(n)."
        )
    return backend


def _is_instance(backend: Any, module: str, name: str) -> bool:
    """Imports nothing, since an object cannot be of a class whose module was never imported."""
    return module in sys.modules and isinstance(backend, getattr(sys.modules[module], name))


def is_ibm(backend: Any) -> bool:
    """Say whether this is a real IBM device."""
    return _is_instance(backend, "qiskit_ibm_runtime.ibm_backend", "IBMBackend")


def _is_snapshot(backend: Any) -> bool:
    return _is_instance(backend, "qiskit_ibm_runtime.fake_provider.fake_backend", "FakeBackendV2")


def is_simulated(backend: Any) -> bool:
    """Say whether the backend is known to run on this machine, at no charge."""
    by_qiskit = _is_instance(backend, *_GENERIC) or _is_instance(backend, *_BASIC)
    return isinstance(backend, AerBackend) or _is_snapshot(backend) or by_qiskit


def _is_bare_aer(backend: BackendV2) -> bool:
    return isinstance(backend, AerBackend) and not isinstance(backend, Twin) and not has_own_target(backend)


def qubit_limit(backend: BackendV2) -> int | None:
    """The widest circuit that the backend takes; None for a simulator that is limited by memory alone."""
    if not _is_bare_aer(backend):
        return backend.num_qubits or None
    edges = aer_couplers(backend)
    return max(map(max, edges)) + 1 if edges else None


def compilation_target(backend: BackendV2) -> Target:
    """The instructions that circuits for `backend` are compiled to."""
    return noisy_target(backend) if _is_bare_aer(backend) else without_bounded_gates(backend.target)


def _is_calibrated(backend: BackendV2) -> bool:
    """An Aer simulator's noise need not be that of its target."""
    if isinstance(backend, Twin) or _is_snapshot(backend) or is_ibm(backend):
        return _model_set_on(backend) is None
    return not isinstance(backend, AerBackend) and Chip.from_target(backend.target) is not None


def _model_set_on(backend: BackendV2) -> NoiseModel | None:
    """The noise model that `set_options` has put in the place of a snapshot's or a twin's own."""
    if not (isinstance(backend, Twin) or _is_snapshot(backend)):
        return None
    model = backend.options.get("noise_model")
    if isinstance(backend, Twin) or backend.sim is None:
        return model
    # A snapshot's first `run` sets its own model there.
    model = NoiseModel() if model is None else model
    return None if _digest(ModelChannels(model).describe()) == _built_from(backend, _own_digest) else model


def _own_digest(snapshot: BackendV2) -> str:
    return _digest(ModelChannels(snapshot_model(snapshot)).describe())


def _built_from(backend: BackendV2, build: Callable[[BackendV2], _Built]) -> _Built:
    """`build(backend)`, which is kept until the target is refreshed or its errors and times are edited."""
    target = backend.target
    state = [target.dt, [(own.t1, own.t2) for own in target.qubit_properties or ()]]
    state += [(own.error, own.duration) for name in target for own in target[name].values() if own]
    if backend not in _built or _built[backend][0] != state:
        _built[backend] = state, {}
    known = _built[backend][1]
    return known[build] if build in known else known.setdefault(build, build(backend))


def _twin(backend: BackendV2) -> Twin:
    return Twin(Calibration.from_backend(backend))


def _generic_channels(backend: BackendV2) -> Channels:
    return ModelChannels(NoiseModel.from_backend(backend), of_device=True)


def twin_of(backend: BackendV2) -> Twin:
    """The simulated twin of a device or of a snapshot."""
    return backend if isinstance(backend, Twin) else _built_from(checked_backend(backend), _twin)


def unscheduled(backend: BackendV2) -> BackendV2:
    """The backend with no relaxation in a device's waits, which is the noise of format version 1."""
    noise = aer_noise(backend)
    if noise is None or not isinstance(noise.sampler, Twin):
        return backend
    return UnscheduledTwin(noise.sampler.calibration, noise.sampler.strengths)


def adjustable(backend: BackendV2 | Noise, purpose: str) -> Twin | ProfileAer:
    """A simulator of the backend's noise that can be scaled, or switched off source by source."""
    if isinstance(backend, Noise):
        backend = backend.backend()
    if isinstance(backend, ProfileAer) and not backend.altered:
        return backend
    if not _is_calibrated(checked_backend(backend)):
        raise InputError(
            f"{purpose} needs noise that can be taken apart, and {backend.name} has none. As the backend, "
            "give a snapshot such as fake_torino, a noise profile or a calibration file's twin."
        )
    return twin_of(backend)


class AerNoise(NamedTuple):
    """The noise of a backend that runs on Aer.

    Attributes:
        sampler: The backend on which Aer samples whole circuits under that noise.
        doubt: Why `channels` may not be all that shapes its distribution; None if they are known to be.
    """

    channels: Channels
    sampler: BackendV2
    doubt: str | None = None


def aer_noise(backend: BackendV2) -> AerNoise | None:
    """None for a backend that is not known to run on Aer. A subclass may run circuits in its own way."""
    runner = type(backend).run.__qualname__
    if runner in ("FakeBackendV2.run", "NoisyAer.run") and (model := _model_set_on(backend)) is not None:
        sampler = AerSimulator(**changed_options(backend) | {"noise_model": model})
        return AerNoise(ModelChannels(model), sampler, option_doubt(sampler))
    if _is_snapshot(backend) and runner == "FakeBackendV2.run":
        twin = twin_of(backend)
        return AerNoise(twin.channels, twin)
    if _is_instance(backend, *_GENERIC) and runner == "GenericBackendV2.run":
        return AerNoise(_built_from(backend, _generic_channels), backend)
    if not isinstance(backend, AerBackend):
        return None
    if isinstance(backend, NoisyAer) and not (isinstance(backend, ProfileAer) and backend.altered):
        return AerNoise(backend.channels, backend, option_doubt(backend))
    model = backend.options.get("noise_model")
    channels = Channels() if model is None else ModelChannels(model)
    if type(backend) is not AerSimulator:
        return AerNoise(channels, backend, f"the simulator is a {type(backend).__name__}")
    return AerNoise(channels, backend, option_doubt(backend))


def backend_identity(backend: BackendV2) -> str:
    """The name, with a digest of any simulated noise, so that a run cannot resume under other noise."""
    as_shipped = _is_snapshot(checked_backend(backend)) and _is_calibrated(backend)
    noise = None if as_shipped else aer_noise(backend)
    if noise is None:
        return backend.name
    description = noise.channels.describe()
    if isinstance(backend, AerBackend) and not isinstance(backend, Twin):
        truncation = {
            name: value for name, value in backend.options.items() if name.startswith("matrix_product")
        }
        description = [description, truncation, aer_couplers(backend)]
    return f"{backend.name} {_digest(description)[:12]}"


def _digest(description: Any) -> str:
    text = json.dumps(description, sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()
