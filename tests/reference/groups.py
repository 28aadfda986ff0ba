"""Dense references that share no code with the sector bases."""

import numpy as np
from qiskit.circuit.library import PermutationGate
from qiskit.quantum_info import Operator, Statevector

from qiskit_symorg.symmetries.base import FiniteGroup
from qiskit_symorg.symmetries.generators import QubitMap


def element_matrix(element):
    """Of a permutation or a matrix. A PermutationGate lists sources, so it takes the inverse."""
    return Operator(PermutationGate(np.argsort(element))).data if np.ndim(element) == 1 else element


def dense_generators(symmetry):
    return [
        element_matrix(generator.targets) if isinstance(generator, QubitMap) else generator.to_matrix()
        for generator in symmetry.generators
    ]


def sector_rows(symmetry):
    """The sector basis, as one array (d, r, 2ⁿ) of bras for each sector."""
    unitary = symmetry.to_sector_basis(np.eye(2**symmetry.num_qubits))
    shapes = list(zip(symmetry.multiplicities, symmetry.irrep_dimensions, strict=True))
    parts = np.split(unitary, np.cumsum([d * r for d, r in shapes])[:-1])
    return [part.reshape(*shape, -1) for part, shape in zip(parts, shapes, strict=True)]


def projectors(symmetry):
    flat = [rows.reshape(-1, rows.shape[-1]) for rows in sector_rows(symmetry)]
    return [rows.conj().T @ rows for rows in flat]


def populations(symmetry, state):
    sizes = np.multiply(symmetry.multiplicities, symmetry.irrep_dimensions)
    weights = np.abs(symmetry.to_sector_basis(state[:, None])[:, 0]) ** 2
    return np.add.reduceat(weights, np.cumsum(sizes) - sizes)


def assert_decomposes(symmetry):
    """The basis is unitary and each generator becomes ⊕ I_d ⊗ t_λ, with irreducible, inequivalent t_λ."""
    rows = sector_rows(symmetry)
    unitary = np.concatenate([part.reshape(-1, part.shape[-1]) for part in rows])
    np.testing.assert_allclose(unitary @ unitary.conj().T, np.eye(len(unitary)), atol=1e-9)
    generators = dense_generators(symmetry)
    irreps = []
    for part in rows:
        irrep = [part[0] @ generator @ part[0].conj().T for generator in generators]
        for generator, block in zip(generators, irrep, strict=True):
            moved = part.reshape(-1, len(unitary)) @ generator
            np.testing.assert_allclose(moved.reshape(part.shape), block @ part, atol=1e-8)
        irreps.append(irrep)
    # Schur's lemma. Larger irreps would make the linear system too slow for a unit test.
    small = [irrep for irrep in irreps if len(irrep[0]) <= 14]
    for i, first in enumerate(small):
        for second in small[i:]:
            if len(first[0]) == len(second[0]):
                assert _intertwiners(first, second) == (first is second)


def _intertwiners(first, second):
    one = np.eye(len(first[0]))
    equations = [np.kron(a, one) - np.kron(one, b.T) for a, b in zip(first, second, strict=True)]
    return int((np.linalg.eigvalsh(sum(e.conj().T @ e for e in equations)) < 1e-11).sum())


def probe_states(symmetry, sectors, seed=0):
    states = [None] * len(sectors)
    for probes in symmetry.probes(sectors, np.random.default_rng(seed)):
        for values, position in zip(probes.values, probes.positions, strict=True):
            assert states[position] is None
            circuit = probes.circuit.assign_parameters(values)
            # Qiskit's own synthesis of a given state takes seconds, and is not what is tested.
            is_given = [(gate.name, gate.qubits) for gate in circuit.data] == [
                ("state_preparation", tuple(circuit.qubits))
            ]
            states[position] = Statevector(circuit[0].params if is_given else circuit).data
    return states


def counted_populations(symmetry, state):
    """Populations as the counting rule gives them from exact outcome probabilities."""
    rule, n = symmetry.counting_rule, symmetry.num_qubits
    if rule.axis == "sphere":
        cosines, weights = np.polynomial.legendre.leggauss(n // 2 + 1)
        axes = [
            (np.arccos(cosine), 2 * np.pi * k / (n + 1), weight / 2 / (n + 1))
            for cosine, weight in zip(cosines, weights, strict=True)
            for k in range(n + 1)
        ]
    else:
        axes = [({"z": 0, "x": np.pi / 2}[rule.axis], 0, 1)]
    probabilities = np.zeros(2**n)
    for polar, azimuth, weight in axes:
        cos, sin, phase = np.cos(polar / 2), np.sin(polar / 2), np.exp(-1j * azimuth)
        turned = state
        for _ in range(n):
            turned = (np.array([[cos, phase * sin], [-sin, phase * cos]]) @ turned.reshape(2, -1)).T.ravel()
        probabilities += weight * np.abs(turned) ** 2
    return rule.matrix @ np.bincount(outcomes(rule.tally), probabilities, minlength=rule.matrix.shape[1])


def outcomes(tally):
    """The outcome of each basis state, from the definition."""
    bits = np.arange(2**tally.num_qubits)[:, None] >> np.arange(tally.num_qubits) & 1
    return sum(w * (bits[:, list(qubits)].sum(axis=1) % 2) - min(w, 0) for qubits, w in tally.weights.items())


def group_elements(generators):
    """All products of dense matrices."""
    found = [np.eye(len(generators[0]))]
    for element in found:
        for generator in generators:
            product = generator @ element
            if not any(np.abs(product - known).max() < 1e-8 for known in found):
                found.append(product)
    return found


def breaking(unitary, symmetry):
    """From the definitions: the spread of the change of eigenvalue, or the mean over a finite group."""
    if len(symmetry.factors) > 1:
        return np.mean([breaking(unitary, factor) for factor in symmetry.factors])
    generators, size = dense_generators(symmetry), len(unitary)
    if isinstance(symmetry, FiniteGroup):
        elements = group_elements(generators)
        mean = sum(g @ unitary @ g.conj().T for g in elements) / len(elements)
        commutant = np.mean([abs(np.trace(g)) ** 2 for g in elements])
        return (1 - np.linalg.norm(mean) ** 2 / size) / (1 - commutant / size**2)
    results = []
    for values, vectors in map(np.linalg.eigh, generators):
        chances, changes = abs(vectors.conj().T @ unitary @ vectors) ** 2 / size, values[:, None] - values
        results.append(((chances * changes**2).sum() - (chances * changes).sum() ** 2) / (2 * values.var()))
    return np.mean(results)
