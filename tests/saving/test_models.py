"""Indexes and models, saved with every option. Never write the file in kept/ again."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saving.loaders import reload_via_buffers, reload_via_memory_map, reload_via_skops

from unitfree import Classifier, Imputer, Moments, Neighbours, Regressor

RELEASED_PICKLE = Path(__file__).with_name("kept") / "fitted-0.2.pickle"
TRAIN = pd.DataFrame(
    {
        "kg": [1.0, 2.0, None, 1.8, 1.1],
        "batch": 7,
        "mm": np.float32([100, 130, 104, 126, 101]),
        "box": ["a", "b", "a", None, "c"],
        "price": [3, None, 4, 7, 3.5],
        "ripe": [0, 1, 1, 0, 1],
    }
)
OPTIONS = {
    "constant": "drop",
    "missing": "skip",
    "scale": ["kg", "batch", "mm"],
    "importance": {"kg": 0.3, "price": 0},
    "categorical": ["box"],
}


def fit_objects():
    return (
        Moments.of(TRAIN[["mm", "ripe"]], sample_weight=[0.1, 1, 0, 3, 1e-9]),
        Neighbours.fit(TRAIN, metric="chebyshev", **OPTIONS),
        Classifier.fit(TRAIN, list("pqpqr"), 2, "distance", metric="manhattan", **OPTIONS),
        Regressor.fit(TRAIN, np.arange(10).reshape(5, 2) / 7, 2, **OPTIONS),
        Imputer.fit(TRAIN, 2, **OPTIONS),
    )


def compute_results(moments, index, classifier, regressor, imputer):
    queries = TRAIN.assign(mm=TRAIN["mm"] + 3).iloc[:, ::-1]
    arrays = (
        *vars(index.nearest(queries, 3)).values(),
        classifier.predict_proba(queries),
        regressor.predict(queries),
    )
    filled = imputer.transform(queries).to_dict("list")
    return (
        moments,
        index.scaler,
        classifier.predict(queries).tolist(),
        filled,
        [array.tobytes() for array in arrays],
    )


def reload_via_deep_copy(value, _):
    return copy.deepcopy(value)


@pytest.mark.parametrize(
    "reload", [reload_via_memory_map, reload_via_buffers, reload_via_skops, reload_via_deep_copy]
)
def test_a_loaded_model_is_frozen_and_shares_no_memory(reload, tmp_path):
    expected = compute_results(*fit_objects())
    loaded = reload(fit_objects(), tmp_path / "saved")
    assert compute_results(*loaded) == expected == compute_results(*fit_objects())
    for array in loaded[2].classes, loaded[3].values:
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


@pytest.mark.parametrize("reload", [reload_via_memory_map, reload_via_buffers])
def test_a_large_index_does_not_alias_its_source_buffer(reload, tmp_path):
    train = np.random.default_rng(0).normal(size=(5000, 3))
    index = Neighbours.fit(train)
    assert np.array_equal(
        reload(index, tmp_path / "saved").nearest(train).indices, index.nearest(train).indices
    )


def test_pickles_of_release_0_2_still_load():
    assert compute_results(*pickle.loads(RELEASED_PICKLE.read_bytes())) == compute_results(*fit_objects())


def test_a_model_of_release_0_2_counts_a_missing_training_cell_as_a_mismatch():
    _, index, _, regressor, _ = pickle.loads(RELEASED_PICKLE.read_bytes())
    query = dict.fromkeys(TRAIN) | {"kg": 1.0, "mm": 104}  # row 2 lacks kg, and has the same mm
    found, voters = index.nearest(query, 3), regressor.voters(query)
    assert found.indices.tolist() == [4, 2, 0]
    assert found.distances[1] == pytest.approx(0.3, rel=2.0**-50)  # Chebyshev: the importance of kg
    assert voters.indices.tolist() == [4, 0]  # Euclidean: row 2 is at 0.3·√2
