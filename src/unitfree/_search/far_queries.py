"""Queries so far from the training rows that all rows tie. Proof: proofs_notes/05-filter.md, 11."""

import sys

import numpy as np

from .._index.build import SearchIndex
from .._jit import Array
from .._metrics.intervals import MIN_SURROGATE
from .._metrics.mahalanobis import Mahalanobis, bound_condition_number
from .._metrics.minkowski import RELATIVE_TOLERANCE
from .._metrics.space import MetricSpace
from .tolerance import SearchTolerance

_EXTENT_FACTOR = 4  # all rows tie if this multiple of their extent is within the relative tie tolerance
_ROUNDING_FACTOR = 2  # on the perturbation of a value, for its part of the extent


@np.errstate(all="ignore")
def compute_box_distances(query_values: Array, index: SearchIndex, space: MetricSpace) -> Array:
    """Return each query's largest scaled difference from the rows' bounding box in any numeric column."""
    low, high = index.column_extrema  # ∞ and −∞ for a column that no row has
    differences = np.minimum(abs(query_values - query_values.clip(low, high)), sys.float_info.max)
    differences *= low <= high
    return np.asarray(
        np.fmax.reduce((differences / space.divisors)[:, : space.numeric_count], axis=1, initial=0.0)
    )


@np.errstate(all="ignore")
def find_fully_tied_queries(query_values: Array, index: SearchIndex, tolerance: SearchTolerance) -> Array:
    """Return whether all rows tie for each query, in any unit. Nothing is squared, so nothing overflows."""
    space, (low, high) = tolerance.space, index.column_extrema
    if space.allow_missing or space.numeric_count < len(space.divisors) or space.range_scale != 1:
        return np.zeros(len(query_values), bool)
    rounding = (
        _ROUNDING_FACTOR
        * tolerance.perturbation.value_perturbations
        * (np.maximum(high, -low) / space.divisors)
    )
    extent = np.sum((high - low) / space.divisors + rounding) + MIN_SURROGATE
    if isinstance(space.metric, Mahalanobis):
        extent *= bound_condition_number(space.metric)
    return np.asarray(
        _EXTENT_FACTOR * extent / RELATIVE_TOLERANCE < compute_box_distances(query_values, index, space)
    )
