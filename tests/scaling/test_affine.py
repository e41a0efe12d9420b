"""The transform kernel against NumPy, and its overflow path against the reference."""

import numpy as np
import pytest

from unitfree import Scaler, reference
from unitfree._input import read_numeric_table
from unitfree._scaling import affine, dense_transform


def test_any_index_range_in_either_memory_order():
    rng = np.random.default_rng(0)
    for column_count in (1, 3, 8, 11):
        table, (mu, sigma) = rng.normal(size=(13, column_count)), rng.random((2, column_count)) + 1
        for inverse, expected in ((False, (table - mu) / sigma), (True, table * sigma + mu)):
            for first_column in {-1, 0, column_count // 2}:
                values, expected_values = (
                    (table, expected)
                    if first_column < 0
                    else (table.T[first_column:].copy(), expected.T[first_column:])
                )
                for start, stop in ((0, values.size), (2, values.size - 2), (11, 12)):
                    out, expected_out = np.zeros((2, *values.shape))
                    expected_out.flat[start:stop] = expected_values.flat[start:stop]
                    assert (
                        affine.transform_values(
                            values, out, affine.tile_parameters(mu, sigma), inverse, first_column, start, stop
                        )
                        == 0
                    )
                    assert (out == expected_out).all()


def test_nan_and_infinity_set_their_flags():
    tiled = affine.tile_parameters(np.zeros(1), np.full(1, 0.5))
    for dtype in (np.float32, np.float64):
        max_value = np.finfo(dtype).max
        for special_values, flags in (
            ([max_value / 2], 0),
            ([-max_value], 2),
            ([np.nan], 1),
            ([np.nan, max_value], 3),
        ):
            for row in (0, 7, 9):
                values = np.zeros((11, 1), dtype)
                values[row : row + len(special_values), 0] = special_values
                assert affine.transform_values(values, values.copy(), tiled, False, -1, 0, 11) == flags


def recompute_overflows(values, mu, sigma, inverse):
    """Recompute `values` as the last of three columns, in a part that starts at the second column."""
    table = np.outer(values, [0, 0, 1])
    out, tiled = np.zeros((len(values), 2)), np.array([[0.0, 0.0, mu], [1.0, 1.0, sigma]])
    out[:, 1] = np.inf
    with np.errstate(all="raise"):
        dense_transform._recompute_overflows(
            read_numeric_table(table, "x"), 1, table[:, 1:], out, tiled, inverse
        )
    return out[:, 1].tolist()


def test_an_intermediate_overflow_is_recomputed():
    assert recompute_overflows([1.1e308], -1.3e308, 7.0, False) == [
        reference.transform(1.1e308, -1.3e308, 7.0)
    ]
    assert recompute_overflows([2.3], -1.3e308, 1.1e308, True) == [
        reference.inverse_transform(2.3, -1.3e308, 1.1e308)
    ]


def test_a_result_that_overflows_raises():
    with pytest.raises(
        ValueError, match=r"row 1, column 2: .* 1e\+308 .* float64\. Check the value and its unit\.$"
    ):
        recompute_overflows([1.0, 1e308, 1.1e308], 5e-324, 0.1, False)
    with pytest.raises(ValueError, match=r"float32\. Pass float64 data\.$"):
        Scaler([0.0], [0.1]).transform(np.float32([[3e38]]))
