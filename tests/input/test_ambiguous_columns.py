"""A column that has two readings is refused with its cause, and an option or a correction takes it."""

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pytest

from unitfree import Classifier, Neighbours, join_nearest, match_rows

SIZES = ["S", "M", "L", "XL"]
CONTAINERS = [dict, pd.DataFrame, pl.DataFrame, lambda table: dd.from_pandas(pd.DataFrame(table), 2)]


@pytest.mark.parametrize("convert", [*CONTAINERS, lambda table: pd.DataFrame(table).astype("category")])
def test_text_without_a_declared_order_is_not_sorted_alphabetically(convert):
    table = convert({"size": SIZES})
    with pytest.raises(ValueError, match=r"'size'.*declares no order.*ordinal=\{'size': \['L', 'M', 'S'"):
        Neighbours.fit(table, ordinal=["size"])
    index = Neighbours.fit(table, ordinal={"size": SIZES})
    assert index.nearest({"size": "XL"}, k=4).indices.tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("levels", [["A", "B", "C"], ["stage I1", "stage I2", "stage I7"], ["low", "high"]])
def test_text_whose_order_is_evident_needs_no_levels(levels):
    index = Neighbours.fit({"level": levels[::-1]}, ordinal=["level"])
    assert index.nearest({"level": levels[-1]}, k=len(levels)).indices.tolist() == list(range(len(levels)))


@pytest.mark.parametrize("spelling", ["Box", "box ", "BOX.", "ｂｏｘ"])
@pytest.mark.parametrize("convert", CONTAINERS)
def test_another_spelling_of_a_category_is_refused(convert, spelling):
    model = Classifier.fit(convert({"pack": ["box", "bag", "bag"]}), ["l", "s", "s"], 1, categorical="auto")
    assert model.predict({"pack": ["box", "tube"]}).tolist() == ["l", "s"]
    with pytest.raises(ValueError, match=r"row 1, column 'pack'.*another spelling of 'box'"):
        model.predict({"pack": ["bag", spelling]})
    with pytest.raises(ValueError, match=r"'pack'.*two spellings of one category"):
        Neighbours.fit(convert({"pack": ["box", "bag", "bag", spelling]}), categorical="auto")


def test_a_listed_column_may_tell_letter_cases_apart():
    index = Neighbours.fit({"genotype": ["AA", "Aa", "Aa"]}, categorical=["genotype"])
    assert index.nearest({"genotype": ["Aa", "aa"]}, k=1).distances.tolist() == [[0], [2**0.5]]


@pytest.mark.parametrize("name", ["id", "parcel_id", "parcelId", "Unnamed: 0"])
def test_default_columns_do_not_measure_an_identifier(name):
    left = pd.DataFrame({name: [1], "kg": [2.0]})
    right = pd.DataFrame({name: [1, 2, 3, 4], "kg": [1.8, 1.0, 1.1, 2.0]})
    for call in (
        lambda: join_nearest(left, right),
        lambda: join_nearest(left, dd.from_pandas(right, 2)),
        lambda: match_rows(right, [1, 0, 0, 0]),
    ):
        with pytest.raises(ValueError, match=f"'{name}'.*identifier.*`columns`"):
            call()
    for options in {"columns": ["kg"]}, {"importance": {name: 0}}, {"constraints": {name: "different"}}:
        assert join_nearest(left, right, **options)["index_right"].tolist() == [3]
        assert match_rows(right, [1, 0, 0, 0], **options).to_frame()["match_index"].tolist() == [3]


@pytest.mark.parametrize("convert", CONTAINERS)
def test_inferred_types_do_not_measure_a_row_number(convert):
    table = {"rownames": [1, 2, 3, 4], "kg": [1.0, 2.0, 3.0, 5.0], "pack": ["box", "bag", "bag", "box"]}
    for options in {}, {"categorical": "auto"}:
        with pytest.raises(ValueError, match=r"(?s)'rownames'.*identifier.*columns=\['kg', 'pack'\]"):
            Neighbours.fit(convert(table), **options)
    assert len(Neighbours.fit(convert(table), columns=list(table), categorical="auto").scaler.mu) == 3
