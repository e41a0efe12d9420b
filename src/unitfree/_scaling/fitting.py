"""Computes a scaler's parameters from moments, or raises an error that says why a column has none."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._input import cells, options
from .._input.columns import Columns, resolve_column_indices
from .._input.parameters import ScalerParameters, bound_condition_number
from .._input.table import format_column_label
from .statistics import BaseMoments, Column

_MAX_LISTED_COLUMNS = 20  # in one error message
_LOW_PRECISION_DTYPES = frozendict(
    {cells.get_resolution(np.dtype(name)): name for name in ("float16", "float32")}
)


class ConstantColumnError(ValueError):
    """Raised when a column that must be standardised is constant, or has no values.

    A column is constant if its range is within the rounding error of its dtype. Pass ``constant="drop"``
    or ``constant="zero"`` to fit such a table. ``"drop"`` still raises this error if no column would remain.

    Parameters
    ----------
    message : str
        The error message.
    columns : sequence of int, default=()
        The indices of the constant columns.

    Attributes
    ----------
    columns : tuple of int
        The indices of all the constant columns in the input, including any that the message omits.

    Examples
    --------
    >>> from unitfree import ConstantColumnError, Scaler
    >>> try:
    ...     Scaler.fit([[1, 20], [2, 20]])
    ... except ConstantColumnError as error:
    ...     print(error.columns)
    (1,)
    >>> Scaler.fit([[1, 20], [2, 20]], constant="drop").kept
    (0,)
    """

    def __init__(self, message: str, columns: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


def resolve_scale_mask(scale: bool | Columns, moments: BaseMoments) -> NDArray[np.bool_]:
    """Convert the option `scale` to a boolean mask over the columns of `moments`."""
    if isinstance(scale, bool | np.bool_):
        return np.full(moments.column_count, scale)
    mask = np.zeros(moments.column_count, np.bool_)
    mask[resolve_column_indices("scale", scale, moments.column_count, moments.names)] = True
    return mask


def fit_scaler_parameters(
    moments: BaseMoments,
    ddof: int,
    constant: options.Constant,
    missing: options.Missing,
    scale: bool | Columns,
    centre: bool,
    divide: bool = True,
) -> ScalerParameters:
    """Return the fields of a `Scaler`. If `divide` is False, the columns in `scale` are only centred."""
    is_scaled = resolve_scale_mask(scale, moments)
    _check_row_count(moments, needs_std=divide and constant != "zero" and bool(is_scaled.any()))
    statistics = moments.compute_statistics(ddof)
    is_dropped = is_scaled & statistics.is_constant
    if not divide and constant == "raise":  # a constant column can be centred, but an empty one has no mean
        is_dropped &= centre & np.isnan(statistics.mean)
    dropped, kept = is_dropped.nonzero()[0].tolist(), (~is_dropped).nonzero()[0]
    if dropped and (constant == "raise" or (constant == "drop" and not len(kept))):
        raise make_constant_column_error(moments, dropped)

    standardised = is_scaled[kept] & divide
    mu = np.where(is_scaled[kept] & centre, statistics.mean[kept], 0.0)
    sigma = np.where(standardised, statistics.std[kept], 1.0)
    for index in kept[~((sigma > 0) & (sigma < math.inf))][:1]:
        raise _make_std_error(moments, index, statistics.std[index], ddof)
    condition = bound_condition_number(mu, sigma)
    if not centre or ddof:  # the bound from μ and σ holds only for the true mean and ddof ≤ Σw/2
        needs_exact = standardised & ((not centre) | (statistics.weight_sum[kept] < 2 * ddof))
        exact_condition = np.minimum(statistics.condition[kept], sys.float_info.max)
        condition = np.where(needs_exact, np.maximum(condition, exact_condition), condition)
    return ScalerParameters(
        mu=mu,
        sigma=sigma,
        resolution=statistics.resolution[kept],
        dropped=tuple(dropped),
        constants=statistics.mean[is_dropped],
        names=moments.names,
        missing=missing,
        zeroed=bool(dropped) and constant == "zero",
        standardised=standardised,
        condition=condition,
    )


def _check_row_count(moments: BaseMoments, needs_std: bool) -> None:
    if not moments.rows:
        requirement = "A standard deviation needs at least 2" if needs_std else "A fit needs at least 1"
        raise ValueError(
            f"training data has no rows. {requirement}. "
            "With sample_weight, a row of weight zero does not count: give some a weight above zero."
        )
    # The weights of several distinct rows can also sum to 1.
    may_lack_rows = needs_std and moments.rows == 1
    if may_lack_rows and all(column.maximum <= column.minimum for column in moments.columns):
        raise ValueError("training data has one row. A standard deviation needs at least 2.")


def _make_std_error(moments: BaseMoments, index: int, sigma: float, ddof: int) -> ValueError:
    """Explain why `sigma`, the standard deviation of column `index`, is NaN, 0 or infinite."""
    if math.isnan(sigma):
        count = moments.columns[index].weight_sum
        subject = f"{count} values" if isinstance(count, int) else f"weights that sum to {float(count)}"
        reason = f"{subject} are too few for ddof={ddof}. Add rows, or lower ddof"
    elif sigma == 0:
        reason = "its standard deviation is too small for float64. Multiply the column by a large factor"
    else:
        reason = "its standard deviation is too large for float64. Divide the column by a large factor"
    return ValueError(f"training data, {format_column_label(index, moments.names)}: {reason}.")


def make_constant_column_error(moments: BaseMoments, indices: list[int]) -> ConstantColumnError:
    descriptions = [
        f"{format_column_label(index, moments.names)} {_describe_constant_column(moments.columns[index])}"
        for index in indices[:_MAX_LISTED_COLUMNS]
    ]
    if len(indices) > _MAX_LISTED_COLUMNS:
        descriptions.append(f"and {len(indices) - _MAX_LISTED_COLUMNS} more columns are constant")
    remedy = 'Pass constant="drop" to remove such columns, or constant="zero" to map them to 0'
    if len(indices) == moments.column_count:
        remedy = 'constant="drop" removes such columns, but here none would be left: add a column that varies'
    reason = "A constant column cannot be standardised"
    return ConstantColumnError(f"training data: {', '.join(descriptions)}. {reason}. {remedy}.", indices)


def _describe_constant_column(column: Column) -> str:
    if not column.weight_sum:
        return "has no values"
    if column.minimum == column.maximum:
        return f"is constant (value {column.minimum!r})"
    dtype = _LOW_PRECISION_DTYPES.get(column.resolution)
    remedy = "convert it to float64" if dtype else "subtract an offset from it"
    return (
        f"ranges only from {column.minimum!r} to {column.maximum!r}, which is within "
        f"{dtype or 'float64'} rounding error (if the differences are real, {remedy})"
    )
