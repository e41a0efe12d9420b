"""Each public method on each container: the time for an array, and the others as multiples of it."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from unitfree import Classifier, Neighbours, Regressor, Scaler

from .data import Array, make_synthetic
from .timing import format_time, measure_best_time, print_header, print_row


def _split_columns(table: Array) -> dict[str, Array]:
    return {f"c{j}": column.copy() for j, column in enumerate(table.T)}


CONTAINERS: dict[str, Callable[[Array], Any]] = {
    "array": lambda table: table,
    "pandas": lambda table: pd.DataFrame(_split_columns(table)),
    "polars": lambda table: pl.DataFrame(_split_columns(table)),
    "pyarrow": lambda table: pa.table(_split_columns(table)),
    "lists": lambda table: table.tolist(),
}


def time_methods(train: Any, queries: Any, labels: Array) -> dict[str, float]:
    scaler, model, regressor = Scaler.fit(train), Classifier.fit(train, labels), Regressor.fit(train, labels)
    calls = {
        "Scaler.fit": partial(Scaler.fit, train),
        "transform": partial(scaler.transform, train),
        "inverse_transform": partial(scaler.inverse_transform, train),
        "squared_distance": partial(scaler.squared_distance, train, train),
        "Neighbours.fit": partial(Neighbours.fit, train),
        "nearest": partial(model.neighbours.nearest, queries),
        "within": partial(model.neighbours.within, queries, 0.5),
        "predict_proba": partial(model.predict_proba, queries),
        "Regressor.predict": partial(regressor.predict, queries),
        "JSON round trip": lambda: Scaler.from_json(scaler.to_json()),
        "pickle round trip": lambda: pickle.loads(pickle.dumps(model)),
    }
    return {name: measure_best_time(call, budget_seconds=0.1) for name, call in calls.items()}


def run_section() -> None:
    for row_count, column_count, query_count in (211, 5, 37), (700_001, 13, 9_001):
        train, queries = make_synthetic("clustered", row_count, column_count, query_count)
        array_times, *container_times = (
            time_methods(convert(train), convert(queries), np.arange(row_count) % 7)
            for convert in CONTAINERS.values()
        )
        print_header(f"{row_count:,} × {column_count}, {query_count:,} queries", *CONTAINERS)
        for name, elapsed in array_times.items():
            print_row(
                name, format_time(elapsed), *(f"{other[name] / elapsed:.1f}" for other in container_times)
            )
        print()
