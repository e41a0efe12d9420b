"""A sharded index gives results bit-identical to those of an in-memory index, for any chunking."""

import copy
import math
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from shards.assertions import assert_identical, compute_result

from unitfree import Classifier, Imputer, Neighbours, Regressor, Scaler
from unitfree._input import read_table
from unitfree._neighbours import get_backend
from unitfree._search import local as local_backend
from unitfree._search.backend import read_query_set
from unitfree._search.handlers.lists import KNearestHandler
from unitfree._search.sharded import backend as sharded_backend
from unitfree._search.sharded.merge import merge_candidates
from unitfree._search.sharded.shard_search import CandidateCollector, search_shard

RNG = np.random.default_rng(18)
ROW_COUNT = 240
NORMAL = RNG.normal(size=(ROW_COUNT, 3)) * [1, 1e-3, 1e6]
LABELS, VALUES = RNG.choice(["a", "bb", "c"], ROW_COUNT), RNG.normal(size=(ROW_COUNT, 2)) * [1, 1e200]
INCOMPLETE = np.where(RNG.random((ROW_COUNT, 3)) < [0, 0.3, 0.3], np.nan, NORMAL.round(3))
TABLES = {
    "normal": (NORMAL, {"ddof": 1}),
    "grid": (RNG.integers(5, size=(ROW_COUNT, 3)) * 0.1, {"metric": "manhattan"}),
    "duplicates": (RNG.integers(2, size=(ROW_COUNT, 2)), {"metric": "chebyshev"}),
    "float32": (np.float32(NORMAL + np.array([1e4, 0, 0])), {"importance": [1, 0, 3]}),
    "missing cells": (INCOMPLETE, {"missing": "skip"}),
    "chain": (np.append(1 + RNG.permutation(ROW_COUNT - 2) * 2.0**-31, [0, 9])[:, None], {}),
    "tiny differences": (
        np.append(RNG.permutation(150) * 1e-200, RNG.normal(size=ROW_COUNT - 150))[:, None],
        {},
    ),
    "given scaler": (NORMAL, {"scaler": Scaler.fit(NORMAL[:50])}),
}
BLOCK_ROW_COUNTS = (0, 1, 150, 0, 3, 86)


@pytest.fixture(autouse=True)
def synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunk_array(array, row_counts=BLOCK_ROW_COUNTS):
    return da.from_array(array, (row_counts, *(2 for _ in array.shape[1:])))


def make_queries(train):
    return np.vstack([train[:6], train[-2:], (train[6:12] + train[12:18]) / 2])


@pytest.mark.parametrize("name", TABLES)
def test_neighbour_lists_match_local_index(name):
    train, options = TABLES[name]
    queries = make_queries(train)
    index, local = Neighbours.fit(chunk_array(train), **options), Neighbours.fit(train, **options)
    assert (index.scaler, len(index)) == (local.scaler, ROW_COUNT)
    for k in 1, 7, ROW_COUNT:
        assert_identical(index.nearest(queries, k), local.nearest(queries, k))
    radii = local.nearest(queries, 9).distances[:, -1]
    assert_identical(index.within(queries, radii), local.within(queries, radii))
    assert_identical(index.nearest_others(4), local.nearest_others(4))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("name", TABLES)
def test_predictions_match_local_models(name, weights):
    train, options = TABLES[name]
    queries, lazy = make_queries(train), chunk_array(train, (150, 1, 89))
    model, local = (Classifier.fit(x, LABELS, 4, weights, **options) for x in (lazy, train))
    for method in "predict", "predict_proba", "voters":
        assert_identical(getattr(model, method)(queries), getattr(local, method)(queries))
    assert_identical(model.predict_proba_others(), local.predict_proba_others())
    model, local = (Regressor.fit(x, VALUES, 4, weights, **options) for x in (lazy, train))
    assert_identical(model.predict(queries), local.predict(queries))
    assert_identical(model.predict_others(), local.predict_others())


def test_non_transitive_ties_are_merged_across_shards():
    """Row 0 ties with row 1, and row 1 with row 2. Row 0 is first in its shard, but row 2 excludes it."""
    train = np.array([[1 + 1.5 * 2.0**-30], [1 + 0.75 * 2.0**-30], [1], [9]])
    assert Neighbours.fit(train[[0, 1, 3]]).nearest([0.0], 1).indices.tolist() == [0]
    assert Neighbours.fit(chunk_array(train, (2, 2))).nearest([0.0], 1).indices.tolist() == [1]


def test_single_lazy_and_empty_queries(monkeypatch):
    monkeypatch.setattr(sharded_backend, "_MAX_BLOCK_SIZE", 50)
    model, local = (Regressor.fit(x, VALUES[:, 0]) for x in (chunk_array(NORMAL, (200, 40)), NORMAL))
    queries = NORMAL[:120] * 1.1
    lazy = chunk_array(queries, (0, 110, 10))
    assert model.predict(lazy).chunks == ((0, 110, 10),)
    unsized = lazy[lazy[:, 0] > -np.inf]
    for lazy_queries, local_queries in (
        (queries,) * 2,
        (queries[0],) * 2,
        (queries[:0],) * 2,
        (lazy, queries),
        (unsized, queries),
    ):
        assert_identical(model.predict(lazy_queries), local.predict(local_queries))
        assert_identical(model.neighbours.nearest(lazy_queries), local.neighbours.nearest(local_queries))
        assert_identical(
            model.neighbours.within(lazy_queries, 0.3), local.neighbours.within(local_queries, 0.3)
        )
    radii = np.linspace(0, 1, 120)
    assert_identical(model.neighbours.within(queries, radii), local.neighbours.within(queries, radii))
    assert_identical(model.predict_others(), local.predict_others())


def drop_middle_rows(frame):
    """Empty the second of four partitions."""
    return frame[(frame.index < 60) | (frame.index > 130)]


def test_frames_merge_their_categories_and_classes():
    frame = pd.DataFrame(
        {
            "size": INCOMPLETE[:, 1],
            "town": np.sort(RNG.choice(list("pqrstu"), ROW_COUNT))[::-1],
            "kind": pd.Categorical(RNG.choice(["x", "y", None], ROW_COUNT)),
            "name": [f"row {row}" for row in range(ROW_COUNT)],
            "same": 7,
            "label": np.sort(LABELS)[::-1],
        }
    )
    lazy, frame = dd.from_pandas(frame, 4).map_partitions(drop_middle_rows), drop_middle_rows(frame)
    options = {"categorical": ["town"], "importance": {"name": 0}, "missing": "skip", "constant": "drop"}
    train, queries = lazy.drop(columns="label"), frame.drop(columns="label")
    local = Classifier.fit(queries, frame["label"], **options)
    model = Classifier.fit(
        train, lazy["label"].repartition(npartitions=3), **options | {"categorical": iter(["town"])}
    )
    assert model.scaler == local.scaler
    assert_identical(model.classes, local.classes)
    assert_identical(model.predict(train), local.predict(queries))
    assert_identical(model.predict_others(), local.predict_others())
    unseen = {"size": 0.0, "town": "new", "kind": "x", "name": "", "same": 7}
    assert_identical(model.voters(unseen), local.voters(unseen))


@pytest.mark.parametrize("labels", [LABELS, np.arange(ROW_COUNT) // 50, LABELS[:, None] == "a"])
def test_dask_targets_may_have_other_chunks(labels):
    train, row_counts = chunk_array(NORMAL, (100, 140)), (7, 0, 200, 33)
    model, local = Classifier.fit(train, chunk_array(labels, row_counts)), Classifier.fit(NORMAL, labels)
    assert_identical(model.predict_others(), local.predict_others())
    model, local = Regressor.fit(train, chunk_array(VALUES, row_counts)), Regressor.fit(NORMAL, VALUES)
    assert_identical(model.predict(NORMAL[:9]), local.predict(NORMAL[:9]))


def test_unknown_categories_all_null_partition_and_numeric_scaler():
    frame = pd.DataFrame(
        {"size": NORMAL[:, 0], "town": [None] * 80 + [*LABELS[80:]], "kind": np.sort(LABELS)}
    )
    lazy, frame = (table.astype({"kind": "category"}) for table in (dd.from_pandas(frame, 3), frame))
    options = {"categorical": ["town"], "missing": "skip", "scaler": Scaler.fit(frame[["size"]][:50])}
    values = pd.DataFrame(VALUES)
    model = Regressor.fit(lazy, dd.from_pandas(values, 5), **options)
    assert_identical(model.predict(lazy), Regressor.fit(frame, values, **options).predict(frame))


def test_far_queries():
    train = RNG.normal(size=(600, 2))
    queries = np.array([[1e9, 1], [-1e12, 1e12], [1e200, 0]])
    index = Neighbours.fit(chunk_array(train, (400, 200)))
    assert_identical(index.nearest(queries), Neighbours.fit(train).nearest(queries), compare_stable=False)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 100), (np.float64, 1e11)])
def test_stable_list_is_invariant_under_rescaling(dtype, offset):
    train, queries = np.split(dtype(np.random.default_rng(0).normal(size=(900, 2)) + offset), [600])
    found, changed = Neighbours.fit(chunk_array(train, (400, 200))).nearest(queries, 20), np.zeros(300, bool)
    for factors in dtype(RNG.uniform(0.1, 10, (8, 2))):
        rescaled = Neighbours.fit(train * factors).nearest(queries * factors, 20)
        changed |= (rescaled.indices != found.indices).any(axis=1)
    assert found.stable.any() and changed.any()
    assert not (changed & found.stable).any()


def test_shard_returns_the_next_row_for_the_certificate():
    """With nearly every row in one shard, that shard's candidate pruning could drop the row."""
    train, queries = np.split(np.random.default_rng(0).normal(size=(2600, 2)) + 1e12, [600])
    expected = Neighbours.fit(train).nearest(queries, 1)
    assert expected.stable.any() and not expected.stable.all()
    assert_identical(Neighbours.fit(chunk_array(train, (599, 1))).nearest(queries, 1), expected)


def test_row_indices_have_64_bits_and_every_shard_must_certify():
    index, queries, handler = Neighbours.fit(NORMAL), NORMAL[:9] * 1.1, KNearestHandler(5)
    config, collector = get_backend(index).config, CandidateCollector.from_handler(handler)
    query_set = read_query_set(read_table(queries, "queries"), config, math.inf)
    first, second = (
        search_shard(local_backend.build_local_backend(config, rows), first_row, query_set, collector)
        for rows, first_row in ((NORMAL[:100], 0), (NORMAL[100:], 2**40 + 100))
    )
    expected = index.nearest(queries, 5)
    assert expected.stable.all()
    expected.indices[expected.indices >= 100] += 2**40
    second.rows.is_certified[3] = expected.stable[3] = False
    assert_identical(merge_candidates(config, query_set, handler, first, second), expected)


def test_a_table_is_read_twice_and_indexed_once(monkeypatch):
    reads, builds, build = [], [], local_backend.build_index
    monkeypatch.setattr(
        local_backend,
        "build_index",
        lambda rows, *rest, **keywords: builds.append(len(rows)) or build(rows, *rest, **keywords),
    )
    train = chunk_array(NORMAL[:, :2], (200, 40)).map_blocks(
        lambda block: reads.append(len(block)) or block, meta=NORMAL[:0]
    )
    model = Classifier.fit(train, LABELS)
    model.predict(NORMAL[:, :2])
    compute_result(model.predict_others())
    assert (sorted(reads), sorted(builds)) == ([40, 40, 200, 200], [40, 200])


def replace_row(array, row, value):
    array = array.copy()
    array[row] = value
    return array


def make_shrinking_array():
    row_counts = iter([100, 99])
    return da.from_delayed(dask.delayed(lambda: NORMAL[: next(row_counts)])(), (np.nan, 3), float)


INVALID_CALLS = {
    "training data has no rows": lambda: Neighbours.fit(chunk_array(NORMAL[:0], (0, 0))),
    "row 200, column 0: the value is missing": lambda: Neighbours.fit(
        chunk_array(replace_row(NORMAL, 200, np.nan))
    ),
    "had 100 rows when it was first read": lambda: Neighbours.fit(make_shrinking_array()),
    "labels has 9 rows": lambda: Classifier.fit(chunk_array(NORMAL), chunk_array(LABELS[:9], (4, 5))),
    "labels must have one label for each": lambda: Classifier.fit(chunk_array(NORMAL), LABELS[:9]),
    "labels is a Dask Delayed": lambda: Classifier.fit(chunk_array(NORMAL), dask.delayed(list)(LABELS)),
    "partition 2 of the values: values, row 4": lambda: Regressor.fit(
        chunk_array(NORMAL), chunk_array(replace_row(VALUES, 5, np.nan))
    ),
    "values, row 5, column 2": lambda: Regressor.fit(
        chunk_array(NORMAL), chunk_array(np.ma.masked_equal(NORMAL, NORMAL[5, 2]), (ROW_COUNT,))
    ),
    "k must be <= 240, .*got 241": lambda: Neighbours.fit(chunk_array(NORMAL)).nearest(NORMAL, 241),
    "expected 3 columns": lambda: Neighbours.fit(chunk_array(NORMAL)).nearest(chunk_array(VALUES)),
    "row 7 has no value in any measured column": lambda: Neighbours.fit(
        chunk_array(INCOMPLETE), missing="skip"
    ).nearest(replace_row(INCOMPLETE, 7, np.nan)),
    "an imputer holds its rows in memory": lambda: Imputer.fit(chunk_array(INCOMPLETE)),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_input_raises(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message]()


@pytest.mark.parametrize("save", [pickle.dumps, copy.deepcopy])
def test_pickling_and_copying_raise(save):
    model = Classifier.fit(chunk_array(NORMAL), LABELS)
    for fitted in model, model.neighbours:
        with pytest.raises(TypeError, match="cannot be saved or copied"):
            save(fitted)
