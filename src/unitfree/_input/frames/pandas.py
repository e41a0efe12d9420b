"""The adapter for pandas frames, series, indexes and arrays."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import arrays, cells
from ..categories import Factorisation, drop_unused_levels, factorise_objects
from ..series import Series, split_columns
from ..table import ColumnNames
from ..time_arrays import SCALAR_TYPES, TimeArray

_MAX_COPIED_ROWS = 2**15  # Copying a column this long costs about as much as fetching it.
_NULLABLE_ARRAYS = {  # by `numpy.dtype.kind`
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}


class PandasSeries(Series):
    def to_array(self) -> NDArray[Any] | None:
        column, dtype = self.native, self.native.dtype
        if isinstance(dtype, np.dtype):
            return np.asarray(column.values) if dtype.kind in "biufO" else None
        if isinstance(dtype, pd.ArrowDtype):
            return self._to_arrow_series().to_array()
        if isinstance(dtype, pd.SparseDtype):  # its fill value would widen float32
            return np.asarray(column, dtype.subtype if dtype.kind == "f" else None)
        if not self._is_nullable():
            return None
        numbers, nulls = column.to_numpy(dtype.numpy_dtype, na_value=0), column.array.isna()
        return np.ma.MaskedArray(numbers, nulls) if nulls.any() else np.asarray(numbers)

    def to_times(self) -> TimeArray | None:
        dtype = self.native.dtype
        if isinstance(dtype, pd.ArrowDtype):
            return self._to_arrow_series().to_times()
        if isinstance(dtype, pd.DatetimeTZDtype):
            return TimeArray(self.native.array.to_numpy(dtype.base), is_aware=True)
        return TimeArray(self.native.to_numpy()) if dtype.kind in "mM" else None

    def _is_nullable(self) -> bool:
        return isinstance(self.native.array, tuple(_NULLABLE_ARRAYS.values()))

    def _to_arrow_series(self) -> Series:
        from .arrow import ArrowSeries

        return ArrowSeries(self.native.array.__arrow_array__())

    def is_category(self) -> bool:
        if isinstance(self.native.dtype, pd.ArrowDtype):
            return self._to_arrow_series().is_category()
        return isinstance(self.native.dtype, pd.CategoricalDtype)

    def is_ordered(self) -> bool:
        if isinstance(self.native.dtype, pd.ArrowDtype):
            return self._to_arrow_series().is_ordered()
        return self.is_category() and bool(self.native.dtype.ordered)

    def declares_levels(self) -> bool:
        return isinstance(self.native.dtype, pd.CategoricalDtype) or self.is_ordered()

    def get_levels(self) -> list[Any]:
        if isinstance(self.native.dtype, pd.ArrowDtype):
            return self._to_arrow_series().get_levels()
        return list(self.native.dtype.categories) if self.is_category() else []

    def has_consistent_levels(self) -> bool:
        return (
            not isinstance(self.native.dtype, pd.ArrowDtype)
            or self._to_arrow_series().has_consistent_levels()
        )

    def set_levels(self, levels: list[Any]) -> Series:
        if not isinstance(self.native.dtype, pd.ArrowDtype):
            return PandasSeries(self.native.cat.set_categories(levels))
        column = pd.arrays.ArrowExtensionArray(self._to_arrow_series().set_levels(levels).native)
        return PandasSeries(pd.Series(column, self.native.index, name=self.native.name))

    def is_all_null(self) -> bool:
        return len(self.native) > 0 and bool(self.native.array.isna().all())

    def get_dtype_name(self) -> str:
        return "Categorical" if self.is_category() else str(self.native.dtype)

    def get_problem(self) -> str:
        dtype = self.native.dtype
        if isinstance(dtype, pd.ArrowDtype):
            return self._to_arrow_series().get_problem()
        if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
            return cells.TIME_PROBLEM
        return cells.TEXT_PROBLEM if isinstance(dtype, pd.StringDtype) else cells.OTHER_PROBLEM

    def factorise_cells(self) -> Factorisation:
        column = self.native.array
        if isinstance(column.dtype, pd.ArrowDtype):
            return self._to_arrow_series().factorise_cells()
        if isinstance(column.dtype, pd.StringDtype) and self.is_short():
            return factorise_objects(column.to_numpy(object, na_value=None).tolist())
        if isinstance(column, pd.Categorical):
            codes, used = drop_unused_levels(column.codes, len(column.categories))
            levels = column.categories.array.take(used)
        else:
            codes, levels = column.factorize()
        return Factorisation(codes, np.asarray(levels, object).tolist())

    def fill_rows(self, row_indices: NDArray[np.intp], values: NDArray[Any]) -> Any:
        column = self._fill_array(row_indices, values)
        return pd.Series(column, self.native.index, column.dtype, self.native.name, copy=False)

    def _fill_array(self, row_indices: NDArray[np.intp], values: NDArray[Any]) -> Any:
        dtype = self.native.dtype
        if isinstance(dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(self._to_arrow_series().fill_rows(row_indices, values))
        array = self.to_fillable_array(values)
        if array is None:
            return _fill_extension_array(self.native.array, row_indices, values)
        result = arrays.fill_array(array, [(row_indices, values)])
        if (dtype.kind != "O" or isinstance(dtype, pd.StringDtype)) and any(
            isinstance(value, SCALAR_TYPES) for value in values[:1]
        ):
            return pd.Series(result.tolist()).array  # An all-null column takes the type of its times.
        if isinstance(dtype, pd.SparseDtype):
            return pd.arrays.SparseArray(result, fill_value=dtype.fill_value)
        if self._is_nullable() and result.dtype != object:
            return _NULLABLE_ARRAYS[result.dtype.kind](np.asarray(result), np.ma.getmaskarray(result))
        has_no_nan = result.dtype.kind == "b" and np.ma.is_masked(result)
        return np.ma.filled(result.astype(object) if has_no_nan else result, np.nan)

    def slice_rows(self, start: int, stop: int) -> PandasSeries:
        return PandasSeries(self.native.iloc[start:stop])


def _fill_extension_array(column: Any, row_indices: NDArray[np.intp], labels: NDArray[Any]) -> Any:
    dtype = column.categories.dtype if isinstance(column, pd.Categorical) else column.dtype
    if labels.dtype.kind in "mM":  # in UTC
        labels = pd.array(labels).tz_localize("UTC") if isinstance(dtype, pd.DatetimeTZDtype) else labels
    elif isinstance(dtype, pd.DatetimeTZDtype):  # pandas refuses an array of mixed time zones
        labels = np.fromiter((pd.Timestamp(label).tz_convert(dtype.tz) for label in labels), object)
    elif dtype.kind in "mM":
        labels = np.fromiter(map(pd.Timestamp if dtype.kind == "M" else pd.Timedelta, labels), object)
    if isinstance(column, pd.Categorical):
        declared = set(column.categories)
        if new_levels := [label for label in dict.fromkeys(labels.tolist()) if label not in declared]:
            column = column.add_categories(new_levels)
    column = column.copy()
    column[row_indices] = labels
    return column


def get_names(frame: Any) -> Any:
    return frame.columns


def get_columns(frame: Any) -> Any:
    return (column for _, column in frame.items())


def wrap_series(column: Any, input_name: str) -> Series:
    if isinstance(column, pd.Index):
        column = column.to_flat_index()
    return PandasSeries(column if hasattr(type(column), "iloc") else pd.Series(column, copy=False))


def to_single_array(frame: Any) -> NDArray[Any] | None:
    """Return a frame of one numeric dtype as one array, if that is faster than reading each column.

    That holds for a short frame, and for one over a row-major array. For any other, which could need a large
    copy, return None.
    """
    dtypes = set(frame.dtypes)
    if len(dtypes) != 1 or not isinstance(dtype := dtypes.pop(), np.dtype) or dtype.kind not in "biuf":
        return None
    if len(frame) > _MAX_COPIED_ROWS and frame.iloc[:, 0].values.flags.contiguous:
        return None
    return np.asarray(frame.to_numpy())


def build_frame(template: Any, names: ColumnNames, parts: list[NDArray[Any]]) -> Any:
    data = parts[0] if len(parts) == 1 else dict(enumerate(split_columns(parts)))
    frame, labels = pd.DataFrame(data, template.index, copy=False), template.columns
    if tuple(labels.tolist()) != names:
        level_names, labels = labels.names, pd.Index(list(names))
        labels = labels.set_names(level_names) if len(level_names) == labels.nlevels else labels
    frame.columns = labels.copy()
    return frame


def replace_columns(frame: Any, changed: dict[int, Any]) -> Any:
    frame = frame.copy()
    for column_index, column in changed.items():
        frame.isetitem(column_index, column)
    return frame
