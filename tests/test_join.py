"""`join_nearest` joins the rows that the reference selects, and loses no column, label or value."""

import math
import pickle
import sys
from datetime import date

import dask.array as da
import dask.dataframe as dd
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from samples.mixed import make_case_strategy
from scipy import sparse

from unitfree import Neighbours, join_nearest, reference

LARGE = 2**60 + 1  # not a float64
LEFT = {"name": ["p", "q", "r"], "x": [5.0, 50.0, 7.0]}
RIGHT = {
    "x": [4.9, 5.1, 7.0],
    "key": [LARGE, 2, 3],
    "flag": [True, False, True],
    "day": [date(2020, 1, 1)] * 3,
}
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
CASES, RADII = make_case_strategy(dtypes=("f8",)), st.sampled_from([0, 1, 2**0.5, math.inf])
few_examples = settings(max_examples=settings().max_examples // 4)


def list_pairs(joined):
    """Return the left position, right position and distance of each match of two arrays."""
    return list(joined[["index_right", "distance"]].dropna().itertuples(name=None))


@few_examples
@given(CASES, RADII, st.sampled_from([1, 2, 7, 100]), st.sampled_from(["all", "first"]))
def test_matches_agree_with_the_reference(case, radius, k, ties):
    joined = join_nearest(case.queries, case.train, k, radius=radius, ties=ties, **case.options)
    for position, query in enumerate(case.queries):
        intervals = case.compute_intervals(query)
        if ties == "all":
            intervals = {row: intervals[row] for row in reference.voters(intervals, min(k, len(intervals)))}
        expected = reference.within(intervals, min(radius, 1e300), case.metric)[
            : k if ties == "first" else None
        ]
        assert joined.loc[[position], "index_right"].fillna(-1).tolist() == (expected or [-1])


@few_examples
@given(CASES, RADII, st.integers(1, 3), st.randoms(use_true_random=False))
def test_matches_depend_on_neither_row_order_nor_units(case, radius, k, random):
    order = np.array(random.sample(range(len(case.train)), len(case.train)))
    converted = case.convert_units([2.0 ** random.randint(-30, 30) for _ in case.importance])
    expected = list_pairs(join_nearest(case.queries, case.train, k, radius=radius, **case.options))
    joined = join_nearest(converted.queries[::-1], converted.train[order], k, radius=radius, **case.options)
    last = len(case.queries) - 1
    assert sorted((last - i, order[j], distance) for i, j, distance in list_pairs(joined)) == sorted(expected)


@pytest.mark.parametrize("right_library", LIBRARIES)
@pytest.mark.parametrize("left_library", LIBRARIES)
def test_every_pair_of_libraries_keeps_ties_unmatched_rows_and_exact_values(left_library, right_library):
    left, right = LIBRARIES[left_library](LEFT), LIBRARIES[right_library](RIGHT)
    joined = join_nearest(left, right, radius=1)
    assert type(joined) is type(left)
    frame = nw.from_native(joined)
    assert frame.columns == ["name", "x", "x_right", "key", "flag", "day", "index_right", "distance"]
    columns = frame.to_arrow().to_pydict()
    assert (columns["name"], columns["x_right"]) == (list("ppqr"), [4.9, 5.1, None, 7.0])
    assert (columns["key"], columns["flag"]) == ([LARGE, 2, None, 3], [True, False, None, True])
    assert (columns["index_right"], columns["distance"][2:]) == ([0, 1, None, 2], [None, 0])
    assert nw.from_native(join_nearest(left, right, ties="first"))["index_right"].to_list() == [0, 2, 2]
    for no_matches in join_nearest(left[:0], right), join_nearest(left[:2], right, radius=0):
        assert nw.from_native(no_matches).columns == frame.columns
        assert nw.from_native(no_matches)["key"].null_count() == len(no_matches)


def test_dicts_records_and_streams_are_joined_as_frames_are():
    expected = join_nearest(pd.DataFrame(LEFT), pd.DataFrame(RIGHT))
    assert expected["key"].dtype == np.int64
    assert_frame_equal(join_nearest(pd.DataFrame(LEFT).to_dict("records"), RIGHT), expected)
    assert_frame_equal(join_nearest(nw.from_native(pd.DataFrame(LEFT)), RIGHT), expected)
    left, right = pa.table(LEFT), pa.table(RIGHT)
    assert join_nearest(left.to_reader(), right.to_reader()).equals(join_nearest(left, right))


def test_duckdb_intervals_and_enums_are_measured_as_in_a_fit():
    query = "select size::enum('S', 'M', 'L') size, to_days(n) age from (values {}) t(size, n)"
    left, right = duckdb.sql(query.format("('M', 2)")), duckdb.sql(query.format("('S', 1), ('L', 5)"))
    expected = Neighbours.fit(right).nearest(left, k=2).distances[0].tolist()
    assert join_nearest(left, right, k=2)["distance"].to_pylist() == expected == [1.25**0.5, 3.25**0.5]


def test_arrow_views_and_record_batches_are_joined():
    right = pl.DataFrame(RIGHT).with_columns(
        text=pl.lit("t"), words=pl.lit(["u"]), record=pl.struct(pl.lit("v"))
    )
    joined = join_nearest(pa.record_batch(LEFT), pa.table(right), radius=1)
    assert joined.to_pylist() == join_nearest(pl.DataFrame(LEFT), right, radius=1).to_dicts()


def test_column_names_need_not_be_strings():
    left = pd.DataFrame({("p", "x"): [1.0, 9.0]})
    right = pd.DataFrame({("p", "x"): [1.0, 2.0], ("p", "y"): [3, 4]})
    joined = join_nearest(left, right, radius=1)
    assert list(joined) == [("p", "x"), "('p', 'x')_right", ("p", "y"), "index_right", "distance"]
    assert joined[("p", "y")].tolist() == [3, pd.NA]


def test_pandas_index_labels_are_kept_on_both_sides():
    left = pd.DataFrame(LEFT, pd.Index(["u", "u", "v"], name="id"))
    right = pd.DataFrame(
        RIGHT, pd.MultiIndex.from_arrays([[9, 9, 8], list("abc"), [1, 2, 3]], names=["id", None, None])
    )
    joined = join_nearest(left, right, radius=pd.Series([1, 0, 1], left.index))
    assert joined.index.equals(left.index[[0, 0, 1, 2]])
    assert joined.index.name == "id"
    labels = joined[["id_right", "index_right", "index_right_right"]].dropna()
    assert labels.to_numpy().tolist() == [[9, "a", 1], [9, "b", 2], [8, "c", 3]]
    assert join_nearest(pl.DataFrame(LEFT), right.droplevel([0, 2]))["index_right"].to_list() == list("abcc")


@pytest.mark.parametrize("make_frame", LIBRARIES.values())
def test_clashing_names_lose_no_column(make_frame):
    left = make_frame({"x": [0.0], "x_right": [1], "distance": [2], "index_right": [3]})
    right = make_frame({"x": [4.0], "x_right_right": [5], "distance": [6], "distance_": [7]})
    assert nw.from_native(join_nearest(left, right, columns=["x"], scale=False)).rows(named=True) == [
        {"x": 0, "x_right": 1, "distance": 2, "index_right": 3}
        | {"x_right_right_right": 4, "x_right_right": 5, "distance_right": 6, "distance_": 7}
        | {"index_right_right": 0, "distance__": 4}
    ]


def test_a_left_row_without_measured_cells_has_no_match():
    left = pl.DataFrame({"x": [None, 7.0, None, 4.9, None], "name": list("abcde")})
    joined = join_nearest(left, pl.DataFrame(RIGHT), radius=[9, 0, 9, 0.5, 9], missing="skip")
    assert joined["index_right"].to_list() == [None, 2, None, 0, None]
    assert join_nearest(left[:1], pl.DataFrame(RIGHT), missing="skip")["distance"].to_list() == [None]
    with pytest.raises(ValueError, match=r"left, row 0, column 'x'"):
        join_nearest(left, pl.DataFrame(RIGHT))
    with pytest.raises(ValueError, match=r"right, row 0, column 'x'"):
        join_nearest(pl.DataFrame(RIGHT), left)


def test_constraints_can_leave_a_row_with_fewer_matches_or_none():
    left = pd.DataFrame({"site": ["a", "b", "c", None], "x": 0.0, "note": "n"})
    right = pd.DataFrame({"y": 1, "x": [3.0, 1.0, 2.0, 9.0], "site": list("aaab")})
    for ties in "all", "first":
        for columns in None, ["x"]:
            joined = join_nearest(left, right, 2, ties=ties, columns=columns, constraints={"site": "equal"})
            assert joined.index.tolist() == [0, 0, 1, 2, 3]
            assert joined["index_right"].fillna(-1).tolist() == [1, 2, 3, -1, -1]


def test_distances_have_the_bits_of_a_search():
    left, right = np.random.default_rng(0).normal(size=(2, 3000, 3))
    joined, found = join_nearest(left, right, 3), Neighbours.fit(right).nearest(left, 3)
    assert np.array_equal(joined["distance"], found.distances.ravel())
    assert np.array_equal(joined[["0_right", "1_right", "2_right"]], right[found.indices.ravel()])


@pytest.mark.parametrize(("left_count", "right_count"), [(3, 0), (0, 3), (2, 2)])
def test_partitions_change_nothing(left_count, right_count):
    rng = np.random.default_rng(0)
    left = pd.DataFrame({"x": rng.integers(0, 60, 40) / 10, "n": range(40)}, range(100, 140))
    right = pd.DataFrame({"x": rng.integers(0, 30, 30) / 10, "m": range(30)}, range(200, 230))
    right["kind"] = pd.Categorical(list("abc") * 10)
    expected = join_nearest(left, right, 2, radius=0.5)
    assert expected["m"].isna().any()
    joined = join_nearest(
        dd.from_pandas(left, left_count) if left_count else left,
        dd.from_pandas(right, right_count) if right_count else right,
        2,
        radius=0.5,
    )
    if left_count:  # a cluster's scheduler receives the graph as a pickle
        joined = pickle.loads(pickle.dumps(joined)).compute()
    assert_frame_equal(joined, expected)


@pytest.mark.parametrize(
    ("left", "options", "error", "message"),
    [
        ({"y": [1]}, {}, ValueError, r"no column in common: left has \['y'\]"),
        (LEFT, {"k": 0}, ValueError, "k must be an integer >= 1"),
        (LEFT, {"ties": "last"}, ValueError, "ties must be 'all' or 'first'"),
        (LEFT, {"radius": -1}, ValueError, "radius must be a number >= 0"),
        (LEFT, {"on": "x"}, TypeError, r"join_nearest\(\) got an unexpected keyword argument 'on'"),
        (pl.LazyFrame(LEFT), {}, ValueError, r"left is a lazy frame\. Pass \.collect\(\)"),
        (da.ones((2, 1)), {}, ValueError, "left must be a Dask frame"),
    ],
)
def test_invalid_arguments_are_refused(left, options, error, message):
    with pytest.raises(error, match=message):
        join_nearest(left, RIGHT, **options)


def test_a_labelled_array_joins_as_its_values_do_and_a_sparse_one_is_refused():
    rows = np.arange(6.0).reshape(3, 2) ** 2
    assert_frame_equal(join_nearest(xarray.DataArray(rows), xarray.DataArray(rows)), join_nearest(rows, rows))
    for convert in sparse.csr_matrix, sparse.coo_array:
        with pytest.raises(ValueError, match=r"right is sparse.*toarray"):
            join_nearest(rows, convert(rows))


def test_joining_dicts_without_pandas_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match=r"needs pandas.*frames of another library"):
        join_nearest({"x": [1.0]}, {"x": [1.0, 3.0]})
