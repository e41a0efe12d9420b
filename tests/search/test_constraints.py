"""Constraints restrict each query to its eligible rows, and the neighbour rule runs on those."""

import math
import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed
from saving.loaders import reload_via_skops

from unitfree import Classifier, Imputer, Neighbours, Regressor, reference, sklearn
from unitfree._metrics import intervals
from unitfree._search import batch

CONDITIONS = st.lists(
    st.sampled_from(["equal", "different", "less", 0, 0.1, 0.35, math.inf]), min_size=1, max_size=3
)
CASES = mixed.make_case_strategy(row_counts=(12, 90), dtypes=("f8",))
SALES = pd.DataFrame(
    {
        "area": [50.0, 52, 51, 80, 49, 50],
        "city": ["Oslo", "Bern", "Oslo", "Oslo", None, "Bern"],
        "day": [1, 2, 3, 4, 5, 6],
    }
)


def add_constraints(case, conditions, seed):
    """Return `case` with an unmeasured grid column for each of `conditions`, and the options of its fit."""
    rng, column_count = np.random.default_rng(seed), case.train.shape[1]

    def add_columns(table):
        cells = (50 + rng.integers(0, 5, (len(table), len(conditions)))) / 10
        return np.hstack([table, np.where(rng.random(cells.shape) < 0.1, np.nan, cells)])

    importance = (*case.importance, *[0] * len(conditions))
    case = replace(
        case, train=add_columns(case.train), queries=add_columns(case.queries), importance=importance
    )
    return case, case.options | {"constraints": dict(enumerate(conditions, column_count))}


def compute_eligible_intervals(case, options, query, excluded_row=None):
    return {
        row_index: interval
        for row_index, interval in case.compute_intervals(query, excluded_row).items()
        if all(
            reference.is_eligible(query[column], case.train[row_index, column], condition)
            for column, condition in options["constraints"].items()
        )
    }


@given(CASES, CONDITIONS, st.integers(1, 5), st.integers(0, 99))
def test_lists_and_predictions_equal_the_reference_on_the_eligible_rows(case, conditions, k, seed):
    case, options = add_constraints(case, conditions, seed)
    model = Classifier.fit(case.train, case.labels, k, unmatched="missing", **options)
    found, last = model.neighbours.within(case.queries[:2], math.inf, k=k), len(case.train) - 1
    for query, indices in zip(case.queries, found.indices, strict=False):
        assert indices.tolist() == reference.nearest(compute_eligible_intervals(case, options, query), k)
    for query, excluded_row, actual in (
        (case.queries[0], None, model.predict(case.queries)[0]),
        (case.train[last], last, model.predict_others()[last]),
    ):
        if rows := compute_eligible_intervals(case, options, query, excluded_row):
            sizes = case.count_classes(excluded_row)
            assert actual == reference.elect(rows, case.labels, min(k, len(rows)), False, case.metric, sizes)
        else:
            assert actual is np.ma.masked


@given(CASES, CONDITIONS, st.integers(0, 99), st.sampled_from([1000, 2.54, 1 / 3]))
def test_neither_units_nor_row_order_change_which_rows_are_eligible(case, conditions, seed, factor):
    case, options = add_constraints(case, conditions, seed)
    order, factors = np.random.default_rng(seed).permutation(len(case.train)), np.ones(case.train.shape[1])
    factors[-len(conditions) :] = factor
    converted = {j: c if isinstance(c, str) else c * factor for j, c in options["constraints"].items()}
    before = Neighbours.fit(case.train, **options).within(case.queries, math.inf)
    index = Neighbours.fit(case.train[order] * factors, **options | {"constraints": converted})
    after = index.within(case.queries * factors, math.inf)
    assert [sorted(order[rows]) for rows in after.indices] == [sorted(rows) for rows in before.indices]


@pytest.mark.parametrize("column_count", [2, 40])
@pytest.mark.parametrize("has_duplicates", [False, True])
@pytest.mark.parametrize(
    ("condition", "level_count"), [("equal", 7), ("equal", 400), ("different", 2), ("less", 900), (3, 900)]
)
def test_a_large_search_loses_no_eligible_row(
    condition, level_count, has_duplicates, column_count, monkeypatch
):
    rng = np.random.default_rng(level_count)
    values = rng.normal(size=(6050, column_count))[
        rng.integers(0, 30, 6050) if has_duplicates else slice(None)
    ]
    table = np.column_stack([values, rng.integers(0, level_count, 6050)])
    train, queries = table[:6000], table[6000:]
    index = Neighbours.fit(train, importance={column_count: 0}, constraints={column_count: condition})
    entry_counts, fill_intervals = [], intervals.fill_intervals
    monkeypatch.setattr(
        batch,
        "get_interval_kernel",
        lambda _: lambda *a: entry_counts.append(a[2].offsets[-1]) or fill_intervals(*a),
    )
    found = index.within(queries, math.inf, k=4)
    assert has_duplicates or sum(entry_counts) < 10 * len(
        queries
    )  # the scan rejects rows, and not a later filter
    for query, indices in zip(queries, found.indices, strict=True):
        eligible = np.flatnonzero(
            [reference.is_eligible(query[-1], cell, condition) for cell in train[:, -1].tolist()]
        )
        squares = (((train[eligible, :-1] - query[:-1]) / index.scaler.sigma[:-1]) ** 2).sum(axis=1)
        assert indices.tolist() == eligible[squares.argsort(kind="stable")[:4]].tolist()


@pytest.mark.parametrize("conditions", [["equal"], ["different", 0.1], ["less"]])
def test_shards_and_saved_models_give_the_same_bits(conditions, tmp_path):
    case, options = add_constraints(
        mixed.make_case(1, 300, ["grid", "dummy"], "euclidean", 0.2), conditions, 0
    )
    local, sharded = (
        Regressor.fit(train, case.labels / 7, unmatched="missing", **options)
        for train in (case.train, da.from_array(case.train, chunks=(110, -1)))
    )
    expected = local.predict(case.train).tolist()
    assert None in expected
    for model in sharded, pickle.loads(pickle.dumps(local)), reload_via_skops(local, tmp_path):
        assert model.predict(case.train).tolist() == expected
    assert local.predict(da.from_array(case.train, chunks=(70, -1))).compute().tolist() == expected
    assert sharded.predict_others().compute().tolist() == local.predict_others().tolist()


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, pl.from_pandas, lambda frame: frame.to_dict("records")]
)
def test_equal_is_not_measured_and_less_is(convert):
    index = Neighbours.fit(convert(SALES), constraints={"city": "equal", "day": "less"})
    found = index.within({"day": 4, "city": "Oslo", "area": 50}, math.inf)
    sigma = SALES[["area", "day"]].std(ddof=0)
    assert found.indices.tolist() == [2, 0]
    assert found.distances[1] == pytest.approx(3 / sigma["day"])
    assert not found.stable  # a new unit for the days could change which are earlier
    for query in {"day": 9, "city": "Rome", "area": 50}, {"day": 9, "area": 50}:
        assert index.within(query, math.inf).indices.tolist() == []


def test_a_caliper_allows_for_rounding_and_no_more():
    train = [[0, 4.9], [1, 5.1], [2, 5.1 + 1e-12]]
    assert Neighbours.fit(train, constraints={1: 0.1}).within([0, 5.0], math.inf).indices.tolist() == [0, 1]


def test_too_few_eligible_rows_are_an_error_that_names_the_query():
    options = {"constraints": {"city": "equal"}}
    with pytest.raises(
        ValueError, match=r"queries, row 1 has only 2 eligible.*within\(queries, math.inf, k=3\)"
    ):
        Neighbours.fit(SALES, **options).nearest(SALES[:4], 3)
    model = Regressor.fit(SALES, [1, 2, 3, 5, 8, 13], 3, **options)
    assert model.predict(SALES[:2]).tolist() == [3, 7.5]
    for method in model.predict, model.voters:
        with pytest.raises(ValueError, match=r'queries, row 4 has no eligible.*unmatched="missing"'):
            method(SALES)


def test_unmatched_queries_are_masked():
    options = {"constraints": {"city": "equal"}, "unmatched": "missing"}
    model, estimator = (
        Classifier.fit(SALES, list("abaabb"), 1, **options),
        sklearn.KNeighborsClassifier(1, **options),
    )
    assert (
        model.predict(SALES).tolist()
        == [*"abaa", None, "b"]
        == estimator.fit(SALES, list("abaabb")).predict(SALES).tolist()
    )
    assert model.predict_proba(SALES)[3:5].tolist() == [[1, 0], [None, None]]
    assert model.voters(SALES).indices[4].tolist() == []


def test_the_imputer_takes_only_eligible_donors():
    imputer = Imputer.fit(SALES, 5, constraints={"city": "equal"})
    filled = imputer.transform([{"area": None, "city": city, "day": 1} for city in ("Bern", "Rome")])
    assert [record["area"] for record in filled] == [51, None]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"city": 3}, "column 'city'.*caliper need an order"),
        ({"city": "less"}, "column 'city'.*caliper need an order"),
        ({"day": -1}, "column 'day' must be .*got -1"),
        ({"day": "before"}, "column 'day' must be .*got 'before'"),
        ({"day": math.nan}, "column 'day' must be"),
        ({"town": "equal"}, "constraints.*'town'"),
        (["city"], "constraints must be a mapping"),
    ],
)
def test_an_invalid_constraint_is_named(constraints, message):
    with pytest.raises(ValueError, match=message):
        Neighbours.fit(SALES, constraints=constraints)


@pytest.mark.parametrize("options", [{"constraints": {0: "equal", 1: "different"}}, {"columns": [0]}])
def test_constraints_that_leave_no_measured_column_are_named(options):
    with pytest.raises(ValueError, match="constraints leave no column to measure"):
        Neighbours.fit([[1, 2], [3, 4]], **{"constraints": {0: "equal"}} | options)


@pytest.mark.parametrize("cells", [["2024-01-01", "2024-02-01"], ["$5", "$7"], ["low", "high"]])
def test_text_under_an_order_constraint_is_refused_with_the_remedies(cells):
    with pytest.raises(ValueError, match=r"column 'c' holds text.*numbers or dates.*`ordinal`"):
        Neighbours.fit({"x": [1, 2], "c": cells}, constraints={"c": "less"})


@pytest.mark.parametrize("estimator_type", [sklearn.KNeighborsClassifier, sklearn.KNeighborsRegressor])
def test_a_score_names_the_first_unmatched_query(estimator_type):
    rows, targets = [[2], [1], [3]], [0, 1, 1]
    estimator = estimator_type(1, constraints={0: "less"}, unmatched="missing").fit(rows, targets)
    with pytest.raises(ValueError, match="X, row 1 has no eligible training row"):
        estimator.score(rows, targets)
    assert estimator.score([[1.5], [2.5]], [1, 0]) == 1
