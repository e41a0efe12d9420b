"""The suite's input generators as Hypothesis strategies, for writing your own properties.

`problems` builds tables from column generators. No column is constant by construction, so no example is
filtered out, and ties and duplicate rows are preserved.
"""

from collections.abc import Sequence

import numpy as np

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ImportError(
        "unitfree.testing.strategies requires Hypothesis. "
        'Run `pip install ".[testing]"` in a clone of unitfree.'
    ) from error

from .._docstrings import DocstringSections
from ._data import small
from ._data.kinds import (
    EXTREME,
    INVITING,
    MODERATE,
    ColumnGenerator,
    any_float,
    any_unit,
    clock,
    codes,
    decimal_grid,
    large_offset,
    last_digits,
    near_overflow,
    near_ties,
    nearly_reduced,
    outlier,
    single_precision,
    subnormal,
)
from ._data.large import measurements
from ._data.small import SizeRange
from ._data.source import Problem

__all__ = [
    "EXTREME", "INVITING", "MODERATE", "Problem", "any_float", "any_unit", "clock", "codes", "decimal_grid",
    "decimal_grids", "edge_of_tie", "float32_problems", "full_range", "large_offset", "last_digits",
    "measurements", "near_overflow", "near_ties", "nearly_reduced", "outlier", "powers_of_two", "problems",
    "single_precision", "subnormal", "unit_factors", "with_constant_column",
]  # fmt: skip

_SECTIONS = DocstringSections(
    sizes="""\
**sizes : tuple of (int, int)
    Inclusive (min, max) ranges: `rows=(2, 8)`, `columns=(1, 3)` and `queries=(1, 3)` by default.""",
    size_errors="""\
ValueError
    On drawing, if a range is empty or allows fewer than 2 rows, 1 column or 0 queries.""",
)


class _HypothesisSource:
    """A `RandomSource` that delegates to `draw`, so that Hypothesis can shrink its choices."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def draw_integer(self, low: int, high: int) -> int:
        return self._draw(st.integers(low, high))

    def draw_float(self, low: float, high: float) -> float:
        return self._draw(st.floats(low, high))

    def draw_finite(self) -> float:
        return self._draw(st.floats(allow_nan=False, allow_infinity=False))

    def draw_from[T](self, options: Sequence[T]) -> T:
        return self._draw(st.sampled_from(options))


@st.composite
@_SECTIONS.expand_docstrings
def problems(
    draw: st.DrawFn, /, kinds: tuple[ColumnGenerator, ...] = MODERATE, **sizes: SizeRange
) -> Problem:
    """Generate tables without constant columns. Some have duplicate training rows.

    Parameters
    ----------
    kinds : tuple of callable, default MODERATE
        The column generators, such as `decimal_grid`. Each column comes from one of them.
    $sizes

    Returns
    -------
    SearchStrategy of Problem
        The training rows and queries, as float64 arrays.

    Raises
    ------
    $size_errors
    """
    return small.draw_problem(_HypothesisSource(draw), kinds, **sizes)


@_SECTIONS.expand_docstrings
def decimal_grids(**sizes: SizeRange) -> st.SearchStrategy[Problem]:
    """Generate decimal grids, on which the neighbour rule must give the same neighbours in every unit.

    Parameters
    ----------
    $sizes

    Returns
    -------
    SearchStrategy of Problem
        Float64 arrays with many ties.

    Raises
    ------
    $size_errors
    """
    return problems((decimal_grid,), **sizes)


@_SECTIONS.expand_docstrings
def full_range(**sizes: SizeRange) -> st.SearchStrategy[Problem]:
    """Generate tables over the whole finite range, on which σ or a result may not be representable.

    Parameters
    ----------
    $sizes

    Returns
    -------
    SearchStrategy of Problem
        Float64 arrays with columns from `MODERATE` and `EXTREME`.

    Raises
    ------
    $size_errors
    """
    return problems(MODERATE + EXTREME, **sizes)


@_SECTIONS.expand_docstrings
def float32_problems(**sizes: SizeRange) -> st.SearchStrategy[Problem]:
    """Generate tables whose columns are not constant at the resolution of float32.

    Parameters
    ----------
    $sizes

    Returns
    -------
    SearchStrategy of Problem
        The training rows and queries, as float32 arrays.

    Raises
    ------
    $size_errors
    """
    strategy = problems((decimal_grid, outlier, single_precision), **sizes)
    return strategy.map(lambda problem: Problem(*(array.astype(np.float32) for array in problem)))


@st.composite
def with_constant_column(
    draw: st.DrawFn,
    tables: st.SearchStrategy[Problem],
    values: st.SearchStrategy[float] | None = None,
    ulps: int = 0,
) -> Problem:
    """Insert a constant column at a random index. The queries may have other values in it.

    Parameters
    ----------
    tables : SearchStrategy of Problem
        The problems to extend.
    values : SearchStrategy of float, optional
        The value of the column. The default samples six fixed values.
    ulps : int, default 0
        Each training value is up to this many ULPs closer to zero. The threshold of a constant
        column lies between 4 and 8 ULPs.

    Returns
    -------
    SearchStrategy of Problem
        The problems of `tables`, with one more column.
    """
    values = st.sampled_from(small.CONSTANTS) if values is None else values
    return small.insert_constant_column(_HypothesisSource(draw), draw(tables), draw(values), ulps)


@st.composite
def edge_of_tie(draw: st.DrawFn, ddof: int = 0, *, columns: SizeRange = (1, 3)) -> Problem:
    """Generate two queries, one ULP apart, on opposite sides of the boundary of a tie.

    Parameters
    ----------
    ddof : {0, 1}, default 0
        The variance has the divisor n − `ddof`.
    columns : tuple of (int, int), default (1, 3)
        The inclusive (min, max) range of the column count.

    Returns
    -------
    SearchStrategy of Problem
        Three rows and two queries. The first query's nearest neighbour is row 0, by a tie, and the
        second query's is row 1.
    """
    return small.draw_tie_boundary(_HypothesisSource(draw), ddof, columns)


@st.composite
def unit_factors(draw: st.DrawFn, columns: int) -> list[float]:
    """Generate positive factors from 10⁻¹² to 10¹², including real unit conversions.

    Parameters
    ----------
    columns : int
        The number of columns.

    Returns
    -------
    SearchStrategy of list of float
        One factor for each column. The factors are all equal, all 1 except one, or independent.
    """
    return small.draw_unit_factors(_HypothesisSource(draw), columns)


@st.composite
def powers_of_two(draw: st.DrawFn, columns: int) -> list[float]:
    """Generate powers of two from 2⁻¹⁰⁰ to 2¹⁰⁰, which scale a `MODERATE` table without rounding.

    Parameters
    ----------
    columns : int
        The number of columns.

    Returns
    -------
    SearchStrategy of list of float
        One factor for each column. The factors are all equal, all 1 except one, or independent.
    """
    return small.draw_powers_of_two(_HypothesisSource(draw), columns)
