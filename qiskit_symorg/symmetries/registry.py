"""Groups from their names and from their stored form."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError, suggest
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.derived import Product
from qiskit_symorg.symmetries.groups.parity import Parity, SpinFlip
from qiskit_symorg.symmetries.groups.permutation import Permutation
from qiskit_symorg.symmetries.groups.spatial import Reflection, Translation
from qiskit_symorg.symmetries.groups.su2 import SU2
from qiskit_symorg.symmetries.groups.u1 import U1

NAMED_GROUPS = (U1, SU2, Parity, SpinFlip, Reflection, Translation, Permutation)


def symmetry_named(name: str, n: int, qubits: Iterable[int] | None = None) -> Symmetry:
    """The group that a user names, such as "u1", "SU(2)", "spin-flip" or "U1 * Reflection"."""
    if not isinstance(name, str):
        raise InputError(f'symmetry must be a name such as "U1", but is {name!r}.')
    by_name = {group.__name__.casefold(): group for group in NAMED_GROUPS}
    factors = []
    for part in re.split(r"[*×]", name):
        key = re.sub(r"[\s()_-]", "", part).casefold()
        if key not in by_name:
            advice = suggest(key, [group.__name__ for group in NAMED_GROUPS])
            raise InputError(f"symmetry {part.strip()!r} is not known. {advice}")
        factors.append(by_name[key](n, qubits))
    return Product(*factors) if len(factors) > 1 else factors[0]


def symmetry_from_dict(stored: Mapping[str, Any]) -> Symmetry:
    """Undo `Symmetry.to_dict`."""
    if "factors" in stored:
        return Product(*map(symmetry_from_dict, stored["factors"]))
    read = partial(SparsePauliOp.from_sparse_list, num_qubits=stored["num_qubits"])
    if "generators" in stored:
        return Symmetry.from_generators(list(map(read, stored["generators"])))
    if "unitaries" in stored:
        return Symmetry.from_unitaries([read(real) + 1j * read(imag) for real, imag in stored["unitaries"]])
    if "permutations" in stored:
        return Symmetry.from_permutations(stored["permutations"])
    return symmetry_named(stored["name"], stored["num_qubits"], stored.get("qubits"))
