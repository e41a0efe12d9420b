"""int16 scalar quantisation: each centred point is an int16 direction and a float32 norm.

Each point has its own norm, so outliers, offsets and clusters cost the other points no precision.
Proof: proofs_notes/05-filter.md, steps 4 to 6.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._jit import Array, Out, inline, mark_jit_struct, simd, unsigned
from ..._jit.simd import LANES, PANEL, Vector, load, splat, splat_panel, store, store_partial
from ..._metrics.space import MetricSpace
from ..boxes import BoundingBoxes
from . import base, dot_products
from .base import EncodedQueries, LeafNormalisation, TileScores
from .dot_products import FLOAT32_SLACK, MIN_RELATIVE_NORM, Tile, TileVectors

CODE_NORM = 32_000  # of every encoded vector, so that dot products of up to 2**20 columns fit an int32


class Int16State(NamedTuple):
    centred: Array  # [column, lane]: the packet being encoded, zero-padded to a multiple of two columns
    codes: Array  # [packet, word, lane]
    initial_sums: Array  # [packet, 1, lane]: the error bound of a dot product, from which each sum starts
    norm_coefficients: Array  # [query]: the coefficient of the point's squared norm in a score
    constants: Array  # [query]: upper − lower = constant + norm·(linear + norm·quadratic)
    linears: Array
    quadratics: Array


def bound_dot_product_error(column_count: int) -> int:
    """Return a bound on the quantisation error of a dot product. The 1024 covers float32 rounding."""
    return int(CODE_NORM * math.sqrt(column_count) + column_count / 4) + 1024


@inline
def _quantise_vectors(
    centred: Array, word_count: int, norms: Vector, lane_count: int, codes: Out, offset: int, stride: int
) -> None:
    """Rescale `centred` from `norms` to CODE_NORM, and store word i at `offset` + i·`stride` in `codes`."""
    gain = CODE_NORM / norms
    for word in range(word_count):
        even, odd = load(centred, 2 * word * LANES), load(centred, (2 * word + 1) * LANES)
        simd.store_packed(codes, offset + word * stride, lane_count, (even * gain, odd * gain))


@mark_jit_struct
class Int16Filter(NamedTuple):
    normalisation: LeafNormalisation
    panels: Array  # two int16 codes per word
    point_norms: Array

    def uses_tree_coordinates(self) -> bool:
        return False

    def allocate_queries(self, packet_count: int) -> EncodedQueries:
        word_count, query_count = self.panels.shape[1], packet_count * LANES
        intercepts, slopes, score_errors, *upper_coefficients = np.empty((6, query_count))
        centred = np.zeros((2 * word_count, LANES))
        codes = np.empty((packet_count, word_count, LANES), np.int32)
        sum_error = bound_dot_product_error(self.normalisation.centres.shape[1])
        initial_sums = np.full((packet_count, 1, LANES), sum_error, np.int32)
        norm_coefficients = np.empty(query_count, np.float32)
        state = Int16State(centred, codes, initial_sums, norm_coefficients, *upper_coefficients)
        return EncodedQueries(intercepts, slopes, score_errors, state)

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
        self.normalisation.fit_leaf(points, start, stop, node, boxes, space, math.sqrt(points.shape[1]))
        while start < stop:
            count = base.count_writable_lanes(start, stop)
            squared_norms = self.normalisation.normalise_points(points, start, count, node, space, scratch)
            norms = simd.round_to_float32(simd.maximum(simd.sqrt(squared_norms), MIN_RELATIVE_NORM))
            store_partial(self.point_norms, start, count, norms)
            offset = base.compute_point_offset(self.panels, start)
            _quantise_vectors(scratch, self.panels.shape[1], norms, count, self.panels, offset, PANEL)
            start += count

    def encode_queries(
        self, encoded: EncodedQueries, packets: Array, packet: int, node: int, space: MetricSpace
    ) -> int:
        state, word_count, first = encoded.filter_state, self.panels.shape[1], packet * LANES
        scale = self.normalisation.get_scale(node, space)
        squared_norms = self.normalisation.centre_queries(packets, packet, node, space, state.centred)[0]
        norms = simd.maximum(simd.sqrt(squared_norms), scale * MIN_RELATIVE_NORM)
        _quantise_vectors(state.centred, word_count, norms, LANES, state.codes, first * word_count, LANES)
        column_count = packets.shape[1]
        intercept_errors = dot_products.store_intercepts(encoded, first, squared_norms, scale, column_count)
        slopes, sum_error = norms * scale * (2 / CODE_NORM**2), 2.0 * np.float64(state.initial_sums[0, 0, 0])
        store(encoded.slopes, first, slopes)
        store(encoded.score_errors, first, simd.minimum(norms * (2 / scale), 1.0) * sum_error)
        store(state.norm_coefficients, first, scale / norms * (CODE_NORM**2 / 2 * (1 - FLOAT32_SLACK)))
        # The upper bound adds twice each error that the lower bound subtracts.
        store(state.constants, first, 2.0 * intercept_errors)
        store(state.linears, first, slopes * sum_error)
        store(state.quadratics, first, splat(2 * FLOAT32_SLACK * scale * scale))
        return base.mask_scorable_lanes(norms, scale)

    def score_codes(
        self,
        encoded: EncodedQueries,
        start: int,
        stop: int,
        space: MetricSpace,
        scores: TileScores,
        slot_count: int,
    ) -> None:
        dot_products.score_tile(self, encoded.filter_state, start, stop, scores, slot_count)

    def add_products(self, sums: Vector, point_words: Vector, query_word: Vector) -> Vector:
        return simd.add_int16_products(sums, point_words, query_word)

    def compute_dot_products(self, state: Int16State, panel: int, tile: Tile) -> TileVectors:
        sums = dot_products.splat_tile_words(state.initial_sums, tile, 0)
        return dot_products.accumulate_words(self, state.codes, panel, 0, self.panels.shape[1], tile, sums)

    def compute_scores(
        self, state: Int16State, query: int, panel: int, point_norms: Vector, sums: Vector
    ) -> Vector:
        coefficient = splat_panel(state.norm_coefficients, query)
        return point_norms * simd.multiply_add(point_norms, coefficient, -simd.to_float32(sums))

    def bound_distance(
        self,
        encoded: EncodedQueries,
        queries: Array,
        query: int,
        point: int,
        space: MetricSpace,
        lower: float,
    ) -> tuple[float, float]:
        state, norm = encoded.filter_state, np.float64(self.point_norms[unsigned(point)])
        excess = state.constants[query] + norm * (state.linears[query] + norm * state.quadratics[query])
        return lower, lower + excess


def allocate_int16_filter(points: Array, node_count: int) -> Int16Filter:
    point_count, column_count = points.shape
    panels = base.allocate_panels(point_count, (column_count + 1) // 2, np.int32)
    normalisation = base.allocate_normalisation(node_count, column_count)
    return Int16Filter(normalisation, panels, base.allocate_point_values(point_count))
