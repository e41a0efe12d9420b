"""The forms of the treatment and the outcome, and the errors for invalid input."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from unitfree import match_rows

TREATMENT = [1, 0, 1, 0, 0, 0]


@pytest.fixture
def people():
    columns = {"age": [30, 31, 50, 52, 41, 70], "treat": TREATMENT, "income": [8.0, 5, 12, 7, 9, 3]}
    return pd.DataFrame(columns, index=list("abcdef"))


@pytest.mark.parametrize(
    "treatment",
    [
        "treat",
        1,
        tuple(TREATMENT),
        np.array(TREATMENT, bool),
        np.array(TREATMENT, float)[:, None],
        pd.Series(TREATMENT, dtype="boolean"),
        pd.DataFrame({"arm": TREATMENT}),
        pd.Series(pd.Categorical.from_codes(TREATMENT, ["Control", "Treated", "unused"])),
        pl.Series(TREATMENT),
        pa.array(TREATMENT),
        ["Yes", "no", "yes ", "No", "no", "no"],
    ],
    ids=lambda treatment: type(treatment).__name__,
)
def test_each_form_of_the_treatment_gives_the_same_estimate(people, treatment):
    matching = match_rows(people, treatment, columns=["age"])
    for outcome in "income", 2, people["income"], people[["income"]], people["income"].tolist():
        assert matching.estimate_effect(outcome).estimate == 4


def test_the_treatment_is_not_among_the_default_columns(people):
    assert match_rows(people, "treat").columns == ("age", "income")
    assert match_rows(people.to_numpy(), -2).columns == (0, 2)


@pytest.mark.parametrize(
    ("treatment", "options", "message"),
    [
        ("arm", {}, "treatment lists 'arm', which is not a column"),
        (None, {}, "treatment must be a column of data, or have one value for each of its 6 rows, got None"),
        ([1, 0], {}, r"one value for each of its 6 rows, got shape \(2,\)"),
        ([1, 0, 2, 0, 0, 0], {}, r"two values, such as 0 and 1, got 3: \[0, 1, 2\]. Row 2 has 2"),
        ([1, 2] * 3, {}, "got 1 and 2, which do not say which rows are treated"),
        (["drug", "placebo"] * 3, {}, "got 'drug' and 'placebo', which do not say which rows are treated"),
        ([1, 0, None, 0, 0, 0], {}, "treatment, row 2: the value is missing"),
        ([0] * 6, {}, "marks none of the 6 rows as treated"),
        ([True] * 6, {}, "marks none of the 6 rows as control"),
        (pd.Series(TREATMENT, list("fedcba")), {}, "index labels in another order"),
        (TREATMENT, {}, "column 'treat' has one value for the treated rows and another for the controls"),
        ("treat", {"columns": ["age", "treat"]}, "treatment column 'treat' is also a matching column"),
        ("treat", {"constraints": {"treat": "equal"}}, "treatment column 'treat' is also a matching column"),
        ("treat", {"k": 0}, "k must be an integer >= 1"),
        ("treat", {"k": 5}, "k must be <= 4, the number of control rows, got 5"),
        ("treat", {"k": 3, "estimand": "ate"}, "k must be <= 2, the number of treated rows, got 3"),
        (
            "treat",
            {"k": 3, "replace": False},
            "needs 6 control rows .* got 4. Pass replace=True, or lower k to 2",
        ),
        ("treat", {"estimand": "atc", "replace": False}, 'needs 4 treated rows .* estimand="att"'),
        ("treat", {"estimand": "ate", "replace": False}, "needs replace=True"),
        ("treat", {"estimand": "ato"}, "estimand must be 'att' or 'atc' or 'ate'"),
        ("treat", {"replace": "no"}, "replace must be True or False"),
    ],
)
def test_invalid_arguments_are_refused(people, treatment, options, message):
    with pytest.raises(ValueError, match=message):
        match_rows(people, treatment, **options)


def test_invalid_data_is_refused(people):
    for data, message in [
        (people[["treat"]], "data has only the treatment column 'treat'"),
        (people.assign(age=[30, 31, None, 52, 41, 70]), "data, row 2, column 'age': the value is missing"),
        (people.assign(untreated=1 - people["treat"]), "column 'untreated' .* is the treatment"),
        (people[:0], "marks none of the 0 rows as treated"),
        (dd.from_pandas(people, 2), r"Pass data.compute\(\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            match_rows(data, "treat")


def test_dependent_columns_are_named(people):
    with pytest.raises(ValueError, match=r"'age'.*'months'|'months'.*'age'"):
        match_rows(people.assign(months=12 * people["age"]), "treat", metric="mahalanobis")


def test_a_caliper_on_text_is_refused(people):
    with pytest.raises(ValueError, match=r"column 'city'.* For text, use 'equal'"):
        match_rows(people.assign(city=list("xxyyxy")), "treat", categorical="auto", constraints={"city": 1})


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ("wage", "outcome lists 'wage', which is not a column"),
        ("age", "outcome column 'age' is the matching column 'age'"),
        ([30, 31, 50, 52, 41, 70], "outcome is a function of the matching column 'age'"),
        ([1, 2, 3], r"got shape \(3,\)"),
        ([1, 2, None, 4, 5, 6], "row 2, .*the value is missing.* An estimate needs every outcome"),
        ([1, 2, 3, np.inf, 5, 6], "row 3, .*inf is not finite"),
        (list("uvwxyz"), "row 0, .*text"),
        (np.array([1, -1, 1, -1, 0, 0]) * 1.7e308, "beyond float64"),
    ],
)
def test_invalid_outcomes_are_refused(people, outcome, message):
    with pytest.raises(ValueError, match=message):
        match_rows(people, "treat", columns=["age"]).estimate_effect(outcome)


def test_the_default_columns_cannot_silently_include_the_outcome():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.random(99), "treat": np.arange(99) % 2, "income": rng.random(99)})
    matching, income = match_rows(data, "treat"), data["income"]
    for outcome in "income", income, income / 1000, np.log(income), -income:
        with pytest.raises(ValueError, match="the matching column 'income'"):
            matching.estimate_effect(outcome)
    assert matching.estimate_effect(data["treat"] * 3).estimate == 3
