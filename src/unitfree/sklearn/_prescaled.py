"""Detects a table whose scale an earlier pipeline step chose, which standardising would undo.

There are two tests. Each requires evidence that columns of independent noise would rarely give.

- Centred columns: PCA and scalers leave means of zero, to rounding. If the columns' scales then differ, the
  differences are intended.
- Orthogonal components: PCA and TruncatedSVD leave orthogonal columns in decreasing order of norm. A subset
  of the rows keeps both properties approximately, although its means are no longer zero.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .._input import Table, cells
from .._moments import Statistics
from .._scaler import Scaler

_EQUAL_SCALE_RATIO = 1.01  # scales within this factor are those of a plain scaler
_MAX_CENTRED_OFFSET = 2.0**-14  # |μ|/σ: the float32 rounding error of a mean that was 1,000 σ from zero
_MIN_GRID_STEPS = 100  # from zero to the extreme, in a many-valued column
_CENTRING_SIGNIFICANCE_LEVEL = 1e-4
_GRID_P_VALUE_FACTOR = 0.1  # without it, a few hundred standardised integers would be classed as raw
_MAX_STANDARD_ERRORS = 4  # a column whose mean is farther from zero is not zero-mean noise

_MAX_COMPONENTS = 32  # only the leading columns are tested, which bounds the cost
_MIN_NORM_RATIO = 1.1  # of the first component to the last
_MAX_INVERSION_SHARE = 0.25  # of the pairs of components; sampling error reorders those of similar norm
_MIN_DISTINCT_ROWS = 20
_MIN_DISTINCT_SHARE = 0.9  # a component has a value for each distinct row, and a factorial design has few
_COMPONENT_SIGNIFICANCE_LEVEL = 1e-3
_MIN_ORDER_P_VALUE = 1e-2  # the order depends on the units, so it is never sufficient evidence


@np.errstate(over="ignore", under="ignore")
def is_prescaled(table: Table, statistics: Statistics, scaler: Scaler) -> bool:
    """Return whether the columns of `table` that `scaler` standardises show an earlier step's scale.

    `scaler` is the one that the estimator would apply, so it divides two-valued columns by their range.
    `statistics` clears most tables, and the cells are read only if it does not.
    """
    positions = np.array(scaler.kept, np.intp)[scaler.standardised]
    divisors, std = scaler.sigma[scaler.standardised], statistics.std[positions]
    many_valued = positions[divisors == std]
    if not len(many_valued):
        return False
    # A plain scaler may or may not have included the two-valued columns, so either scale may match.
    common_std = statistics.std[many_valued].max()
    scales = np.where(abs(std - common_std) < abs(divisors - common_std), std, divisors)
    if scales.max() / _EQUAL_SCALE_RATIO <= scales.min():
        return False
    return _has_centred_columns(statistics, many_valued) or _has_orthogonal_components(
        table, statistics, many_valued[:_MAX_COMPONENTS]
    )


def _has_centred_columns(statistics: Statistics, positions: NDArray[np.intp]) -> bool:
    """Return whether most of the columns at `positions` have means too near zero for chance."""
    offsets = abs(statistics.mean[positions]) / statistics.std[positions]
    centred = np.flatnonzero(offsets < _MAX_CENTRED_OFFSET)
    if 2 * len(centred) <= len(positions):  # raw tables often include a centred score or two
        return False
    # The mean of n values has a standard error of σ/√n. On a grid, their sum can also be exactly zero.
    root_counts, p_values = np.sqrt(statistics.weight_sum[positions]), []
    for offset, root_count, position in zip(
        offsets[centred], root_counts[centred], positions[centred], strict=True
    ):
        step_count = _count_grid_steps(
            statistics.minimum[position], statistics.maximum[position], statistics.resolution[position]
        )
        if step_count >= _MIN_GRID_STEPS:
            p_values.append(max(offset * root_count, _GRID_P_VALUE_FACTOR / (step_count * root_count)))
    test_count = max(len(p_values), int(np.count_nonzero(offsets * root_counts < _MAX_STANDARD_ERRORS)))
    # The probability that `rank` of the tests reach `p_value` is at most (test_count·p_value)**rank / rank!.
    return any(
        rank * math.log(test_count * p_value) - math.lgamma(rank + 1) < math.log(_CENTRING_SIGNIFICANCE_LEVEL)
        for rank, p_value in enumerate(sorted(p_values), 1)
    )


def _count_grid_steps(low: float, high: float, resolution: float) -> int:
    """Return the fewest steps from zero to the farther extreme, on a grid that holds both to rounding."""
    if (float(np.float32(low)), float(np.float32(high))) == (low, high):
        resolution = max(resolution, cells.get_resolution(cells.FLOAT32))  # they may have been widened
    nearer, farther = sorted((Fraction(abs(low)), Fraction(abs(high))))
    ratio, max_steps = nearer / farther, 1
    while max_steps < 2**30:
        approximation = ratio.limit_denominator(max_steps)
        if abs(approximation - ratio) <= 2 * resolution * ratio:
            return approximation.denominator
        max_steps *= 4
    return max_steps


def _has_orthogonal_components(table: Table, statistics: Statistics, positions: NDArray[np.intp]) -> bool:
    """Return whether the columns at `positions` are ordered by norm and are too orthogonal for chance."""
    means = statistics.mean[positions]
    norms = np.hypot(means, statistics.std[positions])  # root mean squares
    # By Bessel's inequality the sum is at most 1 for orthogonal columns. Most raw tables stop here.
    if norms[0] / _MIN_NORM_RATIO < norms[-1] or np.square(means / norms).sum() > 1.25:
        return False
    pairs = np.triu_indices(len(positions), 1)
    inversion_count = int(np.count_nonzero(norms[pairs[0]] < norms[pairs[1]]))
    if inversion_count > _MAX_INVERSION_SHARE * len(pairs[0]):
        return False

    # Sorting the rows by their bytes makes the sums below independent of the row order.
    values = (
        np.nan_to_num(table.select_columns(positions.tolist()).to_dense(cells.FLOAT64) / norms, copy=False)
        + 0.0
    )
    records = values.view(f"V{values[0].nbytes}").ravel()
    records.sort()
    distinct_count = 1 + np.count_nonzero(records[1:] != records[:-1])
    if distinct_count < _MIN_DISTINCT_ROWS:
        return False

    # For independent zero-mean columns, each Σxy/√(Σx²y²) is about standard normal. In a share f of the rows
    # of orthogonal columns, its variance is only 1 − f.
    squares = np.square(values)
    products, variances = (values.T @ values)[pairs], (squares.T @ squares)[pairs]
    if not variances.all():
        return False
    z_squares = np.square(products) / variances
    mean_z_squares = np.square(values.sum(axis=0)) / squares.sum(axis=0)  # small after PCA, which centres
    p_value = min(
        special.chdtr(len(z_squares), z_squares.sum()),
        special.chdtr(len(z_squares) + len(means), z_squares.sum() + mean_z_squares.sum()),
    )
    order_p_value = max(_compute_order_p_value(len(positions), inversion_count), _MIN_ORDER_P_VALUE)
    return bool(p_value * order_p_value < _COMPONENT_SIGNIFICANCE_LEVEL) and all(
        len(np.unique(column)) >= _MIN_DISTINCT_SHARE * distinct_count for column in values.T
    )


def _compute_order_p_value(item_count: int, inversion_count: int) -> float:
    """Return the share of permutations of `item_count` items that have ≤ `inversion_count` inversions."""
    probabilities = np.ones(1)
    for size in range(2, item_count + 1):
        probabilities = np.convolve(probabilities, np.full(size, 1 / size))
    return float(probabilities[: inversion_count + 1].sum())
