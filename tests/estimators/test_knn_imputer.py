"""`KNNImputer` against scikit-learn's and the reference, and on tables of mixed dtypes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute

from unitfree import Imputer, reference
from unitfree.sklearn import KNNImputer, NearestNeighbors

RNG = np.random.default_rng(5)
X = RNG.normal(size=(90, 4)) * [1, 50, 0.01, 3]
X[:, 1:][RNG.random((90, 3)) < 0.2] = np.nan


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("marker", [np.nan, -999])
def test_matches_scikit_learn_on_complete_training_rows(weights, marker):
    options = {"weights": weights, "missing_values": marker}
    train, queries = X[~np.isnan(X).any(axis=1)], np.nan_to_num(X, nan=marker)
    original = queries.copy()
    actual = KNNImputer(scale=False, **options).fit(train).transform(queries)
    assert_allclose(actual, impute.KNNImputer(**options).fit(train).transform(queries), rtol=1e-5)
    assert_array_equal(queries, original)


@pytest.mark.parametrize("marker", [np.nan, -999])
def test_matches_reference_on_incomplete_training_rows(marker):
    train, queries = np.split(X, [60])
    sigma = [reference.standard_deviation(column[~np.isnan(column)]) for column in train.T]
    expected = queries.copy()
    for row, column in np.argwhere(np.isnan(queries)):
        intervals = reference.intervals(train, queries[row], sigma)
        expected[row, column] = reference.impute(intervals, train[:, column], 5)
    imputer = KNNImputer(missing_values=marker).fit(np.nan_to_num(train, nan=marker))
    assert_allclose(imputer.transform(np.nan_to_num(queries, nan=marker)), expected, rtol=1e-14)


@pytest.mark.parametrize("marker", [np.nan, -999])
def test_indicators_match_scikit_learn(marker):
    table, options = np.nan_to_num(X, nan=marker), {"missing_values": marker, "add_indicator": True}
    actual, expected = KNNImputer(**options).fit(table), impute.KNNImputer(**options).fit(table)
    assert_array_equal(actual.transform(table)[:, 4:], expected.transform(table)[:, 4:])
    assert_array_equal(actual.get_feature_names_out(), expected.get_feature_names_out())


def test_integer_marker_is_filled_with_a_fraction():
    table = np.array([[0, 1], [1, 2], [9, 7], [0, -1]])
    assert KNNImputer(n_neighbors=2, missing_values=-1).fit_transform(table)[3].tolist() == [0, 1.5]


def test_defaults_match_the_core_imputer():
    imputer = KNNImputer().fit(X)
    assert_array_equal(imputer.transform(X), Imputer.fit(X).transform(X))
    assert_array_equal(imputer.set_params(n_neighbors=1).transform(X), Imputer.fit(X, 1).transform(X))


@pytest.mark.parametrize("dtype", ["category", object])
def test_categorical_frame_is_returned_in_the_fitted_column_order(dtype):
    kinds = pd.Series(["cat", "cat", None, "dog", "dog", "dog"], dtype=dtype)
    frame = pd.DataFrame({"kg": [3, 4, 3.5, 20, 30, np.nan], "kind": kinds})
    imputer = KNNImputer(n_neighbors=2, categorical=["kind"], add_indicator=True).set_output(
        transform="pandas"
    )
    filled = imputer.fit(frame).transform(frame[["kind", "kg"]])
    assert filled.columns.tolist() == ["kg", "kind", "missingindicator_kg", "missingindicator_kind"]
    assert filled.iloc[[2, 5]].to_numpy().tolist() == [[3.5, "cat", 0, 1], [25, "dog", 1, 0]]


@pytest.mark.parametrize("keep_empty_features", [False, True])
@pytest.mark.parametrize("constant", ["raise", "drop"])
def test_an_empty_column_passes_through(constant, keep_empty_features):
    table = np.column_stack([X, np.full(90, np.nan)])
    filled = KNNImputer(constant=constant, keep_empty_features=keep_empty_features).fit_transform(table)
    np.testing.assert_array_equal(filled, np.column_stack([KNNImputer().fit_transform(X), table[:, -1]]))


PETS = pd.DataFrame(
    {
        "kg": np.float32([3, 4, 3.5, 20, 30, np.nan]),
        "cm": [20.0, 25, 22, 50, 60, 55],
        "kind": pd.Categorical(["cat", "cat", None, "dog", "dog", "dog"]),
        "ward": pd.Categorical([7, None, 7, 900, 900, 900]),
    }
).set_axis([5, 5, 3, 2, 1, 0])
CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.from_pandas(frame.astype({"ward": "string"}).astype({"ward": "category"})),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "dict": lambda frame: dict(frame.items()),
}


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_set_output_keeps_each_column_dtype(container, library):
    imputer = KNNImputer(n_neighbors=2, add_indicator=True).set_output(transform=library)
    convert = CONTAINERS[container]
    filled = imputer.fit(convert(PETS)).transform(convert(PETS[PETS.columns[::-1]]))
    if container == library == "pandas":
        assert filled.index.equals(PETS.index)
    filled = filled.to_pandas() if library == "polars" else filled
    assert filled.columns.tolist() == imputer.get_feature_names_out().tolist()
    assert list(map(str, filled.dtypes)) == ["float32", "float64", "category", "category", *["float64"] * 3]
    assert filled["kg"].tolist() == [3, 4, 3.5, 20, 30, 25]
    assert filled["kind"].tolist() == ["cat"] * 3 + ["dog"] * 3
    assert list(map(float, filled["ward"])) == [7] * 3 + [900] * 3
    assert filled.iloc[:, 4:].to_numpy().argmax(axis=0).tolist() == [5, 2, 1]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_infers_dtypes_of_object_array(library):
    table = np.array([[np.float32(kg), *cells] for kg, *cells in PETS.iloc[:, :3].to_numpy()], object)
    filled = KNNImputer(n_neighbors=2, categorical=[2]).set_output(transform=library).fit_transform(table)
    filled = filled.to_pandas() if library == "polars" else filled
    assert list(map(str, filled.dtypes)) == ["float32", "float64", "str"]
    assert filled.iloc[5].tolist() == [25, 55, "dog"]


def test_next_step_sees_float32_resolution_in_object_array():
    filled = KNNImputer(n_neighbors=2).fit_transform(PETS)
    scaler = NearestNeighbors(categorical=[2, 3]).fit(filled).neighbours_.scaler
    assert scaler.resolution[:2].tolist() == [2.0**-22, 2.0**-51]


@pytest.mark.parametrize("library", ["default", "pandas", "polars"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("marker", [-1, -1.0, np.int64(-1)])
def test_missing_values_applies_to_every_dtype(container, library, marker):
    frame = pd.DataFrame(
        {
            "kg": np.float32([3, 4, 3.5, 20, 30, -1]),
            "pixel": np.uint8([1, 2, 3, 253, 254, 255]),
            "kind": pd.Categorical(["cat", "cat", "-1", "dog", "dog", "dog"]),
            "ward": pd.Categorical([7, -1, 7, 900, 900, 900]),
        }
    )
    table = CONTAINERS[container](frame)
    imputer = KNNImputer(n_neighbors=2, missing_values=marker, add_indicator=True)
    filled = np.asarray(imputer.set_output(transform=library).fit_transform(table))
    assert filled[:, :2].T.tolist() == [[3, 4, 3.5, 20, 30, 25], [1, 2, 3, 253, 254, 255]]
    assert filled[:, 2].tolist() == ["cat"] * 3 + ["dog"] * 3
    assert list(map(float, filled[:, 3])) == [7] * 3 + [900] * 3
    assert filled[:, 4:].argmax(axis=0).tolist() == [5, 2, 1]
    assert frame["ward"].iloc[1] == -1


def test_marker_outside_the_dtype_matches_nothing():
    table = np.uint8([[0, 1], [1, 255], [9, 7]])
    assert_array_equal(KNNImputer(missing_values=-1).fit_transform(table), table)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("container", ["pandas", "arrow", "polars"])
def test_set_output_keeps_ordered_levels_and_booleans(container, library):
    sizes = pd.Categorical(["S", "S", "-1", "L", "L", "L"], ["S", "-1", "M", "L"], ordered=True)
    frame = PETS.assign(size=sizes, tame=pd.array([True, True, True, None, False, False], "boolean"))
    imputer = KNNImputer(n_neighbors=2, missing_values=-1).set_output(transform=library)
    table = CONTAINERS[container](frame)
    if container == "polars":
        table = table.cast({"size": pl.Enum(list(sizes.categories))})
    filled = imputer.fit_transform(table)
    filled = filled.to_pandas() if library == "polars" else filled
    assert filled["size"].cat.ordered and filled["size"].tolist() == ["S"] * 3 + ["L"] * 3
    assert filled["tame"].dtype.kind == "b" and filled["tame"].tolist() == [True] * 3 + [False] * 3
    assert imputer.model_.scaler.sigma[4] == 2  # from S to L, without the marker's level
