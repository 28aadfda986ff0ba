"""From sector statistics to the index."""

from collections.abc import Iterable

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.index import Index
from qiskit_symorg.index.statistics import SectorStatistics


def score(
    statistics: SectorStatistics,
    defect: float | None = 0.0,
    relative_defect: float | None = 0.0,
    notes: Iterable[str] = (),
) -> Index:
    """The index of exact or estimated statistics, under the default scoring."""
    absolute, relative = (
        None if part is None else Estimate.exact(part) for part in (defect, relative_defect)
    )
    return Index(statistics, absolute, relative, (*statistics.notes, *notes))
