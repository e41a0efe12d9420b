"""The task graph of a search: each block of queries goes to every shard, and their candidates are merged."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from ..._index.duplicates import find_first_duplicates
from ..._input import Table
from ..._input.containers import is_dask
from ..._input.dask import blocks
from ..._input.dask.rows import take_block_rows
from ..._input.weights import read_weights
from ..._jit import Array
from ..._runtime.floating_point import disable_flush_to_zero
from ..._runtime.placement import get_worker_annotations, make_annotated_task
from ..._runtime.threads import split_range
from ..backend import SearchBackend, attach_radii, read_query_set
from ..config import IndexConfig
from ..handlers.base import ALL_ROWS, AnyHandler, ResultHandler
from ..local import LocalBackend
from ..queries import QuerySet
from ..results import concatenate_blocks
from . import targets
from .merge import merge_candidates
from .shard_search import CandidateCollector, search_shard

_MERGED_VALUES = 2**24  # roughly how many float64 values one merge should hold
_CANDIDATE_VALUES = 20  # what a candidate holds besides its coordinates
_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE = 16, 2**15  # queries
_ASSUMED_RADIUS_COUNT = 32  # neighbours of a query in a radius search


@dataclass(frozen=True, eq=False, repr=False)
class ShardedBackend(SearchBackend):
    config: IndexConfig
    shards: tuple[Any, ...]  # each is a persisted, delayed `LocalBackend`
    row_counts: tuple[int, ...]
    empty_blocks: tuple[int, ...]  # the indices of the training table's blocks that have no rows and no shard
    is_shuffled: bool  # whether the training table's row order differs between computations

    def __len__(self) -> int:
        return sum(self.row_counts)

    def search[Result](
        self, queries: QuerySet, handler: ResultHandler[Result], progress: bool = False
    ) -> Result:
        # This refuses an invalid query, or a result that is too large, before any task runs.
        handler.begin(queries)
        graph = _SearchGraph(self, handler)
        results = [
            graph.search_block(_share(queries.select(block))) for block in graph.split_queries(len(queries))
        ]
        result: Result = concatenate_blocks(dask.compute(*results))
        return result

    def run_queries[Result](
        self, data: Any, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        if not is_dask(data):
            return self.run_table(data, handler, radius)
        result: Result = self._run_lazily(data, handler, radius)
        return result

    def _run_lazily(self, data: Any, handler: AnyHandler, radius: Any) -> Any:
        example = handler.begin(
            _read_queries(blocks.make_empty_table(data, "queries"), self.config, radius)
        ).get_result()
        if blocks.requires_columns(data, "queries", example):
            # The results must be part of the frame's expression, so each partition's task submits its search.
            run_table = partial(ShardedBackend.run_table, handler=handler, radius=radius)
            return blocks.map_blocks(data, "queries", self, run_table)
        graph, tables, results = _SearchGraph(self, handler), blocks.read_tables(data, "queries"), []
        row_counts = blocks.get_block_row_counts(data, len(tables))
        for table, row_count in zip(tables, row_counts, strict=True):
            queries = dask.delayed(_read_queries)(table, graph.config, radius)
            if math.isnan(row_count):
                results.append(graph.search_block(queries))
            else:
                select = partial(dask.delayed(QuerySet.select), queries)
                results.append(graph.search_blocks(map(select, graph.split_queries(int(row_count)))))
        return blocks.concatenate_results(example, results, row_counts)

    def run_leave_one_out[Result](
        self, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        """Return a lazy result, since it has a row for each training row."""
        if self.is_shuffled:
            raise ValueError(
                "Leave-one-out results cannot be paired with the training rows: the training data comes from "
                "a Dask shuffle (merge, shuffle, sort_values or set_index), which orders the rows "
                "differently in each computation. Call frame = frame.persist() before fitting."
            )
        graph, results, row_counts = _SearchGraph(self, handler), [], list(self.row_counts)
        for (worker, shard, first_row), row_count in zip(graph.shards, row_counts, strict=True):
            select = partial(make_annotated_task, worker, _select_training_queries, shard, first_row, radius)
            results.append(graph.search_blocks(map(select, graph.split_queries(row_count))))
        resolutions = self.config.certificate.row_resolutions
        example = handler.begin(QuerySet(np.empty((0, len(resolutions))), resolutions, False)).get_result()
        for block_index in self.empty_blocks:  # so that the result can be assigned to the training frame
            results.insert(block_index, _share(example))
            row_counts.insert(block_index, 0)
        chunk_sizes = row_counts if handler.has_row_per_query else [math.nan] * len(results)
        result: Result = blocks.concatenate_results(example, results, chunk_sizes)
        return result

    def read_labels(self, labels: Any) -> tuple[Array, Array]:
        classes, row_classes = targets.read_labels(labels, self.row_counts)
        return classes, self._colocate_with_shards(row_classes)

    def read_values(self, values: Any) -> Array:
        return self._colocate_with_shards(targets.read_values(values, self.row_counts))

    def read_weights(self, sample_weight: Any) -> Array:
        weights = targets.read_values(sample_weight, self.row_counts, read_weights, "sample_weight")
        return self._colocate_with_shards(weights)

    def _colocate_with_shards(self, array: Any) -> Array:
        """Return the Dask `array` with each chunk persisted on the worker of its shard."""
        chunks = self._map_shards(_select_chunk, array)
        colocated: Array = blocks.concatenate_results(
            np.empty((0, *array.shape[1:]), array.dtype), chunks, self.row_counts
        )
        return colocated

    def attach_classes(self, row_classes: Array) -> Self:
        class_sizes = da.bincount(row_classes).compute()
        return replace(self, shards=self._map_shards(LocalBackend.attach_classes, row_classes, class_sizes))

    def attach_values(self, row_values: Array) -> Self:
        return replace(self, shards=self._map_shards(LocalBackend.attach_values, row_values))

    def attach_weights(self, sample_weights: Array | None, class_factors: Array | None) -> Self:
        return replace(
            self, shards=self._map_shards(LocalBackend.attach_weights, sample_weights, class_factors)
        )

    def _map_shards(self, function: Callable[..., Any], array: Any, *arguments: Any) -> tuple[Any, ...]:
        """Persist `function(shard, chunk, *arguments)` on each shard's worker, for the chunks of `array`."""
        chunks = [None] * len(self.shards) if array is None else array.to_delayed().flat
        triples = zip(get_worker_annotations(self.shards), self.shards, chunks, strict=True)
        results = tuple(
            dask.persist(
                *(
                    make_annotated_task(worker, function, shard, chunk, *arguments)
                    for worker, shard, chunk in triples
                )
            )
        )
        dask.compute(*map(dask.delayed(len), results))  # waits: an unfinished task has no worker to annotate
        return results

    def take_rows(self, row_indices: Array) -> Array:
        parts, order = take_block_rows(self.shards, self.row_counts, row_indices, LocalBackend.take_rows)
        return np.asarray(np.concatenate(parts)[order])

    def count_duplicates(self) -> tuple[Array, Array]:
        parts = dask.compute(*map(dask.delayed(LocalBackend.count_duplicates), self.shards))
        points, sizes = map(np.concatenate, zip(*parts, strict=True))
        return points, np.bincount(find_first_duplicates(points), sizes, len(points))

    def get_rows(self) -> Array:
        raise TypeError(
            "An index that was fitted on a Dask collection cannot be saved or copied, since its rows are on "
            "the workers. Save the table and the scaler, and pass scaler= to fit it again."
        )


class _SearchGraph:
    """Creates the tasks of one call."""

    def __init__(self, backend: ShardedBackend, handler: AnyHandler) -> None:
        first_rows = accumulate(backend.row_counts[:-1], initial=0)
        self.shards = list(
            zip(get_worker_annotations(backend.shards), backend.shards, first_rows, strict=True)
        )
        self.config, self._handler = _share(backend.config), _share(handler)
        self._collector = _share(CandidateCollector.from_handler(handler))
        candidate_count = len(self.shards) * (_ASSUMED_RADIUS_COUNT if handler.k == ALL_ROWS else handler.k)
        values_per_query = candidate_count * (_CANDIDATE_VALUES + len(backend.config.columns.input_indices))
        self._block_size = min(max(_MERGED_VALUES // values_per_query, _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)

    def split_queries(self, query_count: int) -> list[slice]:
        """Return blocks of about equal size that are small enough to merge. There is at least one."""
        if not query_count:
            return [slice(0, 0)]
        block_count = math.ceil(query_count / self._block_size)
        return [slice(*bounds) for bounds in split_range(query_count, math.ceil(query_count / block_count))]

    def search_block(self, queries: Any) -> Any:
        """Return the delayed result for the delayed `queries`."""
        queries = dask.delayed(_prepare_queries)(self._handler, queries)
        candidates = [
            make_annotated_task(worker, search_shard, shard, first_row, queries, self._collector)
            for worker, shard, first_row in self.shards
        ]
        return dask.delayed(merge_candidates)(self.config, queries, self._handler, *candidates)

    def search_blocks(self, query_blocks: Iterable[Any]) -> Any:
        return dask.delayed(concatenate_blocks)([self.search_block(queries) for queries in query_blocks])


def _share(value: Any) -> Any:
    """Return `value` as a task of its own, which Dask does not traverse, and sends to each worker once."""
    return dask.delayed(value, traverse=False)


def _select_chunk(_: LocalBackend, chunk: Array) -> Array:
    return np.asarray(chunk)


def _prepare_queries(handler: AnyHandler, queries: QuerySet) -> QuerySet:
    return handler.prepare_queries(queries)


@disable_flush_to_zero
def _read_queries(table: Table, config: IndexConfig, radius: Any) -> QuerySet:
    return read_query_set(table, config, radius)


@disable_flush_to_zero
def _select_training_queries(shard: LocalBackend, first_row: int, radius: Any, block: slice) -> QuerySet:
    return attach_radii(shard.make_training_queries(first_row).select(block), radius)
