import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers.tables import MAX_TEXT_BYTES, read_json, read_rows, read_text, read_toml
from qiskit_symorg.readers.validation import validated


def saved(folder, text, name="table.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def numbers(path):
    table = read_rows(path, lambda cells: "a" in cells)
    columns = [table.header.index(name) for name in "ab"]
    return [[table.number(cells[i], line, table.header[i]) for i in columns] for line, cells in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.234,-0.5\n2,3e-2\n",
        "\ufeffa,b\r\n1.234,−0.5\r\n\r\n  \r\n2,3e-2",
        "a,b\r1.234,-0.5\r2,3e-2\r",
        "sep=;\na;b\n1,234;-0,5\n2;3e-2\n;\n",
        'Weights, "first" try\n\n"b", "a",\n"-0,5", "1,234",\n"0,03", "2",\n',
        "\ta\tb\n0\t1.234\t-0.5\n1\t2\t0.03\n",
        "# a b\n1.234  -0.5\n# the second step\n2 0.03\n",
        "a|b\n1.234|-0.5\n2|0.03\n",
    ],
)
def test_usual_forms_of_a_table_give_the_same_numbers(tmp_path, text):
    assert numbers(saved(tmp_path, text)) == [[1.234, -0.5], [2, 0.03]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,n/a\n", "row 4, column 'b': 'n/a' is not"),
        ("a,b\n1,NaN\n", "row 2, column 'b'"),
        ("a,b\n1\n", "column 'b': the cell is empty"),
        ('a,b\n0.5,"1,234"\n', "thousands separator"),
        ("a;b\n0,5;1.234\n", "thousands separator"),
        ("a,b\n0,5,1,5\n", "4 cells under a header of 2"),
        ("1,2\n3,4\n", "no header row"),
        ("", "is empty"),
        ("a,b\n1,2\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_doubtful_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        numbers(saved(tmp_path, text))


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_text(tmp_path / "huge")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_toml, "a = 1\nb\u00a0= 2\n", r"line 2.*\\xa0"),
        (read_toml, 'a = "C:\\Users\\me"\n', "single quotes"),
        (read_toml, "Settings:\na = 1\n", "line 1: not valid TOML"),
        (read_json, '{"a": 1,\n"b": }', "line 2"),
        (read_json, '{"00": 1, "00": 2}', "'00' appears twice"),
        (read_json, "[" * 200_000, "not usable JSON"),
    ],
    ids=range(6),
)
def test_broken_documents_name_the_cause(tmp_path, read, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, text))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    rows=st.lists(st.lists(st.floats(-900, 900), min_size=2, max_size=2), max_size=4),
    separator=st.sampled_from(",;\t| "),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_numbers_survive_any_separator(tmp_path_factory, rows, separator, newline):
    text = newline.join(separator.join(map(str, row)) for row in [["a", "b"], *rows])
    assert numbers(saved(tmp_path_factory.getbasetemp(), text)) == rows


class Inner(BaseModel):
    max_shots: int | list[int] = 1


class Outer(BaseModel):
    title: str
    inner: Inner | None = None


def test_keys_may_be_in_any_case():
    assert validated(Outer, {"Title": "t", "INNER": {"Max-Shots": 5}}, "f").inner.max_shots == 5


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"inner": {"max_shot": 1}}, r"'max_shot' in \[inner\]. Did you mean 'max_shots'"),
        ({"max_shots": 1}, r"belongs under \[inner\]"),
        ({"inner": {"title": "t"}}, "belongs above the first table"),
        ({"title": "a", "TITLE": "b"}, "given twice"),
        ({}, "title is missing"),
        ({"title": "t", "inner": {"max_shots": "many"}}, "inner.max_shots is 'many'"),
    ],
)
def test_bad_settings_are_named(data, message):
    with pytest.raises(InputError, match=message):
        validated(Outer, data, "f")


def with_notes(notes):
    return "a,b,note\n" + "".join(f"{step},0.5,{notes.get(step, '')}\n" for step in range(20))


@pytest.mark.parametrize(
    "notes", [{5: '"restart'}, {5: '"restart', 11: '"again'}, {5: '"restart', 11: 'done"'}, {5: '"', 6: '"'}]
)
def test_an_open_quote_names_its_row(tmp_path, notes):
    with pytest.raises(InputError, match="row 7: a quote opens here"):
        numbers(saved(tmp_path, with_notes(notes)))


@pytest.mark.parametrize(
    "notes", [{5: '"rate 0.1,\nthen 0.2"'}, {5: '"restart" twice'}, {5: 'a 5" wafer'}, {19: '"restart'}]
)
def test_quotes_that_take_in_no_row_lose_no_step(tmp_path, notes):
    assert numbers(saved(tmp_path, with_notes(notes))) == [[step, 0.5] for step in range(20)]
