"""A file as people save it gives the clean file's result, or an error that names the cause and the flag."""

import gzip
import io
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

SEARCH = "search data.csv -k 2"


def use_decimal_commas(text):
    return text.replace(",", ";").replace(".", ",")


def add_row_below_header(text, row):
    return text.replace("\n", f"\n{row}\n", 1)


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
        pytest.param(lambda text: "\ufeff" + text, id="byte order mark"),
        pytest.param(lambda text: text.replace(",", ";"), id="semicolons"),
        pytest.param(lambda text: text.replace(",", "\t"), id="tabs"),
        pytest.param(lambda text: text.replace(",", ", "), id="spaces after delimiters"),
        pytest.param(lambda text: text.replace("\n", ",\n"), id="trailing delimiter"),
        pytest.param(lambda text: add_row_below_header(text, ",,,,,\n  \n") + ",,\n", id="blank rows"),
        pytest.param(lambda text: text.replace("NA", "n/a"), id="n/a"),
        pytest.param(lambda text: text.replace("1.20", "1.2E+00"), id="exponent"),
        pytest.param(lambda text: text.replace("red", "ré", 1).replace("red", "re\u0301"), id="nfd"),
        pytest.param(lambda text: re.sub(r"(?m)^\d+", lambda m: str(int(m[0])), text[2:]), id="row numbers"),
    ],
)
def test_equivalent_forms_need_no_flag(run_command, parcels, rewrite):
    expected = run_command(SEARCH, data=parcels).get_column("distance")
    assert run_command(SEARCH, data=rewrite(parcels)).get_column("distance") == expected


@pytest.mark.parametrize(
    ("rewrite", "cause", "flags"),
    [
        (use_decimal_commas, "row 1, column 'mass': expected a number, got '1,0'", "--decimal ,"),
        (lambda text: text.replace("1350.5", '"1,350.5"'), "row 6, column 'length'", "--thousands ,"),
        (lambda text: text.replace("NA", "?"), "row 7, column 'mass'", "--na ?"),
        (lambda text: "Parcels\n" + text, "line 2", "--skip-rows 1"),
        (lambda text: "Parcels,,,,,\n,,,,,\n" + text, "column 2 has values but no name", "--skip-rows 2"),
        (lambda text: add_row_below_header(text, ",kg,mm,,,"), "got 'kg'", "--skip-after-header 1"),
        (lambda text: text + "Total,11.2,2060.5,,,\n", "'Total'", "--skip-footer 1"),
        (lambda text: text.replace("red", "ré").encode("cp1252"), "not utf-8", "--encoding cp1252"),
        (lambda text: text.replace("red", "RED.", 1), "spelling of 'RED.'", "--merge-spellings"),
        (lambda text: text.encode("utf-16"), "not utf-8", "--encoding utf-16"),
        (
            lambda text: re.sub(r"2024-(..)-(..)", r"\2/\1/2024", text),
            "'05/01/2024'",
            "--date-format %d/%m/%Y",
        ),
    ],
)
def test_other_forms_name_the_flag_that_reads_them(run_command, parcels, rewrite, cause, flags):
    expected = run_command(SEARCH, data=parcels).get_column("distance")
    error = run_command(SEARCH, data=rewrite(parcels)).get_error()
    assert cause in error
    assert flags.split()[0] in error
    distances = run_command(f"{SEARCH} {flags}").get_column("distance")
    assert [distance.replace(",", ".") for distance in distances] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "is empty"),
        ("a,b\n", "has a header but no rows"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("1.5,2\n3,4\n", "--no-header"),
        ("a,b\n1,2\n3\n", "got 1 in line 3"),
        ('a,b\n1,"x\n2,y\n3,z\n', "is never closed"),
        ("a,b\n1,2\ninf,3\n", "row 2, column 'a': inf is not a finite number"),
        ("a,b\n1.5 kg,2\n2 kg,3\n3 kg,1\n", "got '1.5 kg'. Write it in ASCII digits, without any unit"),
        ("a;b\n1.234;2\n950;3\n", "'1.234' is ambiguous"),
        ("a,b\n2024-01-31,1\n2024-02-31,2\n2024-03-01,3\n", "row 2, column 'a': expected a date"),
        (
            "a,b\n2024-01-31T10:00Z,1\n2024-02-01T10:00,2\n",
            "row 2, column 'a': expected a date with a UTC offset",
        ),
        ("a,b\n1,2\n1,3\n", "--constant drop"),
    ],
)
def test_bad_files_are_refused(run_command, content, expected):
    assert expected in run_command("search data.csv -k 1", data=content).get_error()


def test_a_query_in_another_spelling_is_ambiguous(run_command):
    command, files = "predict a.csv b.csv --target y -k 1", {"a": "x,y\nAa,1\nb,2\nb,9\n", "b": "x\nAA\n"}
    assert (
        "b.csv, row 1, column 'x': 'AA' may be another spelling" in run_command(command, **files).get_error()
    )
    assert run_command(f"{command} --merge-spellings").get_column("prediction") == ["1"]
    assert run_command(f"{command} --no-merge-spellings").get_column("prediction") == ["4"]


def test_a_row_of_totals_among_the_queries_is_refused(run_command):
    files = {"a": "name,x\np,1\nq,3\n", "b": "name,x\nr,2\nTotal,2\n"}
    assert "--skip-footer 1" in run_command("standardise a.csv b.csv", **files).get_error()
    assert "1,0 or 0,1 or 1,1" in run_command("standardise a.csv b.csv --skip-footer 1").get_error()
    assert run_command("standardise a.csv b.csv --skip-footer 0,1").get_column("name") == ["r"]
    assert run_command("standardise a.csv b.csv --skip-footer 0,0").get_column("name") == ["r", "Total"]


def test_a_typographic_minus_sign_is_read(run_command):
    assert run_command("standardise a.csv", a="x\n\N{MINUS SIGN}2\n2\n").get_column("x") == ["-1", "1"]


def test_a_missing_file_is_named(run_command):
    assert "absent.csv: No such file" in run_command("impute absent.csv").get_error()


def test_standard_input_gzip_and_parquet_give_the_same_result(run_command, parcels, monkeypatch):
    expected = run_command(SEARCH, data=parcels).get_column("distance")
    Path("data.csv.gz").write_bytes(gzip.compress(parcels.encode()))
    conversion = pyarrow.csv.ConvertOptions(column_types={"id": pa.string()}, strings_can_be_null=True)
    pq.write_table(pyarrow.csv.read_csv("data.csv", convert_options=conversion), "data.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(parcels.encode())))
    for name in "-", "data.csv.gz", "data.parquet":
        assert run_command(f"search {name} -k 2").get_column("distance") == expected
    expected = run_command("search data.csv data.csv").get_column("distance")
    for names in "data.csv data.parquet", "data.parquet data.csv":
        assert run_command(f"search {names}").get_column("distance") == expected


def test_paths_and_names_are_only_text(run_command):
    name = "x'); DROP TABLE t; --"
    Path("a*'[1].csv").write_text(f'"{name}","b, c"\n1,5\n3,7\n')
    result = run_command("standardise a*'[1].csv --delimiter ,", "--columns", name, "--columns", "b, c")
    assert result.get_column(name) == result.get_column("b, c") == ["-1", "1"]


def test_query_columns_are_matched_by_name_in_any_order_and_case(run_command):
    result = run_command("standardise a.csv b.csv", a="x,y\n1,10\n3,30\n", b="note,Y , X\n007,40,2\n")
    assert result.stdout == "note,Y , X\n007,2,0\n"
    assert "b.csv has no column 'y'" in run_command("standardise a.csv b.csv", b="x\n1\n").get_error()


@pytest.mark.parametrize("codes", [("ZA", "BW"), ("EU", "APAC")])
def test_na_among_codes_is_refused_until_a_flag_says_what_it_means(run_command, codes):
    table = "code,x\nNA,1\n{0},1.1\n{0},1.2\n{1},5\n".format(*codes)
    error = run_command("impute a.csv -k 1", a=table).get_error()
    assert "a.csv, row 1, column 'code': 'NA' may be a code" in error
    assert run_command("impute a.csv -k 1 --na", "").get_column("code")[0] == "NA"
    assert run_command("impute a.csv -k 1 --na NA").get_column("code")[0] == codes[0]
    error = run_command("search b.csv a.csv -k 1", b=table.replace("NA", codes[1])).get_error()
    assert "a.csv, row 1, column 'code': 'NA' may be a code" in error


@pytest.mark.parametrize("values", [("YES", "NO"), ("Lyon", "Nice"), ("M", "F")])
def test_na_among_other_text_is_missing(run_command, values):
    table = "code,x\nNA,1\n{0},1.1\n{0},1.2\n{1},5\n".format(*values)
    assert run_command("impute a.csv -k 1", a=table).get_column("code")[0] == values[0]
