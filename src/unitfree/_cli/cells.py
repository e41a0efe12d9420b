"""Conversion of cells to numbers, dates, booleans or normalised text, under the reading flags."""

import re
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._input.cells import MAX_SAFE_INTEGER
from .._input.spellings import fold_spelling
from .reading import normalise_text

DEFAULT_MISSING_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_ISO_TYPES = (pa.date32(), *(pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")))


def is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def is_number(arrow_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type) or pa.types.is_decimal(arrow_type)
    )


def is_date(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_date(arrow_type) or pa.types.is_timestamp(arrow_type))


def has_only_integers(numbers: pa.Array) -> bool:
    if pa.types.is_integer(numbers.type):
        return True
    return bool(pc.all(pc.equal(pc.floor(numbers), numbers), min_count=0).as_py())


def has_large_values(numbers: pa.Array) -> bool:
    """Return whether `numbers` reach 2⁵³ in magnitude, from which float64 merges consecutive integers."""
    return any(abs(extreme or 0) >= MAX_SAFE_INTEGER for extreme in pc.min_max(numbers).as_py().values())


def _has_codes(cells: pa.Array, integers: pa.Array) -> bool:
    """Return whether a cell has a leading zero, or is a plain integer that its float may have rounded."""
    if has_large_values(integers):
        large_cells = cells.filter(pc.greater_equal(pc.abs(integers), float(MAX_SAFE_INTEGER)))
        if pc.match_substring_regex(large_cells, r"^[-+]?\d+$").true_count:
            return True
    return bool(pc.match_substring_regex(cells, r"^0\d+$").true_count)


class CellParser:
    """Parses cells under the flags --decimal, --thousands, --na and --date-format."""

    def __init__(self, options: Namespace) -> None:
        self._decimal_mark: str = options.decimal or "."
        self._thousands_mark: str | None = options.thousands
        self._date_format: str | None = options.date_format
        self._missing_markers = pa.array(["", *map(str.strip, options.na or DEFAULT_MISSING_MARKERS)])

    def clean_cells(self, cells: pa.ChunkedArray) -> pa.Array:
        """Return `cells` with a null for each missing one. Text is trimmed and in Unicode form NFC."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_floating(cells.type):
            return pc.if_else(pc.is_nan(cells), None, cells).combine_chunks()
        if not is_text(cells.type):
            return cells.combine_chunks()
        text = pc.utf8_trim_whitespace(cells.cast(pa.string())).combine_chunks()
        if pc.string_is_ascii(text).false_count:
            text = _map_unique_cells(text, normalise_text, pa.string())
        is_missing = pc.is_in(text, self._missing_markers)
        return pc.if_else(is_missing, None, text) if is_missing.true_count else text

    def infer_values(self, cells: pa.Array) -> pa.Array:
        """Return clean `cells` in the first type that takes them all, which is text if no other does."""
        if not is_text(cells.type) or cells.null_count == len(cells):
            return cells
        first_cell = cells.slice(pc.index(cells.is_valid(), True).as_py(), 1)
        for arrow_type in self._list_candidate_types():
            with suppress(ValueError):
                self.parse_cells(first_cell, arrow_type)  # most types fail here, at no cost
                values = self.parse_cells(cells, arrow_type)
                may_be_code = arrow_type == pa.float64() and has_only_integers(values)
                if may_be_code and _has_codes(cells, values):
                    return cells
                return values
        return cells

    def parse_cells(self, cells: pa.Array, arrow_type: pa.DataType) -> pa.Array:
        """Convert clean `cells` to `arrow_type`, or raise ValueError."""
        if not is_text(cells.type) or is_text(arrow_type) or pa.types.is_integer(arrow_type):
            return cells.cast(arrow_type)
        if is_number(arrow_type):
            return self._parse_numbers(cells)
        if self._date_format and is_date(arrow_type):
            return _map_unique_cells(cells, lambda cell: self._parse_date(cell, arrow_type), arrow_type)
        return cells.cast(arrow_type)

    def find_invalid_row(self, cells: pa.Array, arrow_type: pa.DataType) -> int:
        """Return the index of the first cell that `parse_cells` refuses, by bisection."""
        start, stop = 0, len(cells)
        while stop - start > 1:
            middle = (start + stop) // 2
            try:
                self.parse_cells(cells[start:middle], arrow_type)
                start = middle
            except ValueError, pa.ArrowNotImplementedError:
                stop = middle
        return start

    def choose_type(self, cells: pa.Array, is_numeric: bool) -> pa.DataType:
        """Return the type that takes the longest prefix of `cells`, which no type takes entirely."""
        if is_numeric:
            return pa.float64()
        return max(
            filter(is_date, self._list_candidate_types()), key=lambda each: self.find_invalid_row(cells, each)
        )

    def _list_candidate_types(self) -> list[pa.DataType]:
        if self._date_format is None:
            return [pa.float64(), pa.bool_(), *_ISO_TYPES]
        has_time = re.search("%[HIMSfTRXc]", self._date_format)
        zone = "UTC" if "%z" in self._date_format else None
        return [pa.timestamp("us", zone) if has_time else pa.date32(), pa.float64(), pa.bool_()]

    def _parse_date(self, cell: str, arrow_type: pa.DataType) -> Any:
        # Arrow's strptime reads 31 February as a day in March.
        parsed = datetime.strptime(cell, str(self._date_format))
        return parsed.date() if pa.types.is_date(arrow_type) else parsed

    def _parse_numbers(self, text: pa.Array) -> pa.Array:
        if pc.string_is_ascii(text).false_count:
            text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        if mark := self._thousands_mark:
            pattern = r"[ \x{a0}\x{202f}]" if mark.isspace() else rf"\x{{{ord(mark):x}}}"
            is_grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d?\d?({pattern}\d\d\d)+([.,]\d*)?$")
            text = pc.if_else(is_grouped, pc.replace_substring_regex(text, pattern, ""), text)
        if self._decimal_mark != ".":
            if pc.match_substring(text, ".").true_count:
                raise ValueError("A point is not the decimal mark.")
            text = pc.replace_substring(text, self._decimal_mark, ".")
        return text.cast(pa.float64())


def suggest_reading_flag(cell: str, row_index: int, arrow_type: pa.DataType) -> str:
    """Return the remedy for a `cell` that is not of its column's type."""
    if is_date(arrow_type) and re.match(r"[^#]*\d", cell):
        return "Write every date as 2024-01-31, or pass --date-format, such as --date-format %d/%m/%Y."
    if not (is_number(arrow_type) or is_date(arrow_type)):
        return f"Write it as the training file does or, if it marks a missing value, pass --na {cell!r}."
    for pattern, remedy in (
        (r"[-+]?\d{1,3}(\.\d{3})+,\d+", "Pass --decimal , --thousands . to read it as a number."),
        (r"[-+]?\d{1,3}(\s\d{3})+(,\d+)", "Pass --decimal , --thousands ' ' to read it as a number."),
        (r"[-+]?\d{1,3}(\s\d{3})+(\.\d+)?", "Pass --thousands ' ' to read it as a number."),
        (r"[-+]?[1-9]\d{0,2},\d{3}", "Pass --decimal , or --thousands , to say what the comma means."),
        (r"[-+]?\d*,\d+([eE][-+]?\d+)?", "Pass --decimal , to read it as a number."),
        (r"[-+]?\d{1,3}(,\d{3})+(\.\d+)?", "Pass --thousands , to read it as a number."),
        (r"[-+]?\d{1,3}(\.\d{3}){2,}", "Pass --decimal , --thousands . to read it as a number."),
        (r"[-+]?[0-9]*\.?[0-9]+", "Check --decimal and --thousands, which apply to every input file."),
        (
            r"(\d+[-/. ]\w+[-/. ]|[A-Za-z]+ \d+,? )\d+\b.*",
            "The training file has numbers in this column. Write its dates in one format in every file.",
        ),
        (r"\([\d.,]+\)|[\d.,]+-", "Write a negative number with a leading minus sign."),
        (r"[^#]*\d.*", "Write it in ASCII digits, without any unit, symbol or other text."),
    ):
        if re.fullmatch(pattern, cell):
            return remedy
    remedy = f"If it marks a missing value, pass --na {cell!r}."
    if row_index == 0:
        remedy += " If the row holds units, pass --skip-after-header 1, and if it is the header, --skip-rows."
    return remedy


def fold_spellings(text: pa.Array) -> pa.Array:
    return _map_unique_cells(text, fold_spelling, pa.string())


def _map_unique_cells(text: pa.Array, convert: Callable[[str], Any], arrow_type: pa.DataType) -> pa.Array:
    encoded = text.dictionary_encode()
    return pa.array(map(convert, encoded.dictionary.to_pylist()), arrow_type).take(encoded.indices)
