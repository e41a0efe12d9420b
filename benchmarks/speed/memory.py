"""Time and traced memory (NumPy's and numba's) at two sizes a factor of ten apart."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

from unitfree import Neighbours, Scaler

from .data import make_synthetic
from .timing import format_time, print_header, print_row, time_call

SIZES = [(10**6, 3, 10**5), (10**7, 3, 10**6), (10**5, 64, 5000), (10**6, 64, 5000), (2000, 10**4, 500)]
SMALL_ROW_TYPES = [
    (1, "float64"),
    (2, "float64"),
    (1, "float32"),
    (2, "float32"),
    (3, "float32"),
    (50, "int32"),
    (50, "uint8"),
]


def trace_memory(call: Callable[[], Any]) -> tuple[Any, str, int, int]:
    """Return the result of `call`, its time without tracing, and its retained and peak bytes."""
    call()
    elapsed = time_call(call)
    tracemalloc.start()
    result, (retained, peak) = call(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, format_time(elapsed), retained, peak


def run_section() -> None:
    print_header(
        "table",
        "Scaler.fit",
        "its peak / data",
        "Neighbours.fit",
        "index / data",
        "nearest",
        "its peak, result included",
    )
    for row_count, column_count, query_count in SIZES:
        train, queries = make_synthetic("Gaussian", row_count, column_count, query_count)
        _, fit_time, _, fit_peak = trace_memory(partial(Scaler.fit, train))
        index, build_time, retained, _ = trace_memory(partial(Neighbours.fit, train))
        _, search_time, _, peak = trace_memory(partial(index.nearest, queries))
        size = f"{row_count:,} × {column_count:,}, {query_count:,} queries"
        print_row(
            size,
            fit_time,
            f"{fit_peak / train.nbytes:.2%}",
            build_time,
            f"{retained / train.nbytes:.2f}",
            search_time,
            f"{peak / 1e6:.0f} MB",
        )
    print()
    benchmark_small_rows()


def benchmark_small_rows() -> None:
    print_header("200,000 rows of", *(f"{column_count} {dtype}" for column_count, dtype in SMALL_ROW_TYPES))
    tables = [
        (abs(make_synthetic("Gaussian", 200_000, column_count)[0]) * 40).astype(dtype)
        for column_count, dtype in SMALL_ROW_TYPES
    ]
    print_row(
        "index / data",
        *(f"{trace_memory(partial(Neighbours.fit, table))[2] / table.nbytes:.2f}" for table in tables),
    )
