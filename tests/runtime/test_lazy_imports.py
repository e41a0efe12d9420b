"""Kernels compile, and share one cache, under `lazy import` statements and `-X lazy_imports=all`."""

import pytest
from runtime.processes import run_python

SOURCES = {
    "constants.py": "OFFSET = 1\nFACTOR = 10",
    "functions.py": """
from unitfree._jit import inline
lazy from .constants import FACTOR, OFFSET

@inline
def add_offset(x):
    return x + OFFSET
""",
    "kernels.py": """
from unitfree._jit import kernel
lazy from . import functions
lazy from .functions import add_offset

@kernel
def evaluate(x):
    return add_offset(x) * functions.FACTOR
""",
}
# Prints whether this process has set up numba's compiler, which a cache hit does not do.
PRINT_CACHE_MISS = "\nimport sys; print('numba.np.arraymath' in sys.modules)"


@pytest.mark.slow
def test_lazily_imported_names_are_compiled_and_fingerprinted(tmp_path):
    def run_kernel():
        code = f"import sys; sys.path.append({str(tmp_path)!r})\nfrom sample.kernels import evaluate"
        code += "\nprint(evaluate(1))" + PRINT_CACHE_MISS
        return run_python(code, NUMBA_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1).split()

    (tmp_path / "sample").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "sample" / name).write_text(source)
    assert [run_kernel(), run_kernel()] == [["20", "True"], ["20", "False"]]
    for constants, expected in ("OFFSET = 2\nFACTOR = 10", "30"), ("OFFSET = 2\nFACTOR = 20", "60"):
        (tmp_path / "sample/constants.py").write_text(constants)
        assert run_kernel() == [expected, "True"]


@pytest.mark.slow
def test_both_import_modes_share_one_cache(tmp_path):
    code = (
        "import sys, unitfree; print(unitfree.Scaler.fit([[0], [4]]).transform([1]), sys.get_lazy_imports())"
    )
    outputs = [
        run_python(code + PRINT_CACHE_MISS, PYTHON_LAZY_IMPORTS=mode, NUMBA_CACHE_DIR=tmp_path).split()
        for mode in ("all", "normal")
    ]
    assert outputs == [["[-0.5]", "all", "True"], ["[-0.5]", "normal", "False"]]


def test_every_kernel_has_the_same_fingerprint_in_both_import_modes():
    code = """
import gc, importlib, pathlib, unitfree
from unitfree._jit.fingerprint import compute_fingerprint
from unitfree._jit.kernels import Kernel

root = pathlib.Path(unitfree.__file__).parent
for path in sorted(root.rglob("*.py")):
    if "\\n@kernel" in path.read_text("utf-8"):
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
functions = [item.__wrapped__ for item in gc.get_objects() if type(item) is Kernel]
for function in sorted(functions, key=lambda function: (function.__module__, function.__name__)):
    print(function.__module__, function.__name__, compute_fingerprint(function).hex())
"""
    lazy, eager = (run_python(code, PYTHON_LAZY_IMPORTS=mode).splitlines() for mode in ("all", "normal"))
    assert lazy == eager
    assert len(eager) > 9


@pytest.mark.parametrize("mode", ["all", "normal"])
def test_a_missing_private_name_of_numba_is_detected_in_both_import_modes(tmp_path, mode):
    code = """
import importlib
from unitfree._jit import kernel

importlib.import_module("numba").njit(lambda: 0)()
del importlib.import_module("numba.core.runtime").rtsys
print(kernel(lambda x: x + 1)(1))
"""
    assert run_python(code, PYTHON_LAZY_IMPORTS=mode, NUMBA_CACHE_DIR=tmp_path) == "2"
    assert not list(tmp_path.rglob("*.kernel"))
