"""Selects the fastest filter that supports a table. Every filter gives the same answers."""

import platform

import numpy as np

from ..._jit import Array
from ..._metrics.minkowski import Euclidean
from ..._metrics.space import MetricSpace, is_complete_euclidean
from ..boxes import BoundingBoxes
from ..pca import PcaBasis
from .base import LeafFilter
from .float32_filter import allocate_float32_filter
from .int8_filter import allocate_int8_filter
from .int16_filter import allocate_int16_filter

# With fewer columns, scoring is not the main cost. With more, int8 codes give too many hits.
_INT8_COLUMN_COUNTS = range(32, 2049)
_MIN_MIXED_INT8_COLUMNS = 16  # with categories or missing cells, the alternative is the slower float32 filter
_HAS_INT8_PRODUCTS = platform.machine().lower() in ("x86_64", "amd64")
# Roughly how many times as often a point with 0, 1, 2 or more missing cells is a hit of the int8 filter.
_HIT_FACTORS, _MAX_HIT_FACTOR = np.array([1, 8, 64, 512]), 16
_SAMPLE_SIZE = 512
_MAX_OMITTED_VARIANCE = 1 / 32  # relative to that of the columns in the PCA basis
_MAX_RELATIVE_RESIDUAL = 1 / 8  # of a leaf's diagonal
_MIN_LEAF_FRACTION = 0.9


def allocate_column_filter(rows: Array, points: Array, node_count: int, space: MetricSpace) -> LeafFilter:
    """Return an uninitialised filter for the columns of `points`, which will be taken from `rows`."""
    if _should_use_int8_filter(rows, space):
        return allocate_int8_filter(points, node_count, space)
    if is_complete_euclidean(space):
        return allocate_int16_filter(points, node_count)
    return allocate_float32_filter(points, node_count)


def _should_use_int8_filter(rows: Array, space: MetricSpace) -> bool:
    min_count = _INT8_COLUMN_COUNTS.start if is_complete_euclidean(space) else _MIN_MIXED_INT8_COLUMNS
    is_in_range = min_count <= space.numeric_count and rows.shape[1] < _INT8_COLUMN_COUNTS.stop
    if not (_HAS_INT8_PRODUCTS and is_in_range and isinstance(space.metric, Euclidean)):
        return False
    if not space.allow_missing:
        return True
    sample = rows[:: 1 + len(rows) // _SAMPLE_SIZE, : space.numeric_count]
    missing_counts = np.isnan(sample).sum(axis=1).clip(max=len(_HIT_FACTORS) - 1)
    return bool(_HIT_FACTORS[missing_counts].mean() <= _MAX_HIT_FACTOR)


def should_use_pca_filter(basis: PcaBasis, pca_boxes: BoundingBoxes, leaves: Array) -> bool:
    """Return whether the coordinates omit little, and leave a small residual in most of `leaves`."""
    if basis.omitted_variance > _MAX_OMITTED_VARIANCE:
        return False
    minima, maxima = pca_boxes.minima[leaves], pca_boxes.maxima[leaves]
    diagonals = np.hypot.reduce(maxima - minima, axis=1)
    has_small_residual = minima[:, -1] + maxima[:, -1] <= 2 * _MAX_RELATIVE_RESIDUAL * diagonals
    return bool(np.mean(has_small_residual) >= _MIN_LEAF_FRACTION)
