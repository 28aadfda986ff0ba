"""Choosing a protocol, and completing its design with probes and calibration."""

from collections.abc import Callable
from dataclasses import replace

from qiskit_symorg.core.errors import InputError, suggest
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.estimation.readout import calibration_task
from qiskit_symorg.protocols.base import FEWEST_DIRECT_SHOTS, Design, Goal, Protocol
from qiskit_symorg.protocols.populations import Populations
from qiskit_symorg.protocols.probing import probe_tasks
from qiskit_symorg.protocols.schemes import Scheme, round_down
from qiskit_symorg.protocols.tomography import Pauli, Shadows
from qiskit_symorg.protocols.two_copy.pairing import CALIBRATION_STATES
from qiskit_symorg.protocols.two_copy.protocol import TwoCopy

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (Pauli(), Shadows(), TwoCopy(), Populations())
}

EXTRA_SHARE = 0.25
"""What probes and calibration add to the shots, at most."""
_PROBE_SHARE = {1: 0.6, 2: 0.36}
"""Of those, by the number of copies. Calibration has the rest, which two copies halve with their pairing.

Probes need the larger part, as they carry the noise of the gates beside that of the readout.
"""


def protocol_named(name: str) -> str:
    """The usual spelling of a protocol's name."""
    spelling = str(name).strip().lower().replace("_", "-")
    if spelling not in ("auto", *PROTOCOLS):
        raise InputError(f"protocol is {name!r}. {suggest(spelling, ['auto', *PROTOCOLS])}")
    return spelling


def choose(goal: Goal, name: str, fits: Callable[[int], bool]) -> Design:
    """The design of the protocol asked for; for "auto", the one with the least expected error.

    `fits` says whether the backend can afford a circuit of some width.
    """
    if name != "auto":
        return replace(
            PROTOCOLS[name].design(goal), reason=f'"{name}" was asked for: {PROTOCOLS[name].summary}.'
        )
    designs: list[Design] = []
    refusals, passed_over = {}, ""
    for protocol in PROTOCOLS.values():
        try:
            design = protocol.design(goal)
        except InputError as error:
            refusals[protocol.name] = error
            continue
        width = protocol.copies * goal.num_qubits
        if protocol.copies > 1 and not fits(width):
            passed_over = (
                f' "{protocol.name}" would need {width} qubits, too many for this backend to run quickly.'
            )
        elif protocol.copies == 1 or len(goal.trajectory.segments) == 1 or _worth_pairing(design, designs):
            designs.append(design)
    if not designs:
        raise refusals["shadows"]
    best, *others = sorted(designs, key=lambda design: design.expected_error)
    reason = f'"{best.protocol}" measures {PROTOCOLS[best.protocol].summary}'
    if best.protocol == "populations":
        reason += ": no protocol that fits would learn anything of D from these shots." + passed_over
    else:
        rivals = [
            f'"{d.protocol}" {d.expected_error / best.expected_error:.2g} times'
            for d in others
            if d.protocol != "populations"
        ]
        reason += ", and has the least expected error" + (
            f" ({', '.join(rivals)} as much)." if rivals else "."
        )
    return replace(best, reason=reason)


def _worth_pairing(design: Design, tomographic: list[Design]) -> bool:
    """With a circuit for each step, two copies compile one for each two steps. That must halve the error."""
    return all(2 * design.expected_error < other.expected_error for other in tomographic)


def make_plan(goal: Goal, design: Design, probes: bool, calibration: bool, seed: int) -> tuple[Plan, Design]:
    """The plan, and the design completed with what analysis needs to read its shots."""
    protocol, unit = PROTOCOLS[design.protocol], design.unit
    extra = int(EXTRA_SHARE * goal.shots * goal.num_steps)
    for_probes = int(extra * (_PROBE_SHARE[protocol.copies] if probes else 0.5 * (protocol.copies == 1)))
    budget = (extra - for_probes) // protocol.copies
    schemes = dict(design.schemes)
    rows: dict[str, list] = {}
    extras: list[Task] = []
    if probes:
        extras, probe_schemes, rows = probe_tasks(goal, for_probes, unit, seed)
        schemes |= probe_schemes
    if calibration and budget >= 2 * FEWEST_DIRECT_SHOTS:
        extras.append(calibration_task(goal.num_qubits, round_down(budget, unit)))
    if calibration and protocol.copies == 2:
        each = max(budget // CALIBRATION_STATES, FEWEST_DIRECT_SHOTS)
        schemes["pairing"] = Scheme("z", CALIBRATION_STATES, round_down(each, unit))
    design = replace(design, schemes=schemes)
    tasks, own_rows = protocol.tasks(goal, design, extras, seed)
    return Plan(tuple(tasks)), replace(design, rows=rows | own_rows)
