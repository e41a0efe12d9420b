"""Conversion of the suite's inputs to the range in which the float32 error bounds hold."""

import numpy as np

from .. import bounds, oracle
from ..oracle import FloatArray
from .source import Problem

# Magnitudes of values and factors stay within 2**±20, so that the squares of their products fit float32.
_MAX_EXPONENT = 20


def round_to_precision(values: FloatArray, precision: str) -> FloatArray:
    return values.astype(precision).astype(np.float64)


def narrow_problem(problem: Problem, precision: str) -> Problem:
    """Clamp each column's offset and unit to what `precision` supports. Float64 needs no change."""
    if precision != "float32":
        return problem
    row_count, arithmetic = len(problem.train), bounds.PRECISIONS[precision]
    points = np.vstack(problem)
    # The largest max|x|/σ at which `bounds.sound` holds, with a margin for rounding the values.
    max_condition = arithmetic.max_sigma_error / (3 * (row_count + 4) * arithmetic.roundoff)
    for j in np.flatnonzero(oracle.find_varying_columns(problem.train)):
        column = points[:, j]
        mu, sigma = column[:row_count].mean(), column[:row_count].std()
        if np.abs(column[:row_count]).max() > max_condition / 8 * sigma:
            column = column - mu + np.sign(mu) * min(abs(mu), max_condition / 8 * sigma)
        column = np.clip(column, -(2.0**45) * sigma, 2.0**45 * sigma)  # A far query's z² must be finite.
        if np.abs(column[:row_count]).max() > max_condition * sigma:
            # At this row count, the error of a float32 sum can exceed the σ of a column with one outlier.
            column = np.arange(len(column)) % 13.0
        exponent = np.frexp(np.abs(column[:row_count]).max())[1]
        points[:, j] = np.ldexp(column, np.clip(exponent, -_MAX_EXPONENT, _MAX_EXPONENT) - exponent)
    points = round_to_precision(points, precision)
    return Problem(points[:row_count], points[row_count:])


def narrow_factors(factors: list[float]) -> list[float]:
    """Clamp the magnitudes of `factors` to the range that float32 inputs allow."""
    limit = 2.0**_MAX_EXPONENT
    return [float(np.sign(factor) * np.clip(abs(factor), 1 / limit, limit)) for factor in factors]
