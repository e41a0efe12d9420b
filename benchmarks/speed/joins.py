"""A nearest join of two frames of 100,000 rows, against the fit and the search that it contains."""

import math

import numpy as np
import pandas as pd
import polars as pl

from unitfree import Neighbours, join_nearest

from .timing import format_time, measure_best_time, print_header, print_row

ROW_COUNT = 100_000


def benchmark_join(library: str, column_count: int, k: int, radius: float = math.inf) -> None:
    """Each frame also has an integer and a text column that are not measured."""
    rng, make_frame = np.random.default_rng(0), {"pandas": pd.DataFrame, "polars": pl.DataFrame}[library]
    names = [f"x{column}" for column in range(column_count)]
    left, right = (
        make_frame(
            dict(zip(names, rng.normal(size=(column_count, ROW_COUNT)), strict=True))
            | {f"{side}_id": np.arange(ROW_COUNT), f"{side}_name": list(map(str, range(ROW_COUNT)))}
        )
        for side in ("left", "right")
    )

    def search() -> object:
        index = Neighbours.fit(right, columns=names)
        return index.nearest(left, k) if radius == math.inf else index.within(left, radius, k)

    join_seconds = measure_best_time(lambda: join_nearest(left, right, k, radius=radius))
    search_seconds = measure_best_time(search)
    workload = f"{library}, {column_count} columns, k = {k}" + f", radius {radius}" * (radius < math.inf)
    times = format_time(join_seconds), format_time(search_seconds)
    print_row(workload, *times, f"{join_seconds / search_seconds:.2f}")


def run_section() -> None:
    print_header("join", "join_nearest", "fit and search", "ratio")
    for library in "pandas", "polars":
        for column_count, k in (2, 1), (4, 1), (8, 1), (4, 5):
            benchmark_join(library, column_count, k)
        benchmark_join(library, 4, 1, radius=0.1)
