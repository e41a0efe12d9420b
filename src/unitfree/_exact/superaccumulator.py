"""Exact sums as long fixed-point numbers. Proof: proofs_notes/02-exact-moments.md.

A superaccumulator is one row of a 2-D array `digits`, in base 2**32 with the least significant digit
first. Each digit is stored in an int64, so carries can be deferred.
"""

import numpy as np

from .._jit import Array, Out, inline, int64, mark_jit_function, unsigned

MIN_EXPONENT = -1074  # every float64 is an integer multiple of 2**-1074
DIGIT_MASK = 2**32 - 1
CARRY_INTERVAL = 2**24  # terms between carry propagations; far fewer than could overflow a digit

Term = tuple[int, int]  # (mantissa, bit_offset), for mantissa·2**(bit_offset + MIN_EXPONENT)


@inline
def decompose_float(value: float) -> tuple[int, int]:
    """Return (mantissa, exponent) for a finite `value` = mantissa·2**exponent, with |mantissa| < 2**53."""
    word = int(np.float64(value).view(np.int64))
    bit_offset = max((word >> 52 & 2047) - 1, 0)
    mantissa = (word & (2**63 - 1)) - (bit_offset << 52)
    return -mantissa if word < 0 else mantissa, bit_offset + MIN_EXPONENT


@inline
def to_term(value: float) -> Term:
    """Return `value` as a `Term`. NaN counts as 0."""
    mantissa, exponent = decompose_float(value if value == value else 0.0)
    return mantissa, exponent - MIN_EXPONENT


def to_terms(values: Array) -> tuple[Array, Array]:
    """Return the mantissas and the bit offsets that `to_term` gives for `values`, in NumPy."""
    words = np.where(np.isnan(values), 0.0, values).astype(np.float64, copy=False).view(np.int64)
    bit_offsets = np.maximum((words >> 52 & 2047) - 1, 0)
    mantissas = (words & (2**63 - 1)) - (bit_offsets << 52)
    return np.where(words < 0, -mantissas, mantissas), bit_offsets


@inline
def make_power_of_two(exponent: int) -> float:
    """Return 2**exponent, for −1022 ≤ `exponent` ≤ 1023."""
    return float(np.int64((exponent + 1023) << 52).view(np.float64))


@inline
def split_mantissa(mantissa: int) -> tuple[int, int]:
    """Return (high, low) such that `mantissa` = high·2**26 + low and 0 ≤ low < 2**26."""
    return mantissa >> 26, mantissa & (2**26 - 1)


@inline
def accumulate_integer(digits: Out, accumulator: int, integer: int, bit_offset: int) -> None:
    """Add integer·2**bit_offset to `digits[accumulator]`, for |integer| < 2**62."""
    index, shift = bit_offset >> 5, bit_offset & 31
    low, high = (integer & DIGIT_MASK) << shift, (integer >> 32) << shift
    digits[accumulator, index] += low & DIGIT_MASK
    digits[accumulator, index + 1] += (low >> 32) + (high & DIGIT_MASK)
    digits[accumulator, index + 2] += high >> 32


@mark_jit_function
def accumulate_product(digits: Out, accumulator: int, a: int, b: int, bit_offset: int) -> None:
    """Add a·b·2**bit_offset to `digits[accumulator]`, for |a| < 2**53 and |b| < 2**54."""
    a_high, a_low = split_mantissa(a)
    b_high, b_low = split_mantissa(b)
    accumulate_integer(digits, accumulator, a_high * b_high, bit_offset + 52)
    accumulate_integer(digits, accumulator, a_high * b_low + a_low * b_high, bit_offset + 26)
    accumulate_integer(digits, accumulator, a_low * b_low, bit_offset)


@inline
def accumulate_term_product(
    digits: Out, accumulator: int, a: Term, b: Term, low: int, high: int
) -> tuple[int, int]:
    """Add the product of `a` and `b`. Return the range of digits in use, `low` to `high`, extended by it."""
    if a[0] == 0 or b[0] == 0:
        return low, high
    accumulate_product(digits, accumulator, a[0], b[0], a[1] + b[1])
    return min(low, (a[1] + b[1]) >> 5), max(high, ((a[1] + b[1] + 52) >> 5) + 2)


@mark_jit_function
def propagate_carries(digits: Out, accumulator: int, low: int, high: int) -> int:
    """Reduce each digit to within ±2**31 and return the index of the leading one, which gives the sign.

    The digits from `low` to `high` inclusive are in use, and the two above them must exist.
    """
    carry, leading = 0, low
    for index in range(unsigned(low), unsigned(high + 3)):
        digit = digits[accumulator, index] + carry
        carry = (digit + 2**31) >> 32
        digits[accumulator, index] = digit = digit - (carry << 32)
        leading = int64(index) if digit else leading
    return leading
