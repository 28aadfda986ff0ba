"""Populations from counting: P(Σ_q w_q x_q = k) is the inverse Fourier transform of E Π_q exp(−iω w_q x_q).

Readout mitigation turns each bit x_q into a signed mixture of 0 and 1 (Bravyi et al., Phys. Rev. A 103,
042605 (2021)). That changes one factor at a time, so no 2ⁿ-sized object is needed.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from qiskit_symorg.core.plan import pack_bits, unpack_bits
from qiskit_symorg.core.progress import progress
from qiskit_symorg.estimation.batched_shots import BatchedShots
from qiskit_symorg.estimation.checks import pair_p_values
from qiskit_symorg.estimation.correlations import PairCorrection, with_pairs_cancelled
from qiskit_symorg.estimation.paulis import walsh
from qiskit_symorg.estimation.readout import LOG_LARGEST_GAIN, Readout
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.counting import Tally

_MODES_AT_ONCE = 64
"""With the chunks of shots, this keeps the tables of factors in the processor's cache."""
WIDEST_FOR_ALL_STRINGS = 12
"""Up to here, the 2ⁿ factors of twirled readout are fewer than the shots."""
_MOST_KINDS_OF_QUBIT = 4
"""The work of `PairCorrection` grows as the square of the number of distinct weights in a charge."""


def count_distributions(shots: BatchedShots, tally: Tally, readout: Readout | None) -> np.ndarray:
    """(batches, steps, outcomes): unbiased probabilities of the outcomes, or those as read."""
    if readout is None:
        return shots.histogram(tally.outcomes(shots.packed), tally.size)
    batches = shots.shape[0]
    if readout.twirled and tally.num_qubits <= WIDEST_FOR_ALL_STRINGS:
        return _by_strings(shots, tally, readout)
    z_values = readout.batch_z_values(batches)
    if not readout.twirled:
        return per_qubit_inverse(shots, tally, z_values)
    rates = readout.batch_pair_rates(batches)
    if tally.memory == 1 and len(set(tally.weights.values())) <= _MOST_KINDS_OF_QUBIT:
        return _by_modes(shots, tally, z_values, rates)
    # Each pair adds noise to the cancellation, so only neighbours and those that stand out take part.
    qubits = np.arange(tally.num_qubits)
    kept = (np.abs(qubits[:, None] - qubits) == 1) | (pair_p_values(readout, batches)[1] < 0.05)
    shots, z_values = with_pairs_cancelled(shots, z_values, rates.mean(axis=0) * kept)
    return per_qubit_inverse(shots, tally, z_values)


def per_qubit_inverse(shots: BatchedShots, tally: Tally, z_values: np.ndarray) -> np.ndarray:
    """The same where qubits err independently, from the (batches, qubits, 2) value of each bit read."""
    return (_by_modes if tally.memory == 1 else _by_walking)(shots, tally, z_values)


def _by_strings(shots: BatchedShots, tally: Tally, readout: Readout) -> np.ndarray:
    """Divide the mean of every Z string by its own factor."""
    (batches, steps), qubits, size = shots.shape, np.arange(tally.num_qubits), 2**tally.num_qubits
    outcomes = tally.outcomes(pack_bits(np.arange(size)[:, None] >> qubits & 1))
    to_outcomes = csr_array((np.full(size, 1 / size), (outcomes, np.arange(size))), (tally.size, size))
    cells = shots.batch * size + shots.packed @ 256 ** np.arange(shots.packed.shape[1])
    factors, edges = readout.all_factors(batches), np.searchsorted(shots.step, np.arange(steps + 1))
    found = np.empty((batches, steps, tally.size))
    for step, own in enumerate(map(slice, edges, edges[1:])):
        chances = np.bincount(cells[own], shots.weight[own], batches * size).reshape(batches, size)
        found[:, step] = (to_outcomes @ walsh(factors.undo(walsh(chances))).T).T
    return found


def _by_modes(
    shots: BatchedShots, tally: Tally, z_values: np.ndarray, pair_rates: np.ndarray | None = None
) -> np.ndarray:
    """For a weighted count of ones, whose characteristic function has one factor for each qubit."""
    chance_of_one = (1 - z_values) / 2
    weights = np.array([tally.weights.get(frozenset([qubit]), 0) for qubit in range(tally.num_qubits)])
    if pair_rates is not None:
        # A bit's kind is its qubit's weight and the value that it read.
        levels = np.unique(weights[weights != 0])
        members = weights == levels[:, None]
        level = np.where(weights, np.searchsorted(levels, weights), len(levels)).astype(np.uint8)
        kinds = 2 * level + unpack_bits(shots.packed, len(weights))
        pairs = PairCorrection.of(shots, kinds, 2 * len(levels), pair_rates)
    frequencies, spectra, correction = np.fft.rfftfreq(tally.size), [], None
    for start in progress(range(0, len(frequencies), _MODES_AT_ONCE), "Mitigating readout"):
        turns = -2j * np.pi * frequencies[start : start + _MODES_AT_ONCE]
        factors = 1 + chance_of_one[..., None] * (np.exp(weights[:, None, None] * turns) - 1)
        # The gain of a typical shot. A cap on any mode leaks into all those that `deconvolve` reads.
        gains = np.log(np.abs(factors.mean(axis=0)).prod(axis=1) + np.finfo(float).tiny).sum(axis=0) / 2
        factors *= np.exp(np.minimum(LOG_LARGEST_GAIN - gains, 0) / len(weights))
        if pair_rates is not None:
            usual = np.tensordot(members, factors.mean(axis=0), axes=1)
            correction = partial(pairs.factors, (usual[:, ::-1] / usual - 1).reshape(-1, len(turns)))
        spectra.append(shots.mean_products(factors, correction) * np.exp(-tally.lower_bound * turns))
    return np.fft.irfft(np.concatenate(spectra, axis=-1), tally.size)


def _by_walking(shots: BatchedShots, tally: Tally, z_values: np.ndarray) -> np.ndarray:
    """By a transfer matrix along the qubits, for terms on several qubits, which do not factor."""
    means, chance_of_one = np.zeros((*shots.shape, tally.size)), (1 - z_values.astype(np.float32)) / 2
    # The walk makes a call for each state of the memory, so it pays to go beyond the cache.
    entries = max(tally.size // 2, tally.entries // 32)
    for batch in progress(range(len(means)), "Mitigating readout"):
        for chunk in shots.chunks(batch, entries):
            bits = unpack_bits(shots.packed[chunk], tally.num_qubits)
            ones = np.take_along_axis(chance_of_one[batch], bits.T, axis=1)
            walked = tally.walk(np.ones(len(chunk), np.float32), partial(_mixed, ones))
            means[batch] += shots.by_step(chunk, walked.T)
    return means


def _mixed(ones: np.ndarray, qubit: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    one = values * ones[qubit]
    return values - one, one


def apply_rule(rule: CountingRule, distributions: np.ndarray) -> np.ndarray:
    """(…, sectors) populations from (…, outcomes) probabilities."""
    flat = distributions.reshape(-1, distributions.shape[-1])
    return (rule.matrix @ flat.T).T.reshape(*distributions.shape[:-1], -1)
