"""Gate angles as functions of a circuit's parameters, for many rows of values at once."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression
from scipy.sparse import csr_array

from qiskit_symorg.core.errors import InputError

_Expression: TypeAlias = ParameterExpression | complex
_STEP = 1e-5
"""Near ε^(1/3) of double precision, where a central difference errs least."""
_DENSE_PRODUCTS = 50_000
"""So many multiplications take as long as the call of a sparse product. A much larger dense one would also
wake the threads of BLAS, which then spin on the cores that the simulator wants."""


class _Quadratic(NamedTuple):
    """a(p) = constant + (slopes + p × bends / 2) · p, for the parameters p in these columns."""

    columns: list[int]
    constant: float
    slopes: np.ndarray
    bends: np.ndarray


class Angles:
    """The map from P parameters to A angles. Affine expressions cost one sparse product.

    Quadratic ones, such as w x + b, are array operations too. Qiskit evaluates any other row by row.

    Attributes:
        expressions: Of each angle.
        nonlinear: The expression of every other angle, by position.
        offsets: (A,): each angle where all parameters are 0, or 0 where it is not defined there.
    """

    def __init__(
        self,
        expressions: Sequence[ParameterExpression],
        parameters: Sequence[Parameter],
        variables: Sequence[Parameter] | None = None,
    ) -> None:
        """Derivatives are by the V `variables`, which are by default all the parameters."""
        self.expressions = list(expressions)
        self._column = {parameter: column for column, parameter in enumerate(parameters)}
        self._variable = {p: place for place, p in enumerate(parameters if variables is None else variables)}
        self._quadratics: dict[Hashable, _Quadratic | None] = {}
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
        self._entries, self._shape = (entries, (rows, columns)), (len(expressions), len(parameters))

    def __len__(self) -> int:
        return len(self.offsets)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(rows, P) values to (rows, A) angles."""
        is_small = len(values) * math.prod(self._shape) <= _DENSE_PRODUCTS
        angles = ((self._dense_linear if is_small else self.linear) @ values.T).T + self.offsets
        for angle, expression in self.nonlinear.items():
            angles[:, angle] = self._evaluate(angle, expression, values)
        return angles

    def jacobian(self, values: np.ndarray) -> np.ndarray:
        """(rows, A, V): ∂ angle / ∂ variable."""
        jacobian = np.tile(self._linear_by_variables, (len(values), 1, 1))
        for angle, variable in self._slopes:
            jacobian[:, angle, self._variable[variable]] = self._partial((angle, variable), values)
        return jacobian

    def curvature(self, values: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """(…, rows, V, V): Σ_a gradient[…, a] ∂² angle_a / ∂ variable², which a Hessian adds to Jᵀ H J."""
        curvature = np.zeros((*gradient.shape[:-1], len(self._variable), len(self._variable)))
        for angle, first, second in self._bends:
            term = gradient[..., angle] * self._partial((angle, first, second), values)
            curvature[..., self._variable[first], self._variable[second]] += term
        return curvature

    def _partial(self, key: tuple[Any, ...], values: np.ndarray) -> np.ndarray:
        """The angle at `key[0]`, differentiated by each further entry of `key`."""
        if len(key) == 1:
            return self._evaluate(key[0], self.nonlinear[key[0]], values)
        try:
            return self._evaluate(key, self._slopes[key] if len(key) == 2 else self._bends[key], values)
        except InputError:
            # Qiskit's slope of w arccos x by w holds 0/√(1 − x²), which fails at x = 1.
            step = _STEP * np.eye(len(self._column))[self._column[key[-1]]]
            return (self._partial(key[:-1], values + step) - self._partial(key[:-1], values - step)) / (
                2 * _STEP
            )

    @cached_property
    def linear(self) -> csr_array:
        """(A, P): the slopes of the affine angles, with empty rows for the others."""
        return csr_array(self._entries, self._shape, float)

    @cached_property
    def _linear_by_variables(self) -> np.ndarray:
        return self.linear[:, [self._column[variable] for variable in self._variable]].toarray()

    @cached_property
    def _dense_linear(self) -> np.ndarray:
        (entries, places), dense = self._entries, np.zeros(self._shape)
        dense[places] = entries
        return dense

    @cached_property
    def _slopes(self) -> dict[tuple[int, Parameter], _Expression]:
        return {
            (angle, parameter): _derivative(expression, parameter)
            for angle, expression in self.nonlinear.items()
            for parameter in expression.parameters & self._variable.keys()
        }

    @cached_property
    def _bends(self) -> dict[tuple[int, Parameter, Parameter], _Expression]:
        return {
            (angle, first, second): _derivative(self._slopes[angle, first], second)
            for angle, expression in self.nonlinear.items()
            for first, second in product(expression.parameters & self._variable.keys(), repeat=2)
        }

    def _quadratic(self, expression: ParameterExpression) -> _Quadratic | None:
        """Its coefficients, if every slope is affine."""
        # Qiskit orders a set of parameters by chance, and sums must round alike in every process.
        parameters = sorted(expression.parameters, key=self._column.__getitem__)
        try:
            parts = [_affine_parts(_derivative(expression, parameter)) for parameter in parameters]
        except InputError:
            return None
        constant = _value(expression, dict.fromkeys(parameters, 0.0))
        bends = [[own.get(p, 0.0) for p in parameters] for _, own in parts if own is not None]
        if len(bends) < len(parts) or not np.isfinite(constant):
            return None
        slopes = np.array([slope for slope, _ in parts])
        return _Quadratic([self._column[p] for p in parameters], constant, slopes, np.array(bends))

    def _evaluate(self, key: Hashable, expression: _Expression, values: np.ndarray) -> np.ndarray:
        if not isinstance(expression, ParameterExpression):
            return np.full(len(values), expression.real)
        if key not in self._quadratics:
            self._quadratics[key] = self._quadratic(expression)
        if (form := self._quadratics[key]) is not None:
            own = values[:, form.columns]
            return form.constant + np.vecdot(form.slopes + own @ form.bends / 2, own)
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


def _affine_parts(expression: _Expression) -> tuple[float, dict[Parameter, float] | None]:
    """The value at 0 (or 0 if it has none), and the slopes if the expression is real and affine."""
    if not isinstance(expression, ParameterExpression):
        return expression.real, None if expression.imag else {}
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
