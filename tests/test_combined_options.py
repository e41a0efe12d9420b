"""Dates, ordered levels, ranks, categories, missing cells, constraints, weights and shards, all together."""

import math
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import typed

from unitfree import Classifier, Imputer, Regressor, reference

CASES, NEIGHBOUR_COUNTS = typed.make_case_strategy(), st.integers(1, 5)
ANY_SIZE_CASES = CASES | typed.make_case_strategy((200, 900))
WEIGHTS = st.sampled_from(["uniform", "distance"])
SLOW_EXAMPLES = settings(max_examples=settings().max_examples // 5)


def compute_answers(case, train, queries, k, weights, order=slice(None), **options):
    """Return the answers that no row order changes. `train` has the rows `case.train.iloc[order]`."""
    options = case.options | options
    votes = {"sample_weight": case.row_weights[order], "unmatched": "missing"}
    classifier = Classifier.fit(
        train, case.labels[order], k, weights, class_weight="balanced", **options, **votes
    )
    regressor = Regressor.fit(train, case.labels[order] / 7, k, weights, **options, **votes)
    voters, row_indices = classifier.voters(queries), np.arange(case.row_count)[order]
    return {
        "voters": [sorted(row_indices[rows]) for rows in voters.indices],
        "classes": classifier.predict(queries).tolist(),
        "probabilities": classifier.predict_proba(queries).tolist(),
        "means": regressor.predict(queries).tolist(),
    }


@SLOW_EXAMPLES
@given(CASES, NEIGHBOUR_COUNTS, WEIGHTS)
def test_lists_and_predictions_equal_the_reference(case, k, weights):
    options = case.options | {"sample_weight": case.row_weights, "unmatched": "missing"}
    model = Classifier.fit(case.train, case.labels, k, weights, **options)
    means = Regressor.fit(case.train, case.labels / 7, k, **options).predict(case.queries)
    found, classes = model.neighbours.within(case.queries, math.inf, k=k), model.predict(case.queries)
    sizes = dict(enumerate(np.bincount(case.labels)))
    for query, intervals in enumerate(case.compute_intervals(case.queries)):
        rows = {row_index: each for row_index, each in intervals.items() if case.row_weights[row_index]}
        assert found.indices[query].tolist() == reference.nearest(intervals, k)
        if not rows:
            assert classes[query] is means[query] is np.ma.masked
            continue
        count, factors = min(k, len(rows)), case.row_weights.tolist()
        arguments = weights == "distance", case.metric, sizes, factors
        assert classes[query] == reference.elect(rows, case.labels, count, *arguments)
        voters = reference.voters(rows, count)
        assert means[query] == reference.mean(
            (case.labels[voters] / 7).tolist(), [factors[i] for i in voters]
        )


@SLOW_EXAMPLES
@given(
    ANY_SIZE_CASES,
    NEIGHBOUR_COUNTS,
    WEIGHTS,
    st.sampled_from([pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("records")]),
)
def test_row_order_container_and_saving_change_no_bit(case, k, weights, convert):
    order = np.random.default_rng(case.seed).permutation(case.row_count)
    shuffled, queries = convert(case.train.iloc[order].reset_index(drop=True)), convert(case.queries)
    expected = compute_answers(case, case.train, case.queries, k, weights)
    assert compute_answers(case, shuffled, queries, k, weights, order) == expected
    imputer = Imputer.fit(case.train, k, weights, **case.options)
    for other in Imputer.fit(shuffled, k, weights, **case.options), pickle.loads(pickle.dumps(imputer)):
        pd.testing.assert_frame_equal(
            other.transform(case.queries), imputer.transform(case.queries), check_exact=True
        )


@SLOW_EXAMPLES
@given(ANY_SIZE_CASES, NEIGHBOUR_COUNTS, st.sampled_from([1000, 2.54, 1 / 3]))
def test_units_time_zones_and_monotone_maps_change_no_prediction(case, k, factor):
    def convert_units(frame):
        sent = (frame["sent"] + pd.Timedelta(days=4000)).dt.tz_convert("Asia/Kolkata").dt.as_unit("s")
        return frame.assign(kg=frame["kg"] * factor, fuel=np.log(frame["fuel"]), sent=sent)

    constraints = {name: each * factor if name == "kg" else each for name, each in case.constraints.items()}
    train, queries = convert_units(case.train), convert_units(case.queries)
    actual = compute_answers(case, train, queries, k, "uniform", constraints=constraints or None)
    assert actual == compute_answers(case, case.train, case.queries, k, "uniform")


@settings(max_examples=settings().max_examples // 20)
@given(ANY_SIZE_CASES, NEIGHBOUR_COUNTS, WEIGHTS, st.integers(2, 4))
def test_shards_change_no_bit(case, k, weights, shard_count):
    sharded = dd.from_pandas(case.train, shard_count)
    actual = compute_answers(case, sharded, case.queries, k, weights)
    assert actual == compute_answers(case, case.train, case.queries, k, weights)
    imputer = Imputer.fit(case.train, k, weights, **case.options)
    filled = imputer.transform(dd.from_pandas(case.queries, shard_count)).compute()
    assert filled.astype(str).equals(imputer.transform(case.queries).astype(str))
