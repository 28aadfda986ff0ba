"""An experiment file with the command's options applied, as the objects of the Python interface."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

import qiskit_symorg as so
from qiskit_symorg.cli.console import tell_unused
from qiskit_symorg.cli.experiment_file import Group, read_experiment_file
from qiskit_symorg.cli.login import Login
from qiskit_symorg.core.errors import InputError, checked_path
from qiskit_symorg.core.fingerprint import digest, request_parts
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.workers import worker_pool
from qiskit_symorg.readers.arrays import read_array
from qiskit_symorg.readers.circuits import read_circuit
from qiskit_symorg.readers.qasm_layout import ADVICE, ORDER_LOST
from qiskit_symorg.readers.values import input_names, is_array_file, read_columns, read_values


class FileRequest:
    """What an experiment file asks for. Each file that it names is read on first use."""

    def __init__(
        self,
        path: Path,
        login: Login | None = None,
        backend: str | None = None,
        shots: int | None = None,
        seed: int | None = None,
        tiles: str | None = None,
    ) -> None:
        self.path = path / "experiment.toml" if path.is_dir() else path
        if self.path.suffix.lower() == ".zip":
            raise InputError(f"{path} is an archive. Unzip it, and give the file or folder that it holds.")
        if self.path.suffix.lower() in (".qasm", ".qpy", ".csv", ".npy", ".json"):
            raise InputError(f"{path} is not an experiment file. `symorg example DIR` writes one to adapt.")
        self.spec, login = read_experiment_file(self.path), login or Login()
        device = self.spec.device
        self.login = Login(login.given, login.account or device.account, login.instance or device.instance)
        if shots is not None:
            (self.spec.training or self.spec.measurement).shots = shots
        if seed is not None:
            self.spec.measurement.seed = seed
        if tiles is not None:
            device.tiles = int(tiles) if tiles.isdecimal() else tiles
        self.backend_name = backend or (device.backend and self.located(device.backend))

    def located(self, backend: str) -> str:
        """A backend that the file names. A path starts from the file's folder."""
        return str(self._beside(backend)) if re.search(r"[./\\]", backend) else backend

    def _beside(self, name: str) -> Path:
        return self.path.parent / checked_path("The file's name", name)

    @cached_property
    def circuits(self) -> dict[str, QuantumCircuit]:
        """The ansatz, the encoder and any listed circuits, the last under their key and position."""
        table = self.spec.trajectory
        names = table.given("ansatz", "encoder") | {
            str(i): name for i, name in enumerate(table.circuits or ())
        }
        for key, files in self._value_files.items():
            names |= {f"{key} {i}": name for i, name in enumerate(files)} if isinstance(files, list) else {}
        circuits = {key: read_circuit(self._beside(name)) for key, name in names.items()}
        for key, circuit in circuits.items():
            lost = circuit.metadata.get(ORDER_LOST)
            # An encoder starts from |0…0⟩, where the order makes no difference.
            if lost and not (lost == "start" and key.startswith(("encoder", "inputs", "validation"))):
                self._refuse_lost_order(names[key], circuit)
        return circuits

    def _refuse_lost_order(self, name: str, circuit: QuantumCircuit) -> None:
        """Go on only where the order of the qubits cannot change the index."""
        spec = self.spec
        num_qubits = len(circuit.layout.final_index_layout()) if circuit.layout else circuit.num_qubits
        blind = [group(num_qubits) for group in (so.U1, so.SU2, so.Parity, so.SpinFlip)]
        needs = {
            "an encoder or inputs": spec.trajectory.given("encoder", "inputs"),
            "an echo": spec.echo,
            "a training": spec.training,
            "a subsystem or windows": circuit.metadata[ORDER_LOST] != "start"
            and spec.measurement.given("subsystem", "windows"),
            "a depth sweep": spec.sweep and spec.sweep.depth,
            "this symmetry": any(
                self._group(factor, num_qubits) not in blind for factor in spec.symmetry or ()
            ),
        }
        if need := next((need for need, asked in needs.items() if asked), None):
            raise InputError(
                f"{self._beside(name)} seems transpiled for a device, and OpenQASM does not record where its "
                f"logical qubits {circuit.metadata[ORDER_LOST]}, which matters with {need}. {ADVICE}"
            )

    @property
    def _value_files(self) -> dict[str, str | list[str]]:
        files = self.spec.trajectory.given("weights", "inputs", "reference_weights")
        training = self.spec.training
        return files | (training.given("targets", "validation", "validation_targets") if training else {})

    @cached_property
    def values(self) -> dict[str, Any]:
        """What the file's weights, inputs, targets and so on name: an array each, or a list of circuits."""
        return {
            key: self._read(key, self._beside(files))
            if isinstance(files, str)
            else [self.circuits[f"{key} {i}"] for i in range(len(files))]
            for key, files in self._value_files.items()
        }

    def weight_rows(self, name: str, columns: list[str]) -> np.ndarray:
        """The values in the file `name`, for these weights of the ansatz and any biases."""
        return read_values(self._beside(name), self.circuits["ansatz"], columns)

    def _read(self, key: str, path: Path) -> np.ndarray:
        if (training := self.spec.training) and key.endswith("targets"):
            columns = training.target_columns or ["target"]
            if is_array_file(path):
                return read_array(path)
            table = read_columns(path, columns)
            return table if len(columns) > 1 else table[:, 0]
        ansatz = self.circuits["ansatz"]
        inputs = input_names(ansatz, self.spec.trajectory.input_params)
        weights = [own.name for own in ansatz.parameters if own.name not in inputs]
        if key.endswith("weights"):
            return read_values(path, ansatz, weights)
        if inputs:  # Their order is that of input_params, whatever the circuit's file declares.
            return read_array(path) if is_array_file(path) else read_columns(path, inputs, weights)
        if "encoder" in self.circuits:
            return read_values(path, self.circuits["encoder"])
        if not is_array_file(path):
            raise InputError(
                f"{self.path} gives inputs but no encoder. Under [trajectory], name the encoder's circuit or "
                "the ansatz's input_params, or give state vectors in a .npy file."
            )
        return read_array(path)

    @cached_property
    def trajectory(self) -> so.Trajectory:
        table, encoder, values = self.spec.trajectory, self.circuits.get("encoder"), self.values
        if table.circuits is not None:
            return so.Trajectory.from_circuits(
                [self.circuits[str(i)] for i in range(len(table.circuits))], encoder
            )
        build: Callable[..., so.Trajectory] = so.Trajectory.grid if table.grid else so.Trajectory
        optional = {key: values.get(key) for key in ("inputs", "reference_weights")} | table.given(
            "input_params"
        )
        return build(self.circuits["ansatz"], values.get("weights"), encoder=encoder, **optional)

    def symmetry(self, num_qubits: int) -> so.Symmetry:
        if not self.spec.symmetry:
            raise InputError(f'{self.path}: symmetry is missing. Add a first line such as symmetry = "U1".')
        return reduce(operator.mul, (self._group(factor, num_qubits) for factor in self.spec.symmetry))

    def _group(self, factor: Group, num_qubits: int) -> so.Symmetry:
        if factor.group is not None:
            return so.symmetry_named(factor.group, num_qubits, factor.qubits)
        if factor.permutations is not None:
            return so.Symmetry.from_permutations(factor.permutations)
        if factor.unitaries is not None:
            return so.Symmetry.from_unitaries(map(self._unitary, factor.unitaries))
        return so.Symmetry.from_generators(factor.generators)

    def _unitary(self, given: str | dict[str, float]) -> Any:
        """A Pauli label has no dot, and the file of a circuit or a matrix has one."""
        if not isinstance(given, str) or "." not in given:
            return given
        return (read_array if is_array_file(given) else read_circuit)(self._beside(given))

    @cached_property
    def experiment(self) -> so.Experiment:
        spec = self.spec
        symmetry, scoring = self.symmetry(self.trajectory.num_qubits), so.Scoring(**spec.scoring.given())
        return so.Experiment(
            self.trajectory, symmetry, scoring=scoring, title=spec.title, **spec.measurement.given()
        )

    @cached_property
    def measurement(self) -> so.Experiment | so.Echo:
        """The echo, if the file describes one; else the experiment."""
        spec = self.spec
        if spec.echo is None:
            return self.experiment
        unused = spec.measurement.for_experiments() | spec.measurement.given("subsystem")
        tell_unused("an echo", unused | spec.scoring.given())
        options = spec.echo.given() | spec.measurement.given("shots", "seed")
        return so.Echo(self.trajectory, title=spec.title, **options)

    @cached_property
    def backend(self) -> BackendV2:
        return self.login.backend(self.backend_name or "aer")

    @cached_property
    def device(self) -> so.Device:
        return so.device_of(self.backend)

    @property
    def is_exact(self) -> bool:
        """Whether this is a training with no backend."""
        return self.spec.training is not None and (self.backend_name or "exact").casefold() == "exact"

    @cached_property
    def execution(self) -> so.Execution:
        options = self.spec.device.model_dump(exclude={"backend", "account", "instance"}, exclude_none=True)
        return so.Execution(**options, instance=self.login.instance)

    def billed(self, cost: so.Cost, folder: Path | None) -> so.Cost:
        """With the instance that would pay for `folder`, which may hold a run that began on another."""
        if folder is None or not so.is_run_folder(folder):
            return cost
        return replace(cost, instance=self.device.payer(self.execution, folder))

    @contextmanager
    def spread(self, workers: int | None, scheduler: str | None) -> Iterator[so.Execution]:
        """`execution`, with the pool that the options ask for."""
        with worker_pool(workers, scheduler) as pool:
            yield replace(self.execution, pool=pool)

    def folder(self, out: Path | None, kind: str = "") -> Path:
        """`out`, or a folder named by the request: repeating a command resumes, and a change starts anew."""
        if out is not None:
            return out
        device = self.spec.device.given(
            "initial_layout", "tiles", "optimization_level", "sampler_options", "simulator"
        )
        identity = None if self.is_exact else self.device.identity
        request = digest([request_parts(self._request()), device, identity, self.spec.measurement.seed])
        backend = "exact" if self.is_exact else re.sub(r"\W+", "_", self.backend.name)[:40]
        return (
            self.path.parent / "runs" / "-".join(filter(None, [self.path.stem, kind, backend, request[:8]]))
        )

    def _request(self) -> Record:
        spec = self.spec
        if spec.training:
            settings = spec.training.model_dump(
                exclude={*self._value_files, "checkpoints"}, exclude_none=True
            )
        elif spec.echo:
            settings = spec.echo.given() | spec.measurement.given("shots") | spec.trajectory.given("grid")
        else:
            return self.experiment.to_request()
        arrays = {key: values for key, values in self.values.items() if isinstance(values, np.ndarray)}
        return Record("file", settings | spec.trajectory.given("input_params"), self.circuits, arrays)
