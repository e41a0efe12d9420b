"""Kernels for (x − μ)/σ and its inverse, with the roundings of plain IEEE arithmetic."""

import math

import numpy as np

from .._jit import Array, Out, kernel, simd, unsigned
from .._jit.simd import LANES, load, load_partial, splat, store_partial
from .._jit.widening import widen_vectors

HAS_NAN, HAS_INFINITY = 1, 2  # the flags that `transform_values` returns
ROW_MAJOR = -1  # as `first_column`: the rows of `values` are entire rows of the table
# Calling np.finfo inside the kernel would make loading it from the cache import SciPy.
_MAX_FLOAT32, _MAX_FLOAT64 = (float(np.finfo(dtype).max) for dtype in (np.float32, np.float64))


def tile_parameters(mu: Array, sigma: Array) -> Array:
    """Stack `mu` and `sigma`, extended cyclically so that a vector load can start at any column."""
    return np.array((mu, sigma)).take(np.arange(len(mu) + LANES), axis=1, mode="wrap")


def _transform_wide_vectors(
    values: Array, out: Array, tiled: Array, inverse: bool, first_column: int, start: int, stop: int
) -> int:
    """Interpret `transform_values` with a lane for each value."""
    item_count = stop - start if first_column < 0 else min(stop - start, values.shape[1])
    mu, sigma = tiled[:, :-LANES]
    tiled = widen_vectors(tile_parameters, item_count)(mu, sigma)
    return widen_vectors(transform_values, item_count)(values, out, tiled, inverse, first_column, start, stop)


def _estimate_transform_cost(
    values: Array, out: Array, tiled: Array, inverse: bool, first_column: int, start: int, stop: int
) -> float:
    return (stop - start) * (1 / 200 + (0 if first_column < 0 else 4 / values.shape[1]))


@kernel(estimate_cost=_estimate_transform_cost, substitute=_transform_wide_vectors)
def transform_values(
    values: Array, out: Out, tiled: Array, inverse: bool, first_column: int, start: int, stop: int
) -> int:
    """Fill the flat indices `start:stop` of `out`, and return flags for non-finite inputs and results.

    `tiled` comes from `tile_parameters`. Unless `first_column` is `ROW_MAJOR`, the rows of `values` are
    the table's columns from `first_column` on. An infinite σ gives 0, never −0.
    """
    tiled_length, row_length = tiled.shape[1], values.shape[1]
    column_count = tiled_length - LANES
    column, step = start % column_count, LANES % column_count
    magnitudes, non_nan_lanes = splat(0.0), 2**LANES - 1
    while start < stop:
        row = start // row_length
        segment_stop = stop if first_column < 0 else min(stop, (row + 1) * row_length)
        segment_column = 0 if first_column < 0 else first_column + row
        mu, sigma = splat(tiled[0, segment_column]), splat(tiled[1, segment_column])
        for index in range(start, segment_stop, LANES):
            if first_column < 0:
                mu, sigma = load(tiled, column), load(tiled, tiled_length + column)
                column += step - (column_count if column + step >= column_count else 0)
            x = load_partial(values, index, segment_stop - index)
            if inverse:
                result = x * sigma + mu
            else:
                result = simd.select(sigma == np.inf, abs(x) * 0.0, (x - mu) / sigma)
            magnitudes = simd.maximum(simd.maximum(magnitudes, abs(x)), abs(result))
            non_nan_lanes &= simd.pack_mask(x == x)
            store_partial(out, index, segment_stop - index, result)
        start = segment_stop
    has_infinity = simd.reduce_max(magnitudes) > (_MAX_FLOAT32 if out.itemsize == 4 else _MAX_FLOAT64)
    return (HAS_NAN if non_nan_lanes != 2**LANES - 1 else 0) | (HAS_INFINITY if has_infinity else 0)


@kernel
def scale_sparse_values(values: Array, columns: Array, sigma: Array, inverse: bool, out: Out) -> bool:
    """Divide `values` by `sigma[columns]`, or multiply if `inverse`. Return whether `out` is finite."""
    all_finite = True
    for index in range(len(values)):
        x, scale = np.float64(values[index]), sigma[unsigned(columns[index])]
        out[index] = x * scale if inverse else x / scale
        all_finite &= math.isfinite(out[index])
    return all_finite
