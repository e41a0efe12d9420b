"""Each option through each interface, fit included: the time for an array, and multiples of it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from unitfree import Classifier, Imputer, Neighbours, Scaler, sklearn

from .data import Array, make_synthetic
from .timing import format_time, measure_best_time, print_header, print_row

COLUMN_COUNT = 6
COLUMN_NAMES = [f"c{j}" for j in range(COLUMN_COUNT)]
CONTAINERS: dict[str, Callable[[Array], Any]] = {
    "array": lambda table: table,
    "pandas": lambda table: pd.DataFrame(table, columns=COLUMN_NAMES),
    "polars": lambda table: pl.DataFrame(table, schema=COLUMN_NAMES, nan_to_null=True),
    "records": lambda table: [dict(zip(COLUMN_NAMES, cells, strict=True)) for cells in table.tolist()],
}


class Workload(NamedTuple):
    """`core` and `estimator` take (train, queries), after `prepare`. `estimator` gets pandas frames."""

    core: Callable[[Any, Any], object]
    estimator: Callable[[Any, Any], object] | None
    prepare: Callable[[Array], Array] = np.array


def make_classification_workload(
    labels: Array, prepare: Callable[[Array], Array] = np.array, **options: Any
) -> Workload:
    return Workload(
        lambda train, queries: Classifier.fit(train, labels, **options).predict(queries),
        lambda train, queries: sklearn.KNeighborsClassifier(**options).fit(train, labels).predict(queries),
        prepare,
    )


def add_categories(table: Array) -> Array:
    return np.column_stack([table[:, :4], (table[:, 4:] * 1000 % [4, 30]).astype(int)])


def add_missing_cells(table: Array) -> Array:
    return np.where(np.random.default_rng(0).random(table.shape) < 0.02, np.nan, table)


def add_constant_column(table: Array) -> Array:
    return np.column_stack([table[:, 1:], np.ones(len(table))])


def make_workloads(row_count: int, query_count: int) -> dict[str, Workload]:
    labels, weights = np.arange(row_count) % 7, np.linspace(0.5, 2, row_count)
    radii = np.linspace(0.1, 0.2, query_count)
    return {
        "classify": make_classification_workload(labels),
        "scale=False": make_classification_workload(labels, scale=False),
        "scale three columns": make_classification_workload(labels, scale=[0, 2, 4]),
        "importance": make_classification_workload(labels, importance=[1, 2, 0.5, 0, 1, 3]),
        "categorical": make_classification_workload(labels, add_categories, categorical=[4, 5]),
        "missing cells": make_classification_workload(labels, add_missing_cells, missing="skip"),
        "manhattan": make_classification_workload(labels, metric="manhattan"),
        "chebyshev": make_classification_workload(labels, metric="chebyshev"),
        "voters": Workload(lambda train, queries: Classifier.fit(train, labels).voters(queries), None),
        "a radius for each query": Workload(
            lambda train, queries: Neighbours.fit(train).within(queries, radii),
            lambda train, queries: sklearn.NearestNeighbors().fit(train).radius_neighbors(queries, radii),
        ),
        "impute": Workload(
            lambda train, queries: Imputer.fit(train).transform(queries),
            lambda train, queries: sklearn.KNNImputer().fit(train).transform(queries),
            add_missing_cells,
        ),
        "scale, with sample_weight": Workload(
            lambda train, queries: Scaler.fit(train, sample_weight=weights).transform(queries),
            lambda train, queries: (
                sklearn.StandardScaler().fit(train, sample_weight=weights).transform(queries)
            ),
        ),
        "scale, with centre=False": Workload(
            lambda train, queries: Scaler.fit(train, centre=False).transform(queries),
            lambda train, queries: sklearn.StandardScaler(with_mean=False).fit(train).transform(queries),
        ),
        'scale, with constant="zero"': Workload(
            lambda train, queries: Scaler.fit(train, constant="zero").transform(queries),
            lambda train, queries: sklearn.StandardScaler(constant="zero").fit(train).transform(queries),
            add_constant_column,
        ),
    }


def run_section() -> None:
    for row_count, query_count in (307, 53), (150_001, 20_011):
        print_header(f"{row_count:,} × {COLUMN_COUNT}, {query_count:,} queries", *CONTAINERS, "estimator")
        for name, workload in make_workloads(row_count, query_count).items():
            tables = list(
                map(workload.prepare, make_synthetic("log-normal", row_count, COLUMN_COUNT, query_count))
            )
            calls = [(workload.core, convert) for convert in CONTAINERS.values()] + [
                (workload.estimator, CONTAINERS["pandas"])
            ]
            array_time, *other_times = (
                call and measure_best_time(partial(call, *map(convert, tables)), 0.05)
                for call, convert in calls
            )
            print_row(
                name,
                format_time(array_time),
                *(f"{elapsed / array_time:.1f}" if elapsed else "" for elapsed in other_times),
            )
        print()
