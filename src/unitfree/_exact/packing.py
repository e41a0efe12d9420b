"""Converts superaccumulators to compact sign-magnitude words, and exact sums to Python numbers."""

from fractions import Fraction
from typing import NamedTuple

from .._jit import Array, Out, inline, kernel
from .superaccumulator import DIGIT_MASK

START, STOP, EXPONENT, SIGN = range(4)  # the fields of a packed sum's header


class Segment(NamedTuple):
    """The digits `start:stop` of a row, which hold one sum in units of 2**exponent."""

    start: int
    stop: int
    exponent: int

    @property
    def binary_point(self) -> int:
        """The bit offset of 2**0 from the start of the row."""
        return 32 * self.start - self.exponent


@inline
def _write_words(digits: Array, row: int, first: int, last: int, sign: int, words: Out, offset: int) -> bool:
    """Write `sign` × the sum to `words[offset:]`. Return True if that is negative and the words invalid."""
    carry = 0
    for index in range(first, last + 2):
        carry += sign * digits[row, index]
        words[offset + index - first] = carry & DIGIT_MASK
        carry >>= 32
    return carry < 0


@kernel(estimate_cost=lambda digits, *_: digits.size / 16)
def pack_sums(digits: Array, segments: Array, words: Out, headers: Out) -> int:
    """Write the magnitude of each of the `segments` of each row to `words`, and return the word count.

    A magnitude has its least significant word first, and no zero word at either end.
    `headers[row, segment]` receives its range in `words`, its exponent and its sign.
    """
    offset = 0
    for row in range(len(digits)):
        for segment in range(len(segments)):
            first, last = segments[segment, START], segments[segment, STOP] - 2
            while last > first and digits[row, last] == 0:
                last -= 1
            while first < last and digits[row, first] == 0:
                first += 1
            sign = 1
            while _write_words(digits, row, first, last, sign, words, offset):
                sign = -1
            start, stop = offset, offset + last + 2 - first
            while stop > start and words[stop - 1] == 0:
                stop -= 1
            while start < stop and words[start] == 0:
                start += 1
            lowest_digit = first + start - offset - segments[segment, START]
            headers[row, segment, START], headers[row, segment, STOP] = start, stop
            headers[row, segment, EXPONENT] = segments[segment, EXPONENT] + 32 * lowest_digit
            headers[row, segment, SIGN] = sign
            offset = stop
    return offset


def to_rational(integer: int, exponent: int) -> int | Fraction:
    """Return integer·2**exponent exactly."""
    return integer << exponent if exponent >= 0 else normalise_rational(Fraction(integer, 1 << -exponent))


def normalise_rational(value: int | Fraction) -> int | Fraction:
    """Return an integral `value` as an int, so that a sum of integer weights has the type of a row count."""
    return value.numerator if value.denominator == 1 else value
