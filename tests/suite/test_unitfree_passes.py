"""The library itself satisfies every property."""

from functools import partial

import pytest
from suite.sound import SMALL_LIMITS

from unitfree import Neighbours, Scaler
from unitfree.testing import as_pytest


def make_functions(**options):
    return (
        lambda train: Scaler.fit(train, **options).transform,
        lambda train, queries, k: Neighbours.fit(train, **options).nearest(queries, k=k).indices,
    )


check_dropping_constants = partial(as_pytest, *make_functions(ddof=1, constant="drop"), ddof=1, level="exact")
test_dropping_constants = check_dropping_constants(limits={"work": 10**6})
test_at_full_size = pytest.mark.slow(check_dropping_constants())
test_refusing_constants = as_pytest(*make_functions(), level="exact", limits=SMALL_LIMITS)
test_float32 = as_pytest(*make_functions(), precision="float32", limits=SMALL_LIMITS)
