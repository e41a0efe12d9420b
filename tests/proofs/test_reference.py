"""The reference, against values that can be derived by hand."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest

from unitfree import reference
from unitfree.reference import Interval


def make_intervals(*endpoints):
    return {row_index: Interval(*map(Fraction, pair)) for row_index, pair in enumerate(endpoints)}


def test_roots():
    for number in range(20):
        assert reference.rounded_root(Fraction(number)) == math.sqrt(number)
    for floor_root in range(4):  # the midpoints between subnormals, where the grid is coarsest
        for offset, expected in ((-1, floor_root), (0, floor_root + floor_root % 2), (1, floor_root + 1)):
            square = ((2 * floor_root + 1) ** 2 + Fraction(offset, 99)) / 4**1075
            assert reference.rounded_root(square) == expected * 5e-324


def test_moments():
    assert reference.mean([1e17, 3.0, -1e17]) == 1
    assert reference.standard_deviation([1.0, 7.0]) == reference.standard_deviation([1.0, 4.0, 7.0], 1) == 3


def test_the_threshold_of_the_constant_test():
    assert reference.is_constant([3.0, 5.0], 0.25) and reference.is_constant([-3.0, -5.0], 0.25)
    assert not reference.is_constant([3.0, 5.0], 0.24)


def test_transforms_round_twice_and_allow_an_intermediate_overflow():
    large = 2.0**1023
    for value in (0.1, 0.7, 1.3, 1.9):
        assert reference.transform(value, 0.3, 0.7) == (value - 0.3) / 0.7
        assert reference.inverse_transform(value, 0.3, 0.7) == value * 0.7 + 0.3
        assert reference.transform(value * large, -1.95 * large, 7.0) == (value + 1.95) / 7 * large
        assert (
            reference.inverse_transform(2 + value / 2, -1.3 * large, 1.1 * large)
            == ((2 + value / 2) * 1.1 - 1.3) * large
        )


def test_a_result_that_overflows_is_refused():
    for value, mu, sigma in ((0.5, 0.0, 5e-324), (1e308, 0.0, 0.1), (sys.float_info.max, -1e308, 1.0)):
        with pytest.raises(OverflowError):
            reference.transform(value, mu, sigma)
    with pytest.raises(OverflowError):
        reference.inverse_transform(1e308, 1e308, 1.0)


def test_distances_and_intervals():
    query, row, sigma = [-1.0, 3.0], [5.0, -9.0], [2.0, 3.0]
    assert reference.distance(query, row, sigma) == 5
    assert type(reference.squared_distance([], [], [])) is Fraction
    for resolution, input_error in (([0.5, 0.25], Fraction(25, 2**8)), (None, Fraction(25, 2**51))):
        tolerance = Fraction(25, 2**30) + input_error
        assert reference.intervals([query, row], query, sigma, resolution) == make_intervals(
            (0, 0), (25 - tolerance, 25 + tolerance)
        )


@pytest.mark.parametrize(
    ("column", "standardised", "expected"),
    [([1, 9], True, 0.5), ([1, 9], False, 0.125), ([7, 7], False, 0.5), ([0, 5e-324], False, 0.5)],
)
def test_a_mismatch_is_one_sigma_or_else_one_unit(column, standardised, expected):
    assert reference.compute_mismatch_divisor(column, 2.0, standardised) == expected


def test_unequal_column_counts_are_refused():
    with pytest.raises(ValueError, match="zip"):
        reference.squared_distance([1.0], [1.0, 2.0], [1.0])
    with pytest.raises(ValueError, match="zip"):
        reference.interval([1.0], [1.0], [1.0], [])


def test_the_neighbour_rule():
    table = make_intervals((10, 11), (4, 9), (2, 4), (9, 12), (1, 5))
    assert reference.nearest(table, 4) == [1, 2, 4, 0]
    assert reference.within(table, 3.0) == [1, 2, 4, 3]
    assert [reference.voters(table, k) for k in (1, 2, 3)] == [[1, 2, 4], [1, 2, 4], [1, 2, 3, 4]]


def test_class_prediction():
    for endpoints, labels, by_count, by_weight in (
        ([(1, 1), (9, 9), (9, 9)], "zaa", "a", "z"),
        ([(1, 1), (3, 3), (3, 3)], "azz", "z", "z"),
        ([(1, 1), (4, 4), (4, 4)], "zaa", "a", "z"),  # equal weights, and z is nearer
        ([(4, 4), (9, 25), (9, 25)], "zaa", "a", "z"),  # z could have the most
        ([(4, 9), (4, 36), (4, 36)], "azz", "z", "z"),  # equally near, but only z has a second voter
        ([(0, 0), (1, 1), (1, 1)], "zaa", "a", "z"),
        ([(0, 0), (0, 0), (0, 0), (1, 1), (1, 1)], "zzaaa", "a", "z"),
        (
            [(1, 1), *[(4 - Fraction(1, 2**200),) * 2] * 2],
            "zaa",
            "a",
            "a",
        ),  # ahead by far less than a float resolves
        ([(1, 1), *[(4 + Fraction(1, 2**200),) * 2] * 2], "zaa", "a", "z"),
        ([(1, 2), (3, 4)], "za", "z", "z"),
        ([(1, 2), (2, 4)], "za", "a", "a"),
        ([(1, 2), (5, 6), (1, 2), (3, 4)], "aazz", "z", "z"),
    ):
        assert reference.elect(make_intervals(*endpoints), labels, len(endpoints)) == by_count
        assert reference.elect(make_intervals(*endpoints), labels, len(endpoints), True) == by_weight
    assert reference.elect(make_intervals((1, 1), (2, 2), (3, 3)), "zaa", 1) == "z"


def test_resolutions_are_twice_the_machine_epsilon():
    assert tuple(2 * np.finfo(dtype).eps for dtype in "fd") == (
        reference.FLOAT32_RESOLUTION,
        reference.FLOAT64_RESOLUTION,
    )
