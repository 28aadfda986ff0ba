"""Where a run keeps its records: in memory, unless it is a `RunFolder`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs.store.ledger import Ledger, Reference


class Store:
    """A manifest, a ledger for each round, and the circuits and arrays that they refer to."""

    directory: Path | None = None

    def __init__(self, request: Record, manifest: dict[str, Any]) -> None:
        self.manifest: dict[str, Any] = manifest | {"request": self.put(request, 0, "request")}
        self._ledgers: dict[int, Ledger] = {}

    @property
    def rounds(self) -> int:
        return len(self._ledgers)

    def locked(self) -> AbstractContextManager[Any]:
        """Keep other writers out. Every change reads and saves its ledger inside this."""
        return nullcontext()

    def amend(self, changes: dict[str, Any]) -> None:
        """Replace some keys of the manifest."""
        self.manifest |= changes

    def ledger(self, round: int) -> Ledger | None:
        return self._ledgers.get(round)

    def save(self, ledger: Ledger) -> None:
        self._ledgers[ledger.number] = ledger

    def put(self, record: Record, round: int, name: str) -> Reference:
        return {"kind": record.kind, "record": record}

    def get(self, reference: Reference) -> Record:
        return reference["record"]

    def intact(self, reference: Reference) -> bool:
        return True
