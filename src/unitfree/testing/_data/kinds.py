"""Column generators for small tables. No column is constant, so no table has to be rejected.

`strategies` exports the generators, as the values of the `kinds` parameter of `problems`.
"""

import sys
from collections.abc import Callable
from math import ulp

from unitfree import reference

from .source import RandomSource

ColumnGenerator = Callable[[RandomSource, int, int], list[float]]

_SHARED_SECTIONS = """

Parameters
----------
source : RandomSource
    The source of random choices, which `problems` supplies.
row_count : int
    The number of training values, at least 2.
query_count : int
    The number of query values.

Returns
-------
list of float
    The training values, followed by the query values.
"""


def _append_shared_sections(generator: ColumnGenerator) -> ColumnGenerator:
    generator.__doc__ = f"{generator.__doc__}{_SHARED_SECTIONS}"
    return generator


def _draw_integers(source: RandomSource, row_count: int, query_count: int, bound: int) -> list[int]:
    """Draw integers in [−`bound`, `bound`], of which the first `row_count` are not all equal."""
    integers = [source.draw_integer(-bound, bound) for _ in range(row_count + query_count)]
    if len(set(integers[:row_count])) == 1:
        integers[row_count - 1] += 1 if integers[0] < bound else -1
    return integers


def _parse_decimals(integers: list[int], exponent: int, offset: int = 0) -> list[float]:
    """Return (`offset` + n)·10**`exponent` for each n of `integers`, rounded once like a decimal literal."""
    return [float(f"{offset + n}e{exponent}") for n in integers]


@_append_shared_sections
def decimal_grid(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw a few adjacent decimal literals, such as 4.9, 5.0 and 5.1, which produce many ties."""
    offset = source.draw_from([0, 5, 50, -273, 1013, 9999])
    integers = _draw_integers(source, row_count, query_count, 3)
    return _parse_decimals(integers, -source.draw_integer(0, 4), offset)


@_append_shared_sections
def large_offset(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values that share their first 6 to 11 digits, such as timestamps."""
    offset = source.draw_from([10**6, 17 * 10**8, -(10**10), 10**11])
    integers = _draw_integers(source, row_count, query_count, 60)
    return _parse_decimals(integers, -source.draw_integer(0, 3), offset)


@_append_shared_sections
def outlier(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw a grid on which one training value or query is up to 10¹² steps from the others."""
    integers = _draw_integers(source, row_count, query_count, 9)
    outlier_value = source.draw_from([1, -1]) * 10 ** source.draw_integer(2, 12)
    integers[source.draw_integer(0, len(integers) - 1)] = outlier_value
    return _parse_decimals(integers, -source.draw_integer(0, 1))


@_append_shared_sections
def any_unit(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values that use all 53 significand bits, in units from 10⁻³⁰ to 10³⁰."""
    unit = source.draw_float(1, 10) * 10.0 ** source.draw_integer(-30, 30)
    return [n * unit for n in _draw_integers(source, row_count, query_count, 10**6)]


@_append_shared_sections
def single_precision(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values that are exact in float32, with a range as small as just above its resolution."""
    offset, unit = source.draw_from([0, 1000, 2**24 - 2**10]), 2.0 ** source.draw_integer(-40, 40)
    return [(offset + 9 * n) * unit for n in _draw_integers(source, row_count, query_count, 100)]


@_append_shared_sections
def near_ties(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw a grid perturbed by 10⁻³ to 10⁻¹², so that distances almost tie, or tie non-transitively."""
    error = 10.0 ** -source.draw_integer(3, 12)
    return [n + error * source.draw_float(-1, 1) for n in _draw_integers(source, row_count, query_count, 2)]


@_append_shared_sections
def codes(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values that code often special-cases: indicators, signs, bytes and missing-value sentinels."""
    code_sets = [(0, 1, 0), (-1, 1, 0), (0, 255, 128), (-999, 1, 2), (-9999, 9999, -1), (1, 2, 99)]
    levels = source.draw_from(code_sets)
    indices = [0, 1, *(source.draw_integer(0, 2) for _ in range(row_count + query_count - 2))]
    return [float(levels[index]) for index in indices]


@_append_shared_sections
def nearly_reduced(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values with μ close to 0 and σ close to 1, which code may treat as already standardised."""
    integers = _draw_integers(source, row_count, query_count, 50)
    train = integers[:row_count]
    mu, sigma = reference.mean(train), reference.standard_deviation(train, source.draw_integer(0, 1))
    error = 10.0 ** -source.draw_integer(2, 12)
    return [(n - mu) / sigma * (1 + error) + error for n in integers]


@_append_shared_sections
def clock(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw microsecond Unix timestamps, all but the last row so close together that w is at its cap."""
    integers = _draw_integers(source, row_count, query_count, source.draw_from([3, 30, 600]))
    integers[row_count - 1] = 10**8
    return _parse_decimals(integers, 0, 17 * 10**14)


@_append_shared_sections
def last_digits(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values a few ULPs apart, whose range is just above the threshold of a constant column."""
    base = source.draw_from([1e15, 0.3, -1.9999999, 1e-200, 1e300])
    return [base + 9 * n * ulp(base) for n in _draw_integers(source, row_count, query_count, 4)]


@_append_shared_sections
def subnormal(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw multiples of the smallest subnormal float, for which σ may round to zero."""
    bound = source.draw_from([4, 2**20, 2**47])
    return [n * ulp(0.0) for n in _draw_integers(source, row_count, query_count, bound)]


@_append_shared_sections
def near_overflow(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw values up to the largest float, whose sums and differences overflow, as σ may with ddof=1."""
    return [n / 8 * sys.float_info.max for n in _draw_integers(source, row_count, query_count, 8)]


@_append_shared_sections
def any_float(source: RandomSource, row_count: int, query_count: int) -> list[float]:
    """Draw finite floats of unrelated magnitudes, for which a standardised query may overflow."""
    values = [source.draw_finite() for _ in range(row_count + query_count)]
    if reference.is_constant(values[:row_count]):
        values[row_count - 1] = -values[0] or 1.0
    return values


MODERATE: tuple[ColumnGenerator, ...] = (decimal_grid, large_offset, outlier, any_unit, single_precision)
EXTREME: tuple[ColumnGenerator, ...] = (last_digits, subnormal, near_overflow, any_float)
INVITING: tuple[ColumnGenerator, ...] = (near_ties, codes, nearly_reduced)
