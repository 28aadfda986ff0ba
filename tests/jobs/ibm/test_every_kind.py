"""Each fault, for each kind of run: it ends complete, with every job run once and within the budget."""

import copy
import os
from collections import Counter
from contextlib import suppress

import pytest

import qiskit_symorg as so
from tests.jobs.ibm.kinds import KINDS

FAULTS = {
    "502 after acceptance": {"faults": [None, "502"]},
    "dropped, and listed late": {"faults": [None, "drop"], "lag": 1},
    "a page for an answer": {"faults": ["html"]},
    "lasting 429": {"faults": [None, *[429] * 5]},
    "forbidden": {"faults": [None, 403]},
    "a job fails half way": {"failing": {1}, "failing_after": 0.5},
    "an unreadable result": {"unreadable": {0: '{"schema_version": "v2.0", "da'}},
    "late charges in resource units": {"late": 3, "units": "resource units"},
    "a batch expires": {"plan": "Open", "gap": 700},
    "a session expires": {"gap": 700},
    "the limit is reached": {"usage": {"usage_limit_seconds": 3, "usage_consumed_seconds": 0}},
}


@pytest.mark.parametrize("kind", KINDS)
def test_all_faults_at_once(ibm, tmp_path, kind):
    faults = {"faults": ["html", "drop", "502", 403], "failing": {3}, "lag": 1, "late": 2}
    recover(ibm, tmp_path, kind, faults | FAULTS["an unreadable result"], "job")


@pytest.mark.skipif(not os.environ.get("SYMORG_LONG"), reason="44 cases; set SYMORG_LONG=1")
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_fault(ibm, tmp_path, kind, fault):
    mode = next((mode for mode in ("batch", "session") if mode in fault), "job")
    recover(ibm, tmp_path, kind, FAULTS[fault], mode)


def recover(ibm, folder, kind, faults, mode):
    sound = copy.deepcopy({name: getattr(ibm, name) for name in ("unreadable", "gap", "usage")})
    vars(ibm).update(copy.deepcopy(faults))
    execution = so.Execution(max_seconds=300, mode=mode)
    for _ in range(3):
        with suppress(so.RunError):
            KINDS[kind](ibm.backend, folder, execution)
        vars(ibm).update(sound)
    assert KINDS[kind](ibm.backend, folder, execution).status().complete
    runs = Counter(job.request["tags"][1] for job in ibm.live_jobs if not job.retried)
    assert set(runs.values()) == {1}
    assert {job.state for job in ibm.live_jobs} == {"Completed"}
    assert ibm.charged() <= 300
