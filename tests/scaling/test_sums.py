"""The exact sums, against Python's integers."""

import math
from fractions import Fraction

import numpy as np
import pytest

from unitfree._exact.limbs import can_split_exactly
from unitfree._exact.packing import to_rational
from unitfree._scaling import sum_kernels
from unitfree._scaling.accumulators import SQUARE_SUM, ColumnAccumulators


def compute_expected_sums(column):
    units = [
        numerator * 2**1074 // denominator for numerator, denominator in map(float.as_integer_ratio, column)
    ]
    return sum(units), sum(unit * unit for unit in units)


def unpack_sums(accumulators, row_count):
    """Return each column's Σx in units of 2**-1074, its Σx² in units of 4**-1074, and its count."""
    return [
        (to_rational(*value_sum) * 2**1074, to_rational(*square_sum) * 4**1074, to_rational(*count))
        for value_sum, square_sum, count in accumulators.finalise_sums(row_count).iter_integers(slice(None))
    ]


def assert_exact_sums(table, first_row=0, column_start=0, column_stop=None):
    """Sum the block `table[first_row:, column_start:column_stop]` without copying it."""
    block = table[first_row:, column_start:column_stop]
    row_count, column_count = block.shape
    row_stride, column_stride = (table.shape[1], 1) if table.flags.c_contiguous else (1, len(table))
    accumulators = ColumnAccumulators.make_empty(column_count, weighted=False)
    offset = first_row * row_stride + column_start * column_stride
    sum_kernels.sum_columns(table.ravel("K"), offset, row_count, row_stride, column_stride, *accumulators[:2])
    for column, summary, actual in zip(
        block.T.tolist(), accumulators.summaries, unpack_sums(accumulators, row_count), strict=True
    ):
        present = [value for value in column if not math.isnan(value)]
        assert summary.tolist() == [min(present), max(present), row_count - len(present)]
        assert actual == (*compute_expected_sums(present), len(present))


def draw_normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_single_values():
    assert_exact_sums(
        np.array([[0.0, 5e-324, -5e-324, 2.0**-1022, 1.7e308, -1.7e308, 2.0**1006, -(2.0**13), 2.0**13, 0.1]])
    )
    assert_exact_sums(np.array([[2.0**-18, 2.0**-2, 2.0**14], [-(2.0**-18), -(2.0**-2), 0.0]]))


def test_narrow_rows_are_folded_into_vectors():
    assert_exact_sums(draw_normal(77, 3), first_row=2)
    assert_exact_sums(draw_normal(70, 1) + 9)
    assert_exact_sums(draw_normal(20, 2).astype(np.float32) - 9)


def test_sub_blocks_of_a_table():
    assert_exact_sums(draw_normal(70, 13), 1, 2, 12)
    assert_exact_sums(np.asfortranarray(draw_normal(30, 4)), 3, 1, 3)
    assert_exact_sums(draw_normal(5, 33))
    assert_exact_sums(np.asfortranarray(draw_normal(2, 12)))


def test_values_that_do_not_fit_in_limbs():
    table = draw_normal(40, 11) * 2.0 ** np.random.default_rng(1).integers(-45, 20, (40, 11))
    table[::7, 1::3], table[3::5, ::2] = np.nan, 0.0
    assert_exact_sums(table)
    assert_exact_sums(table[:, :10].copy(), 0, 1)
    assert_exact_sums(np.asfortranarray(table[:, :3]))


def test_extreme_exponents():
    assert_exact_sums(
        draw_normal(4, 16)
        * 2.0
        ** np.array([-1060, -600, -520, -480, -440, -420, -400, 0, 390, 400, 420, 500, 510, 600, 1000, 1020])
    )


def test_one_out_of_range_value_in_each_lane():
    for lane in range(8):
        table = np.ones((3, 8))
        table[1, lane] = 1e-30
        assert_exact_sums(table)


def test_more_than_a_block():
    assert_exact_sums(draw_normal(sum_kernels.BLOCK_ROWS + 40, 2), 1, 1)


@pytest.mark.parametrize("has_avx512", [False, True])
def test_a_full_block_of_maximal_limbs_is_exact(monkeypatch, has_avx512):
    monkeypatch.setattr(sum_kernels, "has_avx512", lambda: has_avx512)
    state, accumulators = np.zeros((1, 15, 8)), ColumnAccumulators.make_empty(8, weighted=False)
    sum_kernels._start_block(np.ones(8), 0, 1, 8, state, 1)
    bound = state[0, 14, 0]
    units = bound * 2.0 ** np.array([-20, -41, -62, -83])
    rng = np.random.default_rng(0)
    limbs = (2**20 - rng.integers(1, 99, (sum_kernels.BLOCK_ROWS, 8, 4))) * (
        np.arange(4) >= np.arange(8)[:, None] % 2
    )
    # With limbs twice as coarse, the last would be too long in lane 2. Lane 4 has the largest odd sum.
    limbs[:, 2], limbs[:, 4] = (0, 2**10, 1, 1), (2**20, 0, 0, 0)
    limbs[0, 4, 1] = -1
    values = limbs @ units
    tile = np.empty(4 * values.size)
    assert not sum_kernels._split_tile(values, 0, sum_kernels.BLOCK_ROWS, 8, state, 0, tile) & 255
    sum_kernels._add_tile(tile, sum_kernels.BLOCK_ROWS, state, 0)
    sum_kernels._flush_block(state, 8, 8, 0, *accumulators[:2])
    assert [actual[:2] for actual in unpack_sums(accumulators, 0)] == list(
        map(compute_expected_sums, values.T.tolist())
    )


def test_the_range_that_fits_in_four_limbs():
    min_magnitude = Fraction(8, 2**83) * 2**52  # the last limb's unit is the last bit of this
    values = np.array(
        [
            8,
            -8,
            math.nextafter(8, 9),
            min_magnitude,
            -min_magnitude,
            math.nextafter(min_magnitude, 0),
            0,
            np.nan,
        ],
        float,
    )
    assert can_split_exactly(values, np.full(8, 8.0)).tolist() == [1, 1, 0, 1, 1, 0, 1, 0]


def test_limb_bounds_follow_the_sampled_maximum():
    values, state = np.zeros((20, 16)), np.ones((2, 15, 8))
    values[1, :5], values[1, 8], values[4, 9] = [1, -3, 1e300, 1e-300, 0.75], 4, 16
    sum_kernels._start_block(values, 16, 19, 16, state, 2)
    assert np.log2(state[:, 14]).tolist() == [[7, 8, 400, -400, 6, 7, 7, 7], [9, 11, 7, 7, 7, 7, 7, 7]]


def test_each_block_takes_its_own_sample():
    values, state = np.ones((3 * sum_kernels.BLOCK_ROWS, 8)), np.zeros((1, 15, 8))
    values[sum_kernels.BLOCK_ROWS] = 4
    digits, summaries, _ = ColumnAccumulators.make_empty(8, weighted=False)
    tile = np.empty(sum_kernels.TILE_SIZE)
    sum_kernels.add_rows(
        values.ravel(), 0, sum_kernels.BLOCK_ROWS + 1, 8, 8, 1, 0, state, tile, digits, summaries
    )
    assert (state[0, 14] == 2**9).all()


def test_packing_propagates_carries_and_leaves_no_zero_word_at_either_end():
    for digits, words, lowest_digit, sign in (
        ({}, [], None, 1),
        ({3: 2**32, 4: -1}, [], None, 1),
        ({0: 2}, [2], 0, 1),
        ({3: -5}, [5], 3, -1),
        ({3: 2**62}, [2**30], 4, 1),
        ({1: 1, 3: -1}, [2**32 - 1] * 2, 1, -1),
        ({0: 1, 132: 7 << 32}, [1, *[0] * 132, 7], 0, 1),
    ):
        accumulators = ColumnAccumulators.make_empty(1, weighted=False)
        accumulators.digits[0, [68 + digit for digit in digits]] = list(digits.values())
        actual = accumulators.finalise_sums(0)
        start, stop, exponent, actual_sign = actual.headers[0, SQUARE_SUM].tolist()
        assert (actual.words[start:stop].tolist(), actual_sign) == (words, sign)
        assert not words or exponent == 32 * lowest_digit - 2148
