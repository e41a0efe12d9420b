"""The arguments of the data commands. This module imports no optional library, so `--help` always works."""

import argparse
import codecs
import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta

DATA_COMMANDS = frozendict(
    predict="predict a column of new rows from their nearest training rows",
    impute="fill each missing cell from the nearest rows",
    search="list the nearest training rows to each row",
    standardise="convert each numeric column to z-scores",
    match="match treated rows to control rows, and estimate the treatment's effect",
)
DEFAULT_K = 5
_DURATION_UNITS = frozendict(ms="milliseconds", s="seconds", min="minutes", h="hours", d="days", w="weeks")
_FILE_HELP = "a CSV, TSV or Parquet file, or - for standard input"


def _make_integer_parser(minimum: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        with suppress(ValueError):
            if minimum <= int(text) < 2**31:
                return int(text)
        raise ArgumentTypeError(f"expected an integer >= {minimum}, got {text!r}")

    return parse_integer


def _parse_counts(text: str) -> list[int]:
    return list(map(_make_integer_parser(0), text.split(",")))


def _parse_non_negative(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"expected a number >= 0, such as 2.5, got {text!r}")


def _make_pair_parser[Value](parse_value: Callable[[str], Value]) -> Callable[[str], tuple[str, Value]]:
    def parse_pair(text: str) -> tuple[str, Value]:
        name, separator, value = text.rpartition("=")
        if not separator:
            raise ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
        return name, parse_value(value)

    return parse_pair


def _parse_caliper(text: str) -> float | timedelta:
    with suppress(ArgumentTypeError, OverflowError):
        if match := re.fullmatch(rf"(.+?) ?({'|'.join(_DURATION_UNITS)})", text):
            return timedelta(**{_DURATION_UNITS[match[2]]: _parse_non_negative(match[1])})
        return _parse_non_negative(text)
    raise ArgumentTypeError(
        f"expected a number >= 0, or a duration such as 30d ({', '.join(_DURATION_UNITS)}), got {text!r}"
    )


def _parse_class_weight(text: str) -> tuple[str, float] | str:
    return text if text == "balanced" else _make_pair_parser(_parse_non_negative)(text)


def _parse_ordinal(text: str) -> tuple[str, list[str]]:
    name, separator, levels = text.partition("=")  # a level such as ">=50" can contain the separator
    if not separator:
        raise ArgumentTypeError(f"expected the levels in order, as in size=small,medium,large, got {text!r}")
    return name, levels.split(",")


def _parse_delimiter(text: str) -> str:
    character = "\t" if text in ("tab", r"\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ArgumentTypeError(f"expected one ASCII character, such as ';', or the word tab, got {text!r}")
    return character


def _parse_encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise ArgumentTypeError(f"expected an encoding such as cp1252 or utf-16, got {text!r}") from None
    return codecs.lookup(text).name


def _add_column_list(group: argparse._ActionsContainer, flag: str, description: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar="A,B", help=description)


def _add_file_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading (for every input file, but each has its own count of rows to skip)"
    )
    add = group.add_argument
    add("--delimiter", type=_parse_delimiter, metavar="CHAR", help="default: the header's , ; | or tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . (default) or ,")
    add("--thousands", choices=(",", ".", " ", "'"), metavar="MARK", help="one of , . ' or a space")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y (default: ISO 8601)")
    add("--encoding", type=_parse_encoding, default="utf-8", help="default: utf-8")
    add("--na", action="append", metavar="TEXT", help="a missing marker, replacing NA, NaN, NULL and so on")
    add(
        "--header", action=argparse.BooleanOptionalAction, help="without one, columns are column1, column2..."
    )
    add("--skip-rows", type=_parse_counts, metavar="N[,N]", help="lines to skip above the header")
    add(
        "--skip-after-header",
        type=_parse_counts,
        metavar="N[,N]",
        help="rows to skip below it, such as units",
    )
    add("--skip-footer", type=_parse_counts, metavar="N[,N]", help="rows to skip at the end, such as totals")
    add(
        "--merge-spellings",
        action=argparse.BooleanOptionalAction,
        help="whether Lyon and LYON. are one category",
    )
    add = parser.add_argument_group("writing").add_argument
    add("-o", "--output", metavar="FILE", help="a .csv, .tsv or .parquet file (default: CSV on stdout)")
    add(
        "--output-delimiter", type=_parse_delimiter, metavar="CHAR", help="default: a comma, or a tab in .tsv"
    )
    add("-q", "--quiet", action="store_true", help="print no summary and no progress bar")


def _add_column_flags(parser: ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("columns (each flag that names columns can be repeated)")
    _add_column_list(group, "--columns", "measure only these (default: all that can be measured)")
    _add_column_list(group, "--exclude", "do not measure these")
    _add_column_list(group, "--numeric", "read these as numbers, even with leading zeros")
    add = group.add_argument
    add("--constant", choices=("raise", "drop", "zero"), default="raise", help="default: raise")
    add("--missing", choices=("skip", "raise"), help="default: skip, or raise under --metric mahalanobis")
    add("--ddof", type=_make_integer_parser(0), default=0, metavar="N", help="divide by n - N (default: 0)")
    return group


def _add_search_flags(parser: ArgumentParser, default_k: int | None = None) -> None:
    parser.add_argument(
        "-k",
        type=_make_integer_parser(1),
        default=default_k,
        help=f"neighbours (default: {default_k or DEFAULT_K})",
    )
    parser.add_argument(
        "--metric", choices=("euclidean", "manhattan", "chebyshev", "mahalanobis"), help="default: euclidean"
    )
    group = _add_column_flags(parser)
    _add_column_list(group, "--categorical", "measure these by mismatch, as text columns are")
    _add_column_list(group, "--unscaled", "measure these in their own units")
    for flag, parse, metavar, description in (
        ("--ordinal", _parse_ordinal, "A=LOW,HIGH", "the levels of a text column, in order"),
        ("--importance", _make_pair_parser(_parse_non_negative), "A=FACTOR", "default: 1 for each column"),
    ):
        group.add_argument(flag, type=parse, action="append", default=[], metavar=metavar, help=description)
    _add_column_list(group, "--ranked", "measure these by rank; `all` lists every number")
    group = parser.add_argument_group(
        "constraints: a training row is eligible for a query if, in these columns,"
    )
    _add_column_list(group, "--equal", "their cells are equal")
    _add_column_list(group, "--different", "their cells differ")
    _add_column_list(group, "--less", "the row's value is below the query's, as for an earlier date")
    group.add_argument(
        "--caliper",
        type=_make_pair_parser(_parse_caliper),
        action="append",
        default=[],
        metavar="A=LIMIT",
        help="they differ by at most a number, or a duration such as 30d",
    )


def _add_weights_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--weights", choices=("uniform", "distance"), help="of the votes (default: uniform)")


def add_data_arguments(parsers: Mapping[str, ArgumentParser]) -> None:
    """Add the arguments of each of `DATA_COMMANDS` to its parser. `train` and `queries` name the inputs."""
    predict, impute, search, standardise, match = (parsers[name] for name in DATA_COMMANDS)
    for parser, metavar, description in (
        (predict, "QUERIES", "the rows to predict (default: print the leave-one-out score of TRAIN)"),
        (search, "QUERIES", "the rows to search for (default: each row of TRAIN, among the others)"),
        (standardise, "FILE", "the rows to convert, by the statistics of TRAIN (default: TRAIN)"),
    ):
        parser.add_argument("train", metavar="TRAIN", help=_FILE_HELP)
        parser.add_argument("queries", nargs="?", metavar=metavar, help=description)
    for parser in impute, match:
        parser.add_argument("train", nargs="?", default="-", metavar="FILE", help=_FILE_HELP)

    add = predict.add_argument
    add("--target", required=True, metavar="COLUMN", help="the column of TRAIN to predict")
    add("--task", choices=("classification", "regression"), help="default: by the values of the target")
    add("--tune", action="store_true", help="choose k, the weights, the importances, ranks and the metric")
    add("--probabilities", action="store_true", help="also add each class's share of the votes")
    add("--output-column", default="prediction", metavar="NAME", help="default: prediction")
    add(
        "--unmatched",
        choices=("raise", "missing"),
        default="raise",
        help="if no row is eligible (default: raise)",
    )
    add("--sample-weight", metavar="COLUMN", help="a factor on each training row's vote")
    add(
        "--class-weight",
        type=_parse_class_weight,
        action="append",
        metavar="LABEL=FACTOR",
        help="or `balanced`",
    )
    _add_weights_flag(predict)
    _add_weights_flag(impute)
    search.add_argument(
        "--radius", type=_parse_non_negative, help="the largest distance; -k then has no default"
    )
    for parser in predict, impute, search:
        _add_search_flags(parser)
    add = match.add_argument
    add(
        "--treatment",
        required=True,
        metavar="COLUMN",
        help="1, true or yes for a treated row; 0, false or no if not",
    )
    add("--treated", metavar="VALUE", help="the treated rows' value, if the treatment has two other values")
    add("--outcome", metavar="COLUMN", help="print the effect on this column; the pairs then need -o")
    add("--estimand", choices=("att", "atc", "ate"), default="att", help="default: att")
    add("--no-replace", dest="replace", action="store_false", help="use each row as a match at most once")
    add("--balance", metavar="FILE", help="also write the balance table")
    add("--weighted", metavar="FILE", help="also write every row, with its weight in the matched sample")
    _add_search_flags(match, default_k=1)
    _add_column_flags(standardise)
    search_flags = "categorical", "ordinal", "importance", "equal", "different", "less", "caliper"
    standardise.set_defaults(**dict.fromkeys(search_flags, ()))
    for name in DATA_COMMANDS:
        _add_file_flags(parsers[name])
