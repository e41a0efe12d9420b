"""The limits on a call's thread count and memory."""

import gc
import os
import threading
import weakref
from unittest import mock

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

from unitfree._runtime import cgroups, memory, threads

LONG_TASK_NANOSECONDS = 1e12


@pytest.fixture
def write_cgroups(tmp_path, monkeypatch):
    """Simulate 16 CPUs, and return a function that writes the process's cgroup files."""

    def write_files(membership, files):
        (tmp_path / "membership").write_text(membership)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_MOUNT_POINT", tmp_path)
    monkeypatch.setattr(threads, "read_cpu_limit", cgroups.read_cpu_limit.__wrapped__)
    monkeypatch.setattr(memory, "read_memory_limit", cgroups.read_memory_limit.__wrapped__)
    monkeypatch.delenv("UNITFREE_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return write_files


@pytest.mark.parametrize(
    ("setting", "expected"), [("1", 1), ("4,2", 4), ("99", 16), ("", 16), ("0", 16), ("x", 16)]
)
def test_omp_num_threads_is_an_upper_bound_that_unitfree_threads_overrides(
    write_cgroups, monkeypatch, setting, expected
):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads.choose_thread_count(LONG_TASK_NANOSECONDS) == expected
    monkeypatch.setenv("UNITFREE_THREADS", "3")
    assert threads.choose_thread_count(LONG_TASK_NANOSECONDS) == 3


@pytest.mark.parametrize("setting", ["0", "many", "-1"])
def test_invalid_thread_count_raises(monkeypatch, setting):
    monkeypatch.setenv("UNITFREE_THREADS", setting)
    with pytest.raises(ValueError, match=f"UNITFREE_THREADS must be an integer >= 1 .*, got '{setting}'"):
        threads.choose_thread_count(LONG_TASK_NANOSECONDS)


@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="Windows has no memory guard")
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 2**28}),
        (
            "0::/pod/job",
            {
                "pod/cpu.max": "3 1",
                "pod/job/cpu.max": "max 1",
                "pod/memory.max": "max",
                "pod/job/memory.max": 2**28,
            },
        ),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
            {
                "cpu/cpu.cfs_quota_us": 30,
                "cpu/cpu.cfs_period_us": 10,
                "cpu/docker/cpu.cfs_quota_us": -1,
                "cpu/docker/cpu.cfs_period_us": 10,
                "memory/memory.limit_in_bytes": 2**28,
            },
        ),
    ],
    ids=["version 2", "nested", "version 1"],
)
def test_cgroup_limits_apply(write_cgroups, membership, files):
    memory.check_memory(2**28, "It", "")
    write_cgroups(membership, files)
    assert threads.choose_thread_count(LONG_TASK_NANOSECONDS) == 3
    memory.check_memory(2**27, "It", "")
    with pytest.raises(MemoryError):
        memory.check_memory(2**28, "It", "")


@pytest.mark.parametrize("max_thread_count", [0, 1])
def test_map_completes_and_frees_results_when_threads_cannot_start(monkeypatch, max_thread_count):
    start, started = threading.Thread.start, []

    def start_limited(thread):
        if len(started) == max_thread_count:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    threads._get_pool.cache_clear()
    monkeypatch.setattr(threading.Thread, "start", start_limited)
    for _ in range(20):
        results = threads.map_in_threads(lambda value: np.full(10**5, value), range(9), 4)
        assert [result[0] for result in results] == list(range(9))
    for thread in started:
        thread.join(timeout=60)
    result_reference = weakref.ref(results[0])
    del results
    gc.collect()
    assert result_reference() is None


@pytest.mark.parametrize(("user_setting", "expected"), [(None, 16), ("1", 1)])
def test_local_cluster_limits_only_its_workers(write_cgroups, monkeypatch, user_setting, expected):
    variables = dask.config.get("distributed.nanny.pre-spawn-environ")
    environment = {name: value for name, value in os.environ.items() if name not in variables}
    with mock.patch.dict(os.environ, environment, clear=True):
        if user_setting:
            os.environ["OMP_NUM_THREADS"] = user_setting
        dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": dashboard}
        with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
            assert os.environ["OMP_NUM_THREADS"] == (user_setting or "1")
            assert threads.choose_thread_count(LONG_TASK_NANOSECONDS) == expected
            if not user_setting:
                assert client.submit(threads.choose_thread_count, LONG_TASK_NANOSECONDS).result() == 1
        assert threads.choose_thread_count(LONG_TASK_NANOSECONDS) == expected
        del os.environ["OMP_NUM_THREADS"]
        os.environ["OMP_NUM_THREADS"] = "1"
        assert threads.choose_thread_count(LONG_TASK_NANOSECONDS) == 1
