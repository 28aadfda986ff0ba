"""Backends by name or from a file, and what a run folder records about one."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qiskit_symorg.backends.calibration.ibm_csv import read_calibration_csv
from qiskit_symorg.backends.calibration.ibm_properties import calibration_from_properties
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.channels import Channels, ModelChannels, Strengths
from qiskit_symorg.backends.chip import Chip
from qiskit_symorg.backends.kinds import (
    aer_couplers,
    checked_backend,
    is_aer,
    is_fake,
    is_generic,
    is_ibm,
    is_simulated,
)
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.backends.noisy_aer import NoisyAer
from qiskit_symorg.backends.twin import Twin
from qiskit_symorg.core.errors import InputError, checked_path, suggest
from qiskit_symorg.readers.tables import read_json

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_SNAPSHOT_FILE = "calibration.json"
_twins: WeakKeyDictionary[BackendV2, tuple[Target, Twin]] = WeakKeyDictionary()
_models: WeakKeyDictionary[BackendV2, ModelChannels] = WeakKeyDictionary()


def load_backend(name_or_path: str | Path, service: QiskitRuntimeService | None = None) -> BackendV2:
    """A backend by its name, or a simulated one from a file.

    Args:
        name_or_path: "aer" (no noise); a snapshot such as "fake_torino"; a device such as "ibm_fez"; a
            noise profile (.toml); or, for a twin, IBM's calibration table (.csv), its backend
            properties (.json) or a run folder.
        service: For a device; by default, the saved account.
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

        return ibm_backend(name, service)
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
    if isinstance(backend, NoisyAer):
        whole = backend.strengths == Strengths()
        return {"noise": backend.noise.to_dict(), "num_qubits": backend.num_qubits} if whole else None
    if not _is_calibrated(backend):
        return None
    twin = twin_of(backend)
    return twin.calibration.to_dict() | {"strengths": vars(twin.strengths)}


def _is_calibrated(backend: BackendV2) -> bool:
    """An Aer simulator's noise need not be that of its target."""
    if isinstance(backend, Twin) or is_fake(backend) or is_ibm(backend):
        return True
    return not is_aer(backend) and Chip.from_target(backend.target) is not None


def twin_of(backend: BackendV2) -> Twin:
    """The simulated twin of a device or of a snapshot."""
    if isinstance(backend, Twin):
        return backend
    target = checked_backend(backend).target
    if backend not in _twins or _twins[backend][0] is not target:  # refreshing replaces the target
        _twins[backend] = target, Twin(Calibration.from_backend(backend))
    return _twins[backend][1]


def adjustable(backend: BackendV2 | Noise, purpose: str) -> Twin | NoisyAer:
    """A simulator of the backend's noise that can be scaled, or switched off source by source."""
    if isinstance(backend, Noise):
        backend = backend.backend()
    if isinstance(backend, NoisyAer):
        return backend
    if not _is_calibrated(checked_backend(backend)):
        raise InputError(
            f"{purpose} needs noise that can be taken apart, and {backend.name} has none. As the backend, "
            "give a snapshot such as fake_torino, a noise profile or a calibration file's twin."
        )
    return twin_of(backend)


def local_stand_in(backend: BackendV2) -> BackendV2:
    """The backend itself if it is simulated, else its twin."""
    return backend if is_simulated(backend) else twin_of(backend)


def channels_of(backend: BackendV2) -> Channels:
    """The noise of an Aer simulator, a snapshot, a generic backend or a twin."""
    if isinstance(backend, NoisyAer) and backend.options.noise_model is backend.own_model:
        return backend.channels
    if is_aer(backend):
        model = backend.options.get("noise_model")
        return Channels() if model is None else ModelChannels(model)
    if is_generic(backend):
        if backend not in _models:
            _models[backend] = ModelChannels(NoiseModel.from_backend(backend))
        return _models[backend]
    return twin_of(backend).channels


def backend_identity(backend: BackendV2) -> str:
    """The name, with a digest of any simulated noise, so that a run cannot resume under other noise."""
    if not (is_aer(checked_backend(backend)) or is_generic(backend) or isinstance(backend, Twin)):
        return backend.name
    description = channels_of(backend).describe()
    if is_aer(backend):
        truncation = {
            name: value for name, value in backend.options.items() if name.startswith("matrix_product")
        }
        description = [description, truncation, aer_couplers(backend)]
    digest = hashlib.sha256(
        json.dumps(description, sort_keys=True, default=lambda array: array.tolist()).encode()
    )
    return f"{backend.name} {digest.hexdigest()[:12]}"
