"""The tables and keys of an experiment file. Keys that are left out take the Python defaults."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers.tables import read_toml
from qiskit_symorg.readers.validation import Real, Whole, validated
from qiskit_symorg.readers.values import is_array_file

_Item = TypeVar("_Item")


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _in_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _count_or_word(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else _lower_case(value)


def _file_name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("It should be the name of a file that holds this, in quotes")
    return value


Word = Annotated[str, BeforeValidator(_lower_case)]
FileName = Annotated[str, BeforeValidator(_file_name)]
PauliSum = str | dict[str, float]
Several = Annotated[list[_Item], BeforeValidator(_in_list)]
"""A list, or its one entry."""


class TomlTable(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    def given(self, *names: str) -> dict[str, Any]:
        """The keys that have a value, as keyword arguments: those in `names`, or all."""
        return self.model_dump(include=set(names) or None, exclude_none=True)


class Group(TomlTable):
    group: str | None = None
    qubits: list[Whole] | None = None
    generators: Several[PauliSum] | None = None
    permutations: list[list[Whole]] | None = None
    unitaries: Several[PauliSum] | None = None

    @field_validator("permutations", mode="before")
    @classmethod
    def _one_permutation(cls, value: Any) -> Any:
        return [value] if isinstance(value, list) and all(type(entry) is int for entry in value) else value

    @model_validator(mode="after")
    def _one_kind(self) -> "Group":
        if list(self.given()) != ["group", "qubits"] and (len(self.given()) != 1 or self.qubits is not None):
            raise ValueError(
                "Give a group, with its qubits if it acts on only some, or else generators, permutations "
                "or unitaries"
            )
        return self


class TrajectoryTable(TomlTable):
    ansatz: FileName | None = None
    weights: FileName | None = None
    encoder: FileName | None = None
    inputs: FileName | list[FileName] | None = None
    input_params: Several[str] | None = None
    reference_weights: FileName | None = None
    grid: bool = False
    circuits: list[FileName] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> "TrajectoryTable":
        if self.circuits is None and self.ansatz is None:
            raise ValueError('The key ansatz is missing. Add one such as ansatz = "ansatz.qasm"')
        if self.circuits is not None and self.model_fields_set - {"circuits", "encoder"}:
            raise ValueError("A list of circuits takes no other key but encoder")
        return self


class MeasurementTable(TomlTable):
    subsystem: list[Whole] | None = None
    windows: Whole | None = None
    protocol: Word | None = None
    shots: Whole | None = None
    settings: Whole | None = None
    seed: Whole | None = None
    probes: bool | None = None
    calibration: bool | None = None
    extrapolate: bool | None = None

    def for_experiments(self) -> dict[str, Any]:
        """The choices that have no meaning for an echo or a training."""
        chosen = self.given("windows", "protocol", "settings", "probes", "calibration", "extrapolate")
        return {name: value for name, value in chosen.items() if value != "auto"}


class DeviceTable(TomlTable):
    backend: str | None = None
    account: str | None = None
    instance: str | None = None
    initial_layout: list[Whole] | None = None
    tiles: Annotated[Any, BeforeValidator(_count_or_word)] = None  # Execution says what is wrong with it.
    optimization_level: Whole | None = None
    simulator: Word | None = None
    mode: Word | None = None
    sampler_options: dict[str, Any] | None = None
    max_seconds: Real | None = None
    max_job_executions: Whole | None = None


class ScoringTable(TomlTable):
    w_h: Real | None = None
    w_d: Real | None = None
    w_m: Real | None = None
    gamma: Real | None = None
    multiplicity_share: Real | None = None
    compliance: Word | None = None


class EchoTable(TomlTable):
    butterfly: str
    initial: str | None = None
    states: Whole | None = None
    times: list[Real] | None = None
    extrapolate: bool | None = None


class TrainingTable(TomlTable):
    observable: PauliSum | list[PauliSum]
    scale: Real | None = None
    bias: bool | None = None
    probabilities: bool | None = None
    targets: FileName
    target_columns: Several[str] | None = None
    validation: FileName | list[FileName] | None = None
    validation_targets: FileName | None = None
    history: FileName | None = None
    optimizer: Word = "sgd"
    rate: Real | None = None
    batch: Whole | None = None
    beta1: Real | None = None
    beta2: Real | None = None
    epsilon: Real | None = None
    epochs: Whole | None = None
    loss: Word | None = None
    gradient: Word = "auto"
    step: Real | None = None
    shots: Whole | None = None
    hessians: bool | None = None
    tangents: Whole | None = None
    checkpoints: Whole = 5

    @model_validator(mode="after")
    def _steps_or_history(self) -> "TrainingTable":
        if self.history is None and (missing := [key for key in ("rate", "epochs") if not self.given(key)]):
            raise ValueError(f"{missing[0]} is missing. Add it")
        if len(set(columns := self.target_columns or [])) < len(columns):
            raise ValueError("target_columns names a column twice. Give one for each output")
        return self

    @model_validator(mode="after")
    def _whole_validation_set(self) -> "TrainingTable":
        if self.validation_targets and not self.validation:
            raise ValueError("validation_targets needs validation, the file of its inputs")
        if (
            not self.validation_targets
            and isinstance(self.validation, str)
            and not is_array_file(self.validation)
        ):
            self.validation_targets = self.validation
        if self.validation and not self.validation_targets:
            raise ValueError("validation is no table, so its targets need a file named by validation_targets")
        return self


class ExecutionTable(DeviceTable):
    """Keys that replace those of [device] at one point of a sweep."""

    name: str | None = None


class SweepTable(TomlTable):
    backend: Several[str] | None = None
    execution: Several[ExecutionTable] | None = None
    noise: list[Real] | None = None
    depth: list[Whole] | None = None
    shots: list[Whole] | None = None
    seed: list[Whole] | None = None
    budget: bool | None = None


class ExperimentFile(TomlTable):
    title: str | None = None
    symmetry: list[Group] | None = None
    trajectory: TrajectoryTable
    measurement: MeasurementTable = MeasurementTable()
    device: DeviceTable = DeviceTable()
    scoring: ScoringTable = ScoringTable()
    echo: EchoTable | None = None
    training: TrainingTable | None = None
    sweep: SweepTable | None = None

    @field_validator("symmetry", mode="before")
    @classmethod
    def _as_factors(cls, value: Any) -> list[Any]:
        return [{"group": factor} if isinstance(factor, str) else factor for factor in _in_list(value)]


def read_experiment_file(path: Path) -> ExperimentFile:
    file = validated(ExperimentFile, read_toml(path), path)
    if len(tasks := file.given("echo", "training", "sweep")) > 1:
        raise InputError(f"{path} has both [{'] and ['.join(tasks)}]. Give each a file of its own.")
    return file
