"""Ψ_G's components for the trapped-ion quench of Brydges et al., Science 364, 260 (2019).

DATA holds brydges2019_xy10_t0ms.npz to brydges2019_xy10_t5ms.npz, each with `unitaries` (500, 10, 2, 2) and
`bits` (500, 150, 10), converted from the copy in RandomMeas.jl. If it also holds the authors' purities, in
brydges2019_xy10_reference.json, they are set beside ours. With no DATA, a simulated quench stands in.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from _output import new_figure, parse_options
from matplotlib.figure import Figure
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary
from scipy.linalg import expm

import qiskit_symorg as so

TIMES = range(6)
FIELDS = {
    "psi": "Ψ_G",
    "sector_entropy": "H",
    "inter_sector": "D_inter",
    "multiplicity": "D_mult",
    "metastability": "M",
}


def measured_quench(folder: Path) -> so.ShotData:
    try:
        files = [np.load(folder / f"brydges2019_xy10_t{time}ms.npz") for time in TIMES]
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing. --help says what DATA must hold.")
    return so.ShotData.from_unitaries([file["unitaries"] for file in files], [file["bits"] for file in files])


def simulated_quench(ions: int = 4, settings: int = 60, shots: int = 50) -> so.ShotData:
    rng = np.random.default_rng(1)
    terms = [(pair, [a, b], 0.2 / (b - a)) for b in range(ions) for a in range(b) for pair in ("XX", "YY")]
    hamiltonian = SparsePauliOp.from_sparse_list(terms, ions).to_matrix()
    unitaries = np.array([[random_unitary(2, rng).data for _ in range(ions)] for _ in range(settings)])
    bits = np.zeros((len(TIMES), settings, shots, ions), int)
    for time, setting in np.ndindex(bits.shape[:2]):
        state = Statevector.from_label("01" * (ions // 2)).evolve(expm(-1j * time * hamiltonian))
        for ion, unitary in enumerate(unitaries[setting]):
            state = state.evolve(unitary, [ion])
        bits[time, setting] = (
            rng.choice(2**ions, shots, p=state.probabilities())[:, None] >> np.arange(ions) & 1
        )
    return so.ShotData.from_unitaries([unitaries] * len(TIMES), bits)


def published_purities(published: dict[str, Any], ions: int) -> np.ndarray:
    keys = ("published_purity", "published_purity_stderr")
    return np.array([[published[f"t{time}ms"][key][ions - 1] for time in TIMES] for key in keys])


def plot(indices: dict[int, so.Index], published: dict[str, Any] | None) -> Figure:
    figure = new_figure(13, 3.8)
    left, middle, right = figure.subplots(1, 3)
    for number, (ions, index) in enumerate(indices.items()):
        shift, colour = 0.18 * (number - (len(indices) - 1) / 2), f"C{number}"
        value, low, high = np.transpose(
            [[e.value, e.low, e.high] for e in (getattr(index, f) for f in FIELDS)]
        )
        left.errorbar(
            np.arange(len(FIELDS)) + shift, value, [value - low, high - value], fmt="o", label=f"{ions} ions"
        )
        half = index.populations[:, ions // 2]
        middle.errorbar(
            np.add(TIMES, shift), half.value, [half.value - half.low, half.high - half.value], fmt="o"
        )
        if ions <= 6:
            right.errorbar(
                np.add(TIMES, shift),
                index.purity.value,
                index.purity.stderr,
                fmt="o",
                color=colour,
                label=f"{ions} ions",
            )
            if published:
                right.plot(
                    TIMES,
                    published_purities(published, ions)[0],
                    "--",
                    color=colour,
                    label=f"{ions}, published",
                )
    left.set_xticks(range(len(FIELDS)), FIELDS.values())
    left.set(title="The whole quench, with 95% intervals", ylim=(-0.03, 1.03))
    middle.set(title="Population at half filling, with 95% intervals", xlabel="time (ms)", ylim=(-0.03, 1.03))
    right.set(title="Purity, with standard errors", xlabel="time (ms)")
    left.legend(loc="upper left")
    right.legend()
    return figure


def main() -> None:
    options = parse_options(__file__, __doc__, {"data": {"type": Path, "nargs": "?", "metavar": "DATA"}})

    data = measured_quench(options.data) if options.data else simulated_quench()
    print("Measured by Brydges et al.:" if options.data else "Simulated, as no data folder was given:", data)
    sizes = [
        ions for ions in (4, 6, 10) if ions <= (min(data.num_qubits, 6) if options.quick else data.num_qubits)
    ]
    indices = {ions: so.estimate(data, so.U1(data.num_qubits), subsystem=range(ions)) for ions in sizes}
    reference = options.data and options.data / "brydges2019_xy10_reference.json"
    published = json.loads(reference.read_text()) if reference and reference.exists() else None
    for ions, index in indices.items():
        print(index)
        if published:
            value, stderr = index.purity.value, index.purity.stderr
            theirs, their_stderr = published_purities(published, ions)
            print("Purity:", value.round(3), "±", stderr.round(3), "\nPublished:", theirs.round(3))
            print(
                "Gap in combined standard errors:",
                ((value - theirs) / np.hypot(stderr, their_stderr)).round(1),
            )
    plot(indices, published).savefig(options.out / "quench.png", dpi=130)


if __name__ == "__main__":
    main()
