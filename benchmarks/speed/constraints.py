"""Fit plus search under a constraint, as a multiple of the same search without it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitfree import Neighbours

from .timing import format_time, measure_best_time, print_header, print_row

ROW_COUNT, QUERY_COUNT, COLUMN_COUNTS = 1_000_000, 100_000, (3, 6)


def iter_constraints(rng: np.random.Generator) -> Iterator[tuple[str, Any, Any]]:
    """Yield the name, the column and the condition of each case."""
    size = ROW_COUNT + QUERY_COUNT
    for stratum_count in 10, 100, 1_000, 10_000:
        yield f'"equal", {stratum_count:,} strata', rng.integers(0, stratum_count, size), "equal"
    yield '"different", 1,000 groups', rng.integers(0, 1_000, size), "different"
    yield '"less" on a date', np.datetime64("2020-01-01", "s") + rng.integers(0, 10**8, size), "less"
    yield "a caliper that keeps 1%", rng.random(size), 0.005


def search_frame(frame: pd.DataFrame, **options: Any) -> object:
    return Neighbours.fit(frame[:ROW_COUNT], **options).within(frame[ROW_COUNT:], math.inf, k=5)


def run_section() -> None:
    rng, rows = np.random.default_rng(0), dict[str, list[str]]()
    for column_count in COLUMN_COUNTS:
        frame = pd.DataFrame(rng.normal(size=(ROW_COUNT + QUERY_COUNT, column_count))).add_prefix("x")
        plain_seconds = measure_best_time(partial(search_frame, frame))
        rows.setdefault("no constraint", []).append(format_time(plain_seconds))
        for name, column, condition in iter_constraints(rng):
            options = {"constraints": {"c": condition}, "importance": {"c": 0}}
            seconds = measure_best_time(partial(search_frame, frame.assign(c=column), **options))
            rows.setdefault(name, []).append(f"{seconds / plain_seconds:.2f}")
    print_header(
        f"{ROW_COUNT:,} rows, {QUERY_COUNT:,} queries", *(f"{count} columns" for count in COLUMN_COUNTS)
    )
    for name, cells in rows.items():
        print_row(name, *cells)
