"""What the options of IBM's Sampler mean for a simulation: a schedule, decoupling, and what is left out."""

from dataclasses import replace

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import active_qubits
from qiskit_symorg.backends.load import unscheduled
from qiskit_symorg.compiling.compiled import CompiledTask
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import checked_options, option
from qiskit_symorg.simulation.shots.program import Operation, noisy_operations

# These are simulated, or else have no bearing on the distribution of the shots.
_HONOURED = (
    "dynamical_decoupling",
    "environment",
    "max_execution_time",
    "twirling.enable_",
    "twirling.num_randomizations",
    "twirling.shots_per_randomization",
)


def scheduled_body(task: CompiledTask, channels: Channels, execution: Execution) -> QuantumCircuit:
    """The task's `body` with a delay for each wait, and with any decoupling pulses."""
    if channels.timing is None:
        return task.body
    active = active_qubits(task.body).union(task.readout_qubits)
    if _decouples(execution):
        return channels.timing.decoupled(task.body, active, checked_options(execution).dynamical_decoupling)
    return channels.timing.padded(task.body, active)


def body_operations(
    task: CompiledTask, channels: Channels, execution: Execution, twirl: bool
) -> list[Operation]:
    """The task's `body` with all the noise that precedes the change of basis."""
    body = channels.decorate(scheduled_body(task, channels, execution), task.readout_qubits)
    return noisy_operations(body, channels, twirl)


def as_in_version_1(backend: BackendV2, execution: Execution) -> tuple[BackendV2, Execution]:
    """The noise that gave a run of format version 1 its first shots: no schedule, and no decoupling."""
    options = {**(execution.sampler_options or {}), "dynamical_decoupling": {}}
    return unscheduled(backend), replace(execution, sampler_options=options)


def _decouples(execution: Execution) -> bool:
    return bool(option(execution, "dynamical_decoupling", "enable"))


def option_notes(channels: Channels | None, execution: Execution) -> list[str]:
    """A note on each option that a device would act on, and the simulation does not."""
    notes = []
    if _decouples(execution) and not (channels and channels.timing):
        notes.append(
            "Dynamical decoupling was not simulated. That takes a snapshot, a twin or a noise profile "
            "with noise on its gates or waits."
        )
    if option(execution, "twirling", "enable_gates") or option(execution, "twirling", "enable_measure"):
        notes.append("The Sampler's twirling was simulated without the error and the time of its own pulses.")
    given = [
        path
        for section, own in (execution.sampler_options or {}).items()
        for path in ([f"{section}.{name}" for name in own] if hasattr(own, "keys") else [section])
    ]
    if ignored := [path for path in given if not path.startswith(_HONOURED)]:
        notes.append(f"These sampler options have no effect on a simulation: {', '.join(ignored)}.")
    return notes
