"""Noise scaling by gate folding (Giurgica-Tiron et al., arXiv:2005.10921), for echoes and experiments.

Qiskit's own pass, in qiskit-mitigation, folds two-qubit gates alone. That would leave the noise of pulses and
of waiting as it is, where no extrapolation can see it.
"""

from collections.abc import Collection

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qiskit_symorg.backends.chip import with_instructions
from qiskit_symorg.circuits.normalise import inverse


def folded(circuit: QuantumCircuit, noisy: Collection[str] = ()) -> QuantumCircuit:
    """Each gate G as G G† G: the same unitary and light cones, with three times the gates and the waiting.

    `rz` is a change of frame on a device, so it is folded only if `noisy` holds its name or its label.
    """
    inverses: dict[tuple, QuantumCircuit] = {}
    items = []
    for place, item in enumerate(circuit.data):
        items.append(item)
        virtual = item.name == "rz" and "rz" not in noisy and item.label not in noisy
        if virtual or item.name in ("barrier", "reset") or (item.name, item.label) == ("id", "reset"):
            continue
        key = (item.name, item.label) if item.is_standard_gate() and not item.params else (place,)
        if key not in inverses:
            inverses[key] = _undoing(item)
        undoing = inverses[key]
        wires = dict(zip(undoing.qubits, item.qubits, strict=True))
        items += [*(own.replace(qubits=[wires[qubit] for qubit in own.qubits]) for own in undoing.data), item]
    return with_instructions(circuit, items)


def _undoing(item: CircuitInstruction) -> QuantumCircuit:
    alone = QuantumCircuit(len(item.qubits))
    alone.append(item.operation, alone.qubits)
    if item.name != "sx":
        return inverse(alone)
    # The same pulse, in the opposite frame.
    turn = QuantumCircuit(1)
    turn.rz(np.pi, 0)
    return turn.compose(alone).compose(turn)
