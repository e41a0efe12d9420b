"""The tolerances of the suite. Each is proved in proofs_notes/04-error-bounds.md.

The bounds are absolute unless stated otherwise, and assume that nothing overflows or underflows.
"Exact" means real arithmetic with the exact mean and σ of the training rows.
"""

from typing import NamedTuple

import numpy as np

from .._docstrings import DocstringSections
from . import oracle
from .oracle import FloatArray, IndexArray

ROUNDOFF = 2.0**-53
# Covers the terms of second order in ROUNDOFF, and the rounding in evaluating a bound.
_MARGIN = 1 + 2.0**-20
_SECTIONS = DocstringSections(
    train="""\
train : ndarray of shape (row_count, column_count)
    The float64 training rows, without constant columns.""",
    points="""\
points : ndarray of shape (point_count, column_count)
    The points to standardise.""",
    queries="""\
queries : ndarray of shape (query_count, column_count)
    The query points.""",
    conversion="""\
factors : ndarray of shape (column_count,)
    The non-zero factor of each column.
shifts : float or ndarray of shape (column_count,), default 0.0
    The offset that is added after the multiplication.""",
    ddof="""\
ddof : {0, 1}, default 0
    The variance has the divisor n − `ddof`.""",
    precision="""\
precision : {"float64", "float32"}, default "float64"
    The arithmetic of the code under test.""",
    pair_options="""\
distances : ndarray of shape (query_count, row_count), optional
    The standardised Euclidean distances, if they are already computed.
row_indices : ndarray of int, optional
    The training rows that the columns of `distances` and of the result stand for. The default is all.""",
)


class Arithmetic(NamedTuple):
    """The constants of the error analysis for one floating-point format. `PRECISIONS` holds the instances.

    Attributes
    ----------
    roundoff : float
        The unit roundoff.
    margin : float
        The factor that covers higher-order terms, and the rounding in evaluating a bound.
    max_terms : int
        The longest sum for which `margin` covers the higher-order terms.
    max_sigma_error : float
        The largest relative error of σ for which `sound` is proved.

    Examples
    --------
    >>> from unitfree.testing import bounds
    >>> bounds.PRECISIONS["float32"].roundoff == 2**-24
    True
    """

    roundoff: float
    margin: float
    max_terms: int
    max_sigma_error: float


PRECISIONS = {
    "float64": Arithmetic(ROUNDOFF, _MARGIN, 2**26, 1 / 4),
    "float32": Arithmetic(2.0**-24, 1 + 2.0**-4, 100_000, 1 / 8),
}


class Accuracy(NamedTuple):
    """Error bounds of a fit.

    Attributes
    ----------
    mu : ndarray of shape (column_count,)
        The bound on the absolute error of μ, in the column's unit.
    sigma : ndarray of shape (column_count,)
        The bound on the relative error of σ.

    Examples
    --------
    >>> import numpy as np
    >>> from unitfree.testing import bounds
    >>> accuracy = bounds.correctly_rounded(np.array([[1.0], [3.0]]))
    >>> accuracy.mu / bounds.ROUNDOFF, accuracy.sigma / bounds.ROUNDOFF
    (array([2.]), array([1.]))
    """

    mu: FloatArray
    sigma: FloatArray


@_SECTIONS.expand_docstrings
def correctly_rounded(train: FloatArray) -> Accuracy:
    """Bound the errors of a correctly rounded μ and σ.

    Parameters
    ----------
    $train

    Returns
    -------
    Accuracy
        The error bounds of μ and σ in each column.

    Raises
    ------
    ValueError
        If a σ of `train` overflows or rounds to zero.
    """
    return Accuracy(ROUNDOFF * np.abs(oracle.compute_moments(train)[0]), np.full(train.shape[1], ROUNDOFF))


@_SECTIONS.expand_docstrings
def sound(train: FloatArray, precision: str = "float64") -> Accuracy:
    """Bound the errors of μ and σ from Welford's update, or from two passes in any order of summation.

    Parameters
    ----------
    $train
    $precision

    Returns
    -------
    Accuracy
        The error bounds of μ and σ in each column.

    Raises
    ------
    ValueError
        If the bounds do not hold: `train` is too large for `precision`, or a column's σ is too small
        relative to its magnitude.
    """
    roundoff, margin, max_terms, max_sigma_error = PRECISIONS[precision]
    if max(train.shape) > max_terms:
        raise ValueError(
            f"train must have at most {max_terms} rows and columns for precision={precision!r}, "
            f"got shape {train.shape}."
        )
    mu = margin * (len(train) + 4) * roundoff * np.abs(train).max(axis=0)
    sigma = 2 * mu / oracle.compute_moments(train)[1]
    if (sigma > max_sigma_error).any():
        raise ValueError(
            f"train columns {np.flatnonzero(sigma > max_sigma_error).tolist()} have too small a σ relative "
            f"to their magnitude, so no {precision} bound holds. "
            "Subtract an offset, or use correctly_rounded."
        )
    return Accuracy(mu, sigma)


@_SECTIONS.expand_docstrings
def transform_error(
    train: FloatArray, points: FloatArray, accuracy: Accuracy, ddof: int = 0, precision: str = "float64"
) -> FloatArray:
    """Bound the error of each standardised coordinate of `points`.

    Parameters
    ----------
    $train
    $points
    accuracy : Accuracy
        The error bounds of the fit, from `correctly_rounded` or `sound`.
    $ddof
    $precision

    Returns
    -------
    ndarray of shape (point_count, column_count)
        The bound on the absolute error of each coordinate.

    Raises
    ------
    ValueError
        If a σ of `train` overflows or rounds to zero.
    """
    arithmetic = PRECISIONS[precision]
    mu, sigma = oracle.compute_moments(train, ddof)
    deviations = np.abs(points - mu) + ROUNDOFF * np.abs(mu)
    error = accuracy.mu + deviations * (accuracy.sigma + 3 * arithmetic.roundoff)
    return np.asarray(arithmetic.margin * error / (sigma * (1 - accuracy.sigma)))


@_SECTIONS.expand_docstrings
def round_trip_error(points: FloatArray, mu: FloatArray) -> FloatArray:
    """Bound |inverse_transform(transform(x)) − x| for each value x of `points`, for any σ.

    Parameters
    ----------
    $points
    mu : ndarray of shape (column_count,)
        The fitted mean of each column.

    Returns
    -------
    ndarray of shape (point_count, column_count)
        The bound on the absolute error of each value.
    """
    return np.asarray(_MARGIN * ROUNDOFF * (3 * np.abs(points - mu) + np.abs(points)))


@_SECTIONS.expand_docstrings
def distance_error(columns: int, precision: str = "float64") -> float:
    """Bound the relative error of a distance that is computed by subtracting and then dividing by σ.

    Parameters
    ----------
    columns : int
        The number of columns.
    $precision

    Returns
    -------
    float
        The bound on the relative error.
    """
    return (columns + 4) * PRECISIONS[precision].roundoff


@_SECTIONS.expand_docstrings
def sound_distance_error(
    train: FloatArray,
    queries: FloatArray,
    ddof: int = 0,
    precision: str = "float64",
    *,
    distances: FloatArray | None = None,
    row_indices: IndexArray | None = None,
) -> FloatArray:
    """Bound the error of each distance after a `sound` fit, even if it is computed from rounded z-scores.

    Parameters
    ----------
    $train
    $queries
    $ddof
    $precision
    $pair_options

    Returns
    -------
    ndarray of shape (query_count, row_count)
        The bound on the absolute error of each distance.

    Raises
    ------
    ValueError
        If the bounds do not hold: `train` is too large for `precision`, or a column's σ is too small
        relative to its magnitude.
    """
    arithmetic, accuracy = PRECISIONS[precision], sound(train, precision)
    mu, sigma = oracle.compute_moments(train, ddof)
    row_indices, distances = _select_pairs(train, queries, ddof, row_indices, distances)
    sigma_error = accuracy.sigma.max(initial=0)
    relative_error = sigma_error + distance_error(train.shape[1], precision)
    query_magnitudes = (np.abs(queries - mu) + 4 * accuracy.mu) / sigma
    norms = _compute_pairwise_sum_norms(query_magnitudes, np.abs(train[row_indices] - mu) / sigma)
    error = relative_error * distances + 3 * arithmetic.roundoff * norms
    return np.asarray(error * (arithmetic.margin / (1 - sigma_error)))


@_SECTIONS.expand_docstrings
def tie_width(
    train: FloatArray,
    queries: FloatArray,
    ddof: int = 0,
    precision: str = "float64",
    *,
    distances: FloatArray | None = None,
    row_indices: IndexArray | None = None,
) -> FloatArray:
    """Express the tie tolerance w of the neighbour rule as a distance.

    Parameters
    ----------
    $train
    $queries
    $ddof
    $precision
    $pair_options

    Returns
    -------
    ndarray of shape (query_count, row_count)
        The bound on |√(d² ± w) − d| for each pair.

    Raises
    ------
    ValueError
        If a σ of `train` overflows or rounds to zero.
    """
    sigma = oracle.compute_moments(train, ddof)[1]
    row_indices, distances = _select_pairs(train, queries, ddof, row_indices, distances)
    resolution = 4 * PRECISIONS[precision].roundoff
    squares = distances**2
    tolerances = oracle.compute_tie_tolerances(train, row_indices, queries, sigma, squares, resolution)
    # This is d − √(d² − w), the larger of the two changes, in a form that does not cancel.
    denominators = distances + np.sqrt(squares - tolerances)
    return np.asarray(_MARGIN * tolerances / np.where(denominators > 0, denominators, 1))


@_SECTIONS.expand_docstrings
def conversion_error(
    values: FloatArray, factors: FloatArray, shifts: FloatArray | float = 0.0, precision: str = "float64"
) -> FloatArray:
    """Bound the rounding error of `values * factors + shifts`, in the original units.

    Parameters
    ----------
    values : ndarray of shape (row_count, column_count)
        The values in their original units.
    $conversion
    $precision

    Returns
    -------
    ndarray of shape (row_count, column_count)
        The bound on the absolute error of each value.
    """
    arithmetic = PRECISIONS[precision]
    addition = np.where(shifts == 0, 0, np.abs(values + shifts / factors))
    return np.asarray(arithmetic.margin * arithmetic.roundoff * (np.abs(values) + addition))


@_SECTIONS.expand_docstrings
def converted_transform_error(
    train: FloatArray,
    points: FloatArray,
    factors: FloatArray,
    shifts: FloatArray | float = 0.0,
    ddof: int = 0,
    precision: str = "float64",
) -> FloatArray:
    """Bound the change in each exact z-score after a rounded unit conversion and a new fit.

    Parameters
    ----------
    $train
    $points
    $conversion
    $ddof
    $precision

    Returns
    -------
    ndarray of shape (point_count, column_count)
        The bound on the absolute change of each coordinate.

    Raises
    ------
    ValueError
        If the rounding errors of the conversion reach half of a column's σ.
    """
    train_errors = conversion_error(train, factors, shifts, precision)
    difference_errors = train_errors.max(axis=0) + conversion_error(points, factors, shifts, precision)
    accuracy = Accuracy(difference_errors, _bound_sigma_perturbation(train, train_errors))
    return transform_error(train, points, accuracy, ddof)


@_SECTIONS.expand_docstrings
def converted_distance_error(
    train: FloatArray,
    queries: FloatArray,
    factors: FloatArray,
    shifts: FloatArray | float = 0.0,
    ddof: int = 0,
    precision: str = "float64",
) -> FloatArray:
    """Bound the change in each exact distance after a rounded unit conversion and a new fit.

    Parameters
    ----------
    $train
    $queries
    $conversion
    $ddof
    $precision

    Returns
    -------
    ndarray of shape (query_count, row_count)
        The bound on the absolute change of each distance.

    Raises
    ------
    ValueError
        If the rounding errors of the conversion reach half of a column's σ.
    """
    train_errors = conversion_error(train, factors, shifts, precision)
    query_errors = conversion_error(queries, factors, shifts, precision)
    sigma_error = _bound_sigma_perturbation(train, train_errors).max()
    sigma = oracle.compute_moments(train, ddof)[1]
    input_errors = _compute_pairwise_sum_norms(query_errors / sigma, train_errors / sigma)
    error = sigma_error * oracle.compute_distances(train, queries, ddof) + input_errors
    return np.asarray(_MARGIN * error / (1 - sigma_error))


def _select_pairs(
    train: FloatArray,
    queries: FloatArray,
    ddof: int,
    row_indices: IndexArray | None,
    distances: FloatArray | None,
) -> tuple[IndexArray, FloatArray]:
    """Return `row_indices` and `distances`, with the default in place of None."""
    row_indices = np.arange(len(train)) if row_indices is None else row_indices
    if distances is None:
        distances = oracle.compute_distances(train, queries, ddof)[:, row_indices]
    return row_indices, distances


def _bound_sigma_perturbation(train: FloatArray, train_errors: FloatArray) -> FloatArray:
    """Bound the relative change of σ. As a seminorm, σ changes by at most the largest of `train_errors`."""
    sigma_error: FloatArray = _MARGIN * train_errors.max(axis=0) / oracle.compute_moments(train)[1]
    if (sigma_error >= 1 / 2).any():
        raise ValueError(
            "The conversion can change σ by half or more in train columns "
            f"{np.flatnonzero(sigma_error >= 1 / 2).tolist()}, so no bound holds. "
            "Pass smaller shifts, or subtract each column's offset first."
        )
    return sigma_error


def _compute_pairwise_sum_norms(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return ‖a + b‖ for all rows a of `first` and b of `second`. Entries are >= 0, so nothing cancels."""
    squares = np.einsum("ij,jk->ik", 2 * first, np.ascontiguousarray(second.T))
    squares += (first**2).sum(axis=1)[:, None]
    squares += (second**2).sum(axis=1)
    return np.asarray(np.sqrt(squares))
