"""The echo U, W, U† of an ansatz."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_symorg.circuits.normalise import inverse
from qiskit_symorg.circuits.segment import Segment


def echo_circuit(segment: Segment, butterfly: str) -> QuantumCircuit:
    """U, W and U†. The parameters are U's and then an angle: π applies W, and 0 runs the same gates without.

    The barriers keep a transpiler from cancelling U against U†.
    """
    *weights, kick = ParameterVector("echo", segment.ansatz.num_parameters + 1)
    forward = segment.ansatz.assign_parameters(weights)
    circuit = forward.copy("echo")
    circuit.barrier()
    for qubit, letter in enumerate(reversed(butterfly)):
        if letter != "I":
            getattr(circuit, f"r{letter.lower()}")(
                kick, segment.measured[qubit] if segment.measured else qubit
            )
    circuit.barrier()
    circuit.compose(inverse(forward), inplace=True)
    # A weight that lives only in the phase would cancel there, and lose its column.
    circuit.global_phase = forward.global_phase
    return circuit
