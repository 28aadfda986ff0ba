import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qiskit_symorg as so
from tests.reference.subsystems import reduced_matrix

KEPT = [1, 3]


def test_a_training_is_scored_on_the_qubits_that_pooling_keeps(tmp_path, undrawn):
    ansatz, encoder = so.ansatzes.xy(4, 1), so.ansatzes.ry_encoder(4)
    inputs = np.random.default_rng(1).uniform(0, np.pi, (3, 4))
    training = so.train(
        so.Model(ansatz, "ZIZI", encoder),
        inputs,
        [0.5, -0.5, 0.2],
        epochs=3,
        optimizer=so.SGD(0.5),
        seed=1,
        directory=tmp_path,
    )
    trained = ansatz.assign_parameters(training.weights[-1])
    matrices = [
        reduced_matrix(Statevector(encoder.assign_parameters(row)).evolve(trained), KEPT) for row in inputs
    ]
    expected = so.index_of_states(matrices, so.U1(2)).psi.value
    assert training.index_history(so.U1(4), subsystem=KEPT)[-1].ideal.psi.value == pytest.approx(
        expected, abs=1e-9
    )

    for subsystem in (None, KEPT):
        training.measure_index(so.U1(4), so.load_backend("aer"), checkpoints=1, subsystem=subsystem)
    opened = so.Training.open(tmp_path)
    assert len(opened.measurements()) == 2
    summary = opened.summary()
    measured = summary.checkpoints[-1].device.psi
    assert abs(measured.value - expected) < 4 * measured.stderr
    assert "U1(4) on qubits 1, 3" in repr(summary)

    opened.subsystem = [0, 1]
    assert opened.summary().checkpoints[-1].device is None
    assert "same at every epoch" not in opened.report(tmp_path / "report.html").read_text(encoding="utf-8")
