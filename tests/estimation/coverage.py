"""How often a sound 95% interval must hold the truth."""

from scipy.stats import binom


def fewest_covered(trials, checks=1):
    """What any of a test's `checks` falls short of less than once in 100. For one: 53 of 60, 89 of 100.

    A mean of shares between 0 and 1 scatters less than a count, so the bound serves for those too.
    """
    return binom.ppf(0.01 / checks, trials, 0.95)
