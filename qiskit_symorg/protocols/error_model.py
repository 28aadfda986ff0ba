"""The half-width of Ψ_G's 95% interval that a split of the shots is expected to give, whatever the state.

Below, n counts the qubits, T the steps, K the sectors and N the shots a step.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qiskit_symorg.estimation.estimate import tomography_batches
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.protocols.schemes import Scheme
from qiskit_symorg.symmetries.base import Symmetry

_PAIR_MOMENT = 7.0
"""E[(Tr ρ̂ρ̂′)²] for two snapshots of a mixed qubit: ⅓ (5² + 4²)/2 in the same basis, and ⅔ ½² in another."""


@dataclass(frozen=True)
class ErrorModel:
    """`benchmarks/error_model.py` fits these constants, except for `pair_error`.

    That is the chance that a pair of qubits gives the wrong sign on a good device: two readings, and the
    pairing gate with its routing, at 1% each.
    """

    counting: float = 0.12
    linear: float = 0.64
    two_copy: float = 2.1
    root: float = 0.14
    floor: float = 0.008
    pair_error: float = 0.03

    def population_error(self, symmetry: Symmetry, steps: int, schemes: Mapping[str, Scheme]) -> float:
        """√(counting / NT), for w_H H + w_M M. `schemes` are by role, as in `Design`."""
        shots: float = schemes["direct"].total if "direct" in schemes else 0
        if "tomography" in schemes:
            shots += schemes["tomography"].total / 2**symmetry.num_qubits  # It resolves 2ⁿ states, not K.
        if symmetry.counting_rule and symmetry.counting_rule.axis == "sphere":
            shots /= symmetry.num_qubits  # Spins are differences of probabilities, times 2j + 1.
        return np.sqrt(self.counting / (shots * steps))

    def coherence_error(self, symmetry: Symmetry, steps: int, schemes: Mapping[str, Scheme]) -> float:
        """root × σ / √(floor + σ), for w_D D: linear in a purity's standard error σ, and √σ once it is large.

        D_inter takes σ from the single steps and spreads it over K sectors; D_mult takes the mean state's.
        """
        qubits = symmetry.num_qubits
        if "tomography" in schemes:
            noise = self._tomography_noise(qubits, np.array([1, steps]), schemes["tomography"])
        elif "within" in schemes:
            # Each shot gives a sign, whose mean shrinks by 1 − 2 pair_error for each pair.
            contrast = max((1 - 2 * self.pair_error) ** qubits, 1e-30)
            shots = [schemes["within"].total, schemes.get("across", schemes["within"]).total]
            noise = self.two_copy / contrast / np.sqrt(shots)
        else:
            return Scoring().weights[2] / 2  # D_mult keeps its whole range; the populations cap D_inter.
        noise /= [np.sqrt(steps), 1]
        between, within = self.root * noise / np.sqrt(self.floor + noise)
        return np.hypot(between / len(symmetry.labels), within)

    def _tomography_noise(self, qubits: int, steps: np.ndarray, scheme: Scheme) -> np.ndarray:
        """√(linear / NT + 2 × 7ⁿ / (NT)²): Hoeffding's variance of the U-statistic for a purity."""
        shots, pairs = scheme.total * steps, 2 * _PAIR_MOMENT**qubits
        if scheme.kind == "shadows":
            # Shots in one random basis stop helping once their noise 1/shots is below ⟨P⟩², typically 2⁻ⁿ.
            shots = shots / (1 + scheme.shots / 2**qubits)
        else:
            # B batches lose 1/B of the pairs of shots, and Student's t has variance (B − 1)/(B − 3).
            batches = min(scheme.shots, tomography_batches(qubits))
            pairs *= batches / (batches - 3)
        return np.sqrt(self.linear / shots + pairs / shots**2)
