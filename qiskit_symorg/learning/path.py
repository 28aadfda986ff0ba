"""The path that a training took, and what can be learnt from it."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from qiskit.quantum_info import SparsePauliOp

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
from qiskit_symorg.learning.checkpoints import Checkpoint, Checkpoints
from qiskit_symorg.learning.descent import DivergenceError, History, descend
from qiskit_symorg.learning.given import GivenSetup
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.lyapunov import Spectrum, largest_exponents, lyapunov_spectrum
from qiskit_symorg.learning.on_backend import Round, Rounds
from qiskit_symorg.learning.path_chaos import chaos_of_path, resampled_paths
from qiskit_symorg.learning.scores import Score, Scores, score
from qiskit_symorg.learning.setup import KIND, Setup, checked_tangents
from qiskit_symorg.learning.tangents import Tangents
from qiskit_symorg.symmetries.base import Symmetry

_RESAMPLES = 200
"""Five of them lie in each 2.5% tail."""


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
        if isinstance(setup, GivenSetup):
            return setup.history()

        def from_shots(update: int, weights: np.ndarray) -> Derivatives | None:
            round = self._round(update, weights) if update < rounds else None
            if round is None or any(task.counts.min() < setup.shots for task in round.shots.values()):
                return None
            return [term[0] for term in self._rounds.terms(round)]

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
        return np.array([setup.exact_loss(row) for row in progress(self.weights, "Losses")])

    @property
    def epoch_losses(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each epoch's `epochs`, and of its `batch_losses`."""
        epoch = np.arange(len(self.epochs)) // self.setup.updates_per_epoch
        sizes = np.bincount(epoch)
        return np.bincount(epoch, self.epochs) / sizes, np.bincount(epoch, self.batch_losses) / sizes

    @cached_property
    def final_loss(self) -> Estimate | None:
        """On all inputs, less the bias of shot noise. `None` if a backend has yet to measure it."""
        return self._final_score[0]

    @property
    def accuracy(self) -> Estimate | None:
        """The share of the inputs classified rightly at the end; `None` unless targets are classes."""
        return self._final_score[1]

    @cached_property
    def validation(self) -> Scores | None:
        """The validation set's loss and accuracy at the end of each epoch; `None` if there is none."""
        setup = self.setup
        scored = len(self._history.losses) if self.measured else len(self.weights)
        updates = [update for update in range(scored) if setup.ends_epoch(update)]
        if setup.validation is None or not updates:
            return None
        scores = [
            self._score(update, self.weights[update], True) for update in progress(updates, "Validation")
        ]
        return Scores.of(self.epochs[updates], scores)

    @cached_property
    def _final_score(self) -> Score | tuple[None, None]:
        if self.measured and not self.complete:
            return None, None
        return self._score(self.updates, self.weights[-1], False)

    @cached_property
    def unmitigated_qubits(self) -> list[int]:
        """The observable's qubits whose readout, in the last update, was too near chance to correct."""
        if not (self.measured and self.updates):
            return []
        readout = Readout.from_results(self._acquisition.shots(self.updates - 1))
        terms = SparsePauliOp.sum(self.model.observables).paulis
        return np.flatnonzero(readout.blind & (terms.x | terms.z).any(axis=0)).tolist() if readout else []

    @cached_property
    def ideal(self) -> Self:
        """The exact run from the same first weights, with the same batches and SPSA directions."""
        if not self.measured:
            return self
        setup = replace(self.setup, shots=None)
        return type(self)(Acquisition.without_backend(Record(KIND)), setup)

    def lyapunov(
        self, burn_in: float = 0.2, *, simulated: bool = False, tangents: int | None = None
    ) -> Spectrum:
        """The optimiser's Lyapunov exponents per update, largest first, with intervals and a verdict.

        Args:
            burn_in: The updates to leave out at the start: a share of them if below 1, else a number.
            simulated: Give the whole spectrum from noiseless Hessians along the path, whatever was measured.
            tangents: Give only that many of the largest, from two noiseless gradients each in place of a
                Hessian. By default, as many as `train` was given.
        """
        setup, from_shots = self.setup, self.measured and not simulated
        if isinstance(setup, GivenSetup):
            setup.require_steps_of_optimizer(self._history)
        count = (
            setup.tangents * (not simulated)
            if tangents is None
            else checked_tangents(tangents, self.model, setup.optimizer)
        )
        if from_shots and (count != setup.tangents or not (setup.hessians or count)):
            raise InputError(
                "This run measured no "
                f"{'such tangents' if tangents else 'Hessians or tangents'}. Pass simulated=True "
                "for noiseless ones along the measured path, or train with tangents=1 or hessians=True."
            )
        if not isinstance(burn_in, numbers.Real) or not 0 <= burn_in < self.updates:
            raise InputError(
                f"burn_in is {burn_in!r} and the run has {self.updates} updates. "
                "Give a share from 0 to below 1, or a number that leaves some of them."
            )
        skipped = int(burn_in * self.updates if burn_in < 1 else burn_in)
        if (key := (skipped, from_shots, count)) not in self._spectra:
            self._spectra[key] = (
                largest_exponents(self._images(from_shots, count), self.weights, skipped)
                if count
                else lyapunov_spectrum(self._jacobians(from_shots), self.weights, skipped)
            )
        return self._spectra[key]

    def chaos(self) -> Chaos:
        """The quantities of Choudhury, Dutta and Ray along the path. From shots they have `intervals`."""
        if not self.updates:
            raise InputError("The run has made no update, so it has no path. Train for at least one epoch.")
        return self._chaos

    def trajectory(self, inputs: Any = None, *, every: int = 1) -> Trajectory:
        """All `inputs` at epoch 0, then at epoch `every`, and so on, for `ideal` or an `Experiment`.

        The last weights are always included, and the defect is taken at them. By default the inputs are
        those of the training.
        """
        stride = whole_number("every", every) * self.setup.updates_per_epoch
        weights = self.weights[[*range(0, self.updates, stride), self.updates]]
        reference = self.model.template.parameter_values(weights[-1:, : self.model.num_circuit_weights])[0]
        return Trajectory.from_segments(self.model.grid(weights, self._input_rows(inputs)), reference)

    def index_history(
        self,
        symmetry: Symmetry,
        *,
        inputs: Any = None,
        checkpoints: int = 11,
        subsystem: Sequence[int] | None = None,
    ) -> Checkpoints:
        """The exact index over `inputs`, by default all of the training's, at evenly spaced epochs.

        With `subsystem`, it is the index of those qubits alone, such as the ones that pooling keeps.
        """
        weights, rows = self._checkpoints(checkpoints, inputs)
        return Checkpoints(
            Checkpoint(
                self.epochs[update],
                ideal(index_history.at_weights(self.model, row, rows), symmetry, subsystem=subsystem),
            )
            for update, row in weights.items()
        )

    def provenance(self) -> dict[str, Any]:
        """How and where the run was made."""
        setup = self.setup
        own = {
            "model": repr(self.model),
            "optimizer": setup.known_optimizer and repr(setup.optimizer),
            "gradient": repr(setup.spsa) if setup.spsa else "shift rules" if self.measured else "adjoint",
            "loss": setup.loss.name,
            "samples": len(setup.targets),
            "updates": self.updates,
            "shots_per_circuit": setup.shots,
            "tangents": setup.tangents or None,
            "seed": setup.seed,
        }
        if isinstance(setup, GivenSetup):
            return own | {"gradient": None, "seed": None, "trained": "elsewhere"}
        return own | (self._acquisition.provenance() if self.measured else {})

    @cached_property
    def _spectra(self) -> dict[tuple[int, bool, int], Spectrum]:
        return {}

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self.setup)

    def _checkpoints(self, count: int, inputs: Any) -> tuple[dict[int, np.ndarray], np.ndarray]:
        updates = index_history.spaced_updates(self.updates, self.setup.updates_per_epoch, count)
        return {update: self.weights[update] for update in updates}, self._input_rows(inputs)

    def _input_rows(self, inputs: Any) -> np.ndarray:
        return self.setup.inputs if inputs is None else self.model.template.input_rows(inputs)

    def _round(self, update: int, weights: np.ndarray) -> Round:
        return Round(update, weights, self._acquisition.details(update), self._acquisition.shots(update))

    def _measured_terms(self, update: int) -> Derivatives:
        return self._rounds.terms(self._round(update, self.weights[update]), _RESAMPLES)

    def _score(self, update: int, weights: np.ndarray, validation: bool) -> Score:
        setup = self.setup
        targets = setup.validation[1] if validation and setup.validation else setup.targets
        if self.measured:
            return score(
                setup, self._rounds.outputs(self._round(update, weights), _RESAMPLES, validation), targets
            )
        states = setup.exact_validation_inputs if validation else setup.exact_inputs
        return score(setup, self.model.exact.outputs(weights, states)[0][None], targets)

    def _exact_hessian(self, update: int) -> np.ndarray:
        return self.setup.exact_terms(update, self.weights[update], curvature=True)[2]

    def _jacobians(self, from_shots: bool) -> Iterator[np.ndarray]:
        tangents = Tangents(self.setup, self._history)
        for update in progress(range(self.updates), "Lyapunov spectrum"):
            hessians = self._measured_terms(update)[2] if from_shots else self._exact_hessian(update)[None]
            yield tangents.jacobians(update, hessians)

    def _images(self, from_shots: bool, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        tangents = Tangents(self.setup, self._history)
        if not from_shots:
            for image in progress(tangents.exact_images(count), "Lyapunov exponents", self.updates):
                yield image[None], np.zeros_like(image)
            return
        for update in progress(range(self.updates), "Lyapunov exponents"):
            round = self._round(update, self.weights[update])
            *_, bent, stepped = self._rounds.terms(round, _RESAMPLES)
            yield (
                tangents.image(update, round.frame, bent),
                tangents.image(update, 0 * round.frame, stepped[0]),
            )

    @cached_property
    def _chaos(self) -> Chaos:
        def gradients_and_hessian(update: int) -> tuple[np.ndarray, np.ndarray | None]:
            terms = self._measured_terms(update)
            if self.setup.hessians:
                return terms[1], terms[2][0]
            return terms[1], self._exact_hessian(update) if self.model.simulable else None

        resampled = None
        if self.measured:
            updates = map(gradients_and_hessian, progress(range(self.updates), "Shot noise"))
            resampled = resampled_paths(self.setup, self._history, updates)
        return chaos_of_path(self.setup, self.weights, resampled)
