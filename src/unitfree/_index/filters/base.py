"""The filter interface, the memory layouts, and each leaf's normalisation. Proof: proofs_notes/05-filter.md.

A *packet* is LANES queries, stored as [packet, column, lane]. A *panel* is PANEL points, stored as
[panel, word, lane], where a word is 32 bits of codes. The queries of a *tile* share each load of a panel.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._jit import Array, Out, has_avx512, inline, int64, mark_jit_struct, simd, unsigned
from ..._jit.simd import LANES, PANEL, Vector, load, load_partial, splat, store, store_partial
from ..._metrics.space import MetricSpace
from ..boxes import BoundingBoxes

MAX_TILE_SIZE = 4
PANELS_PER_BLOCK = 33  # scored in one call; a typical leaf fits in one block
SCORE_STRIDE = (PANELS_PER_BLOCK + 1) * PANEL  # one query's scores of a block, and a vector of padding
# A filter's bounds hold for leaf scales in this range. A smaller scale is raised to the minimum, which moves
# the points by far less than `reservoirs.UNDERFLOW_ERROR`. A larger leaf or query is not scored.
_MIN_SCALE, _MAX_SCALE = 2.0**-400, 2.0**400
_MIN_STORED_SCALE = 2.0**-1000  # its reciprocal is finite


class TileScores(NamedTuple):
    """The float32 scores of one block of points, with one slot for each query of the tile."""

    query_indices: Array  # [slot]
    values: Array  # [slot, point − the start of the block's first panel]; ∞ for a point of another leaf
    lane_minima: Array  # [slot, lane]: the minimum over the panels


class EncodedQueries(NamedTuple):
    """The queries as encoded for one leaf. A point's surrogate is at least intercept + slope·score."""

    intercepts: Array  # [query], as are the next two
    slopes: Array
    score_errors: Array  # an estimate of how far a near point's score can be below its true value
    filter_state: Any  # the filter's own struct: the query codes, and the coefficients of `bound_distance`


class LeafFilter(Protocol):
    def uses_tree_coordinates(self) -> bool:
        """Return whether `encode_queries` takes the tree's coordinates and space instead of the columns."""

    def allocate_queries(self, packet_count: int) -> EncodedQueries:
        """Return buffers for `packet_count` packets. Only this method is never compiled."""

    def encode_points(
        self,
        points: Array,
        start: int,
        stop: int,
        node: int,
        boxes: BoundingBoxes,
        space: MetricSpace,
        scratch: Out,
    ) -> None:
        """Encode `points[start:stop]`, the leaf `node`. `scratch` is [column, lane], zero-padded."""

    def encode_queries(
        self, encoded: EncodedQueries, packets: Array, packet: int, node: int, space: MetricSpace
    ) -> int:
        """Encode `packets[packet]` for the leaf `node`, and return the bit mask of its scorable queries."""

    def score_codes(
        self,
        encoded: EncodedQueries,
        start: int,
        stop: int,
        space: MetricSpace,
        scores: TileScores,
        slot_count: int,
    ) -> None:
        """Score the points from `start` to `stop` for the first `slot_count` queries of `scores`."""

    def bound_distance(
        self,
        encoded: EncodedQueries,
        queries: Array,
        query: int,
        point: int,
        space: MetricSpace,
        lower: float,
    ) -> tuple[float, float]:
        """Return lower and upper bounds on the surrogate of `point`, whose score gives the bound `lower`."""


@inline
def get_tile_size() -> int:
    """Return the number of queries in a tile. Their accumulators must fit in the vector registers."""
    return MAX_TILE_SIZE if has_avx512() else MAX_TILE_SIZE // 2


def _allocate_aligned(shape: tuple[int, ...], dtype: type[np.int32 | np.float32]) -> Array:
    """Return an array aligned to a cache line, because a vector that straddles two loads half as fast."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, dtype)
    start = -buffer.__array_interface__["data"][0] % 64 // 4
    return buffer[start : start + size].reshape(shape)


def allocate_panels(point_count: int, word_count: int, dtype: type[np.int32 | np.float32]) -> Array:
    """Return [point // PANEL, word, point % PANEL]. Adjacent leaves may share a panel."""
    panels = _allocate_aligned((-(-point_count // PANEL), word_count, PANEL), dtype)
    panels[-1] = 0
    return panels


def allocate_point_values(point_count: int) -> Array:
    """Return a float32 for each of `point_count` points, zero-padded to a multiple of PANEL."""
    values = _allocate_aligned((-(-point_count // PANEL) * PANEL,), np.float32)
    values[point_count:] = 0
    return values


def allocate_tile_scores() -> TileScores:
    buffer = _allocate_aligned((MAX_TILE_SIZE * (SCORE_STRIDE + PANEL),), np.float32)
    parts = np.split(buffer, [-MAX_TILE_SIZE * PANEL])
    values, lane_minima = (part.reshape(MAX_TILE_SIZE, -1) for part in parts)
    return TileScores(np.empty(MAX_TILE_SIZE, np.int64), values, lane_minima)


@inline
def mask_panel_lanes(panel: int, start: int, stop: int) -> int:
    """Return the bit mask of the points of `panel` that lie from `start` to `stop`."""
    return (1 << min(stop - panel * PANEL, PANEL)) - (1 << max(start - panel * PANEL, 0))


@inline
def compute_point_offset(panels: Array, point: int) -> int:
    """Return the flat index of the first word of `point` in `panels`."""
    return int64(point // PANEL * panels.shape[1] * PANEL + point % PANEL)


@inline
def compute_query_offset(query: int, word_count: int) -> int:
    """Return the flat index of the first word of `query` in a [packet, `word_count`, lane] array."""
    return int64((query - query % LANES) * word_count + query % LANES)


@inline
def count_writable_lanes(start: int, stop: int) -> int:
    """Return how many points to encode at `start`. Further lanes may belong to another thread or panel."""
    return min(LANES - start % LANES, stop - start)


@inline
def mask_scorable_lanes(query_norms: Vector, leaf_scale: float) -> int:
    return simd.pack_mask(query_norms <= _MAX_SCALE) if leaf_scale <= _MAX_SCALE else 0


@inline
def _compute_median(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return the median of `a`, `b` and `c`. If some are NaN, return one of the others."""
    a = simd.select(a == a, a, simd.select(b == b, b, c))
    return simd.maximum(simd.minimum(a, b), simd.minimum(simd.maximum(a, b), c))


@inline
def _sample_median(points: Array, first: int, stride: int, j: int, lane_count: int) -> Vector:
    """Return the median of three points, `stride` apart from `first`, in `lane_count` columns from `j`."""
    offset, flat_stride = first * points.shape[1] + j, stride * points.shape[1]
    return _compute_median(
        load_partial(points, offset, lane_count),
        load_partial(points, offset + flat_stride, lane_count),
        load_partial(points, offset + 2 * flat_stride, lane_count),
    )


@mark_jit_struct
class LeafNormalisation(NamedTuple):
    """Each leaf encodes its standardised points after subtracting its centre and dividing by its scale."""

    centres: Array  # [node, column]; NaN in a column without values
    scales: Array  # [node]

    def fit_leaf(
        self,
        points: Array,
        start: int,
        stop: int,
        node: int,
        boxes: BoundingBoxes,
        space: MetricSpace,
        factor: float,
    ) -> None:
        """Set the centre of `node`, and its scale to `factor` times the largest scaled difference from it.

        Tukey's ninther keeps the centre among the bulk of the points, where the codes are finest.
        """
        column_count, stride = points.shape[1], (stop - start - 1) // 8
        max_difference = splat(_MIN_STORED_SCALE)
        for j in range(0, space.numeric_count, LANES):
            offset, remaining = node * column_count + j, space.numeric_count - j
            low = load_partial(boxes.minima, offset, remaining)
            high = load_partial(boxes.maxima, offset, remaining)
            centre = _compute_median(
                _sample_median(points, start, stride, j, remaining),
                _sample_median(points, start + 3 * stride, stride, j, remaining),
                _sample_median(points, start + 6 * stride, stride, j, remaining),
            )
            centre = simd.select(low <= high, simd.minimum(simd.maximum(low, centre), high), splat(math.nan))
            store_partial(self.centres, offset, remaining, centre)
            reciprocal = load_partial(space.reciprocals, j, remaining)
            difference = simd.maximum(high - centre, centre - low) * reciprocal
            difference = simd.select(reciprocal == np.inf, reciprocal, difference)
            max_difference = simd.maximum(max_difference, difference)
        self.scales[node] = simd.reduce_max(max_difference) * factor

    def get_scale(self, node: int, space: MetricSpace) -> float:
        # np.float64, because squaring a Python float raises on overflow.
        return np.float64(max(self.scales[unsigned(node)] * space.range_scale, _MIN_SCALE))

    def centre_column(self, values: Vector, node: int, j: int, space: MetricSpace) -> Vector:
        """Return the signed, scaled differences of `values` from the centre of `node` in column `j`."""
        return (values - self.centres[unsigned(node), unsigned(j)]) * space.reciprocals[unsigned(j)]

    def normalise_points(
        self, points: Array, start: int, count: int, node: int, space: MetricSpace, out: Out
    ) -> Vector:
        """Write `count` normalised points from `start` to `out[column, lane]`. Return their squared norms."""
        offsets = simd.compute_row_offsets(start, count, points.shape[1])
        inverse_scale, squared_norms = 1 / self.scales[node], splat(0.0)
        for j in range(space.numeric_count):
            z = self.centre_column(simd.gather(points, offsets, j), node, j, space) * inverse_scale
            store(out, j * LANES, z)
            squared_norms = simd.multiply_add(z, z, squared_norms)
        return squared_norms

    def centre_queries(
        self, packets: Array, packet: int, node: int, space: MetricSpace, out: Out
    ) -> tuple[Vector, Vector]:
        """Write the centred `packets[packet]` to `out`. Return its squared norms and its maximum norms.

        Queries are not divided by the leaf's scale, because that could overflow.
        """
        squared_norms = max_norms = splat(0.0)
        for j in range(space.numeric_count):
            z = self.centre_column(load(packets, (packet * packets.shape[1] + j) * LANES), node, j, space)
            store(out, j * LANES, z)
            squared_norms, max_norms = simd.multiply_add(z, z, squared_norms), simd.maximum(max_norms, abs(z))
        return squared_norms, max_norms


def allocate_normalisation(node_count: int, column_count: int) -> LeafNormalisation:
    return LeafNormalisation(np.empty((node_count, column_count)), np.empty(node_count))
