"""A run's manifest and ledgers as a flat table for reports."""

from typing import Any

from qiskit_symorg.core.tiling import layout_text
from qiskit_symorg.jobs.store.ledger import Attempt, Ledger, SessionRecord

_MOST_JOB_IDS = 20  # A few lines of a report. The manifests list them all.


def provenance(manifest: dict[str, Any], ledgers: list[Ledger]) -> dict[str, Any]:
    """What does not apply to the run is left out."""
    jobs = [job for ledger in ledgers for job in ledger.jobs]
    done = [job for job in jobs if job.shots]
    ids = [job.id for job in jobs if job.id]
    # A session is billed in place of its jobs, and stands with the run that opened it.
    billed: list[Attempt | SessionRecord] = [
        each for job in jobs for each in job.attempts if not each.session
    ]
    billed += [session for ledger in ledgers for session in ledger.sessions]
    rows: dict[str, Any] = {"files": manifest.get("files") or None}
    if manifest["backend"] is not None:
        rows |= {key: manifest[key] for key in ("backend", "simulated", "seed")}
        rows["simulator"] = ", ".join(manifest.get("simulators", ())) or None
        rows["calibration gaps"] = " ".join(manifest.get("backend_notes", ())) or None
    if ledgers:
        rows |= {
            "tiles": ledgers[0].tiles if ledgers[0].tiles > 1 else None,
            "layout": layout_text(ledgers[0].layout, ledgers[0].tiles),
            "depth": max(ledger.depth for ledger in ledgers),
            "two-qubit gates": max(ledger.two_qubit_gates for ledger in ledgers),
            "shots": sum(job.executions for job in done) * ledgers[0].tiles,
            "jobs": f"{len(done)} of {len(jobs)} done",
            "job ids": ", ".join(ids[:_MOST_JOB_IDS]) + (", …" if ids[_MOST_JOB_IDS:] else "") or None,
            "device seconds charged": _total([each.seconds for each in billed]),
            "resource units charged": _total([each.units for each in billed]),
            "sampler options": str(ledgers[0].execution["sampler_options"] or "") or None,
        }
    rows |= {
        "started": manifest["created"],
        "last shots stored": max((job.collected for job in done if job.collected), default=None),
        "versions": ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
        "request hash": manifest["request_hash"][:16],
    }
    return {name: value for name, value in rows.items() if value is not None}


def _total(charges: list[float | None]) -> float | None:
    """None until all are known."""
    return sum(filter(None, charges)) if charges and None not in charges else None
