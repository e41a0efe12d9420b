"""Predictions and voter lists on mixed-type tables, under every option."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed

from unitfree import Classifier, Regressor, reference
from unitfree._metrics import intervals
from unitfree._runtime import memory
from unitfree._search import batch
from unitfree._search.handlers import lists

WEIGHTS = st.sampled_from(["uniform", "distance"])
TIED_CASES = mixed.make_case_strategy(
    row_counts=(7, 40, 90), distributions=("dummy", "few categories", "grid")
)


@given(mixed.make_case_strategy() | TIED_CASES, st.integers(1, 5), WEIGHTS)
def test_classes_and_voters_equal_the_reference(case, k, weights):
    model = Classifier.fit(case.train, case.labels, k, weights, **case.options)
    voters, last_row = model.voters(case.queries), len(case.train) - 1
    for i, label in enumerate(model.predict(case.queries[:2])):
        intervals = case.compute_intervals(case.queries[i])
        assert voters.indices[i].tolist() == list(
            reference.ranking(
                {row_index: intervals[row_index] for row_index in reference.voters(intervals, k)}
            )
        )
        assert label == reference.elect(
            intervals, case.labels, k, weights == "distance", case.metric, case.count_classes()
        )
    intervals, class_sizes = (
        case.compute_intervals(case.train[last_row], last_row),
        case.count_classes(last_row),
    )
    assert model.predict_others()[last_row] == reference.elect(
        intervals, case.labels, k, weights == "distance", case.metric, class_sizes
    )


@given(mixed.make_case_strategy() | TIED_CASES, st.integers(1, 5), WEIGHTS)
def test_the_voters_and_their_weights_reproduce_every_prediction(case, k, weights):
    classifier = Classifier.fit(case.train, case.labels, k, weights, **case.options)
    regressor = Regressor.fit(case.train, case.labels / 7, k, weights, **case.options)
    voters = classifier.voters(case.queries)
    for i, (indices, fractions) in enumerate(zip(voters.indices, voters.weights, strict=True)):
        votes = np.bincount(case.labels[indices], fractions, 3)[classifier.classes]
        # Class scores that could be equal get equal probabilities, and may differ by the 0.4% cap.
        tolerance = 1e-12 if weights == "uniform" else 0.004
        np.testing.assert_allclose(classifier.predict_proba(case.queries[i]), votes, atol=tolerance)
        assert regressor.predict(case.queries[i]) == pytest.approx(
            fractions @ case.labels[indices] / 7, rel=1e-12
        )


@given(mixed.make_case_strategy() | TIED_CASES, st.integers(1, 5), st.sampled_from([1000, 2.54, 1 / 3]))
def test_stable_voters_are_invariant_under_unit_conversion(case, k, factor):
    converted = case.convert_units([factor] * case.train.shape[1])
    model, new_model = (
        Classifier.fit(each.train, each.labels, k, **each.options) for each in (case, converted)
    )
    before, after = model.voters(case.queries), new_model.voters(converted.queries)
    assert (model.predict(case.queries) == new_model.predict(converted.queries))[before.stable].all()
    for i in np.flatnonzero(before.stable):
        assert sorted(before.indices[i]) == sorted(after.indices[i])
    for query in case.queries[before.stable][:1]:
        rows = case.compute_intervals(query)
        assert reference.is_class_stable(rows, case.compute_margins(query, rows), case.labels.tolist(), k)


def test_tied_voters_are_stable_except_at_the_tie_boundary():
    model = Classifier.fit([[1.0], [2.0]], ["a", "b"], k=1)
    voters = model.voters([[1.5], [1.5000000002328313], [1.2]])
    assert [indices.tolist() for indices in voters.indices] == [[0, 1], [0, 1], [0]]
    assert voters.stable.tolist() == [True, False, True]
    assert model.voters([1.5]).weights.tolist() == [0.5, 0.5]


@given(TIED_CASES, WEIGHTS, st.integers(0, 99))
def test_row_order_changes_no_bit(case, weights, seed):
    order = np.random.default_rng(seed).permutation(len(case.train))
    shuffled = replace(case, train=case.train[order], labels=case.labels[order])
    for model, scale, method in (Classifier, 1, "predict_proba"), (Regressor, 0.1, "predict"):
        first, second = (
            model.fit(each_case.train, each_case.labels * scale, 3, weights, **each_case.options)
            for each_case in (case, shuffled)
        )
        assert np.array_equal(getattr(first, method)(case.queries), getattr(second, method)(case.queries))
        assert np.array_equal(
            getattr(first, f"{method}_others")()[order], getattr(second, f"{method}_others")()
        )


def test_the_larger_class_wins_a_tie_whatever_its_name():
    for large, small in "az", "za":
        model = Classifier.fit([[0], [2], [9]], [small, large, large], k=1)
        assert model.predict([1]) == model.classes[model.predict_proba([1]).argmax()] == large


def test_an_excluded_row_does_not_count_towards_its_class_size():
    train = [[1], [0], [2], [9]]
    assert Classifier.fit(train, list("aazz"), k=1).predict_others()[0] == "z"
    assert Classifier.fit(train, list("zzaa"), k=1).predict_others()[0] == "a"


VALUES = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1e16, -1e16, 1, 0.1, 5e-324, 0])


@given(st.lists(VALUES, min_size=2, max_size=9), st.sampled_from([1, 40]))
def test_a_uniform_mean_is_correctly_rounded(values, duplicate_count):
    values *= duplicate_count
    model = Regressor.fit(np.zeros((len(values), 1)), values, k=1, scale=False)
    assert model.predict([3]).hex() == reference.mean(values).hex()
    assert model.predict_others()[0].hex() == reference.mean(values[1:]).hex()


@given(st.lists(st.tuples(VALUES, st.integers(-300, 0)), min_size=2, max_size=6))
def test_a_weighted_mean_is_correctly_rounded_for_its_weights(voters):
    values, powers = zip(*voters, strict=True)
    model = Regressor.fit([[2.0**-power] for power in powers], values, len(values), "distance", scale=False)
    weights = [Fraction(2) ** power for power in powers]
    exact = sum(weight * Fraction(value) for weight, value in zip(weights, values, strict=True)) / sum(
        weights
    )
    assert model.predict([0]) == float(exact)


def test_a_mean_has_no_catastrophic_cancellation():
    assert Regressor.fit([[0], [1], [2]], [1e16, -1e16, 1], k=3).predict([1]) == 1 / 3


@pytest.fixture
def entry_counts(monkeypatch):
    """The number of candidates in each batch that is measured."""
    counts, fill_intervals = [], intervals.fill_intervals
    monkeypatch.setattr(
        batch,
        "get_interval_kernel",
        lambda _: lambda *args: counts.append(args[2].offsets[-1]) or fill_intervals(*args),
    )
    return counts


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_duplicate_rows_share_one_candidate_entry(weights, entry_counts):
    train = np.random.default_rng(0).random((20_000, 4)) < 0.05
    Classifier.fit(train, np.arange(20_000) % 3, weights=weights).predict_others()
    assert 20_000 * 0.99 <= sum(entry_counts) <= 20_000 * 5


@pytest.mark.parametrize(
    ("k", "value_count", "max_searched"), [(5000, 5000, 0), (1, 2, 8)], ids=["k", "ties"]
)
def test_voter_lists_too_large_for_memory_are_refused_early(
    k, value_count, max_searched, entry_counts, monkeypatch
):
    """A large k needs no search, and ties need only a sample of the queries."""
    for module in memory, lists:
        monkeypatch.setattr(module, "get_max_result_bytes", lambda: 2**24)
    train = np.arange(5000.0)[:, None] % value_count
    model = Regressor.fit(train, np.arange(5000), k)
    with pytest.raises(MemoryError, match="in batches"):
        model.voters(train)
    assert sum(entry_counts) <= max_searched * len(train)
    assert [len(indices) for indices in model.voters(train[:40]).indices] == [
        max(k, 5000 // value_count)
    ] * 40
