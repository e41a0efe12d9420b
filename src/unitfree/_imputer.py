"""Imputation: each missing cell is filled from the nearest rows that have its column."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ._index_options import accept_index_options
from ._input import Table, TableSchema, read_table
from ._input.column_options import ColumnPlan, resolve_column_options
from ._input.containers import is_dask
from ._input.dask.dispatch import map_over_dask_blocks
from ._input.options import Weights, check_choice, check_integer
from ._input.training import draft_schema
from ._jit import Array
from ._models import NeighbourModel
from ._neighbours import fit_index, get_backend, get_schema
from ._ranking import csr
from ._runtime.floating_point import disable_flush_to_zero
from ._search.handlers.imputation import ColumnVote, ImputationHandler, make_column_votes
from ._search.local import LocalBackend
from ._search.options import FitOptions, IndexOptions
from ._search.queries import QuerySet

_MIN_SAMPLED_QUERIES, _SAMPLE_SIZE = 2000, 64  # the sample then adds a few per cent to the time
_CELLS_PER_INDEX = 48  # searching for so many again costs about as much as indexing one column's donors


@dataclass(frozen=True, eq=False)
class Imputer(NeighbourModel):
    """Fills missing cells from the nearest rows, and returns the same kind of table in the original units.

    Create one with `fit`. A cell's donors are the nearest training rows that have its column. A number or a
    time gets their mean, a boolean or a category their vote, and an ordered category their lower median.

    Attributes
    ----------
    neighbours : Neighbours
        The index of the training rows.
    k : int
        The option of `fit`.
    weights : str
        The option of `fit`.

    Examples
    --------
    >>> from unitfree import Imputer
    >>> imputer = Imputer.fit({"kg": [1.0, 1.8, 2.0], "mm": [100, 126, 130]}, k=2)
    >>> imputer.transform({"kg": 1.9, "mm": None})
    {'kg': 1.9, 'mm': 128.0}
    """

    # Unlike the index's schema, this one also reads each column of importance 0 that can be filled.
    _schema: TableSchema = field(repr=False)
    _unmeasured: NDArray[np.float64] = field(repr=False)  # the training columns that only this schema reads

    @classmethod
    @accept_index_options
    def fit(
        cls, train: Any, k: int = 5, weights: Weights = "uniform", **options: Unpack[IndexOptions]
    ) -> Imputer:
        """Standardise and index the training rows as donors.

        `missing` is always "skip". A column that takes no part in the distance is still filled, and a column
        without any training value passes through `transform` unchanged, as does one that `columns` omits.

        Parameters
        ----------
        train : table
            As for `Neighbours.fit`, but in memory.
        k : int, default 5
            The number of donors. Every row that ties with the last is a donor too. If fewer rows have the
            column, they are all donors.
        weights : {"uniform", "distance"}, default "uniform"
            Equal weights, or weights of 1/distance.
        $index_options

        Returns
        -------
        Imputer
            The fitted imputer.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If an option or a cell is invalid, or `train` is a Dask collection.
        """
        check_choice("missing", options.setdefault("missing", "skip"), "skip")
        if is_dask(train):
            raise ValueError(
                "training data is a Dask collection, and an imputer holds its rows in memory. Fit it on "
                "train.compute(), or on a sample. Its transform then takes the whole collection."
            )
        source = read_table(train, "training data")
        fit_options = FitOptions(**options, drops_empty_columns=True)
        neighbours, _ = fit_index(source, fit_options)
        schema = get_schema(neighbours)
        if schema.ignored_columns:
            schema = _include_ignored_columns(source, schema, fit_options)
        unmeasured = np.empty((len(neighbours), 0))
        if columns := _find_unmeasured_columns(schema, get_backend(neighbours).config.columns.input_indices):
            unmeasured = schema.read_values(source, source.input_name).to_points(columns, allow_missing=True)
        return cls(neighbours, k, weights, schema, unmeasured)

    def _check_k(self, k: object) -> int:
        return min(check_integer("k", k, 1), len(self.neighbours))

    @disable_flush_to_zero
    @map_over_dask_blocks("data", returns_frame=True, imputes=True)
    def transform[Data](self, x: Data, *, progress: bool = False) -> Data:
        """Return a copy of `x` with its missing cells filled.

        Parameters
        ----------
        x : table or point
            Rows with the training columns, in the training units.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        table or point
            The same kind of container as `x`. Cells that were present keep their bits.

        Raises
        ------
        ValueError
            If a cell is invalid, or `x` lacks a training column.
        """
        source, backend = read_table(x, "data", allow_point=True), self._backend
        table = self._schema.read_queries(source, "data")
        is_missing = np.isnan(table.to_points(allow_missing=True)) & self._has_donors
        rows = np.flatnonzero(is_missing.any(axis=1))
        queries, is_missing = backend.config.make_query_set(source, table).select(rows), is_missing[rows]
        fills = self._impute_cells(queries, is_missing, progress)
        is_missing &= ~np.isnan(fills)  # under constraints, a cell without any eligible donor stays missing
        cells = {column: (rows[mask], fills[mask, column]) for column, mask in enumerate(is_missing.T)}
        filled: Data = self._schema.fill_cells(source, cells)
        return filled

    def _impute_cells(self, queries: QuerySet, is_missing: Array, progress: bool) -> Array:
        """Return the values of the cells in the mask `is_missing`. Equal queries are searched once."""
        distinct = queries.deduplicate()
        if (inverse := distinct.inverse) is not None:  # A merged query has the cells of all its copies.
            (rows, columns), is_merged = is_missing.nonzero(), np.zeros_like(is_missing[: len(distinct)])
            is_merged[inverse[rows], columns] = True
            return self._impute_distinct(replace(distinct, inverse=None), is_merged, progress).take(
                inverse, axis=0
            )
        return self._impute_distinct(queries, is_missing, progress)

    def _impute_distinct(self, queries: QuerySet, is_missing: Array, progress: bool) -> Array:
        """Return the values of the cells in the mask `is_missing`.

        One search of all rows serves most cells. Columns that remain open for the same queries, as a block
        of columns that are missing together does, then share a search among their donors. Each column that is
        still open is last searched on its own.
        """
        fills = self._search_all_rows(queries, is_missing, progress)
        for columns in _iter_column_blocks(is_missing & np.isnan(fills)):
            is_open = is_missing[:, columns] & np.isnan(fills[:, columns])
            rows = np.flatnonzero(is_open.any(axis=1) & is_missing[:, columns].all(axis=1))
            if len(rows):
                values = self._take_values(np.arange(len(self._backend)), columns)
                donors = np.flatnonzero(~np.isnan(values).all(axis=1))
                for part in self._split_queries(queries, rows, donors) if len(columns) > 1 else [rows]:
                    found = self._search_donors(
                        queries.select(part), is_open[part], columns, donors, values[donors]
                    )
                    cells = np.ix_(part, columns)
                    fills[cells] = np.where(is_open[part], found, fills[cells])
        return fills

    @property
    def _neighbour_count(self) -> int:
        """The number of nearest rows to search for, so that they nearly always include k donors."""
        return 2 * self.k + 6

    def _search_all_rows(self, queries: QuerySet, is_missing: Array, progress: bool) -> Array:
        """Return the cells in the mask `is_missing` that the index of all rows decides, and otherwise NaN."""

        def search_rows(rows: Array, k: int, shows_progress: bool = False) -> Array:
            handler = ImputationHandler(k, self.k, self._votes, is_missing[rows] & np.isnan(fills[rows]))
            found = self._backend.search(queries.select(rows), handler, shows_progress)
            fills[rows] = np.fmax(fills[rows], found)
            return handler.is_requested & np.isnan(found)

        fills, rows = np.full(is_missing.shape, np.nan), np.arange(len(queries))
        if len(rows) >= _MIN_SAMPLED_QUERIES:
            sample = rows[:: len(rows) // _SAMPLE_SIZE]
            if np.array_equal(search_rows(sample, self._neighbour_count), is_missing[sample]):
                return fills  # the donors are not among the nearest rows
        is_open = search_rows(rows, self._neighbour_count, progress)
        if 0 < np.count_nonzero(is_open) <= _CELLS_PER_INDEX * np.count_nonzero(is_open.any(axis=0)):
            search_rows(np.flatnonzero(is_open.any(axis=1)), 4 * self._neighbour_count)
        return fills

    def _split_queries(self, queries: QuerySet, rows: Array, donors: Array) -> list[Array]:
        """Separate the `rows` of `queries` that share no column with any of `donors`, for which all tie."""
        is_shared = ~np.isnan(self._backend.take_rows(donors)).all(axis=0)
        is_tied = np.isnan(queries.get_values(rows)[:, is_shared]).all(axis=1)
        return [part for part in (rows[is_tied], rows[~is_tied]) if len(part)]

    def _search_donors(
        self, queries: QuerySet, is_open: Array, columns: Array, donors: Array, values: Array
    ) -> Array:
        """Impute the `columns` of `queries` where `is_open`, from the rows `donors` with their `values`.

        A column that no query has is no part of a distance, so donors that differ only there are one point.
        """
        backend, donor_points = self._backend.project_rows(donors, ~np.isnan(queries.table).all(axis=0))
        votes = make_column_votes(
            values[donor_points.argsort()],
            csr.compute_offsets(np.bincount(donor_points)).astype(np.int32),
            [self._schema.column_types[column] for column in columns.tolist()],
            self.k,
            self._by_distance,
        )
        neighbour_count = self.k if len(columns) == 1 else self._neighbour_count
        return backend.search(queries, ImputationHandler(neighbour_count, self.k, votes, is_open))

    @cached_property
    def _backend(self) -> LocalBackend:
        backend = get_backend(self.neighbours)
        assert isinstance(backend, LocalBackend)  # `fit` refuses a Dask collection
        return backend

    @cached_property
    def _votes(self) -> list[ColumnVote]:
        """The votes of the index of all rows, for every column that has donors."""
        index, columns = self._backend.index, np.flatnonzero(self._has_donors)
        votes = make_column_votes(
            self._take_values(index.groups.row_indices, columns),
            index.get_group_offsets(),
            [self._schema.column_types[column] for column in columns.tolist()],
            self.k,
            self._by_distance,
        )
        return [vote._replace(columns=columns[vote.columns]) for vote in votes]

    @cached_property
    def _stored_columns(self) -> Array:
        """The column of the schema for each column of the index, and then for each of `_unmeasured`."""
        measured = self._backend.config.columns.input_indices
        return np.append(measured, np.array(_find_unmeasured_columns(self._schema, measured), np.intp))

    @cached_property
    def _stored_positions(self) -> Array:
        """The position in `_stored_columns` of each column of the schema that is there."""
        positions = np.zeros(self._schema.column_count, np.intp)
        positions[self._stored_columns] = np.arange(len(self._stored_columns))
        return positions

    @cached_property
    def _has_donors(self) -> Array:
        has_donors = np.zeros(self._schema.column_count, bool)
        has_donors[self._stored_columns] = np.concatenate(
            [~np.isnan(part).all(axis=0) for part in (self._backend.index.points, self._unmeasured)]
        )
        return has_donors

    def _take_values(self, row_indices: Array, columns: Array) -> Array:
        """Return the training cells at `row_indices` and `columns`, with values in place of ranks."""
        index, positions, ranks = self._backend.index, self._stored_positions[columns], self._schema.ranks
        is_measured = positions < index.points.shape[1]
        values = index.points.take(np.where(is_measured, positions, 0), axis=1)
        values = values.take(index.point_of_row[row_indices], axis=0).astype(np.float64, copy=False)
        if not is_measured.all():
            unmeasured_positions = positions[~is_measured] - index.points.shape[1]
            values[:, ~is_measured] = self._unmeasured.take(unmeasured_positions, axis=1)[row_indices]
        for position, column in enumerate(columns.tolist()):
            if column in ranks and is_measured[position]:
                values[:, position] = ranks[column].decode_ranks(values[:, position])
        return values


def _iter_column_blocks(is_open: Array) -> Iterator[Array]:
    """Yield blocks of columns that are open in mostly the same rows, and then each open column alone."""
    remaining = open_columns = np.flatnonzero(is_open.any(axis=0))
    bitsets = np.packbits(is_open.T[open_columns], axis=1)
    while len(remaining) > 1:
        shared_counts, union_counts = (
            np.bitwise_count(combined).sum(axis=1)
            for combined in (bitsets & bitsets[0], bitsets | bitsets[0])
        )
        is_similar = 2 * shared_counts > union_counts
        if np.count_nonzero(is_similar) > 1:
            yield remaining[is_similar]
        remaining, bitsets = remaining[~is_similar], bitsets[~is_similar]
    yield from open_columns[:, None]


def _find_unmeasured_columns(schema: TableSchema, measured: Array) -> list[int]:
    return sorted(set(range(schema.column_count)) - {*schema.ignored_columns, *measured.tolist()})


def _include_ignored_columns(table: Table, schema: TableSchema, options: FitOptions) -> TableSchema:
    """Return the schema that also reads each column of importance 0 that has a type that can be filled."""
    if options.scaler is not None and options.columns is None:
        table = schema.match_table(table)  # The scaler decides the order of the columns.
    table, plan = resolve_column_options(table, options.column_options)
    categories, levels, times = dict(schema.categories), dict(schema.levels), dict(schema.times)
    importance, column_types = list(schema.importance), list(schema.column_types)
    for columns, part in _iter_readable_schemas(table, plan, list(schema.ignored_columns)):
        for column, column_type in zip(columns, part.column_types, strict=True):
            importance[column], column_types[column] = 1.0, column_type
        categories |= {columns[position]: each for position, each in part.categories.items()}
        levels |= {columns[position]: each for position, each in part.levels.items()}
        times |= {columns[position]: each for position, each in part.times.items()}
    return replace(
        schema,
        categories=categories,
        importance=tuple(importance),
        column_types=tuple(column_types),
        levels=levels,
        times=times,
    )


def _iter_readable_schemas(
    table: Table, plan: ColumnPlan, columns: list[int]
) -> Iterator[tuple[list[int], TableSchema]]:
    """Yield parts of `columns` with their schemas. Bisection omits the unreadable columns, such as names."""
    try:
        values, draft = draft_schema(table.select_columns(columns), plan.isolate_columns(columns))
        draft.check_text(table.input_name)
        values.to_points(allow_missing=True)
    except ValueError:
        if middle := len(columns) // 2:
            yield from _iter_readable_schemas(table, plan, columns[:middle])
            yield from _iter_readable_schemas(table, plan, columns[middle:])
    else:
        yield columns, draft.schema
