"""Labels and values of every common type are accepted, and fitted models are frozen."""

import copy
import dataclasses
import datetime
import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

from unitfree import Classifier, Regressor
from unitfree.sklearn import KNeighborsClassifier

ROWS = [[0.0], [1.0], [5.0]]
Size = enum.Enum("Size", "SMALL LARGE")
SERIES = [list, pd.Series, pl.Series, pa.array]


@pytest.mark.parametrize("container", [*SERIES, pd.Categorical, tuple, np.array, pd.array, pd.Index])
@pytest.mark.parametrize(
    "pair",
    [
        ("b", "a"),
        (7, -1),
        (True, False),
        (0.5, 2.5),
        (2**62 + 1, 2**62),
        (datetime.date.max, datetime.date.min),
    ],
)
def test_predictions_keep_the_label_values(container, pair):
    labels = [*pair, pair[0]]
    model = Classifier.fit(ROWS, container(labels), k=1)
    assert model.predict(ROWS).tolist() == labels
    assert model.classes.tolist() == sorted(pair)
    assert model.predict(ROWS[1]) == pair[1]


@pytest.mark.parametrize(
    "labels",
    [
        [Size.SMALL, Size.LARGE, Size.SMALL],
        [2**64 + 1, 2**64, -1],
        [2**63 + 1, 2**63, -1],
        [2**53 + 1, 2**53, 0.5],
        ["a", "a\0", "é"],
        [b"x", b"y", b"x"],
        pl.Series([2**70 + 1, 2**70, 0], dtype=pl.Int128),
        pl.Series(["u", "v", "u"], dtype=pl.Categorical),
        pd.Series([2**62 + 1, 2**62, 0], dtype="Int64"),
        pd.Series(pd.date_range("2020", periods=3, tz="UTC")),
        pd.Series([(1, 2), (0, 3), (1, 2)]),
        np.array(["u", "v", "u"], np.dtypes.StringDType()),
    ],
)
def test_labels_that_numpy_would_merge_or_refuse_stay_distinct(labels):
    assert Classifier.fit(ROWS, labels, k=1).predict(ROWS).tolist() == list(labels)


@pytest.mark.parametrize("labels", [[1, 2.0, 3], (np.int8(1), 2, np.float32(3)), [True, 2, 3]])
def test_numbers_of_several_types_are_labels_that_can_be_scored(labels):
    model = KNeighborsClassifier(1).fit(ROWS, labels)
    assert model.classes_.tolist() == [1, 2, 3]
    assert model.score(ROWS, labels) == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_one_column_frame_holds_labels(frame):
    assert Classifier.fit(ROWS, frame({"y": list("aba")}), k=1).predict(ROWS).tolist() == list("aba")


@pytest.mark.parametrize(
    "targets",
    [
        *(series([1, None, 2]) for series in SERIES),
        [1.0, np.nan, 2.0],
        [1, pd.NA, 2],
        [1, np.ma.masked, 2],
        pd.array([1, None, 2], "Int64"),
        np.ma.masked_equal([1, 9, 2], 9),
        list(np.ma.masked_equal([[1], [9], [2]], 9)),
    ],
)
@pytest.mark.parametrize("model", [Classifier, Regressor])
def test_missing_number_is_refused_with_its_row(model, targets):
    with pytest.raises(ValueError, match=r"row 1.* missing"):
        model.fit(ROWS, targets, k=1)


@pytest.mark.parametrize(
    "labels",
    [
        *(series(["a", None, "b"]) for series in SERIES),
        ["a", np.nan, "b"],
        pd.Series(["a", None, "b"], dtype="category"),
        pd.Series([1, None, 2], dtype="category"),
        pa.array(["a", None, "b"]).dictionary_encode(),
        pa.array(["a", None, "b"]).dictionary_encode(null_encoding="encode"),
        pa.chunked_array([pa.array([1, None, 2]).dictionary_encode()]),
        pa.table({"y": pa.array(["a", None, "b"]).dictionary_encode()}),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(["a", None, "b"]).dictionary_encode())),
        pc.run_end_encode(pa.array(["a", None, "b"])),
        pl.Series(["a", None, "b"], dtype=pl.Enum(["b", "a"])),
        pl.Series([datetime.date.max, None, datetime.date.min]),
        pd.to_datetime(["2020", None, "2021"]),
        pd.to_datetime(["2020", None, "2021"], utc=True),
    ],
)
def test_missing_label_is_refused_with_its_row(labels):
    with pytest.raises(ValueError, match="row 1: the label is missing"):
        Classifier.fit(ROWS, labels, k=1)


@pytest.mark.parametrize(
    ("model", "targets", "message"),
    [
        (Classifier, [1, "1", 2], "int and str cannot be sorted"),
        (Classifier, [1, 2], "each of the 3 training rows"),
        (Classifier, np.eye(3), "one label for each"),
        (Classifier, "abc", "labels is a str.*Pass an array"),
        (Classifier, None, "labels is a NoneType"),
        (Regressor, None, "values is a NoneType"),
        (Regressor, [1, 2], "each of the 3 training rows"),
        (Regressor, np.zeros((3, 1, 1)), "each of the 3 training rows"),
        (Regressor, [1, "2", 3], "row 1.* text"),
        (Regressor, pl.Series(["1", "2", "3"]), "text"),
        (Regressor, pd.Series([1, 2, 3], dtype="category"), "Categorical.*Convert it"),
        (Regressor, [1, np.inf, 3], "row 1.* not finite"),
        (Regressor, [0.5, 2**53 + 1, 3], "row 1.* integer"),
        (Regressor, pl.Series([0, 2**70 + 1, 3], dtype=pl.Int128), "row 1.* integer"),
        (Regressor, pd.DataFrame({"u": 0.5, "v": [0, 2**53 + 1, 3]}), "row 1, column 'v'.* integer"),
    ],
)
def test_invalid_targets_raise_a_specific_error(model, targets, message):
    with pytest.raises(ValueError, match=message):
        model.fit(ROWS, targets, k=1)


@pytest.mark.parametrize(
    "values",
    [
        *(series([4, 2, 8]) for series in [*SERIES, np.float32, pd.array]),
        [True, False, True],
        [[1, 2], [3, 4.5], [5, 6]],
        np.array([[1], [2], [3]]),
        *(frame({"u": [1, 2, 3], "v": [0.5, 0, 1]}) for frame in (pd.DataFrame, pl.DataFrame, pa.table)),
    ],
)
def test_predictions_have_the_shape_of_the_values(values):
    model, expected = Regressor.fit(ROWS, values, k=1), np.asarray(values).astype(float)
    assert_array_equal(model.predict(ROWS), expected, strict=True)
    assert_array_equal(model.predict(ROWS[1]), expected[1], strict=True)
    assert model.predict(np.empty((0, 1))).shape == expected[:0].shape


def iter_arrays(value):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple) or dataclasses.is_dataclass(value):
        for part in value if isinstance(value, tuple) else vars(value).values():
            yield from iter_arrays(part)


@pytest.mark.parametrize(
    "clone", [lambda m: m, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
@pytest.mark.parametrize("model_class", [Classifier, Regressor])
def test_models_and_their_copies_are_frozen_and_share_nothing_with_the_caller(model_class, clone):
    rows, targets = np.array(ROWS), np.array([3.0, 1.0, 2.0])
    model = clone(model_class.fit(rows, targets, k=2, weights="distance"))
    rows[:] = targets[:] = 0
    model.predict(ROWS)[:] = 0
    assert model.predict(ROWS).tolist() == [3, 1, 2]
    assert {array.flags.writeable for array in iter_arrays(model)} == {False}
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.k = 1
