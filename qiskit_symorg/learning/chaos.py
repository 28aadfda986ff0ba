"""The chaos quantities of Choudhury, Dutta and Ray (arXiv:2011.07145), by their equation numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.result import Block, Result, Row, rows_of
from qiskit_symorg.core.text import Numbers

_STEADY_SHARE = 10
"""θ_ss is the mean over one part in this many of the path: enough updates to average out their jitter."""
_TOLERANCE = 1 / 20
"""A change runs from 5% to 95% of its size, as the rise time of a signal does."""
_JITTER = 4
"""Standard deviations. Steady jitter passes this once in 16,000 updates."""


@dataclass(frozen=True, eq=False, repr=False)
class Chaos(Result):
    """What the paper derives from a path of K weights. `None` marks what does not apply; `notes` says why.

    These describe how the weights travel to a steady state. They are neither the optimiser's Lyapunov
    exponents nor a measured OTOC.

    Attributes:
        times: The update numbers, or the times of `reduced_flow`.
        weights: (times, K): the circuit's weights, without a bias.
        encoder_eigenvalues: Of A_ijij (2.12), largest first.
        regime: "positive", "negative" or "complex", from those. Only the first is exponential.
        diffusion: (K, K): D (3.2), at the steady state or else at the last weights.
        metric: I + εD (3.1) there, with ε = 0.5 / λ_max(D).
        flow: (times, K): −(I − εD)∇f (4.1).
        arrival: The update at which the weights, or the loss, first came to where they end.
        action: (4.5), along the path up to there.
        action_complexity: The action over π (4.4).
        flow_complexity: (times,): (4.10); NaN from where it stops being finite.
        steady_state: θ_ss, the mean of the last tenth of the path.
        exponents: 1 / (θ_ss − θ_0) (4.20); NaN for a weight that did not move.
        generalisation_bound: The right-hand side of (4.22).
        weight_variance: Its left-hand side, the variance among the entries of θ_ss.
        log_complexity: (times,): ln C (4.23), with k = 1.
        log_entropy: (times,): ln |S| (4.26).
        entropy_sign: (times,): the sign of S.
        growth_rate: The slope of ln C from its rise to its saturation (4.27).
        scrambling_time: log₁₀ of the number of samples, over that (4.25).
        intervals: After a backend run, an `Estimate` with the shot noise of each quantity, by its name.
    """

    times: np.ndarray
    weights: np.ndarray
    encoder_eigenvalues: np.ndarray | None
    regime: str
    diffusion: np.ndarray | None = None
    metric: np.ndarray | None = None
    flow: np.ndarray | None = None
    arrival: int | None = None
    action: float | None = None
    action_complexity: float | None = None
    flow_complexity: np.ndarray | None = None
    steady_state: np.ndarray | None = None
    exponents: np.ndarray | None = None
    generalisation_bound: float | None = None
    weight_variance: float | None = None
    log_complexity: np.ndarray | None = None
    log_entropy: np.ndarray | None = None
    entropy_sign: np.ndarray | None = None
    growth_rate: float | None = None
    scrambling_time: float | None = None
    intervals: Mapping[str, Estimate] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def complexity(self) -> np.ndarray | None:
        """C (4.23), which is also −ln of `implied_otoc`; infinite where only `log_complexity` holds it."""
        return _exponential(self.log_complexity)

    @property
    def implied_otoc(self) -> np.ndarray | None:
        """exp(−C) (4.24)."""
        return _exponential(None if self.complexity is None else -self.complexity)

    @property
    def entropy(self) -> np.ndarray | None:
        """S = β dC/dt (4.26); infinite where only `log_entropy` holds it."""
        size = _exponential(self.log_entropy)
        return None if size is None else self.entropy_sign * size

    def estimate(self, name: str) -> Estimate | None:
        """The quantity of that name, with its interval if it has one."""
        if name == "implied_otoc" and (logarithm := self.intervals.get("log_complexity")):
            with np.errstate(over="ignore"):
                value, low, high = np.exp(-np.exp([logarithm.value, logarithm.high, logarithm.low]))
            return Estimate(value, (high - low) / (2 * Z_95), low, high)
        value = getattr(self, name)
        return self.intervals.get(name, None if value is None else Estimate.exact(value))

    def summary(self) -> Numbers:
        """The single numbers that apply, as a table."""
        spectrum, logarithm = self.encoder_eigenvalues, self.estimate("log_complexity")
        rows = [
            ("Regime (2.12)", self.regime),
            ("Largest encoder eigenvalue", None if spectrum is None else spectrum[0].real),
            ("Arrival, in updates", self.arrival),
            ("Action (4.5)", self.estimate("action")),
            ("Generalisation bound (4.22)", self.estimate("generalisation_bound")),
            ("Variance among the steady weights", self.estimate("weight_variance")),
            ("Final ln C (4.23)", logarithm and logarithm[-1]),
            ("Growth rate (4.27)", self.estimate("growth_rate")),
            ("Scrambling time (4.25)", self.estimate("scrambling_time")),
        ]
        return Numbers(("Quantity", "Value"), [row for row in rows if row[1] is not None])

    def to_dict(self) -> dict[str, Any]:
        """Every quantity, ready for JSON: `None` where not finite, and complex numbers as their parts."""
        derived = {name: getattr(self, name) for name in ("complexity", "implied_otoc", "entropy")}
        derived["intervals"] = {name: estimate.to_dict() for name, estimate in self.intervals.items()}
        return {name: json_ready(value) for name, value in (vars(self) | derived).items()}

    def _frame_rows(self) -> Iterator[Row]:
        single = (
            "arrival",
            "action",
            "generalisation_bound",
            "weight_variance",
            "growth_rate",
            "scrambling_time",
        )
        yield from rows_of({name: self.estimate(name) for name in single})
        curves = {name: self.estimate(name) for name in ("log_complexity", "implied_otoc", "log_entropy")}
        for at, time in enumerate(self.times):
            yield from rows_of({name: own and own[at] for name, own in curves.items()}, time=time)

    def _blocks(self) -> Iterator[Block]:
        yield from (self.summary(), list(self.notes))


def _exponential(logarithms: np.ndarray | None) -> np.ndarray | None:
    with np.errstate(over="ignore"):
        return None if logarithms is None else np.exp(logarithms)


def json_ready(value: Any) -> Any:
    """Arrays and tuples as lists, with `None` for numbers that are not finite."""
    if not isinstance(value, np.ndarray | float):
        return list(value) if isinstance(value, tuple) else value
    if np.iscomplexobj(value):
        return {"real": json_ready(value.real), "imag": json_ready(value.imag)}
    return np.where(np.isfinite(value), value, np.array(None)).tolist()


def encoder_eigenvalues(states: np.ndarray) -> np.ndarray:
    """The eigenvalues of A_ij = mean of conj(φ_i)² φ_j², a Gram matrix, for states φ (samples, 2ⁿ)."""
    eigenvalues = np.linalg.svdvals(states**2) ** 2 / len(states)
    return np.pad(eigenvalues, (0, states.shape[1] - len(eigenvalues)))


def last_tenth(path: np.ndarray) -> np.ndarray:
    return path[-max(2, (len(path) - 1) // _STEADY_SHARE) :]


def arrival(weights: np.ndarray, losses: np.ndarray) -> int:
    """The first update at which the weights or the loss have come to their last tenth's mean.

    That is to within the scatter there, or a twentieth of the weights' way, which in a quadratic well is
    1/400 of the loss's fall. The loss counts too, since weights can wander on along a flat valley.
    """

    def first(path: np.ndarray, share: float) -> int:
        distances = np.linalg.norm(path - last_tenth(path).mean(axis=0), axis=1)
        return int((distances <= max(share * distances[0], np.median(last_tenth(distances)))).argmax())

    return min(first(weights, _TOLERANCE), first(losses[:, None], _TOLERANCE**2))


def moved_weights(travelled: np.ndarray, noise: Any = 0.0) -> np.ndarray:
    """Those that went three times their `noise`, and further than rounding error."""
    return np.abs(travelled) > np.maximum(3 * noise, 1e-6 * np.abs(travelled).max())


def steady_state(weights: np.ndarray) -> np.ndarray | None:
    """The mean of the path's last tenth, if that stays within a twentieth of the distance from the start."""
    tail = last_tenth(weights)
    mean = tail.mean(axis=0)
    # A fitted line sees a slow drift through mini-batch jitter; the scatter catches cycles and chaos.
    drift = np.polyfit(np.arange(len(tail)), tail, 1)[0] * max(1, (len(weights) - 1) / _STEADY_SHARE)
    movement = max(np.linalg.norm(drift), np.linalg.norm(tail.std(axis=0)))
    return mean if movement < _TOLERANCE * np.linalg.norm(mean - weights[0]) else None


def growth(
    times: np.ndarray,
    weights: np.ndarray,
    steady: np.ndarray | None,
    samples: int,
    beta: float,
    moved: np.ndarray | None = None,
) -> tuple[dict[str, Any], list[str]]:
    """λ_k = 1 / (θ_ss − θ_0)_k (4.20), ln C(t) = Σ_k λ_k θ_k(t) (4.23), and what follows from them.

    Returns these fields of `Chaos`, and notes on those that do not apply. `weights` is (times, K), and
    only those that `moved` count.
    """
    if steady is None:
        return {}, [
            "The weights reached no steady state away from their start, so (4.20) to (4.27) do not apply."
        ]
    travelled = steady - weights[0]
    moved = moved_weights(travelled) if moved is None else moved
    exponents = np.divide(1, travelled, out=np.full_like(travelled, np.nan), where=moved)
    count, norm = moved.sum(), np.linalg.norm(exponents[moved])
    bound = (count + 1) / norm**2 + 2 * count / (norm * np.abs(exponents[moved]).sum())
    log_complexity = weights[:, moved] @ exponents[moved]
    slopes = np.diff(log_complexity) / np.diff(times)
    slopes = np.append(slopes, slopes[-1])
    with np.errstate(divide="ignore"):
        log_entropy = np.log(beta * np.abs(slopes)) + log_complexity
    fields = {
        "steady_state": steady,
        "exponents": exponents,
        "generalisation_bound": float(bound),
        "weight_variance": float(steady[moved].var()),
        "log_complexity": log_complexity,
        "log_entropy": log_entropy,
        "entropy_sign": np.sign(slopes),
    }
    # By (4.20), each weight that moved raises ln C by 1 on its way to the steady state.
    risen = (log_complexity - log_complexity[0]) / count
    band = max(_TOLERANCE, _JITTER * last_tenth(risen).std())
    outside = np.append(0, np.flatnonzero(np.abs(risen - 1) > band))
    # It must stay for as long again as it took, so that a stray late update does not count.
    saturation = outside[np.argmax(np.append(outside[1:], np.inf) > 2 * (outside + 1))] + 1
    if saturation >= len(times) - 1 or band > 1 / 2:
        return fields, ["ln C does not saturate, so (4.25) and (4.27) do not apply."]
    rise = np.argmax(risen > _TOLERANCE) - 1
    rate = float((log_complexity[saturation] - log_complexity[rise]) / (times[saturation] - times[rise]))
    return fields | {"growth_rate": rate, "scrambling_time": float(np.log10(samples) / rate)}, []
