"""The covering design has the coverage that it claims, and its tables have the properties of their names."""

from itertools import combinations, product

import numpy as np
import pytest

from unitfree.testing import oracle
from unitfree.testing._data.composite import CONTINUOUS_DISTRIBUTIONS, DISTRIBUTIONS, ENCODINGS, ROW_ORDERS
from unitfree.testing._data.source import SeededSource
from unitfree.testing._suite import covering_design
from unitfree.testing._suite.implementation import ImplementationUnderTest
from unitfree.testing.strategies import measurements

MEMORY_ORDERS = ("C", "F", "strided", "sliced")


@pytest.mark.parametrize(
    "generate_cases", [covering_design.FITS, covering_design.SEARCHES], ids=["fit", "search"]
)
@pytest.mark.parametrize("seed", range(5))
def test_every_pair_of_levels_occurs(generate_cases, seed):
    cases = generate_cases(SeededSource(str(seed)), ImplementationUnderTest(oracle.reduce))
    rows = [(*case["shape"][3].split("/"), case["memory_order"]) for case in cases]
    assert {row[0] for row in rows} == set(DISTRIBUTIONS)
    factors = CONTINUOUS_DISTRIBUTIONS, ENCODINGS, ROW_ORDERS, MEMORY_ORDERS
    for i, j in combinations(range(len(factors)), 2):
        if i != 1:  # A discrete distribution replaces the encoding.
            assert {(row[i], row[j]) for row in rows} >= set(product(factors[i], factors[j]))


def test_every_shape_meets_every_continuous_distribution_and_order():
    for shape_index in range(7):
        distributions, _, row_orders, memory_orders = zip(
            *covering_design.list_levels(shape_index, [1, 2, 3, 4]), strict=True
        )
        assert set(distributions) > set(CONTINUOUS_DISTRIBUTIONS)
        assert (set(row_orders), set(memory_orders)) == (set(ROW_ORDERS), set(MEMORY_ORDERS))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_no_column_is_constant(distribution):
    for encoding, shape in product(ENCODINGS, [(8, 40, 1), (20, 1, 16), (100, 4, 9)]):
        train, _ = measurements(*shape, f"{distribution}/{encoding}/approaching")
        assert train.shape == shape[:2] and oracle.find_varying_columns(train).all()


def test_probes_preserve_the_properties_that_select_a_fast_path():
    train, queries = measurements(2000, 40, 12, "low_rank/int32/ascending")
    variances = np.linalg.svd(oracle.reduce(train)(train), compute_uv=False) ** 2
    assert variances[:4].sum() > 0.9999 * variances.sum()
    assert (train == train.astype(np.int32)).all()
    assert (np.diff(train[:, 0]) >= 0).all() and (np.diff(queries[:, 0]) >= 0).all()


def test_probes_include_near_ties_that_float32_cannot_resolve():
    train, queries = measurements(5000, 20, 12, "normal/units/shuffled")
    nearest, second = np.sort(oracle.compute_distances(train, queries), axis=1)[:, :2].T
    assert nearest[0] < 1e-9
    assert 2**-29 < second[1] / nearest[1] - 1 < 2**-24


def test_unknown_layout_is_refused():
    with pytest.raises(ValueError, match="joined by '/', got 'normal/plain'"):
        measurements(20, 2, 2, "normal/plain")
