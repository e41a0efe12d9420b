"""`unitfree compile`. Compiling everything takes too long for a test, so its jobs are interpreted here."""

import pytest
from runtime.processes import run_python

from unitfree._cli import compile as command
from unitfree._index import pca
from unitfree._jit import cache, kernel


@pytest.mark.slow
def test_the_small_jobs_reach_every_kernel_except_the_pca_projection():
    code = """
import gc
from unitfree._cli import compile
from unitfree._jit import kernels, policy

reached, run_function = set(), policy.Interpreter.run_function
policy.Interpreter.run_function = lambda self, *arguments: reached.add(self) or run_function(self, *arguments)
del compile.JOBS["searching wide rows"]  # minutes, if it is interpreted
compile.run_jobs()
instances = [item for item in gc.get_objects() if type(item) is kernels.Kernel]
unreached = [item for item in instances if item.interpreter not in reached]
print(len(instances) > 9, *(item.__module__ for item in unreached))
"""
    assert run_python(code, UNITFREE_COMPILE="never").splitlines()[-1] == f"True {pca.__name__}"


def test_the_command_compiles_small_jobs_and_fails_if_it_cannot_save(tmp_path, monkeypatch):
    def get_first_cell(table):
        return table[0, 0]

    monkeypatch.setattr(cache, "unsaved_kernels", [])
    monkeypatch.setenv("UNITFREE_COMPILE", "auto")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(command, "JOBS", {"a job": lambda table: kernel(get_first_cell)(table)})
    command.compile_kernels()
    cache_files = list(tmp_path.glob("*/*"))
    assert len(cache_files) == 2
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache_files[0]))  # a file, so no directory can be created in it
    with pytest.raises(SystemExit, match="Set NUMBA_CACHE_DIR"):
        command.compile_kernels()
