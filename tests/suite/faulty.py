"""A catalogue of implementations with one fault each, and the properties that must detect it."""

from fractions import Fraction
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from suite.sound import (
    compute_squared_distances,
    compute_two_pass_moments,
    divide_by_sigma,
    make_nearest,
    make_reduce,
    multiply_by_reciprocal,
)

from unitfree import reference
from unitfree.testing import oracle
from unitfree.testing._suite.implementation import ImplementationUnderTest
from unitfree.testing._suite.properties import get_property
from unitfree.testing._suite.runner import run_property

SOUND_REDUCE = make_reduce()


class Fault(NamedTuple):
    implementation: ImplementationUnderTest
    caught_by: list[str]

    def list_misses(self, seed):
        with np.errstate(all="ignore"):
            properties = (get_property(name, self.implementation) for name in self.caught_by)
            return [
                prop.name
                for prop in properties
                if run_property(prop, self.implementation, seed, shrink=False) is None
            ]


def make_scaling_fault(caught_by, reduce, level="invariant"):
    return Fault(ImplementationUnderTest(reduce, make_nearest(reduce), level=level), caught_by.split())


def make_search_fault(caught_by, nearest, level="invariant"):
    return Fault(ImplementationUnderTest(SOUND_REDUCE, nearest, level=level), caught_by.split())


def replace_sigma(sigma, **options):
    return make_reduce(lambda train: (train.mean(axis=0), sigma(train)), **options)


def replace_mu(mu):
    return make_reduce(lambda train: (mu(train), train.std(axis=0)))


def replace_metric(metric):
    return make_nearest(SOUND_REDUCE, metric)


def round_to_float32(values):
    return values.astype(np.float32).astype(np.float64)


def accept_any_input(train):
    pass


def make_guard(is_constant):
    def check_columns(train):
        if np.any(is_constant(train)):
            raise ValueError("constant")

    return check_columns


def crash_on_constant(train):
    return [1 / float(column_range) for column_range in np.ptp(train, axis=0)]


def refit_with_queries(train):
    return lambda points: SOUND_REDUCE(np.vstack([train, points]))(points)


def accumulate_queries(train):
    seen = [train]

    def transform(points):
        standardised = SOUND_REDUCE(np.vstack(seen))(points)
        seen.append(points)
        return standardised

    return transform


def share_last_fit(train, last=[]):  # noqa: B006
    last[:] = [SOUND_REDUCE(train)]
    return lambda points: last[0](points)


def centre_in_place(train):
    mu = train.mean(axis=0)
    train -= mu
    return lambda points: (points - mu) / train.std(axis=0)


def standardise_first_block(points, mu, sigma):
    return np.vstack([divide_by_sigma(points[:4096], mu, sigma), points[4096:]])


def mask_zeros(train):
    return tuple(part.filled(1.0) for part in compute_two_pass_moments(np.ma.masked_equal(train, 0)))


def expand_dot_products(rows, queries):
    return (queries**2).sum(axis=1)[:, None] - 2 * queries @ rows.T + (rows**2).sum(axis=1)


def skip_equal_rows(rows, queries):
    squared_distances = compute_squared_distances(rows, queries)
    return np.where(squared_distances == 0, np.inf, squared_distances)


def skip_duplicates(rows, queries):
    repeated = ~np.isin(np.arange(len(rows)), np.unique(rows, axis=0, return_index=True)[1])
    return np.where(repeated, np.inf, compute_squared_distances(rows, queries))


def search_after_refit(train, queries, k):
    return make_nearest(lambda _: SOUND_REDUCE(np.vstack([train, queries])))(train, queries, k)


def make_altered_rule(alter_interval):
    """Return the exact neighbour rule on intervals that pass through `alter_interval(low, high)`."""

    def nearest(train, queries, k):
        sigma = oracle.compute_moments(train)[1].tolist()
        intervals_by_query = (reference.intervals(train.tolist(), query, sigma) for query in queries.tolist())
        altered = (
            {n: reference.Interval(*alter_interval(*row)) for n, row in rows.items()}
            for rows in intervals_by_query
        )
        return [reference.nearest(rows, k) for rows in altered]

    return nearest


def search_without_cap(train, queries, k):
    sigma = oracle.compute_moments(train)[1].tolist()
    with patch.object(reference, "INPUT_ERROR_CAP", 2**60):
        return [reference.nearest(reference.intervals(train.tolist(), q, sigma), k) for q in queries.tolist()]


def break_ties_by_last_row(train, queries, k):
    return len(train) - 1 - np.array(oracle.nearest(train[::-1], queries, k))


def make_exact_reduce(**options):
    return make_reduce(oracle.compute_moments, **options)


CATALOGUE = {
    # Wrong formulas
    "divides_by_variance": make_scaling_fault("values unit_change", replace_sigma(lambda x: x.var(axis=0))),
    "divides_by_range": make_scaling_fault("values", replace_sigma(lambda x: np.ptp(x, axis=0))),
    "wrong_ddof": make_scaling_fault("values", replace_sigma(lambda x: x.std(axis=0, ddof=1))),
    "centres_on_median": make_scaling_fault("values", replace_mu(lambda x: np.median(x, axis=0))),
    "not_centred": make_scaling_fault("shift", replace_mu(lambda x: 0.0)),
    "centres_on_minimum": make_scaling_fault("sign_flip", replace_mu(lambda x: x.min(axis=0))),
    "centres_on_first_row": make_scaling_fault("row_order", replace_mu(lambda x: x[0])),
    "sigma_about_zero": make_scaling_fault(
        "neighbours_shift", replace_sigma(lambda x: np.sqrt((x**2).mean(axis=0)))
    ),
    "sigma_of_first_column": make_scaling_fault("column_order", replace_sigma(lambda x: x[:, 0].std())),
    "one_sigma_for_all_columns": make_scaling_fault("powers_of_two", replace_sigma(np.std)),
    # Added epsilons
    "epsilon_added_to_sigma": make_scaling_fault(
        "values powers_of_two", replace_sigma(lambda x: x.std(axis=0) + 1e-12)
    ),
    "epsilon_added_to_variance": make_scaling_fault(
        "values", replace_sigma(lambda x: np.sqrt(x.var(axis=0) + 1e-30))
    ),
    # Cancellation and low precision
    "mean_of_squares": make_scaling_fault(
        "values", replace_sigma(lambda x: np.sqrt((x**2).mean(axis=0) - x.mean(axis=0) ** 2))
    ),
    "float32_input": make_scaling_fault(
        "values", make_reduce(lambda x: compute_two_pass_moments(round_to_float32(x)))
    ),
    "float32_sigma": make_scaling_fault("values", replace_sigma(lambda x: round_to_float32(x.std(axis=0)))),
    "float32_output": make_scaling_fault(
        "values", make_reduce(standardise=lambda *args: round_to_float32(divide_by_sigma(*args)))
    ),
    # Leaks
    "refits_with_queries": make_scaling_fault("independent_queries", refit_with_queries),
    "remembers_queries": make_scaling_fault("independent_queries", accumulate_queries),
    "fits_share_state": make_scaling_fault("independent_fits", share_last_fit),
    "centres_train_in_place": make_scaling_fault("input_untouched", centre_in_place),
    "centres_queries_in_place": make_scaling_fault(
        "input_untouched", make_reduce(standardise=lambda x, mu, sigma: np.subtract(x, mu, out=x) / sigma)
    ),
    "search_refits_with_queries": make_search_fault("neighbours_independent_queries", search_after_refit),
    # Constant columns
    "constant_gives_nan": make_scaling_fault("constant_column", make_reduce(guard=accept_any_input)),
    "constant_gets_sigma_one": make_scaling_fault(
        "constant_column neighbours_constant_column",
        replace_sigma(lambda x: np.where(np.ptp(x, axis=0) == 0, 1, x.std(axis=0)), guard=accept_any_input),
    ),
    "constant_if_sigma_is_zero": make_scaling_fault(
        "constant_column", make_reduce(guard=make_guard(lambda x: x.std(axis=0) == 0))
    ),
    "constant_below_threshold": make_scaling_fault(
        "values", make_reduce(guard=make_guard(lambda x: x.std(axis=0) < 1e-12))
    ),
    "constant_crashes": make_scaling_fault("constant_column", make_reduce(guard=crash_on_constant)),
    # Data-dependent faults
    "fits_on_first_rows": make_scaling_fault(
        "many_rows", make_reduce(lambda x: compute_two_pass_moments(x[:4096]))
    ),
    "float32_when_wide": make_scaling_fault(
        "many_columns",
        make_reduce(lambda x: compute_two_pass_moments(round_to_float32(x) if x.shape[1] > 256 else x)),
    ),
    "standardises_first_block_only": make_scaling_fault(
        "large_batch", make_reduce(standardise=standardise_first_block)
    ),
    "zeros_as_missing": make_scaling_fault("values", make_reduce(mask_zeros)),
    "fits_on_distinct_rows": make_scaling_fault(
        "values", make_reduce(lambda x: compute_two_pass_moments(np.unique(x, axis=0)))
    ),
    "clips_far_queries": make_scaling_fault(
        "values", make_reduce(standardise=lambda *args: divide_by_sigma(*args).clip(-1e6, 1e6))
    ),
    # Wrong searches
    "raw_distance": make_search_fault(
        "neighbours neighbours_unit_change neighbours_powers_of_two", make_nearest(lambda train: np.asarray)
    ),
    "manhattan": make_search_fault(
        "neighbours", replace_metric(lambda x, q: abs(q[:, None] - x).sum(axis=2))
    ),
    "chebyshev": make_search_fault(
        "neighbours", replace_metric(lambda x, q: abs(q[:, None] - x).max(axis=2))
    ),
    "signed_differences": make_search_fault(
        "neighbours_sign_flip", replace_metric(lambda x, q: (q[:, None] - x).sum(2))
    ),
    "first_column_only": make_search_fault(
        "neighbours_column_order", replace_metric(lambda x, q: compute_squared_distances(x[:, :1], q[:, :1]))
    ),
    "first_row_comes_last": make_search_fault(
        "neighbours_row_order",
        replace_metric(
            lambda x, q: np.where(np.arange(len(x)) == 0, np.inf, compute_squared_distances(x, q))
        ),
    ),
    "dot_product_expansion": make_search_fault("neighbours", replace_metric(expand_dot_products)),
    "float32_search": make_search_fault(
        "neighbours",
        replace_metric(lambda x, q: compute_squared_distances(round_to_float32(x), round_to_float32(q))),
    ),
    "skips_equal_rows": make_search_fault("neighbours", replace_metric(skip_equal_rows)),
    "skips_duplicate_rows": make_search_fault("neighbours", replace_metric(skip_duplicates)),
    "one_based_indices": make_search_fault("neighbours", lambda *args: make_nearest(SOUND_REDUCE)(*args) + 1),
    "farthest_first": make_search_fault(
        "neighbours", lambda *args: make_nearest(SOUND_REDUCE)(*args)[:, ::-1]
    ),
    "searches_first_rows": make_search_fault(
        "neighbours_many_rows", replace_metric(lambda x, q: compute_squared_distances(x[:2048], q))
    ),
    "searches_first_columns": make_search_fault(
        "neighbours_many_columns",
        replace_metric(lambda x, q: compute_squared_distances(x[:, :64], q[:, :64])),
    ),
    "reuses_first_block": make_search_fault(
        "neighbours_large_batch",
        replace_metric(lambda x, q: compute_squared_distances(x, q[np.arange(len(q)) % 1024])),
    ),
    # Accepted at level invariant, but not at level exact
    "rounded_sums": make_scaling_fault("values row_order", SOUND_REDUCE, "exact"),
    "multiplies_by_reciprocal": make_scaling_fault(
        "values", make_exact_reduce(standardise=multiply_by_reciprocal), "exact"
    ),
    "subtraction_overflows": make_scaling_fault("full_range", make_exact_reduce(), "exact"),
    "constant_only_if_equal": make_scaling_fault(
        "constant_threshold neighbours_constant_threshold", make_exact_reduce(), "exact"
    ),
    "mean_rounded_twice": make_scaling_fault(
        "hard_cases",
        make_reduce(
            lambda x: (x.astype(np.longdouble).mean(axis=0).astype(float), oracle.compute_moments(x)[1])
        ),
        "exact",
    ),
    "open_intervals": make_search_fault(
        "neighbours_hard_cases", make_altered_rule(lambda a, b: (a + (b - a) / 2**200, b)), "exact"
    ),
    "rounding_decides_ties": make_search_fault(
        "ties_unit_change ties_shift neighbours_full_range", make_nearest(SOUND_REDUCE), "exact"
    ),
    "ties_to_last_row": make_search_fault("neighbours", break_ties_by_last_row, "exact"),
    "no_tie_tolerance": make_search_fault(
        "neighbours", make_altered_rule(lambda low, high: [(low + high) / 2] * 2), "exact"
    ),
    "no_cap": make_search_fault("neighbours_exact_copy neighbours_cap", search_without_cap),
    "tie_tolerance_doubled": make_search_fault(
        "neighbours_edge_of_tie", make_altered_rule(lambda a, b: (a - (b - a) / 2, b + (b - a) / 2)), "exact"
    ),
    "intervals_rounded": make_search_fault(
        "neighbours_edge_of_tie",
        make_altered_rule(lambda *endpoints: (Fraction(float(end)) for end in endpoints)),
        "exact",
    ),
}
