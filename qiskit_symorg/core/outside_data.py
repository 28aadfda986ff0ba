"""Checks on shots that were taken elsewhere, and their conversion to `Readings`."""

import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.plan import pack_bits, unpack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.seeds import stream

MAX_SHOTS_PER_STEP = 100_000_000
"""Counts are expanded into single shots and shuffled, which takes a few GB at this size."""
_FEWEST_CALIBRATION_SHOTS = 8
"""Two for each of the fewest batches."""
_AXIS_OF = dict(zip("IXYZ", np.eye(4)[:, 1:], strict=True))
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_UNLIKELY = 6.0
"""Standard errors by which axes may depart from a uniform draw: a chance of 2 × 10⁻⁹ in each test."""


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
    if gaps.max() > 1e-3:  # allows for entries that were saved with four decimals
        step, basis, qubit = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(f"unitaries is not unitary at step {step}, basis {basis}, qubit {qubit}.")
    rows = matrices[..., 0, :]
    return np.einsum("...i,pij,...j->...p", rows, _PAULIS, rows.conj()).real.round(12)


def randomised_readings(step: int, axes: np.ndarray, counts: np.ndarray, bits: np.ndarray) -> Readings:
    """Readings in random bases. Pauli bases count as fixed if not uniform, or if all 3ⁿ occur equally."""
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
    # Arrays made from counts list equal shots together; batches need them in a random order.
    order = np.lexsort(
        (stream(0, "order", step).random(len(bits)), np.repeat(np.arange(len(counts)), counts))
    )
    return merge_equal_bases(Readings(axes.round(), counts, readings.packed[order]))


def merge_equal_bases(readings: Readings) -> Readings:
    """One setting for each distinct basis, whose shots stay in order of time."""
    axes, which = np.unique(readings.axes, axis=0, return_inverse=True)
    of_shot = np.repeat(which, readings.counts)
    time = np.concatenate([np.arange(count) / max(count, 1) for count in readings.counts])
    return Readings(axes, np.bincount(of_shot), readings.packed[np.lexsort((time, of_shot))])


def _looks_uniform(axes: np.ndarray) -> bool:
    """Test E[n nᵀ] = I/3 for each qubit's axis n, and that neighbours' n nᵀ are uncorrelated.

    Classical shadows invert the measurement on these assumptions. `axes` is (settings, qubits, 3).
    """
    moments = (axes[..., :, None] * axes[..., None, :] - np.eye(3) / 3).reshape(*axes.shape[:2], 9)
    together = np.sum(moments[:, 1:] * moments[:, :-1], axis=-1)
    # For Pauli bases, whose scatter is the widest, both have a standard deviation of √2/3.
    limit = _UNLIKELY * np.sqrt(2 / 9 / len(axes))
    return all(np.abs(part.mean(axis=0)).max(initial=0) <= limit for part in (moments, together))


def pennylane_readings(step: int, bits: np.ndarray, recipes: np.ndarray) -> Readings:
    """Group PennyLane's shots, which each list their basis, into settings.

    N independent draws from B bases give B (1 − exp(−N/B)) distinct ones on average. Far fewer show that
    each draw was measured several times, and the shots of one draw are then one setting.
    """
    distinct, first, which = np.unique(recipes, axis=0, return_index=True, return_inverse=True)
    bases = 3.0 ** min(recipes.shape[1], 40)  # more would only overflow
    # Two shots a draw give about half as many distinct bases.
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
    # Labels often come sorted, which would make the batches of random bases unlike each other.
    order = stream(0, "bases").permutation(len(shots)) if random else np.arange(len(shots))
    parts = [shots[i] for i in order]
    fixed = Readings(np.array(axes)[order], np.array([len(part) for part in parts]), np.concatenate(parts))
    return randomised_readings(step, fixed.axes, fixed.counts, fixed.bits) if random else fixed


def calibration_shots(calibration: Any, num_qubits: int, twirled: bool) -> tuple[np.ndarray, ...]:
    """`ShotData.calibration` from `{prepared bit string: counts}`, or from those of zeros and of ones."""
    zeros, ones = "0" * num_qubits, "1" * num_qubits
    if isinstance(calibration, list | tuple) and len(calibration) == 2:
        calibration = dict(zip((zeros, ones), calibration, strict=True))
    form = f"Give {{{zeros!r}: counts, {ones!r}: counts}}, by the bit string that was prepared."
    if not isinstance(calibration, Mapping) or not calibration:
        raise InputError(f"calibration is {calibration!r:.60}. {form}")
    found, rng = {}, stream(0, "calibration")
    for key, counts in calibration.items():
        prepared, where = _outcome(key, num_qubits), f"The calibration of {key!r}"
        if not 0 <= prepared < 2**num_qubits or prepared in found or not isinstance(counts, Mapping):
            raise InputError(
                f"{where} does not give the counts of a new state of {num_qubits} qubits. {form}"
            )
        outcomes, repeats = _outcomes(where, counts, num_qubits, MAX_SHOTS_PER_STEP)
        order = np.lexsort(outcomes.T)  # so that the order and spelling of the keys make no difference
        found[prepared] = unpack_bits(np.repeat(outcomes[order], repeats[order], axis=0), num_qubits)
    wrong = {x: found[x] ^ np.array([x >> q & 1 for q in range(num_qubits)], np.uint8) for x in sorted(found)}
    if not twirled and list(wrong) != [0, 2**num_qubits - 1]:
        raise InputError(
            f"Untwirled readout is calibrated by all zeros and all ones, and no other states. {form}"
        )
    if (share := np.mean([bits.mean() for bits in wrong.values()])) > 0.5:
        raise InputError(
            f"In the calibration, {share:.0%} of the bits are wrong. Are its states swapped? {form}"
        )
    parts = [np.concatenate(list(wrong.values()))] if twirled else [found[x] for x in wrong]
    if (fewest := min(map(len, parts))) < _FEWEST_CALIBRATION_SHOTS:
        raise InputError(
            f"The calibration has {fewest} shots of a state; error bars need {_FEWEST_CALIBRATION_SHOTS}."
        )
    return tuple(rng.permutation(bits) for bits in parts)


def _outcome(key: Any, num_qubits: int) -> int:
    """The number whose bit q is qubit q, from 3, "0 11", "0b11" or "0x3"; −1 for anything else."""
    if isinstance(key, Integral) and not isinstance(key, bool):
        return int(key)
    text = key.replace(" ", "").lower() if isinstance(key, str) else ""
    if len(text) == num_qubits and not text.strip("01"):
        return int(text, 2)
    return int(text, 0) if re.fullmatch("0x[0-9a-f]+|0b[01]+", text) else -1


def _outcomes(where: str, counts: Any, num_qubits: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    """The packed outcomes of one basis, and how often each occurred."""
    if not isinstance(counts, Mapping):
        raise InputError(f"{where}: counts must map bit strings to numbers, but are {counts!r:.60}.")
    size = (num_qubits + 7) // 8
    packed = bytearray()
    for key, count in counts.items():
        outcome = _outcome(key, num_qubits)
        if not 0 <= outcome < 2**num_qubits:
            raise InputError(
                f"{where}: the outcome {key!r} is not a string of {num_qubits} bits, nor the number of one."
            )
        if isinstance(count, bool) or not isinstance(count, Real) or count < 0 or count % 1 != 0:
            raise InputError(f"{where}: the count of {key!r} is {count!r}. Give whole numbers of shots.")
        packed += outcome.to_bytes(size, "little")
    total = sum(map(int, counts.values()))
    if total == 0:
        raise InputError(f"{where}: there are no shots. Leave the basis out.")
    if total > room:
        raise InputError(f"{where}: the step has more than {MAX_SHOTS_PER_STEP:,} shots, which is the limit.")
    return np.frombuffer(packed, np.uint8).reshape(-1, size), np.array(list(counts.values()), dtype=int)
