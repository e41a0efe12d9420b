"""Compares the results of a sharded index with those of an in-memory index."""

from dataclasses import is_dataclass

import dask
import numpy as np
from numpy.testing import assert_array_equal


def compute_result(result):
    if is_dataclass(result):
        return type(result)(*dask.compute(*vars(result).values(), traverse=False))
    return dask.compute(result, traverse=False)[0]


def assert_identical(actual, expected, compare_stable=True):
    """Assert bitwise equality. Without `compare_stable`, a list may be certified on one side only."""
    actual = compute_result(actual)
    if is_dataclass(expected):
        assert type(actual) is type(expected)
        for name, value in vars(expected).items():
            if compare_stable or name != "stable":
                assert_identical(getattr(actual, name), value)
    elif isinstance(expected, tuple):
        assert list(map(len, actual)) == list(map(len, expected))
        if expected:
            assert_identical(np.concatenate(list(actual)), np.concatenate(expected))
    else:
        assert_array_equal(actual, expected, strict=True)
