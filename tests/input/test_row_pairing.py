"""Omitted record keys, masked radii, and per-row values whose pandas index is in another order."""

from collections import namedtuple

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from unitfree import Classifier, Imputer, Moments, Neighbours, Regressor, Scaler
from unitfree._input import read_training_table
from unitfree.sklearn import KNeighborsClassifier, KNeighborsRegressor, StandardScaler

FRAME = pd.DataFrame({"kg": [1.0, 2, 4], "mm": [100.0, 130, 90]})
OnlyLength = namedtuple("OnlyLength", "mm")


@pytest.mark.parametrize(
    "query",
    [{"mm": 130}, [{"mm": 130}], OnlyLength(130), [OnlyLength(130)], pd.Series({"mm": 130})],
    ids=repr,
)
def test_omitted_key_is_a_missing_cell(query):
    index = Neighbours.fit(FRAME, missing="skip")
    assert index.nearest(query, 1).indices.ravel().tolist() == [1]
    assert_array_equal(index.scaler.transform(query).ravel(), index.scaler.transform([None, 130]))
    filled = Imputer.fit(FRAME, k=1).transform(query)
    assert dict(filled[0] if isinstance(query, list) else filled) == {"mm": 130, "kg": 2}
    for call in Scaler.fit(FRAME).transform, lambda queries: Neighbours.fit(FRAME).nearest(queries, 1):
        with pytest.raises(ValueError, match="row 0, column 'kg': the value is missing"):
            call(query)


@pytest.mark.parametrize("query", [{}, [{}]])
def test_query_may_omit_every_key_but_training_data_may_not(query):
    assert_array_equal(
        read_training_table(FRAME, "train")[1].read_queries(query, "queries").to_points(allow_missing=True),
        [[np.nan] * 2],
    )
    for fit in Scaler.fit, Neighbours.fit:
        with pytest.raises(ValueError, match=r"no columns|one record"):
            fit(query)


@pytest.mark.parametrize("query", [{"nm": 130}, [{"kg": 1}, {"nm": 130}], {"mm": [130]}, FRAME[["mm"]]])
def test_misspelt_key_or_absent_frame_column_is_refused(query):
    with pytest.raises(ValueError, match="matched by name"):
        Neighbours.fit(FRAME, missing="skip").nearest(query, 1)


@pytest.mark.parametrize(
    ("radius", "message"),
    [
        (np.ma.masked_equal([1, 9, 1], 9), r"radius\[1\] must be .*got a missing value"),
        (np.ma.masked, "radius.* None"),
    ],
)
def test_masked_radius_is_refused(radius, message):
    with pytest.raises(ValueError, match=message):
        Neighbours.fit(FRAME).within(FRAME, radius)


def test_radii_with_a_permuted_index_are_refused():
    with pytest.raises(ValueError, match=r"^radius .* another order"):
        Neighbours.fit(FRAME).within(FRAME, pd.Series([1, 2, 3], [2, 1, 0]))


CALLS = {
    "labels": lambda data, values: Classifier.fit(data, values, k=1).predict(FRAME).tolist(),
    "values": lambda data, values: Regressor.fit(data, values, k=1).predict(FRAME).tolist(),
    "sample_weight": lambda data, values: Scaler.fit(data, sample_weight=values),
    "sample_weight of moments": lambda data, values: Moments.of(data, sample_weight=values),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], ["a", "a", "b"], [0.5, np.nan, 1], pd.MultiIndex.from_tuples([(0, 1), (0, 2), (1, 1)])],
)
def test_permuted_index_is_refused_with_both_remedies(name, labels):
    frame = FRAME.set_axis(labels)
    values = pd.Series([1, 2, 3], frame.index)
    for data in frame, dict(frame.items()), nw.from_native(frame):
        with pytest.raises(
            ValueError, match=rf"^{name.split()[0]} .* another order.*\.loc\[.*\.to_numpy\(\)"
        ):
            CALLS[name](data, values.iloc[::-1])
    assert CALLS[name](frame, values) == CALLS[name](frame, [1, 2, 3])


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "labels",
    [[7, 1, 0], list("abc"), pd.Index([0, 1, 2], "Int64"), pd.MultiIndex.from_product([[0], [2, 1, 0]])],
)
def test_any_other_index_is_paired_by_position(name, labels):
    assert CALLS[name](FRAME, pd.Series([1, 2, 3], labels)) == CALLS[name](FRAME, [1, 2, 3])


def test_estimators_pair_by_position():
    values = pd.Series([1, 2, 3], [2, 1, 0])
    for estimator in KNeighborsClassifier(1), KNeighborsRegressor(1):
        assert estimator.fit(FRAME, values).predict(FRAME).tolist() == [1, 2, 3]
    assert StandardScaler().fit(FRAME, sample_weight=values).mean_[0] == 17 / 6
