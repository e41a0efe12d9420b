"""What the estimators that search share: `scale`, the metrics, column names and saving."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saving.test_saving import reload_via_buffers, reload_via_memory_map, reload_via_skops
from sklearn import neighbors, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.metrics import DistanceMetric
from sklearn.pipeline import make_pipeline

from unitfree import Neighbours, reference
from unitfree import sklearn as estimators

RNG = np.random.default_rng(1)
X, Y = RNG.normal(size=(80, 3)) * [1, 50, 0.01] + [0, 300, 2], RNG.integers(2, size=80)
SEARCH_ESTIMATORS = pytest.mark.parametrize(
    "estimator_type",
    [
        getattr(estimators, name)
        for name in estimators.__all__
        if name != "StandardScaler" and not name.endswith("CV")
    ],
)


def run_query(estimator, queries):
    if isinstance(estimator, estimators.KNNImputer):
        queries = queries.copy()
        getattr(queries, "iloc", queries)[::2, 0] = np.nan
        return estimator.transform(queries)
    if hasattr(estimator, "predict"):
        return estimator.predict(queries)
    if hasattr(estimator, "transform"):
        return estimator.transform(queries).toarray()
    return estimator.kneighbors(queries)


def apply_earlier_steps(name):
    table, labels = load_breast_cancer(return_X_y=True)
    numbers = ("numbers", preprocessing.StandardScaler(), [0, 1, 4])
    if name == "PCA":
        step = make_pipeline(preprocessing.StandardScaler(), PCA(20))
    elif name == "weights":
        weighted = ("weighted", preprocessing.StandardScaler(), [8, 9])
        step = ColumnTransformer([numbers, weighted], transformer_weights={"weighted": 0.2})
    else:
        table[:, 3] = np.arange(len(table)) % 25
        one_hot = ("one_hot", preprocessing.OneHotEncoder(), [3])
        step = ColumnTransformer(
            [numbers, one_hot],
            sparse_threshold=float(name == "sparse one-hot"),
            transformer_weights={"one_hot": 0.5},
        )
    return step.fit_transform(table[::2]), labels[::2], step.transform(table[1::2])


@pytest.mark.parametrize("name", ["PCA", "weights", "one-hot", "sparse one-hot"])
def test_scale_option_refuses_keeps_or_undoes_an_earlier_scale(name):
    train, labels, test = apply_earlier_steps(name)
    model = estimators.KNeighborsClassifier()
    with pytest.raises(ValueError, match=r"scale=False.*scale=True"):
        model.fit(train, labels)
    with pytest.raises(NotFittedError):
        model.predict(test)
    expected = neighbors.KNeighborsClassifier().fit(train, labels).predict(test)
    assert_array_equal(model.set_params(scale=False).fit(train, labels).predict(test), expected)
    assert (model.set_params(scale=True).fit(train, labels).predict(test) != expected).any()


@SEARCH_ESTIMATORS
def test_auto_standardises_raw_and_plainly_scaled_tables_and_refuses_components(estimator_type):
    wine = load_wine().data[:80]
    for table in wine, preprocessing.scale(wine), estimators.StandardScaler().fit_transform(wine):
        assert_array_equal(
            run_query(estimator_type().fit(table, Y), table),
            run_query(estimator_type(scale=True).fit(table, Y), table),
        )
    with pytest.raises(ValueError, match="earlier step"):
        estimator_type().fit(PCA(3).fit_transform(wine), Y)


def test_auto_detects_components_beside_text_and_missing_cells():
    components = PCA(2).fit_transform(X)
    frame = pd.DataFrame({"word": ["a", "b"] * 40, "u": components[:, 0], "v": components[:, 1]})
    frame.loc[80] = "a", np.nan, np.nan
    for table in frame, frame.to_numpy():
        with pytest.raises(ValueError, match="earlier step"):
            estimators.NearestNeighbors(categorical=[0], missing="skip").fit(table)


@SEARCH_ESTIMATORS
def test_options_are_forwarded_to_the_index(estimator_type):
    frame = pd.DataFrame(X, columns=list("abc")).assign(word=["u", "v"] * 40, same=1.0)
    frame.loc[3, "b"] = np.nan
    options = {
        "scale": ["a", "b", "same"],
        "importance": {"b": 3},
        "categorical": ["word"],
        "missing": "skip",
        "constant": "drop",
        "metric": "manhattan",
    }
    fitted = estimator_type(**options, algorithm="ball_tree", leaf_size=2).fit(frame, Y)
    index = fitted.neighbours_ if hasattr(fitted, "neighbours_") else fitted.model_.neighbours
    expected = Neighbours.fit(frame, **options).nearest(frame)
    assert_array_equal(index.nearest(frame).distances, expected.distances)
    assert len(run_query(fitted, frame))


@pytest.mark.parametrize(
    "alias",
    [
        *({"p": p} for p in (1, 2.0, np.inf)),
        *({"metric": name} for name in ("l1", "cityblock", "manhattan", "l2", "infinity", "chebyshev")),
        {"metric": "p", "p": 1},
        {"metric": "euclidean", "p": 3},
        {"metric": "nan_euclidean"},
        {"metric": DistanceMetric.get_metric("manhattan")},
        {"metric_params": {"p": 1}, "p": None},
    ],
)
def test_metric_aliases_match_scikit_learn(alias):
    table = RNG.normal(size=(40, 3))
    sklearn_alias = {"p": 1} if alias.get("metric") == "p" else alias
    expected = neighbors.NearestNeighbors(**sklearn_alias).fit(table).kneighbors()
    assert_allclose(estimators.NearestNeighbors(scale=False, **alias).fit(table).kneighbors(), expected)


@pytest.mark.parametrize("scale", ["auto", False])
def test_nan_euclidean_counts_a_missing_training_cell_as_a_mismatch(scale):
    table = X.copy()
    table[::3, 1] = np.nan
    columns = [column[~np.isnan(column)] for column in table.T]
    sigma = [reference.standard_deviation(column) if scale else 1.0 for column in columns]
    divisors = [reference.compute_mismatch_divisor(list(column), 1, bool(scale)) for column in columns]
    search = estimators.NearestNeighbors(metric="nan_euclidean", scale=scale).fit(table)
    for query, distances, indices in zip(table, *search.kneighbors(table[:6], len(table)), strict=False):
        expected = [reference.distance(query, row, sigma, mismatch_divisors=divisors) for row in table]
        assert_allclose(distances, np.take(expected, indices), rtol=1e-14)


@SEARCH_ESTIMATORS
def test_only_text_labels_are_names(estimator_type):
    expected = run_query(estimator_type().fit(X, Y), X)
    fitted = estimator_type().fit(pd.DataFrame(X), Y)
    assert not hasattr(fitted, "feature_names_in_")
    assert_array_equal(run_query(fitted, pd.DataFrame(X, columns=[2, 0, 1])), expected)


@SEARCH_ESTIMATORS
@pytest.mark.parametrize("reload", [reload_via_memory_map, reload_via_buffers, reload_via_skops])
def test_loaded_estimator_does_not_reference_its_source_buffer(estimator_type, reload, tmp_path):
    frame = pd.DataFrame(X, columns=list("abc")).assign(word=pd.Categorical(["u", "v"] * 40))
    fitted = estimator_type(importance=np.array([1.0, 2, 3, 1])).fit(frame, Y)
    loaded = reload(fitted, tmp_path / "saved")
    assert_array_equal(run_query(loaded, frame), run_query(fitted, frame))
    assert_array_equal(getattr(loaded, "classes_", ()), getattr(fitted, "classes_", ()))
    assert_array_equal(run_query(loaded.fit(frame, Y), frame), run_query(fitted, frame))


def test_pickle_without_a_parameter_uses_its_default():
    for fitted in estimators.KNeighborsClassifier().fit(X, Y), estimators.StandardScaler().fit(X):
        parameters = fitted.get_params()
        for name in "scale", "importance", "categorical":
            vars(fitted).pop(name, None)
        assert pickle.loads(pickle.dumps(fitted)).get_params() == parameters


@pytest.mark.parametrize("name", estimators.__all__)
def test_dask_token_includes_the_fitted_state(name):
    first, second = (getattr(estimators, name)().fit(table, Y) for table in (X, X + 1))
    assert dask.base.tokenize(first) != dask.base.tokenize(second)
    assert dask.compute(first, dask.delayed(1))[0].n_features_in_ == 3
