"""k-nearest and radius queries, as arrays and as sparse graphs. Each query's distances are non-decreasing."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from .._estimator_queries import RaggedNeighbours, find_nearest_lists, find_radius_lists
from .._input import options
from .._ranking.csr import split_segments
from ._base import declare_parameters
from ._neighbours_base import NeighborsBase

GRAPH_MODES = "connectivity", "distance"
Indices = NDArray[np.int64]
Distances = NDArray[np.float64]
ArraysByQuery = NDArray[np.object_]
# scikit-learn's setting `sparse_interface` chooses between the two.
type Graph = sparse.csr_array[np.float64] | sparse.csr_matrix[np.float64]


@declare_parameters
class KNeighborsMixin(NeighborsBase):
    """Adds the k-nearest queries."""

    n_neighbors: int = 5

    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: Literal[True] = True
    ) -> tuple[Distances, Indices]: ...
    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, *, return_distance: Literal[False]
    ) -> Indices: ...
    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any: ...
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find the nearest training rows to each query. Tied rows are listed in index order.

        Parameters
        ----------
        $queries
        n_neighbors : int, default=None
            The number of neighbours. None uses the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances as well as the indices.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            The distances, nearest first. Returned only if `return_distance` is true.
        indices : ndarray of shape (n_queries, n_neighbors)
            The indices of the training rows.

        Raises
        ------
        $query_errors
        """
        lists, k = self._find_nearest(X, n_neighbors)
        indices = lists.indices.reshape(-1, k)
        return (lists.distances.reshape(-1, k), indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Graph:
        """Compute the graph from each query to its nearest training rows.

        Parameters
        ----------
        $queries
        n_neighbors : int, default=None
            The number of neighbours. None uses the estimator's `n_neighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or the distance.

        Returns
        -------
        $graph

        Raises
        ------
        $query_errors
        """
        options.check_choice("mode", mode, *GRAPH_MODES)
        return _build_graph(self._find_nearest(X, n_neighbors)[0], self.n_samples_fit_, mode)

    def _find_nearest(self, X: Any, n_neighbors: int | None) -> tuple[RaggedNeighbours, int]:
        with self._manage_call(X):
            k = self._resolve_neighbour_count(X, n_neighbors)
            return find_nearest_lists(self._search_index, self._read_queries(X), k), k

    def _resolve_neighbour_count(self, X: Any, n_neighbors: int | None = None) -> int:
        """Return k for the queries `X`. As in scikit-learn, too large a k fails here and not in `fit`."""
        self._check_fitted()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        available_count = self.n_samples_fit_ - 1 if X is None else self.n_samples_fit_
        return options.check_neighbour_count(k, available_count, "n_neighbors")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.n_neighbors is not None:  # with None, each call must pass `n_neighbors`
            options.check_integer("n_neighbors", self.n_neighbors, 1)


@declare_parameters
class RadiusNeighborsMixin(NeighborsBase):
    """Adds the radius queries."""

    radius: float = 1.0

    @overload
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: Literal[True] = True,
        sort_results: bool = False,
    ) -> tuple[ArraysByQuery, ArraysByQuery]: ...
    @overload
    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> ArraysByQuery | Any: ...
    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """Find the training rows within a radius of each query.

        Parameters
        ----------
        $queries
        radius : float or array-like of shape (n_queries,), default=None
            The radius, in standardised units. None uses the estimator's `radius`.
        return_distance : bool, default=True
            Whether to return the distances as well as the indices.
        sort_results : bool, default=False
            Accepted for compatibility. The neighbours are always sorted.

        Returns
        -------
        distances : ndarray of shape (n_queries,) of arrays
            The distances, nearest first. Returned only if `return_distance` is true.
        indices : ndarray of shape (n_queries,) of arrays
            The indices of the training rows.

        Raises
        ------
        $query_errors
        """
        lists = self._find_within(X, radius, is_symmetric=False)
        indices = _split_by_query(lists, lists.indices)
        return (_split_by_query(lists, lists.distances), indices) if return_distance else indices

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Graph:
        """Compute the graph from each query to the training rows within a radius of it.

        With missing cells, a pair has the larger of the distances in its two directions, so that a nearly
        empty row cannot link two clusters.

        Parameters
        ----------
        $queries
        radius : float or array-like of shape (n_queries,), default=None
            The radius, in standardised units. None uses the estimator's `radius`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or the distance.
        sort_results : bool, default=False
            Accepted for compatibility. The neighbours are always sorted.

        Returns
        -------
        $graph

        Raises
        ------
        $query_errors
        """
        options.check_choice("mode", mode, *GRAPH_MODES)
        return _build_graph(self._find_within(X, radius, is_symmetric=True), self.n_samples_fit_, mode)

    def _find_within(self, X: Any, radius: Any, is_symmetric: bool) -> RaggedNeighbours:
        with self._manage_call(X):
            queries, radius = self._read_queries(X), self.radius if radius is None else radius
            return find_radius_lists(self._search_index, queries, radius, is_symmetric)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.radius is not None:
            options.check_radius(self.radius)


def _split_by_query(lists: RaggedNeighbours, values: NDArray[Any]) -> ArraysByQuery:
    return np.fromiter(split_segments(lists.offsets, values)[0], object, len(lists.offsets) - 1)


def _build_graph(lists: RaggedNeighbours, column_count: int, mode: str) -> Graph:
    entries = lists.distances if mode == "distance" else np.ones(len(lists.indices))
    # Several of SciPy's and scikit-learn's graph routines take 32-bit indices only.
    index_dtype = np.int32 if max(len(entries), column_count) < 2**31 else np.int64
    csr_type = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    indices, offsets = (array.astype(index_dtype, copy=False) for array in (lists.indices, lists.offsets))
    return csr_type((entries, indices, offsets), shape=(len(offsets) - 1, column_count))
