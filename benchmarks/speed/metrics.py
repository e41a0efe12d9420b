"""Fit plus search under the Manhattan and Chebyshev metrics."""

from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors
lazy import faiss

from unitfree import Neighbours

from . import peers
from .data import Array, make_synthetic
from .timing import Call, compare_with_peers, print_header

METRICS = {"manhattan": (1, faiss.METRIC_L1), "chebyshev": (np.inf, faiss.METRIC_Linf)}
CASES = [("Gaussian", 3), ("clustered", 8), ("Gaussian", 8), ("Gaussian", 16), ("Gaussian", 64)]
ROW_COUNT, QUERY_COUNT = 50_021, 2_003


def make_peer_searches(train: Array, queries: Array, metric: str) -> dict[str, Call]:
    p, faiss_metric = METRICS[metric]

    def search_scipy(leaf_size: int) -> object:
        scaled_train, scaled_queries = peers.standardise(train, queries)
        return peers.build_scipy_tree(scaled_train, leaf_size).query(
            scaled_queries, 5, p=p, workers=peers.THREAD_COUNT
        )

    def search_sklearn() -> object:
        scaled_train, scaled_queries = peers.standardise(train, queries, np.float32)
        return (
            NearestNeighbors(metric=metric, n_jobs=peers.THREAD_COUNT)
            .fit(scaled_train)
            .kneighbors(scaled_queries)
        )

    def search_faiss() -> object:
        return faiss.knn(*peers.standardise(train, queries, np.float32)[::-1], 5, faiss_metric)

    trees = {f"scipy/{leaf_size}": partial(search_scipy, leaf_size) for leaf_size in (16, 48)}
    return {**trees, "scikit-learn": search_sklearn, "faiss": search_faiss}


def search_unitfree(train: Array, queries: Array, metric: str) -> object:
    return Neighbours.fit(train, metric=metric).nearest(queries)


def run_section() -> None:
    print_header()
    for metric in METRICS:
        for distribution, column_count in CASES:
            tables = make_synthetic(distribution, ROW_COUNT, column_count, QUERY_COUNT)
            compare_with_peers(
                f"{metric}, {distribution}, {column_count} columns",
                partial(search_unitfree, *tables, metric),
                make_peer_searches(*tables, metric),
            )
