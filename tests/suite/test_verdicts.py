"""The suite accepts sound implementations and detects each fault. `sweep.py` repeats this on more seeds."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from suite import faulty, faulty_at_scale
from suite.planted import second_faults
from suite.sound import (
    SMALL_LIMITS,
    compute_two_pass_moments,
    divide_by_sigma,
    make_implementations,
    make_nearest,
    make_reduce,
)

from unitfree.testing import check, oracle, replay
from unitfree.testing._suite.implementation import ImplementationUnderTest
from unitfree.testing._suite.properties import get_property, list_properties
from unitfree.testing._suite.runner import run_property

CATALOGUE = faulty.CATALOGUE | faulty_at_scale.CATALOGUE
# These need the most expensive tables.
SLOW = {"probes_few_cells", "dot_products_for_many_pairs", "dot_products_when_wide", "float32_when_very_tall"}
SLOW |= {
    "row_indices_in_16_bits",
    "no_rule_for_many_rows",
    "sigma_from_a_sample",
    "drops_the_end_of_each_block",
}
SLOW |= {name for name, fault in CATALOGUE.items() if fault.caught_by[0].endswith("combinations")}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("welford", {"ddof": 1}),
        ("reciprocal", {"ddof": 0}),
        ("two_pass", {"ddof": 0, "precision": "float32"}),
    ],
)
def test_no_false_positive(name, options):
    report = check(*make_implementations(options["ddof"])[name], limits=SMALL_LIMITS, **options)
    assert report.ok, str(report)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_no_false_positive_at_full_size(precision):
    report = check(*make_implementations(0)["reciprocal"], precision=precision)
    assert report.ok, str(report)


@pytest.mark.parametrize(
    ("train", "query", "is_tied"),
    [
        # The relative term of w ties row 0 up to 2⁻³⁰ ≈ 9.313e-10.
        ([-1 - 1.2e-9, 1, 7], 0, False),
        ([-1 - 9.4e-10, 1, 7], 0, False),
        ([-1 - 9.3e-10, 1, 7], 0, True),
        # The input error ties it up to 2⁻²⁰, which is 8 units in the last place.
        ([2**30 - 1 - 9 * 2**-23, 2**30 + 1, 2**30 + 2**20], 2**30, False),
        ([2**30 - 1 - 7 * 2**-23, 2**30 + 1, 2**30 + 2**20], 2**30, True),
        # The cap ties it up to 1.0039 times the distance of row 1.
        ([2**52 - 502, 2**52 + 500, 2**52 + 2**45], 2**52, False),
        ([2**52 - 501.5, 2**52 + 500, 2**52 + 2**45], 2**52, True),
    ],
)
def test_level_invariant_allows_the_tie_tolerance_and_no_more(train, query, is_tied):
    case = {"train": [[value] for value in train], "queries": [[query]], "k": 1}
    assert oracle.nearest(np.array(case["train"], float), np.array([[query]], float), 1) == [
        [0 if is_tied else 1]
    ]
    for name in ("neighbours", "neighbours_independent_queries"):
        with nullcontext() if is_tied else pytest.raises(AssertionError, match="expected row 1"):
            replay(name, oracle.reduce, lambda *_: [[0]], **case)


def test_the_rule_is_sound_at_level_invariant():
    report = check(oracle.reduce, oracle.nearest, limits=SMALL_LIMITS)
    assert report.ok, str(report)


@pytest.mark.parametrize(
    ("name", "caught_by"),
    [
        ("wrong_ddof", "values"),
        ("mean_of_squares", "values"),
        ("epsilon_added_to_sigma", "powers_of_two"),
        ("raw_distance", "neighbours"),
        ("dot_product_expansion", "neighbours"),
        ("int8_then_rerank", "neighbours_many_rows"),
    ],
)
def test_fault_is_detected_in_float32(name, caught_by):
    implementation = replace(CATALOGUE[name].implementation, precision="float32")
    assert faulty.Fault(implementation, [caught_by]).list_misses(seed=0) == []


def test_ties_may_be_resolved_at_random():
    reduce, rng = make_reduce(), np.random.default_rng(0)

    def nearest(train, queries, k):
        order = rng.permutation(len(train))
        return order[make_nearest(reduce)(train[order], queries, k)]

    report = check(reduce, nearest, limits=SMALL_LIMITS)
    assert report.ok, str(report)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in CATALOGUE]
)
def test_fault_is_detected(name):
    assert CATALOGUE[name].list_misses(seed=0) == []


@pytest.mark.parametrize(
    ("name", "caught_by"),
    [
        ("TableWideConditionCheck", "many_rows"),
        ("Int64SumOfSquares", "many_rows"),
        ("UnitRangeAssumedBinary", "many_rows"),
        ("PooledOutputBuffer", "answers_kept"),
        ("OverlapAssumedSelfJoin", "neighbours_memory_layout"),
        pytest.param("ThreadRemainderDropped", "neighbours_combinations", marks=pytest.mark.slow),
    ],
)
def test_planted_fault_is_detected(name, caught_by):
    level, reduce, nearest = second_faults.FAULTS[name]
    implementation = ImplementationUnderTest(reduce, nearest, level=level)
    assert run_property(get_property(caught_by, implementation), implementation, 0, shrink=False)


def test_every_property_detects_a_fault():
    detecting = {name for fault in CATALOGUE.values() for name in fault.caught_by}
    assert detecting == {
        prop.name
        for prop in list_properties(ImplementationUnderTest(oracle.reduce, oracle.nearest, 0, "exact"))
    }


def test_a_column_of_zeros_counts_as_removed_only_below_exact():
    def reduce_to_zeros(train):
        mu, sigma = compute_two_pass_moments(train)
        return lambda points: divide_by_sigma(points, mu, np.where(np.ptp(train, axis=0) == 0, np.inf, sigma))

    replay_case = partial(
        replay, "constant_column", reduce_to_zeros, train=[[0, 2], [2, 2]], queries=[[1, 3]]
    )
    replay_case(level="invariant")
    with pytest.raises(AssertionError, match=r"a refusal, or no column \[1\]"):
        replay_case(level="exact")
