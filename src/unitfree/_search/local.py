"""The backend whose rows are in this process. It is also one shard of the sharded backend."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._index.build import SearchIndex, build_index
from .._index.constraint_cells import ConstraintCells, index_constraint_cells
from .._index.deferral import can_defer_encoding, is_deferred
from .._index.duplicates import find_first_duplicates
from .._input import Table, cells, targets
from .._input.containers import is_dask
from .._input.dask.dispatch import map_over_dask_blocks
from .._input.weights import read_weights
from .._jit import Array, freeze_arrays
from .._ranking import csr
from .._ranking.targets import TrainingTargets, count_point_classes, sum_point_values
from .._runtime.floating_point import disable_flush_to_zero
from .backend import SearchBackend, attach_radii
from .batch import CandidateBatch
from .config import IndexConfig
from .handlers.base import ResultHandler
from .pipeline import run_search
from .queries import QuerySet
from .results import remove_query_axis
from .small_batch import SearcherPool

_MAX_COUNTED_POINTS = 1024  # limits what `count_duplicates` sends from a shard
_MAX_PLAIN_CELLS = 2**12  # up to which a pass over the queries for NaN costs less than their validation
_POSITIVE_RANGE = np.array([[[math.ulp(0.0), math.inf]]])  # as the ranges of one query


class RowTargets(NamedTuple):
    """What each training row votes for, and with what weight."""

    classes: Array | None = None
    class_sizes: Array | None = None  # over all shards
    values: Array | None = None
    weights: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LocalBackend(SearchBackend):
    config: IndexConfig
    index: SearchIndex
    row_targets: RowTargets = RowTargets()  # noqa: RUF009

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def targets(self) -> TrainingTargets | None:
        """The attached classes or values with their weights, aggregated by point."""
        classes, class_sizes, values, weights = self.row_targets
        if classes is None and values is None:
            return None
        members, offsets = self.index.groups.row_indices, self.index.get_group_offsets()
        if classes is not None and class_sizes is not None:
            aggregated: TrainingTargets = count_point_classes(classes, members, offsets, class_sizes)
        elif values is not None:
            aggregated = sum_point_values(values, members, offsets)
        if weights is not None:
            aggregated = aggregated._replace(point_weights=weights[members[offsets[:-1]]])
        return freeze_arrays(aggregated)

    @cached_property
    def _has_weight_constraint(self) -> bool:
        """Whether the index has the rows' weights as one more constraint column, after those of the fit."""
        return (
            self.index.constraints is not None
            and len(self.index.constraints.cells) > self.config.constraint_count
        )

    @cached_property
    def _searchers(self) -> SearcherPool:
        return SearcherPool(self.config, self.index, self.targets)

    def search[Result](
        self, queries: QuerySet, handler: ResultHandler[Result], progress: bool = False
    ) -> Result:
        if self._has_weight_constraint:
            ranges = _POSITIVE_RANGE.repeat(len(queries), axis=0)
            queries = replace(
                queries, ranges=ranges if queries.ranges is None else np.hstack([queries.ranges, ranges])
            )
        tolerance = self.config.get_tolerance(queries.resolutions, handler.certifies, handler.is_symmetric)

        def run_handler(selected: QuerySet, shows_progress: bool = False) -> ResultHandler[Result]:
            started = handler.begin(selected)
            is_mutual = handler.is_symmetric and selected.constraint_cells is not None
            filter_batch = partial(self._keep_mutual_candidates, started.queries) if is_mutual else None
            run_search(self.index, self.targets, tolerance, started, shows_progress, filter_batch)
            return started

        handler.check_result_size(queries, len(self), run_handler)
        if not progress and (result := self._searchers.search_queries(queries, handler)) is not None:
            return result
        return run_handler(queries, progress).get_result()

    def _keep_mutual_candidates(self, queries: QuerySet, batch: CandidateBatch) -> CandidateBatch:
        """Drop each candidate whose own calipers reject the query.

        A caliper's allowance for rounding depends on the query's cell, so at its edge the directions differ.
        """
        constraints = self.config.constraints
        indexed = self.index.constraints
        cells = queries.constraint_cells
        assert constraints is not None and indexed is not None and cells is not None
        point_cells = indexed.cells[: cells.shape[1], batch.candidates.points].T
        ranges = constraints.compute_ranges(point_cells, constraints.resolutions)
        cells = cells[batch.queries.indices[csr.compute_entry_queries(batch.candidates.offsets)]]
        is_rejected = (cells < ranges[..., 0]) | (cells > ranges[..., 1])
        is_caliper = [not isinstance(condition, str) for condition in constraints.conditions]
        return batch.filter_candidates(~is_rejected[:, is_caliper].any(axis=1))

    def run_queries[Result](
        self, data: Any, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        is_plain = (
            cells.is_c_float64(data) and data.ndim in (1, 2) and data.shape[-1] == self._plain_column_count
        )
        if is_plain and self.config.space.allow_missing:
            is_plain = data.size <= _MAX_PLAIN_CELLS and not np.count_nonzero(np.isnan(data))
        if is_plain and radius is math.inf and not progress:
            result = self._searchers.search_floats(data, handler)
            if result is not None:
                return remove_query_axis(result) if data.ndim == 1 else result
        run = self._run_blocks if is_dask(data) else self.run_table
        return run(data, handler, radius, progress=progress)

    @map_over_dask_blocks("queries")
    @disable_flush_to_zero
    def _run_blocks[Result](
        self, data: Any, handler: ResultHandler[Result], radius: Any, *, progress: bool = False
    ) -> Result:
        return self.run_table(data, handler, radius, progress=progress)

    @cached_property
    def _plain_column_count(self) -> int | None:
        """The column count of a float64 array that needs no conversion by the schema, if there is one."""
        columns = self.config.columns
        if self.index.constraints is not None:
            return None
        return (
            columns.schema.column_count
            if columns.is_identity and columns.schema.reads_floats_unchanged
            else None
        )

    def run_leave_one_out[Result](
        self, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        return self.search(attach_radii(self.make_training_queries(), radius), handler, progress)

    def make_training_queries(self, first_row: int = 0) -> QuerySet:
        """Return the rows as queries that exclude themselves. `first_row` is this shard's offset."""
        constraints, cells, ranges = self.config.constraints, self.get_constraint_cells(), None
        if constraints is not None and cells is not None:
            ranges = constraints.compute_ranges(cells, constraints.resolutions)
        return QuerySet(
            self.index.points,
            self.config.certificate.row_resolutions,
            self.config.space.allow_missing,
            "training data",
            first_row,
            table_rows=self.index.point_of_row,
            excluded_rows=np.arange(first_row, first_row + len(self)),
            ranges=ranges,
            constraint_cells=cells,
        )

    def read_labels(self, labels: Any) -> tuple[Array, Array]:
        return targets.read_labels(labels, len(self))

    def read_values(self, values: Any) -> Array:
        return targets.read_values(values, len(self))

    def read_weights(self, sample_weight: Any) -> Array:
        return read_weights(sample_weight, len(self))

    def attach_classes(self, row_classes: Array, class_sizes: Array | None = None) -> Self:
        class_sizes = np.bincount(row_classes) if class_sizes is None else class_sizes
        return replace(self, row_targets=RowTargets(row_classes, class_sizes))

    def attach_values(self, row_values: Array) -> Self:
        return replace(self, row_targets=RowTargets(values=row_values))

    def attach_weights(self, sample_weights: Array | None, class_factors: Array | None) -> Self:
        weights = np.ones(len(self)) if sample_weights is None else sample_weights
        if class_factors is not None:
            weights = weights * class_factors[self.row_targets.classes]
        index, ordered = self.index, weights[self.index.groups.row_indices]
        # All rows of a point must have one weight, and the selector must be able to reject a weight of 0.
        if index.groups.max_size > 1 and np.delete(np.diff(ordered), index.groups.offsets[1:-1] - 1).any():
            index = _build_index(self.config, self.get_rows(), self.get_constraint_cells(), weights)
        elif not weights.all():
            cells = _stack_constraint_cells(self.config, self.get_constraint_cells(), weights)
            assert cells is not None
            index = _replace_constraints(index, cells)
        return replace(self, index=index, row_targets=self.row_targets._replace(weights=weights))

    def get_constraint_cells(self, row_indices: Array | slice = slice(None)) -> Array | None:
        """Return the cells that the constraints of the fit test, or None if it has no constraints."""
        cells, count = self.index.take_constraint_cells(row_indices), self.config.constraint_count
        return cells[:, :count] if cells is not None and count else None

    def get_rows(self) -> Array:
        return self.index.take_rows()

    def take_rows(self, row_indices: Array) -> Array:
        return self.index.take_rows(row_indices)

    def count_duplicates(self) -> tuple[Array, Array]:
        sizes = np.diff(self.index.groups.offsets).astype(np.int64)
        largest = sizes.argsort()[-_MAX_COUNTED_POINTS:]
        points, sizes = self.index.points[largest], sizes[largest]
        if (constraints := self.config.constraints) is None:
            return points, sizes
        first_rows = self.index.groups.row_indices[self.index.groups.offsets[largest]]
        cells = np.asarray(self.get_constraint_cells(first_rows))
        are_eligible = ~np.isnan(cells).any(axis=1) & ~constraints.is_negated.any()
        return np.hstack([points, cells]), sizes * are_eligible

    def select_rows(self, row_indices: Array) -> LocalBackend:
        """Return a backend with the same configuration on only the rows at the ascending `row_indices`."""
        if len(row_indices) == len(self):
            return LocalBackend(self.config, self.index)
        return build_local_backend(
            self.config, self.index.take_rows(row_indices), self.get_constraint_cells(row_indices)
        )

    def project_rows(self, row_indices: Array, is_kept: Array) -> tuple[LocalBackend, Array]:
        """Index the distinct rows at `row_indices`, with 0 outside the column mask `is_kept`.

        Return that backend, and the point of each of `row_indices` in it.
        """
        rows, cells = self.index.take_rows(row_indices), self.get_constraint_cells(row_indices)
        rows[:, ~is_kept] = 0
        first_duplicates = find_first_duplicates(rows if cells is None else np.hstack([rows, cells]))
        is_first = first_duplicates == np.arange(len(rows))
        if not is_first.all():
            rows, cells = rows[is_first], None if cells is None else cells[is_first]
        backend = build_local_backend(self.config, rows, cells)
        return backend, backend.index.point_of_row[(is_first.cumsum() - 1)[first_duplicates]]

    def __sizeof__(self) -> int:
        arrays = *self.index.list_arrays(), *self.row_targets
        return object.__sizeof__(self) + sum(array.nbytes for array in arrays if array is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        # The index is rebuilt, because its filters are laid out for one processor's vector width.
        return build_local_backend, (
            self.config,
            self.get_rows(),
            self.get_constraint_cells(),
            self.row_targets,
        )


@disable_flush_to_zero
def build_local_backend(
    config: IndexConfig,
    rows: Array,
    constraint_cells: Array | None = None,
    row_targets: RowTargets | None = None,
) -> LocalBackend:
    """Index a copy of `rows`, which has the measured columns."""
    row_targets = row_targets or RowTargets()
    return LocalBackend(
        config, _build_index(config, rows, constraint_cells, row_targets.weights), row_targets
    )


def index_training_table(config: IndexConfig, source: Table, table: Table) -> LocalBackend:
    """Index the unconverted training rows `source`, which the schema has read as `table`."""
    cells = None if config.constraints is None else config.read_constraint_cells(source, source.input_name)[0]
    return build_local_backend(config, config.columns.extract_rows(table), cells)


def _replace_constraints(index: SearchIndex, cells: ConstraintCells) -> SearchIndex:
    """Return `index` with further constraint columns, which split neither a point nor the tree."""
    if is_deferred(index):
        index.encode_points()
    shared = {each.name: getattr(index, each.name) for each in fields(SearchIndex)}
    shared["constraints"] = freeze_arrays(index_constraint_cells(cells, index.get_first_rows(), index.tree))
    return SearchIndex(**shared)


def _stack_constraint_cells(
    config: IndexConfig, constraint_cells: Array | None, weights: Array | None
) -> ConstraintCells | None:
    parts = []
    if config.constraints is not None and constraint_cells is not None:
        parts.append((constraint_cells, config.constraints.is_negated, config.constraints.max_spreads))
    if weights is not None:
        parts.append((weights[:, None], np.array([False]), np.array([math.inf])))
    return ConstraintCells(*map(np.hstack, zip(*parts, strict=True))) if parts else None


def _build_index(
    config: IndexConfig, rows: Array, constraint_cells: Array | None, weights: Array | None
) -> SearchIndex:
    cells = _stack_constraint_cells(config, constraint_cells, weights)
    defers = cells is None and can_defer_encoding(rows, config.space)
    rows = np.asarray(rows, order="C", copy=None if rows.flags.aligned else True)
    return build_index(rows, config.space, cells, defers=defers)
