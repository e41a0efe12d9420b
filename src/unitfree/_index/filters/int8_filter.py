"""int8 scalar quantisation: each centred point has int8 codes and its own quantisation step.

Scoring takes half as long as with int16 codes, but the bound is far looser, so the distance of each hit is
recomputed. That pays where hits are few, as with many columns. The codes hold the numeric columns, and
`corrections` accounts for categories and missing cells.
Proof: proofs_notes/05-filter.md, steps 13 and 14.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._jit import Array, Out, inline, mark_jit_struct, simd
from ..._jit.simd import LANES, PANEL, Vector, load, load_panel, splat, splat_panel, store, store_partial
from ..._metrics.space import MetricSpace
from ..boxes import BoundingBoxes
from . import base, dot_products
from .base import EncodedQueries, LeafNormalisation, TileScores
from .corrections import CorrectionState, ScoreCorrections, allocate_corrections
from .dot_products import FLOAT32_SLACK, MIN_RELATIVE_NORM, Tile, TileVectors
from .refine import refine_distance

# One operand of a product must be unsigned, so this is also the zero point of a point's codes.
# The sum of two products then just fits an int16.
MAX_CODE = 90
# Products are first summed in 16 bits over an accumulation block: the low or high halves of this many words.
ACCUMULATION_WORDS = 16
MAX_BLOCK_NORM = 178  # rounding a block's 32 codes adds less than 3 to its norm, and 181² fits an int16
RELATIVE_SLACK = 2.0**-18  # of a query's norm; covers the float32 roundings of the terms in x·q

WordColumns = tuple[Vector, Vector, Vector, Vector]  # the four columns whose codes share a word


class Int8State(NamedTuple):
    centred: Array  # [column, lane]: the packet being encoded, zero-padded to a multiple of four columns
    codes: Array  # [packet, word, lane]
    zero_point_corrections: Array  # [packet, block pair, lane]: −MAX_CODE × the sum of a block's query codes
    initial_sums: Array  # [packet, 1, lane]: the error bound A·N of the points' codes, from which sums start
    norm_coefficients: Array  # [query]: the coefficient of the point's squared norm in a score
    quantisation_errors: Array  # [query] ‖b‖: the norm of the query's rounding error, in quantisation steps
    corrections: CorrectionState


@inline
def _load_word_columns(centred: Array, word: int) -> WordColumns:
    offset = 4 * word * LANES
    a, b = load(centred, offset), load(centred, offset + LANES)
    c, d = load(centred, offset + 2 * LANES), load(centred, offset + 3 * LANES)
    return a, b, c, d


@inline
def _choose_quantisation_steps(centred: Array, word_count: int, min_norm: float) -> Vector:
    """Return the smallest steps that keep the codes of `centred` within MAX_CODE and MAX_BLOCK_NORM."""
    max_norms, max_block_squares = splat(min_norm), splat(0.0)
    for first_word in range(0, word_count, ACCUMULATION_WORDS):
        low = high = splat(0.0)
        for word in range(first_word, min(first_word + ACCUMULATION_WORDS, word_count)):
            a, b, c, d = _load_word_columns(centred, word)
            word_maxima = simd.maximum(simd.maximum(abs(a), abs(b)), simd.maximum(abs(c), abs(d)))
            max_norms = simd.maximum(max_norms, word_maxima)
            low, high = low + simd.multiply_add(a, a, b * b), high + simd.multiply_add(c, c, d * d)
        max_block_squares = simd.maximum(max_block_squares, simd.maximum(low, high))
    return simd.maximum(max_norms / MAX_CODE, simd.sqrt(max_block_squares) / MAX_BLOCK_NORM)


@inline
def _quantise_word(centred: Array, word: int, gain: Vector) -> tuple[WordColumns, Vector]:
    """Return the four codes of `word` in `centred`·`gain`, and the sum of their squared rounding errors."""
    a, b, c, d = _load_word_columns(centred, word)
    a, b, c, d = a * gain, b * gain, c * gain, d * gain
    e, f = simd.round_to_integer(a), simd.round_to_integer(b)
    g, h = simd.round_to_integer(c), simd.round_to_integer(d)
    a, b, c, d = a - e, b - f, c - g, d - h
    return (e, f, g, h), simd.multiply_add(a, a, b * b) + simd.multiply_add(c, c, d * d)


@inline
def _quantise_packet(state: Int8State, packet: int, gain: Vector) -> Vector:
    """Store the codes and zero-point corrections of `packet`, and return the norms of its rounding errors."""
    word_count, squared_errors, corrections = state.codes.shape[1], splat(0.0), state.zero_point_corrections
    for block in range(corrections.shape[1]):
        low = high = splat(0.0)
        first_word = block * ACCUMULATION_WORDS
        for word in range(first_word, min(first_word + ACCUMULATION_WORDS, word_count)):
            codes, word_errors = _quantise_word(state.centred, word, gain)
            simd.store_packed(state.codes, (packet * word_count + word) * LANES, LANES, codes)
            low, high = low + (codes[0] + codes[1]), high + (codes[2] + codes[3])
            squared_errors = squared_errors + word_errors
        offset = (packet * corrections.shape[1] + block) * LANES
        simd.store_packed(corrections, offset, LANES, (low * -MAX_CODE, high * -MAX_CODE))
    return simd.sqrt(squared_errors)


@mark_jit_struct
class Int8Filter(NamedTuple):
    normalisation: LeafNormalisation
    panels: Array  # four 8-bit codes per word
    point_norms: Array
    quantisation_steps: Array  # [point] g: relative to the leaf's scale
    max_quantisation_errors: Array  # [node] A: the largest norm of a point's rounding error, in its own steps
    corrections: ScoreCorrections
    points: Array  # shared with the index

    def uses_tree_coordinates(self) -> bool:
        return False

    def allocate_queries(self, packet_count: int) -> EncodedQueries:
        word_count, query_count = self.panels.shape[1], packet_count * LANES
        codes, corrections, initial_sums = (
            np.empty((packet_count, count, LANES), np.int32)
            for count in (word_count, -(-word_count // ACCUMULATION_WORDS), 1)
        )
        centred = np.zeros((4 * word_count, LANES))
        coefficients, errors = np.empty((2, query_count), np.float32)
        correction_state = self.corrections.allocate_queries(packet_count, MAX_CODE)
        state = Int8State(centred, codes, corrections, initial_sums, coefficients, errors, correction_state)
        intercepts, slopes, score_errors = np.zeros((3, query_count))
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
        self.corrections.fit_leaf(node, boxes, space)
        word_count, max_squared_errors = self.panels.shape[1], splat(0.0)
        while start < stop:
            count = base.count_writable_lanes(start, stop)
            offset = base.compute_point_offset(self.panels, start)
            squared_errors = splat(0.0)
            squared_norms = self.normalisation.normalise_points(points, start, count, node, space, scratch)
            squared_norms = self.corrections.encode_points(
                points, start, count, space, scratch, squared_norms
            )
            steps = simd.round_to_float32(_choose_quantisation_steps(scratch, word_count, MIN_RELATIVE_NORM))
            norms = simd.maximum(simd.sqrt(squared_norms), MIN_RELATIVE_NORM)
            store_partial(self.point_norms, start, count, norms)
            store_partial(self.quantisation_steps, start, count, steps)
            for word in range(word_count):
                (a, b, c, d), word_errors = _quantise_word(scratch, word, 1.0 / steps)
                codes = a + MAX_CODE, b + MAX_CODE, c + MAX_CODE, d + MAX_CODE
                simd.store_packed(self.panels, offset + word * PANEL, count, codes)
                squared_errors = squared_errors + word_errors
            max_squared_errors, start = simd.maximum(max_squared_errors, squared_errors), start + count
        self.max_quantisation_errors[node] = np.sqrt(simd.reduce_max(max_squared_errors))

    def encode_queries(
        self, encoded: EncodedQueries, packets: Array, packet: int, node: int, space: MetricSpace
    ) -> int:
        state, first, scale = encoded.filter_state, packet * LANES, self.normalisation.get_scale(node, space)
        squared_norms = self.normalisation.centre_queries(packets, packet, node, space, state.centred)[0]
        squared_norms = self.corrections.fill_queries(
            state.corrections, packets, packet, space, state.centred, squared_norms
        )
        steps = _choose_quantisation_steps(state.centred, self.panels.shape[1], scale * MIN_RELATIVE_NORM)
        norms, errors = simd.sqrt(squared_norms), _quantise_packet(state, packet, 1.0 / steps)
        code_norms = norms / steps + errors  # N ≥ ‖q̂‖
        # The 1.0 keeps this above A·N after it is rounded to an integer.
        sum_errors = self.max_quantisation_errors[node] * code_norms * (1 + RELATIVE_SLACK) + 1.0
        dot_products.store_intercepts(encoded, first, squared_norms, scale, packets.shape[1])
        store(encoded.slopes, first, 2 * scale * steps)
        simd.store_packed(state.initial_sums, first, LANES, (sum_errors,))
        store(state.norm_coefficients, first, scale / steps * ((1 - FLOAT32_SLACK) / 2))
        store(state.quantisation_errors, first, errors + RELATIVE_SLACK * code_norms)
        self.corrections.encode_queries(encoded, packets, packet, node, space, scale, norms)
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
        for slot in range(slot_count):
            self.corrections.correct_scores(
                encoded, self.panels, self.quantisation_steps, start, stop, space, scores, slot
            )

    def add_products(self, sums: Vector, point_words: Vector, query_word: Vector) -> Vector:
        return simd.add_int8_products(sums, point_words, query_word)

    def compute_dot_products(self, state: Int8State, panel: int, tile: Tile) -> TileVectors:
        a, b, c, d = dot_products.splat_tile_words(state.initial_sums, tile, 0)
        for block in range(state.zero_point_corrections.shape[1]):
            start = block * ACCUMULATION_WORDS
            stop = min(start + ACCUMULATION_WORDS, self.panels.shape[1])
            sums = dot_products.splat_tile_words(state.zero_point_corrections, tile, block)
            e, f, g, h = dot_products.accumulate_words(self, state.codes, panel, start, stop, tile, sums)
            a, b = simd.add_int16_pairs(a, e), simd.add_int16_pairs(b, f)
            c, d = simd.add_int16_pairs(c, g), simd.add_int16_pairs(d, h)
        return a, b, c, d

    def compute_scores(
        self, state: Int8State, query: int, panel: int, point_norms: Vector, sums: Vector
    ) -> Vector:
        coefficient = splat_panel(state.norm_coefficients, query)
        factor = simd.multiply_add(point_norms, coefficient, -splat_panel(state.quantisation_errors, query))
        steps = load_panel(self.quantisation_steps, panel * PANEL)
        return simd.multiply_add(point_norms, factor, -(steps * simd.to_float32(sums)))

    def bound_distance(
        self,
        encoded: EncodedQueries,
        queries: Array,
        query: int,
        point: int,
        space: MetricSpace,
        lower: float,
    ) -> tuple[float, float]:
        return refine_distance(queries, query, self.points, point, space, lower)


def allocate_int8_filter(points: Array, node_count: int, space: MetricSpace) -> Int8Filter:
    point_count, column_count = points.shape
    panels = base.allocate_panels(point_count, (space.numeric_count + 3) // 4, np.int32)
    norms, steps = base.allocate_point_values(point_count), base.allocate_point_values(point_count)
    normalisation = base.allocate_normalisation(node_count, column_count)
    corrections = allocate_corrections(points, node_count, space)
    return Int8Filter(normalisation, panels, norms, steps, np.empty(node_count), corrections, points)
