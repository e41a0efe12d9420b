"""Imputed values against the reference, and the containers that `transform` returns."""

import dataclasses
import math
import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed
from sklearn.impute import KNNImputer

from unitfree import ConstantColumnError, Imputer, _imputer, reference
from unitfree._search import batch

PARCELS = pd.DataFrame(
    {
        "kg": np.float32([1.0, 2.0, np.nan, 1.5]),
        "mm": [100, 130, 104, 126],
        "box": pd.Categorical(["small", "large", "small", None]),
    },
    index=list("wxyz"),
)


def assert_matches_reference(case, k):
    filled = Imputer.fit(case.train, k, **case.options).transform(case.queries)
    assert filled.dtype == case.queries.dtype
    for query, row in zip(case.queries, filled, strict=True):
        intervals = case.compute_intervals(query)
        for column, value in enumerate(query.tolist()):
            if math.isnan(value):
                value = reference.impute(
                    intervals, case.train[:, column].tolist(), k, column in case.categorical, case.metric
                )
            assert row[column] == row.dtype.type(value)


@given(
    mixed.make_case_strategy(row_counts=(7, 12, 60), missing_fractions=(0.3, 0.7)),
    st.sampled_from([1, 2, 5, 9]),
)
def test_each_cell_equals_the_reference(case, k):
    assert_matches_reference(case, k)


@given(mixed.make_case_strategy(row_counts=(60,), missing_fractions=(0.1,)), st.data())
def test_blocks_of_missing_columns_equal_the_reference(case, data):
    column_count = case.train.shape[1]
    blocks = np.array(data.draw(st.lists(st.integers(0, 2), min_size=column_count, max_size=column_count)))
    train, queries = case.train.copy(), case.queries.copy()
    for table in train[2:], queries:  # Block 2 is in both halves, and two training rows stay complete.
        table[np.arange(len(table))[:, None] % 2 == blocks] = np.nan
    assert_matches_reference(
        dataclasses.replace(case, train=train, queries=queries), data.draw(st.integers(1, 3))
    )


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


@pytest.mark.parametrize(("weights", "row_count"), [("uniform", 800), ("distance", 800), ("uniform", 2400)])
def test_disjoint_blocks_get_the_column_means_from_a_linear_number_of_pairs(monkeypatch, weights, row_count):
    table = np.random.default_rng(0).integers(2**20, size=(row_count, 10)).astype(float)
    table[::2, :5] = table[1::2, 5:] = np.nan
    calls = count_calls(monkeypatch, batch, "measure_candidates")
    filled = Imputer.fit(table, weights=weights).transform(table)
    assert np.array_equal(filled, np.where(np.isnan(table), np.nanmean(table, axis=0), table))
    assert len(calls) <= 6
    assert sum(rows.offsets[-1] for *_, rows in calls) < 30 * len(table)


@pytest.mark.parametrize("missing_fraction", [0.3, 0.6, 0.99])
def test_the_number_of_queries_changes_no_bit(missing_fraction):
    rng = np.random.default_rng(0)
    table = rng.integers(1, 21, size=(2400, 5)).astype(float)
    table[:, :2][rng.random((2400, 2)) < missing_fraction] = np.nan
    imputer, queries = Imputer.fit(table, weights="distance"), np.tile(table, (2, 1))
    expected = np.vstack([imputer.transform(part) for part in np.split(table, 24)])
    assert np.array_equal(imputer.transform(queries), np.tile(expected, (2, 1)))


def test_a_column_that_no_donor_has_does_not_make_a_query_far(monkeypatch):
    table = np.random.default_rng(0).normal(size=(800, 3))
    table[:400, 0] = table[400:, 1] = np.nan
    table[:, 2] = np.arange(800) * 1e-12 + np.arange(800) % 2  # 200 distinct donors tie
    calls = count_calls(monkeypatch, batch, "_attach_exponents")
    filled = Imputer.fit(table).transform(table[:2])
    assert filled[0, 0] == pytest.approx(table[400::2, 0].mean())
    assert not calls


def test_unmeasured_columns_are_read_and_searched_together(monkeypatch):
    table = np.random.default_rng(0).normal(size=(40, 256))
    table[0, 1:] = np.nan
    frame = pd.DataFrame(table).assign(name=[f"person {row}" for row in range(40)])
    drafts = count_calls(monkeypatch, _imputer, "draft_schema")
    searches = count_calls(monkeypatch, batch, "measure_candidates")
    filled = Imputer.fit(frame, k=1, importance=[1] + [0] * 256).transform(frame)
    nearest = 1 + abs(table[1:, 0] - table[0, 0]).argmin()
    assert filled.iloc[0, 1:-1].tolist() == table[nearest, 1:].tolist()
    assert len(drafts) < 20
    assert len(searches) == 1


@given(
    mixed.make_case_strategy(
        distributions=("grid", "dummy", "few categories"), missing_fractions=(0.3,), dtypes=("f8",)
    ),
    st.data(),
)
def test_a_unit_conversion_scales_only_the_cells_of_its_column(case, data):
    factors = np.ones(case.train.shape[1])
    factors[list(case.scale[:1])] = data.draw(st.sampled_from([1000, 2.54, 1 / 3]))
    before, after = (
        Imputer.fit(each_case.train, 3, **each_case.options).transform(each_case.queries)
        for each_case in (case, case.convert_units(factors))
    )
    np.testing.assert_allclose(after, before * factors, rtol=2.0**-51)  # two roundings on each side
    assert np.array_equal(after[:, factors == 1], before[:, factors == 1])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_complete_donors_give_the_result_of_scikit_learn_on_standardised_data(weights):
    train = mixed.make_case(3, 700, ["gaussian"] * 6, "euclidean", 0).train
    queries = mixed.make_case(2, 700, ["gaussian"] * 6, "euclidean", 0.25).train
    imputer = Imputer.fit(train, weights=weights)
    peer = KNNImputer(weights=weights).fit(imputer.scaler.transform(train))
    expected = imputer.scaler.inverse_transform(peer.transform(imputer.scaler.transform(queries)))
    np.testing.assert_allclose(imputer.transform(queries), expected, atol=1e-4)


def test_the_result_has_the_container_and_units_of_the_input():
    imputer, before = Imputer.fit(PARCELS, k=1), PARCELS.copy()
    expected = PARCELS.assign(kg=np.float32([1, 2, 1, 1.5]), box=PARCELS["box"].fillna("large"))
    for loaded in imputer, pickle.loads(pickle.dumps(imputer)):
        pd.testing.assert_frame_equal(loaded.transform(PARCELS), expected)
    pd.testing.assert_frame_equal(PARCELS, before)
    assert imputer.transform(pl.from_pandas(PARCELS))["box"].to_list() == expected["box"].tolist()
    assert imputer.transform({"mm": 129, "kg": None, "box": None}) == {"mm": 129, "kg": 2, "box": "large"}
    lazy = imputer.transform(dd.from_pandas(PARCELS, npartitions=2))
    assert lazy.compute(scheduler="sync")["kg"].tolist() == [1, 2, 1, 1.5]


def test_a_row_without_cells_gets_the_mean_and_the_mode():
    assert Imputer.fit(PARCELS).transform([None, None, None]) == [1.5, 115, "small"]


def test_an_unmeasured_column_is_filled_and_other_text_passes_through():
    frame = PARCELS.assign(name=["a", None, "c", "d"], batch=[7, None, 7, 7])
    importance = {"kg": 0, "box": 0, "name": 0}
    filled = Imputer.fit(frame, k=1, importance=importance, constant="drop").transform(frame)
    assert (filled["kg"].tolist(), filled["box"]["z"], filled["batch"]["x"]) == ([1, 2, 1, 1.5], "large", 7)
    assert filled["name"].equals(frame["name"])


@pytest.mark.parametrize("options", [{}, {"constant": "drop"}, {"constant": "zero"}])
def test_an_empty_column_passes_through(options):
    train = np.array([[0, np.nan, 10], [1, np.nan, np.nan], [5, np.nan, 30]])
    imputer = Imputer.fit(train, k=1, **options)
    filled = imputer.transform(np.vstack([train, [4, 7, np.nan]]))
    np.testing.assert_array_equal(filled, [[0, np.nan, 10], [1, np.nan, 10], [5, np.nan, 30], [4, 7, 30]])
    frame = pd.DataFrame(train, columns=list("abc")).assign(b=None)
    filled = Imputer.fit(frame, k=1, **options).transform(frame)
    pd.testing.assert_frame_equal(filled, frame.assign(c=[10.0, 10, 30]))


def test_a_constant_column_beside_an_empty_one_still_raises():
    with pytest.raises(ConstantColumnError, match="column 2") as caught:
        Imputer.fit([[0, None, 7], [1, None, 7]])
    assert 2 in caught.value.columns


def test_all_rows_vote_if_k_exceeds_the_row_count():
    assert Imputer.fit([[0, 0], [1, 1], [5, 2]], k=2**62).transform([None, 1]) == [2, 1]


def test_memory_is_not_quadratic_in_the_column_count():
    rng = np.random.default_rng(0)
    train = rng.normal(size=(300, 600))
    imputer, queries = Imputer.fit(train), np.where(rng.random(train.shape) < 0.5, np.nan, train)
    imputer.transform(queries[:9])
    tracemalloc.start()
    imputer.transform(queries)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 40 * queries.nbytes
