"""Real submitting processes, made cheap: each is forked from one that has done the imports."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress

import pytest

_PATIENCE_SECONDS = 120


def _prepare():
    """Qiskit's threads would not survive a fork, so it is told to start none."""
    os.environ |= {"QISKIT_IN_PARALLEL": "TRUE", "OPENBLAS_NUM_THREADS": "1"}
    from tqdm import tqdm

    import qiskit_symorg as so
    from tests import socket_guard
    from tests.jobs.ibm import kinds, server

    tqdm.monitor_interval = 0
    tqdm.set_lock(threading.RLock())
    socket_guard.install(patch := pytest.MonkeyPatch())
    server.skip_pauses(patch)
    logging.disable(logging.WARNING)
    kinds.EXPERIMENT.plan(so.load_backend("fake_lagos"))
    kinds.small_task()
    for name in ("train", "sweep", "open_run", "Run", "EchoRun"):
        getattr(so, name)
    gc.freeze()


def _fork(url, kind, folder, options):
    if child := os.fork():
        return child
    try:
        signal.alarm(_PATIENCE_SECONDS)
        _submit(url, kind, folder, options)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _submit(url, kind, folder, options):
    """Make the request or, with no `kind`, resume the folder. After an error, try again as a user would."""
    import qiskit_symorg as so
    from tests.jobs.ibm import kinds, server

    server.point_client_at(url, pytest.MonkeyPatch())
    service = server.connect(url)
    for _ in range(3):
        with suppress(so.InputError, so.RunError):
            if kind is None:
                so.open_run(folder, service).resume()
            else:
                kinds.KINDS[kind](service.backend(server.NAME), folder, so.Execution(**options))
            return


class Submitters:
    def __init__(self, pool):
        self._pool = pool

    def start(self, url, kind, folder, options):
        """The id of the new process. It stays taken until `release`, so killing it can hit no other."""
        return self._pool.submit(_fork, url, kind, folder, options).result()

    def wait(self, child):
        """The exit code, or minus the signal. The process is left for `release`."""
        return self._pool.submit(_peek, child).result()

    def release(self, child):
        self._pool.submit(os.waitpid, child, 0).result()


def _peek(child):
    ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status


@contextmanager
def submitters():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare) as pool:
        yield Submitters(pool)
