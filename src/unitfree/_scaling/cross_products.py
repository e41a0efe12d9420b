"""The exact sum of the products of each pair of columns, and the correctly rounded correlations.

Each value is split into a few integer limbs, and a matrix product of the limbs has no rounding error. The
number of limbs in each column is chosen from a sample, and again for the few rows that need more. Rows that
would need too many are summed in Python integers. Proof: proofs_notes/11-mahalanobis.md.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from .._exact.integers import convert_to_integers, split_floats
from .._exact.rounding import round_sqrt
from .._jit import Array
from .._jit.simd import LANES
from .._runtime.memory import check_memory
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .cross_product_kernels import (
    BLOCK_SIZE,
    LIMB_BITS,
    MAX_ROW_COUNT,
    LimbLayout,
    allocate_limb_buffers,
    sum_limb_products,
)

_SAMPLE_SIZE = 128  # rows
_MAX_LIMB_COUNT = 12  # in one column
_MIN_UNIT_EXPONENT = -1000  # of a first limb, so that the reciprocal of its unit is a float
_PRODUCTS_PER_TASK = 2**33  # a fraction of a second, so that Ctrl-C is handled promptly
_BYTES_PER_SUM = 64  # as a Python integer


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """The Gram matrix of a table that has a column of ones in front: the count, Σx and Σxy."""

    sums: Array  # Python integers. Entry (i, j) is in units of 2**(exponents[i] + exponents[j])
    exponents: Array

    def __add__(self, other: CrossProducts) -> CrossProducts:
        exponents = np.minimum(self.exponents, other.exponents)
        return CrossProducts(self._convert_units(exponents) + other._convert_units(exponents), exponents)

    def _convert_units(self, exponents: Array) -> Array:
        shifts = self.exponents - exponents
        return np.asarray(self.sums << np.add.outer(shifts, shifts).astype(object))

    def compute_correlations(self) -> Array:
        """Return the correctly rounded correlation matrix. No column may be constant."""
        totals = self.sums[0, 1:]
        centred = (self.sums[0, 0] * self.sums[1:, 1:] - np.outer(totals, totals)).tolist()
        correlations = np.eye(len(centred))
        for i, row in enumerate(centred):
            correlations[i, :i] = correlations[:i, i] = [
                round_sqrt(value * value, row[i] * centred[j][j]) * (-1 if value < 0 else 1)
                for j, value in enumerate(row[:i])
            ]
        return correlations


def sum_cross_products(rows: Array, magnitudes: Array) -> CrossProducts:
    """Return the sums of `rows`, which is finite and not empty. `magnitudes` bounds each column."""
    unit_exponents = np.maximum(np.frexp(magnitudes)[1].astype(np.int64) - LIMB_BITS + 1, _MIN_UNIT_EXPONENT)
    parts, rows = [], np.require(rows, requirements=["C", "A", "E"])
    for stride in 1 + len(rows) // _SAMPLE_SIZE, 1:
        if len(rows):
            part, rows = _sum_in_limbs(rows, unit_exponents, _count_limbs(rows[::stride], unit_exponents))
            parts.append(part)
    for start, stop in split_range(len(rows), BLOCK_SIZE):
        integers, exponents = convert_to_integers(np.insert(rows[start:stop], 0, 1, axis=1), axis=0)
        parts = [reduce(add, parts, CrossProducts(integers.T @ integers, exponents))]
    return reduce(add, parts)


def _count_limbs(rows: Array, unit_exponents: Array) -> Array:
    """Return each column's number of limbs, for the values of `rows` that need at most _MAX_LIMB_COUNT."""
    limb_counts = np.ones(rows.shape[1], np.int64)
    for start, stop in split_range(len(rows), 16 * BLOCK_SIZE):
        mantissas, exponents = split_floats(rows[start:stop])
        lowest_bits = exponents + np.bitwise_count((mantissas & -mantissas) - 1)
        counts = 1 - (lowest_bits - unit_exponents) // LIMB_BITS
        is_counted = (mantissas != 0) & (counts <= _MAX_LIMB_COUNT)
        limb_counts = np.maximum(limb_counts, (counts * is_counted).max(axis=0))
    return limb_counts


def _sum_in_limbs(rows: Array, unit_exponents: Array, limb_counts: Array) -> tuple[CrossProducts, Array]:
    """Return the sums of the `rows` that fit in `limb_counts` limbs, and the other rows."""
    layout = LimbLayout(np.ldexp(1.0, -unit_exponents), np.append(1, 1 + limb_counts.cumsum()))
    size, skipped_masks = int(layout.offsets[-1]), np.empty(-(-len(rows) // LANES), np.uint8)
    check_memory(size**2 * _BYTES_PER_SUM, "The sums of products of columns", "Use fewer columns.")

    def sum_chunk(span: tuple[int, int]) -> Array:
        limbs, sums = allocate_limb_buffers(size)
        sum_limb_products(rows[span[0] : span[1]], layout, limbs, sums, skipped_masks[span[0] // LANES :])
        return sums[:size, :size]

    thread_count = choose_thread_count(len(rows) * size * (size + 32) / 40)
    chunk_size = min(-(-len(rows) // thread_count), MAX_ROW_COUNT, _PRODUCTS_PER_TASK // size**2)
    chunks = split_range(len(rows), BLOCK_SIZE * (1 + (chunk_size - 1) // BLOCK_SIZE or 1))
    high, low = np.zeros((2, size, size), np.int64)  # the two halves of each total, which cannot overflow
    for start, stop in split_range(len(chunks), 2 * thread_count):
        for sums in map_in_threads(sum_chunk, chunks[start:stop], thread_count):
            high += sums >> 32
            low += sums & (2**32 - 1)
    is_skipped = np.unpackbits(skipped_masks, count=len(rows), bitorder="little").view(bool)
    return _combine_limbs(high, low, layout.offsets, unit_exponents), rows[is_skipped.nonzero()[0]]


def _combine_limbs(high: Array, low: Array, offsets: Array, unit_exponents: Array) -> CrossProducts:
    """Return the columns' sums, from the lower triangle of their limbs' sums, `high`·2**32 + `low`."""
    rows, columns = np.tril_indices(len(high))
    sums = np.empty(high.shape, object)
    totals = (high[rows, columns].astype(object) << 32) + low[rows, columns].astype(object)
    sums[rows, columns] = sums[columns, rows] = totals
    starts = np.append(0, offsets[:-1])
    limb_counts = offsets - starts
    for _ in range(2):  # Horner's rule over the limbs of each row, and then of each column
        combined = sums[starts]
        for limb in range(1, limb_counts.max()):
            has_limb = limb_counts > limb
            combined[has_limb] = (combined[has_limb] << LIMB_BITS) + sums[starts[has_limb] + limb]
        sums = combined.T
    return CrossProducts(sums, np.append(0, unit_exponents) - LIMB_BITS * (limb_counts - 1))
