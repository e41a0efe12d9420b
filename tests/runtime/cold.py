"""Forces, in this process, the code paths of a process that has compiled nothing."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import settings

from unitfree._jit.kernels import Kernel
from unitfree._jit.policy import Interpreter

FEWER_EXAMPLES = settings(max_examples=settings().max_examples // 4)  # each one runs both paths


@contextmanager
def force_cold_paths():
    """Defer each new index, and run each kernel's substitute. Yield the names of the functions that ran."""
    names = set()

    def run_untimed(_, function, *arguments):
        names.add(function.__name__)
        with np.errstate(all="ignore"):
            return function(*arguments)

    def call_kernel(kernel, *arguments):
        interpreter = kernel.interpreter
        if interpreter.substitute is interpreter.function:
            return kernel._call(*arguments)
        return interpreter.run_timed(interpreter.substitute, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "can_avoid_compiling", lambda *_: True)
        patch.setattr(Kernel, "__call__", call_kernel)
        patch.setattr(Interpreter, "run_timed", run_untimed)
        yield names


def assert_cold_paths_give_same_bits(compute_results, *expected_names):
    """`compute_results` returns arrays. Each of `expected_names` must run under `force_cold_paths`."""
    expected = list(compute_results())
    with force_cold_paths() as names:
        actual = list(compute_results())
    for position, (result, expected_result) in enumerate(zip(actual, expected, strict=True)):
        assert result.tobytes() == expected_result.tobytes(), (position, result, expected_result)
    assert names >= set(expected_names)
