import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

import qiskit_symorg as so
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.learning.measurement import _outcomes
from qiskit_symorg.learning.shift_rules import Stencil, shift_rule
from tests.reference.learning import one_qubit_training, small_task
from tests.released import programs


def misreading_backend():
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.95, 0.05], [0.15, 0.85]]))
    return AerSimulator(noise_model=noise)


def awkward_model(encoder=None):
    """Gates with two frequencies, a shared weight, a product, and terms in three bases."""
    ansatz, w = QuantumCircuit(2), ParameterVector("w", 2)
    ansatz.crx(w[0], 0, 1)
    ansatz.append(XXPlusYYGate(2 * w[1]), [0, 1])
    ansatz.ry(w[0] * w[1], 0)
    observable = SparsePauliOp(["IZ", "XZ", "YX", "ZY", "II"], [1, 0.5, -0.7, 0.4, 0.2])
    return so.Model(ansatz, observable, encoder, scale=1.5, bias=True)


@pytest.mark.parametrize(
    "levels", [[-0.5, 0.5], [-0.5, 0, 0, 0.5], [-0.25, -0.25, -0.25, 0.75], [0, 2, 4, 6]]
)
def test_shift_rules_differentiate_every_frequency_of_the_spectrum(levels):
    stencil = Stencil.of([shift_rule(np.array(levels))], 2)
    for gap in np.subtract.outer(levels, levels).ravel():
        found = stencil.derivatives(np.sin(gap * stencil.offsets.toarray()[:, 0] + 1))
        assert [part.item() for part in found] == pytest.approx(
            [np.sin(1), gap * np.cos(1), -(gap**2) * np.sin(1)]
        )


@pytest.mark.parametrize("gradient", ["auto", so.SPSA(0.3)])
@pytest.mark.parametrize("states", [False, True])
def test_measured_derivatives_agree_with_exact_ones_under_readout_error(states, gradient):
    encoder, inputs = so.ansatzes.ry_encoder(2), np.array([[1.0, 2.0], [2.4, 0.3], [0.5, 0.9]])
    if states:
        encoder, inputs = None, [Statevector(encoder.assign_parameters(row)) for row in inputs]
    training = so.train(
        awkward_model(encoder),
        inputs,
        [1, 0, 1],
        optimizer=so.SGD(0.3, batch=2),
        epochs=1,
        initial=[0.9, 0.6, -0.2],
        loss="cross-entropy",
        gradient=gradient,
        backend=misreading_backend(),
        shots=10_000,
        hessians=True,
        seed=4,
    )
    for update in range(3):
        exact = training.setup.exact_terms(update, training.weights[update], curvature=True)
        for measured, expected in zip(training._measured_terms(update), exact, strict=True):
            stderr = measured[1:].std(axis=0)
            assert np.all(np.abs(measured[0] - expected) <= 4.5 * stderr + 1e-12)
            assert np.all(stderr < 0.1)


def test_standard_errors_match_the_scatter_between_seeds():
    backend = misreading_backend()
    runs = [one_qubit_training(1e-9, 1, backend=backend, shots=1000, seed=seed) for seed in range(40)]
    scores = [(run.final_loss.value - (np.cos(1) - 0.3) ** 2) / run.final_loss.stderr for run in runs]
    # Three standard errors of a mean and of a standard deviation of 40 values.
    assert np.mean(scores) == pytest.approx(0, abs=0.48)
    assert np.std(scores) == pytest.approx(1, abs=0.34)


@pytest.mark.parametrize("width", [3, 11, 20])
def test_outcomes_keep_their_bits_at_any_width(width):
    bits = np.random.default_rng(width).integers(2, size=(50, width), dtype=np.uint8)
    outcomes, positions = _outcomes(np.packbits(bits, axis=1, bitorder="little"), width)
    assert np.array_equal(outcomes[positions], bits)


def test_the_plan_counts_what_is_run(tmp_path):
    task = small_task(samples=5)
    options = {"optimizer": so.SGD(0.1, batch=2), "epochs": 2, "backend": AerSimulator(), "shots": 1000}
    cost = so.plan_training(*task, **options)
    so.train(*task, directory=tmp_path, **options)
    stored = Acquisition.open(tmp_path)
    shots = [task.counts for round in range(stored.rounds) for task in stored.shots(round).values()]
    assert cost.executions == sum(counts.sum() for counts in shots)
    # The second qubit's RZ and RX cannot change ⟨IZ⟩.
    # So each input takes 1 + 4 + 2 × 2 circuits in an epoch and 1 at the end; each round calibrates with 1.
    assert cost.circuits == 2 * 5 * 9 + 5 + 7


def test_resuming_and_opening_need_only_the_stored_shots(tmp_path, monkeypatch):
    options = {"backend": misreading_backend(), "shots": 500, "hessians": True, "directory": tmp_path}
    whole = one_qubit_training(1.8, 5, **options)
    for round in (3, 4, 5):
        shutil.rmtree(tmp_path / "rounds" / f"{round:04}")
    stopped = so.Training.open(tmp_path)
    assert (stopped.updates, stopped.complete, stopped.final_loss) == (3, False, None)
    assert "3 of 5" in repr(stopped)
    assert np.array_equal(one_qubit_training(1.8, 5, **options).weights, whole.weights)

    monkeypatch.setattr(Acquisition, "submit", None)
    opened = so.Training.open(tmp_path)
    assert np.array_equal(opened.weights, whole.weights)
    assert opened.lyapunov().to_dict() == whole.lyapunov().to_dict()


def test_exponents_need_hessians_or_leave_to_simulate_them():
    training = one_qubit_training(0.2, 2, backend=AerSimulator(), seed=0)
    with pytest.raises(so.InputError, match=r"simulated=True.*hessians=True"):
        training.lyapunov()
    assert training.ideal.weights == pytest.approx(one_qubit_training(0.2, 2).weights)
    assert 0 < np.abs(training.weights - training.ideal.weights).max() < 0.03


def test_an_update_too_large_to_hold_is_refused_at_once():
    model = so.Model(so.ansatzes.xy(10, 60), "X0")
    with pytest.raises(so.InputError, match="hessians=False"):
        so.train(model, None, [0] * 50, optimizer=so.SGD(1), epochs=1, backend=AerSimulator(), hessians=True)


def test_a_released_training_that_shifted_idle_weights_carries_on_without_them(tmp_path):
    with tarfile.open(Path(programs.__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "measured-training"
    released = so.open_run(folder).weights
    for round in (1, 2):
        shutil.rmtree(folder / "rounds" / f"{round:04}")
    resumed = programs.training(folder, programs.noisy())
    assert np.array_equal(resumed.weights[:2], released[:2])
    assert released[0, 2] != released[1, 2] == resumed.weights[2, 2]
    assert np.array_equal(so.open_run(folder).weights, resumed.weights)
    assert len(resumed.lyapunov()) == 2
