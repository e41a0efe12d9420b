"""Converts arrays of floats to Python integers with a common exponent, for exact matrix products."""

import numpy as np

from .._jit import Array

MANTISSA_BITS = 53


def split_floats(values: Array) -> tuple[Array, Array]:
    """Return int64 mantissas and exponents, such that the finite `values` are mantissas·2**exponents."""
    fractions, exponents = np.frexp(values.astype(np.float64))
    return np.ldexp(fractions, MANTISSA_BITS).astype(np.int64), exponents.astype(np.int64) - MANTISSA_BITS


def convert_to_integers(values: Array, axis: int | None = None) -> tuple[Array, Array]:
    """Return an object array of integers, and the exponent of their unit, which is shared along `axis`."""
    mantissas, exponents = split_floats(values)
    unit_exponents = exponents.min(axis)
    return mantissas.astype(object) << (exponents - unit_exponents).astype(object), unit_exponents
