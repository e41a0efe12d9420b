"""Corrects the int8 filter's scores for categories and missing cells.

The int8 codes hold only the numeric columns, with each missing cell at the leaf's centre. The surrogate
differs from the squared distance of those filled vectors by three terms, which a second pass over the scores
bounds from below. Proof: proofs_notes/15-mixed-filters.md.

    + the mismatch term              for each category that differs
    − (q² − the mismatch term)       for each cell that only the point lacks
    − x²                             for each cell that the query lacks

A *sparse* query lacks most numeric cells. The error of the last term would exceed its distances, so its
scores are computed from the codes of only the columns that it has.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._jit import Array, Out, inline, int64, mark_jit_struct, simd, unsigned
from ..._jit.simd import LANES, PANEL, Vector, load, load_panel, splat, splat_panel, store, store_partial
from ..._metrics.minkowski import compute_mismatch_term
from ..._metrics.space import MetricSpace
from ..boxes import BoundingBoxes
from . import base
from .base import SCORE_STRIDE, EncodedQueries, TileScores

RELATIVE_SLACK = 2.0**-12  # of each term; covers the float32 sum of up to 2,048 of them
_UNDERFLOW_ERROR = 2.0**-126  # of a correction, in the unit of the scores
_DISTANCE_UNDERFLOW_ERROR = 2.0**-60  # of a sparse query's distance, relative to its scale
_MIN_SPARSE_FRACTION = 2 / 3  # of the numeric cells, that a sparse query lacks
_MAX_TERM = 2.0**100  # in the unit of the scores, so that a corrected score stays below the largest cutoff
_TRIVIAL_INTERCEPT = -(2.0**1000)  # makes every point a hit
# A coordinate with the code c has a square of at most SQUARE_FACTOR·c² + SQUARE_CONSTANT quantisation steps.
SQUARE_FACTOR, SQUARE_CONSTANT = 1 + 1 / 64, 16.25


class CorrectionState(NamedTuple):
    """The terms are in the unit of the scores."""

    category_codes: Array  # [packet, categorical column, lane]
    category_terms: Array  # [packet, categorical column, lane]: 0 if the query lacks the column
    missing_penalties: Array  # [query]: an upper bound on q² − the mismatch term, where a point lacks a cell
    missing_counts: Array  # [query]: the number of numeric cells that it lacks, as a float
    listed_columns: Array  # [query, i]: those that it lacks or, if it is sparse, those that it has
    negated_values: Array  # [query, i]: minus a sparse query's centred cells, relative to its scale
    scale_ratios: Array  # [query]: the leaf's scale divided by a sparse query's
    byte_selectors: Array  # [byte]: the word that is 1 in that byte. A fifth word is 0
    zero_point_corrections: Array  # [byte]: the word with minus the zero point in the half that has that byte


@inline
def _fill_missing_cells(centred: Out, column_count: int) -> tuple[Vector, Vector]:
    """Replace NaN by 0 in `centred[column, lane]`. Return the squared norms and the numbers of NaNs."""
    squared_norms = counts = splat(0.0)
    for offset in range(0, column_count * LANES, LANES):
        z = load(centred, offset)
        z, counts = simd.select(z == z, z, splat(0.0)), simd.select(z == z, counts, counts + 1.0)
        store(centred, offset, z)
        squared_norms = simd.multiply_add(z, z, squared_norms)
    return squared_norms, counts


@inline
def _compute_mismatch_terms(space: MetricSpace, j: int) -> Vector:
    return compute_mismatch_term(space.metric, splat(space.mismatch_reciprocals[j])) * (1 - RELATIVE_SLACK)


@inline
def _list_columns(
    encoded: EncodedQueries, packets: Array, packet: int, space: MetricSpace, leaf_scale: float, norms: Vector
) -> None:
    """List the columns of each incomplete query of `packets[packet]`, and give sparse ones their slopes."""
    state, first, centred = encoded.filter_state.corrections, packet * LANES, encoded.filter_state.centred
    counts, scales = load(state.missing_counts, first), simd.maximum(norms, leaf_scale)
    is_sparse = counts >= _MIN_SPARSE_FRACTION * space.numeric_count
    store(encoded.slopes, first, simd.select(is_sparse, scales * scales, load(encoded.slopes, first)))
    store(encoded.intercepts, first, simd.select(is_sparse, splat(0.0), load(encoded.intercepts, first)))
    store(state.scale_ratios, first, leaf_scale / scales)
    incomplete, sparse = simd.pack_mask(counts > 0.0), simd.pack_mask(is_sparse)
    while incomplete:
        lane, length = simd.count_trailing_zeros(incomplete), unsigned(0)
        query, lists_missing = unsigned(first + lane), sparse >> lane & 1 == 0
        factor = -1 / np.sqrt(encoded.slopes[query])
        for j in range(unsigned(space.numeric_count)):  # without a branch, which would be unpredictable
            state.listed_columns[query, length] = j
            state.negated_values[query, length] = centred[j, lane] * factor
            length += unsigned(np.isnan(packets[packet, j, lane]) == lists_missing)
        incomplete &= incomplete - 1


@mark_jit_struct
class ScoreCorrections(NamedTuple):
    """The last three arrays are empty unless the space allows missing cells."""

    category_panels: Array  # float32 category codes
    missing_counts: Array  # [point]: the number of numeric cells that it lacks
    is_column_complete: Array  # [node, numeric column]
    is_leaf_complete: Array  # [node]

    def allocate_queries(self, packet_count: int, zero_point: int) -> CorrectionState:
        query_count, category_count = packet_count * LANES, self.category_panels.shape[1]
        codes, terms = np.empty((2, packet_count, category_count, LANES), np.float32)
        penalties, ratios = np.empty((2, query_count), np.float32)
        list_shape = query_count, self.is_column_complete.shape[1]
        return CorrectionState(
            codes,
            terms,
            penalties,
            np.empty(query_count),
            np.empty(list_shape, np.int16),
            np.empty(list_shape, np.float32),
            ratios,
            np.eye(5, 4, dtype=np.int8).view(np.int32).ravel(),
            (np.eye(2, dtype=np.int16).repeat(2, axis=0) * -zero_point).view(np.int32).ravel(),
        )

    def fit_leaf(self, node: int, boxes: BoundingBoxes, space: MetricSpace) -> None:
        if space.allow_missing:
            self.is_leaf_complete[node] = True
            for j in range(space.numeric_count):
                self.is_column_complete[node, j] = boxes.is_complete[node, j] != 0
                self.is_leaf_complete[node] &= self.is_column_complete[node, j]

    def encode_points(
        self, points: Array, start: int, count: int, space: MetricSpace, centred: Out, squared_norms: Vector
    ) -> Vector:
        """Encode `count` points from `start`, and fill `centred`. Return its new `squared_norms`."""
        offset = base.compute_point_offset(self.category_panels, start)
        row_offsets = simd.compute_row_offsets(start, count, points.shape[1])
        for i in range(self.category_panels.shape[1]):
            codes = simd.gather(points, row_offsets, space.numeric_count + i)
            store_partial(self.category_panels, offset + i * PANEL, count, codes)
        if space.allow_missing:
            missing_counts = splat(0.0)
            if simd.pack_mask(squared_norms != squared_norms):
                squared_norms, missing_counts = _fill_missing_cells(centred, space.numeric_count)
            store_partial(self.missing_counts, start, count, missing_counts)
        return squared_norms

    def fill_queries(
        self,
        state: CorrectionState,
        packets: Array,
        packet: int,
        space: MetricSpace,
        centred: Out,
        squared_norms: Vector,
    ) -> Vector:
        """Count the cells that `packets[packet]` lacks, and fill `centred`. Return its `squared_norms`."""
        counts = splat(0.0)
        if space.allow_missing and simd.pack_mask(squared_norms != squared_norms):
            squared_norms = _fill_missing_cells(centred, space.numeric_count)[0]
            for j in range(space.numeric_count):  # `centred` is also NaN in a column that the leaf lacks
                q = load(packets, (packet * packets.shape[1] + j) * LANES)
                counts = simd.select(q == q, counts, counts + 1.0)
        store(state.missing_counts, packet * LANES, counts)
        return squared_norms

    def encode_queries(
        self,
        encoded: EncodedQueries,
        packets: Array,
        packet: int,
        node: int,
        space: MetricSpace,
        leaf_scale: float,
        norms: Vector,
    ) -> None:
        """Store the terms of `packets[packet]`, whose slopes, intercepts and filled vectors are stored."""
        state, first, zero = encoded.filter_state.corrections, packet * LANES, splat(0.0)
        if simd.pack_mask(load(state.missing_counts, first) > 0.0):
            _list_columns(encoded, packets, packet, space, leaf_scale, norms)
        slopes, packet_offset = load(encoded.slopes, first), first * packets.shape[1]
        category_count, penalties = self.category_panels.shape[1], zero
        for i in range(category_count):
            j, offset = space.numeric_count + i, first * category_count + i * LANES
            q = load(packets, packet_offset + j * LANES)
            terms = simd.minimum(_compute_mismatch_terms(space, j) / slopes, _MAX_TERM)
            store(state.category_codes, offset, q)
            store(state.category_terms, offset, simd.select(q == q, terms, zero))
        if space.allow_missing and not self.is_leaf_complete[node]:
            penalties = splat(-np.inf)
            for j in range(space.numeric_count):
                if not self.is_column_complete[node, j]:
                    q = load(packets, packet_offset + j * LANES)
                    z = load(encoded.filter_state.centred, j * LANES)
                    excess = z * z * (1 + RELATIVE_SLACK) - _compute_mismatch_terms(space, j)
                    penalties = simd.maximum(penalties, simd.select(q == q, excess, zero))
            penalties = simd.maximum(penalties / slopes, -_MAX_TERM)
            intercepts, is_in_range = load(encoded.intercepts, first), penalties <= _MAX_TERM
            store(encoded.intercepts, first, simd.select(is_in_range, intercepts, splat(_TRIVIAL_INTERCEPT)))
            penalties = simd.select(is_in_range, penalties, zero)
        store(state.missing_penalties, first, penalties)

    def correct_scores(
        self,
        encoded: EncodedQueries,
        panels: Array,
        steps: Array,
        start: int,
        stop: int,
        space: MetricSpace,
        scores: TileScores,
        slot: int,
    ) -> None:
        """Correct the scores in `slot`. `panels` and `steps` are the points' codes and quantisation steps."""
        state, query = encoded.filter_state.corrections, scores.query_indices[unsigned(slot)]
        category_count, missing_count = (
            self.category_panels.shape[1],
            int64(state.missing_counts[unsigned(query)]),
        )
        has_penalty = state.missing_penalties[unsigned(query)] != 0
        if not (category_count or missing_count or has_penalty):
            return
        penalty = splat_panel(state.missing_penalties, query)
        zero, lane_minima = penalty * 0.0, simd.mask_with_infinity(penalty, 0)
        query_offset, first_panel = base.compute_query_offset(query, category_count), start // PANEL
        for panel in range(first_panel, (stop - 1) // PANEL + 1):
            correction = zero - _UNDERFLOW_ERROR
            for i in range(category_count):
                codes = load_panel(self.category_panels, (panel * category_count + i) * PANEL)
                is_equal = codes == splat_panel(state.category_codes, query_offset + i * LANES)
                term = splat_panel(state.category_terms, query_offset + i * LANES)
                correction = correction + simd.select(is_equal, zero, term)
            if has_penalty:
                correction = correction - penalty * load_panel(self.missing_counts, panel * PANEL)
            offset, step = (
                slot * SCORE_STRIDE + (panel - first_panel) * PANEL,
                load_panel(steps, panel * PANEL),
            )
            values = load_panel(scores.values, offset)
            if missing_count >= _MIN_SPARSE_FRACTION * space.numeric_count:
                values = _score_sparse_query(
                    state, panels, panel, step, query, space.numeric_count - missing_count
                )
                values = simd.mask_with_infinity(values, base.mask_panel_lanes(panel, start, stop))
            elif missing_count:
                squares = _bound_missing_squares(state, panels, panel, query, missing_count) * step
                coefficient = splat_panel(encoded.filter_state.norm_coefficients, query)
                correction = correction - squares * coefficient * step
            store(scores.values, offset, values + correction)
            lane_minima = simd.minimum(lane_minima, values + correction)
        store(scores.lane_minima, slot * PANEL, lane_minima)


@inline
def _load_listed_codes(state: CorrectionState, panels: Array, panel: int, query: int, i: int) -> Vector:
    """Return the signed codes in column `i` of the list of `query`, as int16 pairs whose other half is 0."""
    j = int64(state.listed_columns[unsigned(query), unsigned(i)])
    words = load_panel(panels, (panel * panels.shape[1] + (j >> 2)) * PANEL)
    selector = splat_panel(state.byte_selectors, j & 3)
    return simd.add_int8_products(splat_panel(state.zero_point_corrections, j & 3), words, selector)


@inline
def _bound_missing_squares(
    state: CorrectionState, panels: Array, panel: int, query: int, count: int
) -> Vector:
    """Return an upper bound on Σx² in the `count` columns that `query` lacks, in quantisation steps."""
    sums = splat_panel(state.byte_selectors, 4)
    for i in range(count):
        codes = _load_listed_codes(state, panels, panel, query, i)
        sums = simd.add_int16_products(sums, codes, codes)
    constant = float(count) * (SQUARE_CONSTANT * (1 + RELATIVE_SLACK))
    return simd.multiply_add(simd.to_float32(sums), SQUARE_FACTOR * (1 + RELATIVE_SLACK), constant)


@inline
def _score_sparse_query(
    state: CorrectionState, panels: Array, panel: int, steps: Vector, query: int, count: int
) -> Vector:
    """Return a lower bound on Σ(q − x)² in the `count` columns that `query` has, relative to its scale."""
    zero, steps = splat_panel(state.byte_selectors, 4), steps * splat_panel(state.scale_ratios, query)
    squares = simd.to_float32(zero)
    for i in range(count):
        codes = simd.to_float32(
            simd.add_int16_pairs(zero, _load_listed_codes(state, panels, panel, query, i))
        )
        negated = splat_panel(state.negated_values, query * state.negated_values.shape[1] + i)
        difference = simd.multiply_add(codes, steps, negated)
        squares = simd.multiply_add(difference, difference, squares)
    errors = steps * (math.sqrt(count) * (1 + RELATIVE_SLACK) / 2) + _DISTANCE_UNDERFLOW_ERROR
    distances = simd.maximum(simd.to_float32(zero), simd.sqrt(squares) * (1 - RELATIVE_SLACK) - errors)
    return distances * distances


def allocate_corrections(points: Array, node_count: int, space: MetricSpace) -> ScoreCorrections:
    point_count, column_count = points.shape
    return ScoreCorrections(
        base.allocate_panels(point_count, column_count - space.numeric_count, np.float32),
        base.allocate_point_values(point_count * space.allow_missing),
        np.empty((node_count * space.allow_missing, space.numeric_count), bool),
        np.empty(node_count * space.allow_missing, bool),
    )
