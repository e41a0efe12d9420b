"""Divides each two-valued column by its range, which gives one-hot columns the geometry of a category.

The bound that keeps `stable` proved is in proofs_notes/07-stable.md, under "Two-valued columns".
"""

import sys
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._estimator_queries import CONSTANT_TEST_SLACK
from .._input import Table, cells
from .._input.table import BLOCK_VALUES, format_column_label
from .._moments import Statistics
from .._scaler import Scaler


@np.errstate(all="ignore")
def scale_two_valued_columns(scaler: Scaler, table: Table, statistics: Statistics) -> Scaler:
    """Return `scaler` with max − min as the divisor of each standardised two-valued column of `table`.

    A column is two-valued if each value equals its minimum or its maximum to within rounding, as the constant
    test defines that. Exact equality would depend on the unit, since a conversion can merge adjacent floats.
    """
    positions = np.array(scaler.kept, np.intp)
    low, high = statistics.minimum[positions], statistics.maximum[positions]
    half_range, half_mean = high / 2 - low / 2, scaler.mu / 2
    condition = (abs(high) / 2 + abs(low) / 2) / half_range

    # The mean of (x − low)(high − x)/range² follows from μ and σ, so most columns are rejected unread. In a
    # two-valued column it is at most 3.1·ε·condition, and its rounding error is below 3·ε·condition.
    interior_mass = (half_mean - low / 2) / half_range * ((high / 2 - half_mean) / half_range)
    interior_mass -= (scaler.sigma / 2 / half_range) ** 2
    tolerance = 8 * (scaler.resolution * condition + np.finfo(float).smallest_subnormal / half_range)
    candidates = np.flatnonzero(scaler.standardised & ~(interior_mass > tolerance))
    if not len(candidates):
        return scaler

    errors = np.full(len(positions), np.inf)
    errors[candidates] = _compute_extreme_errors(table, positions[candidates], statistics)
    is_two_valued = errors <= 1
    divisors = np.where(is_two_valued, high - low, scaler.sigma)
    for position in positions[np.isinf(divisors)][:1]:
        raise ValueError(
            f"X, {format_column_label(position, table.names)}: the difference between its two values is "
            "too large for float64. Divide the column by a large factor."
        )
    condition = np.where(is_two_valued, np.maximum(condition, 1), scaler.condition)
    # Near the threshold a unit conversion could switch the divisor. This condition number disables `stable`.
    condition[abs(errors - 1) <= CONSTANT_TEST_SLACK] = sys.float_info.max
    return replace(scaler, sigma=divisors, condition=condition)


def _compute_extreme_errors(
    table: Table, positions: NDArray[np.intp], statistics: Statistics
) -> NDArray[np.float64]:
    """Return, per column, the largest distance from a value x to an extreme e, in units of ε·(|x| + |e|).

    Each value is compared with the extreme that gives the smaller result. Missing values are skipped.
    """
    low, high = statistics.minimum[positions], statistics.maximum[positions]
    errors = np.zeros(len(positions))
    block_size = max(1024, 8 * BLOCK_VALUES // len(positions))
    for start in range(0, table.row_count, block_size):
        block = (
            table.slice_rows(start, start + block_size)
            .select_columns(positions.tolist())
            .to_dense(cells.FLOAT64)
        )
        is_interior = (block > low) & (block < high)
        if is_interior.any():
            values, columns = block[is_interior], is_interior.nonzero()[1]
            extremes = np.stack([low[columns], high[columns]])
            magnitudes = np.maximum(abs(values), abs(extremes))  # dividing by these avoids overflow
            differences = abs(values - extremes) / magnitudes
            ratios = differences / (abs(values) / magnitudes + abs(extremes) / magnitudes)
            np.maximum.at(errors, columns, ratios.min(axis=0))
    return errors / statistics.resolution[positions]
