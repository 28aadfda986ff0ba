import io

import numpy as np
import pytest
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RXGate, StatePreparation
from qiskit.quantum_info import random_clifford, random_unitary

from qiskit_symorg.core.fingerprint import request_parts
from qiskit_symorg.core.record import Record


def request(angle=0.5, target=1, state=(0.6, 0.8), unitary=1, clifford=1, factor=2, value=1.0, name="w"):
    """Every call makes new Parameter identities and new generated names."""
    weights = ParameterVector(name, 2)
    inner = QuantumCircuit(2)
    inner.rzz(factor * weights[0] + weights[1], 0, 1)
    circuit = QuantumCircuit(3)
    circuit.append(StatePreparation(state), [0])
    circuit.append(inner.to_gate(), [0, target])
    circuit.append(RXGate(angle).control(1, annotated=True), [0, 1])
    circuit.unitary(random_unitary(2, seed=unitary), 2)
    circuit.append(random_clifford(2, seed=clifford), [0, 1])
    circuit.barrier()
    return Record("experiment", {"shots": np.int64(5)}, {"ansatz": circuit}, {"weights": np.array([value])})


def test_equal_requests_hash_alike_also_after_saving():
    saved = io.BytesIO()
    qpy.dump(request().circuits["ansatz"], saved)
    loaded = request()
    loaded.circuits["ansatz"] = qpy.load(io.BytesIO(saved.getvalue()))[0]
    assert request_parts(request()) == request_parts(request()) == request_parts(loaded)


def test_the_hash_ignores_the_order_in_which_qiskit_prints_terms():
    def parts(build):
        circuit = QuantumCircuit(1)
        circuit.rz(build(*map(Parameter, "abcd")), 0)
        return request_parts(Record("experiment", circuits={"ansatz": circuit}))["circuits.ansatz"]

    assert len({parts(lambda a, b, c, d: d * c + b * a - a.sin() * (b + d)) for _ in range(40)}) == 1
    others = [lambda a, *_: 2 * a, lambda a, *_: 2 * a.abs(), lambda a, *_: a.log(), lambda _, b, *__: 2 * b]
    assert len(set(map(parts, others))) == 4


@pytest.mark.parametrize(
    "change",
    [
        {"angle": 0.5 + 1e-12},
        {"target": 2},
        {"state": (0.8, 0.6)},
        {"unitary": 2},
        {"clifford": 2},
        {"factor": 3},
        {"value": 1.5},
        {"name": "v"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_shows(change):
    assert request_parts(request(**change)) != request_parts(request())
