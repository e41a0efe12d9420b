"""Protects the import of numba and compilation from SIGINT and fork, which would leave them inconsistent."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module

# A fork must take the lock below before logging's, which the compiler needs. Fork handlers run in reverse
# order of registration, so logging is imported first, by a call because a statement may be lazy.
import_module("logging")

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child would inherit the compiler's locks, but no thread to free them
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def run_uninterruptibly[Result](task: Callable[[], Result]) -> Result:
    """Run `task` under the compile lock in a new thread. SIGINT interrupts the wait, but not the task."""
    future: Future[Result] = Future()

    def run_task() -> None:
        try:
            with _lock, _configure_python():
                result = task()
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run_task, name="unitfree-compiler", daemon=False).start()
    except RuntimeError:  # no thread can start
        run_task()
    return future.result()


@contextmanager
def _configure_python() -> Iterator[None]:
    """Suspend garbage collection and implicit lazy imports for one compilation."""
    gc_was_enabled, import_mode = gc.isenabled(), sys.get_lazy_imports()
    gc.disable()  # the compiler allocates millions of objects, and collection would add 10% to its time
    sys.set_lazy_imports("normal")  # `numba_private` relies on an ImportError to detect a missing name
    try:
        yield
    finally:
        sys.set_lazy_imports(import_mode)
        if gc_was_enabled:
            gc.enable()
