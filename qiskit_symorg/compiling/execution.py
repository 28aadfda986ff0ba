"""How to run a plan, as opposed to what to measure."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qiskit_symorg.core.errors import InputError, suggest, whole_number

if TYPE_CHECKING:
    from qiskit.transpiler import PassManager

MODES = ("batch", "job", "session")
SIMULATORS = ("auto", "aer")


@dataclass(frozen=True, kw_only=True)
class Execution:
    """Options for compiling and running, taken wherever a backend is.

    Attributes:
        initial_layout: The device qubit of each circuit qubit where the ansatz starts (twice as many
            for two copies). By default, the best calibrated ones.
        tiles: How many copies of the circuits run side by side and share the shots, or "auto" for as many
            well-calibrated ones as save time. Results are then for the mean of the tiles.
        optimization_level: Qiskit's, from 0 to 3.
        pass_manager: A staged pass manager replaces the built-in one, and chooses the layout. A plain
            one runs after it, on every circuit.
        mode: "job" sends each IBM job alone, and cannot expire. A "batch" has a limited life. A "session"
            holds the device for the whole call, and is charged for that.
        sampler_options: Options of IBM's `Sampler`, as nested mappings.
        max_seconds: A budget of device time. Work that is estimated to take more is refused.
        instance: The name or CRN of the IBM instance that pays. By default, the one where the run began, or
            else the backend's.
        dry_run: For plans only: have IBM validate the jobs and give their time, where the instance can.
        max_job_executions: The most rows × shots in one IBM job, if below the service's limit.
        simulator: With "aer", Aer samples the full circuits itself. "auto" takes the fast simulation
            wherever that is known to give the same distribution.
        pool: Spreads local simulation over workers. Results do not depend on it.
    """

    initial_layout: Sequence[int] | None = None
    tiles: int | str | None = None
    optimization_level: int = 2
    pass_manager: PassManager | None = None
    mode: str = "job"
    sampler_options: Mapping[str, Any] | None = None
    max_seconds: float | None = None
    instance: str | None = None
    dry_run: bool = False
    max_job_executions: int | None = None
    simulator: str = "auto"
    pool: Executor | None = None

    def __post_init__(self) -> None:
        whole_number("optimization_level", self.optimization_level, minimum=0, maximum=3)
        if self.initial_layout is not None:
            object.__setattr__(self, "initial_layout", _checked_layout(self.initial_layout))
        if self.tiles is not None:
            object.__setattr__(self, "tiles", _checked_tiles(self.tiles))
        for name, known in (("mode", MODES), ("simulator", SIMULATORS)):
            object.__setattr__(self, name, value := str(getattr(self, name)).casefold())
            if value not in known:
                raise InputError(f"{name} is {value!r}. {suggest(value, known)}")
        if not isinstance(self.sampler_options, Mapping | None):
            raise InputError(
                f"sampler_options is a {type(self.sampler_options).__name__}. "
                "Give a mapping, such as {'twirling': {'enable_gates': True}}."
            )
        budget = self.max_seconds
        if budget is not None and not (isinstance(budget, numbers.Real) and 0 <= float(budget) < math.inf):
            raise InputError(f"max_seconds is {budget!r}. Give a number of seconds, or None for no budget.")
        if not isinstance(self.instance, str | None):
            raise InputError(f"instance is {self.instance!r}. Give the name or the CRN of an IBM instance.")
        if not isinstance(self.dry_run, bool):
            raise InputError(f"dry_run is {self.dry_run!r}. Give True or False.")
        if self.max_job_executions is not None:
            whole_number("max_job_executions", self.max_job_executions)
        if not isinstance(self.pool, Executor | None):
            raise InputError(
                f"pool is a {type(self.pool).__name__}. Give a concurrent.futures.Executor, such as "
                "worker_pool(2) or a Dask client's get_executor()."
            )
        if self.pass_manager is not None:
            self._check_pass_manager()

    def _check_pass_manager(self) -> None:
        from qiskit.transpiler import PassManager, StagedPassManager

        if not isinstance(self.pass_manager, PassManager):
            raise InputError(
                f"pass_manager is a {type(self.pass_manager).__name__}. Give a Qiskit PassManager."
            )
        if isinstance(self.pass_manager, StagedPassManager) and self.initial_layout is not None:
            raise InputError(
                "initial_layout and a staged pass_manager both choose the layout. "
                "Give the layout to generate_preset_pass_manager instead."
            )


def checked_execution(execution: Any) -> Execution:
    """Return `execution` if it is one, and the default for None."""
    if not isinstance(execution, Execution | None):
        raise InputError(f"execution is a {type(execution).__name__}. Give an Execution(…), or None.")
    return execution or Execution()


def _checked_tiles(tiles: Any) -> int | str:
    if not isinstance(tiles, str | bool):
        return whole_number("tiles", tiles)
    if str(tiles).casefold() != "auto":
        raise InputError(f'tiles is {tiles!r}. Give "auto" or a number of tiles, or leave it out.')
    return "auto"


def _checked_layout(layout: Any) -> tuple[int, ...]:
    if isinstance(layout, str | Mapping | set) or not isinstance(layout, Iterable):
        raise InputError(f"initial_layout is {layout!r}. Give a list of device qubits, such as [4, 5, 6].")
    qubits = tuple(whole_number("Each qubit of initial_layout", qubit, minimum=0) for qubit in layout)
    if len(set(qubits)) < len(qubits):
        raise InputError(f"initial_layout is {list(qubits)}, which repeats a qubit. Name each one once.")
    return qubits
