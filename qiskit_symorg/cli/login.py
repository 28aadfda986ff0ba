"""Whose IBM account a command uses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import qiskit_symorg as so


@dataclass
class Login:
    """The options `--account` and `--instance`, and the service that `main` was given, if any."""

    given: Any = None
    account: str | None = None
    instance: str | None = None

    @cached_property
    def service(self) -> Any:
        """None stands for the account that a run began with, or else the default one."""
        return self.given if self.account is None else so.saved_service(self.account)

    def backend(self, name: str) -> Any:
        """A rehearsal on a simulator needs no account, whichever the file names."""
        is_device = name.strip().casefold().startswith("ibm")
        return so.load_backend(name, self.service if is_device else None, self.instance)
