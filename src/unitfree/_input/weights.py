"""Validates `sample_weight`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime.threads import split_range
from . import cells, frames
from .arrays import as_array
from .table import BLOCK_VALUES, Table


def read_weights(sample_weight: Any, row_count: int, first_row: int = 0) -> NDArray[np.float64]:
    """Return finite weights >= 0, paired with the rows by position. The result may be the caller's array."""
    if frames.is_from_library(sample_weight) and frames.is_series(sample_weight):
        array = frames.wrap_series(
            frames.to_native(sample_weight, "sample_weight"), "sample_weight"
        ).to_cells()
    else:
        array = (
            np.asarray(sample_weight)
            if np.isscalar(sample_weight)
            else as_array(sample_weight, "sample_weight")
        )
    if array.shape != (row_count,):
        raise ValueError(
            f"sample_weight must have a number for each of the {row_count} rows, got shape {array.shape}."
        )
    try:
        weights = np.ascontiguousarray(cells.convert_to_floats(array[:, None])[:, 0], np.float64)
    except cells.InvalidCellError as error:
        raise ValueError(f"sample_weight, row {first_row + error.row}: {error.describe_problem()}") from None
    if row_count and not (weights.min() >= 0 and weights.max() < math.inf):
        row_index = int(np.argmin((weights >= 0) & (weights < math.inf)))
        value = "missing" if math.isnan(weights[row_index]) else weights[row_index]
        raise ValueError(
            f"sample_weight, row {first_row + row_index}: the weight is {value}. "
            "Use a finite number >= 0; a row of weight 0 is left out."
        )
    return weights


def check_weighted_rows_finite(
    table: Table, missing_hint: str | None, weights: NDArray[np.float64] | None
) -> None:
    """Like `Table.check_finite`, but skip the rows of weight 0."""
    if weights is None:
        table.check_finite(missing_hint)
        return
    for start, stop in split_range(table.row_count, max(1, 8 * BLOCK_VALUES // table.column_count)):
        values = table.to_dense(cells.FLOAT64, start, stop)
        values[weights[start:stop] == 0] = 0
        replace(table.slice_rows(start, stop), parts=[values]).check_finite(missing_hint)
