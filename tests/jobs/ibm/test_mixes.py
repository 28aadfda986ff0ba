"""Random mixes of faults, charges, kills and two submitting processes. SYMORG_LONG=1 runs all 200."""

import os
import signal
import sys
from collections import Counter

import numpy as np
import pytest

import qiskit_symorg as so
from qiskit_symorg.jobs.store.manifest import read_manifest
from tests.jobs.ibm import server_device
from tests.jobs.ibm.kinds import KINDS
from tests.jobs.ibm.server import IBMServer, skip_pauses
from tests.jobs.ibm.submitters import submitters

MIXES = 200 if os.environ.get("SYMORG_LONG") else 8


def draw_server(ibm, rng):
    """Jobs take 1.5 to 12 s where 2 s are estimated, so that they run into caps and budgets."""
    charges = rng.uniform(1.5, 4) * rng.uniform(1, 3, size=100) ** rng.integers(2)
    ibm.charge = lambda job: float(charges[int(job.id[3:]) % 100])
    faults = [None, "502", "drop", "html", 429, 500, 403]
    ibm.faults = [faults[index] for index in rng.choice(7, size=12, p=[0.64, *[0.06] * 6])]
    ibm.failing, ibm.failing_after = set(np.flatnonzero(rng.random(30) < 0.15)), rng.random()
    ibm.late, ibm.lag, ibm.gap = (int(rng.choice(each)) for each in ([0, 0, 3, 30], [0, 1], [0, 1, 5]))
    ibm.units = rng.choice(["seconds", "resource units"])
    ibm.unreadable = {int(rng.integers(12)): "<html>"}


def run_processes(ibm, rng, processes, requests, tally):
    """Start them together. Each may be killed at some request, while jobs finish at random."""
    with ibm.lock:
        children = [processes.start(ibm.url, *request) for request in requests]
        kills = {child: rng.integers(5, 110) for child in children if rng.random() < 0.6}

        def meddle(*_):
            for child in kills:
                kills[child] -= 1
                if kills[child] == 0:
                    os.kill(child, signal.SIGKILL)
            if (queued := [job for job in ibm.jobs if job.state == "Queued"]) and rng.random() < 0.15:
                ibm.finish(queued[rng.integers(len(queued))])

        ibm.after_request = meddle
    codes = [processes.wait(child) for child in children]
    with ibm.lock:
        ibm.after_request = lambda *_: None
        ibm.wait(int(rng.choice([0, 100])))
    for child in children:
        processes.release(child)
    assert set(codes) <= {0, -signal.SIGKILL}
    tally["kills"] += codes.count(-signal.SIGKILL)


def paid_twice(ibm):
    """The jobs that IBM's client sent again by itself, and that were charged as well as the one before."""
    latest, found = {}, []
    for job in ibm.jobs:
        tag = job.request["tags"][1]
        if job.retried and job.charge and latest[tag].charge:
            found.append(job)
        if not job.retried or job.charge:
            latest[tag] = job
    return found


def one_mix(ibm, seed, folder, processes, tally):
    rng, kind = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)]
    draw_server(ibm, rng)
    mode = rng.choice(["job", "batch", "session"], p=[0.5, 0.15, 0.35])
    options = {"max_seconds": rng.uniform(10, 24), "mode": str(mode)}
    request = kind, folder, options
    run_processes(ibm, rng, processes, [request, request], tally)
    run_processes(ibm, rng, processes, [request, (None, folder, None)][rng.integers(2) :], tally)

    with ibm.lock:
        for job in ibm.jobs:
            if job.state == "Queued":
                ibm.finish(job)
        ibm.wait(10**5)
        ibm.unreadable, ibm.lag = {}, 0
    twice = paid_twice(ibm)
    excused = 0 if mode == "session" else sum(job.charge for job in twice)
    assert ibm.charged() - excused <= options["max_seconds"] + 1e-9

    if ibm.jobs:
        tally["complete"] += so.open_run(folder, ibm.service).status().complete
    ledgers = [read_manifest(path).get("round") or {"jobs": []} for path in folder.rglob("manifest.json")]
    stored = {job["tag"]: job["executions"] for each in ledgers for job in each["jobs"] if job["shots"]}
    finished = {}
    for job in (job for job in ibm.jobs if job.state == "Completed"):
        assert job.request["tags"][1] not in finished or job.retried
        finished[job.request["tags"][1]] = server_device.executions(job.program)
    assert stored == finished
    tally.update(
        {
            "jobs": len(ibm.jobs),
            "stopped at the cap": sum(job.reason_code == 1305 for job in ibm.jobs),
            "sent twice by the client": sum(job.retried for job in ibm.jobs),
            "of those, charged twice": len(twice),
            "mixes above the budget for that": int(ibm.charged() > options["max_seconds"] + 1e-9),
            "mixes above 80% of the budget": int(ibm.charged() > 0.8 * options["max_seconds"]),
        }
    )


@pytest.mark.skipif(sys.platform != "linux", reason="forks and waits as Linux does")
def test_no_mix_passes_the_budget_or_loses_a_shot(tmp_path, monkeypatch):
    """The draws are seeded. The order in which two processes reach the server is not."""
    skip_pauses(monkeypatch)
    tally = Counter()
    with submitters() as processes:
        for seed in range(MIXES):
            with pytest.MonkeyPatch.context() as patch, IBMServer().serving(patch) as ibm:
                try:
                    one_mix(ibm, seed, tmp_path / str(seed), processes, tally)
                except AssertionError as error:
                    error.add_note(f"In mix {seed}.")
                    raise
            if (seed + 1) % 8 == 0:
                print(f"\nAfter {seed + 1} mixes:", dict(tally), flush=True)
    assert tally["kills"] >= MIXES / 2
    assert tally["jobs"] >= 2 * MIXES
