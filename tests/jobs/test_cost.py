import json

import pytest
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.plan import Plan
from tests.jobs.ibm.plans import cost, known_task


def plan():
    task = known_task(qubits=3, rows=5, settings=8, shots=1000)
    task.circuit.cx(0, 1)
    return Plan((task,))


@pytest.mark.parametrize("backend", [AerSimulator, FakeManilaV2])
def test_a_short_circuit_costs_ibms_rule_of_thumb(backend):
    found = cost(plan(), backend(), Execution(initial_layout=[2, 3, 4], max_job_executions=25_000))
    assert (found.circuits, found.two_qubit_gates, found.jobs, found.executions) == (40, 1, 2, 40_000)
    assert found.device_seconds == pytest.approx(2 * 2 + 40_000 * 0.35e-3)
    assert json.loads(json.dumps(found.to_dict()))["layout"] == [2, 3, 4]
    assert "about 18" in repr(found)


def test_long_circuits_and_delays_cost_more_and_the_budget_is_mentioned():
    slow = plan()
    slow.tasks[0].circuit.delay(1, 0, unit="ms")
    execution = Execution(sampler_options={"execution": {"rep_delay": 500e-6}}, max_seconds=30)
    found = cost(slow, FakeManilaV2(), execution)
    assert found.device_seconds == pytest.approx(2 + 40_000 * 1.51e-3, rel=0.01)
    assert "above max_seconds" in repr(found)
