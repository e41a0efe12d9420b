"""`unitfree compile`: fill the cache by running one small job for each specialisation of each kernel."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from .. import Classifier, Imputer, Neighbours, Regressor, Scaler, match_rows, tune_regressor
from .._estimator_queries import find_nearest_lists
from .._jit import cache

_ROW_COUNT, _COLUMN_COUNT = 48, 16


def _scale_dense(table: NDArray[Any]) -> None:
    for array in table, np.asfortranarray(table):
        for sample_weight in None, np.arange(_ROW_COUNT):
            scaler = Scaler.fit(array, sample_weight=sample_weight)
        scaler.inverse_transform(scaler.transform(array))
        scaler.squared_distance(array[0], array)


def _scale_sparse(table: NDArray[Any]) -> None:
    if find_spec("scipy") is None:
        return
    sparse = import_module("scipy.sparse")
    for matrix in sparse.csr_array(table), sparse.csc_array(table):
        for sample_weight in None, np.arange(_ROW_COUNT):
            scaler = Scaler.fit(matrix, centre=False, sample_weight=sample_weight)
        scaler.transform(matrix)


def _search_table(table: NDArray[Any], **options: Any) -> None:
    labels, queries = np.arange(_ROW_COUNT) % 3, table[:2]
    for weights in "uniform", "distance":
        classifier = Classifier.fit(table, labels, weights=weights, **options)
        classifier.predict(queries)
        classifier.predict_proba(queries)
        Regressor.fit(table, labels, weights=weights, **options).predict(queries)
    classifier.voters(queries)
    classifier.neighbours.nearest(queries)
    classifier.neighbours.within(queries, 1.0)
    find_nearest_lists(classifier.neighbours, queries, 1)  # for the estimators' graphs


def _search_many_rows(table: NDArray[Any]) -> None:
    """Search enough unique rows to build a tree, with enough duplicates to trigger deduplication."""
    column = np.append(table, np.zeros_like(table))[:, None]
    Neighbours.fit(column).nearest(column[:8].tolist())  # not a small batch, so the queries are sorted
    # All rows tie for a far query, so its reservoir of voters overflows and the query is retried.
    Classifier.fit(column, np.arange(len(column)) % 3).predict([[1e14]])
    Classifier.fit(column, np.arange(len(column))).predict([[0.0]])  # one point has many classes
    # Duplicates in a table too small to be deduplicated overflow a reservoir at distance 0.
    Neighbours.fit(column[table.size - 8 :][:500]).nearest([[0.0]])


def _search_wide_rows(table: NDArray[Any]) -> None:
    """Search a table wide enough for the int8 filter, then a large low-rank one for the PCA filter."""
    rng = np.random.default_rng(0)
    for rows in rng.normal(size=(_ROW_COUNT, 64)), rng.normal(size=(2**14, 8)) @ rng.normal(size=(8, 64)):
        Neighbours.fit(rows.astype(table.dtype)).nearest(rows[:1])


def _impute_table(table: NDArray[Any]) -> None:
    table[:, 2] = np.arange(_ROW_COUNT) % 4
    table[0, 1] = table[1, 2] = np.nan
    _search_table(table, missing="skip", categorical=[2])
    Imputer.fit(table, categorical=[2]).transform(table[:2])
    Imputer.fit(table, ordinal={2: [0, 1, 2, 3]}).transform(table[:2])


def _search_with_constraints(table: NDArray[Any]) -> None:
    labels, options = np.arange(_ROW_COUNT) % 3, {"constraints": {0: 100.0}}
    _search_table(table, **options)
    Classifier.fit(table, labels, sample_weight=labels).predict(table[:2])


def _match_table(table: NDArray[Any]) -> None:
    for replace in True, False:
        match_rows(table, np.arange(_ROW_COUNT) % 3 == 0, k=2, replace=replace).compute_balance()


def _tune_table(table: NDArray[Any]) -> None:
    tune_regressor(table, table[:, 0])


# Each job runs on a float64 table and on a float32 one. An option that changes a kernel's types needs a job.
JOBS: dict[str, Callable[[NDArray[Any]], None]] = {
    "scaling": _scale_dense,
    "scaling sparse tables": _scale_sparse,
    "Euclidean search": _search_table,
    "Manhattan search": partial(_search_table, metric="manhattan"),
    "Chebyshev search": partial(_search_table, metric="chebyshev"),
    "Mahalanobis search": partial(_search_table, metric="mahalanobis"),
    "searching many rows": _search_many_rows,
    "searching wide rows": _search_wide_rows,
    "constraints and weights": _search_with_constraints,
    "missing cells and categories": _impute_table,
    "matching": _match_table,
    "tuning": _tune_table,
}


def run_jobs() -> None:
    table = np.random.default_rng(0).normal(size=(_ROW_COUNT, _COLUMN_COUNT))
    for name, job in JOBS.items():
        for dtype in "float64", "float32":
            print(f"{name}, {dtype}", flush=True)
            job(table.astype(dtype))


def compile_kernels() -> None:
    """Compile and cache every kernel. Exit with a message if numba is disabled or a write fails."""
    os.environ["UNITFREE_COMPILE"] = "always"
    if numba.config.DISABLE_JIT:
        raise SystemExit("NUMBA_DISABLE_JIT is set, so nothing can be compiled. Unset it.")
    run_jobs()
    if cache.unsaved_kernels:
        directories = " or ".join(map(str, cache.list_cache_directories()))
        raise SystemExit(f"Cannot write to {directories}. Set NUMBA_CACHE_DIR to a writable directory.")
