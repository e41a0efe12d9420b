"""Correctly rounded quotients and square roots of integers. Proof: proofs_notes/02-exact-moments.md."""

from math import isqrt

_ROOT_BITS = 55  # the 53 bits of a float64, a round bit and a sticky bit


def round_quotient(numerator: int, denominator: int, exponent: int) -> float:
    """Return the float nearest to numerator / denominator·2**exponent. Python's `int / int` rounds once."""
    return (numerator << exponent) / denominator if exponent >= 0 else numerator / (denominator << -exponent)


def round_sqrt(numerator: int, denominator: int, exponent: int = 0) -> float:
    """Return the float nearest to √(numerator / denominator)·2**exponent, or raise `OverflowError`."""
    # Keep at least _ROOT_BITS bits of the root, and set the sticky bit if it is inexact. That cannot cross
    # a midpoint of 53-bit numbers, so the single rounding below is correct.
    shift = (numerator.bit_length() - denominator.bit_length() - 2 * _ROOT_BITS) // 2
    if shift >= 0:
        square, remainder = divmod(numerator, denominator << 2 * shift)
    else:
        square, remainder = divmod(numerator << -2 * shift, denominator)
    integer_root = isqrt(square)
    integer_root |= bool(remainder or integer_root * integer_root != square)
    return round_quotient(integer_root, 1, exponent + shift)
