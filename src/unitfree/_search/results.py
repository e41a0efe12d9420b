"""The results of searches."""

from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from .._input.containers import is_dask
from .._input.frames.annotations import ArrowTable, PandasFrame, PolarsFrame
from .._input.frames.output import FrameLibrary, build_result_frame
from .._jit import Array
from .._ranking import csr
lazy from .._input.dask.results import map_arrays_to_frame

# One query gives one array, and several queries a tuple of them.
type IndexLists = NDArray[np.int64] | tuple[NDArray[np.int64], ...]
type FloatLists = NDArray[np.float64] | tuple[NDArray[np.float64], ...]


class FrameResult[Frame = Any]:
    """The base of the public results, which are dataclasses of arrays. `to_frame()` returns a `Frame`.

    The input's library is in a slot, so `vars(result)` holds only the arrays. A result that was rebuilt from
    its fields, or pickled by release 0.1 or 0.2, leaves the slot empty.
    """

    __slots__ = ("_library",)
    _library: FrameLibrary | None

    @overload
    def to_frame(self, library: None = None) -> Frame: ...
    @overload
    def to_frame(self, library: Literal["pandas"]) -> PandasFrame: ...
    @overload
    def to_frame(self, library: Literal["polars"]) -> PolarsFrame: ...
    @overload
    def to_frame(self, library: Literal["pyarrow"]) -> ArrowTable: ...
    @overload
    def to_frame(self, library: FrameLibrary | None) -> Any: ...
    def to_frame(self, library: FrameLibrary | None = None) -> Any:
        """Return a frame with a row for each pair.

        Parameters
        ----------
        library : {"pandas", "modin", "polars", "pyarrow"}, optional
            The frame's library. The default is that of the queries. If they are not a frame, it is that of
            the training table, and if neither is a frame, pandas.

        Returns
        -------
        frame
            The columns `query_index` and `row_index` (positions in the queries and in the training table),
            `rank` (1 for the nearest row), `distance`, `weight` for `Voters`, and the query's `stable`. A
            query without neighbours has no row. `FoundPairs` gives `first_index`, `second_index` and
            `distance`. A lazy result gives a Dask frame.

        Raises
        ------
        ValueError
            If `library` is invalid, or the queries are a shuffled Dask frame.
        ModuleNotFoundError
            If the library is not installed.
        """
        if not is_dask((arrays := list(vars(self).values()))[0]):
            library = getattr(self, "_library", None) if library is None else library
            return build_result_frame(self._make_columns(0), library)
        if library not in (None, "pandas"):
            raise ValueError(
                f"library must be 'pandas' for a lazy result, got {library!r}. Call dask.compute on it first."
            )
        return map_arrays_to_frame(partial(_build_partition, type(self)), arrays)

    def _make_columns(self, first_query: int) -> dict[str, Array]:
        """Return the columns of `to_frame` for queries that are numbered from `first_query`."""
        fields = dict(vars(self))
        if np.ndim(stable := fields.pop("stable")) == 0:  # one point
            stable, fields = np.array([stable]), {name: values[None] for name, values in fields.items()}
        lists = fields["indices"]
        if isinstance(lists, np.ndarray) and lists.ndim == 2:
            lengths, items = np.full(len(lists), lists.shape[1]), {n: a.flatten() for n, a in fields.items()}
        else:
            lengths = np.fromiter(map(len, lists), np.int64, len(lists))
            items = {
                name: np.concatenate([np.empty(0, np.int64 if name == "indices" else np.float64), *values])
                for name, values in fields.items()
            }
        return {
            "query_index": np.arange(first_query, first_query + len(lengths)).repeat(lengths),
            "row_index": items.pop("indices"),
            "rank": csr.concatenate_ranges(np.ones_like(lengths), lengths),
            **{name.removesuffix("s"): values for name, values in items.items()},
            "stable": stable.repeat(lengths),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_library": getattr(self, "_library", None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


def _build_partition(result_type: type[FrameResult], first_query: int, *fields: Array) -> Any:
    return build_result_frame(result_type(*fields)._make_columns(first_query), "pandas")


@dataclass(eq=False)
class Found[Frame = Any](FrameResult[Frame]):
    """The k nearest training rows of each query, nearest first.

    Attributes
    ----------
    indices : ndarray of int64, shape (query_count, k)
        The positions of the rows in the training table. One point gives shape (k,).
    distances : ndarray of float64, shape (query_count, k)
        Their distances, which are not squared. Tied rows come in row order.
    stable : ndarray of bool, shape (query_count,)
        True if the query's list is proved to stay the same when standardised columns are multiplied by
        positive factors and the index is fitted again.

    Examples
    --------
    >>> from unitfree import Neighbours
    >>> found = Neighbours.fit([[1, 100], [2, 130]]).nearest([[1.4, 128]], k=2)
    >>> found.indices.tolist(), found.distances.round(3).tolist(), found.stable.tolist()
    ([[1, 0]], [[1.207, 2.031]], [True])
    """

    indices: NDArray[np.int64]
    distances: NDArray[np.float64]
    stable: NDArray[np.bool_]


@dataclass(eq=False)
class FoundWithin[Frame = Any](FrameResult[Frame]):
    """The training rows within a radius of each query, nearest first.

    Attributes
    ----------
    indices : tuple of ndarray of int64
        For each query, the positions of the rows in the training table. One point gives one array.
    distances : tuple of ndarray of float64
        Their distances.
    stable : ndarray of bool, shape (query_count,)
        As in `Found`.

    Examples
    --------
    >>> from unitfree import Neighbours
    >>> found = Neighbours.fit([[1, 100], [2, 130]]).within([[1.4, 128], [9, 9]], radius=1.5)
    >>> [indices.tolist() for indices in found.indices]
    [[1], []]
    """

    indices: IndexLists
    distances: FloatLists
    stable: NDArray[np.bool_]


@dataclass(eq=False)
class Voters[Frame = Any](FrameResult[Frame]):
    """The training rows behind each prediction, nearest first: the k nearest, and all that tie with them.

    Attributes
    ----------
    indices : tuple of ndarray of int64
        For each query, the positions of the rows in the training table. One point gives one array.
    distances : tuple of ndarray of float64
        Their distances.
    weights : tuple of ndarray of float64
        Their weights, which sum to 1 for each query.
    stable : ndarray of bool, shape (query_count,)
        True if the query's set of voters is proved to stay the same when standardised columns are
        multiplied by positive factors and the model is fitted again. A classifier's predicted class then
        stays the same too, and so does a regressor's mean under uniform weights.

    Examples
    --------
    >>> from unitfree import Classifier
    >>> voters = Classifier.fit([[4.9], [5.1], [7]], ["a", "b", "b"], k=1).voters([5.0])
    >>> voters.indices.tolist(), voters.weights.tolist()
    ([0, 1], [0.5, 0.5])
    """

    indices: IndexLists
    distances: FloatLists
    weights: FloatLists
    stable: NDArray[np.bool_]


@dataclass(eq=False)
class FoundPairs[Frame = Any](FrameResult[Frame]):
    """The pairs of training rows within a radius, each once: by their first row, and then nearest first.

    Attributes
    ----------
    indices : ndarray of int64, shape (pair_count, 2)
        The positions of the two rows in the training table, the lower one first.
    distances : ndarray of float64, shape (pair_count,)
        Their distance. With missing cells, it is the larger of those in the two directions.

    Examples
    --------
    >>> from unitfree import Neighbours
    >>> pairs = Neighbours.fit([[1, 100], [2, 130], [1, 101]]).find_pairs(radius=0.1)
    >>> pairs.indices.tolist(), pairs.distances.round(3).tolist()
    ([[0, 2]], [0.072])
    """

    indices: NDArray[np.int64]
    distances: NDArray[np.float64]

    def _make_columns(self, first_query: int) -> dict[str, Array]:
        first, second = self.indices.T.copy()
        return {"first_index": first, "second_index": second, "distance": self.distances.copy()}


class RaggedNeighbours(NamedTuple):
    """Neighbour lists in CSR layout: query i has the items from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Array
    indices: Array
    distances: Array


def remove_query_axis(result: Any) -> Any:
    """Return the result of the only query in `result`."""
    if isinstance(result, np.ndarray):
        return result[0]
    return type(result)(*[field[0] for field in vars(result).values()])


def concatenate_blocks(results: Any) -> Any:
    """Join the `results` of consecutive blocks of queries."""
    if is_dataclass(results[0]):
        fields = zip(*(vars(result).values() for result in results), strict=True)
        return type(results[0])(*map(concatenate_blocks, fields))  # type: ignore[misc]
    if isinstance(results[0], RaggedNeighbours):
        offsets, *items = zip(*results, strict=True)
        return RaggedNeighbours(csr.concatenate_offsets(offsets), *map(np.concatenate, items))
    if isinstance(results[0], tuple):
        return tuple(item for result in results for item in result)
    return (np.ma.concatenate if isinstance(results[0], np.ma.MaskedArray) else np.concatenate)(results)
