"""`sample_weight` and `class_weight` multiply a voter's weight, and change neither k nor σ."""

import pickle
from fractions import Fraction

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed
from sklearn import config_context
from sklearn.model_selection import cross_val_predict

from unitfree import Classifier, Regressor, reference, sklearn
from unitfree._neighbours import get_backend

CASES = mixed.make_case_strategy() | mixed.make_case_strategy((40, 600), ("dummy", "few categories"))
WEIGHTS, SEEDS = st.sampled_from(["uniform", "distance"]), st.integers(0, 99)
TRAIN, LABELS = [[0], [1], [2], [3], [9]], list("aabbb")


def draw_row_weights(case, seed):
    row_weights = np.random.default_rng(seed).choice([0, 0.1, 0.2, 0.3, 1, 7], len(case.train))
    row_weights[:6] += 0.1
    return row_weights


@given(CASES, st.integers(1, 5), WEIGHTS, SEEDS)
def test_weighted_votes_equal_the_reference(case, k, weights, seed):
    row_weights, last = draw_row_weights(case, seed), len(case.train) - 1
    model = Classifier.fit(case.train, case.labels, k, weights, sample_weight=row_weights, **case.options)
    for query, excluded_row, actual in (
        (case.queries[0], None, model.predict(case.queries)[0]),
        (case.train[last], last, model.predict_others()[last]),
    ):
        rows = {i: row for i, row in case.compute_intervals(query, excluded_row).items() if row_weights[i]}
        arguments = weights == "distance", case.metric, case.count_classes(excluded_row), row_weights.tolist()
        assert actual == reference.elect(rows, case.labels, k, *arguments)


@given(CASES, st.integers(1, 5), SEEDS)
def test_a_weighted_mean_of_the_voters_is_correctly_rounded(case, k, seed):
    row_weights, values = draw_row_weights(case, seed), case.labels / 7
    model = Regressor.fit(case.train, values, k, sample_weight=row_weights, **case.options)
    voters = model.voters(case.queries)
    for rows, fractions, actual in zip(
        voters.indices, voters.weights, model.predict(case.queries), strict=True
    ):
        assert len(rows) >= k and row_weights[rows].all()
        assert actual == reference.mean(values[rows].tolist(), row_weights[rows].tolist())
        np.testing.assert_allclose(
            fractions, row_weights[rows] / float(sum(map(Fraction, row_weights[rows])))
        )


@given(CASES, WEIGHTS, SEEDS)
def test_row_order_changes_no_bit(case, weights, seed):
    row_weights, order = (
        draw_row_weights(case, seed),
        np.random.default_rng(seed).permutation(len(case.train)),
    )
    before, after = (
        Classifier.fit(
            case.train[rows],
            case.labels[rows],
            3,
            weights,
            sample_weight=row_weights[rows],
            class_weight="balanced",
            **case.options,
        ).predict_proba_others()
        for rows in (slice(None), order)
    )
    assert np.array_equal(before[order], after)


@pytest.mark.parametrize("factor", [1, 10, 2.54, 1e-300, 1e300])
def test_the_unit_of_the_weights_does_not_break_a_tie(factor):
    model = Classifier.fit(TRAIN[:3], list("aab"), 3, sample_weight=np.array([0.1, 0.2, 0.3]) * factor)
    assert model.predict([[0], [2]]).tolist() == ["a", "b"]


def test_weights_change_neither_k_nor_sigma():
    model = Classifier.fit(TRAIN, LABELS, 3, sample_weight=[1, 0, 5, 1, 1], class_weight={"a": 2})
    assert model.scaler == Classifier.fit(TRAIN, LABELS).scaler
    assert model.voters([1]).indices.tolist() == [0, 2, 3]
    assert model.predict_proba([1]).tolist() == [0.25, 0.75]
    assert pickle.loads(pickle.dumps(model)).predict_proba([1]).tolist() == [0.25, 0.75]
    assert Classifier.fit(TRAIN, LABELS, class_weight="balanced").predict_proba(
        [1]
    ).tolist() == pytest.approx([0.5, 0.5])


def test_shards_take_weights_from_memory_and_from_a_shuffled_frame():
    case = mixed.make_case(2, 200, ["grid", "dummy"], "euclidean", 0)
    row_weights, options = draw_row_weights(case, 0), {"class_weight": {0: 3}}
    expected = Classifier.fit(case.train, case.labels, sample_weight=row_weights, **options).predict_proba(
        case.train
    )
    frame = pd.DataFrame(case.train, columns=["a", "b"]).assign(y=case.labels, w=row_weights)
    shuffled = dd.from_pandas(frame, 3).shuffle("a")
    for train, labels, sample_weight in (
        (da.from_array(case.train, chunks=(70, -1)), case.labels, row_weights),
        (shuffled[["a", "b"]], shuffled.y, shuffled.w),
    ):
        model = Classifier.fit(train, labels, sample_weight=sample_weight, **options)
        assert np.array_equal(model.predict_proba(case.train), expected)


@pytest.mark.parametrize("weights", ["uniform", np.ones_like])
def test_the_estimators_take_both_weights(weights):
    estimator = sklearn.KNeighborsClassifier(3, weights=weights, class_weight={"a": 2})
    assert estimator.fit(TRAIN, LABELS, sample_weight=[1, 0, 5, 1, 1]).predict_proba([[1]]).tolist() == [
        [0.25, 0.75]
    ]
    with config_context(enable_metadata_routing=True):
        regressor = sklearn.KNeighborsRegressor(1, weights=weights).set_fit_request(sample_weight=True)
        parameters = {"sample_weight": [1, 0, 1, 1, 1]}
        assert cross_val_predict(regressor, TRAIN, [0, 1, 2, 3, 4], cv=5, params=parameters)[0] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1, 1, -1, 1, 1]}, "sample_weight, row 2: the weight is -1"),
        ({"sample_weight": [0] * 5}, "sample_weight is zero for every training row"),
        ({"sample_weight": [1, 1]}, "each of the 5 rows"),
        ({"class_weight": {"a": -1}}, r"class_weight\['a'\] must be a finite number >= 0"),
        ({"class_weight": {"A": 2}}, "class_weight names 'A'"),
        ({"class_weight": "even"}, "class_weight must be 'balanced' or a mapping"),
        ({"class_weight": {"b": 0}, "sample_weight": [0, 0, 1, 1, 1]}, "every training row with weight zero"),
        ({"unmatched": "drop"}, "unmatched must be"),
    ],
)
def test_invalid_weights_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Classifier.fit(TRAIN, LABELS, **options)


@pytest.mark.parametrize("constraints", [None, {0: 1.5}])
@pytest.mark.parametrize("distinct_count", [1200, 20])
def test_weights_of_zero_reuse_the_tree_and_give_the_votes_of_a_new_index(distinct_count, constraints):
    rng = np.random.default_rng(0)
    points, row_points = rng.normal(size=(distinct_count, 3)), rng.permutation(1200) % distinct_count
    train, row_weights = points[row_points], rng.integers(3, size=distinct_count)[row_points]
    options = {"sample_weight": row_weights, "constraints": constraints, "unmatched": "missing"}
    model = Regressor.fit(train, rng.normal(size=1200), **options)
    assert model._backend.index.tree is get_backend(model.neighbours).index.tree
    rebuilt = pickle.loads(pickle.dumps(model._backend))
    assert model.predict_others().tolist() == rebuilt.run_leave_one_out(model._prediction_handler).tolist()
    assert row_weights[np.concatenate(model.voters(points).indices)].all()
