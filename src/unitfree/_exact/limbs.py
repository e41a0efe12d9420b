"""Splits floats into short limbs, whose sums and products are exact in float64."""

from .._jit import inline
from .._jit.simd import Vector
from .superaccumulator import decompose_float, make_power_of_two

LIMB_BITS = 21
Limbs = tuple[Vector, Vector, Vector, Vector]


@inline
def choose_limb_bound(magnitude: float, headroom_bits: int, max_exponent: int) -> float:
    """Return the next power of two above `magnitude`, times 2**headroom_bits, clipped to 2**±max_exponent."""
    exponent = decompose_float(magnitude)[1] + 53 + headroom_bits
    return make_power_of_two(min(max(exponent, -max_exponent), max_exponent))


@inline
def can_split_exactly(x: Vector, bound: Vector) -> Vector:
    """Return whether four limbs below `bound` represent all 53 bits of `x`."""
    return (abs(x) <= bound) & ((bound * 2.0 ** (53 - 4 * LIMB_BITS) <= abs(x)) | (x == 0.0))


@inline
def split_at_unit(value: Vector, shifter: Vector) -> tuple[Vector, Vector]:
    """Return the multiple of a unit that is nearest to `value`, and the remainder.

    Both are exact for `shifter` = 1.5·2**52·unit and |value| ≤ 2**51·unit.
    """
    high = (value + shifter) - shifter
    return high, value - high


@inline
def compute_shifter(bound: Vector, limb: int) -> Vector:
    """Return the `shifter` that splits at the unit of limb number `limb`, from 0, below `bound`."""
    return bound * (1.5 * 2.0 ** (53 - LIMB_BITS * (limb + 1)))


@inline
def split_into_limbs(x: Vector, bound: Vector) -> Limbs:
    """Return the limbs (a, b, c, d) of an `x` that fits below `bound`.

    Each limb is at most 2**20 of its unit, and the first unit is bound/2**20.
    """
    head, tail = split_at_unit(x, compute_shifter(bound, 1))
    a, b = split_at_unit(head, compute_shifter(bound, 0))
    c, d = split_at_unit(tail, compute_shifter(bound, 2))
    return a, b, c, d
