"""Probes: states sent through the ansatz in place of its inputs, to see what the device does to them.

They come in rounds. Each has newly drawn states and a time of its own, so the scatter between rounds holds
shot noise, drift and the draw of the probes. There are two kinds:

- Sector probes start in one sector each, for `transitions` and `device_defect`.
- Breaking probes are uniformly random eigenstates of a generator, for `breaking`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.circuits.segment import Segment, by_ansatz, step_rows
from qiskit_symorg.core.fingerprint import digest, request_parts
from qiskit_symorg.core.plan import PASSES, Task
from qiskit_symorg.core.readings import sphere_grid
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES
from qiskit_symorg.index.defect.defect import is_equivariant
from qiskit_symorg.protocols.base import Goal
from qiskit_symorg.protocols.schemes import Scheme, round_down
from qiskit_symorg.symmetries.base import Probes, Symmetry
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, SectorProbe, breaking_probes

MOST_PROBED_SECTORS = 17
"""All those of U(1) on 16 qubits. More would leave each too few shots."""
_WIDEST_CHEAP_IDEAL, _MOST_COSTLY_IDEALS = 16, 64
"""Under a breaking ansatz each sector probe needs its own ideal: about 40 ms of work on 18 to 100 qubits."""
_ROUNDS = 16
"""Student's t then widens an interval by under a tenth."""
_FEWEST_ROUNDS = 8
"""For breaking probes, of which a round has one or two for every step and generator."""
_ENOUGH_DRAWS = 160
"""Over all rounds, steps and generators. The draw then adds about as much error as the default shots do."""
_BASES, _SHOTS_A_BASIS = 32, 4
"""For a probe in random bases: no more bases than the first, and no fewer shots in each than the second."""
WIDEST_FINITE_PROBE = 6
"""Each of a finite group's 2ⁿ probes is a circuit to compile, and their shadows grow noisy as fast."""


@dataclass
class _Probing:
    """Tasks, and what to add to `Design.schemes` and `Design.rows`.

    Each probe has a position, in order of time. For a role such as "probes", `rows[role]` lists the positions
    in each task, and `rows[f"{role} steps"]` the step at each position.
    """

    goal: Goal
    unit: int
    seed: int
    tasks: list[Task] = field(default_factory=list)
    schemes: dict[str, Scheme] = field(default_factory=dict)
    rows: dict[str, list] = field(default_factory=dict)
    encoders: dict[str, QuantumCircuit] = field(default_factory=dict)

    def add_sector_probes(self, budget: int) -> None:
        """A round has one probe in each sector. Over the rounds, every sector meets every step equally."""
        symmetry, steps, rng = self.goal.symmetry, self.goal.num_steps, stream(self.seed, "probes")
        cycles, total = -(-_ROUNDS // steps), len(symmetry.labels)
        count = min(total, self._most_sectors(cycles * steps), budget // (cycles * steps))
        if not count:
            return
        # Within a round the sectors are evenly spread over the steps, so rounds differ little in depth.
        shifts = np.concatenate([rng.permutation(steps) for _ in range(cycles)])
        step_of = ((shifts[:, None] + np.arange(count) * steps // count) % steps).ravel()
        sectors = np.resize(_spread_sectors(total, count), len(step_of)).tolist()
        rule, each = symmetry.counting_rule, budget // len(sectors)
        if rule is None or rule.axis == "sphere":
            scheme = self._in_random_bases("sphere" if rule else "shadows", each)
        else:
            scheme = Scheme.counting(rule, symmetry.num_qubits, each, self.unit)
        segments = self._segments("probes", symmetry.probes(sectors, rng), step_of)
        tasks = scheme.tasks("probes", segments, self.seed)
        self._add(_stratified(task, rng) if scheme.kind == "sphere" else task for task in tasks)
        self.schemes["probes"], self.rows["probe sectors"] = scheme, sectors

    def _most_sectors(self, rounds: int) -> int:
        cheap = self.goal.num_qubits <= _WIDEST_CHEAP_IDEAL or self.goal.equivariant
        if cheap or all(
            is_equivariant(sharing, self.goal.symmetry) for sharing in by_ansatz(self._segments_probed)
        ):
            return MOST_PROBED_SECTORS
        return max(_MOST_COSTLY_IDEALS // rounds, 2)

    @property
    def _segments_probed(self) -> Sequence[Segment]:
        return (self.goal.probed or self.goal.trajectory).segments

    def add_breaking_probes(self, probes: Sequence[ChargeProbe | SectorProbe], budget: int) -> None:
        """A round has two probes for each step and generator, or one for each step and finite factor."""
        steps = self.goal.num_steps
        visits = steps * len(probes)
        wanted = max(_ENOUGH_DRAWS // visits, _FEWEST_ROUNDS)
        shots = round_down(max(budget // (2 * visits * wanted), 1), self.unit)
        rounds = math.prod(blocks_of_rounds(budget // (2 * visits * shots)))
        if rounds < FEWEST_BATCHES:
            return
        for number, probe in enumerate(probes):
            role = f"breaking-{number}"
            rng = stream(self.seed, role)
            step_of = rng.permuted(np.tile(np.arange(steps), (rounds, 1)), axis=1).ravel()
            if isinstance(probe, ChargeProbe):
                self._add_charge_probes(role, probe, step_of.repeat(2), shots, rng)
            else:
                self._add_finite_probes(role, probe, step_of, 2 * shots, rng)

    def _add_charge_probes(
        self, role: str, probe: ChargeProbe, steps: np.ndarray, shots: int, rng: np.random.Generator
    ) -> None:
        states = probe.prepare(rng.integers(2, size=(len(steps), len(probe.axes))))
        axes, axis_of = np.unique(probe.axes, axis=0, return_inverse=True)
        for number, segment in enumerate(self._segments(role, [states], steps)):
            bases = np.tile(axis_of.astype(np.min_scalar_type(len(axes))), (len(segment.steps), 1, 1))
            turned = {"axes": axes, "bases": bases} if axes[:, 0].any() else {}
            self._add([segment.task(f"{role}-{number}", shots, **turned)])

    def _add_finite_probes(
        self, role: str, probe: SectorProbe, steps: np.ndarray, shots: int, rng: np.random.Generator
    ) -> None:
        sectors, states = probe.draw(len(steps), rng)
        self.schemes[role] = scheme = self._in_random_bases("shadows", shots)
        self.rows[f"{role} sectors"] = sectors.tolist()
        self._add(scheme.tasks(role, self._segments(role, states, steps), self.seed))

    def _in_random_bases(self, kind: str, shots: int) -> Scheme:
        each = round_down(
            max(-(-shots // _BASES), min(_SHOTS_A_BASIS, shots // _SHOTS_A_BASIS), 1), self.unit
        )
        return Scheme(kind, shots // each, each)  # type: ignore[arg-type]

    def _add(self, tasks: Iterable[Task]) -> None:
        self.tasks += [replace(task, twirl_readout=True, interleave="rows") for task in tasks]

    def _encoder(self, circuit: QuantumCircuit, width: int) -> QuantumCircuit:
        """One object for all equal circuits, since tasks that share one are compiled and simulated as one."""
        key = digest(request_parts(Record("probe", {"width": width}, {"circuit": circuit})))
        if key not in self.encoders:
            self.encoders[key] = QuantumCircuit(width).compose(circuit)
        return self.encoders[key]

    def _segments(self, role: str, probes: Sequence[Probes], steps: np.ndarray) -> list[Segment]:
        """Each probe before the ansatz of its step. Their step numbers are the probes' positions."""
        place, segments = step_rows(self._segments_probed), []
        for own in probes:
            sharing = defaultdict(list)
            for state in np.argsort(own.positions):
                segment, row = place[steps[own.positions[state]]]
                sharing[id(segment.ansatz)].append((state, segment, row))
            for members in sharing.values():
                states, first = [state for state, _, _ in members], members[0][1]
                segments.append(
                    replace(
                        first,
                        steps=own.positions[states],
                        weights=np.array([segment.weights[row] for _, segment, row in members]),
                        encoder=self._encoder(own.circuit, first.ansatz.num_qubits),
                        inputs=own.values[states],
                    )
                )
        self.rows[role] = [segment.steps.tolist() for segment in segments]
        self.rows[f"{role} steps"] = steps.tolist()
        return segments


def probe_tasks(
    goal: Goal, budget: int, unit: int, seed: int
) -> tuple[list[Task], dict[str, Scheme], dict[str, list]]:
    """Tasks of at most `budget` executions, and what to add to `Design.schemes` and `Design.rows`.

    The two kinds of probe share the budget equally. Shots are rounded to suit `unit`.
    """
    probing, probes = _Probing(goal, unit, seed), measurable_probes(goal.symmetry)
    if len(goal.symmetry.labels) > 1:
        probing.add_sector_probes(budget // 2 if probes else budget)
    if probes:
        probing.add_breaking_probes(probes, budget - sum(task.executions for task in probing.tasks))
    return probing.tasks, probing.schemes, probing.rows


def measurable_probes(symmetry: Symmetry) -> list[ChargeProbe | SectorProbe]:
    """Those that give the group's `breaking`, or none if shots cannot."""
    probes = breaking_probes(symmetry) or []
    finite = any(isinstance(probe, SectorProbe) for probe in probes)
    return [] if finite and symmetry.num_qubits > WIDEST_FINITE_PROBE else probes


def blocks_of_rounds(rounds: int) -> tuple[int, int]:
    """The blocks of time, which the passes limit, and the rounds in each. Any left over are not used."""
    each = max(-(-rounds // PASSES), 1)
    return rounds // each, each


def _spread_sectors(total: int, count: int) -> np.ndarray:
    """One from each of equal ranges, at golden-ratio places, to keep out of step with a product's factors."""
    edges, places = np.arange(count + 1) * total // count, (0.5 + 0.618034 * np.arange(count)) % 1
    return edges[:-1] + (places * np.diff(edges)).astype(int)


def _stratified(task: Task, rng: np.random.Generator) -> Task:
    """With each row's axes a systematic sample of the sphere, which has the mean of independent ones.

    Probes of high spin point one way, so the choice of axes would otherwise be most of their noise.
    """
    assert task.bases is not None
    levels = (np.arange(task.settings) + rng.random((task.rows, 1))) / task.settings
    axes = np.searchsorted(np.cumsum(sphere_grid(len(task.wires))[1])[:-1], levels)
    return replace(task, bases=np.broadcast_to(axes[..., None].astype(task.bases.dtype), task.bases.shape))
