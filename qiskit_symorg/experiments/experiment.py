"""A trajectory, a symmetry and a shot budget, ready to run."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qiskit.providers import BackendV2

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.outside_data import MAX_SHOTS_PER_STEP
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES
from qiskit_symorg.experiments.planner import ExperimentPlan, shots_for
from qiskit_symorg.experiments.prediction.predict import predict
from qiskit_symorg.experiments.prediction.result import Prediction
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.experiments.setup import ExperimentSetup
from qiskit_symorg.index.defect.defect import check_pair
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.protocols.choice import protocol_named
from qiskit_symorg.symmetries.restriction import checked_subsystem

MAX_SETTINGS = 1_000_000


@dataclass(frozen=True, eq=False)
class Experiment(ExperimentSetup):
    """A measurement of Ψ_G along a trajectory.

    Attributes:
        trajectory: The circuits and their values at each step.
        symmetry: The group whose sectors are measured.
        subsystem: Qubits to read and score alone. The whole circuit runs, and `symmetry` stays on all of it.
        windows: Score every so many neighbours of the chain, or of `subsystem`, from the shots of one.
            `Run.windows` has the results.
        protocol: "pauli", "shadows", "populations", "two-copy", or "auto" for the least expected error.
        shots: The total for one step, over all its bases.
        settings: The number of random bases of "shadows".
        seed: Fixes the bases, the probes and a simulation's shots. With none, one is drawn and stored.
        probes: Whether to send probe states through the ansatz, for `breaking` and `psi_device`. None are
            sent for a subsystem or windows, whose sectors are not conserved.
        calibration: Whether to calibrate the readout. It and the probes add at most a quarter to the shots.
        extrapolate: Whether a quarter of the shots go to circuits with three times the noise, for
            `Run.extrapolated`. Two-qubit gates are then twirled.
        scoring: The weights of the index.
        title: For the report.

    >>> import qiskit_symorg as so
    >>> trajectory = so.Trajectory(
    ...     so.ansatzes.xy(2, 1), [0.3, 0.2, 0.1], encoder=so.ansatzes.ry_encoder(2), inputs=[1.0, 2.0]
    ... )
    >>> experiment = so.Experiment(trajectory, so.U1(2), shots=20_000, seed=1)
    >>> measured = experiment.run(so.Noise(readout=0.02).backend(2)).index()
    >>> bool(abs(measured.psi.value - experiment.ideal.psi.value) < 0.02)
    True
    """

    def __post_init__(self) -> None:
        check_pair(self.trajectory, self.symmetry)
        checked = {
            "subsystem": None
            if self.subsystem is None
            else list(checked_subsystem(self.subsystem, self.symmetry)),
            "windows": None if self.windows is None else whole_number("windows", self.windows),
            "protocol": protocol_named(self.protocol),
            "shots": whole_number("shots", self.shots, 1, MAX_SHOTS_PER_STEP),
            "settings": None
            if self.settings is None
            else whole_number("settings", self.settings, FEWEST_BATCHES, MAX_SETTINGS),
            "seed": None if self.seed is None else draw_seed(self.seed),
            "scoring": self.scoring or Scoring(),
        }
        vars(self).update(checked)
        if self.extrapolate and self.windows:
            raise InputError("windows cannot be extrapolated. Give one of them as the subsystem.")
        if not isinstance(self.scoring, Scoring):
            raise InputError(f"scoring must be a Scoring, such as Scoring(gamma=1), but is {self.scoring!r}.")
        self._analysis  # noqa: B018 - designing it refuses a protocol that cannot serve

    def plan(
        self, backend: BackendV2, execution: Execution | None = None, *, stderr: float | None = None
    ) -> ExperimentPlan:
        """What a run would cost. Nothing is sent.

        With `stderr`, the plan is for the shots a step that give Ψ_G that standard error, found by
        simulating the experiment on this machine.
        """
        device = device_of(backend)
        experiment, expected = (self, None) if stderr is None else shots_for(self, stderr, device, execution)
        plan, design = experiment._plan(device, self.seed or 0)
        return ExperimentPlan(
            **vars(device.cost(plan, execution)),
            protocol=design.protocol,
            reason=design.reason,
            shots=experiment.shots,
            expected_stderr=expected,
        )

    def predict(self, backend: BackendV2, execution: Execution | None = None) -> Prediction:
        """What endless shots with perfect readout would give under the backend's noise, or its twin's.

        Nothing is sent or sampled, so a symmetric circuit can be far wider and deeper than a simulation. The
        result is a `Comparison`, whose intervals hold an estimate of the truncation error.

        >>> import qiskit_symorg as so
        >>> ansatz = so.ansatzes.xy(30, 2)
        >>> experiment = so.Experiment(so.Trajectory(ansatz, [1.0] * ansatz.num_parameters), so.U1(30))
        >>> noise = so.Noise(depolarizing=0.01, one_qubit_share=0)
        >>> round(experiment.predict(noise.backend(30)).device.breaking.value, 3)
        0.075
        """
        return predict(self, device_of(backend), execution)

    def submit(
        self, backend: BackendV2, directory: str | Path | None = None, execution: Execution | None = None
    ) -> Run:
        """Send the jobs without waiting. On a folder of the same request, send only what is missing."""
        self._check_analysis_fits()
        run = Run.begin(self, backend, directory, execution)
        run._send()
        return run

    def run(
        self, backend: BackendV2, directory: str | Path | None = None, execution: Execution | None = None
    ) -> Run:
        """Submit and wait. If a job fails, the rest stay readable, and running again sends it alone.

        With no directory, a simulation stays in memory and a device run gets a new folder under `runs/`.
        """
        return self.submit(backend, directory, execution).collect()
