"""From the options of a fit and one pass over the training table to all of an index except its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, cast

import numpy as np

from .._index.build import MAX_ROW_COUNT
from .._input import ColumnType, Table, TableSchema, options, read_numeric_table, read_table
from .._input.column_options import resolve_column_options
from .._input.columns import Columns, resolve_column_indices
from .._input.constraints import (
    Constraints,
    is_identity_condition,
    make_constraints,
    read_constraint_columns,
    resolve_conditions,
)
from .._input.importance import read_importance
from .._input.training import SchemaDraft, draft_schema
from .._jit import Array, freeze_arrays
from .._metrics.mahalanobis import Mahalanobis
from .._metrics.minkowski import METRICS, Metric
from .._metrics.space import MetricSpace
from .._moments import Moments
from .._ranking.certificate import (
    Certificate,
    compute_unit_perturbation,
    make_certificate,
    restore_certificate,
)
from .._runtime.memory import check_memory
from .._scaler import Scaler
from .._scaling.cross_products import CrossProducts, sum_cross_products
from .._scaling.fitting import resolve_scale_mask
from .._scaling.statistics import Statistics
from .columns import MeasuredColumns
from .given_scaler import read_with_scaler
from .mahalanobis import check_mahalanobis_schema, fit_mahalanobis, get_missing_hint
from .options import FitOptions, MetricName
from .queries import QuerySet
from .tolerance import SearchTolerance, compute_search_tolerance


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """What the first pass finds in a training table, or in one block of it."""

    draft: SchemaDraft
    moments: Moments
    ddof: int
    scaler: Scaler | None  # the given scaler, extended to every column
    conditions: dict[int, Any]  # the option `constraints`, by column index
    constraint_summary: TrainingSummary | None = None  # of those columns, under their own schema

    @property
    def schema(self) -> TableSchema:
        return self.draft.schema

    @cached_property
    def statistics(self) -> Statistics:
        return self.moments.compute_statistics(self.ddof)


def summarise_training_data(
    train: Any, fit_options: FitOptions, is_block: bool = False
) -> tuple[Table, TrainingSummary]:
    """Return the rows of one index or shard as numbers, and their summary. A block alone has no ranks."""
    scaler, conditions, constraint_summary = fit_options.scaler, {}, None
    if fit_options.constraints:
        train = read_table(train, "training data")
        conditions = resolve_conditions(fit_options.constraints, train.column_count, train.names)
        cells, cell_draft = read_constraint_columns(train, conditions, fit_options.ordinal)
        constraint_summary = TrainingSummary(cell_draft, Moments.of(cells, missing="skip"), 0, None, {})
        fit_options = ignore_identity_columns(fit_options, train, conditions)
    if scaler is None:
        source = read_table(train, "training data")
        table, draft = draft_schema(*resolve_column_options(source, fit_options.column_options))
    else:
        table, draft, scaler = read_with_scaler(train, scaler, fit_options)
    if table.row_count > MAX_ROW_COUNT:
        raise ValueError(
            f"{table.input_name} has {table.row_count} rows. An index holds from 1 to {MAX_ROW_COUNT:,}, "
            "or that many in each block of a Dask collection."
        )
    cell_bytes = 26 if fit_options.metric == "mahalanobis" else 10  # it also has whitened coordinates
    check_memory(
        table.row_count * (16 + cell_bytes * table.column_count), "The index", "Index fewer rows or columns."
    )
    if not is_block:
        table, draft = draft.rank_training_table(table)
    summary = TrainingSummary(
        draft, Moments.of(table, missing="skip"), fit_options.ddof, scaler, conditions, constraint_summary
    )
    if fit_options.missing == "raise" and summary.statistics.weight_sum.min() < table.row_count:
        table.check_finite(get_missing_hint(fit_options.metric))
    return table, summary


def ignore_identity_columns(fit_options: FitOptions, train: Table, conditions: dict[int, Any]) -> FitOptions:
    """Return `fit_options` with importance 0 for each column that is constrained to be equal or different."""
    importance = read_importance(fit_options.importance, train.column_count, train.names)
    measured = [
        0.0 if is_identity_condition(conditions.get(j)) else each for j, each in enumerate(importance)
    ]
    if not any(measured[j] for j in _list_selected_columns(fit_options, train)):
        raise ValueError(
            "constraints leave no column to measure, because a column under 'equal' or 'different' is not "
            "measured. Include another column, with an importance > 0."
        )
    return replace(fit_options, importance=measured)


def _list_selected_columns(fit_options: FitOptions, train: Table) -> list[int]:
    if fit_options.columns is None:
        return list(range(train.column_count))
    return resolve_column_indices("columns", fit_options.columns, train.column_count, train.names)


@dataclass(frozen=True, eq=False)
class IndexConfig:
    """How an index reads and measures tables."""

    columns: MeasuredColumns
    metric: MetricName
    certificate: Certificate
    mismatch_divisors: Array | None  # for each measured column; None if missing cells are refused
    constraints: Constraints | None
    mahalanobis: Mahalanobis | None  # the fitted matrix of that metric

    @property
    def constraint_count(self) -> int:
        return 0 if self.constraints is None else len(self.constraints.columns)

    @cached_property
    def space(self) -> MetricSpace:
        resolutions = self.certificate.row_resolutions
        metric = METRICS[self.metric] if self.mahalanobis is None else cast(Metric, self.mahalanobis)
        return freeze_arrays(self.columns.make_space(metric, resolutions, self.mismatch_divisors))

    @cached_property
    def _tolerances(self) -> dict[bytes | None, SearchTolerance]:
        return {}

    def get_tolerance(self, query_resolutions: Array, certifies: bool, symmetric: bool) -> SearchTolerance:
        """Return the tolerance of the first pass over queries whose dtypes have `query_resolutions`."""
        certifies = certifies and self.certificate.can_certify and query_resolutions[0] < np.inf
        key = query_resolutions.tobytes() if certifies else None
        if (tolerance := self._tolerances.get(key)) is None:
            perturbation = compute_unit_perturbation(self.certificate, query_resolutions) if key else None
            if len(self._tolerances) > 2:
                self._tolerances.clear()
            tolerance = self._tolerances[key] = freeze_arrays(
                compute_search_tolerance(self.space, perturbation)
            )
        return tolerance._replace(space=self.space._replace(symmetric=True)) if symmetric else tolerance

    def read_constraint_cells(self, data: Any, input_name: str) -> tuple[Array, list[float]]:
        assert self.constraints is not None
        schema, table = self.columns.schema, read_table(data, input_name, allow_point=True)
        return self.constraints.read_cells(schema.select_training_columns(table, self.constraints.columns))

    def make_query_set(self, source: Table, table: Table) -> QuerySet:
        """Return the queries in the unconverted `source`, which the schema has read as `table`."""
        columns, allow_missing = self.columns, self.space.allow_missing
        values = table.to_points(
            None if columns.keeps_order else columns.input_indices,
            allow_missing,
            get_missing_hint(self.metric),
        )
        resolutions = np.array(table.get_resolutions())[columns.input_indices]
        if table.has_unstable_ranks:  # No relative error bounds a rank's change, so nothing is certified.
            resolutions[:] = np.inf
        ranges = None
        if self.constraints is not None:
            ranges = self.constraints.compute_ranges(*self.read_constraint_cells(source, table.input_name))
        return QuerySet(values, resolutions, allow_missing, table.input_name, table.first_row, ranges=ranges)

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexConfig, (
            self.columns,
            self.metric,
            self.certificate,
            self.mismatch_divisors,
            self.constraints,
            self.mahalanobis,
        )


def fit_index_config(
    summary: TrainingSummary,
    fit_options: FitOptions,
    table: Table | None = None,
    sum_shards: Callable[[MeasuredColumns, Array], CrossProducts] | None = None,
) -> IndexConfig:
    """`summary` covers all training rows. An `AdjustedScale` also needs those rows, as `table`.

    So does the Mahalanobis metric, unless `sum_shards` does the work of `sum_column_products` on each shard.
    """
    moments, scaler = summary.moments, summary.scaler
    if not moments.rows:
        raise ValueError("training data has no rows. An index needs at least 1.")
    summary.draft.check_text("training data")
    if fit_options.metric == "mahalanobis":
        check_mahalanobis_schema(summary.schema)
    if scaler is None:
        scaler = _fit_scaler(summary, fit_options)
        condition_numbers = summary.statistics.condition.take(scaler.kept)
        if fit_options.adjusted_scale is not None and table is not None:
            adjusted = fit_options.adjusted_scale.adjust_scaler(scaler, table, summary.statistics)
            if adjusted is not scaler:
                scaler, condition_numbers = adjusted, adjusted.condition
    else:
        condition_numbers = scaler.condition
    columns, metric, mismatch_divisors = MeasuredColumns(scaler, summary.schema), fit_options.metric, None
    statistics, mahalanobis = summary.statistics, None
    if metric == "mahalanobis":
        sum_products = sum_shards or partial(sum_column_products, cast(Table, table))
        indices, row_count = columns.input_indices, int(moments.rows)
        extrema = np.array([statistics.minimum[indices], statistics.maximum[indices]])
        mahalanobis = fit_mahalanobis(columns, row_count, extrema, partial(sum_products, columns))
        certificate = Certificate(statistics.resolution[indices], np.zeros(len(indices)), can_certify=False)
    else:
        certificate = columns.compute_certificate(moments, statistics, METRICS[metric], condition_numbers)
    if any(scale.has_close_values for scale in summary.schema.ranks.values()):
        certificate = make_certificate(certificate.row_resolutions, certificate.scale_perturbations, False)
    if fit_options.missing == "skip":
        mismatch_divisors = columns.compute_mismatch_divisors(
            moments.compute_statistics(0), columns.input_indices
        )
    constraints = None
    if (cells := summary.constraint_summary) is not None:
        constraints = make_constraints(summary.conditions, cells.schema, cells.statistics.resolution)
        # A unit conversion can move a row across the end of a range, and no margin covers that.
        numbers = {
            column
            for column, position in enumerate(summary.schema.training_positions)
            if position in summary.conditions and summary.schema.column_types[column] is ColumnType.NUMBER
        }
        if numbers & set(compress(scaler.kept, scaler.standardised)):
            certificate = certificate._replace(can_certify=False)
    return IndexConfig(
        columns, metric, freeze_arrays(certificate), mismatch_divisors, constraints, mahalanobis
    )


def sum_column_products(table: Table, columns: MeasuredColumns, magnitudes: Array) -> CrossProducts:
    return sum_cross_products(columns.extract_rows(table), magnitudes)


def restore_index_config(
    columns: MeasuredColumns,
    metric: MetricName,
    missing: options.Missing,
    certificate: tuple[Any, ...],
    rows: Array,
    constraints: Constraints | None,
) -> IndexConfig:
    """Rebuild the configuration from a pickle's fields. `rows` has the measured columns."""
    restored = freeze_arrays(restore_certificate(*certificate))
    mismatch_divisors = None
    if missing == "skip":
        resolutions = restored.row_resolutions.tolist()
        table = replace(read_numeric_table(rows, "training data"), cell_resolutions=resolutions)
        statistics = Moments.of(table, missing="skip").compute_statistics(0)
        mismatch_divisors = columns.compute_mismatch_divisors(statistics, np.arange(table.column_count))
    mahalanobis = None
    if metric == "mahalanobis":  # the same rows give the same bits, so a pickle need not hold the matrix
        extrema = np.array([rows.min(axis=0), rows.max(axis=0)], np.float64)
        mahalanobis = fit_mahalanobis(columns, len(rows), extrema, partial(sum_cross_products, rows))
    return IndexConfig(columns, metric, restored, mismatch_divisors, constraints, mahalanobis)


def _fit_scaler(summary: TrainingSummary, fit_options: FitOptions) -> Scaler:
    scale, constant = select_scaled_columns(fit_options.scale, summary.schema), fit_options.constant
    if fit_options.drops_empty_columns and constant == "raise":
        is_refused = resolve_scale_mask(scale, summary.moments) & summary.statistics.is_constant
        if is_refused.any() and not summary.statistics.weight_sum[is_refused].any():
            constant = "drop"
    return Scaler.from_moments(
        summary.moments, ddof=fit_options.ddof, constant=constant, missing=fit_options.missing, scale=scale
    )


def select_scaled_columns(scale: bool | Columns, schema: TableSchema) -> bool | Columns:
    """Return the option `scale` with the times and ranks, and without categories and ignored columns."""
    if not (schema.categories or schema.ignored_columns or schema.selection or schema.times or schema.ranks):
        return scale
    if isinstance(scale, bool | np.bool_):
        is_scaled = np.full(schema.column_count, scale)
    else:
        listed = schema.resolve_columns("scale", scale)
        for column in sorted(schema.categories.keys() & listed):
            raise ValueError(
                f"scale lists {schema.format_label(column)}, which holds categories. "
                "Remove it: categories have no unit."
            )
        is_scaled = np.isin(np.arange(schema.column_count), listed)
    is_scaled[[*schema.times, *schema.ranks]] = True
    is_scaled[[*schema.categories, *schema.ignored_columns]] = False
    return [column if schema.names is None else schema.names[column] for column in is_scaled.nonzero()[0]]
