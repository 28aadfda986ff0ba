"""The backends and `Execution`s that a sweep compares, with their labels and folders."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import product
from typing import Any, NamedTuple

from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.fingerprint import digest
from qiskit_symorg.jobs.device import Device, device_of

MAX_POINTS = 10_000
_NO_EFFECT_ON_SHOTS = ("mode", "max_seconds", "instance", "dry_run", "max_job_executions", "pool")


class Setting(NamedTuple):
    """One backend with one `Execution`. It has no label if neither came from a list."""

    label: str | None
    device: Device
    execution: Execution

    @property
    def folder(self) -> str:
        """Named by what decides the shots, so that a list in another order still resumes the right runs."""
        options = _options(self.execution)
        if self.execution.pass_manager is not None:  # It has no lasting identity, so its label stands for it.
            options["pass_manager"] = str(self.label)
        name = re.sub(r"[^a-z0-9]+", "_", self.device.name.lower())[:40]
        return f"{name}-{digest([self.device.identity, options])[:8]}"


def _is_several(given: Any) -> bool:
    return isinstance(given, Sequence | Mapping) and not isinstance(given, str)


def settings(backends: Any, executions: Any) -> list[Setting]:
    """Every backend with every `Execution`. Each argument is one, a list, or a mapping from labels."""
    devices = [
        device_of(own.backend() if isinstance(own, Noise) else own) for own in _items("backend", backends)
    ]
    options = list(map(checked_execution, _items("execution", executions)))
    if len(devices) * len(options) > MAX_POINTS:
        raise InputError(f"A sweep takes at most {MAX_POINTS:,} pairs of a backend and an execution.")
    labels = product(
        _labels(backends, [device.name for device in devices]), _labels(executions, _differences(options))
    )
    several = _is_several(backends) or _is_several(executions)
    found = [
        Setting(", ".join(filter(None, words)) if several else None, *pair)
        for words, pair in zip(labels, product(devices, options), strict=True)
    ]
    if not several:
        return found
    first: dict[str, Setting] = {}
    for own in found:
        if (earlier := first.setdefault(own.folder, own)) is not own:
            raise InputError(
                f"The settings {earlier.label!r} and {own.label!r} would run alike. List each once; to "
                "repeat a run, sweep the seed."
            )
    if len({own.label for own in found}) < len(found):
        raise InputError("Two settings have the same label. Give each its own.")
    in_session = {own.device.name for own in found if own.device.charges and own.execution.mode == "session"}
    if len(in_session) > 1:
        raise InputError('A sweep has one session, and that holds one device. Use mode="job" for several.')
    return found


def _items(name: str, given: Any) -> list[Any]:
    if not _is_several(given):
        return [given]
    if not given:
        raise InputError(f"The list for {name} is empty. Give at least one.")
    return list(given.values() if isinstance(given, Mapping) else given)


def _labels(given: Any, defaults: list[str]) -> list[str]:
    """A mapping's keys, or else `defaults`, with their position in the list where several are alike."""
    if not _is_several(given):
        return [""]
    if isinstance(given, Mapping):
        return list(map(str, given))
    counts = Counter(defaults)
    return [own if counts[own] == 1 else f"{own} ({place})" for place, own in enumerate(defaults, 1)]


def _options(execution: Execution) -> dict[str, str]:
    """Those that are not the default and can change the shots, with the Sampler's by their dotted paths."""
    default, options = Execution(), dict(_flattened(execution.sampler_options or {}))
    for name in (field.name for field in fields(Execution)):
        value = getattr(execution, name)
        if name not in (*_NO_EFFECT_ON_SHOTS, "sampler_options") and value != getattr(default, name):
            options[name] = "own" if name == "pass_manager" else str(value).replace(" ", "")
    return options


def _flattened(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", str(value)


def _differences(executions: list[Execution]) -> list[str]:
    """For each, the options that not all of them share."""
    each = [_options(own).items() for own in executions]
    shared = set.intersection(*map(set, each))
    return [
        " ".join(f"{name}={value}" for name, value in own if (name, value) not in shared) or "default"
        for own in each
    ]
