"""Spread work over threads, local processes, a Dask cluster or any other executor."""

from __future__ import annotations

import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

from qiskit_symorg.core.errors import InputError, RunError, whole_number
from qiskit_symorg.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Map = Callable[..., Iterator[Any]]
"""The built-in `map`, or one that works on threads."""

MAX_WORKERS = 1024
"""More than any one machine has cores, so a larger number is a slip."""
_CONNECT_SECONDS = 10
"""A running scheduler answers at once; Dask's own 30 s would only delay the error."""


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], pool: Executor | None, label: str
) -> Iterator[Result]:
    """`function` of each item, in order. If the pool breaks, this process does what remains."""
    futures: list[Future[Result]] = []
    done = 0
    try:
        if pool is not None and len(items) > 1:
            try:
                futures.extend(pool.submit(function, item) for item in items)
                for _ in progress(items, label):
                    yield futures[done].result()
                    done += 1
                return
            except BrokenExecutor:
                warnings.warn(
                    "A worker was lost, so the rest of the work runs in this process.", stacklevel=2
                )
        yield from map(function, progress(items[done:], label))
    finally:
        for future in futures[done:]:
            future.cancel()


def allowed_threads() -> int:
    """As many as NumPy's libraries may use, which follow OMP_NUM_THREADS and threadpoolctl's limits."""
    # Aer brings a BLAS that was built without threads, which is no limit that anyone set.
    libraries = [each for each in _loaded_libraries().info() if each.get("threading_layer") != "disabled"]
    return min((library["num_threads"] for library in libraries), default=1)


_loaded_libraries = cache(ThreadpoolController)
"""Finding them takes milliseconds, so it is done once. Their limits are read afresh."""


_blas_lock, _blas_limit, _blas_holders = threading.Lock(), ExitStack(), 0


@contextmanager
def fixed_rounding() -> Iterator[None]:
    """Matrix products on one thread, since the way that BLAS shares them out changes their last digits.

    The limit is the whole process's, so where threads overlap, the first sets it and the last lifts it.
    """
    global _blas_holders
    with _blas_lock:
        if not _blas_holders:
            _blas_limit.enter_context(_loaded_libraries().limit(limits=1, user_api="blas"))
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if not _blas_holders:
                _blas_limit.close()


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    """A `map` on threads, for functions that release the GIL. They end with the block, so forks are safe."""
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map if threads > 1 else map


@contextmanager
def worker_pool(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor | None]:
    """A pool for `Execution(pool=…)`, closed on leaving the block; None if neither argument is given.

    Args:
        workers: This many local processes, of one thread each.
        scheduler: The address of a Dask scheduler, whose workers have this package installed.
    """
    if workers is not None and scheduler is not None:
        raise InputError("Both workers and a scheduler were given. Choose local processes or Dask.")
    if scheduler is not None:
        with _dask_pool(scheduler) as pool:
            yield pool
    elif workers is None:
        yield None
    else:
        # Forking a process that has run Aer or Qiskit's thread pools can deadlock.
        context = multiprocessing.get_context("spawn")
        count = whole_number("workers", workers, maximum=MAX_WORKERS)
        with ProcessPoolExecutor(count, context, initializer=_use_one_thread) as pool:
            yield pool


def _use_one_thread() -> None:
    import qiskit_aer  # noqa: F401 - the limit reaches only libraries that are loaded

    threadpool_limits(1)
    os.environ["RAYON_NUM_THREADS"] = "1"  # Qiskit's own threads, which start on first use


@contextmanager
def _dask_pool(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install it with: pip install dask distributed") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"scheduler is {address!r} ({error}). Give one such as tcp://127.0.0.1:8786."
        ) from None
    except OSError:
        raise RunError(
            f"No Dask scheduler answers at {address}. Check the address and that it runs."
        ) from None
    with client:
        yield client.get_executor(pure=False)
