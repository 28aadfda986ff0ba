"""Finite groups in the experiment file, `symorg symmetries` and `symorg equivariant`."""

import pytest

from qiskit_symorg import U1, Symmetry

FLIP = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[2] q;\nx q[0];\nx q[1];\n'
TRAINING = '[training]\nobservable = "IZ"\ntargets = "values.csv"\nrate = 0.1\nepochs = 1\n'


@pytest.mark.parametrize(
    ("form", "group"),
    [
        ("{permutations = [[1, 0]]}", Symmetry.from_permutations([[1, 0]])),
        ('{unitaries = ["ZZ", "flip.qasm"]}', Symmetry.from_unitaries(["ZZ", "XX"])),
        ('["U1", {permutations = [[1, 0]]}]', U1(2) * Symmetry.from_permutations([[1, 0]])),
    ],
)
def test_finite_groups_in_the_file(symorg, experiment, form, group):
    path = experiment(old='"U1"', new=form)
    (path.parent / "flip.qasm").write_text(FLIP)
    found = symorg("symmetries", path, "--json").json["equivariance"]
    assert (found["symmetry"], found["gates"]) == (group.to_dict(), True)


def test_a_run_with_a_finite_group(symorg, experiment):
    assert "from_permutations" in symorg("run", experiment(old='"U1"', new="{permutations = [[1, 0]]}")).out


def test_check_with_no_symmetry_and_with_a_model(symorg, experiment):
    found = symorg("symmetries", experiment(old='symmetry = "U1"')).out
    assert "U1(2)" in found
    assert "quivariant" not in found
    path = experiment(TRAINING, old='"U1"', new='"Reflection"')
    path.write_text(path.read_text().replace('weights = "values.csv"', ""))
    assert symorg("symmetries", path, "--json").json["equivariance"]["breaking_observables"] == [0]


@pytest.mark.parametrize("name", ["fixed.qasm", "fixed.qpy"])
def test_the_twirled_ansatz_takes_the_same_table(symorg, experiment, name):
    path = experiment()
    with (path.parent / "ansatz.qasm").open("a") as file:
        file.write("h q[0];\ncry(w) q[0], q[1];\n")
    gates = symorg("symmetries", path, "--json").json["equivariance"]["breaking_gates"]
    assert [gate["position"] for gate in gates] == [3, 4]
    symorg("equivariant", path, path.parent / name)
    assert "exists" in symorg("equivariant", path, path.parent / name, code=2).err
    fixed = experiment(old='"ansatz.qasm"', new=f'"{name}"')
    assert symorg("symmetries", fixed, "--json").json["equivariance"]["gates"] is True
    symorg("plan", fixed)


def test_a_new_ansatz(symorg, experiment):
    assert "12 parameters" in symorg("equivariant", experiment(), "new.qasm", "--layers", 3).out
    assert ".qasm or .qpy" in symorg("equivariant", experiment(), "new.txt", code=2).err
