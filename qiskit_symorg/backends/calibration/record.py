"""A device's calibration as a plain record, from a backend or from IBM's properties."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from statistics import median
from typing import Any, NamedTuple

from qiskit.circuit import Delay, Measure, Parameter
from qiskit.providers import BackendV2, QubitProperties
from qiskit.transpiler import InstructionProperties, Target

from qiskit_symorg.backends.chip import DEAD_ERROR, STANDARD_GATES, is_dead
from qiskit_symorg.core import fingerprint


class QubitRecord(NamedTuple):
    """Times are in seconds, and None where unknown. `readout` is P(1|0) and P(0|1)."""

    t1: float | None
    t2: float | None
    readout: tuple[float, float]
    readout_seconds: float | None = None
    operational: bool = True


class GateRecord(NamedTuple):
    """`error` is one minus the average fidelity, relaxation included."""

    error: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is known of a device at one time.

    Attributes:
        gates: By name and qubits.
        notes: What the source lacked, and what stands in for it.
        dt: The device's time step in seconds.
        rep_delay: The seconds that it waits between shots by default.
    """

    name: str
    qubits: tuple[QubitRecord, ...]
    gates: dict[tuple[str, tuple[int, ...]], GateRecord]
    notes: tuple[str, ...] = ()
    date: str | None = None
    dt: float | None = None
    rep_delay: float | None = None

    @classmethod
    def from_backend(cls, backend: BackendV2) -> Calibration:
        """Read the target, and IBM's properties for the two readout errors that a target averages."""
        target = backend.target
        properties = backend.properties() if hasattr(backend, "properties") else None
        measurements = target.get("measure", {})
        qubits = []
        for qubit, times in enumerate(target.qubit_properties or [QubitProperties()] * target.num_qubits):
            measure = measurements.get((qubit,)) or InstructionProperties()
            listed = {entry.name: entry.value for entry in properties.qubits[qubit]} if properties else {}
            readout = (float(measure.error or 0),) * 2
            if "prob_meas1_prep0" in listed and "prob_meas0_prep1" in listed:
                readout = float(listed["prob_meas1_prep0"]), float(listed["prob_meas0_prep1"])
            operational = (qubit,) in measurements or None in measurements
            if operational and measure.error is None and is_dead(target, "measure", (qubit,)):
                operational = False
            qubits.append(QubitRecord(times.t1, times.t2, readout, measure.duration, operational))
        gates = {
            (name, at): GateRecord(known.error or 0.0, known.duration or 0.0) if known else GateRecord(0, 0)
            for name in STANDARD_GATES
            if name in target
            for at, known in target[name].items()
            if at is not None
        }
        date = str(properties.last_update_date) if properties else None
        rep_delay = getattr(backend, "default_rep_delay", None)
        return cls(backend.name, tuple(qubits), gates, date=date, dt=target.dt, rep_delay=rep_delay)

    @cached_property
    def digest(self) -> str:
        """Equal for equal errors and times, whatever the date."""
        gates = [(gate, float(own.error), float(own.seconds)) for gate, own in sorted(self.gates.items())]
        return fingerprint.digest([self.qubits, gates])

    def works(self, name: str, qubits: tuple[int, ...]) -> bool:
        """Say whether these qubits are in service, and this gate or readout on them is not listed as dead."""
        errors = [sum(self.qubits[qubit].readout) / 2 for qubit in qubits if name == "measure"]
        errors += [self.gates[name, qubits].error] if (name, qubits) in self.gates else []
        return all(self.qubits[qubit].operational for qubit in qubits) and max(errors, default=0) < DEAD_ERROR

    def to_dict(self) -> dict[str, Any]:
        """The calibration in the form of IBM's backend properties, ready for JSON."""

        def entries(*listed: tuple[str, str, float | None]) -> list[dict[str, Any]]:
            return [
                {"date": self.date, "name": name, "unit": unit, "value": value}
                for name, unit, value in listed
                if value is not None and math.isfinite(value)
            ]

        return {
            "backend_name": self.name,
            "backend_version": "",
            "last_update_date": self.date,
            "qubits": [
                entries(
                    ("T1", "s", qubit.t1),
                    ("T2", "s", qubit.t2),
                    ("readout_error", "", sum(qubit.readout) / 2),
                    ("prob_meas1_prep0", "", qubit.readout[0]),
                    ("prob_meas0_prep1", "", qubit.readout[1]),
                    ("readout_length", "s", qubit.readout_seconds),
                    ("operational", "", None if qubit.operational else 0),
                )
                for qubit in self.qubits
            ],
            "gates": [
                {
                    "gate": name,
                    "qubits": list(at),
                    "parameters": entries(("gate_error", "", gate.error), ("gate_length", "s", gate.seconds)),
                }
                for (name, at), gate in sorted(self.gates.items())
            ],
            "general": [],
            "dt": self.dt,
            "rep_delay": self.rep_delay,
            "notes": list(self.notes),
        }

    def target(self) -> Target:
        """The instructions of the working qubits. rzz is left out, as IBM's client does by default."""
        target = Target(
            num_qubits=len(self.qubits),
            dt=self.dt,
            qubit_properties=[QubitProperties(qubit.t1, qubit.t2) for qubit in self.qubits],
        )
        working = {number: qubit for number, qubit in enumerate(self.qubits) if qubit.operational}
        by_name: dict[str, dict[tuple[int, ...], InstructionProperties]] = {}
        for (name, at), gate in sorted(self.gates.items()):
            if name not in ("rzz", "rx") and working.keys() >= set(at):
                by_name.setdefault(name, {})[at] = InstructionProperties(gate.seconds, gate.error)
        for name, properties in by_name.items():
            target.add_instruction(STANDARD_GATES[name], properties)
        target.add_instruction(
            Measure(),
            {
                (q,): InstructionProperties(own.readout_seconds, sum(own.readout) / 2)
                for q, own in working.items()
            },
        )
        target.add_instruction(Delay(Parameter("t")), {(qubit,): None for qubit in working})
        return target

    def fully_coupled(self, qubits: Sequence[int], used: list[tuple[str, tuple[int, ...]]]) -> Calibration:
        """With a gate between any two of `qubits`. The new ones are as good as the median of `used`."""
        name = used[0][0]
        typical = GateRecord(*map(median, zip(*(self.gates[gate] for gate in used), strict=True)))
        working = {
            frozenset(at) for (gate, at), own in self.gates.items() if gate == name and own.error < DEAD_ERROR
        }
        added = {(name, pair): typical for pair in permutations(qubits, 2) if frozenset(pair) not in working}
        return replace(self, gates=self.gates | added)
