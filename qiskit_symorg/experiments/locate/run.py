"""`locate_breaking`, and the stored run that it returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.circuits.segment import by_ansatz
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.compiling.sampler_options import option
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.result import Block, Row, rows_of
from qiskit_symorg.core.text import Numbers, cell_text, counted, listed
from qiskit_symorg.experiments.locate.chip_map import chip_map
from qiskit_symorg.experiments.locate.layers import ROWS, Place
from qiskit_symorg.experiments.locate.shares import shares
from qiskit_symorg.experiments.locate.survey import (
    Survey,
    charge_probes,
    deepest,
    in_small_gates,
    plan_survey,
)
from qiskit_symorg.experiments.locate.suspects import (
    TOLERANCE,
    better_layout,
    chip_record,
    excesses,
    predicted_shares,
)
from qiskit_symorg.index.defect.defect import check_pair
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.jobs.stored_run import StoredRun, run_labels
from qiskit_symorg.reporting.page import Section, write_page
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict

_SHOTS = 8000
"""Of a layer. They measure a coupler of today's devices to about a tenth, in a quarter of a minute."""
_MOST_SHOTS = 10**6
_PRINTED = 10


class BreakingMap(StoredRun):
    """What each coupler and qubit adds to `breaking`. Get one from `locate_breaking` or `open_run`.

    Couplers are pairs of device qubits in rising order. The shares add up to the device's `breaking` under a
    symmetric ansatz, as long as that is small. Noise can take a small share below 0.
    """

    KINDS = ("locate",)

    def _send(self) -> None:
        acquisition = self._acquisition
        if acquisition.rounds:
            acquisition.submit()
            return
        submitter, settings = acquisition.submitter, acquisition.request.settings
        device, execution = submitter.device, submitter.execution
        placing = replace(execution, initial_layout=settings["initial_layout"])
        plan, compiled, survey = plan_survey(
            self._trajectory, self._symmetry, settings["shots"], device, placing, acquisition.seed
        )
        probes = charge_probes(self._symmetry)
        predicted = predicted_shares(survey, probes, plan, compiled, device.backend, execution)
        submitter.device = replace(device, circuits=compiled)
        details = {
            "survey": vars(survey),
            "chip": chip_record(device.backend),
            "predicted": predicted and predicted.to_dict(),
        }
        acquisition.submit(plan, details=details)

    @cached_property
    def _trajectory(self) -> Trajectory:
        return Trajectory.from_request(self._acquisition.request)

    @cached_property
    def _symmetry(self) -> Symmetry:
        return symmetry_from_dict(self._acquisition.request.settings["symmetry"])

    @cached_property
    def _survey(self) -> Survey:
        return Survey(**self._acquisition.details()["survey"])

    @cached_property
    def _measured(self) -> Estimate:
        if not self.has_all_shots:
            raise InputError(f"The run in {self.directory} lacks shots. Collect or resume it.")
        acquisition = self._acquisition
        return shares(self._survey, charge_probes(self._symmetry), acquisition.plan(), acquisition.shots())

    @cached_property
    def _predicted(self) -> Estimate | None:
        stored = self._acquisition.details()["predicted"]
        return stored and Estimate(**{name: np.array(own, dtype=float) for name, own in stored.items()})

    @cached_property
    def _shares(self) -> dict[Place, Estimate]:
        measured, places = self._measured, self._survey.places
        by_size = {places[at]: measured[at] for at in np.argsort(-measured.value, kind="stable")}
        return {place: by_size[place] for place in self._excess} | by_size

    @cached_property
    def _excess(self) -> dict[Place, float]:
        return excesses(self._survey, self._measured, self._predicted)

    @property
    def couplers(self) -> dict[Place, Estimate]:
        """What each adds by its two-qubit gates. Marked ones come first, and then those that add most."""
        return {place: share for place, share in self._shares.items() if len(place) == 2}

    @property
    def qubits(self) -> dict[int, Estimate]:
        """What each adds by its pulses, and by relaxing for as long as the ansatz runs, in the same order."""
        return {place[0]: share for place, share in self._shares.items() if len(place) == 1}

    @property
    def predicted(self) -> dict[int | Place, float]:
        """What the calibration gives for each coupler and qubit. It is empty for a backend without one."""
        if self._predicted is None:
            return {}
        return dict(zip(map(_key, self._survey.places), self._predicted.value.clip(0).tolist(), strict=True))

    @property
    def marked(self) -> list[int | Place]:
        """The couplers and qubits that are significantly worse than expected, worst first."""
        return list(map(_key, self._excess))

    @cached_property
    def layout(self) -> list[int] | None:
        """An `initial_layout` that avoids what is marked; `None` if none is found that promises to help."""
        segment, chip = deepest(self._trajectory)[0], self._acquisition.details()["chip"]
        if not self._excess or segment.physical:
            return None
        return better_layout(in_small_gates(segment.ansatz), self._survey, chip, self._excess, self._total)

    @property
    def _total(self) -> float:
        return float(np.nansum(self._measured.value))

    @property
    def verdict(self) -> str:
        """What is marked, and what to do about it."""
        basis = "the others suggest" if self._predicted is None else "the calibration and the others suggest"
        total = f"Together the couplers and qubits add {cell_text(self._total)} to breaking."
        if not self._excess:
            return f"{total} None is significantly worse than {basis}."
        if self.layout is not None:
            advice = f"For less breaking, run with initial_layout = {self.layout}."
        elif deepest(self._trajectory)[0].physical:
            advice = "The circuit is already transpiled: for a better layout, give it as it was before."
        else:
            advice = "No other layout was found that promises less breaking."
        return (
            f"{total} Significantly worse than {basis}: {listed(list(map(_name, self._excess)))}. "
            f"The excess is {cell_text(sum(self._excess.values()))}. {advice}"
        )

    @property
    def notes(self) -> list[str]:
        """What limits these numbers."""
        unread = [_name(place) for place, share in self._shares.items() if np.isnan(share.value)]
        erased = [_name(place) for place, share in self._shares.items() if share.high == np.inf]
        ansatzes = len(by_ansatz(self._trajectory.segments))
        notes = {
            f"Readout is too poor to measure {listed(unread)}.": unread,
            f"The repeated gates erased the state, so these are lower bounds: {listed(erased)}.": erased,
            f"The steps have {counted(ansatzes, 'circuit')}. The shares are the longest one's.": ansatzes > 1,
            "The shares add up only while breaking is small. At this size, their sum overstates it.": (
                self._total > 0.2
            ),
        }
        return [note for note, applies in notes.items() if applies] + self.simulation_notes

    def _table(self) -> Numbers:
        predicted = self.predicted
        columns: dict[str, Any] = {
            "Place": map(_name, self._shares),
            "Adds to breaking": self._shares.values(),
            "By the calibration": [predicted.get(_key(place)) for place in self._shares],
            "Marked": [place in self._excess for place in self._shares],
        }
        return Numbers.of_columns(columns)

    def to_dict(self) -> dict[str, Any]:
        predicted = self.predicted
        places = [
            {"qubits": list(place), "adds": share.to_dict(), "predicted": predicted.get(_key(place))}
            for place, share in self._shares.items()
        ]
        return {
            "couplers": [own for own in places if len(own["qubits"]) == 2],  # type: ignore[arg-type]
            "qubits": [own for own in places if len(own["qubits"]) == 1],  # type: ignore[arg-type]
            "marked": [list(place) for place in self._excess],
            "layout": self.layout,
            "verdict": self.verdict,
            "notes": self.notes,
            "provenance": self.provenance(),
        }

    def report(self, path: str | Path) -> Path:
        maps = {"Measured": {place: share.value for place, share in self._shares.items()}}
        if predicted := self.predicted:
            maps["By the calibration"] = {place: predicted[_key(place)] for place in self._shares}
        wiring = self._acquisition.details()["chip"]["wiring"]
        figure = chip_map(maps, wiring, list(self._excess), self.layout or ())
        rule = (
            f"A place is marked if it significantly exceeds {TOLERANCE} times what is expected of it. A "
            "coupler adds by its two-qubit gates, and a qubit by its pulses and its relaxation."
        )
        sections = [
            Section("chip", "On the chip", figure, "Grey qubits and couplers were not measured."),
            Section("places", "Each coupler and qubit", self._table(), rule),
        ]
        return write_page(
            path,
            "Where the device breaks the symmetry",
            self.verdict,
            sections,
            subject=repr(self._symmetry),
            notes=self.notes,
            provenance=self.provenance(),
        )

    def _frame_rows(self) -> Iterator[Row]:
        labels, predicted = run_labels(self.provenance()), self.predicted
        for place, share in self._shares.items():
            own = {"place": _name(place), "marked": place in self._excess}
            yield from rows_of({"adds": share, "predicted": predicted.get(_key(place))}, **labels, **own)

    def _blocks(self) -> Iterator[Block]:
        yield from (replace(self._table(), most_shown=_PRINTED), [self.verdict, *self.notes])


def _key(place: Place) -> int | Place:
    return place if len(place) == 2 else place[0]


def _name(place: Place) -> str:
    return f"coupler {place[0]}–{place[1]}" if len(place) == 2 else f"qubit {place[0]}"


def locate_breaking(
    trajectory: Trajectory,
    symmetry: Symmetry,
    backend: BackendV2,
    *,
    shots: int = _SHOTS,
    seed: int | None = None,
    directory: str | Path | None = None,
    execution: Execution | None = None,
    wait: bool = True,
) -> BreakingMap:
    """Measure what each coupler and qubit adds to `breaking`, on the layout that an experiment would get.

    The ansatz's own blocks run on disjoint pairs, repeated to amplify their error, so the device time does
    not grow with the width. `shots` are those of each layer, of which a chain has five with the calibration.
    `plan_locating` gives the cost. Any `tiles` and `twirling.enable_measure` of `execution` are left out.

    >>> import qiskit_symorg as so
    >>> trajectory = so.Trajectory(so.ansatzes.xy(3, 1), [0.9, 0.5, 0.1, 0.2, 0.3])
    >>> backend = so.Noise(depolarizing=0.01, readout=0.02).backend(3)
    >>> found = so.locate_breaking(trajectory, so.U1(3), backend, seed=1)
    >>> sorted(found.couplers), found.marked
    ([(0, 1), (1, 2)], [])
    """
    execution = _checked(trajectory, symmetry, shots, execution)
    request = trajectory.to_request()
    # The layers are placed already, so the layout is part of what is asked, and no option of the run.
    settings = {
        "symmetry": symmetry.to_dict(),
        "shots": int(shots),
        "initial_layout": execution.initial_layout,
    }
    request = Record("locate", request.settings | settings, request.circuits, request.arrays)
    run = BreakingMap(
        Acquisition.begin(request, backend, directory, replace(execution, initial_layout=None), seed)
    )
    run._send()
    return run.collect() if wait else run


def plan_locating(
    trajectory: Trajectory,
    symmetry: Symmetry,
    backend: BackendV2,
    *,
    shots: int = _SHOTS,
    execution: Execution | None = None,
) -> Cost:
    """What `locate_breaking` would take. Nothing is sent."""
    device, execution = device_of(backend), _checked(trajectory, symmetry, shots, execution)
    plan, compiled, _ = plan_survey(trajectory, symmetry, shots, device, execution, 0)
    cost = replace(device, circuits=compiled).cost(plan, replace(execution, initial_layout=None))
    return replace(cost, seconds_with_tiles=None)


def _checked(
    trajectory: Trajectory, symmetry: Symmetry, shots: int, execution: Execution | None
) -> Execution:
    check_pair(trajectory, symmetry)
    whole_number("shots", shots, ROWS * len(charge_probes(symmetry)), _MOST_SHOTS)
    execution = replace(checked_execution(execution), tiles=None)
    if not option(execution, "twirling", "enable_measure"):
        return execution
    # The Sampler would merge the whole layer of pulses into its own two. The readout is twirled in any case.
    options = dict(execution.sampler_options or {})
    options["twirling"] = {**options["twirling"], "enable_measure": False}
    return replace(execution, sampler_options=options)
