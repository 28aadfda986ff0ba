"""Measured scrambling: an out-of-time-order correlator by echoes."""

from __future__ import annotations

import reprlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.circuits.segment import by_ansatz
from qiskit_symorg.circuits.trajectory import Trajectory, checked_trajectory
from qiskit_symorg.core.errors import InputError, finite_array, require_memory, whole_number
from qiskit_symorg.core.operators import pauli_label
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.echo.design import EchoDesign, echo_plan
from qiskit_symorg.echo.run import EchoRun
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import device_of

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from qiskit_symorg.compiling.execution import Execution

_DEFAULT_STATES = 64
_FEWEST_RANDOM_STATES = 8
_FEWEST_SHOTS = 64
_FEWEST_SHOTS_A_STATE = {False: 4, True: 16}
"""Without and with extrapolation."""
_EXTRAPOLATING_SHOTS = 100_000
"""With fewer, extrapolating adds about as much shot noise as it removes bias."""


class Echo:
    """F = ⟨W(t) V W(t) V⟩ for V = Z on each qubit, where W(t) = U†WU and U is the ansatz at each step.

    Args:
        trajectory: Its ansatz and weights give U. An encoder takes no part.
        butterfly: The Pauli string W: a label in Qiskit's order, a `Pauli`, or letters with their
            qubits, such as "X0".
        shots: The total for one step. Readout calibration comes on top: at most a quarter, or 200 shots.
        initial: The basis state to start in, as a bit string in Qiskit's order. By default F is
            averaged over basis states, since |0…0⟩ is the vacuum of every circuit that keeps charge.
        states: How many basis states each step draws for that average; by default 64, or all if fewer.
        extrapolate: Whether a quarter of the shots run echoes of three times the length, to extrapolate F
            to no noise. By default they do from 100,000 shots a step.
        times: The time of each step, for the plots and the growth rate; by default 0, 1, 2, …
        seed: For the basis states and simulated shots.
        title: For the report.

    With no gate between them, a flip of qubit 0 anticommutes with Z there and commutes with Z on qubit 1:

    >>> import qiskit_symorg as so
    >>> trajectory = so.Trajectory(so.ansatzes.xy(2, 1), [0.0, 0.0, 0.0])
    >>> so.Echo(trajectory, "X0", seed=1).run(so.load_backend("aer")).otoc().value.round(1)
    array([[-1.,  1.]])
    """

    def __init__(
        self,
        trajectory: Trajectory,
        butterfly: Any,
        *,
        shots: int = 4000,
        initial: str | None = None,
        states: int | None = None,
        extrapolate: bool | None = None,
        times: Any = None,
        seed: int | None = None,
        title: str | None = None,
    ) -> None:
        if not isinstance(title, str | None):
            raise InputError(f"title is {title!r}. Give a string.")
        self.trajectory, self.title = _ansatz_alone(checked_trajectory(trajectory)), title
        self.seed = None if seed is None else draw_seed(seed)
        num_qubits, steps = trajectory.num_qubits, trajectory.num_steps
        shots = whole_number("shots", shots, minimum=_FEWEST_SHOTS)
        require_memory(
            shots * (2 * steps * (num_qubits // 8 + 1) + 8 * num_qubits), "The shots", "Ask for fewer."
        )
        if initial is not None and not (
            isinstance(initial, str) and len(initial) == num_qubits and set(initial) <= set("01")
        ):
            raise InputError(
                f"initial is {initial!r}. Give a string of {num_qubits} bits, with qubit 0 last."
            )
        if not isinstance(extrapolate, bool | np.bool_ | None):
            raise InputError(f"extrapolate is {extrapolate!r}. Give True, False or None.")
        folded = shots >= _EXTRAPOLATING_SHOTS if extrapolate is None else bool(extrapolate)
        states = _state_count(states, initial, num_qubits, shots, _FEWEST_SHOTS_A_STATE[folded])
        label = pauli_label(butterfly, "butterfly", num_qubits)
        self.design = EchoDesign(label, shots, states, initial, folded)
        self.times = np.arange(float(steps)) if times is None else finite_array("times", times)
        if self.times.shape != (steps,) or (np.diff(self.times) <= 0).any():
            raise InputError(
                f"times is {reprlib.repr(self.times.tolist())}. Give {steps} rising numbers, one a step."
            )

    def plan(self, backend: BackendV2, execution: Execution | None = None) -> Cost:
        """What a run would cost. Nothing is sent."""
        plan = echo_plan(self.trajectory.segments, self.design, self.seed or 0)
        return device_of(backend).cost(plan, execution)

    def submit(
        self, backend: BackendV2, directory: str | Path | None = None, execution: Execution | None = None
    ) -> EchoRun:
        """Send the jobs without waiting for them, or resume the same echo in `directory`."""
        acquisition = Acquisition.begin(self._request(), backend, directory, execution, self.seed)
        acquisition.annotate(title=self.title)
        run = EchoRun(acquisition)
        run._send()
        return run

    def run(
        self, backend: BackendV2, directory: str | Path | None = None, execution: Execution | None = None
    ) -> EchoRun:
        """Run and wait. With no directory, a simulation stays in memory and a device run goes under runs/."""
        return self.submit(backend, directory, execution).collect()

    open = EchoRun.open

    def _request(self) -> Record:
        request = self.trajectory.to_request()
        settings = request.settings | {"echo": asdict(self.design)}
        return Record("echo", settings, request.circuits, request.arrays | {"times": self.times})

    def __repr__(self) -> str:
        return f"Echo({self.trajectory!r}, butterfly={self.design.butterfly!r}, shots={self.design.shots})"


def _ansatz_alone(trajectory: Trajectory) -> Trajectory:
    """The same steps without their inputs, in one segment for each ansatz."""
    return Trajectory.from_segments(
        replace(
            sharing[0],
            steps=np.concatenate([segment.steps for segment in sharing]),
            weights=np.concatenate([segment.weights for segment in sharing]),
            encoder=None,
            inputs=None,
        )
        for sharing in by_ansatz(trajectory.segments)
    )


def _state_count(states: int | None, initial: str | None, num_qubits: int, shots: int, fewest: int) -> int:
    if initial is not None:
        if states is not None:
            raise InputError(
                "initial names one basis state and states asks for random ones. Give one of them."
            )
        return 1
    affordable = shots // fewest
    if states is None:
        return min(_DEFAULT_STATES, 2**num_qubits, affordable)
    states = min(whole_number("states", states, min(_FEWEST_RANDOM_STATES, 2**num_qubits)), 2**num_qubits)
    if states > affordable:
        raise InputError(f"shots is {shots}, too few for {states} states. Give at least {fewest * states}.")
    return states
