"""Each peer's fastest way to standardise, fit and search."""

import os
from collections.abc import Callable
from functools import partial

import flannrust
import numpy as np
import pynanoflann
import quitefastmst
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
lazy import faiss

from unitfree import Neighbours

from .data import Array
from .timing import Call

type Transform = Callable[..., tuple[Array, Array]]  # has the signature of `standardise`

THREAD_COUNT = int(os.environ["UNITFREE_THREADS"])
quitefastmst.omp_set_num_threads(THREAD_COUNT)


def standardise(train: Array, queries: Array, dtype: type = np.float64) -> tuple[Array, Array]:
    """Convert to `dtype` first and then divide in place, which is NumPy's fastest way."""
    is_self_query, mu = queries is train, (train := train.astype(dtype)).mean(axis=0)
    train -= mu
    sigma = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    train /= sigma
    return train, train if is_self_query else (queries.astype(dtype, copy=False) - mu) / sigma


def build_scipy_tree(train: Array, leaf_size: int = 16) -> cKDTree:
    return cKDTree(train, leafsize=leaf_size, balanced_tree=False, compact_nodes=False)


def make_unitfree_search(train: Array, queries: Array, k: int = 5) -> Call:
    return lambda: Neighbours.fit(train).nearest(queries, k)


def make_tree_searches(
    train: Array, queries: Array, k: int = 5, transform: Transform = standardise
) -> dict[str, Call]:
    def search_pykdtree(leaf_size: int) -> object:
        scaled_train, scaled_queries = transform(train, queries)
        return KDTree(scaled_train, leafsize=leaf_size).query(scaled_queries, k)

    def search_scipy(leaf_size: int) -> object:
        scaled_train, scaled_queries = transform(train, queries)
        return build_scipy_tree(scaled_train, leaf_size).query(scaled_queries, k, workers=THREAD_COUNT)

    def search_nanoflann(leaf_size: int) -> object:
        scaled_train, scaled_queries = transform(train, queries)
        tree = pynanoflann.KDTree(k, leaf_size=leaf_size)
        tree.fit(scaled_train)
        return tree.kneighbors(scaled_queries, n_jobs=THREAD_COUNT)

    def search_flannrust(leaf_size: int) -> object:
        scaled_train, scaled_queries = transform(train, queries)
        return flannrust.KDTree(scaled_train, leaf_size, "l2_simple", THREAD_COUNT).query(
            scaled_queries, k, workers=THREAD_COUNT
        )

    def search_quitefastmst(leaf_size: int) -> object:
        scaled_train, scaled_queries = transform(train, queries)
        return quitefastmst.knn_euclid(scaled_train, k, scaled_queries, max_leaf_size=leaf_size)

    searches = {
        "quitefastmst": search_quitefastmst,
        "pykdtree": search_pykdtree,
        "scipy": search_scipy,
        "pynanoflann": search_nanoflann,
        "flannrust": search_flannrust,
    }
    return {
        f"{name}/{leaf_size}": partial(peer, leaf_size)
        for name, peer in searches.items()
        for leaf_size in (16, 48)
    }


def make_flat_searches(
    train: Array, queries: Array, k: int = 5, transform: Transform = standardise
) -> dict[str, Call]:
    def search_sklearn() -> object:
        scaled_train, scaled_queries = transform(train, queries, np.float32)
        return NearestNeighbors(n_neighbors=k, algorithm="brute").fit(scaled_train).kneighbors(scaled_queries)

    return {
        "faiss": lambda: faiss.knn(*transform(train, queries, np.float32)[::-1], k),
        "scikit-learn": search_sklearn,
    }
