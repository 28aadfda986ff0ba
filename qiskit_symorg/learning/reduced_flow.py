"""The reduced flow of Choudhury, Dutta and Ray (section 4.3), for an encoder matrix given by hand."""

from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

from qiskit_symorg.core.errors import InputError, finite_array, whole_number
from qiskit_symorg.learning.chaos import Chaos, growth, steady_state
from qiskit_symorg.learning.optimizers import number_in

_POINTS = 2001
_ESCAPE = 100.0
_MAX_RELAXATIONS = 1e4


def reduced_flow(
    matrix: Any,
    *,
    initial: Any = (0.1, 0.2),
    optimum: Any = (0.5, 0.5),
    duration: float | None = None,
    samples: int = 1000,
    beta: float = 1.0,
) -> Chaos:
    """Follow dθ_μ/dt = −4 θ_μ Σ_ν A_μν (θ_ν² − θ̄_ν²), and give the chaos quantities of that path.

    For a symmetric A this is gradient descent (4.1), without its ε term, on the paper's loss cut down to
    the entries A_ijij. Unlike a matrix from data, A may have negative or complex eigenvalues. Complex
    entries make θ complex, and its real part is kept.

    Args:
        matrix: A, 2 × 2 in the paper.
        initial: θ at time 0.
        optimum: θ̄.
        duration: By default 10 over the smallest eigenvalue that is not zero, in absolute value. The path
            ends early if it runs away.
        samples: N, for the scrambling time.
        beta: The inverse temperature, for the entropy.
    """
    coupling = np.real_if_close(finite_array("matrix", matrix, complex))
    start, goal = finite_array("initial", initial), finite_array("optimum", optimum)
    if start.ndim != 1 or goal.shape != start.shape or coupling.shape != start.shape * 2:
        raise InputError(
            f"matrix has shape {coupling.shape}, initial {start.shape} and optimum {goal.shape}. "
            "Give a K × K matrix and K numbers for each of the others."
        )
    samples, beta = whole_number("samples", samples), number_in("beta", beta)
    eigenvalues = np.real_if_close(np.sort_complex(np.linalg.eigvals(coupling))[::-1], tol=1e6)
    sizes = np.abs(eigenvalues)
    if not sizes.any():
        raise InputError("matrix has no eigenvalue other than 0, so it sets no time scale. Give another.")
    rounding = 1e-10 * sizes.max()
    limit = _MAX_RELAXATIONS / sizes.max()
    if duration is None:
        duration = min(10 / sizes[sizes > rounding].min(), limit / 2)
    times, weights = _integrate(coupling, start, goal, number_in("duration", duration, high=limit))

    if np.iscomplexobj(eigenvalues) or eigenvalues[-1] < -rounding:
        regime = "complex" if np.iscomplexobj(eigenvalues) else "negative"
        note = f"The matrix has a {regime} eigenvalue, so (4.20) to (4.27) do not apply."
        return Chaos(times, weights, eigenvalues, regime, notes=(note,))
    fields, notes = growth(times, weights, steady_state(weights), samples, beta)
    return Chaos(times, weights, eigenvalues, "positive", **fields, notes=tuple(notes))


def _integrate(
    coupling: np.ndarray, start: np.ndarray, goal: np.ndarray, duration: float
) -> tuple[np.ndarray, np.ndarray]:
    def escape(_time: float, weights: np.ndarray) -> float:
        return float(np.abs(weights).max() - _ESCAPE * np.abs([start, goal]).max())

    escape.terminal = True  # type: ignore[attr-defined]
    solution = solve_ivp(
        lambda _time, weights: -4 * weights * (coupling @ (weights**2 - goal**2)),
        (0, duration),
        start.astype(coupling.dtype),
        dense_output=True,
        events=escape,
        rtol=1e-9,
        atol=1e-12,
    )
    times = np.linspace(0, solution.t[-1], _POINTS)
    return times, solution.sol(times).real.T
