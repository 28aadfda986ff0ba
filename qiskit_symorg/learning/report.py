"""All that a training run shows, gathered once for the terminal, JSON and the report."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers, cell_text, wrapped
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.learning import figures
from qiskit_symorg.learning.chaos import Chaos, json_ready
from qiskit_symorg.learning.checkpoints import Checkpoint
from qiskit_symorg.learning.lyapunov import Spectrum
from qiskit_symorg.learning.path import TrainingPath
from qiskit_symorg.reporting.page import Headline, Section, provenance_section, write_page
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.groups.u1 import U1

_VERDICTS = {
    "stable": "The optimiser is stable: runs that start close together converge.",
    "marginal": "The optimiser is marginal: in some direction, nearby runs neither converge nor part.",
    "chaotic": "The optimiser is chaotic: runs that start close together part exponentially.",
    "too short to tell": "The run is too short to tell whether the optimiser is stable.",
}


class Summary:
    """A run's results, beside those of the ideal run where it was on a backend.

    Attributes:
        sides: The runs by name: "device" if there is one, and "ideal" unless it is too wide to simulate.
    """

    def __init__(
        self,
        training: TrainingPath,
        measured: list[Checkpoint],
        symmetry: Symmetry | None,
        scoring: Scoring | None,
    ) -> None:
        self._training = training
        self.sides = {"device": training} if training.measured else {}
        if training.model.simulable:
            self.sides["ideal"] = training.ideal
        last = measured[0].device.statistics.symmetry if measured and measured[0].device else None
        self.symmetry = symmetry or last or U1(training.model.num_qubits)
        checkpoints = measured if self.symmetry == last else training.index_history(self.symmetry)
        self.checkpoints = [checkpoint.rescore(scoring or Scoring()) for checkpoint in checkpoints]

    @cached_property
    def spectra(self) -> dict[str, Spectrum]:
        """By side. A device that measured no Hessians gets noiseless ones along its path."""
        return {
            name: run.lyapunov(simulated=not run.setup.hessians)
            for name, run in self.sides.items()
            if run.updates and (run.setup.hessians or run.model.simulable)
        }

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
        if run.unmitigated_qubits:
            sentences.append(
                f"The readout of qubits {run.unmitigated_qubits} is near chance and was not corrected, so "
                "the run followed noise. Choose another layout."
            )
        if self._own_spectrum is not None:
            sentences.append(_VERDICTS[self._own_spectrum.verdict])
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
        if "device" in self.spectra and not run.setup.hessians:
            notes.append(
                "No Hessians were measured: the device's exponents use noiseless ones along its path."
            )
        if run.measured and self.checkpoints[0].device is None:
            notes.append(
                "Ψ_G was not measured: it is the exact value at the weights that the device reached."
            )
        indices = [index for index in (self.checkpoints[-1].device, self.checkpoints[-1].ideal) if index]
        notes += [note for index in indices for note in index.notes]
        return list(dict.fromkeys(notes))

    def table(self) -> Numbers:
        """The main figures, a column for each side."""
        last = self.checkpoints[-1]
        psi = {"device": last.device and last.device.psi, "ideal": last.ideal and last.ideal.psi}
        columns: dict[str, dict[str, Any]] = {
            "Final loss": {name: _loss_cell(run.final_loss) for name, run in self.sides.items()},
            "Largest exponent per update": {name: found.long_run[0] for name, found in self.spectra.items()},
            "Verdict": {name: found.verdict for name, found in self.spectra.items()},
            f"Ψ_G for {self.symmetry!r} at epoch {last.epoch:g}": psi,
        }
        if last.device:
            columns["Ψ_device"] = {"device": last.device.psi_device}
        names = ["device", "ideal"] if self._training.measured or last.device else ["ideal"]
        rows = [[title, *(values.get(name) for name in names)] for title, values in columns.items()]
        return Numbers(["", *(name.capitalize() for name in names)], rows)

    def to_dict(self) -> dict[str, Any]:
        sides = {
            name: {
                "weights": run.weights.tolist(),
                "batch_losses": json_ready(run.batch_losses),
                "final_loss": run.final_loss and run.final_loss.to_dict(),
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
                "epochs": self._training.epochs.tolist(),
                "index": [checkpoint.to_dict() for checkpoint in self.checkpoints],
                "chaos": self.chaos and self.chaos.to_dict(),
                "notes": self.notes,
                "provenance": self._training.provenance(),
            }
        )

    def report(self, path: str | Path, title: str | None = None) -> Path:
        run = self._training
        headlines = [
            Headline(
                label, values[0], f"ideal {cell_text(values[1])}" if len(values) > 1 and values[1] else ""
            )
            for label, *values in self.table().rows
            if values[0] is not None and label != "Verdict"
        ]
        points = [(point.epoch, point.ideal, point.device) for point in self.checkpoints]
        sections: list[Section] = [
            figures.loss_section({name: _epoch_losses(side) for name, side in self.sides.items()}),
            figures.index_section(points, repr(self.symmetry)),
        ]
        if self.spectra:
            series = {
                name: (self.sides[name].epochs[found.burn_in + 1 :], found.running, found.long_run)
                for name, found in self.spectra.items()
            }
            sections.append(figures.exponent_section(series))
        sections.append(figures.weight_section(run.epochs, run.weights, run.model.parameter_names))
        if self.chaos:
            caption = "After Choudhury, Dutta and Ray (arXiv:2011.07145), by their equation numbers."
            sections.append(Section("chaos", "The path to the steady state", self.chaos.summary(), caption))
        sections += [Section("notes", "Notes", self.notes), provenance_section(run.provenance())]
        return write_page(path, title or "Training report", self.verdict, sections, headlines=headlines)

    def __repr__(self) -> str:
        return f"{self.table()!r}\n\n{wrapped(self.verdict, *self._notes_on_table)}"


def loss_text(loss: Estimate) -> str:
    return cell_text(_loss_cell(loss))


def _loss_cell(loss: Estimate | None) -> Estimate | str | None:
    """An exact training can end far below the four decimals that other numbers get."""
    return f"{loss.value:.2e}" if loss and 0 < loss.low == loss.high < 1e-3 else loss


def _epoch_losses(run: TrainingPath) -> tuple[np.ndarray, np.ndarray]:
    """The mean batch loss of each epoch, at the mean of its updates' epochs."""
    epoch = np.arange(len(run.epochs)) // run.setup.updates_per_epoch
    epochs, losses = (
        np.bincount(epoch, part) / np.bincount(epoch) for part in (run.epochs, run.batch_losses)
    )
    return epochs, losses
