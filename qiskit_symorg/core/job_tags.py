"""The tags by which IBM's jobs are traced to a run. They are short, since IBM limits their length."""

import re

TAG_KEY = "symorg"
"""Where a job's tag stands in the metadata of its first circuit."""


def run_tag(run_id: str) -> str:
    return f"so-{run_id}"


def job_tag(run_id: str, round: int, job: int) -> str:
    return f"{run_tag(run_id)}-{round}-{job}"


def parse_job_tag(tag: object) -> tuple[str, int, int] | None:
    """Undo `job_tag`, if that is what made `tag`."""
    match = re.fullmatch(r"so-([0-9a-f]{12})-(\d+)-(\d+)", str(tag))
    return (match[1], int(match[2]), int(match[3])) if match else None
