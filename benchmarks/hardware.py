"""Default settings under each fault of real readout, beside per-qubit inversion and mthree on the same shots.

The device is tests/reference/hardware.py, which shares no code with the package's simulation. Its gates are
perfect, so every interval should hold the ideal, and whatever the verdict finds is a false alarm. Each run
is kept as a line of runs.jsonl, and starting again carries on from there.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from _harness import argument_parser, header, in_own_process, publish, rms, row

INDEPENDENT = {"readout": (0.005, 0.015)}
FAULTS = {
    "correlated readout": {"pairs": 0.002},
    "depends on neighbours": {"crosstalk": 0.003},
    "pulses 5% long": {"overrotation": 0.05},
    "burst of drift": {"burst": 2.0},
}
EFFECTS = {
    "none": {},
    "independent readout": INDEPENDENT,
    **{name: INDEPENDENT | fault for name, fault in FAULTS.items()},
    "all at once": INDEPENDENT | {key: value for fault in FAULTS.values() for key, value in fault.items()},
}
BLOCKS = {4: 4, 8: 2, 50: 2}
"""For each width, the qubits that the circuit entangles."""
FIELDS = {
    "psi": "Ψ_G",
    "sector_entropy": "H",
    "inter_sector": "D_inter",
    "multiplicity": "D_mult",
    "metastability": "M",
    "leakage": "Leakage",
    "breaking": "Breaking",
    "device_defect": "Device defect",
    "psi_device": "Ψ_device",
}
MTHREE_SEEDS = 5
"""It takes seconds for each run on 50 qubits."""


def one_run(experiment, hardware, shots_file):
    """What the tables need of one seed."""
    from qiskit_symorg.estimation.batched_shots import BatchedShots
    from qiskit_symorg.estimation.populations import per_qubit_inverse
    from qiskit_symorg.estimation.readout import Readout

    run = experiment.run(hardware.device())
    comparison, data = run.compare(), run.data
    device, ideal = comparison.device, comparison.ideal
    truths = {name: getattr(ideal, name).value for name in list(FIELDS)[:5]}
    truths |= {"leakage": 0, "breaking": 0, "device_defect": 0, "psi_device": ideal.psi.value}
    estimates = {name: getattr(device, name) for name in FIELDS if getattr(device, name) is not None}
    readout, tally = Readout(data.calibration), experiment.symmetry.counting_rule.tally
    inverted = per_qubit_inverse(BatchedShots.of(data.direct, 1), tally, readout.z_values()[None])[0]
    if shots_file:
        np.savez_compressed(shots_file, bits=[step.bits for step in data.direct], errors=readout.errors)
    truth = ideal.populations.value.mean(axis=0)
    return {
        "protocol": run.provenance()["protocol"],
        "covered": {name: bool(found.covers(truths[name])) for name, found in estimates.items()},
        "errors": {name: [found.value - truths[name], found.stderr] for name, found in estimates.items()},
        "alarm": comparison.finds_difference,
        "checks": dict(device.statistics.checks),
        "truth": truth.round(9).tolist(),
        "ours": device.populations.value.mean(axis=0).round(6).tolist(),
        "inversion": inverted.mean(axis=0).round(6).tolist(),
    }


def measured(folder, seeds, widths):
    """The runs of each (effect, qubits). Seeds are the outer loop, so that a part of the work is of use."""
    import qiskit_symorg as so

    sys.path.append(str(Path(__file__).parents[1]))
    from tests.reference.chains import tilted
    from tests.reference.hardware import Hardware

    folder.mkdir(parents=True, exist_ok=True)
    experiments = {n: so.Experiment(tilted(n, block=BLOCKS[n]), so.U1(n)) for n in widths}
    cells = {(effect, n): {} for n in widths for effect in EFFECTS}
    with (folder / "runs.jsonl").open("a+", encoding="utf-8", buffering=1) as log:
        log.seek(0)
        for effect, n, seed, found in map(json.loads, log):
            cells.get((effect, n), {})[seed] = found
        for seed in range(seeds):
            for (effect, n), done in cells.items():
                if seed not in done:
                    # Cells with the same seeds would share their luck.
                    experiment = replace(
                        experiments[n], seed=seed * len(EFFECTS) + list(EFFECTS).index(effect)
                    )
                    path = shots_path(folder, effect, n, seed)
                    done[seed] = one_run(
                        experiment, Hardware(**EFFECTS[effect]), path if seed < MTHREE_SEEDS else None
                    )
                    print(json.dumps([effect, n, seed, done[seed]]), file=log)
    return {cell: [done[seed] for seed in range(seeds)] for cell, done in cells.items()}


def shots_path(folder, effect, n, seed):
    return folder / f"shots-{list(EFFECTS).index(effect)}-{n}-{seed}.npz"


def by_mthree(paths):
    """For each file of shots, the mean populations. This runs in the peers' interpreter."""
    from mthree import M3Mitigation

    for path in paths:
        stored, mitigation = np.load(path), M3Mitigation()
        steps, _, n = stored["bits"].shape
        mitigation.cals_from_matrices([np.float32([[1 - a, b], [a, 1 - b]]) for a, b in stored["errors"]])
        populations = np.zeros(n + 1)
        for bits in stored["bits"]:
            counts = Counter((shot[::-1] + ord("0")).tobytes().decode() for shot in bits)
            for string, share in mitigation.apply_correction(dict(counts), range(n)).items():
                populations[string.count("1")] += share / steps
        yield populations.tolist()


def coverage_table(cells):
    yield header("Effect", "Qubits", "Protocol", *FIELDS.values(), "False alarms")
    least = 1
    for (effect, n), runs in cells.items():
        covered = defaultdict(list)
        for run in runs:
            for name, flag in run["covered"].items():
                covered[name].append(flag)
        least = min(least, *map(np.mean, covered.values()))
        shares = (f"{np.mean(covered[name]):.1%}" if name in covered else "" for name in FIELDS)
        yield row(effect, n, runs[0]["protocol"], *shares, f"{np.mean([run['alarm'] for run in runs]):.1%}")
    alarms = np.array([[run["alarm"] for run in runs] for runs in cells.values()])
    yield (
        f"\n{alarms.shape[1]} seeds. Least coverage {least:.1%}. False alarms {alarms.mean():.1%} pooled, "
        f"and at most {alarms.mean(axis=1).max():.1%} in a cell."
    )
    for (effect, n), runs in cells.items():
        if effect == "none" and "psi_device" in runs[0]["errors"]:
            bias, stderr = np.mean([run["errors"]["psi_device"] for run in runs], axis=0)
            yield f"Perfect device, {n} qubits: Ψ_device − ideal = {bias:.4f}, standard error {stderr:.4f}."


def peer_table(cells, folder, python):
    """The error of the likeliest sector's mean population: its mean over seeds, and in brackets its RMS."""
    yield "\n" + header("Effect", "Qubits", "Ours", "Per-qubit inversion", "mthree", "Checks with p < 5%")
    paths = [
        [str(shots_path(folder, *cell, seed)) for seed in range(len(runs))] for cell, runs in cells.items()
    ]
    peer = python and in_own_process(__file__, *(own[:MTHREE_SEEDS] for own in paths), python=python)
    for number, ((effect, n), runs) in enumerate(cells.items()):
        found = [[run[name] for run in runs] for name in ("ours", "inversion")] + (
            [peer[number]] if peer else []
        )
        sector = np.argmax(runs[0]["truth"])
        errors = (np.array(each)[:, sector] - runs[0]["truth"][sector] for each in found)
        texts = [f"{error.mean():+.3f} ({rms(error):.3f})" for error in errors] + [""] * (not python)
        flagged = {
            name: np.mean([run["checks"].get(name, 1) < 0.05 for run in runs]) for name in runs[0]["checks"]
        }
        yield row(effect, n, *texts, ", ".join(f"{name} {share:.0%}" for name, share in flagged.items()))


def main():
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--peer-python", help="an interpreter that has mthree")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps([list(by_mthree(paths)) for paths in options.child]))
        return
    cells = measured(options.out, *((1, [4]) if options.quick else (options.seeds, list(BLOCKS))))
    publish([*coverage_table(cells), *peer_table(cells, options.out, options.peer_python)], options.out)


if __name__ == "__main__":
    main()
