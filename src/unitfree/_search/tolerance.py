"""The metric space of a search pass, and how far its pruning radius must be inflated to lose no tie."""

from typing import NamedTuple

import numpy as np

from .._index.reservoirs import UNDERFLOW_ERROR, PruningBound
from .._jit import Array
from .._metrics.intervals import bound_relative_error
from .._metrics.mahalanobis import Mahalanobis, bound_condition_number
from .._metrics.minkowski import INPUT_ERROR_CAP, RELATIVE_TOLERANCE
from .._metrics.space import MetricSpace, UnitPerturbation, make_zero_perturbation, rescale_space
from .._ranking.candidates import STABLE

# An endpoint, with its stability margin, differs from its surrogate distance by a fraction of the distance
# and by an amount that grows with the query's norm. The relative inflation covers the first and the absolute
# inflation the second, on both sides of a comparison. Factors: proofs_notes/05-filter.md, 1 and 2.
RESOLUTION_FACTOR, TIE_FACTOR, KAPPA_FACTOR, ABSOLUTE_FACTOR = 2.25, 1 + 2.0**-20, 2, 7
MAX_TIE_INFLATION = 1 + 1.25 * INPUT_ERROR_CAP  # no row this much farther than another can tie with it
# On the relative and the absolute error of whitened coordinates: proofs_notes/11-mahalanobis.md, 7.
WHITENING_RELATIVE_FACTOR, WHITENING_ABSOLUTE_FACTOR = 3, 2
_NO_STATUS = -1  # equals no query's status


class SearchTolerance(NamedTuple):
    space: MetricSpace
    perturbation: UnitPerturbation  # the unit conversion that the stability margins cover
    certifies: bool  # if not, the margins are only rounding errors
    pruning_bound: PruningBound  # for k = 1

    def is_stable(self, statuses: Array) -> Array:
        """Return the `stable` flags. Without margins, the status `STABLE` proves nothing."""
        return np.asarray(statuses == (STABLE if self.certifies else _NO_STATUS))

    def rescale_range(self, exponent: int) -> SearchTolerance | None:
        """Return the tolerance with distances multiplied by 2**`exponent`, or None if that is impossible."""
        if self.space.range_scale != 1 or (space := rescale_space(self.space, exponent)).range_scale == 1:
            return None
        return compute_search_tolerance(space, self.perturbation if self.certifies else None)


def compute_search_tolerance(space: MetricSpace, perturbation: UnitPerturbation | None) -> SearchTolerance:
    """Return the tolerance that covers `perturbation`. With None, no result is certified."""
    column_count, certifies = len(space.divisors), perturbation is not None
    perturbation = make_zero_perturbation(column_count) if perturbation is None else perturbation
    if isinstance(space.metric, Mahalanobis):
        return SearchTolerance(space, perturbation, False, _compute_whitened_bound(space, space.metric))
    resolutions = np.maximum(space.resolutions, 2 * perturbation.value_perturbations)
    input_error = float((resolutions + perturbation.scale_perturbations).max())
    rounding = 2 * bound_relative_error(column_count)
    with np.errstate(all="ignore"):
        absolute_factors = ABSOLUTE_FACTOR * resolutions * space.reciprocals
    inflation = (
        1 + TIE_FACTOR * RELATIVE_TOLERANCE + KAPPA_FACTOR * (RESOLUTION_FACTOR * input_error + rounding)
    )
    # Stability margins have no cap.
    max_inflation = np.inf if np.count_nonzero(perturbation.value_perturbations) else MAX_TIE_INFLATION
    pruning_bound = PruningBound(1, inflation, max_inflation, 1 + KAPPA_FACTOR * rounding, absolute_factors)
    return SearchTolerance(space, perturbation, certifies, pruning_bound)


@np.errstate(under="ignore")
def _compute_whitened_bound(space: MetricSpace, metric: Mahalanobis) -> PruningBound:
    """Return the bound on distances between whitened coordinates. The rows' extrema bound every error."""
    (low, high), condition = metric.column_extrema, bound_condition_number(metric)
    error, norms = bound_relative_error(len(low)), metric.column_norms
    magnitudes = np.maximum(high, -low) / space.divisors
    # Each quotient is rounded, and the second term covers what their difference then loses.
    ranges = high / space.divisors - low / space.divisors + 2.0**-51 * magnitudes
    tie_fraction = RELATIVE_TOLERANCE + min(INPUT_ERROR_CAP, float(space.resolutions.max()) * condition)
    rounding_inflation = 1 + WHITENING_RELATIVE_FACTOR * error * condition
    return PruningBound(
        neighbour_count=1,
        relative_inflation=rounding_inflation / (1 - tie_fraction),
        max_inflation=MAX_TIE_INFLATION,
        rounding_inflation=rounding_inflation,
        inflation_weights=np.zeros(len(low)),
        min_absolute_inflation=2 * TIE_FACTOR * float((norms * space.resolutions * magnitudes).sum()),
        absolute_error=UNDERFLOW_ERROR + WHITENING_ABSOLUTE_FACTOR * error * float((norms * ranges).sum()),
    )
