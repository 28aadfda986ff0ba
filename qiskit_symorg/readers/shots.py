"""Outside measurements, from counts in JSON or from arrays in .npz files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.core.text import listed
from qiskit_symorg.readers.arrays import read_arrays
from qiskit_symorg.readers.counts import read_counts

_OTHER_SUFFIXES = (".toml", ".csv", ".npy", ".qasm", ".qpy", ".html", ".pkl")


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
    parts = [_read_archive(path) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        if part.num_qubits != parts[0].num_qubits:
            raise InputError(
                f"{path} has {part.num_qubits} qubits, but {paths[0]} has {parts[0].num_qubits}."
            )
    return ShotData(parts[0].num_qubits, tuple(step for part in parts for step in part.tomography))


@contextmanager
def _naming(paths: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        files = str(paths[0]) if len(paths) == 1 else f"{paths[0]} to {paths[-1]}"
        raise InputError(f"{files}: {error}") from None


def _read_archive(path: Path) -> ShotData:
    arrays, names = read_arrays(path, ("bits", "unitaries", "recipes"))
    if "bits" not in arrays or len(arrays) != 2:
        raise InputError(
            f"{path} holds {listed(names) or 'nothing'}. Name the arrays unitaries and bits, "
            "or bits and recipes if they are PennyLane's."
        )
    with _naming([path]):
        if "recipes" in arrays:
            return ShotData.from_pennylane(**arrays)
        if arrays["bits"].ndim == 3:  # one step
            arrays = {name: array[None] for name, array in arrays.items()}
        return ShotData.from_unitaries(**arrays)
