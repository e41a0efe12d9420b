"""The estimators that release 0.1 saved. Never write the file in kept/ again."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from sklearn.base import clone

from unitfree.sklearn import KNeighborsClassifier, KNeighborsRegressor, StandardScaler

RELEASED_PICKLE = Path(__file__).with_name("kept") / "estimators-0.1.pickle"
X = pd.DataFrame({"kg": [1.0, 2.0, 1.2, 1.8], "batch": 7, "mm": [100, 130, 104, 126]})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("estimator_index", "unfitted", "y", "methods"),
    [
        (0, StandardScaler(constant="drop"), None, ["transform"]),
        (
            1,
            KNeighborsClassifier(2, weights="distance", constant="drop"),
            list("slsl"),
            ["predict", "predict_proba"],
        ),
        (2, KNeighborsRegressor(2, constant="drop"), [3.0, 8.0, 4.0, 7.0], ["predict", "kneighbors"]),
    ],
)
def test_a_released_estimator_has_the_parameters_and_results_of_a_new_fit(
    estimator_index, unfitted, y, methods
):
    loaded, queries = (
        pickle.loads(RELEASED_PICKLE.read_bytes())[estimator_index],
        X.assign(mm=X["mm"] + 9).iloc[:, ::-1],
    )
    assert clone(loaded).get_params() == unfitted.get_params()
    assert loaded.feature_names_in_.tolist() == list(X)
    for method in methods:
        assert repr(getattr(loaded, method)(queries)) == repr(getattr(unfitted.fit(X, y), method)(queries))
