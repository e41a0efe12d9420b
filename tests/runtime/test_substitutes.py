"""The NumPy substitutes of kernels, and a first run that needs no compiler."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from runtime.cold import FEWER_EXAMPLES, assert_cold_paths_give_same_bits
from runtime.processes import run_python

from unitfree import Regressor, Scaler
from unitfree._exact.packing import to_rational
from unitfree._input import Table
from unitfree._scaling.dense_summation import sum_dense_table

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@FEWER_EXAMPLES
@given(
    arrays(
        st.sampled_from(["f8", "f4"]),
        st.tuples(st.integers(1, 40), st.integers(1, 3)),
        elements={"allow_infinity": False},
    ),
    st.sampled_from("CF"),
)
def test_sums_equal_those_of_compiled_code(values, order):
    def compute_results():
        sums = sum_dense_table(
            Table([np.asarray(values, order=order)], *values.shape, "train"), None, len(values)
        )
        totals = [str(to_rational(*total)) for column in sums.iter_integers(slice(None)) for total in column]
        return np.array(totals), sums.summaries + 0.0  # the extrema may have either zero

    assert_cold_paths_give_same_bits(compute_results, "sum_columns_in_numpy")


@FEWER_EXAMPLES
@given(
    st.sampled_from([(9, 1), (700, 7), (3, 150), (17_000, 2)]),
    st.sampled_from(["f8", "f4"]),
    st.sampled_from("CF"),
    st.integers(0, 2**16),
)
def test_scaling_gives_the_bits_of_compiled_code(shape, dtype, order, seed):
    rng = np.random.default_rng(seed)
    table = np.asarray(rng.normal(size=shape) * 2.0 ** rng.integers(-30, 30, shape), dtype, order)

    def compute_results():
        scaler = Scaler.fit(table)
        return scaler.transform(table), scaler.inverse_transform(table)

    assert_cold_paths_give_same_bits(compute_results, "sum_columns_in_numpy", "_transform_wide_vectors")


@FEWER_EXAMPLES
@given(
    arrays(float, st.tuples(st.just(8), st.integers(1, 2)), elements=FLOATS),
    st.sampled_from([1, 70]),
    st.sampled_from(["uniform", "distance"]),
    st.integers(1, 7),
)
def test_means_give_the_bits_of_compiled_code(values, copy_count, weights, k):
    """With 70 copies, equal rows are one point."""
    train = np.tile([[0.0], [1], [1], [2], [3], [5], [8], [9]], (copy_count, 1))
    values = np.resize(values[:7], (len(train), values.shape[1]))

    def compute_results():
        model = Regressor.fit(train, values, k=k, weights=weights)
        return model.predict([[1.0], [2.5], [7.7]]), model.predict_others()

    assert_cold_paths_give_same_bits(compute_results, "_fill_means_with_integers", "_sum_groups_in_numpy")


FIRST_RUN = """
import hashlib, sys, numpy as np, unitfree
rng = np.random.default_rng(0)
x, y = rng.normal(size=(5200, 8)), rng.integers(3, size=5000)
results = [unitfree.Classifier.fit(x[:5000], y).predict_proba(x[5000:])]
x[:, 7], x[rng.random(x.shape) < 0.05] = x[:, 7].round(), np.nan
model = unitfree.Regressor.fit(x[:5000], y / 7, categorical=[7], missing="skip")
results += model.predict(x[5000:]), *vars(model.neighbours.nearest(x[5000:], 5)).values()
results.append(unitfree.Imputer.fit(x[:5000], categorical=[7]).transform(x[5000:]))
print([hashlib.sha256(result.tobytes()).hexdigest() for result in results])
"""


@pytest.mark.slow
def test_a_first_run_on_thousands_of_rows_gives_the_same_bits_without_numba(tmp_path):
    code = FIRST_RUN + "assert 'numba' not in sys.modules"
    assert run_python(code, UNITFREE_COMPILE="auto", NUMBA_CACHE_DIR=tmp_path) == run_python(FIRST_RUN)
