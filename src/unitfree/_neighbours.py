"""The nearest-neighbour index."""

import sys
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from functools import lru_cache, partial
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._index_options import accept_index_options
from ._input import Table, TableSchema, read_table
from ._input.alignment import check_row_alignment
from ._input.constraints import Constraints
from ._input.containers import is_dask
from ._input.frames.annotations import ArrowStream, ArrowTable, NativeFrame, PandasFrame
from ._input.frames.output import FrameLibrary, build_result_frame, get_frame_library
from ._input.options import Missing, check_integer, check_neighbour_count, check_radius
from ._input.table import ColumnNames
from ._ranking import csr
from ._runtime.floating_point import disable_flush_to_zero
from ._scaler import Scaler
from ._search.backend import SearchBackend, read_query_set
from ._search.columns import MeasuredColumns
from ._search.config import fit_index_config, restore_index_config, summarise_training_data
from ._search.diagnosis import report_all_problems
from ._search.explanation import compute_named_terms
from ._search.handlers.base import ALL_ROWS, ResultHandler
from ._search.handlers.lists import KNearestHandler, RadiusHandler
from ._search.handlers.pairs import MatchHandler, PairHandler, TiedMatchHandler, check_pair_memory
from ._search.local import build_local_backend, index_training_table
from ._search.options import FitOptions, IndexOptions, MetricName
from ._search.results import Found, FoundPairs, FoundWithin, FrameResult, RaggedNeighbours
lazy from ._search.sharded.fitting import fit_shards

_get_nearest_handler = lru_cache(KNearestHandler)  # a small batch recognises the same instance fastest


@dataclass(frozen=True, eq=False, repr=False)
class Neighbours[Frame = Any]:
    """An exact nearest-neighbour index whose results do not depend on the units of the columns.

    Create one with `fit`. Rows whose distances differ only by the rounding of their values are tied, and
    come in row order; docs/ties.md defines the rule. `len()` gives the number of training rows.

    Attributes
    ----------
    scaler : Scaler
        The μ and σ of the training columns.
    metric : str
        The option of `fit`.
    missing : str
        The option of `fit`.

    Examples
    --------
    >>> from unitfree import Neighbours
    >>> Neighbours.fit([[1, 100], [2, 130]]).nearest([1.4, 128], k=1).indices  # kg, mm
    array([1])
    >>> Neighbours.fit([[1000, 100], [2000, 130]]).nearest([1400, 128], k=1).indices  # g, mm
    array([1])
    """

    # Pickles call this constructor, so its arguments are part of their format.
    scaler: Scaler
    _schema: TableSchema
    metric: MetricName
    missing: Missing
    certificate: InitVar[tuple[Any, ...]]
    # A pickle passes the measured columns, and a fit passes their backend.
    rows: InitVar[NDArray[Any] | SearchBackend]
    _library: FrameLibrary | None = None  # of the training table
    # The constraints, with the training cells that they test.
    constrained: InitVar[tuple[Constraints, NDArray[Any]] | None] = None
    _backend: SearchBackend = field(init=False)
    _row_count: int = field(init=False)

    def __post_init__(
        self,
        certificate: tuple[Any, ...],
        rows: NDArray[Any] | SearchBackend,
        constrained: tuple[Constraints, NDArray[Any]] | None,
    ) -> None:
        if isinstance(rows, np.ndarray):
            columns = MeasuredColumns(self.scaler, self._schema)
            constraints, cells = constrained or (None, None)
            config = restore_index_config(columns, self.metric, self.missing, certificate, rows, constraints)
            rows = build_local_backend(config, rows, cells)
        self.__dict__.update(_backend=rows, _row_count=len(rows))

    @overload
    @classmethod
    def fit[Train: NativeFrame](cls, train: Train, **options: Unpack[IndexOptions]) -> Neighbours[Train]: ...
    @overload
    @classmethod
    def fit(cls, train: ArrowStream, **options: Unpack[IndexOptions]) -> Neighbours[ArrowTable]: ...
    @overload
    @classmethod
    def fit(cls, train: Any, **options: Unpack[IndexOptions]) -> Neighbours[PandasFrame]: ...
    @classmethod
    @accept_index_options
    def fit(cls, train: Any, **options: Unpack[IndexOptions]) -> Neighbours:
        """Standardise the training rows, and index a copy of them.

        Parameters
        ----------
        train : table
            An array, a frame, a dict of columns, or a list of rows or records. A Dask collection is indexed
            in shards that stay on the workers.
        $index_options

        Returns
        -------
        Neighbours
            The index.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If an option or a cell is invalid. The message gives the row and the column.
        MemoryError
            If the index would not fit in memory.
        """
        return fit_index(train, FitOptions(**options), index_type=cls)[0]

    @overload
    def nearest[Queries: NativeFrame](
        self, queries: Queries, k: int = 5, *, progress: bool = False
    ) -> Found[Queries]: ...
    @overload
    def nearest(self, queries: ArrowStream, k: int = 5, *, progress: bool = False) -> Found[ArrowTable]: ...
    @overload
    def nearest(self, queries: Any, k: int = 5, *, progress: bool = False) -> Found[Frame]: ...
    @disable_flush_to_zero
    def nearest(self, queries: Any, k: int = 5, *, progress: bool = False) -> Found:
        """Find the k nearest training rows to each query.

        Parameters
        ----------
        queries : table or point
            Rows with the training columns, in the training units. A point is a 1-D input or one record.
        k : int, default 5
            The number of neighbours, from 1 to the number of training rows.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        Found
            The indices and distances, nearest first. For a point they have no query axis.

        Raises
        ------
        ValueError
            If `k` or a cell is invalid, a query has no value in any measured column, or fewer than `k` rows
            satisfy the constraints for it.
        MemoryError
            If the result would not fit in memory.
        """
        handler = _get_nearest_handler(check_neighbour_count(k, self._row_count))
        found = self._backend.run_queries(queries, handler, progress=progress)
        return attach_library(found, self, queries)

    @disable_flush_to_zero
    def nearest_others(self, k: int = 5, *, progress: bool = False) -> Found[Frame]:
        """Find the k nearest other rows to each training row. A row's duplicates count as others.

        Parameters
        ----------
        k : int, default 5
            The number of neighbours, from 1 to the number of training rows minus 1.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        Found
            The indices and distances, nearest first.

        Raises
        ------
        ValueError
            If `k` is invalid, or a training row has no value in any measured column.
        MemoryError
            If the result would not fit in memory.
        """
        handler = KNearestHandler(check_neighbour_count(k, self._row_count - 1))
        return attach_library(self._backend.run_leave_one_out(handler, progress=progress), self)

    @overload
    def within[Queries: NativeFrame](
        self, queries: Queries, radius: ArrayLike, k: int | None = None, *, progress: bool = False
    ) -> FoundWithin[Queries]: ...
    @overload
    def within(
        self, queries: ArrowStream, radius: ArrayLike, k: int | None = None, *, progress: bool = False
    ) -> FoundWithin[ArrowTable]: ...
    @overload
    def within(
        self, queries: Any, radius: ArrayLike, k: int | None = None, *, progress: bool = False
    ) -> FoundWithin[Frame]: ...
    @disable_flush_to_zero
    def within(
        self, queries: Any, radius: ArrayLike, k: int | None = None, *, progress: bool = False
    ) -> FoundWithin:
        """Find the training rows within a radius of each query.

        Parameters
        ----------
        queries : table or point
            As for `nearest`.
        radius : float or array-like of shape (query_count,)
            The radius, in standard deviations. A row that ties with it is included. It may be infinite.
        k : int, optional
            The most rows to list for each query: the first `k` of those within the radius. Unlike in
            `nearest`, a query may have fewer.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        FoundWithin
            The indices and distances, in the order of `nearest`.

        Raises
        ------
        ValueError
            If `radius`, `k` or a cell is invalid, or a query has no value in any measured column.
        MemoryError
            If the result would not fit in memory.
        """
        if hasattr(radius, "index"):
            check_row_alignment(queries, radius, "radius")
        handler = RadiusHandler(ALL_ROWS if k is None else _check_max_count(k, self))
        found = self._backend.run_queries(queries, handler, radius, progress=progress)
        return attach_library(found, self, queries)

    @disable_flush_to_zero
    def find_pairs(self, radius: float, *, progress: bool = False) -> FoundPairs[Frame]:
        """Find each pair of training rows within a radius, once.

        Parameters
        ----------
        radius : float
            The radius, in standard deviations. A pair that ties with it is included, so 0 finds exact
            duplicates. With missing cells, a pair must be within it in both directions. Under
            `constraints`, each row must be eligible for the other.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        FoundPairs
            The indices and distances. They are Dask arrays if the training table was a Dask collection.

        Raises
        ------
        ValueError
            If `radius` is invalid, or the index has the constraint "less".
        MemoryError
            If the result would not fit in memory.
        """
        radius, constraints = check_radius(radius), self._backend.config.constraints
        if constraints is not None and "less" in constraints.conditions:
            raise ValueError(
                "find_pairs needs each row of a pair to be eligible for the other, which the constraint "
                "'less' rules out. Use within on the training table instead."
            )
        copy_counts = self._backend.count_duplicates()[1]
        check_pair_memory(copy_counts @ (copy_counts - 1) / 2, "The pairs of equal rows alone")
        return attach_library(self._backend.run_leave_one_out(PairHandler(), radius, progress=progress), self)

    @overload
    def explain_distances[Query: NativeFrame](self, query: Query, indices: ArrayLike) -> Query: ...
    @overload
    def explain_distances(self, query: ArrowStream, indices: ArrayLike) -> ArrowTable: ...
    @overload
    def explain_distances(self, query: Any, indices: ArrayLike) -> Any: ...
    @disable_flush_to_zero
    def explain_distances(self, query: Any, indices: ArrayLike) -> Any:
        """Compute each column's term in the distances from one query to some training rows.

        The terms include importance, categories and missing cells. A row's terms sum to its squared Euclidean
        distance or to its Manhattan distance, and their maximum is its Chebyshev distance. They also sum to
        its squared Mahalanobis distance, where a difference that other columns explain has a negative term.

        Parameters
        ----------
        query : point, or table with one row
            As for `nearest`.
        indices : int or array-like of int
            Positions in the training table, such as the `indices` of a search for `query`.

        Returns
        -------
        frame or dict of ndarray
            A row for each of `indices`, and a column for each measured column, under its name or else its
            index. It is a frame in the library of `query` or else of the training table, and a dict if
            neither is a frame.

        Raises
        ------
        ValueError
            If `query` is not one valid row, an index is out of range, or float64 cannot hold the terms.
        """
        terms = compute_named_terms(self._backend, query, indices)
        library = get_frame_library(query) or self._library
        return terms if library is None else build_result_frame(terms, library)

    def __len__(self) -> int:
        return self._row_count

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sys.getsizeof(self._backend)

    def __reduce__(self) -> tuple[Any, ...]:
        # Loading rebuilds the tree, so a pickle does not depend on how a release lays it out.
        certificate, rows = tuple(self._backend.config.certificate), self._backend.get_rows()
        fitted = self.scaler, self._schema, self.metric, self.missing
        constraints = self._backend.config.constraints
        constrained = constraints and (constraints, self._backend.get_constraint_cells())
        return Neighbours, (*fitted, certificate, rows, self._library, constrained)

    def __repr__(self) -> str:
        return f"<Neighbours of {len(self)} rows and {self._schema.column_count} columns>"


@disable_flush_to_zero
def fit_index(
    train: Any, options: FitOptions, index_type: type[Neighbours] = Neighbours, **targets: Any
) -> tuple[Neighbours, dict[str, Any]]:
    """Return the index of `train`, and those `targets` that are given, paired with the index's rows.

    They are the labels, values or weights, by argument name. For a Dask table they are split as its shards
    are.
    """
    backend: SearchBackend
    targets = {name: each for name, each in targets.items() if each is not None or name != "sample_weight"}
    if is_dask(train):
        backend, targets = fit_shards(train, options, targets)
    else:
        for name, each in targets.items():
            check_row_alignment(train, each, name)
        source = read_table(train, "training data")
        with report_all_problems(lambda function: [function(source)], options):
            table, summary = summarise_training_data(source, options)
            config = fit_index_config(summary, options, table)
        backend = index_training_table(config, source, table)
    columns, certificate = backend.config.columns, backend.config.certificate
    fitted = columns.scaler, columns.schema, options.metric, options.missing
    return index_type(*fitted, certificate, backend, get_frame_library(train)), targets


def attach_library[Result: FrameResult](result: Result, index: Neighbours, queries: Any = None) -> Result:
    """Record in `result` the library for its `to_frame`, and return it."""
    result._library = get_frame_library(queries) or index._library
    return result


def bind_match_search(
    index: Neighbours, k: int, radius: Any, keeps_ties: bool, progress: bool
) -> Callable[[Table], RaggedNeighbours]:
    """Return a function that lists up to `k` rows within `radius` for each row of a table.

    With `keeps_ties` it also lists their ties. Unlike a sharded `index`, it can be sent to a worker.
    """
    k = _check_max_count(k, index)
    handler = TiedMatchHandler(k) if keeps_ties and k != ALL_ROWS else MatchHandler(k)
    return partial(_find_matches, index._backend, handler, radius, progress)


@disable_flush_to_zero
def _find_matches(
    backend: SearchBackend,
    handler: ResultHandler[RaggedNeighbours],
    radius: Any,
    progress: bool,
    table: Table,
) -> RaggedNeighbours:
    """Run `handler` on the rows of `table`. A row without any measured cell gets an empty list."""
    queries = read_query_set(table, backend.config, radius)
    if not queries.allow_missing or (has_cells := ~np.isnan(queries.table).all(axis=1)).all():
        return backend.search(queries, handler, progress)
    matches = backend.search(queries.select(has_cells.nonzero()[0]), handler, progress)
    return matches._replace(offsets=matches.offsets[csr.compute_offsets(has_cells)])


def _check_max_count(k: object, index: Neighbours) -> int:
    """Return a handler's `k` for a limit that may exceed the number of training rows."""
    k = check_integer("k", k, 1)
    return k if k < len(index) else ALL_ROWS


def get_backend(index: Neighbours) -> SearchBackend:
    return index._backend


def get_schema(index: Neighbours) -> TableSchema:
    return index._schema


def _restore(
    scaler: Scaler, names: ColumnNames | None, units: tuple[Any, ...], rows: NDArray[Any]
) -> Neighbours:
    """Load a pickle of release 0.1, whose `units` are σ, ε and then the certificate."""
    return Neighbours(scaler, TableSchema(scaler.width, names), "euclidean", "raise", units[2:], rows)
