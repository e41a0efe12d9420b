"""Large k, a radius, leave-one-out, and one query at a time."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
lazy import faiss

from unitfree import Neighbours

from . import peers
from .data import Array, make_synthetic
from .timing import compare_with_peers, print_header


def benchmark_radius(train: Array, queries: Array, size: str) -> None:
    radius = float(np.median(Neighbours.fit(train).nearest(queries[:200], k=20).distances[:, -1]))

    def search_scipy() -> object:
        scaled_train, scaled_queries = peers.standardise(train, queries)
        return peers.build_scipy_tree(scaled_train).query_ball_point(
            scaled_queries, radius, workers=peers.THREAD_COUNT, return_sorted=False
        )

    def search_sklearn() -> object:
        scaled_train, scaled_queries = peers.standardise(train, queries)
        return (
            NearestNeighbors(radius=radius, n_jobs=peers.THREAD_COUNT)
            .fit(scaled_train)
            .radius_neighbors(scaled_queries)
        )

    def search_faiss() -> object:
        scaled_train, scaled_queries = peers.standardise(train, queries, np.float32)
        index = faiss.IndexFlatL2(scaled_train.shape[1])
        index.add(scaled_train)
        return index.range_search(scaled_queries, radius**2)

    peer_calls = {
        "scikit-learn": search_sklearn,
        **({"scipy": search_scipy} if train.shape[1] < 13 else {"faiss": search_faiss}),
    }
    compare_with_peers(
        f"within, about 20 found, {size}", lambda: Neighbours.fit(train).within(queries, radius), peer_calls
    )


def benchmark_single_queries(train: Array, queries: Array) -> None:
    index = Neighbours.fit(train)
    mu, sigma = index.scaler.mu, index.scaler.sigma
    tree = peers.build_scipy_tree((train - mu) / sigma)
    workload = f"100 queries, one at a time, {len(train):,} × {train.shape[1]}"
    compare_with_peers(
        workload,
        lambda: [index.nearest(query) for query in queries],
        {"scipy": lambda: [tree.query((query - mu) / sigma, 5) for query in queries]},
    )


def run_section() -> None:
    print_header()
    for row_count, column_count in (100_003, 3), (100_003, 7), (50_021, 48):
        train, queries = make_synthetic("Gaussian", row_count, column_count, 5_003)
        size = f"{row_count:,} × {column_count}"
        make_peer_calls = peers.make_tree_searches if column_count < 13 else peers.make_flat_searches
        compare_with_peers(
            f"k = 100, {size}",
            peers.make_unitfree_search(train, queries, 100),
            make_peer_calls(train, queries, 100),
        )
        benchmark_radius(train, queries, size)
        compare_with_peers(
            f"nearest_others, {size}",
            lambda x=train: Neighbours.fit(x).nearest_others(),
            make_peer_calls(train, train, 6),
        )
        benchmark_single_queries(train, queries[:100])
