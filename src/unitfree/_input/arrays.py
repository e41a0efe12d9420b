"""Converts array-like input to a NumPy array, and fills cells in a copy of an array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime.memory import check_memory
from . import cells, lists
from .containers import is_dask, is_instance_of_library, is_list, is_sparse, reject_quantities


def as_array(data: Any, input_name: str) -> NDArray[Any]:
    """Return `data` as an array without changing a value. A masked array keeps its mask."""
    if is_list(data):
        return lists.as_array(data, input_name)
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.MaskedArray(np.asarray(data.data), data.mask)
    if is_sparse(data):
        return _densify_sparse(data, input_name)
    if is_dask(data):
        raise ValueError(
            f"{input_name} is a Dask collection, and this call needs it in memory. Pass .compute()."
        )
    if is_instance_of_library(data, "xarray") and hasattr(type(data), "data"):
        return as_array(data.data, input_name)
    reject_quantities({type(data)}, input_name)
    array = np.asarray(data)
    if array.ndim == 0:
        raise make_not_a_table_error(data, input_name)
    return array


def make_not_a_table_error(data: object, input_name: str) -> ValueError:
    return ValueError(
        f"{input_name} is a {type(data).__name__}, not a table. Pass an array, a list of rows or a frame."
    )


def _densify_sparse(data: Any, input_name: str) -> NDArray[Any]:
    cell_bytes = 4 if cells.can_cast_to_float32(data) else 8  # after conversion to float
    shape = " × ".join(f"{length:,}" for length in data.shape)
    check_memory(
        math.prod(data.shape) * cell_bytes,
        f"{input_name} is sparse, and its {shape} cells as a dense table",
        "Pass fewer rows or columns. In place of one-hot columns, list the original ones in `categorical`.",
    )
    dense: NDArray[Any] = data.toarray()
    return dense


def list_cells(values: NDArray[Any]) -> list[Any]:
    """Return `values.tolist()`, but keep NumPy's times, which it would turn into other types."""
    return list(values if values.dtype.kind in "mM" else values.tolist())


def fill_array(array: NDArray[Any], fills: Sequence[tuple[Any, NDArray[Any]]]) -> NDArray[Any]:
    """Return a copy of `array` with each (index, values) of `fills` assigned. The dtype may widen."""
    dtype = array.dtype
    if not all(_can_hold(dtype, values) for _, values in fills):
        operands = [array, *(values for _, values in fills)]
        dtype = cells.FLOAT64 if all(map(_is_exact_in_float64, operands)) else np.dtype(object)
    result = array.astype(dtype)
    if isinstance(result, np.ma.MaskedArray):
        result = np.ma.MaskedArray(result.data, np.ma.getmaskarray(array).copy(), hard_mask=False)
    for index, values in fills:
        is_boxed_time = result.dtype == object and values.dtype.kind in "mM"
        result[index] = np.fromiter(values, object, len(values)) if is_boxed_time else values
    return result


def _can_hold(dtype: np.dtype[Any], values: NDArray[Any]) -> bool:
    """Return whether `values` survive a cast to `dtype`. Only a float may be rounded, to a narrower float."""
    if dtype.kind == "O" or not len(values):
        return True
    if dtype.kind in "mM":
        return isinstance(values[0], dtype.type)
    if dtype.kind not in "biuf" or values.dtype.kind not in "biuf":
        return False
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        if dtype.kind == values.dtype.kind == "f":
            return bool((np.isinf(cast) == np.isinf(values)).all())
        return bool(((cast == values) & (cast.astype(values.dtype) == values)).all())


def _is_exact_in_float64(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf" and (
        array.dtype.kind == "f" or _can_hold(cells.FLOAT64, np.ma.compressed(array))
    )


def fill_homogeneous_column(
    column: NDArray[Any], rows: NDArray[np.intp], values: NDArray[Any]
) -> NDArray[Any]:
    """Fill `column` for a library that cannot mix types in a column: decimals beside floats become floats."""
    if column.dtype == object and values.dtype.kind == "f":
        column = np.ma.masked_invalid(cells.convert_to_floats(column[:, None])[:, 0])
    return fill_array(column, [(rows, values)])
