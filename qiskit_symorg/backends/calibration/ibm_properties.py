"""Read IBM's backend properties, as its client and a run folder save them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from qiskit_symorg.backends.calibration.gaps import MAX_QUBITS, SECONDS, Reported, completed
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.channels import Strengths
from qiskit_symorg.backends.chip import STANDARD_GATES
from qiskit_symorg.core.errors import InputError

_TIMES = {"t1", "t2", "readout_length", "gate_length"}
_PROBABILITIES = {"readout_error", "prob_meas1_prep0", "prob_meas0_prep1", "gate_error", "operational"}


class _Entry(BaseModel):
    name: str
    unit: str = ""
    value: float | None = None


class _Gate(BaseModel):
    gate: str
    qubits: list[NonNegativeInt]
    parameters: list[_Entry]


class _Properties(BaseModel):
    backend_name: str = "device"
    last_update_date: Any = None
    qubits: list[list[_Entry]] = Field(min_length=1, max_length=MAX_QUBITS)
    gates: list[_Gate]
    dt: FiniteFloat | None = Field(None, gt=0)
    rep_delay: FiniteFloat | None = Field(None, ge=0)
    notes: list[str] = []
    strengths: Strengths = Strengths()


def calibration_from_properties(data: Any, source: str | Path) -> tuple[Calibration, Strengths]:
    """The calibration, and the factors on its noise if it came from a scaled twin."""
    try:
        properties = _Properties.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise InputError(
            f"{source} does not hold IBM backend properties ({place}: {problem['msg']}). "
            "Save backend.properties().to_dict() with json.dump(…, default=str)."
        ) from None
    if not all(0 <= factor < float("inf") for factor in vars(properties.strengths).values()):
        raise InputError(f"{source}: strengths must be numbers of at least 0.")

    reported = Reported()
    for qubit, entries in enumerate(properties.qubits):
        reported.qubits[qubit] = _values(entries, f"{source}, qubit {qubit}")
    for gate in properties.gates:
        if gate.gate not in STANDARD_GATES:
            continue
        place = f"{source}, {gate.gate} on qubits {gate.qubits}"
        size = STANDARD_GATES[gate.gate].num_qubits
        if len(gate.qubits) != size or len(reported.qubits.keys() & gate.qubits) != size:
            raise InputError(
                f"{place}: it takes {size} of the file's qubits 0 to {len(reported.qubits) - 1}."
            )
        values = _values(gate.parameters, place)
        infidelity = values.get("gate_error") if values.get("operational", 1) else 1.0
        reported.gates[gate.gate, tuple(gate.qubits)] = infidelity, values.get("gate_length")

    date = properties.last_update_date
    date = date.get("__value__") if isinstance(date, dict) else date  # as RuntimeEncoder writes it
    calibration = completed(reported, properties.backend_name, source, properties.notes)
    if "strengths" in properties.model_fields_set:
        # A run folder's snapshot was simulated with its gaps, and must give the same noise again.
        qubits = [
            own._replace(
                t1=given.get("t1"), t2=given.get("t2"), operational=bool(given.get("operational", 1))
            )
            for own, given in zip(calibration.qubits, reported.qubits.values(), strict=True)
        ]
        calibration = replace(calibration, qubits=tuple(qubits), notes=tuple(properties.notes))
    calibration = replace(
        calibration, date=date and str(date), dt=properties.dt, rep_delay=properties.rep_delay
    )
    return calibration, properties.strengths


def _values(entries: list[_Entry], place: str) -> dict[str, float]:
    values = {}
    for entry in entries:
        name, value = entry.name.casefold(), entry.value
        if value is None or name not in _TIMES | _PROBABILITIES:
            continue
        if name in _TIMES and entry.unit not in SECONDS:
            raise InputError(f"{place}: {entry.name} has the unit {entry.unit!r}. Use s, ms, us or ns.")
        if not 0 <= value <= (1e12 if name in _TIMES else 1):
            wanted = "a time of at least 0" if name in _TIMES else "a probability from 0 to 1"
            raise InputError(f"{place}: {entry.name} is {value}. Give {wanted}.")
        values[name] = value * SECONDS[entry.unit] if name in _TIMES else value
    return values
