"""Resolves options that list columns by name or by position."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral

import numpy as np

from .table import ColumnNames, format_column_label

type Columns = Iterable[Hashable]


def resolve_column_indices(
    option_name: str, listed: Columns, column_count: int, names: ColumnNames | None
) -> list[int]:
    """Return the indices of the `listed` columns. An entry is a name if it is in `names`, else a position."""
    if isinstance(listed, str | bytes | Mapping) or not isinstance(listed, Iterable):
        raise ValueError(f"{option_name} must be a list of column names or positions, got {listed!r}.")
    index_by_name = {name: column_index for column_index, name in enumerate(names or ())}
    column_indices: dict[int, None] = {}
    for entry in listed:
        column_index = _resolve_column_index(option_name, entry, column_count, index_by_name)
        if column_index in column_indices:
            raise ValueError(
                f"{option_name} lists {format_column_label(column_index, names)} twice. List it once."
            )
        column_indices[column_index] = None
    return list(column_indices)


def _resolve_column_index(
    option_name: str, entry: object, column_count: int, index_by_name: dict[Hashable, int]
) -> int:
    if isinstance(entry, bool | np.bool_):  # It would be read as position 0 or 1.
        raise ValueError(
            f"{option_name} must list names or positions, got {entry}. For a mask, use np.flatnonzero."
        )
    if isinstance(entry, Hashable) and entry in index_by_name:
        return index_by_name[entry]
    if isinstance(entry, Integral) and -column_count <= int(entry) < column_count:
        return int(entry) % column_count
    choices = f"one of {list(index_by_name)[:20]}, or a position" if index_by_name else "a position"
    raise ValueError(
        f"{option_name} lists {entry!r}, which is not a column. Use {choices} from 0 to {column_count - 1}."
    )
