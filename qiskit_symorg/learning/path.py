"""The path that a training took, and what can be learnt from it."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.record import Record
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.index.ideal.exact import ideal
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.stored_run import StoredRun
from qiskit_symorg.learning import checkpoints as index_history
from qiskit_symorg.learning.chaos import Chaos
from qiskit_symorg.learning.checkpoints import DEFAULT_INPUTS, Checkpoint
from qiskit_symorg.learning.descent import DivergenceError, History, descend
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.lyapunov import Spectrum, lyapunov_spectrum
from qiskit_symorg.learning.on_backend import Rounds
from qiskit_symorg.learning.path_chaos import chaos_of_path
from qiskit_symorg.learning.setup import KIND, Setup
from qiskit_symorg.symmetries.base import Symmetry

_RESAMPLES = 200


class TrainingPath(StoredRun):
    """The numbers of a `Training`: its weights, losses, exponents and exact index.

    Attributes:
        model: What was trained.
        setup: The other arguments of `train`, checked, with the seed that was used.
        measured: Whether it ran on a backend.
    """

    KINDS = (KIND,)

    def __init__(self, acquisition: Acquisition, setup: Setup | None = None) -> None:
        super().__init__(acquisition)
        self.setup = setup or Setup.from_request(acquisition.request, acquisition.seed)
        self.model, self.measured = self.setup.model, self.setup.shots is not None

    @cached_property
    def _history(self) -> History:
        """An exact run's, as it was saved. A backend's is worked out again from its stored shots."""
        setup, rounds = self.setup, self._acquisition.rounds

        def from_shots(update: int, weights: np.ndarray) -> Derivatives | None:
            shots = self._acquisition.shots(update) if update < rounds else {}
            if not shots or any(task.counts.min() < setup.shots for task in shots.values()):
                return None
            return [term[0] for term in self._rounds.terms(update, weights, shots)]

        history = History.stored(setup, self.directory) if self.directory and not self.measured else None
        if history is None:
            history = History.start(setup)
            with contextlib.suppress(DivergenceError):
                descend(setup, history, from_shots if self.measured else setup.exact_terms)
        self._partial = len(history.losses) <= setup.updates
        return history

    @cached_property
    def weights(self) -> np.ndarray:
        """(updates + 1, weights): before the first update and after each."""
        return np.array(self._history.states)[:, 0]

    @cached_property
    def epochs(self) -> np.ndarray:
        """(updates + 1,): how many epochs had passed at each row of `weights`."""
        return np.arange(len(self.weights)) / self.setup.updates_per_epoch

    @cached_property
    def gradients(self) -> np.ndarray:
        """(updates, weights): the gradient that each update followed."""
        return np.array(self._history.gradients).reshape(-1, self.model.num_weights)

    @cached_property
    def batch_losses(self) -> np.ndarray:
        """(updates + 1,): the loss that each update found on its batch; under SPSA, the mean of its two.

        The last is the final loss on all inputs, which is NaN until the run is complete.
        """
        return np.array([*self._history.losses, np.nan][: len(self.weights)])

    @property
    def complete(self) -> bool:
        """Whether the run reached its last epoch."""
        return len(self._history.losses) > self.setup.updates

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
        if not (self.measured and self.updates):
            return []
        readout = Readout.from_results(self._acquisition.shots(self.updates - 1))
        terms = self.model.observable.paulis
        return np.flatnonzero(readout.blind & (terms.x | terms.z).any(axis=0)).tolist() if readout else []

    @cached_property
    def ideal(self) -> Self:
        """The exact run from the same first weights, with the same batches and SPSA directions."""
        if not self.measured:
            return self
        setup = replace(self.setup, shots=None)
        return type(self)(Acquisition.without_backend(Record(KIND)), setup)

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
        return own | (self._acquisition.provenance() if self.measured else {})

    @cached_property
    def _spectra(self) -> dict[tuple[int, bool], Spectrum]:
        return {}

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
        return self._rounds.terms(update, self.weights[update], self._acquisition.shots(update), _RESAMPLES)

    def _jacobians(self, from_shots: bool) -> Iterator[np.ndarray]:
        setup = self.setup
        for update in progress(range(self.updates), "Lyapunov spectrum"):
            if from_shots:
                hessians = self._measured_terms(update)[2]
            else:
                hessians = setup.exact_terms(update, self.weights[update], curvature=True)[2][None]
            yield setup.optimizer.jacobian(
                self._history.states[update + 1], self.gradients[update], hessians, update + 1
            )
