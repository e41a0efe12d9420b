"""Masks the cells that equal an imputer's `missing_values`, in a column of any dtype."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

from .._input import Table, categories, frames
from .._input.series import Series


def mask_missing_values(table: Table, missing_values: Any) -> Table:
    """Return `table` with each cell that equals `missing_values` marked as missing.

    The number's text also matches, because a file reader parses the levels of a category as text.
    """
    if categories.is_missing(missing_values):
        return table
    marker = np.asarray(missing_values).item()  # a Python number is compared in the column's precision
    parts: list[NDArray[Any]] = [
        np.ma.masked_where(_match_marker(part, marker), part) for part in table.parts
    ]
    non_numeric = {position: _mask_series(series, marker) for position, series in table.non_numeric.items()}
    return replace(table, parts=parts, non_numeric=non_numeric)


@np.errstate(over="ignore")
def _match_marker(cells: NDArray[Any], marker: float) -> NDArray[np.bool_]:
    values = np.asarray(cells)
    if values.dtype.kind in "biuf":
        return np.asarray(values == marker)
    if values.dtype.kind in "mM":
        return np.zeros(values.shape, bool)
    texts = {str(marker), str(float(marker)), str(marker).removesuffix(".0")}
    matches = (
        cell in texts if isinstance(cell, str) else not categories.is_missing(cell) and bool(cell == marker)
        for cell in values.flat
    )
    return np.fromiter(matches, bool, values.size).reshape(values.shape)


def _mask_series(series: Series, marker: float) -> Series:
    matches = _match_marker(series.to_cells(), marker)
    if matches.any():
        column = nw.from_native(series.native, series_only=True)
        series = frames.wrap_series(column.scatter(matches.nonzero()[0].tolist(), None).to_native(), "X")
    if series.is_ordered():  # a level for the marker would widen the step between the levels beside it
        levels = np.fromiter(series.get_levels(), object)
        series = series.set_levels(levels[~_match_marker(levels, marker)].tolist())
    return series
