"""An equivariant circuit from one that is not."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterExpression
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import schur

from qiskit_symorg.circuits.encoding import Encoding, opening_flips
from qiskit_symorg.circuits.equivariant import append_parts, twirled_parts
from qiskit_symorg.circuits.lowering import Rotation, lower
from qiskit_symorg.circuits.normalise import keep_parameters, normalise
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.index.defect.commutation import TOLERANCE
from qiskit_symorg.index.equivariance.gates import GenericCircuit
from qiskit_symorg.index.equivariance.units import Unit
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.twirling import PauliTerms, TooWideError, Twirl, pauli_terms


def twirl(circuit: QuantumCircuit, symmetry: Symmetry, *, input_params: Any = ()) -> QuantumCircuit:
    """An equivariant circuit with the same parameters, by the gate symmetrisation of arXiv:2205.06217.

    Gates that commute with the group, alone or together, stay. Each other gate exp(−i a h) becomes
    exp(−i a h̄), where h̄ is the mean of g h g† over the group; a gate without weights has a = 1. Where h̄ = 0
    the gate is dropped, and its weight stays as a parameter that has no effect.

    Args:
        circuit: As it was before routing. The result has standard gates on one register, and no measurements.
        symmetry: The group.
        input_params: The parameters that are inputs. The gates that encode them stay as they are.

    >>> from qiskit.circuit import Parameter
    >>> from qiskit_symorg import Reflection
    >>> circuit = QuantumCircuit(3)
    >>> _ = circuit.ry(Parameter("w"), 0)
    >>> dict(twirl(circuit, Reflection(3)).count_ops())
    {'ry': 2}
    """
    generic = GenericCircuit(circuit, input_params)
    generic.check_width(symmetry)
    if generic.is_routed:
        raise InputError("circuit was routed for a device. Twirl it as it was before transpiling.")
    plain, average = generic.plain, Twirl(symmetry)
    if generic.symmetric_encoding(symmetry) is not None:
        units = [Unit(list(range(len(plain))), False)]
    else:
        runs, flips = generic.encodings[-1].runs, opening_flips(plain, generic.num_qubits)
        encoding, units = generic.best_units(symmetry, dict.fromkeys([Encoding(runs), Encoding(runs, flips)]))
        # Twirled gates spread to other wires, where they must not get ahead of an opening X.
        units.sort(key=lambda unit: unit.members[0] not in encoding.flips)
    twirled = plain.copy_empty_like()
    for members, breaks in units:
        for gate in (plain.data[number] for number in members):
            if not breaks:
                twirled._append(gate)
                continue
            try:
                for generator, angle in _exponentials(gate, plain):
                    append_parts(twirled, twirled_parts(generator, average), angle)
            except TooWideError as error:
                position = next(at for at, own in generic.members.items() if members[0] in own)
                raise InputError(
                    f"The {gate.name} gate at position {position} cannot be twirled under {symmetry!r}: "
                    f"{error}. Use gates whose images under the group commute, such as RX or RZZ."
                ) from None
    keep_parameters(twirled, circuit)
    result = normalise(twirled, "circuit").circuit
    result.name = f"{circuit.name}_twirled"
    return result


def _exponentials(
    gate: CircuitInstruction, circuit: QuantumCircuit
) -> Iterator[tuple[PauliTerms, ParameterExpression | float]]:
    """The h and a of the exp(−i a h) whose product is the gate."""
    alone = QuantumCircuit(circuit.qubits)
    alone._append(gate)
    lowered = lower(alone)
    for part in lowered.gates:
        if isinstance(part, Rotation):
            generator, angle = part.generator, lowered.angles.expressions[part.angle]
        else:
            triangular, vectors = schur(part.matrix, output="complex")
            # The cut of the logarithm is moved off −1, so that equal eigenvalues get equal phases.
            phases = np.angle(np.diag(triangular) * np.exp(-1j * TOLERANCE)) + TOLERANCE
            generator, angle = (
                SparsePauliOp.from_operator((vectors * -phases) @ vectors.conj().T, atol=1e-12),
                1.0,
            )
        yield pauli_terms(generator, part.qubits), angle
