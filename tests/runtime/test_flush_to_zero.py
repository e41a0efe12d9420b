"""Results on subnormal values, in a thread that another library has set to flush them to zero."""

import platform
import sys

import pytest
from runtime.processes import run_python

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets bits of x86's MXCSR register"
)

# Inputs are created first and results are printed as bytes, because Python's own arithmetic is flushed too.
SETUP = """
import ctypes, os, pickle, sys, numpy as np
libc, fenv = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
rng = np.random.default_rng(0)
subnormal = rng.integers(40, size=(60, 3)) * 2.0**-1030
tables = [subnormal, (subnormal * 2.0**900).astype(np.float32), rng.normal(size=(60, 3)) * 2.0**-1020]
large, targets = np.tile(subnormal, (8000, 1)), subnormal[:, 0].copy()
incomplete = np.where(np.eye(60, 3), np.nan, subnormal)

def get_flags():
    libc.fegetenv(fenv)
    return fenv[7] & 0x8040

initial_flags = int(os.environ["FLAGS"], 0)
get_flags()
fenv[7] |= initial_flags
libc.fesetenv(fenv)
import unitfree
from unitfree._runtime import threads

def print_bytes(*results):
    print(*(np.asarray(result).tobytes().hex() for result in results))
    assert get_flags() == initial_flags
"""
JOB = """
for x in tables:
    scaler = unitfree.Scaler.fit(x)
    z = scaler.transform(x)
    print_bytes(scaler.mu, scaler.sigma, z, scaler.transform(x[0]), scaler.inverse_transform(z))
    print_bytes(unitfree.Scaler.from_moments(unitfree.Moments.of(x[:9]) + unitfree.Moments.of(x[9:])).sigma)
    print_bytes(unitfree.Scaler(scaler.mu, scaler.sigma).transform(x), scaler.squared_distance(x[0], x))
    print_bytes(pickle.loads(pickle.dumps(scaler)).transform(x))
    print_bytes(unitfree.Scaler.from_json(scaler.to_json()).sigma)
    for fitted in unitfree.Neighbours.fit(x), pickle.loads(pickle.dumps(unitfree.Neighbours.fit(x))):
        for found in fitted.nearest(x[:4]), fitted.nearest(x[0]), fitted.within(x[0], 1.0):
            print_bytes(found.indices, found.distances, found.stable)
    for weights in "uniform", "distance":
        print_bytes(unitfree.Regressor.fit(x, targets, weights=weights).predict(x[:4]))
        print_bytes(unitfree.Classifier.fit(x, np.arange(60) % 3, weights=weights).predict_proba(x[:4]))
print_bytes(unitfree.Imputer.fit(incomplete).transform(incomplete[:8]))
threads._get_pool().submit(int).result()  # a thread that starts with the flags set
scaler = unitfree.Scaler.fit(large)
print_bytes(scaler.sigma, (scaler.transform(large).reshape(-1, 60, 3) == scaler.transform(subnormal)).all())
"""


def run_with_flags(code, flags):
    return run_python(SETUP + code, FLAGS=hex(flags), UNITFREE_THREADS=2).splitlines()


def test_results_are_the_same_and_the_flags_are_restored():
    expected = run_with_flags(JOB, 0)
    for flush_results, flush_inputs in (0x8000, 0), (0, 0x40):
        assert run_with_flags(JOB, flush_results | flush_inputs) == expected


def test_an_unsupported_platform_raises_an_error():
    code = """
sys.platform = "win32"
try:
    unitfree.Scaler.fit(subnormal)
except FloatingPointError as error:
    print(error)
"""
    assert "flush subnormal numbers to zero" in run_with_flags(code, 0x8040)[0]


HOT_LOOP = """
from unitfree._runtime.floating_point import disable_flush_to_zero

def set_flags(bits):
    get_flags()
    fenv[7] = fenv[7] & ~0x8040 | bits
    libc.fesetenv(fenv)

guarded = disable_flush_to_zero(get_flags)

def collect_flags():
    observed = 0
    for _ in range(20_000):
        observed |= guarded()
    return observed

def main():  # assigning to a global would discard the JIT's machine code
    for bits in initial_flags, initial_flags ^ 0x8040, initial_flags:
        set_flags(bits)
        print([collect_flags() for _ in range(3)], get_flags() == bits)

main()
"""


@pytest.mark.parametrize("initial_flags", [0, 0x8040])
def test_pythons_jit_does_not_fold_the_probe_into_a_constant(monkeypatch, initial_flags):
    monkeypatch.setenv("PYTHON_JIT", "1")
    assert run_with_flags(HOT_LOOP, initial_flags) == ["[0, 0, 0] True"] * 3
