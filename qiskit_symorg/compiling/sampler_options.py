"""The user's Sampler options, and what each job adds to them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, whole_number

if TYPE_CHECKING:
    from qiskit_ibm_runtime.options_models import SamplerOptions

_SHOTS_PER_TWIRL = 16
_MOST_TWIRLS = 32
_MOST_USER_TAGS = 3
"""IBM allows five, and two are ours."""


def option(execution: Execution, section: str, name: str) -> Any:
    """One of the user's options, or None if it is left to the default."""
    options = (execution.sampler_options or {}).get(section) or {}
    if not hasattr(options, "get"):
        raise InputError(f"sampler_options[{section!r}] must be a dictionary, but is {options!r}.")
    return None if options.get(name) == "auto" else options.get(name)


def _randomizations(execution: Execution) -> list[int | None]:
    return [
        None if (value := option(execution, "twirling", name)) is None else whole_number(name, value)
        for name in ("num_randomizations", "shots_per_randomization")
    ]


def asks_for_twirling(execution: Execution) -> bool:
    return any(option(execution, "twirling", name) for name in ("enable_gates", "enable_measure"))


def sets_randomizations(execution: Execution) -> bool:
    return any(_randomizations(execution))


def _twirling_split(shots: int, twirl: bool, execution: Execution) -> tuple[int, int] | None:
    """The randomizations of a row and the shots of each, or None without twirling."""
    if not (twirl or asks_for_twirling(execution)):
        return None
    count, each = _randomizations(execution)
    if count is None and each is not None:
        count = math.ceil(shots / each)
    if count is None:
        # IBM's own default rounds every row up to 64 shots, which the user would pay for.
        wanted = min(_MOST_TWIRLS, math.ceil(shots / _SHOTS_PER_TWIRL))
        count = next((d for d in range(wanted, wanted // 2, -1) if shots % d == 0), wanted)
    return count, each or math.ceil(shots / count)


def returned_shots(shots: int, twirl: bool, execution: Execution) -> int:
    """What a row that asks for `shots` will run, since twirling rounds it."""
    return math.prod(_twirling_split(shots, twirl, execution) or (shots,))


def circuits_per_row(shots: int, twirl: bool, execution: Execution) -> int:
    """One for each randomization."""
    return (_twirling_split(shots, twirl, execution) or (1,))[0]


def checked_options(execution: Execution) -> SamplerOptions:
    """The user's options as the client's model, if they are valid and keep a run safe."""
    from pydantic import ValidationError
    from qiskit_ibm_runtime.options_models import SamplerOptions

    given = dict(execution.sampler_options or {})
    if given.pop("dry_run", False):
        raise InputError(
            "sampler_options asks for a dry run, which returns random bits. "
            "Give Execution(dry_run=True) to plan instead."
        )
    try:
        options = SamplerOptions(**given)
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        raise InputError(f"sampler_options is not valid for IBM's Sampler. {problems}.") from None
    refusals = {
        "environment.private, whose results can be read only once and are lost in a crash": (
            options.environment.private
        ),
        "execution.meas_type, and only classified bits can be analysed": (
            options.execution.meas_type != "classified"
        ),
        "execution.init_qubits to false, and every shot must start from |0…0⟩": (
            not options.execution.init_qubits
        ),
        "default_shots, and the shots come from the experiment": "default_shots" in given,
        f"more than {_MOST_USER_TAGS} environment.job_tags": len(options.environment.job_tags)
        > _MOST_USER_TAGS,
    }
    for reason, applies in refusals.items():
        if applies:
            raise InputError(f"sampler_options sets {reason}. Remove that option.")
    return options


def job_options(
    execution: Execution, shots: int, twirl: bool, tags: list[str], allowed_seconds: int | None
) -> SamplerOptions:
    """The options of one job."""
    options = checked_options(execution).model_copy(deep=True)
    options.environment.job_tags = [*tags, *options.environment.job_tags]
    options.max_execution_time = allowed_seconds
    if twirl:
        options.twirling.enable_gates = True
    if split := _twirling_split(shots, twirl, execution):
        options.twirling.num_randomizations, options.twirling.shots_per_randomization = split
    return options
