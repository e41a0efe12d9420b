"""The matching estimator of Abadie and Imbens (2006), and its standard error.

Every sum is exact or runs in an order that the values define, so row order changes no bit.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._jit import Array
from .profiles import ProfilePairs, Profiles


@dataclass(frozen=True)
class Effect:
    """An estimated average effect of the treatment, in the outcome's unit.

    Attributes
    ----------
    estimate : float
        The mean, over the matched focal rows, of the treated outcome minus the control outcome.
    standard_error : float
        The standard error of Abadie and Imbens (2006) for the population effect, under a constant variance
        of the outcome. It is NaN if only one row is matched.

    Examples
    --------
    >>> from unitfree import match_rows
    >>> effect = match_rows([[30], [50], [31], [52]], [1, 1, 0, 0]).estimate_effect([8, 12, 6, 8])
    >>> effect.estimate, round(effect.standard_error, 3)
    (3.0, 0.707)
    """

    estimate: float
    standard_error: float


def scale_to_unit_range(values: Array) -> tuple[Array, int]:
    """Return `values`·2**−exponent, which is below 1 so that no square overflows, and that exponent."""
    exponent = int(np.frexp(np.abs(values).max(initial=0))[1])
    return np.ldexp(values, -exponent), exponent


def sum_exactly(terms: Array) -> float:
    return math.fsum(terms[terms != 0].tolist())


def compute_effect(profiles: Profiles, pairs: ProfilePairs, outcomes: Array) -> Effect:
    """Return the effect on `outcomes`. The formulas are those of docs/matching.md, summed by profile."""
    outcomes, exponent = scale_to_unit_range(outcomes)
    sizes, focal, matches, focal_weights = profiles.sizes, pairs.focal, pairs.matches, pairs.focal_weights
    means, variances = _compute_profile_moments(profiles, outcomes)
    differences = np.where(profiles.is_treated[focal], 1, -1) * (means[focal] - means[matches])
    match_shares = pairs.weights * sizes[matches]  # of one focal row's weight
    pair_totals, total_weight = match_shares * sizes[focal], sum_exactly(focal_weights * sizes)
    estimate = sum_exactly(pair_totals * differences) / total_weight

    residuals = differences - estimate
    mean_squares = residuals * residuals + variances[focal] + variances[matches]
    outcome_variance = sum_exactly(pair_totals * mean_squares) / total_weight / 2
    row_residuals = profiles.sum_by_profile(focal, match_shares * residuals)
    dispersion = sum_exactly(sizes * (row_residuals**2 + focal_weights**2 * variances))
    match_weights = pairs.compute_match_weights(profiles)
    squared_weights = profiles.sum_by_profile(matches, pairs.weights**2 * sizes[focal])
    reuse = sum_exactly(sizes * (match_weights**2 - squared_weights + 2 * focal_weights * match_weights))
    standard_error = math.sqrt(dispersion + outcome_variance * max(reuse, 0)) / total_weight
    with np.errstate(over="ignore"):
        results = np.ldexp([estimate, standard_error if total_weight > 1 else math.nan], exponent)
    if np.isinf(results).any():
        raise ValueError("outcome has an effect or a standard error beyond float64. Use a larger unit.")
    return Effect(*results.tolist())


def _compute_profile_moments(profiles: Profiles, outcomes: Array) -> tuple[Array, Array]:
    """Return the mean and the variance of each profile's `outcomes`, which are added in ascending order."""
    order = outcomes.argsort()
    row_profiles, values = profiles.of_row[order], outcomes[order]
    minima = np.full(len(profiles.sizes), np.inf)
    np.minimum.at(minima, row_profiles, values)
    excesses = values - minima[row_profiles]
    mean_excesses = profiles.sum_by_profile(row_profiles, excesses) / profiles.sizes
    squares = (excesses - mean_excesses[row_profiles]) ** 2
    return minima + mean_excesses, profiles.sum_by_profile(row_profiles, squares) / profiles.sizes
