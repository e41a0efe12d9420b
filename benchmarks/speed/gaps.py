"""Fit plus search on narrow tables with missing cells, and on tables whose categories make many rows tie."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder

from unitfree import Classifier, Neighbours

from . import peers
from .data import Array, make_synthetic
from .timing import compare_with_peers, format_time, measure_best_time, print_header, print_row

ROW_COUNT, GAP_QUERY_COUNT, CATEGORY_QUERY_COUNT = 100_003, 10_007, 1_003
# The metric, the number of numeric columns, of categorical ones, and of levels in each. 0 is Zipf's law.
CATEGORY_CASES = [
    ("euclidean", 0, 2, 20_000),
    ("euclidean", 0, 3, 1_000),
    ("euclidean", 0, 3, 0),
    ("euclidean", 0, 8, 30),
    ("chebyshev", 3, 2, 10),
    ("chebyshev", 2, 2, 20),
]


def remove_cells(table: Array, fraction: float) -> Array:
    """Return `table` with about `fraction` of its cells missing, and without rows that have none left."""
    is_missing = np.random.default_rng(len(table)).random(table.shape) < fraction
    return np.where(is_missing, np.nan, table)[~is_missing.all(axis=1)]


def search_unitfree(train: Array, queries: Array, **options: Any) -> object:
    return Neighbours.fit(train, **options).nearest(queries)


def predict_unitfree(train: Array, labels: Array, queries: Array, **options: Any) -> object:
    return Classifier.fit(train, labels, **options).predict(queries)


def run_sklearn(method: str, train: Array, labels: Array, queries: Array, metric: str) -> object:
    model = KNeighborsClassifier(algorithm="brute", metric=metric, n_jobs=peers.THREAD_COUNT)
    return getattr(model.fit(train, labels), method)(queries)


def benchmark_missing_cells() -> None:
    print_header("7 columns, × the complete table", "complete", "gaps in rows", "in queries", "in both")
    for distribution, fraction in product(("Gaussian", "clustered"), (0.03, 0.15)):
        train, queries = make_synthetic(distribution, ROW_COUNT, 7, GAP_QUERY_COUNT)
        baseline = measure_best_time(partial(search_unitfree, train, queries))
        gappy_train, gappy_queries = remove_cells(train, fraction), remove_cells(queries, fraction)
        times = [
            measure_best_time(partial(search_unitfree, *tables, missing="skip"))
            for tables in ((gappy_train, queries), (train, gappy_queries), (gappy_train, gappy_queries))
        ]
        ratios = (f"{seconds / baseline:.1f}" for seconds in times)
        print_row(f"{distribution}, {fraction:.0%} missing", format_time(baseline), *ratios)


def benchmark_categories(metric: str, numeric_count: int, category_count: int, level_count: int) -> None:
    """scikit-learn gets its input already encoded: codes for its Hamming metric, and otherwise one-hot."""
    rng, shape = np.random.default_rng(level_count), (ROW_COUNT + CATEGORY_QUERY_COUNT, category_count)
    codes = rng.integers(0, level_count, shape) if level_count else rng.zipf(1.3, shape) % 100_000
    numbers, labels = rng.normal(size=(len(codes), numeric_count)), np.arange(ROW_COUNT) % 3
    table = encoded = np.hstack([numbers, codes])
    if numeric_count:
        encoded = np.hstack([numbers, OneHotEncoder(sparse_output=False).fit_transform(codes)])
    (train, queries), (peer_train, peer_queries) = (
        np.split(table, [ROW_COUNT]),
        np.split(encoded, [ROW_COUNT]),
    )
    options = {"metric": metric, "categorical": list(range(numeric_count, table.shape[1]))}
    peer_arguments = peer_train, labels, peer_queries, metric if numeric_count else "hamming"
    levels = f"{level_count:,} levels" if level_count else "Zipf's law"
    workload = f"{metric}, {numeric_count} numbers, {category_count} categories of {levels}"
    for name, method, call in (
        ("nearest", "kneighbors", partial(search_unitfree, train, queries, **options)),
        ("predict", "predict", partial(predict_unitfree, train, labels, queries, **options)),
    ):
        peer = partial(run_sklearn, method, *peer_arguments)
        compare_with_peers(f"{name}, {workload}", call, {"scikit-learn": peer})


def run_section() -> None:
    benchmark_missing_cells()
    print()
    print_header()
    for case in CATEGORY_CASES:
        benchmark_categories(*case)
