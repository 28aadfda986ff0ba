"""The shots of an echo, and what follows from them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.result import Block, Row, labelled
from qiskit_symorg.echo.design import EchoDesign, EchoEstimates, echo_plan, estimate_echo
from qiskit_symorg.echo.exact import exact_otoc
from qiskit_symorg.echo.front import THRESHOLD, arrival_times, butterfly_velocity, distances
from qiskit_symorg.echo.growth import Growth, fit_growth
from qiskit_symorg.echo.report import EchoSummary, light_cone, write_echo_report
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.stored_run import StoredRun, run_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class EchoRun(StoredRun):
    """What `Echo.run` returns. Analysis reads the stored shots alone: it sends nothing and needs no account.

    Attributes:
        times: (steps,): the time of each step.
    """

    KINDS = ("echo",)

    def __init__(self, acquisition: Acquisition) -> None:
        super().__init__(acquisition)
        request = acquisition.request
        self._design, self.times = EchoDesign(**request.settings["echo"]), request.arrays["times"]
        self._segments = Trajectory.from_request(request).segments

    @property
    def title(self) -> str:
        return self._acquisition.annotations.get("title") or "Echo"

    def _send(self) -> None:
        acquisition = self._acquisition
        acquisition.submit(
            None if acquisition.rounds else echo_plan(self._segments, self._design, acquisition.seed)
        )

    def otoc(self, mitigate: bool = True) -> Estimate:
        """F (steps, qubits): the echo over its reference. NaN where that decayed or shots are missing.

        Without `mitigate`, the readout is not corrected and nothing is extrapolated.
        """
        return self._estimates(mitigate).otoc

    def reference(self, mitigate: bool = True) -> Estimate:
        """(steps, qubits): the echo without the butterfly, which is 1 on a perfect device."""
        return self._estimates(mitigate).reference

    @cached_property
    def exact(self) -> Estimate | None:
        """F (steps, qubits) with no noise: NaN where a light cone is too wide, or `None` if all are."""
        return exact_otoc(self._segments, self._design.butterfly, self._design.initial)

    def arrival_times(self, threshold: float = THRESHOLD) -> Estimate:
        """(qubits,): when 1 − F first reaches `threshold`, in the unit of `times`.

        NaN where it has not clearly done so, or had already at the first step.
        """
        return arrival_times(self.times, self.otoc(), threshold)

    def butterfly_velocity(self, threshold: float = THRESHOLD) -> Estimate | None:
        """In couplings of the ansatz per unit of `times`, from a line through the `arrival_times`.

        `None` unless the butterfly was seen to travel over three distances or more.
        """
        return butterfly_velocity(self._distances, self.arrival_times(threshold))

    @cached_property
    def _distances(self) -> np.ndarray:
        return distances(self._segments, self._design.butterfly)

    def growth(self) -> Growth:
        """The growth rate and scrambling time of 1 − F away from the butterfly, if it grows exponentially."""
        return fit_growth(self.times, self._estimates(mitigate=True).spread)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The light cone: F by time and qubit."""
        return light_cone(self.times, self.otoc().value, ax)

    def report(self, path: str | Path) -> Path:
        """Write an HTML page, with its figures as PDF and its numbers as CSV beside it."""
        return write_echo_report(path, self._summary(), self.provenance())

    def to_dict(self) -> dict[str, Any]:
        """Every result, ready for JSON."""
        return self._summary().to_dict()

    def _frame_rows(self) -> Iterator[Row]:
        return labelled(self._summary(), **run_labels(self.provenance(), self.title))

    def _blocks(self) -> Iterator[Block]:
        return self._summary()._blocks()

    def _estimates(self, mitigate: bool) -> EchoEstimates:
        plan, shots = self._acquisition.plan(), self._acquisition.shots()
        return estimate_echo(self._segments, self._design, plan, shots, mitigate)

    def _summary(self) -> EchoSummary:
        plan, shots = self._acquisition.plan(), self._acquisition.shots()
        estimates = estimate_echo(self._segments, self._design, plan, shots, mitigate=True)
        return EchoSummary(
            title=self.title,
            design=self._design,
            times=self.times,
            estimates=estimates,
            exact=self.exact,
            growth=fit_growth(self.times, estimates.spread),
            distances=self._distances,
            partial=not self._acquisition.complete,
            mitigated=Readout.from_results(shots) is not None,
            simulation_notes=tuple(self.simulation_notes),
        )
