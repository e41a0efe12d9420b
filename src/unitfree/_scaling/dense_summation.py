"""Splits a dense table into tasks for the summation kernels, and runs them in threads."""

from fractions import Fraction
from functools import partial
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._exact.packing import to_rational
from .._input import Table, cells
from .._input.table import BLOCK_VALUES
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .accumulators import MAXIMUM, MINIMUM, NAN_COUNT, VALUE_SUM, ColumnAccumulators, ExactSums
from .sum_kernels import sum_columns
from .weighted_sum_kernels import sum_weighted_columns

type RowWeights = NDArray[np.float64] | None

_COLUMNS_PER_BATCH = 2048  # bounds the memory of the accumulators
_COLUMNS_PER_TASK = 128  # bounds a kernel's workspace
_NANOSECONDS_PER_TASK = 2**26  # a fraction of a second, so that Ctrl-C is handled promptly


class _ColumnRange(NamedTuple):
    """The columns `start:stop` of one of a table's parts."""

    part: NDArray[Any]
    start: int
    stop: int
    table_column: int  # the index in the table of column `start`


type _Task = tuple[_ColumnRange, tuple[tuple[int, int], ColumnAccumulators]]


def sum_weights(weights: NDArray[np.float64]) -> int | Fraction:
    """Return the exact sum of `weights`."""
    table = Table([weights[:, None]], len(weights), 1, "sample_weight")
    [column_sums] = sum_dense_table(table, None, table.row_count).iter_integers(slice(1))
    return to_rational(*column_sums[VALUE_SUM])


def sum_dense_table(table: Table, weights: RowWeights, total_weight: int | Fraction) -> ExactSums:
    """Sum a `table` of at most `MAX_ROW_COUNT` rows, whose `weights` add up to `total_weight`."""
    nanoseconds_per_value = 1 / 3 if weights is None else 2
    thread_count = choose_thread_count(table.row_count * table.column_count * nanoseconds_per_value)
    all_ranges, batches = _split_columns(table, thread_count), []
    for _, group in groupby(all_ranges, lambda columns: columns.table_column // _COLUMNS_PER_BATCH):
        ranges = list(group)
        # Rows are split only if the column ranges are too few, as each row range needs its own accumulators.
        row_range_count = 1 if len(ranges) >= 2 * thread_count else thread_count
        max_columns = max(columns.stop - columns.start for columns in ranges)
        max_rows = int(_NANOSECONDS_PER_TASK / nanoseconds_per_value) // max_columns
        rows_per_task = max(1, min(-(-table.row_count // row_range_count), max_rows))
        accumulators = _sum_batch(table, weights, ranges, rows_per_task, thread_count)
        batches.append(accumulators.finalise_sums(total_weight))
    return ExactSums.concatenate_columns(batches)


def _split_columns(table: Table, thread_count: int) -> list[_ColumnRange]:
    ranges = []
    for first_column, part in table.iter_parts():
        column_count, size = part.shape[1], _COLUMNS_PER_TASK
        if thread_count > 1 and column_count >= (2 if part.flags.f_contiguous else 64) * thread_count:
            size = min(size, -(-column_count // (2 * thread_count)))
        for start, stop in split_range(column_count, size):
            ranges.append(_ColumnRange(part, start, stop, first_column + start))
    return ranges


def _sum_batch(
    table: Table, weights: RowWeights, ranges: list[_ColumnRange], rows_per_task: int, thread_count: int
) -> ColumnAccumulators:
    """Sum the adjacent column `ranges` with accumulators for each range of rows, and merge those."""
    column_count = sum(columns.stop - columns.start for columns in ranges)
    row_ranges = split_range(table.row_count, rows_per_task) or [(0, 0)]
    accumulators = [ColumnAccumulators.make_empty(column_count, weights is not None) for _ in row_ranges]
    if table.row_count:
        tasks = list(product(ranges, zip(row_ranges, accumulators, strict=True)))
        map_in_threads(partial(_run_task, table, weights, ranges[0].table_column), tasks, thread_count)
    digits, summaries, _ = accumulators[0]
    for other in accumulators[1:]:
        digits += other.digits
        summaries[:, MINIMUM] = np.minimum(summaries[:, MINIMUM], other.summaries[:, MINIMUM])
        summaries[:, MAXIMUM] = np.maximum(summaries[:, MAXIMUM], other.summaries[:, MAXIMUM])
        summaries[:, NAN_COUNT] += other.summaries[:, NAN_COUNT]
    return accumulators[0]


def _run_task(table: Table, weights: RowWeights, batch_column: int, task: _Task) -> None:
    """Sum the block of `task`. `batch_column` is the index in `table` of its accumulators' first column."""
    (part, column_start, column_stop, table_column), ((row_start, row_stop), accumulators) = task
    column_count, first = column_stop - column_start, table_column - batch_column
    digits, summaries = (array[first : first + column_count] for array in accumulators[:2])

    def add_block(array: NDArray[Any], row: int, column: int, start: int, stop: int) -> None:
        """Add the table's rows `start:stop`, which begin at `array[row, column]`."""
        row_stride, column_stride = (array.shape[1], 1) if array.flags.c_contiguous else (1, len(array))
        values, offset = array.ravel("K"), row * row_stride + column * column_stride
        if weights is None:
            sum_columns(values, offset, stop - start, row_stride, column_stride, digits, summaries)
        else:
            row_weights = weights[start:stop]
            sum_weighted_columns(values, offset, row_weights, row_stride, column_stride, digits, summaries)

    if cells.is_contiguous_float(part):
        add_block(part, row_start, column_start, row_start, row_stop)
        return
    rows_per_block = max(256, BLOCK_VALUES // column_count)
    for start in range(row_start, row_stop, rows_per_block):
        stop = min(start + rows_per_block, row_stop)
        block = table.convert_part(part[start:stop, column_start:column_stop], start, table_column)
        add_block(block, 0, 0, start, stop)
