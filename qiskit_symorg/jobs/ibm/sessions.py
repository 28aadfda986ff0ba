"""Batches and sessions. A session is charged for all the time that it holds the device."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from qiskit_ibm_runtime import Batch, IBMBackend, QiskitRuntimeService, Session

from qiskit_symorg.backends.ibm_account import ask, ibm_backend, instance_hash
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.ibm_internals import http_status, instance_of, sampler_mode, session_details
from qiskit_symorg.jobs.ibm.billing import Quota, charge_of
from qiskit_symorg.jobs.store.ledger import SessionRecord

_LONGEST_LIFE = 8 * 3600 - 1
"""A session's life must be below the plan's maximum, which is eight hours on the paid ones."""


def refuse_session_on_open_plan(quota: Quota) -> None:
    if quota.instance["plan"] == "open":
        raise InputError(
            f'mode is "session", but the instance {quota.instance["name"]!r} is on the Open plan, which has '
            'no sessions. Nothing was sent. Use mode = "job", or name an instance on a paid plan.'
        )


def open_session(backend: IBMBackend, limits: tuple[int, int] | None) -> SessionRecord:
    """`limits` are its life and the cap of each job. It costs nothing until a job starts."""
    life, cap = (min(limits[0], _LONGEST_LIFE), limits[1]) if limits else (None, None)
    try:
        session = ask(backend.service, "open a session", lambda: Session(backend, max_time=life))
    except RunError as error:
        if http_status(error) not in (400, 403, 422):
            raise
        cause = str(error).partition(" Nothing is lost.")[0]
        raise RunError(
            f'{cause} Nothing was sent. The Open plan has no sessions: use mode = "job".'
        ) from None
    return SessionRecord(session.session_id, backend.name, instance_hash(instance_of(backend)), life, cap)


def update_session(service: QiskitRuntimeService, record: SessionRecord, close: bool = False) -> bool:
    """Close it if asked, and note whether it takes jobs and what it cost. Says whether IBM answered."""

    def update() -> None:
        backend = ibm_backend(record.backend, service, record.instance)
        if close and record.accepting:
            sampler_mode(backend, record.id).close()
            record.accepting = False
        details = session_details(backend, record.id)
        record.accepting = details["accepting_jobs"] and details["state"] != "closed"
        if details["state"] == "closed":
            record.seconds, record.units = charge_of(details.get("usage") or {}, details.get("elapsed_time"))

    # IBM ends an idle session by itself, and until it has a charge the budget counts its whole life.
    with suppress(InputError, RunError):
        ask(service, "close the session" if close else "read the session", update, patient=close)
        return True
    return False


@contextmanager
def batch(backend: IBMBackend) -> Iterator[Batch]:
    """A batch is charged by its jobs alone, so each submission has its own."""
    opened = ask(backend.service, "open a batch", lambda: Batch(backend))
    try:
        yield opened
    finally:
        with suppress(RunError):  # IBM closes it when it falls idle.
            ask(backend.service, "close the batch", opened.close)
