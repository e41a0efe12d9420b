"""Sums a sparse table, in time and memory proportional to its stored values and its columns."""

from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._input.sparse import SparseTable
from .._runtime.threads import choose_thread_count, map_in_threads
from . import sparse_sum_kernels as kernels
from .accumulators import MAXIMUM, MINIMUM, ColumnAccumulators, ExactSums
from .dense_summation import RowWeights

_VALUES_PER_TASK = 2**19
_COLUMN_COST = 2**9  # in stored values; it limits a task's columns, so that their digits stay in the cache
_NO_WEIGHTS = np.empty(0)


class _CscValues(NamedTuple):
    """The stored values in column order."""

    values: NDArray[Any]
    weights: NDArray[np.float64]  # the weight of each value's row; empty without weights
    starts: NDArray[np.int64]  # the CSC index pointer


def sum_sparse_table(table: SparseTable, weights: RowWeights, total_weight: int | Fraction) -> ExactSums:
    """Sum a `table` of at most `MAX_ROW_COUNT` rows, whose `weights` add up to `total_weight`."""
    thread_count = choose_thread_count(3 * len(table.values) + 200 * table.column_count)
    if table.is_csr:
        csc = _sort_by_column(table, weights, thread_count)
    else:
        value_weights = _NO_WEIGHTS if weights is None else weights.take(table.indices)
        csc = _CscValues(table.values, value_weights, table.indptr.astype(np.int64))
    row_count = table.row_count if weights is None else np.count_nonzero(weights)
    if row_count < table.row_count:  # drop the values of weight 0
        kept = np.flatnonzero(csc.weights)
        csc = _CscValues(csc.values[kept], csc.weights[kept], np.searchsorted(kept, csc.starts))

    def sum_column_range(column_range: tuple[int, int]) -> ExactSums:
        starts = csc.starts[column_range[0] : column_range[1] + 1]
        accumulators = ColumnAccumulators.make_empty(len(starts) - 1, weights is not None)
        digits, summaries, _ = accumulators
        if weights is None:
            kernels.sum_csc_columns(csc.values, starts, digits, summaries)
        else:
            kernels.sum_weighted_csc_columns(csc.values, csc.weights, starts, digits, summaries)
        return accumulators.finalise_sums(total_weight)

    cumulative_costs = csc.starts + _COLUMN_COST * np.arange(table.column_count + 1)
    ranges = _split_evenly(cumulative_costs, max(thread_count, cumulative_costs[-1] // _VALUES_PER_TASK))
    sums = ExactSums.concatenate_columns(map_in_threads(sum_column_range, ranges, thread_count))
    # An implicit zero affects only the extrema.
    has_implicit_zero = np.diff(csc.starts) < row_count
    minima, maxima = sums.summaries[:, MINIMUM], sums.summaries[:, MAXIMUM]
    np.minimum(minima, 0.0, out=minima, where=has_implicit_zero)
    np.maximum(maxima, 0.0, out=maxima, where=has_implicit_zero)
    return sums


def _split_evenly(starts: NDArray[Any], count: int) -> list[tuple[int, int]]:
    """Split the items whose cumulative sizes are `starts` into at most `count` ranges of similar size."""
    bounds = np.searchsorted(starts, (np.arange(1, count) * int(starts[-1]) // count).astype(starts.dtype))
    return list(pairwise(sorted({0, *bounds.tolist(), len(starts) - 1})))


def _sort_by_column(table: SparseTable, weights: RowWeights, thread_count: int) -> _CscValues:
    """Convert a CSR `table` by a counting sort, in which each thread takes a range of rows."""
    row_ranges = _split_evenly(table.indptr, thread_count)
    counts = np.zeros((len(row_ranges), table.column_count), np.int64)

    def count_range(task: int) -> None:
        start, stop = row_ranges[task]
        kernels.count_column_values(table.indices[table.indptr[start] : table.indptr[stop]], counts[task])

    map_in_threads(count_range, range(len(row_ranges)), thread_count)
    starts = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    cursors = starts[:-1] + counts.cumsum(axis=0) - counts
    value_weights = _NO_WEIGHTS if weights is None else np.empty(len(table.values))
    csc = _CscValues(np.empty_like(table.values), value_weights, starts)

    def scatter_range(task: int) -> None:
        start, stop = row_ranges[task]
        row_weights = _NO_WEIGHTS if weights is None else weights[start:stop]
        csr = table.values, table.indices, table.indptr[start : stop + 1]
        kernels.scatter_to_columns(*csr, row_weights, cursors[task], csc.values, csc.weights)

    map_in_threads(scatter_range, range(len(row_ranges)), thread_count)
    return csc
