"""`NearestNeighbors`, and the two transformers that pass its graphs to the next step of a pipeline."""

from typing import TYPE_CHECKING, Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._estimator_queries import IndexOptions
from .._input import Table, options
from .._neighbours import Neighbours
from ._base import declare_parameters
from ._docstrings import SECTIONS
from ._neighbours_base import NeighborsBase
from ._queries import GRAPH_MODES, Graph, KNeighborsMixin, RadiusNeighborsMixin


@SECTIONS.expand_docstrings
class _UnsupervisedBase(NeighborsBase):
    neighbours_: Neighbours

    def fit(self, X: Any, y: Any = None) -> Self:
        """Standardise the training rows and index them.

        Parameters
        ----------
        $training_rows
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        $fit_errors
        """
        return self._fit(X)

    def _fit_index(
        self, table: Table, y: Any, index_options: IndexOptions
    ) -> tuple[Neighbours, dict[str, Any]]:
        neighbours = Neighbours.fit(table, **index_options)
        return neighbours, {"neighbours_": neighbours}

    @property
    def _search_index(self) -> Neighbours:
        return self.neighbours_


@declare_parameters
class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, _UnsupervisedBase):
    """Neighbour search whose results do not depend on the columns' units.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that `kneighbors` finds by default.
    radius : float, default=1.0
        The search radius, in standardised units.
    $metric_parameters
    $search_parameters

    Attributes
    ----------
    neighbours_ : unitfree.Neighbours
        The fitted index.
    $search_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import NearestNeighbors
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> NearestNeighbors(n_neighbors=2).fit(X).kneighbors([[1.4, 128]], return_distance=False)
    array([[2, 3]])
    """


@declare_parameters
class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _UnsupervisedBase):  # type: ignore[misc]
    mode: str = "distance"

    if TYPE_CHECKING:  # scikit-learn, which defines it, has no annotations

        def fit_transform(self, X: Any, y: Any = None) -> Graph: ...

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def _check_parameters(self) -> None:
        super()._check_parameters()
        options.check_choice("mode", self.mode, *GRAPH_MODES)


@declare_parameters
class KNeighborsTransformer(KNeighborsMixin, _GraphTransformer):
    """Transforms rows into the graph of their nearest training rows, for a step with `metric="precomputed"`.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours. As in scikit-learn, a distance graph has one more, since a row finds itself.
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds the distance or 1.
    $metric_parameters
    $search_parameters

    Attributes
    ----------
    neighbours_ : unitfree.Neighbours
        The fitted index.
    $search_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import KNeighborsTransformer
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> graph = KNeighborsTransformer(n_neighbors=1).fit_transform(X)
    >>> graph.indices.reshape(4, 2).tolist()
    [[0, 1], [1, 0], [2, 3], [3, 2]]
    """

    def transform(self, X: Any) -> Graph:
        """Compute the graph from each query to its nearest training rows.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        $graph

        Raises
        ------
        $query_errors
        """
        k = options.check_integer("n_neighbors", self.n_neighbors, 1)
        return self.kneighbors_graph(X, k + 1 if self.mode == "distance" else k, self.mode)


@declare_parameters
class RadiusNeighborsTransformer(RadiusNeighborsMixin, _GraphTransformer):
    """Transforms rows into the graph of the training rows within a radius, for `metric="precomputed"`.

    Parameters
    ----------
    radius : float, default=1.0
        The search radius, in standardised units.
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds the distance or 1.
    $metric_parameters
    $search_parameters

    Attributes
    ----------
    neighbours_ : unitfree.Neighbours
        The fitted index.
    $search_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import RadiusNeighborsTransformer
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> RadiusNeighborsTransformer(mode="connectivity").fit_transform(X).toarray()[0]
    array([1., 1., 0., 0.])
    """

    def transform(self, X: Any) -> Graph:
        """Compute the graph from each query to the training rows within `radius` of it.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        $graph

        Raises
        ------
        $query_errors
        """
        return self.radius_neighbors_graph(X, mode=self.mode)
