"""The layout of a transpiled OpenQASM file, as far as its final measurements give it.

OpenQASM keeps a routed circuit's device qubits, but not which of them are the logical ones. Bit q of the
measurements shows where logical qubit q ends. Where it starts is lost among the routing swaps.
"""

from pathlib import Path

from qiskit import QuantumCircuit
from qiskit.transpiler import CouplingMap, PassManager
from qiskit.transpiler.passes import ApplyLayout, EnlargeWithAncilla, FullAncillaAllocation, SetLayout

from qiskit_symorg.core.errors import InputError

ORDER_LOST = "qubit_order_lost"
"""Metadata of a transpiled circuit: where the order of its qubits is unknown, "start" or "start and end"."""

ADVICE = "Save it with qpy.dump, which records the layout if there is one, or give it as before transpiling."

_DEVICE_GATES = {"rz", "sx", "x", "cx", "cz", "ecr", "rx", "rzz", "id", "delay", "barrier", "measure"}
_BASIS_GATES = _DEVICE_GATES | {"u", "u1", "u2", "u3", "p"}


def with_measured_layout(
    path: Path, circuit: QuantumCircuit, addresses_device: bool, is_third: bool
) -> QuantumCircuit:
    """The circuit as it is if it is a logical one; else with the layout that its measurements show.

    Args:
        addresses_device: Whether the file names qubits as $5.
        is_third: Whether it is OpenQASM 3, where Qiskit writes a circuit with a layout in that way.
    """
    used, end_of_bit = set(), {}
    for gate in circuit.data:
        wires = [circuit.find_bit(qubit).index for qubit in gate.qubits]
        if gate.name == "measure":
            end_of_bit[circuit.find_bit(gate.clbits[0]).index] = wires[0]
        elif gate.name not in ("barrier", "delay"):
            used.update(wires)
    ends, width = [wire for _, wire in sorted(end_of_bit.items())], circuit.num_qubits
    names = set(circuit.count_ops())
    for_device = addresses_device or (not is_third and "sx" in names and names <= _DEVICE_GATES)
    moved = len(ends) > 1 and ends != list(range(len(ends)))
    if not (for_device or (moved and ("swap" in names or names <= _BASIS_GATES))):
        return circuit

    circuit.metadata[ORDER_LOST] = "start" if ends else "start and end"
    if not ends or ends == list(range(width)):
        # Measuring after transpiling reads the device's spare qubits too.
        if len(used) >= (width / 2 if ends else width):
            return _laid_out(circuit, list(range(width))) if addresses_device else circuit
        cause = f"it uses {len(used)} of {width} qubits"
    elif used <= set(ends) and len(set(ends)) == len(ends):
        return _laid_out(circuit, ends)
    else:
        cause = f"it acts on {len(used)} qubits, and its {len(ends)} measurements do not read each once"
    raise InputError(
        f"{path} seems transpiled for a device ({cause}), and OpenQASM does not record which qubits are "
        f"the logical ones. {ADVICE}"
    )


def _laid_out(circuit: QuantumCircuit, ends: list[int]) -> QuantumCircuit:
    """The same gates, with logical qubit q on `ends[q]` throughout."""
    logical = QuantumCircuit(len(ends), name=circuit.name, metadata=circuit.metadata)
    logical.add_bits(circuit.clbits)
    qubit_of = {circuit.qubits[wire]: qubit for wire, qubit in zip(ends, logical.qubits, strict=True)}
    for gate in circuit.data:
        qubits = [qubit_of[qubit] for qubit in gate.qubits if qubit in qubit_of]
        if qubits and gate.name == "barrier":
            logical.barrier(qubits)
        elif qubits:
            logical.append(gate.operation, qubits, gate.clbits)
    logical.global_phase = circuit.global_phase
    device = CouplingMap.from_line(circuit.num_qubits)  # only its width matters
    passes = [SetLayout(ends), FullAncillaAllocation(device), EnlargeWithAncilla(), ApplyLayout()]
    return PassManager(passes).run(logical)
