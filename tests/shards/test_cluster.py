"""Shards on worker processes: placement, worker failure, and a table that exceeds one worker's memory."""

import os
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster
from samples import typed
from shards.assertions import assert_identical

from unitfree import Classifier, Neighbours, Regressor
from unitfree._search.local import LocalBackend

RNG = np.random.default_rng(5)
WORKER_BYTES = 600 * 2**20


@contextmanager
def start_two_workers(directory, **options):
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),  # which depends on timing
        LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=str(directory), **settings, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with start_two_workers(tmp_path_factory.mktemp("workers"), memory_limit=WORKER_BYTES) as client:
        yield client


def get_shards_by_worker(client):
    keys_by_worker = client.has_what()
    return {
        worker: [key for key in keys if key_split(key) == "build_shard"]
        for worker, keys in keys_by_worker.items()
    }


def get_transferred_keys(client):
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    return [key for log in logs.values() for transfer in log for key in transfer["keys"]]


def test_shards_stay_on_their_workers_and_are_rebuilt_after_a_failure(client, monkeypatch):
    train = da.random.default_rng(1).normal(size=(3000, 3), chunks=((0, 1900, 1, 1099), 3)).round(1)
    rows, queries = train.compute(), RNG.normal(size=(50, 3)).round(1)
    local_models = Classifier.fit(rows, rows[:, 0] > 0), Regressor.fit(rows, rows[:, 1])
    expected = (
        local_models[0].predict_proba(queries),
        local_models[1].predict_others(),
        local_models[0].neighbours.nearest(queries),
    )

    monkeypatch.delattr(LocalBackend, "__init__")  # in this process alone
    classifier, regressor = Classifier.fit(train, train[:, 0] > 0), Regressor.fit(train, rows[:, 1])

    def assert_results():
        assert_identical(classifier.predict_proba(queries), expected[0])
        assert_identical(regressor.predict_others(), expected[1])
        assert_identical(classifier.neighbours.nearest(da.from_array(queries, 20)), expected[2])

    assert_results()
    transferred = {key_split(key) for key in get_transferred_keys(client)}
    assert "search_shard" in transferred
    assert transferred & {"build_shard", "attach_classes", "attach_values"} == set()
    keys_by_worker = get_shards_by_worker(client)
    assert len({key for keys in keys_by_worker.values() for key in keys}) == 6
    killed_worker = max(keys_by_worker, key=lambda worker: len(keys_by_worker[worker]))
    process = psutil.Process(client.run(os.getpid, workers=[killed_worker])[killed_worker])
    process.kill()
    assert_results()
    assert killed_worker not in client.has_what()


def test_sharded_predictions_are_assigned_to_a_shuffled_frame(client):
    """Each partition's task submits its search from a worker process, which has one thread."""
    table = pd.DataFrame({"a": RNG.normal(size=60), "key": RNG.integers(9, size=60), "y": np.arange(60.0)})
    frame = dd.from_pandas(table, 3).shuffle("key")
    client.wait_for_workers(2, timeout=120)
    model = Regressor.fit(frame[["a"]], frame["y"], k=1)
    result = frame.assign(predicted=model.predict(frame[["a"]])).compute()
    assert sorted(result["y"]) == table["y"].tolist()
    assert result["predicted"].tolist() == result["y"].tolist()


@pytest.mark.slow
def test_a_table_larger_than_a_worker(client):
    client.wait_for_workers(2, timeout=120)
    row_count, column_count, block_count = 2**13, 256, 40

    def make_block(block_id=None):
        return np.random.default_rng(block_id[0]).normal(size=(row_count, column_count))

    train = da.map_blocks(
        make_block, chunks=((row_count,) * block_count, (column_count,)), meta=np.empty((0, column_count))
    )
    assert train.nbytes > WORKER_BYTES
    initial_rss = psutil.Process().memory_info().rss
    index = Neighbours.fit(train)
    block_indices = [0, 17, block_count - 1]
    found = index.nearest(np.array([make_block((block_index,))[5] for block_index in block_indices]), 2)
    assert found.indices[:, 0].tolist() == [block_index * row_count + 5 for block_index in block_indices]
    assert not found.distances[:, 0].any() and found.distances[:, 1].all()
    assert psutil.Process().memory_info().rss - initial_rss < train.nbytes / 4


def test_column_types_constraints_and_weights_give_the_bits_of_a_local_fit(client):
    case = typed.TypedCase(0, 300, 0.1, "euclidean", {"depot": "different", "sent": "less"})
    options = case.options | {"sample_weight": case.row_weights, "unmatched": "missing"}
    tables = dd.from_pandas(case.train, 2), case.train
    actual, expected = (Regressor.fit(each, case.labels, **options).predict(case.train) for each in tables)
    assert actual.tolist() == expected.tolist()
