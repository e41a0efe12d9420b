"""Neighbour lists and graphs, and the steps of scikit-learn and imbalanced-learn that consume them."""

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import mixed
from scipy import sparse
from sklearn import neighbors
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline

from unitfree import Neighbours, reference
from unitfree.sklearn import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(4)
X, QUERIES = np.split(RNG.normal(size=(130, 3)), [100])
GRID = np.column_stack([RNG.integers(16, 52, 270) / 10, RNG.integers(43, 70, 270)])
UNITS = [1, 1], [60, 1 / 60], [2.54, 0.45359237]


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("transformer_type", [KNeighborsTransformer, RadiusNeighborsTransformer])
def test_without_ties_the_transformers_agree_with_scikit_learn(transformer_type, mode):
    transformer = transformer_type(mode=mode, scale=False).fit(X)
    sklearn_transformer = getattr(neighbors, transformer_type.__name__)(mode=mode).fit(X)
    for queries in X, QUERIES:
        graph, expected = transformer.transform(queries), sklearn_transformer.transform(queries)
        assert_array_equal(graph.indptr, expected.indptr)  # a distance of 0 is stored too
        assert_allclose(graph.toarray(), expected.toarray())
    assert_array_equal(transformer.get_feature_names_out(), sklearn_transformer.get_feature_names_out())


@pytest.mark.parametrize("queries", [QUERIES, QUERIES[:1], None])
@pytest.mark.parametrize("radius", [None, 0, 0.6, np.inf])
def test_without_ties_the_radius_lists_agree_with_scikit_learn(queries, radius):
    actual = NearestNeighbors(scale=False).fit(X).radius_neighbors(queries, radius)
    sklearn_result = neighbors.NearestNeighbors().fit(X).radius_neighbors(queries, radius, sort_results=True)
    for result, expected in zip(actual, sklearn_result, strict=True):
        assert (result.shape, result.dtype) == (expected.shape, object)
        assert list(map(len, result)) == list(map(len, expected))
        assert_allclose(np.concatenate(result), np.concatenate(expected))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_distances_are_monotonic_and_bounded_and_indices_match_the_index(dtype):
    table = (RNG.integers(20, size=(200, 2)) / 10 + 7).astype(dtype)
    search, index = NearestNeighbors(scale=False).fit(table), Neighbours.fit(table, scale=False)
    radii = RNG.choice([0.2, 0.3], 200)
    for graph, result, max_distances in [
        (search.kneighbors_graph(table, 30, "distance"), index.nearest(table, 30), np.full(200, np.inf)),
        (search.radius_neighbors_graph(table, radii, "distance"), index.within(table, radii), radii),
    ]:
        assert any((np.diff(row) < 0).any() for row in result.distances)
        assert_array_equal(graph.indices, np.concatenate(result.indices))
        assert_allclose(graph.data, np.concatenate(result.distances), rtol=1e-4)
        for row, max_distance in zip(np.split(graph.data, graph.indptr[1:-1]), max_distances, strict=True):
            assert (np.diff(row) >= 0).all() and row.max() <= max_distance


def compute_outlier_scores(table):
    factor = neighbors.LocalOutlierFactor(20, metric="precomputed")
    return make_pipeline(KNeighborsTransformer(n_neighbors=30), factor).fit(table)[1].negative_outlier_factor_


def compute_clusters(table):
    radius = 2 / GRID[:, 1].std()  # two steps of the grid, so many pairs lie at the radius itself
    scan = DBSCAN(radius, min_samples=5, metric="precomputed")
    return make_pipeline(RadiusNeighborsTransformer(radius=radius), scan).fit_predict(table)


def compute_geodesics(table):
    isomap = Isomap(n_neighbors=10, metric="precomputed")
    return make_pipeline(KNeighborsTransformer(n_neighbors=15), isomap).fit(table)[1].dist_matrix_


def compute_spectral_clusters(table):
    spectral = SpectralClustering(3, n_neighbors=12, affinity="precomputed_nearest_neighbors", random_state=0)
    return make_pipeline(KNeighborsTransformer(n_neighbors=15), spectral).fit_predict(table)


def oversample_rows(table):
    over_sampling = pytest.importorskip("imblearn.over_sampling")  # .ci/run installs it
    smote = over_sampling.SMOTE(k_neighbors=NearestNeighbors(n_neighbors=6), random_state=0)
    return smote.fit_resample(table, np.arange(len(table)) % 3 == 0)[0] / table[0]


@pytest.mark.parametrize(
    "consumer",
    [compute_outlier_scores, compute_clusters, compute_geodesics, compute_spectral_clusters, oversample_rows],
)
def test_consumers_give_the_same_result_in_any_unit_and_no_warning(consumer):
    first, *others = (consumer(GRID * factors) for factors in UNITS)
    assert len(np.unique(first)) > 2
    for other in others:
        assert_allclose(other, first, rtol=1e-9)


@pytest.mark.parametrize(
    ("interface", "expected_type"), [("spmatrix", sparse.csr_matrix), ("sparray", sparse.csr_array)]
)
def test_graphs_follow_the_sparse_interface(interface, expected_type):
    search = NearestNeighbors().fit(X)
    with sklearn.config_context(sparse_interface=interface):
        assert type(search.kneighbors_graph()) is type(search.radius_neighbors_graph()) is expected_type


def test_no_queries_give_an_empty_graph():
    search = NearestNeighbors().fit(X)
    assert search.kneighbors_graph(X[:0]).shape == search.radius_neighbors_graph(X[:0]).shape == (0, 100)


@given(mixed.make_case_strategy(row_counts=(7, 12), missing_fractions=(0.3, 0.7)), st.floats(0, 4))
def test_the_radius_graph_has_the_pairs_that_are_within_the_radius_in_both_directions(case, radius):
    graph = (
        NearestNeighbors(**case.options)
        .fit(case.train)
        .radius_neighbors_graph(None, radius, "distance")
        .tocoo()
    )
    directed_pairs = {
        (query_index, row_index)
        for query_index, query in enumerate(case.train)
        for row_index in reference.within(case.compute_intervals(query, query_index), radius, case.metric)
    }
    distances = dict(zip(zip(graph.row.tolist(), graph.col.tolist(), strict=True), graph.data, strict=True))
    assert distances.keys() == {pair for pair in directed_pairs if pair[::-1] in directed_pairs}
    # A row of the graph is made non-decreasing, which raises a distance to that of a row that it ties with.
    transposed = {pair[::-1]: distance for pair, distance in distances.items()}
    assert distances == pytest.approx(transposed, rel=2.0**-8, abs=0)


def test_a_nearly_empty_row_does_not_link_two_clusters():
    cluster = np.column_stack([np.zeros(8), np.arange(8)])
    table = np.vstack([cluster, cluster + np.array([100, 0]), [np.nan, 3]])
    search = NearestNeighbors(radius=1, missing="skip", scale=True).fit(table)
    assert {3, 11} <= set(search.radius_neighbors(table[-1:], return_distance=False)[0])  # in one direction
    transformer = RadiusNeighborsTransformer(radius=1, missing="skip", scale=True)
    clusters = make_pipeline(transformer, DBSCAN(1, min_samples=3, metric="precomputed")).fit_predict(table)
    assert clusters.tolist() == [0] * 8 + [1] * 8 + [-1]
