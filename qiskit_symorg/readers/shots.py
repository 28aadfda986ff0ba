"""Outside measurements, from counts in JSON or from arrays in .npz files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.readers.arrays import read_arrays
from qiskit_symorg.readers.counts import read_counts

_OTHER_SUFFIXES = (".toml", ".csv", ".npy", ".qasm", ".qpy", ".html", ".pkl")
# The axes that each array has for one step.
_AXES = {"unitaries": {"unitaries": 4, "bits": 3}, "recipes": {"recipes": 2, "bits": 2}}


def read_shot_data(
    paths: Sequence[Path],
    *,
    key: str | None = None,
    label_order: str | None = None,
    num_qubits: int | None = None,
    random_bases: bool = False,
) -> ShotData:
    """The steps of all the files, in the order given. The options are for counts; see `read_counts`."""
    for path in paths:
        if path.suffix.lower() in _OTHER_SUFFIXES:
            raise InputError(f"{path} is no file of shots. Give counts as JSON, .npz arrays or a run folder.")
    archives = [path for path in paths if path.suffix.lower() == ".npz"]
    if not archives:
        steps = [step for path in paths for step in read_counts(path, key, label_order, num_qubits)]
        with _naming(paths):
            return ShotData.from_counts(steps, random_bases=random_bases)
    if len(archives) < len(paths):
        raise InputError(
            f"{archives[0]} holds arrays, but other files hold counts. Import one kind at a time."
        )
    files = [_arrays(path) for path in paths]
    layouts = [{name: array.shape[1:] for name, array in arrays.items()} for arrays in files]
    for path, layout in zip(paths, layouts, strict=True):
        if layout != layouts[0]:
            raise InputError(
                f"A step of {path} has the shapes {layout}, but one of {paths[0]} has {layouts[0]}. "
                "Give files with the same qubits, settings and shots."
            )
    joined = {name: np.concatenate([arrays[name] for arrays in files]) for name in files[0]}
    with _naming(paths):
        if "unitaries" in joined:
            return ShotData.from_unitaries(joined["unitaries"], joined["bits"])
        return ShotData.from_pennylane(joined["bits"], joined["recipes"])


@contextmanager
def _naming(paths: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        files = str(paths[0]) if len(paths) == 1 else f"{paths[0]} to {paths[-1]}"
        raise InputError(f"{files}: {error}") from None


def _arrays(path: Path) -> dict[str, np.ndarray]:
    """The bits and their bases, with an axis for the steps."""
    arrays, names = read_arrays(path, ("bits", *_AXES))
    kinds = [kind for kind in _AXES if kind in arrays]
    if "bits" not in arrays or len(kinds) != 1:
        raise InputError(
            f"{path} holds {', '.join(names[:10]) or 'nothing'}. Name the arrays unitaries and bits, "
            "or bits and recipes if they are PennyLane's."
        )
    axes = _AXES[kinds[0]]
    spare = {arrays[name].ndim - count for name, count in axes.items()}
    if spare not in ({0}, {1}):
        shapes = " and ".join(f"{name} {arrays[name].shape}" for name in axes)
        wanted = (
            "unitaries (settings, qubits, 2, 2) and bits (settings, shots, qubits)"
            if "unitaries" in axes
            else "both as (shots, qubits)"
        )
        raise InputError(f"{path} holds {shapes}. Give {wanted}, or both with a first axis for the steps.")
    return {name: arrays[name][None] if spare == {0} else arrays[name] for name in axes}
