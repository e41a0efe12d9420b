"""The reference's results for whole tables, computed quickly.

`reduce` and `nearest` have the signatures that `check` takes. Floating point decides a comparison only where
proofs_notes/04-error-bounds.md proves that it is safe. The reference resolves the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, product
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from unitfree import reference

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

_BLOCK_PAIRS = 2**15  # (query, row) pairs per block, so that the temporary arrays stay in the cache
_MAX_SAFE_EXPONENT = 200


def find_varying_columns(train: FloatArray) -> NDArray[np.bool_]:
    """Return a mask of the columns of `train` that are not constant."""
    minima, maxima = train.min(axis=0), train.max(axis=0)
    with np.errstate(over="ignore"):
        is_varying: NDArray[np.bool_] = maxima - minima > 2.0**-40 * np.maximum(-minima, maxima)
    for j in np.flatnonzero(~is_varying):
        is_varying[j] = not reference.is_constant([float(minima[j]), float(maxima[j])])
    return is_varying


def select_columns(array: FloatArray, is_selected: NDArray[np.bool_]) -> FloatArray:
    """Return the selected columns of `array` in float64, without a copy if that changes nothing."""
    return np.asarray(array if is_selected.all() else array[:, is_selected], dtype=np.float64)


@dataclass(frozen=True)
class _TableKey:
    """A cache key that is hashed by its shape, because comparing `buffer` is faster than hashing it."""

    shape: tuple[int, ...]
    buffer: bytes = field(hash=False)


def compute_moments(train: FloatArray, ddof: int = 0) -> tuple[FloatArray, FloatArray]:
    """Return the correctly rounded μ and σ of each column. Raise `ValueError` if σ is not representable."""
    columns = np.ascontiguousarray(train.T, dtype=np.float64)
    pairs = _compute_moments_cached(_TableKey(columns.shape, columns.tobytes()), ddof)
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def _compute_exact_sums(columns: FloatArray) -> Iterator[tuple[int, int, int]]:
    """Return (Σn, Σn², e) for each row of `columns`, whose values are n·2**e with integers n.

    Each value is split into integer limbs that are short enough for the float sums of their products to be
    exact. A limb holds the leading bits of what remains, so a wide range of exponents costs no empty limbs.
    """
    limb_bits = (53 - columns.shape[1].bit_length()) // 2
    remainders, exponents = columns.copy(), []
    limbs: list[FloatArray] = []
    while (maxima := np.maximum(remainders.max(axis=1), -remainders.min(axis=1))).any() or not limbs:
        exponents.append(np.maximum(np.frexp(maxima)[1] - limb_bits, -1074))
        units = np.ldexp(1.0, exponents[-1])[:, None]
        with np.errstate(under="ignore"):
            limb = remainders / units
        limbs.append(np.trunc(limb, out=limb))
        remainders -= limb * units
    min_exponents = np.min(exponents, axis=0)
    shifts = (exponents - min_exponents).astype(object)
    sums = np.array([limb.sum(axis=1) for limb in limbs], np.int64).astype(object) << shifts
    first, second = np.array([(i, j) for i in range(len(limbs)) for j in range(i + 1)]).T
    products = [np.einsum("ij,ij->i", limbs[i], limbs[j]) for i, j in zip(first, second, strict=True)]
    product_shifts = shifts[first] + shifts[second] + (first != second)[:, None]
    square_sums = np.array(products, np.int64).astype(object) << product_shifts
    return zip(sums.sum(axis=0), square_sums.sum(axis=0), min_exponents.tolist(), strict=True)


@lru_cache(maxsize=4)  # Every error bound on a table needs its moments.
def _compute_moments_cached(key: _TableKey, ddof: int) -> FloatArray:
    columns = np.frombuffer(key.buffer).reshape(key.shape)
    if not np.isfinite(columns).all():
        raise ValueError("train must be finite, got NaN or infinity.")
    row_count = columns.shape[1]
    block_size = max(1, _BLOCK_PAIRS // row_count)
    blocks = (columns[start : start + block_size] for start in range(0, len(columns), block_size))
    pairs = []
    for total, square_sum, exponent in chain.from_iterable(map(_compute_exact_sums, blocks)):
        numerator = row_count * square_sum - total * total
        try:
            sigma = _round_square_root(numerator, row_count * (row_count - ddof), exponent)
        except OverflowError:
            raise ValueError("σ overflows") from None
        if sigma == 0:
            raise ValueError("σ rounds to zero")
        pairs.append((_round_quotient(total, row_count, exponent), sigma))
    return np.array(pairs).reshape(-1, 2)


def _round_quotient(numerator: int, denominator: int, exponent: int) -> float:
    """Round `numerator`/`denominator`·2**`exponent` correctly, as Python's integer true division does."""
    return (numerator << max(exponent, 0)) / (denominator << max(-exponent, 0))


def _round_square_root(numerator: int, denominator: int, exponent: int) -> float:
    """Round √(`numerator`/`denominator`)·2**`exponent` correctly, via round-to-odd at 64 bits or more."""
    guard_bits = 64 + denominator.bit_length()
    root = isqrt((numerator << 2 * guard_bits) // denominator)
    if root * root * denominator != numerator << 2 * guard_bits:
        root |= 1
    return _round_quotient(root, 1, exponent - guard_bits)


def reduce(train: FloatArray, ddof: int = 0) -> Callable[[FloatArray], FloatArray]:
    """Fit on `train`, and return the transform, which drops the constant columns."""
    is_varying = find_varying_columns(train)
    mu, sigma = compute_moments(select_columns(train, is_varying), ddof)

    def transform(points: FloatArray) -> FloatArray:
        points = select_columns(points, is_varying)
        with np.errstate(over="ignore", under="ignore"):
            standardised: FloatArray = (points - mu) / sigma
        try:
            for i, j in np.argwhere(np.isinf(standardised)):
                standardised[i, j] = reference.transform(float(points[i, j]), float(mu[j]), float(sigma[j]))
        except OverflowError:
            raise ValueError("a standardised value overflows") from None
        return standardised

    return transform


def compute_distances(train: FloatArray, queries: FloatArray, ddof: int = 0) -> FloatArray:
    """Return the distance from each query to each row, within `bounds.distance_error` on moderate data."""
    return np.sqrt(_compute_squared_distances(train, queries, compute_moments(train, ddof)[1]))


def _compute_squared_distances(train: FloatArray, queries: FloatArray, sigma: FloatArray) -> FloatArray:
    squares = np.zeros((len(queries), len(train)))
    columns = np.ascontiguousarray(train.T)
    block_size = max(1, _BLOCK_PAIRS // len(train))
    for query_start, row_start in product(
        range(0, len(queries), block_size), range(0, len(train), _BLOCK_PAIRS)
    ):
        query_block = slice(query_start, query_start + block_size)
        row_block = slice(row_start, row_start + _BLOCK_PAIRS)
        sums = squares[query_block, row_block]
        for query_values, column, divisor in zip(
            queries[query_block].T, columns[:, row_block], sigma, strict=True
        ):
            differences = query_values[:, None] - column
            differences /= divisor
            differences *= differences
            sums += differences
    return squares


def is_in_safe_range(points: FloatArray, sigma: FloatArray) -> bool:
    """Return whether all `points` are 0 or within about 2**±200·`sigma`, so that squares stay normal."""
    magnitudes = np.abs(points)
    extrema = magnitudes.max(axis=0, initial=0), magnitudes.min(axis=0, initial=np.inf, where=points != 0)
    exponent_differences = np.frexp(extrema)[1] - np.frexp(sigma)[1]
    return bool(((np.abs(exponent_differences) <= _MAX_SAFE_EXPONENT) | (extrema[0] == 0)).all())


def nearest(train: FloatArray, queries: FloatArray, k: int, ddof: int = 0) -> list[list[int]]:
    """Return the `k` neighbours of each query by the neighbour rule, ignoring the constant columns."""
    is_varying = find_varying_columns(train)
    train, queries = (select_columns(array, is_varying) for array in (train, queries))
    sigma = compute_moments(train, ddof)[1]
    if not (is_in_safe_range(train, sigma) and is_in_safe_range(queries, sigma)):
        return [_resolve_exactly(train, np.arange(len(train)), query, sigma, k) for query in queries]
    # Dividing a column by the power of two in its σ changes no interval, and keeps differences finite.
    sigma, exponents = np.frexp(sigma)
    train, queries = np.ldexp(train, -exponents), np.ldexp(queries, -exponents)
    squares = _compute_squared_distances(train, queries, sigma)
    is_candidate = squares <= _compute_candidate_thresholds(squares, queries / sigma, k)[:, None]
    indices = np.empty((len(queries), k), dtype=np.intp)
    candidate_counts = is_candidate.sum(axis=1)
    error_bound = (len(sigma) + 16) * 2.0**-51
    # Bucket the queries by log₂ of the candidate count, so that one with many ties does not slow the others.
    bucket_keys = np.frexp(candidate_counts)[1]
    for key in np.unique(bucket_keys):
        bucket = np.flatnonzero(bucket_keys == key)
        max_count = candidate_counts[bucket].max()
        candidates = np.argsort(~is_candidate[bucket], axis=1, kind="stable")[:, :max_count]
        centres = np.take_along_axis(squares[bucket], candidates, axis=1)
        tolerances = compute_tie_tolerances(train, candidates, queries[bucket], sigma, centres)
        positions, is_resolved = _rank_intervals(centres - tolerances, centres + tolerances, k, error_bound)
        indices[bucket] = np.take_along_axis(candidates, positions, axis=1)
        for i in bucket[~is_resolved]:
            indices[i] = _resolve_exactly(train, np.flatnonzero(is_candidate[i]), queries[i], sigma, k)
    result: list[list[int]] = indices.tolist()
    return result


def _compute_candidate_thresholds(squares: FloatArray, scaled_queries: FloatArray, k: int) -> FloatArray:
    """Return for each query a squared distance beyond which no row can be one of its `k` neighbours."""
    kth_squares = squares.min(axis=1) if k == 1 else np.partition(squares, k - 1, axis=1)[:, k - 1]
    input_errors = 2 * reference.FLOAT64_RESOLUTION * np.linalg.norm(scaled_queries, axis=1)
    capped = np.minimum(float(reference.INPUT_ERROR_CAP) * kth_squares, input_errors * np.sqrt(kth_squares))
    return np.asarray(kth_squares * (1 + 8 * float(reference.RELATIVE_TOLERANCE)) + 4 * capped)


def compute_tie_tolerances(
    train: FloatArray,
    candidates: IndexArray,
    queries: FloatArray,
    sigma: FloatArray,
    squared_distances: FloatArray,
    resolution: float = reference.FLOAT64_RESOLUTION,
) -> FloatArray:
    """Return w for each of `queries` and its `candidates`, which are indices into `train`."""
    input_errors = np.zeros_like(squared_distances)
    for query_values, column, divisor in zip(queries.T[:, :, None], train.T, sigma, strict=True):
        row_values = column[candidates]
        magnitudes = np.abs(query_values) + np.abs(row_values)
        input_errors += np.abs(query_values - row_values) * magnitudes / divisor**2
    cap = float(reference.INPUT_ERROR_CAP) * squared_distances
    capped = np.minimum(cap, resolution * input_errors)
    return float(reference.RELATIVE_TOLERANCE) * squared_distances + capped


def _rank_intervals(
    lower_bounds: FloatArray, upper_bounds: FloatArray, k: int, relative_error: float
) -> tuple[IndexArray, NDArray[np.bool_]]:
    """Return the positions of the first `k` intervals by the neighbour rule, and a mask of resolved queries.

    A query is resolved if no `relative_error` in the bounds can change its result. It modifies the bounds.
    """
    row_offsets = np.arange(len(lower_bounds)) * lower_bounds.shape[1]
    positions = np.empty((k, len(lower_bounds)), dtype=np.intp)
    min_uppers, deflated_lowers = np.empty(positions.shape), lower_bounds / (1 + relative_error)
    for rank in range(k):
        min_upper = np.minimum.reduce(upper_bounds, axis=1, out=min_uppers[rank])
        selected = (deflated_lowers <= min_upper[:, None]).argmax(axis=1, out=positions[rank]) + row_offsets
        deflated_lowers.put(selected, np.inf)
        upper_bounds.put(selected, np.inf)
    selected_lowers = np.take_along_axis(lower_bounds, positions.T, axis=1)
    return positions.T, (selected_lowers <= min_uppers.T * (1 - relative_error)).all(axis=1)


def _resolve_exactly(
    train: FloatArray, candidates: IndexArray, query: FloatArray, sigma: FloatArray, k: int
) -> list[int]:
    intervals = reference.intervals(train[candidates].tolist(), query.tolist(), sigma.tolist())
    return [int(candidates[position]) for position in reference.nearest(intervals, k)]
