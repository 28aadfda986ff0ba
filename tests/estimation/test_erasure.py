"""The bounds on erased detail hold for any distribution, and the readout's inverse follows a drift."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

import qiskit_symorg as so
from benchmarks._charges import dipole, walls
from qiskit_symorg.estimation.deconvolution import charge_blur, uniform_blur
from qiskit_symorg.estimation.erasure import erasure
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.index.statistics import Sampled

BLURS = [
    *(charge_blur(group.counting_rule, 1e5) for group in (so.U1(40), so.SU2(41), walls(30), dipole(14))),
    uniform_blur(3, 1e5),
]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from(BLURS), st.sampled_from([0.003, 0.1, 10]), st.integers(1, 4), st.integers(0, 99))
def test_bounds_hold_for_spikes_and_combs(blur, evenness, period, seed):
    rng, sectors = np.random.default_rng(seed), len(blur.places)
    truth = np.zeros((1, sectors))
    truth[0, ::period] = rng.dirichlet(np.full(len(truth[0, ::period]), evenness))
    white = np.fft.rfft(rng.normal(0, (4000 * blur.length) ** -0.5, (50, 1, blur.length)))
    noise = np.fft.irfft(white * np.exp(blur.damping), blur.length)[..., blur.places]
    # The value is the truth, so the bounds' means must hold with no allowance for noise.
    found = erasure(Sampled(truth, truth + np.r_[noise, -noise]), blur(truth), blur, 1 / 4000)
    assert np.all(found.floors.value <= truth + 1e-6) and np.all(truth <= found.ceilings.value + 1e-6)
    assert found.least_entropy.mean() - 1e-6 <= entropy(truth[0]) <= found.most_entropy.mean() + 1e-6
    assert blur(truth).sum() == pytest.approx(1) and blur(truth).min() > -1e-9


def test_each_block_of_time_gets_the_inverse_of_its_own_error_rate():
    rates = np.repeat([0.02, 0.02, 0.1, 0.02], 4000)
    flips = (np.random.default_rng(0).random((len(rates), 50)) < rates[:, None]).astype(np.uint8)
    inverses = Readout((flips,)).batch_z_values(4)[..., 0].mean(axis=1)
    # A first-order expansion about the mean rate would be 2% low in the burst.
    assert inverses == pytest.approx(1 / (1 - 2 * rates[::4000]), rel=0.004)
