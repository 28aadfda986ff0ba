"""The paper's examples: exact states against its tables, and hardware jobs against what they state."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import qiskit_symorg as so
from analysis._cases import CASES, PAIRS, PUBLISHED
from qiskit_symorg.readers.circuits import read_circuit
from qiskit_symorg.readers.values import read_values

JOBS = Path(__file__).parents[2] / "hardware_jobs"
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@every_case
def test_exact_states_give_table_2(case):
    index = case.exact_index().rescore(PUBLISHED)
    row = [index.sector_entropy, index.inter_sector, index.metastability, index.compliance, index.defect]
    assert [round(field.value, 3) for field in [*row, index.psi]] == list(case.published)


@pytest.mark.parametrize(
    ("group", "percent"), [("U(1)", [27, 39, 55, 81, 100]), ("SU(2)", [97, 100, 100, 100, 100])]
)
def test_exact_states_give_table_3(group, percent):
    shares = so.sensitivity(
        *(case.exact_index().rescore(PUBLISHED) for case in PAIRS[group]), (0, 1, 2, 3, 5)
    )
    assert np.round(100 * shares).tolist() == percent


@every_case
def test_a_hardware_job_has_the_steps_and_the_gap_that_it_states(case):
    folder = JOBS / case.name
    text = (folder / "experiment.toml").read_text(encoding="utf-8")
    job = tomllib.loads(text)
    files = {key: folder / name for key, name in job["trajectory"].items()}
    ansatz, encoder = read_circuit(files["ansatz"]), read_circuit(files["encoder"])
    weights, inputs = read_values(files["weights"], ansatz), read_values(files["inputs"], encoder)
    trajectory = so.Trajectory(ansatz, weights, encoder=encoder, inputs=inputs)
    index = so.ideal(trajectory, getattr(so, job["symmetry"])(4)).rescore(so.Scoring(**job["scoring"]))

    gap = float(re.search(r"Gap to the table: (\S+)", text)[1])
    assert index.psi.value - case.published[-1] == pytest.approx(gap, abs=5e-5)
    assert abs(gap) < 0.005
    steps = int(re.search(r"Trotter steps: (\d+)", text)[1])
    stated = so.ideal(case.trajectory(trotter_steps=steps), case.symmetry)
    assert index.multiplicity.value == pytest.approx(stated.multiplicity.value, abs=1e-6)
