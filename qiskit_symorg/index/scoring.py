"""The free parameters of the index."""

import math
import numbers
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from qiskit_symorg.core.errors import InputError, suggest

_COMPLIANCES = ("paper", "size-free")


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Ψ_G = C (w_H H + w_D D + w_M M), with D = (1 − s) D_inter + s D_mult.

    The weights are used as given; the paper's add up to 1. Its published tables take
    `multiplicity_share=0`, although its definition, and this default, is 0.5.

    The paper's compliance is C = exp(−γΔ), which tends to 1 for any ansatz as qubits are added. With
    `compliance="size-free"` it is exp(−γB), for the ansatz's own `Index.breaking` B.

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
    compliance: Literal["paper", "size-free"] = "paper"

    def __post_init__(self) -> None:
        if not isinstance(self.compliance, str) or self.compliance not in _COMPLIANCES:
            raise InputError(
                f"compliance is {self.compliance!r}. {suggest(str(self.compliance), _COMPLIANCES)}"
            )
        for name, value in vars(self).items():
            if name == "compliance":
                continue
            if not isinstance(value, numbers.Real) or not math.isfinite(value) or value < 0:
                raise InputError(f"{name} must be a finite number of at least 0, but is {value!r}.")
        if self.multiplicity_share > 1:
            raise InputError(f"multiplicity_share must be at most 1, but is {self.multiplicity_share}.")

    @property
    def weights(self) -> np.ndarray:
        """The weights of H, D_inter, D_mult and M."""
        share = self.multiplicity_share
        return np.array([self.w_h, self.w_d * (1 - share), self.w_d * share, self.w_m])

    def to_dict(self) -> dict[str, Any]:
        """The keyword arguments. The paper's compliance is left out, as in folders of format version 1."""
        return {name: value for name, value in asdict(self).items() if value != "paper"}
