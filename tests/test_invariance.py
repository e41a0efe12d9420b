"""The founding properties: a column's unit changes neither distances nor neighbours."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from unitfree import ConstantColumnError, Neighbours

FACTORS = st.floats(1e-12, 1e12)


@st.composite
def draw_tables(draw):
    """Draw training rows and a query on a grid of tenths, where equal distances are common."""
    shape = draw(st.integers(3, 30)), draw(st.integers(1, 5))
    table = draw(arrays(np.int64, shape, elements=st.integers(-1000, 1000), fill=st.nothing()))
    table[1] += table[1] == table[0]  # no training column is constant
    return table[:-1] / 10, table[-1] / 10


@given(draw_tables(), st.data())
def test_rescaling_columns_leaves_the_distances_unchanged(table, data):
    train, query = table
    factors = data.draw(arrays(np.float64, len(query), elements=FACTORS))
    before = Neighbours.fit(train).nearest(query, len(train))
    after = Neighbours.fit(train * factors).nearest(query * factors, len(train))
    # The product rounds each value by 2**-53 of itself, and a value is at most 1001 grid steps. That moves
    # a difference by 2002 roundings, and σ by at most 1001·√(2n) roundings, with n <= 29.
    np.testing.assert_allclose(
        after.distances[after.indices.argsort()],
        before.distances[before.indices.argsort()],
        rtol=10_000 * 2.0**-53,
    )


@given(draw_tables(), st.data())
def test_rescaling_columns_leaves_the_neighbours_unchanged(table, data):
    train, query = table
    factors = data.draw(arrays(np.float64, len(query), elements=FACTORS))
    k = data.draw(st.integers(1, len(train)))
    before = Neighbours.fit(train).nearest(query, k)
    after = Neighbours.fit(train * factors).nearest(query * factors, k)
    assert after.indices.tolist() == before.indices.tolist()


@given(draw_tables(), st.floats(allow_nan=False, allow_infinity=False), st.data())
def test_a_constant_column_raises_a_clear_error(table, value, data):
    train, _ = table
    column = data.draw(st.integers(0, train.shape[1]))
    with pytest.raises(ConstantColumnError, match=f'column {column} .*constant="drop"') as caught:
        Neighbours.fit(np.insert(train, column, value, axis=1))
    assert caught.value.columns == (column,)
