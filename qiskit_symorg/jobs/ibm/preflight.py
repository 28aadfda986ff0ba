"""Refuse, before anything is sent, what IBM would fail or would charge for to no purpose."""

from qiskit_ibm_runtime import IBMBackend

from qiskit_symorg.backends.calibration.ibm_properties import calibration_from_properties
from qiskit_symorg.backends.chip import first_unsupported, placed_operations
from qiskit_symorg.backends.ibm_account import ask
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import checked_options
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.ibm_internals import latest_properties
from qiskit_symorg.core.plan import Plan


def check_device(backend: IBMBackend, execution: Execution) -> None:
    """Refuse what would not give real, recoverable shots."""
    # Version 0.50 of the client knows its mock devices by name alone.
    if getattr(backend, "is_mock", False) or backend.name.startswith("mock_"):
        raise InputError(
            f"backend is {backend.name}, a dry-run device that returns random bits. Use a real one."
        )
    delay = checked_options(execution).execution.rep_delay
    if delay is not None:
        low, high = getattr(backend.configuration(), "rep_delay_range", (delay, delay))
        if not low <= delay <= high:
            raise InputError(
                f"sampler_options sets execution.rep_delay to {delay:g} s, and {backend.name} takes "
                f"{low:g} to {high:g} s. Give it in seconds, or leave it out."
            )
    ask(backend.service, f"read the calibration of {backend.name}", backend.properties)


def check_against_target(plan: Plan, compiled: CompiledPlan, backend: IBMBackend) -> None:
    """Refuse gates that the device lacks, or that are dead as of now. IBM's client would send them."""
    # The backend's own target is as old as the object.
    properties = ask(backend.service, "read the calibration", lambda: latest_properties(backend))
    circuits = [compiled.tasks[task.name].distinct_gates for task in plan.tasks]
    used = {qubit for circuit in circuits for _, qubits in placed_operations(circuit) for qubit in qubits}
    # Reading the gates of a whole chip would take longer than compiling.
    properties["gates"] = [gate for gate in properties["gates"] if used.intersection(gate["qubits"])]
    calibration, _ = calibration_from_properties(properties, f"The calibration of {backend.name}")
    for task, circuit in zip(plan.tasks, circuits, strict=True):
        dead = (
            f"{name} on qubits {list(qubits)}"
            for name, qubits in placed_operations(circuit)
            if name != "barrier" and not calibration.works(name, qubits)
        )
        if (unusable := first_unsupported(circuit, backend.target) or next(dead, None)) is not None:
            raise InputError(
                f"The compiled circuit of {task.name!r} uses {unusable}, which {backend.name} does not offer "
                "now, or lists as dead. Nothing was sent. Check pass_manager and initial_layout. If the "
                "device has changed, resume after its next calibration, or load it again and start a new run."
            )
