"""Tables that offer only an Arrow stream, such as DuckDB relations. Each is read once, as an Arrow table."""

from typing import Any

import numpy as np
lazy import duckdb
lazy import narwhals as nw
lazy import pyarrow as pa

from ..containers import is_instance_of_library
from ..time_arrays import UNIT_NANOSECONDS

_INTERVAL_DTYPE = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])
_MAX_INTERVAL_DAYS = 10**8  # Their microseconds fit in int64.


def is_stream(data: object) -> bool:
    """Return whether `data` is an Arrow stream of rows, and no frame or series that an adapter reads."""
    cls = type(data)
    if not hasattr(cls, "__arrow_c_stream__") or is_instance_of_library(data, "narwhals", "polars", "dask"):
        return False
    if is_instance_of_library(data, "pandas", "modin", "pyarrow"):
        return not hasattr(cls, "__len__")  # a reader
    return hasattr(cls, "columns") or not hasattr(cls, "__array__")


def read_stream(stream: Any) -> Any:
    table = nw.from_arrow(stream, backend="pyarrow").to_native()
    if not is_instance_of_library(stream, "duckdb"):
        return table
    return pa.Table.from_arrays(list(map(_convert_duckdb_column, table.columns)), table.column_names)


def _convert_duckdb_column(column: Any) -> Any:
    """Restore the order of an ENUM, and convert an INTERVAL without months to a duration."""
    if pa.types.is_dictionary(column.type):
        return column.cast(pa.dictionary(column.type.index_type, column.type.value_type, ordered=True))
    if not pa.types.is_interval(column.type) or not len(column):
        return column
    array = column.fill_null(pa.scalar((0, 0, 0), column.type)).combine_chunks()
    fields = np.frombuffer(array.buffers()[1], _INTERVAL_DTYPE, array.offset + len(array))[array.offset :]
    days = fields["days"].astype(np.int64)
    if fields["months"].any() or abs(days).max() > _MAX_INTERVAL_DAYS:
        return column
    microseconds = days * (UNIT_NANOSECONDS["D"] // 1000) + fields["nanoseconds"] // 1000
    return pa.array(microseconds, pa.duration("us"), mask=column.is_null().to_numpy())


def restore_library(source: Any, template: Any, result: Any) -> Any:
    """Return the frame `result` as a relation if `source`, which was read as `template`, is one.

    A column whose Arrow type has not changed gets its DuckDB type back, such as an ENUM or a UUID.
    """
    if not is_instance_of_library(source, "duckdb"):
        return result
    source_types = dict(zip(template.schema, source.types, strict=True))
    relation = duckdb.from_arrow(result)
    return relation.project(
        *(
            duckdb.SQLExpression(f"#{position}").cast(source_types.get(field, sql_type)).alias(field.name)
            for position, (field, sql_type) in enumerate(zip(result.schema, relation.types, strict=True), 1)
        )
    )
