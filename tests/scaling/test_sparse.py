"""A sparse table gives the bits of the dense one, and is never made dense."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tables
from scipy import sparse

from unitfree import Moments, Scaler, _moments

SPARSE_TYPES = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix, sparse.dok_array]


def make_table_with_zeros(kind, row_count, column_count, seed):
    """Return a dense table whose columns have densities from 0 to 1."""
    table, rng = tables.make_table(kind, row_count, column_count, seed), np.random.default_rng(seed)
    table[rng.random(table.shape) > rng.choice([0, 0.1, 0.6, 1], column_count)] = 0
    return table


@given(
    tables.make_table_strategy(
        tables.DISTRIBUTIONS | tables.FULL_RANGE_DISTRIBUTIONS, [2, 9, 130, 600], [1, 4, 13]
    ),
    st.sampled_from(SPARSE_TYPES[:3]),
    st.booleans(),
    st.booleans(),
)
def test_sparse_moments_equal_dense_ones(specification, sparse_type, weighted, has_missing):
    table, rng = make_table_with_zeros(*specification), np.random.default_rng(specification[-1])
    table[rng.random(table.shape) < 0.1 * has_missing] = np.nan
    weights = rng.random(len(table)).round(1) if weighted else None
    options = {"missing": "skip", "sample_weight": weights}
    assert Moments.of(sparse_type(table), **options) == Moments.of(table, **options)


@pytest.mark.parametrize("sparse_type", SPARSE_TYPES)
@pytest.mark.parametrize("constant", ["drop", "zero"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "?"])
def test_both_directions_stay_sparse_and_equal_the_dense_ones(sparse_type, constant, dtype):
    table = make_table_with_zeros("decimal grid", 30, 9, 1).astype(dtype)
    table[:, 2] = 3
    matrix, queries = sparse_type(table), np.roll(table, 1, axis=1)
    scaler = Scaler.fit(matrix, centre=False, constant=constant)
    assert scaler == Scaler.fit(table, centre=False, constant=constant) and scaler.dropped
    standardised = scaler.transform(sparse_type(queries))
    assert standardised.format == (matrix.format if sparse_type in SPARSE_TYPES[:3] else "csr")
    assert isinstance(standardised, sparse.sparray) == isinstance(matrix, sparse.sparray)
    assert standardised.toarray().tobytes() == scaler.transform(queries).tobytes()
    restored = scaler.inverse_transform(standardised)
    assert restored.toarray().tobytes() == scaler.inverse_transform(standardised.toarray()).tobytes()


def test_duplicates_are_summed_and_the_input_is_not_modified():
    rng = np.random.default_rng(0)
    values, rows, columns = (
        rng.normal(size=400),
        np.sort(rng.integers(3, size=400)),
        rng.integers(2, size=400),
    )
    starts = np.searchsorted(rows, range(5))
    for matrix in (
        sparse.coo_array((values, (rng.permutation(rows), columns)), (4, 2)),
        sparse.csr_array((values, columns, starts), (4, 2)),
        sparse.csc_array((values, columns, starts), (2, 4)),
    ):
        stored, dense = matrix.data.copy(), matrix.toarray()
        assert Moments.of(matrix) == Moments.of(dense)
        scaler = Scaler.fit(dense, centre=False, constant="zero")
        assert np.array_equal(scaler.transform(matrix).toarray(), scaler.transform(dense))
        assert np.array_equal(matrix.data, stored)


def test_stored_zeros_and_empty_matrices():
    stored = sparse.csr_array(([0.0, -0.0, 2.0], [0, 0, 1], [0, 1, 3]))
    for matrix in stored, sparse.csr_array((3, 2)), sparse.csc_array((0, 2)), sparse.csr_array((0, 2)):
        assert repr(Moments.of(matrix).columns) == repr(Moments.of(matrix.toarray()).columns)
        assert np.array_equal(Scaler([0, 0], [1, 2]).transform(matrix).toarray(), matrix.toarray() / [1, 2])


def test_the_result_shares_no_memory_with_the_input():
    matrix = sparse.csr_array(np.eye(3))
    standardised = Scaler.fit(matrix, scale=False).transform(matrix)
    for name in "data", "indices", "indptr":
        assert not np.shares_memory(getattr(standardised, name), getattr(matrix, name))


@pytest.mark.parametrize("sparse_type", SPARSE_TYPES[:2])
def test_threads_and_long_tables_change_no_bit(monkeypatch, sparse_type):
    table = make_table_with_zeros("heavy tails", 700, 2100, 0)
    matrix, expected = sparse_type(table), Moments.of(table)
    scaler = Scaler.from_moments(expected, centre=False, constant="zero")
    monkeypatch.setenv("UNITFREE_THREADS", "3")
    assert Moments.of(matrix) == expected
    assert Moments.of(matrix, sample_weight=np.ones(700)) == expected
    assert np.array_equal(scaler.transform(matrix).toarray(), scaler.transform(table))
    monkeypatch.setattr(_moments, "MAX_ROW_COUNT", 300)
    assert Moments.of(matrix) == expected


def test_memory_is_proportional_to_the_stored_values_and_the_columns():
    column_count = 30_000
    matrix = sparse.coo_array(
        (np.arange(column_count) + 0.1, (np.arange(column_count) * 300, np.arange(column_count)))
    )
    Scaler.fit(sparse.eye_array(20, format="coo"), centre=False).transform(sparse.eye_array(20, format="coo"))
    tracemalloc.start()
    standardised = Scaler.fit(matrix, centre=False).transform(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (
        standardised.nnz == column_count and peak < 1000 * column_count
    )  # the dense table has 72 MB a column


@pytest.mark.parametrize("sparse_type", SPARSE_TYPES[:3])
def test_an_invalid_value_is_reported_with_its_row_and_column(sparse_type):
    def make_matrix(value):
        return sparse_type(np.array([[0, 1, 0], [2, 0, 0], [0, value, 3]]))

    scaler = Scaler([0, 0, 0], [1, 1e-9, 1])
    for method in Scaler.fit, scaler.transform, scaler.inverse_transform:
        for value, message in (
            (np.nan, "the value is missing"),
            (-np.inf, "-inf"),
            (2**53 + 1, ".* cannot hold"),
        ):
            with pytest.raises(ValueError, match=f"row 2, column 1: {message}"):
                method(make_matrix(value))
    with pytest.raises(ValueError, match=r"row 2, column 1: .* too large for float32"):
        scaler.transform(make_matrix(1e38).astype(np.float32))
    assert Moments.of(make_matrix(np.nan), sample_weight=[1, 1, 0]) == Moments.of([[0, 1, 0], [2, 0, 0]])
    assert np.isnan(Scaler([0] * 3, [1] * 3, missing="skip").transform(make_matrix(np.nan)).toarray()[2, 1])


def test_centring_a_wrong_shape_and_invalid_indices_raise():
    matrix = sparse.csr_array([[0, 1.0], [0, 3], [1, 0]])
    with pytest.raises(ValueError, match=r"centring would make column 0 dense\. Fit with centre=False"):
        Scaler.fit(matrix).transform(matrix)
    with pytest.raises(ValueError, match="expected 1 columns, found 2"):
        Scaler([0], [1]).transform(matrix)
    for column in -1, 2:
        with pytest.raises(ValueError, match="indices do not fit"):
            Scaler.fit(sparse.csr_array(([1.0], [column], [0, 1]), (1, 2)))
