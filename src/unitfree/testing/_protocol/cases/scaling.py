"""The test vectors of `fit` and `reduce`."""

from itertools import permutations
from math import ldexp, nextafter

from ..messages import Request
from .boundaries import MAX_FLOAT, MIN_NORMAL, MIN_SUBNORMAL, ULP
from .families import TableLiteral, Vectors, make_family, make_request


def _make_fit(train: TableLiteral) -> Request:
    return make_request("fit", [], train)


def _make_reduce(train: TableLiteral, points: TableLiteral | None = None) -> Request:
    return make_request("reduce", [], train, points or train)


def _generate_mean_vectors() -> Vectors:
    halfway = {
        "down-to-even": [0.5, 1.5 + ULP],
        "up-to-even": [0.5, 1.5 + 3 * ULP],
        "negative": [-0.5, -1.5 - 3 * ULP],
        "just-above": [2, 2 + 2 * ULP, 0, MIN_SUBNORMAL],
        "just-below": [2, 2 + 6 * ULP, 0, -MIN_SUBNORMAL],
    }
    cancelling = {
        "-".join(map(str, order)): [(1e100, 1, -1e100)[i] for i in order] for order in permutations(range(3))
    }
    cancelling |= {
        "whole-range": [MAX_FLOAT, 3 * MIN_SUBNORMAL, -MAX_FLOAT],
        "compensated": [1e100, 1e50, 1, -1e100, -1e50],
    }
    overflowing = {
        "positive": [MAX_FLOAT, MAX_FLOAT / 2],
        "negative": [-MAX_FLOAT, -MAX_FLOAT, -1e308],
        "back": [MAX_FLOAT, MAX_FLOAT, -MAX_FLOAT, 1],
    }
    subnormal = {
        "tie-down": [0, 5 * MIN_SUBNORMAL],
        "tie-up": [0, 7 * MIN_SUBNORMAL],
        "to-zero": [-4 * MIN_SUBNORMAL, 5 * MIN_SUBNORMAL],
        "to-minus-zero": [-5 * MIN_SUBNORMAL, 4 * MIN_SUBNORMAL],
        "to-normal": [0, 2 * MIN_NORMAL - MIN_SUBNORMAL],
    }
    for family, note, columns in (
        ("mean-halfway", "Rounding the mean twice, or a tie away from even.", halfway),
        ("mean-cancel", "A rounded or merely compensated sum loses the small term.", cancelling),
        ("mean-overflow", "The sum overflows although the mean does not.", overflowing),
        ("mean-subnormal", "Rounding to 53 bits before rounding to the subnormal grid.", subnormal),
    ):
        yield from make_family(family, note, {name: _make_fit(c) for name, c in columns.items()}, ddofs=[0])


def _generate_sigma_vectors() -> Vectors:
    # Two rows have σ = half their difference, so a 54-bit difference puts σ on a midpoint.
    halfway = {
        "down-to-even": [-ULP, 2],
        "up-to-even": [-3 * ULP, 2],
        "just-above": [nextafter(-ULP, -1), 2],
        "just-below": [nextafter(-3 * ULP, 0), 2],
        "carry": [ULP / 2, 2],
        "subnormal-above": [0, 0, 6 * MIN_SUBNORMAL],
    }
    offset = {f"1e{e}": [float(10**e) + step for step in (0.1, 0.7, 2.3, 1.9)] for e in (3, 6, 9, 12, 14)}
    offset |= {"timestamps": [1.7e9 + step for step in (1.1, 2.3, 0.7, 5.9, 3.3, 4.1)]}
    inexact_mean: dict[str, TableLiteral] = {"thirds": [2**50, 2**50, 2**50 + 2], "halves": [1, 1 + 5 * ULP]}
    scaled = {
        f"1e{e}": [float(f"{d}e{e}") for d in (1, 3, 8)] for e in (-320, -308, -170, -160, 154, 160, 307)
    }
    limits: dict[str, TableLiteral] = {
        "largest": [-MAX_FLOAT, MAX_FLOAT],
        "nearly-largest": [-MAX_FLOAT, MAX_FLOAT, MAX_FLOAT],
        "half-the-smallest": [0, MIN_SUBNORMAL],
        "far-below-the-smallest": [0] * 8 + [MIN_SUBNORMAL],
        "subnormal-tie": [0, 3 * MIN_SUBNORMAL],
        "smallest": [-MIN_SUBNORMAL, MIN_SUBNORMAL],
    }
    decimal = {f"{n}-rows": [(i * i * 37 % 101) / 10 for i in range(n)] for n in range(2, 14)}
    for family, note, columns in (
        ("sigma-halfway", "Taking the root of a rounded variance, or a tie away from even.", halfway),
        ("sigma-offset", "Float sums of squares cancel when the spread is small beside the mean.", offset),
        ("sigma-centre", "Measuring deviations from the rounded mean, not the exact one.", inexact_mean),
        ("sigma-range", "The squares overflow or underflow although sigma does not.", scaled),
        ("sigma-limit", "A sigma is refused when it rounds to infinity or zero, and only then.", limits),
        ("sigma-decimal", "Float arithmetic misses the last bit on everyday data.", decimal),
    ):
        yield from make_family(family, note, {name: _make_fit(column) for name, column in columns.items()})
    note = "The divisor is rows - ddof, and must be positive."
    divisors = {f"{n}-rows": _make_fit([[i, i * i] for i in range(n)]) for n in (2, 3, 4)}
    yield from make_family("divisor", note, divisors, ddofs=range(4))
    # With ddof = 0 a single row is a case of constant columns, which may be removed.
    yield from make_family("divisor", note, {"1-rows": _make_fit([[0, 0]])}, ddofs=range(1, 4))


def _generate_constant_vectors() -> Vectors:
    equal = {"tenths": [0.1] * 15, "twos": [2.0] * 3, "zeros": [0.0] * 4, "negative": [-7.3] * 6}
    note = "A constant column is scaled by noise, by 1 or by zero."
    yield from make_family("constant", note, {name: _make_reduce(c, [3]) for name, c in equal.items()})
    yield from make_family("constant", note, {"one-row": _make_fit([[0, 0]])}, ddofs=[0])
    # These two are exactly ε·(|max| + |min|) apart.
    low, high = 1 - 2 * ULP, 1 + 2 * ULP
    units = {"plain": 1, "negative": -1, "tiny": ldexp(1, -1000), "huge": ldexp(1, 1023)}
    at_threshold = {f"edge-{name}": [low * unit, high * unit] for name, unit in units.items()}
    at_threshold |= {"sum": [0.3, 0.1 + 0.2], "signed-zeros": [0.0, -0.0], "largest": [MAX_FLOAT, MAX_FLOAT]}
    note = "Testing for equal values or zero sigma, or with < in place of <=."
    yield from make_family("constant", note, {name: _make_reduce(c) for name, c in at_threshold.items()})
    varying = {f"edge-{name}": [nextafter(low, 0) * unit, high * unit] for name, unit in units.items()}
    varying |= {
        "large-integers": [1e15, 1e15 + 1] * 4,
        "small": [1e-30, 2e-30],
        "one-in-40": [1] * 39 + [1 + 5 * ULP],
    }
    note = "A constant test that is too wide, has a unit, overflows, or depends on the row count."
    yield from make_family("varying", note, {name: _make_reduce(column) for name, column in varying.items()})


def _generate_transform_vectors() -> Vectors:
    tenths = [i / 10 for i in range(-4, 12)]
    formula = {
        "tenths": _make_reduce([0.1, 0.4, 1.2], tenths),
        "offset": _make_reduce([1000.1, 1000.4, 1001.2], [1000 + x for x in tenths]),
        "two-columns": _make_reduce([[1, 100], [2, 130]], [[1.4, 128], [1.0, 100], [2.0, 130]]),
        "signed-zeros": _make_reduce([-1, 1], [0.0, -0.0]),
    }
    yield from make_family("transform", "Multiplying by 1/sigma, or dividing before subtracting.", formula)
    extreme = {
        "large": _make_reduce([1e160, 3e160]),
        "small": _make_reduce([1e-170, 3e-170]),
        "subnormal-sigma": _make_reduce([2 * MIN_SUBNORMAL, 10 * MIN_SUBNORMAL], [0, MIN_SUBNORMAL, 1e-300]),
        "subnormal-result": _make_reduce([-1e300, 1e300], [1e-10, -1e-20, -1e-30]),
    }
    yield from make_family("transform-range", "Overflow, underflow, or subnormals flushed to zero.", extreme)
    difference_overflows = {
        "up": _make_reduce([-1.7e308, -0.7e308], [1.7e308, MAX_FLOAT, 1]),
        "down": _make_reduce([1.7e308, 0.7e308], [-1.7e308, -MAX_FLOAT, MIN_SUBNORMAL]),
        "own-rows": _make_reduce([-MAX_FLOAT, MAX_FLOAT, MAX_FLOAT, MAX_FLOAT]),
    }
    note = "Only the subtraction overflows: the result is finite."
    yield from make_family("transform-wide", note, difference_overflows)
    overflowing = {
        "up": _make_reduce([0, 1e-300], [0, 1e300]),
        "down": _make_reduce([0, 1e-300], [-1e300]),
        "largest": _make_reduce([-0.5, 0.5], [MAX_FLOAT / 2]),
        "past-largest": _make_reduce([-0.5, 0.5], [ldexp(1, 1023)]),
    }
    note = "A result is refused when it overflows, and only then."
    yield from make_family("transform-limit", note, overflowing)


def generate_scaling_vectors() -> Vectors:
    yield from _generate_mean_vectors()
    yield from _generate_sigma_vectors()
    yield from _generate_constant_vectors()
    yield from _generate_transform_vectors()
