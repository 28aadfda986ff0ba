"""Put downloaded results of this toolkit's jobs into their run folder. No account is needed."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.jobs.ibm.pubs import store_result
from qiskit_symorg.jobs.store.manifest import MANIFEST
from qiskit_symorg.jobs.store.run_folder import RunFolder
from qiskit_symorg.readers.ibm_results import Download

_SEARCH_DEPTH = 3  # Reaches runs/<sweep>/<point>, without walking a whole home folder.


def import_jobs(downloads: Sequence[Download], directory: str | Path | None = None) -> Path:
    """Store the jobs that the run lacks, and return its folder.

    With no `directory`, the folder is looked for in the current one, and up to three levels below.
    """
    run_id = downloads[0].run_id
    for download in downloads:
        if download.run_id is None or download.run_id != run_id:
            raise InputError(
                f"{download.source} is not a job of the same run as the others. Import it apart."
            )
    folder = _find(run_id) if directory is None else RunFolder.open(directory)
    if folder.manifest["id"] != run_id:
        raise InputError(f"{downloads[0].source} belongs to the run {run_id}, and {directory} holds another.")
    with folder.locked():
        for download in downloads:
            assert download.address is not None
            _, round, number = download.address
            ledger = folder.ledger(round)
            if ledger is None or number >= len(ledger.jobs):
                raise InputError(
                    f"{folder.directory} has no record of {download.source}: it may be an old copy."
                )
            job = ledger.jobs[number]
            if job.shots is None or not folder.intact(job.shots):
                job.id = download.job_id or job.id
                for attempt in job.attempts:
                    if attempt.id == job.id:
                        attempt.state = "done"
                store_result(folder, ledger, number, download.result)
    return folder.directory


def _find(run_id: str | None) -> RunFolder:
    for depth in range(_SEARCH_DEPTH + 1):
        for path in sorted(Path().glob("*/" * depth + MANIFEST)):
            with suppress(InputError):  # Other programs have manifests too.
                if (folder := RunFolder.open(path.parent)).manifest["id"] == run_id:
                    return folder
    raise InputError(
        f"This job belongs to the run {run_id}, whose folder holds its bases and is not under {Path.cwd()}. "
        "Give that folder."
    )
