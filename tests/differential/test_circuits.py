"""Random circuits through each fast path, against Qiskit's dense matrices and finite differences.

SYMORG_LONG=1 runs 5,000 circuits in place of the first few.
"""

import io
import re
import traceback
from collections import Counter
from functools import cache

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit import BoxOp, CircuitError, Gate, Instruction
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp, Statevector, random_hermitian

import qiskit_symorg as so
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.circuits.normalise import unrouted
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.echo.exact import exact_otoc
from qiskit_symorg.readers.circuits import read_circuit
from qiskit_symorg.simulation.adjoint.simulator import Simulator
from qiskit_symorg.simulation.states import state_vectors
from tests.differential.circuits import (
    LONG,
    ODD_NAMES,
    as_submitted,
    basis_states_on,
    independent,
    random_circuit,
    random_values,
    unitary,
)
from tests.reference.circuits import hamiltonian_defect, unitary_defect

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.sparse.SparseEfficiencyWarning", "ignore:Duration is rounded"
)

SEEDS = range(5000 if LONG else 60)
STEP = 1e-5
REFUSALS = {
    "not a readable QPY file .(MSGate|UGate|label expects)": "refused: Qiskit cannot read it back",
    "loads without the inverse": "refused: Qiskit reads back another circuit",
    "seems transpiled": "refused: it looks routed, with a spare qubit",
    "Qiskit cannot read this expression": "refused: an expression beyond Qiskit's reader",
    "is not the circuit that was exported": "refused: the export applies an angle twice",
    r"The line reads .*(\dj\b|pauli\w*\()": "refused: the export has text or a complex angle",
}


class Case:
    """A random ansatz after an encoder, which is RY on each qubit or another random circuit."""

    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.circuit = as_submitted(random_circuit(seed), seed)
        self.weights = random_values(self.circuit, seed)
        self.unitary = unitary(self.circuit, self.weights)
        self.width = len(self.unitary).bit_length() - 1
        own = seed % 4 == 0
        self.encoder = random_circuit(seed + 10**6, self.width) if own else so.ansatzes.ry_encoder(self.width)
        self.inputs = random_values(self.encoder, seed + 1)[None]
        self.input = unitary(self.encoder, self.inputs[0])[:, 0]
        self.state = self.unitary @ self.input

    def trajectory(self):
        return so.Trajectory(self.circuit, self.weights[None], encoder=self.encoder, inputs=self.inputs)


def assert_same_ray(found, wanted, tolerance=1e-7):
    """Equal up to a global phase."""
    overlap = np.vdot(found, wanted)
    assert found * np.exp(1j * np.angle(overlap)) == pytest.approx(wanted, abs=tolerance)


def check_ideal(case):
    trajectory, symmetry = case.trajectory(), so.U1(case.width)
    assert_same_ray(state_vectors(trajectory.segments)[0], case.state)
    index = so.ideal(trajectory, symmetry)
    charges = [state.bit_count() for state in range(len(case.state))]
    assert index.populations.value[0] == pytest.approx(np.bincount(charges, abs(case.state) ** 2), abs=1e-7)

    if "x" in trajectory.ansatz.count_ops():
        return  # An opening X may move to the encoder.
    whole, angles = unitary_defect(case.unitary, symmetry)[0], lower(trajectory.ansatz).angles
    if whole < 1e-9 or not len(angles):
        assert index.defect.value == pytest.approx(whole, abs=1e-6)
    elif not angles.nonlinear:
        try:
            back, fixed, ahead = (unitary(case.circuit, e * case.weights) for e in (-STEP, 0, STEP))
        except (ZeroDivisionError, RuntimeError, TypeError, CircuitError):
            return  # A global phase such as log(w) has no value at 0.
        back, ahead = (each * np.exp(-1j * np.angle(np.vdot(fixed, each))) for each in (back, ahead))
        hamiltonian = 1j * fixed.conj().T @ (ahead - back) / (2 * STEP)
        hamiltonian -= np.eye(len(fixed)) * np.trace(hamiltonian) / len(fixed)
        moving = hamiltonian_defect(hamiltonian, symmetry)[0] if np.linalg.norm(hamiltonian) > 1e-6 else 0
        formula = moving + unitary_defect(fixed, symmetry)[0]
        assert index.defect.value == pytest.approx(formula if formula > 1e-7 else whole, abs=1e-5)


def check_model(case):
    check_outputs(case, case.encoder, case.inputs, case.input, [])
    if len(case.weights):
        chosen = case.rng.permutation(len(case.weights))[: case.rng.integers(1, len(case.weights) + 1)]
        check_outputs(case, None, case.weights[None, chosen], np.eye(len(case.state))[0], chosen.tolist())


def check_outputs(case, encoder, inputs, start, columns):
    """The circuit's parameters in `columns` are inputs. Local observables have a narrow light cone."""
    local = [
        SparsePauliOp.from_sparse_list(
            [(case.rng.choice(list("XYZ")), [case.rng.integers(case.width)], 1)], case.width
        )
        for _ in range(2)
    ]
    weights, direction = np.delete(case.weights, columns), case.rng.normal(size=len(case.weights))
    direction[columns] = 0
    states = [unitary(case.circuit, case.weights + e * direction) @ start for e in (-STEP, 0, STEP)]
    direction, parameters = np.delete(direction, columns), [case.circuit.parameters[at] for at in columns]
    for observables in ([random_hermitian(len(start), seed=case.seed)], local):
        model = so.Model(case.circuit, observables, encoder, input_params=parameters)
        back, value, ahead = np.array(
            [[np.vdot(state, own.to_matrix() @ state).real for own in observables] for state in states]
        )
        assert model.predict(weights, inputs)[0] == pytest.approx(value, abs=1e-7)
        slope = pytest.approx((ahead - back) / (2 * STEP), rel=1e-4, abs=1e-5)
        assert model.jacobian(weights, inputs)[0] @ direction == slope

        # A device runs the lowered circuit at shifted angles.
        rows, chain, blank = model.template.input_rows(inputs), model.chain, model.template.blank
        angles = chain.angles(weights, rows, 1)
        placed = [own.apply_layout(blank.measured, model.lowered.num_qubits) for own in model.observables]
        simulator = Simulator([model.lowered], placed, chain.wanted)
        shifted, _ = simulator.run(np.array([start], complex), angles[:, 0], np.zeros((1, 0, len(placed))))
        assert (
            chain.by_weights(weights, rows, chain.stencil(1).derivatives(shifted[:, None]))[1][0] @ direction
            == slope
        )
    run = unrouted(model.lowered.circuit(), blank.measured)
    assert_same_ray(unitary(run, angles[0, 0])[: len(start), : len(start)], case.unitary)


def check_echo(case):
    butterfly = "".join(case.rng.permutation([case.rng.choice(list("XYZ")), *"I" * (case.width - 1)]))
    spread = case.unitary.conj().T @ SparsePauliOp(butterfly).to_matrix() @ case.unitary
    signs = 1 - 2 * (np.arange(len(spread))[:, None] >> np.arange(case.width) & 1)
    wanted = [np.trace(spread * z @ spread * z).real / len(spread) for z in signs.T]
    segments = so.Trajectory(case.circuit, case.weights[None]).segments
    assert exact_otoc(segments, butterfly, None).value[0] == pytest.approx(wanted, abs=1e-7)


@cache
def line(entangler):
    couplers = [[0, 1], [1, 2], [3, 2]]
    return GenericBackendV2(4, ["rz", "sx", "x", entangler], coupling_map=couplers, seed=0)


def check_compiled(case):
    task = case.trajectory().segments[0].task("main", 1)
    backend, level = line(["cz", "ecr", "cx"][case.seed % 3]), int(case.rng.choice([0, 1, 2, 2, 2, 3]))
    compiled = compile_plan(so.Plan((task,)), backend, so.Execution(optimization_level=level)).tasks["main"]
    (stored,) = qpy.load(io.BytesIO(qpy_bytes(compiled.body)))
    state = Statevector(independent(stored).assign_parameters(compiled.body_values(task)[0])).data
    # Qiskit's two-qubit synthesis allows itself an infidelity of 1e-9, so 3e-5 in an amplitude.
    assert_same_ray(state[basis_states_on(compiled.readout_qubits)], case.state, 1e-4)


def qpy_bytes(circuit):
    qpy.dump(circuit, file := io.BytesIO())
    return file.getvalue()


def check_stored(case):
    """A run folder keeps the normalised circuits as QPY."""
    request = case.trajectory().to_request()
    for name, circuit in request.circuits.items():
        (request.circuits[name],) = qpy.load(io.BytesIO(qpy_bytes(circuit)))
    assert_same_ray(state_vectors(so.Trajectory.from_request(request).segments)[0], case.state)


def check_qpy(case, folder):
    try:
        (folder / "c.qpy").write_bytes(qpy_bytes(case.circuit))
    except Exception:
        return "Qiskit cannot write it"
    try:
        return compare_file(case, folder / "c.qpy", case.circuit, case.weights)
    except so.InputError:
        # Under NumPy before 2.4, Qiskit stores the matrix of a one-qubit LinearFunction as a number.
        with pytest.raises(CircuitError, match="linear function"):
            qpy.load(io.BytesIO(qpy_bytes(case.circuit)))
        return "Qiskit cannot read it back"


def check_qasm(case, folder, version):
    """The circuit as it is; if that gives nothing to compare, in standard gates and matrices."""
    if case.circuit.layout is not None:
        # The measurements are all that OpenQASM keeps of a layout.
        measured = case.circuit.copy()
        measured.add_register(bits := ClassicalRegister(case.width, "c"))
        measured.measure(case.circuit.layout.final_index_layout(), bits)
        return export_and_compare(case, folder, version, measured)
    # The exports put loose qubits elsewhere, so that the file is another circuit.
    circuit = QuantumCircuit(case.width, case.circuit.num_clbits).compose(case.circuit)
    if (outcome := export_and_compare(case, folder, version, circuit)) == "right":
        return outcome
    expanded = case.trajectory().ansatz
    if version is qasm3 and len(expanded) > 8:
        return outcome  # Its parser would take most of the test's time.
    return f"{outcome}; expanded: {export_and_compare(case, folder, version, expanded)}"


def export_and_compare(case, folder, version, circuit):
    weights = case.weights
    if version is qasm2:
        if any(isinstance(item.operation, BoxOp) for item in circuit.data):
            return "Qiskit cannot write it"
        circuit, weights = independent(circuit).assign_parameters(weights), weights[:0]
        if has_false_name(circuit):
            return "Qiskit writes a gate as its namesake"
    try:
        text = version.dumps(circuit)
    except Exception:
        return "Qiskit cannot write it"
    (folder / "c.qasm").write_text(text, encoding="utf-8")
    return compare_file(case, folder / "c.qasm", circuit, weights)


def is_misnamed(operation):
    return operation.name in ODD_NAMES and type(operation) in (Gate, Instruction)


def has_false_name(circuit):
    return any(
        is_misnamed(getattr(item.operation, "base_gate", item.operation))
        or (getattr(item.operation, "definition", None) and has_false_name(item.operation.definition))
        for item in circuit.data
        if not item.is_standard_gate()
    )


def compare_file(case, path, circuit, weights):
    """The outcome: right, or a refusal for a known cause."""
    routed = circuit.layout is not None
    value = {p.name.replace(" ", "_"): weight for p, weight in zip(circuit.parameters, weights, strict=True)}
    try:
        read = read_circuit(path)
        # OpenQASM 3 has "x y" as _x_y and t as t_0, which may sort differently.
        row = [value[re.sub(r"^_|_\d+$", "", p.name).replace(" ", "_")] for p in read.parameters]
        trajectory = so.Trajectory(read, [row], inputs=None if routed else case.input)
    except so.InputError as error:
        for words, cause in REFUSALS.items():
            if re.search(words, str(error)):
                return cause
        raise
    assert len(row) == len(weights)
    # A routed file that could as well be a logical circuit keeps its spare qubit, in |0⟩.
    found = state_vectors(trajectory.segments)[0][: len(case.state)]
    assert_same_ray(found, case.unitary[:, 0] if routed else case.state)
    return "right"


def test_random_circuits_are_right_or_clearly_refused(tmp_path):
    outcomes, failures = Counter(), {}
    for seed in SEEDS:
        try:
            case = Case(seed)
            for check in (check_ideal, check_model, check_echo, check_compiled, check_stored):
                check(case)
            outcomes["QPY", check_qpy(case, tmp_path)] += 1
            outcomes["OpenQASM 2", check_qasm(case, tmp_path, qasm2)] += 1
            outcomes["OpenQASM 3", check_qasm(case, tmp_path, qasm3)] += 1
        except Exception:
            failures[seed] = traceback.format_exc()
            print(f"seed {seed}: {failures[seed]}", flush=True)
    print(*(f"\n{count:5} {form}: {outcome}" for (form, outcome), count in sorted(outcomes.items())))
    assert not list(failures)
    for form, share in (("QPY", 0.95), ("OpenQASM 2", 0.9), ("OpenQASM 3", 0.55)):
        right = sum(count for key, count in outcomes.items() if key[0] == form and key[1].endswith("right"))
        assert right >= share * len(SEEDS)


@pytest.mark.parametrize("seed", [1839, 2322, 2531])
def test_a_faulty_export_inside_a_box_is_refused(seed, tmp_path):
    assert check_qasm(Case(seed), tmp_path, qasm3).startswith("refused: the export applies an angle twice")


@pytest.mark.parametrize("seed", [2553, 2918])
def test_an_inverse_that_qpy_loses_is_refused(seed, tmp_path):
    assert check_qpy(Case(seed), tmp_path) == "refused: Qiskit reads back another circuit"
