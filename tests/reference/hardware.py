"""A device with the faults of real chips, which answers a plan shot by shot.

It shares no code with the package's simulation. It plays the pulses of each twirl, runs the tasks in passes
on a clock, and keeps a state vector for each set of qubits that gates join, so circuits of any width work
if those sets are small.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from qiskit.circuit import ParameterExpression, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator

import qiskit_symorg as so
from qiskit_symorg.compiling.compiled import CompiledPlan, CompiledTask
from qiskit_symorg.core.plan import PASSES, Shots, pack_bits
from qiskit_symorg.jobs.device import SimulatedDevice
from qiskit_symorg.jobs.store.ledger import Job
from qiskit_symorg.jobs.store.records import store_shots

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]], np.complex64)
SHOTS_PER_DRAW = 16
CHIP_QUBITS = 64
_STANDARD = get_standard_gate_name_mapping()


@dataclass(frozen=True)
class Hardware:
    """Each fault is off by default.

    Attributes:
        readout: P(1|0) and P(0|1), for all qubits or as (qubits, 2).
        pairs: The chance that the qubits of each of `groups` are misread together.
        groups: By default, each two neighbours of a chain.
        crosstalk: The extra readout error for each neighbour that is in state 1 as it is read.
        overrotation: The share by which the pulses of the basis change are too long.
        burst: The factor on all readout errors during a random fifth of the run.
        flips: The chance of an X on each qubit after any circuit but the readout calibration.
        depolarising: The chance of a random Pauli on a qubit after its two-qubit gates; one, or one for each.
    """

    readout: object = (0.0, 0.0)
    pairs: float = 0.0
    groups: object = None
    crosstalk: float = 0.0
    overrotation: float = 0.0
    burst: float = 1.0
    flips: float = 0.0
    depolarising: object = 0.0

    def device(self):
        """What to give wherever a backend is taken."""
        return _Device(_backend(), hardware=self)

    def answer(self, plan, seed):
        """The shots of each task, by name."""
        rng = np.random.default_rng(seed)
        draws = [_draws(task) for task in plan.tasks]
        times, start = _clock(plan, draws, rng), rng.uniform(0, 0.8)
        results = {}
        for task, draw, time in zip(plan.tasks, draws, times, strict=True):
            variants = _variants(task, draw, rng)
            factor = np.where((start < time) & (time < start + 0.2), self.burst, 1)[:, None]
            bits = self._misread(self._collapse(task, variants, rng), factor, rng) ^ (variants & 1)
            counts = np.full((task.rows, task.settings), task.shots)
            results[task.name] = Shots(counts, pack_bits(bits), len(task.wires))
        return results

    def _misread(self, bits, factor, rng):
        n = bits.shape[1]
        errors = np.broadcast_to(self.readout, (n, 2))
        chances = errors[:, 0] + bits * (errors[:, 1] - errors[:, 0])
        if self.crosstalk:
            padded = np.pad(bits, ((0, 0), (1, 1)))
            chances += self.crosstalk * (padded[:, 2:] + padded[:, :-2])
        chances *= factor
        read = bits ^ (rng.random(bits.shape, np.float32) < chances)
        if self.pairs:
            for group in self.groups or [(q, q + 1) for q in range(n - 1)]:
                hit = np.flatnonzero(rng.random(len(bits), np.float32) < factor[:, 0] * self.pairs)
                read[np.ix_(hit, group)] ^= 1
        return read

    def _pulses(self, task):
        """(axes, variants, flipped before, 2, 2): rz(a) sx rz(b) sx. Odd variants reverse the axis."""
        if task.bases is None and not task.twirl_readout:
            return PAULIS[None, None, :2]
        half = np.pi / 4 * (1 + self.overrotation)
        sx = np.cos(half) * PAULIS[0] - 1j * np.sin(half) * PAULIS[1]
        polar, azimuth = np.transpose([[0.0, 0.0]] if task.bases is None else task.axes)
        directions = [(-azimuth, np.pi - polar), (-azimuth - np.pi, polar)]
        a, b = np.transpose([*directions, *((a + np.pi, -b) for a, b in directions)], (1, 2, 0))
        first, second = (np.exp(np.multiply.outer(angle, [-0.5j, 0.5j]))[..., None, :] for angle in (a, b))
        return (((sx * second) @ (sx * first))[:, :, None] @ PAULIS[:2]).astype(np.complex64)

    def _collapse(self, task, variants, rng):
        """(shots, qubits): the state of each qubit after the basis change and a perfect measurement."""
        gates = [*_gates(task.preparation, task.preparation_values), *_gates(task.circuit, task.values)]
        row = np.repeat(np.arange(task.rows), task.settings * task.shots)
        axis = np.zeros_like(variants) if task.bases is None else np.repeat(task.bases, task.shots, axis=1)
        chance = 0 if task.name.startswith("readout") else self.flips
        flipped = rng.random(variants.shape, np.float32) < chance
        pulses = self._pulses(task)
        choices = (
            (axis.reshape(variants.shape).astype(np.int32) * pulses.shape[1] + variants) * 2 + flipped
        ).T
        pulses, bits = pulses.reshape(-1, 4).T.copy(), np.empty(choices.shape, np.uint8)
        for qubits in _joined(gates, len(task.wires)):
            states, held = self._states(
                task, qubits, [gate for gate in gates if gate[0][0] in qubits], row, rng
            )
            for qubit in qubits:
                bits[qubit], states, held = _measured(states, held, pulses, choices[qubit], rng)
        return np.ascontiguousarray(bits.T)

    def _states(self, task, qubits, gates, row, rng):
        """(amplitudes, states), with `qubits[0]` highest, and which of them each shot holds."""
        errors = np.broadcast_to(self.depolarising, len(task.wires))
        noisy = errors.any()
        own = row if noisy else np.arange(task.rows)
        states = np.zeros((len(own), *[2] * len(qubits)), np.complex64)
        states.reshape(len(own), -1)[:, 0] = 1
        for wires, matrices in gates:
            states = _applied(matrices[own], states, [1 + qubits.index(wire) for wire in wires[::-1]])
            for wire in wires if noisy and len(wires) > 1 else ():
                hit = np.flatnonzero(rng.random(len(own)) < errors[wire])
                paulis = PAULIS[rng.integers(4, size=len(hit))]
                states[hit] = _applied(paulis, states[hit], [1 + qubits.index(wire)])
        states = np.ascontiguousarray(states.reshape(len(own), -1).T)
        return states, np.arange(len(row)) if noisy else row


@cache
def _backend():
    return so.load_backend("aer")


@dataclass(frozen=True, eq=False)
class _Device(SimulatedDevice):
    """Runs the logical circuits as they are, in one job."""

    hardware: Hardware = Hardware()

    def affords(self, num_qubits):
        return num_qubits <= CHIP_QUBITS

    def compile(self, plan, execution, reuse=None):
        wires = tuple(range(plan.num_bits))
        nothing = CompiledTask(QuantumCircuit(plan.num_bits), None, wires, wires, None)
        return CompiledPlan(wires, {task.name: nothing for task in plan.tasks})

    def split(self, store, round, plan, compiled, execution):
        return [Job(plan.executions)], None

    def run(self, store, ledger, plan, *_):
        results = self.hardware.answer(plan, [store.manifest["seed"], ledger.number])
        store_shots(store, ledger, 0, dict(enumerate(results.values())))


def _measured(states, held, pulses, choice, rng):
    """Each shot's bit for the highest qubit after its pulse, the states of the others, and which it holds."""
    if (cases := states.shape[1] * pulses.shape[1]) < len(held):
        # Many shots have the same state and pulse, so each such case is worked out once.
        case, (held, choice) = held * pulses.shape[1] + choice, np.divmod(np.arange(cases), pulses.shape[1])
    else:
        case = np.arange(len(held))
    low, high = states.take(held, axis=1).reshape(2, -1, len(held))
    a, b, c, d = pulses.take(choice, axis=1)
    after = np.hstack([a * low + b * high, c * low + d * high])
    zero, one = np.square(np.abs(after)).sum(axis=0).reshape(2, -1)
    read = rng.random(len(case), np.float32) < (one / (zero + one + 1e-30)).take(case)
    return read, after, case + read * len(held)


def _applied(matrices, states, axes):
    order = [0, *axes, *(axis for axis in range(1, states.ndim) if axis not in axes)]
    moved = states.transpose(order)
    flat = moved.reshape(len(moved), 2 ** len(axes), 2 ** (moved.ndim - 1 - len(axes)))
    return (matrices @ flat).reshape(moved.shape).transpose(np.argsort(order))


@cache
def _standard_matrix(name, angles):
    return _STANDARD[name].base_class(*angles).to_matrix()


def _gates(circuit, values):
    """The wires of each gate, with its (rows, size, size) matrices."""
    if circuit is None:
        return
    columns = {parameter: column for column, parameter in enumerate(circuit.parameters)}
    for instruction in circuit.data:
        gate, wires = instruction.operation, [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        if gate.name in ("barrier", "delay"):
            continue
        if gate.name not in _STANDARD:
            yield wires, np.tile(Operator(gate).data.astype(np.complex64), (len(values), 1, 1))
            continue
        angles = np.zeros((len(values), len(gate.params)))
        for position, angle in enumerate(gate.params):
            angles[:, position] = _evaluated(angle, columns, values)
        distinct, which = _distinct(angles)
        yield wires, np.array([_standard_matrix(gate.name, row) for row in distinct], np.complex64)[which]


def _distinct(rows):
    """The distinct rows as tuples, and the position of each row among them."""
    seen = {}
    columns = zip(*rows.T.tolist(), strict=True) if rows.size else [()] * len(rows)
    which = [seen.setdefault(row, len(seen)) for row in columns]
    return list(seen), np.array(which)


def _evaluated(angle, columns, values):
    if not isinstance(angle, ParameterExpression):
        return angle
    if angle in columns:
        return values[:, columns[angle]]
    names = list(angle.parameters)
    distinct, which = _distinct(values[:, [columns[name] for name in names]])
    return np.array([float(angle.bind(dict(zip(names, row, strict=True)))) for row in distinct])[which]


def _joined(gates, width):
    labels = np.arange(width)
    for wires, _ in gates:
        for wire in wires[1:]:
            lower, higher = sorted((labels[wires[0]], labels[wire]))
            labels[labels == higher] = lower
    return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]


def _draws(task):
    """The draws of the twirl in each cell. A cell that stays within one pass has a single one."""
    return min(task.shots, 4 * -(-task.shots // (4 * SHOTS_PER_DRAW))) if task.interleave == "shots" else 1


def _variants(task, draws, rng):
    """(shots, qubits): each qubit meets the four variants once in every four draws."""
    cells, n = task.rows * task.settings, len(task.wires)
    if not task.twirl_readout:
        return np.zeros((task.executions, n), np.uint8)
    fours = np.tile(np.arange(4, dtype=np.uint8)[:, None], (cells, -(-draws // 4), 1, n))
    variants = rng.permuted(fours, axis=2).reshape(cells, -1, n)
    return variants[:, np.arange(task.shots) * draws // task.shots].reshape(-1, n)


def _clock(plan, draws, rng):
    """For each task, the time of each shot as a share of the run. A pass visits the tasks in turn."""
    passes = []
    for task, count in zip(plan.tasks, draws, strict=True):
        row, setting, shot = np.indices((task.rows, task.settings, task.shots), sparse=True)
        place = {
            "rows": row / task.rows,
            "settings": setting / task.settings,
            "shots": (shot * count // task.shots + rng.random((task.rows, task.settings, 1))) / count,
        }[task.interleave]
        passes.append(np.broadcast_to(PASSES * place, (task.rows, task.settings, task.shots)).ravel())
    order = np.argsort(np.concatenate(passes).astype(np.uint8), kind="stable")
    times = np.empty(len(order))
    times[order] = np.arange(len(order)) / len(order)
    return np.split(times, np.cumsum([len(part) for part in passes])[:-1])
