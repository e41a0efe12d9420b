"""Print the worst error on random tables as a fraction of each proved bound. Exit with 1 above 100%.

python benchmarks/bound_shares.py [TABLE_COUNT]
"""

import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unitfree import Neighbours, reference
from unitfree._index.filters import int16_filter
from unitfree._metrics.intervals import compute_intervals, make_pairs
from unitfree._neighbours import get_backend
from unitfree.testing import bounds

Floats = NDArray[np.float64]
BoundedErrors = Iterator[tuple[str, Any, Any]]  # a bound's name, the errors, and the bound's values
to_fractions = np.vectorize(Fraction, otypes=[object])


def approximate_sqrt(square: Fraction) -> Fraction:
    """Take one Newton step from the nearest float, for a relative error of about 2⁻¹⁰⁶."""
    estimate = Fraction(reference.rounded_root(square))
    return (estimate + square / estimate) / 2 if square else estimate


def compute_exact_values(train: Floats, query: Floats) -> tuple[Any, Any]:
    """Return the exact z-scores of `query`, and its exact distance to each row of `train`."""
    rows, sqrt = to_fractions(train), np.vectorize(approximate_sqrt, otypes=[object])
    mu = rows.sum(axis=0) / len(rows)
    sigma = sqrt(((rows - mu) ** 2).sum(axis=0) / len(rows))
    return (to_fractions(query) - mu) / sigma, sqrt((((to_fractions(query) - rows) / sigma) ** 2).sum(axis=1))


def iter_value_errors(train: Floats, query: Floats, factors: Floats) -> BoundedErrors:
    index, (z, distances) = Neighbours.fit(train), compute_exact_values(train, query)
    scaler, found = index.scaler, index.nearest(query, len(train))
    bound = bounds.transform_error(train, query, bounds.correctly_rounded(train))
    yield "transform", to_fractions(scaler.transform(query)) - z, bound
    round_trip = scaler.inverse_transform(scaler.transform(query))
    yield (
        "round trip",
        to_fractions(round_trip) - to_fractions(query),
        bounds.round_trip_error(query, scaler.mu),
    )
    expected = distances[found.indices]
    yield "distance", to_fractions(found.distances) - expected, bounds.distance_error(len(query)) * expected
    distance_changes = compute_exact_values(train * factors, query * factors)[1] - distances
    yield (
        "distance after a change of unit",
        distance_changes,
        bounds.converted_distance_error(train, query[None], factors),
    )


def export_again(values: Floats, factors: Floats) -> Floats:
    """Return the export, in another unit, of exact values that lie almost half a float from `values`."""
    signs = np.where(values.view(np.int64) & 2, 1, -1)  # equal floats get equal exact values
    offsets = to_fractions(np.where(values == 0, 0, signs * 0.499 * np.spacing(values)))
    return np.asarray((to_fractions(values) + offsets) * to_fractions(factors), float)


def iter_interval_errors(train: Floats, query: Floats, factors: Floats) -> BoundedErrors:
    new_train, new_query = export_again(train, factors), export_again(query, factors)
    before, after = Neighbours.fit(train), Neighbours.fit(new_train)
    row_indices = np.arange(len(train))
    search_tolerance = get_backend(before).config.get_tolerance(before.scaler.resolution, True, False)
    intervals = compute_intervals(
        train,
        query[None],
        make_pairs(0 * row_indices, row_indices),
        search_tolerance.space,
        search_tolerance.perturbation,
    )
    endpoints = to_fractions(np.column_stack([intervals.lower_bounds, intervals.upper_bounds]))

    def compute_errors(index: Neighbours, rows: Floats, point: Floats) -> Any:
        expected = reference.intervals(rows, point, index.scaler.sigma)
        return endpoints - np.array(list(expected.values()))

    yield "interval endpoint", compute_errors(before, train, query), intervals.rounding_errors[:, None]
    if search_tolerance.certifies:  # Otherwise no perturbation bound is claimed, and no list is stable.
        yield (
            "stability margin",
            compute_errors(after, new_train, new_query),
            intervals.stability_margins[:, None],
        )
        weights = (
            to_fractions(before.scaler.sigma) * to_fractions(factors) / to_fractions(after.scaler.sigma)
        ) ** 2
        yield "scale perturbation", weights - 1, search_tolerance.perturbation.scale_perturbations


def iter_quantisation_errors(train: Floats) -> BoundedErrors:
    """Yield the errors in the dot products between the int16 codes of a one-leaf tree."""
    backend: Any = get_backend(Neighbours.fit(train))
    column_count = train.shape[1]
    leaf_filter: Any = backend.index.filter
    codes = (
        leaf_filter.panels.transpose(0, 2, 1).reshape(-1, leaf_filter.panels.shape[1]).copy().view(np.int16)
    )
    codes = codes[: len(train), :column_count].astype(np.int64)
    offsets = (backend.index.points - leaf_filter.normalisation.centres[0]) / backend.config.space.divisors
    unrounded = (
        offsets
        * int16_filter.CODE_NORM
        / (leaf_filter.point_norms[: len(train), None] * leaf_filter.normalisation.scales[:1])
    )
    yield (
        "quantisation",
        codes @ codes.T - unrounded @ unrounded.T,
        int16_filter.bound_dot_product_error(column_count),
    )


def find_worst_error_ratios(table_count: int) -> dict[str, float]:
    rng, worst = np.random.default_rng(0), dict[str, float]()
    for _ in range(table_count):
        row_count, column_count = rng.integers(2, 5), rng.choice([1, 1, 2, 3, 9])
        offset = rng.choice([0, 1, 1e3, 1e9], column_count) * rng.uniform(1, 2, column_count)
        points = rng.normal(size=(row_count + 1, column_count)) + offset
        problem = points[1:], points[0], rng.uniform(1, 2, column_count)
        for name, errors, bound in (
            *iter_value_errors(*problem),
            *iter_interval_errors(*problem),
            *iter_quantisation_errors(rng.normal(size=(48, column_count))),
        ):
            ratios = abs(errors) / np.where(errors == 0, 1, bound)  # The bound for equal rows is 0.
            worst[name] = max(worst.get(name, 0), float(ratios.max()))
    return worst


if __name__ == "__main__":
    worst_ratios = find_worst_error_ratios(int(sys.argv[1]) if sys.argv[1:] else 10_000)
    print(
        "| bound | worst error / bound |\n|---|---|",
        *(f"| {k} | {v:.2%} |" for k, v in worst_ratios.items()),
        sep="\n",
    )
    sys.exit(max(worst_ratios.values()) > 1)
