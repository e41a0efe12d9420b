"""SIMD operations for kernels, implemented in NumPy. `intrinsics` lowers each of them to LLVM IR.

An `offset` is a flat index into a C-contiguous array of any shape. Vectors also support + − * / and abs,
and comparisons, which give masks that support & | and ~. A scalar operand is broadcast to every lane.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from .decorators import Array

LANES = 8  # float64 values in a vector
PANEL = 32  # 32-bit values in a panel, which is the wide vector of the leaf filters
type Vector = Any

# numba compiles a function again for each integer type that it is passed. These casts avoid that.
int64 = cast(Callable[[Any], int], np.int64)
boolean = cast(Callable[[Any], bool], np.bool_)


def unsigned(index: Any) -> int:
    """Cast `index` to uint64 in compiled code, which removes numba's check for a negative index."""
    return int(index)


def has_avx512() -> bool:
    """Return whether the target has the 32 registers of AVX-512. This is a compile-time constant."""
    return False


def splat(value: float) -> Vector:
    return np.full(LANES, value, np.float64)


def load(array: Array, offset: int) -> Vector:
    return array.flat[offset : offset + LANES].astype(np.float64)


def mask_first_lanes(count: int) -> Vector:
    return np.arange(LANES) < count


def load_partial(array: Array, offset: int, count: int) -> Vector:
    """Load at most `count` values. The other lanes are zero."""
    vector = np.zeros(LANES)
    vector[:count] = array.flat[offset : offset + min(count, LANES)]
    return vector


def store(array: Array, offset: int, vector: Vector) -> None:
    array.flat[offset : offset + len(vector)] = vector


def store_partial(array: Array, offset: int, count: int, vector: Vector) -> None:
    array.ravel()[offset : offset + min(count, LANES)] = vector[:count]


def load_row_offsets(row_indices: Array, offset: int, count: int, column_count: int) -> Vector:
    """Return the flat offsets of up to `count` rows from int32 `row_indices`. Other lanes repeat lane 0."""
    return row_indices[offset + np.arange(LANES) * mask_first_lanes(count)].astype(np.int64) * column_count


def compute_row_offsets(first_row: int, count: int, column_count: int) -> Vector:
    """Return the flat offsets of up to `count` rows from `first_row` on. Other lanes repeat lane 0."""
    return (first_row + np.arange(LANES) * mask_first_lanes(count)) * column_count


def gather(table: Array, row_offsets: Vector, column: int) -> Vector:
    return table.take(row_offsets + column).astype(np.float64, copy=False)


def prefetch(array: Array, offset: int) -> None:
    """Hint that the item at `offset` will be read soon. `offset` may be out of bounds."""


def minimum(a: Vector, b: Vector) -> Vector:
    """Return the lane-wise minimum. Like `maximum`, this returns `a` where `b` is NaN."""
    return np.where(b < a, b, a)


def maximum(a: Vector, b: Vector) -> Vector:
    return np.where(b > a, b, a)


def select(mask: Vector, a: Vector, b: Vector) -> Vector:
    return np.where(mask, a, b)


def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return a·b + c, fused if the processor has FMA. The caller's error bound must cover both cases."""
    return a * b + c


def sqrt(vector: Vector) -> Vector:
    return np.sqrt(vector)


def round_to_integer(vector: Vector) -> Vector:
    return np.rint(vector)


def round_to_float32(vector: Vector) -> Vector:
    """Round `vector` to float32 precision. The result's type is still float64."""
    return vector.astype(np.float32).astype(np.float64)


def reduce_sum(vector: Vector) -> Any:
    """Sum the lanes in an unspecified order. The caller's error bound must cover every order."""
    return vector.sum()


def reduce_min(vector: Vector) -> Any:
    return vector.min()


def reduce_max(vector: Vector) -> Any:
    return vector.max()


def pack_mask(mask: Vector) -> int:
    """Return an integer whose bit i is lane i of `mask`."""
    return int.from_bytes(np.packbits(mask, bitorder="little"), "little")


def count_trailing_zeros(word: int) -> int:
    return int(word & -word).bit_length() - 1


def count_bits(word: int) -> int:
    return word.bit_count()


def load_panel(array: Array, offset: int) -> Vector:
    return array.flat[offset : offset + PANEL]


def splat_panel(array: Array, offset: int) -> Vector:
    return np.full(PANEL, array.flat[offset])


def add_int16_products(sums: Vector, a: Vector, b: Vector) -> Vector:
    """Add to each lane of `sums` the dot product of the two int16 values in that lane of `a` and `b`."""
    products = a.view(np.int16).astype(np.int32) * b.view(np.int16)
    return sums + products[::2] + products[1::2]


def add_int8_products(sums: Vector, a: Vector, b: Vector) -> Vector:
    """Add to each int16 of `sums`, modulo 2**16, the dot product of the two bytes there in `a` and `b`.

    The bytes are unsigned in `a` and signed in `b`. Their dot product must fit in an int16.
    """
    products = a.view(np.uint8).astype(np.int16) * b.view(np.int8)
    return (sums.view(np.int16) + products[::2] + products[1::2]).view(np.int32)


def add_int16_pairs(sums: Vector, pairs: Vector) -> Vector:
    """Add to each lane of `sums` the two int16 values in that lane of `pairs`."""
    return sums + pairs.view(np.int16)[::2] + pairs.view(np.int16)[1::2]


def to_float32(vector: Vector) -> Vector:
    return vector.astype(np.float32)


def store_packed(array: Array, offset: int, count: int, vectors: tuple[Vector, ...]) -> None:
    """Round 1, 2 or 4 `vectors`, and store `count` int32 words that each pack one lane of all of them."""
    fields = np.rint(np.column_stack(vectors)).astype(np.int32).astype(f"i{4 // len(vectors)}")
    store_partial(array, offset, count, fields.view(np.int32).ravel())


def mask_with_infinity(panel: Vector, bitmask: int) -> Vector:
    """Return `panel` with infinity in each lane whose bit in `bitmask` is clear."""
    return np.where(bitmask >> np.arange(PANEL) & 1, panel, np.inf)
