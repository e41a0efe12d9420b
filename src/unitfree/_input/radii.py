"""Validates the radius of a search."""

from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cells, options
from .arrays import as_array
from .validation import read_numeric_table


def read_radii(radius: Any, query_count: int) -> NDArray[np.float64]:
    """Return a radius for each query, from one number or from `query_count` numbers."""
    if radius is None or isinstance(radius, Number | str | bytes | np.generic):
        return np.full(query_count, options.check_radius(radius))
    if np.ndim(radius) == 0:
        return read_radii(np.ma.asarray(radius).tolist(), query_count)
    if np.ndim(radius) != 1 or len(radius) != query_count:
        raise ValueError(
            f"radius must be one number, or one for each of the {query_count} queries, got shape "
            f"{np.shape(radius)}. A Dask collection takes one number."
        )
    radii = read_numeric_table(as_array(radius, "radius")[:, None], "radius").to_dense(cells.FLOAT64)[:, 0]
    for query_index in np.flatnonzero(~(radii >= 0))[:1]:
        displayed = "a missing value" if np.isnan(radii[query_index]) else radii[query_index]
        raise ValueError(
            f"radius[{query_index}] must be a number >= 0, in standard deviations, got {displayed}."
        )
    return radii
