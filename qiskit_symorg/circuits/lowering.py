"""A circuit as fixed gates and rotations exp(−i a h), for the defect, exact gradients and shift rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterExpression, ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.angles import Angles
from qiskit_symorg.circuits.normalise import IDLE

_STANDARD = get_standard_gate_name_mapping()

# Gates that are exp(−i a h) in their first parameter, and the size of h's non-zero eigenvalues.
_EIGENVALUE = dict.fromkeys(["p", "u1", "cp", "cu1"], 1.0) | dict.fromkeys(
    ["rx", "ry", "rz", "r", "rxx", "ryy", "rzz", "rzx", "crx", "cry", "crz", "xx_plus_yy", "xx_minus_yy"], 0.5
)


class Fixed(NamedTuple):
    """A gate without free parameters. As in Qiskit, `qubits[0]` is the lowest bit of the matrix."""

    matrix: np.ndarray
    qubits: tuple[int, ...]


class Rotation(NamedTuple):
    """The gate exp(−i a h), up to a phase.

    Attributes:
        generator: h, traceless, on one or two qubits. Its eigenvalues are evenly spaced: two values 1
            apart, or −1/2, 0 and 1/2.
        qubits: Where it acts; `qubits[0]` is the generator's qubit 0.
        angle: The position of a among the angles. Each rotation has its own.
        eigenvalues: Of h, rising.
        eigenvectors: Of h, as columns.
    """

    generator: SparsePauliOp
    qubits: tuple[int, ...]
    angle: int
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray

    def matrices(self, angles: np.ndarray) -> np.ndarray:
        """The gate's matrix at each of a 1-D array of angles."""
        phases = np.exp(-1j * angles[:, None, None] * self.eigenvalues)
        return (self.eigenvectors * phases) @ self.eigenvectors.conj().T


@dataclass(frozen=True, eq=False)
class Lowered:
    """A circuit up to its global phase.

    Attributes:
        num_qubits: Its wires.
        gates: In the order in which they act.
        angles: Call it to turn (rows, parameters) values into (rows, angles); it also has derivatives.
    """

    num_qubits: int
    gates: tuple[Fixed | Rotation, ...]
    angles: Angles
    _source: QuantumCircuit

    def circuit(self) -> QuantumCircuit:
        """An equal circuit whose parameters are the angles, in order. Barriers and delays stay."""
        circuit = QuantumCircuit(self.num_qubits, name="lowered")
        angles = iter(ParameterVector("angle", len(self.angles)))
        for gate, wires in _elementary(self._source, range(self.num_qubits), whole=("u", "u3")):
            if gate.is_parameterized():
                # u stays whole, for a noise model to find. It turns by λ, θ and φ in that order.
                order = (2, 0, 1) if gate.name in ("u", "u3") else (0,)
                own = {place: next(angles) for place in order if _is_free(gate.params[place])}
                gate = _with_angles(gate, [own.get(place, value) for place, value in enumerate(gate.params)])
            circuit._append(gate.replace(qubits=[circuit.qubits[wire] for wire in wires]))
        return circuit


def lower(circuit: QuantumCircuit) -> Lowered:
    """Lower a circuit that `normalise` returned. Values stay in `circuit.parameters` order."""
    gates: list[Fixed | Rotation] = []
    expressions: list[ParameterExpression] = []
    for gate, wires in _elementary(circuit, range(circuit.num_qubits)):
        if gate.is_parameterized():
            generator, *spectrum = _generator(gate.name, tuple(map(float, gate.params[1:])))
            gates.append(Rotation(generator, wires, len(expressions), *spectrum))
            expressions.append(gate.params[0])
        elif gate.name not in IDLE:
            gates.append(Fixed(_matrix(gate), wires))
    return Lowered(circuit.num_qubits, tuple(gates), Angles(expressions, circuit.parameters), circuit)


def _with_angles(gate: CircuitInstruction, angles: list[Any]) -> CircuitInstruction:
    """A new gate, since after `replace(params=…)` the instruction's `operation` keeps the old angles."""
    return CircuitInstruction(_STANDARD[gate.name].base_class(*angles, label=gate.label))


def _matrix(gate: CircuitInstruction) -> np.ndarray:
    return gate.matrix if gate.is_standard_gate() else gate.operation.to_matrix()


def _is_free(value: Any) -> bool:
    return isinstance(value, ParameterExpression) and bool(value.parameters)


def _elementary(
    circuit: QuantumCircuit, wires: Sequence[int], whole: Sequence[str] = ()
) -> Iterator[tuple[CircuitInstruction, tuple[int, ...]]]:
    """Split gates until each is fixed, an exponential in its first parameter alone, or among `whole`."""
    wire_of = dict(zip(circuit.qubits, wires, strict=True))
    for gate in circuit.data:
        where = tuple(wire_of[qubit] for qubit in gate.qubits)
        if not gate.is_parameterized():
            yield gate, where
        elif not any(map(_is_free, gate.params)):
            yield _with_angles(gate, [float(value) for value in gate.params]), where
        elif gate.name in whole or (gate.name in _EIGENVALUE and not any(map(_is_free, gate.params[1:]))):
            yield gate, where
        else:
            yield from _elementary(_factors(gate), where)


def _factors(gate: CircuitInstruction) -> QuantumCircuit:
    """A gate with several angles as a product of simpler ones."""
    product = QuantumCircuit(len(gate.qubits))
    if gate.name == "u":
        theta, phi, lam = gate.params
        product.rz(lam, 0)
        product.ry(theta, 0)
        product.rz(phi, 0)
    elif gate.name in ("xx_plus_yy", "xx_minus_yy"):
        # Qiskit's definition would hide the one two-qubit rotation among a dozen gates.
        theta, beta = gate.params
        turn = beta if gate.name == "xx_plus_yy" else -beta
        product.rz(turn, 0)
        product.append(_STANDARD[gate.name].base_class(theta), [0, 1])
        product.rz(-turn, 0)
    else:
        return gate.operation.definition
    return product


@lru_cache(maxsize=1024)
def _generator(name: str, constants: tuple[float, ...]) -> tuple[SparsePauliOp, np.ndarray, np.ndarray]:
    """The traceless h of a standard gate G(a) = exp(−i a h), with its eigenvalues and eigenvectors."""
    # Where h has eigenvalues 0 and ±e, G(a) − G(−a) = −2i sin(a h) is −2i h/e at a = π/2e.
    size, gate = _EIGENVALUE[name], _STANDARD[name].base_class
    ahead, back = (gate(sign * np.pi / (2 * size), *constants).to_matrix() for sign in (1, -1))
    matrix = 0.5j * size * (ahead - back)
    matrix -= np.eye(len(matrix)) * np.trace(matrix) / len(matrix)
    generator = SparsePauliOp.from_operator(matrix, atol=1e-14, rtol=0)
    return SparsePauliOp(generator.paulis, generator.coeffs.real), *np.linalg.eigh(matrix)
