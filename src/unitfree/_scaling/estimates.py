"""Estimates μ and σ of many columns in double-double arithmetic. Proof: proofs_notes/02-exact-moments.md.

An estimate is accepted only if every value within its error bound rounds to the same float.
"""

import math

from .._exact import double_double
from .._exact.double_double import compute_pair_sqrt, divide_pairs, read_packed_sum, round_if_certain
from .._jit import Array, Out, kernel
from .accumulators import MAXIMUM, MINIMUM, SQUARE_SUM, VALUE_SUM, WEIGHT_SUM

_COUNT, _MEAN, _STD, _CONDITION = range(4)
_MIN_CENTRED_RATIO = 2.0**-24  # of Σ(x − μ)²/Σx²: cancellation magnifies the sums' error by its inverse


@kernel(estimate_cost=lambda words, headers, *_: 10 * len(headers))
def estimate_statistics(
    words: Array, headers: Array, summaries: Array, resolution: Array, ddof: float, out: Out
) -> None:
    """Replace the NaN in `out` with Σw, μ, σ and the condition number wherever the rounding is certain.

    A column that is left with no NaN is constant only if all its values are equal.
    """
    for column in range(len(headers)):
        count = read_packed_sum(words, headers, column, WEIGHT_SUM)
        if not count[0] > 2 * ddof:
            continue
        out[_COUNT, column] = round_if_certain(count)
        if summaries[column, MINIMUM] == summaries[column, MAXIMUM]:
            out[_MEAN, column], out[_STD, column] = summaries[column, MINIMUM], 0.0
            out[_CONDITION, column] = math.inf
            continue
        value_sum = read_packed_sum(words, headers, column, VALUE_SUM)
        square_sum = read_packed_sum(words, headers, column, SQUARE_SUM)
        mean = divide_pairs(value_sum, count)
        centred_sum = double_double.subtract_pairs(square_sum, double_double.multiply_pairs(mean, value_sum))
        # For a constant column, the ratio is about ε² or less.
        if centred_sum[0] > square_sum[0] * max(_MIN_CENTRED_RATIO, 2 * resolution[column] ** 2):
            variance = divide_pairs(centred_sum, double_double.subtract_pairs(count, (ddof, 0.0)))
            out[_MEAN, column] = round_if_certain(mean)
            out[_STD, column] = round_if_certain(compute_pair_sqrt(variance))
            squared_condition = divide_pairs(square_sum, centred_sum)
            out[_CONDITION, column] = round_if_certain(compute_pair_sqrt(squared_condition))
