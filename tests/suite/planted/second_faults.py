"""Sound implementations of `reduce` and `nearest`, and 40 subclasses with one fault each.

`SOUND` and `FAULTS` map a class name to `(level, reduce, nearest)`.
"""

from fractions import Fraction

import numpy as np
from scipy.spatial import cKDTree

from unitfree import reference

EPSILON = 2.0**-52
SOUND, FAULTS = {}, {}


def register_in(registry):
    def register_class(cls):
        instance = cls()
        registry[cls.__name__] = (cls.level, instance.reduce, instance.nearest)
        return cls

    return register_class


register_sound, register_fault = register_in(SOUND), register_in(FAULTS)


@register_sound
class Blocked:
    """Brute force over tiles of rows. A constant column gets an infinite sigma, so it maps to 0."""

    level = "invariant"
    tile_size = 8192
    cache_key = cache_value = None

    def check_finite(self, table):
        if not np.isfinite(table).all():
            raise ValueError("table contains NaN or infinity")

    def validate_table(self, table, column_count=None):
        table = np.asarray(table, dtype=np.float64)
        if table.ndim != 2 or column_count not in (None, table.shape[1]):
            raise ValueError(f"table has shape {table.shape}; expected 2-D, column_count={column_count}")
        if column_count is None and not table.size:
            raise ValueError(f"train has shape {table.shape}; expected at least one cell")
        self.check_finite(table)
        return table

    def compute_mean(self, train):
        estimate = train.mean(axis=0)
        return estimate + (train - estimate).mean(axis=0)

    def compute_sigma(self, train, mean):
        return (train - mean).std(axis=0)

    def find_constant_columns(self, train, sigma):
        return train.min(axis=0) == train.max(axis=0)

    def fit_columns(self, train):
        mean = self.compute_mean(train)
        sigma = self.compute_sigma(train, mean)
        return mean, np.where(self.find_constant_columns(train, sigma), np.inf, sigma)

    def transform_points(self, points, mean, sigma):
        return (points - mean) / sigma

    def reduce(self, train):
        mean, sigma = self.fit_columns(self.validate_table(train))
        return lambda points: self.transform_points(self.validate_table(points, len(mean)), mean, sigma)

    def nearest(self, train, queries, k):
        train = self.validate_table(train)
        queries = self.validate_table(queries, train.shape[1])
        if not 1 <= k <= len(train):
            raise ValueError(f"k={k} is outside 1..{len(train)}")
        return self.search_batch(train, queries, *self.fit_columns(train), k)

    def search_batch(self, train, queries, mean, sigma, k):
        index = self.build_index(train, mean, sigma)
        result = np.empty((len(queries), k), dtype=np.intp)
        for query_index, query in enumerate(queries):
            candidates = self.find_candidates(index, (query - mean) / sigma, k)
            result[query_index] = self.rank_candidates(train, candidates, query, sigma, k)
        return result

    def build_index(self, train, mean, sigma):
        return (train - mean) / sigma

    def find_candidates(self, index, point, k):
        return np.arange(len(index))

    def split_tiles(self, candidates, k):
        size = self.tile_size
        return [candidates[start : start + size] for start in range(0, len(candidates), size)]

    def compute_distances(self, rows, query, sigma):
        differences = (rows - query) / sigma
        return np.einsum("ij,ij->i", differences, differences)

    def select_smallest(self, distances, k):
        if k >= len(distances):
            return np.argsort(distances, kind="stable")
        kept = np.argpartition(distances, k - 1)[:k]
        return kept[np.argsort(distances[kept], kind="stable")]

    def search_tile(self, train, tile, query, sigma, k):
        distances = self.compute_distances(train[tile], query, sigma)
        kept = self.select_smallest(distances, k)
        return tile[kept], distances[kept]

    def rank_candidates(self, train, candidates, query, sigma, k):
        parts = [self.search_tile(train, tile, query, sigma, k) for tile in self.split_tiles(candidates, k)]
        if len(parts) == 1:
            return parts[0][0]
        indices, distances = map(np.concatenate, zip(*parts, strict=True))
        return indices[self.select_smallest(distances, k)]


@register_sound
class Tree(Blocked):
    """A k-d tree prefilter, widened by the rounding error of standardising, and re-ranking."""

    def build_index(self, train, mean, sigma):
        return cKDTree((train - mean) / sigma, balanced_tree=False)

    def find_candidates(self, index, point, k):
        radius = index.query(point, [k])[0][0] * (1 + 1e-9) + 16 * EPSILON * np.linalg.norm(point)
        return np.array(index.query_ball_point(point, radius + 1e-150), dtype=np.intp)


@register_sound
class Gram(Blocked):
    """A matrix-product prefilter with a rounding-error bound, and re-ranking."""

    def build_index(self, train, mean, sigma):
        rows = (train - mean) / sigma
        return rows, np.einsum("ij,ij->i", rows, rows)

    def estimate_distances(self, rows, norms, point):
        error = 4 * (len(point) + 8) * EPSILON * (norms + point @ point)
        return norms - 2 * (rows @ point) + point @ point, error

    def find_candidates(self, index, point, k):
        estimate, error = self.estimate_distances(*index, point)
        return np.flatnonzero(estimate - error <= np.partition(estimate + error, k - 1)[k - 1])


@register_sound
class Exact(Blocked):
    """Integer moments, and rational tie intervals after a float64 prefilter. Refuses constant columns."""

    level = "exact"

    def compute_moments(self, column):
        ratios = [value.as_integer_ratio() for value in column.tolist()]
        scale = max(denominator for _, denominator in ratios)
        values = [numerator * (scale // denominator) for numerator, denominator in ratios]
        mean = Fraction(sum(values), scale * len(values))
        variance = Fraction(sum(value * value for value in values), scale**2 * len(values)) - mean**2
        return float(mean), reference.rounded_root(variance)

    def fit_columns(self, train):
        mean, sigma = np.array([self.compute_moments(column) for column in train.T]).T
        if not sigma.all() or any(reference.is_constant([c.min(), c.max()]) for c in train.T):
            raise ValueError("train has a column that is constant or whose sigma rounds to 0")
        return mean, sigma

    def transform_points(self, points, mean, sigma):
        with np.errstate(all="ignore"):
            result = (points - mean) / sigma
        for i, j in np.argwhere(np.isinf(result)):
            try:
                result[i, j] = reference.transform(float(points[i, j]), float(mean[j]), float(sigma[j]))
            except OverflowError as error:
                raise ValueError(f"points[{i}, {j}] overflows when standardised") from error
        return result

    def prefilter_rows(self, distances, k):
        if not (distances < 1e300).all():
            return np.arange(len(distances))
        return np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1] * 1.02 + 1e-290)

    def search_batch(self, train, queries, mean, sigma, k):
        result = np.empty((len(queries), k), dtype=np.intp)
        resolution = [reference.FLOAT64_RESOLUTION] * len(sigma)
        for query, neighbours in zip(queries, result, strict=True):
            with np.errstate(all="ignore"):
                candidates = self.prefilter_rows(self.compute_distances(train, query, sigma), k)
            intervals = {i: reference.interval(query, train[i], sigma, resolution) for i in candidates}
            for rank in range(k):
                bound = min(interval.high for interval in intervals.values())
                neighbours[rank] = min(i for i, interval in intervals.items() if interval.low <= bound)
                del intervals[neighbours[rank]]
        return result


# Faults in validation, fitting and transforming.


@register_fault
class UncheckedTailBlock(Blocked):
    """The blocked finiteness check of a table above 4,096 rows omits the last partial block."""

    def check_finite(self, table):
        super().check_finite(table[: len(table) // 4096 * 4096] if len(table) > 4096 else table)


@register_fault
class UnweightedChunkMeans(Blocked):
    """The means of 65,536-row chunks are averaged without their row counts."""

    def compute_mean(self, train):
        chunks = np.split(train, range(65536, len(train), 65536))
        return np.mean([Blocked.compute_mean(self, chunk) for chunk in chunks], axis=0)


@register_fault
class PooledThreadVariance(Blocked):
    """Above 2**21 cells, four partial variances are merged without the between-partition term."""

    def compute_sigma(self, train, mean):
        parts = np.array_split(train - mean, 4 if train.size > 2**21 and len(train) >= 4 else 1)
        return np.sqrt(sum(len(part) * part.var(axis=0) for part in parts) / len(train))


@register_fault
class TableWideConditionCheck(Blocked):
    """From 1,024 rows, one-pass variance is used if the whole table, not each column, is well conditioned."""

    def compute_sigma(self, train, mean):
        variance = (train**2).mean(axis=0) - mean**2
        if len(train) >= 1024 and mean @ mean < variance.sum() and (variance > 0).all():
            return np.sqrt(variance)
        return super().compute_sigma(train, mean)


@register_fault
class Int64SumOfSquares(Blocked):
    """A table of int32-range integers accumulates its squares in int64, which wraps."""

    def compute_sigma(self, train, mean):
        if np.abs(train).max() >= 2**31 or (train != np.rint(train)).any():
            return super().compute_sigma(train, mean)
        values = train.astype(np.int64)
        values -= values.sum(axis=0) // len(train)
        totals, squares = values.sum(axis=0).astype(object), (values**2).sum(axis=0).astype(object)
        return np.sqrt(np.abs(squares * len(train) - totals**2).astype(float)) / len(train)


@register_fault
class UnitRangeAssumedBinary(Blocked):
    """A column with minimum 0 and maximum 1 gets the Bernoulli variance."""

    def compute_sigma(self, train, mean):
        sigma = super().compute_sigma(train, mean)
        is_binary = (train.min(axis=0) == 0) & (train.max(axis=0) == 1)
        sigma[is_binary] = np.sqrt(mean[is_binary] * (1 - mean[is_binary]))
        return sigma


@register_fault
class SparseVarianceOmitsZeros(Blocked):
    """From 32 columns and below 5% density, the squared deviations of the zeros are omitted."""

    def compute_sigma(self, train, mean):
        if train.shape[1] < 32 or np.count_nonzero(train) >= 0.05 * train.size:
            return super().compute_sigma(train, mean)
        return np.sqrt(((train - mean) ** 2 * (train != 0)).mean(axis=0))


@register_fault
class SampledConstantCheck(Blocked):
    """Constant columns are detected on a strided sample of about 2,048 rows."""

    def find_constant_columns(self, train, sigma):
        return super().find_constant_columns(train[:: max(1, len(train) // 2048)], sigma)


@register_fault
class RankToleranceAcrossColumns(Blocked):
    """A column is constant if its sigma is below machine epsilon times the largest sigma."""

    def find_constant_columns(self, train, sigma):
        return super().find_constant_columns(train, sigma) | (sigma < EPSILON * sigma.max())


@register_fault
class ConstantToleranceGrowsWithRows(Blocked):
    """A column is constant if sigma is below the summation error bound row_count * epsilon * |mean|."""

    def find_constant_columns(self, train, sigma):
        bound = len(train) * EPSILON * np.abs(train.mean(axis=0))
        return super().find_constant_columns(train, sigma) | (sigma < bound)


@register_fault
class HeadAndTailFitCache(Blocked):
    """The last fit is cached under the shape and the first and last 256 rows."""

    def fit_columns(self, train):
        key = train.shape, train[:256].tobytes(), train[-256:].tobytes()
        if key != self.cache_key:
            self.cache_key, self.cache_value = key, super().fit_columns(train)
        return self.cache_value


@register_fault
class PooledOutputBuffer(Blocked):
    """Outputs of at least 1 MiB reuse the previous output buffer of the same shape."""

    def transform_points(self, points, mean, sigma):
        if points.nbytes < 2**20:
            return super().transform_points(points, mean, sigma)
        if self.cache_key != points.shape:
            self.cache_key, self.cache_value = points.shape, np.empty(points.shape)
        return np.divide(points - mean, sigma, out=self.cache_value)


@register_fault
class InPlaceColumnKernel(Blocked):
    """From 64 columns, points are centred in a Fortran-order copy, which aliases Fortran-order input."""

    def transform_points(self, points, mean, sigma):
        if points.shape[1] < 64 or len(points) < 64 or not points.flags.writeable:
            return super().transform_points(points, mean, sigma)
        columns = np.asfortranarray(points)
        columns -= mean
        return columns / sigma


@register_fault
class FlatChunkColumnPhase(Blocked):
    """Each flat chunk of 2**18 cells restarts at column 0, whether or not the width divides the chunk."""

    def transform_points(self, points, mean, sigma):
        columns = (np.arange(points.size) % 2**18 % len(mean)).reshape(points.shape)
        return (points - mean[columns]) / sigma[columns]


# Faults in searching.


@register_fault
class ShortTailTileSkipped(Blocked):
    """A trailing tile with fewer than k rows is skipped."""

    def split_tiles(self, candidates, k):
        tiles = super().split_tiles(candidates, k)
        return tiles[:-1] if len(tiles[-1]) < k <= self.tile_size else tiles


@register_fault
class PerTileQuota(Blocked):
    """Each tile returns at most four times its proportional share of k, plus 32 rows."""

    def search_tile(self, train, tile, query, sigma, k):
        return super().search_tile(train, tile, query, sigma, min(k, 4 * k * len(tile) // len(train) + 32))


@register_fault
class Float32RadixKeys(Blocked):
    """For k above 128, selection sorts float32 keys."""

    def select_smallest(self, distances, k):
        return super().select_smallest(distances.astype(np.float32) if k > 128 else distances, k)


@register_fault
class FiniteHeapSentinel(Blocked):
    """For k up to 16, the heap starts with row 0 at squared distance 1e10, which farther rows never evict."""

    def search_tile(self, train, tile, query, sigma, k):
        indices, distances = super().search_tile(train, tile, query, sigma, k)
        return np.where((distances >= 1e10) & (k <= 16), 0, indices), distances


@register_fault
class ExactMatchEarlyExit(Blocked):
    """For k = 1, the scan stops at the first row whose squared distance is below machine epsilon."""

    def select_smallest(self, distances, k):
        matches = np.flatnonzero(distances < EPSILON)
        return matches[:1] if k == 1 and len(matches) else super().select_smallest(distances, k)


@register_fault
class UnweightedHammingKernel(Blocked):
    """From 64 columns, 0/1 data use the Hamming distance, which ignores sigma."""

    def compute_distances(self, rows, query, sigma):
        if len(query) >= 64 and np.isin(query, (0, 1)).all() and np.isin(rows, (0, 1)).all():
            sigma = np.ones_like(sigma)
        return super().compute_distances(rows, query, sigma)


@register_fault
class UnrolledKernelRemainder(Blocked):
    """Above 256 columns, a kernel unrolled by 8 handles only one of the remaining columns."""

    def compute_distances(self, rows, query, sigma):
        stop = len(query) // 8 * 8 + 1 if len(query) > 256 else None
        return super().compute_distances(rows[:, :stop], query[:stop], sigma[:stop])


@register_fault
class TilePruningByBestDistance(Blocked):
    """A tile's bounding box is pruned against the smallest distance so far instead of the k-th."""

    def rank_candidates(self, train, candidates, query, sigma, k):
        kept, best_distance = [], np.inf
        for tile in self.split_tiles(candidates, k):
            rows = train[tile]
            corner = np.clip(query, rows.min(axis=0), rows.max(axis=0))[None]
            if sum(map(len, kept)) < k or self.compute_distances(corner, query, sigma)[0] <= best_distance:
                kept.append(tile)
                best_distance = min(best_distance, self.compute_distances(rows, query, sigma).min())
        return super().rank_candidates(train, np.concatenate(kept), query, sigma, k)


@register_fault
class SortedWindowClamped(Blocked):
    """With one column and over 512 rows, the binary-search window is clamped, which repeats an end row."""

    def find_candidates(self, index, point, k):
        if index.shape[1] > 1 or len(index) <= 512:
            return super().find_candidates(index, point, k)
        order = np.argsort(index[:, 0])
        centre = np.searchsorted(index[order, 0], point[0])
        return order[np.clip(np.arange(centre - k, centre + k), 0, len(index) - 1)]


@register_fault
class GridStopsAtFirstRing(Blocked):
    """With 2 or 3 columns and 20,000 rows, a grid search stops if the adjacent cells hold k rows."""

    def find_candidates(self, index, point, k):
        if len(point) in (2, 3) and len(index) >= 20000:
            width = 4 * (64 / len(index)) ** (1 / len(point))
            is_adjacent = (np.abs(np.floor(index / width) - np.floor(point / width)) <= 1).all(axis=1)
            if is_adjacent.sum() >= k:
                return np.flatnonzero(is_adjacent)
        return super().find_candidates(index, point, k)


@register_fault
class SaturatingInt8Shortlist(Blocked):
    """From 10,000 rows and 8 columns, the shortlist bound covers int8 rounding but not saturation."""

    def find_candidates(self, index, point, k):
        if len(index) < 10000 or len(point) < 8:
            return super().find_candidates(index, point, k)
        codes, query_code = (np.clip(np.rint(16 * values), -127, 127) for values in (index, point))
        distances = np.linalg.norm(codes - query_code, axis=1)
        return np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1] + 2 * len(point) ** 0.5)


@register_fault
class FixedFloat32Shortlist(Gram):
    """From 16 columns, only the best 4 * k + 64 rows of a float32 product are re-ranked."""

    def find_candidates(self, index, point, k):
        if len(point) < 16:
            return super().find_candidates(index, point, k)
        rows, norms, point = (values.astype(np.float32) for values in (*index, point))
        return self.select_smallest(norms - 2 * (rows @ point), 4 * k + 64)


@register_fault
class ErrorBoundRelativeToDistance(Gram):
    """Above 2**17 cells, the product's error bound is relative to the distance instead of the norms."""

    def estimate_distances(self, rows, norms, point):
        estimate, error = super().estimate_distances(rows, norms, point)
        return estimate, 1e-6 * np.abs(estimate) if rows.size > 2**17 else error


@register_fault
class ApproximateLargeTree(Tree):
    """From 100,000 rows and 6 columns, the tree is queried with eps = 0.25."""

    def find_candidates(self, index, point, k):
        if index.n < 100000 or index.m < 6:
            return super().find_candidates(index, point, k)
        return index.query(point, range(1, k + 1), eps=0.25)[1]


@register_fault
class QueryClampedToRootBox(Tree):
    """Above 1,024 rows, the descent starts from the query clamped to the root's bounding box."""

    def find_candidates(self, index, point, k):
        start = np.clip(point, index.mins, index.maxes) if index.n > 1024 else point
        return super().find_candidates(index, start, k)


@register_fault
class TreeCacheKeyedOnMoments(Tree):
    """From 2,048 rows, the tree is cached under the shape and rounded moments, which ignore row order."""

    def build_index(self, train, mean, sigma):
        if len(train) < 2048:
            return super().build_index(train, mean, sigma)
        key = train.shape, [f"{value:.10e}" for value in (*mean, *sigma)]
        if key != self.cache_key:
            self.cache_key, self.cache_value = key, super().build_index(train, mean, sigma)
        return self.cache_value


@register_fault
class Uint8DuplicateCounts(Blocked):
    """Duplicate training rows are grouped, with a multiplicity that saturates at 255."""

    def search_batch(self, train, queries, mean, sigma, k):
        if k > 255:  # for a smaller k, the saturation has no effect
            groups = np.unique(train, axis=0, return_inverse=True)[1].ravel()
            order = np.argsort(groups, kind="stable")
            kept = order[np.arange(len(train)) - np.searchsorted(groups[order], groups[order]) < 255]
            if len(kept) >= k:
                return kept[super().search_batch(train[kept], queries, mean, sigma, k)]
        return super().search_batch(train, queries, mean, sigma, k)


@register_fault
class Float32QueryDeduplication(Gram):
    """Batches of at least 256 queries are deduplicated on float32 keys of the raw values."""

    def search_batch(self, train, queries, mean, sigma, k):
        if len(queries) < 256:
            return super().search_batch(train, queries, mean, sigma, k)
        with np.errstate(all="ignore"):
            keys = queries.astype(np.float32)
        _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return super().search_batch(train, queries[first], mean, sigma, k)[inverse.ravel()]


@register_fault
class Uint16QueryPermutation(Gram):
    """Queries are sorted for locality, and the inverse permutation is stored as uint16."""

    def search_batch(self, train, queries, mean, sigma, k):
        order = np.argsort(queries[:, 0])
        return super().search_batch(train, queries[order], mean, sigma, k)[order.argsort().astype(np.uint16)]


@register_fault
class ThreadRemainderDropped(Gram):
    """Above 2**24 query-row pairs, four workers take len(queries) // 4 queries each; the rest get row 0."""

    def search_batch(self, train, queries, mean, sigma, k):
        result = super().search_batch(train, queries, mean, sigma, k)
        if len(train) * len(queries) > 2**24:
            result[len(queries) // 4 * 4 :] = 0
        return result


@register_fault
class OverlapAssumedSelfJoin(Gram):
    """Queries that have the shape of `train` and overlap it in memory are treated as `train` itself."""

    def search_batch(self, train, queries, mean, sigma, k):
        is_self_join = train.shape == queries.shape and np.may_share_memory(train, queries)
        return super().search_batch(train, train if is_self_join else queries, mean, sigma, k)


@register_fault
class CollinearColumnsDropped(Gram):
    """With 16 to 256 columns and more rows than that, a column collinear with an earlier one is dropped."""

    def search_batch(self, train, queries, mean, sigma, k):
        if 16 <= len(mean) <= 256 and len(train) > len(mean):
            rows = (train - mean) / sigma
            is_collinear = np.triu(np.abs(rows.T @ rows) > (1 - 1e-12) * len(train), 1).any(axis=0)
            sigma = np.where(is_collinear, np.inf, sigma)
        return super().search_batch(train, queries, mean, sigma, k)


# Faults that only the level "exact" forbids.


@register_fault
class DoubleRoundedSigma(Exact):
    """Above 1,024 rows, sigma is the float64 root of the rounded variance where that is in range."""

    def compute_moments(self, column):
        mean, sigma = super().compute_moments(column)
        if len(column) > 1024 and 1e-100 < sigma < 1e100:
            values = [Fraction(value) for value in column]
            variance = sum(value**2 for value in values) / len(values) - (sum(values) / len(values)) ** 2
            sigma = float(variance) ** 0.5
        return mean, sigma


@register_fault
class ReciprocalForLargeBatches(Exact):
    """From 4,096 points, the division becomes a multiplication by 1 / sigma where that is in range."""

    def transform_points(self, points, mean, sigma):
        if len(points) >= 4096 and max(np.abs(points).max(), sigma.max()) < 1e100 and sigma.min() > 1e-100:
            return (points - mean) * (1 / sigma)
        return super().transform_points(points, mean, sigma)


@register_fault
class BoundedTieBuffer(Exact):
    """Only the k + 64 candidates with the smallest float64 distances enter the tie rule."""

    def prefilter_rows(self, distances, k):
        candidates = super().prefilter_rows(distances, k)
        if not (distances < 1e300).all():
            return candidates
        return candidates[np.argsort(distances[candidates], kind="stable")[: k + 64]]


@register_fault
class PrefilterOmitsInputError(Exact):
    """Above 256 rows, the prefilter's margin covers only the relative part of the tie tolerance."""

    def prefilter_rows(self, distances, k):
        if len(distances) <= 256 or not (distances < 1e300).all():
            return super().prefilter_rows(distances, k)
        return np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1] * (1 + 2**-28) + 1e-290)
