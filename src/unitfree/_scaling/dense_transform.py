"""Applies (x − μ)/σ or its inverse to a dense table, and handles the results that are not finite."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import Table
from .._input.cells import is_c_float64, is_contiguous_float
from .._input.table import BLOCK_VALUES, SKIP_HINT
from .._jit import simd
from .._runtime.memory import check_memory
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .affine import HAS_INFINITY, ROW_MAJOR, transform_values

_MEMORY_HINT = "Pass fewer rows at a time, or a Dask collection."
_VALUES_PER_TASK = 2**19


def transform_table(
    table: Table, tiled: NDArray[np.float64], inverse: bool, allow_missing: bool, reserve_copy: bool
) -> list[NDArray[Any]]:
    """Return a transformed array for each part of `table`. `tiled` comes from `tile_parameters`.

    With `reserve_copy`, the memory check also covers one copy of the result by the caller.
    """
    byte_count = table.row_count * sum(part.shape[1] * _count_bytes_per_value(part) for part in table.parts)
    copy_count = 2 if reserve_copy else 1
    check_memory(copy_count * byte_count, f"The result for {table.input_name}", _MEMORY_HINT)
    results, tasks = [], []
    # The columns of a frame share one allocation, because many small ones spend far longer in page faults.
    shared = np.empty((table.row_count, table.column_count), order="F") if len(table.parts) > 1 else None
    for column, part in table.iter_parts():
        values = table.convert_part(part, 0, column)
        if shared is None or values.itemsize == 4:
            out = np.empty_like(values)
        else:
            out = shared[:, column : column + 1]
        results.append((column, values, out))
        if values.shape[1] == table.column_count and values.flags.c_contiguous:
            arguments = values, out, tiled, inverse, ROW_MAJOR
        else:
            arguments = values.T, out.T, tiled, inverse, column
        tasks += [(*arguments, *span) for span in split_range(values.size, _VALUES_PER_TASK)]
    flags, thread_count = 0, choose_thread_count(table.row_count * table.column_count)
    for task_flags in map_in_threads(lambda task: transform_values(*task), tasks, thread_count):
        flags |= task_flags
    if flags & HAS_INFINITY or (flags and not allow_missing):
        table.check_finite(None if allow_missing else SKIP_HINT)
        for column, values, out in results:
            _recompute_overflows(table, column, values, out, tiled, inverse)
    return [out for _, _, out in results]


def transform_small_array(x: Any, tiled: NDArray[np.float64], inverse: bool) -> NDArray[np.float64] | None:
    """Transform a small C-order float64 array `x`, for which validation would cost more than the arithmetic.

    Return None for any other input, and if a value or a result is not finite.
    """
    if not is_c_float64(x) or not 0 < x.size < BLOCK_VALUES:
        return None
    matrix = x[None] if x.ndim == 1 else x
    if matrix.ndim != 2 or matrix.shape[1] != tiled.shape[1] - simd.LANES:
        return None
    out = np.empty(matrix.shape)
    if transform_values(matrix, out, tiled, inverse, ROW_MAJOR, 0, x.size):
        return None
    return out if matrix is x else out[0]


def _count_bytes_per_value(part: NDArray[Any]) -> int:
    """Count the result, and the converted copy of `part` if it needs one."""
    item_size = 4 if part.dtype.char == "f" else 8
    return item_size if is_contiguous_float(part) else 2 * item_size


def _recompute_overflows(
    table: Table,
    first_column: int,
    values: NDArray[Any],
    out: NDArray[Any],
    tiled: NDArray[np.float64],
    inverse: bool,
) -> None:
    """Recompute each infinity in `out` from halved operands, and raise if it still overflows.

    Halving is exact at the magnitudes where the intermediate result overflows.
    """
    rows, columns = np.nonzero(np.isinf(out))
    x, (mu, sigma) = values[rows, columns].astype(np.float64), tiled[:, first_column + columns]
    with np.errstate(over="ignore", under="ignore"):
        out[rows, columns] = 2 * (x / 2 * sigma + mu / 2 if inverse else (x / 2 - mu / 2) / sigma)
    for row, column in np.argwhere(np.isinf(out))[:1]:
        reason = describe_overflow(values[row, column], out.dtype)
        raise table.make_cell_error(row, first_column + column, reason)


def describe_overflow(value: float, dtype: np.dtype[Any]) -> str:
    remedy = "Pass float64 data" if dtype.itemsize == 4 else "Check the value and its unit"
    return f"the result for {value} is too large for {dtype}. {remedy}."


def check_constants_fit(
    columns: tuple[int, ...], constants: NDArray[np.float64], dtype: np.dtype[Any]
) -> None:
    """Raise if `dtype` cannot represent one of the `constants` of the dropped `columns`."""
    for index in np.flatnonzero(abs(constants) > np.finfo(dtype).max)[:1]:
        raise ValueError(
            f"The constant of column {columns[index]}, {constants[index]}, is too large for {dtype}. "
            "Pass float64 data."
        )


def insert_columns(array: NDArray[Any], indices: tuple[int, ...], values: ArrayLike) -> NDArray[Any]:
    """Insert `values` along the last axis of `array`, so that they have `indices` in the result."""
    if not indices:
        return array
    result = np.empty_like(array, shape=(*array.shape[:-1], array.shape[-1] + len(indices)))
    is_inserted = np.zeros(result.shape[-1], np.bool_)
    is_inserted[list(indices)] = True
    result[..., is_inserted], result[..., ~is_inserted] = values, array
    return result


def restore_constant_columns(
    table: Table, parts: list[NDArray[Any]], indices: tuple[int, ...], constants: NDArray[np.float64]
) -> list[NDArray[Any]]:
    """Insert columns of `constants` at `indices` into `parts`, which are the results for `table`."""
    dtype = np.result_type(*parts)
    check_constants_fit(indices, constants, dtype)
    byte_count = table.row_count * (table.column_count + len(indices)) * dtype.itemsize
    check_memory(byte_count, f"The result for {table.input_name}", _MEMORY_HINT)
    if table.frame is None:
        return [insert_columns(parts[0], indices, constants)]
    columns = [column[:, None] for part in parts for column in part.T]
    for index, constant in zip(indices, constants, strict=True):
        columns.insert(index, np.full((table.row_count, 1), constant, dtype))
    return columns
