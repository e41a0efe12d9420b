"""Fit plus search in wide tables with missing cells or categories, relative to the complete table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unitfree import Neighbours

from .data import Array, make_synthetic
from .timing import format_time, measure_best_time, print_header, print_row

ROW_COUNT, QUERY_COUNT = 100_003, 5_003
CASES = ("Gaussian", 40), ("Gaussian", 90), ("rank 8", 100)


def iter_variants(table: Array) -> Iterator[tuple[str, Array, dict[str, Any]]]:
    """Yield the name, the table and the options of each variant. The last rows of `table` are the queries."""
    rng, (row_count, column_count) = np.random.default_rng(0), table.shape
    yield "complete", table, {}
    rows = np.flatnonzero(rng.random(row_count) < 0.03)
    for name, cells in (
        ("one missing cell", (77, 3)),
        ("a missing cell in 10 queries", (ROW_COUNT + np.arange(10), np.arange(10))),
        ("a missing cell in 3% of all rows", (rows, rng.integers(0, column_count, len(rows)))),
        ("one column missing in 30% of all rows", (rng.random(row_count) < 0.3, 3)),
    ):
        incomplete = table.copy()
        incomplete[cells] = np.nan
        yield name, incomplete, {"missing": "skip"}
    for name, count in ("one category of 5 levels", 1), ("five such categories", 5):
        categories = rng.integers(0, 5, (row_count, count))
        yield name, np.hstack([categories, table]), {"categorical": list(range(count))}


def time_search(table: Array, options: dict[str, Any]) -> float:
    return measure_best_time(lambda: Neighbours.fit(table[:ROW_COUNT], **options).nearest(table[ROW_COUNT:]))


def run_section() -> None:
    times = []
    for distribution, column_count in CASES:
        table = np.vstack(make_synthetic(distribution, ROW_COUNT, column_count, QUERY_COUNT))
        times.append({name: time_search(*arguments) for name, *arguments in iter_variants(table)})
    print_header(
        f"{ROW_COUNT:,} rows, {QUERY_COUNT:,} queries",
        *(f"{distribution}, {column_count} columns" for distribution, column_count in CASES),
    )
    print_row("complete", *(format_time(column["complete"]) for column in times))
    for name in list(times[0])[1:]:
        print_row(name, *(f"{column[name] / column['complete']:.1f}" for column in times))
