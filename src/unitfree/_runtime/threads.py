"""The thread count of a call, and a parallel map over a shared thread pool."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from threading import Lock

from .cgroups import read_cpu_limit
from .floating_point import disable_flush_to_zero

# The minimum work per thread. Waking a thread, warming its caches and joining it costs much of this.
_NANOSECONDS_PER_THREAD = 120_000

# Carries scikit-learn's `n_jobs` to one call without affecting the other calls in the process.
thread_count_override: ContextVar[int | None] = ContextVar("thread_count_override", default=None)


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use, capped by its container's quota."""
    return math.ceil(min(os.process_cpu_count() or 1, read_cpu_limit()))


def choose_thread_count(nanoseconds: float) -> int:
    """Return the thread count for work that would take one thread about `nanoseconds`."""
    useful_count = int(nanoseconds // _NANOSECONDS_PER_THREAD)
    if useful_count < 2:
        return 1
    return min(useful_count, thread_count_override.get() or _get_max_thread_count())


def _get_max_thread_count() -> int:
    if setting := os.environ.get("UNITFREE_THREADS"):
        if not _is_positive_integer(setting):
            raise ValueError(f"UNITFREE_THREADS must be an integer >= 1 or unset, got {setting!r}.")
        return int(setting)
    # joblib and Dask set this in their workers. It may list a count for each level of nesting.
    outermost_count = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if _is_positive_integer(outermost_count) and not _is_set_for_dask_workers():
        return min(int(outermost_count), get_cpu_count())
    return get_cpu_count()


def _is_set_for_dask_workers() -> bool:
    """Return whether OMP_NUM_THREADS was set by a local Dask cluster, for its workers and not this process.

    A cluster adds the variables of its `pre-spawn-environ` setting to the environment of the process that
    starts it, and never removes them. It keeps those that exist, and `os.environ` keeps insertion order, so
    the cluster's OMP_NUM_THREADS directly follows the setting's first variable, and the user's does not.
    """
    if (worker_class := getattr(sys.modules.get("distributed"), "Worker", None)) is None:
        return False
    if worker_class._instances or sys.modules["multiprocessing"].parent_process():
        return False  # this is a Dask or joblib worker
    setting = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ")
    variables = {name: str(value) for name, value in setting.items() if value is not None}
    inserted = [name for name in os.environ if name in variables]
    return (
        len(inserted) == len(variables)
        and os.environ["OMP_NUM_THREADS"] == variables.get("OMP_NUM_THREADS")
        and inserted.index("OMP_NUM_THREADS") == inserted.index(next(iter(variables))) + 1
    )


def _is_positive_integer(setting: str) -> bool:
    return setting.strip().isdecimal() and int(setting) >= 1


def split_range(count: int, chunk_size: int) -> list[tuple[int, int]]:
    """Return the (start, stop) pairs that split `range(count)` into chunks of at most `chunk_size`."""
    return [(start, min(start + chunk_size, count)) for start in range(0, count, chunk_size)]


@cache
def _get_pool() -> ThreadPoolExecutor:
    """Return the shared pool. It starts threads on demand and keeps them, since waking one costs far less."""
    return ThreadPoolExecutor(max(64, get_cpu_count()), "unitfree")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)  # a child inherits the pool but not its threads


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int
) -> list[Result]:
    """Return `list(map(function, items))`, computed by up to `thread_count` threads including this one.

    It never waits for a pool thread to become free. Calls of `function` must be short, and none starts after
    an exception or Ctrl-C. If several calls fail, the exception of the earliest item is raised.
    """
    if thread_count == 1 or len(items) < 2:
        return [function(item) for item in items]
    pending = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def process_pending() -> None:
        while True:
            try:
                item_index, item = pending.pop()
            except IndexError:
                return
            try:
                results[item_index] = function(item)
            except Exception as error:
                errors[item_index] = error
                pending.clear()

    locks = [Lock() for _ in range(min(thread_count, len(items)) - 1)]  # each is held while its worker runs
    try:
        _submit_workers(process_pending, locks)
        process_pending()
    finally:
        pending.clear()
        for lock in locks:
            with lock:  # a worker that starts after this finds no pending item
                pass
    if errors:
        raise errors[min(errors)]
    return [results[item_index] for item_index in range(len(items))]


def _submit_workers(task: Callable[[], None], locks: list[Lock]) -> None:
    pool = _get_pool()
    try:
        for lock in locks:
            pool.submit(_run_worker, task, lock)
    except RuntimeError:
        # No thread can start, as at interpreter shutdown. The queued `task` would keep its results alive.
        _get_pool.cache_clear()
        pool.shutdown(wait=False, cancel_futures=True)


@disable_flush_to_zero
def _run_worker(task: Callable[[], None], lock: Lock) -> None:
    with lock:
        task()
