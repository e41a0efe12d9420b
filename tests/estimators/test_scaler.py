"""`StandardScaler`: scikit-learn's checks, agreement with its results, and the options that it lacks."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from unitfree import ConstantColumnError, Scaler
from unitfree.sklearn import StandardScaler

RNG = np.random.default_rng(1)
X, QUERIES = np.split(RNG.normal(size=(260, 3)) * [1, 50, 0.01] + [0, 300, 2], [200])
WEIGHTS = RNG.random(200)


@estimator_checks.parametrize_with_checks(
    [StandardScaler(), StandardScaler(with_mean=False, constant="zero", missing="skip", copy=False)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_scikit_learns_output_checks(check):
    getattr(estimator_checks, check)("StandardScaler", StandardScaler())


@pytest.mark.parametrize("with_mean", [True, False])
@pytest.mark.parametrize("with_std", [True, False])
def test_scaler_agrees_with_scikit_learn(with_mean, with_std):
    scaler, sklearn_scaler = (
        scaler_type(with_mean=with_mean, with_std=with_std).fit(X)
        for scaler_type in (StandardScaler, preprocessing.StandardScaler)
    )
    assert_allclose(scaler.transform(QUERIES), sklearn_scaler.transform(QUERIES), atol=1e-11)
    assert_allclose(scaler.inverse_transform(QUERIES), sklearn_scaler.inverse_transform(QUERIES), atol=1e-11)
    for name in ("mean_", "scale_", "var_", "n_samples_seen_"):
        expected = getattr(sklearn_scaler, name)
        assert getattr(scaler, name) == (None if expected is None else pytest.approx(expected, rel=1e-12))


def test_partial_fit_takes_single_rows_and_gives_the_bits_of_one_fit():
    scaler = StandardScaler().partial_fit(X[:1]).partial_fit(X[:1])
    assert_array_equal(scaler.mean_, X[0])
    assert "StandardScaler" in scaler._repr_html_()  # a notebook reads every attribute
    with pytest.raises(ConstantColumnError):
        scaler.transform(X)
    for row in X[1:]:
        scaler.partial_fit(row[None])
    assert scaler.scaler_ == Scaler.fit(np.vstack([X[:1], X]))
    assert scaler.fit(X).n_samples_seen_ == len(X)


def test_invalid_chunk_leaves_the_fit_unchanged():
    scaler = StandardScaler().partial_fit(X)
    with pytest.raises(ValueError, match=r'row 0, column 1.*missing="skip"'):
        scaler.partial_fit([[1, np.nan, 2]])
    assert scaler.scaler_ == Scaler.fit(X)


def test_centring_alone_accepts_a_constant_column():
    assert StandardScaler(with_std=False).fit_transform([[1, 7], [3, 7]]).tolist() == [[-1, 0], [1, 0]]


def test_column_transformer_keeps_the_index_and_names_the_kept_columns():
    frame = pd.DataFrame({"a": [1, 3], "same": 7, "b": [4.0, 2.0], "text": ["x", "y"]}, index=[9, 5])
    steps = [("z", StandardScaler(constant="drop"), ["a", "same", "b"])]
    result = ColumnTransformer(steps).set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(result, pd.DataFrame({"z__a": [-1.0, 1], "z__b": [1.0, -1]}, index=[9, 5]))


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("weights", [None, WEIGHTS, 2.5])
def test_weights_and_sparse_tables_agree_with_scikit_learn(container, weights):
    table = container(np.column_stack([X * (X[:, :1] > 0), np.zeros(200)]))
    scaler = StandardScaler(with_mean=False, constant="zero").fit(table, sample_weight=weights)
    sklearn_scaler = preprocessing.StandardScaler(with_mean=False).fit(table, sample_weight=weights)
    for name in ("mean_", "scale_", "var_", "n_samples_seen_"):
        assert getattr(scaler, name) == pytest.approx(getattr(sklearn_scaler, name), rel=1e-12)
    for method in "transform", "inverse_transform":
        actual, expected = (getattr(scaler, method)(table) for scaler in (scaler, sklearn_scaler))
        assert type(actual) is type(expected)
        assert abs(actual - expected).max() < 1e-9


def test_centring_refuses_a_sparse_table():
    for call in StandardScaler().fit, StandardScaler().partial_fit, StandardScaler().fit(X).transform:
        with pytest.raises(ValueError, match=r"sparse.*with_mean=False"):
            call(sparse.csr_array(X))


def test_weighted_chunks_give_the_bits_of_one_fit():
    weights, scaler = np.where(np.arange(200) < 50, 0, WEIGHTS), StandardScaler(with_mean=False)
    for rows, container in zip(np.split(np.arange(200), 4), [np.array, sparse.csr_array] * 2, strict=True):
        scaler.partial_fit(container(X[rows]), sample_weight=weights[rows])
    assert scaler.scaler_ == Scaler.fit(X, centre=False, sample_weight=weights)


def test_a_pipeline_routes_the_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = (
            StandardScaler().set_fit_request(sample_weight=True),
            Ridge().set_fit_request(sample_weight=False),
        )
        pipeline = make_pipeline(*steps).fit(X, X[:, 0], sample_weight=WEIGHTS)
    assert pipeline[0].scaler_ == Scaler.fit(X, sample_weight=WEIGHTS)


def test_copy_false_does_not_modify_the_input():
    table = X.copy()
    assert_array_equal(StandardScaler(copy=False).fit_transform(table), StandardScaler().fit_transform(X))
    assert_array_equal(table, X)


def test_scale_lists_the_columns_and_zero_keeps_their_names():
    frame = pd.DataFrame({"kg": [1, 3], "same": 7, "dummy": [0, 1]})
    scaler = StandardScaler(scale=["kg", "same"], constant="zero").set_output(transform="pandas")
    assert scaler.fit_transform(frame).to_dict("list") == {"kg": [-1, 1], "same": [0, 0], "dummy": [0, 1]}
    assert_array_equal((frame - scaler.mean_) / scaler.scale_, scaler.transform(frame))
    assert scaler.var_.tolist() == [1, 0, 1]
    centred = StandardScaler(scale=["kg"], with_std=False).fit_transform(frame)
    assert centred.tolist() == [[-1, 7, 0], [1, 7, 1]]


def test_centring_alone_treats_an_empty_column_as_constant():
    table, options = [[1, np.nan], [3, np.nan]], {"with_std": False, "missing": "skip"}
    with pytest.raises(ConstantColumnError, match="column 1 has no values"):
        StandardScaler(**options).fit(table)
    assert StandardScaler(**options, constant="drop").fit(table).transform([[5, 9]]).tolist() == [[3]]
    assert StandardScaler(**options, with_mean=False).fit(table).transform([[5, 9]]).tolist() == [[5, 9]]


@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0, 1], ["a", 1, 2]])
def test_only_text_labels_are_names(labels):
    scaler, relabelled = StandardScaler().fit(pd.DataFrame(X)), pd.DataFrame(X, columns=labels)
    assert_array_equal(scaler.transform(relabelled), Scaler.fit(X).transform(X))
    assert scaler.partial_fit(relabelled).scaler_ == Scaler.fit(np.vstack([X, X]))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("constant", ["drop", "zero"])
@pytest.mark.parametrize("labels", [None, list("abc")])
def test_inverse_transform_accepts_set_output_frames(output, constant, labels):
    frame = pd.DataFrame([[1, 7, 10], [3, 7, 30]], columns=labels)
    scaler = StandardScaler(constant=constant).set_output(transform=output)
    assert_array_equal(scaler.inverse_transform(scaler.fit_transform(frame)), frame)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("name", "value"), [("copy", "no"), ("with_mean", "no"), ("constant", "keep"), ("scale", [7])]
)
def test_a_bad_parameter_is_refused_by_name(method, name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        getattr(StandardScaler(**{name: value}), method)(X)
