"""The first call: when it is interpreted, and how it handles a fork, SIGINT and another version of numba."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from runtime.processes import POSIX, run_python

import unitfree
from unitfree._jit import compiler, kernel, policy, unsigned

SMALL_JOB = """
import sys, numpy as np, unitfree
x = np.random.default_rng(0).normal(size=(200, 4)).round(1).astype(DTYPE)
model, queries = unitfree.Classifier.fit(x, np.arange(200) % 3), x[:9] + 0.05
found = model.neighbours.nearest(queries)
print(found.indices.tolist(), found.distances.tolist(), found.stable.tolist())
print(model.predict(queries), model.predict(queries[0]), model.scaler.transform(queries).tolist())
"""
NARROW_AND_WIDE_JOB = (
    SMALL_JOB.replace("DTYPE", "float")
    + """
wide = np.random.default_rng(0).normal(size=(900, 70)).round(1)
print([field.tolist() for field in vars(unitfree.Neighbours.fit(wide).nearest(wide[:9] + 0.05)).values()])
"""
)


@pytest.mark.parametrize("dtype", ["float", "np.float32"])
def test_a_small_job_gives_the_same_bits_without_numba(tmp_path, dtype):
    job = SMALL_JOB.replace("DTYPE", dtype)
    interpreted = run_python(
        job + "assert 'numba' not in sys.modules", UNITFREE_COMPILE="auto", NUMBA_CACHE_DIR=tmp_path
    )
    assert interpreted == run_python(job, UNITFREE_COMPILE="always")


@pytest.mark.slow
def test_another_processor_gives_the_same_bits():
    assert run_python(NARROW_AND_WIDE_JOB, NUMBA_CPU_NAME="generic") == run_python(NARROW_AND_WIDE_JOB)


def test_the_demo_prints_raw_and_standardised_predictions_without_numba(tmp_path):
    code = "import sys; from unitfree._cli import main; main(['demo']); assert 'numba' not in sys.modules"
    output = run_python(code, UNITFREE_COMPILE="auto", NUMBA_CACHE_DIR=tmp_path)
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[5:9] == [
        "raw kg, mm 784.16 4.36 large",
        "raw g, mm 160784 360004 small",
        "standardised from kg, mm 4.1244 1.4578 large",
        "standardised from g, mm 4.1244 1.4578 large",
    ]
    assert lines[-1].startswith("ConstantColumnError: training data: column 2 is constant (value 20.0)")


def is_interpreted(values):
    """The cast to unsigned takes effect only in compiled code."""
    return unsigned(-len(values)) < 0


@pytest.fixture
def auto_mode(monkeypatch, tmp_path):
    """The compiler is imported, and the cache is empty."""
    monkeypatch.setenv("UNITFREE_COMPILE", "auto")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@pytest.mark.usefixtures("auto_mode")
def test_a_large_call_is_never_interpreted():
    small, large = np.zeros(10), np.zeros(10**6)
    assert kernel(estimate_cost=lambda values: 1)(is_interpreted)(large)
    call = kernel(is_interpreted)
    assert [call(small), call(large), call(small)] == [True, False, False]


@pytest.mark.usefixtures("auto_mode")
def test_a_substitute_runs_only_in_auto_mode_and_not_for_a_large_cached_call(monkeypatch):
    monkeypatch.setattr(policy, "_is_compiler_imported", lambda: False)
    monkeypatch.setattr(policy.Interpreter, "total_interpreted_seconds", 0.0)
    make_kernel, small, large = kernel(estimate_cost=len, substitute=len), np.zeros(10), np.zeros(5000)
    assert [make_kernel(is_interpreted)(values) for values in (small, large)] == [10, 5000]
    for mode, expected in ("never", True), ("always", False):
        monkeypatch.setenv("UNITFREE_COMPILE", mode)
        assert make_kernel(is_interpreted)(small) == expected
    monkeypatch.setenv("UNITFREE_COMPILE", "auto")
    assert [make_kernel(is_interpreted)(values) for values in (small, large)] == [10, False]


@pytest.mark.usefixtures("auto_mode")
@pytest.mark.parametrize("bound", [False, True])
def test_many_small_calls_trigger_compilation(monkeypatch, bound):
    clock = iter(np.arange(100) * 0.015)
    monkeypatch.setattr(policy.time, "thread_time", lambda: next(clock))
    probe, values = kernel(is_interpreted), np.zeros(1)
    call = probe.bind_arguments(values) if bound else lambda: probe(values)
    assert [call() for _ in range(6)] == [True] * 4 + [False] * 2


COUNT_INTERPRETED_CALLS = """
import itertools, sys, time
from unitfree._jit import kernel

time.thread_time = itertools.count(0, 0.22).__next__
call, call_count = kernel(lambda: 0), 0
while "numba" not in sys.modules and call_count < MAX_CALLS:
    call_count += 1 + call()
print(call_count - ("numba" in sys.modules))
"""


def count_interpreted_calls(cache_directory, max_calls=100):
    code = COUNT_INTERPRETED_CALLS.replace("MAX_CALLS", str(max_calls))
    return int(run_python(code, UNITFREE_COMPILE="auto", NUMBA_CACHE_DIR=cache_directory))


def test_a_cached_kernel_has_a_smaller_interpretation_budget(tmp_path):
    assert [count_interpreted_calls(tmp_path) for _ in range(2)] == [14, 2]


@pytest.mark.slow
def test_repeated_runs_that_exceed_the_budget_end_by_compiling(tmp_path):
    """Twelve calls take 2.64 s, which exceeds the budget by 2 s after rounding up."""
    record = tmp_path / "unitfree" / "interpreted-seconds"
    assert (count_interpreted_calls(tmp_path, 6), record.exists()) == (6, False)
    assert (count_interpreted_calls(tmp_path, 12), record.stat().st_size) == (12, 2)
    record.write_bytes(bytes(19))
    assert count_interpreted_calls(tmp_path, 12) == 7
    assert len(list(tmp_path.glob("*/*.kernel"))) == 1


def test_a_program_can_disable_numba(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    assert kernel(is_interpreted)(np.zeros(1))


@pytest.mark.parametrize("value", ["", "0", "00", " 0 ", "false", "true", "1", " 1", "-1", "1.0"])
@pytest.mark.filterwarnings("ignore:Environment variable 'NUMBA_DISABLE_JIT'")
def test_numba_disable_jit_is_parsed_as_numba_parses_it(monkeypatch, value):
    config = import_module("numba.core.config")
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_DISABLE_JIT", value)
        config.reload_config()
        actual, expected = policy.get_compile_mode() == "never", bool(config.DISABLE_JIT)
    config.reload_config()
    assert actual == expected


@pytest.mark.parametrize(("value", "expected"), [("Never", "never"), ("ALWAYS ", "always"), (" ", "auto")])
def test_the_mode_ignores_case_and_surrounding_whitespace(monkeypatch, value, expected):
    monkeypatch.setenv("UNITFREE_COMPILE", value)
    assert policy.get_compile_mode() == expected


def test_an_invalid_mode_raises_an_error_that_lists_the_valid_ones(monkeypatch):
    monkeypatch.setenv("UNITFREE_COMPILE", "yes")
    with pytest.raises(ValueError, match=r"UNITFREE_COMPILE must be auto, always or never.*got 'yes'"):
        kernel(is_interpreted)(np.zeros(1))


# Runs `on_partial_import` when numba is half imported.
IMPORT_HOOK = """
import gc, os, signal, sys, threading, time
from unitfree._jit import kernel

@kernel
def add_one(number):
    return number + 1

class PausingFinder:
    def find_spec(self, name, *_):
        if name == "numba.core.dispatcher":
            on_partial_import()
            time.sleep(0.2)

sys.meta_path.insert(0, PausingFinder())
"""


@POSIX
def test_a_fork_during_another_threads_first_call_leaves_a_working_child(tmp_path):
    code = """
import_started = threading.Event()
on_partial_import = import_started.set
threading.Thread(target=add_one, args=(1,)).start()
import_started.wait()
if os.fork() == 0:
    signal.alarm(120)
    print(add_one(1.5), gc.isenabled(), flush=True)
    os._exit(0)
print(os.wait()[1], gc.isenabled())
"""
    assert run_python(IMPORT_HOOK + code, NUMBA_CACHE_DIR=tmp_path) == "2.5 True\n0 True"


@POSIX
def test_sigint_during_the_first_call_returns_at_once_and_later_calls_work(tmp_path):
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
interrupted = threading.Event()

def on_partial_import():
    time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    print(interrupted.wait(60))

try:
    add_one(1)
except KeyboardInterrupt:
    interrupted.set()
print(add_one(1), gc.isenabled())
"""
    assert run_python(IMPORT_HOOK + code, NUMBA_CACHE_DIR=tmp_path) == "True\n2 True"


def test_private_names_of_numba_are_in_one_module():
    private_name = re.compile(r"numba\.(core|np|cpython|misc|_[a-z])")
    filenames = [
        path.name
        for path in Path(unitfree.__file__).parent.rglob("*.py")
        if private_name.search(path.read_text("utf-8"))
    ]
    assert filenames == [Path(compiler.numba_adapter.__file__).name]


@pytest.mark.slow
def test_the_fallback_adapter_gives_the_same_bits_without_private_names():
    code = f"""
import numba.core.compiler, pytest
del numba.core.compiler.CompileResult._rebuild
from unitfree._jit import compiler
assert not hasattr(compiler.numba_adapter, "load_kernel")
{NARROW_AND_WIDE_JOB}
kernel_tests = {str(Path(__file__).with_name("test_kernels.py"))!r}
assert pytest.main(["-qq", "-k", "always and not avx", kernel_tests]) == 0
"""
    assert run_python(code).startswith(run_python(NARROW_AND_WIDE_JOB))
