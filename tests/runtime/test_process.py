"""How the library behaves inside a process: imports, threads, forks, signals and memory."""

import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime.processes import POSIX, run_python
from samples import tables

from unitfree import Classifier, Neighbours
from unitfree._neighbours import get_backend
from unitfree._runtime import memory, threads


def test_importing_loads_no_heavy_library():
    code = "import sys, unitfree, unitfree.reference; print(*sys.modules)"
    assert not {"numba", "narwhals", "hypothesis", "sklearn", "dask"} & set(run_python(code).split())


def test_small_inputs_start_no_threads(monkeypatch):
    monkeypatch.setattr(threads, "_get_pool", None)
    train = tables.make_table("gaussian", 150, 4)
    model = Classifier.fit(train, np.arange(150) % 3, k=1)
    assert model.predict(train).tolist() == [0, 1, 2] * 50
    assert model.scaler.transform(train).shape == train.shape


def test_eight_threads_can_share_an_index():
    table = tables.make_table("decimal grid", 28_000, 6)
    index, batches = Neighbours.fit(table[:20_000]), np.split(table[20_000:], 8)
    with ThreadPoolExecutor(8) as pool:
        concurrent_indices = np.vstack([found.indices for found in pool.map(index.nearest, batches)])
    assert np.array_equal(concurrent_indices, index.nearest(table[20_000:]).indices)


LARGE_JOB = """
import os, numpy as np, unitfree
x = np.random.default_rng(0).normal(size=(200_000, 64))
index = unitfree.Neighbours.fit(x)
expected = index.nearest(x[:500]).indices
"""


@POSIX
def test_a_forked_child_can_search():
    fork = """
if os.fork() == 0:
    os._exit(int((index.nearest(x[:500]).indices != expected).any()))
print(os.wait()[1])
"""
    assert run_python(LARGE_JOB + fork) == "0"


@POSIX
@pytest.mark.parametrize("call", ["index.nearest_others()", "index.within(x, 5)"])
def test_sigint_ends_a_long_search_in_every_thread(call):
    code = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
index.within(x[:9], 5)
try:
    print(flush=True)
    CALL
except KeyboardInterrupt:
    frames = sys._current_frames().values()
    print("interrupted", sum("unitfree" in frame.f_code.co_filename for frame in frames))
"""
    with subprocess.Popen(
        [sys.executable, "-c", LARGE_JOB + code.replace("CALL", call)], stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "interrupted 0\n"


def test_a_result_too_large_for_memory_is_rejected(monkeypatch):
    monkeypatch.setattr(memory, "get_max_result_bytes", lambda: 2**25)
    train = tables.make_table("gaussian", 20_000, 2)
    index = Neighbours.fit(train)
    for call in (
        lambda: index.nearest(train, k=20_000),
        lambda: index.within(train, np.inf),
        lambda: index.within(train[:120], np.inf),
        lambda: Classifier.fit(train, np.arange(20_000)).predict_proba(train),
    ):
        with pytest.raises(MemoryError, match=r"GiB.*in batches"):
            call()
    assert len(index.within(train, 0).indices) == 20_000


@pytest.mark.parametrize(("dtype", "column_count"), [("f8", 2), ("f8", 40), ("f4", 4), ("f4", 40)])
def test_an_index_stays_within_two_and_a_half_times_its_data(dtype, column_count):
    train = tables.make_table("gaussian", 200_000, column_count).astype(dtype)
    Neighbours.fit(train[:99])
    tracemalloc.start()
    index = Neighbours.fit(train)
    index_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(index) * column_count * train.itemsize <= index_bytes <= 2.5 * train.nbytes


@pytest.mark.parametrize("dtype", ["u1", "i2", "?", "i4"])
def test_small_integers_are_stored_as_float32_and_give_the_results_of_float64(dtype):
    table = np.random.default_rng(0).integers(-(2**30), 2**30, (900, 3)).clip(0).astype(dtype)
    narrow, wide = Neighbours.fit(table), Neighbours.fit(table.astype(float))
    assert get_backend(narrow).index.points.itemsize == (8 if dtype == "i4" else 4)
    for call in lambda index: index.nearest_others(), lambda index: index.nearest(table[:50] + 0.5):
        assert all(map(np.array_equal, vars(call(narrow)).values(), vars(call(wide)).values(), strict=False))


def test_compiling_restores_the_state_of_the_garbage_collector():
    for action, state in ("enable", "True"), ("disable", "False"):
        fit = "unitfree.Scaler.fit([[0], [4]])"
        assert run_python(f"import gc, unitfree; gc.{action}(); {fit}; print(gc.isenabled())") == state


def test_a_keyword_error_names_the_decorated_function():
    index = Neighbours.fit([[0], [4]])
    for method in index.nearest, index.within, Neighbours.fit, index.scaler.transform:
        with pytest.raises(
            TypeError, match=rf"^{method.__qualname__}\(\) got an unexpected keyword argument"
        ):
            method([[1]], unknown=1)
