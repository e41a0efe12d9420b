"""Generators of large tables. A shape, a layout and a seed determine each, so a failure prints briefly.

Each layout is a data distribution on which some optimisation gives wrong results.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .. import oracle
from ..oracle import FloatArray, IndexArray
from .composite import DISTRIBUTIONS, ENCODINGS, ROW_ORDERS, generate_composite, list_block_boundaries
from .small import CONSTANTS, find_boundary_queries
from .source import Problem

# Maps (rng, row_count, column_count, query_count) to the training rows stacked above the queries.
LayoutGenerator = Callable[[Generator, int, int, int], FloatArray]


def _generate_drift(_: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate values with a trend over the rows, and queries near rows from the last to the first."""
    row, column = np.ogrid[:row_count, :column_count]
    integers = (row * row * 7919 + (row + 1) * (column + 1) ** 2 * 104729) % 1009 + row
    integers[0] = -1 - column  # below every other row, so that no column is constant
    query_centres = integers[np.linspace(row_count - 1, 0, query_count).astype(int)]
    jitter = (np.arange(query_count)[:, None] * 31 + column * 17) % 601 - 300
    return np.asarray(np.vstack([integers, query_centres + jitter]) / 10.0 ** (column % 4))


def _generate_scatter(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate unclustered Gaussian rows in very different units, with some queries outside their range."""
    points = rng.normal(size=(row_count + query_count, column_count))
    points[row_count:] *= rng.choice([1, 1, 1, 3, 30], (query_count, 1))
    units = np.resize([*rng.permutation([1e-20, 1e20]), 1e-7, 1.0, 2.54, 1e4], column_count)
    return np.asarray(points * units)


def _generate_offsets(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate means of 10⁵ to 10⁹ σ, at which sums of squares and float32 lose all precision."""
    points = rng.normal(size=(row_count + query_count, column_count))
    return np.asarray(points + np.resize([1e9, -1e7, 0, 1e5], column_count) * points[:row_count].std(axis=0))


def _generate_outliers(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate a few outliers that dominate σ and the range, so that the other rows almost coincide."""
    points = rng.normal(size=(row_count + query_count, column_count))
    magnitude = 10.0 ** rng.integers(8, 12)
    points[rng.integers(row_count)] *= magnitude
    points[rng.integers(row_count, size=column_count), np.arange(column_count)] = -magnitude
    points[row_count:] *= rng.choice([1, 1, 1, 1, 1, 1, magnitude * 1e3, magnitude * 1e20], (query_count, 1))
    return points


def _generate_skewed(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate heavy tails, which unbalance trees and bins, in correlated, equal or negated columns."""
    latent_factor = rng.normal(size=(row_count + query_count, 1))
    points = np.exp(3 * latent_factor + rng.normal(size=(row_count + query_count, column_count)))
    if column_count > 2:
        points[:row_count, -1] = points[:row_count, 0]
    return np.asarray(points * rng.choice([1, 1, -1], column_count))


def _generate_sorted(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate sorted rows: trends, indicators that are constant in most blocks, and one with a single 1."""
    positions = np.concatenate([np.arange(row_count), rng.uniform(0, row_count, query_count)])
    patterns: list[Callable[[], ArrayLike]] = [
        lambda: positions * rng.choice([0.1, -3.0]),
        lambda: 1.0 * (positions >= rng.choice([row_count - 1, row_count - 1 - row_count // 50])),
        lambda: 1.0 * (positions == rng.integers(row_count)),
        lambda: positions + rng.normal(size=len(positions)) * row_count / 20,
        lambda: 1.0 * (positions < rng.integers(1, row_count)),
    ]
    return np.column_stack([patterns[j % len(patterns)]() for j in range(column_count)])


def _generate_lattice(
    rng: Generator, row_count: int, column_count: int, query_count: int, level_count: int
) -> FloatArray:
    """Generate columns that permute the same even integers, so σ is equal. Queries may also be odd."""
    train = rng.permuted(np.tile(np.arange(row_count)[:, None] % level_count, column_count), axis=0)
    return np.vstack([2.0 * train, rng.integers(-1, 2 * level_count, (query_count, column_count))])


def _generate_grid(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate a decimal grid with about one row per cell. Rounding hides its many small ties."""
    level_count = max(3, round(row_count ** (1 / column_count)))
    integers = _generate_lattice(rng, row_count, column_count, query_count, level_count)
    offsets = rng.choice([0, 49, -273, 1013], column_count)
    return np.asarray((integers + offsets) / 10.0 ** rng.integers(1, 4, column_count))


def _generate_coarse_grid(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate two values per column, so that a large fraction of the rows tie."""
    integers = _generate_lattice(rng, row_count, column_count, query_count, 2)
    return np.asarray((integers + rng.choice([1, 49, -7], column_count)) / 10)


def _generate_remote_grid(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate a grid with so large an offset that only the input-error term of w covers its ties."""
    level_count = max(3, round((row_count / 3) ** (1 / column_count)))
    return (_generate_lattice(rng, row_count, column_count, query_count, level_count) + 1_700_000_001) / 10


def _assign_clusters(rng: Generator, row_count: int, query_count: int, cluster_count: int) -> IndexArray:
    return np.concatenate([rng.permutation(row_count), rng.permutation(query_count)]) % cluster_count


def _generate_clusters(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate tight clusters. Queries inside cause cancellation; those outside, near or chained ties."""
    radii = np.array([1e-9, 1e-7, 1e-12, 1e-8, 1e-5, 1e-10, 1e-3, 1e-6])[: max(2, row_count // 12)]
    cluster_indices = _assign_clusters(rng, row_count, query_count, len(radii))
    noise_scales = radii[cluster_indices, None]
    # One cluster gets outer rows that float32 can resolve. In the others, these would mask the ties.
    noise_scales[np.flatnonzero(cluster_indices == 1)[::2]] = 1e-4
    noise_scales[row_count + 1 :: 2] = 0.3
    noise = rng.normal(size=(row_count + query_count, column_count))
    levels = rng.permuted(np.tile(np.arange(len(radii))[:, None], column_count), axis=0)
    centres = levels / len(radii) + rng.uniform(0, 0.1, levels.shape)
    points = centres[cluster_indices] + noise_scales * noise
    return np.asarray(points * 10.0 ** rng.integers(-3, 4, column_count))


def _generate_shells(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate rows in all directions from a query at almost equal distances, so the order depends on σ."""
    points = rng.normal(size=(row_count + query_count, column_count))
    shell_size = min(row_count // 2, 12)
    shell_count = min(query_count, max(1, row_count // (2 * shell_size)))
    row_indices = rng.permutation(row_count)[: shell_count * shell_size].reshape(shell_count, shell_size)
    centres = points[row_count + rng.permutation(query_count)[:shell_count], None]
    radius_steps = np.resize([7e-9, 7e-10, 1e-7, 2e-8, 1e-5, 3e-10, 1e-6, 1e-4], (shell_count, 1))
    offsets = rng.normal(size=(shell_count, shell_size, column_count))
    radii = 1 + radius_steps * np.arange(shell_size)
    offsets *= (radii / np.linalg.norm(offsets, axis=2) / row_count)[:, :, None]
    for _ in range(8):  # Fixed-point iteration: moving the rows changes σ, by less each time.
        points[row_indices] = centres + offsets * points[:row_count].std(axis=0)
    return np.asarray(points * 10.0 ** rng.uniform(-3, 3, column_count))


def _generate_cancelling(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate huge values that cancel and defeat compensated sums, and tiny queries whose z exposes μ."""
    points = rng.normal(size=(row_count + query_count, column_count))
    points[rng.choice(row_count, 6, replace=False), ::2] = np.array([[1e45, 1e25, 1e9, -1e45, -1e25, -1e9]]).T
    points[row_count:] *= 1e-9
    return points


def _generate_counts(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate sparse integers with duplicate rows. The squares of some overflow 64 bits."""
    shape = (row_count + query_count, column_count)
    points = rng.geometric(0.3, shape) * (rng.random(shape) < rng.choice([0.03, 0.1, 0.3]))
    points[rng.integers(row_count // 2, size=column_count), np.arange(column_count)] = 7
    points[rng.integers(row_count // 2, row_count, size=column_count), np.arange(column_count)] = 0
    return np.asarray(points * np.resize([1.0, 1e10 + 1, 1.0, 1e3], column_count))


def _generate_clocks(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate two bursts of microsecond timestamps. w is at its cap, with distances on both sides of it."""
    burst = _assign_clusters(rng, row_count, query_count, 2)[:, None]
    integers = rng.integers(0, max(20, row_count // 4), (row_count + query_count, column_count))
    integers[row_count::2] -= 250
    return np.asarray(1.7e15 + 1e10 * burst + integers)


def _generate_ranges(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate columns that a test of their extrema, or of all the columns together, would misclassify."""
    points = rng.random((row_count + query_count, column_count))
    points[rng.choice(row_count, 2, replace=False)] = [[0], [1]]
    # Fractions, an ill-conditioned column in a small unit, a well-conditioned one in a large unit, and bytes.
    spans, minima = np.resize([[1, 0], [1e-6, 1], [2e9, -1e9], [2, -1], [255, 0]], (column_count, 2)).T
    return np.asarray(minima + spans * points)


def _generate_integers(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate integers over the range of int32, whose sums of squares overflow int64."""
    return rng.integers(1 - 2**31, 2**31, (row_count + query_count, column_count)).astype(np.float64)


def _generate_constants(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate several constant columns, some adjacent, in which the queries have other values."""
    points = _generate_scatter(rng, row_count, column_count, query_count)
    constant_columns = rng.permutation(column_count)[: column_count // 2]
    points[:row_count, constant_columns] = rng.choice(CONSTANTS, len(constant_columns))
    return points


def _generate_extremes(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate columns near overflow and underflow."""
    points = rng.uniform(-1.99, 1.99, (row_count + query_count, column_count))
    return np.ldexp(points, np.resize([*rng.permutation([1023, -1040]).tolist(), -600, 600], column_count))


def _generate_edge(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate two rows among many farther ones, and queries on both sides of the boundary of their tie."""
    centre = rng.choice(np.array([0.0, 0.0, 5.1]), column_count)
    step = rng.integers(1, 999, column_count) / 10
    centre[0] = 0  # Floats are densest near 0, so only exact arithmetic finds the boundary.
    multiples = rng.uniform(3, 9, row_count)
    pair = np.sort(rng.choice(row_count, 2, replace=False))
    multiples[pair] = -1, 1
    train = centre + multiples[:, None] * step
    sigma = oracle.compute_moments(train)[1]
    return np.vstack([train, find_boundary_queries(train[pair], centre, sigma, query_count)])


def _generate_itself(rng: Generator, row_count: int, column_count: int, query_count: int) -> FloatArray:
    """Generate queries that equal the training rows, so that the search must find every row."""
    train = rng.random((row_count, column_count))
    return np.vstack([train, np.resize(train, (query_count, column_count))])


_LAYOUTS_WITH_FIXED_QUERIES = (_generate_drift, _generate_edge, _generate_itself)
LAYOUTS: dict[str, LayoutGenerator] = {
    layout.__name__.removeprefix("_generate_"): layout
    for layout in (
        _generate_scatter,
        _generate_offsets,
        _generate_outliers,
        _generate_skewed,
        _generate_sorted,
        _generate_grid,
        _generate_coarse_grid,
        _generate_remote_grid,
        _generate_clusters,
        _generate_shells,
        _generate_cancelling,
        _generate_counts,
        _generate_clocks,
        _generate_ranges,
        _generate_integers,
        _generate_constants,
        _generate_extremes,
        *_LAYOUTS_WITH_FIXED_QUERIES,
    )
}
_COMPOSITE_LAYOUTS = frozenset(map("/".join, product(DISTRIBUTIONS, ENCODINGS, ROW_ORDERS)))


def measurements(rows: int, columns: int, queries: int, layout: str = "drift", seed: int = 0) -> Problem:
    """Generate one of the suite's large tables. The `shape` in a failure's input lists these arguments.

    Parameters
    ----------
    rows : int
        The number of training rows.
    columns : int
        The number of columns.
    queries : int
        The number of queries.
    layout : str, default "drift"
        The data distribution: "scatter", "offsets", "outliers", "skewed", "sorted", "grid", "coarse_grid",
        "remote_grid", "clusters", "shells", "cancelling", "counts", "clocks", "ranges", "integers",
        "constants", "extremes", "drift", "edge" or "itself". It may also be "distribution/encoding/row
        order". The distribution is "normal", "low_rank", "blobs", "heavy_tails", "repeated", "sparse",
        "binary", "bytes" or "decimals", the encoding "plain", "units", "offset", "float32" or "int32", and
        the row order "shuffled", "ascending", "descending" or "approaching".
    seed : int, default 0
        The seed of NumPy's random generator.

    Returns
    -------
    Problem
        The training rows and the queries, as float64 arrays.

    Raises
    ------
    ValueError
        If `layout` is unknown.
    """
    rng = np.random.default_rng(seed)
    if layout in _COMPOSITE_LAYOUTS:
        return generate_composite(rng, rows, columns, queries, *layout.split("/"))
    if layout not in LAYOUTS:
        parts = ", ".join(str(list(levels)) for levels in (DISTRIBUTIONS, ENCODINGS, ROW_ORDERS))
        raise ValueError(
            f"layout must be one of {list(LAYOUTS)}, or one each of {parts} joined by '/', got {layout!r}."
        )
    points = LAYOUTS[layout](rng, rows, columns, queries)
    train, query_points = points[:rows], points[rows:]
    if LAYOUTS[layout] not in _LAYOUTS_WITH_FIXED_QUERIES:
        # Some queries equal the rows that off-by-one errors skip, and one query is duplicated.
        query_order, row_indices = rng.permutation(queries), list_block_boundaries(rows)[: queries // 3]
        query_points[query_order[: len(row_indices)]] = train[row_indices]
        if queries > 5:
            query_points[query_order[-1]] = query_points[query_order[-2]]
    return Problem(train, query_points)
