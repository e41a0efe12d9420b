"""`unitfree match` gives the result of `match_rows`."""

import numpy as np
import pandas as pd
import pytest

from unitfree import match_rows

PEOPLE = "age,arm,income\n31,drug,8\n50,drug,12\n30,placebo,5\n32,placebo,7\n49,placebo,9\n"
COMMAND = "match a.csv --treatment arm --treated drug"


def test_tied_matches_share_a_weight(run_command):
    result = run_command(f"{COMMAND} --columns age --weighted w.csv --balance b.csv", a=PEOPLE)
    assert result.get_column("row") == ["1", "1", "2"]
    assert result.get_column("match_row") == ["3", "4", "5"]
    assert result.get_column("match_income") == ["5", "7", "9"]
    assert result.get_column("weight") == ["0.5", "0.5", "1"]
    assert pd.read_csv("w.csv")["match_weight"].tolist() == [1, 1, 0.5, 0.5, 1]
    assert pd.read_csv("b.csv")["column"].tolist() == ["age"]
    assert "Rows without a match: 0." in result.stderr


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("-k 2 --estimand ate", {"k": 2, "estimand": "ate"}),
        ("--no-replace", {"replace": False}),
        ("--equal site --caliper age=2", {"constraints": {"site": "equal", "age": 2}}),
    ],
)
def test_the_effect_is_that_of_the_library(run_command, flags, options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, [30, 9, 3, 99], (24, 4)), columns=["age", "educ", "site", "y"])
    data["treat"] = np.arange(24) % 3 == 0
    matching = match_rows(data, "treat", columns=["age", "educ", "site"], **options)
    expected = matching.estimate_effect("y")
    shuffled = data.sample(frac=1, random_state=0).to_csv(index=False)
    result = run_command(f"match a.csv --treatment treat --outcome y {flags}", a=shuffled)
    cells = [float(*result.get_column(name)) for name in ("estimate", "standard_error", "unmatched_rows")]
    assert cells == [expected.estimate, expected.standard_error, len(matching.unmatched)]


@pytest.mark.parametrize(
    ("command", "data", "expected"),
    [
        ("match a.csv --treatment arm", PEOPLE, "as in --treated 'placebo'"),
        ("match a.csv --treatment arm --treated pill", PEOPLE, "got 'drug', 'placebo'"),
        ("match a.csv --treatment age", PEOPLE, "must have two values"),
        (COMMAND, PEOPLE.replace("50,drug", "50,"), "row 2: the value is missing"),
        (
            f"{COMMAND} --outcome income",
            PEOPLE.replace("12", ""),
            "row 2, column 'income': the cell is missing",
        ),
        (f"{COMMAND} --outcome income --columns income", PEOPLE, "which is the outcome"),
        (f"{COMMAND} --no-replace -k 2", PEOPLE, "Remove --no-replace"),
        (f"{COMMAND} -o b.csv --balance ./b.csv", PEOPLE, "each output needs its own file"),
    ],
)
def test_bad_input_is_refused(run_command, command, data, expected):
    assert expected in run_command(command, a=data).get_error()
