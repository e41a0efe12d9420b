"""Dask frames that were read, filtered, joined, shuffled or repartitioned keep rows and targets paired."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from unitfree import Classifier, Imputer, Neighbours, Regressor, Scaler

RNG = np.random.default_rng(22)
ROW_COUNT = 160
COLUMNS = ["a", "b"]
FRAME = pd.DataFrame(RNG.normal(size=(ROW_COUNT, 6)).round(4), columns=list("abcdef")).assign(
    key=RNG.integers(12, size=ROW_COUNT),
    y=np.arange(ROW_COUNT, dtype=float),
    label=RNG.choice(["p", "q", "r"], ROW_COUNT),
)
LOOKUP = pd.DataFrame({"key": range(12), "extra": np.arange(12.0)})


def merge_lookup(frame):
    return frame.merge(dd.from_pandas(LOOKUP, 3), on="key", broadcast=False)


def filter_rows(frame):
    return frame[frame["c"] > -1]


TRANSFORMS = {
    "read": lambda frame: frame,
    "filtered and repartitioned": lambda frame: filter_rows(frame).repartition(npartitions=3),
    "merged": merge_lookup,
    "merged and filtered": lambda frame: filter_rows(merge_lookup(frame)),
    "merged and repartitioned": lambda frame: merge_lookup(frame).repartition(npartitions=5),
    "shuffled": lambda frame: frame.shuffle("key"),
    "sorted": lambda frame: frame.sort_values("key"),
    "indexed": lambda frame: frame.set_index("key"),
}


@pytest.fixture(scope="module", params=["threads", "client"])
def scheduler(request):
    if request.param == "threads":
        with dask.config.set(scheduler="threads", num_workers=4):
            yield
        return
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=dashboard, **options) as cluster,
        Client(cluster),
    ):
        yield


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("frames")
    for index, start in enumerate(range(0, ROW_COUNT, 40)):
        FRAME[start : start + 40].to_parquet(directory / f"{index}.parquet")
        FRAME[start : start + 40].to_csv(directory / f"{index}.csv", index=False)
    return directory


@pytest.fixture
def parquet_frame(directory):
    return dd.read_parquet(directory / "*.parquet")


@pytest.fixture(params=[*TRANSFORMS, "CSV"])
def frame(request, scheduler, directory, parquet_frame):
    if request.param == "CSV":
        return filter_rows(dd.read_csv(directory / "*.csv")).shuffle("key")
    return TRANSFORMS[request.param](parquet_frame)


def test_fit_pairs_rows_with_targets_and_weights(frame):
    expected = frame.compute()
    regressor = Regressor.fit(frame[COLUMNS], frame["y"], k=1)
    assert_array_equal(regressor.predict(expected[COLUMNS]), expected["y"])
    assert regressor.scaler == Scaler.fit(frame[COLUMNS]) == Scaler.fit(expected[COLUMNS])
    weighted = Scaler.fit(frame[COLUMNS], sample_weight=frame["y"])
    assert weighted == Scaler.fit(expected[COLUMNS], sample_weight=expected["y"])


def test_predictions_are_assigned_to_their_rows(frame):
    in_memory = Regressor.fit(FRAME[COLUMNS], FRAME["y"], k=1)
    sharded = Classifier.fit(dd.from_pandas(FRAME[COLUMNS], 2), FRAME["label"], k=1)
    result = frame.assign(
        value=in_memory.predict(frame[COLUMNS]), predicted=sharded.predict(frame[COLUMNS])
    ).compute()
    assert len(result) > ROW_COUNT / 2
    assert result["value"].tolist() == result["y"].tolist()
    assert result["predicted"].tolist() == result["label"].tolist()


def test_result_fields_of_a_shuffled_frame_are_its_columns(scheduler, parquet_frame):
    frame, index = merge_lookup(parquet_frame), Neighbours.fit(FRAME[COLUMNS])
    found, within = index.nearest(frame[COLUMNS], 2), index.within(frame[COLUMNS], 0)
    result = frame.assign(first=found.indices[0], distance=found.distances[1], equal=within.indices).compute()
    assert_array_equal(result["first"], result["y"])
    assert_array_equal(np.concatenate(result["equal"].tolist()), result["y"])
    assert_array_equal(result["distance"], index.nearest(result[COLUMNS], 2).distances[:, 1])


@pytest.mark.parametrize(
    "split",
    [
        lambda frame: (frame[COLUMNS], frame["y"].repartition(npartitions=2)),
        lambda frame: (frame[COLUMNS][frame["y"] >= 0], frame["y"][frame["y"] >= 0]),
        lambda frame: ((array := frame[[*COLUMNS, "y"]].values)[:, :2], array[:, 2]),
    ],
    ids=["other partitions", "filtered separately", "slices of one array"],
)
def test_targets_that_share_the_shuffle_are_paired(scheduler, parquet_frame, split):
    model = Regressor.fit(*split(merge_lookup(parquet_frame)), k=1)
    assert_array_equal(model.predict(FRAME[COLUMNS].to_numpy()), FRAME["y"])


@pytest.mark.parametrize(
    "fit",
    [
        lambda frame: Regressor.fit(frame[COLUMNS], frame["y"].compute(), k=1),
        lambda frame: Regressor.fit(frame[COLUMNS].values, frame["y"].values, k=1),
        lambda frame: Regressor.fit(frame[COLUMNS], frame["y"].values, k=1),
    ],
    ids=["targets in memory", "two arrays", "frame and array"],
)
def test_targets_from_another_computation_require_persist(scheduler, parquet_frame, fit):
    frame = merge_lookup(parquet_frame)
    with pytest.raises(ValueError, match=r"values cannot be paired.*persist\(\)"):
        fit(frame)
    assert_array_equal(fit(frame.persist()).predict(FRAME[COLUMNS].to_numpy()), FRAME["y"])


def test_leave_one_out_after_a_shuffle_requires_persist(scheduler, parquet_frame):
    frame = merge_lookup(parquet_frame)
    with pytest.raises(ValueError, match=r"Leave-one-out.*persist\(\)"):
        Regressor.fit(frame[COLUMNS], frame["y"]).predict_others()
    frame = frame.persist()
    model = Regressor.fit(frame[COLUMNS], frame["y"])
    result = frame.assign(other=model.predict_others()).compute()
    assert_array_equal(result["other"], Regressor.fit(result[COLUMNS], result["y"]).predict_others())


def assert_declared_dtypes(lazy):
    for partition in dask.compute(*lazy.to_delayed()):
        assert partition.dtypes.to_dict() == lazy.dtypes.to_dict()


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "int32[pyarrow]", "parquet"])
def test_imputer_declares_the_dtypes_that_it_computes(dtype, tmp_path):
    columns = {"x": [0.0, 1, 2, 3, 4, 5], "count": [1, None, 2, 5, 6, 7]}
    if dtype == "parquet":  # declared as int64, and read as float64 where there is a gap
        for start in 0, 3:
            pq.write_table(pa.table(columns).slice(start, 3), tmp_path / f"{start}.parquet")
        frame, lazy = pd.DataFrame(columns), dd.read_parquet(tmp_path)
    else:
        frame = pd.DataFrame(columns).astype({"count": dtype})
        lazy = dd.from_pandas(frame, 2)
    filled = Imputer.fit(frame, k=2).transform(lazy)
    assert_declared_dtypes(filled)
    assert filled["count"].sum().compute() == 22.5


def test_imputer_declares_the_categories_that_it_can_fill_in():
    train = pd.DataFrame({"x": [0.0, 1, 9], "town": pd.Categorical(["p", "p", "q"])})
    queries = pd.DataFrame({"x": [0.0, 9], "town": pd.Categorical(["p", None])})
    filled = Imputer.fit(train, k=1).transform(dd.from_pandas(queries, 2))
    assert_declared_dtypes(filled)
    assert filled["town"].compute().tolist() == ["p", "q"]


def test_imputer_keeps_booleans_and_the_order_of_levels():
    size = pd.Categorical(["S", "M", "L"], ["S", "M", "L"], ordered=True)
    train = pd.DataFrame({"x": [0.0, 5, 9], "size": size, "flag": pd.array([False, True, False])})
    queries = train.assign(
        size=pd.Categorical(["S", None, "L"], ["S", "L"], ordered=True), flag=pd.array([False, None, False])
    )
    filled = Imputer.fit(train, k=1).transform(dd.from_pandas(queries, 3))
    assert_declared_dtypes(filled)
    pd.testing.assert_frame_equal(filled.compute(), train)


def test_imputer_declares_floats_for_a_masked_integer_array():
    array = np.ma.masked_equal([[0, 1], [1, -1], [2, 2], [3, 5]], -1)
    filled = Imputer.fit(array, k=2).transform(dask.array.from_array(array, (2, 2)))
    assert {filled.dtype, *(block.compute().dtype for block in filled.blocks)} == {np.dtype(float)}
    assert filled.sum().compute() == 15.5


@pytest.mark.parametrize("labels", [[False, False, True, False], [7, 3, 5, 3]], ids=["boolean", "integer"])
def test_an_unmatched_query_is_null_in_an_assigned_column(labels):
    frame = dd.from_pandas(pd.DataFrame({"day": [1, 2, 3, 4]}), 2)
    options = {"k": 1, "constraints": {"day": "less"}, "unmatched": "missing"}
    in_memory, sharded = (Classifier.fit(train, labels, **options) for train in (frame.compute(), frame))
    for predictions in in_memory.predict(frame), sharded.predict(frame), sharded.predict_others():
        column = frame.assign(predicted=predictions).compute()["predicted"]
        assert column.isna().tolist() == [True, False, False, False]
        assert column.tolist()[1:] == labels[:-1]
