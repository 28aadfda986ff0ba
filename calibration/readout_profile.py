"""Turn the readout calibration of any run folder into a noise profile with each qubit's error.

Twirled readout shows only the mean of P(1|0) and P(0|1), which is all that a twirled run feels.
"""

import argparse
from pathlib import Path

import numpy as np

import qiskit_symorg as so


def example_run(shots: int) -> so.Run:
    """Six idle qubits of a Heron snapshot."""
    idle = so.Trajectory(so.ansatzes.ry_encoder(6), np.zeros((4, 6)))
    experiment = so.Experiment(idle, so.U1(6), protocol="populations", shots=shots, seed=1)
    return experiment.run(so.load_backend("fake_torino"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, help="a run folder; by default, a simulated example")
    parser.add_argument("--out", type=Path, default=Path("output/readout_profile"))
    parser.add_argument("--quick", action="store_true", help="fewer shots in the example")
    arguments = parser.parse_args()
    try:
        run = (
            so.Run.open(arguments.run) if arguments.run else example_run(2000 if arguments.quick else 20_000)
        )
        calibration = run.data.calibration
    except so.InputError as error:
        parser.error(str(error))
    if calibration is None:
        parser.error(f"{arguments.run} holds no readout calibration. Collect it, or run jobs/readout.")

    zeros, *ones = (bits.mean(axis=0) for bits in calibration)
    errors = np.stack([zeros, 1 - ones[0] if ones else zeros], axis=1)
    stderrs = np.sqrt(errors * (1 - errors) / len(calibration[0]))
    print(f"Layout: {run.provenance().get('layout', 'unknown')}\n\nbit  P(1|0)           P(0|1)")
    for bit, row in enumerate(zip(errors, stderrs, strict=True)):
        print(f"{bit:>3}  " + "  ".join(f"{e:.4f} ± {s:.4f}" for e, s in zip(*row, strict=True)))
    print(f"\nWrote {so.Noise(readout=errors.round(6)).save(arguments.out / 'readout.toml')}")


if __name__ == "__main__":
    main()
