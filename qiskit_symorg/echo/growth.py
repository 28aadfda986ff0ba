"""A growth rate and scrambling time, where the data show exponential growth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.result import Block, Result, Row

_SATURATION = 0.5
_FEWEST_POINTS = 4
_LEAST_RISE = np.e
_LEAST_P_VALUE = 0.01
_LEAD_OVER_POWER_LAW = 4.0
"""In χ². Every local circuit starts as a power of time, which must not pass as chaos."""


@dataclass(frozen=True, repr=False)
class Growth(Result):
    """The fit C = exp(rate × (t − scrambling time)), or `None`s where it is not justified.

    Attributes:
        reason: What was fitted, or why nothing was.
        rate: In the inverse unit of the times.
        scrambling_time: Where the fitted curve reaches 1.
        window: The first and last time of the fit.
    """

    reason: str
    rate: Estimate | None = None
    scrambling_time: Estimate | None = None
    window: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "rate": self.rate and self.rate.to_dict(),
            "scrambling_time": self.scrambling_time and self.scrambling_time.to_dict(),
            "window": self.window and list(self.window),
            "reason": self.reason,
        }

    def _frame_rows(self) -> Iterator[Row]:
        yield {"quantity": "growth_rate", "value": self.rate}
        yield {"quantity": "scrambling_time", "value": self.scrambling_time}

    def _blocks(self) -> Iterator[Block]:
        fit = f"Growth rate {self.rate!r}, scrambling time {self.scrambling_time!r}. " * bool(self.rate)
        yield fit + self.reason


def fit_growth(times: np.ndarray, spread: Estimate) -> Growth:
    """Fit the last unbroken run of steps in which C stands clear of 0 and has not begun to saturate."""
    sigma = (spread.high - spread.low) / (2 * Z_95)
    saturated = np.flatnonzero(~(spread.value <= _SATURATION))
    stop = saturated[0] if len(saturated) else len(times)
    unclear = np.flatnonzero(spread.value[:stop] <= 3 * sigma[:stop])
    window = slice(unclear[-1] + 1 if len(unclear) else 0, stop)
    time, value = times[window], spread.value[window]
    if len(time) < _FEWEST_POINTS:
        return Growth(
            f"No growth rate: a fit needs {_FEWEST_POINTS} steps in a row where 1 − F is clear of its noise "
            f"and below {_SATURATION}, and the data have {len(time)}."
        )

    logs, errors = np.log(value), sigma[window] / value
    (rate, intercept), covariance, misfit = _line(time, logs, errors)
    origin = 0.0 if time[0] > 0 else 2 * time[0] - time[1]
    span = f"from t = {time[0]:.4g} to {time[-1]:.4g}"
    if rate * (time[-1] - time[0]) < np.log(_LEAST_RISE):
        return Growth(f"No growth rate: 1 − F rises by less than a factor of e {span}.")
    if chdtrc(len(time) - 2, misfit) < _LEAST_P_VALUE:
        return Growth(f"No growth rate: 1 − F does not follow an exponential {span}.")
    if _line(np.log(time - origin), logs, errors)[2] < misfit + _LEAD_OVER_POWER_LAW:
        return Growth(f"No growth rate: a power of time fits 1 − F as well as an exponential {span}.")
    gradient = np.array([intercept / rate**2, -1 / rate])
    return Growth(
        f"1 − F grows exponentially {span}.",
        Estimate.normal(rate, np.sqrt(covariance[0, 0])),
        Estimate.normal(-intercept / rate, np.sqrt(gradient @ covariance @ gradient)),
        (float(time[0]), float(time[-1])),
    )


def _line(x: np.ndarray, y: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The slope and intercept, their covariance, and χ²."""
    fit, covariance = np.polyfit(x, y, 1, w=1 / errors, cov="unscaled")
    return fit, covariance, float(np.sum(((np.polyval(fit, x) - y) / errors) ** 2))
