"""A pair's interval in exact rationals, for the rare comparison that is ambiguous in floating point."""

import math
from fractions import Fraction
from functools import reduce

import numpy as np

from .._exact.integers import convert_to_integers
from .._jit import Array
from .mahalanobis import Mahalanobis
from .minkowski import compute_mismatch_term, compute_tie_tolerance
from .space import MetricSpace


def compute_exact_interval(query: Array, point: Array, space: MetricSpace) -> tuple[Fraction, Fraction]:
    """Return d² − w and d² + w from `query` to `point`."""
    if isinstance(space.metric, Mahalanobis):
        return _compute_mahalanobis_interval(query, point, space, space.metric.matrix)
    metric, terms, input_errors = space.metric, [Fraction()], [Fraction()]
    query_missing, point_missing = np.isnan(query), np.isnan(point)
    for j in np.flatnonzero(~query_missing & ~point_missing & (query != point)):
        values = query[j], point[j], space.divisors[j], space.resolutions[j]
        q, x, divisor, resolution = (Fraction(float(value)) for value in values)
        if j < space.numeric_count:
            difference = abs(q - x) / divisor
            terms.append(metric.compute_term(difference))
            input_errors.append(
                metric.bound_input_error(difference, resolution * (abs(q) + abs(x)) / divisor)
            )
        else:
            terms.append(compute_mismatch_term(metric, 1 / divisor))

    def add_mismatches(columns: Array) -> Fraction:
        divisors = space.mismatch_divisors[columns]
        mismatches = [compute_mismatch_term(metric, 1 / Fraction(divisor)) for divisor in divisors]
        return reduce(metric.combine_terms, terms + mismatches)

    surrogate = add_mismatches(point_missing & ~query_missing)
    if space.symmetric:
        surrogate = max(surrogate, add_mismatches(query_missing & ~point_missing))
    tolerance = compute_tie_tolerance(metric, surrogate, reduce(metric.combine_terms, input_errors))
    return surrogate - tolerance, surrogate + tolerance


def _compute_mahalanobis_interval(
    query: Array, point: Array, space: MetricSpace, matrix: Array
) -> tuple[Fraction, Fraction]:
    """Multiply by `matrix` in integers over one denominator, since each sum of fractions would take a GCD."""
    differences, roundings = [], []
    for values in zip(query, point, space.divisors, space.resolutions, strict=True):
        q, x, divisor, resolution = (Fraction(float(value)) for value in values)
        differences.append((q - x) / divisor)
        roundings.append(resolution * (abs(q) + abs(x)) / divisor)
    denominator = math.lcm(*(value.denominator for value in differences + roundings))
    numerators, rounding_numerators = (
        np.array([int(value * denominator) for value in values], object)
        for values in (differences, roundings)
    )
    integers, exponent = convert_to_integers(matrix)
    whitened, unit = integers @ numerators, Fraction(4) ** int(exponent) / denominator**2
    surrogate, input_error = whitened @ whitened * unit, abs(whitened @ integers) @ rounding_numerators * unit
    tolerance = compute_tie_tolerance(space.metric, surrogate, input_error)
    return surrogate - tolerance, surrogate + tolerance
