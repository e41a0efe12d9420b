"""Sound implementations of `reduce` and `nearest`, and forty with one fault each.

SOUND and FAULTS map a name to (level, reduce, nearest). A fault is a subclass of a sound base that
overrides a hook; its level is the weakest one that forbids it.
"""

import heapq
import math
from fractions import Fraction

import numpy as np

EPSILON = 2.0**-51
SOUND = {}
FAULTS = {}


def make_registrar(registry):
    def register_class(cls):
        instance = cls()
        registry[cls.__name__] = (cls.level, instance.reduce, instance.nearest)
        return cls

    return register_class


sound = make_registrar(SOUND)
fault = make_registrar(FAULTS)


def compute_squared_distances(rows, query):
    difference = rows - query
    return np.einsum("ij,ij->i", difference, difference)


def select_smallest(values, k):
    """Return the indices of the `k` smallest `values`, in ascending order of value."""
    if k >= len(values):
        return np.argsort(values, kind="stable")
    kept = np.flatnonzero(~(values > np.partition(values, k - 1)[k - 1]))
    return kept[np.argsort(values[kept], kind="stable")[:k]]


def split_chunks(table, size):
    return [table[start : start + size] for start in range(0, len(table), size)]


# The sound bases


@sound
class Scan:
    """Corrected two-pass moments and a full scan for each query."""

    level = "invariant"

    def find_constant_columns(self, train):
        low, high = train.min(axis=0), train.max(axis=0)
        unit = np.frexp(np.maximum(abs(low), abs(high)))[1]
        low, high = np.ldexp(low, -unit), np.ldexp(high, -unit)
        return high - low <= EPSILON * (abs(high) + abs(low))

    def compute_mean_and_variance(self, table):
        table = np.asfortranarray(table)  # NumPy sums pairwise only along the contiguous axis.
        mean = table.mean(axis=0)
        centred = table - mean
        residue = centred.mean(axis=0)
        return mean + residue, ((centred - residue) ** 2).mean(axis=0)

    def compute_moments(self, train):
        unit = np.frexp(abs(train).max(axis=0))[1]
        mean, variance = self.compute_mean_and_variance(np.ldexp(train, -unit))
        return np.ldexp(mean, unit), np.ldexp(np.sqrt(variance), unit)

    def fit(self, train):
        constant = self.find_constant_columns(train)
        if constant.any():
            raise ValueError(f"column {constant.argmax()} is constant")
        return self.compute_moments(train)

    def transform(self, points, mu, sigma):
        return (points - mu) / sigma

    def reduce(self, train):
        with np.errstate(all="ignore"):
            mu, sigma = self.fit(np.asarray(train, dtype=float))

        def transform_points(points):
            with np.errstate(all="ignore"):
                return self.transform(np.asarray(points, dtype=float), mu, sigma)

        return transform_points

    def compute_distances(self, rows, query):
        return compute_squared_distances(rows, query)

    def select_neighbours(self, distances, k):
        return select_smallest(distances, k)

    def search_standardised(self, rows, queries, k):
        return [self.select_neighbours(self.compute_distances(rows, query), k) for query in queries]

    def search_raw(self, train, queries, k):
        mu, sigma = self.fit(train)
        return self.search_standardised((train - mu) / sigma, (queries - mu) / sigma, k)

    def nearest(self, train, queries, k):
        train, queries = np.asarray(train, dtype=float), np.asarray(queries, dtype=float)
        with np.errstate(all="ignore"):
            return np.array(self.search_raw(train, queries, k), dtype=np.int64).reshape(len(queries), k)


@sound
class Tree(Scan):
    """A k-d tree with median splits, for tables of up to 15 columns."""

    leaf_size = 40

    def make_leaf(self, indices):
        return indices

    def build_tree(self, rows, indices):
        if len(indices) <= self.leaf_size:
            return self.make_leaf(indices)
        column_ranges = np.ptp(rows[indices], axis=0)
        axis = column_ranges.argmax()
        if column_ranges[axis] == 0:
            return self.make_leaf(indices)
        indices = indices[np.argsort(rows[indices, axis], kind="stable")]
        half = len(indices) // 2
        return (
            axis,
            rows[indices[half], axis],
            self.build_tree(rows, indices[:half]),
            self.build_tree(rows, indices[half:]),
        )

    def bound_far_child(self, bound, plane_offset):
        """Return a lower bound on d² beyond the plane at `plane_offset`, in a cell with `bound`."""
        return max(bound, plane_offset * plane_offset)

    def get_squared_radius(self, best, k):
        return best[-1] if len(best) == k else math.inf

    def is_finished(self, leaf_count, found_count, k):
        return False

    def traverse_tree(self, root, rows, query, k):
        best, indices = np.empty(0), np.empty(0, dtype=np.int64)
        stack, leaf_count = [(0.0, root)], 0
        while stack and not self.is_finished(leaf_count, len(indices), k):
            bound, node = stack.pop()
            if bound > self.get_squared_radius(best, k):
                continue
            while isinstance(node, tuple):
                axis, split_value, left, right = node
                plane_offset = query[axis] - split_value
                node, far = (left, right) if plane_offset < 0 else (right, left)
                stack.append((self.bound_far_child(bound, plane_offset), far))
            best, indices = (
                np.concatenate([best, compute_squared_distances(rows[node], query)]),
                np.concatenate([indices, node]),
            )
            kept = select_smallest(best, k)
            best, indices, leaf_count = best[kept], indices[kept], leaf_count + 1
        return np.pad(indices, (0, k - len(indices)))

    def search_standardised(self, rows, queries, k):
        if rows.shape[1] > 15:
            return super().search_standardised(rows, queries, k)
        root = self.build_tree(rows, np.arange(len(rows)))
        return [self.traverse_tree(root, rows, query, k) for query in queries]


def compute_exact_moments(column):
    """Return the mean and the variance of `column`, as fractions."""
    mantissas, exponents = np.frexp(column)
    lowest = int(exponents.min())
    mantissas = np.ldexp(mantissas, 53).astype(np.int64).tolist()
    integers = [m << e for m, e in zip(mantissas, (exponents - lowest).tolist(), strict=True)]
    n, total, unit = len(integers), sum(integers), Fraction(2) ** (lowest - 53)
    centred_squares = n * sum(value * value for value in integers) - total * total
    return Fraction(total, n) * unit, Fraction(centred_squares, n * n) * unit * unit


def round_square_root(value):
    """Return the correctly rounded square root of the fraction `value`."""
    shift = 70 - (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    scaled = value * Fraction(4) ** shift
    root = math.isqrt(math.floor(scaled))
    sticky = root * root != scaled
    return float((2 * root + sticky) / Fraction(2) ** (shift + 1))


@sound
class Exact(Scan):
    """Integer moments, and a search that encloses d² ± w in floats and resolves ambiguous cases exactly."""

    level = "exact"
    epsilon = Fraction(EPSILON)
    relative = Fraction(1, 2**30)
    cap = Fraction(1, 2**8)

    def compute_column_moments(self, column):
        mean, variance = compute_exact_moments(column)
        return float(mean), round_square_root(variance)

    def compute_moments(self, train):
        mu, sigma = np.array([self.compute_column_moments(column) for column in train.T]).T
        if not sigma.all():
            raise ValueError(f"column {sigma.argmin()} is constant: its σ rounds to 0")
        return mu, sigma

    def transform(self, points, mu, sigma):
        standardised = np.where(
            np.isinf(points - mu), (points / 2 - mu / 2) / sigma * 2, (points - mu) / sigma
        )
        if np.isinf(standardised).any():
            raise ValueError("a reduced value overflows")
        return standardised

    def compute_interval(self, row, query, sigma):
        """Return d² − w and d² + w as fractions."""
        d2 = input_error = Fraction(0)
        for values in zip(row.tolist(), query.tolist(), sigma.tolist(), strict=True):
            x, q, s = map(Fraction, values)
            d2 += ((q - x) / s) ** 2
            input_error += abs(q - x) * (abs(q) + abs(x)) / s**2
        w = self.relative * d2 + min(self.cap * d2, self.epsilon * input_error)
        return d2 - w, d2 + w

    def compute_scaled_differences(self, train, query, sigma):
        differences = abs(train - query) / sigma
        overflowed = np.isinf(differences)
        if overflowed.any():
            differences[overflowed] = (abs(train / 2 - query / 2) / sigma * 2)[overflowed]
        return differences

    def bound_intervals(self, train, query, sigma):
        """Return lower and upper bounds on d² − w, and then on d² + w, for each row of `train`."""
        differences = self.compute_scaled_differences(train, query, sigma)
        d2 = np.einsum("ij,ij->i", differences, differences)
        input_error = np.einsum("ij,ij->i", differences, abs(train) / sigma + abs(query) / sigma)
        w = float(self.relative) * d2 + np.minimum(float(self.cap) * d2, float(self.epsilon) * input_error)
        error = d2 * (len(sigma) + 16) * 2.0**-50 + 1e-280
        zero = np.flatnonzero(d2 == 0)
        error[zero[(train[zero] == query).all(axis=1)]] = 0
        enclosures = np.array([d2 - w - error, d2 - w + error, d2 + w - error, d2 + w + error])
        enclosures[:, d2 > 1e300] = [[1e299], [math.inf], [1e299], [math.inf]]
        return enclosures

    def find_candidates(self, enclosures, k):
        return np.flatnonzero(enclosures[0] <= np.partition(enclosures[3], k - 1)[k - 1])

    def find_neighbours(self, train, query, sigma, k):
        enclosures = self.bound_intervals(train, query, sigma)
        remaining = self.find_candidates(enclosures, k)
        interval_cache, chosen = {}, []

        def get_interval(i):
            key = train[i].tobytes()
            if key not in interval_cache:
                interval_cache[key] = self.compute_interval(train[i], query, sigma)
            return interval_cache[key]

        for _ in range(k):
            low_below, low_above, high_below, high_above = enclosures[:, remaining]
            possible = np.flatnonzero(low_below <= high_above.min())
            position = possible[0]
            if len(possible) > 1 and low_above[position] > high_below.min():
                limit = min(get_interval(i)[1] for i in remaining[high_below <= high_above.min()])
                position = next(p for p in possible if get_interval(remaining[p])[0] <= limit)
            chosen.append(remaining[position])
            remaining = np.delete(remaining, position)
        return np.array(chosen)

    def search_raw(self, train, queries, k):
        _, sigma = self.fit(train)
        return [self.find_neighbours(train, query, sigma, k) for query in queries]


# Faults in the scaling, at level "invariant"


@fault
class OnePassVariance(Scan):
    """From 1,024 rows the variance is E[x²] − E[x]², which cancels under a large offset."""

    def compute_mean_and_variance(self, table):
        mean, variance = super().compute_mean_and_variance(table)
        if len(table) >= 1024:
            variance = np.maximum((table * table).mean(axis=0) - mean * mean, 0)
        return mean, variance


@fault
class UnweightedChunkMeans(Scan):
    """The means of chunks of 4,096 rows are averaged as if the last chunk were full."""

    def compute_mean_and_variance(self, table):
        compute_moments = super().compute_mean_and_variance
        return np.mean(
            [compute_moments(chunk)[0] for chunk in split_chunks(table, 4096)], axis=0
        ), compute_moments(table)[1]


@fault
class MergeCountOverflow(Scan):
    """Two threads' moments are merged with the product of their row counts in a signed 32-bit integer."""

    def compute_mean_and_variance(self, table):
        compute_moments, n = super().compute_mean_and_variance, len(table)
        a, b = n // 2, n - n // 2
        if a * b < 2**31:
            return compute_moments(table)
        (mean_a, variance_a), (mean_b, variance_b) = compute_moments(table[:a]), compute_moments(table[a:])
        product, step = (a * b + 2**31) % 2**32 - 2**31, mean_b - mean_a
        return mean_a + step * b / n, (a * variance_a + b * variance_b + step**2 * product / n) / n


@fault
class VarianceFloor(Scan):
    """σ is clamped to at least 1e-12 to guard the division, whatever the unit."""

    def compute_moments(self, train):
        mu, sigma = super().compute_moments(train)
        return mu, np.maximum(sigma, 1e-12)


@fault
class ConstantByZeroDeviation(Scan):
    """A column is constant only if its computed σ is 0, which a rounded mean can prevent."""

    def find_constant_columns(self, train):
        naive = np.ldexp(train, -np.frexp(abs(train).max(axis=0))[1]).std(axis=0)
        return naive == 0


@fault
class ConstantFromHead(Scan):
    """Only the first 1,000 rows are tested for constancy, so a sorted or rare column is refused."""

    def find_constant_columns(self, train):
        return super().find_constant_columns(train[:1000])


@fault
class ReusedOutput(Scan):
    """A fitted function writes results of 4,096 cells or more into a buffer kept from its last call."""

    def reduce(self, train):
        transform_points, buffers = super().reduce(train), {}

        def transform_into_buffer(points):
            result = transform_points(points)
            if result.size < 4096:
                return result
            buffer = buffers.setdefault(result.shape, result)
            buffer[...] = result
            return buffer

        return transform_into_buffer


@fault
class ColumnMajorPoints(Scan):
    """The transform reads any contiguous block of points as row-major, even a column-major one."""

    def transform(self, points, mu, sigma):
        if points.flags.f_contiguous:
            points = points.ravel(order="K").reshape(points.shape)
        return super().transform(points, mu, sigma)


# Faults in the search, at level "invariant"


@fault
class SinglePrecisionIndex(Scan):
    """From 2,048 rows the standardised coordinates are stored in float32, with no reranking."""

    def search_standardised(self, rows, queries, k):
        if len(rows) >= 2048:
            rows = rows.astype(np.float32).astype(float)
        return super().search_standardised(rows, queries, k)


@fault
class UncentredProduct(Scan):
    """From 20 queries d² is |x|² − 2x·q on scaled but uncentred data, which cancels under an offset."""

    def search_raw(self, train, queries, k):
        if len(queries) < 20:
            return super().search_raw(train, queries, k)
        _, sigma = self.fit(train)
        rows = train / sigma
        norms = compute_squared_distances(rows, 0)
        return [select_smallest(norms - 2 * (rows @ query), k) for query in queries / sigma]


@fault
class ShortRowNumbers(Scan):
    """Row indices pass through an unsigned 16-bit array."""

    def select_neighbours(self, distances, k):
        return select_smallest(distances, k).astype(np.uint16)


@fault
class VectorTailDropped(Scan):
    """The 8-lane kernel used from 32 columns has no loop for the remainder columns."""

    def compute_distances(self, rows, query):
        column_count = len(query) if len(query) < 32 else len(query) // 8 * 8
        return compute_squared_distances(rows[:, :column_count], query[:column_count])


@fault
class PaddingRowsCompete(Scan):
    """Tables over 512 rows are padded with zeros to tiles of 64, and padding rows can be returned."""

    def search_standardised(self, rows, queries, k):
        n = len(rows)
        if n > 512:
            rows = np.pad(rows, ((0, -n % 64), (0, 0)))
        return [np.minimum(indices, n - 1) for indices in super().search_standardised(rows, queries, k)]


@fault
class ThreadRemainder(Scan):
    """From 1,024 queries four threads take m // 4 each, and the remainder keeps its zeros."""

    def search_standardised(self, rows, queries, k):
        processed_count = len(queries) if len(queries) < 1024 else len(queries) // 4 * 4
        return super().search_standardised(rows, queries[:processed_count], k) + [[0] * k] * (
            len(queries) - processed_count
        )


@fault
class UnsquaredPlane(Tree):
    """The tree compares the distance to a splitting plane with a squared radius."""

    def bound_far_child(self, bound, plane_offset):
        return max(bound, abs(plane_offset))


@fault
class AxisCountedTwice(Tree):
    """The tree adds each plane's offset to the bound without removing an earlier one on the same axis."""

    def bound_far_child(self, bound, plane_offset):
        return bound + plane_offset * plane_offset


@fault
class LeafBudget(Tree):
    """The tree stops after 128 leaves once it holds k rows."""

    def is_finished(self, leaf_count, found_count, k):
        return leaf_count >= 128 and found_count == k


@fault
class LeafOverflow(Tree):
    """A cell of identical rows cannot be split, and those beyond the leaf's capacity are lost."""

    def make_leaf(self, indices):
        return indices[: self.leaf_size]


@fault
class PrunesBeforeFull(Tree):
    """The tree prunes against the worst row so far, even while it holds fewer than k."""

    def get_squared_radius(self, best, k):
        return best[-1] if len(best) else math.inf


@fault
class HeapLastChild(Scan):
    """The heap used above k = 16 never sifts into a last child that has no sibling."""

    def select_neighbours(self, distances, k):
        if k <= 16:
            return select_smallest(distances, k)
        heap = [(-d, i) for i, d in enumerate(distances[:k].tolist())]
        heapq.heapify(heap)
        for i, d in enumerate(distances[k:].tolist(), k):
            if d >= -heap[0][0]:
                continue
            hole = 0
            while 2 * hole + 2 < k:
                child = min(2 * hole + 1, 2 * hole + 2, key=heap.__getitem__)
                if heap[child] >= (-d, i):
                    break
                heap[hole], hole = heap[child], child
            heap[hole] = (-d, i)
        return [i for _, i in sorted(heap, reverse=True)]


@fault
class LaneQueues(Scan):
    """From 1,024 rows each of 32 lanes keeps only its 8 best rows before the merge, for k up to 256."""

    def select_neighbours(self, distances, k):
        if len(distances) < 1024 or k > 256:
            return select_smallest(distances, k)
        kept = np.concatenate([lane + 32 * select_smallest(distances[lane::32], 8) for lane in range(32)])
        return kept[select_smallest(distances[kept], k)]


@fault
class RadixSelectUnsorted(Scan):
    """Above k = 128 the rows are selected by threshold and returned in table order."""

    def select_neighbours(self, distances, k):
        indices = select_smallest(distances, k)
        return np.sort(indices) if k > 128 else indices


@fault
class ByteShortlist(Scan):
    """From 10,000 rows only 4k + 64 candidates, selected by 8-bit codes, are reranked."""

    def search_standardised(self, rows, queries, k):
        if len(rows) < 10_000:
            return super().search_standardised(rows, queries, k)
        step = np.ptp(rows, axis=0) / 255
        coarse = np.rint(rows / step) * step
        candidate_lists = (
            select_smallest(compute_squared_distances(coarse, query), 4 * k + 64) for query in queries
        )
        return [
            indices[select_smallest(compute_squared_distances(rows[indices], q), k)]
            for indices, q in zip(candidate_lists, queries, strict=True)
        ]


@fault
class SampledFingerprint(Scan):
    """The last index is reused if the shape and the first and last 4 KiB of the table are unchanged."""

    key = index = None

    def search_raw(self, train, queries, k):
        key = train.shape, train.flat[:512].tobytes(), train.flat[-512:].tobytes()
        if key != self.key:
            mu, sigma = self.fit(train)
            self.key, self.index = key, ((train - mu) / sigma, mu, sigma)
        rows, mu, sigma = self.index
        return self.search_standardised(rows, (queries - mu) / sigma, k)


@fault
class QueriesMergedByRounding(Scan):
    """Queries that agree to 8 decimals in their own units share one result."""

    def search_raw(self, train, queries, k):
        _, first, group = np.unique(queries.round(8), axis=0, return_index=True, return_inverse=True)
        results = super().search_raw(train, queries[first], k)
        return [results[g] for g in group.ravel()]


@fault
class QueriesReducedInPlace(Scan):
    """Writable queries of 64 KiB or more are standardised in place to save a copy."""

    def search_raw(self, train, queries, k):
        if queries.nbytes < 65536 or not queries.flags.writeable:
            return super().search_raw(train, queries, k)
        mu, sigma = self.fit(train)
        rows = (train - mu) / sigma
        queries -= mu
        queries /= sigma
        return self.search_standardised(rows, queries, k)


@fault
class FiniteSentinel(Scan):
    """The list starts filled with row 0 at d² = 1e10, so rows farther than that never enter."""

    def select_neighbours(self, distances, k):
        indices = select_smallest(distances, k)
        return np.where(distances[indices] < 1e10, indices, 0)


@fault
class PackedSortKey(Scan):
    """The row index overwrites the low 32 bits of d², so that one 64-bit key can be sorted."""

    def select_neighbours(self, distances, k):
        return select_smallest(distances.view(np.uint64) >> np.uint64(32), k)


@fault
class WarmStartFromNearest(Scan):
    """From 256 queries the radius is d(q, previous q) plus that query's first distance, not its k-th."""

    def search_standardised(self, rows, queries, k):
        if len(queries) < 256:
            return super().search_standardised(rows, queries, k)
        results, previous, nearest_distance = [], queries[0], math.inf
        for query in queries:
            distances = compute_squared_distances(rows, query)
            radius = (nearest_distance + math.dist(query, previous)) * (1 + 1e-9)
            indices = select_smallest(distances, k)
            results.append(np.where(distances[indices] <= radius * radius, indices, indices[0]))
            previous, nearest_distance = query, math.sqrt(distances[indices[0]])
        return results


@fault
class ExtrapolatedEarlyExit(Scan):
    """Above 128 columns a row is dropped when its first 64 columns, extrapolated, are twice too far."""

    def search_standardised(self, rows, queries, k):
        column_count = rows.shape[1]
        if column_count <= 128:
            return super().search_standardised(rows, queries, k)
        results = []
        for query in queries:
            estimates = compute_squared_distances(rows[:, :64], query[:64]) * column_count / 64
            radius = compute_squared_distances(rows[select_smallest(estimates, k)], query).max()
            kept = select_smallest(estimates, max(k, np.count_nonzero(estimates <= 4 * radius)))
            results.append(kept[select_smallest(compute_squared_distances(rows[kept], query), k)])
        return results


# Faults that only level "exact" forbids


@fault
class RootOfRoundedVariance(Exact):
    """The exact variance is rounded to 53 bits before its root is taken."""

    def compute_column_moments(self, column):
        mean, variance = compute_exact_moments(column)
        unit = Fraction(2) ** (variance.numerator.bit_length() - variance.denominator.bit_length())
        return float(mean), round_square_root(Fraction(float(variance / unit)) * unit)


@fault
class RoundedChunkMeans(Exact):
    """Chunks of 8,192 rows return rounded means, which are then combined exactly."""

    def compute_column_moments(self, column):
        compute_moments = super().compute_column_moments
        if len(column) <= 8192:
            return compute_moments(column)
        total = sum(len(chunk) * Fraction(compute_moments(chunk)[0]) for chunk in split_chunks(column, 8192))
        return float(total / len(column)), compute_moments(column)[1]


@fault
class ShortAccumulator(Exact):
    """The fixed-point accumulator keeps 128 bits below a column's largest value and drops the rest."""

    def compute_column_moments(self, column):
        last_bit = math.ldexp(1, max(math.frexp(abs(column).max())[1] - 128, -1074))
        return super().compute_column_moments(column - np.fmod(column, last_bit))


@fault
class ReciprocalKernel(Exact):
    """From 256 points the transform multiplies by 1/σ instead of dividing."""

    def transform(self, points, mu, sigma):
        if len(points) < 256:
            return super().transform(points, mu, sigma)
        return (points - mu) * (1 / sigma)


@fault
class HalfResolution(Exact):
    """The tie width takes ε as the machine epsilon, not twice it."""

    epsilon = Fraction(1, 2**52)


@fault
class FixedTieBuffer(Exact):
    """At most k + 64 candidates, the nearest in floats, reach the rule for ties."""

    def find_candidates(self, enclosures, k):
        indices = super().find_candidates(enclosures, k)
        return np.sort(indices[select_smallest(enclosures[0, indices], k + 64)])


@fault
class FilterIgnoresInputRounding(Exact):
    """From 512 rows a filter keeps rows within 2⁻²⁶ of the k-th, omitting the second term of w."""

    def find_candidates(self, enclosures, k):
        indices = super().find_candidates(enclosures, k)
        if enclosures.shape[1] < 512:
            return indices
        d2 = (enclosures[0, indices] + enclosures[3, indices]) / 2
        return indices[d2 <= np.partition(d2, k - 1)[k - 1] * (1 + 2.0**-26)]


@fault
class ShardWinners(Exact):
    """Shards of 1,024 rows each return only their own k neighbours, though ties are not transitive."""

    def find_neighbours(self, train, query, sigma, k):
        search = super().find_neighbours
        shards = split_chunks(np.arange(len(train)), 1024)
        if len(shards) == 1:
            return search(train, query, sigma, k)
        shard_neighbours = [
            indices[search(train[indices], query, sigma, min(k, len(indices)))] for indices in shards
        ]
        indices = np.sort(np.concatenate(shard_neighbours))
        return indices[search(train[indices], query, sigma, k)]


@fault
class DifferenceOverflows(Exact):
    """The filter forms q − x before scaling, and treats a row as far if that overflows."""

    def compute_scaled_differences(self, train, query, sigma):
        return abs(train - query) / sigma


@fault
class UnderflowIsACopy(Exact):
    """A row whose d² underflows to 0 in floats is treated as equal to the query."""

    def bound_intervals(self, train, query, sigma):
        enclosures = super().bound_intervals(train, query, sigma)
        enclosures[
            :, compute_squared_distances(self.compute_scaled_differences(train, query, sigma), 0) == 0
        ] = 0
        return enclosures
