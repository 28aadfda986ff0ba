"""A finished or interrupted training run, and what can be learnt from it."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.progress import progress
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.index.ideal.exact import ideal
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.learning import checkpoints as index_history
from qiskit_symorg.learning.chaos import Chaos
from qiskit_symorg.learning.checkpoints import DEFAULT_INPUTS, Checkpoint
from qiskit_symorg.learning.descent import DivergenceError, History, descend
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.lyapunov import Spectrum, lyapunov_spectrum
from qiskit_symorg.learning.on_backend import Rounds
from qiskit_symorg.learning.path_chaos import chaos_of_path
from qiskit_symorg.learning.report import Summary, loss_text
from qiskit_symorg.learning.setup import KIND, Setup

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from qiskit_symorg.compiling.execution import Execution
    from qiskit_symorg.experiments.run import Run
    from qiskit_symorg.index.scoring import Scoring
    from qiskit_symorg.symmetries.base import Symmetry

_RESAMPLES = 200


class Training:
    """What `train` returns. Only `measure_index` ever runs a circuit on a backend.

    Attributes:
        model: What was trained.
        setup: The other arguments of `train`, checked, with the seed that was used.
        weights: (updates + 1, weights): before the first update and after each.
        epochs: (updates + 1,): how many epochs had passed at each of them.
        gradients: (updates, weights): the gradient that each update followed.
        batch_losses: (updates + 1,): the loss that each update found on its batch, then the final loss on
            all inputs, which is NaN until the run is complete. Under SPSA, the mean of its two losses.
        complete: Whether the run reached its last epoch.
        measured: Whether it ran on a backend.
        directory: Its run folder, if it has one.
    """

    def __init__(self, setup: Setup, history: History, acquisition: Acquisition | None = None) -> None:
        self.model, self.setup, self._acquisition = setup.model, setup, acquisition
        self._states = np.array(history.states)
        self.weights = self._states[:, 0]
        self.epochs = np.arange(len(self.weights)) / setup.updates_per_epoch
        self.gradients = np.array(history.gradients).reshape(-1, self.model.num_weights)
        self.complete = len(history.losses) > setup.updates
        self.batch_losses = np.array([*history.losses, np.nan][: len(self.weights)])
        self.measured = setup.shots is not None
        self.directory = acquisition.directory if acquisition else None
        self._spectra: dict[tuple[int, bool], Spectrum] = {}

    @classmethod
    def open(cls, directory: str | Path) -> Training:
        """Read a run folder, offline. A backend's run is worked out again from its stored shots."""
        acquisition = Acquisition.open(directory)
        if acquisition.request.kind != KIND:
            raise InputError(
                f"directory {directory} holds a run of kind {acquisition.request.kind!r}. "
                "Give the folder of a training."
            )
        setup = Setup.from_request(acquisition.request, acquisition.seed)
        history = History.start(setup, acquisition.directory)
        if setup.shots is not None:
            rounds, stored = Rounds(setup), acquisition.rounds

            def terms(update: int, weights: np.ndarray) -> Derivatives | None:
                shots = acquisition.shots(update) if update < stored else {}
                if not shots or any(task.counts.min() < setup.shots for task in shots.values()):
                    return None
                return [term[0] for term in rounds.terms(update, weights, shots)]

            with contextlib.suppress(DivergenceError):
                descend(setup, history, terms)
        return cls(setup, history, acquisition)

    @property
    def updates(self) -> int:
        return len(self.gradients)

    @cached_property
    def losses(self) -> np.ndarray:
        """(updates + 1,): the loss on all inputs. On a backend, which sees only batches, `batch_losses`."""
        setup = self.setup
        if self.measured or (self.complete and setup.updates_per_epoch == 1 and setup.spsa is None):
            return self.batch_losses
        return np.array([self._exact_loss(row) for row in progress(self.weights, "Losses")])

    @cached_property
    def final_loss(self) -> Estimate | None:
        """On all inputs, less the bias of shot noise. `None` if a backend has yet to measure it."""
        if not self.measured:
            return Estimate.exact(self._exact_loss(self.weights[-1]))
        if not self.complete:
            return None
        losses = self._measured_terms(self.updates)[0]
        return Estimate.normal(2 * losses[0] - losses[1:].mean(), losses[1:].std(ddof=1)).clip(0, np.inf)

    @cached_property
    def unmitigated_qubits(self) -> list[int]:
        """The observable's qubits whose readout, in the last update, was too near chance to correct."""
        if not (self.measured and self._acquisition and self.updates):
            return []
        readout = Readout.from_results(self._acquisition.shots(self.updates - 1))
        terms = self.model.observable.paulis
        return np.flatnonzero(readout.blind & (terms.x | terms.z).any(axis=0)).tolist() if readout else []

    @cached_property
    def ideal(self) -> Training:
        """The exact run from the same first weights, with the same batches and SPSA directions."""
        if not self.measured:
            return self
        setup = replace(self.setup, shots=None)
        history = History.start(setup)
        with contextlib.suppress(DivergenceError):
            descend(setup, history, setup.exact_terms)
        return Training(setup, history)

    def lyapunov(self, burn_in: float = 0.2, *, simulated: bool = False) -> Spectrum:
        """The optimiser's Lyapunov exponents per update, largest first, with intervals and a verdict.

        Args:
            burn_in: The updates to leave out at the start: a share of them if below 1, else a number.
            simulated: After a backend run, use noiseless Hessians along the measured path.
        """
        from_shots = self.measured and not simulated
        if from_shots and not self.setup.hessians:
            raise InputError(
                "This run measured no Hessians. Call lyapunov(simulated=True) for noiseless ones along the "
                "measured path, or train with hessians=True."
            )
        if not isinstance(burn_in, numbers.Real) or not 0 <= burn_in < self.updates:
            raise InputError(
                f"burn_in is {burn_in!r} and the run has {self.updates} updates. "
                "Give a share from 0 to below 1, or a number that leaves some of them."
            )
        key = int(burn_in * self.updates if burn_in < 1 else burn_in), from_shots
        if key not in self._spectra:
            self._spectra[key] = lyapunov_spectrum(self._jacobians(from_shots), self.weights, key[0])
        return self._spectra[key]

    def chaos(self) -> Chaos:
        """The quantities of Choudhury, Dutta and Ray along the path, from noiseless per-sample gradients."""
        return chaos_of_path(self.setup, self.weights)

    def trajectory(self, inputs: Any = None, *, every: int = 1) -> Trajectory:
        """All `inputs` at epoch 0, then at epoch `every`, and so on, for `ideal` or an `Experiment`.

        The last weights are always included, and the defect is taken at them. By default the inputs are
        those of the training.
        """
        stride = whole_number("every", every) * self.setup.updates_per_epoch
        weights = self.weights[[*range(0, self.updates, stride), self.updates]]
        rows = self.setup.inputs if inputs is None else self.model.input_rows(inputs)
        reference = weights[-1, : self.model.num_circuit_weights]
        return Trajectory.from_segments(self.model.grid(weights, rows), reference)

    def index_history(
        self, symmetry: Symmetry, *, inputs: Any = None, checkpoints: int = 11
    ) -> list[Checkpoint]:
        """The exact index over `inputs`, the training's first 12 by default, at evenly spaced epochs."""
        weights, rows = self._checkpoints(checkpoints, inputs)
        return [
            Checkpoint(self.epochs[update], ideal(index_history.at_weights(self.model, row, rows), symmetry))
            for update, row in weights.items()
        ]

    def measure_index(
        self,
        symmetry: Symmetry,
        backend: BackendV2,
        *,
        inputs: Any = None,
        checkpoints: int = 5,
        shots: int = 4000,
        execution: Execution | None = None,
    ) -> list[Checkpoint]:
        """`index_history` on a backend, with `shots` for each input. The report then shows it.

        The runs are stored, and resumed, inside the training's folder. `execution.max_seconds` is for all
        checkpoints together, and `plan_index` gives their cost.
        """
        weights, rows = self._checkpoints(checkpoints, inputs)
        self._index_runs = index_history.measure(
            self.model, weights, rows, symmetry, backend, shots, self.setup.seed, self.directory, execution
        )
        return self.measured_index()

    def measured_index(self) -> list[Checkpoint]:
        """What `measure_index` last found, also after `open`."""
        comparisons = {update: run.compare() for update, run in self._index_runs.items()}
        return [
            Checkpoint(self.epochs[update], both.ideal, both.device) for update, both in comparisons.items()
        ]

    def provenance(self) -> dict[str, Any]:
        """How and where the run was made."""
        setup = self.setup
        own = {
            "model": repr(self.model),
            "optimizer": repr(setup.optimizer),
            "gradient": repr(setup.spsa) if setup.spsa else "shift rules" if self.measured else "adjoint",
            "loss": setup.loss.name,
            "samples": len(setup.targets),
            "updates": self.updates,
            "shots_per_circuit": setup.shots,
            "seed": setup.seed,
        }
        return own | (self._acquisition.provenance() if self._acquisition and self.measured else {})

    def summary(self, symmetry: Symmetry | None = None, *, scoring: Scoring | None = None) -> Summary:
        """The loss, spectrum, chaos quantities and Ψ_G together; it prints well.

        The symmetry is by default the one last measured, or else U(1). `scoring` has the weights of Ψ_G.
        """
        return Summary(self, symmetry, scoring)

    def to_dict(self, symmetry: Symmetry | None = None) -> dict[str, Any]:
        """The history and its `summary`, ready for JSON."""
        return self.summary(symmetry).to_dict()

    def report(self, path: str | Path, symmetry: Symmetry | None = None, *, title: str | None = None) -> Path:
        """Write the `summary` as one HTML page, with a backend's run beside the ideal one."""
        return self.summary(symmetry).report(path, title)

    def __repr__(self) -> str:
        epochs = f"{self.epochs[-1]:g}" + ("" if self.complete else f" of {self.setup.epochs}")
        how = f"with {self.setup.shots:,} shots a circuit" if self.measured else "exact"
        final = "not measured yet" if self.final_loss is None else loss_text(self.final_loss)
        return (
            f"Training of {self.model}, {how}\n{epochs} epochs, {self.updates:,} updates, final loss {final}"
        )

    @cached_property
    def _index_runs(self) -> dict[int, Run]:
        return index_history.stored_runs(self.directory) if self.directory else {}

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self.setup)

    def _checkpoints(self, count: int, inputs: Any) -> tuple[dict[int, np.ndarray], np.ndarray]:
        updates = index_history.spaced_updates(self.updates, self.setup.updates_per_epoch, count)
        rows = self.setup.inputs[:DEFAULT_INPUTS] if inputs is None else self.model.input_rows(inputs)
        return {update: self.weights[update] for update in updates}, rows

    def _exact_loss(self, weights: np.ndarray) -> float:
        return float(self.setup.exact_terms(self.setup.updates, weights)[0])

    def _measured_terms(self, update: int) -> Derivatives:
        assert self._acquisition is not None
        return self._rounds.terms(update, self.weights[update], self._acquisition.shots(update), _RESAMPLES)

    def _jacobians(self, from_shots: bool) -> Iterator[np.ndarray]:
        setup = self.setup
        for update in progress(range(self.updates), "Lyapunov spectrum"):
            if from_shots:
                hessians = self._measured_terms(update)[2]
            else:
                hessians = setup.exact_terms(update, self.weights[update], curvature=True)[2][None]
            yield setup.optimizer.jacobian(
                self._states[update + 1], self.gradients[update], hessians, update + 1
            )
