"""Candidate generation in NumPy: its bounds hold, and it gives the bits of the tree."""

import math
import pickle
from fractions import Fraction
from itertools import count, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runtime.cold import FEWER_EXAMPLES, assert_cold_paths_give_same_bits, force_cold_paths
from samples import mixed, tables

from unitfree import Classifier, Imputer, Neighbours, Regressor, Scaler, reference
from unitfree._index import deferral, exhaustive_scan
from unitfree._metrics.exact import compute_exact_interval
from unitfree._metrics.intervals import bound_relative_error
from unitfree._metrics.minkowski import METRICS
from unitfree._metrics.space import make_metric_space
from unitfree._neighbours import get_backend
from unitfree.testing import strategies


@st.composite
def draw_pairs(draw):
    """Return queries, points and a space. Each column has its own magnitude, offset and divisor."""
    rng, column_count = np.random.default_rng(draw(st.integers(0, 2**16))), draw(st.integers(1, 6))
    numeric_count, allow_missing = draw(st.integers(0, column_count)), draw(st.booleans())
    exponents = rng.choice([0, 0, 0, -1070, -500, 500, 1022], column_count)
    offsets = rng.choice([-1.0, 1.0], (9, column_count))
    table = np.ldexp(offsets + rng.uniform(-1, 1, offsets.shape) * 10.0 ** rng.integers(-9, 1), exponents)
    table *= 1.5
    table[:, numeric_count:] = rng.choice([0, 1, 32, 33], (9, column_count - numeric_count))
    exponents[numeric_count:] = 0
    table[rng.random(table.shape) < 0.2 * allow_missing] = np.nan
    exponents += rng.choice([0, 0, 0, 0, -600, -41, -20, 70, 600], column_count)
    divisors = np.ldexp(rng.uniform(1, 2, column_count), exponents.clip(-1070, 1022))
    metric = METRICS[draw(st.sampled_from(["euclidean", *METRICS]))]
    return (
        table[:3],
        table[3:],
        make_metric_space(metric, divisors, np.zeros(column_count), numeric_count, allow_missing),
    )


@given(draw_pairs())
def test_products_and_surrogates_enclose_the_exact_surrogate(pairs):
    queries, points, space = pairs
    with np.errstate(all="ignore"):
        measured = exhaustive_scan.compute_surrogates(queries.T[:, :, None], points.T[:, None], space)
        products = np.zeros(measured.shape)
        if space.metric is METRICS["euclidean"]:
            products = np.matmul(*exhaustive_scan.compute_product_factors(queries.T, points.T, space))
    for i, j in product(range(len(queries)), range(len(points))):
        exact = sum(compute_exact_interval(queries[i], points[j], space)) / 2
        error = exact * Fraction(bound_relative_error(points.shape[1])) / 2 + Fraction(1, 2**1070)
        assert float(products[i, j]) <= exact + Fraction(exhaustive_scan.PRODUCT_UNDERFLOW_ERROR)
        assert float(measured[i, j]) >= exact - error
        assert min(float(measured[i, j]), 2.0**1023) <= exact + error


def search_index(index, queries, k):
    found = index.nearest(queries, k)
    within = index.within(queries, np.nan_to_num(found.distances[:, -1]))
    return [found.indices, found.distances, found.stable, *within.indices, *within.distances, within.stable]


@FEWER_EXAMPLES
@given(
    st.builds(
        mixed.make_case,
        st.integers(0, 2**16),
        st.sampled_from([7, 40, 600, 2500]),
        st.lists(st.sampled_from(list(mixed.COLUMN_DISTRIBUTIONS)), min_size=1, max_size=5),
        st.sampled_from(["euclidean", *mixed.METRICS]),
        st.sampled_from([0, 0.3]),
        st.sampled_from(["f8", "f8", "f4"]),
        st.sampled_from([1, 9, 70]),
    ),
    st.sampled_from([1, 3, 6]),
)
def test_mixed_tables_give_the_bits_of_compiled_code(case, k):
    def compute_results():
        options, queries = case.options | {"k": k}, case.queries
        classifier = Classifier.fit(case.train, case.labels, weights="distance", **options)
        index, voters = classifier.neighbours, classifier.voters(queries)
        results = [*search_index(index, queries, k), *voters.indices, voters.stable]
        results += (
            classifier.predict_proba(queries),
            Regressor.fit(case.train, case.labels / 7, **options).predict(queries),
        )
        if case.allow_missing:
            results.append(Imputer.fit(case.train, **options).transform(queries))
        if len(case.train) <= 600:
            results += *vars(index.nearest_others(k)).values(), classifier.predict_proba_others()
            results += vars(index.find_pairs(0.01)).values()
        return results

    assert_cold_paths_give_same_bits(compute_results, "find_candidates", "_fill_wide_intervals")


@FEWER_EXAMPLES
@given(strategies.full_range() | strategies.edge_of_tie() | strategies.float32_problems())
def test_the_float_range_gives_the_bits_of_compiled_code(problem):
    queries = np.repeat(problem.queries, 4, axis=0)  # enough for the matrix product
    sigma = [reference.standard_deviation(column) or math.ulp(0.0) for column in problem.train.T.tolist()]

    def compute_results():
        index = Neighbours.fit(problem.train, scaler=Scaler(np.zeros(len(sigma)), sigma))
        try:
            return search_index(index, queries, 2)
        except ValueError as error:  # a distance is out of range
            return [np.array(str(error))]

    assert_cold_paths_give_same_bits(compute_results, "find_candidates")


@pytest.mark.parametrize("distribution", tables.DISTRIBUTIONS)
def test_near_and_far_queries_give_the_bits_of_compiled_code(distribution):
    train, queries = np.split(tables.make_table(distribution, 1512, 3), [1500])
    queries = np.vstack([queries, train[:4], train[:2] * 1e5 + 1, train[:2] * 1e11 + 1])

    def compute_results():
        index = Neighbours.fit(train)
        return [get_backend(index).index.points, *vars(index.nearest(queries, 7)).values()]

    assert_cold_paths_give_same_bits(compute_results, "find_candidates", "_split_nodes_in_numpy")


@pytest.mark.parametrize("row_count", [400, 20_000])
def test_an_incomplete_query_with_many_copies_is_stable_in_the_scan_and_the_tree(row_count):
    rng = np.random.default_rng(0)
    train = np.column_stack([rng.integers(1, 3, row_count), rng.normal(size=row_count)])

    def compute_results():
        index, queries = Neighbours.fit(train, missing="skip"), [[1, np.nan]]
        assert index.nearest(queries).stable.all()
        assert index.within(queries, 0).stable.all()
        return search_index(index, queries, 5)

    assert_cold_paths_give_same_bits(compute_results, "find_candidates")


@pytest.mark.parametrize("copy_count", range(90, 140, 8))
def test_a_nearly_full_reservoir_has_one_certificate_on_every_path(copy_count):
    """`copy_count` rows are within the margins of the query, and the third call is a small batch."""
    near = np.column_stack([np.ones(copy_count), np.arange(copy_count) * 1e-17])
    train = np.vstack([near, np.random.default_rng(0).normal(size=(300, 2))])

    def compute_results():
        index = Neighbours.fit(train)
        return [index.within(train[:1], 0).stable for _ in range(3)]

    assert_cold_paths_give_same_bits(compute_results, "find_candidates")


@pytest.mark.parametrize("passed_checks", [0, 1, 2])
@pytest.mark.parametrize("distribution", ["gaussian", "few distinct rows"])
def test_an_index_is_encoded_once_the_budget_is_spent(monkeypatch, distribution, passed_checks):
    """The budget runs out before the search, or between two blocks of its queries."""
    train, queries = np.split(tables.make_table(distribution, 3200, 3), [3000])
    values = np.arange(3000.0)
    expected = Regressor.fit(train, values).predict(queries)
    with force_cold_paths():
        model = Regressor.fit(train, values)
        model.predict(queries[:5])  # aggregates the targets in the deferred index's order
    index, checks = get_backend(model.neighbours).index, count()
    assert deferral.is_deferred(index)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(queries), expected)
    train[:] = 0  # the index must not depend on the caller's array
    monkeypatch.setattr(deferral, "_fits_budget", lambda _: next(checks) < passed_checks)
    assert np.array_equal(model.predict(queries), expected)
    assert not deferral.is_deferred(index)
    assert model.predict(queries[0]) == expected[0]


@pytest.mark.slow
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_deferred_pca_index_gives_the_same_bits_before_and_after_encoding(has_gaps):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2**14 + 20, 6)) @ rng.normal(size=(6, 64))
    table[::97, 3] = np.nan if has_gaps else 0.0
    (train, queries), values = np.split(table, [2**14]), rng.normal(size=2**14)
    expected = Regressor.fit(train, values, missing="skip").predict(queries)
    with force_cold_paths():
        model = Regressor.fit(train, values, missing="skip")
        assert np.array_equal(model.predict(queries), expected)
    index = get_backend(model.neighbours).index
    assert deferral.is_deferred(index)
    assert index.pca_basis is not None
    assert np.array_equal(model.predict(queries), expected)
    assert not deferral.is_deferred(index)
