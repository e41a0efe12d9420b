"""Imputing and voting where many rows tie or repeat, and imputers with many unmeasured columns."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer

from unitfree import Classifier, Imputer

from .data import Array
from .timing import Call, compare_with_peers, format_time, measure_best_time, print_header, print_row


def make_blocks(row_count: int, column_count: int, shared_count: int = 0) -> Array:
    """Return a table in which half the rows lack one block of columns, and the other half the other."""
    rng, middle = np.random.default_rng(0), column_count // 2
    table = rng.normal(size=(row_count, column_count + shared_count))
    table[: row_count // 2, :middle] = table[row_count // 2 :, middle:column_count] = np.nan
    return rng.permutation(table)


def make_answers(row_count: int, column_count: int, correlation: float) -> Array:
    """Return answers from 1 to 5, of which 30% are missing."""
    rng = np.random.default_rng(0)
    common, individual = rng.normal(size=(row_count, 1)), rng.normal(size=(row_count, column_count))
    scores = correlation**0.5 * common + (1 - correlation) ** 0.5 * individual
    return np.where(rng.random(scores.shape) < 0.3, np.nan, np.clip(np.round(3 + 1.25 * scores), 1, 5))


def benchmark_imputation() -> None:
    print_header()
    for workload, table in {
        "two blocks, 4,000 × 10": make_blocks(4_000, 10),
        "two blocks and a shared column, 4,000 × 11": make_blocks(4_000, 10, 1),
        "two blocks, 3,000 × 100": make_blocks(3_000, 100),
        "independent answers, 6,000 × 10": make_answers(6_000, 10, 0),
        "correlated answers, 3,000 × 30": make_answers(3_000, 30, 0.6),
    }.items():
        peers: dict[str, Call] = {"scikit-learn": partial(KNNImputer().fit_transform, table)}
        compare_with_peers(workload, lambda x=table: Imputer.fit(x).transform(x), peers)


def print_ratio(workload: str, baseline: Call, call: Call) -> None:
    baseline_seconds, seconds = measure_best_time(baseline), measure_best_time(call)
    print_row(
        workload, format_time(baseline_seconds), format_time(seconds), f"{seconds / baseline_seconds:.1f}"
    )


def benchmark_unmeasured_columns() -> None:
    print_header("`Imputer.fit`, 1,000 × 3,005", "all measured", "3,000 of importance 0", "ratio")
    table = np.random.default_rng(0).normal(size=(1_000, 3_005))
    for container, data in ("array", table), ("pandas", pd.DataFrame(table)):
        importance = [1] * 5 + [0] * 3_000
        print_ratio(container, partial(Imputer.fit, data), partial(Imputer.fit, data, importance=importance))


def benchmark_many_classes() -> None:
    print_header("100,000 repeated rows", "10 classes", "10,000", "ratio")
    rng, row_count = np.random.default_rng(0), 100_000
    for name, table in {
        "100 points": rng.integers(10, size=(row_count, 2)).astype(float),
        "Zipf": rng.zipf(2, size=(row_count, 3)).clip(max=500).astype(float),
    }.items():
        models = [Classifier.fit(table, rng.integers(count, size=row_count)) for count in (10, 10_000)]
        queries = table[:10_000] + 0.3 * rng.normal(size=table[:10_000].shape)
        print_ratio(f"{name}, 10,000 predictions", *(partial(model.predict, queries) for model in models))
        print_ratio(f"{name}, leave-one-out", *(model.predict_others for model in models))
        print_ratio(
            f"{name}, 2,000 rows of probabilities",
            *(partial(model.predict_proba, queries[:2_000]) for model in models),
        )


def run_section() -> None:
    benchmark_imputation()
    print()
    benchmark_unmeasured_columns()
    print()
    benchmark_many_classes()
