"""Output keeps the input's cells, adds no formula, and replaces a file only when it is complete."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unitfree._cli import reading


def test_cells_come_out_as_they_went_in(run_command):
    queries = 'x,note\n 1.50 ,"a, ""b""\nc"\n2e0,00123\n3,=1+1\n'
    result = run_command("predict a.csv b.csv --target y -k 1", a="x,y\n1,01\n3,02\n", b=queries)
    assert result.stdout == 'x,note,prediction\n 1.50 ,"a, ""b""\nc",01\n2e0,00123,01\n3,=1+1,02\n'


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (" =1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+", "+"),
        ("-ve", "-ve"),
        ("+/-", "+/-"),
    ],
)
def test_an_added_cell_is_never_a_formula(run_command, label, expected):
    result = run_command("predict a.csv b.csv --target y -k 1", a=f"x,y\n1,{label}\n3,b\n", b="x\n1\n")
    assert result.get_column("prediction") == [expected]


def test_parquet_text_does_not_become_a_formula(run_command):
    pq.write_table(pa.table({"x": [-1e-9, 1e-9], "=name": ["=1+1", "b"]}), "a.parquet")
    assert run_command("standardise a.parquet").stdout == "x,'=name\n-1,'=1+1\n1,b\n"


def test_the_extension_chooses_the_format(run_command):
    for name in "out.tsv", "out.parquet":
        assert run_command(f"impute a.csv -k 2 -o {name}", a="id,x,y\n1,1,2\n2,2,\n3,3,5\n").stdout == ""
    assert Path("out.tsv").read_text() == "id\tx\ty\n1\t1\t2\n2\t2\t3.5\n3\t3\t5\n"
    assert pq.read_table("out.parquet").to_pydict() == {
        "id": ["1", "2", "3"],
        "x": [1, 2, 3],
        "y": [2, 3.5, 5],
    }
    assert "must end in" in run_command("impute a.csv -o out.xlsx").get_error()


def test_a_late_error_leaves_the_previous_output(run_command, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROW_COUNT", 2)
    result = run_command(
        "standardise a.csv b.csv -o out.csv", a="x\n1\n3\n", b="x\n1\n2\n3\n4\nfive\n", out="old"
    )
    assert "b.csv, row 5, column 'x': expected a number, got 'five'" in result.get_error()
    assert Path("out.csv").read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {"a.csv", "b.csv", "out.csv", "parcels.csv"}


def test_an_input_is_never_overwritten(run_command, parcels):
    Path("link.csv").symlink_to("parcels.csv")
    for name in "./parcels.csv", "link.csv":
        assert "is also an input" in run_command(f"impute parcels.csv -o {name}").get_error()
    assert Path("parcels.csv").read_text() == parcels


def test_a_missing_extra_is_named(run_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert 'pip install ".[cli]"' in run_command("impute parcels.csv").get_error()


def test_a_pipeline_runs_in_a_new_process(run_command, parcels):
    command = [sys.executable, "-m", "unitfree", "impute", "-q"]
    result = subprocess.run(command, input=parcels, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == run_command("impute parcels.csv -q")


def test_parquet_types_are_carried_through(run_command):
    levels = pa.DictionaryArray.from_arrays([0, None, 2], ["low", "medium", "high"], ordered=True)
    table = pa.table({"x": [1, 2, 9], "level": levels, "wait": pa.array([1, None, 5], pa.duration("ns"))})
    pq.write_table(table.append_column("list", [[[1], [2, 3], None]]), "a.parquet")
    assert run_command("impute a.parquet -k 1").stdout.splitlines()[2] == '2,low,1 ns,"[2, 3]"'
    assert run_command("impute a.parquet -k 1 -o b.parquet").status == 0
    assert pq.read_schema("b.parquet") == pq.read_schema("a.parquet")
    assert "no values that can be predicted" in run_command("predict a.parquet --target list").get_error()
