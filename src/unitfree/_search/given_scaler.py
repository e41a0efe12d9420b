"""Matches the scaler of `scaler=` to the training table. It covers all columns, or only the numeric ones."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from .._input import Table, TableSchema, cells, read_table
from .._input.categories import index_values
from .._input.column_options import resolve_column_options
from .._input.training import SchemaDraft, draft_schema
from .._jit import Array
from .._scaler import Scaler
from .options import FitOptions

_KEPT_FIELDS = ("mu", "sigma", "resolution", "standardised", "condition")


def read_with_scaler(train: Any, scaler: Scaler, options: FitOptions) -> tuple[Table, SchemaDraft, Scaler]:
    """Return `train` as numbers, its schema, and `scaler` extended to all of its selected columns."""
    mixed = read_table(train, "training data")
    if options.columns is None and mixed.column_count <= scaler.width:
        mixed = mixed.match_columns(scaler.width, scaler.names)
        mixed = replace(mixed, names=scaler.names or mixed.names)
    table, draft = draft_schema(*resolve_column_options(mixed, options.column_options))
    if draft.ranked:
        raise ValueError(
            "ranked standardises ranks, which a given scaler does not cover. Pass it or scaler=."
        )
    for column in draft.schema.times:
        raise ValueError(
            f"scaler cannot cover {draft.schema.format_label(column)}, which holds times. Leave scaler= out, "
            "leave the column out of `columns`, or convert it to numbers."
        )
    return table, draft, _match_scaler(_select_scaler_columns(scaler, draft.schema), table, draft.schema)


def _select_scaler_columns(scaler: Scaler, schema: TableSchema) -> Scaler:
    """Return the entries of `scaler` for the columns that the option `columns` selects, in their order."""
    if schema.selection is None:
        return scaler
    if scaler.names is not None and schema.names is not None:
        index_by_name = index_values(scaler.names)
        indices = [index_by_name[name] for name in schema.names if name in index_by_name]
    else:
        indices = list(schema.selection.indices) if scaler.width == schema.selection.column_count else []
    if not indices:
        return scaler
    kept_entries, dropped_entries = index_values(scaler.kept), index_values(scaler.dropped)
    kept = [kept_entries[index] for index in indices if index in kept_entries]
    return replace(
        scaler,
        **{name: getattr(scaler, name)[kept] for name in _KEPT_FIELDS},
        dropped=tuple(column for column, index in enumerate(indices) if index in dropped_entries),
        constants=scaler.constants[[dropped_entries[index] for index in indices if index in dropped_entries]],
        names=scaler.names and tuple(scaler.names[index] for index in indices),
    )


def _match_scaler(scaler: Scaler, table: Table, schema: TableSchema) -> Scaler:
    if table.column_count == scaler.width:
        for column in sorted(set(schema.categories) - set(compress(scaler.kept, ~scaler.standardised))):
            raise ValueError(
                f"scaler standardises or drops {schema.format_label(column)}, which holds "
                "categories. Fit it on the other columns alone."
            )
        return scaler
    covered = {column for column, name in enumerate(schema.names or ()) if name in (scaler.names or ())}
    omitted = sorted({*schema.categories, *schema.ignored_columns} - covered)
    if table.column_count - len(omitted) > scaler.width and (ordinals := set(schema.levels) - covered):
        raise ValueError(
            f"scaler has no entry for {schema.format_label(min(ordinals))}, an ordered "
            "category, which is standardised. Fit the scaler on its level indices (.cat.codes), "
            "list the column in `categorical` to remove its order, or leave scaler= out."
        )
    numeric_table = table.select_columns(np.delete(np.arange(table.column_count), omitted).tolist())
    if numeric_table.match_columns(scaler.width, scaler.names).names != numeric_table.names:
        raise ValueError(
            "scaler has the numeric columns in another order than the training data. Reorder the data."
        )
    return _insert_unscaled_columns(scaler, schema, omitted)


def _insert_unscaled_columns(scaler: Scaler, schema: TableSchema, inserted: list[int]) -> Scaler:
    covered = np.delete(np.arange(schema.column_count), inserted)
    order = np.append(covered[list(scaler.kept)], inserted).argsort()

    def insert_value(values: Array, value: float) -> Array:
        return np.append(values, np.full(len(inserted), value, values.dtype))[order]

    return Scaler(
        insert_value(scaler.mu, 0),
        insert_value(scaler.sigma, 1),
        insert_value(scaler.resolution, cells.FLOAT64_RESOLUTION),
        covered[list(scaler.dropped)].tolist(),
        scaler.constants,
        schema.names,
        scaler.missing,
        scaler.zeroed,
        insert_value(scaler.standardised, False),
        insert_value(scaler.condition, 1),
    )
