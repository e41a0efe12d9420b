"""The options `columns`, `ordinal` and `categorical="auto"`, and the classification of a raw table."""

import pickle
from datetime import date

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from saving.loaders import reload_via_skops

from unitfree import Classifier, Imputer, Neighbours, Scaler
from unitfree._input import read_table
from unitfree._input.classification import classify_columns
from unitfree._input.column_options import ColumnOptions, resolve_column_options
from unitfree._input.training import SchemaDraft, draft_schema
from unitfree.sklearn import KNeighborsClassifier, KNNImputer

RAW = pd.DataFrame(
    {
        "id": [f"p{row}" for row in range(12)],
        "kg": [1.0, 2.5, 1.7, 3.1, 2.2, 4.0, 1.1, 2.9, 3.6, 2.0, 1.4, 3.3],
        "colour": ["red", "blue", "green"] * 4,
        "mm": [100, 131, 112, 150, 119, 170, 104, 141, 163, 125, 108, 149],
        "size": ["S", "M", "S", "L", "M", "L", "S", "M", "L", "M", "S", "L"],
    }
)
SIZES = ["S", "M", "L"]
CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
    "dict": lambda frame: frame.to_dict("list"),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=5),
}
in_each_container = pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)


def assert_same_neighbours(actual, expected):
    assert_array_equal(actual.indices, expected.indices)
    assert_array_equal(actual.distances, expected.distances)


@in_each_container
def test_columns_equals_a_fit_on_those_columns_whatever_else_the_queries_have(convert):
    columns = ["mm", "colour", "kg"]
    expected = Neighbours.fit(RAW[columns], categorical=["colour"]).nearest(RAW[columns])
    index = Neighbours.fit(convert(RAW), columns=columns, categorical="auto")
    assert index.scaler.names == tuple(columns)
    for queries in RAW, RAW[columns[::-1]], RAW.assign(tags=[[1, 2]] * 12).drop(columns="id"):
        assert_same_neighbours(index.nearest(convert(queries)), expected)
    with pytest.raises(ValueError, match=r"missing: \['kg'\]"):
        index.nearest(RAW.drop(columns="kg"))


def test_other_options_use_the_positions_of_the_training_table():
    rows = RAW.to_numpy()
    index = Neighbours.fit(rows, columns=[3, 2, 1], categorical=[0, 2], importance={3: 2}, scale=[3])
    selected = rows[:, [3, 2, 1]]
    expected = Neighbours.fit(selected, categorical=[1], importance=[2, 1, 1], scale=[0]).nearest(selected)
    assert_same_neighbours(index.nearest(rows), expected)
    assert_same_neighbours(index.nearest(selected), expected)
    with pytest.raises(ValueError, match="the 5 training columns or the 3 in `columns`, found 4"):
        index.nearest(rows[:, :4])
    rows[1, 3] = "x"
    with pytest.raises(ValueError, match="row 1, column 3"):
        index.nearest(rows)


def test_an_array_with_all_training_columns_has_the_training_order():
    rows = RAW[["kg", "mm"]].to_numpy(float).copy(order="C")
    assert Neighbours.fit(rows, columns=[1, 0]).nearest(rows[3], k=1).distances.tolist() == [0]


@pytest.mark.parametrize("covered", [["kg", "mm"], ["mm", "other", "kg"]])
def test_a_given_scaler_is_matched_to_the_selected_columns(covered):
    table, options = RAW.assign(other=RAW.kg**2), {"columns": ["mm", "colour", "kg"], "categorical": "auto"}
    index = Neighbours.fit(table, scaler=Scaler.fit(table[covered]), **options)
    assert_same_neighbours(index.nearest(table), Neighbours.fit(table, **options).nearest(table))


@in_each_container
def test_the_imputer_passes_other_columns_through(convert):
    imputer = Imputer.fit(RAW, k=1, columns=["size", "kg"], ordinal={"size": SIZES})
    queries = pd.DataFrame({"note": ["a", None], "kg": [None, 4.0], "mm": [None, 1.0], "size": ["S", None]})
    filled = imputer.transform(convert(queries))
    filled = filled.compute() if hasattr(filled, "compute") else filled
    filled = filled.to_pandas() if hasattr(filled, "to_pandas") else pd.DataFrame(filled)
    assert (filled.kg.tolist(), filled["size"].tolist()) == ([1.3, 4.0], ["S", "L"])
    assert (filled.note.isna().tolist(), filled.mm.isna().tolist()) == ([False, True], [True, False])


def test_a_record_may_omit_a_selected_key_unless_it_has_an_unknown_one():
    imputer = Imputer.fit(RAW, k=1, columns=["kg", "mm"])
    assert imputer.transform({"id": "new", "kg": 4.0}) == {"id": "new", "kg": 4.0, "mm": 170}
    with pytest.raises(ValueError, match=r"missing: \['mm'\]"):
        imputer.transform({"kg": 4.0, "MM": 3})


def test_the_estimators_and_saved_models_keep_the_options():
    options = {"columns": ["kg", "colour", "size"], "categorical": "auto", "ordinal": {"size": SIZES}}
    labels, queries = RAW.mm > 120, RAW.drop(columns="id")
    model = Classifier.fit(RAW, labels, **options)
    estimator = KNeighborsClassifier(scale=True, **options).fit(RAW, labels)
    for other in estimator, pickle.loads(pickle.dumps(model)), reload_via_skops(model, None):
        assert_array_equal(other.predict_proba(queries), model.predict_proba(queries))
    filled = KNNImputer(n_neighbors=1, **options).fit(RAW).transform(RAW.assign(size=None))
    assert filled.tolist() == RAW.to_numpy().tolist()


@in_each_container
@pytest.mark.parametrize("ordinal, levels", [({"size": SIZES}, SIZES), (["size"], ["A", "B", "C"])])
def test_ordinal_measures_the_position_among_the_levels(convert, ordinal, levels):
    table = RAW[["kg", "size"]].replace(dict(zip(SIZES, levels, strict=True)))
    positions = table.assign(size=table["size"].map(levels.index))
    index = Neighbours.fit(convert(table), ordinal=ordinal)
    assert_same_neighbours(index.nearest(table), Neighbours.fit(positions).nearest(positions))
    with pytest.raises(ValueError, match="'XL' is not one of the fit's ordered levels"):
        index.nearest({"kg": 1, "size": "XL"})


def test_ordinal_names_take_the_order_that_a_pandas_category_declares():
    table = RAW[["kg", "size"]].astype({"size": pd.CategoricalDtype(SIZES)})
    assert Neighbours.fit(table, ordinal=["size"]).scaler == Neighbours.fit(table, ordinal={1: SIZES}).scaler


@pytest.mark.parametrize(
    "options, message",
    [
        ({"columns": []}, "columns must list a column"),
        ({"columns": "kg"}, "columns must be a list"),
        ({"columns": ["kilos"]}, "columns lists 'kilos', which is not a column"),
        ({"categorical": "colour"}, 'or "auto", got'),
        ({"categorical": ["size"], "ordinal": ["size"]}, "both list column 'size'"),
        ({"ordinal": {"size": {"S", "M"}}}, "a list of levels, lowest first"),
        ({"ordinal": {"size": ["S", "S"]}}, "distinct"),
        ({"columns": ["size"], "ordinal": {"size": ["S", "M"]}}, "row 3, column 'size': 'L' is not one"),
        ({"columns": ["digits"], "ordinal": ["digits"]}, "Text sorts alphabetically"),
        ({"columns": ["id", "kg"], "categorical": "auto"}, "'id' is an identifier.*`columns`"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Neighbours.fit(RAW.assign(digits=["1", "2", "10"] * 4), **options)


@pytest.mark.parametrize(
    "name, values, expected, row",
    [
        ("x", ["1.5", "2", "n/a", "4"], "numbers_as_text", 2),
        ("x", ["1", "n/a", "n/a", "?"], "numbers_as_text", 1),
        ("x", ["900", "1.5 kg", "2 kg", "3kg"], "numbers_as_text", 1),
        ("x", ["1st", "2nd", "3rd", "1st"], "category", None),
        ("x", ["900", "$1,200.50", "12 €", "7%"], "numbers_as_text", 1),
        ("x", ["kg", "1,5", "2,5"], "numbers_as_text", 0),
        ("x", ["1", "2"], "numbers_as_text", 0),
        ("x", [1.0, None, "red", "blue"], "numbers_as_text", 2),
        ("x", ["2024-01-05", "5 Jan 2024", "soon", "1/5/2024 10:30"], "dates_as_text", 2),
        ("x", [date(2024, 1, 5), "soon", "never"], "dates_as_text", 1),
        ("x", ["red", "blue", "1", "red"], "category", None),
        ("x", ["02134", "10001"] * 6, "category", None),
        ("x", [f"{row:05}" for row in range(12)], "identifier", None),
        ("customer_id", [5, 9, 2], "identifier", None),
        ("paid", [5, 9, 2], "number", None),
        ("", [1, 2, 5], "row_number", None),
        ("x", list(range(9, 0, -1)), "row_number", None),
        ("year", list(range(1990, 2020)), "number", None),
        ("x", [None, None], "empty", None),
        ("x", [True, None], "boolean", None),
        ("x", [1.0, np.inf], "unreadable", None),
    ],
)
def test_a_raw_column_is_classified(name, values, expected, row):
    (column,) = classify_columns({name: values}, "data")
    assert (column.key, column.problem or column.column_type, column.row) == (name, expected, row)


def find_text_problems(blocks):
    drafts, value_counts = [], []
    for block in blocks:
        table, draft = draft_schema(
            *resolve_column_options(read_table({"x": block}, "data"), ColumnOptions(categorical="auto"))
        )
        drafts.append(draft)
        value_counts.append((~np.isnan(table.to_points(allow_missing=True))).sum(axis=0))
    return [finding.problem for _, finding in SchemaDraft.merge(drafts, value_counts).iter_text_findings("")]


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([None, "n/a", "1", "2,5", "007", "2024-01-05", *"abcdefghijklmnop"]), min_size=2
    ),
    st.randoms(),
)
def test_neither_row_order_nor_chunking_changes_a_refusal_of_text(values, random):
    shuffled, split = random.sample(values, len(values)), random.randrange(1, len(values))
    assert find_text_problems([shuffled[:split], shuffled[split:]]) == find_text_problems([values])


def test_a_misspelt_key_of_a_record_is_named():
    index = Neighbours.fit({"id": [1, 2], "kg": [1, 2], "mm": [100, 130]}, columns=["kg", "mm"])
    with pytest.raises(ValueError, match=r"keys \['Kg'\] are not training columns.*missing: \['kg'\]"):
        index.nearest({"id": 3, "Kg": 1.4, "mm": 128}, k=1)
