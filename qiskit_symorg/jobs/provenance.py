"""A run's manifest and ledgers as a flat table for reports."""

from typing import Any

from qiskit_symorg.jobs.store.ledger import Ledger

_MOST_JOB_IDS = 20


def provenance(manifest: dict[str, Any], ledgers: list[Ledger]) -> dict[str, Any]:
    """What does not apply to the run is left out."""
    jobs = [job for ledger in ledgers for job in ledger.jobs]
    done = [job for job in jobs if job.shots]
    ids = [job.id for job in jobs if job.id]
    charges = [attempt.seconds for job in jobs for attempt in job.attempts]
    rows: dict[str, Any] = {"files": manifest.get("files") or None}
    if manifest["backend"] is not None:
        rows |= {key: manifest[key] for key in ("backend", "simulated", "seed")}
        rows["simulator"] = ", ".join(manifest.get("simulators", ())) or None
        rows["calibration gaps"] = " ".join(manifest.get("backend_notes", ())) or None
    if ledgers:
        rows |= {
            "layout": ", ".join(map(str, ledgers[0].layout)),
            "depth": max(ledger.depth for ledger in ledgers),
            "two-qubit gates": max(ledger.two_qubit_gates for ledger in ledgers),
            "shots": sum(job.executions for job in done),
            "jobs": f"{len(done)} of {len(jobs)} done",
            "job ids": ", ".join(ids[:_MOST_JOB_IDS]) + (", …" if ids[_MOST_JOB_IDS:] else "") or None,
            "device seconds charged": sum(filter(None, charges)) if charges and None not in charges else None,
            "sampler options": str(ledgers[0].execution["sampler_options"] or "") or None,
        }
    rows |= {
        "started": manifest["created"],
        "last shots stored": max((job.collected for job in done if job.collected), default=None),
        "versions": ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
        "request hash": manifest["request_hash"][:16],
    }
    return {name: value for name, value in rows.items() if value is not None}
