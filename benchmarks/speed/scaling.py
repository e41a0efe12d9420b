"""Fit a scaler, and transform with it."""

from functools import partial

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from unitfree import Scaler

from .data import Array, make_synthetic
from .timing import compare_with_peers, print_header


def benchmark_fit(table: Array, workload: str) -> None:
    frame = pl.DataFrame(np.asfortranarray(table))
    expressions = pl.all().mean().name.prefix("mu_"), pl.all().std(0)
    compare_with_peers(
        workload, partial(Scaler.fit, table), {"scikit-learn": partial(StandardScaler().fit, table)}
    )
    compare_with_peers(workload, partial(Scaler.fit, table), {"polars": partial(frame.select, expressions)})


def benchmark_transform(table: Array, workload: str) -> None:
    scaler = Scaler.fit(table)
    mu, sigma = scaler.mu.astype(table.dtype), scaler.sigma.astype(table.dtype)
    compare_with_peers(
        f"transform {workload}", lambda: scaler.transform(table), {"NumPy": lambda: (table - mu) / sigma}
    )
    compare_with_peers(
        f"inverse {workload}", lambda: scaler.inverse_transform(table), {"NumPy": lambda: table * sigma + mu}
    )


def benchmark_weighted_fit(row_count: int, column_count: int, order: str) -> None:
    table = np.asarray(make_synthetic("Gaussian", row_count, column_count)[0], order=order)
    weights = np.random.default_rng(0).lognormal(size=row_count)
    compare_with_peers(
        f"fit {row_count:,} × {column_count}, {order}, weighted",
        partial(Scaler.fit, table, sample_weight=weights),
        {"scikit-learn": lambda: StandardScaler().fit(table, sample_weight=weights)},
    )


def benchmark_sparse(row_count: int, column_count: int, density: float, sparse_format: str) -> None:
    table = sparse.random_array((row_count, column_count), density=density, format=sparse_format, rng=0)
    workload = f"{row_count:,} × {column_count:,}, {sparse_format.upper()}, {table.nnz:,} cells"
    fit_scaler = partial(Scaler.fit, table, centre=False, constant="zero")
    peer_scaler = StandardScaler(with_mean=False)
    compare_with_peers(f"fit {workload}", fit_scaler, {"scikit-learn": partial(peer_scaler.fit, table)})
    peer_calls = {"scikit-learn": partial(peer_scaler.transform, table)}
    compare_with_peers(f"transform {workload}", partial(fit_scaler().transform, table), peer_calls)


def run_section() -> None:
    print_header()
    for row_count, column_count in (5_000_011, 2), (1_000_000, 32), (270_301, 37), (20_011, 500):
        for dtype, order in ("float64", "C"), ("float64", "F"), ("float32", "C"), ("float32", "F"):
            table = np.asarray(make_synthetic("Gaussian", row_count, column_count)[0], dtype, order)
            benchmark_fit(table, f"fit {row_count:,} × {column_count}, {dtype}, {order}")
    benchmark_fit(make_synthetic("heavy-tailed", 900_001, 13)[0], "fit 900,001 × 13, heavy-tailed")
    for row_count, column_count, order in (
        (2_000_003, 4, "C"),
        (500_000, 32, "C"),
        (500_000, 32, "F"),
        (20_011, 500, "C"),
    ):
        benchmark_weighted_fit(row_count, column_count, order)
    for row_count, column_count, density, sparse_format in (
        (1_000_000, 100, 0.05, "csr"),
        (200_000, 5_000, 0.005, "csr"),
        (200_000, 5_000, 0.005, "csc"),
        (50_000, 100_000, 0.001, "csr"),
    ):
        benchmark_sparse(row_count, column_count, density, sparse_format)
    small, _ = make_synthetic("Gaussian", 150, 4)
    compare_with_peers(
        "fit 150 × 4", lambda: Scaler.fit(small), {"scikit-learn": lambda: StandardScaler().fit(small)}
    )
    for row_count, column_count, dtype, order in (
        (3_000_017, 3, "f8", "C"),
        (700_001, 29, "f8", "C"),
        (700_001, 29, "f8", "F"),
        (700_001, 29, "f4", "C"),
    ):
        table = np.asarray(make_synthetic("Gaussian", row_count, column_count)[0], dtype, order)
        benchmark_transform(table, f"{row_count:,} × {column_count}, {table.dtype}, {order}")
    scaler, peer_scaler, single_row = Scaler.fit(small), StandardScaler().fit(small), small[:1]
    compare_with_peers(
        "transform one row",
        lambda: scaler.transform(single_row),
        {"scikit-learn": lambda: peer_scaler.transform(single_row)},
    )
