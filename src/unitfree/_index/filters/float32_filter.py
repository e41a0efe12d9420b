"""float32 codes of the normalised points, which support every metric, categories and missing cells.

A missing cell stays NaN, and a category keeps its code. Proof: proofs_notes/05-filter.md, step 8.
"""

from typing import NamedTuple

import numpy as np

from ..._jit import Array, Out, boolean, inline, int64, mark_jit_struct, simd, unsigned
from ..._jit.simd import LANES, PANEL, load, load_panel, splat, splat_panel, store, store_partial
from ..._metrics.minkowski import compute_mismatch_term
from ..._metrics.space import MetricSpace
from ..boxes import BoundingBoxes
from . import base
from .base import SCORE_STRIDE, EncodedQueries, LeafNormalisation, TileScores

# A scaled difference has a relative error of a few roundings, and an absolute error with these two parts.
DIFFERENCE_ERROR = 2.0**-21  # relative to the maximum norm of the centred query
_UNDERFLOW_ERROR = 2.0**-60  # relative to the query's scale; its square is still a normal float32
RELATIVE_SLACK = 2.0**-16  # of a surrogate; subtracted so that the absolute error costs only a constant


class Float32State(NamedTuple):
    """At each leaf a query has its own scale, relative to which no coordinate and no mismatch exceeds 1."""

    centred: Array  # [column, lane]: the packet being encoded
    negated_codes: Array  # [packet, column, lane]: minus the normalised coordinate or the category's code
    mismatch_terms: Array  # [packet, column, lane]: 0 if the query lacks the column
    scale_ratios: Array  # [query]: the leaf's scale divided by the query's
    # [packet, column, lane]: that ratio, or 0 if the query lacks the column. It is set for a complete leaf of
    # a space that allows missing cells, and the code of such a column is then 0 too.
    column_ratios: Array
    is_leaf_complete: Array  # [1]: the current leaf's entry of `Float32Filter.is_complete`
    upper_constants: Array  # [query]: upper = upper_factor·lower + upper_constant
    upper_factor: float


@inline
def _bound_score_error(column_count: int) -> float:
    """Return a bound on the relative error of a score over `column_count` columns."""
    return 2 * RELATIVE_SLACK + (column_count + 16) * 2.0**-23


@mark_jit_struct
class Float32Filter(NamedTuple):
    normalisation: LeafNormalisation
    panels: Array
    is_complete: Array  # [node]: whether the leaf has every numeric cell

    def uses_tree_coordinates(self) -> bool:
        return False

    def allocate_queries(self, packet_count: int) -> EncodedQueries:
        column_count, query_count = self.panels.shape[1], packet_count * LANES
        intercepts, slopes, score_errors, constants = np.zeros((4, query_count))
        codes, mismatch_terms, column_ratios = np.empty((3, packet_count, column_count, LANES), np.float32)
        centred, ratios = np.empty((column_count, LANES)), np.empty(query_count, np.float32)
        is_complete, error = np.zeros(1, bool), _bound_score_error(column_count)
        state = Float32State(
            centred,
            codes,
            mismatch_terms,
            ratios,
            column_ratios,
            is_complete,
            constants,
            (1 + error) / (1 - error),
        )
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
        self.normalisation.fit_leaf(points, start, stop, node, boxes, space, 1.0)
        self.is_complete[node] = True
        for j in range(space.numeric_count):
            self.is_complete[node] &= boxes.is_complete[node, j] > 0
        while start < stop:
            count = base.count_writable_lanes(start, stop)
            offset = base.compute_point_offset(self.panels, start)
            column_count = points.shape[1]
            self.normalisation.normalise_points(points, start, count, node, space, scratch)
            for j in range(column_count):
                if j < space.numeric_count:
                    values = load(scratch, j * LANES)
                else:
                    values = simd.gather(points, simd.compute_row_offsets(start, count, column_count), j)
                store_partial(self.panels, offset + j * PANEL, count, values)
            start += count

    def encode_queries(
        self, encoded: EncodedQueries, packets: Array, packet: int, node: int, space: MetricSpace
    ) -> int:
        state, metric = encoded.filter_state, space.metric
        column_count, first = packets.shape[1], packet * LANES
        leaf_scale, offset = self.normalisation.get_scale(node, space), packet * column_count * LANES
        max_norms = self.normalisation.centre_queries(packets, packet, node, space, state.centred)[1]
        scales = simd.maximum(max_norms, leaf_scale)
        state.is_leaf_complete[0] = self.is_complete[node]
        first_mismatch_column = space.numeric_count if self.is_complete[node] else 0
        for j in range(first_mismatch_column, column_count):
            scales = simd.maximum(scales, 2 * space.mismatch_reciprocals[j])  # so no mismatch term exceeds 1
        inverse_scales, zero = 1.0 / scales, splat(0.0)
        ratios = leaf_scale * inverse_scales
        for j in range(space.numeric_count):
            codes = -load(state.centred, j * LANES) * inverse_scales
            if space.allow_missing and self.is_complete[node]:
                store(state.column_ratios, offset + j * LANES, simd.select(codes == codes, ratios, zero))
                codes = simd.select(codes == codes, codes, zero)
            store(state.negated_codes, offset + j * LANES, codes)
        for j in range(space.numeric_count, column_count):
            store(state.negated_codes, offset + j * LANES, -load(packets, offset + j * LANES))
        for j in range(first_mismatch_column, column_count):
            q = load(packets, offset + j * LANES)
            term = compute_mismatch_term(metric, space.mismatch_reciprocals[j] * inverse_scales)
            store(state.mismatch_terms, offset + j * LANES, simd.select(q == q, term, zero))
        # An absolute error E costs each column at most RELATIVE_SLACK·term(E / RELATIVE_SLACK).
        difference_errors = DIFFERENCE_ERROR * max_norms + _UNDERFLOW_ERROR * scales
        errors = metric.compute_term(difference_errors / RELATIVE_SLACK) * (RELATIVE_SLACK * column_count)
        store(encoded.intercepts, first, -errors)
        store(encoded.slopes, first, metric.compute_term(scales) * (1 - _bound_score_error(column_count)))
        store(state.scale_ratios, first, ratios)
        store(state.upper_constants, first, errors * (state.upper_factor + 2))
        return base.mask_scorable_lanes(scales, leaf_scale)

    def score_codes(
        self,
        encoded: EncodedQueries,
        start: int,
        stop: int,
        space: MetricSpace,
        scores: TileScores,
        slot_count: int,
    ) -> None:
        state, first_panel, last_panel = encoded.filter_state, start // PANEL, (stop - 1) // PANEL
        panels, no, yes = self.panels, boolean(False), boolean(True)
        if not space.allow_missing:  # three specialised calls, so that no loop tests more than it must
            _score_panels(panels, state, start, stop, space, scores, slot_count, no, no)
        elif state.is_leaf_complete[0]:
            _score_panels(panels, state, start, stop, space, scores, slot_count, yes, no)
        else:
            _score_panels(panels, state, start, stop, space, scores, slot_count, no, yes)
        for slot in range(slot_count):
            first, last = slot * SCORE_STRIDE, slot * SCORE_STRIDE + (last_panel - first_panel) * PANEL
            for panel, offset in (first_panel, first), (last_panel, last):
                mask = base.mask_panel_lanes(panel, start, stop)
                store(scores.values, offset, simd.mask_with_infinity(load_panel(scores.values, offset), mask))
            lane_minima = load_panel(scores.values, last)
            for offset in range(first, last, PANEL):
                lane_minima = simd.minimum(lane_minima, load_panel(scores.values, offset))
            store(scores.lane_minima, slot * PANEL, lane_minima)

    def bound_distance(
        self,
        encoded: EncodedQueries,
        queries: Array,
        query: int,
        point: int,
        space: MetricSpace,
        lower: float,
    ) -> tuple[float, float]:
        return lower, lower * encoded.filter_state.upper_factor + encoded.filter_state.upper_constants[query]


@inline
def _score_panels(
    panels: Array,
    state: Float32State,
    start: int,
    stop: int,
    space: MetricSpace,
    scores: TileScores,
    slot_count: int,
    uses_column_ratios: bool,
    tests_nan: bool,
) -> None:
    """Store the surrogates from each query of `scores` to the panels' points, relative to its scale."""
    metric, column_count = space.metric, panels.shape[1]
    for panel in range(start // PANEL, (stop - 1) // PANEL + 1):
        panel_offset = int64(panel * column_count * PANEL)
        for slot in range(slot_count):
            query = scores.query_indices[unsigned(slot)]
            query_offset = base.compute_query_offset(query, column_count)
            ratio = splat_panel(state.scale_ratios, query)
            surrogates = ratio * 0.0
            for j in range(space.numeric_count):
                x, offset = load_panel(panels, panel_offset + j * PANEL), query_offset + j * LANES
                if uses_column_ratios:
                    ratio = splat_panel(state.column_ratios, offset)
                difference = simd.multiply_add(x, ratio, splat_panel(state.negated_codes, offset))
                term = metric.compute_term(difference)
                if tests_nan:
                    mismatch = splat_panel(state.mismatch_terms, offset)
                    term = simd.select(difference == difference, term, mismatch)
                surrogates = metric.combine_terms(surrogates, term)
            # Different codes are at least 1 apart, and a mismatch term is at most 1. NaN selects that term.
            for j in range(space.numeric_count, column_count):
                x, offset = load_panel(panels, panel_offset + j * PANEL), query_offset + j * LANES
                difference = abs(x + splat_panel(state.negated_codes, offset))
                term = simd.minimum(splat_panel(state.mismatch_terms, offset), difference)
                surrogates = metric.combine_terms(surrogates, term)
            store(scores.values, slot * SCORE_STRIDE + (panel - start // PANEL) * PANEL, surrogates)


def allocate_float32_filter(points: Array, node_count: int) -> Float32Filter:
    point_count, column_count = points.shape
    panels = base.allocate_panels(point_count, column_count, np.float32)
    normalisation = base.allocate_normalisation(node_count, column_count)
    return Float32Filter(normalisation, panels, np.empty(node_count, bool))
