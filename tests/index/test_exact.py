import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    SparseObservable,
    SparsePauliOp,
    StabilizerState,
    Statevector,
    random_clifford,
    random_density_matrix,
    random_hermitian,
    random_statevector,
)
from scipy.linalg import expm
from scipy.special import entr

import qiskit_symorg as so
from qiskit_symorg.circuits import ansatzes
from tests.reference.circuits import hamiltonian_defect

FIELDS = ["sector_entropy", "inter_sector", "multiplicity", "metastability"]
TAU = 2 * np.pi * np.arange(80) / 80


def ring(*paulis):
    terms = [(pauli, [q, (q + 1) % 4], 1) for pauli in paulis for q in range(4)]
    return SparsePauliOp.from_sparse_list(terms, 4)


def field(pauli, strengths):
    return SparsePauliOp.from_sparse_list([(pauli, [q], c) for q, c in enumerate(strengths)], 4)


XY, HEISENBERG = ring("XX", "YY"), ring("XX", "YY", "ZZ")
FX, FZ = field("X", [0.7, 0.9, 1.1, 1.3]), field("Z", [0.2, -0.35, 0.55, -0.15])
ORGANISED_INPUTS = np.outer(0.82 + 0.35 * np.sin(TAU) + 0.1 * np.sin(3 * TAU), [0.7, 1, 1.2, 0.9])

# Ugail and Howard's examples: H, D_inter, D_mult, M, Δ, Ψ as defined, and Ψ as in their Table 2.
PAPER = {
    "U(1) organised": (
        (so.U1, XY, 4, ORGANISED_INPUTS),
        [0.648292, 0.205384, 0.072684, 0.275507, 0, 0.376855, 0.400078],
    ),
    "U(1) breaking": (
        (so.U1, XY + 3.5 * FX, 4, np.outer(0.9 + 0.5 * np.sin(TAU + 0.4), [1.1, 0.6, 1.4, 0.8])),
        [0.897851, 0.320391, 0.357935, 0.090343, 0.104009, 0.366298, 0.361489],
    ),
    "SU(2) organised": (
        (
            so.SU2,
            HEISENBERG,
            4,
            np.outer(0.95 + 0.3 * np.sin(TAU) + 0.12 * np.cos(2 * TAU), [0.6, 1.1, 1.4, 0.8]),
        ),
        [0.268671, 0.207998, 0.037539, 0.116726, 0, 0.179619, 0.209449],
    ),
    "SU(2) breaking": (
        (
            so.SU2,
            HEISENBERG + 0.8 * FZ + 0.35 * FX,
            4,
            np.outer(0.8 + 0.45 * np.sin(TAU + 0.8), [1.2, 0.8, 1, 1.5]),
        ),
        [0.200710, 0.163156, 0.188525, 0.125437, 0.050841, 0.148688, 0.144877],
    ),
    "U(1) one sector": (
        (so.U1, XY, 3, np.tile([0, 0, np.pi, np.pi], (80, 1))),
        [0, 0, 0.281688, 0, 0, 0.049295, 0],
    ),
    "U(1) frozen": ((so.U1, XY, 0, np.tile([np.pi, 0, np.pi, 0], (80, 1))), [0] * 7),
    "SU(2) frozen": ((so.SU2, HEISENBERG, 0, np.zeros((80, 4))), [0] * 7),
}


def terms(index):
    return [getattr(index, name).value for name in FIELDS]


@pytest.mark.parametrize("case", PAPER)
def test_the_papers_examples(case):
    (group, hamiltonian, duration, inputs), expected = PAPER[case]
    states = [
        expm(-1j * time * hamiltonian.to_matrix())
        @ Statevector(ansatzes.ry_encoder(4).assign_parameters(row)).data
        for time, row in zip(np.linspace(0, duration, 80), inputs, strict=True)
    ]
    index = so.index_of_states(states, group(4), hamiltonian)
    published = index.rescore(so.Scoring(multiplicity_share=0))
    found = [*terms(index), index.defect.value, index.psi.value, published.psi.value]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_fine_evolution_circuit_approaches_the_papers_value():
    ansatz = ansatzes.evolution(4, trotter_steps=200, ring=True)
    trajectory = so.Trajectory(
        ansatz, np.linspace(0, 4, 80), encoder=ansatzes.ry_encoder(4), inputs=ORGANISED_INPUTS
    )
    index = so.ideal(trajectory, so.U1(4), so.Scoring(multiplicity_share=0))
    assert index.psi.value == pytest.approx(0.400078, abs=1e-6)
    assert index.multiplicity.value == pytest.approx(0.072684, abs=1e-4)
    assert index.compliance.value == 1


def dense_sectors(group, width):
    """An array (2ⁿ, d, r) of basis vectors for each sector, by diagonalising and lowering."""
    spin = [
        sum(SparsePauliOp.from_sparse_list([(p, [q], 0.5)], width).to_matrix() for q in range(width))
        for p in "XYZ"
    ]
    if group is so.U1:
        return [np.eye(2**width)[:, spin[2].diagonal().real == width / 2 - k, None] for k in range(width + 1)]
    values, vectors = np.linalg.eigh(sum(s @ s for s in spin) + spin[2] / 1000)
    sectors = []
    for j in np.arange(width / 2 % 1, width / 2 + 1):
        ladder = [vectors[:, abs(values - j * (j + 1) - j / 1000) < 1e-6]]
        for _ in range(round(2 * j)):
            lowered = (spin[0] - 1j * spin[1]) @ ladder[-1]
            ladder.append(lowered / np.linalg.norm(lowered, axis=0))
        sectors.append(np.stack(ladder, axis=2))
    return sectors


def dense_terms(matrices, sectors):
    projectors = [np.einsum("iar,jar->ij", basis, basis.conj()) for basis in sectors]
    populations = np.einsum("kij,tji->tk", projectors, matrices).real
    mean = populations.mean(axis=0)
    coherences = [
        np.linalg.norm(p @ rho @ q)
        for rho in matrices
        for k, p in enumerate(projectors)
        for q in projectors[:k]
    ]
    order = share = 0
    for basis, weight in zip(sectors, mean, strict=True):
        if (d := basis.shape[1]) > 1:
            sigma = (
                np.einsum("iar,ij,jbr->ab", basis.conj(), matrices.mean(axis=0), basis, optimize=True)
                / weight
            )
            order += weight * np.sqrt((np.trace(sigma @ sigma).real - 1 / d) / (1 - 1 / d))
            share += weight
    spread = 2 * np.std(np.sum(populations**2, axis=1))
    return [
        entr(mean).sum() / np.log(len(mean)),
        2 * np.mean(coherences),
        1 - order / share if share else 0,
        spread,
    ]


@pytest.mark.parametrize("width", range(2, 8))
@pytest.mark.parametrize("group", [so.U1, so.SU2])
def test_random_mixed_states_match_a_dense_reference(group, width):
    matrices = np.array([random_density_matrix(2**width, rank, seed=width + rank).data for rank in (1, 2, 4)])
    hamiltonian = random_hermitian(2**width, seed=width)

    index = so.index_of_states(matrices, group(width), hamiltonian)

    np.testing.assert_allclose(terms(index), dense_terms(matrices, dense_sectors(group, width)), atol=1e-9)
    defects = [index.defect.value, index.relative_defect.value]
    np.testing.assert_allclose(defects, hamiltonian_defect(hamiltonian.data, group(width)))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.sampled_from([so.U1, so.SU2, so.Permutation, so.Translation, so.SpinFlip]),
    st.integers(2, 5),
    st.integers(1, 9),
)
def test_vectors_and_their_density_matrices_agree(group, width, steps):
    vectors = [random_statevector(2**width, seed=step) for step in range(steps)]
    hamiltonian = random_hermitian(2**width, seed=steps)
    pure = so.index_of_states(vectors, group(width), SparsePauliOp.from_operator(hamiltonian, atol=0, rtol=0))
    mixed = so.index_of_states([DensityMatrix(vectors[0]), *vectors[1:]], group(width), hamiltonian.data)
    np.testing.assert_allclose([*terms(pure), pure.psi.value], [*terms(mixed), mixed.psi.value], atol=1e-7)


def test_a_square_array_is_read_by_what_it_holds():
    assert so.index_of_states(np.eye(16), so.U1(4)).populations.value.shape == (16, 5)
    depolarised = so.index_of_states(np.eye(16) / 16, so.U1(4))
    assert depolarised.psi.value == pytest.approx(0.525, abs=5e-4)
    assert "No generator" in repr(depolarised)


def test_pitfall_bit_order():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    for qubit, populations in ((0, [0, 1]), (2, [1, 0])):
        symmetry = so.U1(3, qubits=[qubit])
        for index in (
            so.ideal(so.Trajectory(circuit), symmetry),
            so.index_of_states(Statevector(circuit), symmetry),
        ):
            np.testing.assert_allclose(index.populations.value, [populations])


@pytest.mark.parametrize(
    ("states", "generator", "message"),
    [
        (np.ones((3, 8)), None, r"shape \(3, 8\)"),
        ([], None, "shape"),
        ([[1, 0, 0, 0], [1, 1, 0, 0]], None, r"states\[1\] has norm 1.41"),
        ([[np.nan, 0, 0, 0]], None, "NaN"),
        ([np.eye(4)], None, "trace 4"),
        ([np.triu(np.ones((4, 4))) / 4], None, "not Hermitian"),
        ([np.diag([1.2, -0.2, 0, 0])], None, "negative eigenvalue -0.2"),
        ([QuantumCircuit(2)], None, "from_circuits"),
        ([1, 0, 0, 0], SparsePauliOp("XXX"), "on 2 qubits"),
        ([1, 0, 0, 0], SparsePauliOp("XX", 1j), "generator is not Hermitian"),
        ([1, 0, 0, 0], np.triu(np.ones((4, 4))), "generator is not Hermitian"),
    ],
)
def test_bad_states_and_generators_are_refused(states, generator, message):
    with pytest.raises(so.InputError, match=message):
        so.index_of_states(states, so.U1(2), generator)


@pytest.mark.parametrize("generator", ["IX", {"IX": 2}, SparseObservable("IX")], ids=str)
def test_forms_of_the_states_and_the_generator(generator):
    circuits = [random_clifford(2, seed=seed).to_circuit() for seed in range(3)]
    expected = so.index_of_states(
        [Statevector(circuit).data for circuit in circuits], so.U1(2), SparsePauliOp("IX").to_matrix()
    )
    found = so.index_of_states(map(StabilizerState, circuits), so.U1(2), generator)
    assert found.psi.value == pytest.approx(expected.psi.value)
    assert found.defect.value == pytest.approx(1 / np.sqrt(6))
