"""An estimate stands for its value wherever a number or an array is wanted."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qiskit_symorg import Estimate

SIZES = st.floats(0.1, 10)
OPERATIONS = ["add", "sub", "mul", "truediv", "pow", "lt", "ge", "iadd"]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(SIZES, SIZES, st.sampled_from(OPERATIONS))
def test_arithmetic_and_order_are_those_of_the_values(a, b, name):
    apply, first, second = getattr(operator, name), Estimate.normal(a, 0.1), Estimate.normal(b, 0.2)
    for pair in ((first, b), (a, second), (first, second)):
        assert apply(*pair) == pytest.approx(apply(a, b))
    assert first.value == a


def test_a_scalar_converts_and_formats():
    psi = Estimate.normal(0.37686, 0.01)
    assert (float(psi), round(psi, 2), math.sqrt(psi)) == (0.37686, 0.38, math.sqrt(0.37686))
    assert (f"{psi:.3f}", f"{psi}") == ("0.377", "0.3769 [0.3573, 0.3965]")
    assert psi == 0.37686
    assert psi != Estimate.normal(0.37686, 0.02)
    assert Estimate.exact(0.0)


def test_numpy_takes_estimates_and_lists_of_them():
    rows = Estimate.normal(np.arange(6.0).reshape(2, 3), 0.1)
    assert np.mean([Estimate.normal(value, 0.1) for value in (1, 2, 6)]) == 3
    assert np.mean(rows, axis=0).tolist() == [1.5, 2.5, 3.5]
    assert np.asarray([rows, rows]).shape == (2, 2, 3)
    assert (np.ones(3) - rows)[1].tolist() == [-2, -3, -4]
    assert [row.high[0] for row in rows] == pytest.approx([0.196, 3.196], abs=1e-3)
    assert None not in (rows, rows[0, 0])
    assert len(rows) == 2
