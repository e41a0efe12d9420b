"""Resolves the options that say which columns are read, and as what, against a training table."""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any, Literal, NamedTuple

import numpy as np

from .categories import normalise_levels
from .columns import Columns, resolve_column_indices
from .importance import Importance, read_importance
from .selection import ColumnSelection
from .table import Table, format_column_label
from .validation import check_column_count

type Categorical = Literal["auto"] | Columns
type Ordinal = Columns | Mapping[Any, Iterable[Hashable] | None]
type Levels = tuple[Hashable, ...]


class ColumnOptions(NamedTuple):
    """The options as the caller gave them. They list columns by the training table's names or positions."""

    columns: Columns | None = None
    categorical: Categorical | None = None
    ordinal: Ordinal | None = None
    importance: Importance | None = None
    ranked: bool | Columns = False

    @property
    def accepts_text(self) -> bool:
        return isinstance(self.categorical, str) and self.categorical == "auto"


class ColumnPlan(NamedTuple):
    """The resolved options. Every index counts only the selected columns."""

    selection: ColumnSelection | None
    importance: tuple[float, ...]
    categorical: frozenset[int]
    ordinal: Mapping[int, Levels | None]  # None if the levels come from the column
    accepts_text: bool  # whether an unlisted text column is a category
    ranked: bool | frozenset[int] = False  # True for every number

    def isolate_columns(self, columns: list[int]) -> ColumnPlan:
        """Return the plan that reads a table of only `columns`, whatever their importance."""
        ordinal = {new: self.ordinal[old] for new, old in enumerate(columns) if old in self.ordinal}
        categorical = _renumber_columns(self.categorical, columns)
        return ColumnPlan(None, (1.0,) * len(columns), categorical, ordinal, self.accepts_text)


def resolve_column_options(table: Table, options: ColumnOptions) -> tuple[Table, ColumnPlan]:
    """Return the selected columns of the training `table`, and the plan for them."""
    check_column_count(table.column_count, table.input_name)
    importance = read_importance(options.importance, table.column_count, table.names)
    accepts_text = options.accepts_text
    categorical = _resolve_categorical(table, None if accepts_text else options.categorical)
    ordinal = _resolve_ordinal(table, options.ordinal)
    for column in sorted(categorical & ordinal.keys()):
        raise ValueError(
            f"categorical and ordinal both list {format_column_label(column, table.names)}. List it in one."
        )
    ranked = _resolve_ranked(table, options.ranked)
    if options.columns is None:
        return table, ColumnPlan(None, importance, categorical, ordinal, accepts_text, ranked)

    indices = resolve_column_indices("columns", options.columns, table.column_count, table.names)
    if isinstance(options.columns, set | frozenset):  # The iteration order of a set varies between processes.
        indices.sort()
    if not any(importance[index] for index in indices):
        raise ValueError(f"columns must list a column whose importance is > 0, got {options.columns!r}.")
    return table.select_columns(indices), ColumnPlan(
        ColumnSelection(tuple(indices), table.column_count, table.names),
        tuple(importance[index] for index in indices),
        _renumber_columns(categorical, indices),
        {column: ordinal[index] for column, index in enumerate(indices) if index in ordinal},
        accepts_text,
        ranked if isinstance(ranked, bool) else _renumber_columns(ranked, indices),
    )


def _renumber_columns(listed: frozenset[int], selected_indices: list[int]) -> frozenset[int]:
    return frozenset(column for column, index in enumerate(selected_indices) if index in listed)


def _resolve_ranked(table: Table, ranked: bool | Columns) -> bool | frozenset[int]:
    if isinstance(ranked, bool | np.bool_):
        return bool(ranked)
    return frozenset(resolve_column_indices("ranked", ranked, table.column_count, table.names))


def _resolve_categorical(table: Table, listed: Columns | None) -> frozenset[int]:
    if listed is None:
        return frozenset()
    if isinstance(listed, str):
        raise ValueError(
            f'categorical must be a list of column names or positions, or "auto", got {listed!r}.'
        )
    return frozenset(resolve_column_indices("categorical", listed, table.column_count, table.names))


def _resolve_ordinal(table: Table, ordinal: Ordinal | None) -> dict[int, Levels | None]:
    if ordinal is None:
        return {}
    if not isinstance(ordinal, Mapping):
        return dict.fromkeys(resolve_column_indices("ordinal", ordinal, table.column_count, table.names))
    indices = resolve_column_indices("ordinal", list(ordinal), table.column_count, table.names)
    return {
        index: None if levels is None else _read_levels(levels, format_column_label(index, table.names))
        for index, levels in zip(indices, ordinal.values(), strict=True)
    }


def _read_levels(levels: Any, label: str) -> Levels:
    if isinstance(levels, str | bytes | Set | Mapping) or not np.iterable(levels):
        raise ValueError(f"ordinal must give {label} a list of levels, lowest first, got {levels!r}.")
    listed = levels.to_pylist() if hasattr(levels, "to_pylist") else list(levels)
    normalised = normalise_levels(level for level in listed if isinstance(level, Hashable))
    if not listed or len(normalised) < len(listed):
        raise ValueError(
            f"ordinal must give {label} levels that are distinct, hashable and not missing, got {listed!r}."
        )
    return normalised
