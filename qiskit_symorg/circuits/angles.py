"""Gate angles as functions of a circuit's parameters, for many rows of values at once."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import TypeAlias

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression
from scipy.sparse import csr_array

from qiskit_symorg.core.errors import InputError

_Expression: TypeAlias = ParameterExpression | complex


class Angles:
    """The map from P parameters to A angles. Affine expressions cost one sparse product.

    Attributes:
        linear: (A, P): the slopes of the affine angles, with empty rows for the others.
        nonlinear: The expression of every other angle, by position.
        offsets: (A,): each angle where all parameters are 0, or 0 where it is not defined there.
    """

    def __init__(self, expressions: Sequence[ParameterExpression], parameters: Sequence[Parameter]) -> None:
        self._column = {parameter: column for column, parameter in enumerate(parameters)}
        self.nonlinear: dict[int, ParameterExpression] = {}
        self.offsets = np.zeros(len(expressions))
        rows, columns, entries = [], [], []
        for angle, expression in enumerate(expressions):
            offset, slopes = _affine_parts(expression)
            self.offsets[angle] = offset
            if slopes is None:
                self.nonlinear[angle] = expression
            for parameter, slope in (slopes or {}).items():
                rows.append(angle)
                columns.append(self._column[parameter])
                entries.append(slope)
        self.linear = csr_array((entries, (rows, columns)), (len(expressions), len(parameters)), float)

    def __len__(self) -> int:
        return len(self.offsets)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(rows, P) values to (rows, A) angles."""
        angles = (self._quickest_linear @ values.T).T + self.offsets
        for angle, expression in self.nonlinear.items():
            angles[:, angle] = self._evaluate(expression, values)
        return angles

    def jacobian(self, values: np.ndarray) -> np.ndarray:
        """(rows, A, P): ∂ angle / ∂ parameter."""
        jacobian = np.tile(self.linear.toarray(), (len(values), 1, 1))
        for (angle, parameter), slope in self._slopes.items():
            jacobian[:, angle, self._column[parameter]] = self._evaluate(slope, values)
        return jacobian

    def curvature(self, values: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """(rows, P, P): Σ_a gradient[:, a] ∂² angle_a / ∂ parameter², which a Hessian adds to Jᵀ H J."""
        curvature = np.zeros((len(gradient), len(self._column), len(self._column)))
        for angle, expression in self.nonlinear.items():
            for first, second in product(expression.parameters, repeat=2):
                bend = self._evaluate(_derivative(self._slopes[angle, first], second), values)
                curvature[:, self._column[first], self._column[second]] += gradient[:, angle] * bend
        return curvature

    @cached_property
    def _quickest_linear(self) -> np.ndarray | csr_array:
        """`linear`, as a dense array if it is small: a small sparse product is mostly overhead."""
        return self.linear.toarray() if math.prod(self.linear.shape) <= 10_000 else self.linear

    @cached_property
    def _slopes(self) -> dict[tuple[int, Parameter], _Expression]:
        return {
            (angle, parameter): _derivative(expression, parameter)
            for angle, expression in self.nonlinear.items()
            for parameter in expression.parameters
        }

    def _evaluate(self, expression: _Expression, values: np.ndarray) -> np.ndarray:
        if not isinstance(expression, ParameterExpression):
            return np.full(len(values), expression.real)
        parameters = list(expression.parameters)
        rows = values[:, [self._column[parameter] for parameter in parameters]].tolist()
        results = np.array([_value(expression, dict(zip(parameters, row, strict=True))) for row in rows])
        if not np.isfinite(results).all():
            row = rows[int(np.isfinite(results).argmin())]
            where = ", ".join(sorted(f"{p.name} = {x:g}" for p, x in zip(parameters, row, strict=True)))
            raise InputError(f"{expression} is not a finite real angle at {where}. Change these values.")
        return results


def _value(expression: ParameterExpression, point: dict[Parameter, float]) -> float:
    """The real value at `point`, or NaN."""
    try:
        value = complex(expression.bind_all(point))
    except (ZeroDivisionError, RuntimeError):
        return np.nan
    return value.real if abs(value.imag) < 1e-12 else np.nan


def _derivative(expression: _Expression, parameter: Parameter) -> _Expression:
    if not isinstance(expression, ParameterExpression) or parameter not in expression.parameters:
        return 0.0
    try:
        return expression.gradient(parameter)
    except RuntimeError as error:
        raise InputError(f"The angle {expression} has no derivative ({error}). Use a smooth one.") from None


def _affine_parts(expression: ParameterExpression) -> tuple[float, dict[Parameter, float] | None]:
    """The value at 0 (or 0 if it has none), and the slopes if the expression is real and affine."""
    # Not `is_symbol()`, which also holds for 0 * a + b, whose `parameters` still list a.
    if isinstance(expression, Parameter):
        return 0.0, {expression: 1.0}
    offset = _value(expression, dict.fromkeys(expression.parameters, 0.0))
    if not np.isfinite(offset):
        return 0.0, None
    try:
        return offset, {p: float(expression.gradient(p)) for p in expression.parameters}
    except (TypeError, RuntimeError):
        return offset, None
