"""The adapter for polars frames and series."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import arrays, cells, times
from ..categories import MISSING_CODE, Factorisation, factorise_objects, is_missing
from ..series import Series, compute_fill_order, make_masked_column, split_columns
from ..table import ColumnNames
from ..time_arrays import TimeArray


class PolarsSeries(Series):
    def to_array(self) -> NDArray[Any] | None:
        column, dtype = self.native, self.native.dtype
        if isinstance(dtype, pl.Null):
            return make_masked_column(len(column))
        if isinstance(dtype, pl.Object | pl.Decimal) or type(dtype).__name__.endswith("Int128"):
            return np.fromiter(column.to_list(), object, len(column))
        if not (dtype.is_numeric() or isinstance(dtype, pl.Boolean)):
            return None
        if not column.null_count():
            return np.asarray(column.to_numpy())
        # A null would turn integers into floats.
        numbers = column if dtype.is_float() else column.fill_null(strategy="zero")
        return np.ma.MaskedArray(numbers.to_numpy(), column.is_null().to_numpy())

    def to_times(self) -> TimeArray | None:
        dtype = self.native.dtype
        if not isinstance(dtype, pl.Date | pl.Datetime | pl.Duration):
            return None
        return TimeArray(self.native.to_numpy(), getattr(dtype, "time_zone", None) is not None)

    def is_category(self) -> bool:
        return isinstance(self.native.dtype, pl.Categorical | pl.Enum)

    def is_ordered(self) -> bool:
        return isinstance(self.native.dtype, pl.Enum)

    def get_levels(self) -> list[Any]:
        return list(self.native.dtype.categories) if self.is_ordered() else []

    def set_levels(self, levels: list[Any]) -> Series:
        return PolarsSeries(self.native.cast(pl.String).cast(pl.Enum(levels)))

    def is_all_null(self) -> bool:
        return bool(0 < len(self.native) == self.native.null_count())

    def get_problem(self) -> str:
        if self.native.dtype.is_temporal():
            return cells.TIME_PROBLEM
        return cells.TEXT_PROBLEM if self.native.dtype == pl.String else cells.OTHER_PROBLEM

    def factorise_cells(self) -> Factorisation:
        column = self.native
        if _has_nanosecond_unit(column.dtype):
            return factorise_objects(
                times.restore_nanoseconds(column.to_list(), column.to_physical().to_list())
            )
        if self.is_short() or not (self.is_category() or column.dtype == pl.String):
            return factorise_objects(column.to_list())
        levels = column.unique().drop_nulls()
        if not self.is_category():
            return Factorisation(_get_codes(column.cast(pl.Enum(levels))), levels.to_list())
        level_codes = _get_codes(levels)
        renumbered = np.full(level_codes.max(initial=0) + 2, MISSING_CODE)
        renumbered[level_codes] = np.arange(len(level_codes))
        return Factorisation(renumbered.take(_get_codes(column)), levels.to_list())

    def fill_rows(self, row_indices: NDArray[np.intp], values: NDArray[Any]) -> Any:
        column, dtype, array = self.native, self.native.dtype, self.to_fillable_array(values)
        if array is not None:
            return _from_numpy(column.name, arrays.fill_homogeneous_column(array, row_indices, values))
        storage_dtype = pl.String if self.is_category() else dtype
        if values.dtype.kind in "mM":  # in the column's unit
            new_values = pl.Series(column.name, values.view(np.int64)).cast(dtype)
        elif _has_nanosecond_unit(dtype):
            new_values = pl.Series(column.name, list(map(times.count_nanoseconds, values))).cast(dtype)
        else:
            new_values = pl.Series(column.name, values.tolist(), storage_dtype)
        if isinstance(dtype, pl.Enum):
            dtype = pl.Enum(pl.concat([dtype.categories, new_values]).unique(maintain_order=True))
        return (
            pl.concat([column.cast(storage_dtype), new_values])
            .gather(compute_fill_order(len(column), row_indices))
            .cast(dtype)
        )


def _has_nanosecond_unit(dtype: pl.DataType) -> bool:
    return dtype == pl.Time or getattr(dtype, "time_unit", None) == "ns"


def _get_codes(column: pl.Series) -> NDArray[np.int64]:
    return column.to_physical().cast(pl.Int64).fill_null(MISSING_CODE).to_numpy()


def _from_numpy(name: str, array: NDArray[Any]) -> pl.Series:
    if array.dtype == object:
        return pl.Series(name, [None if is_missing(cell) else cell for cell in array.tolist()])
    column, nulls = pl.Series(name, np.asarray(array)), np.ma.getmaskarray(array)
    return column.set(pl.Series(nulls), None) if nulls.any() else column


def get_names(frame: pl.DataFrame) -> Any:
    return frame.columns


def get_columns(frame: pl.DataFrame) -> Any:
    return frame.get_columns()


def wrap_series(column: Any, input_name: str) -> Series:
    return PolarsSeries(column)


def build_frame(template: pl.DataFrame, names: ColumnNames, parts: list[NDArray[Any]]) -> Any:
    originals: dict[Any, pl.Series] = template.to_dict()
    results = []
    for name, values in zip(names, split_columns(parts), strict=True):
        column = pl.Series(str(name), values, nan_to_null=name not in originals)
        if name in originals and originals[name].null_count():
            column = column.set(originals[name].is_null(), None)
        results.append(column)
    return pl.DataFrame(results)


def replace_columns(frame: pl.DataFrame, changed: dict[int, Any]) -> Any:
    return pl.DataFrame(
        [changed.get(column_index, column) for column_index, column in enumerate(get_columns(frame))]
    )
