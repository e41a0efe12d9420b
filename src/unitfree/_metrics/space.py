"""A metric together with the scales of the columns that it is applied to."""

from typing import NamedTuple

import numpy as np

from .._jit import Array
from .minkowski import Euclidean, Metric

_MAX_EXPONENT = 1020  # a divisor within 2**±1020 and its reciprocal are both normal floats


class MetricSpace(NamedTuple):
    """Each array has one entry per measured column. Numeric columns come before categorical ones."""

    metric: Metric
    divisors: Array  # σ divided by the column's importance
    reciprocals: Array  # rounded, so only bounds may use them
    mismatch_divisors: Array  # for a different category, or a cell that only the training row lacks
    mismatch_reciprocals: Array
    resolutions: Array  # ε
    numeric_count: int  # the number of numeric columns
    allow_missing: bool  # whether a cell can be NaN
    range_scale: float  # the power of two by which `rescale_space` has multiplied all distances
    symmetric: bool  # whether a pair takes the larger of its two directed distances; radius searches only


class UnitPerturbation(NamedTuple):
    """Per-column bounds on the effect of a unit conversion and a new fit, as in `reference.Change`."""

    value_perturbations: Array  # on the relative change in a value
    scale_perturbations: Array  # δ: on the relative change in a term that the new σ causes
    # 1 where training rows and queries round differently, so that equal values can diverge.
    rounds_differently: Array


def make_metric_space(
    metric: Metric,
    divisors: Array,
    resolutions: Array,
    numeric_count: int,
    allow_missing: bool,
    mismatch_divisors: Array | None = None,
) -> MetricSpace:
    """Return a space with range scale 1. `mismatch_divisors` defaults to `divisors`, as categories need."""
    if mismatch_divisors is None:
        mismatch_divisors = divisors
    with np.errstate(over="ignore"):
        scales = divisors, 1 / divisors, mismatch_divisors, 1 / mismatch_divisors
    return MetricSpace(metric, *scales, resolutions, numeric_count, allow_missing, 1.0, False)


def is_complete_euclidean(space: MetricSpace) -> bool:
    """Return whether `space` is Euclidean, with only numeric columns and no missing cells."""
    return (
        isinstance(space.metric, Euclidean)
        and space.numeric_count == len(space.divisors)
        and not space.allow_missing
    )


def make_zero_perturbation(column_count: int) -> UnitPerturbation:
    return UnitPerturbation(*np.zeros((3, column_count)))


def rescale_space(space: MetricSpace, exponent: int) -> MetricSpace:
    """Return `space` with its distances multiplied by 2**`exponent`, which changes no neighbour.

    `exponent` is clamped towards 0 so that no divisor is rounded.
    """
    exponents = np.frexp([space.divisors, space.mismatch_divisors])[1]
    min_exponent, max_exponent = int(exponents.max()) - _MAX_EXPONENT, int(exponents.min()) + _MAX_EXPONENT
    exponent = max(0, min(exponent, max_exponent)) if exponent > 0 else min(0, max(exponent, min_exponent))
    divisors, mismatch_divisors = np.ldexp([space.divisors, space.mismatch_divisors], -exponent)
    rescaled = make_metric_space(
        space.metric, divisors, space.resolutions, space.numeric_count, space.allow_missing, mismatch_divisors
    )
    return rescaled._replace(range_scale=2.0**exponent, symmetric=space.symmetric)
