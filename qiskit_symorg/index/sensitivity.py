"""How far a ranking depends on the weights of the index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.index.index import TERMS, Index

_DIVISIONS = 20
"""Steps of 0.05, so that the paper's weights are on the grid."""


def sensitivity(a: Index, b: Index, gammas: Sequence[float] = (0, 1, 2, 3, 5)) -> np.ndarray:
    """For each γ, the share (0 to 1) of weightings under which `a` scores above `b`.

    The weightings are the 231 triples (w_H, w_D, w_M) that add up to 1 in steps of 0.05. Each index
    keeps its own `multiplicity_share` and `compliance`.
    """
    rates = finite_array("gammas", gammas).reshape(-1, 1)
    triples = [(h, d, _DIVISIONS - h - d) for h in range(_DIVISIONS + 1) for d in range(_DIVISIONS + 1 - h)]

    def scores(name: str, index: Index) -> np.ndarray:
        terms = [getattr(index, term) for term in TERMS]
        if index.penalised is None or None in terms:
            raise InputError(f"{name} lacks a component of Ψ_G, so it cannot be ranked. See its notes.")
        weights = np.array([replace(index.scoring, w_h=h, w_d=d, w_m=m).weights for h, d, m in triples])
        return np.exp(-rates * index.penalised.value) * (weights @ [term.value for term in terms])

    return np.mean(scores("a", a) > scores("b", b), axis=1)
