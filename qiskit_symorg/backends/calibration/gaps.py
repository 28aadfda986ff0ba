"""Make a whole calibration from what a file gives, and say what it lacked."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from qiskit_symorg.backends.calibration.record import Calibration, GateRecord, QubitRecord
from qiskit_symorg.core.errors import InputError

MAX_QUBITS = 10_000
"""Ten times the largest chip. A mistyped qubit number would otherwise make millions of records."""
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
VIRTUAL_GATES = ("rz", "u1")

# Typical of the generations whose tables list no durations.
_USUAL_SECONDS = {"cz": 68e-9, "ecr": 533e-9, "cx": 400e-9}
_USUAL_PULSE_SECONDS = 32e-9

_Gaps = dict[str, list[int | tuple[int, ...]]]
"""The qubits or pairs that lack each kind of value."""


@dataclass
class Reported:
    """What a file gives: each qubit's values by IBM's names, in lower case; each gate's (error, seconds)."""

    qubits: dict[int, dict[str, float]] = field(default_factory=dict)
    gates: dict[tuple[str, tuple[int, ...]], tuple[float | None, float | None]] = field(default_factory=dict)


def completed(reported: Reported, name: str, source: str | Path, notes: Iterable[str] = ()) -> Calibration:
    """A missing error takes a qubit or gate out of service; a missing time gets a stand-in."""
    gaps: _Gaps = defaultdict(list)
    gates = _gates(reported, gaps)
    unusable = {at[0] for (gate, at), record in gates.items() if gate == "sx" and record.error >= 1}
    times = {
        time: [values[time] for values in reported.qubits.values() if values.get(time)]
        for time in ("t1", "t2")
    }
    typical = {time: median(known) if known else None for time, known in times.items()}
    qubits = []
    for qubit in range(max(reported.qubits) + 1):
        values = reported.qubits.get(qubit, {})
        zero, one = values.get("prob_meas1_prep0"), values.get("prob_meas0_prep1")
        operational = bool(values.get("operational", 1)) and qubit not in unusable
        if zero is None or one is None:
            zero = one = values.get("readout_error")
            if zero is not None:
                gaps["Only a mean readout error, used both ways"].append(qubit)
        if zero is None or one is None:
            gaps["No readout error, so not used"].append(qubit)
            zero, one, operational = 0.5, 0.5, False
        for time, usual in typical.items():
            if not values.get(time) and operational:
                stand_in = "taken as endless" if usual is None else "taken as the median of the others"
                gaps[f"No {time.upper()}, {stand_in}"].append(qubit)
        t1, t2 = (values.get(time) or usual for time, usual in typical.items())
        qubits.append(QubitRecord(t1, t2, (zero, one), values.get("readout_length"), operational))

    if not any(qubit.operational for qubit in qubits):
        raise InputError(f"{source} shows no qubit in service with a readout error. Download it again.")
    if len(qubits) > 1 and not any(len(at) == 2 for _, at in gates):
        raise InputError(f"{source} lists no two-qubit gate errors. Download it again with all its columns.")
    found = [f"{gap}: {_where(places, len(qubits))}." for gap, places in gaps.items()]
    return Calibration(name, tuple(qubits), gates, tuple(dict.fromkeys([*notes, *found])))


def _gates(reported: Reported, gaps: _Gaps) -> dict[tuple[str, tuple[int, ...]], GateRecord]:
    gates = {}
    for (gate, at), (error, seconds) in reported.gates.items():
        place = at if len(at) > 1 else at[0]
        if gate in VIRTUAL_GATES:
            error, seconds = error or 0.0, seconds or 0.0
        if error is None:
            error = 1.0
            gaps[f"No {'two' if len(at) > 1 else 'one'}-qubit gate error, so not used"].append(place)
        if seconds is None:
            seconds = _USUAL_SECONDS.get(gate, _USUAL_SECONDS["cz"]) if len(at) > 1 else _USUAL_PULSE_SECONDS
            if error < 1:
                kind = gate if len(at) > 1 else "one-qubit gate"
                gaps[f"No {kind} duration, taken as {seconds * 1e9:g} ns"].append(place)
        gates[gate, at] = GateRecord(error, seconds)
    return gates


def _where(places: list[int | tuple[int, ...]], num_qubits: int) -> str:
    places = list(dict.fromkeys(places))
    noun = "pair" if isinstance(places[0], tuple) else "qubit"
    if noun == "qubit" and len(places) == num_qubits:
        return "all qubits"
    if len(places) > 8:
        return f"{len(places)} {noun}s"
    return f"{noun}{'s' * (len(places) > 1)} {', '.join(map(str, places))}"
