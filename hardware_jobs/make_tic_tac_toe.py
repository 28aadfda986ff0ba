"""Write the circuit and tables of the tic-tac-toe job, with first weights from an exact training."""

import argparse
import sys
from pathlib import Path

import numpy as np
from qiskit import qasm3

import qiskit_symorg as so

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "analysis"))

from tic_tac_toe import network, samples  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE / "tic_tac_toe", help="the folder to write")
    parser.add_argument("--uploads", type=int, default=2, help="how often the board enters the circuit")
    options = parser.parse_args()
    model, (known, test) = network(True, options.uploads), samples(0, 60)
    weights = so.train(model, *known, optimizer=so.Adam(0.1, batch=15), epochs=20, seed=0).weights[-1:]
    columns = [*model.input_names, "o_won", "nobody_won", "x_won"]
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "ansatz.qasm").write_text(qasm3.dumps(model.ansatz), encoding="utf-8")
    for name, header, rows, style in [
        ("weights.csv", model.parameter_names, weights, "%.8f"),
        ("boards.csv", columns, np.hstack(known)[::12], "%d"),
        ("test_boards.csv", columns, np.hstack(test)[::6], "%d"),
    ]:
        np.savetxt(options.out / name, rows, fmt=style, delimiter=",", header=",".join(header), comments="")


if __name__ == "__main__":
    main()
