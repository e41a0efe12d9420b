"""Exact sums of wx and wx² per column. Proof: proofs_notes/02-exact-moments.md.

A column is read in short batches of (value, weight) pairs, which are split into limbs below the batch's
largest magnitude. Pairs that are too small for those limbs form a new batch, and the last few are added
directly to the superaccumulator.
"""

import math

import numpy as np

from .._exact import limbs
from .._exact.limbs import LIMB_BITS, Limbs, can_split_exactly, choose_limb_bound, split_into_limbs
from .._exact.superaccumulator import accumulate_integer, accumulate_product, decompose_float, split_mantissa
from .._jit import Array, Out, allow_allocation, inline, kernel, mark_jit_function, simd, unsigned
from .._jit.simd import LANES, Vector, load, splat, store
from .accumulators import MAXIMUM, MINIMUM, NAN_COUNT, WEIGHTED

BATCH_SIZE = 512  # pairs per batch: each adds at most 12·2**40 units to a partial sum, so under 2**53 in all
_MIN_VECTORISED_PAIRS = 6  # fewer are faster to add directly
_MAX_BOUND_EXPONENT = 200  # with exponents inside ±200, no product of three limbs overflows or underflows
_VALUE_POINT, _SQUARE_POINT, _WEIGHT_POINT = (segment.binary_point for segment in WEIGHTED)
# `state` has a partial sum for each unit that a product of limbs can have: seven of wx, then eleven of wx².
_SQUARE_SLOT, SLOT_COUNT = 7, 18


@mark_jit_function
def _add_pair(value: float, weight: float, digits: Out, summaries: Out, column: int) -> None:
    """Add wx and wx² to the superaccumulators of `column`. The `weight` of a NaN is subtracted from Σw."""
    weight_mantissa, weight_exponent = decompose_float(weight)
    if math.isnan(value):
        summaries[column, NAN_COUNT] += 1
        accumulate_integer(digits, column, -weight_mantissa, _WEIGHT_POINT + weight_exponent)
        return
    summaries[column, MINIMUM] = min(summaries[column, MINIMUM], value)
    summaries[column, MAXIMUM] = max(summaries[column, MAXIMUM], value)
    mantissa, exponent = decompose_float(value)  # an infinity shows in the extrema, which the caller checks
    accumulate_product(digits, column, weight_mantissa, mantissa, _VALUE_POINT + weight_exponent + exponent)
    high, low = split_mantissa(abs(mantissa))
    bit_offset = _SQUARE_POINT + weight_exponent + 2 * exponent
    accumulate_product(digits, column, weight_mantissa, high * high, bit_offset + 52)
    accumulate_product(digits, column, weight_mantissa, 2 * high * low, bit_offset + 26)
    accumulate_product(digits, column, weight_mantissa, low * low, bit_offset)


@inline
def _add_weighted_limb(state: Out, slot: int, limb: Vector, weight: Limbs) -> None:
    """Add `limb` × `weight` from `slot` on. Each later limb of `weight` has the unit of the next slot."""
    base = slot * LANES
    store(state, base, simd.multiply_add(limb, weight[0], load(state, base)))
    store(state, base + LANES, simd.multiply_add(limb, weight[1], load(state, base + LANES)))
    store(state, base + 2 * LANES, simd.multiply_add(limb, weight[2], load(state, base + 2 * LANES)))
    store(state, base + 3 * LANES, simd.multiply_add(limb, weight[3], load(state, base + 3 * LANES)))


@inline
def _add_square_term(
    state: Out, slot: int, carry: Vector, term: Vector, shifter: float, weight: Limbs
) -> Vector:
    """Split a `term` of x² into two limbs, add the high one and `carry`, and return the low one."""
    high, low = limbs.split_at_unit(term, splat(shifter))
    _add_weighted_limb(state, _SQUARE_SLOT + slot, carry + high, weight)
    return low


@inline
def _add_vector(state: Out, x: Vector, bound: float, weight: Limbs) -> None:
    """Add wx and wx² to `state`, for an `x` that fits in limbs below `bound`."""
    a, b, c, d = split_into_limbs(x, splat(bound))
    _add_weighted_limb(state, 0, a, weight)
    _add_weighted_limb(state, 1, b, weight)
    _add_weighted_limb(state, 2, c, weight)
    _add_weighted_limb(state, 3, d, weight)

    shifter, step = bound * bound * (1.5 * 2.0 ** (54 - LIMB_BITS)), 2.0**-LIMB_BITS
    a2, b2, c2 = a * 2.0, b * 2.0, c * 2.0
    carry = _add_square_term(state, 0, splat(0.0), a * a, shifter, weight)
    carry = _add_square_term(state, 1, carry, a2 * b, shifter * step, weight)
    carry = _add_square_term(state, 2, carry, simd.multiply_add(a2, c, b * b), shifter * step**2, weight)
    carry = _add_square_term(state, 3, carry, simd.multiply_add(a2, d, b2 * c), shifter * step**3, weight)
    carry = _add_square_term(state, 4, carry, simd.multiply_add(b2, d, c * c), shifter * step**4, weight)
    carry = _add_square_term(state, 5, carry, c2 * d, shifter * step**5, weight)
    carry = _add_square_term(state, 6, carry, d * d, shifter * step**6, weight)
    _add_weighted_limb(state, _SQUARE_SLOT + 7, carry, weight)


@mark_jit_function
def _add_largest_pairs(
    values: Out, weights: Out, count: int, state: Out, digits: Out, summaries: Out, column: int
) -> int:
    """Add those of the first `count` pairs that fit in limbs. Move the rest to the front and count them."""
    for index in range(count, count + -count % LANES):
        values[index], weights[index] = values[0], 0.0
    minima, maxima = splat(summaries[column, MINIMUM]), splat(summaries[column, MAXIMUM])
    magnitudes, max_weights = splat(0.0), splat(0.0)
    for start in range(0, count, LANES):
        x = load(values, start)
        minima, maxima = simd.minimum(minima, x), simd.maximum(maxima, x)
        magnitudes = simd.maximum(magnitudes, abs(x))
        max_weights = simd.maximum(max_weights, load(weights, start))
    summaries[column, MINIMUM], summaries[column, MAXIMUM] = simd.reduce_min(minima), simd.reduce_max(maxima)
    bound = choose_limb_bound(simd.reduce_max(magnitudes), 0, _MAX_BOUND_EXPONENT)
    weight_bound = splat(choose_limb_bound(simd.reduce_max(max_weights), 0, _MAX_BOUND_EXPONENT))

    remaining_count = 0
    for start in range(0, count, LANES):
        x, w = load(values, start), load(weights, start)
        in_range = can_split_exactly(x, splat(bound)) & can_split_exactly(w, weight_bound)
        weight = split_into_limbs(simd.select(in_range, w, splat(0.0)), weight_bound)
        _add_vector(state, simd.select(in_range, x, splat(0.0)), bound, weight)
        skipped = ~simd.pack_mask(in_range) & ((1 << min(LANES, count - start)) - 1)
        while skipped:
            pair = start + simd.count_trailing_zeros(skipped)
            skipped &= skipped - 1
            values[remaining_count], weights[remaining_count] = values[pair], weights[pair]
            remaining_count += 1

    for slot in range(SLOT_COUNT):
        total = 0.0
        for lane in range(LANES):
            total += state[slot, lane]
            state[slot, lane] = 0.0
        if total:
            mantissa, exponent = decompose_float(total)
            binary_point = _VALUE_POINT if slot < _SQUARE_SLOT else _SQUARE_POINT
            accumulate_integer(digits, column, mantissa, binary_point + exponent)
    return remaining_count


@mark_jit_function
def add_batch(
    values: Out, weights: Out, count: int, state: Out, digits: Out, summaries: Out, column: int
) -> None:
    """Add `count` ≤ BATCH_SIZE `values` with positive `weights`, overwriting both. `state` stays zero."""
    while count >= _MIN_VECTORISED_PAIRS:
        previous_count = count
        count = _add_largest_pairs(values, weights, count, state, digits, summaries, column)
        if 8 * count > 7 * previous_count:  # the remaining pairs span too many exponents, or are NaN
            break
    for pair in range(count):
        _add_pair(values[pair], weights[pair], digits, summaries, column)


@kernel(
    estimate_cost=lambda values, offset, weights, row_stride, _, digits, __: 4 * len(weights) * len(digits)
)
@allow_allocation
def sum_weighted_columns(
    values: Array,
    offset: int,
    weights: Array,
    row_stride: int,
    column_stride: int,
    digits: Out,
    summaries: Out,
) -> None:
    """Add the block that starts at `offset` in the flat array `values`, which has a row for each weight."""
    row_offsets, row_weights = np.empty(BATCH_SIZE, np.int64), np.empty(BATCH_SIZE)
    batch_values, batch_weights = np.empty(BATCH_SIZE), np.empty(BATCH_SIZE)
    state = np.zeros((SLOT_COUNT, LANES))
    row = 0
    while row < len(weights):
        count = 0
        while row < len(weights) and count < BATCH_SIZE:
            if weights[row] > 0:
                row_offsets[count], row_weights[count] = offset + row * row_stride, weights[row]
                count += 1
            row += 1
        for column in range(len(digits)):
            for pair in range(count):
                batch_values[pair] = values[unsigned(row_offsets[pair] + column * column_stride)]
                batch_weights[pair] = row_weights[pair]
            add_batch(batch_values, batch_weights, count, state, digits, summaries, column)
