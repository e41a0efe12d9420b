"""`metric="mahalanobis"` equals the reference on every route, and depends on nothing but the data."""

import pickle
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples.tables import RESOLUTIONS, make_table, make_table_strategy
from saving.loaders import reload_via_memory_map, reload_via_skops
from scipy.spatial.distance import cdist
from shards.assertions import assert_identical
from sklearn import datasets, neighbors

import unitfree.sklearn
from unitfree import Classifier, Imputer, Neighbours, Regressor, Scaler, reference
from unitfree._index.whitening import whiten_rows
from unitfree._metrics.exact import compute_exact_interval
from unitfree._metrics.intervals import bound_relative_error, compute_intervals, make_pairs
from unitfree._metrics.mahalanobis import bound_condition_number
from unitfree._metrics.space import make_zero_perturbation
from unitfree._neighbours import get_backend

METRIC = {"metric": "mahalanobis"}
DISTRIBUTIONS = ["gaussian", "decimal grid", "binary", "large offset", "float32 grid", "huge", "tiny"]
DISTRIBUTIONS += ["near overflow", "subnormal", "many binades"]
fewer_examples = settings(max_examples=settings.default.max_examples // 6)


def make_correlated_table(arguments, independence):
    """Return a table whose last column is the first, plus `independence` times a column like it."""
    table = make_table(*arguments)
    if table.shape[1] > 1 and independence < 1:
        table[:, -1] = table[:, 0] * (1 - independence) + table[:, -1] * independence
    return table


def make_correlated_strategy(row_counts, column_counts):
    tables = make_table_strategy(DISTRIBUTIONS, row_counts, column_counts)
    return st.builds(make_correlated_table, tables, st.sampled_from([1, 0.25, 2.0**-8]))


def make_queries(train):
    """Return a copy of a row, a row's adjacent floats, a midpoint, and a row that breaks the correlations."""
    first, second = train[:2].astype(float)
    return np.array([first, np.nextafter(second, 0), first / 2 + second / 2, [*first[:-1], second[-1]]])


def compute_reference_intervals(train, queries):
    rows, columns = train.tolist(), train.T.tolist()
    resolution = [RESOLUTIONS.get(train.dtype.name, reference.FLOAT64_RESOLUTION)] * len(columns)
    fitted = [*map(reference.standard_deviation, columns)], resolution, reference.compute_whitening(rows)
    return [
        {index: reference.compute_mahalanobis_interval(query, row, *fitted) for index, row in enumerate(rows)}
        for query in queries.tolist()
    ]


def measure_all_pairs(train, query, space):
    pairs = make_pairs(np.zeros(len(train)), np.arange(len(train)))
    return compute_intervals(train, query[None].copy(), pairs, space, make_zero_perturbation(len(query)))


@fewer_examples
@given(make_correlated_strategy([30], [1, 2, 3, 5]), st.integers(1, 6))
def test_every_handler_equals_the_reference(train, k):
    queries, labels = make_queries(train), np.arange(len(train)) % 3
    classifier = Classifier.fit(train, labels, k, "distance", **METRIC)
    index, means = classifier.neighbours, Regressor.fit(train, labels, k, **METRIC).predict(queries)
    found, voters, classes = (
        index.nearest(queries, k),
        classifier.voters(queries),
        classifier.predict(queries),
    )
    within = index.within(queries.tolist(), found.distances[:, -1])
    assert_identical(index.nearest(queries.tolist(), k), found)  # a list does not take the small-batch path
    assert not (found.stable.any() or within.stable.any() or voters.stable.any())
    expected = compute_reference_intervals(train, queries)
    for query, rows in enumerate(expected):
        assert found.indices[query].tolist() == reference.nearest(rows, k)
        squares = [sum(rows[row]) / 2 for row in found.indices[query]]
        assert_allclose(found.distances[query], [*map(reference.rounded_root, squares)], rtol=1e-11)
        assert within.indices[query].tolist() == reference.within(rows, found.distances[query, -1])
        assert sorted(voters.indices[query]) == reference.voters(rows, k)
        assert classes[query] == reference.elect(rows, labels, k, weighted=True)
        assert means[query] == reference.mean(labels[reference.voters(rows, k)].tolist())
    del expected[0][0]
    assert index.nearest_others(k).indices[0].tolist() == reference.nearest(expected[0], k)


@fewer_examples
@given(make_correlated_strategy([24], [1, 2, 5, 9]))
def test_float_intervals_and_whitened_coordinates_enclose_the_exact_ones(train):
    backend, queries = get_backend(Neighbours.fit(train, **METRIC)), make_queries(train)
    space, whitening = backend.config.space, backend.index.whitening
    absolute_error = backend.config.get_tolerance(
        space.resolutions, False, False
    ).pruning_bound.absolute_error
    relative_error = bound_relative_error(train.shape[1]) * bound_condition_number(space.metric) / 2
    coordinates = whiten_rows(train, whitening)
    for query, rows in zip(queries, compute_reference_intervals(train, queries), strict=True):
        actual = measure_all_pairs(train, query, space)
        distances = np.linalg.norm(coordinates - whiten_rows(query[None], whitening), axis=1)
        for row, (low, high) in rows.items():
            assert compute_exact_interval(query, train[row], space) == (low, high)
            if actual.rounding_errors[row] < np.inf:  # as it is unless |q| + |x| overflows
                assert abs(Fraction(actual.lower_bounds[row]) - low) <= actual.rounding_errors[row]
                assert abs(Fraction(actual.upper_bounds[row]) - high) <= actual.rounding_errors[row]
            distance = reference.rounded_root((low + high) / 2)
            assert abs(distances[row] - distance) <= absolute_error / 2 + relative_error * distance


def make_microscopic_cluster():
    """Return rows whose differences are lost in their whitened coordinates, because of ten distant rows."""
    rng = np.random.default_rng(0)
    return np.vstack([rng.normal(size=(600, 3)) * 1e-15, rng.normal(size=(10, 3)) + 3])


def make_coarse_cluster():
    """Return float32 rows whose input errors make rows at different distances tie."""
    return make_correlated_table(("gaussian", 900, 2), 0.25).astype(np.float32) + 3000


@pytest.mark.parametrize(
    "train",
    [
        make_correlated_table(("decimal grid", 1500, 4), 0.25),
        make_correlated_table(("large offset", 900, 2), 2.0**-8),
        make_correlated_table(("gaussian", 300, 33), 2.0**-8),
        make_microscopic_cluster(),
        make_coarse_cluster(),
    ],
    ids=["grid", "large offset", "int8 filter", "microscopic cluster", "coarse cluster"],
)
def test_the_tree_and_filter_lose_no_row(train):
    index, queries = Neighbours.fit(train, **METRIC), train[:60].astype(float)
    found, space = index.nearest(queries, 20), get_backend(index).config.space
    within = index.within(queries, found.distances[:, -1])
    for position, query in enumerate(queries):
        distances = measure_all_pairs(train, query, space).distances
        near = np.flatnonzero(distances <= 1.01 * np.sort(distances)[19]).tolist()
        rows = {row: reference.Interval(*compute_exact_interval(query, train[row], space)) for row in near}
        assert found.indices[position].tolist() == reference.nearest(rows, 20)
        assert within.indices[position].tolist() == reference.within(rows, found.distances[position, -1])


@pytest.mark.parametrize("factor", [1e-250, 1e8, 1e11, 1e120, 1e300])
def test_extreme_distances_equal_the_reference(factor):
    train = make_correlated_table(("gaussian", 200, 2), 2.0**-8)
    train[:150] *= min(factor, 1)
    query, values = np.array([[factor, factor]]), np.arange(200.0)
    [rows], model = compute_reference_intervals(train, query), Regressor.fit(train, values, 3, **METRIC)
    found = model.neighbours.nearest(query[0], 3)
    assert found.indices.tolist() == reference.nearest(rows, 3)
    assert_allclose(found.distances[0], reference.rounded_root(sum(rows[found.indices[0]]) / 2), rtol=1e-11)
    assert model.predict(query[0]) == reference.mean(values[reference.voters(rows, 3)].tolist())


def test_a_far_query_finds_the_row_that_breaks_the_correlation():
    """All rows would tie under the Euclidean metric, but whitening puts the last row 140 σ from the rest."""
    train = np.linspace([-1.7, -1.7], [1.7, 1.7], 20_000)
    train[-1] = 0, 0.2
    assert Neighbours.fit(train, **METRIC).nearest([3.2e10, 3.2045e10], 3).indices.tolist() == [19_999, 0, 1]


def test_a_query_whose_whitened_coordinates_overflow_is_refused():
    index = Neighbours.fit(make_table("gaussian", 300, 2) * 1e-3, **METRIC)
    with pytest.raises(ValueError, match="too large for float64"):
        index.nearest([1e308, -1e308])


@fewer_examples
@given(make_correlated_strategy([40, 700], [2, 6]), st.integers(0, 2**16))
def test_row_order_container_and_powers_of_two_change_no_bit(train, seed):
    rng, queries, values = np.random.default_rng(seed), make_queries(train), np.arange(len(train)) % 7
    expected = Regressor.fit(train, values, weights="distance", **METRIC).predict(queries)
    order = rng.permutation(len(train))
    factors = np.ldexp(1.0, rng.integers(-9, 9, train.shape[1]) * (1e-200 < abs(train).max() < 1e200))
    for table in np.asfortranarray(train[order]), pl.DataFrame(train[order], orient="row"):
        actual = Regressor.fit(table, values[order], weights="distance", **METRIC).predict(queries)
        assert_array_equal(actual, expected)
    converted = Regressor.fit((train * factors).astype(train.dtype), values, weights="distance", **METRIC)
    assert_array_equal(converted.predict(queries * factors), expected)


def test_the_thread_count_changes_no_bit(monkeypatch):
    train, results = make_correlated_table(("many binades", 30_000, 8), 0.25), []
    for thread_count in "1", "3":
        monkeypatch.setenv("UNITFREE_THREADS", thread_count)
        results.append(Neighbours.fit(train, **METRIC).nearest(train[:300] * 0.99))
    assert_identical(*results)


@fewer_examples
@given(st.sampled_from(["iris", "wine", "linnerud", "breast_cancer"]), st.integers(0, 2**16))
def test_lists_on_real_grids_survive_a_change_of_unit(name, seed):
    train, rng = getattr(datasets, f"load_{name}")().data, np.random.default_rng(seed)
    factors = 10 ** rng.uniform(-6, 6, train.shape[1])
    converted = (train + rng.integers(0, 300, train.shape[1]) * train.std(axis=0)) * factors
    expected, actual = (Neighbours.fit(table, **METRIC).nearest_others(10) for table in (train, converted))
    assert_array_equal(actual.indices, expected.indices)
    assert_allclose(actual.distances, expected.distances, rtol=1e-9)


@given(st.integers(0, 2**16))
def test_ties_that_depend_on_the_matrix_survive_a_change_of_unit_at_the_limit_of_dependence(seed):
    """The table is a linear image of a square grid, so each inner row has four equally near rows."""
    a, b = np.indices((6, 6)).reshape(2, -1)
    train, factors = np.column_stack([a, 1000 * a + b]) / 10, np.random.default_rng(seed).uniform(0.1, 10, 2)
    found = Neighbours.fit(train * factors, **METRIC).nearest_others(4)
    assert found.indices[[7, 14, 28]].tolist() == [[1, 6, 8, 13], [8, 13, 15, 20], [22, 27, 29, 34]]


@pytest.mark.parametrize("chunk_sizes", [(150,), (1, 0, 60, 89)])
def test_shards_change_no_bit(chunk_sizes):
    train, labels = datasets.load_iris(return_X_y=True)
    tables = train, da.from_array(train, (chunk_sizes, 4))
    local, sharded = (Classifier.fit(table, labels, ranked=[1], **METRIC) for table in tables)
    assert_identical(sharded.neighbours.nearest_others(), local.neighbours.nearest_others())
    assert_identical(sharded.neighbours.within(train + 0.05, 1), local.neighbours.within(train + 0.05, 1))
    assert_identical(sharded.predict_proba(train + 0.05), local.predict_proba(train + 0.05))


def make_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"height": rng.normal(170, 9, 600).round(), "smoker": rng.random(600) < 0.3})
    return frame.assign(
        mass=(frame.height / 2 + rng.normal(0, 5, 600)).round(1),
        grade=pd.Categorical.from_codes(rng.integers(0, 3, 600), ["low", "middle", "high"], ordered=True),
        visit=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 600), "D"),
        city=pd.Categorical(rng.choice(["Lille", "Metz"], 600)),
    )


def compute_frame_distances(frame):
    days = (frame.visit - frame.visit.min()).dt.days
    numbers = frame.assign(grade=frame.grade.cat.codes, visit=days).drop(columns="city").to_numpy(float)
    return cdist(numbers, numbers, "mahalanobis", VI=np.linalg.inv(np.cov(numbers.T, ddof=0)))


@pytest.mark.parametrize(
    "reload", [lambda value, _: pickle.loads(pickle.dumps(value)), reload_via_memory_map]
)
def test_booleans_ordinals_and_times_are_numbers_and_survive_saving(reload, tmp_path):
    frame = make_frame()
    index = Neighbours.fit(frame, importance={"city": 0}, **METRIC)
    found = index.nearest(frame)
    assert_allclose(found.distances, np.sort(compute_frame_distances(frame))[:, :5], rtol=1e-10)
    assert_array_equal(reload(index, tmp_path / "index").nearest(frame).distances, found.distances)


def test_constraints_select_rows_and_leave_the_correlations_to_all_rows():
    frame = make_frame()
    found = Neighbours.fit(frame, constraints={"city": "equal"}, **METRIC).nearest(frame)
    codes = frame.city.cat.codes.to_numpy()
    distances = np.where(codes == codes[:, None], compute_frame_distances(frame), np.inf)
    assert_allclose(found.distances, np.sort(distances)[:, :5], rtol=1e-10)


def test_pairs_and_terms_agree_with_the_textbook_formula():
    train = datasets.load_wine().data
    index, inverse = Neighbours.fit(train, ddof=1, **METRIC), np.linalg.inv(np.cov(train.T))
    pairs, distances = index.find_pairs(2.5), cdist(train, train, "mahalanobis", VI=inverse)
    assert_allclose(np.sort(pairs.distances), np.sort(distances[np.triu(distances <= 2.5, 1)]), rtol=1e-10)
    terms, differences = index.explain_distances(train[0], [0, 5, 99]), train[0] - train[[0, 5, 99]]
    assert_allclose(np.column_stack([*terms.values()]), differences @ inverse * differences, atol=1e-10)


def test_the_estimators_agree_with_scikit_learn(tmp_path):
    train, labels = datasets.load_wine(return_X_y=True)
    train = np.column_stack([train, labels == 1])  # scale="auto" would divide this column by its range
    parameters, queries = {"V": np.cov(train.T, ddof=0)}, train * 1.01
    expected = neighbors.KNeighborsClassifier(metric_params=parameters, algorithm="ball_tree", **METRIC)
    actual = reload_via_skops(unitfree.sklearn.KNeighborsClassifier(**METRIC).fit(train, labels), tmp_path)
    assert_allclose(actual.kneighbors(queries), expected.fit(train, labels).kneighbors(queries), rtol=1e-9)
    assert actual.effective_metric_ == "mahalanobis"
    for name in "V", "VI":
        with pytest.raises(ValueError, match="must not hold V or VI"):
            actual.set_params(metric_params={name: np.eye(14)}).fit(train, labels)


def make_numeric_frame():
    return pd.DataFrame(make_table("gaussian", 50, 3), columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (
            {"d": lambda f: f.a + f.c},
            {},
            "column 'd' is a linear function of column 'a', column 'c', exactly",
        ),
        ({"d": lambda f: f.b * 1.8 + 32}, {}, "column 'd' is a linear function of column 'b', exactly"),
        (
            {"d": lambda f: f.c.round(3)},
            {"importance": {"a": 0}},
            "'d' is a linear function of column 'c', e",
        ),
        ({"d": lambda f: f.a > 0, "e": lambda f: f.a <= 0}, {}, "'e' is a linear function of column 'd', e"),
        ({"d": 1.0}, {}, "'d'.*constant"),
        ({"d": ["x", "y"] * 25}, {"categorical": ["d"]}, "only numbers, but column 'd' holds categories"),
        ({"b": lambda f: f.b.mask(f.index == 7)}, {}, "row 7, column 'b'.*needs complete rows"),
        ({}, {"missing": "skip"}, "needs complete rows"),
        ({}, {"importance": {"b": 2}}, "importance must be 0 or 1.*got 2.0 for column 'b'"),
        ({}, {"scale": ["a", "c"]}, "leaves out column 'b'"),
        ({}, {"scale": False}, "leaves out column 'a'"),
        ({}, {"scaler": Scaler.fit(make_numeric_frame())}, "scaler must be None"),
    ],
)
def test_an_invalid_fit_is_refused_with_its_cause(columns, options, message):
    with pytest.raises(ValueError, match=message):
        Neighbours.fit(make_numeric_frame().assign(**columns), **options, **METRIC)


def test_other_invalid_input_is_refused_with_its_cause():
    frame = make_numeric_frame()
    with pytest.raises(ValueError, match="more rows than columns, got 3 rows and 3 columns"):
        Neighbours.fit(frame[:3], **METRIC)
    with pytest.raises(ValueError, match="at most 2048 columns, got 2049"):
        Neighbours.fit(make_table("gaussian", 2, 2049), **METRIC)
    with pytest.raises(ValueError, match=r"row 0, column 1.*needs complete rows"):
        Neighbours.fit(frame.to_numpy(), **METRIC).nearest(np.array([[0, np.nan, 0]]))
    with pytest.raises(ValueError, match="imputer"):
        Imputer.fit(frame, **METRIC)


@pytest.mark.parametrize("constant", ["drop", "zero"])
def test_a_constant_column_can_be_left_out(constant):
    frame = make_numeric_frame()
    actual = Neighbours.fit(frame.assign(b=1.0), constant=constant, **METRIC).nearest_others()
    assert_array_equal(
        actual.distances, Neighbours.fit(frame[["a", "c"]], **METRIC).nearest_others().distances
    )
