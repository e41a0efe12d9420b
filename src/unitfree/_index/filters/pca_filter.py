"""int16 codes of each point's PCA coordinates, whose size does not depend on the number of columns.

The codes give only a lower bound, so the distance of each hit is recomputed from the point. That pays where
the PCA residual is a small part of the distance between neighbours.
Proof: proofs_notes/05-filter.md, step 15.
"""

from typing import NamedTuple

from ..._jit import Array, Out, mark_jit_struct
from ..._jit.simd import LANES, load, splat, store
from ..._metrics.space import MetricSpace
from ..boxes import BoundingBoxes
from .base import EncodedQueries, TileScores, mask_scorable_lanes
from .int16_filter import Int16Filter
from .refine import refine_distance

RELATIVE_SLACK = 2.0**-10  # of a surrogate; subtracted so that rounding the coordinates costs only a constant


@mark_jit_struct
class PcaFilter(NamedTuple):
    coordinate_filter: Int16Filter  # already holds the codes, so `encode_points` does nothing
    distance_error: float  # a bound on the rounding error in the distance between two rows' coordinates
    points: Array  # shared with the index

    def uses_tree_coordinates(self) -> bool:
        return True

    def allocate_queries(self, packet_count: int) -> EncodedQueries:
        return self.coordinate_filter.allocate_queries(packet_count)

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
        pass

    def encode_queries(
        self, encoded: EncodedQueries, packets: Array, packet: int, node: int, space: MetricSpace
    ) -> int:
        scorable = self.coordinate_filter.encode_queries(encoded, packets, packet, node, space)
        first, error = packet * LANES, splat(self.distance_error * space.range_scale)
        intercepts = load(encoded.intercepts, first) * (1 - RELATIVE_SLACK) - error * error / RELATIVE_SLACK
        store(encoded.intercepts, first, intercepts)
        store(encoded.slopes, first, load(encoded.slopes, first) * (1 - RELATIVE_SLACK))
        return scorable & mask_scorable_lanes(error, 0.0)

    def score_codes(
        self,
        encoded: EncodedQueries,
        start: int,
        stop: int,
        space: MetricSpace,
        scores: TileScores,
        slot_count: int,
    ) -> None:
        self.coordinate_filter.score_codes(encoded, start, stop, space, scores, slot_count)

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
