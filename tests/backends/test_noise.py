import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit.library import CPhaseGate, RXGate, RYGate
from qiskit.quantum_info import PTM, Kraus, Operator, random_quantum_channel
from qiskit_aer import AerSimulator
from qiskit_aer import noise as aer

from qiskit_symorg import InputError, Noise, load_backend
from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.aer_internals import error_digest, error_matrix
from qiskit_symorg.backends.load import backend_identity
from tests.simulation.sampled import bits_of, fits, fixed_task, histograms, simulated


def both(error):
    return error.tensor(error)


@pytest.mark.parametrize(
    ("fields", "after_cz", "after_pulse"),
    [
        ({"depolarizing": 0.2}, aer.depolarizing_error(0.2, 2), aer.depolarizing_error(0.02, 1)),
        (
            {"amplitude_damping": 0.3},
            both(aer.amplitude_damping_error(0.3)),
            aer.amplitude_damping_error(0.03),
        ),
        (
            {"dephasing": 0.2},
            both(aer.pauli_error([("Z", 0.1), ("I", 0.9)])),
            aer.pauli_error([("Z", 0.01), ("I", 0.99)]),
        ),
        ({"over_rotation": 0.3}, Operator(CPhaseGate(0.3)), Operator(RXGate(0.03))),
        ({"stray_field": (0, 0.2, 0)}, both(Operator(RYGate(0.2))), Operator(RYGate(0.02))),
        (
            {"t1": 1e-6, "t2": 1.5e-6},
            both(aer.thermal_relaxation_error(1000, 1500, 68)),
            aer.thermal_relaxation_error(1000, 1500, 32),
        ),
    ],
)
def test_each_channel_is_the_one_it_names(fields, after_cz, after_pulse):
    channels = Noise(**fields).backend(2).channels
    assert np.allclose(channels.after("cz", (0, 1)), PTM(after_cz).data)
    assert np.allclose(channels.after("sx", (0,)), PTM(after_pulse).data)
    assert channels.after("rz", (0,)) is None


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.sampled_from([2, 4]), st.integers(0, 1000))
def test_transfer_matrices_return_to_kraus_operators(dimension, seed):
    matrix = PTM(random_quantum_channel(dimension, seed=seed)).data.real
    assert np.allclose(PTM(Kraus(list(transfer.kraus_operators(matrix)))).data, matrix)
    twirled = np.diag(matrix.diagonal())
    assert np.allclose(PTM(transfer.aer_error(twirled).to_quantumchannel()).data, twirled)


def test_aers_errors_become_their_own_matrices():
    relaxing = aer.thermal_relaxation_error(5, 3, 1).expand(aer.thermal_relaxation_error(4, 7, 1))
    errors = [
        aer.depolarizing_error(0.1, 2).compose(relaxing),
        aer.depolarizing_error(0.1, 1).tensor(aer.coherent_unitary_error(RXGate(0.3).to_matrix())),
        aer.depolarizing_error(0.1, 1).tensor(aer.coherent_unitary_error(RXGate(0.4).to_matrix())),
        aer.PauliError(["XY", "II"], [0.2, 0.8]),
        aer.PauliLindbladError(["XZ"], [0.1]),
    ]
    assert all(np.allclose(error_matrix(error), PTM(error.to_quantumchannel()).data) for error in errors)
    assert len(set(map(error_digest, errors))) == len(errors)


def test_a_qubit_relaxes_while_it_waits():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    for _ in range(10):
        circuit.barrier(1, 2)
        circuit.cz(1, 2)
    circuit.delay(320, 2, "ns")
    ones = bits_of(simulated(fixed_task(circuit, 20_000), Noise(t1=1e-6).backend(3)))[0, :, 0].mean()
    assert ones == pytest.approx(np.exp(-(10 * 68 + 320) / 1000), abs=0.012)


def test_crosstalk_turns_a_neighbour_of_the_gate():
    circuit = QuantumCircuit(4)
    circuit.h([2, 3])
    circuit.barrier()
    circuit.cz(0, 1)
    circuit.barrier()
    circuit.h([2, 3])
    counts = histograms(simulated(fixed_task(circuit), Noise(crosstalk=0.8).backend(4)), [2, 3])
    assert fits(counts, np.array([[np.cos(0.4) ** 2, np.sin(0.4) ** 2, 0, 0]])) > 1e-3


def test_the_backend_runs_a_hundred_qubits_by_itself():
    circuit = QuantumCircuit(100)
    circuit.ry(np.pi, range(0, 100, 2))
    circuit.iswap(0, 1)
    circuit.measure_all()
    backend = Noise(readout=(0, 0.2)).backend(100)
    assert isinstance(backend, AerSimulator)
    counts = backend.run(circuit, shots=100, seed_simulator=1).result().get_counts()
    assert sum(key.count("1") * count for key, count in counts.items()) / 5000 == pytest.approx(0.8, abs=0.02)
    assert all(key[-1] == "0" for key in counts)


FULL = Noise(
    depolarizing=0.01, amplitude_damping=0.02, dephasing=0.03, over_rotation=-0.1, stray_field=(0.1, 0, 0),
    crosstalk=0.05, t1=1e-4, t2=1e-4, readout=[(0.01, 0.3), (0.02, 0.6)], one_qubit_share=0.5,
)  # fmt: skip


def test_scaling():
    double = FULL.scaled(2)
    assert (double.depolarizing, double.over_rotation, double.t1, double.stray_field) == (
        0.02,
        -0.2,
        5e-5,
        (0.2, 0, 0),
    )
    assert double.readout == ((0.02, 0.5), (0.04, 0.6))
    assert FULL.scaled(1) == FULL
    assert FULL.scaled(1000).dephasing == 1
    assert not FULL.scaled(0).backend().channels.has_gate_noise
    for factor in (1e-3, 1e-6):
        slow = FULL.scaled(factor)
        assert slow.two_qubit_time / slow.t1 == pytest.approx(factor * FULL.two_qubit_time / FULL.t1)
    with pytest.raises(InputError, match="noise factor"):
        FULL.scaled(-1)


@pytest.mark.parametrize("noise", [FULL, Noise(), Noise(readout=0.02)])
def test_a_profile_is_saved_and_loaded(noise, tmp_path):
    path = noise.save(tmp_path / "new" / "profile.toml")
    assert Noise.load(path) == noise == eval(repr(noise))
    assert backend_identity(load_backend(path)) == backend_identity(noise.backend(2))
    assert pickle.loads(pickle.dumps(noise.backend(2))).noise == noise


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("depolarising = 0.01", "Did you mean 'depolarizing'"),
        ("depolarizing = 5", "profile.toml: depolarizing is 5.*0.01 for 1%"),
        ('dephasing = "1%"', "dephasing is '1%'"),
        ("t1 = 100", "100 µs is 100e-6"),
        ("t1 = 1e-5\nt2 = 1e-4", "twice t1"),
        ("readout = [0.1, 0.2, 0.3]", "readout is"),
        ("readout = [[0.1, 0.2], [0.3]]", "readout must be"),
        ("readout = true", "readout is"),
        ("stray_field = 0.1", "about X, Y and Z"),
        ("crosstalk = nan", "crosstalk is nan"),
    ],
)
def test_a_bad_profile_is_named(text, message, tmp_path):
    (tmp_path / "profile.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_backend(tmp_path / "profile.toml")


def test_readout_must_cover_the_backend():
    with pytest.raises(InputError, match="lists 2 qubits"):
        FULL.backend(3)


def test_a_profile_may_quote_its_numbers(tmp_path):
    (tmp_path / "noise.toml").write_text('depolarizing = "0.004"\nt1 = "1e-4"')
    assert Noise.load(tmp_path / "noise.toml") == Noise(depolarizing=0.004, t1=1e-4)
