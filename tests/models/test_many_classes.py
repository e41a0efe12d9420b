"""Votes of repeated rows with many classes, where most classes are pruned and queries share results."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import tables

from unitfree import Classifier, Imputer, reference
from unitfree._search.handlers import votes


def make_repeated_rows(seed, class_count, row_count=600):
    """Return one column with a few large points beside small ones, and its labels."""
    rng = np.random.default_rng(seed)
    train = rng.choice([0.0, 2, 4, 9], (row_count, 1), p=[0.5, 0.3, 0.1, 0.1])
    train[:8, 0] = 1, 1, 3, 5, 6, 6, 8, 20
    return train, rng.integers(class_count, size=row_count)


@settings(max_examples=15)
@given(
    st.integers(0, 2**32),
    st.sampled_from([40, 150, 5000]),
    st.sampled_from([1, 3, 70]),
    st.sampled_from(["uniform", "distance"]),
    st.sampled_from([None, "balanced"]),
)
def test_pruning_and_sharing_change_no_bit(seed, class_count, k, weights, class_weight):
    train, labels = make_repeated_rows(seed, class_count)
    queries = np.arange(520)[:, None] % 40 / 4

    def predict_all():
        model = Classifier.fit(train, labels, k, weights, class_weight=class_weight)
        return model.predict(queries), model.predict_proba(queries[:80]), model.predict_others()

    actual = predict_all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(votes, "MAX_UNPRUNED_CLASSES", np.inf)
        patch.setattr(votes, "_MIN_DEDUPLICATED_CLASSES", np.inf)
        for result, expected in zip(actual, predict_all(), strict=True):
            assert np.array_equal(result, expected)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_pruned_predictions_equal_the_reference(weights):
    train, labels = make_repeated_rows(0, 200)
    model, queries = Classifier.fit(train, labels, 3, weights), np.array([[0.0], [1.0], [4.6]])
    cases = [*zip(queries, [None] * 3, model.predict(queries), strict=True)]
    cases += [(train[row], row, model.predict_others()[row]) for row in (0, 3, 9)]
    for query, excluded_row, label in cases:
        intervals = tables.compute_exact_intervals(model.neighbours, train, query, excluded_row=excluded_row)
        assert label == reference.elect(intervals, labels, 3, weights == "distance")


@pytest.mark.parametrize("is_repeated", [False, True])
def test_small_batches_of_equal_queries_keep_a_result_for_each(is_repeated):
    train, labels = make_repeated_rows(1, 5000)
    train = train if is_repeated else np.arange(600.0)[:, None]
    model = Classifier.fit(train, labels, k=1)
    expected = model.predict(np.arange(10.0)[:, None])
    for values in [[0] * 256] * 3 + [[2, 9] * 128, list(range(8)) * 32]:
        assert np.array_equal(model.predict(np.array(values, float)[:, None]), expected[values])


@pytest.mark.slow
def test_shards_and_the_imputer_predict_the_same_classes():
    train, labels = make_repeated_rows(2, 300, 1200)
    model, queries = Classifier.fit(train, labels), np.arange(12.0)[:, None]
    sharded = Classifier.fit(da.from_array(train, chunks=(600, 1)), labels)
    assert np.array_equal(sharded.predict_others().compute(), model.predict_others())
    imputer = Imputer.fit(np.column_stack([train, labels]), categorical=[1], importance=[1, 0])
    filled = imputer.transform(np.hstack([queries, queries * np.nan]))
    assert np.array_equal(filled[:, 1], model.predict(queries))


def test_memory_does_not_grow_with_queries_times_classes():
    rng = np.random.default_rng(0)
    train = rng.integers(2, size=(20_000, 2)).astype(float)
    model = Classifier.fit(train, rng.integers(10_000, size=len(train)))
    midpoints = np.column_stack([np.full(1000, 0.5), rng.random(1000) / 4])  # two points vote
    model.predict(midpoints[:99])
    tracemalloc.start()
    model.predict_others(), model.predict(midpoints)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**25
