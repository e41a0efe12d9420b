"""Dask arrays and frames give results bit-identical to in-memory ones, in one pass and without gathering."""

import os
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from unitfree import Classifier, ConstantColumnError, Imputer, Moments, Neighbours, Regressor, Scaler
from unitfree._input import read_numeric_table
from unitfree._input.dask import blocks
from unitfree._input.dask.dispatch import map_over_dask_blocks

RNG = np.random.default_rng(7)
ARRAY = RNG.normal(size=(120, 3)) * [1, 1e-3, 1e100] + [0, 1.7e9, 0]
FRAME = pd.DataFrame(
    {"a": ARRAY[:, 1], "b": np.float32(ARRAY[:, 0]), "same": 7, "n": pd.array(RNG.integers(9, size=120))},
    index=np.arange(120) * 3,
)
LABELS = RNG.choice(["small", "large"], 120).tolist()


@pytest.fixture(autouse=True)
def synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("chunks", [-1, (1, 3), (7, 2), (50, 1), ((0, 119, 0, 1), (1, 0, 2))])
@pytest.mark.parametrize(
    "data", [ARRAY, np.float32(ARRAY[:, :1] * [1, 2, 3]), RNG.integers(99, size=(120, 3))]
)
def test_results_are_identical_for_any_chunking(data, chunks):
    lazy, scaler = da.from_array(data, chunks), Scaler.fit(data, ddof=1)
    assert Moments.of(lazy) == Moments.of(data)
    assert Scaler.fit(lazy, ddof=1) == scaler
    standardised, expected = scaler.transform(lazy), scaler.transform(data)
    assert (standardised.shape, standardised.dtype) == (expected.shape, expected.dtype)
    assert_array_equal(standardised.compute(), expected, strict=True)
    assert_array_equal(scaler.inverse_transform(standardised).compute(), scaler.inverse_transform(expected))


@pytest.mark.parametrize("partitions", [1, 17])
def test_frames_keep_names_types_and_index(partitions):
    lazy, frame = dd.from_pandas(FRAME, partitions), FRAME[FRAME["n"] < 2]
    lazy, scaler = lazy[lazy["n"] < 2], Scaler.fit(frame, constant="drop")  # empties some partitions
    assert Scaler.fit(lazy, constant="drop") == scaler
    standardised, expected = scaler.transform(lazy[["n", "same", "b", "a"]]), scaler.transform(frame)
    pd.testing.assert_frame_equal(standardised.compute(), expected, check_exact=True)
    pd.testing.assert_series_equal(standardised["b"].compute(), expected["b"], check_exact=True)
    pd.testing.assert_frame_equal(
        scaler.inverse_transform(standardised).compute(), scaler.inverse_transform(expected)
    )
    with pytest.raises(ConstantColumnError, match="'same'"):
        Scaler.fit(lazy)


def test_chunks_with_unknown_row_count():
    lazy, rows = da.from_array(ARRAY, (25, 2)), ARRAY[ARRAY[:, 0] > 0]
    lazy = lazy[lazy[:, 0] > 0]
    assert_array_equal(Scaler.fit(lazy).transform(lazy).compute(), Scaler.fit(rows).transform(rows))


def test_masks_are_kept():
    lazy, masked = da.ma.masked_less(da.from_array(ARRAY, (25, 2)), -1), np.ma.masked_less(ARRAY, -1)
    scaler = Scaler.fit(lazy, missing="skip")
    assert scaler == Scaler.fit(masked, missing="skip")
    assert_array_equal(scaler.transform(lazy).compute(), scaler.transform(masked))


@pytest.mark.parametrize("as_frame", [False, True])
def test_fit_reads_each_block_once_and_results_read_only_requested_blocks(as_frame):
    reads = []

    def load_block(block_index):
        reads.append(block_index)
        return ARRAY[10 * block_index :][:10]

    lazy = da.concatenate([da.from_delayed(dask.delayed(load_block)(n), (10, 3), float) for n in range(12)])
    lazy = dd.from_dask_array(lazy) if as_frame else lazy
    scaler, model = Scaler.fit(lazy), Classifier.fit(ARRAY, LABELS)
    assert sorted(reads) == list(range(12))
    reads.clear()
    found = model.neighbours.nearest(lazy)
    results = scaler.transform(lazy), model.predict(lazy), found.indices
    assert reads == []
    for result in results:
        result.partitions[4].compute()
    assert reads == [4, 4, 4]


@pytest.mark.parametrize(
    ("data", "lazy"), [(ARRAY, da.from_array(ARRAY, ((50, 0, 70), 2))), (FRAME, dd.from_pandas(FRAME, 3))]
)
def test_indexes_and_models_map_over_blocks(data, lazy):
    classifier, regressor = (
        Classifier.fit(data, LABELS, constant="drop"),
        Regressor.fit(data, ARRAY, constant="drop"),
    )
    for method in (classifier.predict, classifier.predict_proba, regressor.predict):
        assert_array_equal(method(lazy).compute(), method(data), strict=True)
    for method in (
        partial(classifier.neighbours.nearest, k=3),
        partial(classifier.neighbours.within, radius=0.8),
    ):
        results = dask.compute(*vars(method(lazy)).values())
        for result, expected in zip(results, vars(method(data)).values(), strict=True):
            assert [row.tolist() for row in result] == [row.tolist() for row in expected]


def test_errors_give_the_location_in_the_collection():
    data = ARRAY.copy()
    data[77, 2] = np.nan
    for lazy, location in [
        (da.from_array(data, (10, 2)), "row 77, column 2"),
        (dd.from_pandas(pd.DataFrame(data, columns=list("abc")), 12), "partition 7, row 7, column 'c'"),
    ]:
        for method in (Scaler.fit, lambda lazy: Scaler.fit(ARRAY).transform(lazy).compute()):
            with pytest.raises(ValueError, match=location):
                method(lazy)


@pytest.mark.parametrize(
    ("method", "lazy", "message"),
    [
        (Scaler.fit, da.ones(5), "2-D"),
        (Scaler.fit, dd.from_pandas(FRAME, 2)["a"], "2-D"),
        (Scaler.fit, dask.delayed(np.ones)((3, 2)), "Dask array or frame"),
        (Scaler.fit, dd.from_pandas(FRAME.assign(t="x"), 2), "column 't'.* text"),
        (partial(Scaler.fit, missing="skip"), dd.from_pandas(FRAME.assign(t="x"), 2), "column 't'.* text"),
        (Scaler([0], [1]).transform, dd.from_pandas(pd.DataFrame({"t": ["x"]}), 1), "column 't'.* text"),
        (partial(Classifier.fit, ARRAY), da.ones(120), r"\.compute\(\)"),
        (partial(Regressor.fit, ARRAY), dd.from_pandas(FRAME, 2)["a"], r"\.compute\(\)"),
        (Scaler([0], [1]).transform, da.ones((5, 2)), "expected 1 columns"),
        (Scaler([0], [1]).transform, dd.from_pandas(FRAME, 2)["a"], "2-D"),
        (Scaler([0], [1], names=["z"]).transform, dd.from_pandas(FRAME, 2), r"missing: \['z'\]"),
    ],
)
def test_invalid_collections_raise_eagerly(method, lazy, message):
    with pytest.raises(ValueError, match=message):
        method(lazy)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_on_two_worker_processes(client):
    lazy, model = dd.from_pandas(FRAME, 6), Classifier.fit(FRAME, LABELS, constant="drop")
    assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
    with client.as_current(), dask.config.set(scheduler="distributed"):
        assert Scaler.fit(lazy, constant="drop") == model.scaler
        pd.testing.assert_frame_equal(model.scaler.transform(lazy).compute(), model.scaler.transform(FRAME))
        assert_array_equal(model.predict(lazy).compute(), model.predict(FRAME))


def test_moments_are_identical_after_a_worker_is_killed(client, tmp_path):
    def load_block(block):
        """Kill the first worker that reaches its fifth block, so that its summaries are lost."""
        log = tmp_path / f"worker-{os.getpid()}"
        with log.open("a") as file:
            file.write(".")
        if log.stat().st_size == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            psutil.Process().kill()
        time.sleep(0.01)
        return block

    workers = set(client.run(os.getpid).values())
    with client.as_current(), dask.config.set(scheduler="distributed"):
        moments = Moments.of(da.from_array(ARRAY, (4, 3)).map_blocks(load_block, meta=ARRAY[:0]))
    client.wait_for_workers(2, timeout=120)  # let the replacement start before the cluster closes
    assert int((tmp_path / "killed").read_text()) in workers
    assert sum(log.stat().st_size for log in tmp_path.glob("worker-*")) > 30
    assert moments == Moments.of(ARRAY)


@dataclass
class RowFeatures:
    first: np.ndarray
    positive: tuple


class FittedStub:
    @map_over_dask_blocks("queries")
    def compute_features(self, queries, shift=0, *, progress=False):
        assert not progress
        rows = read_numeric_table(queries, "queries").to_dense(np.dtype(float)) + shift
        return RowFeatures(rows[:, :2], tuple(row[row > 0] for row in rows))


@pytest.mark.parametrize("lazy", [da.from_array(ARRAY, (50, 2)), dd.from_array(ARRAY, 50)])
def test_decorated_method_accepts_positional_and_keyword_arguments(lazy):
    fitted = FittedStub()
    expected = fitted.compute_features(ARRAY, 1)
    for found in (
        fitted.compute_features(lazy, 1, progress=True),
        fitted.compute_features(queries=lazy, shift=1),
    ):
        assert_array_equal(found.first.compute(), expected.first, strict=True)
        assert list(map(list, found.positive.compute())) == list(map(list, expected.positive))


@pytest.mark.parametrize("lazy", [da.from_array(ARRAY, (5, 3)), dd.from_array(ARRAY, 5)])
def test_each_worker_is_sent_a_fitted_object_once(client, tmp_path, lazy):
    class UnpickleLogger:
        """Logs the ID of each process that unpickles it."""

        def __init__(self, log):
            self.log = log

        def __setstate__(self, state):
            self.log = state["log"]
            with self.log.open("a") as file:
                print(os.getpid(), file=file)

        @map_over_dask_blocks("data", returns_frame=True)
        def get_input(self, x):
            return x.parts[0] if x.frame is None else x.frame

    assert_array_equal(
        client.compute(UnpickleLogger(tmp_path / "log").get_input(lazy)).result(timeout=30), ARRAY
    )
    loads = Counter(map(int, (tmp_path / "log").read_text().split()))
    assert max(loads[worker] for worker in client.run(os.getpid).values()) == 1


def test_dask_sees_the_size_of_a_fitted_object():
    class LargeStub(FittedStub):
        def __sizeof__(self):
            return 10**9

    graph = dict(LargeStub().compute_features(da.ones((4, 2))).first.dask)
    assert sum(sizeof(getattr(task, "value", task)) >= 10**9 for task in graph.values()) == 1


def test_transforming_adds_no_task_to_a_block():
    lazy = da.ones((500, 3), chunks=(10, 3)) + 1
    (optimised,) = dask.optimize(Scaler.fit(ARRAY).transform(lazy))
    assert len(optimised.dask) <= 50 + 1


def compute_weighted_sum(table, weights):
    return int(table.to_dense(np.dtype(float))[:, 0] @ np.asarray(weights))


def test_weights_are_aligned_with_their_blocks():
    values, weights = np.arange(20.0).reshape(10, 2), np.arange(10)
    array, frame = da.from_array(values, ((3, 0, 7), 1)), dd.from_array(values, 4, columns=["a", "b"])
    for data, sample_weight in [
        (array, weights.tolist()),
        (array, da.from_array(weights, 4)),
        (frame, frame["a"] / 2),
    ]:
        assert blocks.reduce_blocks(data, "data", compute_weighted_sum, sample_weight) == 570
    for data, sample_weight, message in [
        (array, weights[1:], "each of the 10 rows of data, got 9"),
        (array, values, "must be 1-D"),
        (frame, weights, "same partitions"),
    ]:
        with pytest.raises(ValueError, match=message):
            blocks.reduce_blocks(data, "data", compute_weighted_sum, sample_weight)


def test_unknown_column_count_raises():
    lazy = da.from_array(ARRAY, (50, 2))
    lazy = lazy[:, lazy[0] != 0]
    for method in Scaler.fit, Scaler.fit(ARRAY).transform, Neighbours.fit(ARRAY).nearest:
        with pytest.raises(ValueError, match=r"unknown column count.*compute_chunk_sizes"):
            method(lazy)
    assert Scaler.fit(lazy.compute_chunk_sizes()) == Scaler.fit(ARRAY)


def test_frames_with_categories_and_missing_cells_map_over_blocks():
    frame = FRAME[["a", "b"]].assign(size=pd.Categorical(LABELS))
    frame.iloc[::7, 1] = frame.iloc[::9, 2] = np.nan
    lazy = dd.from_pandas(frame, 4)
    model, imputer = Regressor.fit(frame, ARRAY[:, 0], missing="skip"), Imputer.fit(frame)
    assert_array_equal(model.predict(lazy).compute(), model.predict(frame), strict=True)
    pd.testing.assert_frame_equal(
        imputer.transform(lazy).compute(), imputer.transform(frame), check_exact=True
    )
    assert min(sizeof(model), sizeof(model.neighbours), sizeof(imputer)) > frame["a"].nbytes
