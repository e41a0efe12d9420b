"""Converts the cells of an array to floats without loss, or reports the cell that cannot be converted."""

import datetime
import math
import reprlib
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_FLOAT_DTYPES = frozenset({FLOAT32, FLOAT64})
FLOAT64_RESOLUTION = 2.0**-51
_RESOLUTIONS = {"e": 2.0**-9, "f": 2.0**-22}
RESOLUTIONS = (FLOAT64_RESOLUTION, *_RESOLUTIONS.values())
MAX_SAFE_INTEGER = 2**53
NARROW_FLOATS: frozenset[type] = frozenset({np.float32, np.float16})
_EXACT_CELL_TYPES = {float, int, bool, type(None), np.float64, np.int64, np.bool_, *NARROW_FLOATS}

TEXT_PROBLEM = "text. Convert it to a number, or leave the column out"
TIME_PROBLEM = "a date or time. Convert it to a number, such as seconds since a start of your choice"
_COMPLEX_PROBLEM = "complex. Pass the real and imaginary parts as two columns"
_INTEGER_PROBLEM = (
    "an integer that float64 cannot hold. Subtract an offset from the column, "
    "or convert it to float yourself to accept the rounding"
)
_PRECISION_PROBLEM = "more precise than float64. Convert it to float yourself to accept the rounding"
OTHER_PROBLEM = "not a number. Convert it to one, or leave the column out"


class InvalidCellError(Exception):
    """A cell that cannot be converted. The `Table` that owns the array turns it into a ValueError."""

    def __init__(self, row: int, column: int, value: object, problem: str) -> None:
        self.row, self.column = int(row), int(column)
        displayed = (
            value.item()
            if isinstance(value, np.str_ | np.integer | np.float64 | np.complexfloating)
            else value
        )
        is_time = isinstance(value, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64)
        self.displayed, self.problem = str(value) if is_time else reprlib.repr(displayed), problem

    def describe_problem(self, text_problem: str = TEXT_PROBLEM) -> str:
        """Return the error text. `text_problem` describes a cell that holds text."""
        return f"{self.displayed} is {text_problem if self.problem == TEXT_PROBLEM else self.problem}."


def get_resolution(dtype: np.dtype[Any]) -> float:
    """Return ε, twice the machine epsilon of the input `dtype`, and at least that of float64."""
    return _RESOLUTIONS.get(dtype.char, FLOAT64_RESOLUTION)


def find_resolutions(part: NDArray[Any]) -> list[float]:
    """Return each column's ε. For an object column, it is the largest ε of its cells."""
    if part.dtype.kind != "O" or NARROW_FLOATS.isdisjoint(map(type, part.flat)):
        return [get_resolution(part.dtype)] * part.shape[1]
    narrow_types = (NARROW_FLOATS.intersection(map(type, column)) for column in part.T.tolist())
    return [
        max((get_resolution(np.dtype(cell_type)) for cell_type in cell_types), default=FLOAT64_RESOLUTION)
        for cell_types in narrow_types
    ]


def can_cast_to_float32(array: NDArray[Any]) -> bool:
    """Return whether float32 holds every value of the dtype of `array`."""
    return array.dtype.kind in "biuf" and np.can_cast(array.dtype, FLOAT32)


def is_contiguous_float(array: NDArray[Any]) -> bool:
    """Return whether `array` is aligned, contiguous float32 or float64, which kernels read in place."""
    flags, dtype = array.flags, array.dtype
    return type(array) is np.ndarray and dtype in _FLOAT_DTYPES and flags.forc and flags.aligned


def is_c_float64(data: object) -> TypeGuard[NDArray[np.float64]]:
    """Return whether `data` is a C-ordered float64 array, for which a small call can skip validation."""
    return type(data) is np.ndarray and data.dtype is FLOAT64 and data.flags.carray


def convert_to_floats(array: NDArray[Any]) -> NDArray[Any]:
    """Return the 2-D `array` as contiguous floats with NaN for missing cells, or raise `InvalidCellError`."""
    if is_contiguous_float(array):
        return array
    if isinstance(array, np.ma.MaskedArray):
        mask, data = np.ma.getmaskarray(array), np.array(array.data)
        data[mask] = np.zeros((), data.dtype)
        result = convert_to_floats(data)
        result[mask] = np.nan
        return result
    if array.dtype.kind == "O" and (converted := _try_vectorised_cast(array)) is not None:
        return converted
    if array.dtype.kind not in "biuf":
        return _convert_each_cell(array)
    with np.errstate(over="ignore", invalid="ignore"):
        result = array.astype(FLOAT32 if array.dtype.char == "f" else FLOAT64)
        if array.dtype.kind in "iu" and array.size and max(result.max(), -result.min()) >= MAX_SAFE_INTEGER:
            overflows = result >= float(np.iinfo(array.dtype).max)
            _raise_at_first_invalid(
                array, overflows | (result.astype(array.dtype) != array), _INTEGER_PROBLEM
            )
        if array.dtype.char == "g":
            _raise_at_first_invalid(array, (result != array) & ~np.isnan(result), _PRECISION_PROBLEM)
    return result


def _raise_at_first_invalid(array: NDArray[Any], is_invalid: NDArray[np.bool_], problem: str) -> None:
    if is_invalid.any():
        row, column = np.unravel_index(is_invalid.argmax(), is_invalid.shape)
        raise InvalidCellError(int(row), int(column), array[row, column], problem)


def _try_vectorised_cast(array: NDArray[Any]) -> NDArray[np.float64] | None:
    """Return the object `array` as float64, or None unless NumPy converts every cell exactly."""
    if not (cell_types := set(map(type, array.flat))) <= _EXACT_CELL_TYPES:
        return None
    try:
        result = array.astype(FLOAT64)
    except OverflowError:
        return None
    has_integers = int in cell_types or np.int64 in cell_types
    return None if has_integers and np.count_nonzero(abs(result) >= MAX_SAFE_INTEGER) else result


def _convert_each_cell(array: NDArray[Any]) -> NDArray[np.float64]:
    values = []
    for flat_index, cell in enumerate(array.flat):
        value = cell if type(cell) is float else _convert_cell(cell)
        if isinstance(value, str):
            raise InvalidCellError(flat_index // array.shape[1], flat_index % array.shape[1], cell, value)
        values.append(value)
    return np.array(values, FLOAT64).reshape(array.shape)


def is_null(cell: object) -> bool:
    return cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType"


def _convert_cell(cell: Any) -> float | str:
    """Return `cell` as a float, or the description of its problem."""
    if is_null(cell):
        return math.nan
    if isinstance(cell, str | bytes):
        return TEXT_PROBLEM
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64):
        return math.nan if cell != cell else TIME_PROBLEM  # NaT
    if not isinstance(cell, Real | Decimal | np.bool_):
        return _COMPLEX_PROBLEM if isinstance(cell, Complex) else OTHER_PROBLEM
    exact: Any = int(cell) if isinstance(cell, Integral | np.bool_) else cell
    try:
        value = float(exact)
    except OverflowError:
        value = math.inf
    except ValueError:  # a signalling NaN
        return OTHER_PROBLEM
    # A decimal that prints back unchanged has had the one rounding that typing it would cause.
    if value == exact or math.isnan(value) or (isinstance(cell, Decimal) and Decimal(repr(value)) == cell):
        return value
    return _INTEGER_PROBLEM if isinstance(exact, int) else _PRECISION_PROBLEM
