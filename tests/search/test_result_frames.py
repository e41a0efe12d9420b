"""`to_frame` has a row for each pair, in the library of the input."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from saving.loaders import reload_via_skops
from saving.released import RELEASED_DIRECTORY

from unitfree import Classifier, Neighbours

TRAIN = {"a": [0.0, 1.0, 1.0, 4.0, 9.0], "b": [0.0, 1.0, 1.0, 0.0, 3.0]}
QUERIES = {"a": [0.0, 90.0, 4.0], "b": [0.5, 0.0, 0.0]}
CALLS = {
    "nearest": lambda model, queries: model.neighbours.nearest(queries, 2),
    "within": lambda model, queries: model.neighbours.within(queries, 1.5),
    "voters": lambda model, queries: model.voters(queries),
}
FRAME_TYPES = {pd.DataFrame: pd.DataFrame, pl.DataFrame: pl.DataFrame, pa.table: pa.Table}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def fit_model(train=TRAIN):
    return Classifier.fit(train, list("pqpqp"), 2, "distance")


def reload_via_pickle(value, _):
    return pickle.loads(pickle.dumps(value))


def list_expected_rows(result):
    floats = [getattr(result, name) for name in ("distances", "weights") if hasattr(result, name)]
    return [
        (query, row, position + 1, *(values[query][position] for values in floats), result.stable[query])
        for query, rows in enumerate(result.indices)
        for position, row in enumerate(rows)
    ]


@each_call
@pytest.mark.parametrize("make_frame", FRAME_TYPES)
def test_a_frame_lists_each_pair_in_the_library_of_the_queries(call, make_frame):
    result = call(fit_model(pl.DataFrame(TRAIN)), make_frame(QUERIES))
    frame = result.to_frame()
    assert type(frame) is FRAME_TYPES[make_frame]
    assert nw.from_native(frame).rows() == list_expected_rows(result)
    weight = ["weight"] * hasattr(result, "weights")
    assert nw.from_native(frame).columns == [
        "query_index",
        "row_index",
        "rank",
        "distance",
        *weight,
        "stable",
    ]


@each_call
@pytest.mark.parametrize("queries", [np.ones((2, 2)), np.ones(2), [[1, 1]], {"a": 1, "b": 1}, QUERIES])
def test_other_queries_get_the_library_of_the_training_table_or_else_pandas(call, queries):
    assert type(call(fit_model(pl.DataFrame(TRAIN)), queries).to_frame()) is pl.DataFrame
    assert type(call(fit_model(), queries).to_frame()) is pd.DataFrame


def test_the_library_can_be_chosen_and_is_validated():
    found = Neighbours.fit(nw.from_native(pa.table(TRAIN))).nearest_others(1)
    assert type(found.to_frame()) is pa.Table
    assert type(found.to_frame("polars")) is pl.DataFrame
    with pytest.raises(ValueError, match=r"library must be 'pandas' or .*, got 'numpy'"):
        found.to_frame("numpy")


@each_call
def test_a_point_and_no_queries_give_the_same_columns_as_a_table(call):
    model = fit_model()
    expected = call(model, [[0.0, 0.5]]).to_frame()
    assert_frame_equal(call(model, [0.0, 0.5]).to_frame(), expected)
    assert_frame_equal(call(model, np.empty((0, 2))).to_frame(), expected[:0])


def test_a_frame_shares_no_memory_with_its_result():
    found = Neighbours.fit(pl.DataFrame(TRAIN)).nearest(QUERIES, 2)
    frame, expected = found.to_frame(), found.distances.ravel().tolist()
    found.distances[:] = -1
    assert frame["distance"].to_list() == expected


@each_call
@pytest.mark.parametrize("load", [reload_via_pickle, reload_via_skops])
def test_saving_keeps_the_library_of_a_result_and_of_an_index(call, load):
    model = fit_model(pl.DataFrame(TRAIN))
    result = call(model, QUERIES)
    assert load(result, None).to_frame().equals(result.to_frame())
    assert call(load(model, None), QUERIES).to_frame().equals(result.to_frame())


@pytest.mark.parametrize("name", ["Found", "FoundWithin", "Voters"])
def test_a_released_result_has_a_pandas_frame(name):
    result = pickle.loads(pickle.loads((RELEASED_DIRECTORY / "objects-0.2.1.pickle").read_bytes())[name])
    assert list(result.to_frame().itertuples(index=False, name=None)) == list_expected_rows(result)


@each_call
@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_lazy_result_gives_a_dask_frame_with_positions_in_all_queries(call, is_sharded):
    train, queries = pd.DataFrame(TRAIN), pd.DataFrame(QUERIES)
    model, expected = fit_model(dd.from_pandas(train, 2) if is_sharded else train), call(fit_model(), queries)
    for lazy in dd.from_pandas(queries, 3), da.from_array(queries.to_numpy(), chunks=((2, 0, 1), 2)):
        result = call(model, lazy)
        frame = result.to_frame()
        assert isinstance(frame, dd.DataFrame)
        assert_frame_equal(frame.compute().reset_index(drop=True), expected.to_frame())
        assert_frame_equal(dask.compute(result)[0].to_frame(), expected.to_frame())
    assert call(model, pl.DataFrame(QUERIES)).to_frame().equals(expected.to_frame("polars"))


def test_shuffled_queries_have_no_positions():
    found = Neighbours.fit(TRAIN).nearest(dd.from_pandas(pd.DataFrame(QUERIES), 2).shuffle("a"), 1)
    with pytest.raises(ValueError, match=r"frame\.persist\(\)"):
        found.to_frame()
