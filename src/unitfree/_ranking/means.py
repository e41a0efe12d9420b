"""The voters' weighted mean: Σwv/Σw from exact sums, rounded once. Proof: proofs_notes/09-votes.md.

Exact sums do not depend on order, so neither row order nor the grouping of duplicates changes a bit.
"""

from operator import call

import numpy as np

from .._exact.division import DENOMINATOR, GUARD_BITS, NUMERATOR, divide_accumulators
from .._exact.rounding import round_quotient
from .._exact.superaccumulator import (
    CARRY_INTERVAL,
    MIN_EXPONENT,
    accumulate_term_product,
    propagate_carries,
    to_term,
    to_terms,
)
from .._jit import Array, Out, int64, kernel
from .._metrics.selector import RowSelector
from .._runtime.recording import Runner
from . import csr
from .candidates import Candidates
from .targets import RegressionTargets
from .voters import WeightedVoters

_DIGIT_COUNT = 108  # enough for Σwv: a weight is at most 1, and there are under 2**31 rows


def compute_voter_means(
    candidates: Candidates,
    voters: WeightedVoters,
    targets: RegressionTargets,
    selector: RowSelector,
    run: Runner = call,
) -> Array:
    """Return the weighted mean target of each query's `voters`, or NaN for a query without voters."""
    means = np.full((len(voters.statuses), targets.row_values.shape[1]), np.nan)
    run(_fill_means, candidates, voters, targets, selector, np.zeros((2, _DIGIT_COUNT), np.int64), means)
    return means


def _fill_means_with_integers(
    candidates: Candidates,
    voters: WeightedVoters,
    targets: RegressionTargets,
    selector: RowSelector,
    digits: Array,
    means: Array,
) -> None:
    """Interpret `_fill_means` with arrays of Python integers, whose quotient is correctly rounded."""
    entries, queries = voters.entries[: voters.offsets[-1]], csr.compute_entry_queries(voters.offsets)
    points, has_voters = candidates.points[entries].astype(np.int64), csr.compute_lengths(voters.offsets) > 0
    weights, _ = _convert_to_integers(*to_terms(voters.weights[: len(entries)]))  # their unit cancels
    denominators = _sum_integers(voters.offsets, weights * candidates.row_counts[entries].astype(object))
    is_excluding = selector.excluded_points[queries] == points
    for output in range(means.shape[1]):
        offsets, terms = csr.select_segments(targets.sums.starts, points * means.shape[1] + output)
        excluded = to_terms(-targets.row_values[selector.excluded_rows[queries[is_excluding]], output])
        included = targets.sums.mantissas[terms], targets.sums.bit_offsets[terms]
        integers, bit_offset = _convert_to_integers(*map(np.append, included, excluded, strict=True))
        point_sums = _sum_integers(offsets, integers[: len(terms)])
        point_sums[is_excluding] += integers[len(terms) :]
        numerators = _sum_integers(voters.offsets, weights * point_sums)
        means[has_voters, output] = [
            round_quotient(numerator, denominator, bit_offset + MIN_EXPONENT)
            for numerator, denominator in zip(numerators[has_voters], denominators[has_voters], strict=True)
        ]


def _convert_to_integers(mantissas: Array, bit_offsets: Array) -> tuple[Array, int]:
    """Return the terms as Python integers, and the bit offset of their common unit."""
    unit = int(bit_offsets.min(initial=-MIN_EXPONENT, where=mantissas != 0))
    return mantissas.astype(object) << np.maximum(bit_offsets - unit, 0).astype(object), unit


def _sum_integers(offsets: Array, integers: Array) -> Array:
    return csr.compute_lengths(np.append(np.zeros(1, object), integers).cumsum()[offsets])


@kernel(
    estimate_cost=lambda _, voters, targets, *__: (
        (10 + voters.offsets[-1] / 10) * targets.row_values.shape[1]
    ),
    substitute=_fill_means_with_integers,
)
def _fill_means(
    candidates: Candidates,
    voters: WeightedVoters,
    targets: RegressionTargets,
    selector: RowSelector,
    digits: Out,
    means: Out,
) -> None:
    """Fill `means` with Σwv/Σw. The two superaccumulators in `digits` are zero on entry and on exit."""
    sums, output_count = targets.sums, means.shape[1]
    for query in range(len(means)):
        start, stop = voters.offsets[query], voters.offsets[query + 1]
        if start == stop:
            continue
        weight_low, weight_high = int64(_DIGIT_COUNT), int64(0)  # the digits that Σw uses
        for voter in range(start, stop):
            row_count = (candidates.row_counts[voters.entries[voter]], int64(0))
            weight_low, weight_high = accumulate_term_product(
                digits, DENOMINATOR, to_term(voters.weights[voter]), row_count, weight_low, weight_high
            )
            if voter % CARRY_INTERVAL == CARRY_INTERVAL - 1:
                propagate_carries(digits, DENOMINATOR, weight_low, weight_high)
        weight_high = propagate_carries(digits, DENOMINATOR, weight_low, weight_high)
        while digits[DENOMINATOR, weight_low] == 0:
            weight_low += 1
        for output in range(output_count):
            low, high = int64(_DIGIT_COUNT), int64(0)  # the digits that Σwv uses
            for voter in range(start, stop):
                point = candidates.points[voters.entries[voter]]
                mantissa, bit_offset = to_term(voters.weights[voter])
                weight, sum_index = (mantissa, bit_offset + GUARD_BITS), int64(point) * output_count + output
                for index in range(sums.starts[sum_index], sums.starts[sum_index + 1]):
                    term = (sums.mantissas[index], int64(sums.bit_offsets[index]))
                    low, high = accumulate_term_product(digits, NUMERATOR, weight, term, low, high)
                if selector.count_excluded(query, point):
                    excluded = to_term(-targets.row_values[selector.excluded_rows[query], output])
                    low, high = accumulate_term_product(digits, NUMERATOR, weight, excluded, low, high)
                if voter % CARRY_INTERVAL == CARRY_INTERVAL - 1:
                    propagate_carries(digits, NUMERATOR, low, high)
            means[query, output] = (
                divide_accumulators(digits, low, high, weight_low, weight_high) if low <= high else 0.0
            )
        for index in range(weight_low, weight_high + 1):
            digits[DENOMINATOR, index] = 0
