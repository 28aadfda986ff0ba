"""Values that carry names are read by name, whatever holds them."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector

import qiskit_symorg as so
from qiskit_symorg.circuits.values import exported_name, in_order, named_rows, vector_element

NAMES = [f"w[{i}]" for i in range(12)]
# Square, so that a table read the wrong way round would still fit.
VALUES = np.random.default_rng(0).normal(size=(12, 12))
FRAME = pd.DataFrame(VALUES, columns=NAMES)[sorted(NAMES)]
Point = namedtuple("Point", "b a")


def rotations(parameters):
    circuit = QuantumCircuit(2)
    for position, parameter in enumerate(parameters):
        (circuit.ry, circuit.rx)[position // 2 % 2](parameter, position % 2)
        circuit.cx(0, 1)
    return circuit


CIRCUIT = rotations(ParameterVector("w", 12))
FORMS = {
    "frame": lambda frame: frame,
    "transposed frame": lambda frame: frame.T,
    "exported names": lambda frame: frame.rename(columns=exported_name),
    "list of rows": lambda frame: [row for _, row in frame.iterrows()],
    "list of columns": lambda frame: [frame[name] for name in frame],
    "list of frames": lambda frame: [frame[:5], frame[5:]],
    "rows and an array": lambda frame: [VALUES[0], *(row for _, row in frame[1:].iterrows())],
    "list of dicts": lambda frame: frame.to_dict("records"),
    "dict of series": lambda frame: dict(frame.items()),
    "frame for a vector": lambda frame: {"w": frame},
    "record array": lambda frame: frame.to_records(),
    "list of records": lambda frame: list(frame.to_records(index=False)),
    "frame with no names": lambda _: pd.DataFrame(VALUES),
    "rows with no names": lambda _: [pd.Series(row) for row in VALUES],
}


@pytest.mark.parametrize("form", FORMS)
def test_names_are_never_dropped(form):
    np.testing.assert_array_equal(
        named_rows([p.name for p in CIRCUIT.parameters], FORMS[form](FRAME), "weights"), VALUES
    )


@settings(derandomize=True, deadline=None, max_examples=25)
@given(order=st.permutations(NAMES), form=st.sampled_from(list(FORMS)))
def test_the_order_of_the_columns_does_not_matter(order, form):
    np.testing.assert_array_equal(
        named_rows([p.name for p in CIRCUIT.parameters], FORMS[form](FRAME[order]), "weights"), VALUES
    )


class ColumnStore(SimpleNamespace):
    """Like the frames of Polars and Arrow, it has no keys() and converts to an array by position."""

    def __getitem__(self, name):
        return getattr(self, name)

    def __array__(self, dtype=None, copy=None):
        return np.transpose([self[name] for name in self.columns])


@pytest.mark.parametrize(
    "values",
    [
        Point(2, 1),
        [Point(2, 1)],
        list(pd.DataFrame({"b": [2], "a": [1]}).itertuples()),
        pd.Series({"b": 2, "a": 1}),
        ColumnStore(columns=["b", "a"], b=[2], a=[1]),
    ],
)
def test_one_row_by_name(values):
    assert in_order(["a", "b"], values, "weights").tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (list(FRAME.itertuples(index=False)), "give the data frame itself"),
        ([row[1:] for _, row in FRAME.iterrows()], r"weights\[0\] lacks 1 parameter \(w\[0\]\)"),
        (pd.concat([FRAME, FRAME["w[3]"]], axis=1), "twice"),
        (dict(FRAME.items()) | {"w[3]": FRAME["w[3]"][::-1]}, "same labels in different orders"),
    ],
)
def test_doubtful_names_are_refused(values, message):
    with pytest.raises(so.InputError, match=message):
        named_rows([p.name for p in CIRCUIT.parameters], values, "weights")


def test_a_trajectory_reads_weights_and_inputs_by_name():
    rows, encoder = FORMS["list of rows"](FRAME), rotations([Parameter("a"), Parameter("b")])
    named = so.Trajectory(CIRCUIT, rows, encoder=encoder, inputs=[Point(b, a) for a, b in VALUES[:, :2]])
    plain = so.Trajectory(CIRCUIT, VALUES, encoder=encoder, inputs=VALUES[:, :2])
    np.testing.assert_array_equal(*(so.ideal(own, so.U1(2)).populations.value for own in (named, plain)))


def test_a_model_reads_weights_and_training_data_by_name():
    model = so.Model(CIRCUIT, "ZZ", encoder=rotations([Parameter("a"), Parameter("b")]))
    data = pd.DataFrame(VALUES[:, [1, 0, 2]], columns=["b", "a", "target"])
    inputs = [row for _, row in data[["b", "a"]].iterrows()]
    expected = model.loss(VALUES[0], VALUES[:, :2], VALUES[:, 2])
    assert model.loss(FRAME.iloc[0], inputs, data["target"]) == expected
    with pytest.raises(so.InputError, match="inputs and targets have the same labels in different orders"):
        model.loss(VALUES[0], data[["b", "a"]][::-1], data["target"])


def test_exported_names_are_those_of_qiskits_exporter():
    exported = qasm3.dumps(CIRCUIT)
    for index, name in enumerate(NAMES):
        assert f"input float[64] {exported_name(name)};" in exported
        assert vector_element(name) == vector_element(exported_name(name)) == ("w", index)
    assert vector_element("w_1") is None
