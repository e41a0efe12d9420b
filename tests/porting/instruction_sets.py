"""Run the test vectors and the enclosure properties on code compiled for each x86 instruction set.

    python tests/porting/instruction_sets.py [sse2] [avx2] [avx512]

The default is every set that this machine has. Each run compiles into an empty cache, which binutils'
objdump then disassembles, so that a run on the wrong instruction set fails.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from llvmlite import binding

ROOT = Path(__file__).parents[2]
TESTS = "tests/porting/test_vectors.py::test_the_library_matches", "tests/search/test_enclosures.py"


class Target(NamedTuple):
    processor: str
    host_features: tuple[str, ...]


TARGETS = frozendict(
    sse2=Target("x86-64", ("sse2",)),
    avx2=Target("haswell", ("avx2", "fma", "bmi2")),
    avx512=Target("x86-64-v4", ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")),
)
# The first pattern that a disassembly matches names its instruction set.
_SIGNATURES = frozendict(
    {
        "avx512": r"%zmm",
        "avx2": r"\tvpmaddwd .*%ymm",
        "avx without 256-bit integer products": r"\tv\w+ .*%[xy]mm",
        "sse3 or later": r"\t(pmaddubsw|pshufb|p?blendv\w+|round[ps][sd]|pmov[sz]x\w+|pmulld|movddup) ",
        "sse2": r"\tpmaddwd ",
    }
)


def identify_instruction_set(assembly):
    matches = (name for name, pattern in _SIGNATURES.items() if re.search(pattern, assembly))
    return next(matches, "no integer products")


def disassemble_kernel(path):
    """Return the assembly of the ELF object in the cache file `path`."""
    contents, object_path = path.read_bytes(), path.with_suffix(".o")
    object_path.write_bytes(contents[contents.index(b"\x7fELF") :])
    return subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", object_path], text=True)


def run_tests(name):
    """Return whether the tests pass on code that uses the instruction set `name`."""
    with TemporaryDirectory() as cache_directory:
        settings = {"NUMBA_CPU_NAME": TARGETS[name].processor, "NUMBA_CPU_FEATURES": ""}
        settings |= {"NUMBA_CACHE_DIR": cache_directory, "UNITFREE_COMPILE": "always"}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS]
        result = subprocess.run(command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True)
        paths = list(Path(cache_directory).rglob("*.kernel"))
        actual = identify_instruction_set("".join(map(disassemble_kernel, paths)))
    print(f"{result.stdout}{result.stderr}expected {name}, got {actual} in {len(paths)} kernels", flush=True)
    return result.returncode == 0 and actual == name


def main(names):
    host_features = binding.get_host_cpu_features()
    supported = [
        name for name, target in TARGETS.items() if all(map(host_features.get, target.host_features))
    ]
    print(f"This machine runs {supported} of {list(TARGETS)}.", flush=True)
    if not set(names) <= set(supported):
        sys.exit(f"Each argument must be one of {supported}, got {names}.")
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return not all([*pool.map(run_tests, names or supported)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
