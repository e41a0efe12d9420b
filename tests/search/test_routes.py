"""Every code path of the search, forced on the same input, gives the same bits.

Each case records the paths that ran, and asserts that the forced run took the path and the baseline did not.
"""

from functools import cache

import numpy as np
import pytest
from samples import mixed, tables

from unitfree import Classifier, Imputer, Neighbours, Regressor
from unitfree._index import build, duplicates, pca
from unitfree._index.filters import selection
from unitfree._index.filters.float32_filter import allocate_float32_filter
from unitfree._metrics import exact
from unitfree._neighbours import get_backend
from unitfree._search import batch, config, pipeline, scheduling, small_batch
from unitfree._search.handlers.base import ALL_ROWS

K = 4
CASES = {  # the row count, the column distributions, the metric and the fraction of missing cells
    "gaussian": (2500, ["gaussian"] * 3, "euclidean", 0),
    "grid": (900, ["grid", "dummy", "grid"], "euclidean", 0),
    "wide": (2500, ["gaussian"] * 60, "euclidean", 0),
    "duplicates": (900, ["dummy", "outlier"], "euclidean", 0),
    "categories": (900, ["grid", "few categories", "many categories"], "manhattan", 0),
    "missing cells": (900, ["clock", "few categories", "grid", "gaussian"], "euclidean", 0.2),
    "chebyshev": (900, ["grid", "gaussian", "dummy"], "chebyshev", 0.1),
    "wide mixed": (
        200,
        ["gaussian", "grid"] * 24 + ["few categories", "many categories"],
        "euclidean",
        0.003,
    ),
}
NARROW_EUCLIDEAN_CASES = ["gaussian", "grid", "duplicates"]
EUCLIDEAN_CASES = [*NARROW_EUCLIDEAN_CASES, "wide"]  # only these can use the int16 filter


def compute_results(case):
    options = case.options | {"k": K}
    classifier = Classifier.fit(case.train, case.labels, weights="distance", **options)
    regressor = Regressor.fit(case.train, case.labels / 7, weights="distance", **options)
    index, queries = classifier.neighbours, case.queries
    found, voters = index.nearest(queries, K), classifier.voters(queries)
    within = index.within(queries, found.distances[:, -1])
    results = [found.indices, found.distances, *within.indices, *within.distances, *voters.indices]
    results.append(index.nearest(queries, K).indices)  # a second call of one shape is a small batch
    results += [classifier.predict_proba(queries), regressor.predict(queries)]
    if case.allow_missing:
        results.append(Imputer.fit(case.train, **options).transform(queries))
    if len(case.train) < 1000:
        results += [
            index.nearest_others(K).indices,
            classifier.predict_proba_others(),
            regressor.predict_others(),
        ]
    return [result.tobytes() for result in results]


def record_paths(patch):
    """Return a set that collects the name of each path that the search takes while `patch` is active."""
    paths = set()

    def spy_on(owner, name, describe_call):
        function = getattr(owner, name)

        def record_call(*arguments):
            result = function(*arguments)
            paths.update(path for path, is_taken in describe_call(result, *arguments).items() if is_taken)
            return result

        patch.setattr(owner, name, record_call)

    def describe_generation(found, index, space, pruning_bound, queries, capacity):
        is_leaf = index.tree.left_children == 0
        return {
            type(index.filter).__name__: True,
            "PCA tree": index.pca_basis is not None,
            "grouped duplicates": len(index.groups.offsets) > 0,
            "ungrouped duplicates": len(np.unique(index.points, axis=0)) < len(index.points),
            "small leaves": is_leaf.sum() > len(index.points) / 32 and index.tree_depth > 0,
            "no pruning": pruning_bound.relative_inflation == np.inf,
            "minimal capacity": capacity < 128,
            "overflow at minimal capacity": capacity < 128 and (found.states != pipeline.COMPLETE).any(),
            "range scale": space.range_scale != 1,
        }

    def describe_batches(batches, queries, *_):
        return {"split batches": len(batches) > 1 and len(queries.indices) <= 21}

    iter_batches = pipeline.iter_candidate_batches
    patch.setattr(pipeline, "iter_candidate_batches", lambda *arguments: list(iter_batches(*arguments)))
    spy_on(pipeline, "iter_candidate_batches", describe_batches)
    spy_on(pipeline, "generate_candidates", describe_generation)
    spy_on(
        pipeline,
        "map_in_threads",
        lambda _, __, chunks, thread_count: {
            "small chunks on threads": thread_count > 1
            and len(chunks) > 1
            and len(chunks[0].query_indices) <= 5
        },
    )
    spy_on(
        pipeline,
        "resolve_ambiguous_queries",
        lambda _, ambiguous, __: {
            "exact arithmetic": np.isinf(ambiguous.candidates.rounding_errors).any() and "fractions" in paths
        },
    )
    spy_on(exact, "compute_exact_interval", lambda *_: {"fractions": True})
    return paths


def force_duplicate_groups(patch):
    def find_unique_rows(rows):
        representatives = duplicates.find_first_duplicates(rows)
        return duplicates.UniqueRows(np.unique(representatives), representatives)

    patch.setattr(build, "find_unique_rows", find_unique_rows)


def disable_duplicate_groups(patch):
    patch.setattr(duplicates, "_MIN_ROW_COUNT", np.inf)


def force_small_leaves(patch):
    patch.setattr(build, "choose_leaf_size", lambda column_count: 16)


def force_float32_filter(patch):
    patch.setattr(
        build, "allocate_column_filter", lambda _, points, count, __: allocate_float32_filter(points, count)
    )


def force_int16_filter(patch):
    patch.setattr(selection, "_HAS_INT8_PRODUCTS", False)


def force_int8_filter(patch):
    patch.setattr(selection, "_INT8_COLUMN_COUNTS", range(1, 2048))
    patch.setattr(selection, "_MIN_MIXED_INT8_COLUMNS", 1)
    patch.setattr(selection, "_MAX_HIT_FACTOR", np.inf)


def transform_tolerances(patch, transform):
    compute_tolerance = config.compute_search_tolerance
    patch.setattr(config, "compute_search_tolerance", lambda *args: transform(compute_tolerance(*args)))


def disable_pruning(patch):
    def inflate_bound(tolerance):
        bound = tolerance.pruning_bound._replace(relative_inflation=np.inf, max_inflation=np.inf)
        return tolerance._replace(pruning_bound=bound)

    transform_tolerances(patch, inflate_bound)


def disable_small_batches(patch):
    patch.setattr(small_batch, "is_small_batch", lambda *_: False)


def force_range_scale(patch):
    disable_small_batches(patch)  # which assume a range scale of 1
    transform_tolerances(patch, lambda tolerance: tolerance.rescale_range(40))


def force_minimal_capacity(patch):
    patch.setattr(pipeline, "choose_initial_capacity", lambda k, _: 8 if k == ALL_ROWS else 2 * k + 4)


def force_split_batches(patch):
    patch.setattr(batch, "MAX_BATCH_ENTRIES", 7)


def force_small_chunks(patch):
    def schedule_chunks(index, query_count, k, capacity):
        chunks = [slice(start, min(start + 5, query_count)) for start in range(0, query_count, 5)]
        return 3, [chunks] if chunks else []

    patch.setattr(scheduling, "schedule_chunks", schedule_chunks)


def force_exact_arithmetic(patch):
    """Make the rounding errors infinite, so that every comparison in floats is ambiguous."""
    make_candidates = batch.make_candidates

    def make_ambiguous_candidates(*arguments):
        candidates = make_candidates(*arguments)
        errors = np.where(candidates.rounding_errors > 0, np.inf, 0.0)
        return candidates._replace(rounding_errors=errors, stability_margins=errors)

    disable_small_batches(patch)
    patch.setattr(batch, "make_candidates", make_ambiguous_candidates)


def make_random_basis(rows, order, space):
    """Return a basis that is not principal. The search only requires that it lengthens no vector."""
    basis = np.random.default_rng(0).normal(size=(rows.shape[1], pca.PCA_DIMENSION))
    basis[:, -1] = 0
    reciprocals = np.where(np.arange(rows.shape[1]) < space.numeric_count, space.reciprocals, 0)
    return pca.PcaBasis(rows[0].astype(float), reciprocals, basis / np.linalg.norm(basis, 2) / (1 + 2.0**-20))


def run_case(name, row_count, *patch_functions):
    """Return the results and the recorded paths of the case `name` under `patch_functions`."""
    case = mixed.make_case(5, row_count or CASES[name][0], *CASES[name][1:], query_count=21)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "_HAS_INT8_PRODUCTS", True)  # so that the baseline is the same on any CPU
        for apply_patch in patch_functions:
            apply_patch(patch)
        paths = record_paths(patch)
        return compute_results(case), paths


run_baseline = cache(run_case)

# Each path, with the function that forces it and the cases that can take it but by default do not.
PATHS = {
    "grouped duplicates": (
        force_duplicate_groups,
        ["gaussian", "wide", "categories", "missing cells", "chebyshev", "wide mixed"],
    ),
    "ungrouped duplicates": (disable_duplicate_groups, ["grid", "duplicates"]),
    "small leaves": (force_small_leaves, CASES),
    "Float32Filter": (force_float32_filter, [*EUCLIDEAN_CASES, "wide mixed"]),
    "Int16Filter": (force_int16_filter, ["wide"]),
    "Int8Filter": (force_int8_filter, [*NARROW_EUCLIDEAN_CASES, "missing cells"]),
    "no pruning": (disable_pruning, CASES),
    "minimal capacity": (force_minimal_capacity, ["gaussian", "grid"]),
    "overflow at minimal capacity": (force_minimal_capacity, list(CASES)[2:]),
    "split batches": (force_split_batches, CASES),
    "small chunks on threads": (force_small_chunks, CASES),
    "exact arithmetic": (force_exact_arithmetic, CASES),
    "range scale": (force_range_scale, CASES),
}


@pytest.mark.parametrize(("path", "name"), [(path, name) for path in PATHS for name in PATHS[path][1]])
def test_every_path_gives_the_same_bits(path, name):
    row_count = 40 if path == "exact arithmetic" else None
    expected, baseline_paths = run_baseline(name, row_count)
    actual, forced_paths = run_case(name, row_count, PATHS[path][0])
    assert path in forced_paths
    assert path not in baseline_paths
    assert actual == expected


@pytest.mark.parametrize("uses_pca_filter", [False, True])
@pytest.mark.parametrize("uses_range_scale", [False, True])
@pytest.mark.parametrize("name", EUCLIDEAN_CASES)
def test_a_pca_tree_gives_the_same_bits(name, uses_range_scale, uses_pca_filter):
    def force_pca(patch):
        patch.setattr(build, "fit_pca_basis", make_random_basis)
        patch.setattr(build, "should_use_pca_filter", lambda *_: uses_pca_filter)
        if uses_range_scale:
            force_range_scale(patch)

    expected, baseline_paths = run_baseline(name, None)
    actual, forced_paths = run_case(name, None, force_pca)
    paths = {"PCA tree": True, "PcaFilter": uses_pca_filter, "range scale": uses_range_scale}
    assert {path: path in forced_paths for path in paths} == paths
    assert baseline_paths.isdisjoint(paths)
    assert actual == expected


@pytest.mark.parametrize("uses_range_scale", [False, True])
@pytest.mark.parametrize("pattern", tables.MISSING_PATTERNS)
def test_a_low_rank_mixed_table_gives_the_bits_of_the_float32_filter(pattern, uses_range_scale, monkeypatch):
    train, queries, options = tables.make_low_rank_mixed_table(pattern, 40)
    queries = np.random.default_rng(0).permutation(queries)

    def search():
        index = Neighbours.fit(train, **options)
        found = index.nearest(queries, K)
        within = index.within(queries, found.distances[:, -1])
        results = [found.indices, found.distances, *within.indices]
        results.append(index.nearest(np.tile(queries, (3, 1)), K).indices)  # never a small batch
        for query in queries[::13]:  # a small batch always starts with the index's main filter
            results += [(single := index.nearest(query, K)).indices, np.array(single.stable)]
        return get_backend(index).index, [result.tobytes() for result in results]

    monkeypatch.setattr(selection, "_HAS_INT8_PRODUCTS", True)
    if uses_range_scale:
        force_range_scale(monkeypatch)
    search_index, actual = search()
    groups = search_index.assign_filters(search_index.compute_tree_coordinates(queries))
    expected_filters = ["Int8Filter"] if pattern == "scattered cells" else ["PcaFilter", "Int8Filter"]
    assert search_index.pca_basis is not None
    assert [type(leaf_filter).__name__ for leaf_filter, _ in groups] == expected_filters
    force_float32_filter(monkeypatch)
    monkeypatch.setattr(build, "fit_pca_basis", lambda *_: None)
    search_index, expected = search()
    assert type(search_index.filter).__name__ == "Float32Filter"
    assert actual == expected


def test_tables_of_one_width_with_different_category_counts_share_no_workspace():
    table = np.random.default_rng(0).integers(0, 9, (200, 48)).astype(float)
    for category_count in 0, 12, 1:
        index = Neighbours.fit(table, categorical=list(range(category_count)))
        assert index.nearest(table[:50].tolist(), 1).indices.ravel().tolist() == list(range(50))
