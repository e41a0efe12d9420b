"""A sharded index on two one-thread workers, against the index in memory on two threads."""

import math

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from unitfree import Neighbours
from unitfree._input import read_table
from unitfree._neighbours import get_backend
from unitfree._runtime.threads import thread_count_override
from unitfree._search.backend import read_query_set
from unitfree._search.handlers.lists import KNearestHandler
from unitfree._search.sharded.shard_search import CandidateCollector, search_shard

from .timing import format_time, measure_best_time, print_header, print_row

K, WORKER_COUNT = 5, 2
PROJECTED_SHARD_COUNT = 100


def run_section(
    row_count: int = 10**7, query_count: int = 10**5, column_counts: tuple[int, ...] = (3, 8)
) -> None:
    traffic, override_token = [], thread_count_override.set(WORKER_COUNT)
    with (
        LocalCluster(
            n_workers=WORKER_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster),
    ):
        print_header("workload", "sharded", "in memory", "time ratio")
        for column_count in column_counts:
            traffic.append(_benchmark_backends(row_count, query_count, column_count))
    thread_count_override.reset(override_token)

    print()
    print_header(
        "columns", "bytes to a shard", "bytes from a shard", f"bytes for {PROJECTED_SHARD_COUNT} shards"
    )
    for column_count, (sent, received) in zip(column_counts, traffic, strict=True):
        print_row(
            f"{column_count}, per query",
            f"{sent:.0f}",
            f"{received:.0f}",
            f"{PROJECTED_SHARD_COUNT * (sent + received):,.0f}",
        )


def _benchmark_backends(row_count: int, query_count: int, column_count: int) -> tuple[float, float]:
    """Print the times, and return the bytes per query that are sent to a shard and received from it."""
    dask_array = (
        da.random.default_rng(0)
        .normal(size=(row_count, column_count), chunks=(-(-row_count // WORKER_COUNT), column_count))
        .persist()
    )
    wait(dask_array)
    table, queries = dask_array.compute(), np.random.default_rng(1).normal(size=(query_count, column_count))
    fit_times = [
        measure_best_time(lambda train=train: Neighbours.fit(train)) for train in (dask_array, table)
    ]
    sharded, local = Neighbours.fit(dask_array), Neighbours.fit(table)
    search_times = [
        measure_best_time(lambda index=index: index.nearest(queries, K)) for index in (sharded, local)
    ]
    assert np.array_equal(sharded.nearest(queries, K).indices, local.nearest(queries, K).indices)

    for workload, (sharded_time, local_time) in (
        (f"fit {row_count:,} × {column_count}", fit_times),
        (f"{query_count:,} queries", search_times),
        ("both", np.add(fit_times, search_times)),
    ):
        print_row(
            workload, format_time(sharded_time), format_time(local_time), f"{sharded_time / local_time:.1f}"
        )
    return _measure_traffic(sharded, queries[:1000])


def _measure_traffic(index: Neighbours, queries: np.ndarray) -> tuple[float, float]:
    """Return the bytes per query in the request and the response of one shard.

    Few of `queries` share a candidate, so this is close to the maximum for rows without ties.
    """
    backend, collector = get_backend(index), CandidateCollector.from_handler(KNearestHandler(K))
    query_set = read_query_set(read_table(queries, "queries"), backend.config, math.inf)
    arguments = [dask.delayed(value, traverse=False) for value in (query_set, collector)]
    candidates = dask.delayed(search_shard)(backend.shards[0], 0, *arguments).compute()
    received = sum(array.nbytes for array in (*candidates.rows, candidates.coordinates))
    return query_set.table.nbytes / len(queries), received / len(queries)
