"""Which training rows are eligible for each query of a batch. Proof: proofs_notes/10-constraints.md."""

from typing import NamedTuple

import numpy as np

from .._jit import Array, int64, mark_jit_struct, unsigned
from .._jit.simd import LANES, PANEL, count_trailing_zeros, load, pack_mask


@mark_jit_struct
class RangeConstraints(NamedTuple):
    """Conditions on the points' constraint cells: each must lie inside the query's range, or outside it.

    A missing cell is NaN, and so is the range of a query that lacks its cell. Neither satisfies anything.
    """

    ranges: Array  # [query, constraint, 2]: the lowest and the highest value of the closed range
    is_negated: Array  # [constraint]: whether the cell must lie outside the range
    cells: Array  # [constraint, point], padded with NaN to whole panels
    minima: Array  # [node, constraint], over the cells that are present
    maxima: Array
    is_complete: Array  # [node, constraint]

    def slice_queries(self, start: int, stop: int) -> RangeConstraints:
        ranges = self.ranges[start:stop]
        return RangeConstraints(
            ranges, self.is_negated, self.cells, self.minima, self.maxima, self.is_complete
        )

    def overlaps_range(self, query: int, constraint: int, minimum: float, maximum: float) -> bool:
        """Return whether some value from `minimum` to `maximum` satisfies `constraint` for `query`."""
        low, high = self.ranges[query, constraint, 0], self.ranges[query, constraint, 1]
        if self.is_negated[constraint]:
            return bool((minimum < low) | (maximum > high))
        return bool((maximum >= low) & (minimum <= high))

    def accepts_point(self, query: int, point: int) -> bool:
        is_accepted = True
        for j in range(len(self.is_negated)):
            is_accepted &= self.overlaps_range(query, j, self.cells[j, point], self.cells[j, point])
        return is_accepted

    def filter_packet(self, packet: int, lanes: int, node: int) -> int:
        """Return the bit mask `lanes` without the queries of `packet` that accept no point of `node`."""
        for j in range(unsigned(len(self.is_negated))):
            minimum, maximum = self.minima[unsigned(node), j], self.maxima[unsigned(node), j]
            remaining = lanes & (2**LANES - 1)
            while remaining:
                lane = count_trailing_zeros(remaining)
                lanes ^= (
                    int64(not self.overlaps_range(unsigned(packet * LANES + lane), j, minimum, maximum))
                    << lane
                )
                remaining &= remaining - 1
        return lanes

    def accepts_node(self, query: int, node: int) -> bool:
        """Return whether the extrema of `node` show that `query` accepts all its points."""
        is_accepted = True
        for j in range(len(self.is_negated)):
            low, high = self.ranges[query, j, 0], self.ranges[query, j, 1]
            minimum, maximum = self.minima[node, j], self.maxima[node, j]
            is_inside, is_outside = low <= minimum and maximum <= high, maximum < low or minimum > high
            is_accepted &= self.is_complete[node, j] > 0 and (is_outside if self.is_negated[j] else is_inside)
        return is_accepted

    def mask_panel(self, query: int, first_point: int) -> int:
        """Return the bit mask of the points that `query` accepts in the panel from `first_point`."""
        mask = 2**PANEL - 1
        for j in range(len(self.is_negated)):
            low, high, accepted = self.ranges[query, j, 0], self.ranges[query, j, 1], 0
            for lane in range(0, PANEL, LANES):
                x = load(self.cells, j * self.cells.shape[1] + first_point + lane)
                outside, inside = pack_mask((x < low) | (x > high)), pack_mask((x >= low) & (x <= high))
                accepted |= (outside if self.is_negated[j] else inside) << lane
            mask &= accepted
        return int64(mask)


@mark_jit_struct
class NoConstraints(NamedTuple):
    """Has the methods of `RangeConstraints`, and accepts every point. The compiler removes the calls."""

    def slice_queries(self, start: int, stop: int) -> NoConstraints:
        return self

    def accepts_point(self, query: int, point: int) -> bool:
        return True

    def filter_packet(self, packet: int, lanes: int, node: int) -> int:
        return lanes

    def accepts_node(self, query: int, node: int) -> bool:
        return True

    def mask_panel(self, query: int, first_point: int) -> int:
        return int64(2**PANEL - 1)


NO_CONSTRAINTS = NoConstraints()


@mark_jit_struct
class RowSelector(NamedTuple):
    """The per-query restriction that the traversal, the scan, the expansion of points and the votes consult.

    A query may exclude one training row, as in leave-one-out. Both arrays hold −1 for a query that
    excludes none. `constraints` accepts or rejects whole points, so only candidate generation needs it.
    """

    excluded_rows: Array
    excluded_points: Array  # the unique point that holds the excluded row
    constraints: RangeConstraints | NoConstraints

    def count_excluded(self, query: int, point: int) -> int:
        """Return how many rows of `point` are excluded by `query`."""
        return int64(self.excluded_points[unsigned(query)] == point)

    def slice_queries(self, start: int, stop: int) -> RowSelector:
        rows, points = self.excluded_rows[start:stop], self.excluded_points[start:stop]
        return RowSelector(rows, points, self.constraints.slice_queries(start, stop))


def select_queries(selector: RowSelector, queries: Array | slice) -> RowSelector:
    rows, points, constraints = selector
    if isinstance(constraints, RangeConstraints):
        constraints = constraints._replace(ranges=constraints.ranges[queries])
    return RowSelector(rows[queries], points[queries], constraints)


def make_unrestricted_selector(query_count: int) -> RowSelector:
    no_row = np.full(query_count, -1)
    return RowSelector(no_row, no_row, NO_CONSTRAINTS)
