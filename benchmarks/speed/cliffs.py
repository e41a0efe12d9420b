"""The time on adverse data, as a multiple of the time on Gaussian data of the same size."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from unitfree import Classifier, Neighbours, Regressor

from . import peers
from .data import DISTRIBUTIONS, Array, make_synthetic
from .timing import format_time, measure_best_time, print_header, print_row, time_call

ROW_COUNT, QUERY_COUNT, COLUMN_COUNTS = 200_000, 5_003, (3, 9, 67)
DISTANT_QUERY_COUNT = 53  # each can cost a pass over the rows


def iter_adverse_tables(column_count: int) -> Iterator[tuple[str, Array, Array]]:
    for distribution in [distribution for distribution in DISTRIBUTIONS if distribution != "rank 8"]:
        yield distribution, *make_synthetic(distribution, ROW_COUNT, column_count, QUERY_COUNT)
    train, queries = make_synthetic("Gaussian", ROW_COUNT, column_count, QUERY_COUNT)
    for name, cells in ("one cell at 1e12", (77, 1)), ("one row at 1e12", 77):
        with_outlier = train.copy()
        with_outlier[cells] = 1e12
        yield name, with_outlier, queries
    yield "offset of 1e9", train + 1e9, queries + 1e9
    yield "sorted rows", train[np.argsort(train[:, 0])], queries
    yield "float32", train.astype(np.float32), queries.astype(np.float32)
    for factor in 1e1, 1e3, 1e6:
        yield f"queries × {factor:.0e}", train, queries * factor


def benchmark_distant_queries() -> None:
    """Time one run of queries so far from the data that many rows tie."""
    tables = [make_synthetic("Gaussian", ROW_COUNT, count, DISTANT_QUERY_COUNT) for count in COLUMN_COUNTS]
    searches = [(Neighbours.fit(train).nearest, queries) for train, queries in tables]
    print_header(f"{ROW_COUNT:,} rows, time per query", *(f"{count} columns" for count in COLUMN_COUNTS))
    for factor in 1e8, 1e9, 1e10, 1e12, 1e20:
        times = []
        for search, queries in searches:
            search(queries[:2] * factor)
            times.append(time_call(partial(search, queries * factor)) / len(queries))
        print_row(f"queries × {factor:.0e}", *map(format_time, times))


def benchmark_duplicates() -> None:
    """Time predictions among many duplicate rows, all of which vote."""
    distributions = "binary", "mostly zeros", "ten distinct rows"
    print_header("fit and predict_others, 4 columns", "Gaussian", *distributions)
    for row_count, model, weights in product(
        (20_000, 200_000), (Classifier, Regressor), ("uniform", "distance")
    ):
        targets = (
            np.arange(row_count) % 3
            if model is Classifier
            else np.random.default_rng(0).normal(size=row_count)
        )

        def time_predictions(distribution: str) -> float:
            train = make_synthetic(distribution, row_count, 4)[0]  # noqa: B023
            return measure_best_time(lambda: model.fit(train, targets, weights=weights).predict_others(), 0.1)  # noqa: B023

        baseline = time_predictions("Gaussian")
        print_row(
            f"{row_count:,} rows, {model.__name__}, {weights}",
            format_time(baseline),
            *(f"{time_predictions(distribution) / baseline:.1f}" for distribution in distributions),
        )


def benchmark_extreme_ranges() -> None:
    """Time searches whose squared distances overflow or underflow."""
    train, queries = make_synthetic("Gaussian", 10_000, 3, 1_000)
    with_sentinel, uniform = train.copy(), np.random.default_rng(0).uniform(-300, 0, (11_000, 1))
    with_sentinel[77], p_values = sys.float_info.max, 10**uniform
    grouped = np.column_stack([p_values, np.arange(11_000) % 3 + 1])
    baseline = measure_best_time(peers.make_unitfree_search(train, queries))
    print_header("10,000 rows, 1,000 queries", "fit plus search", "× Gaussian in 3 columns")
    for name, *tables in (
        ("one row of the largest float", with_sentinel, queries),
        ("p-values down to 1e-300", *np.split(p_values, [10_000])),
        ("the same, in three groups", *np.split(grouped, [10_000])),
    ):
        elapsed = measure_best_time(peers.make_unitfree_search(*tables))
        print_row(name, format_time(elapsed), f"{elapsed / baseline:.1f}")


def benchmark_searches() -> None:
    times = [
        {
            name: measure_best_time(peers.make_unitfree_search(*tables))
            for name, *tables in iter_adverse_tables(column_count)
        }
        for column_count in COLUMN_COUNTS
    ]
    print_header(
        f"{ROW_COUNT:,} rows, {QUERY_COUNT:,} queries",
        *(f"{column_count} columns" for column_count in COLUMN_COUNTS),
    )
    print_row("Gaussian", *(format_time(column["Gaussian"]) for column in times))
    for name in list(times[0])[1:]:
        ratios = [column[name] / column["Gaussian"] for column in times]
        print_row(name, *(f"{ratio:.1f}" for ratio in ratios))


def run_section() -> None:
    for benchmark in (
        benchmark_distant_queries,
        benchmark_searches,
        benchmark_duplicates,
        benchmark_extreme_ranges,
    ):
        benchmark()
        print()
