"""The strategies generate the edge cases that they document."""

import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings

from unitfree import reference
from unitfree.testing import oracle, strategies


def measure_fraction(strategy, predicate, min_examples=0):
    results = []

    @settings(max_examples=max(min_examples, settings().max_examples))
    @given(strategy)
    def record_result(problem):
        results.append(bool(predicate(*problem)))

    record_result()
    return np.mean(results)


def has_tie(train, queries, rounded=False):
    """Return whether two distinct rows tie. `rounded` requires their float distances to differ."""
    sigma = oracle.compute_moments(train)[1]
    for query in queries:
        intervals = sorted(reference.intervals(np.unique(train, axis=0), query, sigma).values())
        if any(b.low <= a.high and (not rounded or sum(a) != sum(b)) for a, b in pairwise(intervals)):
            return True
    return False


@pytest.mark.parametrize(
    ("strategy", "predicate", "min_fraction"),
    [
        (strategies.decimal_grids(rows=(3, 10)), has_tie, 0.15),
        (strategies.decimal_grids(rows=(3, 10)), lambda x, q: has_tie(x, q, rounded=True), 0.05),
        (strategies.problems(), lambda x, q: len(np.unique(x, axis=0)) < len(x), 0.15),
        (strategies.problems(), lambda x, q: (abs(x.mean(axis=0)) > 1e7 * x.std(axis=0)).any(), 0.05),
        (strategies.problems((strategies.outlier,)), lambda x, q: abs(oracle.reduce(x)(q)).max() > 1e4, 0.05),
        (strategies.full_range(), lambda x, q: ((abs(x) < sys.float_info.min) & (x != 0)).any(), 0.05),
        (strategies.full_range(), lambda x, q: (abs(x) > 1e308).any(), 0.03),
        (
            strategies.full_range(),
            lambda x, q: oracle.find_varying_columns(x).all() and np.isfinite([*x, *q]).all(),
            1,
        ),
        (
            strategies.float32_problems(),
            lambda x, q: (
                x.dtype == q.dtype == np.float32
                and not any(reference.is_constant(c, reference.FLOAT32_RESOLUTION) for c in x.T.tolist())
            ),
            1,
        ),
        (
            strategies.with_constant_column(strategies.problems()),
            lambda x, q: sum(~oracle.find_varying_columns(x)) == 1,
            1,
        ),
        (
            strategies.problems(rows=(9, 9), columns=(4, 4), queries=(0, 0)),
            lambda x, q: (x.shape, q.shape) == ((9, 4), (0, 4)),
            1,
        ),
        (
            strategies.edge_of_tie(),
            lambda x, q: oracle.nearest(x, q, 1) == [[0], [1]] and np.nextafter(q[0, 0], np.inf) == q[1, 0],
            1,
        ),
    ],
    ids=[
        *("ties", "rounded ties", "duplicates", "offsets", "far queries", "subnormals", "near overflow"),
        *("varying", "float32", "constant", "sizes", "edge"),
    ],
)
def test_fraction_of_matching_examples(strategy, predicate, min_fraction):
    # Hypothesis's examples are correlated: among 100, a fraction varies fourfold with the seed.
    min_examples = 500 if min_fraction < 1 else 0
    assert measure_fraction(strategy, predicate, min_examples) >= min_fraction


def test_invalid_size_range_raises():
    with pytest.raises(ValueError, match=r"rows must be \(min, max\) with 2 <= min <= max, got \(1, 3\)"):
        measure_fraction(strategies.problems(rows=(1, 3)), has_tie)
