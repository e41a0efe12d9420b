"""The exact column sums of groups of consecutive rows, each as a short list of terms."""

from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, int64, kernel
from .superaccumulator import CARRY_INTERVAL, accumulate_integer, propagate_carries, to_term, to_terms

_DIGIT_COUNT = 70  # a float64 reaches digit 65, and carries need two more


class GroupSums(NamedTuple):
    """Exact sums in CSR layout. Each is a few terms mantissa·2**(bit_offset + MIN_EXPONENT)."""

    starts: Array  # the terms of a sum begin at starts[group·column_count + column]
    mantissas: Array
    bit_offsets: Array


def compute_group_sums(values: Array, starts: Array) -> GroupSums:
    """Sum each column of `values[starts[g]:starts[g + 1]]` for every group g. NaN counts as 0."""
    sum_count = (len(starts) - 1) * values.shape[1]
    mantissas, bit_offsets = np.empty(values.size, np.int64), np.empty(values.size, np.int16)
    sums = GroupSums(np.empty(sum_count + 1, np.int64), mantissas, bit_offsets)
    _sum_groups(values, starts, np.zeros((1, _DIGIT_COUNT), np.int64), sums)
    term_count = sums.starts[-1]
    if term_count == values.size:
        return sums
    return GroupSums(sums.starts, sums.mantissas[:term_count].copy(), sums.bit_offsets[:term_count].copy())


def _sum_groups_in_numpy(values: Array, starts: Array, digits: Array, sums: GroupSums) -> None:
    """Interpret `_sum_groups`. If each group is one row, each sum is the term of its value, or no term."""
    if not np.array_equal(starts, np.arange(len(values) + 1)):
        _sum_groups.__wrapped__(values, starts, digits, sums)
        return
    mantissas, bit_offsets = to_terms(values.ravel())
    is_term = mantissas != 0
    sums.starts[0], sums.starts[1:] = 0, is_term.cumsum()
    sums.mantissas[: sums.starts[-1]], sums.bit_offsets[: sums.starts[-1]] = (
        mantissas[is_term],
        bit_offsets[is_term],
    )


@kernel(
    estimate_cost=lambda values, starts, *_: values.size / (2 if len(starts) <= len(values) else 200),
    substitute=_sum_groups_in_numpy,
)
def _sum_groups(values: Array, starts: Array, digits: Out, sums: Annotated[GroupSums, WRITABLE]) -> None:
    """Store each sum as its non-zero values or as superaccumulator digits, whichever are fewer."""
    mantissas, bit_offsets = sums.mantissas, sums.bit_offsets
    stop = sums.starts[0] = 0
    for group in range(len(starts) - 1):
        for column in range(values.shape[1]):
            start, low, high = stop, _DIGIT_COUNT, 0
            for row in range(int64(starts[group]), int64(starts[group + 1])):
                mantissas[stop], bit_offsets[stop] = to_term(np.float64(values[row, column]))
                if mantissas[stop]:
                    first_digit = int64(bit_offsets[stop]) >> 5
                    low, high = min(low, first_digit), max(high, first_digit + 2)
                    stop += 1
            if stop > start and stop - start > high - low + 3:
                for term in range(start, stop):
                    accumulate_integer(digits, 0, mantissas[term], int64(bit_offsets[term]))
                    if term % CARRY_INTERVAL == 0:
                        propagate_carries(digits, 0, low, high)
                stop = start
                for index in range(low, propagate_carries(digits, 0, low, high) + 1):
                    mantissas[stop], bit_offsets[stop], digits[0, index] = digits[0, index], 32 * index, 0
                    stop += 1
            sums.starts[group * values.shape[1] + column + 1] = stop
