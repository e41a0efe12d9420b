"""Bounds the effect of a unit conversion and a new fit on each column. Proof: proofs_notes/07-stable.md.

This module alone decides whether an index can certify results. The interval kernel turns its
`UnitPerturbation` into each pair's stability margin, and a result is `STABLE` if it holds within the margins.

The bounds allow two roundings of each value, of ε/4 each: one from its exact value into this unit, and one
from its exact value into the other unit.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from .._jit import Array
from .._metrics.space import UnitPerturbation
from .._scaling.statistics import BaseMoments, Statistics

PERTURBATION_FACTOR = 1.01
MAX_SCALE_PERTURBATION = 2.0**-8
CONSTANT_TEST_SLACK = 0.55  # a unit conversion moves max − min by half of the constant test's threshold
ROUNDING_COUNT = 2


class Certificate(NamedTuple):
    """The arrays have an item for each measured column."""

    row_resolutions: Array  # the ε of the training rows' dtype
    scale_perturbations: Array  # the largest relative change of 1/σ**power; 0 where the unit cannot change
    can_certify: bool
    rounding_count: int = ROUNDING_COUNT  # that `scale_perturbations` allows for; pickles record it


def bound_scale_perturbations(
    sigma: Array, divisors: Array, condition_numbers: Array, resolutions: Array, power: int
) -> Array:
    """Return the bound for standardised columns. `condition_numbers` is at least √(Σx²/Σ(x − μ)²)."""
    # Rounding each value moves σ by at most the root mean square of the rounding errors. Each of the two fits
    # then rounds σ and σ/importance. The factor converts σ to 1/σ**power, and covers this line's rounding.
    fit_errors = np.where(sigma == divisors, 2.0**-52, 2.0**-51)
    value_errors = ROUNDING_COUNT * resolutions / 4 * condition_numbers
    bounds = PERTURBATION_FACTOR * power * (value_errors + fit_errors)
    return np.where(np.minimum(sigma, divisors) < sys.float_info.min, np.inf, bounds)


def can_constant_test_change(moments: BaseMoments, statistics: Statistics, is_tested: Array) -> bool:
    """Return whether a unit conversion could change the constant test of any column in `is_tested`."""
    low, high = statistics.minimum, statistics.maximum
    with np.errstate(all="ignore"):
        is_narrow = (low < high) & (high - low <= 8 * statistics.resolution * np.maximum(high, -low))
    columns = (moments.columns[index] for index in (is_tested & is_narrow).nonzero()[0].tolist())
    return any(
        column.is_constant(1 + CONSTANT_TEST_SLACK) != column.is_constant(1 - CONSTANT_TEST_SLACK)
        for column in columns
    )


def make_certificate(
    row_resolutions: Array, scale_perturbations: Array, keeps_constants: bool
) -> Certificate:
    """Build the certificate. `keeps_constants` says that no unit conversion changes a constant test."""
    if keeps_constants and scale_perturbations.max() <= MAX_SCALE_PERTURBATION:
        return Certificate(row_resolutions, scale_perturbations, True)
    return Certificate(row_resolutions, np.zeros(len(scale_perturbations)), False)


def restore_certificate(
    row_resolutions: Any, scale_perturbations: Any, can_certify: bool, rounding_count: int = 1
) -> Certificate:
    """Rebuild a certificate from a pickle's fields. One without `rounding_count` allows for one rounding."""
    resolutions = np.array(row_resolutions, np.float64)  # a copy, because the source may be memory-mapped
    perturbations = np.array(scale_perturbations, np.float64) * (ROUNDING_COUNT / rounding_count)
    return make_certificate(resolutions, perturbations, bool(can_certify))


def compute_unit_perturbation(certificate: Certificate, query_resolutions: Array) -> UnitPerturbation:
    has_unit = certificate.scale_perturbations > 0
    roundings = np.maximum(certificate.row_resolutions, query_resolutions) * (ROUNDING_COUNT / 4) * has_unit
    dtypes_differ = (certificate.row_resolutions != query_resolutions) & has_unit
    return UnitPerturbation(roundings, certificate.scale_perturbations, dtypes_differ.astype(np.float64))
