"""A PCA basis for the tree. Wide tables are often correlated, which splits along columns cannot exploit.

A row's *coordinates* are its projections on a few axes, followed by the norm of the residual. For any basis,
two rows' coordinates are no farther apart than the rows. Every term is at least 0, so that stays true if the
basis omits columns, as it does with categories and with some columns that have missing cells. A row that
lacks any other cell has NaN coordinates, which bound no distance.
Proofs: proofs_notes/05-filter.md, step 7, and 15-mixed-filters.md, step 5.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, Out, inline, kernel, unsigned
from .._jit.simd import LANES, Vector, load, load_partial, multiply_add, reduce_sum, select, splat, store
from .._metrics.intervals import bound_relative_error
from .._metrics.minkowski import Euclidean
from .._metrics.space import MetricSpace, make_metric_space
from .._runtime.threads import choose_thread_count, map_in_threads, split_range

PCA_DIMENSION = 2 * LANES
_CONTRACTION = 1 - 2.0**-10  # of distances between coordinates; covers the error that grows with the distance
_MIN_COLUMN_COUNT, _MIN_CELL_COUNT = 2 * PCA_DIMENSION, 2**20  # a smaller table is scanned quickly enough
_SAMPLE_SIZE, _ITERATION_COUNT = 256, 3
_MIN_EXPLAINED_VARIANCE = 0.75  # of a held-out sample, for the basis to be worth its cost
_MAX_OMITTED_VARIANCE = 1 / 8  # relative to that of the other columns. With more, splits on them pay
_MAX_INCOMPLETE_FRACTION = 1 / 32  # of the columns, up to which every incomplete column is omitted
_MAX_MISSING_FRACTION = 1 / 32  # of a column's cells, above which it is omitted in any case
_MIN_COMPLETE_FRACTION = 0.75  # of the rows, in the columns that are not omitted
_MAX_MAGNITUDE = 2.0**300
_CELLS_PER_TASK = 2**21
_UNROLL_FACTOR = 4  # rows that share each load of the basis


class PcaBasis(NamedTuple):
    centre: Array
    reciprocals: Array  # of the divisors; 0 for an omitted column
    components: Array  # [column, coordinate], with spectral norm at most 1. The last axis is zero
    omitted_variance: float = 0.0  # relative to that of the other columns


def _find_omitted_columns(rows: Array, sample: Array, space: MetricSpace) -> Array:
    """Return the mask of the columns that the basis omits."""
    is_categorical = np.arange(rows.shape[1]) >= space.numeric_count
    if not space.allow_missing:
        return is_categorical
    is_incomplete = np.isnan(rows.max(axis=0)) & ~is_categorical
    if is_incomplete.mean() > _MAX_INCOMPLETE_FRACTION:
        is_incomplete = np.isnan(sample).mean(axis=0) > _MAX_MISSING_FRACTION
    return np.asarray(is_categorical | is_incomplete)


def fit_pca_basis(rows: Array, row_indices: Array, space: MetricSpace) -> PcaBasis | None:
    """Fit a basis to a sample of `rows[row_indices]` by subspace iteration.

    Return None if the table is small, or if the basis explains too little of a second sample.
    """
    row_count, column_count = len(row_indices), rows.shape[1]
    is_too_short = row_count < 16 * _SAMPLE_SIZE or row_count * column_count < _MIN_CELL_COUNT
    if is_too_short or space.numeric_count < _MIN_COLUMN_COUNT:
        return None
    sample_indices = row_indices[np.linspace(0, row_count - 1, 2 * _SAMPLE_SIZE).astype(np.intp)]
    sample = rows.take(sample_indices, axis=0).astype(np.float64)
    is_omitted = _find_omitted_columns(rows, sample, space)
    sample[:, is_omitted], reciprocals = 0, np.where(is_omitted, 0, space.reciprocals)
    sample = sample[~np.isnan(sample).any(axis=1)]
    if len(sample) < _MIN_COMPLETE_FRACTION * len(sample_indices):
        return None
    with np.errstate(all="ignore"):
        centre = sample.mean(axis=0)
        standardised = (sample - centre) * reciprocals
        variance = np.square(standardised).sum() / len(sample)
        omitted_variance = float(np.square(space.mismatch_reciprocals[is_omitted]).sum() / variance)
    if not omitted_variance <= _MAX_OMITTED_VARIANCE:
        return None
    magnitude = abs(standardised).max()
    if not (1 / _MAX_MAGNITUDE < magnitude < _MAX_MAGNITUDE and abs(centre).max() < _MAX_MAGNITUDE):
        return None
    train, held_out = standardised[::2] / magnitude, standardised[1::2].copy()
    transposed, components = train.T.copy(), train[:: len(train) // PCA_DIMENSION][:PCA_DIMENSION].T.copy()
    for _ in range(_ITERATION_COUNT):
        projections = _multiply_matrices(train, components)
        components = _orthonormalise_vectors(_multiply_matrices(transposed, projections))
    components[:, -1] = 0
    # By Gershgorin's theorem, no eigenvalue of the Gram matrix exceeds its largest absolute row sum.
    gram = _multiply_matrices(components.T.copy(), components)
    components /= math.sqrt(abs(gram).sum(axis=1).max(initial=2.0**-10)) * (1 + 2.0**-20)
    explained = np.square(_multiply_matrices(held_out, components)).sum()
    if not explained >= _MIN_EXPLAINED_VARIANCE * np.square(held_out).sum():
        return None
    return PcaBasis(centre, reciprocals, components, omitted_variance)


def _orthonormalise_vectors(vectors: Array) -> Array:
    """Return a basis of the span of `vectors`, by decreasing singular value. Negligible directions shrink."""
    eigenvalues, eigenvectors = np.linalg.eigh(_multiply_matrices(vectors.T.copy(), vectors))
    singular_values = np.sqrt(np.maximum(eigenvalues, eigenvalues[-1] * 2.0**-44 + 2.0**-900))
    return _multiply_matrices(vectors, np.ascontiguousarray((eigenvectors / singular_values)[:, ::-1]))


def _multiply_matrices(left: Array, right: Array) -> Array:
    """Return `left @ right`, which has PCA_DIMENSION columns. BLAS would leave its threads spinning."""
    column_count, out = left.shape[1], np.empty((len(left), PCA_DIMENSION))
    basis = PcaBasis(np.zeros(column_count), np.ones(column_count), right)
    _project_rows(left, basis, _allocate_scratch(column_count), out, np.empty(len(left)))
    return out


def compute_pca_coordinates(rows: Array, basis: PcaBasis) -> tuple[Array, float]:
    """Return the coordinates of `rows`, and their error bound for any pair that includes one of them."""
    (row_count, column_count), out = rows.shape, np.empty((len(rows), PCA_DIMENSION))
    squared_norms = np.empty(row_count)

    def project_chunk(span: tuple[int, int]) -> None:
        coordinates, squares = out[span[0] : span[1]], squared_norms[span[0] : span[1]]
        _project_rows(rows[span[0] : span[1]], basis, _allocate_scratch(column_count), coordinates, squares)
        with np.errstate(all="ignore"):
            residuals = squares - np.einsum("ij,ij->i", coordinates, coordinates)
            coordinates[:, -1] = np.sqrt(np.maximum(residuals, 0))

    spans = split_range(row_count, 1 + _CELLS_PER_TASK // column_count)
    map_in_threads(project_chunk, spans, choose_thread_count(rows.size / 2))
    # γ, relative to a row's norm. The last coordinate is the square root of a difference of squares.
    relative_error = math.sqrt(6 * bound_relative_error(column_count))
    return out, 2 * relative_error * math.sqrt(np.fmax.reduce(squared_norms, initial=0.0))


def make_pca_space(range_scale: float) -> MetricSpace:
    """Return the space of the coordinates, with its distances multiplied by `range_scale`."""
    divisors, resolutions = np.full(PCA_DIMENSION, 1 / (_CONTRACTION * range_scale)), np.zeros(PCA_DIMENSION)
    mismatch_divisors = np.full(PCA_DIMENSION, np.inf)  # a row with NaN coordinates can be at any distance
    space = make_metric_space(Euclidean(), divisors, resolutions, PCA_DIMENSION, True, mismatch_divisors)
    return space._replace(range_scale=range_scale)


def _allocate_scratch(column_count: int) -> Array:
    return np.empty((_UNROLL_FACTOR, column_count + LANES))


@inline
def _add_multiple(
    sums: tuple[Vector, Vector], factor: float, low: Vector, high: Vector
) -> tuple[Vector, Vector]:
    return multiply_add(low, factor, sums[0]), multiply_add(high, factor, sums[1])


@kernel(estimate_cost=lambda rows, *_: rows.size)
def _project_rows(rows: Array, basis: PcaBasis, scratch: Out, out: Out, squared_norms: Out) -> None:
    """Standardise `rows`, and write their projections on `basis` to `out` and their `squared_norms`."""
    row_count, column_count = rows.shape
    for first in range(0, row_count, _UNROLL_FACTOR):
        for i in range(_UNROLL_FACTOR):
            row, squares = min(first + i, row_count - 1), splat(0.0)
            for j in range(0, column_count, LANES):
                remaining = column_count - j
                x = load_partial(rows, row * column_count + j, remaining)
                centred = x - load_partial(basis.centre, j, remaining)
                reciprocals = load_partial(basis.reciprocals, j, remaining)
                z = select(reciprocals == 0.0, reciprocals, centred * reciprocals)
                store(scratch, i * scratch.shape[1] + j, z)
                squares = multiply_add(z, z, squares)
            squared_norms[row] = reduce_sum(squares)
        a = b = c = d = splat(0.0), splat(0.0)
        for j in range(unsigned(column_count)):
            low = load(basis.components, j * unsigned(PCA_DIMENSION))
            high = load(basis.components, j * unsigned(PCA_DIMENSION) + unsigned(LANES))
            a, b = _add_multiple(a, scratch[0, j], low, high), _add_multiple(b, scratch[1, j], low, high)
            c, d = _add_multiple(c, scratch[2, j], low, high), _add_multiple(d, scratch[3, j], low, high)
        for i, sums in enumerate((a, b, c, d)):
            offset = min(first + i, row_count - 1) * PCA_DIMENSION
            store(out, offset, sums[0])
            store(out, offset + LANES, sums[1])
