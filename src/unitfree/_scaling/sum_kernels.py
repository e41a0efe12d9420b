"""Exact sums of x and x² per column, in one pass. Proof: proofs_notes/02-exact-moments.md.

Any value can be added directly to the superaccumulator, which is slow. Most values are split into four
limbs, and only the sums of the limbs and of their products are added, once per block.
"""

import math

import numpy as np

from .._exact.limbs import can_split_exactly, choose_limb_bound, compute_shifter, split_at_unit
from .._exact.superaccumulator import accumulate_integer, decompose_float, split_mantissa
from .._jit import Array, Out, allow_allocation, has_avx512, inline, kernel, mark_jit_function, simd
from .._jit.simd import LANES, Vector, load, multiply_add, splat, store
from .accumulators import MAXIMUM, MINIMUM, NAN_COUNT, UNWEIGHTED
from .numpy_sums import sum_columns_in_numpy

# A product of limbs is at most 2**40 units and a pair of limbs 2**41, so a block sums to at most 2**53.
BLOCK_ROWS = 4096
_TILE_ROWS = 32  # rows added between a load and a store of the partial sums
_HEADROOM_BITS = 6  # between a block's sampled maximum and the largest value that is split into limbs
_MAX_BOUND_EXPONENT = 400  # with exponents inside ±400, no product of limbs overflows or underflows
_VALUE_POINT, _SQUARE_POINT, _WEIGHT_POINT = (segment.binary_point for segment in UNWEIGHTED)

# A value is head + tail, where head = a + b and tail = c + d are pairs of limbs. A lane's `state` has three
# groups of four partial sums, (head, a², b², ab), (tail, c², d², cd) and (ac, ad, bc, bd), and then the
# minimum, the maximum and the limb bound.
_HEAD_SLOT, _TAIL_SLOT, _CROSS_SLOT, _MIN_SLOT, _MAX_SLOT, _BOUND_SLOT, SLOT_COUNT = 0, 4, 8, 12, 13, 14, 15
_PRODUCT_SLOT = 3  # in the first two groups
# A tile's `limbs` has the vectors a, b, c and d for each row.
_ROW_SIZE, _TAIL_OFFSET = 4 * LANES, 2 * LANES
TILE_SIZE = _TILE_ROWS * _ROW_SIZE

type _PartialSums = tuple[Vector, Vector, Vector, Vector]


@mark_jit_function
def add_value(digits: Out, summaries: Out, column: int, value: float) -> None:
    """Add `value` and its square to the superaccumulators of `column`. A NaN is subtracted from the count."""
    if math.isnan(value):
        summaries[column, NAN_COUNT] += 1
        digits[column, _WEIGHT_POINT // 32] -= 1
        return
    summaries[column, MINIMUM] = min(summaries[column, MINIMUM], value)
    summaries[column, MAXIMUM] = max(summaries[column, MAXIMUM], value)
    mantissa, exponent = decompose_float(value)  # an infinity shows in the extrema, which the caller checks
    accumulate_integer(digits, column, mantissa, _VALUE_POINT + exponent)
    high, low = split_mantissa(abs(mantissa))
    bit_offset = _SQUARE_POINT + 2 * exponent
    accumulate_integer(digits, column, high * high, bit_offset + 52)
    accumulate_integer(digits, column, 2 * high * low, bit_offset + 26)
    accumulate_integer(digits, column, low * low, bit_offset)


@inline
def _split_tile(
    values: Array, offset: int, row_count: int, stride: int, state: Out, base: int, limbs: Out
) -> int:
    """Store the head and the tail of one vector from each of `row_count` rows in `limbs`, at a and at c.

    Update the extrema in the slots at the flat index `base` of `state`. Return a bit mask of the lanes that
    have a value that does not fit in limbs, whose head and tail the caller must replace.
    """
    bound = load(state, base + _BOUND_SLOT * LANES)  # 2**20 units of the first limb
    minima, maxima = load(state, base + _MIN_SLOT * LANES), load(state, base + _MAX_SLOT * LANES)
    is_complete = simd.mask_first_lanes(LANES)
    for row in range(row_count):
        x = load(values, offset + row * stride)
        simd.prefetch(values, offset + (row + _TILE_ROWS) * stride)
        minima, maxima = simd.minimum(minima, x), simd.maximum(maxima, x)
        is_complete = is_complete & can_split_exactly(x, bound)
        head, tail = split_at_unit(x, compute_shifter(bound, 1))
        store(limbs, row * _ROW_SIZE, head)
        store(limbs, row * _ROW_SIZE + _TAIL_OFFSET, tail)
    store(state, base + _MIN_SLOT * LANES, minima)
    store(state, base + _MAX_SLOT * LANES, maxima)
    return ~simd.pack_mask(is_complete)


@inline
def _add_pair(sums: _PartialSums, limbs: Out, offset: int, shifter: Vector) -> _PartialSums:
    """Replace the head or the tail at `offset` by its two limbs, and add it and their products to `sums`."""
    pair = load(limbs, offset)
    a, b = split_at_unit(pair, shifter)
    store(limbs, offset, a)
    store(limbs, offset + LANES, b)
    return (
        sums[0] + pair,
        multiply_add(a, a, sums[1]),
        multiply_add(b, b, sums[2]),
        multiply_add(a, b, sums[3]),
    )


@inline
def _add_cross_products(sums: _PartialSums, limbs: Array, offset: int) -> _PartialSums:
    a, b, c, d = _load_group(limbs, offset)
    return (
        multiply_add(a, c, sums[0]),
        multiply_add(a, d, sums[1]),
        multiply_add(b, c, sums[2]),
        multiply_add(b, d, sums[3]),
    )


@inline
def _load_group(array: Array, offset: int) -> _PartialSums:
    return (
        load(array, offset),
        load(array, offset + LANES),
        load(array, offset + 2 * LANES),
        load(array, offset + 3 * LANES),
    )


@inline
def _store_group(array: Out, offset: int, vectors: _PartialSums) -> None:
    for index in range(len(vectors)):
        store(array, offset + index * LANES, vectors[index])


@inline
def _add_tile(limbs: Out, row_count: int, state: Out, base: int) -> None:
    """Add the heads and tails of `row_count` rows to the partial sums at the flat index `base` of `state`."""
    bound, offsets = load(state, base + _BOUND_SLOT * LANES), range(0, row_count * _ROW_SIZE, _ROW_SIZE)
    head_shifter, tail_shifter = compute_shifter(bound, 0), compute_shifter(bound, 2)
    head_base, tail_base, cross_base = (
        base + _HEAD_SLOT * LANES,
        base + _TAIL_SLOT * LANES,
        base + _CROSS_SLOT * LANES,
    )
    heads = _load_group(state, head_base)
    if has_avx512():
        tails, crosses = _load_group(state, tail_base), _load_group(state, cross_base)
        for offset in offsets:
            heads = _add_pair(heads, limbs, offset, head_shifter)
            tails = _add_pair(tails, limbs, offset + _TAIL_OFFSET, tail_shifter)
            crosses = _add_cross_products(crosses, limbs, offset)
        _store_group(state, head_base, heads)
        _store_group(state, tail_base, tails)
    else:  # 16 registers hold only one group of partial sums
        for offset in offsets:
            heads = _add_pair(heads, limbs, offset, head_shifter)
        _store_group(state, head_base, heads)
        tails = _load_group(state, tail_base)
        for offset in offsets:
            tails = _add_pair(tails, limbs, offset + _TAIL_OFFSET, tail_shifter)
        _store_group(state, tail_base, tails)
        crosses = _load_group(state, cross_base)
        for offset in offsets:
            crosses = _add_cross_products(crosses, limbs, offset)
    _store_group(state, cross_base, crosses)


@mark_jit_function
def _start_block(
    values: Array, offset: int, row_count: int, stride: int, state: Out, vector_count: int
) -> None:
    """Reset `state` and choose each lane's limb bound from a sample. A poor bound costs only time."""
    for vector in range(vector_count):
        base, magnitude = vector * SLOT_COUNT * LANES, splat(0.0)
        for row in range(0, row_count, 1 + row_count // 8):
            magnitude = simd.maximum(magnitude, abs(load(values, offset + row * stride + vector * LANES)))
        for slot in range(_MIN_SLOT):
            store(state, base + slot * LANES, splat(0.0))
        store(state, base + _MIN_SLOT * LANES, splat(np.inf))
        store(state, base + _MAX_SLOT * LANES, splat(-np.inf))
        store(state, base + _BOUND_SLOT * LANES, simd.select(magnitude == 0.0, splat(1.0), magnitude))
        for lane in range(LANES):
            sampled = state[vector, _BOUND_SLOT, lane]
            state[vector, _BOUND_SLOT, lane] = choose_limb_bound(sampled, _HEADROOM_BITS, _MAX_BOUND_EXPONENT)


@mark_jit_function
def _flush_block(
    state: Array, lane_count: int, column_count: int, first_column: int, digits: Out, summaries: Out
) -> None:
    """Merge the partial sums and extrema in `state` into `digits` and `summaries`."""
    for index in range(lane_count):
        vector, lane, column = index // LANES, index % LANES, first_column + index % column_count
        summaries[column, MINIMUM] = min(summaries[column, MINIMUM], state[vector, _MIN_SLOT, lane])
        summaries[column, MAXIMUM] = max(summaries[column, MAXIMUM], state[vector, _MAX_SLOT, lane])
        for slot in range(_MIN_SLOT):
            mantissa, exponent = decompose_float(state[vector, slot, lane])
            if slot >= _CROSS_SLOT or slot % _TAIL_SLOT == _PRODUCT_SLOT:
                exponent += 1  # a product of two different limbs counts twice
            binary_point = _VALUE_POINT if slot in (_HEAD_SLOT, _TAIL_SLOT) else _SQUARE_POINT
            accumulate_integer(digits, column, mantissa, binary_point + exponent)


@mark_jit_function
def add_rows(
    values: Array,
    offset: int,
    row_count: int,
    row_stride: int,
    column_count: int,
    fold: int,
    first_column: int,
    state: Out,
    limbs: Out,
    digits: Out,
    summaries: Out,
) -> None:
    """Add rows of `column_count` adjacent values, reading `fold` rows as one so that they fill vectors."""
    lane_count, stride = column_count * fold, row_stride * fold
    vector_count = (lane_count + LANES - 1) // LANES
    # The last vector of a row may extend into the next row, but not past the end of `values`.
    folded_count = max(0, min(row_count // fold, (len(values) - offset - vector_count * LANES) // stride + 1))
    for start in range(0, folded_count, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, folded_count)
        _start_block(values, offset + start * stride, stop - start, stride, state, vector_count)
        for tile in range(start, stop, _TILE_ROWS):
            tile_rows = min(_TILE_ROWS, stop - tile)
            for vector in range(vector_count):
                tile_offset, base = offset + tile * stride + vector * LANES, vector * SLOT_COUNT * LANES
                valid_lanes = (1 << min(LANES, lane_count - vector * LANES)) - 1
                if _split_tile(values, tile_offset, tile_rows, stride, state, base, limbs) & valid_lanes:
                    bound = load(state, base + _BOUND_SLOT * LANES)
                    for row in range(tile_rows):
                        row_offset = tile_offset + row * stride
                        skipped = (
                            ~simd.pack_mask(can_split_exactly(load(values, row_offset), bound)) & valid_lanes
                        )
                        while skipped:
                            lane = simd.count_trailing_zeros(skipped)
                            skipped &= skipped - 1
                            limbs[row * _ROW_SIZE + lane] = limbs[row * _ROW_SIZE + _TAIL_OFFSET + lane] = 0.0
                            column = first_column + (vector * LANES + lane) % column_count
                            add_value(digits, summaries, column, np.float64(values[row_offset + lane]))
                _add_tile(limbs, tile_rows, state, base)
        _flush_block(state, lane_count, column_count, first_column, digits, summaries)
    for row in range(folded_count * fold, row_count):
        for column in range(column_count):
            value = np.float64(values[offset + row * row_stride + column])
            add_value(digits, summaries, first_column + column, value)


@kernel(
    estimate_cost=lambda values, offset, row_count, row_stride, _, digits, __: (
        len(digits) * (row_count / 150 + 16)
    ),
    substitute=sum_columns_in_numpy,
)
@allow_allocation
def sum_columns(
    values: Array,
    offset: int,
    row_count: int,
    row_stride: int,
    column_stride: int,
    digits: Out,
    summaries: Out,
) -> None:
    """Add the block that starts at `offset` in the flat array `values`. One of the two strides is 1."""
    adjacent_count = len(digits) if column_stride == 1 else 1
    fold = 1
    while row_stride == adjacent_count < 32 and adjacent_count * fold % LANES:
        fold *= 2
    state = np.empty(((adjacent_count * fold + LANES - 1) // LANES, SLOT_COUNT, LANES))
    limbs = np.empty(TILE_SIZE)
    for column in range(0, len(digits), adjacent_count):
        start = offset + column * column_stride
        add_rows(
            values,
            start,
            row_count,
            row_stride,
            adjacent_count,
            fold,
            column,
            state,
            limbs,
            digits,
            summaries,
        )
