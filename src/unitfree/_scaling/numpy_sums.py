"""The exact sums of `sum_columns` for the interpreter. Proof: proofs_notes/14-exhaustive-scan.md."""

import numpy as np

from .._exact.superaccumulator import MIN_EXPONENT, accumulate_integer, to_terms
from .._jit import Array
from .accumulators import MAXIMUM, MINIMUM, NAN_COUNT, UNWEIGHTED

LIMB_BITS = 18  # a coefficient of a mantissa's square is below 2**37, so MAX_ROW_COUNT sum to below 2**62
_VALUE_POINT, _SQUARE_POINT, _WEIGHT_POINT = (segment.binary_point for segment in UNWEIGHTED)
_BLOCK_ROWS = 2**14  # their temporary arrays stay in the processor's cache


def sum_columns_in_numpy(
    values: Array,
    offset: int,
    row_count: int,
    row_stride: int,
    column_stride: int,
    digits: Array,
    summaries: Array,
) -> None:
    for column in range(len(digits)):
        cells = values[offset + column * column_stride :: row_stride][:row_count]
        for start in range(0, row_count, _BLOCK_ROWS):
            _add_values(digits, summaries, column, cells[start : start + _BLOCK_ROWS].astype(np.float64))


def _add_values(digits: Array, summaries: Array, column: int, values: Array) -> None:
    """Do what `add_value` does for each of `values`, with one addition for all that share an exponent."""
    nan_count = np.count_nonzero(np.isnan(values))
    summaries[column, NAN_COUNT] += nan_count
    digits[column, _WEIGHT_POINT // 32] -= nan_count
    summaries[column, MINIMUM] = np.fmin.reduce(values, initial=summaries[column, MINIMUM])
    summaries[column, MAXIMUM] = np.fmax.reduce(values, initial=summaries[column, MAXIMUM])
    mantissas, bit_offsets = to_terms(values)  # an infinity shows in the extrema, which the caller checks
    order = bit_offsets.astype(np.int16).argsort(kind="stable")
    mantissas, exponents = mantissas[order], bit_offsets[order] + MIN_EXPONENT
    starts = np.flatnonzero(np.diff(exponents, prepend=MIN_EXPONENT - 1))
    high, low = np.divmod(mantissas, 2**26)
    a, b, c = (np.abs(mantissas) >> shift & 2**LIMB_BITS - 1 for shift in (2 * LIMB_BITS, LIMB_BITS, 0))
    coefficients = c * c, 2 * b * c, 2 * a * c + b * b, 2 * a * b, a * a
    terms = [(low, _VALUE_POINT, 1), (high, _VALUE_POINT + 26, 1)]
    terms += [(each, _SQUARE_POINT + limb * LIMB_BITS, 2) for limb, each in enumerate(coefficients)]
    for integers, binary_point, power in terms:
        sums = np.add.reduceat(integers, starts).tolist()
        for total, exponent in zip(sums, exponents[starts].tolist(), strict=True):
            accumulate_integer(digits, column, total, binary_point + power * exponent)
