"""Restores gradual underflow, which the proofs assume, if another library has enabled flush-to-zero.

Flush-to-zero is per-thread state. Loading a library that was built with -ffast-math can enable it.
"""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FENV_BYTES = 256  # an upper bound on sizeof(fenv_t) on any platform
_UNSUPPORTED_MESSAGE = (
    "Another library has set this thread to flush subnormal numbers to zero, which would change the results, "
    "and unitfree cannot undo that on this platform. Disable it, as with torch.set_flush_denormal(False)."
)


def disable_flush_to_zero[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Wrap `function` so that it runs with flush-to-zero disabled, and the caller's mode is then restored."""
    # Half of this is 0 if results are flushed to zero, and compares as 0 if inputs are. It must be a closure
    # variable: CPython's JIT treats a global as a constant, and would evaluate the probe only once.
    smallest_normal = sys.float_info.min

    @functools.wraps(function)
    def call_function(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if smallest_normal / 2.0 > 0.0:
            return function(*arguments, **keywords)
        with _set_default_environment(smallest_normal):
            return function(*arguments, **keywords)

    return call_function


@contextmanager
def _set_default_environment(smallest_normal: float) -> Iterator[None]:
    """Install C's default floating-point environment, and verify it by halving `smallest_normal`."""
    if sys.platform not in ("linux", "darwin"):
        raise FloatingPointError(_UNSUPPORTED_MESSAGE)
    libc, saved_environment = ctypes.CDLL(None), ctypes.create_string_buffer(_FENV_BYTES)
    # C's FE_DFL_ENV is a macro: the address of a symbol on macOS, and −1 in glibc and musl.
    default_environment = libc._FE_DFL_ENV if sys.platform == "darwin" else ctypes.c_void_p(-1)
    libc.fegetenv(saved_environment)
    try:
        libc.fesetenv(default_environment)
        if not smallest_normal / 2.0 > 0.0:
            raise FloatingPointError(_UNSUPPORTED_MESSAGE)
        yield
    finally:
        libc.fesetenv(saved_environment)
