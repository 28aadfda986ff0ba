"""The probes of breaking, sent through a dense unitary, give its definition."""

import numpy as np
import pytest
from qiskit.quantum_info import Pauli, Statevector, random_unitary
from scipy.linalg import fractional_matrix_power

from qiskit_symorg import SU2, U1, Parity, Permutation, Reflection, SpinFlip, Symmetry, Translation
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, breaking_probes
from tests.reference import groups as dense

UNITARY = fractional_matrix_power(random_unitary(8, seed=0).data, 0.3)
BITS = np.arange(8)[:, None] >> np.arange(3) & 1


def states(probes):
    return np.array([Statevector(probes.circuit.assign_parameters(row)).data for row in probes.values])


def of_charge(probe):
    kets, values = states(probe.prepare(BITS)), probe.eigenvalues(BITS)
    polar, azimuth = probe.axes[0]
    assert Statevector(kets[0]).expectation_value(Pauli("IIY")) == pytest.approx(
        np.sin(polar) * np.sin(azimuth)
    )
    assert probe.variance == pytest.approx(values.var())
    if probe.weights is not None:
        assert np.ptp(values - BITS @ probe.weights) < 1e-12
    chances = abs(kets.conj() @ UNITARY @ kets.T) ** 2 / 8
    return (chances * (values[:, None] - values) ** 2).sum() / (2 * probe.variance)


def of_sectors(probe):
    sectors, drawn = probe.draw(4000, np.random.default_rng(0))
    assert len(drawn) == 8
    assert all(abs(len(each.positions) - 500) < 5 * np.sqrt(500) for each in drawn)
    stay = [
        dense.populations(probe.group, UNITARY @ Statevector(each.circuit).data)[sectors[each.positions[0]]]
        for each in drawn
    ]
    return (1 - np.mean(stay)) / probe.chance


@pytest.mark.parametrize(
    "symmetry",
    [
        *(group(3) for group in (U1, SU2, Parity, SpinFlip, Reflection, Translation)),
        Permutation(3, [0, 2]),
        SU2(3, [0, 1]) * U1(3, [2]),
        U1(3) * Translation(3),
        Symmetry.from_generators([{"IIX": -1, "IIY": 0.5, "IZI": -2, "III": 3}]),
        Symmetry.from_generators([{"IXY": 1, "ZXI": -0.5, "IIY": -2}]),
        Symmetry.from_unitaries(["XXI", "ZZZ"]),
    ],
    ids=repr,
)
def test_probes_give_the_definition(symmetry):
    found = sum(
        probe.share * (of_charge(probe) if isinstance(probe, ChargeProbe) else of_sectors(probe))
        for probe in breaking_probes(symmetry)
    )
    assert found == pytest.approx(dense.breaking(UNITARY, symmetry), abs=1e-10)


def test_the_charge_counts_ones_along_z():
    (probe,) = breaking_probes(U1(100, range(50)))
    assert probe.weights.tolist() == [1] * 50 + [0] * 50
    assert not probe.axes.any()


@pytest.mark.parametrize(
    "symmetry",
    [
        Permutation(3),
        U1(3) * Permutation(3),
        Symmetry.from_generators([{"XX": 1, "YY": 1}]),
        Symmetry.from_generators([{"ZZ": 1, "IX": 1}]),
    ],
    ids=repr,
)
def test_what_cannot_be_measured(symmetry):
    assert breaking_probes(symmetry) is None
