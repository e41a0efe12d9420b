"""Kernels that sort a sparse table's stored values by column and sum each column exactly."""

import numpy as np

from .._jit import Array, Out, allow_allocation, kernel, unsigned
from .._jit.simd import LANES
from . import sum_kernels, weighted_sum_kernels
from .weighted_sum_kernels import BATCH_SIZE, add_batch

_MIN_VECTORISED_VALUES = 48  # fewer are faster to add directly


@kernel
def count_column_values(columns: Array, counts: Out) -> None:
    for index in range(len(columns)):
        counts[unsigned(columns[index])] += 1


@kernel(estimate_cost=lambda values, columns, starts, *_: len(starts) + starts[-1] - starts[0])
def scatter_to_columns(
    values: Array, columns: Array, starts: Array, weights: Array, cursors: Out, out: Out, out_weights: Out
) -> None:
    """Write each value of the CSR rows at `starts` to `out`, at its column's cursor, which then advances.

    The row's weight goes to the same index of `out_weights`, unless `weights` is empty.
    """
    for row in range(len(starts) - 1):
        for index in range(starts[row], starts[row + 1]):
            column = unsigned(columns[unsigned(index)])
            cursor = unsigned(cursors[column])
            cursors[column] += 1
            out[cursor] = values[unsigned(index)]
            if len(weights):
                out_weights[cursor] = weights[row]


@kernel(estimate_cost=lambda values, starts, *_: starts[-1] - starts[0])
@allow_allocation
def sum_csc_columns(values: Array, starts: Array, digits: Out, summaries: Out) -> None:
    """Add `values[starts[column]:starts[column + 1]]` to the accumulators of each column."""
    state, limbs = np.empty((1, sum_kernels.SLOT_COUNT, LANES)), np.empty(sum_kernels.TILE_SIZE)
    for column in range(len(digits)):
        start, stop = starts[column], starts[column + 1]
        if stop - start >= _MIN_VECTORISED_VALUES:
            sum_kernels.add_rows(
                values, start, stop - start, 1, 1, LANES, column, state, limbs, digits, summaries
            )
        else:
            for index in range(start, stop):
                sum_kernels.add_value(digits, summaries, column, np.float64(values[index]))


@kernel(estimate_cost=lambda values, weights, starts, *_: 4 * (starts[-1] - starts[0]))
@allow_allocation
def sum_weighted_csc_columns(
    values: Array, weights: Array, starts: Array, digits: Out, summaries: Out
) -> None:
    """Do the same as `sum_csc_columns`, with one of the positive `weights` for each of the `values`."""
    batch_values, batch_weights = np.empty(BATCH_SIZE), np.empty(BATCH_SIZE)
    state = np.zeros((weighted_sum_kernels.SLOT_COUNT, LANES))
    for column in range(len(digits)):
        for start in range(starts[column], starts[column + 1], BATCH_SIZE):
            count = min(BATCH_SIZE, starts[column + 1] - start)
            for pair in range(count):
                index = unsigned(start + pair)
                batch_values[pair], batch_weights[pair] = values[index], weights[index]
            add_batch(batch_values, batch_weights, count, state, digits, summaries, column)
