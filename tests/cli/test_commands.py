"""Each command gives the library's result, whatever the batches, the units and the order."""

import shlex
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from unitfree import Neighbours, Regressor
from unitfree._cli import reading, search
from unitfree._cli.training import TrainingFile

QUERIES = "mass,length,colour,sent\n1.1,101,red,2024-01-09\n2.3,,,2024-04-20T12:00\n,139,green,\n"


def test_the_summary_names_every_column(run_command):
    result = run_command("predict parcels.csv queries.csv --target size -k 3", queries=QUERIES)
    assert result.get_column("prediction") == ["small", "large", "large"]
    assert result.stderr == (
        "parcels.csv: 8 rows\n"
        "  number: mass (1 missing), length (1 missing)\n"
        "  category: colour (1 missing)\n"
        "  timestamp: sent\n"
        "  not measured (identifier): id\n"
        "  not measured (target): size\n"
        "Classification into 2 classes (--task overrides this).\n"
        "queries.csv: no training row matches 1 cell of 'colour', such as 'green'.\n"
    )
    assert run_command("predict parcels.csv queries.csv --target size -q").stderr == ""


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--weights distance --metric manhattan", {"weights": "distance", "metric": "manhattan"}),
        ("--importance length=0.1 --ddof 1", {"importance": {"length": 0.1}, "ddof": 1}),
        ("--ordinal colour=red,green,blue", {"ordinal": {"colour": ["red", "green", "blue"]}}),
        ("--categorical length", {"categorical": ["colour", "length"]}),
        ("--ranked length", {"ranked": ["length"]}),
        ("--ranked all", {"ranked": True}),
        ("--unscaled length", {"scale": False}),
    ],
)
def test_flags_are_the_options_of_the_library(run_command, flags, options):
    command = f"predict parcels.csv queries.csv --target mass --columns colour,length -k 2 {flags}"
    predictions = run_command(command, queries=QUERIES).get_column("prediction")
    train = pd.read_csv("parcels.csv").dropna(subset="mass")
    options = {"categorical": "auto", "missing": "skip", "columns": ["colour", "length"]} | options
    expected = Regressor.fit(train, train["mass"], k=2, **options).predict(pd.read_csv("queries.csv"))
    assert list(map(float, predictions)) == expected.tolist()


@pytest.mark.parametrize(
    ("targets", "flags", "expected"),
    [
        ("1 1.0 2 2", "", "1"),
        ("1 2 3 6", "", "3"),
        ("1.5 1.5 2.5 2.5", "", "2"),
        ("1 1 2 2", "--task regression", "1.5"),
        ("1.50 2 3 6", "--task classification", "1.50"),
        ("TRUE TRUE TRUE FALSE", "", "TRUE"),
    ],
)
def test_the_task_follows_the_target(run_command, targets, flags, expected):
    train = "x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(targets.split()))
    result = run_command(f"predict a.csv b.csv --target y -k 4 {flags}", a=train, b="x\n0\n")
    assert result.get_column("prediction") == [expected]


@pytest.mark.parametrize("target", ["quantity", "label"])
def test_the_tuned_flags_reproduce_the_predictions(run_command, monkeypatch, target):
    monkeypatch.setenv("UNITFREE_COMPILE", "always")  # tuning runs many searches
    rows = "".join(f"{row * 37 % 101},{row},{2 * row},{'ab'[row // 10 % 2]}\n" for row in range(100))
    command, columns = f"predict a.csv b.csv --target {target}", ["--columns", "noise,the signal"]
    files = {"a": "noise,the signal,quantity,label\n" + rows, "b": "noise,the signal\n7,54.5\n"}
    tuned = run_command(f"{command} --tune", *columns, **files)
    assert tuned.get_column("prediction") == ["109" if target == "quantity" else "b"]
    flags = shlex.split(tuned.stderr.partition("Tuned: ")[2].splitlines()[0])
    assert "--importance=noise=0.0" in flags
    assert run_command(command, *columns, *flags).stdout == tuned.stdout


def test_leave_one_out_scores(run_command):
    result = run_command(
        "predict a.csv --target y -k 1 -o out.csv --probabilities", a="x,y\n0,a\n1,a\n3,b\n7,b\n"
    )
    assert result.stdout == "rows,accuracy,baseline_accuracy\n4,0.75,0.5\n"
    assert pd.read_csv("out.csv")["probability_a"].tolist() == [1, 1, 1, 0]
    result = run_command("predict a.csv --target y -k 1", a="x,y\n0,1\n1,3\n8,5\n9,7\n")
    assert result.stdout == "rows,r2,rmse\n4,0.2,2\n"


def test_imputed_cells_use_the_notation_of_their_column(run_command):
    data = "x;y;day;ok;zip\n1;1,0;01.01.2024;TRUE;007\n2;NA;;;\n"
    data += "3;2,0;03.01.2024;TRUE;007\n90;8;09.09.2024;FALSE;010\n"
    result = run_command("impute a.csv -k 2 --decimal , --date-format %d.%m.%Y --output-delimiter ;", a=data)
    assert result.stdout == data.replace("2;NA;;;", "2;1,5;02.01.2024;TRUE;007")


def test_search_lists_the_neighbours_of_the_library(run_command, monkeypatch):
    monkeypatch.setattr(search, "_MAX_PAIR_COUNT", 1)
    points = np.random.default_rng(0).integers(0, 5, (70, 2))
    data = pd.DataFrame(points, columns=["x", "y"]).to_csv(index=False)
    expected = Neighbours.fit(points).nearest_others(2)
    result = run_command("search a.csv -k 2", a=data)
    assert list(map(int, result.get_column("neighbour_row"))) == (expected.indices.ravel() + 1).tolist()
    assert list(map(float, result.get_column("distance"))) == expected.distances.ravel().tolist()
    assert list(map(int, result.get_column("neighbour_x"))) == points[expected.indices.ravel(), 0].tolist()


def test_search_within_a_radius(run_command):
    result = run_command("search a.csv --radius 0", a="x\n1\n5\n1\n")
    assert result.stdout == "x,query_row,rank,distance,neighbour_row,neighbour_x\n1,1,1,0,3,1\n1,3,1,0,1,1\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--equal shop", ["30", "", "10"]),
        ("--different shop", ["20", "10", "20"]),
        ("--less day", ["", "10", "20"]),
        ("--caliper day=48h", ["20", "10", ""]),
        ("--caliper x=1.5", ["20", "10", ""]),
    ],
)
def test_constraints_restrict_the_neighbours(run_command, flags, expected):
    data = "x,shop,day,y\n0,a,2024-01-01,10\n1,b,2024-01-03,20\n5,a,2024-02-01,30\n"
    flags += " --columns x -k 1"
    result = run_command(f"predict a.csv --target y --unmatched missing -o out.csv {flags}", a=data)
    assert result.stdout.splitlines()[1].startswith(f"{3 - expected.count('')},")
    assert pd.read_csv("out.csv", dtype=str, keep_default_na=False)["prediction"].tolist() == expected
    assert run_command(f"search a.csv {flags}").get_column("neighbour_y") == list(filter(None, expected))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--exclude w", 2 / 3),
        ("--sample-weight w", 0.25),
        ("--exclude w --class-weight balanced", 0.5),
        ("--exclude w --class-weight b=8", 0.2),
    ],
)
def test_weights_multiply_the_votes(run_command, flags, expected):
    command = f"predict a.csv b.csv --target y -k 3 --probabilities {flags}"
    result = run_command(command, a="x,w,y\n0,,\n0,1,a\n1,1,a\n2,6,b\n", b="x\n1\n")
    assert list(map(float, result.get_column("probability_a"))) == [pytest.approx(expected)]


def test_standardise_carries_other_columns(run_command):
    result = run_command("standardise a.csv --constant drop", a="id,x,c,t\n01,1,5,a\n02,,5,b\n03,3,5,a\n")
    assert result.stdout == "id,x,t\n01,-1,a\n02,,b\n03,1,a\n"


@pytest.mark.parametrize("command", ["predict --target size", "search --exclude size", "standardise"])
def test_batches_change_no_result(run_command, monkeypatch, command):
    expected = run_command(f"{command} parcels.csv queries.csv", queries=QUERIES)
    monkeypatch.setattr(reading, "BATCH_ROW_COUNT", 1)
    assert run_command(f"{command} parcels.csv queries.csv") == expected
    no_rows = run_command(f"{command} parcels.csv queries.csv", queries=QUERIES.splitlines()[0] + "\n")
    assert no_rows.stdout == expected.stdout.splitlines(keepends=True)[0]


@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(st.permutations(range(8)), st.permutations(range(6)), st.sampled_from([1000, 2.20462, 1e-6]))
def test_order_and_units_change_no_prediction(run_command, rows, columns, factor):
    command = "predict a.csv b.csv --target length --exclude size -k 2"
    train = pd.read_csv("parcels.csv", dtype={"id": str})
    expected = run_command(command, a=train.to_csv(index=False), b=QUERIES).get_column("prediction")
    train, queries = (frame.assign(mass=frame["mass"] * factor) for frame in (train, pd.read_csv("b.csv")))
    result = run_command(
        command, a=train.iloc[rows, columns].to_csv(index=False), b=queries.to_csv(index=False)
    )
    assert result.get_column("prediction") == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "predict parcels.csv --target weight",
            "no column 'weight' (named by --target). Its columns are 'id'",
        ),
        ("predict parcels.csv --target size --columns size", "which is the target"),
        ("predict parcels.csv --target size --task regression", "regression needs numbers"),
        ("predict parcels.csv --target mass --probabilities", "needs --task classification"),
        ("search parcels.csv --missing raise", "row 7, column 'mass': the cell is missing"),
        ("search parcels.csv -k 8", "-k must be at most 7"),
        ("search parcels.csv --columns id", "cannot be measured (identifier)"),
        (
            "search parcels.csv --ordinal colour=red,green",
            "row 3, column 'colour': 'blue' is not one of the levels",
        ),
        ("search parcels.csv --columns length", "row 4"),
        ("search parcels.csv --caliper sent=30", "must be a duration, such as 30d"),
        ("search parcels.csv --caliper mass=30d", "must be a number without a unit"),
        ("search parcels.csv --less colour", "For other text, use --equal or --different"),
        ("search parcels.csv --less mass --equal mass", "two constraints"),
        ("predict parcels.csv --target size --equal size", "is the target"),
        ("predict parcels.csv --target size --less sent", "--unmatched missing"),
        (
            "predict parcels.csv --target size --sample-weight mass",
            "row 7, column 'mass': the cell is missing",
        ),
        ("predict parcels.csv --target size --class-weight big=2", "the classes are large, small"),
        ("search - -", "only one of the two inputs"),
    ],
)
def test_bad_flags_are_refused(run_command, command, expected):
    assert expected in run_command(command).get_error()


def test_an_error_counts_the_rows_without_a_target(run_command):
    data = "x,shop,y\n0,a,\n1,a,5\n2,a,6\n3,b,7\n"
    assert "row 4" in run_command("predict a.csv --target y -k 1 --equal shop", a=data).get_error()


def test_the_mahalanobis_metric_needs_no_other_flag_and_refuses_a_missing_cell(run_command):
    train = "x,y\n160,55\n165,61\n170,65\n175,74\n180,80\n172,62\n"
    command = "search a.csv b.csv -k 3 --metric mahalanobis"
    distances = run_command(command, a=train, b="x,y\n171,69\n").get_column("distance")
    expected = Neighbours.fit(pd.read_csv("a.csv"), metric="mahalanobis").nearest([171, 69], 3)
    assert list(map(float, distances)) == expected.distances.tolist()
    assert "needs complete rows" in run_command(command, a=train, b="x,y\n171,\n").stderr


@pytest.mark.parametrize("base", [2**53, 2**62, -(2**62)])
@pytest.mark.parametrize("train", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("queries", ["a.csv", "a.parquet"])
def test_integers_that_round_to_one_float_are_distinct_categories(run_command, base, train, queries):
    frame = pd.DataFrame({"x": [1, 2, 4, 8], "key": [base + 1, base, base + 1, base]})
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    pairs = run_command(f"search {train} {queries} --equal key -k 2")
    assert pairs.get_column("neighbour_row") == list("13243142")
    predictions = run_command(f"predict {train} {queries} --target key -k 1").get_column("prediction")
    assert list(map(int, predictions)) == frame["key"].tolist()


@pytest.mark.parametrize(
    "command",
    [
        "predict wide.csv wide.csv --target c0 -k 1",
        "impute wide.csv -k 1",
        "search wide.csv wide.csv -k 1",
        "standardise wide.csv wide.csv",
    ],
)
def test_no_command_reads_every_column_once_per_column(command, run_command, monkeypatch):
    column_count = 40
    normalise_text = Mock(wraps=reading.normalise_text)
    get_values = Mock(wraps=TrainingFile.values.fget)
    monkeypatch.setattr(reading, "normalise_text", normalise_text)
    monkeypatch.setattr(TrainingFile, "values", property(get_values))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, column_count))).add_prefix("c")
    frame.iloc[0, 2:] = np.nan
    assert run_command(command, wide=frame.to_csv(index=False)).status == 0
    assert normalise_text.call_count < 15 * column_count
    assert get_values.call_count < 10


def test_a_count_of_one_is_singular(run_command):
    table = "x,y\n1,2.5\n2,\n3,4.5\n5,7.5\n"
    assert "1 row without a target" in run_command("predict t.csv --target y -k 1", t=table).stderr
    assert "Filled 1 cell." in run_command("impute t.csv -k 1").stderr
