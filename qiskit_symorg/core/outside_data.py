"""Checks on shots that were taken elsewhere, and their conversion to `Readings`."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.plan import pack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.seeds import stream

MAX_SHOTS_PER_STEP = 100_000_000
_AXIS_OF = dict(zip("IXYZ", np.eye(4)[:, 1:], strict=True))
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_UNLIKELY = 6.0
"""Standard errors by which axes may depart from a uniform draw."""


def checked_integers(name: str, values: Any, allowed: range, layout: str) -> np.ndarray:
    """An array with the axes that `layout` lists, the first of them steps, and only `allowed` entries."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be a rectangular array ({layout}), but its rows differ.") from None
    if array.ndim != len(layout.split(",")) or not array.size:
        raise InputError(f"{name} must have the shape ({layout}), but has {array.shape}.")
    wrong = ~np.isin(array, allowed)
    if wrong.any():
        step, basis, *_ = position = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"{name} holds {array[position]} at step {step}, basis {basis}. "
            f"Give only {' or '.join(map(str, allowed))}."
        )
    return array.astype(np.uint8)


def axes_of_unitaries(unitaries: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The Bloch vector that reads 0 after each one-qubit unitary."""
    matrices = finite_array("unitaries", unitaries, complex)
    if matrices.shape != (*shape, 2, 2):
        raise InputError(
            f"unitaries has the shape {matrices.shape}, but bits calls for {(*shape, 2, 2)}: "
            "(steps, settings, qubits, 2, 2)."
        )
    gaps = np.abs(matrices @ matrices.conj().swapaxes(-1, -2) - np.eye(2)).max(axis=(-1, -2))
    if gaps.max() > 1e-3:
        step, basis, qubit = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(f"unitaries is not unitary at step {step}, basis {basis}, qubit {qubit}.")
    rows = matrices[..., 0, :]
    return np.einsum("...i,pij,...j->...p", rows, _PAULIS, rows.conj()).real.round(12)


def randomised_readings(step: int, axes: np.ndarray, counts: np.ndarray, bits: np.ndarray) -> Readings:
    """Readings for bases said to be random. Pauli bases that evidently are not become a fixed design."""
    readings = Readings(axes, counts, pack_bits(bits), random=True)
    uniform = _looks_uniform(axes)
    if not np.allclose(np.abs(axes).max(axis=-1), 1, atol=1e-6):
        if not uniform:
            raise InputError(
                f"The bases of step {step} are not drawn uniformly and independently for each qubit, as "
                "classical shadows need. Give Haar-random, Clifford or Pauli rotations."
            )
        return readings
    distinct, repeats = np.unique(np.abs(axes).argmax(axis=-1), axis=0, return_counts=True)
    every_basis_alike = len(distinct) == 3 ** axes.shape[1] and repeats.min() == repeats.max()
    if uniform and not every_basis_alike:
        return readings
    return merge_equal_bases(Readings(axes.round(), counts, readings.packed))


def merge_equal_bases(readings: Readings) -> Readings:
    """One setting for each distinct basis."""
    axes, which = np.unique(readings.axes, axis=0, return_inverse=True)
    of_shot = np.repeat(which, readings.counts)
    return Readings(axes, np.bincount(of_shot), readings.packed[np.argsort(of_shot, kind="stable")])


def _looks_uniform(axes: np.ndarray) -> bool:
    """Test the moments that the shadow inverse relies on, for each qubit and each neighbouring pair."""
    moments = (axes[..., :, None] * axes[..., None, :] - np.eye(3) / 3).reshape(*axes.shape[:2], 9)
    together = np.sum(moments[:, 1:] * moments[:, :-1], axis=-1)
    # For Pauli bases, whose scatter is the widest, both have a standard deviation of √2/3.
    limit = _UNLIKELY * np.sqrt(2 / 9 / len(axes))
    return all(np.abs(part.mean(axis=0)).max(initial=0) <= limit for part in (moments, together))


def pennylane_readings(step: int, bits: np.ndarray, recipes: np.ndarray) -> Readings:
    """PennyLane lists a basis for every shot. Shots that repeat one draw must stay together."""
    distinct, first, which = np.unique(recipes, axis=0, return_index=True, return_inverse=True)
    bases = 3.0 ** min(recipes.shape[1], 40)
    if len(distinct) < 0.6 * bases * -np.expm1(-len(recipes) / bases):
        order = np.argsort(first[which], kind="stable")
        bits, recipes = bits[order], recipes[order]
    starts = np.flatnonzero(np.r_[True, (recipes[1:] != recipes[:-1]).any(axis=1)])
    return randomised_readings(step, np.eye(3)[recipes[starts]], np.diff(np.r_[starts, len(bits)]), bits)


def counts_readings(step: int, bases: Any, num_qubits: int | None, random: bool) -> Readings:
    """Readings from `{Pauli label: {bit string: count}}`, with qubit 0 rightmost in both."""
    if not isinstance(bases, Mapping) or not bases:
        raise InputError(f"Step {step} must map at least one Pauli label to counts, but is {bases!r:.60}.")
    rng = stream(0, "counts", step)
    axes, shots = [], []
    room = MAX_SHOTS_PER_STEP
    for label, counts in bases.items():
        where = f"Step {step}, basis {label!r}"
        letters = str(label).strip().upper()
        if not re.fullmatch("[IXYZ]+", letters):
            raise InputError(f"{where}: a label has one of X, Y, Z or I for each qubit, such as 'ZZX'.")
        num_qubits = num_qubits or len(letters)
        if len(letters) != num_qubits:
            raise InputError(
                f"{where}: the label has {len(letters)} qubits, but earlier ones have {num_qubits}."
            )
        outcomes, repeats = _outcomes(where, counts, num_qubits, room)
        room -= repeats.sum()
        axes.append([_AXIS_OF[letter] for letter in reversed(letters)])
        # Counts list equal shots together; batches need them in a random order.
        shots.append(outcomes[rng.permutation(np.repeat(np.arange(len(repeats)), repeats))])
    if not random:
        return Readings(np.array(axes), np.array([len(part) for part in shots]), np.concatenate(shots))
    # Labels often come sorted, which would make the batches unlike each other.
    order = stream(0, "bases").permutation(len(shots))
    fixed = Readings(
        np.array(axes)[order],
        np.array([len(shots[i]) for i in order]),
        np.concatenate([shots[i] for i in order]),
    )
    return randomised_readings(step, fixed.axes, fixed.counts, fixed.bits)


def _outcomes(where: str, counts: Any, num_qubits: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    """The packed outcomes of one basis, and how often each occurred."""
    if not isinstance(counts, Mapping):
        raise InputError(f"{where}: counts must map bit strings to numbers, but are {counts!r:.60}.")
    size = (num_qubits + 7) // 8
    packed = bytearray()
    for key, count in counts.items():
        text = key.replace(" ", "") if isinstance(key, str) else ""
        binary = len(text) == num_qubits and not text.strip("01")
        if not binary and not (re.fullmatch("0x[0-9a-fA-F]+", text) and int(text, 16) < 2**num_qubits):
            raise InputError(f"{where}: the outcome {key!r} is not a string of {num_qubits} bits.")
        if isinstance(count, bool) or not isinstance(count, Real) or count < 0 or count % 1 != 0:
            raise InputError(f"{where}: the count of {key!r} is {count!r}. Give whole numbers of shots.")
        packed += int(text, 2 if binary else 16).to_bytes(size, "little")
    total = sum(counts.values())
    if total == 0:
        raise InputError(f"{where}: there are no shots. Leave the basis out.")
    if total > room:
        raise InputError(f"{where}: the step has more than {MAX_SHOTS_PER_STEP:,} shots, which is the limit.")
    return np.frombuffer(packed, np.uint8).reshape(-1, size), np.array(list(counts.values()), dtype=int)
