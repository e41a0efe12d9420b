"""Fit plus search under the Mahalanobis metric, against whitening in NumPy and then a tree or faiss."""

from functools import partial

import numpy as np

from unitfree import Neighbours

from . import peers
from .data import Array, load_real, make_synthetic
from .timing import compare_with_peers, print_header

ROW_COUNT, QUERY_COUNT = 100_003, 5_003
CASES = [
    ("Gaussian", 3),
    ("clustered", 5),
    ("Gaussian", 8),
    ("Gaussian", 16),
    ("heavy-tailed", 32),
    ("Gaussian", 64),
    ("clustered", 64),
]
MAX_TREE_COLUMNS, MIN_FLAT_COLUMNS = 8, 8  # beyond these, that family of peers is far slower than the other


def whiten_tables(train: Array, queries: Array, dtype: type = np.float64) -> tuple[Array, Array]:
    """Take the covariance in float64, and the product in the `dtype` that the peer searches."""
    mu = train.mean(axis=0)
    centred = train - mu
    matrix = np.linalg.inv(np.linalg.cholesky(centred.T @ centred / len(train))).T.astype(dtype)
    return centred.astype(dtype, copy=False) @ matrix, (queries - mu).astype(dtype, copy=False) @ matrix


def make_correlated(distribution: str, column_count: int) -> tuple[Array, Array]:
    """Return synthetic rows and queries in which each column is a running sum of the original ones."""
    train, queries = make_synthetic(distribution, ROW_COUNT, column_count, QUERY_COUNT)
    return train.cumsum(axis=1), queries.cumsum(axis=1)


def search_unitfree(train: Array, queries: Array) -> object:
    return Neighbours.fit(train, metric="mahalanobis").nearest(queries)


def run_section() -> None:
    print_header()
    tables = ((case[0], *make_correlated(*case)) for case in CASES)
    for name, train, queries in *tables, ("diamonds", *load_real("diamonds")[:2]):
        searches, column_count = {}, train.shape[1]
        if column_count <= MAX_TREE_COLUMNS:
            searches |= peers.make_tree_searches(train, queries, transform=whiten_tables)
        if column_count >= MIN_FLAT_COLUMNS:
            searches |= peers.make_flat_searches(train, queries, transform=whiten_tables)
        workload = f"{name}, {len(train):,} × {column_count}, {len(queries):,} queries"
        compare_with_peers(workload, partial(search_unitfree, train, queries), searches)
