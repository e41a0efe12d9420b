"""The correctly rounded quotient of two superaccumulators. Proof: proofs_notes/09-votes.md."""

import math

import numpy as np

from .._jit import Array, Out, inline, int64, mark_jit_function
from .superaccumulator import MIN_EXPONENT, accumulate_integer, propagate_carries

# The rows of `digits`, in units of 2**(2·MIN_EXPONENT − GUARD_BITS) and of 2**MIN_EXPONENT.
NUMERATOR, DENOMINATOR = range(2)
GUARD_BITS = 64  # so that a quotient can be computed to below the smallest subnormal
_STEP_BITS = 29  # quotient bits from each of two steps: times a digit of 2**31, they fit in an int64


@inline
def _approximate_leading_digits(digits: Array, accumulator: int, leading: int) -> float:
    """Return `digits[accumulator]` divided by 2**(32·leading), to within a few roundings."""
    value = 0.0
    for index in range(max(leading - 2, 0), leading + 1):
        value = value * 2.0**-32 + np.float64(digits[accumulator, index])
    return value


@inline
def _round_to_float(mantissa: int, exponent: int) -> float:
    """Return the float nearest to mantissa·2**exponent. The last bit of `mantissa` is a sticky bit."""
    magnitude = abs(mantissa)
    shift = max(math.frexp(np.float64(magnitude))[1] - 53, MIN_EXPONENT - exponent)
    rounded, remainder, half = magnitude >> shift, magnitude & ((1 << shift) - 1), 1 << (shift - 1)
    if remainder > half or (remainder == half and rounded & 1):
        rounded += 1
    result = math.ldexp(np.float64(rounded), int(exponent + shift))
    return -result if mantissa < 0 else result


@mark_jit_function
def divide_accumulators(digits: Out, low: int, high: int, divisor_low: int, divisor_high: int) -> float:
    """Return the numerator over the denominator by long division, and clear the numerator.

    The numerator uses the digits `low` to `high`. The denominator uses `divisor_low` to its leading digit
    `divisor_high`, and its carries are already propagated. Each quotient digit is estimated in floating
    point and rounded to nearest, so the remainder is below one unit.
    """
    leading = propagate_carries(digits, NUMERATOR, low, high)
    if digits[NUMERATOR, leading] == 0:
        return 0.0
    divisor = _approximate_leading_digits(digits, DENOMINATOR, divisor_high)
    estimate = _approximate_leading_digits(digits, NUMERATOR, leading) / divisor
    bit_length = math.frexp(estimate)[1] + 32 * (leading - divisor_high)
    unit_offset, quotient = max(bit_length - 2 * _STEP_BITS, GUARD_BITS - 4), 0
    for bit_offset in (unit_offset + _STEP_BITS, unit_offset):
        estimate = _approximate_leading_digits(digits, NUMERATOR, leading) / divisor
        digit = int64(np.rint(math.ldexp(estimate, int(32 * (leading - divisor_high) - bit_offset))))
        for index in range(divisor_low, divisor_high + 1):
            product = -digit * digits[DENOMINATOR, index]
            accumulate_integer(digits, NUMERATOR, product, 32 * index + bit_offset)
        low = min(low, divisor_low + (bit_offset >> 5))
        high = max(leading, divisor_high + (bit_offset >> 5) + 2)
        leading, quotient = propagate_carries(digits, NUMERATOR, low, high), (quotient << _STEP_BITS) + digit
    remainder_sign = np.sign(digits[NUMERATOR, leading])
    for index in range(low, leading + 1):
        digits[NUMERATOR, index] = 0
    return _round_to_float(2 * quotient + remainder_sign, unit_offset - 1 - GUARD_BITS + MIN_EXPONENT)
