"""What a comparison shows, in a few plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.index import FIELD_TITLES, TERMS, Index, qubit_text
from qiskit_symorg.index.significance import simultaneous

_DEAD_ABOVE = 0.8
"""The device defect past which a verdict calls the output noise: four fifths of full depolarisation."""
_VAGUE_ABOVE = 0.1
"""An interval that reaches this far from the ideal is no evidence of agreement: a device defect of that size
costs a quarter of Ψ_device, and the paper's examples lie closer together in Ψ_G."""
_CHECKS = {
    "correlated readout": "qubits that are misread together",
    "readout drift": "readout errors that changed during the run",
    "drift": "drift between early and late shots (values are means over the run)",
    "unequal copies": "two copies that differ (values are for their mean)",
}


@dataclass(frozen=True)
class Difference:
    """Device minus ideal with its 95% interval, and whether that stands out among all the fields tested."""

    estimate: Estimate
    significant: bool

    @property
    def vague(self) -> bool:
        """Whether the interval is too wide to show either a difference or agreement."""
        return not self.significant and max(-self.estimate.low, self.estimate.high) > _VAGUE_ABOVE


def verdict(
    device: Index, ideal: Index | None, differences: Mapping[str, Difference], findings: Sequence[str]
) -> str:
    """On the ansatz, the device's symmetry, its index, and the run's self-checks, in that order."""
    found = {name for name, gap in differences.items() if gap.significant}
    vague = {name for name, gap in differences.items() if gap.vague}
    sentences = [
        *["Some shots are still missing, so this result is partial."] * device.partial,
        *_on_ansatz(device),
        *_on_symmetry(device, found, vague),
        *_on_index(device, ideal, differences, found, vague),
        *_on_components(device, differences, found, vague),
        *_on_checks(device, findings),
    ]
    return " ".join(sentences)


def windows_verdict(
    devices: Sequence[Index],
    differences: Sequence[Mapping[str, Difference]],
    findings: Sequence[Sequence[str]],
) -> str:
    """The same for all windows of a chain together, where a few false alarms are to be expected."""
    count, first = len(devices), devices[0]
    sentences = [
        *["Some shots are still missing, so this result is partial."] * first.partial,
        *_on_ansatz(first),
    ]
    if unknown := sum(device.psi is None for device in devices):
        sentences.append(f"These shots do not determine Ψ_G in {unknown} of the {count} windows.")
    if not any(device.ideal for device in devices):
        sentences.append("With no ideal beside it, noise may have raised Ψ_G.")
    else:
        differing = sum(any(gap.significant for gap in own.values()) for own in differences)
        sentences.append(
            f"The device differs from the ideal in {differing} of the {count} windows, where shot noise "
            "alone does that in up to 5% on average."
        )
    if vague := sum(own["psi"].vague for own in differences if "psi" in own):
        sentences.append(f"In {vague} of them, these shots cannot tell whether Ψ_G agrees with the ideal.")
    losses = {
        device.subsystem: -gap.estimate.value
        for device, own in zip(devices, differences, strict=True)
        if (gap := own.get("mean_purity")) and simultaneous(gap.estimate, count).high < 0
    }
    if losses:
        worst = max(losses, key=losses.__getitem__)
        where = f"on qubits {qubit_text(worst or ())}"
        sentences.append(f"The purity falls furthest below the ideal {where}, by {losses[worst]:.3f}.")
    if names := sorted({name for own in findings for name in own}):
        sentences.append(
            f"Self-checks for {_joined(names, 'or')} fired in {sum(map(bool, findings))} of the windows, "
            "where chance alone does that in up to 1% on average."
        )
    return " ".join(sentences)


def _on_ansatz(device: Index) -> Iterator[str]:
    if not device.ansatz_breaks:
        return
    if (breaking := device.ansatz_breaking) is None:
        yield f"The ansatz breaks the symmetry (relative defect {device.relative_defect!r})."
        return
    yield (
        f"The ansatz breaks the symmetry: its own breaking is {breaking.value:.3g}, where 0 is symmetric and "
        "1 is a random unitary."
    )
    own, size_free = device.compliance, device.size_free.compliance
    if own and size_free and own.value > size_free.value + _VAGUE_ABOVE:
        yield f"The paper's C = {own.value:.2f} understates that; the size-free C is {size_free.value:.2f}."


def _on_symmetry(device: Index, found: set[str], vague: set[str]) -> Iterator[str]:
    breaking, defect = device.breaking, device.device_defect
    # Noise pulls breaking towards 1 from either side, so it judges a device only under a symmetric ansatz.
    judges = {"breaking": None if device.ansatz_breaks else breaking, "device_defect": defect}
    told = {name: f"{FIELD_TITLES[name].lower()} {own!r}" for name, own in judges.items() if own}
    numbers = f"{' and '.join(told.values())}, where 0 is perfect and 1 is fully depolarised"
    if defect and defect.value > _DEAD_ABOVE and defect.low > _DEAD_ABOVE / 2 and not _keeps_charge(device):
        yield f"The device's output is mostly noise: {numbers}."
    elif found & told.keys():
        yield f"The device breaks the symmetry{' too' * device.ansatz_breaks}: {numbers}."
    elif "breaking" in found:
        yield f"The device moves the breaking to {breaking!r}."
    elif breaking and "breaking" in told.keys() - vague and "device_defect" in vague:
        yield f"The device's breaking is at most {breaking.high:.2g}, where 1 is fully depolarised."
        yield f"These shots cannot tell whether it keeps states in their sectors: {told['device_defect']}."
    elif told and vague >= told.keys() - {"breaking"} and vague & told.keys():
        yield f"These shots cannot tell whether the device breaks the symmetry: {numbers}."
    elif told:
        yield f"The probes detect no symmetry breaking by the device: {numbers}."
    elif device.probes:
        yield "These shots cannot tell whether the device breaks the symmetry."
    if "charge_drift" in found and (drift := device.charge_drift):
        how = "lose excitations on average, as in relaxation" if drift.value < 0 else "gain excitations"
        yield f"Its qubits {how}."


def _keeps_charge(device: Index) -> bool:
    """On many qubits a few flips take every probe out of its sector, while the charge has hardly moved."""
    return not device.ansatz_breaks and bool(device.breaking and device.breaking.high < _DEAD_ABOVE / 2)


def _on_index(
    device: Index,
    ideal: Index | None,
    differences: Mapping[str, Difference],
    found: set[str],
    vague: set[str],
) -> Iterator[str]:
    psi, kept, exact = device.psi, device.psi_device, ideal.psi if ideal else None
    if psi is None:
        low, high = device.psi_bounds
        yield f"These shots do not determine Ψ_G, which lies between {low:.3f} and {high:.3f}."
        return
    if exact is None:
        yield f"Ψ_G is {psi!r}. With no ideal beside it, noise may have raised it."
        yield from ["Ψ_device is therefore an upper bound."] * bool(kept)
        return
    if kept and "psi_device" in found:
        yield f"Ψ_device keeps {kept.value / exact.value:.0%} of the ideal {exact!r}."
    gap = differences["psi"].estimate.value
    if "psi" in vague:
        yield "These shots cannot tell whether Ψ_G agrees with the ideal."
    elif "psi" not in found:
        yield "Ψ_G agrees with the ideal within shot noise."
    elif gap > 0:
        yield f"Ψ_G is inflated by noise: it reads {gap:.3f} above the ideal."
    else:
        yield f"Ψ_G falls {-gap:.3f} below the ideal."


def _on_components(
    device: Index, differences: Mapping[str, Difference], found: set[str], vague: set[str]
) -> Iterator[str]:
    symbols = {
        name: FIELD_TITLES[name].split()[-1]
        for name in TERMS
        if name in differences.keys() & device.field_order
    }
    if departed := [symbols[name] for name in symbols if name in found]:
        yield f"Of its components, {_joined(departed)} differ{'s' * (len(departed) == 1)} from the ideal."
    elif symbols.keys() - vague:
        agreeing = [symbols[name] for name in symbols if name not in vague]
        yield f"No difference shows in {_joined(agreeing, 'or')}."
    if unknown := [symbols[name] for name in symbols if name in vague]:
        yield f"These shots cannot tell whether {_joined(unknown, 'or')} differs from the ideal."
    if "mean_fidelity" in found:
        yield f"The fidelity with the ideal states is {device.mean_fidelity!r}."
    if "mean_purity" in found:
        gap = differences["mean_purity"].estimate.value
        yield f"The purity is {abs(gap):.3f} {'below' if gap < 0 else 'above'} the ideal on average."


def _on_checks(device: Index, findings: Sequence[str]) -> Iterator[str]:
    if findings:
        yield f"The run's self-checks found {_joined([_CHECKS[name] for name in findings])}."
    elif checks := ["drift of the states" if name == "drift" else name for name in device.statistics.checks]:
        yield f"The run's self-checks found no {_joined(checks, 'or')}."


def _joined(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
