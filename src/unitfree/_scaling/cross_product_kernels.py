"""Splits rows into integer limbs, and sums the limbs' products exactly.

Proof: proofs_notes/11-mahalanobis.md.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Array, Out, inline, int64, kernel, unsigned
from .._jit.simd import (
    LANES,
    compute_row_offsets,
    gather,
    load,
    mask_first_lanes,
    multiply_add,
    pack_mask,
    reduce_sum,
    round_to_integer,
    select,
    splat,
    store,
)

LIMB_BITS = 23  # a limb is an integer of magnitude at most 2**(LIMB_BITS − 1)
BLOCK_SIZE = 256  # rows whose products of limbs sum to at most 2**52, which float64 holds exactly
MAX_ROW_COUNT = 2**18  # rows whose products of limbs sum to at most 2**62, which int64 holds
_MIN_SCALED_MAGNITUDE = 2.0**-1000  # below this, scaling a value may have rounded it
_STRIDE = BLOCK_SIZE + LANES  # not a power of two, so that different limbs use different cache sets
_TILE_HEIGHT, _TILE_WIDTH = 3, 2  # six vector sums fit in the registers of AVX2


class LimbLayout(NamedTuple):
    """Limb 0 is the constant 1. Column j has limbs `offsets[j]` to `offsets[j + 1]`, highest first."""

    scales: Array  # [column]: the reciprocal of the first limb's unit, which is a power of two
    offsets: Array


def allocate_limb_buffers(limb_count: int) -> tuple[Array, Array]:
    """Return the zeroed arguments `limbs` and `sums` of `sum_limb_products`, padded to whole tiles."""
    size = limb_count + _TILE_HEIGHT
    buffer = np.zeros(size * _STRIDE + LANES)
    start = -buffer.ctypes.data // buffer.itemsize % LANES  # so that no vector straddles two cache lines
    return buffer[start : start + size * _STRIDE], np.zeros((size, size), np.int64)


@inline
def _split_rows(rows: Array, first_row: int, layout: LimbLayout, limbs: Out, position: int) -> int:
    """Write the limbs of LANES rows at `position`. Return the bit mask of the rows that do not fit.

    The limbs of those rows, and of lanes past the last row, are zero.
    """
    remaining, zero = len(rows) - first_row, splat(0.0)
    row_offsets, is_row = (
        compute_row_offsets(first_row, remaining, rows.shape[1]),
        mask_first_lanes(remaining),
    )
    is_exact = is_row
    for j in range(unsigned(rows.shape[1])):
        value = gather(rows, row_offsets, j)
        remainder = value * layout.scales[j]
        is_exact = is_exact & ((abs(remainder) >= _MIN_SCALED_MAGNITUDE) | (value == 0.0))
        for limb in range(layout.offsets[j], layout.offsets[j + unsigned(1)]):
            integer = round_to_integer(remainder)
            store(limbs, limb * _STRIDE + position, integer)
            remainder = (remainder - integer) * 2.0**LIMB_BITS
        is_exact = is_exact & (remainder == 0.0)
    store(limbs, position, splat(1.0))
    if pack_mask(~is_exact):
        for offset in range(position, layout.offsets[-1] * _STRIDE, _STRIDE):
            store(limbs, offset, select(is_exact, load(limbs, offset), zero))
    return pack_mask(is_row & ~is_exact)


@inline
def _add_tile_products(limbs: Array, row_count: int, i: int, j: int, sums: Out) -> None:
    """Add to `sums` the dot products of limbs `i` to `i` + 2 with limbs `j` and `j` + 1."""
    a = b = c = d = e = f = splat(0.0)
    for position in range(0, row_count, LANES):
        left, right = i * _STRIDE + position, j * _STRIDE + position
        x, y, z = load(limbs, left), load(limbs, left + _STRIDE), load(limbs, left + 2 * _STRIDE)
        v = load(limbs, right)
        a, b, c = multiply_add(x, v, a), multiply_add(y, v, b), multiply_add(z, v, c)
        v = load(limbs, right + _STRIDE)
        d, e, f = multiply_add(x, v, d), multiply_add(y, v, e), multiply_add(z, v, f)
    for row, (first, second) in enumerate(((a, d), (b, e), (c, f))):
        sums[unsigned(i + row), unsigned(j)] += int64(reduce_sum(first))
        sums[unsigned(i + row), unsigned(j + 1)] += int64(reduce_sum(second))


@kernel(estimate_cost=lambda rows, layout, *_: (len(rows) + 2 * LANES) * int(layout.offsets[-1]) ** 2 // 32)
def sum_limb_products(rows: Array, layout: LimbLayout, limbs: Out, sums: Out, skipped_masks: Out) -> None:
    """Add the products of the limbs of at most MAX_ROW_COUNT `rows` to the lower triangle of `sums`.

    A row that `layout` cannot represent adds nothing, and sets its bit in `skipped_masks`.
    """
    for start in range(0, len(rows), BLOCK_SIZE):
        row_count = min(BLOCK_SIZE, len(rows) - start)
        for position in range(0, row_count, LANES):
            first_row = start + position
            skipped_masks[first_row // LANES] = _split_rows(rows, first_row, layout, limbs, position)
        for i in range(0, layout.offsets[-1], _TILE_HEIGHT):
            for j in range(0, i + _TILE_HEIGHT, _TILE_WIDTH):
                _add_tile_products(limbs, row_count, i, j, sums)
