"""Correct rounding and `Column`, against exact rationals."""

import math
import random
from fractions import Fraction
from functools import reduce

from unitfree import reference
from unitfree._exact.rounding import round_quotient, round_sqrt
from unitfree._scaling.statistics import Column


def summarise_value(value, resolution=2.0**-51):
    units = int(Fraction(value) * 2**1074)
    return Column(1, units, units * units, -1074, value, value, resolution)


def summarise_values(values):
    return reduce(Column.merge_with, map(summarise_value, values), Column())


def test_quotients_round_once():
    for exponent in (-1080, -1, 0, 1, 900):
        assert round_quotient(1000, 7, exponent) == float(Fraction(1000, 7) * Fraction(2) ** exponent)


def test_square_roots_at_and_adjacent_to_a_midpoint():
    for below in (2**52, 2**52 + 1, 2**53 - 2):
        for denominator in (1, 3, 2**40 - 1):
            for power in range(-3, 70):
                square = (2 * below + 1) ** 2 * denominator * 4 ** max(power, 0)
                divisor = denominator * 4 ** max(-power, 0)
                for offset, expected in ((-1, below), (0, below + below % 2), (1, below + 1)):
                    assert round_sqrt(square + offset, divisor) == math.ldexp(expected, power + 1)


def test_square_roots_match_the_hardware():
    for number in range(200):
        assert round_sqrt(number, 8, 5) == 32 * math.sqrt(number / 8)


def test_a_merged_column_is_exact_and_canonical():
    rng = random.Random(0)
    samples = [[rng.randint(-9, 9) * 2.0 ** rng.randint(-80, 80) for _ in range(3)] for _ in range(40)]
    for values in [*samples, [2.0**-18, -(2.0**-18), 0.0], [2.0**13, 2.0**13, 0.0], [2.0**1023, 0.0, 0.0]]:
        column = summarise_values(values)
        unit = Fraction(2) ** column.exponent
        assert column.value_sum * unit == sum(map(Fraction, values))
        assert column.square_sum * unit**2 == sum(Fraction(value) ** 2 for value in values)
        assert column.value_sum % 2**32 or column.square_sum % 2**64
        assert (column.weight_sum, column.minimum, column.maximum) == (3, min(values), max(values))
        assert column == summarise_values(values[:1]).merge_with(summarise_values(values[1:]))
        assert column.compute_mean() == reference.mean(values)
        for ddof in 0, 1:
            assert column.compute_std(ddof) == reference.standard_deviation(values, ddof)


def test_zero_and_empty_columns():
    assert summarise_values([0.0]) == Column(1, minimum=0.0, maximum=0.0)
    assert math.isnan(Column().compute_mean())
    assert Column().is_constant() and summarise_values([2.0]).is_constant()


def test_merging_keeps_the_coarser_resolution():
    fine, coarse = summarise_value(1.0), summarise_value(1.0, 0.5)
    assert fine.merge_with(coarse).resolution == coarse.merge_with(fine).resolution == 0.5


def test_the_threshold_of_the_constant_test():
    assert not summarise_values([1.0, 2.0]).is_constant()
    for scale in (1.0, -1.0, 2.0**-1074, 2.0**900):
        for factor in (0.5, 1.0, 1.5):
            for half in range(1, 9):  # max − min = 2·half, and the threshold is just under 4·factor
                column = summarise_values(
                    [(2**53 - 16 + step) // 2 * scale for step in (-2 * half, 2 * half)]
                )
                assert column.is_constant(factor) == (half < 2 * factor)
        at_threshold = summarise_values([(2**51 - 1) * scale, (2**51 + 1) * scale])
        assert at_threshold.is_constant() and not at_threshold.is_constant(0.99)
        assert not summarise_values([(2**51 - 2) * scale, (2**51 + 1) * scale]).is_constant()


def test_the_exponent_is_kept_if_only_the_square_sum_has_trailing_zeros():
    assert summarise_values([4096.0] * 9 + [-4096.0] * 7).compute_mean() == 512
