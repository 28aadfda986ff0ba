"""Seeded random circuits from all that Qiskit offers, and their unitaries as Qiskit computes them."""

import os
import pickle

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    ControlModifier,
    Gate,
    InverseModifier,
    Measure,
    Parameter,
    ParameterVector,
    PowerModifier,
    Qubit,
    library,
)
from qiskit.quantum_info import Operator, SparsePauliOp, random_clifford, random_hermitian, random_unitary
from qiskit.transpiler import CouplingMap

LONG = os.environ.get("SYMORG_LONG") == "1"

STANDARD = [gate for gate in library.get_standard_gate_name_mapping().values() if isinstance(gate, Gate)]
LABELS = ["mine", "ideal", "cx", "measure", "a b"]
ODD_NAMES = [
    *("measure", "barrier", "box", "reset", "if_else", "save_statevector", "unitary"),
    *("x", "h", "id", "rz", "cx", "swap", "rzz", "mcx", "permutation", "state_preparation", "my gate", "θ"),
]
PARAMETER_NAMES = ["a", "t", "θ", "p0", "w10", "w2", "x y"]

AFFINE = [
    lambda a, b, c: a,
    lambda a, b, c: -2 * a + c,
    lambda a, b, c: c * a - b / 3,
    lambda a, b, c: a + a + b,
    lambda a, b, c: 0 * a + b,
    lambda a, b, c: a + b - a,
    lambda a, b, c: a - a + c,
    lambda a, b, c: np.dot([0, 1], [a, b]),
    lambda a, b, c: ((x := Parameter("bound")) * a + b).assign(x, 0),
]
# Each is smooth and finite for parameters in (0.2, 1.2), where `random_values` draws them.
NONLINEAR = [
    lambda a, b, c: a * b,
    lambda a, b, c: (np.pi - a) * (np.pi - b),
    lambda a, b, c: a * b / a + c,
    lambda a, b, c: a * b - b * a + b,
    lambda a, b, c: c / (a + b),
    lambda a, b, c: a**2 - b,
    lambda a, b, c: a**b,
    lambda a, b, c: a.sin() * b.exp(),
    lambda a, b, c: (a / 2).arccos() + b.log(),
    lambda a, b, c: a.arctan() - abs(b - 2),
]


def random_circuit(seed, num_qubits=None, free=True):
    """A unitary circuit of a few instructions, on 1 to 3 qubits by default; `free` allows parameters."""
    rng = np.random.default_rng([seed, 0])
    width = num_qubits or int(rng.choice([1, 2, 3], p=[0.1, 0.4, 0.5]))
    cut = int(rng.integers(width))
    if cut and rng.random() < 0.5:
        rest = (
            QuantumRegister(width - cut, "a1") if rng.random() < 0.7 else [Qubit() for _ in range(cut, width)]
        )
        circuit = QuantumCircuit(QuantumRegister(cut, "z1"), rest)
    else:
        circuit = QuantumCircuit(width)
    parameters = []
    if free and rng.random() < 0.8:
        vector = ParameterVector("w", 12)
        named = map(Parameter, rng.choice(PARAMETER_NAMES, 2, replace=False).tolist())
        parameters = [vector[2], vector[10], *named]
    _Draw(rng, parameters).fill(circuit, int(rng.integers(2, 6)), depth=2, top=True)
    return circuit


def as_submitted(circuit, seed):
    """The circuit, now and then with final measurements, or routed on a line with a spare qubit."""
    rng, width = np.random.default_rng([seed, 1]), circuit.num_qubits
    # Qiskit's transpiler takes a gate for what its name says, so it gets only honest ones.
    if rng.random() < 0.4 and all(item.is_standard_gate() for item in circuit.data):
        return transpile(
            circuit,
            coupling_map=CouplingMap.from_line(width + 1),
            basis_gates=["rz", "sx", "cx"],
            initial_layout=rng.permutation(width + 1)[:width].tolist(),
            optimization_level=int(rng.integers(3)),
            seed_transpiler=seed,
        )
    if rng.random() < 0.2:
        circuit = circuit.copy()
        circuit.add_register(ClassicalRegister(width, "c"))
        circuit.measure(circuit.qubits, circuit.clbits)
    return circuit


def random_values(circuit, seed):
    return np.random.default_rng([seed, 2]).uniform(0.2, 1.2, circuit.num_parameters)


def independent(original):
    """Even a deep copy shares parts of boxes and annotations, which binding it would change."""
    return pickle.loads(pickle.dumps(original))


def bound(circuit, values=()):
    """The circuit at these values, without the boxes and measurements that `Statevector` refuses."""
    opened = QuantumCircuit(circuit.qubits, global_phase=circuit.global_phase)
    for item in circuit.data:
        if isinstance(item.operation, BoxOp):
            opened.compose(bound(item.operation.body), item.qubits, inplace=True)
        elif not isinstance(item.operation, Measure):
            opened.append(independent(item.operation), item.qubits, copy=False)
    return opened.assign_parameters(values) if len(values) else opened


def unitary(circuit, values=()):
    """Qiskit's matrix of the circuit on its logical qubits, with any routing ancillas in |0⟩."""
    matrix = Operator(bound(circuit, values)).data
    if circuit.layout is None:
        return matrix
    ends, starts = circuit.layout.final_index_layout(), circuit.layout.initial_index_layout(True)
    return matrix[np.ix_(basis_states_on(ends), basis_states_on(starts))]


def basis_states_on(wires):
    """The index of each basis state of these wires, with all others in |0⟩."""
    return (np.arange(2 ** len(wires))[:, None] >> np.arange(len(wires)) & 1) @ (1 << np.array(wires))


class _Draw:
    def __init__(self, rng, parameters):
        self.rng, self.parameters = rng, parameters

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def angle(self):
        if not self.parameters or self.rng.random() < 0.3:
            return self.pick([0.0, np.pi, -np.pi / 2, *self.rng.uniform(-7, 7, 5).tolist()])
        form = self.pick(self.pick([AFFINE[:1], AFFINE[:1], AFFINE, AFFINE, AFFINE, NONLINEAR]))
        return form(self.pick(self.parameters), self.pick(self.parameters), self.rng.uniform(0.3, 2))

    def fill(self, circuit, count, depth, top=False, phase=True):
        if phase and self.rng.random() < 0.2:
            circuit.global_phase = self.angle()
        for _ in range(count):
            wires = self.rng.permutation(circuit.num_qubits).tolist()
            roll = self.rng.random() if top else 1
            if roll < 0.05:
                circuit.barrier(wires[:2], label=self.pick([None, *LABELS]))
            elif roll < 0.1:
                circuit.delay(int(self.rng.integers(1, 9)) * 16, wires[0], unit="ns")
            elif roll < 0.14:
                with circuit.box():
                    self.fill(circuit, 2, depth - 1, phase=False)  # Qiskit cannot bind a box's phase.
            else:
                operation = self.operation(len(wires), depth)
                circuit.append(operation, wires[: operation.num_qubits])

    def operation(self, room, depth):
        """An operation on at most `room` qubits, nested at most `depth` times."""
        roll = self.rng.random() if depth else 1
        if roll < 0.12:
            return self.wrapped(room, depth)
        if roll < 0.3:
            return self.modified(room, depth)
        return self.from_library(room) if roll < 0.42 else self.standard(room)

    def standard(self, room):
        gate = self.pick([gate for gate in STANDARD if gate.num_qubits <= room])
        label = self.pick(LABELS) if self.rng.random() < 0.15 else None
        return gate.base_class(*[self.angle() for _ in gate.params], label=label)

    def wrapped(self, room, depth):
        inner = QuantumCircuit(int(self.rng.integers(1, room + 1)), name=self.pick(ODD_NAMES))
        self.fill(inner, 2, depth - 1)
        only_gates = all(isinstance(item.operation, Gate) for item in inner.data)
        return inner.to_gate() if only_gates and self.rng.random() < 0.8 else inner.to_instruction()

    def modified(self, room, depth):
        controls = int(self.rng.integers(room))
        base = self.operation(room - controls, depth - 1)
        if not isinstance(base, Gate | AnnotatedOperation) or not base.num_qubits:
            return base
        state = int(self.rng.integers(2**controls))
        fixed = not any(getattr(value, "parameters", None) for value in base.params)
        power = self.pick([2, -1, 3, 0, 0.5, -0.3] if fixed else [2, -1, 3])
        if self.rng.random() < 0.5:
            if isinstance(base, AnnotatedOperation) and not fixed:
                return base  # Qiskit cannot bind a parameter under two annotations.
            modifiers = [[InverseModifier()], [PowerModifier(power)], []][self.rng.integers(3)]
            modifiers.insert(self.rng.integers(2), ControlModifier(controls, state)) if controls else None
            return AnnotatedOperation(base, modifiers)
        try:
            if controls:
                return base.control(controls, ctrl_state=state, annotated=False)
            return base.power(power) if fixed and self.rng.random() < 0.6 else base.inverse()
        except Exception:  # Qiskit cannot build every such gate, so no user has it.
            return base

    def from_library(self, room):
        rng, width = self.rng, int(self.rng.integers(1, room + 1))
        label = "".join(rng.choice(list("XYZI"), width))
        # The terms commute, so the product formula is the exact evolution that Qiskit's matrix holds.
        terms = SparsePauliOp([label, "I" * width, label[0] + "I" * (width - 1)], rng.normal(size=3))
        makers = [
            lambda: library.UnitaryGate(random_unitary(2**width, rng), label=self.pick([None, *LABELS])),
            lambda: library.PauliEvolutionGate(terms, self.angle()),
            lambda: library.HamiltonianGate(random_hermitian(2**width, seed=rng).data, self.angle()),
            lambda: library.PauliGate(label),
            lambda: library.PermutationGate(rng.permutation(width)),
            lambda: library.DiagonalGate(np.exp(1j * rng.normal(size=2**width)).tolist()),
            lambda: library.QFTGate(width),
            lambda: library.StatePreparation(random_unitary(2**width, rng).data[0]),
            lambda: library.UCRYGate(rng.normal(size=2 ** (width - 1)).tolist()),
            lambda: library.RVGate(*rng.normal(size=3)),
            lambda: library.LinearFunction(np.tril(np.ones((width, width), bool))),
            lambda: random_clifford(width, rng),
        ]
        if width > 1:
            makers += [
                lambda: library.MCPhaseGate(self.angle(), width - 1),
                lambda: library.MCMTGate(library.RYGate(self.angle()), 1, width - 1),
                lambda: library.MSGate(width, self.angle()),
            ]
        return self.pick(makers)()
