"""The cost of a date column, relative to the same column as numbers. The target is at most 1.2."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from unitfree import Neighbours

from .timing import format_time, measure_best_time, print_header, print_row

ROW_COUNT, QUERY_COUNT, NUMBER_COLUMN_COUNT = 200_000, 20_000, 3
LIBRARIES = {"NumPy columns": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


def make_columns(row_count: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a table with timestamps from ten years, and the same table with them as float64."""
    rng = np.random.default_rng(row_count)
    others = {f"c{j}": rng.normal(size=row_count) for j in range(NUMBER_COLUMN_COUNT)}
    microseconds = rng.integers(1_400 * 10**12, 1_715 * 10**12, row_count)
    return others | {"time": microseconds.view("M8[us]")}, others | {"time": microseconds.astype(float)}


def fit_and_search(train: Any, queries: Any) -> None:
    Neighbours.fit(train).nearest(queries)


def run_section() -> None:
    print_header(f"{ROW_COUNT:,} × {NUMBER_COLUMN_COUNT + 1}", "with a date", "with a number", "ratio")
    for library, make_frame in LIBRARIES.items():
        trains, queries = ([*map(make_frame, make_columns(count))] for count in (ROW_COUNT, QUERY_COUNT))
        workloads = {
            "fit": [partial(Neighbours.fit, train) for train in trains],
            f"fit and {QUERY_COUNT:,} queries": [
                partial(fit_and_search, *pair) for pair in zip(trains, queries, strict=True)
            ],
        }
        for name, calls in workloads.items():
            date_seconds, number_seconds = map(measure_best_time, calls)
            times = map(format_time, (date_seconds, number_seconds))
            print_row(f"{library}, {name}", *times, f"{date_seconds / number_seconds:.2f}")
