"""Plans whose every shot is known beforehand, so that one in the wrong place shows."""

import itertools

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.plan import Plan, Task, unpack_bits
from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.device import device_of

UP_AND_DOWN = np.array([[0.0, 0.0], [np.pi, 0.0]])


def known_task(name="main", qubits=2, rows=3, settings=2, shots=10, **fields):
    """Row r prepares r in binary, and setting s reads the qubits of s upside down."""
    circuit = QuantumCircuit(qubits)
    for qubit, angle in enumerate(ParameterVector("a", qubits)):
        circuit.rx(angle, qubit)
    if settings:
        bases = np.broadcast_to(_binary(settings, qubits), (rows, settings, qubits))
        fields |= {"axes": UP_AND_DOWN, "bases": bases.astype(np.uint8)}
    return Task(name, circuit, np.pi * _binary(rows, qubits), shots, **fields)


def _binary(count, width):
    return np.arange(count)[:, None] >> np.arange(width) & 1


def assert_known(shots, task, complete=True):
    """Every stored shot of row r and setting s reads r XOR s."""
    if complete:
        assert shots.counts.shape == (task.rows, task.settings)
        assert (shots.counts == task.shots).all()
    expected = [row ^ setting for row, setting in itertools.product(range(task.rows), range(task.settings))]
    read = unpack_bits(shots.packed, shots.num_bits) @ (1 << np.arange(shots.num_bits))
    np.testing.assert_array_equal(read, np.repeat(expected, shots.counts.ravel()) % 2**shots.num_bits)


TASK = known_task()
THREE_JOBS = Plan((TASK,))
"""With 20 executions to a job."""


def begin(backend, directory, seed=None, **options):
    execution = Execution(**{"max_job_executions": 20, **options})
    return Acquisition.begin(Record("experiment", {"shots": 10}), backend, directory, execution, seed)


def cost(plan, backend, execution=None):
    return device_of(backend).cost(plan, execution)
