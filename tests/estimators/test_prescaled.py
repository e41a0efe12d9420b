"""Detection of tables whose scale an earlier step chose."""

from itertools import product

import numpy as np
import pytest
from sklearn import datasets
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from unitfree import Moments, Scaler
from unitfree._input import read_numeric_table
from unitfree.sklearn._prescaled import is_prescaled
from unitfree.sklearn._two_valued import scale_two_valued_columns

TABLE_NAMES = ["iris", "wine", "breast_cancer", "digits", "diabetes", "linnerud"]
TABLES = pytest.mark.parametrize("name", TABLE_NAMES)
DTYPES = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def load_table(name, dtype):
    return getattr(datasets, f"load_{name}")().data.astype(dtype)


def is_detected(table, columns=True):
    table = read_numeric_table(table, "X")
    moments = Moments.of(table, missing="skip")
    scaler, statistics = (
        Scaler.from_moments(moments, constant="zero", scale=columns),
        moments.compute_statistics(),
    )
    return is_prescaled(table, statistics, scale_two_valued_columns(scaler, table, statistics))


@TABLES
@DTYPES
def test_raw_and_standardised_tables_are_accepted(name, dtype):
    table = load_table(name, dtype)
    assert not is_detected(table)
    assert not is_detected(StandardScaler().fit_transform(table))
    assert not is_detected(Scaler.fit(table, constant="zero", ddof=1).transform(table))


@DTYPES
def test_symmetric_designs_and_contrasts_are_accepted(dtype):
    for levels in (
        [-1, 1],
        [-1, 0, 1],
        [-(2**0.5), -1, 0, 1, 2**0.5],
        [-0.3, 0.1, 0.2],
        np.linspace(-5, 5, 11),
    ):
        assert not is_detected(
            (np.array(list(product(levels, repeat=3))) * [1, 0.45359237, 25.4]).astype(dtype)
        )


@pytest.mark.parametrize("row_count", [4, 30, 300])
def test_zero_mean_noise_is_accepted_even_if_a_column_sums_to_zero(row_count):
    rng, zero_sum_count = np.random.default_rng(0), 0
    for _ in range(200):
        noise = rng.normal(size=(row_count, 12)) * rng.integers(1, 9, 12)
        zero_sum_count += (abs(noise.round(1).sum(axis=0)) < 1e-9).any()
        assert not any(
            map(is_detected, (noise, noise.round(1) / 2.54, noise.round(1).astype("f4").astype("f8")))
        )
    assert zero_sum_count


@TABLES
@DTYPES
def test_principal_components_are_detected_unless_whitened(name, dtype):
    for whiten in False, True:
        components = make_pipeline(StandardScaler(), PCA(3, whiten=whiten)).fit_transform(
            load_table(name, dtype)
        )
        assert is_detected(components) != whiten


@DTYPES
@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
def test_transformer_weights_are_detected(name, dtype):
    table = load_table(name, dtype)
    table[:, 3] = np.arange(len(table)) % 4
    numbers = ("numbers", StandardScaler(), [0, 1])
    steps = [numbers, ("kinds", OneHotEncoder(), [3])]
    assert not is_detected(ColumnTransformer(steps).fit_transform(table))  # "auto" keeps this geometry
    mixed = ColumnTransformer(steps, transformer_weights={"kinds": 3}).fit_transform(table)
    weighted = ColumnTransformer([numbers, ("more", StandardScaler(), [2])], transformer_weights={"more": 2})
    assert is_detected(mixed) and is_detected(weighted.fit_transform(table))
    assert not is_detected(mixed, [0, 1]) and not is_detected(mixed, [])


@DTYPES
def test_scaled_integers_beside_weighted_one_hot_columns_are_detected(dtype):
    rng = np.random.default_rng(0)
    for _ in range(10):
        ages = StandardScaler().fit_transform(rng.integers(18, 80, (300, 2)).astype(dtype))
        assert is_detected(np.hstack([ages, 3 * np.eye(3)[rng.integers(3, size=300)]]))


def test_extreme_and_empty_columns_raise_no_floating_point_error():
    table = np.array([[-1.7e308, 0, np.nan, 1], [1.7e308, 2e-323, np.nan, 2], [0, 1e-323, np.nan, 2]])
    with np.errstate(all="raise"):
        assert not is_detected(table) and not is_detected(table[:1])


@DTYPES
@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits", "diabetes"])
@pytest.mark.parametrize("steps", [(StandardScaler(), PCA(10)), (TruncatedSVD(9, random_state=0),)])
def test_components_are_detected_after_a_split(name, dtype, steps):
    components = make_pipeline(*steps).fit_transform(load_table(name, dtype))
    assert is_detected(components)
    components[::50, 2] = np.nan
    rng = np.random.default_rng(0)
    subsets = [rng.permutation(components)[: len(components) * 3 // 4] for _ in range(20)]
    verdicts = [is_detected(subset) for subset in subsets]
    assert sum(verdicts) >= 16  # the test is statistical
    assert verdicts == [is_detected(rng.permutation(subset)) for subset in subsets]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_two_svd_components_are_detected(name):
    assert is_detected(TruncatedSVD(random_state=0).fit_transform(load_table(name, np.float64)))


@TABLES
def test_raw_table_in_decreasing_order_of_scale_is_accepted(name):
    table = load_table(name, np.float64)
    assert not is_detected(table[:, np.argsort(-table.std(axis=0))])


def test_raw_table_with_one_centred_score_is_accepted():
    table = load_table("wine", np.float64)
    table[:, 0] -= table[:, 0].mean()
    assert not is_detected(table)


def test_orthogonal_factorial_design_is_accepted():
    assert not is_detected(np.array(list(product(np.linspace(-5, 5, 31), repeat=3))) * [100, 10, 1])
