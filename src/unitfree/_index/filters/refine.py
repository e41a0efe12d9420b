"""Recomputes a hit's distance, for filters with loose bounds.

Proofs: proofs_notes/05-filter.md, step 12, and 15-mixed-filters.md, step 1.
"""

import numpy as np

from ..._jit import Array, inline, int64
from ..._jit.simd import LANES, load_partial, multiply_add, prefetch, reduce_sum, select, splat
from ..._metrics.intervals import bound_relative_error
from ..._metrics.space import MetricSpace

_PREFETCH_DISTANCE = 128  # columns


@inline
def refine_distance(
    queries: Array, query: int, points: Array, point: int, space: MetricSpace, lower: float
) -> tuple[float, float]:
    """Return lower and upper bounds on d² from `query` to `point`, or (`lower`, ∞) if d² overflows."""
    column_count, numeric_count, zero = queries.shape[1], space.numeric_count, splat(0.0)
    squares = mismatches = zero  # a mismatch term is twice the square of its reciprocal
    for j in range(0, numeric_count, LANES):
        prefetch(points, point * column_count + min(j + _PREFETCH_DISTANCE, column_count - 1))
        q = load_partial(queries, int64(query) * column_count + j, numeric_count - j)
        x = load_partial(points, point * column_count + j, numeric_count - j)
        difference = (q - x) * load_partial(space.reciprocals, j, numeric_count - j)
        if space.allow_missing:
            reciprocals = load_partial(space.mismatch_reciprocals, j, numeric_count - j)
            mismatches = select(
                (q == q) & (x != x), multiply_add(reciprocals, reciprocals, mismatches), mismatches
            )
            difference = select((q == q) & (x == x), difference, zero)
        squares = multiply_add(difference, difference, squares)
    for j in range(numeric_count, column_count, LANES):
        q = load_partial(queries, int64(query) * column_count + j, column_count - j)
        x = load_partial(points, point * column_count + j, column_count - j)
        reciprocals = load_partial(space.mismatch_reciprocals, j, column_count - j)
        mismatches = select(
            (q == q) & (q != x), multiply_add(reciprocals, reciprocals, mismatches), mismatches
        )
    surrogate, error = reduce_sum(multiply_add(mismatches, 2.0, squares)), bound_relative_error(column_count)
    return (surrogate * (1 - error), surrogate * (1 + error)) if surrogate < np.inf else (lower, np.inf)
