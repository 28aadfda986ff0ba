import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.noise.device import basic_device_gate_errors
from qiskit_ibm_runtime import RuntimeEncoder

import qiskit_symorg as so
from qiskit_symorg.backends.chip import active_qubits
from qiskit_symorg.backends.load import (
    backend_from_snapshot,
    backend_identity,
    calibration_snapshot,
    twin_of,
)
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.routing import interactions
from tests.simulation.sampled import (
    histograms,
    own_histograms,
    random_task,
    same_source,
    simulated,
    xy_layers,
)

TABLE = """\
Qubit,T1 (us),T2 (us),Readout assignment error ,Prob meas0 prep1 ,Prob meas1 prep0 ,\
√x (sx) error ,CZ error ,Gate time (ns),Operational
0,120.5,80.25,0.02,0.03,0.01,0.0003,0_1:0.004,0_1:68,true
1,200.5,,0.015,0.02,0.01,0.0002,1_2:0.005;1_0:0.004,1_2:84;1_0:68,true
2,150.5,310.5,0.03,0.05,0.01,0.0004,2_1:0.005;2_3:1,2_1:84;2_3:68,true
3,90.5,60.5,0.03,0.04,0.02,0.0004,3_2:1,3_2:68,false
"""


def load_table(text, folder):
    path = folder / "ibm_small_calibrations_2025.csv"
    path.write_text(text, encoding="utf-8")
    return so.load_backend(path)


def starter():
    ansatz, rng = so.ansatzes.xy(4), np.random.default_rng(0)
    trajectory = so.Trajectory(
        ansatz,
        rng.normal(size=ansatz.num_parameters),
        encoder=so.ansatzes.ry_encoder(4),
        inputs=rng.uniform(0, 2, (3, 4)),
    )
    return so.Experiment(trajectory, so.U1(4), seed=1)


def test_a_table_becomes_a_twin(tmp_path):
    twin = load_table(TABLE, tmp_path)
    assert (twin.name, twin.num_qubits) == ("ibm_small_twin", 4)
    assert set(twin.target["cz"]) == {(0, 1), (1, 0), (1, 2), (2, 1)}
    assert (twin.target["cz"][1, 2].error, twin.target["cz"][1, 2].duration) == pytest.approx((0.005, 84e-9))
    assert [twin.target.qubit_properties[1].t1, twin.target.qubit_properties[1].t2] == pytest.approx(
        [200.5e-6, 80.25e-6]
    )
    assert twin.channels.readout(2) == (0.01, 0.05)
    assert "No T2, taken as the median of the others: qubit 1." in twin.notes
    assert "No one-qubit gate duration" in repr(twin)


def spreadsheet(text):
    """Semicolons between cells and decimal commas, as a German spreadsheet saves it."""
    rows = [[f'"{cell.replace(".", ",")}"' for cell in line.split(",")] for line in text.splitlines()]
    return "\r\n".join(";".join(row) for row in rows)


@pytest.mark.parametrize(
    "rewrite",
    [
        spreadsheet,
        str.upper,
        lambda text: text.replace("\n0,", "\n-,-,-\n0,"),
        lambda text: "\ufeffCalibration of ibm_small\n\n" + text.replace(",", "\t") + "\n\t\t\n",
        lambda text: text.replace("(us)", "(µs)").replace("0_1:", "1:").replace("2_3:", "cz2_3: "),
        lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]),
    ],
)
def test_a_table_as_people_save_it(rewrite, tmp_path):
    assert backend_identity(load_table(rewrite(TABLE), tmp_path)) == backend_identity(
        load_table(TABLE, tmp_path)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("200.5", "2oo", r"row 3, column 'T1 \(us\)'"),
        ("0.0002", "1.2", "row 3, column '√x .*no probability"),
        ("150.5", "-1", "row 4.*negative"),
        ("1_2:0.005;", "0.005;", "row 3, column 'CZ error'.*no list of pairs"),
        ("2_3:1", "2_7:1", "row 4, column 'CZ error'.*no pair of the listed"),
        ("\n3,", "\n2,", "row 5, column 'Qubit'.*twice"),
        ("\n3,", "\n,", "row 5, column 'Qubit'"),
        ("\n3,", "\n999999,", "no qubit number"),
        ("false", "maybe", "row 5, column 'Operational'"),
        ("CZ error", "Comment", "no two-qubit gate errors"),
        ("√x (sx) error", "Comment", "no column '√x"),
        ("T2 (us)", "T1 (µs)", "two columns"),
    ],
)
def test_an_unreadable_table_names_the_row_and_the_column(old, new, message, tmp_path):
    with pytest.raises(so.InputError, match=message):
        load_table(TABLE.replace(old, new), tmp_path)


@settings(
    derandomize=True,
    max_examples=150,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, len(TABLE)), st.integers(0, 12), st.text('019_:;,.-e" \n%', max_size=4))
def test_a_damaged_table_loads_or_is_refused(tmp_path, position, length, inserted):
    try:
        twin = load_table(TABLE[:position] + inserted + TABLE[position + length :], tmp_path)
    except so.InputError as error:
        assert "ibm_small_calibrations_2025.csv" in str(error)
    else:
        channels = [twin.channels.after(*gate) for gate in twin.calibration.gates]
        assert twin.target.num_qubits and all(np.isfinite(own).all() for own in channels if own is not None)


@pytest.mark.parametrize(
    ("name", "qubits", "t1", "readout", "gate", "pair", "error", "note"),
    [
        ("santiago", 5, 134.786, (0.0515, 0.0515), "cx", (1, 2), 6.212e-3, "mean readout error"),
        ("fez", 156, 64.774, (0.0022, 0.0148), "cz", (1, 0), 9.3724e-3, "one-qubit gate duration"),
        ("torino", 133, 224.087, (0.19531, 0.12451), "cz", (0, 15), 4.4778e-3, "one-qubit gate duration"),
        (
            "marrakesh",
            156,
            277.779,
            (0.010254, 0.008789),
            "cz",
            (1, 2),
            9.9069e-4,
            "qubits 82, 113, 119, 130",
        ),
    ],
)
def test_real_tables_load_and_run(shared, name, qubits, t1, readout, gate, pair, error, note):
    twin = so.load_backend(next((shared / "calibration").glob(f"*{name}*")))
    found = [
        twin.num_qubits,
        twin.target.qubit_properties[0].t1 * 1e6,
        *twin.channels.readout(0),
        twin.target[gate][pair].error,
    ]
    assert found == pytest.approx([qubits, t1, *readout, error], rel=1e-4)
    assert note in " ".join(twin.notes)
    assert 0 < starter().run(twin).index().device_defect.value < 0.3
    wide = (
        compile_plan(so.Plan((random_task(xy_layers(min(qubits, 30)), settings=0),)), twin).tasks["main"].body
    )
    assert all(twin.target[used][at].error < 1 for used, at in interactions(wide))
    assert all(twin.target["sx"][qubit,].error < 1 for qubit in active_qubits(wide))


@pytest.fixture(scope="module")
def manila():
    return so.load_backend("FakeManilaV2")


def test_a_twins_gates_have_aers_noise(manila):
    channels = twin_of(manila).channels
    errors = [entry for entry in basic_device_gate_errors(manila.properties()) if entry[0] in ("sx", "cx")]
    for name, qubits, error in errors[::2]:
        assert np.allclose(
            channels.after(name, tuple(qubits)), PTM(error.to_quantumchannel()).data, atol=1e-12
        )
    assert {name for name, _, _ in errors[::2]} == {"sx", "cx"}


def test_a_twin_samples_by_itself_what_its_device_does(manila):
    circuit = xy_layers(3)
    circuit.delay(80_000, 1)
    task, twin = random_task(circuit, shots=20_000), pickle.loads(pickle.dumps(twin_of(manila)))
    compiled = compile_plan(so.Plan((task,)), twin)
    timed = [ALAPScheduleAnalysis(target=manila.target), PadDelay(target=manila.target)]
    own = compiled.tasks[task.name]
    scheduled = replace(own, circuit=PassManager(timed).run(own.body), preparation=None)
    expected = own_histograms(task, replace(compiled, tasks={task.name: scheduled}), manila)
    assert same_source(own_histograms(task, compiled, twin), expected) > 1e-3
    assert same_source(own_histograms(task, compiled, manila), expected) < 1e-9
    assert (
        same_source(own_histograms(task, compiled, twin), histograms(simulated(task, twin.scaled(2)))) < 1e-9
    )
    circuit = QuantumCircuit(1)
    circuit.h(0)
    with pytest.raises(so.InputError, match="Transpile"):
        twin.run(circuit)


@pytest.mark.parametrize("options", [{"default": str}, {"cls": RuntimeEncoder}])
def test_properties_json_becomes_a_twin(manila, options, tmp_path):
    path = tmp_path / "properties.json"
    path.write_text(json.dumps(manila.properties().to_dict(), **options))
    loaded, direct = so.load_backend(str(path)).calibration, twin_of(manila).calibration
    assert loaded.gates.keys() == direct.gates.keys()
    assert all(loaded.gates[gate] == pytest.approx(own) for gate, own in direct.gates.items())
    assert np.allclose(*([(own.t2, *own.readout) for own in side.qubits] for side in (loaded, direct)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.pop("gates"), "gates: Field required"),
        (lambda data: data["qubits"][1][0].update(unit="years"), "qubit 1: T1 has the unit 'years'"),
        (lambda data: data["qubits"][2][2].update(value=7), "qubit 2: readout_error is 7"),
        (lambda data: data["gates"][0].update(qubits=[0, 9]), r"cx on qubits \[0, 9\]"),
    ],
)
def test_bad_properties_are_named(manila, change, message, tmp_path):
    data = calibration_snapshot(manila)
    change(data)
    (tmp_path / "bad.json").write_text(json.dumps(data))
    with pytest.raises(so.InputError, match=message):
        so.load_backend(tmp_path / "bad.json")


@pytest.mark.parametrize("kind", ["snapshot", "scaled twin", "profile"])
def test_a_run_folder_gives_its_backend_again(manila, kind, tmp_path):
    backend = {
        "snapshot": manila,
        "scaled twin": twin_of(manila).scaled(2),
        "profile": so.Noise(dephasing=0.02).backend(4),
    }[kind]
    first = starter().run(backend, tmp_path / "run")
    rebuilt = so.load_backend(tmp_path / "run")
    assert starter().run(rebuilt).index().psi.value == pytest.approx(first.index().psi.value, abs=1e-9)
    assert kind == "snapshot" or backend_identity(rebuilt) == backend_identity(backend)


def test_a_snapshot_with_gaps_gives_the_same_noise_again():
    twin = twin_of(so.load_backend("fake_fez"))
    stored = json.loads(json.dumps(calibration_snapshot(twin)))
    assert backend_identity(backend_from_snapshot(stored, "")) == backend_identity(twin)


def test_identity_follows_the_noise_and_not_the_object(manila):
    def with_model(strength):
        model = NoiseModel()
        model.add_all_qubit_quantum_error(depolarizing_error(strength, 2), "cz")
        return AerSimulator(noise_model=model)

    def backends():
        profiles = [so.Noise(crosstalk=angle).backend(4) for angle in (0.1, 0.2)]
        return [
            AerSimulator(),
            with_model(0.1),
            with_model(0.2),
            *profiles,
            manila,
            *map(twin_of(manila).scaled, (1, 2)),
        ]

    identities = list(map(backend_identity, backends()))
    assert identities == list(map(backend_identity, backends()))
    assert len(set(identities)) == len(identities)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fake_torrino", "Did you mean 'fake_torino'"),
        ("torino", "not known"),
        ("", "not known"),
        ("gone.csv", "does not exist"),
        (".", "no calibration.json"),
        (7, "Give a name"),
    ],
)
def test_an_unknown_backend_is_named(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(so.InputError, match=message):
        so.load_backend(name)
