"""The statistics of a charge T after a noisy circuit, from its characteristic function ⟨exp(iφT)⟩.

A symmetric gate leaves exp(iφT) as it is. So, carried backwards through the circuit, that operator changes
only by the noise, and stays a matrix product of small bond however entangled the state has become.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from qiskit_symorg.core.plan import PAULI_AXES
from qiskit_symorg.core.readings import bloch_vectors, sphere_grid
from qiskit_symorg.simulation.prediction.mpo import MIXED_STATE, PAULIS, Heisenberg, MatrixProduct
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe
from qiskit_symorg.symmetries.counting import ZSum

LARGEST_BOND = 32
"""A gate then takes about 3 ms for each operator."""
_MOST_FIRST_SECONDS = 60
"""For the first two bonds of one distribution, without which it has no error estimate."""
_TRUSTED_BOND = 16
"""Below this, three bonds in a row can agree by chance, several times closer than with the truth."""
_UNNOTICED_SECONDS = 0.1
_SMALL_ANGLE, SMALL_ANGLE_ERROR = 0.005, 1e-4
"""φ × the largest term of T, for its variance; and ten times the share that higher cumulants then add."""
_ROWS_AT_A_TIME = 64
"""One site of them is 4 MB at the largest bond."""

# σ_a σ_b = Σ_c _PRODUCTS[a, c, b] σ_c, for a among X, Y and Z.
_PRODUCTS = np.einsum("cij,ajk,bki->acb", PAULIS, PAULIS[1:], PAULIS) / 2


class Effort(NamedTuple):
    """A bond is doubled until the error is below `tolerance`, or about `seconds` of one core are spent.

    The seconds are counted from the gates and bonds, so that a result does not depend on the machine.
    """

    tolerance: float
    seconds: float


class Truncated(NamedTuple):
    """A `value`, and a complex `error` of the same shape, which is estimated by halving the bond.

    The value may be off by about Re(z × error), for any z of size 1.
    """

    value: np.ndarray
    error: np.ndarray


def populations(
    circuit: Heisenberg, states: MatrixProduct, sites: Sequence[int], rule: CountingRule, effort: Effort
) -> Truncated | None:
    """(states, sectors), from q(k) = Σ_j exp(−iφ_j k) ⟨exp(iφ_j K)⟩ / M at φ_j = 2πj/M, for the tally K.

    `sites` holds the place of each measured qubit. `None` if the work is out of reach.
    """
    period, terms, width = _period(rule), rule.tally.as_sum(), len(states.tensors)
    # The phase 0 gives 1, and those past π give the conjugates of these.
    phases = 2 * np.pi * np.arange(1, period // 2 + 1) / period
    if rule.axis == "sphere":
        angles, shares = sphere_grid(len(rule.tally.qubits))
    else:
        angles, shares = PAULI_AXES[["xyz".index(rule.axis)]], np.ones(1)
    axes, first, count = bloch_vectors(angles), rule.tally.memory, len(angles) * len(phases)
    if count * (_seconds(circuit, first) + _seconds(circuit, 2 * first)) > _MOST_FIRST_SECONDS:
        return None

    def characteristic(rows: np.ndarray, bond: int) -> np.ndarray:
        axis, phase = np.divmod(rows, len(phases))
        each = np.repeat(axes[axis, None], len(sites), axis=1)
        return circuit(_exponential(terms, phases[phase], each, sites, width, bond), bond).dot(states)

    def by_sector(values: np.ndarray, at_zero: float) -> np.ndarray:
        mean = np.tensordot(shares, values.reshape(len(shares), len(phases), values.shape[1]), axes=1)
        twice = np.where(2 * np.arange(1, len(phases) + 1) == period, 1, 2)[:, None]
        spectrum = np.vstack([np.full(mean.shape[1], at_zero), twice * mean])
        return (rule.matrix[:, :period] @ np.fft.fft(spectrum, period, axis=0, norm="forward")).T

    value, error = _converged(characteristic, count, circuit, first, effort)
    return Truncated(by_sector(value, 1).real, by_sector(error, 0))


def _period(rule: CountingRule) -> int:
    """The least M for which k mod M fixes the sector. A circuit that keeps parity keeps only exp(iπK)."""
    marks = np.sqrt(np.arange(1, rule.matrix.shape[0] + 1)) @ rule.matrix
    returns = (shift for shift in np.flatnonzero(marks == marks[0])[1:] if shift > 1)
    return next((int(shift) for shift in returns if (marks[shift:] == marks[:-shift]).all()), len(marks))


def breaking(
    circuit: Heisenberg,
    prepared: np.ndarray,
    starts: Sequence[int],
    sites: Sequence[int],
    probe: ChargeProbe,
    effort: Effort,
) -> Truncated:
    """(2,): B = Var Δ / (2 Var t) and the mean of Δ / Var t, for Δ = t_out − t_in over all probes.

    Both follow from ln ⟨exp(iφΔ)⟩ = iφ ⟨Δ⟩ − φ² Var Δ / 2 + …, at one small φ.

    Args:
        prepared: (sites, 2, 4): each one's Tr(Pρ), as the device prepares a 0 and a 1.
        starts: The place of each qubit before the circuit.
        sites: The same after it.
    """
    width, axes = len(prepared), bloch_vectors(probe.axes)
    phase = np.array([_SMALL_ANGLE / max(map(abs, probe.terms.values()))])
    # The mean of exp(−iφ t_in) ρ_in is exp(−iφT) / 2ⁿ, with each qubit read and then prepared as it was read.
    signs = np.zeros((width, 2, 4))
    signs[..., 0], signs[starts, :, 1:] = 0.5, np.stack([axes, -axes], axis=1) / 2
    preparing = prepared.swapaxes(1, 2) @ signs
    before = _exponential(probe.terms, -phase, axes[None], starts, width, LARGEST_BOND).transform(preparing)

    def cumulants(_: np.ndarray, bond: int) -> np.ndarray:
        after = circuit(_exponential(probe.terms, phase, axes[None], sites, width, bond), bond)
        logarithm = np.log(after.dot(before)[0]) / probe.variance
        return np.stack([-logarithm.real / phase**2, logarithm.imag / phase], axis=1)

    # One operator is cheap, so it starts at a bond that holds T itself whatever its terms.
    value, error = _converged(cumulants, 1, circuit, 4, effort)
    return Truncated(value[0], error[0])


def _converged(
    evaluate: Callable[[np.ndarray, int], np.ndarray],
    count: int,
    circuit: Heisenberg,
    bond: int,
    effort: Effort,
) -> Truncated:
    """(count, outputs): `evaluate(rows, bond)`, with the bond doubled for the rows whose error is largest.

    A row's error is its change on the last doubling, or half of the change before if that is more.
    """

    def in_parts(rows: np.ndarray, bond: int) -> np.ndarray:
        return np.vstack(
            [evaluate(part, bond) for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_A_TIME))]
        )

    rows = np.arange(count)
    value, seconds = in_parts(rows, bond), effort.seconds - count * _seconds(circuit, bond)
    change, error = np.zeros((2, *value.shape), value.dtype)
    while len(rows):
        bond *= 2
        finer, earlier = in_parts(rows, bond), change[rows] / 2
        change[rows], value[rows] = finer - value[rows], finer
        error[rows] = np.where(abs(change[rows]) > abs(earlier), change[rows], earlier)
        doubt = abs(error[rows]).max(axis=1)
        if bond < _TRUSTED_BOND:
            # Only rows that are negligible may stop here, and only if that saves time.
            quick = len(rows) * _seconds(circuit, 2 * bond) < _UNNOTICED_SECONDS
            doubt = np.maximum(doubt, abs(finer).max(axis=1) / 10) + quick
        seconds -= len(rows) * _seconds(circuit, bond)
        affordable = max(int(seconds / _seconds(circuit, 2 * bond)), 0) * (bond < LARGEST_BOND)
        rows = rows[np.argsort(-doubt)[: min(np.count_nonzero(doubt > effort.tolerance), affordable)]]
    return Truncated(value, error)


def _seconds(circuit: Heisenberg, bond: int) -> float:
    """For one operator, as timed on 100 qubits by benchmarks/prediction.py."""
    return (len(circuit.gates) + 1) * (10 + 3 * bond**2) * 1e-6


def _exponential(
    terms: ZSum, phases: np.ndarray, axes: np.ndarray, sites: Sequence[int], width: int, bond: int
) -> MatrixProduct:
    """exp(iφT) for each of (rows,) `phases`, where T = Σ_S c_S Π_{q∈S} n_q·σ_q.

    Args:
        terms: The c_S. Each factor exp(iφcP) is cos φc + iP sin φc.
        axes: (rows, qubits, 3): the unit vectors n_q.
        sites: The place of each qubit among the `width` of the line.
    """
    factors = [np.tile(MIXED_STATE + 0j, (len(phases), 1))] * width
    for qubit, site in enumerate(sites):
        angles = phases[:, None] * terms.get(frozenset([qubit]), 0.0)
        factors[site] = np.hstack([np.cos(angles), 1j * np.sin(angles) * axes[:, qubit]])
    factors[0] = factors[0] * np.exp(1j * phases[:, None] * terms.get(frozenset(), 0.0))
    operator = MatrixProduct(factors)
    for qubits, coefficient in terms.items():
        if len(qubits) > 1:
            letters = {sites[qubit]: np.tensordot(axes[:, qubit], _PRODUCTS, 1) for qubit in qubits}
            letters[min(letters)] *= 1j * np.sin(phases * coefficient)[:, None, None]
            operator.add_multiple(np.cos(phases * coefficient), letters, bond)
    return operator
