"""All that a training run shows, gathered once for the terminal, JSON and the report."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.result import Block, Result, Row, labelled, rows_of
from qiskit_symorg.core.text import Numbers, cell_text, listed
from qiskit_symorg.index.equivariance.check import Equivariance
from qiskit_symorg.index.index import qubit_text
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.stored_run import run_labels
from qiskit_symorg.learning import figures
from qiskit_symorg.learning.chaos import Chaos, json_ready
from qiskit_symorg.learning.checkpoints import Checkpoint
from qiskit_symorg.learning.equivariance import check_equivariance
from qiskit_symorg.learning.lyapunov import Spectrum
from qiskit_symorg.learning.path import TrainingPath
from qiskit_symorg.reporting.page import Headline, Section, write_page
from qiskit_symorg.symmetries.base import Symmetry

_MOST_HESSIAN_WORK = 5e10
"""Gates times amplitudes, over all sweeps: about a minute on one core."""


class Summary(Result):
    """A run's results, beside those of the ideal run where it was on a backend.

    Attributes:
        sides: The runs by name: "device" if there is one, and "ideal" unless it is too wide to simulate.
        symmetry: With none there are no `checkpoints` and no `equivariance`.
    """

    def __init__(
        self,
        training: TrainingPath,
        measured: list[Checkpoint],
        symmetry: Symmetry | None,
        scoring: Scoring | None,
        subsystem: list[int] | None = None,
    ) -> None:
        self._training = training
        self.sides = {"device": training} if training.measured else {}
        if training.model.simulable:
            self.sides["ideal"] = training.ideal
        device = measured[0].device if measured else None
        last = device and device.ansatz and (device.ansatz.symmetry, list(device.subsystem or ()))
        self.symmetry, self._subsystem, checkpoints = symmetry, subsystem, measured
        if symmetry is not None and (symmetry, subsystem or []) != last:
            checkpoints = training.index_history(symmetry, subsystem=subsystem)
        self._subject = f"{symmetry!r}" + (f" on qubits {qubit_text(subsystem)}" if subsystem else "")
        self.checkpoints = [checkpoint.rescore(scoring or Scoring()) for checkpoint in checkpoints]

    @cached_property
    def spectra(self) -> dict[str, Spectrum]:
        """By side. A device that measured no exponents gets noiseless ones along its path."""
        spectra = {}
        for name, run in self.sides.items():
            if run.updates and run.measured and (run.setup.hessians or run.setup.tangents):
                spectra[name] = run.lyapunov()
            elif run.updates and run.model.simulable and run.setup.known_optimizer:
                spectra[name] = run.lyapunov(
                    simulated=True, tangents=run.setup.tangents or self._affordable_tangents
                )
        return spectra

    @property
    def _affordable_tangents(self) -> int | None:
        """One, where the Hessians of the whole spectrum would take too long."""
        run, model = self._training, self._training.model
        sweeps = run.updates * run.setup.batch_size * len(model.chain.stencil(1))
        return (
            1
            if sweeps * len(model.lowered.gates) * 2**model.lowered.num_qubits > _MOST_HESSIAN_WORK
            else None
        )

    @cached_property
    def equivariance(self) -> Equivariance | None:
        return None if self.symmetry is None else check_equivariance(self._training.model, self.symmetry)

    @cached_property
    def chaos(self) -> Chaos | None:
        return self._training.chaos() if self._training.updates else None

    @property
    def _own_spectrum(self) -> Spectrum | None:
        return self.spectra.get("device" if self._training.measured else "ideal")

    @property
    def verdict(self) -> str:
        run = self._training
        sentences = (
            []
            if run.complete
            else [f"The run stopped after {run.epochs[-1]:g} of {run.setup.epochs} epochs."]
        )
        if run.final_loss is not None:
            ideal = self.sides["ideal"].final_loss if run.measured and "ideal" in self.sides else None
            beside = "" if ideal is None else f", against {loss_text(ideal)} for the ideal run"
            sentences.append(f"The final loss is {loss_text(run.final_loss)}{beside}.")
        if accuracy := _validation_accuracy(run):
            sentences.append(f"The accuracy on the validation set is {cell_text(accuracy)}.")
        if run.unmitigated_qubits:
            sentences.append(
                f"The readout of qubits {run.unmitigated_qubits} is near chance and was not corrected, so "
                "the run followed noise. Choose another layout."
            )
        if self._own_spectrum is not None:
            sentences.append(self._own_spectrum.meaning)
        if (check := self.equivariance) is not None:
            parts = {"encoding": check.encoding, "observables": check.observables, "gates": check.gates}
            if faults := [part for part, verdict in parts.items() if verdict is False]:
                sentences.append(
                    f"The model is not equivariant under {self.symmetry!r}: the fault is "
                    f"in its {' and '.join(faults)}."
                )
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        return [*self._notes_on_table, *(self.chaos.notes if self.chaos else ())]

    @property
    def _notes_on_table(self) -> list[str]:
        run = self._training
        notes = list(run.simulation_notes)
        if not run.setup.targets_in_reach:
            notes.append(
                "Some targets lie far outside what the model can put out, so the loss cannot come near 0. "
                "Rescale them, or give the model a larger scale or a bias."
            )
        if idle := run.model.idle_weights:
            notes.append(
                "These weights cannot change any output, as happens outside an "
                f"observable's light cone: {listed(idle)}. "
                "They cost no circuits, and take no part in the verdict."
            )
        if self.spectra and not (run.setup.tangents or run.setup.hessians) and self._affordable_tangents:
            notes.append(
                "Only the largest exponent was worked out, to save time. "
                "lyapunov(simulated=True) gives them all."
            )
        if "device" in self.spectra and not (run.setup.hessians or run.setup.tangents):
            notes.append(
                "No Hessians were measured: the device's exponents use noiseless ones along its path."
            )
        if not self.checkpoints:
            return [*notes, "There is no Ψ_G, since no symmetry was named."]
        notes += filter(None, [self._why_flat])
        if (index := self.checkpoints[0].device) and (steps := len(index.populations.value)) != len(
            run.setup.targets
        ):
            notes.append(
                f"Ψ_G is over the {steps} inputs that were measured; the training "
                f"has {len(run.setup.targets):,}."
            )
        if run.measured and self.checkpoints[0].device is None:
            notes.append(
                "Ψ_G was not measured: it is the exact value at the weights that the device reached."
            )
        indices = [index for index in (self.checkpoints[-1].device, self.checkpoints[-1].ideal) if index]
        notes += [note for index in indices for note in index.notes]
        return list(dict.fromkeys(notes))

    @property
    def _why_flat(self) -> str:
        if self.equivariance is None or not self.equivariance.gates or len(self.checkpoints) < 2:
            return ""
        values = [point.ideal.psi.value for point in self.checkpoints if point.ideal and point.ideal.psi]
        # Inputs that enter again can move population between sectors, and any gate can within a subsystem.
        if self._subsystem or (self._training.model.input_params and not (values and np.ptp(values) < 1e-9)):
            return ""
        return (
            "The ideal Ψ_G is the same at every epoch, as it must be: an equivariant "
            "ansatz turns all inputs alike "
            "within each sector, which changes no population, coherence or purity. "
            "The inputs alone set it, so it "
            "says nothing about how well the model has learnt."
        )

    def table(self) -> Numbers:
        """The main figures, a column for each side."""
        sides, spectra = self.sides.items(), self.spectra.items()
        columns: dict[str, dict[str, Any]] = {
            "Final loss": {name: _loss_cell(run.final_loss) for name, run in sides},
            "Accuracy": {name: run.accuracy for name, run in sides},
            "Validation loss": {
                name: run.validation and _loss_cell(run.validation.losses[-1]) for name, run in sides
            },
            "Validation accuracy": {name: _validation_accuracy(run) for name, run in sides},
            "Largest exponent per update": {name: found.long_run[0] for name, found in spectra},
            "Verdict": {name: found.verdict for name, found in spectra},
        }
        for last in self.checkpoints[-1:]:
            psi = {"device": last.device and last.device.psi, "ideal": last.ideal and last.ideal.psi}
            columns[f"Ψ_G for {self._subject} at epoch {last.epoch:g}"] = psi
            columns["Ψ_device"] = {"device": last.device and last.device.psi_device}
        columns = {title: values for title, values in columns.items() if any(values.values())}
        on_device = self._training.measured or any(point.device for point in self.checkpoints)
        names = ["device", "ideal"] if on_device else ["ideal"]
        rows = [[title, *(values.get(name) for name in names)] for title, values in columns.items()]
        return Numbers(["", *(name.capitalize() for name in names)], rows)

    def to_dict(self) -> dict[str, Any]:
        sides = {
            name: {
                "weights": run.weights.tolist(),
                "batch_losses": json_ready(run.batch_losses),
                "final_loss": run.final_loss and run.final_loss.to_dict(),
                "accuracy": run.accuracy and run.accuracy.to_dict(),
                "validation": run.validation and run.validation.to_dict(),
                "lyapunov": self.spectra[name].to_dict() if name in self.spectra else None,
            }
            for name, run in self.sides.items()
        }
        return (
            {"ideal": None, "device": None}
            | sides
            | {
                "verdict": self.verdict,
                "complete": self._training.complete,
                "parameter_names": self._training.model.parameter_names,
                "idle_weights": self._training.model.idle_weights,
                "epochs": self._training.epochs.tolist(),
                "index": [checkpoint.to_dict() for checkpoint in self.checkpoints],
                "equivariance": None if self.equivariance is None else self.equivariance.to_dict(),
                "chaos": self.chaos and self.chaos.to_dict(),
                "notes": self.notes,
                "provenance": self._training.provenance(),
            }
        )

    def report(self, path: str | Path, title: str | None = None) -> Path:
        run = self._training
        rows = {label: values for label, *values in self.table().rows if values[0] is not None}
        # One score beside the loss leaves room for the exponent and the index.
        scores = [label for label in ("Validation accuracy", "Accuracy", "Validation loss") if label in rows]
        headlines = [
            Headline(label, value, f"ideal {cell_text(ideal[0])}" if any(ideal) else "")
            for label, (value, *ideal) in rows.items()
            if label not in ("Verdict", "Ψ_device", *scores[1:])
        ]
        sections = [figures.loss_section(self.sides), figures.validation_section(self.sides)]
        if (check := self.equivariance) is not None:
            caption = (
                f"The index for {self._subject} over a fixed set of inputs, at the "
                "weights that this run had reached."
            )
            sections.append(figures.index_section(self.checkpoints, f"{caption} {self._why_flat}".strip()))
            sections.append(
                Section(
                    "equivariance",
                    f"Equivariance under {self.symmetry!r}",
                    check.table(),
                    " ".join(check.notes),
                )
            )
            if check.breaking_gates:
                sections.append(
                    Section(
                        "breaking_gates",
                        "Gates that break the symmetry",
                        check.gate_table(),
                        "Worst first, by position in the circuit.",
                    )
                )
        if self.spectra:
            sections.append(figures.exponent_section(self.sides, self.spectra))
        sections.append(figures.weight_section(run))
        if self.chaos:
            caption = "After Choudhury, Dutta and Ray (arXiv:2011.07145), by their equation numbers."
            sections.append(Section("chaos", "The path to the steady state", self.chaos.summary(), caption))
            if self.chaos.log_complexity is not None:
                sections.append(figures.complexity_section(run))
        return write_page(
            path,
            title or "Training report",
            self.verdict,
            sections,
            headlines=headlines,
            notes=[note for note in self.notes if note != self._why_flat],
            provenance=run.provenance(),
        )

    def _frame_rows(self) -> Iterator[Row]:
        labels = run_labels(self._training.provenance())
        for side, run in self.sides.items():
            spectrum = self.spectra.get(side)
            values = {
                "final_loss": run.final_loss,
                "accuracy": run.accuracy,
                "validation_loss": run.validation and run.validation.losses[-1],
                "validation_accuracy": _validation_accuracy(run),
                "largest_exponent": spectrum and spectrum.long_run[0],
            }
            yield from rows_of(values, **labels, side=side, epoch=run.epochs[-1])
        for point in self.checkpoints:
            yield from labelled(point, **labels, side="device" if point.device else "ideal")

    def _blocks(self) -> Iterator[Block]:
        yield from (self.table(), [self.verdict, *self._notes_on_table])


def loss_text(loss: Estimate) -> str:
    return cell_text(_loss_cell(loss))


def _loss_cell(loss: Estimate | None) -> Estimate | str | None:
    """An exact training can end far below the four decimals that other numbers get."""
    return f"{loss.value:.2e}" if loss and 0 < loss.low == loss.high < 1e-3 else loss


def _validation_accuracy(run: TrainingPath) -> Estimate | None:
    return run.validation.accuracies[-1] if run.validation and run.validation.accuracies else None
