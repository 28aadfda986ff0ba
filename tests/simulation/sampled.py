"""Small plans, and Aer's own sampling of their full circuits to judge the simulation by."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import Statevector
from scipy.stats import chi2

from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.core.plan import Plan, Task, unpack_bits
from qiskit_symorg.simulation.shots.simulate import simulate

AXES = np.array([[np.pi / 2, 0.0], [np.pi / 2, np.pi / 2], [0.0, 0.0], [2.2, -0.9]])


def encoder(n):
    circuit = QuantumCircuit(n)
    for qubit, angle in enumerate(ParameterVector("x", n)):
        circuit.ry(angle, qubit)
    return circuit


def xy_layers(n, layers=1, ring=True):
    edges = [(q, (q + 1) % n) for first in (0, 1) for q in range(first, n if ring else n - 1, 2)]
    angles = iter(ParameterVector("w", layers * (len(edges) + n)))
    circuit = QuantumCircuit(n)
    for _ in range(layers):
        for edge in edges:
            circuit.append(XXPlusYYGate(next(angles)), edge)
        for qubit in range(n):
            circuit.rz(next(angles), qubit)
    return circuit


def two_cz():
    """The identity, in gates whose coherent errors add up unless they are twirled."""
    circuit = QuantumCircuit(2)
    circuit.h([0, 1])
    for _ in range(2):
        circuit.barrier()
        circuit.cz(0, 1)
    circuit.h([0, 1])
    return circuit


def random_task(circuit, rows=1, settings=3, shots=4000, name="main", seed=0, **fields):
    """`circuit` after an RY encoder, at random values and in random bases (Z alone for 0 settings)."""
    rng, n = np.random.default_rng(seed), circuit.num_qubits
    fields.setdefault("preparation", encoder(n))
    inputs = rng.uniform(0.5, 2.5, (rows, fields["preparation"].num_parameters))
    if settings:
        bits = len(fields.get("measured", range(n)))
        fields.update(axes=AXES, bases=rng.integers(len(AXES), size=(rows, settings, bits)))
    values = rng.uniform(-3, 3, (rows, circuit.num_parameters))
    return Task(name, circuit, values, shots, preparation_values=inputs, **fields)


def fixed_task(circuit, shots=4000, name="main", rows=1, **fields):
    return Task(name, circuit, np.zeros((rows, 0)), shots, **fields)


def simulated(task, backend, execution=None, seed=1):
    plan = Plan((task,))
    return simulate(plan, compile_plan(plan, backend, execution), backend, execution, seed)[task.name]


def bits_of(shots):
    """(rows × settings, shots, qubits)."""
    return unpack_bits(shots.packed, shots.num_bits).reshape(shots.counts.size, -1, shots.num_bits)


def histograms(shots, qubits=slice(None)):
    bits = bits_of(shots)[..., qubits]
    outcomes = bits @ 2 ** np.arange(bits.shape[-1])
    return np.array([np.bincount(row, minlength=2 ** bits.shape[-1]) for row in outcomes])


def full_circuits(task, compiled):
    own = compiled.tasks[task.name]
    values = own.parameter_values(task, *np.divmod(np.arange(task.rows * task.settings), task.settings))
    return [own.measured_circuit().assign_parameters(row) for row in values]


def own_histograms(task, compiled, backend, method="density_matrix"):
    """What the backend itself samples for the circuits that a device would be sent."""
    circuits = [circuit.decompose("xx_plus_yy") for circuit in full_circuits(task, compiled)]
    result = backend.run(circuits, shots=task.shots, seed_simulator=5, method=method).result()
    counts = np.zeros((len(circuits), 2 ** len(task.wires)), dtype=int)
    for index, row in enumerate(counts):
        outcomes = result.get_counts(index).int_outcomes()
        row[list(outcomes)] = list(outcomes.values())
    return counts


def exact_probabilities(task, bits=None):
    """Of the logical circuits without noise, from Qiskit's state vectors."""
    rows = []
    for row in range(task.rows):
        circuit = task.circuit.assign_parameters(task.values[row])
        if task.preparation is not None:
            circuit = task.preparation.assign_parameters(task.preparation_values[row]).compose(circuit)
        state = Statevector(circuit)
        for setting in range(task.settings):
            turn = QuantumCircuit(circuit.num_qubits)
            if task.bases is not None:
                for wire, (polar, azimuth) in zip(
                    task.wires, task.axes[task.bases[row, setting]], strict=True
                ):
                    turn.rz(-azimuth, wire)
                    turn.ry(-polar, wire)
            wires = task.wires if bits is None else [task.wires[bit] for bit in bits]
            rows.append(state.evolve(turn).probabilities(wires))
    return np.array(rows)


def same_source(first, second):
    """The p-value of a χ² test that two sets of equally large histograms share their distributions."""
    used = first + second >= 10
    statistic = ((first - second)[used] ** 2 / (first + second)[used]).sum()
    return chi2.sf(statistic, used.sum() - len(first))


def fits(counts, probabilities):
    """The p-value of a χ² test of histograms against distributions, with rare outcomes pooled."""
    expected = probabilities * counts.sum(axis=1, keepdims=True)
    used = expected >= 5
    rare, rare_expected = counts[~used].sum(), expected[~used].sum()
    statistic = ((counts - expected)[used] ** 2 / expected[used]).sum()
    statistic += (rare - rare_expected) ** 2 / max(rare_expected, 1)
    return chi2.sf(statistic, used.sum() - len(counts) + 1)
