"""The cache of machine code: what invalidates it, and that an I/O error or corruption is only a miss."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from runtime.processes import run_python

from unitfree._jit import cache, compiler, kernel, simd

FUNCTIONS_SOURCE = """
from typing import NamedTuple
from unitfree._jit import inline, mark_jit_struct

OFFSET = 0

@inline
def double(x):
    return 2 * x

@mark_jit_struct
class Up(NamedTuple):
    amount: int
    def move(self, x):
        return x + self.amount

@mark_jit_struct
class Down(NamedTuple):
    amount: int
    def move(self, x):
        return x - self.amount

def get_unused():
    return "unused"
"""
KERNELS_SOURCE = """
from unitfree._jit import kernel
from . import functions
from .functions import OFFSET

@kernel
def evaluate(shift, values):
    return shift.move(functions.double(values[0])) + OFFSET
"""
CALL_TEMPLATE = """
import numpy
from sample.kernels import evaluate, functions
print(evaluate(functions.{}(1), numpy.array([5])))
"""


class SamplePackage:
    """A package of kernels, imported again for each call, as in a new process."""

    def __init__(self, directory):
        self.directory, self.compile_count = directory, 0
        (directory / "sample").mkdir()
        (directory / "sample/kernels.py").write_text(KERNELS_SOURCE)
        (directory / "sample/functions.py").write_text(FUNCTIONS_SOURCE)

    def call_kernel(self):
        try:
            kernels = import_module("sample.kernels")
            return kernels.evaluate(kernels.functions.Up(1), np.array([5]))
        finally:
            for name in "sample", "sample.kernels", "sample.functions":
                del sys.modules[name]

    def run_in_subprocess(self, code):
        return run_python(f"import sys; sys.path.append({str(self.directory)!r})\n{code}")


@pytest.fixture
def sample(tmp_path, monkeypatch):
    package, compile_kernel = SamplePackage(tmp_path), compiler.numba_adapter.compile_kernel

    def count_compilation(*arguments):
        package.compile_count += 1
        return compile_kernel(*arguments)

    monkeypatch.setattr(compiler.numba_adapter, "compile_kernel", count_compilation)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UNITFREE_COMPILE", "always")
    monkeypatch.syspath_prepend(tmp_path)
    return package


@pytest.mark.parametrize(
    ("old", "new", "expected", "compile_count"),
    [
        ("2 * x", "3 * x", 16, 2),
        ("x + self.amount", "x * self.amount", 10, 2),
        ("OFFSET = 0", "OFFSET = 100", 111, 2),
        ('"unused"', '"edited"', 11, 1),
        ("@inline", "# A comment\n@inline", 11, 1),
        ("x - self.amount", "x // self.amount", 11, 1),
    ],
)
def test_only_an_edit_to_what_a_kernel_reaches_recompiles_it(sample, old, new, expected, compile_count):
    assert sample.call_kernel() == 11
    (sample.directory / "sample/functions.py").write_text(FUNCTIONS_SOURCE.replace(old, new))
    assert (sample.call_kernel(), sample.compile_count) == (expected, compile_count)
    assert len(list(sample.directory.glob("cache/*/*"))) == 1


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:1024] + bytes(4096) + content[5120:],
    ],
    ids=["empty", "truncated", "zeroed", "a zeroed block"],
)
def test_a_corrupt_file_is_a_miss_and_is_replaced(sample, corrupt):
    sample.call_kernel()
    (path,) = sample.directory.glob("cache/*/*")
    path.write_bytes(corrupt(path.read_bytes()))
    assert (sample.call_kernel(), sample.call_kernel(), sample.compile_count) == (11, 11, 2)


def test_a_failed_write_is_a_miss_and_leaves_no_file(sample, monkeypatch):
    def raise_disk_full(path, content):
        path.touch()
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert (sample.call_kernel(), sample.call_kernel(), sample.compile_count) == (11, 11, 2)
    assert not list(sample.directory.glob("cache/*/*"))


def test_an_unwritable_directory_is_skipped(sample, monkeypatch):
    unwritable = sample.directory / "sample/kernels.py/cache"  # permissions would not stop root
    monkeypatch.setattr(cache, "list_cache_directories", lambda: [unwritable, sample.directory / "second"])
    assert (sample.call_kernel(), sample.call_kernel(), sample.compile_count) == (11, 11, 1)


def test_processes_share_a_cache_of_specialisations_that_differ_only_in_a_class(sample):
    up, down = CALL_TEMPLATE.format("Up"), CALL_TEMPLATE.format("Down")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(sample.run_in_subprocess, [up, down, up])) == ["11", "9", "11"]
    print_cache_miss = "print('numba.np.arraymath' in sys.modules)"
    assert sample.run_in_subprocess(f"{up}\n{down}\n{print_cache_miss}").split() == ["11", "9", "False"]


def load_second_item(values):
    return values[1]


def load_second_lane(values):
    return simd.reduce_max(simd.load_partial(values, 0, 2))


@pytest.mark.parametrize("read", [load_second_item, load_second_lane])
def test_bounds_checking_is_part_of_the_cache_key(sample, monkeypatch, read):
    def set_bounds_checking(setting):
        monkeypatch.setenv("NUMBA_BOUNDSCHECK", str(setting))  # numba reads its settings again as it compiles
        monkeypatch.setattr("numba.config.BOUNDSCHECK", setting)

    values = np.array([1, 2])[:1]
    set_bounds_checking(0)
    assert kernel(read)(values) == 2
    set_bounds_checking(1)
    with pytest.raises(IndexError):
        kernel(read)(values)
