"""The tiering policy: interpret a kernel until the time spent would have paid for its machine code."""

import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from . import cache
from .structs import collect_arrays

_SECONDS_PER_ITERATION = 10e-6  # of an interpreted inner loop, which is a few vector operations
# Until numba is imported: the interpretation budget of all kernels together, with and without cached code.
_CACHED_BUDGET_SECONDS, _UNCACHED_BUDGET_SECONDS = 0.3, 1.5
# After that: the budget of each kernel. It is short because a program with one large call is likely to rerun.
_KERNEL_BUDGET_SECONDS = 0.05
# A substitute that takes longer has a table so large that any cached code will be loaded anyway.
_LARGE_SUBSTITUTE_SECONDS = 0.025
# Beyond the budgets, a kernel without cached code is interpreted for as long as compiling it would take.
# That ends once the overruns of all processes that share the cache add up to the time to compile a search.
_COMPILE_SECONDS, _MAX_OVERRUN_SECONDS = 3.0, 20


def get_compile_mode() -> str:
    """Return "auto", "always" or "never", from UNITFREE_COMPILE and NUMBA_DISABLE_JIT."""
    mode = os.environ.get("UNITFREE_COMPILE", "").strip().lower() or "auto"
    if mode not in ("auto", "always", "never"):
        raise ValueError(f"UNITFREE_COMPILE must be auto, always or never, or be unset, got {mode!r}.")
    try:
        return "never" if int(os.environ.get("NUMBA_DISABLE_JIT", "0")) else mode
    except ValueError:  # numba too ignores a value that is not an integer
        return mode


def count_array_items(*arguments: Any) -> int:
    """Return the total size of the arrays in `arguments`, including those inside structs."""
    return sum(array.size for array in collect_arrays(arguments))


class Interpreter[Result]:
    """Runs one kernel as plain Python, and accumulates the CPU time that this takes."""

    total_interpreted_seconds = 0.0  # over all kernels

    def __init__(
        self,
        function: Callable[..., Result],
        estimate_cost: Callable[..., float],
        substitute: Callable[..., Result] | None,
    ) -> None:
        self.function, self.estimate_cost, self.interpreted_seconds = function, estimate_cost, 0.0
        self.substitute = substitute or function

    def should_interpret(self, arguments: tuple[Any, ...]) -> bool:
        """Return whether a call with `arguments` fits the remaining budget, unless the mode decides."""
        if (mode := get_compile_mode()) != "auto":
            return mode == "never"
        seconds = self.estimate_cost(*arguments) * _SECONDS_PER_ITERATION
        is_large = self.substitute is not self.function and seconds > _LARGE_SUBSTITUTE_SECONDS
        if is_large and cache.has_cached_code(self.function):
            return False
        return self.fits_budget(seconds, 0.0 if _is_compiler_imported() else _COMPILE_SECONDS)

    def fits_budget(self, seconds: float, compile_seconds: float) -> bool:
        """Return whether to interpret for `seconds` more, if compiling instead takes `compile_seconds`."""
        kernel_seconds = seconds + self.interpreted_seconds
        if _is_compiler_imported():
            is_short = kernel_seconds < _KERNEL_BUDGET_SECONDS
        elif (total_seconds := seconds + Interpreter.total_interpreted_seconds) < _CACHED_BUDGET_SECONDS:
            return True
        else:
            is_short = total_seconds < _UNCACHED_BUDGET_SECONDS
        is_affordable = is_short or (
            kernel_seconds < compile_seconds and cache.read_overrun_seconds() < _MAX_OVERRUN_SECONDS
        )
        return is_affordable and not cache.has_cached_code(self.function)

    def run_function(self, *arguments: Any) -> Result:
        """Run the substitute. The mode "never" runs the kernel's own source, as a debugger needs."""
        if get_compile_mode() == "auto":
            return self.run_timed(self.substitute, *arguments)
        with np.errstate(all="ignore"):
            return self.function(*arguments)

    def run_timed[Value](self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Call `function`, and charge its CPU time to this kernel."""
        start_time = time.thread_time()
        with np.errstate(all="ignore"):
            result = function(*arguments)
        elapsed_seconds = time.thread_time() - start_time
        self.interpreted_seconds += elapsed_seconds
        previous_overrun = _count_overrun_seconds()
        Interpreter.total_interpreted_seconds += elapsed_seconds
        if new_seconds := _count_overrun_seconds() - previous_overrun:
            cache.add_overrun_seconds(new_seconds, _MAX_OVERRUN_SECONDS)
        return result


def _is_compiler_imported() -> bool:
    return f"{__package__}.compiler" in sys.modules


def _count_overrun_seconds() -> int:
    """Return by how many seconds, rounded up, this process has exceeded the budget for uncached kernels."""
    return max(0, math.ceil(Interpreter.total_interpreted_seconds - _UNCACHED_BUDGET_SECONDS))
