"""Validation of all data and options. No value is changed silently.

    array, list → arrays ─┐
    records → records ────┼→ validation → Table → schema → numeric Table
    frame → frames ───────┘

`validation` finds a table's shape and names without converting its cells, so that no column takes another's
dtype. `training` infers a `TableSchema`, which has a `ColumnType` for each column. The schema converts
any table to numbers, and writes imputed values back into the caller's container through `filling`.

    containers   containers, arrays, lists, records, sparse, series, frames/, dask/
    cells        cells, categories, encoding, spellings, retyping, text, ranks, times, time_arrays, time_scale
    columns      column_types, classification, identifiers, selection
    options      options, columns, column_options, importance, constraints, radii, parameters
    per row      targets, weights, class_weights, alignment
"""

from .column_types import ColumnType
from .schema import TableSchema
from .table import Table
from .training import read_training_table
from .validation import read_numeric_table, read_table

__all__ = ["ColumnType", "Table", "TableSchema", "read_numeric_table", "read_table", "read_training_table"]
