"""The free parameters of the index."""

import math
import numbers
from dataclasses import dataclass

import numpy as np

from qiskit_symorg.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Ψ_G = exp(−γΔ) (w_H H + w_D D + w_M M), with D = (1 − s) D_inter + s D_mult.

    The weights are used as given; the paper's add up to 1. Its published tables take
    `multiplicity_share=0`, although its definition, and this default, is 0.5.

    >>> Scoring().weights  # Of H, D_inter, D_mult and M.
    array([0.4  , 0.175, 0.175, 0.25 ])
    >>> import qiskit_symorg as so
    >>> bell = so.index_of_states([[0.5**0.5, 0, 0, 0.5**0.5]], so.U1(2))
    >>> bell.rescore(Scoring(w_h=1, w_d=0, w_m=0)).psi  # H alone: ln 2 / ln 3
    0.6309
    """

    w_h: float = 0.40
    w_d: float = 0.35
    w_m: float = 0.25
    gamma: float = 3.0
    multiplicity_share: float = 0.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, numbers.Real) or not math.isfinite(value) or value < 0:
                raise InputError(f"{name} must be a finite number of at least 0, but is {value!r}.")
        if self.multiplicity_share > 1:
            raise InputError(f"multiplicity_share must be at most 1, but is {self.multiplicity_share}.")

    @property
    def weights(self) -> np.ndarray:
        """The weights of H, D_inter, D_mult and M."""
        share = self.multiplicity_share
        return np.array([self.w_h, self.w_d * (1 - share), self.w_d * share, self.w_m])
