"""The Mahalanobis metric d² = ‖W·s‖², where s holds the scaled differences and WᵀW inverts the correlations.

W is lower triangular. Its float entries define the metric exactly, so only their use has rounding errors.
Proof: proofs_notes/11-mahalanobis.md.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, Out, inline, mark_jit_struct, unsigned
from .._jit.simd import LANES, load, splat, store

MAX_COLUMN_COUNT = 2048
# A unit conversion moves d² by about 2**-53 times the largest variance inflation factor, which is the
# reciprocal of the fraction of a column's variance that the others leave unexplained. This limit keeps that
# below the relative tie tolerance.
MAX_VARIANCE_INFLATION = 2.0**20
_MIN_PIVOT = 2.0**-60  # replaces a pivot that rounding has left at or below 0
_MIN_RELATIVE_COEFFICIENT = 2.0**-10  # of a column that is named as part of a linear dependence
_UNROLL_FACTOR = 4  # rows of a matrix that share each load of the vector


@mark_jit_struct
class Mahalanobis(NamedTuple):
    """The metric of one fit. Both matrices have zero rows up to a multiple of _UNROLL_FACTOR.

    A distance is no sum over columns, so this has none of the methods of `Metric` that work on one column.
    """

    matrix: Array  # W
    transposed: Array
    column_norms: Array  # c: the Euclidean norm of each column of W
    column_extrema: Array  # [2, column]: the minimum and the maximum of the training rows

    def get_exponent(self) -> int:
        return 2


class DependentColumnsError(ValueError):
    """Its argument lists the indices of columns that are linearly dependent, or nearly so."""


def compute_whitening_matrix(correlations: Array) -> Array:
    """Return W, the inverse of the Cholesky factor of `correlations`, or raise `DependentColumnsError`.

    This is symmetric elimination on [`correlations` | I]. Every operation is elementwise and rounds once, so
    the bits are the same on every machine. BLAS and LAPACK choose their order of summation by the processor.
    """
    column_count = len(correlations)
    augmented, inflations = np.hstack((correlations, np.eye(column_count))), np.zeros(column_count)
    for j in range(column_count):
        window = augmented[j:, j : column_count + j + 1]  # the other columns are eliminated, or still zero
        window[0] /= math.sqrt(max(window[0, 0], _MIN_PIVOT))
        coefficients = abs(augmented[j, column_count:])
        inflations += coefficients * coefficients
        if inflations.max() > MAX_VARIANCE_INFLATION:
            is_involved = coefficients >= _MIN_RELATIVE_COEFFICIENT * coefficients.max()
            raise DependentColumnsError(is_involved.nonzero()[0])
        window[1:] -= np.multiply.outer(window[0, 1 : column_count - j], window[0])
    return augmented[:, column_count:]


def make_mahalanobis(matrix: Array, column_extrema: Array) -> Mahalanobis:
    column_count = len(matrix)
    padded = np.zeros((2, column_count + -column_count % _UNROLL_FACTOR, column_count))
    padded[:, :column_count] = matrix, matrix.T
    return Mahalanobis(padded[0], padded[1], np.sqrt(np.square(matrix).cumsum(axis=0)[-1]), column_extrema)


def bound_condition_number(metric: Mahalanobis) -> float:
    """Return C, such that Σ c·|s| ≤ C·‖W·s‖ for every s. It also bounds the condition number of W."""
    return 1.01 * math.sqrt(len(metric.column_norms) * np.square(metric.column_norms).sum())


def compute_mahalanobis_terms(metric: Mahalanobis, differences: Array) -> Array:
    """Return s·g in each column, where g = WᵀW·s for each row s of `differences`. Overflow gives ∞.

    The terms sum to d², and column order changes them only by rounding. A term can be negative.
    """
    vectors = differences
    for matrix in metric.transposed, metric.matrix:  # not BLAS, whose bits depend on the processor
        vectors = sum(
            map(np.multiply.outer, vectors.T, matrix[: vectors.shape[1]], strict=True),
            np.zeros(differences.shape),
        )
    terms = differences * vectors
    return np.where(np.isfinite(terms), terms, np.inf)


@inline
def multiply_triangular(matrix: Array, is_lower: bool, vectors: Array, out: Out) -> None:
    """Write `matrix`·`vectors` to `out`. Each sum is in column order and unfused, which fixes its bits."""
    column_count = matrix.shape[1]
    for first in range(0, len(matrix), _UNROLL_FACTOR):
        start, stop = (0, min(first + _UNROLL_FACTOR, column_count)) if is_lower else (first, column_count)
        a = b = c = d = splat(0.0)
        for j in range(unsigned(start), unsigned(stop)):
            vector = load(vectors, j * unsigned(LANES))
            a, b = a + vector * matrix[unsigned(first), j], b + vector * matrix[unsigned(first + 1), j]
            c, d = c + vector * matrix[unsigned(first + 2), j], d + vector * matrix[unsigned(first + 3), j]
        for i, total in enumerate((a, b, c, d)):
            store(out, (first + i) * LANES, total)
