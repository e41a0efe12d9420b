"""Matching equals the reference, and depends on the data alone."""

import pickle
from contextlib import contextmanager
from dataclasses import astuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples.matching import (
    compute_reference_effect,
    compute_reference_weights,
    get_pair_weights,
    round_weights,
)
from samples.mixed import make_case_strategy

from unitfree import match_rows, reference
from unitfree._matching import greedy
from unitfree._pair_search import PairSearch

SEEDS = st.integers(0, 2**16)
DESIGNS = st.fixed_dictionaries(
    {"k": st.integers(1, 3), "replace": st.just(True), "estimand": st.sampled_from(["att", "atc", "ate"])}
) | st.fixed_dictionaries(
    {"k": st.integers(1, 2), "replace": st.just(False), "estimand": st.sampled_from(["att", "atc"])}
)
# A quarter of the profile's examples, because each one matches in exact rationals or several times.
fewer_examples = settings(max_examples=settings().max_examples // 4)


@contextmanager
def use_short_lists():
    """Make the greedy algorithm exhaust its lists, and so recurse, on small tables."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(greedy, "EXTRA_LIST_LENGTH", 0)
        patch.setattr(greedy, "MIN_PAIR_BUDGET", 0)
        yield


def draw_treatment(rng, row_count, design):
    """Without replacement, the focal rows need almost all the others."""
    focal_count = row_count // (2 if design["replace"] else design["k"] + 1)
    return (rng.permutation(row_count) < focal_count) != (design["estimand"] == "atc")


def make_grid(rng, row_count, design):
    """Return a table of decimals with ties and duplicates, its treatment and its outcomes."""
    is_treated, column_count = draw_treatment(rng, row_count, design), rng.integers(1, 4)
    steps = rng.integers(0, rng.choice([3, 6, 30]), (row_count, column_count))
    steps[:3] = np.arange(3)[:, None] * 40 + np.eye(3, column_count)  # no column is constant or the treatment
    return (
        (50 + steps + rng.choice([0, 2, 40]) * is_treated[:, None]) / 10,
        is_treated,
        rng.normal(size=row_count),
    )


def list_results(matching, outcomes):
    balance = np.column_stack(
        [np.asarray(column) for column in matching.compute_balance(library="polars")[:, 1:]]
    )
    return [matching.weights, astuple(matching.estimate_effect(outcomes)), balance]


def assert_equals_reference(matching, expected, is_treated, outcomes):
    assert get_pair_weights(matching) == round_weights(expected)
    weights = np.zeros(len(outcomes))
    for pair, weight in expected.items():
        weights[list(pair)] += float(weight)
    np.testing.assert_allclose(matching.weights, weights, rtol=1e-13)
    is_focal = (is_treated == (matching.estimand == "att")) | (matching.estimand == "ate")
    assert set(matching.unmatched.tolist()) == set(np.flatnonzero(is_focal).tolist()) - {
        i for i, _ in expected
    }
    if expected:
        effect = compute_reference_effect(expected, is_treated, outcomes.tolist())
        assert astuple(matching.estimate_effect(outcomes)) == pytest.approx(effect, abs=1e-13, nan_ok=True)


@fewer_examples
@given(make_case_strategy(row_counts=(7, 12, 20)), DESIGNS, SEEDS)
def test_mixed_tables_equal_the_reference(case, design, seed):
    rng, rows = np.random.default_rng(seed), case.train[:, case.measured_columns].tolist()
    is_treated = draw_treatment(rng, len(rows), design)
    with use_short_lists():
        matching = match_rows(
            case.train, is_treated, columns=range(case.train.shape[1]), **design, **case.options
        )
    intervals = [case.compute_intervals(row) for row in case.train]
    expected = compute_reference_weights(rows, intervals, is_treated, **design)
    assert_equals_reference(matching, expected, is_treated, rng.normal(size=len(rows)))


@fewer_examples
@given(SEEDS, DESIGNS, st.sampled_from(["equal", "different", "less", 0, 1]), st.booleans())
def test_constrained_matching_equals_the_reference(seed, design, condition, is_listed):
    rng = np.random.default_rng(seed)
    table, is_treated, outcomes = make_grid(rng, 18, design)
    cells = np.append([0, 3], rng.integers(0, 4, 16))
    data = np.column_stack([table, cells])
    options = {"columns": range(table.shape[1] + is_listed), "constraints": {-1: condition}}
    with use_short_lists():
        matching = match_rows(data, is_treated, **design, **options)
    measured = (data if is_listed and condition not in ("equal", "different") else table).tolist()
    sigma = [reference.standard_deviation(column) for column in zip(*measured, strict=True)]
    differences = cells - cells[:, None]
    masks = {"equal": differences == 0, "different": differences != 0, "less": differences < 0}
    is_eligible = masks[condition] if condition in masks else abs(differences) <= condition
    intervals = [
        {
            j: interval
            for j, interval in reference.intervals(measured, row, sigma).items()
            if is_eligible[i, j]
        }
        for i, row in enumerate(measured)
    ]
    expected = compute_reference_weights(data.tolist(), intervals, is_treated, **design)
    assert_equals_reference(matching, expected, is_treated, outcomes)


@fewer_examples
@given(SEEDS, DESIGNS)
def test_mahalanobis_matching_equals_the_reference(seed, design):
    table, is_treated, outcomes = make_grid(np.random.default_rng(seed), 12, design)
    with use_short_lists():
        matching = match_rows(table, is_treated, metric="mahalanobis", **design)
    rows, resolutions = table.tolist(), [reference.FLOAT64_RESOLUTION] * table.shape[1]
    sigma = [reference.standard_deviation(column) for column in table.T.tolist()]
    scales = sigma, resolutions, reference.compute_whitening(rows)
    intervals = [
        {
            j: reference.compute_mahalanobis_interval(query, row, *scales)
            for j, row in enumerate(rows)
            if is_treated[j] != is_treated[i]
        }
        for i, query in enumerate(rows)
    ]
    expected = compute_reference_weights(rows, intervals, is_treated, **design)
    assert_equals_reference(matching, expected, is_treated, outcomes)


@fewer_examples
@given(SEEDS, st.sampled_from([2**-30, 2**-29, 1e-170]), st.integers(1, 2))
def test_chained_ties_and_underflow_equal_the_reference(seed, spacing, k):
    """Overlapping intervals make ties intransitive, and endpoints can differ by less than a rounding."""
    rng, design = np.random.default_rng(seed), {"k": k, "replace": False, "estimand": "att"}
    is_treated = draw_treatment(rng, 12, design)
    table = np.column_stack([rng.integers(0, 9, 12) * spacing + is_treated * (spacing > 1e-20), np.zeros(12)])
    rows, options = table.tolist(), {"columns": [0, 1], "scale": False}
    with use_short_lists():
        matching = match_rows(table, is_treated, **design, **options)
    intervals = [reference.intervals(rows, row, [1.0, 1.0]) for row in rows]
    expected = compute_reference_weights(rows, intervals, is_treated, **design)
    assert get_pair_weights(matching) == round_weights(expected)


@fewer_examples
@given(SEEDS, st.integers(1, 2))
def test_the_list_lengths_change_no_pair(seed, k):
    rng, design = np.random.default_rng(seed), {"k": k, "replace": False, "estimand": "att"}
    table, is_treated, _ = make_grid(rng, 120, design)
    table += rng.choice([0, 0.1]) * rng.normal(size=table.shape)
    expected = match_rows(table, is_treated, **design).to_frame()  # one round lists all pairs
    with use_short_lists():
        assert match_rows(table, is_treated, **design).to_frame().equals(expected)


@fewer_examples
@given(SEEDS, DESIGNS)
def test_row_order_changes_no_bit(seed, design):
    rng = np.random.default_rng(seed)
    table, is_treated, outcomes = make_grid(rng, 60, design)
    order, options = rng.permutation(60), {"categorical": [0] if seed % 2 else None, **design}
    matching, shuffled = (
        match_rows(table[rows], is_treated[rows], **options) for rows in (slice(None), order)
    )
    weights, *summaries = list_results(matching, outcomes)
    np.testing.assert_equal(list_results(shuffled, outcomes[order]), [weights[order], *summaries])
    pairs = {(order[i], order[j]): weight for (i, j), weight in get_pair_weights(shuffled).items()}
    assert pairs == get_pair_weights(matching)


@fewer_examples
@given(SEEDS, DESIGNS)
def test_units_change_no_pair(seed, design):
    rng = np.random.default_rng(seed)
    table, is_treated, outcomes = make_grid(rng, 60, design)
    factors = rng.choice([2.54, 1e-200, 0.45359237, 3e200], table.shape[1])
    matching, converted = (match_rows(values, is_treated, **design) for values in (table, table * factors))
    assert get_pair_weights(converted) == get_pair_weights(matching)
    results, expected = list_results(converted, outcomes), list_results(matching, outcomes)
    np.testing.assert_equal(results[:2], expected[:2])
    np.testing.assert_allclose(results[2], expected[2], rtol=1e-9, atol=1e-12)
    for factor in 2.0**-600, 2.0**600:
        assert astuple(matching.estimate_effect(outcomes * factor)) == tuple(np.multiply(expected[1], factor))


@fewer_examples
@given(SEEDS, DESIGNS, st.sampled_from(["dict", "records", "pandas", "polars", "pyarrow", "stream"]))
def test_the_container_and_pickling_change_no_bit(seed, design, container):
    table, is_treated, outcomes = make_grid(np.random.default_rng(seed), 30, design)
    names = list("abc")[: table.shape[1]]
    columns = {"treat": is_treated, **dict(zip(names, table.T, strict=True)), "outcome": outcomes}
    data = {
        "dict": dict,
        "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
        "pandas": pd.DataFrame,
        "polars": pl.DataFrame,
        "pyarrow": pa.table,
        "stream": lambda columns: pa.table(columns).to_reader(7),
    }[container](columns)
    matching = pickle.loads(pickle.dumps(match_rows(data, "treat", columns=names, **design)))
    expected = list_results(match_rows(table, is_treated, **design), outcomes)
    np.testing.assert_equal(list_results(matching, "outcome"), expected)
    frame_type = {"polars": pl.DataFrame, "pyarrow": pa.Table, "stream": pa.Table}.get(
        container, pd.DataFrame
    )
    assert type(matching.to_frame()) is type(matching.compute_balance()) is frame_type


@pytest.mark.parametrize("replace", [True, False])
def test_the_thread_count_changes_no_bit(replace, monkeypatch):
    rng, is_treated, frames = np.random.default_rng(0), np.arange(16_000) % 2, []
    table = rng.normal(size=(16_000, 4)).round(1)
    for thread_count in "1", "3":
        monkeypatch.setenv("UNITFREE_THREADS", thread_count)
        frames.append(match_rows(table, is_treated, replace=replace).to_frame())
    assert frames[0].equals(frames[1])


@pytest.mark.parametrize(
    ("column_count", "shift", "spread"), [(3, 0, 1), (3, 2, 1), (1, 20, 1), (2, 0, 0.01)], ids=str
)
def test_competing_rows_search_a_near_linear_number_of_rows_and_pairs(
    column_count, shift, spread, monkeypatch
):
    costs, find_pairs = [], PairSearch.find_pairs

    def count_cost(search, query_rows, candidate_rows, *arguments):
        pairs = find_pairs(search, query_rows, candidate_rows, *arguments)
        costs[-1] += len(query_rows) + len(candidate_rows) + len(pairs.row_indices)
        return pairs

    monkeypatch.setattr(PairSearch, "find_pairs", count_cost)
    for group_size in 500, 2000:
        treated, controls = np.random.default_rng(0).normal(size=(2, group_size, column_count))
        costs.append(0)
        table, is_treated = np.vstack([treated * spread + shift, controls]), np.repeat([1, 0], group_size)
        assert (match_rows(table, is_treated, replace=False).weights == 1).all()
    assert costs[1] < 8 * costs[0]  # linear growth gives 4, and quadratic growth 16
