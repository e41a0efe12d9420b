"""A small batch gives the bits and the errors of the pipeline, for any handler and container."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mixed, tables

from unitfree import Classifier, Imputer, Neighbours, Regressor
from unitfree._neighbours import get_backend
from unitfree._search import pipeline, small_batch
from unitfree._search.small_batch import SmallBatchSearcher


@contextmanager
def disable_small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(small_batch.SearcherPool, "_search", lambda *_: None)
        yield


@contextmanager
def record_outcomes():
    """Yield a list that receives "small" for each search of a small batch, and "resumed" if it goes on."""
    outcomes, search, resume = [], SmallBatchSearcher.search, SmallBatchSearcher._resume_pipeline
    with pytest.MonkeyPatch.context() as patch:
        for name, function, outcome in ("search", search, "small"), ("_resume_pipeline", resume, "resumed"):
            patch.setattr(
                SmallBatchSearcher,
                name,
                lambda *arguments, function=function, outcome=outcome: (
                    outcomes.append(outcome) or function(*arguments)
                ),
            )
        yield outcomes


def call_safely(function, *arguments):
    try:
        return function(*arguments)
    except ValueError as error:
        return str(error)


def describe_result(result):
    """Return a value that is equal only for results with the same types, shapes, masks and bits."""
    if is_dataclass(result):
        return [describe_result(value) for name, value in vars(result).items() if not name.startswith("_")]
    if isinstance(result, tuple | list):
        return [describe_result(item) for item in result]
    if isinstance(result, pd.DataFrame):
        return describe_result(result.to_numpy())
    if isinstance(result, np.ndarray | np.generic):
        mask = np.ma.getmaskarray(result).tolist()
        return type(result), result.dtype, mask, np.ma.filled(result, 0).tobytes()
    return repr(result)


def assert_matches_pipeline(methods, batches):
    """Interleave `methods` on `batches`. Results are compared last, which shows one that aliases a buffer."""
    calls = [partial(call_safely, method, batch) for batch in batches for method in methods]
    with disable_small_batches():
        expected = [call() for call in calls]
    with record_outcomes() as outcomes:
        actual = [call() for call in calls * 2]
    assert describe_result(actual) == describe_result(expected * 2)
    assert "small" in outcomes
    return outcomes


def list_methods(train, labels, k, model_options, **options):
    classifier = Classifier.fit(train, labels, k, **model_options, **options)
    regressor, index = Regressor.fit(train, labels / 7, k, **model_options, **options), classifier.neighbours
    return [
        classifier.predict,
        classifier.predict_proba,
        classifier.voters,
        regressor.predict,
        partial(index.nearest, k=k),
        partial(index.within, radius=0.9),
        partial(index.within, radius=np.inf, k=k),
        partial(index.within, radius=1.7, k=k),
    ]


@settings(max_examples=12)
@given(
    mixed.make_case_strategy(row_counts=(12, 40, 300), dtypes=("f8",)),
    st.integers(1, 6),
    st.sampled_from(["uniform", "distance"]),
    st.sampled_from([1, 2, 4]),
)
def test_every_handler_matches_the_pipeline_on_mixed_tables(case, k, weights, batch_size):
    methods = list_methods(case.train, case.labels, k, {"weights": weights}, **case.options)
    if case.allow_missing:
        methods.append(Imputer.fit(case.train, k=k, **case.options).transform)
    queries = np.vstack([case.queries, case.train[:2], case.queries[-1:], case.queries[-1:]])
    assert_matches_pipeline(methods, np.split(queries, len(queries) // batch_size))


CONVERTERS = {
    "point": lambda rows: rows[0],
    "array": lambda rows: rows,
    "float32": lambda rows: rows.astype(np.float32),
    "lists": lambda rows: rows.tolist(),
    "record": lambda rows: dict(zip("abc", rows[0].tolist(), strict=True)),
    "frame": lambda rows: pd.DataFrame(rows, columns=list("abc")),
}
OPTIONS = {
    "plain": ({}, {}),
    "sample weights": ({"sample_weight": np.arange(400) % 4}, {}),
    "positive weights": ({"sample_weight": 1 + np.arange(400) % 4, "weights": "distance"}, {}),
    "equal": ({}, {"constraints": {"c": "equal"}}),
    "masked": ({"unmatched": "missing"}, {"constraints": {"c": "equal", "a": 0.5}}),
    "ranks": ({}, {"ranked": ["a"]}),
    "missing cells": ({}, {"missing": "skip"}),
    "mahalanobis": ({}, {"metric": "mahalanobis"}),
    "mahalanobis with a caliper": ({}, {"metric": "mahalanobis", "constraints": {"a": 0.5}}),
}


@pytest.mark.slow
@pytest.mark.parametrize("option_name", OPTIONS)
def test_every_option_and_container_matches_the_pipeline(option_name):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=(412, 2)).round(1), rng.integers(3, size=412)])
    train, queries = pd.DataFrame(table[:400], columns=list("abc")), table[400:]
    queries[2, 2], queries[4, 0], queries[6, 1], queries[8, 0] = 9, np.nan, np.inf, 1e30
    model_options, options = OPTIONS[option_name]
    methods = list_methods(train, np.arange(400) % 3, 3, model_options, **options)
    batches = [convert(rows) for convert in CONVERTERS.values() for rows in np.split(queries, 6)]
    assert_matches_pipeline(methods, batches)


@pytest.mark.parametrize("batch_size", [1, 3, 16, 32])
@pytest.mark.parametrize("distribution", [*tables.DISTRIBUTIONS, "many binades"])
def test_nearest_matches_the_pipeline_on_every_distribution(distribution, batch_size):
    table = tables.make_table(distribution, 3094, 3)
    queries = np.vstack([table[3000:], table[:2] * 1e11 + 1]).astype(float)
    methods = [partial(Neighbours.fit(table[:3000]).nearest, k=7)]
    assert_matches_pipeline(methods, np.split(queries, len(queries) // batch_size))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("distribution", ["gaussian", "decimal grid", "few distinct rows"])
def test_votes_need_no_later_stage(distribution, weights):
    train, queries = np.split(tables.make_table(distribution, 1024, 3), [1000])
    methods = list_methods(train, np.arange(1000) % 3, 5, {"weights": weights})[:4]
    assert "resumed" not in assert_matches_pipeline(methods, [*queries, *np.split(queries, 8)])


def test_an_ambiguous_query_resumes_the_pipeline():
    nearest = partial(Neighbours.fit([[1.0], [2.0]]).nearest, k=1)
    assert "resumed" in assert_matches_pipeline([nearest], [np.array([1.5000000002328313])])


def test_an_overflowed_batch_repeats_stage_1_only_for_its_overflowed_query(monkeypatch):
    train, queries = np.split(tables.make_table("gaussian", 2032, 3), [2000])
    within, radii = Neighbours.fit(train).within, np.append(1.0, np.full(31, 0.01))
    queries[0], query_counts, generate = train.mean(axis=0), [], pipeline.generate_candidates
    expected = within(queries, radii)
    monkeypatch.setattr(
        pipeline,
        "generate_candidates",
        lambda *arguments: query_counts.append(len(arguments[3].values)) or generate(*arguments),
    )
    assert describe_result(within(queries, radii)) == describe_result(expected)
    assert set(query_counts) == {1}


def test_threads_that_share_a_model_get_their_own_results():
    train, queries = np.split(tables.make_table("gaussian", 1015, 3), [1000])
    methods = list_methods(train, np.arange(1000) % 3, 5, {})
    calls = [partial(method, each) for query in queries for each in (query, [*query]) for method in methods]
    with disable_small_batches():
        expected = [call() for call in calls]
    with ThreadPoolExecutor(4) as pool:
        assert describe_result(list(pool.map(lambda call: call(), calls))) == describe_result(expected)


def test_a_backend_keeps_buffers_for_a_bounded_number_of_shapes():
    train = tables.make_table("gaussian", 100, 3)
    index = Neighbours.fit(train)
    for query_count in np.arange(1, 50).repeat(2):
        index.nearest(train[:query_count])
    assert 0 < len(get_backend(index)._searchers._idle_searchers) <= small_batch._MAX_SHAPES
