"""An experiment at one and at three times its noise."""

from collections.abc import Mapping
from dataclasses import replace

from qiskit_symorg.core.plan import Plan, Shots
from qiskit_symorg.protocols.base import Design, Outcome
from qiskit_symorg.protocols.choice import PROTOCOLS

SHARES = 4
"""One share of the shots is folded. The error is least if shots go as the two weights, 3/2 and 1/2."""
_FOLDED = "folded-"
_CALIBRATION, _SECTOR_PROBES = "readout", "probes"


def with_folds(share: Plan) -> Plan:
    """From a plan for one share of the shots, that for all: each task as it is, and again folded.

    Both have the same bases and probes, so the luck of their draw cancels in the difference. Both are
    twirled: folding triples a coherent error's angle, and so would give nine times its effect.
    """
    plain, folded = [], []
    for task in share.tasks:
        twirled = replace(task, twirl=task.name != _CALIBRATION)
        once = task.name.startswith((_CALIBRATION, _SECTOR_PROBES))
        plain.append(replace(twirled, shots=task.shots * (SHARES if once else SHARES - 1)))
        folded += [] if once else [replace(twirled, name=_FOLDED + task.name, folded=True)]
    return Plan((*plain, *folded))


def folded_outcome(design: Design, plan: Plan, results: Mapping[str, Shots]) -> Outcome:
    """The folded tasks and the calibration, as if they were a run of their own, with no sector probes."""
    tasks = {
        task.name: replace(task, name=task.name.removeprefix(_FOLDED))
        for task in (plan.untiled or plan).tasks
        if task.folded or task.name == _CALIBRATION
    }
    schemes = {role: own for role, own in design.schemes.items() if role != _SECTOR_PROBES}
    rows = {role: own for role, own in design.rows.items() if not role.startswith("probe")}
    return PROTOCOLS[design.protocol].outcome(
        replace(design, schemes=schemes, rows=rows),
        Plan(tuple(tasks.values())),
        {task.name: results[name] for name, task in tasks.items()},
    )
