"""Faults typical of optimised code: each appears only above some size, or across calls."""

import itertools
from collections import Counter

import numpy as np
from scipy.spatial import KDTree
from suite.faulty import (
    SOUND_REDUCE,
    Fault,
    expand_dot_products,
    make_altered_rule,
    make_guard,
    make_search_fault,
    replace_metric,
    round_to_float32,
)
from suite.sound import (
    compute_squared_distances,
    compute_two_pass_moments,
    divide_by_sigma,
    make_nearest,
    make_reduce,
)

from unitfree.testing import oracle
from unitfree.testing._suite.implementation import ImplementationUnderTest

BRUTE_FORCE = make_nearest(SOUND_REDUCE)


def make_fit_fault(caught_by, reduce, level="invariant"):
    return Fault(ImplementationUnderTest(reduce, level=level), caught_by.split())


def dispatch_moments(condition, compute_moments, fallback=compute_two_pass_moments):
    return make_reduce(lambda x: compute_moments(x) if condition(*x.shape) else fallback(x))


def dispatch_search(condition, search, fallback=BRUTE_FORCE):
    """Use `search` if `condition(row_count, column_count, query_count, k)` is true, and else `fallback`."""
    return lambda x, q, k: (search if condition(*x.shape, len(q), k) else fallback)(x, q, k)


def standardise_inputs(search):
    return lambda x, q, k: search(SOUND_REDUCE(x)(x), SOUND_REDUCE(x)(q), k)


def select_top_k(squared_distances, k):
    return squared_distances.argsort(axis=1, kind="stable")[:, :k]


def restrict_candidates(is_candidate):
    """Rank last the rows for which `is_candidate(rows, queries, squared_distances, k)` is false."""

    def search_candidates(rows, queries, k):
        squared_distances = compute_squared_distances(rows, queries)
        return select_top_k(
            np.where(is_candidate(rows, queries, squared_distances, k), squared_distances, np.inf), k
        )

    return standardise_inputs(search_candidates)


def compute_ranks(scores):
    return scores.argsort(axis=1, kind="stable").argsort(axis=1)


def make_reranker(coarse_metric, extra_count):
    return restrict_candidates(
        lambda x, q, squared_distances, k: compute_ranks(coarse_metric(x, q)) < k + extra_count
    )


def compute_quantised_distances(rows, queries):
    step = np.ptp(rows, axis=0) / 255
    return compute_squared_distances(np.round(rows / step), np.round(queries / step))


def mask_probed_cells(rows, queries, squared_distances, k):
    centres = rows[:: len(rows) // 16]
    is_probed = compute_ranks(compute_squared_distances(centres, queries)) < 6
    return is_probed[:, compute_squared_distances(centres, rows).argmin(axis=1)]


def prune_by_best_distance(rows, queries, squared_distances, k):
    return (queries[:, :1] - rows[:, 0]) ** 2 <= 25 * squared_distances.min(axis=1, keepdims=True)


def select_top_per_block(rows, queries, squared_distances, k):
    return np.hstack(
        [compute_ranks(squared_distances[:, start : start + 512]) < 64 for start in range(0, len(rows), 512)]
    )


def skip_rows(is_skipped):
    return restrict_candidates(lambda x, q, squared_distances, k: ~is_skipped(np.arange(len(x)), len(x)))


def make_tree_search(**options):
    return standardise_inputs(lambda x, q, k: KDTree(x).query(q, k, **options)[1].reshape(len(q), k))


def partition_unsorted(rows, queries, k):
    return np.argpartition(compute_squared_distances(rows, queries), k - 1, axis=1)[:, :k]


def merge_close_queries(train, queries, k):
    rounded = np.round(SOUND_REDUCE(train)(queries), 6)
    _, first, inverse = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return BRUTE_FORCE(train, queries[first], k)[inverse]


def exclude_self_match(train, queries, k):
    return (
        BRUTE_FORCE(train, queries, k + 1)[:, 1:]
        if queries is train and k < len(train)
        else BRUTE_FORCE(train, queries, k)
    )


def truncate_rule_candidates(extra_count):
    def nearest(train, queries, k):
        sigma = oracle.compute_moments(train)[1]
        kept = np.sort(
            select_top_k(compute_squared_distances(train / sigma, queries / sigma), k + extra_count), axis=1
        )
        expected = np.array(oracle.nearest(train, queries, k))
        # If an expected neighbour is not among the kept candidates, no order of them is correct.
        return [
            indices if np.isin(indices, rows).all() else rows[:k]
            for indices, rows in zip(expected, kept, strict=True)
        ]

    return dispatch_search(lambda n, d, q, k: n > 32, nearest, oracle.nearest)


FLOAT32_SEARCH = replace_metric(
    lambda x, q: compute_squared_distances(round_to_float32(x), round_to_float32(q))
)


def dispatch_from_oracle(condition, search):
    return dispatch_search(condition, search, oracle.nearest)


def sort_with_tolerance(rows, queries, k):
    with np.errstate(divide="ignore"):
        return select_top_k(np.round(np.log(compute_squared_distances(rows, queries)) * 2**29), k)


def combine_block_means(train):
    blocks = [train[start : start + 4096].mean(axis=0) for start in range(0, len(train), 4096)]
    return np.mean(blocks, axis=0), train.std(axis=0)


def compute_long_double_mean(train):
    return train.astype(np.longdouble).mean(axis=0).astype(float)


def compute_one_pass_moments(train):
    return train.mean(axis=0), np.sqrt((train**2).mean(axis=0) - train.mean(axis=0) ** 2)


def skip_columns(condition):
    def compute_moments(train):
        mu, sigma = compute_two_pass_moments(train)
        skipped = condition(train, mu, sigma)
        return np.where(skipped, 0, mu), np.where(skipped, 1, sigma)

    return make_reduce(compute_moments)


def drop_partial_block(block_size):
    def standardise_blocks(points, mu, sigma):
        result = divide_by_sigma(points, mu, sigma)
        if len(points) > block_size:
            result[len(points) // block_size * block_size :] = 0
        return result

    return make_reduce(standardise=standardise_blocks)


def delete_constants_in_order(train):
    kept = list(range(train.shape[1]))
    for j in np.flatnonzero(np.ptp(train, axis=0) == 0):
        del kept[min(j, len(kept) - 1)]
    transform = make_reduce(guard=lambda _: None)(train[:, kept])
    return lambda points: transform(points[:, kept])


def reuse_output_buffer(function):
    buffers = {}

    def call_wrapped(*arguments):
        result = function(*arguments)
        buffer = buffers.setdefault(result.shape, result)
        buffer[:] = result
        return buffer

    return call_wrapped


def cache_last_result(key, function):
    """Reuse the last result of `function` while `key` of the arguments is unchanged."""
    last = {}

    def call_wrapped(*arguments):
        if last.get("key") != key(*arguments):
            last.update(result=function(*arguments), key=key(*arguments), retained=arguments)
        return last["result"]

    return call_wrapped


def cache_search_index(key):
    index = cache_last_result(key, lambda x: (SOUND_REDUCE(x), SOUND_REDUCE(x)(x)))
    return lambda x, q, k: select_top_k(compute_squared_distances(index(x)[1], index(x)[0](q)), k)


def read_as_c_order(array):
    return array.ravel(order="K").reshape(array.shape)


def project_if_low_rank(rows, queries, k):
    """Search 16 principal components alone, if they explain 99.9% of the variance of a sample."""
    _, singular_values, axes = np.linalg.svd(rows[:300], full_matrices=False)
    if (singular_values[:16] ** 2).sum() > 0.999 * (singular_values**2).sum():
        rows, queries = rows @ axes[:16].T, queries @ axes[:16].T
    return select_top_k(compute_squared_distances(rows, queries), k)


def search_window_if_sorted(rows, queries, squared_distances, k):
    positions = np.searchsorted(rows[:, 0], queries[:, 0])[:, None]
    return (abs(np.arange(len(rows)) - positions) <= 4 * k) | (np.diff(rows[:, 0]) < 0).any()


def search_integers_in_float32(train, queries, k):
    is_integer = (train == np.rint(train)).all() and 2**16 < abs(train).max() <= 2**31
    return (FLOAT32_SEARCH if is_integer else BRUTE_FORCE)(train, queries, k)


def switch_after_calls(call_count, function, later_function):
    counter = itertools.count()
    return lambda *arguments: (function if next(counter) < call_count else later_function)(*arguments)


def build_index_after_repeats(train, queries, k, counts=Counter()):  # noqa: B006
    counts[train.tobytes()] += 1
    return (FLOAT32_SEARCH if counts[train.tobytes()] > 100 else BRUTE_FORCE)(train, queries, k)


def cache_fit_with_tolerance(train, last=[]):  # noqa: B006
    if not (last and last[0].shape == train.shape and np.allclose(last[0], train, atol=0)):
        last[:] = train.copy(), SOUND_REDUCE(train)
    return last[1]


def search_then_negate_queries(train, queries, k):
    indices = BRUTE_FORCE(train, queries, k)
    queries *= -1
    return indices


def search_then_sort_train(train, queries, k):
    indices = BRUTE_FORCE(train, queries, k)
    train.sort(axis=0)
    return indices


CATALOGUE = {
    # Fits with a size-dependent code path
    "fits_on_a_sample": make_fit_fault(
        "many_rows", dispatch_moments(lambda n, d: n > 100_000, lambda x: compute_two_pass_moments(x[::2]))
    ),
    "mean_of_block_means": make_fit_fault("many_rows", make_reduce(combine_block_means)),
    "mean_of_squares_when_tall": make_fit_fault(
        "many_rows", dispatch_moments(lambda n, d: n > 50_000, compute_one_pass_moments)
    ),
    "mean_of_squares_when_wide": make_fit_fault(
        "many_columns", dispatch_moments(lambda n, d: d > 512, compute_one_pass_moments)
    ),
    "other_ddof_when_tall": make_fit_fault(
        "many_rows", dispatch_moments(lambda n, d: n > 65_536, lambda x: compute_two_pass_moments(x, 1))
    ),
    "square_table_transposed": make_fit_fault(
        "middle_sizes", dispatch_moments(lambda n, d: n == d > 8, lambda x: compute_two_pass_moments(x.T))
    ),
    "float32_at_17_columns": make_fit_fault(
        "many_columns",
        dispatch_moments(lambda n, d: d == 17, lambda x: compute_two_pass_moments(round_to_float32(x))),
    ),
    "constant_in_first_rows": make_fit_fault(
        "many_rows", make_reduce(guard=make_guard(lambda x: np.ptp(x[:1024], axis=0) == 0))
    ),
    "rounded_sums_when_tall": make_fit_fault(
        "many_rows",
        dispatch_moments(lambda n, d: n > 10_000, compute_two_pass_moments, oracle.compute_moments),
        "exact",
    ),
    "skips_the_last_points": make_fit_fault("large_batch", drop_partial_block(65_536)),
    "long_sums_when_tall": make_fit_fault(
        "many_rows",
        dispatch_moments(
            lambda n, d: n > 1000,
            lambda x: (compute_long_double_mean(x), oracle.compute_moments(x)[1]),
            oracle.compute_moments,
        ),
        "exact",
    ),
    # Special cases
    "constant_below_a_ratio": make_fit_fault(
        "values", make_reduce(guard=make_guard(lambda x: x.std(0) <= 1e-12 * abs(x.mean(0))))
    ),
    "small_values_become_zero": make_fit_fault(
        "values",
        make_reduce(standardise=lambda *args: divide_by_sigma(*args) * (abs(divide_by_sigma(*args)) > 1e-12)),
    ),
    "skips_indicator_columns": make_fit_fault(
        "values", skip_columns(lambda x, mu, sigma: np.isin(x, [0, 1]).all(axis=0))
    ),
    "skips_nearly_standardised_columns": make_fit_fault(
        "values", skip_columns(lambda x, mu, s: np.isclose(mu, 0) & np.isclose(s, 1))
    ),
    "skips_sparse_columns": make_fit_fault(
        "many_rows", skip_columns(lambda x, mu, sigma: (x == 0).mean(axis=0) > 0.95)
    ),
    "sentinel_as_missing": make_fit_fault(
        "values", make_reduce(lambda x: compute_two_pass_moments(np.where(x == -999, 0, x)))
    ),
    "deletes_constants_one_by_one": make_fit_fault("constant_column", delete_constants_in_order),
    # Approximate searches
    "approximate_tree": make_search_fault(
        "neighbours_many_rows", dispatch_search(lambda n, d, q, k: n > 1000, make_tree_search(eps=0.01))
    ),
    "int8_then_rerank": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(lambda n, d, q, k: n > 2000, make_reranker(compute_quantised_distances, 64)),
    ),
    "float32_then_rerank": make_search_fault(
        "neighbours_many_columns",
        dispatch_search(
            lambda n, d, q, k: n > 1000 and d > 16,
            make_reranker(
                lambda x, q: compute_squared_distances(round_to_float32(x), round_to_float32(q)), 32
            ),
        ),
    ),
    "probes_few_cells": make_search_fault(
        "neighbours_many_columns",
        dispatch_search(lambda n, d, q, k: n > 4096 and d > 15, restrict_candidates(mask_probed_cells)),
    ),
    "prunes_on_the_best": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(lambda n, d, q, k: n > 500, restrict_candidates(prune_by_best_distance)),
    ),
    "bounded_radius": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(lambda n, d, q, k: n > 500, restrict_candidates(lambda x, q, s, k: s < 1e4)),
    ),
    # Cheaper formulas
    "dot_products_for_many_pairs": make_search_fault(
        "neighbours_large_search",
        dispatch_search(lambda n, d, q, k: n * q > 4e6, replace_metric(expand_dot_products)),
    ),
    "dot_products_when_wide": make_search_fault(
        "neighbours_many_columns",
        dispatch_search(lambda n, d, q, k: d > 1024, replace_metric(expand_dot_products)),
    ),
    "float32_keys": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(
            lambda n, d, q, k: n > 1000,
            replace_metric(lambda x, q: round_to_float32(compute_squared_distances(x, q))),
        ),
    ),
    "float32_when_very_tall": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(lambda n, d, q, k: n > 65_536, FLOAT32_SEARCH),
    ),
    "tree_with_another_metric": make_search_fault(
        "neighbours_middle_sizes", dispatch_search(lambda n, d, q, k: n > 40, make_tree_search(p=1))
    ),
    "sigma_from_a_sample": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(
            lambda n, d, q, k: n > 20_000,
            make_nearest(make_reduce(lambda x: compute_two_pass_moments(x[:20_000]))),
        ),
    ),
    "float32_sigma_when_tall": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(
            lambda n, d, q, k: n > 10_000,
            make_nearest(make_reduce(lambda x: map(round_to_float32, compute_two_pass_moments(x)))),
        ),
    ),
    "slightly_approximate_tree": make_search_fault(
        "neighbours_many_rows", dispatch_search(lambda n, d, q, k: n > 1000, make_tree_search(eps=1e-4))
    ),
    "finite_sentinel": make_search_fault(
        "neighbours_many_rows",
        dispatch_search(lambda n, d, q, k: n > 1000, make_tree_search(distance_upper_bound=1e19)),
    ),
    # Skipped rows, columns and queries
    "drops_the_tail_block": make_search_fault(
        "neighbours_many_rows", skip_rows(lambda i, n: (n > 8192) & (i >= n // 8192 * 8192))
    ),
    "drops_the_end_of_each_block": make_search_fault(
        "neighbours_many_rows", skip_rows(lambda i, n: i % 16_384 == 16_383)
    ),
    "drops_one_row": make_search_fault(
        "neighbours_large_batch", skip_rows(lambda i, n: (n > 1000) & (i == n // 3))
    ),
    "drops_the_tail_columns": make_search_fault(
        "neighbours_many_columns",
        dispatch_search(
            lambda n, d, q, k: d > 32 and d % 16 == 15,
            replace_metric(lambda x, q: compute_squared_distances(x[:, :-1], q[:, :-1])),
        ),
    ),
    "row_indices_in_16_bits": make_search_fault(
        "neighbours_many_rows", lambda *args: BRUTE_FORCE(*args).astype(np.uint16)
    ),
    "query_indices_in_16_bits": make_search_fault(
        "neighbours_large_batch", lambda x, q, k: BRUTE_FORCE(x, q[np.arange(len(q)) % 2**16], k)
    ),
    "close_queries_share_a_list": make_search_fault(
        "neighbours_large_batch", dispatch_search(lambda n, d, q, k: q > 200, merge_close_queries)
    ),
    "excludes_self_match": make_search_fault("neighbours_large_batch", exclude_self_match),
    # Large k
    "unsorted_partition": make_search_fault(
        "neighbours_large_k",
        dispatch_search(lambda n, d, q, k: k > 1024, standardise_inputs(partition_unsorted)),
    ),
    "few_from_each_block": make_search_fault(
        "neighbours_large_k",
        dispatch_search(lambda n, d, q, k: n > 2048, restrict_candidates(select_top_per_block)),
    ),
    "tie_tolerance_widened": make_search_fault(
        "neighbours", make_altered_rule(lambda a, b: (a - (b - a) / 5, b + (b - a) / 5))
    ),
    # Combinations of sizes and layouts
    "projects_tall_wide_low_rank": make_search_fault(
        "neighbours_combinations",
        dispatch_search(lambda n, d, q, k: n > 4096 and d > 256, standardise_inputs(project_if_low_rank)),
    ),
    "window_for_large_k_on_sorted_rows": make_search_fault(
        "neighbours_combinations",
        dispatch_search(lambda n, d, q, k: k > 1024, restrict_candidates(search_window_if_sorted)),
    ),
    "float32_beyond_200_000_rows": make_search_fault(
        "neighbours_combinations", dispatch_search(lambda n, d, q, k: n > 200_000, FLOAT32_SEARCH)
    ),
    "row_indices_in_20_bits": make_search_fault(
        "neighbours_combinations", lambda *args: BRUTE_FORCE(*args) % 2**20
    ),
    "float32_for_many_integers": make_search_fault(
        "neighbours_combinations", dispatch_search(lambda n, d, q, k: n > 2048, search_integers_in_float32)
    ),
    "assumes_c_order_when_wide": make_search_fault(
        "neighbours_combinations",
        dispatch_search(
            lambda n, d, q, k: n > 256 and d > 256, lambda x, q, k: BRUTE_FORCE(read_as_c_order(x), q, k)
        ),
    ),
    "writes_to_many_queries": make_search_fault(
        "neighbours_combinations",
        dispatch_search(lambda n, d, q, k: q * d > 2**14, search_then_negate_queries),
    ),
    "fits_on_200_000_rows": make_fit_fault(
        "combinations", make_reduce(lambda x: compute_two_pass_moments(x[:200_000]))
    ),
    "float32_when_tall_and_wide": make_fit_fault(
        "combinations",
        dispatch_moments(
            lambda n, d: n > 4096 and d > 256, lambda x: compute_two_pass_moments(round_to_float32(x))
        ),
    ),
    # The rule, at level exact
    "no_rule_for_many_rows": make_search_fault(
        "neighbours_many_rows", dispatch_from_oracle(lambda n, d, q, k: n > 65_536, BRUTE_FORCE), "exact"
    ),
    "no_rule_for_many_queries": make_search_fault(
        "neighbours_large_batch", dispatch_from_oracle(lambda n, d, q, k: q > 4096, BRUTE_FORCE), "exact"
    ),
    "no_rule_for_large_k": make_search_fault(
        "neighbours_large_k", dispatch_from_oracle(lambda n, d, q, k: k > 512, BRUTE_FORCE), "exact"
    ),
    "rule_among_16_more": make_search_fault("neighbours_middle_sizes", truncate_rule_candidates(16), "exact"),
    "rule_among_1024_more": make_search_fault(
        "neighbours_many_rows", truncate_rule_candidates(1024), "exact"
    ),
    "sorts_with_a_tolerance": make_search_fault(
        "neighbours_many_columns",
        dispatch_from_oracle(lambda n, d, q, k: d > 100, standardise_inputs(sort_with_tolerance)),
        "exact",
    ),
    "floats_decide_for_many_rows": make_search_fault(
        "neighbours_edge_of_tie",
        dispatch_from_oracle(
            lambda n, d, q, k: n > 256, make_altered_rule(lambda *endpoints: map(float, endpoints))
        ),
        "exact",
    ),
    # Aliasing, memory layout and state
    "fits_lazily": make_fit_fault("input_not_kept", lambda train: lambda points: SOUND_REDUCE(train)(points)),
    "reuses_its_output": make_fit_fault(
        "answers_kept", lambda train: reuse_output_buffer(SOUND_REDUCE(train))
    ),
    "returns_cached_array": make_fit_fault(
        "answers_kept", lambda train: cache_last_result(lambda p: (p.shape, p.tobytes()), SOUND_REDUCE(train))
    ),
    "fit_cached_by_identity": make_fit_fault("independent_calls", cache_last_result(id, SOUND_REDUCE)),
    "fit_cached_with_a_tolerance": make_fit_fault("independent_calls", cache_fit_with_tolerance),
    "float32_after_1000_calls": make_fit_fault(
        "independent_calls",
        lambda x: switch_after_calls(1000, SOUND_REDUCE(x), lambda p: SOUND_REDUCE(x)(round_to_float32(p))),
    ),
    "index_built_after_100_calls": make_search_fault(
        "neighbours_independent_calls", build_index_after_repeats
    ),
    "assumes_c_order": make_fit_fault("memory_layout", lambda train: SOUND_REDUCE(read_as_c_order(train))),
    "search_reuses_its_output": make_search_fault(
        "neighbours_answers_kept", reuse_output_buffer(BRUTE_FORCE)
    ),
    "index_cached_by_its_ends": make_search_fault(
        "neighbours_independent_calls",
        cache_search_index(lambda x: (x.shape, x[:5].tobytes(), x[-5:].tobytes())),
    ),
    "search_assumes_c_order": make_search_fault(
        "neighbours_memory_layout", lambda x, q, k: BRUTE_FORCE(x, read_as_c_order(q), k)
    ),
    "sorts_many_rows_in_place": make_search_fault(
        "neighbours_input_untouched", dispatch_search(lambda n, d, q, k: n > 4096, search_then_sort_train)
    ),
}
