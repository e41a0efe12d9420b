"""Builds the frame that `set_output` requests. scikit-learn would give all its columns one dtype."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from .._input import categories, frames


def build_frame(library: str, X: Any, columns: Sequence[Any]) -> Any:
    """Return a "pandas" or "polars" frame of `columns`, each in its own dtype, with the index of `X`.

    A column is a series of any library, an array or a list. scikit-learn names the columns afterwards.
    """
    if library == "polars":
        return pl.DataFrame({str(position): _to_polars(column) for position, column in enumerate(columns)})
    arrays = {position: _to_pandas(column).array for position, column in enumerate(columns)}
    return pd.DataFrame(arrays, X.index if isinstance(X, pd.DataFrame) else None)


def _to_pandas(column: Any) -> Any:
    if not frames.is_from_library(column):
        return pd.Series(_unbox_objects(column))
    return column if isinstance(column, pd.Series) else column.to_pandas()


def _to_polars(column: Any) -> pl.Series:
    if not frames.is_from_library(column):
        return pl.Series(_unbox_objects(column), strict=False)
    series = frames.wrap_series(column, "X")
    if isinstance(column, pl.Series) or not series.is_category():
        return pl.Series(column)
    values = series.factorise_cells()  # the levels of a polars category must be text
    dtype = pl.Enum(map(str, series.get_levels())) if series.is_ordered() else pl.Categorical
    return pl.Series(values.map_values(map(str, values.values), None, object).tolist(), dtype=dtype)


def _unbox_objects(column: Any) -> Any:
    """Return an array of numbers as it is, and other cells as a list from which a dtype can be inferred."""
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column
    if any(isinstance(cell, np.float32) for cell in column):
        return np.array(column, np.float32)
    return [None if categories.is_missing(cell) else cell for cell in column]
