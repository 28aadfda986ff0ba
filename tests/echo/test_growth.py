import numpy as np
import pytest

from qiskit_symorg import Estimate
from qiskit_symorg.echo.growth import fit_growth

TIMES = np.linspace(0, 10, 21)


def measured(curve, seed, noise=0.002):
    return Estimate.normal(curve + np.random.default_rng(seed).normal(0, noise, len(curve)), noise)


def test_the_intervals_of_an_exponential_cover_its_rate_and_scrambling_time():
    fits = [
        fit_growth(TIMES, measured(np.minimum(np.exp(0.8 * (TIMES - 7)), 1), seed)) for seed in range(200)
    ]
    fits = [fit for fit in fits if fit.rate is not None]
    assert len(fits) >= 190
    # A coverage of 95% falls below 90% in 200 trials less than once in 500.
    assert np.mean([fit.rate.covers(0.8) for fit in fits]) >= 0.9
    assert np.mean([fit.scrambling_time.covers(7) for fit in fits]) >= 0.9


@pytest.mark.parametrize("noise", [0.002, 0.02])
@pytest.mark.parametrize("power", [1, 2, 4])
def test_a_power_of_time_does_not_pass_as_exponential(power, noise):
    fits = [fit_growth(TIMES, measured((TIMES / 10) ** power, seed, noise)) for seed in range(100)]
    assert sum(fit.rate is not None for fit in fits) <= 3


@pytest.mark.parametrize(
    ("curve", "reason"),
    [(0 * TIMES, "the data have 0"), (0 * TIMES + 0.2, "factor of e"), (np.nan * TIMES, "the data have 0")],
)
def test_no_growth_gives_a_reason(curve, reason):
    growth = fit_growth(TIMES, measured(curve, 0))
    assert (growth.rate, growth.scrambling_time) == (None, None)
    assert reason in repr(growth)
