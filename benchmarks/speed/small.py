"""Small calls: one row against one `nearest`, a fit against the trees, and each feature by container."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from unitfree import Classifier, Imputer, Neighbours, Regressor
from unitfree.sklearn import KNeighborsClassifier

from .data import Array
from .timing import Call, compare_with_peers, format_time, measure_best_time, print_header, print_row

type Columns = dict[str, Array]

ROW_COUNT = 1000
CONTAINERS: dict[str, Callable[[Columns], Any]] = {
    "dict of arrays": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "records": lambda columns: pa.table(columns).to_pylist(),
}
LABELS = np.arange(ROW_COUNT) % 3


def make_columns(row_count: int, last_column: str, seed: int) -> Columns:
    """Return three columns of numbers, and a column "d" of the kind `last_column`."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=row_count)
    kinds = {
        "number": numbers,
        "text": rng.choice(["high", "low", "medium"], row_count),
        "date": np.datetime64("2020-01-01") + rng.integers(1000, size=row_count),
        "gaps": np.where(np.arange(row_count) % 10, numbers, np.nan),
    }
    return {name: rng.normal(size=row_count) for name in "abc"} | {"d": kinds[last_column]}


def bind_prediction(train: Any, queries: Any, **options: Any) -> Call:
    return partial(Classifier.fit(train, LABELS, **options).predict, queries)


def bind_result_frame(train: Any, queries: Any) -> Call:
    index = Neighbours.fit(train)
    return lambda: index.nearest(queries).to_frame()


# The kind of the last column, and the function from the training table and the queries to the timed call.
FEATURES: dict[str, tuple[str, Callable[[Any, Any], Call]]] = {
    "numbers": ("number", bind_prediction),
    "category": ("text", partial(bind_prediction, categorical="auto")),
    "date": ("date", bind_prediction),
    "ordinal": ("text", partial(bind_prediction, ordinal={"d": ["low", "medium", "high"]})),
    "rank": ("number", partial(bind_prediction, ranked=["d"])),
    "constraint": ("text", partial(bind_prediction, constraints={"d": "equal"})),
    "caliper": ("number", partial(bind_prediction, constraints={"d": 3.0})),
    "weights": ("number", partial(bind_prediction, sample_weight=np.arange(ROW_COUNT) % 5)),
    "Mahalanobis": ("number", partial(bind_prediction, metric="mahalanobis")),
    "within": ("number", lambda train, queries: partial(Neighbours.fit(train).within, queries, 0.6)),
    "to_frame": ("number", bind_result_frame),
    "imputer": ("gaps", lambda train, queries: partial(Imputer.fit(train).transform, queries)),
    "estimator": ("number", lambda train, x: partial(KNeighborsClassifier().fit(train, LABELS).predict, x)),
}


def iter_feature_calls(feature: str, query_count: int) -> Iterator[Call]:
    """Yield the call of `feature` for each of the containers."""
    kind, bind_call = FEATURES[feature]
    train, queries = make_columns(ROW_COUNT, kind, 0), make_columns(query_count, kind, 1)
    return (bind_call(convert(train), convert(queries)) for convert in CONTAINERS.values())


def make_single_row_calls() -> dict[str, Call]:
    columns, mixed = make_columns(ROW_COUNT, "number", 0), make_columns(ROW_COUNT, "text", 0)
    train, record = np.column_stack([*columns.values()]), {"a": 0.1, "b": -0.4, "c": 0.7}
    model, point = Classifier.fit(train, LABELS), np.array([*record.values(), 0.2])
    return {
        "nearest": partial(model.neighbours.nearest, point),
        "Classifier.predict": partial(model.predict, point),
        "predict_proba": partial(model.predict_proba, point),
        "Regressor.predict": partial(Regressor.fit(train, LABELS / 7).predict, point),
        "predict a dict": bind_prediction(columns, record | {"d": 0.2}),
        "with a category": bind_prediction(mixed, record | {"d": "low"}, categorical="auto"),
        "with None": bind_prediction(columns, record | {"d": None}, missing="skip"),
        "with an omitted key": bind_prediction(columns, record, missing="skip"),
    }


def run_section() -> None:
    from .peers import make_tree_searches, make_unitfree_search

    times = {name: measure_best_time(call, 0.1) for name, call in make_single_row_calls().items()}
    print_header("one row", "time", "multiple of `nearest`")
    for name, seconds in times.items():
        print_row(name, format_time(seconds), f"{seconds / times['nearest']:.1f}")

    print()
    print_header()
    train, queries = np.split(np.random.default_rng(0).normal(size=(ROW_COUNT + 200, 4)), [ROW_COUNT])
    compare_with_peers(
        "1,000 × 4, 200 queries", make_unitfree_search(train, queries), make_tree_searches(train, queries)
    )

    for query_count in 1, 37, 1000:
        print()
        print_header(f"batches of {query_count:,}", *CONTAINERS)
        for feature in FEATURES:
            calls = iter_feature_calls(feature, query_count)
            print_row(feature, *(format_time(measure_best_time(call, 0.04)) for call in calls))
