"""`symorg symmetries` and `symorg equivariant`, which need no device."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit, qasm3, qpy

import qiskit_symorg as so
from qiskit_symorg.cli.console import show
from qiskit_symorg.cli.request import FileRequest
from qiskit_symorg.cli.training_table import TrainingRequest
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.text import counted


def check(request: FileRequest, as_json: bool) -> None:
    """Judge the ansatz or a training's model by the file's symmetry, if any, and list what it keeps."""
    ansatz, inputs = _ansatz(request)
    found: dict[str, Any] = {}
    if request.spec.symmetry:
        symmetry = request.symmetry(_logical_qubits(ansatz))
        found["equivariance"] = (
            so.check_equivariance(TrainingRequest(request).model, symmetry)
            if request.spec.training
            else so.check_equivariance(ansatz, symmetry, encoder=request.circuits.get("encoder"), **inputs)
        )
    found["symmetries"] = so.find_symmetries(ansatz, **inputs)
    text = "\n\n".join(map(repr, found.values()))
    show(as_json, text, lambda: {name: result.to_dict() for name, result in found.items()})


def write_equivariant(request: FileRequest, out: Path, layers: int | None) -> None:
    """Write the twirled ansatz, or with `layers` a new one of its width."""
    if out.suffix.lower() not in (".qasm", ".qpy"):
        raise InputError(f"{out} names no circuit format. End it in .qasm or .qpy.")
    if out.exists():
        raise InputError(f"{out} exists. Give another name, or remove it.")
    ansatz, inputs = _ansatz(request)
    symmetry = request.symmetry(_logical_qubits(ansatz))
    circuit = (
        so.twirl(ansatz, symmetry, **inputs) if layers is None else so.ansatzes.equivariant(symmetry, layers)
    )
    content = io.BytesIO()
    if out.suffix.lower() == ".qpy":
        qpy.dump(circuit, content)
    else:
        content.write(qasm3.dumps(circuit).encode())
    out.write_bytes(content.getvalue())
    size = f"{counted(circuit.size(), 'gate')} and {counted(circuit.num_parameters, 'parameter')}"
    show(False, f"An ansatz that commutes with {symmetry!r}, with {size}.", dict, circuit=out)


def _ansatz(request: FileRequest) -> tuple[QuantumCircuit, dict[str, Any]]:
    """The circuit, and its `input_params` as a keyword argument if it has any."""
    if "ansatz" not in request.circuits:
        raise InputError(f"{request.path} lists circuits. Name the one to judge as its ansatz.")
    return request.circuits["ansatz"], request.spec.trajectory.given("input_params")


def _logical_qubits(circuit: QuantumCircuit) -> int:
    return so.Trajectory(circuit, [[0.0] * circuit.num_parameters]).num_qubits
