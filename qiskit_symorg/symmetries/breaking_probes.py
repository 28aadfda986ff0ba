"""How `breaking` is measured: B = Σ share × B_probe, over the probes of a group.

Each sends uniformly random eigenstates through the circuit, and reads the same quantity again.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.symmetries.base import FiniteGroup, Probes, Symmetry
from qiskit_symorg.symmetries.counting import ZSum
from qiskit_symorg.symmetries.generators import ROUNDING
from qiskit_symorg.symmetries.preparation import prepare_cheapest


@dataclass(frozen=True, eq=False)
class ChargeProbe:
    """B = Var(t_out − t_in) / (2 Var t), for the eigenvalues t(x) = Σ_S c_S (−1)^(Σ_{q∈S} x_q).

    Attributes:
        share: Its weight in the group's B.
        axes: (qubits, 2): the polar and azimuthal angle of the Bloch vector for x_q = 0.
        terms: The c_S, without the constant.
    """

    share: float
    axes: np.ndarray
    terms: ZSum

    @property
    def variance(self) -> float:
        """Var t over all bit strings."""
        return sum(coefficient**2 for coefficient in self.terms.values())

    @cached_property
    def weights(self) -> np.ndarray | None:
        """(qubits,): the w of t = Σ w_q x_q + constant, if the generator is a sum of one-qubit terms."""
        if any(len(qubits) > 1 for qubits in self.terms):
            return None
        return np.array([-2 * self.terms.get(frozenset([qubit]), 0.0) for qubit in range(len(self.axes))])

    def eigenvalues(self, bits: np.ndarray) -> np.ndarray:
        """t(x) for (…, qubits) bits."""
        return np.sum(
            [c * (-1.0) ** bits[..., list(on)].sum(axis=-1) for on, c in self.terms.items()], axis=0
        )

    def prepare(self, bits: np.ndarray) -> Probes:
        """The product states that read (states, qubits) `bits` along `axes`."""
        circuit = QuantumCircuit(len(self.axes), name="probe")
        for qubit, angle in enumerate(ParameterVector("probe", len(self.axes))):
            circuit.ry(angle, qubit)
            if azimuth := self.axes[qubit, 1]:
                circuit.rz(azimuth, qubit)
        return Probes(circuit, self.axes[:, 0] + np.pi * bits, np.arange(len(bits)))


@dataclass(frozen=True, eq=False)
class SectorProbe:
    """B = P(a state leaves its sector) / `chance`, for an abelian finite `group`."""

    share: float
    group: FiniteGroup

    @property
    def chance(self) -> float:
        """That of leaving under a random unitary."""
        return self.group.outside_commutant

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Probes]]:
        """Uniformly random vectors of the sector basis: their sectors, and the circuits for them."""
        bras = self.group.basis.matrix()
        rows, probes = rng.integers(bras.shape[0], size=count), []
        for row in np.unique(rows):
            circuit = prepare_cheapest(self.group.num_qubits, bras[[row]].toarray().conj())
            positions = np.flatnonzero(rows == row)
            probes.append(Probes(circuit, np.empty((len(positions), 0)), positions))
        return np.searchsorted(np.cumsum(self.group.multiplicities), rows, "right"), probes


def breaking_probes(symmetry: Symmetry) -> list[ChargeProbe | SectorProbe] | None:
    """A probe for each generator or finite factor, or `None` if one of them cannot be measured.

    Transitions between sectors miss what a finite group that is not abelian does within them, and a generator
    must be diagonal along some axis of each qubit.
    """
    probes: list[ChargeProbe | SectorProbe | None] = []
    for factor in symmetry.factors:
        share = 1 / len(symmetry.factors)
        if isinstance(factor, FiniteGroup):
            probes.append(SectorProbe(share, factor) if max(factor.irrep_dimensions) == 1 else None)
        else:
            probes += [_charge_probe(share / len(factor.generators), each) for each in factor.generators]
    return None if None in probes else [probe for probe in probes if probe]


def _charge_probe(share: float, generator: SparsePauliOp) -> ChargeProbe | None:
    """Each qubit's axis is the letter that longer strings have there, or else the direction of its field."""
    fields, letters = np.zeros((2, generator.num_qubits, 3))
    terms: ZSum = {}
    for paulis, qubits, value in generator.to_sparse_list():
        places = qubits, ["XYZ".index(pauli) for pauli in paulis]
        if len(qubits) == 1:
            fields[places] = value.real
        elif qubits:
            letters[places], terms[frozenset(qubits)] = 1, value.real
    # The largest component of an axis is made positive, so that a charge made of Z is read along +Z.
    signs = np.sign(np.take_along_axis(fields, abs(fields).argmax(axis=1, keepdims=True), axis=1))
    axes = np.where(letters.any(axis=1, keepdims=True), letters, fields * signs) + 0.0
    if letters.sum(axis=1).max() > 1 or abs(np.cross(letters, fields)).max() > ROUNDING * abs(fields).max():
        return None
    for qubit in np.flatnonzero(fields.any(axis=1)).tolist():
        terms[frozenset([qubit])] = float(fields[qubit] @ axes[qubit] / np.linalg.norm(axes[qubit]))
    x, y, z = axes.T
    return ChargeProbe(share, np.stack([np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)], axis=1), terms)
