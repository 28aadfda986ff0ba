"""When gates run: the time that qubits wait for each other, and the decoupling pulses that fill it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Delay, Parameter
from qiskit.transpiler import InstructionProperties, Target
from qiskit.utils import apply_prefix

from qiskit_symorg.backends.chip import STANDARD_GATES, Qubits, placed_operations, with_instructions
from qiskit_symorg.core.errors import InputError

# The time step where a backend has none: durations are given to far fewer digits.
_PICOSECOND = 1e-12


@dataclass(frozen=True)
class Timing:
    """How long a backend's gates take, and when it runs them.

    Attributes:
        gate_seconds: Takes a gate's name and qubits.
        late: Whether each gate runs as late as it can, as on IBM's devices, or else as early.
        dt: The time step in seconds.
    """

    gate_seconds: Callable[[str, Qubits], float]
    late: bool
    dt: float | None = None

    def seconds(self, item: CircuitInstruction, qubits: Qubits) -> float:
        if item.name != "delay":
            return self.gate_seconds(item.name, qubits)
        return delay_seconds(item.operation, self.dt)

    def padded(self, circuit: QuantumCircuit, active: Collection[int]) -> QuantumCircuit:
        """The circuit with a delay wherever one of the `active` qubits waits.

        If no gate joins qubits after the last barrier, each is turned and read from there without waiting.
        """
        placed = list(zip(circuit.data, placed_operations(circuit), strict=True))
        joint = [place for place, (_, (name, at)) in enumerate(placed) if len(at) > 1 or name == "barrier"]
        end = joint[-1] + 1 if joint and placed[joint[-1]][1][0] == "barrier" else len(placed)
        step = -1 if self.late else 1
        clocks, items = [0.0] * circuit.num_qubits, []
        for item, (_, qubits) in placed[:end][::step]:
            start, seconds = max([clocks[q] for q in qubits], default=0.0), self.seconds(item, qubits)
            for qubit in qubits:
                # Rounding keeps sums of equal durations equal.
                if start > clocks[qubit] and qubit in active and (wait := round(start - clocks[qubit], 15)):
                    items.append(CircuitInstruction(Delay(wait, "s"), [circuit.qubits[qubit]]))
                clocks[qubit] = start + seconds
            items.append(item)
        if self.late:  # all qubits are prepared at once
            waits = {qubit: round(max(clocks) - clocks[qubit], 15) for qubit in sorted(active)}
            items += [CircuitInstruction(Delay(t, "s"), [circuit.qubits[q]]) for q, t in waits.items() if t]
        return with_instructions(circuit, items[::step] + [item for item, _ in placed[end:]])

    def decoupled(self, circuit: QuantumCircuit, active: Collection[int], options: Any) -> QuantumCircuit:
        """The circuit with the delays and pulses that IBM's client puts on the `active` qubits.

        `options` are the client's `DynamicalDecouplingOptions`.
        """
        from qiskit_ibm_runtime.executor.dynamical_decoupling import generate_dd_pass_manager

        dt, items = self.dt or _PICOSECOND, []
        gates: dict[str, set[Qubits]] = {name: {(qubit,) for qubit in active} for name in ("x", "rz")}
        for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
            if name == "delay":
                item = item.replace(operation=Delay(round(self.seconds(item, qubits) / dt)))
            elif name != "barrier":
                gates.setdefault(name, set()).add(qubits)
            items.append(item)
        target = Target(num_qubits=circuit.num_qubits, dt=dt)
        for name, places in gates.items():
            steps = {at: round(self.gate_seconds(name, at) / dt) for at in places}
            properties = {at: InstructionProperties(count * dt) for at, count in steps.items()}
            target.add_instruction(STANDARD_GATES[name], properties)
        target.add_instruction(Delay(Parameter("t")), {(qubit,): None for qubit in active})
        manager = generate_dd_pass_manager(SimpleNamespace(target=target), options)
        pulsed = manager.run(with_instructions(circuit, items))
        in_seconds = [
            item.replace(operation=Delay(float(item.params[0]) * dt, "s")) if item.name == "delay" else item
            for item in pulsed.data
        ]
        return with_instructions(circuit, in_seconds)


def delay_seconds(delay: Delay, dt: float | None) -> float:
    if not isinstance(delay.duration, int | float) or (delay.unit == "dt" and dt is None):
        raise InputError(
            f"A delay of {delay.duration} {delay.unit} has no length in seconds on this backend. "
            "Give it a fixed length with a unit, such as delay(200, qubit, unit='ns')."
        )
    return float(
        delay.duration * dt if dt and delay.unit == "dt" else apply_prefix(delay.duration, delay.unit)
    )
