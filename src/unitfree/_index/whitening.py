"""Whitened coordinates W·(x − centre)/σ, in which the Mahalanobis distance is Euclidean up to rounding.

The tree and the filters store these in place of the columns. Proof: proofs_notes/11-mahalanobis.md.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._jit import Array, Out, allow_allocation, freeze_arrays, kernel, unsigned
from .._jit.simd import LANES, compute_row_offsets, gather, store
from .._metrics.mahalanobis import Mahalanobis, multiply_triangular
from .._metrics.minkowski import Euclidean
from .._metrics.space import MetricSpace, make_metric_space
from .._runtime.threads import choose_thread_count, map_in_threads, split_range

_MAX_SCALE_EXPONENT = 1000
_PRODUCTS_PER_TASK = 2**28  # a fraction of a second, so that Ctrl-C is handled promptly


class Whitening(NamedTuple):
    """The map from x to `matrix`·((x·`scales` − `centres`)·`reciprocals`)."""

    matrix: Array
    scales: Array  # powers of two near 1/σ, so that centring a training row cannot overflow
    centres: Array
    reciprocals: Array


def make_whitening(metric: Mahalanobis, divisors: Array) -> Whitening:
    scales = np.ldexp(1.0, -np.frexp(divisors)[1].clip(-_MAX_SCALE_EXPONENT, _MAX_SCALE_EXPONENT))
    with np.errstate(under="ignore"):
        centres = (metric.column_extrema * scales).sum(axis=0) / 2
    return Whitening(metric.matrix, scales, centres, 1 / (divisors * scales))


@lru_cache(8)
def get_whitened_space(column_count: int, range_scale: float) -> MetricSpace:
    """Return the space of the coordinates, with its distances multiplied by `range_scale`."""
    divisors, resolutions = np.full(column_count, 1 / range_scale), np.zeros(column_count)
    space = make_metric_space(Euclidean(), divisors, resolutions, column_count, False)
    return freeze_arrays(space._replace(range_scale=range_scale))


def whiten_rows(rows: Array, whitening: Whitening) -> Array:
    """Return the coordinates of `rows` as float64."""
    out, products_per_row = np.empty(rows.shape), rows.shape[1] * (rows.shape[1] + 24)
    thread_count = choose_thread_count(len(rows) * products_per_row / 16)
    chunk_size = 1 + min(len(rows) // thread_count, _PRODUCTS_PER_TASK // products_per_row)
    map_in_threads(
        lambda span: fill_whitened_rows(rows[span[0] : span[1]], whitening, out[span[0] : span[1]]),
        split_range(len(rows), chunk_size),
        thread_count,
    )
    return out


@kernel(estimate_cost=lambda rows, *_: rows.size * (rows.shape[1] + LANES) // (2 * LANES))
@allow_allocation
def fill_whitened_rows(rows: Array, whitening: Whitening, out: Out) -> None:
    """Write the coordinates of `rows` to `out`. One that overflows is NaN, which bounds no distance."""
    row_count, column_count = rows.shape
    standardised, whitened = np.empty((column_count, LANES)), np.empty((len(whitening.matrix), LANES))
    for first in range(0, row_count, LANES):
        row_offsets = compute_row_offsets(first, row_count - first, column_count)
        for j in range(unsigned(column_count)):
            centred = gather(rows, row_offsets, j) * whitening.scales[j] - whitening.centres[j]
            store(standardised, j * unsigned(LANES), centred * whitening.reciprocals[j])
        multiply_triangular(whitening.matrix, True, standardised, whitened)
        for lane in range(unsigned(min(LANES, row_count - first))):
            for j in range(unsigned(column_count)):
                value = whitened[j, lane]
                out[unsigned(first) + lane, j] = value if abs(value) < math.inf else math.nan
