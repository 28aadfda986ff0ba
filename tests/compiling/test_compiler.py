from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RZZGate, StatePreparation, XXPlusYYGate
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, partial_trace, random_statevector, state_fidelity
from qiskit.transpiler import CouplingMap, InstructionProperties, PassManager
from qiskit.transpiler.passes import RemoveBarriers
from qiskit_aer import AerSimulator

from qiskit_symorg import Execution, InputError, Noise, Plan, load_backend
from qiskit_symorg.backends.chip import active_qubits
from qiskit_symorg.backends.load import twin_of
from qiskit_symorg.compiling import compiler
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.routing import interactions
from qiskit_symorg.core.plan import Task
from tests.simulation.sampled import (
    encoder,
    fits,
    fixed_task,
    full_circuits,
    histograms,
    random_task,
    simulated,
    xy_layers,
)


@cache
def line(n=7, gate="cz", directed=False):
    coupling = CouplingMap.from_line(n, bidirectional=not directed)
    return GenericBackendV2(n, ["rz", "sx", "x", gate], coupling_map=coupling, seed=3)


def assert_same_state(task, compiled):
    """The readout qubits hold the logical state of the measured wires, phases included."""
    own = compiled.tasks[task.name]
    logical = task.circuit.assign_parameters(task.values[0])
    if task.preparation is not None:
        logical = task.preparation.assign_parameters(task.preparation_values[0]).compose(logical)
    states = []
    for circuit, qubits in (
        (logical, task.wires),
        (own.body.assign_parameters(own.body_values(task)[0]), own.readout_qubits),
    ):
        order = [*qubits, *(qubit for qubit in range(circuit.num_qubits) if qubit not in qubits)]
        moved = QuantumCircuit(circuit.num_qubits).compose(circuit, np.argsort(order).tolist())
        states.append(partial_trace(Statevector(moved), range(len(qubits), circuit.num_qubits)))
    assert np.allclose(*states, atol=1e-5)


def mixed_plan(seed=0):
    first = random_task(xy_layers(4, 2), preparation=xy_layers(4).compose(encoder(4), front=True))
    probe = replace(first, name="probe", preparation=random_circuit(4, 3, seed=seed), preparation_values=None)
    other = random_task(random_circuit(5, 4, max_operands=3, seed=seed), name="other", measured=(4, 0, 2, 1))
    return Plan((first, replace(probe, preparation_values=np.zeros((1, 0))), other))


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from(["cz", "cx", "ecr"]))
def test_every_task_ends_in_its_logical_state_on_the_readout_qubits(seed, level, gate):
    plan, backend = mixed_plan(seed), line(gate=gate, directed=gate == "ecr")
    compiled = compile_plan(plan, backend, Execution(optimization_level=level))
    assert compiled.tasks["probe"].circuit is compiled.tasks["main"].circuit
    for task in plan.tasks:
        assert_same_state(task, compiled)
        circuit = compiled.tasks[task.name].measured_circuit()
        for item in circuit.data:
            qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
            assert item.name == "barrier" or backend.target.instruction_supported(item.name, qubits)


@pytest.mark.parametrize("layout", [[6, 5, 4, 3], [0, 6, 2, 3]])
def test_the_users_layout_is_where_the_ansatz_starts(layout):
    plan = mixed_plan()
    compiled = compile_plan(plan, line(), Execution(initial_layout=layout))
    assert compiled.tasks["main"].start == tuple(layout)
    for task in plan.tasks:
        assert_same_state(task, compiled)


@pytest.mark.parametrize(
    "options", [{"optimization_level": 3}, {"optimization_level": 1, "scheduling_method": "alap"}]
)
def test_a_staged_pass_manager_chooses_the_layout(options):
    plan, backend = mixed_plan(), line()
    manager = generate_preset_pass_manager(backend=backend, seed_transpiler=1, **options)
    compiled = compile_plan(plan, backend, Execution(pass_manager=manager))
    assert list(compiled.readout_qubits) == manager.run(plan.tasks[0].circuit).layout.final_index_layout()
    for task in plan.tasks:
        assert_same_state(task, compiled)


def test_a_plain_pass_manager_runs_last_and_its_result_is_checked():
    circuit = QuantumCircuit(2)
    circuit.barrier()
    plan = Plan((fixed_task(circuit),))
    compiled = compile_plan(plan, line(), Execution(pass_manager=PassManager(RemoveBarriers())))
    assert not compiled.tasks["main"].circuit.data
    foreign = Execution(pass_manager=generate_preset_pass_manager(1, line(gate="cx")))
    with pytest.raises(InputError, match=r"holds cx on qubits .* does not have"):
        compile_plan(Plan((random_task(xy_layers(3)),)), line(), foreign)


def test_idle_wires_are_not_taken_for_clean_ancillas():
    circuit = QuantumCircuit(6)
    circuit.mcx([0, 1, 2], 3)
    task = random_task(circuit)
    assert_same_state(task, compile_plan(Plan((task,)), line()))


def test_a_state_vector_is_prepared():
    state, preparation = random_statevector(8, seed=1), QuantumCircuit(3)
    preparation.append(StatePreparation(state), range(3))
    task = random_task(QuantumCircuit(3), preparation=preparation)
    body = compile_plan(Plan((task,)), Noise(depolarizing=0.1).backend(3)).tasks["main"].body
    assert state_fidelity(Statevector(body), state) == pytest.approx(1)


def test_readout_error_counts_and_dead_parts_are_avoided():
    backend = line.__wrapped__(12)  # Not a shared one, since it is changed.
    target = backend.target
    for qubit in range(12):
        error = 0.2 if qubit in (1, 10) else 0.01
        target.update_instruction_properties("measure", (qubit,), InstructionProperties(1e-6, error))
    for pair in target["cz"]:
        error = 1.0 if set(pair) == {4, 5} else 0.002 if max(pair) < 5 else 0.005
        target.update_instruction_properties("cz", pair, InstructionProperties(7e-8, error))
    target.update_instruction_properties("sx", (5,), InstructionProperties(3e-8, 1.0))
    for circuit in (xy_layers(4, ring=False), xy_layers(4, ring=True)):
        compiled = compile_plan(Plan((random_task(circuit),)), backend)
        assert active_qubits(compiled.tasks["main"].body) == {6, 7, 8, 9}
    for layout, message in (([5, 6, 7, 8], r"\[5\].*out of service"), ([3, 4, 6, 7], "No working couplers")):
        with pytest.raises(InputError, match=message):
            compile_plan(Plan((random_task(xy_layers(4)),)), backend, Execution(initial_layout=layout))
    with pytest.raises(InputError, match="join at most 6"):
        compile_plan(Plan((random_task(xy_layers(7)),)), backend)
    with pytest.raises(InputError, match="only 11"):
        compile_plan(Plan((random_task(xy_layers(12)),)), backend)


@pytest.fixture(scope="module")
def fez():
    return twin_of(load_backend("fake_fez"))


def test_a_long_chain_needs_no_swap(fez):
    compiled = compile_plan(Plan((random_task(xy_layers(100, ring=False), settings=0),)), fez)
    assert compiled.tasks["main"].two_qubit_gates == 2 * 99


def test_simulated_routing_borrows_no_qubits(fez):
    compiled = compile_plan(Plan((random_task(xy_layers(10, 2)),)), fez)
    assert len(active_qubits(compiled.tasks["main"].body)) == 10


def test_wires_that_only_a_later_task_joins_stay_together(fez):
    alone, joined = random_task(QuantumCircuit(4)), random_task(xy_layers(4, ring=False), name="joined")
    assert compile_plan(Plan((alone, joined)), fez).tasks["joined"].two_qubit_gates == 6


def test_the_pairs_of_two_copies_are_neighbours(fez):
    n, pairing, copies = 8, QuantumCircuit(16), QuantumCircuit(16)
    for qubit in range(n):
        pairing.append(XXPlusYYGate(np.pi / 2, np.pi / 2), [qubit, n + qubit])
    for first in (0, n):
        copies.compose(
            xy_layers(n, 2, ring=False).assign_parameters(np.ones(30)), range(first, first + n), inplace=True
        )
    compiled = compile_plan(Plan((random_task(pairing, preparation=copies),)), fez)
    read = compiled.readout_qubits
    assert all((read[qubit], read[n + qubit]) in fez.target["cz"] for qubit in range(n))
    assert len(interactions(compiled.tasks["main"].circuit)) == 2 * n


@pytest.mark.parametrize(("physical", "kept"), [((4, 3, 2), True), ((0, 2, 4), False), ((40, 41, 42), False)])
def test_a_routed_circuit_keeps_its_qubits_and_gates_where_they_fit(physical, kept):
    circuit = QuantumCircuit(3)
    circuit.sx([0, 1])
    for pair in [*pairwise(range(3)), (1, 2), (1, 2)]:
        circuit.cz(*pair)
    task = random_task(circuit, physical=physical, measured=(2, 0))
    compiled = compile_plan(Plan((task,)), line())
    assert_same_state(task, compiled)
    assert (compiled.readout_qubits == (physical[2], physical[0])) == kept
    assert compiled.tasks["main"].two_qubit_gates == (4 if kept else 2)


def test_pitfall_an_echo_is_not_compiled_away():
    circuit = QuantumCircuit(2)
    circuit.cx(0, 1)
    circuit.barrier()
    circuit.cx(0, 1)
    backend = Noise(depolarizing=0.2, one_qubit_share=0).backend(2)
    shots = simulated(fixed_task(circuit, 20_000), backend, Execution(optimization_level=3))
    assert fits(histograms(shots), np.array([[0.73, 0.09, 0.09, 0.09]])) > 1e-3


def test_pitfall_parameters_keep_their_columns():
    circuit, preparation = QuantumCircuit(12), QuantumCircuit(12)
    for qubit in range(12):
        circuit.ry(Parameter(f"theta[{qubit}]"), qubit)
    circuit.global_phase = Parameter("a_phase_alone")
    preparation.ry(ParameterVector("theta", 1)[0], 2)  # a name that the circuit has too
    by_name = {f"theta[{qubit}]": 0.1 * qubit for qubit in range(12)}
    values = np.array([[by_name.get(parameter.name, 9.0) for parameter in circuit.parameters]])
    task = replace(
        random_task(circuit, settings=0, preparation=preparation),
        values=values,
        preparation_values=np.array([[0.5]]),
    )
    (bound,) = full_circuits(task, compile_plan(Plan((task,)), AerSimulator()))
    state = Statevector(bound.remove_final_measurements(inplace=False))
    assert [state.probabilities([qubit]) @ [1, -1] for qubit in (2, 10)] == pytest.approx(np.cos([0.7, 1.0]))


def test_compiling_repeats_and_survives_its_stored_form():
    plan, backend = mixed_plan(), line()
    compiled = compile_plan(plan, backend)
    request = compiled.to_request()
    assert len(request.circuits) == 6  # two circuits, three preparations and the rotation
    for other in (compile_plan(plan, backend), CompiledPlan.from_request(request)):
        assert all(full_circuits(task, other) == full_circuits(task, compiled) for task in plan.tasks)


def test_later_rounds_reuse_circuits_and_readout_qubits():
    plan, backend = mixed_plan(), line()
    first = compile_plan(Plan(plan.tasks[:1]), backend, Execution(initial_layout=[6, 5, 4, 3]))
    later = compile_plan(Plan(plan.tasks[::-1]), backend, reuse=first)
    assert later.readout_qubits == first.readout_qubits
    assert later.tasks["main"] is first.tasks["main"]
    assert later.tasks["probe"].circuit is first.tasks["main"].circuit
    assert_same_state(plan.tasks[2], later)


def test_gates_with_bounded_angles_are_not_used():
    backend = line.__wrapped__()  # Not a shared one, since it is changed.
    bounded = dict.fromkeys(backend.target["cz"], InstructionProperties(7e-8, 1e-5))
    backend.target.add_instruction(RZZGate(Parameter("a")), bounded, angle_bounds=[(0, np.pi / 2)])
    circuit = QuantumCircuit(2)
    circuit.rzz(Parameter("w"), 0, 1)
    assert "rzz" not in compile_plan(Plan((random_task(circuit),)), backend).tasks["main"].body.count_ops()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial_layout": [0, 1]}, "names 2 qubits, but the measurement uses 4"),
        ({"initial_layout": [0, 1, 2, 70]}, "qubits 0 to 6"),
        ({"initial_layout": [0, 1, 1, 2]}, "repeats"),
        ({"initial_layout": [0, 1, 2, -3]}, "initial_layout"),
        ({"initial_layout": "0123"}, "Give a list"),
        ({"optimization_level": 4}, "optimization_level"),
        ({"mode": "bach"}, "Did you mean 'batch'"),
        ({"max_seconds": float("nan")}, "max_seconds"),
        ({"max_job_executions": 0}, "max_job_executions"),
        ({"pool": 2}, "Executor"),
        ({"pass_manager": "level 3"}, "PassManager"),
        ({"sampler_options": ["twirling"]}, "mapping"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        compile_plan(Plan((random_task(xy_layers(4)),)), line(), Execution(**options))


def test_bad_backends_are_named():
    plan = Plan((random_task(xy_layers(4)),))
    with pytest.raises(InputError, match="needs 4 qubits, but aer_noise has 3"):
        compile_plan(plan, Noise().backend(3))
    with pytest.raises(InputError, match=r"load_backend\('fake_torino'\)"):
        compile_plan(plan, "fake_torino")


@pytest.mark.parametrize("seed", range(12))
def test_a_circuit_as_wide_as_a_chip_in_pieces_is_routed_within_one(seed):
    rng, width = np.random.default_rng(seed), 7 + seed % 2
    order = rng.permutation(8).tolist()
    coupling = CouplingMap([order[k : k + 2] for k in (0, 1, 2, 3, 6)])
    if order[5] == 7:
        coupling.add_physical_qubit(7)
    backend = GenericBackendV2(8, ["rz", "sx", "x", "cz"], coupling_map=coupling, seed=0)
    wires = rng.permutation(width).tolist()
    encoder, circuit = QuantumCircuit(width), QuantumCircuit(width)
    for qubit in range(width):
        encoder.ry(rng.uniform(0.5, 2.5), qubit)
    encoder.cx(wires[3], wires[0])
    circuit.cx(wires[:3], [*wires[1:3], wires[0]])
    task = fixed_task(circuit, preparation=encoder, preparation_values=np.zeros((1, 0)))
    compiled = compile_plan(Plan((task,)), backend).tasks["main"]
    found = Statevector(compiled.body).probabilities(list(compiled.readout_qubits))
    assert found == pytest.approx(Statevector(encoder.compose(circuit)).probabilities())


def test_a_triangle_among_as_many_wires_as_the_device_has_is_planned():
    circuit = QuantumCircuit(156)
    circuit.h(0)
    circuit.cx([0, 1, 2], [1, 2, 0])
    task = fixed_task(circuit)
    compiled = compile_plan(Plan((task,)), load_backend("fake_fez"))
    assert sorted(compiled.readout_qubits) == list(range(156))
    assert compiled.tasks["main"].two_qubit_gates <= 6


def test_angles_that_cancel_in_translation_compile_at_the_highest_level():
    circuit, angle = QuantumCircuit(2), Parameter("a")
    circuit.h(0)
    circuit.cu(0.3, angle, angle, 0, 0, 1)
    task, backend = (
        random_task(circuit, settings=0, preparation=QuantumCircuit(2)),
        GenericBackendV2(2, seed=0),
    )
    compiled = compile_plan(Plan((task,)), backend, Execution(optimization_level=3)).tasks["main"]
    state = Statevector(compiled.body.assign_parameters(compiled.body_values(task)[0]))
    wanted = Statevector(circuit.assign_parameters(task.values[0]))
    assert state.equiv(wanted if compiled.readout_qubits == (0, 1) else wanted.reverse_qargs())


def test_a_delay_off_the_devices_grid_moves_to_the_nearest_point():
    backend, circuit = load_backend("fake_manila"), QuantumCircuit(1)
    circuit.x(0)
    circuit.delay(2, unit="us")
    compiled = compile_plan(Plan((Task("wait", circuit, np.zeros((1, 0)), 10),)), backend)
    (delay,) = compiled.tasks["wait"].circuit.get_instructions("delay")
    assert delay.params[0] % backend.target.acquire_alignment == 0
    assert delay.params[0] * backend.dt == pytest.approx(2e-6, abs=2e-9)


@pytest.mark.parametrize("level", range(4))
def test_the_last_stages_are_those_of_qiskits_preset(level):
    target = line(4, "ecr", directed=True).target
    circuit = xy_layers(4, ring=False)
    circuit.delay(160 * target.dt, 0, "s")
    preset = generate_preset_pass_manager(
        level, target=target, seed_transpiler=0, qubits_initially_zero=False
    )
    ours, theirs = compiler._last_stages(target, level), compiler._after_routing(preset)
    assert ours.run(circuit) == theirs.run(circuit)


def test_equal_preparations_are_compiled_once_unless_their_labels_differ():
    task, labelled = random_task(xy_layers(3)), QuantumCircuit(3)
    for item in task.preparation.data:
        labelled.append(item.operation.base_class(*item.params, label="own"), item.qubits)
    others = (
        replace(task, name="equal", preparation=encoder(3)),
        replace(task, name="own", preparation=labelled),
    )
    first, equal, own = compile_plan(Plan((task, *others)), line()).tasks.values()
    assert first is equal and first is not own
    assert first.depth == first.measured_circuit().depth()
