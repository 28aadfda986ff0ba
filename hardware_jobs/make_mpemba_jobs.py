"""Write the Mpemba quench on 50 qubits as an experiment folder, with one file for each tilt."""

import argparse
import sys
from pathlib import Path

from qiskit import qasm2

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "analysis"))

from _quench import DEPTHS, QUBITS, SHOTS, TILTS, brickwork, middle, tilted  # noqa: E402

EXPERIMENT = """\
# The quantum Mpemba effect, after Joshi et al., arXiv:2401.04270. Written by make_mpemba_jobs.py.
# Step d is d layers of RXX(0.8) RYY(0.8) in brickwork. Compare the entanglement asymmetry of the two tilts.

title = "Mpemba quench on {qubits} qubits, from a tilt of {tilt}π"
symmetry = "U1"

[trajectory]
encoder = "{name}.qasm"
circuits = [{circuits}]

[measurement]
subsystem = {subsystem}
shots = {shots}
seed = 1

[device]
backend = "fake_fez"
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE / "mpemba", help="the folder to write")
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    for depth in DEPTHS:
        qasm2.dump(brickwork(QUBITS, depth), folder / f"depth_{depth}.qasm")
    for name, tilt in TILTS.items():
        qasm2.dump(tilted(QUBITS, tilt), folder / f"{name}.qasm")
        circuits = ", ".join(f'"depth_{depth}.qasm"' for depth in DEPTHS)
        text = EXPERIMENT.format(
            qubits=QUBITS, tilt=tilt, name=name, circuits=circuits, subsystem=middle(QUBITS), shots=SHOTS
        )
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
