"""The option `ranked`: replaces values by their mid-ranks. Proof: proofs_notes/01-invariance.md.

A value's rank is the count of smaller training values, plus half the equal ones, minus half of all. The last
term changes no distance. It makes a decreasing map negate each rank, which keeps the tie tolerance too.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._jit import freeze_arrays


class RankScale:
    """A column's distinct training `values` in ascending order, their `counts`, and their dtype's ε."""

    def __init__(self, values: ArrayLike, counts: ArrayLike, resolution: float) -> None:
        self.values, self.counts = freeze_arrays((np.array(values, np.float64), np.array(counts, np.int64)))
        self.resolution = float(resolution)

    @classmethod
    def fit(cls, column: NDArray[np.float64], resolution: float) -> RankScale:
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        return cls(values + 0.0, counts, resolution)  # −0.0 becomes 0.0

    @classmethod
    def merge(cls, scales: Sequence[RankScale]) -> RankScale:
        """Return the scale of a column from the `scales` of its row blocks."""
        values, inverse = np.unique(np.concatenate([scale.values for scale in scales]), return_inverse=True)
        counts = np.bincount(inverse, np.concatenate([scale.counts for scale in scales]))
        resolutions = [scale.resolution for scale in scales if len(scale.values)]
        return cls(values, counts, max(resolutions, default=scales[0].resolution))

    @cached_property
    def _ranks(self) -> NDArray[np.float64]:
        """Item 2i is the rank of a number just below `values[i]`, and item 2i + 1 that of `values[i]`."""
        return np.cumsum(np.append(-self.counts.sum(), self.counts.repeat(2)) / 2)

    @cached_property
    def has_close_values(self) -> bool:
        """Whether the rounding of a unit conversion could merge two training values."""
        return bool(_are_close(self.values[:-1], self.values[1:], self.resolution).any())

    def encode_values(
        self, column: NDArray[np.float64], resolution: float
    ) -> tuple[NDArray[np.float64], bool]:
        """Return the ranks of `column`, and whether the rounding of a unit conversion could change one.

        NaN and infinity are kept, for the caller to refuse.
        """
        if not len(self.values):
            return np.where(np.isfinite(column), 0.0, column), False
        indices = self.values.searchsorted(column)
        above = self.values.take(indices, mode="clip")
        is_equal = above == column
        ranks = np.where(np.isfinite(column), self._ranks.take(2 * indices + is_equal), column)
        if resolution != self.resolution:  # Two dtypes round one value differently.
            return ranks, not np.isnan(column).all()
        adjacent = self.values.take((indices - 1, indices), mode="clip")
        return ranks, bool(np.count_nonzero(_are_close(column, adjacent, resolution) & ~is_equal))

    def decode_ranks(self, ranks: NDArray[Any]) -> NDArray[np.float64]:
        """Return the training values that have `ranks`. NaN is kept."""
        return np.append(self.values, np.nan).take(self._ranks[1::2].searchsorted(ranks))

    def get_fields(self) -> tuple[NDArray[np.float64], NDArray[np.int64], float]:
        return self.values, self.counts, self.resolution

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RankScale)
            and self.resolution == other.resolution
            and np.array_equal(self.values, other.values)
            and np.array_equal(self.counts, other.counts)
        )

    def __hash__(self) -> int:
        return hash(self.values.tobytes())


@np.errstate(all="ignore")
def _are_close(
    first: NDArray[np.float64], second: NDArray[np.float64], resolution: float
) -> NDArray[np.bool_]:
    return abs(first - second) <= resolution * abs(first) + resolution * abs(second)
