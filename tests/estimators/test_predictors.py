"""The classifier and the regressor: scikit-learn's meta-estimators, and agreement with its results."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors, preprocessing
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from unitfree import ConstantColumnError, Scaler
from unitfree._runtime import threads as runtime
from unitfree.sklearn import KNeighborsClassifier, KNeighborsRegressor, StandardScaler

RNG = np.random.default_rng(1)
X, QUERIES = np.split(RNG.normal(size=(260, 3)) * [1, 50, 0.01] + [0, 300, 2], [200])
LABELS, VALUES = RNG.integers(2, size=200), RNG.normal(size=(200, 2))
MULTI_LABELS = RNG.integers(2, size=(200, 3))


def compute_gaussian_weights(distances):
    return np.exp(-(distances**2))


@pytest.mark.parametrize("weights", ["uniform", "distance", compute_gaussian_weights])
@pytest.mark.parametrize(
    ("estimator_type", "y", "method"),
    [
        (KNeighborsClassifier, LABELS, "predict_proba"),
        (KNeighborsClassifier, MULTI_LABELS, "predict_proba"),
        (KNeighborsClassifier, MULTI_LABELS, "predict"),
        (KNeighborsRegressor, VALUES, "predict"),
        (KNeighborsRegressor, VALUES[:, 0], "predict"),
    ],
)
def test_without_ties_the_estimators_agree_with_scikit_learn(estimator_type, y, method, weights):
    scaler = preprocessing.StandardScaler().fit(X)
    sklearn_model = getattr(neighbors, estimator_type.__name__)(weights=weights).fit(scaler.transform(X), y)
    model = estimator_type(weights=weights).fit(X, y)
    for raw, standardised in ((QUERIES, scaler.transform(QUERIES)), (None, None)):
        assert_allclose(getattr(model, method)(raw), getattr(sklearn_model, method)(standardised), atol=1e-9)
        assert_allclose(model.kneighbors(raw, 3), sklearn_model.kneighbors(standardised, 3), atol=1e-9)
        for mode in ("connectivity", "distance"):
            graphs = (
                model.kneighbors_graph(raw, mode=mode),
                sklearn_model.kneighbors_graph(standardised, mode=mode),
            )
            assert_allclose(graphs[0].toarray(), graphs[1].toarray(), atol=1e-9)


@pytest.mark.parametrize("weights", [None, abs(VALUES[:, 0])])
@pytest.mark.parametrize("labels", [LABELS, LABELS.tolist(), LABELS.astype(str), pd.Series(LABELS)])
def test_score_is_scikit_learns_accuracy(labels, weights):
    model = KNeighborsClassifier().fit(X, labels)
    assert model.score(X, labels, weights) == accuracy_score(labels, model.predict(X), sample_weight=weights)


def test_constant_drop_handles_the_constant_columns_of_digits():
    images, digits = load_digits(return_X_y=True)
    for make_model in (
        KNeighborsClassifier,
        lambda **o: make_pipeline(StandardScaler(**o), KNeighborsClassifier()),
    ):
        with pytest.raises(ConstantColumnError, match='constant="drop"'):
            make_model().fit(images[::2], digits[::2])
        assert (
            make_model(constant="drop").fit(images[::2], digits[::2]).score(images[1::2], digits[1::2]) > 0.95
        )


def test_frames_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abc"))
    scaler, model = StandardScaler().fit(frame), KNeighborsRegressor().fit(frame, VALUES)
    assert_array_equal(scaler.transform(frame[list("cab")]), Scaler.fit(X).transform(X))
    assert_array_equal(model.predict(frame[list("cab")]), model.predict(X))
    assert model.feature_names_in_.tolist() == list("abc")
    assert not hasattr(model.fit(X, VALUES), "feature_names_in_")
    with pytest.raises(ValueError, match=r"missing: \['b'\]"):
        scaler.partial_fit(frame[["a", "c"]])


def test_grid_search_in_two_processes_equals_one():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [1, 5, 9]}
    serial, parallel = (
        GridSearchCV(pipeline, grid, n_jobs=jobs, error_score="raise").fit(*load_wine(return_X_y=True))
        for jobs in (1, 2)
    )
    assert_array_equal(serial.cv_results_["mean_test_score"], parallel.cv_results_["mean_test_score"])
    assert parallel.best_score_ > 0.9


@pytest.mark.parametrize(
    ("offset", "dtype", "after_scaler"),
    [(0, np.float64, True), (10**4, np.float64, True), (10**10, np.float64, False), (100, np.float32, False)],
)
def test_units_do_not_change_neighbours_on_tied_decimals(offset, dtype, after_scaler):
    grid = (np.random.default_rng(2).integers(30, size=(700, 2)) + 10 * offset) / 10
    indices = []
    for factors in ([1, 1], [1000, 2.54]):
        data = (grid * factors).astype(dtype)
        data = StandardScaler().fit(data[:500]).transform(data) if after_scaler else data
        model = KNeighborsClassifier().fit(data[:500], np.arange(500) % 3)
        indices.append(model.kneighbors(data[500:], return_distance=False))
    assert_array_equal(*indices)


@pytest.mark.parametrize("estimator", [StandardScaler(), KNeighborsClassifier(1), KNeighborsRegressor(1)])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.array([[0], [50], [100]]) + 17 * 10**17, "row 1, column 0.*integer"),
        (np.ma.masked_equal([[-999], [1], [3]], -999), "row 0, column 0.*missing"),
        (pd.DataFrame({"a": [1.0, 2, 3], "b": np.float32([1, 1 + 2**-23, 1])}), "column 'b' ranges only"),
    ],
)
def test_input_is_validated_before_any_conversion(estimator, data, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(data, [0, 1, 0])


@pytest.mark.parametrize(
    ("estimator_type", "name", "value"),
    [
        *((KNeighborsClassifier, *pair) for pair in [("p", 3), ("metric", "cosine"), ("weights", "far")]),
        *((KNeighborsRegressor, *pair) for pair in [("algorithm", "lsh"), ("leaf_size", 0), ("n_jobs", 0)]),
        (KNeighborsRegressor, "metric_params", {"w": [1, 2, 3]}),
        (KNeighborsRegressor, "n_neighbors", 2.5),
        (KNeighborsRegressor, "scale", "yes"),
        (KNeighborsRegressor, "missing", "drop"),
    ],
)
def test_unsupported_parameters_are_refused_by_name(estimator_type, name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        estimator_type(**{name: value}).fit(X, LABELS)


def test_set_params_changes_the_vote_without_a_new_fit():
    model = pickle.loads(pickle.dumps(KNeighborsRegressor().fit(X, VALUES)))
    assert_array_equal(model.set_params(n_neighbors=1).predict(X), VALUES)
    with pytest.raises(ValueError, match=r"n_neighbors must be <= .*got 201"):
        model.set_params(n_neighbors=201).predict(X)


@pytest.mark.parametrize(
    ("n_jobs", "thread_count"), [(None, None), (3, 3), (-1, runtime.get_cpu_count()), (-999, 1)]
)
def test_n_jobs_sets_the_threads_of_one_call(monkeypatch, n_jobs, thread_count):
    thread_counts = set()
    monkeypatch.setattr(
        "unitfree._scaling.dense_summation.choose_thread_count",
        lambda _: thread_counts.add(runtime.thread_count_override.get()) or 1,
    )
    KNeighborsClassifier(n_jobs=n_jobs).fit(X, LABELS).predict(X)
    assert thread_counts == {thread_count}
    assert runtime.thread_count_override.get() is None


def test_import_error_gives_the_install_command():
    program = "import sys; sys.modules['sklearn'] = None; import unitfree.sklearn"
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert 'pip install ".[sklearn]"' in errors.splitlines()[-1]


@pytest.mark.parametrize(
    "function", [compute_gaussian_weights, np.ones_like, lambda d: d * 0 + 1 / np.arange(1, d.shape[1] + 1)]
)
def test_weight_function_is_invariant_to_row_order(function):
    rng = np.random.default_rng(3)
    grid, order = rng.integers(6, size=(200, 2)) / 10, rng.permutation(200)
    for estimator_type, y, method in [
        (KNeighborsClassifier, np.arange(200) % 4, "predict_proba"),
        (KNeighborsRegressor, VALUES, "predict"),
    ]:
        first = getattr(estimator_type(weights=function).fit(grid, y), method)
        second = getattr(estimator_type(weights=function).fit(grid[order], y[order]), method)
        assert_array_equal(first(grid + 0.05), second(grid + 0.05))
        assert_array_equal(first(None)[order], second(None))
        assert len(first(grid[:0])) == 0


def test_equal_votes_of_a_weight_function_go_to_the_nearer_and_then_the_larger_class():
    model = KNeighborsClassifier(2, weights=np.ones_like).fit([[0], [2], [9], [20]], ["a", "b", "b", "a"])
    assert model.predict([[0.5], [1.5]]).tolist() == ["a", "b"]
    assert model.predict_proba([[1.5]]).argmax() == 1
    assert model.fit([[0], [2], [9]], ["a", "b", "b"]).predict([[1]]) == "b"


def test_infinite_weight_excludes_the_other_voters():
    with np.errstate(divide="ignore"):
        assert_array_equal(KNeighborsRegressor(weights=np.reciprocal).fit(X, VALUES).predict(X), VALUES)


@pytest.mark.parametrize("function", [np.zeros_like, np.negative, np.sum, lambda d: d * np.nan])
def test_invalid_weights_are_refused(function):
    with pytest.raises(ValueError, match=r"^weights (returned|must return)"):
        KNeighborsClassifier(weights=function).fit(X, LABELS).predict(QUERIES)


def test_each_column_of_labels_keeps_its_type():
    labels = pd.DataFrame({"number": LABELS, "word": np.array(["no", "yes"])[MULTI_LABELS[:, 0]]})
    for y in labels, labels.to_numpy().tolist():
        model = KNeighborsClassifier(1).fit(X, y)
        assert [classes.tolist() for classes in model.classes_] == [[0, 1], ["no", "yes"]]
        assert model.predict(X).tolist() == labels.to_numpy().tolist()


def test_multi_label_score_is_subset_accuracy():
    corrupted = MULTI_LABELS.copy()
    corrupted[:50, 0] ^= 1
    assert KNeighborsClassifier(1).fit(X, MULTI_LABELS).score(X, corrupted) == 0.75
