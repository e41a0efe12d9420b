import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tables

from unitfree import Moments, Scaler
from unitfree.testing import strategies

ANY_KIND = tables.DISTRIBUTIONS | tables.FULL_RANGE_DISTRIBUTIONS


def to_subnormal_units(column):
    return [
        numerator * (2**1074 // denominator) for numerator, denominator in map(float.as_integer_ratio, column)
    ]


def assert_exact(moments, table):
    for column, values in zip(moments.columns, table.T.astype(float), strict=True):
        values = values[~np.isnan(values)].tolist()
        integers = to_subnormal_units(values)
        shift = column.exponent + 1074
        assert (column.value_sum << shift, column.square_sum << 2 * shift) == (
            sum(integers),
            sum(x * x for x in integers),
        )
        assert (column.weight_sum, column.minimum, column.maximum) == (len(values), min(values), max(values))


@given(strategies.full_range(rows=(2, 40), columns=(1, 5)))
def test_sums_are_exact(problem):
    assert_exact(Moments.of(problem.train), problem.train)


@given(
    tables.make_table_strategy(ANY_KIND, [2, 15, 16, 17, 130], [1, 2, 3, 7, 8, 12, 31, 33, 130]),
    st.sampled_from("CF"),
)
def test_sums_are_exact_for_full_and_partial_tiles(specification, order):
    table = np.asarray(tables.make_table(*specification), order=order)
    assert_exact(Moments.of(table), table)


@pytest.mark.parametrize("kind", ["gaussian", "sorted", "many binades", "float32 grid"])
@pytest.mark.parametrize("shape", [(8 * 4096 + 21, 1), (4096 + 3, 8)])
def test_sums_are_exact_across_blocks(kind, shape):
    table = tables.make_table(kind, *shape)
    assert_exact(Moments.of(table), table)


def test_sums_are_exact_when_every_limb_is_full():
    # The sampled rows hold 1, so the limb bound is 2**7; the others fill each limb to its limit.
    full_limb_values = [
        2.0**7 - 2.0**-14 + 2.0**-35,
        2.0**-14 - 2.0**-35 + 2.0**-56,
        2.0**-23 + 2.0**-35 - 2.0**-56 + 2.0**-75,
    ]
    table = np.tile(
        [
            *full_limb_values,
            2.0**7,
            np.nextafter(2.0**7, 999),
            2.0**-24 + 2.0**-76,
            2.0**-25 + 2.0**-77,
            -full_limb_values[0],
        ],
        (4096, 1),
    )
    table[::513] = 1
    assert_exact(Moments.of(table), table)


@given(strategies.full_range(rows=(2, 30)), st.data())
def test_any_row_order_and_chunking_gives_the_same_moments(problem, data):
    shuffled = problem.train[data.draw(st.permutations(range(len(problem.train))))]
    split_indices = sorted(data.draw(st.lists(st.integers(0, len(shuffled)), max_size=5)))
    merged = sum(map(Moments.of, np.split(shuffled, split_indices)))
    assert merged == Moments.of(problem.train)
    assert hash(merged) == hash(Moments.of(problem.train))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1_000_003, 3), (12_007, 301)])
def test_any_thread_count_gives_the_same_bits(monkeypatch, shape, order):
    table, scalers = np.asarray(tables.make_table("heavy tails", *shape), order=order), set()
    for thread_count in "1", "2", "5":
        monkeypatch.setenv("UNITFREE_THREADS", thread_count)
        scalers.add(Scaler.fit(table))
    assert scalers == {Scaler.fit(table[::-1])}


def test_empty_constant_and_all_missing_chunks_merge():
    chunks = [np.empty((0, 2), np.float32), [[1.0, np.nan], [1.0, np.nan]], [[3.0, 5.0]], [[np.nan, 9.0]]]
    merged = sum(Moments.of(chunk, missing="skip") for chunk in chunks)
    scaler = Scaler.from_moments(merged)
    assert scaler == Scaler.fit(np.vstack(chunks), missing="skip")
    assert scaler.mu.tolist() == [5 / 3, 7]
    assert Scaler.from_moments(merged, missing="raise").missing == "raise"


def test_missing_values_are_excluded_from_the_sums():
    table = tables.make_table("gaussian", 700, 5)
    table[table > 1] = np.nan
    assert_exact(Moments.of(table, missing="skip"), table)


def test_chunks_of_timestamps_keep_every_digit():
    column = 1.7e9 + np.array([[1.1], [2.3], [0.7], [5.9], [3.3], [4.1]])
    assert Scaler.from_moments(Moments.of(column[:3]) + Moments.of(column[3:])).sigma[0] == 1.781385251983723


def test_a_merge_keeps_the_coarser_resolution():
    merged = Moments.of([[1.0]]) + Moments.of(np.float32([[2]]))
    assert Scaler.from_moments(merged).resolution[0] == 2.0**-22


def test_the_sign_of_zero_does_not_affect_the_extrema():
    assert repr(Moments.of([[0.0], [-0.0]]).columns) == repr(Moments.of([[-0.0], [0.0]]).columns)


def test_size_does_not_grow_with_the_rows_and_copies_are_equal():
    small = large = Moments.of(tables.make_table("gaussian", 10, 3))
    for _ in range(40):
        large += large
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100
    assert pickle.loads(pickle.dumps(large)) == copy.deepcopy(large) == large
    assert Scaler.from_moments(large) == Scaler.from_moments(small)


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "i4"])
def test_a_memory_mapped_file_is_not_copied(tmp_path, dtype):
    mapped = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", dtype, (1_000_000, 8))
    mapped[:] = np.arange(len(mapped))[:, None]
    Scaler.fit(mapped[:99])
    tracemalloc.start()
    scaler = Scaler.fit(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scaler.mu.tolist() == [499_999.5] * 8
    assert peak < 0.05 * mapped.nbytes


def test_moments_with_different_column_counts_cannot_be_added():
    with pytest.raises(ValueError, match="1 and 2 columns"):
        Moments.of([[1]]) + Moments.of([[1, 2]])
    with pytest.raises(TypeError):
        1 + Moments.of([[1]])
    with pytest.raises(TypeError):
        Moments.of([[1]]) + 1
