"""The files that `symorg example` writes."""

from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm3

import qiskit_symorg as so
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.text import Numbers

_QUBITS, _STEPS = 4, 20

_EXPERIMENT = """\
title = "Two XY layers on four qubits"
symmetry = "U1"           # or SU2, Parity, Reflection, ..., or a product such as "U1 * Reflection"

[trajectory]              # paths are relative to this file
ansatz = "ansatz.qasm"    # OpenQASM 2 or 3, or QPY
weights = "weights.csv"   # a column for each parameter and a row for each step, or .npy
encoder = "encoder.qasm"
inputs = "inputs.csv"

[measurement]
protocol = "auto"
shots = 4000              # for one step, over all its bases
seed = 1

[device]
backend = "fake_torino"   # or "aer" (no noise), a noise profile, a calibration file, or "ibm_fez"
"""


def write_starter(directory: Path) -> Path:
    """Write the starter and return its experiment file. No file is overwritten."""
    ansatz, encoder = so.ansatzes.xy(_QUBITS, layers=2), so.ansatzes.ry_encoder(_QUBITS)
    time = np.linspace(0, 1, _STEPS)[:, None]
    # The weights grow along the run, while the inputs swing between low and high charge.
    weights = (0.2 + time) * (1.2 + 0.6 * np.cos(np.arange(ansatz.num_parameters)))
    inputs = (1 + 0.6 * np.sin(2 * np.pi * time)) * np.array([0.8, 1.1, 1.3, 0.9])
    files = {
        "experiment.toml": _EXPERIMENT,
        "ansatz.qasm": qasm3.dumps(ansatz),
        "encoder.qasm": qasm3.dumps(encoder),
        "weights.csv": _table(ansatz, weights),
        "inputs.csv": _table(encoder, inputs),
    }
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Name a new folder.")
    if taken := [name for name in files if (directory / name).exists()]:
        raise InputError(
            f"{directory} already holds {', '.join(taken)}. Name a new folder; nothing was changed."
        )
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with (directory / name).open("x", encoding="utf-8", newline="") as file:
            file.write(text)
    return directory / "experiment.toml"


def _table(circuit: QuantumCircuit, values: np.ndarray) -> str:
    return Numbers([parameter.name for parameter in circuit.parameters], values.round(4).tolist()).to_csv()
