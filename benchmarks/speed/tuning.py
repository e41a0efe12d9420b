"""Tuning against scikit-learn's grid search, and the scores of every k against one search."""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from unitfree import Regressor, tune_regressor
from unitfree._tuning.targets import read_target_vectors
from unitfree._tuning_queries import compute_leave_one_out_losses

from .data import Array
from .peers import THREAD_COUNT
from .timing import compare_with_peers, format_time, measure_best_time, print_header, print_row, time_call

GRID = {"n_neighbors": [1, 3, 5, 10, 20, 35, 50], "weights": ["uniform", "distance"]}


def make_regression(row_count: int, column_count: int) -> tuple[Array, Array]:
    """Return Friedman's first problem: five columns matter, and the others are noise."""
    rng = np.random.default_rng(0)
    a, b, c, d, e, *_ = (train := rng.random((row_count, column_count))).T
    return train, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(
        size=row_count
    )


def run_grid_search(train: Array, values: Array, job_count: int) -> None:
    search = GridSearchCV(KNeighborsRegressor(n_jobs=job_count), GRID, cv=5)
    search.fit(StandardScaler().fit_transform(train), values)


def run_section() -> None:
    print_header()
    for column_count in 8, 20:
        table = make_regression(3000, column_count)
        peers = {f"n_jobs={count}": partial(run_grid_search, *table, count) for count in {1, THREAD_COUNT}}
        compare_with_peers(f"3,000 × {column_count}", partial(tune_regressor, *table), peers)
    table = make_regression(100_000, 6)  # The grid search takes many minutes on a wider table.
    seconds = measure_best_time(partial(tune_regressor, *table))
    peer_seconds = time_call(partial(run_grid_search, *table, THREAD_COUNT))
    peer = f"n_jobs={THREAD_COUNT} {format_time(peer_seconds)}"
    print_row("100,000 × 6", format_time(seconds), peer, f"{peer_seconds / seconds:.1f}")

    print()
    print_header("leave-one-out", "losses of every k to 50", "one search with k = 50", "ratio")
    for row_count, column_count in (3000, 8), (20_000, 6), (10_000, 20):
        model = Regressor.fit(*make_regression(row_count, column_count))
        score = partial(
            compute_leave_one_out_losses, model, read_target_vectors(model), np.arange(row_count), 50
        )
        seconds = [measure_best_time(call) for call in (score, partial(model.neighbours.nearest_others, 50))]
        print_row(
            f"{row_count:,} × {column_count}", *map(format_time, seconds), f"{seconds[0] / seconds[1]:.2f}"
        )
