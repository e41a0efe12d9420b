"""One error reports all that is wrong with a training table, and ends with the options that take it."""

import ast
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from unitfree import Classifier, ConstantColumnError, Imputer, Neighbours
from unitfree._search import diagnosis

RAW = pd.DataFrame(
    {
        "id": [f"p{row}" for row in range(10)],
        "kg": [1.0, 2.5, None, 3.1, 2.2, 4.0, 1.1, None, 3.6, 2.0],
        "colour": ["red", "blue"] * 5,
        "price": ["900", "950", "$1,200", *["800"] * 7],
        "site": [7] * 10,
        "ratio": [*range(9), np.inf],
        "born": pd.date_range("2024-01-01", periods=10),
        "visit": ["2024-03-01", "2024-03-02"] * 5,
        "opened": pd.Timestamp("2020-01-01"),
    }
)
CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
    "dask": lambda frame: dd.from_pandas(frame, chunksize=1),
}


def get_error(fit, *arguments, **options):
    with pytest.raises(ValueError) as caught:
        fit(*arguments, **options)
    return caught.value


def parse_options(error):
    call = ast.parse(f"fit({str(error).rpartition('pass: ')[2]})", mode="eval").body
    return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_one_error_names_every_problem_and_its_options_take_the_table(convert):
    error = get_error(Neighbours.fit, convert(RAW))
    for pattern in (
        "^training data has 8 problems",
        "'id' is an identifier",
        "'colour': it holds text",
        r"'price': '\$1,200' is not a plain number",
        "'visit': '2024-03-01' is text, although it reads as a date",
        "'ratio': inf is not finite",
        "'kg': the value is missing.*2 in column 'kg'",
        r"'site' is constant \(value 7",
        "'opened' is constant",
    ):
        assert re.search(pattern, str(error)), pattern
    assert (type(error), error.columns) == (ConstantColumnError, (4, 8))
    assert parse_options(error) == {
        "columns": ["kg", "colour", "site", "born", "opened"],
        "categorical": "auto",
        "missing": "skip",
        "constant": "drop",
    }
    assert len(Neighbours.fit(convert(RAW), **parse_options(error))) == 10


@pytest.mark.parametrize(
    "options",
    [
        {"categorical": ["site"]},
        {"columns": ["ratio", "site", "kg"], "ranked": True},
        {"constraints": {"id": "different"}, "scale": ["kg"]},
        {"ordinal": {"colour": ["red"]}, "importance": {"price": 0}},
    ],
)
def test_the_suggested_options_combine_with_the_given_ones(options):
    table = RAW.assign(tags=[[1]] * 10)
    for fit in Neighbours.fit, Imputer.fit, lambda train, **each: Classifier.fit(train, range(10), **each):
        fitted = fit(table, **options | parse_options(get_error(fit, table, **options)))
        assert len(getattr(fitted, "neighbours", fitted)) == 10


def test_money_is_not_steered_to_categories():
    error = get_error(Neighbours.fit, RAW[["born", "price"]])
    assert type(error) is ValueError
    assert "row 2, column 'price'" in str(error) and "categor" not in str(error)


def test_constant_columns_have_their_training_positions():
    error = get_error(Neighbours.fit, [[1, 2, 7], [3, 4, 7]], columns=[2, 0])
    assert error.columns == (2,) and "column 2 is constant" in str(error)


def test_no_options_are_suggested_if_none_would_take_the_table():
    assert "pass: " not in str(get_error(Neighbours.fit, RAW[["id", "site"]]))


def test_the_error_of_a_wide_table_is_short():
    table = np.random.default_rng(0).random((3, 5000))
    table[1, 7], table[2, 100:] = np.inf, np.nan
    message = str(get_error(Neighbours.fit, table))
    assert len(message) < 1000 and message.endswith('columns=set(range(5000)) - {7}, missing="skip"')


def test_a_valid_table_is_not_diagnosed(monkeypatch):
    monkeypatch.delattr(diagnosis, "_diagnose_table")
    assert len(Neighbours.fit(RAW, columns=["born"])) == 10
