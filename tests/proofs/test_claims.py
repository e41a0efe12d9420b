"""Invariance, constant columns, the filter, the rule, leakage and votes, with the notes' examples."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unitfree import Classifier, Moments, Neighbours, Scaler, reference
from unitfree.testing import bounds, oracle, strategies

to_fractions = np.vectorize(Fraction, otypes=[object])
TIE_BOUNDARY = 1.5000000002328313, 1.5000000002328315  # between rows 1 and 2, the answer changes here


def find_neighbours(train, queries, k=None, **options):
    return Neighbours.fit(train, **options).nearest(queries, k or len(train)).indices.tolist()


def compute_exact_squares(train, queries, ddof=0):
    variance = ((train - train.sum(axis=0) / len(train)) ** 2).sum(axis=0) / (len(train) - ddof)
    return ((queries[:, None] - train) ** 2 / variance).sum(axis=2)


def test_raw_distance_depends_on_the_unit_and_standardised_distance_does_not():
    train, query = np.array([[1, 100], [2, 130]]), np.array([1.4, 128])
    for unit, raw_answer in ([1, 1], 1), ([1000, 1], 0):
        assert (((train - query) * unit) ** 2).sum(axis=1).argmin() == raw_answer
        assert Scaler.fit(train * unit).squared_distance(query * unit, train * unit).round(4).tolist() == [
            4.1244,
            1.4578,
        ]


@given(strategies.problems(), st.data())
def test_exact_distance_ignores_affine_maps_and_scales_with_ddof(problem, data):
    (row_count, column_count), (train, queries) = problem.train.shape, map(to_fractions, problem)
    a, b = (
        np.array(data.draw(st.lists(numbers, min_size=column_count, max_size=column_count)))
        for numbers in (st.fractions().filter(bool), st.fractions())
    )
    squares = compute_exact_squares(train, queries)
    assert (compute_exact_squares(train * a + b, queries * a + b) == squares).all()
    assert (compute_exact_squares(train, queries, 1) * row_count == squares * (row_count - 1)).all()


@given(strategies.decimal_grids(), st.data())
def test_decimal_grids_keep_their_lists(problem, data):
    factors = np.array(data.draw(strategies.unit_factors(problem.train.shape[1])))
    assert (
        find_neighbours(*problem)
        == find_neighbours(*(part * factors for part in problem))
        == find_neighbours(*problem, ddof=1)
    )


def test_maps_that_mix_columns_or_lose_digits_change_a_neighbour():
    train, query, shear = np.array([[0, 0], [2, 2]]), np.array([0, 3]), [[1, 1], [0, -0.9]]
    assert find_neighbours(train, query) == [1, 0] and find_neighbours(train @ shear, query @ shear) == [0, 1]
    train, query = np.array([[0.0], [1], [1000]]), np.array([0.9])
    assert find_neighbours(train, query, 1) == [1] and find_neighbours(train + 1e16, query + 1e16, 1) == [0]


@given(st.floats(1, 2), st.integers(0, 12), st.integers(-1022, 1022), st.sampled_from([1, -1]))
def test_constant_test_has_no_unit(value, ulp_count, power, sign):
    pair = value + np.array([0, ulp_count]) * np.spacing(value)
    (summary,) = Moments.of(np.tile(pair, 3)[:, None] * sign * 2.0**power).columns
    assert summary.is_constant() == reference.is_constant(pair)


@given(strategies.problems(), st.floats(-1e9, 1e9), st.floats(-1e9, 1e9))
def test_a_constant_column_changes_no_ranking(problem, constant, query_value):
    padded = (
        np.insert(part, 0, value, axis=1)
        for part, value in zip(problem, (constant, query_value), strict=True)
    )
    assert find_neighbours(*padded, constant="drop") == find_neighbours(*problem)


def test_constant_test_depends_on_the_origin_and_can_change_at_its_threshold():
    assert not reference.is_constant([0, 2]) and reference.is_constant([1e16, 1e16 + 2])
    column = np.array([1.125, 1.125 + 2**-50])
    assert reference.is_constant(column) and not reference.is_constant(column * 1.1)
    train = np.column_stack([[0, 2], column])
    assert not Neighbours.fit(train, constant="drop").nearest([0, 1], 1).stable


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 9]),
    st.sampled_from([1, 1e-12, 1e5, 1e11, 1e100]),
    st.integers(1, 9),
)
def test_filter_keeps_every_row_that_the_rule_needs(seed, column_count, step_size, k):
    """Several leaves, many duplicate rows, an outlier, and queries from very near to 1e100 away."""
    random = np.random.default_rng(seed)
    train = 1 + random.integers(0, 7, (330, column_count)) * min(step_size, 0.1)
    train[random.random(330) < 0.85] = train[0]
    train[-1] = random.choice([2, 1e6])
    query, index = train[1] + random.integers(-3, 4, column_count) * step_size / 2, Neighbours.fit(train)
    unique_rows, inverse = np.unique(train, axis=0, return_inverse=True)
    intervals = reference.intervals(unique_rows, query, index.scaler.sigma)
    rows = {row_index: intervals[point_index] for row_index, point_index in enumerate(inverse.ravel())}
    found = index.nearest(query, k)
    assert found.indices.tolist() == reference.nearest(rows, k)
    radius = found.distances[-1]
    inside = [row_index for row_index, row in rows.items() if row.low <= Fraction(radius) ** 2]
    assert sorted(index.within(query, radius).indices) == inside


def test_keeping_only_the_k_nearest_would_be_wrong():
    assert find_neighbours([[-1 - 1e-10], [1]], [0], 1) == [0]


@given(strategies.problems() | strategies.edge_of_tie())
def test_lists_are_prefixes_and_each_choice_is_nearly_the_nearest(problem):
    index, row_count = Neighbours.fit(problem.train), len(problem.train)
    full_lists = index.nearest(problem.queries, row_count).indices
    assert all(
        (index.nearest(problem.queries, k).indices == full_lists[:, :k]).all() for k in range(1, row_count)
    )
    distances = oracle.compute_distances(*problem)
    tolerances = bounds.tie_width(*problem) + bounds.distance_error(problem.train.shape[1]) * distances
    low, high = (np.take_along_axis(distances + sign * tolerances, full_lists, 1) for sign in (-1, 1))
    assert (low <= np.minimum.accumulate(high[:, ::-1], axis=1)[:, ::-1]).all()


def test_the_rule_is_not_invariant_at_the_tie_boundary():
    train, near, far = np.array([[1.0], [2.0]]), 1.25, 1.75
    while (middle := (near + far) / 2) not in (near, far):
        near, far = (middle, far) if find_neighbours(train, [middle], 1) == [0] else (near, middle)
    assert (near, far) == TIE_BOUNDARY
    assert near * 0.7 == far * 0.7  # two inputs with different answers become one
    assert not Neighbours.fit(train).nearest([[near], [far]], 1).stable.any()


def test_smallest_leak():
    train, query = [[0, 0], [2, 2]], [0, 5]
    assert find_neighbours(train, query, 1) == [1]
    assert find_neighbours(train, query, 1, scaler=Scaler.fit([*train, query])) == [0]


@given(strategies.problems(columns=(1, 1)))
def test_one_column_cannot_leak(problem):
    assert find_neighbours(*problem) == find_neighbours(*problem, scaler=Scaler(mu=[0], sigma=[3]))


@given(strategies.problems())
def test_a_result_is_independent_of_the_other_queries(problem):
    index = Neighbours.fit(problem.train)
    batch = index.nearest(problem.queries, 2)
    for query, indices, distances in zip(problem.queries, batch.indices, batch.distances, strict=True):
        single = index.nearest(query, 2)
        assert (single.indices == indices).all() and (single.distances == distances).all()


def test_only_symmetry_lets_a_name_decide():
    def predict(labels, query):
        return Classifier.fit([[0], [10]], labels, k=2).predict([query])

    assert (predict(["a", "b"], 1), predict(["z", "b"], 1)) == ("a", "z")
    assert (predict(["a", "b"], 5), predict(["z", "b"], 5)) == ("a", "b")


def test_ambiguous_weighted_totals_are_resolved_exactly():
    train, labels, query = [[-1], [2], [2]], ["a", "b", "b"], [6.20882e-10]
    model = Classifier.fit(train, labels, 3, "distance")
    assert model.predict(query) == "a"
    assert reference.elect(reference.intervals(train, query, model.scaler.sigma), labels, 3, True) == "a"


def test_a_vote_is_not_invariant_at_the_tie_boundary():
    def predict(query, factor):
        return Classifier.fit([[factor], [2 * factor]], ["a", "b"], k=1).predict([query * factor])

    assert [predict(query, 1) for query in TIE_BOUNDARY] == ["a", "b"]
    assert predict(TIE_BOUNDARY[0], 0.7) == predict(TIE_BOUNDARY[1], 0.7)
