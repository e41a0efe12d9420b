"""Classifies each column of a raw table: its type, or the reason why it cannot be measured."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import cells
from .column_options import ColumnOptions, ColumnPlan, resolve_column_options
from .column_types import ColumnType
from .columns import Columns
from .identifiers import IDENTIFIER_NAME, ROW_NUMBER_NAME
from .table import Table
from .text import MIN_IDENTIFIER_COUNT, ColumnProblem, is_identifier
from .training import draft_schema
from .validation import read_table

__all__ = ["ColumnClassification", "ColumnProblem", "classify_columns"]


class ColumnClassification(NamedTuple):
    key: Hashable  # the column's name or, without names, its position
    column_type: ColumnType | None  # None if there is a problem
    problem: ColumnProblem | None = None
    row: int | None = None  # of the first offending cell in numbers or dates that are stored as text


def classify_columns(
    data: Any, input_name: str, *, columns: Columns | None = None
) -> list[ColumnClassification]:
    """Classify each column of `data`, or each of `columns`. Text is read as under `categorical="auto"`."""
    table, plan = resolve_column_options(read_table(data, input_name), ColumnOptions(columns, "auto"))
    return [
        _classify_column(table.select_columns([column]), plan.isolate_columns([column]))
        for column in range(table.column_count)
    ]


def _classify_column(table: Table, plan: ColumnPlan) -> ColumnClassification:
    key = table.get_key(0)
    try:
        numbers, draft = draft_schema(table, plan)
        values = numbers.to_points(allow_missing=True)[:, 0]
    except ValueError:
        return ColumnClassification(key, None, ColumnProblem.UNREADABLE)
    present, column_type = values[~np.isnan(values)], draft.schema.column_types[0]
    if not len(present):
        return ColumnClassification(key, None, ColumnProblem.EMPTY)
    if column_type is ColumnType.NUMBER and (problem := _find_integer_identifier(table, present)):
        return ColumnClassification(key, None, problem)
    for _, finding in draft.iter_text_findings(table.input_name):
        return ColumnClassification(key, None, finding.problem, finding.row)
    return ColumnClassification(key, column_type)


def _find_integer_identifier(table: Table, values: NDArray[np.float64]) -> ColumnProblem | None:
    """Distinct integers can be measurements, so they need an identifier's name or a row number's position."""
    name = str(table.get_key(0))
    has_identifier_name, has_row_number_name = (
        re.fullmatch(pattern, name) for pattern in (IDENTIFIER_NAME, ROW_NUMBER_NAME)
    )
    is_first = table.source_columns == [0]
    if not (has_identifier_name or has_row_number_name or is_first):
        return None
    distinct = np.unique(values)
    if (np.trunc(distinct) != distinct).any() or abs(distinct).max() > cells.MAX_SAFE_INTEGER:
        return None
    is_unique = len(distinct) == table.row_count
    if has_identifier_name and (is_unique or is_identifier(len(distinct), len(values))):
        return ColumnProblem.IDENTIFIER
    is_sequence = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    if is_unique and (
        has_row_number_name or (is_first and is_sequence and len(values) >= MIN_IDENTIFIER_COUNT)
    ):
        return ColumnProblem.ROW_NUMBER
    return None
