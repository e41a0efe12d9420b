"""DuckDB relations and other Arrow streams."""

from datetime import date, timedelta

import duckdb
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from unitfree import Classifier, Imputer, Neighbours, Regressor, Scaler
from unitfree.sklearn import KNNImputer

TABLE = pa.table({"kg": [1.0, 1.8, 2.0, 1.9], 'a "b".c': [100.0, 126.0, 130.0, None]})


class StreamOnly:
    def __init__(self, table):
        self.reader = table.to_reader()

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


STREAMS = {"duckdb": duckdb.from_arrow, "reader": pa.Table.to_reader, "other": StreamOnly}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_is_read_once_and_gives_the_results_of_its_table(name):
    make_stream, expected_type = STREAMS[name], duckdb.DuckDBPyRelation if name == "duckdb" else pa.Table
    for cls, options in (Scaler, {"missing": "skip"}), (Imputer, {"k": 2}):
        result = cls.fit(make_stream(TABLE), **options).transform(make_stream(TABLE))
        assert type(result) is expected_type
        assert pa.table(result) == cls.fit(TABLE, **options).transform(TABLE)
    for cls in Classifier, Regressor:
        model = cls.fit(make_stream(TABLE), make_stream(TABLE.select([0])), k=1, missing="skip")
        assert_array_equal(model.predict(make_stream(TABLE)).ravel(), TABLE["kg"])
    estimator = KNNImputer(n_neighbors=2).set_output(transform="pandas").fit(make_stream(TABLE))
    assert estimator.transform(make_stream(TABLE)).iloc[3, 1] == 128


def test_duckdb_types_are_measured_and_kept():
    relation = duckdb.connect().sql(
        """select uuid() id, x, size::enum('S', 'M', 'L') size, date '2024-01-01' + n born, to_days(n) age
        from (values (1, 'S', 0), (2, null, null), (3, 'L', 4), (2, 'M', 5)) t(x, size, n)"""
    )
    filled = Imputer.fit(relation, k=3, columns=relation.columns[1:]).transform(relation)
    assert filled.types == relation.types
    assert filled.fetchall()[1][1:] == (2, "M", date(2024, 1, 4), timedelta(3))
    with pytest.raises(ValueError, match=r"column 'age'.*interval"):
        Neighbours.fit(duckdb.sql("select to_months(range::int) age from range(3)"))


@pytest.mark.parametrize("sql_type", ["date", "timestamp", "timestamptz", "timestamp_s"])
@pytest.mark.parametrize("cell", ["infinity", "-infinity"])
def test_an_infinite_time_is_refused_only_in_a_measured_column(sql_type, cell):
    rows = f"(1, '2024-01-01'), (2, '2024-02-01'), (3, null), (4, '{cell}')"
    relation = duckdb.sql(f"select x, expiry::{sql_type} expiry from (values {rows}) t(x, expiry)")
    index = Neighbours.fit(relation.limit(3), missing="skip")
    with pytest.raises(ValueError, match=r"row 3, column 'expiry'.*infinite time"):
        index.nearest(relation, k=1)
    with pytest.raises(ValueError, match=r"row 3, column 'expiry'.*infinite time"):
        Neighbours.fit(relation, missing="skip")
    assert len(Neighbours.fit(relation, columns=["x"])) == 4
    with pytest.raises(ValueError, match=r"column 'expiry': a time is infinite"):
        Neighbours.fit(relation, constraints={"expiry": "equal"})
