"""The cost of work that is sent in several parts, and the check of its whole against the budget."""

from collections.abc import Callable

from qiskit.providers import BackendV2

from qiskit_symorg.backends.kinds import is_ibm
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.jobs.cost import Cost


def total_cost(parts: list[tuple[Cost, int]], execution: Execution) -> Cost:
    """The cost of running each part that many times."""
    return Cost.total(parts).against(execution.max_seconds)


def check_budget(cost: Callable[[], Cost], backend: BackendV2, execution: Execution, what: str) -> None:
    """Refuse to start on a device what `execution.max_seconds` could not finish."""
    if execution.max_seconds is not None and is_ibm(backend):
        refuse_above(execution.max_seconds, cost().device_seconds, what)


def refuse_above(max_seconds: float, seconds: float, what: str) -> None:
    if seconds > max_seconds:
        raise InputError(
            f"{what} would take about {seconds:,.0f} s of device time, above max_seconds = "
            f"{max_seconds:g}. Nothing was sent. Ask for less, or raise max_seconds."
        )
