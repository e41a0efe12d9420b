"""A boolean is imputed by a vote, in its own dtype, and an ordered category by the lower median."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unitfree import Imputer, reference
from unitfree._search import exact_fallback

LEVELS = ["XS", "S", "M", "L", "XL"]  # not in alphabetical order
FLAGS = {"x": [0.0, 1, 2, 3, 10, 11, 12, 13], "flag": [True, True, False, None, False, False, True, None]}
FILLED_FLAGS = [True, True, False, True, False, False, True, False]  # the means would be 2/3 and 1/3
CONTAINERS = {
    "pandas boolean": lambda: pd.DataFrame(FLAGS).astype({"flag": "boolean"}),
    "pandas object": lambda: pd.DataFrame(FLAGS),
    "pandas Arrow": lambda: pd.DataFrame(FLAGS).astype({"flag": "bool[pyarrow]"}),
    "polars": lambda: pl.DataFrame(FLAGS),
    "pyarrow": lambda: pa.table(FLAGS),
    "dict": lambda: FLAGS,
}


@pytest.mark.parametrize("importance", [1, 0])
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_boolean_is_imputed_by_a_vote_in_its_own_dtype(container, importance):
    table = CONTAINERS[container]()
    filled = Imputer.fit(table, k=3, importance={"flag": importance}).transform(table)["flag"]
    values = filled.to_pylist() if container == "pyarrow" else list(filled)
    assert values == FILLED_FLAGS
    assert all(isinstance(value, bool | np.bool_) for value in values)
    assert type(filled) is type(table["flag"])
    for attribute in "dtype", "type":
        assert getattr(filled, attribute, None) == getattr(table["flag"], attribute, None)


def make_frame(positions, codes):
    """Return a frame with a number and an ordered category, whose missing code is −1."""
    sizes = pd.Categorical.from_codes(codes, LEVELS, ordered=True)
    return pd.DataFrame({"x": np.array(positions, float), "size": sizes})


def impute_level(positions, codes, query, k, weights="uniform", **options):
    imputer = Imputer.fit(make_frame(positions, codes), k, weights, **options)
    filled = imputer.transform(make_frame([query], [-1]))["size"]
    assert filled.dtype == pd.CategoricalDtype(LEVELS, ordered=True)
    return filled.cat.codes[0]


@pytest.mark.parametrize("importance", [1, 0])
@pytest.mark.parametrize(
    ("codes", "weights", "expected"),
    [
        ([0, 0, 1, 3, 4], "uniform", 1),  # the mode is 0, and the mean rounds to 2
        ([4, 3, 1, 0], "uniform", 1),  # the upper median is 3
        ([4, 0, 0], "uniform", 0),
        ([4, 0, 0], "distance", 4),  # 1 against 1/2 + 1/3
        ([4, 2, 0, 0], "distance", 2),  # 1 against 1/2 + 1/3 + 1/4
    ],
)
def test_an_ordered_category_is_imputed_by_the_lower_median(codes, weights, expected, importance):
    positions = np.arange(1, len(codes) + 1)
    assert impute_level(positions, codes, 0, len(codes), weights, importance={"size": importance}) == expected


@pytest.mark.parametrize("factor", [1, 0.1, 2.54, 1e-7])
@pytest.mark.parametrize("codes", [[4, 1, 1], [1, 4, 4]])
def test_weights_that_split_in_half_give_the_lower_level_in_any_unit(codes, factor):
    positions = np.array([9, 10, 13]) * factor  # the weights are 1/2, 1/3 and 1/6
    assert impute_level(positions, codes, 7 * factor, 3, "distance") == 1


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_median_at_the_tie_boundary_is_resolved_in_exact_arithmetic(metric, monkeypatch):
    """The lower level is the median as long as its row ties with the nearer row of the upper level."""
    calls, rank_exactly = [], exact_fallback._rank_exactly
    monkeypatch.setattr(
        exact_fallback, "_rank_exactly", lambda *args: calls.append(args) or rank_exactly(*args)
    )

    def compute_expected(query):
        return reference.impute(
            reference.intervals([[1.0], [2.0]], [query], [0.5], metric=metric),
            [0, 4],
            1,
            metric=metric,
            ordinal=True,
        )

    tied, untied = 1.5, 1.6
    while (middle := (tied + untied) / 2) not in (tied, untied):
        tied, untied = (middle, untied) if compute_expected(middle) == 0 else (tied, middle)
    for k, weights in (1, "uniform"), (2, "distance"):
        for query, expected in (tied, 0), (untied, 4):
            calls.clear()
            assert impute_level([1, 2], [0, 4], query, k, weights, metric=metric) == expected
            assert calls


@st.composite
def draw_columns(draw):
    """Draw integer positions and level codes. The first two rows differ in both, and are complete."""
    rows = draw(st.lists(st.tuples(st.integers(-6, 6), st.integers(-1, 4)), max_size=30))
    return tuple(zip((-7, 0), (7, 4), *rows, strict=True))


@given(draw_columns(), st.integers(-7, 7), st.integers(1, 6), st.sampled_from([1, 0]), st.data())
def test_the_median_equals_the_reference_in_any_unit_and_row_order(columns, query, k, importance, data):
    positions, codes = map(np.array, columns)
    intervals = reference.intervals(
        positions[:, None].tolist(), [query], [reference.standard_deviation(columns[0])]
    )
    expected = reference.impute(intervals, np.where(codes < 0, np.nan, codes).tolist(), k, ordinal=True)
    order = data.draw(st.permutations(range(len(codes))), label="order")
    factor = data.draw(st.sampled_from([1, 0.1, 2.54]), label="factor")
    options = {"importance": {"size": importance}}
    assert impute_level(positions[order] * factor, codes[order], query * factor, k, **options) == expected


@given(
    draw_columns(),
    st.integers(-7, 7),
    st.integers(1, 6),
    st.sampled_from([1, 0]),
    st.sampled_from([1, 0.1, 2.54]),
)
def test_the_weighted_median_equals_that_of_exact_weights(columns, query, k, importance, factor):
    """The distances are small integers, so unequal sums of weights are far from tying."""
    positions, codes = map(np.array, columns)
    distances, donor_codes = abs(positions - query)[codes >= 0], codes[codes >= 0]
    is_voter = distances <= np.sort(distances)[:k][-1]
    weights = distances == 0 if 0 in distances else is_voter * (np.lcm.reduce(distances) // distances)
    cumulative_weights = np.bincount(donor_codes, weights).cumsum()
    expected = np.argmax(2 * cumulative_weights >= cumulative_weights[-1])
    options = {"importance": {"size": importance}}
    assert impute_level(positions * factor, codes, query * factor, k, "distance", **options) == expected
