"""Converts the fields of a lazy result to a Dask frame."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np


def map_arrays_to_frame(build_frame: Callable[..., Any], arrays: Sequence[Any]) -> Any:
    """Return a Dask frame with the partition `build_frame(first_row, *blocks)` for each block of `arrays`."""
    if not all(isinstance(array, da.Array) for array in arrays):
        raise ValueError(
            "The queries have no positions: they come from a Dask shuffle (merge, shuffle, sort_values or "
            "set_index), which orders the rows differently in each computation. Call frame = frame.persist() "
            "before searching."
        )
    partitions, first_row = [], 0
    field_blocks = [array.to_delayed(optimize_graph=False).ravel() for array in arrays]
    for row_count, *blocks in zip(arrays[0].chunks[0], *field_blocks, strict=True):
        partitions.append(dask.delayed(build_frame)(first_row, *blocks))
        first_row = first_row + (dask.delayed(len)(blocks[0]) if np.isnan(row_count) else row_count)
    meta = build_frame(0, *(np.empty((0, *array.shape[1:]), array.dtype) for array in arrays))
    return dd.from_delayed(partitions, meta=meta)
