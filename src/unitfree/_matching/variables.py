"""Reads the treatment and the outcome, and keeps both out of the matching columns."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from reprlib import repr as abbreviate
from typing import Any, NamedTuple

import numpy as np

from .._input import Table, cells, frames, read_table
from .._input.alignment import check_row_alignment
from .._input.categories import sort_categories
from .._input.columns import resolve_column_indices
from .._input.encoding import factorise_column
from .._jit import Array

# Sorting cannot tell which of two labels is the treatment, as in "drug" and "placebo".
_TREATMENT_LABELS: Mapping[Hashable, bool] = frozendict(
    dict.fromkeys((0, "0", "false", "no", "control", "untreated"), False)
    | dict.fromkeys((1, "1", "true", "yes", "treated", "treatment"), True)
)
_MIN_MONOTONE_ROW_COUNT = 20  # in fewer rows, two unrelated columns can be in the same order by chance
_PREFIX_LENGTH = 64  # rows that are compared before whole columns are sorted


class Variable(NamedTuple):
    """The treatment or the outcome."""

    table: Table  # of one column
    key: Hashable  # its name or else its position in the data; None if it was passed as values
    label: str  # for messages


def get_column_keys(table: Table) -> tuple[Hashable, ...]:
    """Return the names or else the positions by which options list the columns of `table`."""
    return tuple(range(table.column_count)) if table.names is None else table.names


def select_variable(table: Table, argument: Any, name: str) -> Variable:
    """Return the column of `table` that `argument` names, or `argument` itself if it has a value per row."""
    keys = get_column_keys(table)
    if isinstance(argument, str | Integral) or _is_key(argument, keys):
        (index,) = resolve_column_indices(name, [argument], table.column_count, table.names)
        return Variable(table.select_columns([index]), keys[index], f"{name} column {keys[index]!r}")
    expected = f"{name} must be a column of data, or have one value for each of its {table.row_count} rows"
    if not frames.is_column(argument):
        raise ValueError(f"{expected}, got {abbreviate(argument)}.")
    check_row_alignment(table.source, argument, name)
    is_table = len(getattr(argument, "shape", ())) > 1 or isinstance(argument, Mapping)
    column = read_table(argument if is_table else {name: argument}, name)
    if (column.row_count, column.column_count) != (table.row_count, 1):
        shape = (column.row_count, column.column_count) if is_table else (column.row_count,)
        raise ValueError(f"{expected}, got shape {shape}.")
    return Variable(column, None, name)


def _is_key(argument: Any, keys: tuple[Hashable, ...]) -> bool:
    return (isinstance(argument, tuple) or not frames.is_column(argument)) and argument in keys


def read_treatment(treatment: Variable) -> Array:
    """Return the mask of the treated rows. Both groups have at least one row."""
    column, label = factorise_column(treatment.table, 0), treatment.label
    for row in column.find_missing_rows()[:1]:
        raise ValueError(f"{label}, row {row}: the value is missing. Fill it in, or remove the row.")
    flags = [
        _TREATMENT_LABELS.get(value.strip().lower() if isinstance(value, str) else value)
        for value in column.values
    ]
    if None in flags:
        values = sort_categories(column.values)
        if len(values) == 2:
            raise ValueError(
                f"{label} must hold booleans or 0 and 1, got {values[0]!r} and {values[1]!r}, which do not "
                f"say which rows are treated. Pass a comparison, such as treatment == {values[1]!r}."
            )
        row = int(column.map_values((flag is None for flag in flags), False, bool).argmax())
        raise ValueError(
            f"{label} must have two values, such as 0 and 1, got {len(values)}: {abbreviate(list(values))}. "
            f"Row {row} has {column.values[column.codes[row]]!r}. Keep the rows of two groups, and pass "
            "booleans that are true for the treated."
        )
    is_treated = column.map_values(flags, False, bool)
    for group, is_member in ("treated", is_treated), ("control", ~is_treated):
        if not is_member.any():
            raise ValueError(
                f"{label} marks none of the {len(is_treated)} rows as {group}. Pass data with both groups, "
                "in which the treatment is 1 or true for treated rows, and 0 or false for controls."
            )
    return is_treated


def read_outcome(outcome: Variable) -> Array:
    outcome.table.check_numeric()
    outcome.table.check_finite(
        "An estimate needs every outcome: fill it in, or remove the row and match again"
    )
    return outcome.table.to_dense(cells.FLOAT64)[:, 0]


def check_treatment_not_copied(is_treated: Array, columns: Mapping[Hashable, Array]) -> None:
    """Refuse one of the default matching `columns` that is the treatment under another name."""
    for key, values in columns.items():
        if len(values) > 2 and _has_same_order(is_treated, values):
            raise ValueError(
                f"data, column {key!r} has one value for the treated rows and another for the controls, so "
                "it is the treatment. List the covariates in `columns`, or remove it from data."
            )


def check_outcome_not_matched(
    outcome: Variable, outcomes: Array, columns: Mapping[Hashable, Array], has_default_columns: bool
) -> None:
    """Refuse an outcome among the matching `columns`.

    If the caller did not choose them, a monotone function of one, such as its logarithm, is refused too.
    """
    checks_order = has_default_columns and len(outcomes) >= _MIN_MONOTONE_ROW_COUNT
    for key, values in columns.items():
        is_listed = outcome.key is not None and key == outcome.key
        if (
            is_listed
            or np.array_equal(values, outcomes)
            or (checks_order and _has_same_order(values, outcomes))
        ):
            raise ValueError(
                f"{outcome.label} {'is' if is_listed else 'is a function of'} the matching column {key!r}, "
                "and matching on the outcome hides the effect. Call match_rows again with `columns` listing "
                "only covariates from before the treatment."
            )


def _has_same_order(first: Array, second: Array) -> bool:
    """Return whether `second` is a strictly monotone function of `first`."""
    for rows in slice(_PREFIX_LENGTH), slice(None):
        ranks, other_ranks = (np.unique(column[rows], return_inverse=True)[1] for column in (first, second))
        if not (np.array_equal(ranks, other_ranks) or np.array_equal(ranks, other_ranks.max() - other_ranks)):
            return False
    return True
