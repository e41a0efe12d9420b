"""One pass summarises the blocks of a training table, and a second builds a shard from each that has rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import dask

from ..._input import Table, TableSchema
from ..._input.dask import blocks, graphs
from ..._input.ranks import RankScale
from ..._input.training import SchemaDraft
from ..._jit import Array
from ..._moments import Moments
from ..._runtime.floating_point import disable_flush_to_zero
from ..._scaling.cross_products import CrossProducts
from ..columns import MeasuredColumns
from ..config import (
    IndexConfig,
    TrainingSummary,
    fit_index_config,
    sum_column_products,
    summarise_training_data,
)
from ..diagnosis import report_all_problems
from ..local import LocalBackend, index_training_table
from ..options import FitOptions
from .backend import ShardedBackend
from .targets import TargetBlocks


def fit_shards(
    train: Any, options: FitOptions, targets: dict[str, Any]
) -> tuple[ShardedBackend, dict[str, Any]]:
    """Return the backend for `train`, and `targets`, by argument name, in a form that the backend reads.

    Dask `targets` are persisted by the computation that builds the shards, so both have one row order.
    The first pass may see another order, which changes none of its statistics.
    """
    tables, target_blocks = blocks.read_tables_with_targets(train, "training data", targets)
    shared_options = dask.delayed(options, traverse=False)
    with report_all_problems(partial(_map_tables, tables), options):
        summaries = dask.compute(*(dask.delayed(_summarise_block)(table, shared_options) for table in tables))
        filled_tables = [table for table, each in zip(tables, summaries, strict=True) if each.moments.rows]
        summary = _complete_summary(_merge_summaries(summaries), tables)
        config = fit_index_config(summary, options, sum_shards=partial(_sum_all_products, filled_tables))

    shared_config = dask.delayed(config, traverse=False)
    block_sizes = [each.moments.rows for each in summaries]
    shards = [
        dask.delayed(_build_shard)(table, shared_config, row_count)
        for table, row_count in zip(tables, block_sizes, strict=True)
        if row_count
    ]
    shards, persisted_targets = dask.persist(shards, target_blocks)
    # This waits for the shards, and raises their errors.
    row_counts = dask.compute(*map(dask.delayed(len), shards))
    empty_blocks = tuple(index for index, row_count in enumerate(block_sizes) if not row_count)
    backend = ShardedBackend(config, tuple(shards), row_counts, empty_blocks, graphs.is_shuffled(train))
    return backend, targets | {name: TargetBlocks(each) for name, each in persisted_targets.items()}


def _map_tables(tables: list[Any], function: Callable[[Table], Any]) -> tuple[Any, ...]:
    shared_function = dask.delayed(function, traverse=False)
    return tuple(dask.compute(*map(shared_function, tables)))


@disable_flush_to_zero
def _summarise_block(table: Table, options: FitOptions) -> TrainingSummary:
    return summarise_training_data(table, options, is_block=True)[1]


def _merge_summaries(summaries: tuple[TrainingSummary, ...]) -> TrainingSummary:
    """Each block has its own category codes, but no fit uses the moments of codes."""
    draft = SchemaDraft.merge(
        [each.draft for each in summaries], [each.statistics.weight_sum for each in summaries]
    )
    parts = tuple(each.constraint_summary for each in summaries if each.constraint_summary is not None)
    moments = reduce(add, (each.moments for each in summaries))
    constraint_summary = _merge_summaries(parts) if parts else None
    return replace(summaries[0], draft=draft, moments=moments, constraint_summary=constraint_summary)


def _complete_summary(summary: TrainingSummary, tables: list[Any]) -> TrainingSummary:
    """Read `tables` again for the ranks, and for the moments of numbers that depend on all blocks."""
    draft, moments = summary.draft, [summary.moments]
    if draft.ranked:
        shared_draft = dask.delayed(draft, traverse=False)
        ranks = dask.compute(*(dask.delayed(_fit_block_ranks)(table, shared_draft) for table in tables))
        draft = draft.add_ranks(
            {column: RankScale.merge([each[column] for each in ranks]) for column in ranks[0]}
        )
    if draft.depends_on_all_rows:
        schema = dask.delayed(draft.schema, traverse=False)
        moments = dask.compute(*(dask.delayed(_compute_block_moments)(table, schema) for table in tables))
    return replace(summary, draft=draft, moments=reduce(add, moments))


def _sum_all_products(tables: list[Any], columns: MeasuredColumns, magnitudes: Array) -> CrossProducts:
    """Read `tables` again for the correlations, now that the measured columns are known."""
    shared = dask.delayed(columns, traverse=False)
    parts = dask.compute(*(dask.delayed(_sum_block_products)(table, shared, magnitudes) for table in tables))
    total: CrossProducts = reduce(add, parts)
    return total


@disable_flush_to_zero
def _sum_block_products(table: Table, columns: MeasuredColumns, magnitudes: Array) -> CrossProducts:
    return sum_column_products(columns.schema.read_queries(table, table.input_name), columns, magnitudes)


@disable_flush_to_zero
def _fit_block_ranks(table: Table, draft: SchemaDraft) -> dict[int, RankScale]:
    return draft.fit_ranks(draft.schema.read_values(table, table.input_name))


@disable_flush_to_zero
def _compute_block_moments(table: Table, schema: TableSchema) -> Moments:
    return Moments.of(schema.read_queries(table, table.input_name), missing="skip")


@disable_flush_to_zero
def _build_shard(table: Table, config: IndexConfig, row_count: int) -> LocalBackend:
    if table.row_count != row_count:
        raise ValueError(
            f"{table.input_name}: a block had {row_count} rows when it was first read, and now has "
            f"{table.row_count}. Pass a collection that gives the same rows each time: train.persist()."
        )
    return index_training_table(config, table, config.columns.schema.read_queries(table, table.input_name))
