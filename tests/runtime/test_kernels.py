"""Kernels, structs and vectors, compiled and interpreted."""

import platform
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from numba import TypingError, njit
from runtime.processes import run_python

from unitfree._jit import (
    WRITABLE,
    Array,
    Out,
    allow_allocation,
    inline,
    kernel,
    mark_jit_function,
    mark_jit_struct,
    simd,
)
from unitfree._jit.target import has_feature


@pytest.fixture(autouse=True, params=["always", "never"])
def mode(request, monkeypatch):
    monkeypatch.setenv("UNITFREE_COMPILE", request.param)
    return request.param


def copy_kernel(original):
    """Return an uncompiled copy, because a compiled kernel stays compiled whatever the mode."""
    return kernel(original.__wrapped__)


@mark_jit_struct
class Square(NamedTuple):
    def term(self, z):
        return z * z


@mark_jit_struct
class Cube(NamedTuple):
    def term(self, z):
        return z * z * z


@mark_jit_struct
class Scaled(NamedTuple):
    inner: Square | Cube
    factors: Array

    @mark_jit_function
    def term(self, z, column=1):
        return self.factors[column] * self.inner.term(z)


class Buffers(NamedTuple):
    term: Array  # a field may share its name with another struct's method
    output: Array


@kernel
def sum_terms(metric, values: Array):
    result = 0.0
    for value in values:
        result += metric.term(value)
    return result


def test_the_class_of_a_struct_selects_its_method():
    call, values, factors = copy_kernel(sum_terms), np.array([1.0, 2.0]), np.array([0.0, 10.0])
    metrics = Square(), Cube(), Scaled(Square(), factors), Scaled(Cube(), factors)
    for _ in range(2):
        assert [call(metric, values) for metric in metrics] == [5, 9, 50, 90]


def test_two_structs_with_one_name_and_the_same_fields_are_rejected():
    duplicate = NamedTuple("Square", [])  # noqa: UP014
    duplicate.__module__ = "elsewhere"
    with pytest.raises(TypeError, match="Rename one"):
        mark_jit_struct(duplicate)


@inline
def _slice_tails(buffers):
    return Buffers(buffers.term[1:], buffers.output[1:])


@kernel
@allow_allocation
def increment_through_views(count):
    buffers = Buffers(np.empty(count), np.empty(count))
    buffers.term[:] = 7
    for _ in range(5):
        _slice_tails(buffers).term[0] += 1
    ones = np.ones(count)  # would reuse the memory if it had been freed
    return buffers.term[1] + ones[1]


def test_a_kernel_keeps_the_arrays_that_its_callees_return():
    assert copy_kernel(increment_through_views)(3) == 13


class Pair(NamedTuple):
    source: Array
    target: Out


@kernel
def copy_twice(pair: Pair, buffers: Annotated[Buffers, WRITABLE], offset):
    pair.target[0] = buffers.output[0] = pair.source[0] + offset


def test_types_are_never_converted_and_inputs_may_be_read_only(mode):
    call, target, buffers = copy_kernel(copy_twice), np.zeros(1), Buffers(np.zeros(1), np.zeros(1))
    read_only = np.array([3.0])
    read_only.flags.writeable = False
    for source, offset in (np.array([2.0]), 1), (read_only, 1), (read_only, 0.5), (np.array([5], "f4"), 1):
        call(Pair(source, target), buffers, offset)
        assert target[0] == buffers.output[0] == source[0] + offset
    with pytest.raises((TypingError, ValueError)):
        call(Pair(read_only, read_only), buffers, 1)
    if mode == "always":
        assert len(call._specialisations._by_signature) == 3


def test_a_bound_call_sees_new_contents(monkeypatch):
    values = np.array([1.0, 2.0])
    call = copy_kernel(sum_terms).bind_arguments(Square(), values)
    assert call() == 5
    monkeypatch.setenv("UNITFREE_COMPILE", "always")
    values[0] = 3
    assert [call() for _ in range(10)] == [13] * 10
    assert call.args[1] is values  # it now holds the machine code and its arguments


@kernel
def compare_negated(a: Array, b: Array):
    x, y = simd.load(a, 0), simd.load_partial(b, 0, 7)
    return simd.pack_mask(x != y), simd.pack_mask(x > y), simd.pack_mask(~(x > y)), simd.pack_mask(-x > 0.0)


@kernel
def compare_ordered(a: Array, b: Array):
    x, y = simd.load(a, 0), simd.load_partial(b, 0, 7)
    return simd.pack_mask(x == y), simd.pack_mask(x < y), simd.pack_mask(x <= y), simd.pack_mask(x >= y)


def test_comparisons_treat_nan_as_numpy_does_and_integers_widen():
    a, b = np.array([np.nan, 1, 2, -3, 2.0**60, np.inf, 0, 1]), np.array([1, 1, 1, -4, 2**60, 5, 0, 9])
    assert copy_kernel(compare_negated)(a, b) == (0b10101101, 0b10101100, 0b01010011, 0b1000)
    assert copy_kernel(compare_ordered)(b * 1.0, a) == (0b01010010, 0b00101100, 0b01111110, 0b11010010)


@kernel
def sum_byte_products(words: Array, out: Out):
    sums, unsigned, signed = simd.load_panel(words, 0), simd.load_panel(words, 32), simd.load_panel(words, 64)
    int16_sums = simd.add_int8_products(sums, unsigned, signed)
    simd.store(out, 0, int16_sums)
    simd.store(out, 32, simd.add_int16_pairs(sums, int16_sums))


def test_bytes_are_multiplied_in_pairs_and_summed_modulo_16_bits():
    rng, out = np.random.default_rng(0), np.empty((2, 32), np.int32)
    sums, unsigned, signed = (
        rng.integers(-(2**15), 2**15, 64),
        rng.integers(0, 181, 128),
        rng.integers(-90, 91, 128),
    )
    unsigned[:4], signed[:4] = 180, (90, 90, -90, -90)
    words = np.array(
        [part.view(np.int32) for part in (sums.astype("i2"), unsigned.astype("u1"), signed.astype("i1"))]
    )
    copy_kernel(sum_byte_products)(words, out)
    int16_sums = (sums + (unsigned * signed).reshape(64, 2).sum(axis=1)).astype("i2")
    assert out[0].view("i2").tolist() == int16_sums.tolist()
    assert out[1].tolist() == (words[0] + int16_sums.reshape(32, 2).sum(axis=1)).astype("i4").tolist()


@pytest.mark.parametrize("setting", [{"NUMBA_ENABLE_AVX": "0"}, {"NUMBA_CPU_NAME": "generic"}])
@pytest.mark.parametrize("mode", ["always"])
def test_vectors_work_without_avx(mode, setting):
    code = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from runtime import test_kernels
test_kernels.test_comparisons_treat_nan_as_numpy_does_and_integers_widen()
test_kernels.test_bytes_are_multiplied_in_pairs_and_summed_modulo_16_bits()
print("passed")
"""
    assert run_python(code, **setting) == "passed"


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names x86 processors")
@pytest.mark.parametrize(
    ("processor", "features", "expected"),
    [
        ("generic", "", []),
        ("sandybridge", "", []),
        ("haswell", "", ["avx2"]),
        ("haswell", "-avx", []),
        ("generic", "+avx512f", ["avx2", "avx512f"]),
        ("skylake-avx512", "", ["avx2", "avx512f", "avx512bw"]),
        ("znver4", "-avx512bw", ["avx2", "avx512f"]),
    ],
)
def test_the_feature_test_reports_what_llvm_compiles_for(monkeypatch, processor, features, expected):
    monkeypatch.setattr("numba.config.CPU_NAME", processor)
    monkeypatch.setattr("numba.config.CPU_FEATURES", features)
    assert list(filter(has_feature, ["avx2", "avx512f", "avx512bw"])) == expected


def test_vectors_reject_a_strided_array(monkeypatch):
    monkeypatch.setenv("UNITFREE_COMPILE", "always")
    with pytest.raises(TypingError):
        copy_kernel(compare_negated)(np.zeros(16)[::2], np.zeros(8))


def test_a_users_own_compiled_code_is_unaffected():
    copy_kernel(increment_through_views)(2)
    assert njit(lambda buffers: buffers.term[0] + 1)(Buffers(np.ones(1), np.ones(1))) == 2
