"""Reads records: dicts, named tuples, dataclasses, database rows and the rows of a frame."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from .containers import is_record
from .table import ColumnNames, read_unique_names


def get_fields(record: Any, input_name: str) -> Mapping[Hashable, Any]:
    if isinstance(record, Mapping):
        return record
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    names = record._fields if hasattr(type(record), "_fields") else record.keys()
    # A pandas row would widen its float32 values as it is iterated.
    values = record.array if hasattr(type(record), "iloc") else record
    return dict(zip(read_unique_names(names, input_name), values, strict=True))


def split_names_and_rows(records: Sequence[Any], input_name: str) -> tuple[ColumnNames, list[Any]]:
    """Return every name that occurs, and each record's values in that order, with None if it omits one."""
    if len(records) == 1 and type(records[0]) is dict:
        return tuple(records[0]), [tuple(records[0].values())]
    record_types = set(map(type, records))
    if not all(map(is_record, record_types)):
        row_index = next(row_index for row_index, record in enumerate(records) if not is_record(type(record)))
        raise ValueError(
            f"{input_name}, row {row_index} has no names, and other rows have. Give names to all or none."
        )
    if len(record_types) == 1 and isinstance(names := getattr(type(records[0]), "_fields", None), tuple):
        return names, list(map(tuple, records))
    mappings = records if record_types == {dict} else [get_fields(record, input_name) for record in records]
    names = tuple(dict.fromkeys(chain.from_iterable(mappings)))
    if record_types == {dict} and len(names) > 1 and set(map(len, records)) == {len(names)}:
        return names, list(map(itemgetter(*names), records))
    return names, [list(map(mapping.get, names)) for mapping in mappings]
