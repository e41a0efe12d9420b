"""Importance, categories, missing cells and the other metrics, alone and together."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import mixed
from sklearn.metrics.pairwise import pairwise_distances

from unitfree import Neighbours, Scaler, reference
from unitfree.testing import bounds

FACTORS = st.lists(st.sampled_from([1000, 2.54, 1 / 3, 0.45359237, 1e-7]), min_size=5, max_size=5)
PARCELS = pd.DataFrame(
    {"kg": [1.0, 2.0, None, 1.9], "mm": [100, 130, 104, 126], "box": ["a", "b", "a", None]}
)


@given(mixed.make_case_strategy(), st.integers(1, 5))
def test_every_search_equals_the_reference(case, k):
    index, power = Neighbours.fit(case.train, **case.options), reference.POWERS[case.metric]
    found, others = index.nearest(case.queries, k), index.nearest_others(k)
    within = index.within(case.queries, found.distances[:, -1])
    relative_error = Fraction(bounds.distance_error(len(case.measured_columns)))
    for i, query in enumerate(case.queries):
        intervals = case.compute_intervals(query)
        assert found.indices[i].tolist() == reference.nearest(intervals, k)
        assert within.indices[i].tolist() == reference.within(intervals, found.distances[i, -1], case.metric)
        for row_index, distance in zip(found.indices[i], found.distances[i], strict=True):
            exact = sum(intervals[row_index]) / 2
            assert (
                exact * (1 - relative_error) ** power
                <= Fraction(distance) ** power
                <= exact * (1 + relative_error) ** power
            )
    last_row = len(case.train) - 1
    assert others.indices[last_row].tolist() == reference.nearest(
        case.compute_intervals(case.train[last_row], last_row), k
    )


@given(mixed.make_case_strategy(), st.integers(1, 5), FACTORS)
def test_a_stable_list_has_the_reference_certificate_and_is_unit_invariant(case, k, factors):
    converted = case.convert_units(factors[: case.train.shape[1]])
    before, after = (
        Neighbours.fit(each_case.train, **each_case.options).nearest(each_case.queries, k)
        for each_case in (case, converted)
    )
    assert np.array_equal(before.indices[before.stable], after.indices[before.stable])
    for query in case.queries[before.stable]:
        intervals = case.compute_intervals(query)
        assert reference.is_stable(intervals, case.compute_margins(query, intervals), k)


@pytest.mark.parametrize("metric", mixed.METRICS)
@pytest.mark.parametrize("missing_fraction", [0, 0.2])
def test_ties_on_a_grid_are_stable_and_keep_their_lists(metric, missing_fraction):
    case = mixed.make_case(
        3, 3000, ["grid", "few categories", "clock", "dummy"], metric, missing_fraction, query_count=500
    )
    case = replace(case, importance=(1, 0.3, 2, 1), scale=(0, 2))
    before, after = (
        Neighbours.fit(each_case.train, **each_case.options).nearest(each_case.queries)
        for each_case in (case, case.convert_units([2.54, 1, 1000, 1]))
    )
    assert np.array_equal(before.indices, after.indices)
    assert before.stable.mean() >= 0.99


@given(mixed.make_case_strategy(), st.integers(0, 99))
def test_neither_category_names_nor_row_order_change_a_distance(case, seed):
    order, renamed = (
        np.random.default_rng(seed).permutation(len(case.train)),
        [case.train.astype(object), case.queries.astype(object)],
    )
    for table in renamed:
        for j in case.categorical:
            table[:, j] = [
                None if math.isnan(code) else f"{(code * 7 + seed) % 9001}" for code in table[:, j]
            ]
    frames = [
        pd.DataFrame(table).astype(
            {j: case.train.dtype for j in range(table.shape[1]) if j not in case.categorical}
        )
        for table in renamed
    ]
    before = Neighbours.fit(case.train, **case.options).within(case.queries, math.inf)
    after = Neighbours.fit(frames[0].iloc[order], **case.options).within(frames[1], math.inf)
    for i in range(len(case.queries)):
        assert dict(zip(before.indices[i], before.distances[i], strict=True)) == dict(
            zip(order[after.indices[i]], after.distances[i], strict=True)
        )


@pytest.mark.parametrize("metric", mixed.METRICS)
def test_a_category_counts_as_if_one_hot(metric):
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(60, 2)), rng.integers(0, 4, 60)
    index = Neighbours.fit(
        np.column_stack([numbers, codes]), categorical=[2], importance=[1, 3, 0.5], metric=metric
    )
    one_hot = np.column_stack([(numbers - numbers.mean(0)) / numbers.std(0) * [1, 3], np.eye(4)[codes] / 2])
    expected = np.sort(pairwise_distances(one_hot, metric=metric), axis=1)[:, 1:]
    np.testing.assert_allclose(index.nearest_others(59).distances, expected, rtol=1e-9)


def test_complete_rows_have_the_same_bits_under_either_missing_option():
    train = np.random.default_rng(0).normal(size=(300, 7))
    strict, lenient = (Neighbours.fit(train, missing=option).nearest_others() for option in ("raise", "skip"))
    assert np.array_equal(strict.distances, lenient.distances)


def test_frames_and_records_give_the_same_result():
    query, options = {"box": "a", "mm": 120, "kg": None}, {"missing": "skip", "importance": {"mm": 0.5}}
    records = PARCELS.astype(object).where(PARCELS.notna(), None).to_dict("records")
    indexes = (
        Neighbours.fit(PARCELS, categorical=["box"], **options),
        Neighbours.fit(PARCELS.astype({"box": "category"}), **options),
        Neighbours.fit(pl.DataFrame(records), categorical=[2], **options),
        Neighbours.fit(records, categorical=["box"], **options),
    )
    assert [index.nearest(query, 4).indices.tolist() for index in indexes] == [[2, 0, 3, 1]] * 4


def test_an_unseen_category_matches_no_row():
    index = Neighbours.fit([["a"], ["b"]], categorical=[0])
    assert index.nearest([["b"], ["z"]], 2).distances.tolist() == [[0, 2**0.5], [2**0.5, 2**0.5]]


def test_a_given_scaler_describes_the_numeric_columns():
    options = {"categorical": ["box"], "missing": "skip"}
    frame = PARCELS[["kg", "box", "mm"]]
    scaler = Scaler.fit(PARCELS[["kg", "mm"]], missing="skip")
    with_given_scaler, with_fitted_scaler = (
        Neighbours.fit(frame, scaler=scaler, **options),
        Neighbours.fit(frame, **options),
    )
    assert np.array_equal(
        with_given_scaler.nearest(frame, 3).distances, with_fitted_scaler.nearest(frame, 3).distances
    )
    assert (
        Neighbours.fit(frame, scaler=with_fitted_scaler.scaler, **options).scaler == with_fitted_scaler.scaler
    )


def test_without_scaling_distances_are_in_the_units_given():
    index = Neighbours.fit([[0, 7, 0], [3, 7, 400]], scale=False)
    assert index.nearest([0, 7, 4], 2).distances.tolist() == [4, math.hypot(3, 396)]
    assert Neighbours.fit([[0, 0], [3, 400]], scale=[1]).nearest([3, 0], 2).distances.tolist() == [2, 3]


def test_one_radius_for_each_query():
    index = Neighbours.fit([[0], [1], [2], [3]], scale=False)
    for radii in [0, 1, math.inf], np.array([0.5, 1, 9]), pd.Series([0, 1.5, 3]):
        assert [indices.tolist() for indices in index.within([[0]] * 3, radii).indices] == [
            [0],
            [0, 1],
            [0, 1, 2, 3],
        ]


INVALID_CALLS = {
    "lists 'size', which is not a column": lambda: Neighbours.fit(PARCELS, categorical=["size"]),
    "lists column 'box' twice": lambda: Neighbours.fit(PARCELS, categorical=["box", 2]),
    "column 'box'.*`categorical`": lambda: Neighbours.fit(PARCELS, missing="skip"),
    "row 2, column 'kg'.*missing=\"skip\"": lambda: Neighbours.fit(PARCELS, categorical=["box"]),
    "importance.*-1": lambda: Neighbours.fit([[0, 1], [1, 0]], importance=[1, -1]),
    "importance is 1e-320 for column 1": lambda: Neighbours.fit([[0, 1], [1, 0]], importance=[1, 1e-320]),
    "nothing is left to measure": lambda: Neighbours.fit(
        [[0, 1], [1, 1]], importance=[0, 1], constant="drop"
    ),
    "metric must be .*got 'cosine'": lambda: Neighbours.fit([[0], [1]], metric="cosine"),
    "scale lists column 1, which holds categories": lambda: Neighbours.fit(
        [[0, 1], [1, 0]], categorical=[1], scale=[1]
    ),
    "scaler standardises or drops column 1": lambda: Neighbours.fit(
        [[0, 1], [1, 0]], categorical=[1], scaler=Scaler([0, 0], [1, 1])
    ),
    r"radius must .* 1 queries, got shape \(2,\)": lambda: Neighbours.fit([[0], [1]]).within([[0]], [1, 2]),
    r"radius\[1\] must be .*got a missing value": lambda: Neighbours.fit([[0], [1]]).within(
        [[0], [1]], [1, None]
    ),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_input_raises(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message]()
