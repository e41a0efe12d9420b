"""The losses of every k, from one search, are those of the real models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unitfree import Classifier, Regressor
from unitfree._search import exact_fallback
from unitfree._tuning.targets import read_target_vectors
from unitfree._tuning_queries import compute_leave_one_out_losses


def compute_losses(model, max_k):
    targets = read_target_vectors(model)
    return compute_leave_one_out_losses(model, targets, np.arange(len(model.neighbours)), max_k)


def assert_losses_match_models(model_type, train, targets, max_k, **options):
    losses = compute_losses(model_type.fit(train, targets, 1, **options), max_k)
    for weighting_index, weights in enumerate(["uniform", "distance"]):
        for k in range(1, max_k + 1):
            model = model_type.fit(train, targets, k, weights, unmatched="missing", **options)
            if model_type is Classifier:
                errors = model.predict_proba_others() - (targets[:, None] == model.classes)
            else:
                is_voter = options.get("sample_weight", np.ones(len(targets))) > 0
                errors = (model.predict_others() - targets) / targets[is_voter].std(axis=0)
                errors[~is_voter] = np.ma.masked
            expected = np.ma.filled((errors**2).sum(axis=1), np.nan)
            actual = losses[:, weighting_index, k - 1]
            if model_type is Regressor:
                actual = np.where(is_voter, actual, np.nan)
            np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


@st.composite
def draw_tied_tables(draw):
    """Draw decimal grids with duplicates, a category, missing cells and optional weights and constraints."""
    rng, row_count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(8, 60))
    train = rng.integers(0, draw(st.sampled_from([3, 6, 1000])), (row_count, 4)) / 10 + [0, 7, 0, 0]
    train[:2] = [[0, 7, 0, 0], [0.1, 7.1, 0.1, 0.1]]
    options = {
        "metric": draw(st.sampled_from(["euclidean", "manhattan"])),
        "categorical": [2],
        "missing": "skip",
    }
    train[2:][rng.random((row_count - 2, 4)) < draw(st.sampled_from([0, 0.2]))] = np.nan
    if condition := draw(st.sampled_from([None, "equal", "different", "less"])):
        options["constraints"] = {3: condition}
    if draw(st.booleans()):
        options["sample_weight"] = np.append([1, 1, 1], rng.choice([0, 0.3, 1, 7], row_count - 3))
    return train, np.append([0, 1, 2], rng.integers(3, size=row_count - 3)), options


@settings(max_examples=settings().max_examples // 8)
@given(draw_tied_tables())
def test_every_loss_equals_that_of_the_real_model(case):
    train, labels, options = case
    assert_losses_match_models(Classifier, train, labels, 5, class_weight={1: 2.5}, **options)
    values = np.column_stack([labels * 1.1 + 50, np.arange(len(labels)) ** 0.5])
    assert_losses_match_models(Regressor, train, values, 5, **options)


@settings(max_examples=settings().max_examples // 4)
@given(draw_tied_tables(), st.randoms())
def test_row_order_changes_no_bit_of_a_loss(case, random):
    train, labels, options = case
    values, order = np.sqrt(labels + np.arange(len(labels))), random.sample(range(len(train)), len(train))
    expected = compute_losses(Regressor.fit(train, values, 1, **options), 7)[order]
    if "sample_weight" in options:
        options["sample_weight"] = options["sample_weight"][order]
    np.testing.assert_array_equal(
        compute_losses(Regressor.fit(train[order], values[order], 1, **options), 7), expected
    )


def test_overlapping_intervals_are_not_transitive_ties():
    """Each row ties with the next but not with the one after, so the voters differ for every k."""
    train = np.append(0, 1 + np.arange(12) * 2.0**-30 * 0.7)[:, None]
    assert_losses_match_models(Regressor, train, np.arange(13.0)[:, None] ** 2, 8)


@pytest.mark.parametrize("offset", [-1, 0, 1])
def test_a_tie_at_its_boundary_below_the_largest_k_is_resolved_exactly(offset, monkeypatch):
    ranked_ks, rank_exactly = [], exact_fallback._rank_exactly
    monkeypatch.setattr(
        exact_fallback, "_rank_exactly", lambda batch, k: ranked_ks.append(k) or rank_exactly(batch, k)
    )
    train = np.array([0, 1, 1 + 2.0**-30 + (2 + offset) * 2.0**-52, 3, 5, 9])[:, None]
    values = np.arange(6.0)[:, None] ** 2
    compute_losses(Regressor.fit(train, values, 1), 4)
    assert 4 in ranked_ks
    assert_losses_match_models(Regressor, train, values, 4)


def test_distances_beyond_the_float_range_are_scored():
    train = np.array([0, 1e-200, 3e-200, 7e-200, 1, 2, 4, 1e200])[:, None]
    assert_losses_match_models(Regressor, train, np.arange(8.0)[:, None] ** 2, 4, scale=False)
