"""Replaces endpoints by integer ranks that compare as the exact values do, so that no rounding error remains.

The neighbour rule only compares a lower endpoint with an upper endpoint or with a radius, so the float
kernels give the exact result on the ranks. Proof: proofs_notes/06-neighbour-rule.md, 5.
"""

import sys
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from .._jit import Array
from .candidates import Candidates

_MAX_FLOAT = Fraction(sys.float_info.max)


def convert_to_ranks(
    candidates: Candidates,
    surrogate_radius: Fraction | None,
    compute_exact_interval: Callable[[int], tuple[Fraction, Fraction]],
) -> tuple[Candidates, float]:
    """Return the `candidates` of one query with ranks for endpoints, and the rank of `surrogate_radius`.

    `compute_exact_interval(entry)` is called only for ambiguous entries. A radius of None is infinite.
    """
    count = len(candidates.lower_bounds)
    radius = np.inf if surrogate_radius is None else float(min(surrogate_radius, _MAX_FLOAT))
    values = np.concatenate((candidates.lower_bounds, candidates.upper_bounds, [radius]))
    exact_values = {} if surrogate_radius is None else {2 * count: surrogate_radius}
    for entry in find_ambiguous_intervals(candidates, radius).tolist():
        exact_values[entry], exact_values[count + entry] = compute_exact_interval(entry)
    ranks, zeros = _rank_values(values, exact_values).astype(np.float64), np.zeros(count)
    ranked = candidates._replace(
        lower_bounds=ranks[:count],
        upper_bounds=ranks[count:-1],
        rounding_errors=zeros,
        stability_margins=zeros,
    )
    return ranked, ranks[-1]


def find_ambiguous_intervals(candidates: Candidates, radius: float) -> Array:
    """Return the entries with a comparison that rounding could reverse, which includes any out of range."""
    errors = candidates.rounding_errors
    lowers = candidates.lower_bounds - errors, candidates.lower_bounds + errors
    uppers = candidates.upper_bounds - errors, candidates.upper_bounds + errors
    is_near_radius = (lowers[0] <= radius) & (radius <= lowers[1])
    if (has_overlap := _find_overlaps(lowers, uppers)).any():
        has_overlap |= _find_overlaps(uppers, lowers)
    return np.flatnonzero((has_overlap | is_near_radius) & (errors > 0))


def _find_overlaps(ranges: tuple[Array, Array], others: tuple[Array, Array]) -> Array:
    """Return whether each range overlaps any of `others`: one that starts by its end reaches its start."""
    order = others[0].argsort(kind="stable")  # linear for the sorted pairs of matching
    max_ends = np.append(np.nan, np.maximum.accumulate(others[1][order]))
    return np.asarray(max_ends[others[0][order].searchsorted(ranges[1], "right")] >= ranges[0])


def _rank_values(values: Array, exact_values: dict[int, Fraction]) -> Array:
    """Return the dense rank of each of `values`, after `exact_values` has replaced some of them."""
    exact_ranks = {value: rank for rank, value in enumerate(sorted({Fraction(), *exact_values.values()}))}
    minor_keys = np.zeros(len(values), np.int64)
    for index, value in exact_values.items():
        # Rounding is monotonic, and the minor key separates the values that it merges.
        values[index], minor_keys[index] = float(min(value, _MAX_FLOAT)), exact_ranks[value]
    major_keys = np.unique(values, return_inverse=True)[1]
    return np.asarray(np.unique(major_keys * len(exact_ranks) + minor_keys, return_inverse=True)[1])
