"""The distances that mismatches alone produce, at each of which a large fraction of the rows can tie.

Such a distance is a *level*. No filter can separate the rows at a level from those just below it, so this
module derives a search that reaches only the latter. Proof: proofs_notes/16-many-ties.md, step 4.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Array
from .._metrics.intervals import bound_relative_error
from .._metrics.minkowski import Chebyshev, compute_mismatch_term
from .._metrics.space import MetricSpace, make_metric_space

_MAX_LEVEL_COUNT = 4096  # with more, the importances differ so much that few rows share a level
_LEVEL_TOLERANCE = 2.0**-40  # relative; levels this close are one sum in different orders
_BOUND_TOLERANCE = 2.0**-10  # relative; exceeds the excess of a filter's upper bound on a distance


class LevelSearch(NamedTuple):
    """A row that is farther than `radius` in `space` is at least `min_distance` away in the true space."""

    space: MetricSpace
    radius: float
    min_distance: float


@np.errstate(all="ignore")
def compute_levels(space: MetricSpace) -> Array:
    """Return the ascending levels of `space`, starting with 0. If they are of no use, return only 0."""
    metric, levels = space.metric, np.zeros(1)
    if space.numeric_count and not isinstance(metric, Chebyshev):  # numeric terms then break the ties
        return levels
    reciprocals = space.mismatch_reciprocals[0 if space.allow_missing else space.numeric_count :]
    for term in compute_mismatch_term(metric, reciprocals):
        levels = np.union1d(levels, metric.combine_terms(levels, term))
        if len(levels) > _MAX_LEVEL_COUNT:
            return levels[:1]
    return np.sqrt(levels) if metric.get_exponent() == 2 else levels


def find_levels(levels: Array, distance_bounds: Array) -> Array:
    """Return the index in `levels` of the level that each of `distance_bounds` approximates, or else 0."""
    nearest = levels[levels.searchsorted(distance_bounds, "right") - 1]
    is_close = distance_bounds * (1 - _BOUND_TOLERANCE) <= nearest
    return np.asarray(levels.searchsorted(nearest * (1 - _LEVEL_TOLERANCE)) * is_close)


def plan_level_search(space: MetricSpace, levels: Array, level_index: int) -> LevelSearch:
    """Return the search for the rows that are nearer than `levels[level_index]`, which is positive."""
    level, error = float(levels[level_index]), bound_relative_error(len(space.divisors))
    if not space.numeric_count:  # every distance is a level
        return LevelSearch(space, float(levels[level_index - 1]) * (1 + error), level * (1 - error))
    # Under the Chebyshev metric, a larger mismatch changes no distance that is below the original one.
    factors = np.where(space.mismatch_reciprocals >= level, 0.5, 1.0)
    divisors, mismatch_divisors = space.divisors.copy(), space.mismatch_divisors * factors
    divisors[space.numeric_count :] *= factors[space.numeric_count :]
    stretched = make_metric_space(
        space.metric, divisors, space.resolutions, space.numeric_count, space.allow_missing, mismatch_divisors
    )
    return LevelSearch(stretched, level, level * (1 - error))
