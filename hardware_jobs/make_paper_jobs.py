"""Write the four examples of Ugail and Howard as experiment folders, each with its gap to their Table 2."""

import argparse
import sys
from pathlib import Path

import numpy as np
from qiskit import qasm3

import qiskit_symorg as so

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "analysis"))

from _cases import CASES, PUBLISHED, Case  # noqa: E402

EXPERIMENT = """\
# An example of Ugail and Howard, Symmetry 18(6) 912 (2026), written by make_paper_jobs.py.
#
# Trotter steps: {trotter_steps} (second order)
# Psi in Table 2: {published:.3f}
# Psi of these circuits, with no noise: {psi:.4f}
# Gap to the table: {gap:+z.4f}
# Distance from the exact evolution's populations (total variation, mean over steps): {distance:.4f}

title = "{title}, {trotter_steps} Trotter steps"
symmetry = "{symmetry}"

[trajectory]
ansatz = "ansatz.qasm"
weights = "weights.csv"
encoder = "encoder.qasm"
inputs = "inputs.csv"

[scoring]
multiplicity_share = 0    # as in the paper's tables; its definition, and the default, is 0.5

[measurement]
protocol = "auto"
shots = 4000
seed = 1

[device]
backend = "fake_torino"
"""


def write_job(case: Case, trotter_steps: int, folder: Path) -> None:
    trajectory = case.trajectory(trotter_steps=trotter_steps)
    index = so.ideal(trajectory, case.symmetry).rescore(PUBLISHED)
    differences = index.populations.value - case.exact_index().populations.value
    experiment = EXPERIMENT.format(
        title=case.title,
        symmetry=type(case.symmetry).__name__,
        trotter_steps=trotter_steps,
        published=case.published[-1],
        psi=index.psi.value,
        gap=index.psi.value - case.published[-1],
        distance=np.abs(differences).sum(axis=1).mean() / 2,
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "experiment.toml").write_text(experiment, encoding="utf-8")
    for circuit, circuit_file, values, table in [
        (trajectory.ansatz, "ansatz.qasm", trajectory.weights, "weights.csv"),
        (trajectory.encoder, "encoder.qasm", trajectory.inputs, "inputs.csv"),
    ]:
        (folder / circuit_file).write_text(qasm3.dumps(circuit), encoding="utf-8")
        header = ",".join(parameter.name for parameter in circuit.parameters)
        np.savetxt(folder / table, values, fmt="%.8f", delimiter=",", header=header, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE, help="where the four folders go")
    parser.add_argument("--trotter-steps", type=int, help="by default 16 for U(1) and 8 for SU(2)")
    options = parser.parse_args()
    for case in CASES:
        write_job(case, options.trotter_steps or case.trotter_steps, options.out / case.name)


if __name__ == "__main__":
    main()
