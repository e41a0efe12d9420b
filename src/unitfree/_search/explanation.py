"""Splits the distances from one query to given training rows into the terms of their columns."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._input import read_table
from .._input.containers import is_dask
from .._jit import Array
from .._metrics.distances import make_range_error
from .._metrics.terms import compute_column_terms
from .backend import SearchBackend, read_query_set


def compute_named_terms(backend: SearchBackend, query: Any, indices: Any) -> dict[Hashable, Array]:
    """Return the terms of each measured column, in the training table's order, by name or else by index."""
    config, row_indices = backend.config, _read_row_indices(indices, len(backend))
    if is_dask(query):
        raise ValueError("query must be one row in memory, got a Dask collection. Call .compute() on it.")
    queries = read_query_set(read_table(query, "query", allow_point=True), config, math.inf)
    if len(queries) != 1:
        raise ValueError(f"query must be one row, got {len(queries)}. Call this once for each query.")
    terms = compute_column_terms(queries.table[0], backend.take_rows(row_indices), config.space)
    for position, column in np.argwhere(~np.isfinite(terms))[:1]:
        description = f"A term of the distance to training row {row_indices[position]}"
        raise make_range_error(description, terms[position, column])
    columns = zip(config.columns.input_indices.tolist(), np.ascontiguousarray(terms.T), strict=True)
    return {config.columns.schema.get_key(column): values for column, values in sorted(columns)}


def _read_row_indices(indices: Any, row_count: int) -> Array:
    """Return `indices` as a 1-D array. A result for a one-row table has a query axis, which is dropped."""
    array: Array = np.atleast_1d(indices)
    if array.ndim == 2 and len(array) == 1:
        array = array[0]
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(
            f"indices must be a sequence of integers, got shape {array.shape} and dtype {array.dtype}. "
            "Pass the positions of training rows, such as found.indices for this query."
        )
    for position in np.flatnonzero((array < 0) | (array >= row_count))[:1]:
        raise ValueError(
            f"indices[{position}] must be from 0 to {row_count - 1}, got {array[position]}. "
            "Pass positions in the training table, not index labels."
        )
    return array.astype(np.int64)
