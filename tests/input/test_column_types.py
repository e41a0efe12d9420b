"""Boolean and ordinal columns are recognised, measured and filled alike in every container."""

import copy
import io
import pickle
from collections import deque

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from saving.loaders import reload_via_memory_map, reload_via_skops

from unitfree import Imputer, Neighbours, Scaler
from unitfree._input import ColumnType, TableSchema, read_training_table

NUMBER, BOOLEAN, CATEGORY, ORDINAL, *_ = ColumnType
SIZES = ["XS", "S", "M", "L", "XL", "XXL"]


def make_rows(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def make_records(columns):
    return [dict(zip(columns, row, strict=True)) for row in make_rows(columns)]


PYTHON_CONTAINERS = {
    "dict": dict,
    "rows": make_rows,
    "deque": lambda columns: deque(make_rows(columns)),
    "records": make_records,
    "object array": lambda columns: np.array(make_rows(columns), object),
    "pandas": pd.DataFrame,
    "csv": lambda columns: pd.read_csv(io.StringIO(pd.DataFrame(columns).to_csv(index=False))),
}
NULLABLE_CONTAINERS = {
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}
CONTAINERS = PYTHON_CONTAINERS | NULLABLE_CONTAINERS


def get_first_column(data):
    if isinstance(data, list | deque | np.ndarray):
        return [next(iter(row.values())) if isinstance(row, dict) else row[0] for row in data]
    return pa.array(data["flag"], from_pandas=True).to_pylist()


@pytest.mark.parametrize(
    ("container", "first_cell"),
    [
        *((container, cell) for container in CONTAINERS for cell in (None, False)),
        *((container, cell) for container in PYTHON_CONTAINERS for cell in (np.nan, np.False_)),
    ],
)
def test_boolean_column_is_read_as_0_or_1_and_filled_with_booleans(container, first_cell):
    data = CONTAINERS[container](
        {"flag": [first_cell, True, False], "count": [0, 1, 1], "kg": [0.5, 1.0, 0.0]}
    )
    table, schema = read_training_table(data, "train")
    assert schema.column_types == (BOOLEAN, NUMBER, NUMBER)
    assert_array_equal(
        table.to_points(allow_missing=True)[:, 0], [np.nan if first_cell is None else first_cell, 1, 0]
    )
    assert repr(get_first_column(schema.fill_cells(data, {0: ([0], [1])}))) == "[True, True, False]"


def test_booleans_beside_numbers_are_numbers_and_listed_booleans_are_categories():
    rows = [[True, True, True], [2.5, False, False]]
    assert read_training_table(rows, "train", [1])[1].column_types == (NUMBER, CATEGORY, BOOLEAN)


@pytest.mark.parametrize("make_point", [list, lambda cells: np.array(cells, object), pd.Series])
def test_point_gets_a_boolean_beside_a_number(make_point):
    schema = TableSchema(2, column_types=(BOOLEAN, NUMBER))
    assert (
        repr(list(schema.fill_cells(make_point([None, None]), {0: ([0], [1]), 1: ([0], [2.5])})))
        == "[True, 2.5]"
    )


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"flag": [None, None]}),
        pl.DataFrame({"flag": [None, None]}, {"flag": pl.String}),
        pa.table({"flag": [None, None]}),
        pd.DataFrame({"flag": [None, None]}, dtype="string"),
    ],
)
def test_all_null_column_of_another_type_is_filled_with_booleans(data):
    filled = TableSchema(1, column_types=(BOOLEAN,)).fill_cells(data, {0: ([0], [1])})
    assert repr(get_first_column(filled)) == "[True, None]"


def make_dictionary(cells, levels):
    indices = pa.array([None if cell is None else levels.index(cell) for cell in cells], pa.int8())
    return pa.DictionaryArray.from_arrays(indices, levels, ordered=True)


def make_pandas(cells, levels):
    return pd.DataFrame({"size": pd.Categorical(cells, levels, ordered=True)})


def make_polars(cells, levels):
    return pl.DataFrame({"size": pl.Series(cells, dtype=pl.Enum(levels))})


ORDERED_FRAMES = {
    "pandas": make_pandas,
    "polars": make_polars,
    "arrow": lambda cells, levels: pa.table({"size": make_dictionary(cells, levels)}),
    "arrow chunks": lambda cells, levels: pa.table(
        {"size": pa.chunked_array([make_dictionary(part, levels) for part in (cells[:1], cells[1:])])}
    ),
    "arrow from polars": lambda cells, levels: pa.table(make_polars(cells, levels)),
    "pandas arrow": lambda cells, levels: pd.DataFrame(
        {"size": pd.arrays.ArrowExtensionArray(make_dictionary(cells, levels))}
    ),
}


@pytest.fixture(params=ORDERED_FRAMES)
def make_ordered(request):
    return ORDERED_FRAMES[request.param]


def test_ordinal_column_is_measured_as_its_level_indices(make_ordered):
    index = Neighbours.fit(make_ordered(["XS", "S", "M", "XL"], SIZES))
    expected = Neighbours.fit({"size": [0, 1, 2, 4]})
    assert index.scaler == expected.scaler
    for query in (
        make_ordered(["XXL"], SIZES),
        make_ordered(["XXL"], SIZES[::-1]),
        [["XXL"]],
        [{"size": "XXL"}],
    ):
        found = index.nearest(query, 4)
        assert found.indices.tolist() == [[3, 2, 1, 0]]
        assert_array_equal(found.distances, expected.nearest([[5]], 4).distances)


def test_listing_an_ordinal_column_in_categorical_removes_its_order(make_ordered):
    schema = read_training_table(make_ordered(["XS", "S"], SIZES), "train", ["size"])[1]
    assert (schema.column_types, schema.categories, schema.levels) == ((CATEGORY,), {0: ("S", "XS")}, {})


def test_unknown_level_is_refused():
    index = Neighbours.fit(make_pandas(["XS", "S"], SIZES))
    with pytest.raises(ValueError, match=r"row 1, column 'size': 'XXS' is not one of .*`categorical`"):
        index.nearest({"size": ["S", "XXS"]}, 1)


def test_float_array_query_holds_levels_and_not_their_indices():
    index = Neighbours.fit(make_pandas([30, 1, 0], [30, 1, 0]))
    for dtype in np.float64, np.float32:
        assert index.nearest(np.array([0], dtype), 1).indices.tolist() == [2]


@pytest.mark.parametrize("declared", [SIZES, ["S", "XL"]])
def test_level_is_filled_at_its_position_in_the_order(make_ordered, declared):
    schema = TableSchema(1, ("size",), levels={0: SIZES})
    filled = schema.fill_cells(make_ordered(["XL", None, None], declared), {0: ([1], [2])})
    assert type(filled) is type(make_ordered(["S"], SIZES))
    table, filled_schema = read_training_table(filled, "filled")
    assert filled_schema == schema
    assert_array_equal(table.to_points(allow_missing=True)[:, 0], [4, 2, np.nan])
    assert schema.fill_cells([{"size": None}], {0: ([0], [2])}) == [{"size": "M"}]


def test_all_null_column_with_float_levels_stays_ordered():
    filled = TableSchema(1, levels={0: (1.5, 0.5)}).fill_cells(
        make_pandas([None], [1.5, 0.5]), {0: ([0], [1])}
    )
    pd.testing.assert_frame_equal(filled, make_pandas([0.5], [1.5, 0.5]))


def test_arrow_chunks_with_different_orders_are_refused():
    column = pa.chunked_array([make_dictionary(["S"], ["S", "M"]), make_dictionary(["S"], ["M", "S"])])
    with pytest.raises(ValueError, match=r"column 'size': .* declare different levels"):
        Neighbours.fit(pa.table({"size": column}))


def test_arrow_table_made_from_polars_categories_is_imputed():
    frame = pl.DataFrame(
        {"kg": [1, 2, 9], "colour": ["red", None, "blue"]}, {"kg": pl.Int64, "colour": pl.Categorical}
    )
    for table in pa.table(frame), pa.concat_tables([pa.table(frame[:2]), pa.table(frame[2:])]):
        filled = Imputer.fit(table, k=1).transform(table)
        assert (filled.schema, filled["colour"].to_pylist()) == (table.schema, ["red", "red", "blue"])


MIXED = make_pandas(["XS", "S", "XL", "M"], SIZES).assign(
    flag=[None, None, True, False], kg=[1, 2, 4, 8], box=pd.Categorical(list("abab"))
)


def test_given_scaler_must_cover_an_ordinal_column():
    expected = Neighbours.fit(MIXED, missing="skip")
    numbers = MIXED.drop(columns="box").assign(size=MIXED["size"].cat.codes)
    for scaler in expected.scaler, Scaler.fit(numbers, missing="skip"):
        index = Neighbours.fit(MIXED, scaler=scaler, missing="skip")
        assert_array_equal(index.nearest(MIXED, 4).distances, expected.nearest(MIXED, 4).distances)
    scaler = Scaler.fit(MIXED[["flag", "kg"]], missing="skip")
    with pytest.raises(ValueError, match=r"no entry for column 'size'.*cat\.codes.*`categorical`"):
        Neighbours.fit(MIXED, scaler=scaler, missing="skip")
    assert len(Neighbours.fit(MIXED, scaler=scaler, missing="skip", categorical=["size"])) == 4


def merge_blocks(blocks):
    tables, schemas = zip(*(read_training_table(block, "train") for block in blocks), strict=True)
    return TableSchema.merge(
        schemas, [(~np.isnan(table.to_points(allow_missing=True))).sum(axis=0) for table in tables]
    )


def test_merged_schema_equals_that_of_the_whole_table():
    expected = read_training_table(MIXED, "train")[1]
    assert expected.column_types == (ORDINAL, BOOLEAN, NUMBER, CATEGORY)
    empty = MIXED[:0].assign(size=pd.Categorical([], ordered=True))
    assert merge_blocks([empty, MIXED[:1], MIXED[1:2], MIXED[2:]]) == expected
    assert merge_blocks([{"a": [True]}, {"a": [0.5]}]).column_types == (NUMBER,)
    with pytest.raises(ValueError, match=r"column 'a': .* types \(category, number\)"):
        merge_blocks([{"a": pd.Categorical([1])}, {"a": [2]}])


def test_dask_partitions_must_declare_the_same_levels():
    frame = dd.from_pandas(MIXED[["size", "kg"]], npartitions=2)
    assert Neighbours.fit(frame).scaler == Neighbours.fit(MIXED[["size", "kg"]]).scaler
    with pytest.raises(ValueError, match=r"column 'kg': .* declare different levels"):
        Neighbours.fit(frame.assign(kg=frame["kg"].astype("category").cat.as_ordered()))


@pytest.mark.parametrize(
    "reload",
    [
        reload_via_memory_map,
        reload_via_skops,
        lambda value, _: pickle.loads(pickle.dumps(value)),
        lambda value, _: copy.copy(value),
    ],
)
def test_saved_schema_keeps_its_column_types(reload, tmp_path):
    schema = read_training_table(MIXED, "train")[1]
    loaded = reload(schema, tmp_path / "saved")
    assert (loaded, loaded.column_types[0] is ORDINAL) == (schema, True)


def test_schema_of_release_0_2_has_only_numbers_and_categories():
    assert TableSchema(2, None, {1: ("a",)}, (1.0, 1.0)).column_types == (NUMBER, CATEGORY)
