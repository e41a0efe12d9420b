"""Converts Python sequences, for which NumPy would drop a mask, a name or a type, or round an integer."""

import struct
from collections import UserList, deque
from collections.abc import Mapping, Sequence, Sized
from itertools import chain, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cells
from .containers import is_list, reject_quantities

_BUILT_IN_NUMBERS = frozenset({float, int, bool})


def try_pack_floats(data: list[Any] | tuple[Any, ...]) -> NDArray[np.float64] | None:
    """Convert a point or rows of built-in numbers in a third of NumPy's time. Else return None."""
    cell_types = set(map(type, data))
    if cell_types <= {list, tuple}:
        return _try_pack_rows(data, set(map(type, chain.from_iterable(data))))
    point = _try_pack_rows([data], cell_types)
    return None if point is None else point[0]


def _try_pack_rows(rows: Sequence[Any], cell_types: set[type]) -> NDArray[np.float64] | None:
    if not (cell_types and rows[0] and cell_types <= _BUILT_IN_NUMBERS):
        return None
    if len(rows) == 1 and int not in cell_types:
        return np.array(rows, np.float64)
    row_format = struct.Struct(f"{len(rows[0])}d")
    try:
        array = np.fromiter(starmap(row_format.pack, rows), f"V{row_format.size}", len(rows)).view(np.float64)
    except struct.error:  # rows of unequal length, or an integer beyond the range of floats
        return None
    if int in cell_types and np.count_nonzero(abs(array) >= cells.MAX_SAFE_INTEGER):
        return None
    return array.reshape(len(rows), -1)


def replace_masks_with_none(rows: Sequence[Any]) -> Sequence[Any]:
    if any(issubclass(cls, np.ma.MaskedArray) for cls in set(map(type, rows))):
        return [row.tolist() if isinstance(row, np.ma.MaskedArray) else row for row in rows]
    return rows


def convert_record_rows(rows: list[Any], input_name: str) -> NDArray[Any]:
    """Convert `rows` of equal length, in which each value is one cell even if it is a sequence."""
    cell_types = set(map(type, chain.from_iterable(rows)))
    if (floats := _try_pack_rows(rows, cell_types)) is not None:
        return floats
    reject_quantities(cell_types, input_name)
    return _to_object_array(rows)


def as_array(rows: Sequence[Any], input_name: str) -> NDArray[Any]:
    row_types = set(map(type, rows))
    cell_types = _collect_cell_types(rows, row_types)
    reject_quantities(row_types | cell_types, input_name)
    if str in cell_types and row_types <= {list, tuple} and len(set(map(len, rows))) == 1:
        return _to_object_array(rows)  # NumPy would first make every cell as wide as the longest text
    if str in row_types and cell_types == row_types:
        return np.fromiter(rows, object, len(rows))
    try:
        array = np.asarray(replace_masks_with_none(rows))
    except ValueError:
        _check_row_lengths(rows, input_name)
        return np.array(replace_masks_with_none(rows), object)
    if _is_lossless(array, cell_types):
        return array
    return _to_object_array(rows) if array.ndim == 2 else np.array(replace_masks_with_none(rows), object)


def _to_object_array(rows: Sequence[Any]) -> NDArray[Any]:
    """Return the cells unconverted. NumPy would unpack a row of nanosecond dates into integers."""
    shape = len(rows), len(rows[0])
    return np.fromiter(chain.from_iterable(rows), object, shape[0] * shape[1]).reshape(shape)


def _is_lossless(array: NDArray[Any], cell_types: set[type]) -> bool:
    """Return whether `array` has kept each cell's value and resolution, and a 1-D column's booleans."""
    if array.dtype.kind != "b" and array.ndim == 1 and not cell_types.isdisjoint((bool, np.bool_)):
        return False
    if array.dtype.kind != "f":
        return array.dtype.kind in "biu"
    if not cell_types.isdisjoint(cells.NARROW_FLOATS):
        return cell_types == {array.dtype.type}
    return not (array.itemsize == 8 and (abs(array) >= cells.MAX_SAFE_INTEGER).any())


def _check_row_lengths(rows: Sequence[Any], input_name: str) -> None:
    lengths = [len(row) if isinstance(row, Sized) else 1 for row in rows]
    for row_index, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"{input_name}, row {row_index} has {length} values and row 0 has {lengths[0]}. "
                "Make the rows equally long."
            ) from None


def _collect_cell_types(rows: Sequence[Any], row_types: set[type]) -> set[type]:
    if row_types <= {list, tuple}:
        return set(map(type, chain.from_iterable(rows)))
    if not any(issubclass(cls, Sized) and cls is not str for cls in row_types):
        return row_types
    cell_types: set[type] = set()
    for row in rows:
        if isinstance(row, np.ndarray) and row.dtype != object:
            cell_types.add(row.dtype.type)
        elif is_list(row) or (isinstance(row, np.ndarray) and row.ndim):
            cell_types.update(map(type, row))
        else:
            cell_types.add(type(row))
    return cell_types


def fill_sequence(sequence: Any, values: Mapping[int, Any]) -> Any:
    """Return a copy of `sequence`, of the same type, with `values` assigned by index."""
    result = list(sequence)
    for index, value in values.items():
        result[index] = value
    if hasattr(sequence, "_make"):
        return sequence._make(result)
    return type(sequence)(result) if type(sequence) in (tuple, deque, UserList) else result
