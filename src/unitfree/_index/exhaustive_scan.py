"""Candidate generation in NumPy, for a process in which compiling the tree's search would take longer.

Points are dealt into groups. A matrix product bounds each group's smallest surrogate from below, and only the
groups within a query's threshold are measured. Proof: proofs_notes/14-exhaustive-scan.md.
"""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._jit import Array
from .._jit.simd import maximum
from .._metrics.intervals import bound_relative_error
from .._metrics.minkowski import Euclidean, compute_mismatch_term
from .._metrics.space import MetricSpace
from .build import SearchIndex
from .candidate_generation import CandidatePoints, IndexQueries
from .reservoirs import COMPLETE, NEAREST_ONLY, OVERFLOWED, PruningBound

SLACK_FACTOR = 4  # on the rounding error of a float32 dot product
PRODUCT_UNDERFLOW_ERROR = 2.0**-60
_MAX_COORDINATE, _MAX_CENTRE = 2.0**40, 2.0**900  # no product overflows, and no value minus a centre does
_MAX_PRODUCT_COLUMNS = 2**11
_MIN_PRODUCT_QUERIES = 4  # with fewer, computing the factors costs more than measuring every point
_CATEGORY_BUCKETS = 32  # one-hot features for each categorical column. Larger codes share them
_MAX_GROUP_SIZE = 32  # points
# A larger matrix product would leave the cache, or start OpenBLAS's threads, which spin on a busy machine.
_MAX_PRODUCT_PAIRS, _MAX_PRODUCT_MULTIPLICATIONS = 2**12, 2**18
_GROUP_ALIGNMENT = 16  # fills the vectors of BLAS
_MAX_BLOCK_PAIRS = 2**22  # bounds the memory if all points tie
_MAX_TILE_PAIRS = 2**15  # measured together


class ProductFactors(NamedTuple):
    """The dot product of a query's and a point's features is a lower bound on their surrogate."""

    queries: Array  # [query, feature], float32
    points: Array  # [feature, point], float32


def uses_products(space: MetricSpace, query_count: int) -> bool:
    is_supported = isinstance(space.metric, Euclidean) and len(space.divisors) <= _MAX_PRODUCT_COLUMNS
    return is_supported and query_count >= _MIN_PRODUCT_QUERIES


def estimate_scan_seconds(points: Array, space: MetricSpace, query_count: int) -> float:
    column_count = points.shape[1]
    category_count = column_count - space.numeric_count
    feature_count = column_count * (3 if space.allow_missing else 1) + _CATEGORY_BUCKETS // 2 * category_count
    pair_nanoseconds = 0.5 + feature_count / 15 if uses_products(space, query_count) else 4 * column_count
    return float(10 * points.size + query_count * len(points) * pair_nanoseconds) / 1e9


def compute_surrogates(queries: Array, points: Iterable[Array], space: MetricSpace) -> Array:
    """Return the surrogates in float64. Both arrays have the column as first axis, and the rest broadcast."""
    metric, total = space.metric, np.zeros(())
    mismatches = compute_mismatch_term(metric, 1 / space.mismatch_divisors)
    for j, (q, x) in enumerate(zip(queries, points, strict=True)):
        if j < space.numeric_count:
            differences = q - x
            scaled = differences / space.divisors[j]
            if (has_overflowed := np.isinf(differences)).any():
                scaled = np.where(has_overflowed, (q / 2 - x / 2) / space.divisors[j] * 2, scaled)
            terms = metric.compute_term(scaled)
        else:
            terms = np.where(q == x, 0.0, mismatches[j])
        if space.allow_missing:
            np.copyto(terms, mismatches[j], where=np.isnan(x))
            np.copyto(terms, 0.0, where=np.isnan(q))
        total = metric.combine_terms(total, terms)
    return total


def count_equal_points(points: Array, queries: Array) -> Array:
    """Return, for each of `queries`, how many of `points` equal it in every cell that it has."""
    counts = np.empty(len(queries), np.int64)
    for position, query in enumerate(queries):
        equal_points = points
        for j in np.flatnonzero(~np.isnan(query)):
            equal_points = equal_points[equal_points[:, j] == query[j]]
        counts[position] = len(equal_points)
    return counts


def compute_product_factors(queries: Array, points: Array, space: MetricSpace) -> ProductFactors:
    """Expand each Euclidean term as a² − 2ab + b². `queries` and `points` have the column as first axis."""
    mismatches = np.minimum(
        compute_mismatch_term(space.metric, 1 / space.mismatch_divisors), _MAX_COORDINATE**2
    )
    # Each is a query feature and a point feature. `squares` has the positive products, which get the slack.
    crosses: list[tuple[Array, Array]] = []
    squares: list[tuple[Array, Array]] = []
    query_norms, point_norms = np.zeros(queries.shape[1]), np.zeros(points.shape[1])
    for j, (q, x) in enumerate(zip(queries, points, strict=True)):
        query_has_cell, point_has_cell = ~np.isnan(q), ~np.isnan(x)
        if j < space.numeric_count:
            centre = _choose_centre(x)
            a, b = (_compute_coordinates(values, centre, space.divisors[j]) for values in (q, x))
            crosses.append((-2 * a, b.astype(np.float32)))
            point_terms = np.where(point_has_cell, b * b, mismatches[j])
            if point_has_cell.all():
                query_norms += a * a
            else:
                squares.append((a * a, point_has_cell))
        else:
            query_buckets, point_buckets = q % _CATEGORY_BUCKETS, x % _CATEGORY_BUCKETS
            for bucket in set(query_buckets[query_has_cell].tolist()):
                crosses.append((-mismatches[j] * (query_buckets == bucket), point_buckets == bucket))
            point_terms = np.full(len(x), mismatches[j])
        if query_has_cell.all():
            point_norms += point_terms
        else:
            squares.append((query_has_cell, point_terms.astype(np.float32)))
    squares += (query_norms, np.ones(len(point_norms), bool)), (np.ones(len(query_norms)), point_norms)
    slack = SLACK_FACTOR * bound_dot_product_rounding(len(crosses) + len(squares))
    features = crosses + [((1 - slack) * query_part, point_part) for query_part, point_part in squares]
    query_features, point_features = (np.array(side, np.float32) for side in zip(*features, strict=True))
    return ProductFactors(np.ascontiguousarray(query_features.T), point_features)


def bound_dot_product_rounding(feature_count: int) -> float:
    """Return the number of float32 roundings that a product of two features takes, times their size."""
    return (feature_count + 3) * 2.0**-24


def _choose_centre(values: Array) -> float:
    """Return the median of a sample of `values`, or 0. The choice affects only the bound's tightness."""
    sample = values[:: 1 + len(values) // 64]
    sample = np.sort(sample[abs(sample) < np.float64(_MAX_CENTRE)])
    return float(sample[len(sample) // 2]) if len(sample) else 0.0


def _compute_coordinates(values: Array, centre: float, divisor: float) -> Array:
    """Return the centred and scaled `values`, with 0 for NaN. Clipping lengthens no difference."""
    coordinates: Array = ((values - np.float64(centre)) / divisor).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    coordinates[np.isnan(coordinates)] = 0.0
    return coordinates


def _choose_layout(point_count: int, nearest_count: int, max_tile_groups: int) -> tuple[int, int, int]:
    """Return the size of a group, the number of tiles, and the number of groups in a tile."""
    share = point_count // (nearest_count if nearest_count <= point_count else 8)
    group_size = max(1, min(math.isqrt(share) // 4, _MAX_GROUP_SIZE))
    vector_count = math.ceil(point_count / (group_size * _GROUP_ALIGNMENT))
    tile_count = math.ceil(vector_count / max(1, max_tile_groups // _GROUP_ALIGNMENT))
    return group_size, tile_count, _GROUP_ALIGNMENT * math.ceil(vector_count / tile_count)


class ExhaustiveScan:
    """The search of all points of an index, which has no constraints and no whitening, for some queries."""

    @np.errstate(all="ignore")
    def __init__(
        self, index: SearchIndex, space: MetricSpace, bound: PruningBound, queries: IndexQueries
    ) -> None:
        self._space, self._bound, self._queries = space, bound, queries
        (point_count, column_count), metric = index.points.shape, space.metric
        self._point_count, self._row_counts = point_count, np.diff(index.get_group_offsets())
        self._inflation = 1 + bound_relative_error(column_count)
        # One of the nearest points may have no eligible row.
        self._nearest_count = bound.neighbour_count + bool((queries.selector.excluded_points >= 0).any())
        self._query_columns = np.ascontiguousarray(queries.values.T)
        weighted = maximum(0.0, abs(self._query_columns) * bound.inflation_weights[:, None])  # 0 for NaN
        norms = self._convert_to_distances(reduce(metric.combine_terms, metric.compute_term(weighted)))
        self._absolute_inflations = norms + bound.min_absolute_inflation

        columns, factors, pair_count = np.ascontiguousarray(index.points.T), None, _MAX_PRODUCT_PAIRS
        if uses_products(space, len(queries.values)):
            factors = compute_product_factors(self._query_columns, columns, space)
            pair_count = min(pair_count, _MAX_PRODUCT_MULTIPLICATIONS // len(factors.points))
        self.block_size = max(
            1, min(math.isqrt(pair_count), _MAX_BLOCK_PAIRS // point_count, len(queries.values))
        )
        shape = _choose_layout(point_count, self._nearest_count, pair_count // self.block_size)
        self._members = np.arange(math.prod(shape)).reshape(shape[0], -1)  # [member, group], with padding
        padding = (0, 0), (0, self._members.size - point_count)
        self._columns = np.pad(columns, padding).reshape(column_count, *self._members.shape)
        if factors is not None:
            features = np.pad(factors.points, padding)
            features[-1, point_count:] = _MAX_COORDINATE**3  # so that padding is no group's minimum
            tiles = np.ascontiguousarray(features.reshape(-1, *shape).transpose(2, 1, 0, 3))
            factors = ProductFactors(factors.queries, tiles)
        self._factors = factors

    @np.errstate(all="ignore")
    def find_candidates(self, start: int, capacity: int) -> CandidatePoints:
        """Return the candidates of the `block_size` queries from `start` on, up to `capacity` for each."""
        block = np.arange(start, min(start + self.block_size, len(self._queries.values)))
        minima, bounds = self._bound_groups(block), self._queries.radii[block] * self._space.range_scale
        if (count := self._nearest_count) <= minima.shape[1]:
            groups = minima.argpartition(count - 1, axis=1)[:, :count]
            surrogates = (
                self._measure_groups(block[:, None], groups).transpose(1, 0, 2).reshape(len(block), -1)
            )
            kth_surrogates = np.partition(surrogates, count - 1, axis=1)[:, count - 1]
            bounds = np.minimum(bounds, self._convert_to_distances(kth_surrogates * self._inflation))

        thresholds = self._compute_thresholds(block, bounds)
        cutoffs = (thresholds + PRODUCT_UNDERFLOW_ERROR).astype(minima.dtype)  # rounding is monotone
        positions, groups = np.divmod(np.flatnonzero(minima <= cutoffs[:, None]), minima.shape[1])
        surrogates, points = self._measure_groups(block[positions], groups), self._members[:, groups]
        is_within = (surrogates <= thresholds[positions]) & (points < self._point_count)
        positions, points = np.broadcast_to(positions, points.shape)[is_within], points[is_within]
        surrogates = surrogates[is_within]
        order = np.lexsort((surrogates, positions))
        positions, points, surrogates = positions[order], points[order], surrogates[order]

        bounds = np.minimum(bounds, self._bound_kth_distances(block, positions, points, surrogates))
        is_candidate = surrogates <= self._compute_thresholds(block, bounds)[positions]
        is_nearest = surrogates <= self._compute_thresholds(block, bounds, includes_ties=False)[positions]
        lengths, nearest_lengths = (
            np.bincount(positions[mask], minlength=len(block)) for mask in (is_candidate, is_nearest)
        )
        limit = capacity * 3 // 4  # as in `shrink_reservoir`
        states = np.select([lengths < limit, nearest_lengths < limit], [COMPLETE, NEAREST_ONLY], OVERFLOWED)
        is_kept = np.choose(states[positions], [is_candidate, is_nearest, False])
        return CandidatePoints(
            positions[is_kept].searchsorted(np.arange(len(block) + 1)),
            points[is_kept].astype(np.int32),
            states.astype(np.int8),
            bounds + self._bound.absolute_error,
        )

    def _bound_groups(self, block: Array) -> Array:
        """Return [query, group]: a lower bound on the smallest surrogate, up to rounding and underflow."""
        group_size, group_count = self._members.shape
        if self._factors is None:
            minima = np.empty((len(block), group_count))
            step = 1 + _MAX_TILE_PAIRS // (group_size * len(block))
            for start in range(0, group_count, step):
                tile = slice(start, start + step)
                minima[:, tile] = self._measure_groups(
                    block[:, None], np.arange(group_count)[None, tile]
                ).min(axis=0)
            return minima
        features, tiles = self._factors.queries[block], self._factors.points
        products = np.empty((group_size, len(block), tiles.shape[-1]), np.float32)
        tile_minima = np.empty((len(tiles), *products.shape[1:]), np.float32)
        for point_features, out in zip(tiles, tile_minima, strict=True):
            np.minimum.reduce(np.matmul(features, point_features, out=products), axis=0, out=out)
        return tile_minima.transpose(1, 0, 2).reshape(len(block), group_count)

    def _measure_groups(self, queries: Array, groups: Array) -> Array:
        """Return the surrogates from `queries` to the members of `groups`, by member. Padding has ∞."""
        points = (column.take(groups, axis=1) for column in self._columns)
        surrogates = compute_surrogates(self._query_columns[:, queries], points, self._space)
        np.copyto(surrogates, np.inf, where=self._members.take(groups, axis=1) >= self._point_count)
        return surrogates

    def _bound_kth_distances(self, block: Array, positions: Array, points: Array, surrogates: Array) -> Array:
        """Bound the distance of each query's k-th eligible row among its sorted `points`. It may be ∞."""
        row_counts = self._row_counts[points] - (
            self._queries.selector.excluded_points[block][positions] == points
        )
        totals = np.append(0, row_counts.cumsum(dtype=np.int64))
        offsets = positions.searchsorted(np.arange(len(block) + 1))
        entries = totals.searchsorted(totals[offsets[:-1]] + self._bound.neighbour_count) - 1
        kth_surrogates = np.append(surrogates, np.inf)[np.where(entries < offsets[1:], entries, -1)]
        return self._convert_to_distances(kth_surrogates * self._inflation)

    def _compute_thresholds(self, block: Array, distances: Array, includes_ties: bool = True) -> Array:
        """Return what `lower_threshold` gives for `distances`, raised by the rounding of a surrogate."""
        bound = self._bound
        u = distances + bound.absolute_error
        radii = bound.rounding_inflation * u
        if includes_ties:
            radii = np.minimum(
                bound.relative_inflation * (u + self._absolute_inflations[block]), bound.max_inflation * u
            )
        return np.asarray(self._space.metric.compute_term(radii) * self._inflation)

    def _convert_to_distances(self, surrogates: Array) -> Array:
        return np.sqrt(surrogates) if self._space.metric.get_exponent() == 2 else surrogates
