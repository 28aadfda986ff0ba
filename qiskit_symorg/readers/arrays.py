"""Numeric arrays from NumPy's .npy and .npz files. Nothing is unpickled."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.readers.tables import checked_file

MAX_ARRAY_BYTES = 4 * 10**9
"""At a byte a bit, this holds the most shots that a step may have, on 40 qubits."""


def read_array(path: str | Path) -> np.ndarray:
    """The array in a .npy file."""
    path = checked_file(path, MAX_ARRAY_BYTES)
    require_memory(path.stat().st_size, str(path), "Split it.")
    try:
        # Mapping compares the header's shape with the file's size before anything is allocated.
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except Exception as error:  # A damaged header fails in NumPy, in the tokenizer or in the parser.
        raise InputError(f"{path} is not an array of numbers ({error}). Save it with numpy.save.") from None
    return _numeric(array, str(path))


def read_arrays(path: str | Path, wanted: Iterable[str]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Those of the `wanted` arrays that a .npz file has, in any letter case, and the names of all."""
    path = checked_file(path, MAX_ARRAY_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(member.filename).stem.casefold(): member for member in archive.infolist()}
            chosen = {name: members[name] for name in wanted if name in members}
            size = sum(member.file_size for member in chosen.values())
            if size > MAX_ARRAY_BYTES:
                raise InputError(
                    f"{path} unpacks to {size / 10**9:.1f} GB, above the limit of "
                    f"{MAX_ARRAY_BYTES / 10**9:g} GB. Save the bits as uint8."
                )
            require_memory(size, str(path), "Save the bits as uint8.")
            arrays = {name: np.lib.format.read_array(archive.open(own)) for name, own in chosen.items()}
    except InputError:
        raise
    except Exception as error:  # As above, and also in zipfile and zlib.
        raise InputError(f"{path} is not a readable .npz file ({error}). Save it with numpy.savez.") from None
    return {name: _numeric(array, f"{name!r} in {path}") for name, array in arrays.items()}, list(members)


def _numeric(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} holds values of type {array.dtype}. Save plain numbers.")
    return array
