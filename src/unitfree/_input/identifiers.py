"""Recognises identifiers and saved row numbers by their column names, so that no container can differ."""

import re
from collections.abc import Iterator

from .column_types import ColumnType
from .schema import TableSchema

IDENTIFIER_NAME = r"(?i:(.*[\W_])?(id|uuid|key)|id[\W_].*)|.*[a-z]I[Dd]"
# The names that pandas, polars, R and DuckDB give to a saved index or to a column without a header.
ROW_NUMBER_NAME = r"(?i)|unnamed: \d+|column0+|rownames?|row_?(nr|num|number)|__index_level_\d+__|\.\.\.1"


def iter_identifier_errors(schema: TableSchema, input_name: str) -> Iterator[tuple[int, str]]:
    """Yield each measured number that is named as an identifier or a row number, with its error message."""
    for column, name in enumerate(schema.names or ()):
        is_number = schema.column_types[column] is ColumnType.NUMBER and schema.importance[column]
        if is_number and any(re.fullmatch(each, str(name)) for each in (IDENTIFIER_NAME, ROW_NUMBER_NAME)):
            problem = "its name is that of an identifier, and it would be measured as a number"
            location = f"{input_name}, {schema.format_label(column)}"
            yield column, f"{location}: {problem}. List the columns to measure in `columns`."


def check_no_identifier(schema: TableSchema, input_name: str) -> None:
    """Refuse an identifier in a `schema` whose columns the caller did not choose."""
    for _, message in iter_identifier_errors(schema, input_name):
        raise ValueError(message)
