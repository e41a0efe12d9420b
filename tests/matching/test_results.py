"""Pairs, estimates and balance on tables that are small enough to work out by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from samples.matching import get_pair_weights

from unitfree import match_rows


def test_tied_matches_share_a_weight_and_reuse_raises_the_standard_error():
    matching = match_rows([[31], [29], [30], [32], [60]], [1, 1, 0, 0, 0])
    assert get_pair_weights(matching) == {(0, 2): 0.5, (0, 3): 0.5, (1, 2): 1}
    assert matching.weights.tolist() == [1, 1, 1.5, 0.5, 0]
    assert matching.to_frame()["distance"].tolist() == pytest.approx([1 / np.std([31, 29, 30, 32, 60])] * 3)
    effect = matching.estimate_effect([10, 11, 5, 7, 100])
    # The rows' effects are 4 and 6, σ² is 3/4, and row 2 has K² − Σw² = 1.
    assert (effect.estimate, effect.standard_error) == (5, math.sqrt(2 + 0.75) / 2)


def test_the_closest_pair_is_taken_first():
    assert get_pair_weights(match_rows([[0], [3], [2], [9]], [1, 1, 0, 0], replace=False)) == {
        (0, 3): 1,
        (1, 2): 1,
    }


@pytest.mark.parametrize("unit", [1, 10, 2.54, 0.3048])
def test_the_lexicographically_first_pair_wins_a_tie(unit):
    table = np.array([[5.1], [4.9], [5.0], [7.0]]) * unit
    assert get_pair_weights(match_rows(table, [1, 1, 0, 0], replace=False)) == {(0, 3): 1, (1, 2): 1}


def test_equal_rows_share_their_matches():
    matching = match_rows([[1], [1], [2], [5], [5]], [1, 1, 0, 0, 0], replace=False)
    assert matching.weights.tolist() == [1, 1, 1, 0.5, 0.5]
    assert [get_pair_weights(matching)[1, match] for match in (2, 3, 4)] == [0.5, 0.25, 0.25]


def test_pairs_without_replacement_have_the_standard_error_of_their_differences():
    rng = np.random.default_rng(0)
    table, outcomes = rng.normal(size=(90, 2)), rng.normal(size=90)
    matching = match_rows(table, np.arange(90) < 30, replace=False)
    pairs = matching.to_frame()
    differences = outcomes[pairs["row_index"]] - outcomes[pairs["match_index"]]
    effect = matching.estimate_effect(outcomes)
    assert effect.estimate == pytest.approx(differences.mean())
    assert effect.standard_error == pytest.approx(differences.std() / math.sqrt(30))


def test_one_matched_row_has_no_standard_error():
    effect = match_rows([[1], [2], [4]], [1, 0, 0]).estimate_effect([5, 3, 0])
    assert effect.estimate == 2 and math.isnan(effect.standard_error)


@pytest.mark.parametrize("replace", [True, False])
def test_duplicates_are_not_expanded_until_the_pairs_are_listed(replace):
    rows = np.arange(400_000)
    matching = match_rows(rows[:, None] % 3, rows % 2, replace=replace)
    assert matching.estimate_effect(rows % 3 + 2 * (rows % 2)).estimate == pytest.approx(2, abs=1e-4)
    with pytest.raises(MemoryError, match="Use `weights`"):
        matching.to_frame()


@pytest.fixture
def people():
    return pd.DataFrame(
        {
            "treat": [1, 1, 1, 0, 0, 0, 0],
            "age": [30, 40, 50, 31, 39, 41, 80],
            "smokes": [1, 1, 0, 1, 0, 0, 0],
            "city": ["Ayr", "Ayr", "Ely", "Ely", "Ayr", "Ely", "Ely"],
            "height": [1.6, None, 1.8, 1.7, 1.5, None, 2.0],
        }
    )


@pytest.mark.parametrize("estimand", ["att", "atc", "ate"])
def test_balance_follows_its_definition(people, estimand):
    matching = match_rows(people, "treat", columns=["age"], estimand=estimand)
    assert matching.compute_balance()["column"].tolist() == ["age"]
    balance = matching.compute_balance(["age", "smokes", "city", "height"]).set_index("column")
    encoded = pd.get_dummies(people, prefix_sep="=", dtype=float).assign(before=1.0, after=matching.weights)
    assert list(balance.index) == ["age", "smokes", "city=Ayr", "city=Ely", "height"]
    for name, row in balance.iterrows():
        controls, treated = (group for _, group in encoded.dropna(subset=name).groupby("treat"))
        ddof = int(name in ("age", "height"))
        variances = treated[name].var(ddof=ddof), controls[name].var(ddof=ddof)
        std = math.sqrt({"att": variances[0], "atc": variances[1], "ate": np.mean(variances)}[estimand])
        for stage in "before", "after":
            means = [np.average(group[name], weights=group[stage]) for group in (treated, controls)]
            assert row[f"smd_{stage}"] == pytest.approx((means[0] - means[1]) / std)
            if ddof and (treated[stage] > 0).sum() > 1:
                spreads = [np.cov(group[name], aweights=group[stage]) for group in (treated, controls)]
                assert row[f"variance_ratio_{stage}"] == pytest.approx(spreads[0] / spreads[1])
            else:
                assert math.isnan(row[f"variance_ratio_{stage}"])


def test_balance_uses_the_pooled_deviation_where_the_focal_rows_are_constant():
    balance = match_rows([[2], [2], [1], [5]], [1, 1, 0, 0]).compute_balance()
    assert balance.iloc[0, 1:4].tolist() == pytest.approx([-1 / 2, 1 / 2, 0])


def test_balance_reads_ordinal_and_categorical_columns_as_the_matching_did(people):
    options = {"ordinal": {"city": ["Ely", "Ayr"]}, "categorical": ["smokes"]}
    balance = match_rows(people, "treat", columns=["city", "smokes"], **options).compute_balance()
    assert balance["column"].tolist() == ["city", "smokes=0", "smokes=1"]
    assert balance["smd_before"][0] == pytest.approx((2 / 3 - 1 / 4) / math.sqrt(2 / 9))


def test_a_caliper_leaves_rows_unmatched_and_strata_are_balanced(people):
    matching = match_rows(people, "treat", columns=["age"], constraints={"city": "equal", "age": 1})
    assert get_pair_weights(matching) == {(1, 4): 1}
    assert matching.unmatched.tolist() == [0, 2]
    balance = matching.compute_balance()
    assert balance["column"].tolist() == ["age", "city=Ayr", "city=Ely"]
    assert balance["smd_after"].tolist() == [0.1, 0, 0]


@pytest.mark.parametrize("replace", [True, False])
def test_without_any_match_there_is_no_estimate(people, replace):
    matching = match_rows(
        people,
        "treat",
        replace=replace,
        columns=["age", "city"],
        categorical="auto",
        constraints={"age": 0.5},
    )
    assert matching.unmatched.tolist() == [0, 1, 2]
    assert matching.to_frame().empty and matching.compute_balance()["smd_after"].isna().all()
    with pytest.raises(ValueError, match="All 3 focal rows are unmatched"):
        matching.estimate_effect("smokes")


def test_equal_rows_share_too_few_matches():
    matching = match_rows(
        [[1], [1], [1], [2], [0], [9]], [1, 1, 1, 0, 0, 0], replace=False, constraints={0: 1}
    )
    assert matching.weights.tolist() == [2 / 3] * 3 + [1, 1, 0]
    assert not len(matching.unmatched)


def test_sorting_the_data_afterwards_changes_no_result(people):
    matching = match_rows(people, "treat", columns=["age"])
    expected = matching.estimate_effect("smokes")
    people.iloc[:] = people.sort_values("age", ascending=False)
    assert matching.estimate_effect("smokes") == expected
