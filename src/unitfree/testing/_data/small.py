"""Generators of small tables with their queries, and of unit conversions."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import ulp

import numpy as np

from unitfree import reference

from .. import oracle
from ..oracle import FloatArray
from .kinds import MODERATE, ColumnGenerator
from .source import Problem, RandomSource

SizeRange = tuple[int, int]  # inclusive (min, max)

CONSTANTS = (2.0, 0.0, 0.1, -1 / 3, 1e-20, 1.7e9 + 0.1)
_CONVERSION_FACTORS = (10.0, 1000.0, 0.001, 2.54, 0.45359237, 1 / 3, 1e-12, 1e12)


def draw_problem(
    source: RandomSource,
    kinds: Sequence[ColumnGenerator] = MODERATE,
    *,
    rows: SizeRange = (2, 8),
    columns: SizeRange = (1, 3),
    queries: SizeRange = (1, 3),
) -> Problem:
    """Draw a problem in which each column comes from one of `kinds`. Some have duplicate training rows."""
    for name, (low, high), minimum in (("rows", rows, 2), ("columns", columns, 1), ("queries", queries, 0)):
        if not minimum <= low <= high:
            raise ValueError(f"{name} must be (min, max) with {minimum} <= min <= max, got {low, high}.")
    row_count, column_count, query_count = (source.draw_integer(*size) for size in (rows, columns, queries))
    duplicate_count = source.draw_integer(0, row_count - 2) if source.draw_integer(0, 1) else 0
    base_count = row_count - duplicate_count
    values = [source.draw_from(kinds)(source, base_count, query_count) for _ in range(column_count)]
    points = np.column_stack(values)
    order = list(range(base_count))
    for _ in range(duplicate_count):
        order.insert(source.draw_integer(0, len(order)), source.draw_integer(0, base_count - 1))
    return Problem(points[order], points[base_count:])


def insert_constant_column(source: RandomSource, problem: Problem, value: float, ulps: int = 0) -> Problem:
    """Insert a column whose training values are `value`, or at most `ulps` ULPs closer to zero."""
    train, queries = problem
    max_ulps = source.draw_integer(0, ulps)
    train_column = [value - np.sign(value) * ulp(value) * source.draw_integer(0, max_ulps) for _ in train]
    query_column = [source.draw_from([value, 3.0, value / 2, -1e12]) for _ in queries]
    j = source.draw_integer(0, train.shape[1])
    return Problem(np.insert(train, j, train_column, axis=1), np.insert(queries, j, query_column, axis=1))


def draw_tie_boundary(source: RandomSource, ddof: int = 0, columns: SizeRange = (1, 3)) -> Problem:
    """Draw three rows and two adjacent queries, of which only the first ties rows 0 and 1."""
    column_count = source.draw_integer(*columns)
    centre = np.array([source.draw_from([0.0, 5.1, 1.7e9]) for _ in range(column_count)])
    step = np.array([source.draw_integer(1, 999) / 10 for _ in range(column_count)])
    train = np.array([centre + multiple * step for multiple in (-1, 1, source.draw_integer(3, 9))])
    return Problem(train, find_boundary_queries(train[:2], centre, oracle.compute_moments(train, ddof)[1], 2))


def find_boundary_queries(
    pair: FloatArray, centre: FloatArray, sigma: FloatArray, query_count: int
) -> FloatArray:
    """Return `query_count` queries, one ULP apart, around the boundary of the tie between the rows of `pair`.

    The boundary is found by bisection on column 0, between `centre` and the second row.
    """

    def make_query(bits: int) -> list[float]:
        return [float(np.int64(bits).view(np.float64)), *centre[1:].tolist()]

    def find_nearest(bits: int) -> int:
        return reference.nearest(reference.intervals(pair.tolist(), make_query(bits), sigma.tolist()), 1)[0]

    # Positive floats have the same order as their bit patterns, and σ does not depend on the query.
    bit_patterns = range(*np.array([centre[0], pair[1, 0]]).view(np.int64))
    boundary = bit_patterns[bisect_left(bit_patterns, 1, key=find_nearest)]
    return np.array([make_query(boundary - query_count // 2 + step) for step in range(query_count)])


def _draw_factors(source: RandomSource, draw_factor: Callable[[], float], column_count: int) -> list[float]:
    """Call `draw_factor` once for all columns, once for a single column, or once per column."""
    match source.draw_from(["all", "one", "each"]):
        case "all":
            return [draw_factor()] * column_count
        case "one":
            scaled_column = source.draw_integer(0, column_count - 1)
            return [draw_factor() if j == scaled_column else 1.0 for j in range(column_count)]
        case _:
            return [draw_factor() for _ in range(column_count)]


def draw_unit_factors(source: RandomSource, column_count: int) -> list[float]:
    def draw_factor() -> float:
        if source.draw_integer(0, 1):
            return source.draw_float(1, 10) * 10.0 ** source.draw_integer(-12, 11)
        return source.draw_from(_CONVERSION_FACTORS)

    return _draw_factors(source, draw_factor, column_count)


def draw_powers_of_two(source: RandomSource, column_count: int) -> list[float]:
    return _draw_factors(source, lambda: 2.0 ** source.draw_integer(-100, 100), column_count)


def draw_permutation(source: RandomSource, length: int) -> list[int]:
    order: list[int] = []
    for index in range(length):
        order.insert(source.draw_integer(0, index), index)
    return order
