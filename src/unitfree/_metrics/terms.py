"""The term that each column contributes to a surrogate distance."""

import numpy as np

from .._jit import Array
from .mahalanobis import Mahalanobis, compute_mahalanobis_terms
from .minkowski import compute_mismatch_term
from .space import MetricSpace


@np.errstate(all="ignore")
def compute_column_terms(query: Array, points: Array, space: MetricSpace) -> Array:
    """Return the terms from `query` to each of `points`, as [point, column].

    A term that overflows is infinite. If all the non-zero terms of a point underflow, its terms are NaN.
    """
    differences = query - points
    scaled = np.where(
        np.isinf(differences), (query / 2 - points / 2) / space.divisors * 2, differences / space.divisors
    )
    if isinstance(space.metric, Mahalanobis):
        terms = compute_mahalanobis_terms(space.metric, scaled)
    else:
        is_mismatch = np.isnan(points) | (np.arange(len(query)) >= space.numeric_count)
        terms = np.asarray(space.metric.compute_term(scaled))
        np.copyto(terms, compute_mismatch_term(space.metric, 1 / space.mismatch_divisors), where=is_mismatch)
    differs = (differences != 0) & ~np.isnan(query)
    terms[~differs] = 0
    terms[differs.any(axis=1) & ~terms.any(axis=1)] = np.nan
    return terms
