"""A compiled circuit and its noise as small matrices, split into parts that share no gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.quantum_info import Operator

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.aer_internals import error_matrix, inserted_error
from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import (
    CLIFFORD_ENTANGLERS,
    STANDARD_GATES,
    Qubits,
    placed_operations,
    qubit_graph,
)
from qiskit_symorg.backends.shot_noise import DETUNING
from qiskit_symorg.circuits.angles import Angles
from qiskit_symorg.circuits.blocks import Block, group
from qiskit_symorg.circuits.cones import backward_cone


class Operation(NamedTuple):
    """A gate and the noise after it. Without a `name`, it is `unitary` or the noise alone.

    `detuning` is the standard deviation of the angle of an RZ, whose draw each qubit keeps for a whole shot.
    """

    qubits: Qubits
    name: str | None = None
    parameters: tuple[Any, ...] = ()
    noise: np.ndarray | None = None
    unitary: np.ndarray | None = None
    detuning: float = 0.0


class Step(NamedTuple):
    """The matrix Σ_f exp(i frequencies[f] · angles[columns]) terms[f], or `terms[0]` with no columns.

    Its `qubits` are in rising order. Any `detuning`, as in `Operation`, comes before it.
    """

    qubits: Qubits
    terms: np.ndarray
    frequencies: np.ndarray = np.zeros((1, 0))
    columns: tuple[int, ...] = ()
    detuning: float = 0.0

    def matrices(self, angles: np.ndarray, mixed: bool) -> np.ndarray:
        if not self.columns:
            return self.terms
        phases = np.exp(1j * (angles[:, self.columns] @ self.frequencies.T))
        matrices = (phases @ self.terms.reshape(len(self.terms), -1)).reshape(-1, *self.terms.shape[1:])
        return matrices.real.copy() if mixed else matrices


@dataclass(frozen=True, eq=False)
class Part:
    """Qubits that share gates with no others.

    Attributes:
        mixed: Whether the steps are transfer matrices, and not unitaries.
        groups: The steps, gathered on one or two qubits at a time.
    """

    qubits: Qubits
    mixed: bool
    groups: list[tuple[Qubits, list[Step]]]

    @property
    def detunings(self) -> list[float]:
        """That which opens each group."""
        return [steps[0].detuning for _, steps in self.groups]

    def with_openings(self) -> Part:
        """With the first one-qubit steps of each qubit as a group of their own.

        States that differ in their inputs alone then share all their two-qubit matrices.
        """
        groups, joined = [], set[int]()
        for qubits, steps in self.groups:
            openings: dict[Qubits, list[Step]] = {}
            rest = []
            for step in steps:
                if len(step.qubits) < len(qubits) and step.qubits[0] not in joined:
                    openings.setdefault(step.qubits, []).append(step)
                else:
                    rest.append(step)
                    joined.update(step.qubits)
            groups += [*openings.items(), (qubits, rest)]
        return replace(self, groups=groups)

    def blocks(self, angles: np.ndarray) -> list[Block]:
        """The product of each group at (rows, angles)."""
        return [
            block if len(block.matrices) == len(angles) else block.rows(of)
            for block, of in self.variants(angles)
        ]

    def variants(self, angles: np.ndarray) -> list[tuple[Block, np.ndarray]]:
        """The distinct products of each group, and for each row of angles the position of its own."""
        variants = []
        for qubits, steps in self.groups:
            firsts, positions = distinct_rows(
                angles[:, [column for step in steps for column in step.columns]]
            )
            variants.append((Block(_product(steps, qubits, angles[firsts], self.mixed), qubits), positions))
        return variants


def distinct_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first appears, and the position of every row among those."""
    if not values.size:
        return np.zeros(1, np.intp), np.zeros(len(values), np.intp)
    # Equal rows mostly stand together, so only the first of each run is looked up.
    opens = np.ones(len(values), dtype=bool)
    opens[1:] = (values[1:] != values[:-1]).any(axis=1)
    starts = opens.nonzero()[0]
    keys = np.ascontiguousarray(values[starts]).view(f"S{values[0].nbytes}").ravel().tolist()
    seen: dict[bytes, int] = {}
    first_of = np.fromiter(map(seen.setdefault, keys, starts.tolist()), np.intp)
    firsts = np.fromiter(seen.values(), np.intp)
    return firsts, firsts.searchsorted(first_of)[opens.cumsum() - 1]


def _product(steps: Sequence[Step], qubits: Qubits, angles: np.ndarray, mixed: bool) -> np.ndarray:
    result = np.eye((4 if mixed else 2) ** len(qubits))[None]
    for step in steps:
        result = _then(result, qubits, step.matrices(angles, mixed), step.qubits)
    return result


def _then(first: np.ndarray, qubits: Qubits, second: np.ndarray, within: Qubits) -> np.ndarray:
    """`second @ first`, where `second` may act on one of the two `qubits` alone."""
    if within == qubits:
        return second @ first
    size = first.shape[1]
    stacked = first.reshape(
        len(first), -1, second.shape[1], size if within[0] == qubits[0] else size**2 // second.shape[1]
    )
    return (second[:, None] @ stacked).reshape(-1, size, size)


def unknown_instruction(circuit: QuantumCircuit) -> str | None:
    """The name of any instruction that the fast simulation is not known to treat as Aer does."""
    others = circuit.count_ops().keys() - {*STANDARD_GATES, "barrier", "delay", "reset", "measure"}
    items = (item for item in circuit.data if item.name in others) if others else ()
    return next((item.name for item in items if item.name != "unitary" or len(item.qubits) > 2), None)


def noisy_operations(circuit: QuantumCircuit, channels: Channels, twirl: bool = False) -> list[Operation]:
    """Each gate with the (4ᵏ, 4ᵏ) transfer matrix R of the noise after it.

    Twirling a Clifford gate leaves diag(R), the exact average over all Pauli frames (Wallman and Emerson,
    Phys. Rev. A 94, 052325).
    """
    operations = []
    for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
        if name == "barrier":
            continue
        noise = channels.after(channels.key(item), qubits)
        if name in STANDARD_GATES:
            operation = Operation(qubits, name, tuple(item.params), noise)
        elif name == "delay":
            operation = Operation(
                qubits, noise=noise if noise is not None else channels.idle(qubits[0], item.operation)
            )
        elif name == DETUNING:
            operation = Operation(qubits, detuning=item.params[0])
        elif name == "quantum_channel":
            operation = Operation(qubits, noise=error_matrix(inserted_error(item.operation)))
        elif name == "reset":
            operation = Operation(
                qubits, noise=(np.eye(4) if noise is None else noise) @ transfer.decay(0, 0)
            )
        else:
            operation = Operation(qubits, noise=noise, unitary=Operator(item.operation).data)
        twirled = twirl and len(qubits) == 2 and name in (*CLIFFORD_ENTANGLERS, "quantum_channel")
        if twirled and operation.noise is not None:
            operation = operation._replace(noise=np.diag(operation.noise.diagonal()))
        if name != "delay" or operation.noise is not None:
            operations.append(operation)
    return operations


def ideal_transfers(circuit: QuantumCircuit, values: np.ndarray) -> list[np.ndarray]:
    """Each gate's (rows or 1, 4ᵏ, 4ᵏ) transfer matrices, at (rows, parameters) values."""
    expressions: list[ParameterExpression] = []
    steps = [_step(operation, True, expressions) for operation in noisy_operations(circuit, Channels())]
    angles = Angles(expressions, circuit.parameters)(values)
    return [step.matrices(angles, True) for step in steps]


def split(
    operations: list[Operation], measured: Qubits, parameters: Sequence[Any], mixed: bool = False
) -> tuple[list[Part], Angles]:
    """The parts that can affect the `measured` qubits, and the angles that their steps refer to.

    A part is mixed if it has noise, or if `mixed` is given.
    """
    expressions: list[ParameterExpression] = []
    return _parts(operations, measured, mixed, expressions), Angles(expressions, parameters)


def split_by_qubit(
    operations: list[Operation], measured: Qubits, parameters: Sequence[Any]
) -> tuple[list[Part], Angles]:
    """The light cone of each `measured` qubit as a part of its own. These overlap."""
    expressions: list[ParameterExpression] = []
    parts = [part for qubit in measured for part in _parts(operations, (qubit,), False, expressions)]
    return parts, Angles(expressions, parameters)


def _parts(
    operations: list[Operation], measured: Qubits, mixed: bool, expressions: list[ParameterExpression]
) -> list[Part]:
    kept, cone = backward_cone(operations, measured)
    graph = qubit_graph(max(cone) + 1, (operation.qubits for operation in kept))
    components = sorted(tuple(sorted(qubits)) for qubits in rx.connected_components(graph) if qubits <= cone)
    members: dict[int, list[Operation]] = {}
    for qubits in components:
        members.update(dict.fromkeys(qubits, []))  # noqa: RUF024 - one list for the whole part
    for operation in kept:
        members[operation.qubits[0]].append(operation)

    parts = []
    for qubits in components:
        own = members[qubits[0]]
        noisy = mixed or any(operation.noise is not None for operation in own)
        parts.append(Part(qubits, noisy, _grouped(_steps(own, noisy, expressions))))
    return parts


def _grouped(steps: list[Step]) -> list[tuple[Qubits, list[Step]]]:
    """Detuning differs between shots, so it cannot be multiplied into a group, and opens a new one."""
    if not any(step.detuning for step in steps):
        return group(steps, 2)
    groups: list[tuple[Qubits, list[Step]]] = []
    last: dict[int, int] = {}
    for step in steps:
        position, *others = {last.get(qubit) for qubit in step.qubits}
        if step.detuning or position is None or others:
            position = len(groups)
            groups.append((tuple(sorted(step.qubits)), []))
            last.update(dict.fromkeys(step.qubits, position))
        groups[position][1].append(step)
    return groups


def _steps(operations: list[Operation], mixed: bool, expressions: list[ParameterExpression]) -> list[Step]:
    """Fixed one-qubit gates are multiplied into the step before them, so that no row pays for them."""
    steps: list[Step] = []
    last: dict[int, int] = {}
    fixed: dict[int, list[np.ndarray]] = {}

    def absorb(qubit: int) -> None:
        if qubit not in fixed:
            return
        terms = reduce(np.dot, [own[0] for own in reversed(fixed.pop(qubit))])[None]
        if qubit in last:
            step = steps[last[qubit]]
            steps[last[qubit]] = step._replace(terms=_then(step.terms, step.qubits, terms, (qubit,)))
        else:
            steps.append(Step((qubit,), terms))

    for operation in operations:
        step = _step(operation, mixed, expressions)
        if len(step.qubits) == 1 and not (step.columns or step.detuning):
            fixed.setdefault(step.qubits[0], []).append(step.terms)
            continue
        for qubit in step.qubits:
            absorb(qubit)
        last.update(dict.fromkeys(step.qubits, len(steps)))
        steps.append(step)
    for qubit in list(fixed):
        absorb(qubit)
    return steps


def _step(operation: Operation, mixed: bool, expressions: list[ParameterExpression]) -> Step:
    qubits, name, parameters, noise, unitary, detuning = operation
    if name is not None:
        free = [value for value in parameters if isinstance(value, ParameterExpression) and value.parameters]
        pattern = tuple(None if getattr(value, "parameters", None) else float(value) for value in parameters)
        columns = tuple(range(len(expressions), len(expressions) + len(free)))
        expressions.extend(free)
        step = Step(qubits, *_series(name, pattern, mixed), columns)
    elif unitary is not None:
        step = Step(qubits, (transfer.of_unitaries(unitary) if mixed else unitary)[None])
    else:
        step = Step(qubits, np.eye((4 if mixed else 2) ** len(qubits))[None], detuning=detuning)
    terms = step.terms if noise is None else noise @ step.terms
    if qubits[0] > qubits[-1]:
        digits = terms.reshape(-1, *[4 if mixed else 2] * 4)
        qubits, terms = qubits[::-1], digits.transpose(0, 2, 1, 4, 3).reshape(terms.shape)
    return Step(qubits, terms, *step[2:])


@lru_cache(maxsize=4096)
def _series(name: str, pattern: tuple[float | None, ...], mixed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The terms and frequencies of a gate in the angles that `pattern` leaves as None."""
    terms, frequencies = _fourier_series(name, mixed)
    free = np.array([value is None for value in pattern], dtype=bool)
    terms = terms * np.exp(1j * frequencies @ [value or 0.0 for value in pattern])[:, None, None]
    if not free.any():
        terms = terms.sum(axis=0, keepdims=True)
        terms = terms.real if mixed else terms
    return terms, frequencies[:, free]


@cache
def _fourier_series(name: str, mixed: bool) -> tuple[np.ndarray, np.ndarray]:
    """In each angle a, a standard gate holds only exp(ika/2) with |k| ≤ 2, so a few samples fix it."""
    gate = STANDARD_GATES[name]
    count, points = len(gate.params), 9 if mixed else 5
    grid = 4 * np.pi * np.arange(points) / points
    samples = np.array([gate.base_class(*angles).to_matrix() for angles in product(grid, repeat=count)])
    samples = transfer.of_unitaries(samples) if mixed else samples
    spectrum = np.fft.fftn(samples.reshape(*[points] * count, -1), axes=range(count), norm="forward")
    terms = spectrum.reshape(samples.shape)
    frequencies = np.array(list(product(np.fft.fftfreq(points, 2 / points), repeat=count)))
    present = np.abs(terms).max(axis=(1, 2)) > 1e-12
    return terms[present], frequencies[present]
