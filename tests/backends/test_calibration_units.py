import pytest

from qiskit_symorg.backends.calibration.ibm_csv import read_calibration_csv
from qiskit_symorg.core.errors import InputError


def first_t1(folder, heading):
    text = f"Qubit,{heading},Readout assignment error,√x (sx) error\n0,120,0.02,0.0003\n"
    (folder / "table.csv").write_text(text, encoding="utf-8")
    return read_calibration_csv(folder / "table.csv").qubits[0].t1


@pytest.mark.parametrize(
    ("heading", "unit"),
    [("T1", 1e-6), ("T1 (us)", 1e-6), ("T1 （µs）", 1e-6), ("t1_ms", 1e-3), ("T1 / ns", 1e-9), ("T1 (s)", 1)],
)
def test_the_heading_gives_the_unit(tmp_path, heading, unit):
    assert first_t1(tmp_path, heading) == 120 * unit


@pytest.mark.parametrize("heading", ["T1 (?s)", "T1 (\ufffds)", "T1 (Âµs)"])
def test_a_garbled_unit_is_not_taken_for_seconds(tmp_path, heading):
    with pytest.raises(InputError, match=r"the unit .* is not known"):
        first_t1(tmp_path, heading)
