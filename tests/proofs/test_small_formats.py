"""The splitting steps and the rounding of the root, on every input of a small format."""

from fractions import Fraction
from itertools import product
from math import frexp, ulp

import numpy as np
import pytest

from unitfree import Scaler
from unitfree._exact import rounding
from unitfree._exact.limbs import LIMB_BITS as FLOAT64_LIMB_BITS
from unitfree._exact.limbs import can_split_exactly, split_at_unit
from unitfree._scaling import sum_kernels, weighted_sum_kernels

DIGITS, LIMB_BITS, LIMB_BOUND = 11, 4, 32.0  # float16, whose four limbs also span more than its digits


def are_limbs_exact(shifter_factor=1.5, min_ratio=2.0 ** (DIGITS - 4 * LIMB_BITS)):
    """Return whether `split_into_limbs` splits every float16 that fits into four small integers."""
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[np.isfinite(x)]
    x = x[(abs(x) <= LIMB_BOUND) & ((abs(x) >= LIMB_BOUND * min_ratio) | (x == 0))]
    units = LIMB_BOUND * 2.0 ** (1 - LIMB_BITS * np.arange(1, 5))
    shifters = (shifter_factor * 2.0 ** (DIGITS - 1) * units).astype(np.float16)
    head, tail = split_at_unit(x, shifters[1])
    limbs = np.transpose([*split_at_unit(head, shifters[0]), *split_at_unit(tail, shifters[2])]) / units
    return (limbs @ units == x).all() and (limbs % 1 == 0).all() and abs(limbs).max() <= 2 ** (LIMB_BITS - 1)


def test_limbs_are_exact_for_every_float16():
    assert are_limbs_exact()
    assert not are_limbs_exact(shifter_factor=1.0)
    assert not are_limbs_exact(min_ratio=2.0 ** (DIGITS - 4 * LIMB_BITS - 1))


def test_can_split_exactly_accepts_the_values_that_float64_limbs_hold():
    for limb_bound in 2.0**-sum_kernels._MAX_BOUND_EXPONENT, 1.0, 2.0**sum_kernels._MAX_BOUND_EXPONENT:
        unit, x = limb_bound * 2.0 ** (1 - 4 * FLOAT64_LIMB_BITS), limb_bound * 2.0 ** np.arange(-100, 3)
        assert list(can_split_exactly(x, limb_bound)) == [
            ulp(value) >= unit and value <= limb_bound for value in x
        ]
        assert unit * unit >= 2.0**-1022 and limb_bound * limb_bound * sum_kernels.BLOCK_ROWS < np.inf


def test_weighted_partial_sums_are_exactly_representable():
    limb = 2 ** (FLOAT64_LIMB_BITS - 1)
    term = 4 * limb**2  # the longest is 2ad + 2bc
    limb_of_square = limb + term // 2**FLOAT64_LIMB_BITS
    assert 2**52 < weighted_sum_kernels.BATCH_SIZE * 4 * limb_of_square * limb <= 2**53
    smallest_unit = 2.0 ** (1 - 4 * FLOAT64_LIMB_BITS - weighted_sum_kernels._MAX_BOUND_EXPONENT)
    assert smallest_unit**3 >= 2.0**-1022 and np.inf > 2.0 ** (
        3 * weighted_sum_kernels._MAX_BOUND_EXPONENT + 53
    )


def are_roots_correctly_rounded(digits):
    """Round `round_sqrt` to `digits` bits, ties to even, and compare with the squared adjacent midpoints."""
    for square in (Fraction(*pair) for pair in product(range(1, 700), (1, 3, 4, 7, 15, 31))):
        mantissa, exponent = frexp(rounding.round_sqrt(square.numerator, square.denominator))
        significand, unit = round(mantissa * 2**digits), Fraction(2) ** (exponent - digits)
        below = Fraction(1, 4 if significand == 2 ** (digits - 1) else 2)
        low, high = ((significand - below) * unit) ** 2, ((significand + Fraction(1, 2)) * unit) ** 2
        if not (low < square < high or (square in (low, high) and significand % 2 == 0)):
            return False
    return True


@pytest.mark.parametrize("digits", [3, 4])
def test_root_is_correctly_rounded_in_a_small_format(monkeypatch, digits):
    bits = digits + rounding._ROOT_BITS - 53
    monkeypatch.setattr(rounding, "_ROOT_BITS", bits)
    assert are_roots_correctly_rounded(digits)
    monkeypatch.setattr(rounding, "_ROOT_BITS", bits - 1)
    assert not are_roots_correctly_rounded(digits)


def test_halfway_cases_and_the_ends_of_the_range():
    assert [rounding.round_sqrt((2**53 + odd) ** 2, 1) for odd in (1, 3)] == [2**53, 2**53 + 4]
    assert rounding.round_sqrt((2**53 + 1) ** 2 + 1, 1) == 2**53 + 2
    assert [rounding.round_sqrt(odd * odd, 4, -1074) for odd in (1, 3, 5)] == [0, 1e-323, 1e-323]
    with pytest.raises(ValueError, match="too small"):
        Scaler.fit([[0], [5e-324]])
    with pytest.raises(ValueError, match="too large"):
        Scaler.fit([[-1.7e308], [1.7e308]], ddof=1)
