"""Large tables that combine a distribution, an encoding and a row order, as in "low_rank/float32/ascending".

These three are the global properties by which optimised code selects a fast path. A fast path is usually
wrong only on near ties, so each table with a continuous distribution also contains probes: tight clusters,
shells and far queries. One expensive table thus both selects a path and tests its precision.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..oracle import FloatArray, IndexArray
from .source import Problem

_SHELL_SIZE = 12
_MAX_SHELL_COUNT = 48
_MAX_CLUSTER_SIZE = 2500
# A query's index modulo _ROLE_COUNT selects its probe. The other queries are unmodified draws.
_ROLE_COUNT = 8
_CLUSTER_RADII = frozendict({0: 1e-11, 4: 1e-6})
_SHELL_ROLES = (1, 3, 6)
_FAR_ROLE = 5


def _draw_normal(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    """Draw in Fortran order, in which NumPy reduces the columns of a tall table fastest."""
    return rng.standard_normal((column_count, point_count)).T


def _draw_uniform(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    return rng.random((column_count, point_count)).T


def _draw_low_rank(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    """Draw points near a subspace, which explains all but about 10⁻⁹ of the variance."""
    rank = int(np.clip(column_count // 8, 1, 4))
    factors, loadings = rng.standard_normal((rank, point_count)), rng.standard_normal((rank, column_count))
    points: FloatArray = np.einsum("rj,ri->ji", loadings / np.linalg.norm(loadings, axis=0), factors).T
    points += 1e-4 * _draw_uniform(rng, point_count, column_count)
    return points


def _draw_blobs(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    """Draw well-separated clusters of unequal sizes."""
    centres = rng.standard_normal((column_count, 24))
    labels = (24 * rng.random(point_count) ** 3).astype(np.intp)
    return np.asarray(centres.take(labels, axis=1).T + 0.03 * _draw_uniform(rng, point_count, column_count))


def _draw_heavy_tails(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    """Draw positive values, most of which lie in a small part of each column's range."""
    return np.asarray(1 / (_draw_uniform(rng, point_count, column_count) + 1e-4))


def _draw_repeated(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    """Draw few distinct points, one of which makes up a third or more of the table."""
    distinct_count = max(8, point_count // 40)
    labels = (distinct_count * rng.random(point_count) ** 9).astype(np.intp)
    return np.asarray(_draw_normal(rng, distinct_count, column_count).T.take(labels, axis=1).T)


def _draw_sparse(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    return np.maximum(_draw_uniform(rng, point_count, column_count) - 0.97, 0) * 100


def _draw_binary(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    return np.floor(_draw_uniform(rng, point_count, column_count) + rng.uniform(0.05, 0.6, column_count))


def _draw_bytes(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    return np.floor(256 * _draw_uniform(rng, point_count, column_count) ** 2)


def _draw_decimals(rng: Generator, point_count: int, column_count: int) -> FloatArray:
    """Draw literals with one decimal place, whose many ties are hidden by rounding."""
    level_count = max(3, round((point_count / 3) ** (1 / column_count)))
    return np.asarray((np.floor(level_count * _draw_uniform(rng, point_count, column_count)) + 49) / 10)


_Distribution = Callable[[Generator, int, int], FloatArray]
CONTINUOUS_DISTRIBUTIONS: frozendict[str, _Distribution] = frozendict(
    normal=_draw_normal,
    low_rank=_draw_low_rank,
    blobs=_draw_blobs,
    heavy_tails=_draw_heavy_tails,
    repeated=_draw_repeated,
)
# Probes would destroy the property by which code recognises these.
DISCRETE_DISTRIBUTIONS: frozendict[str, _Distribution] = frozendict(
    sparse=_draw_sparse, binary=_draw_binary, bytes=_draw_bytes, decimals=_draw_decimals
)
DISTRIBUTIONS = CONTINUOUS_DISTRIBUTIONS | DISCRETE_DISTRIBUTIONS

# "float32" and "int32" are float64 values that the narrower dtype holds exactly.
ENCODINGS: frozendict[str, Callable[[FloatArray], FloatArray]] = frozendict(
    plain=lambda points: points,
    units=lambda points: points * np.resize([1e-20, 2.54, 1e20, 1e-7, 1e4], points.shape[1]),
    offset=lambda points: points + np.resize([3e4, -1e3], points.shape[1]),
    float32=lambda points: points.astype(np.float32).astype(np.float64),
    int32=lambda points: np.rint(np.clip(points * 2**17, -(2**31), 2**31 - 1)),
)

# Each returns the sort key of the training rows. "approaching" makes every row improve on those before it.
ROW_ORDERS: frozendict[str, Callable[[Problem], FloatArray] | None] = frozendict(
    shuffled=None,
    ascending=lambda problem: problem.train[:, 0],
    descending=lambda problem: -problem.train[:, 0],
    approaching=lambda problem: -_compute_squared_distances(problem.train, problem.queries[0]),
)


def _compute_squared_distances(train: FloatArray, query: FloatArray) -> FloatArray:
    differences = train - query
    differences /= np.ptp(train, axis=0)
    return np.asarray(np.einsum("ij,ij->i", differences, differences))


def list_block_boundaries(row_count: int) -> list[int]:
    """Return the indices of the last row and of the rows next to boundaries of round block sizes."""
    binary, decimal = 2 ** ((row_count - 1).bit_length() - 1), 10 ** (len(str(row_count - 1)) - 1)
    return [row_count - 1, binary, binary - 1, 0, decimal, decimal - 1, row_count // 2, row_count - 2]


def _insert_shells(rng: Generator, train: FloatArray, centres: FloatArray, row_indices: IndexArray) -> None:
    """Move the rows `row_indices[i]` to almost equal distances from `centres[i]`, nearer than most others.

    Half of the rows differ from their centre in one column only, which defeats estimates from a subset.
    """
    shell_count, column_count = centres.shape
    offsets = rng.standard_normal((shell_count, _SHELL_SIZE, column_count))
    spike_columns = np.resize([0, column_count - 1, *rng.integers(column_count, size=3)], offsets.shape[:2])
    offsets[:, ::2] *= np.arange(column_count) == spike_columns[:, ::2, None]
    spacing = np.sqrt(np.partition(_compute_squared_distances(train, centres[0]), 1)[1])
    radii = np.resize([max(spacing, 1e-4), 1 / len(train)], (shell_count, 1))
    steps = np.resize([2e-8, 5e-9, 1e-3, 1e-7, 1e-5], (shell_count, 1)) * np.arange(_SHELL_SIZE)
    offsets *= (radii * (1 + steps) / np.linalg.norm(offsets, axis=2))[:, :, None]
    train[row_indices] = 0
    sums, square_sums = train.sum(axis=0), np.einsum("ij,ij->j", train, train)
    shells = np.broadcast_to(centres[:, None], offsets.shape)
    for _ in range(8):  # Fixed-point iteration: moving the rows changes σ, by less each time.
        mu = (sums + shells.sum(axis=(0, 1))) / len(train)
        variance = (square_sums + (shells**2).sum(axis=(0, 1))) / len(train) - mu**2
        shells = centres[:, None] + offsets * np.sqrt(variance)
    train[row_indices] = shells


def _insert_probes(rng: Generator, train: FloatArray, queries: FloatArray) -> None:
    """Overwrite less than half of `train` with the clusters and shells around some of `queries`."""
    row_count, column_count = train.shape
    roles = np.arange(len(queries)) % _ROLE_COUNT
    shell_count = min(_MAX_SHELL_COUNT, row_count // (4 * _SHELL_SIZE))
    centres = queries[np.isin(roles, _SHELL_ROLES)]
    centres = centres[:: max(1, len(centres) // max(1, shell_count))][:shell_count]
    cluster_sizes = min(row_count // 8, _MAX_CLUSTER_SIZE), min(row_count // 12, 60)
    counts = np.cumsum([*cluster_sizes, len(centres) * _SHELL_SIZE])
    *clusters, shell_rows, _ = np.split(rng.choice(row_count, counts[-1], replace=False), counts)
    for (role, radius), row_indices in zip(_CLUSTER_RADII.items(), clusters, strict=True):
        if role < len(queries):
            centre, is_inside = queries[role].copy(), roles == role
            train[row_indices] = centre + radius * rng.uniform(-1, 1, (len(row_indices), column_count))
            queries[is_inside] = centre + radius * rng.uniform(-1, 1, (is_inside.sum(), column_count))
    if len(centres):
        _insert_shells(rng, train, centres, shell_rows.reshape(-1, _SHELL_SIZE))
    far_queries = queries[_FAR_ROLE::_ROLE_COUNT]
    magnitudes = np.resize(rng.permutation([3, 300, 3e4]), (len(far_queries), 1))
    far_queries += magnitudes * rng.standard_normal(far_queries.shape)


def generate_composite(
    rng: Generator,
    row_count: int,
    column_count: int,
    query_count: int,
    distribution: str,
    encoding: str,
    row_order: str,
) -> Problem:
    """Generate a table without constant columns. Its last queries equal the rows at block boundaries."""
    points = DISTRIBUTIONS[distribution](rng, row_count + query_count, column_count)
    if distribution in CONTINUOUS_DISTRIBUTIONS:
        _insert_probes(rng, points[:row_count], points[row_count:])
    constant_columns = np.flatnonzero(np.ptp(points[:row_count], axis=0) == 0)
    changed_cells = rng.integers(row_count, size=len(constant_columns)), constant_columns
    points[changed_cells] = points[changed_cells] == 0
    points = ENCODINGS[encoding](points)
    train, queries = problem = Problem(points[:row_count], points[row_count:])
    if (compute_key := ROW_ORDERS[row_order]) is not None:
        train = train.T.take(np.argsort(compute_key(problem), kind="stable"), axis=1).T
    boundary_rows = list_block_boundaries(row_count)[: query_count // 3]
    queries[query_count - len(boundary_rows) :] = train[boundary_rows]
    if row_order == "ascending":
        queries = queries[np.argsort(queries[:, 0], kind="stable")]
    return Problem(train, queries)
