"""Double-double arithmetic: a number is the sum of two floats. Bounds: proofs_notes/02-exact-moments.md."""

import math

import numpy as np

from .._jit import Array, inline, mark_jit_function
from .packing import EXPONENT, SIGN, START, STOP
from .superaccumulator import make_power_of_two

DoubleDouble = tuple[float, float]

_MAX_RELATIVE_ERROR = 2.0**-64  # of an argument of `round_if_certain`
_MAX_EXPONENT = 200  # with sums inside 2**±232, no statistic overflows or comes near underflow
_LEADING_WORDS = 4  # of a packed sum: at least 97 bits


@inline
def _add_exactly(a: float, b: float) -> DoubleDouble:
    """Return the rounded sum of `a` and `b`, and its rounding error (Knuth's TwoSum)."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)


@inline
def _split_veltkamp(a: float) -> DoubleDouble:
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


@mark_jit_function
def multiply_pairs(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    product = a[0] * b[0]
    a_high, a_low = _split_veltkamp(a[0])
    b_high, b_low = _split_veltkamp(b[0])
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    return _add_exactly(product, error + (a[0] * b[1] + a[1] * b[0]))


@mark_jit_function
def subtract_pairs(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    high, low = _add_exactly(a[0], -b[0])
    return _add_exactly(high, low + (a[1] - b[1]))


@mark_jit_function
def divide_pairs(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    estimate = a[0] / b[0]
    return _add_exactly(estimate, subtract_pairs(a, multiply_pairs(b, (estimate, 0.0)))[0] / b[0])


@mark_jit_function
def compute_pair_sqrt(a: DoubleDouble) -> DoubleDouble:
    estimate = np.sqrt(a[0])
    residual = subtract_pairs(a, multiply_pairs((estimate, 0.0), (estimate, 0.0)))[0]
    return _add_exactly(estimate, residual / (2 * estimate))


@inline
def round_if_certain(a: DoubleDouble) -> float:
    """Return `a` as a float, or NaN if its error bound reaches a midpoint between two floats."""
    error = _MAX_RELATIVE_ERROR * abs(a[0])
    return a[0] if a[0] + (a[1] - error) == a[0] + (a[1] + error) == a[0] else math.nan


@mark_jit_function
def read_packed_sum(words: Array, headers: Array, row: int, segment: int) -> DoubleDouble:
    """Return the leading bits of the sum at `headers[row, segment]`, or NaN if its exponent is extreme."""
    start, stop = headers[row, segment, START], headers[row, segment, STOP]
    exponent = headers[row, segment, EXPONENT] + 32 * (stop - start - 1)
    if start == stop:
        return 0.0, 0.0
    if abs(exponent) > _MAX_EXPONENT:
        return math.nan, math.nan
    high, low, unit = 0.0, 0.0, headers[row, segment, SIGN] * make_power_of_two(exponent)
    for index in range(stop - 1, max(start, stop - _LEADING_WORDS) - 1, -1):
        high, error = _add_exactly(high, words[index] * unit)
        low += error
        unit *= 2.0**-32
    return _add_exactly(high, low)
