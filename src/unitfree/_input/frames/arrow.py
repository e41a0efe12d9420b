"""The adapter for Arrow tables, record batches and arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import arrays, cells, times
from ..categories import MISSING_CODE, Factorisation, drop_unused_levels, factorise_objects, is_missing
from ..series import Series, compute_fill_order, make_masked_column, split_columns
from ..table import ColumnNames
from ..time_arrays import TimeArray

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


class ArrowSeries(Series):
    def to_array(self) -> NDArray[Any] | None:
        column = _decode_runs(self.native)
        arrow_type = column.type
        if pa.types.is_null(arrow_type):
            return make_masked_column(len(column))
        if pa.types.is_decimal(arrow_type):
            return np.fromiter(column.to_pylist(), object, len(column))
        if not (
            pa.types.is_floating(arrow_type)
            or pa.types.is_integer(arrow_type)
            or pa.types.is_boolean(arrow_type)
        ):
            return None
        if not column.null_count:
            return _to_numpy(column)
        nulls = _to_numpy(column.is_null())
        if not pa.types.is_floating(arrow_type):  # NumPy would get floats or objects
            column = column.fill_null(pa.scalar(0).cast(arrow_type))
        return np.ma.MaskedArray(_to_numpy(column), nulls)

    def to_times(self) -> TimeArray | None:
        column = _decode_runs(self.native)
        if pa.types.is_date(column.type):
            return TimeArray(_to_numpy(column).astype("M8[D]", copy=False))
        if not (pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type)):
            return None
        return TimeArray(_to_numpy(column), getattr(column.type, "tz", None) is not None)

    def is_category(self) -> bool:
        return bool(pa.types.is_dictionary(self.native.type))

    def is_ordered(self) -> bool:
        return self.is_category() and bool(self.native.type.ordered)

    def get_levels(self) -> list[Any]:
        if not self.is_category():
            return []
        chunks = _get_chunks(self.native)
        dictionaries = [chunk.dictionary for chunk in chunks if chunk.null_count < len(chunk)]
        dictionaries = dictionaries or [chunk.dictionary for chunk in chunks]
        return [level for dictionary in dictionaries for level in _to_list(dictionary)]

    def has_consistent_levels(self) -> bool:
        dictionaries = [
            chunk.dictionary for chunk in _get_chunks(self.native) if chunk.null_count < len(chunk)
        ]
        return all(dictionary.equals(dictionaries[0]) for dictionary in dictionaries)

    def set_levels(self, levels: list[Any]) -> Series:
        column = _fill_dictionary(self.native, np.empty(0, np.intp), [], levels)
        return ArrowSeries(pa.chunked_array([column]) if isinstance(self.native, pa.ChunkedArray) else column)

    def is_all_null(self) -> bool:
        return bool(0 < len(self.native) == _decode_runs(self.native).null_count)

    def get_dtype_name(self) -> str:
        return str(self.native.type)

    def get_problem(self) -> str:
        arrow_type = _decode_runs(self.native).type
        if pa.types.is_temporal(arrow_type):
            return cells.TIME_PROBLEM
        return cells.TEXT_PROBLEM if arrow_type in _TEXT_TYPES else cells.OTHER_PROBLEM

    def factorise_cells(self) -> Factorisation:
        column = _decode_runs(self.native)
        if not self.is_short() and column.type in _TEXT_TYPES:
            column = column.cast(pa.large_string()).dictionary_encode()
        elif not self.is_category():
            return factorise_objects(_to_list(column))
        chunks = _get_chunks(column)
        if len(chunks) > 1 and not any(chunk.dictionary.null_count for chunk in chunks):
            # The union of the chunks' levels can overflow a narrow index type.
            chunks = [
                column.cast(pa.dictionary(pa.int64(), _widen_text(column.type.value_type))).combine_chunks()
            ]
        if len(chunks) != 1:
            return factorise_objects(
                [cell for chunk in chunks for cell in _to_list(_decode_dictionary(chunk))]
            )
        indices, levels = chunks[0].indices, chunks[0].dictionary
        codes, used = drop_unused_levels(
            _to_numpy(indices.cast(pa.int64()).fill_null(MISSING_CODE)), len(levels)
        )
        if levels.type in _TEXT_TYPES:
            return Factorisation(codes, _to_numpy(levels.cast(pa.large_string()).take(used)).tolist())
        return Factorisation(codes, _to_list(levels.take(used)))

    def fill_rows(self, row_indices: NDArray[np.intp], values: NDArray[Any]) -> Any:
        column, array = _decode_runs(self.native), self.to_fillable_array(values)
        if array is not None:
            result = _from_numpy(arrays.fill_homogeneous_column(array, row_indices, values))
        elif self.is_category():
            result = _fill_dictionary(column, row_indices, values.tolist(), self.get_levels())
        else:
            arrow_type = _widen_text(column.type)
            is_time = values.dtype.kind in "mM"
            new_values = (
                pa.array(values).cast(arrow_type) if is_time else _from_list(values.tolist(), arrow_type)
            )
            joined = pa.concat_arrays([*_get_chunks(column.cast(arrow_type)), new_values])
            result = joined.take(compute_fill_order(len(column), row_indices)).cast(column.type)
        if pa.types.is_run_end_encoded(self.native.type):
            result = pc.run_end_encode(result, run_end_type=self.native.type.run_end_type)
        return pa.chunked_array([result]) if isinstance(self.native, pa.ChunkedArray) else result


def _decode_runs(column: Any) -> Any:
    return pc.run_end_decode(column) if pa.types.is_run_end_encoded(column.type) else column


def _get_chunks(column: Any) -> list[Any]:
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def _widen_text(arrow_type: Any) -> Any:
    """Return large_string for any text type, since most compute functions refuse string views."""
    return pa.large_string() if arrow_type in _TEXT_TYPES else arrow_type


def _decode_dictionary(chunk: Any) -> Any:
    """Return the cells of a dictionary array as a plain array."""
    return chunk.dictionary.cast(_widen_text(chunk.type.value_type)).take(chunk.indices)


def _to_list(column: Any) -> list[Any]:
    if column.type in _TEXT_TYPES[:2]:  # far faster than `to_pylist`
        return list(_to_numpy(column))
    if getattr(column.type, "unit", None) != "ns":
        return list(column.to_pylist())
    if pa.types.is_timestamp(column.type):
        microsecond_type = pa.timestamp("us", column.type.tz)
    else:
        microsecond_type = pa.duration("us") if pa.types.is_duration(column.type) else pa.time64("us")
    truncated = column.cast(microsecond_type, safe=False)
    return times.restore_nanoseconds(truncated.to_pylist(), column.cast(pa.int64()).to_pylist())


def _from_list(values: list[Any], arrow_type: Any) -> Any:
    if getattr(arrow_type, "unit", None) == "ns":
        values = list(map(times.count_nanoseconds, values))
    return pa.array(values, arrow_type)


def _to_numpy(column: Any) -> NDArray[Any]:
    array: NDArray[Any] = column.to_numpy(zero_copy_only=False)
    return array


def _from_numpy(array: NDArray[Any]) -> Any:
    if array.dtype == object:
        return pa.array([None if is_missing(cell) else cell for cell in array.tolist()])
    return pa.array(np.asarray(array), mask=np.ma.getmaskarray(array))


def _fill_dictionary(
    column: Any, row_indices: NDArray[np.intp], labels: list[Any], declared: list[Any]
) -> Any:
    """Return a dictionary array with `labels` at `row_indices`. New labels follow the `declared` levels."""
    arrow_type, value_type = column.type, _widen_text(column.type.value_type)
    new_values = _from_list(labels, value_type)
    levels = pa.concat_arrays(
        [_from_list([v for v in declared if v is not None], value_type), new_values]
    ).unique()
    joined = pa.concat_arrays([*map(_decode_dictionary, _get_chunks(column)), new_values])
    indices = pc.index_in(joined.take(compute_fill_order(len(column), row_indices)), levels)
    if len(levels) <= np.iinfo(arrow_type.index_type.to_pandas_dtype()).max + 1:
        indices = indices.cast(arrow_type.index_type)
    return pa.DictionaryArray.from_arrays(
        indices, levels.cast(arrow_type.value_type), ordered=arrow_type.ordered
    )


def get_names(frame: Any) -> Any:
    return frame.column_names


def get_columns(frame: Any) -> Any:
    return frame.columns


def wrap_series(column: Any, input_name: str) -> Series:
    return ArrowSeries(column)


def build_frame(template: Any, names: ColumnNames, parts: list[NDArray[Any]]) -> Any:
    originals = dict(zip(template.column_names, template.columns, strict=True))
    results = []
    for name, values in zip(names, split_columns(parts), strict=True):
        if name in originals:
            column = _decode_runs(originals[name])
            nulls = _to_numpy(column.is_null()) if column.null_count else None
        else:
            nulls = np.isnan(values)
        results.append(pa.array(values, mask=nulls))
    return type(template).from_arrays(results, names=list(map(str, names)))


def replace_columns(frame: Any, changed: dict[int, Any]) -> Any:
    columns = [changed.get(column_index, column) for column_index, column in enumerate(frame.columns)]
    fields = [field.with_type(column.type) for field, column in zip(frame.schema, columns, strict=True)]
    return type(frame).from_arrays(columns, schema=pa.schema(fields, frame.schema.metadata))


def replace_view_types(data: Any) -> Any:
    """Return the Arrow stream `data` as a table without string or binary views, which `take` refuses."""
    table = pa.table(data)
    return table.cast(pa.schema(map(_replace_field_views, table.schema), table.schema.metadata))


def _replace_field_views(field: Any) -> Any:
    dtype = field.type
    if pa.types.is_struct(dtype):
        return field.with_type(pa.struct(map(_replace_field_views, dtype)))
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        make_list = pa.list_ if pa.types.is_list(dtype) else pa.large_list
        return field.with_type(make_list(_replace_field_views(dtype.value_field)))
    return field.with_type(
        {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(dtype, dtype)
    )
