"""Decides whether a text column holds categories, or else numbers, dates or identifiers.

The decision uses only counts of cells and of distinct values, so neither row order nor chunking changes it.
The patterns only recognise text for a refusal. No text is ever converted.
"""

import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

import numpy as np

from .categories import Factorisation, is_missing
from .table import Table
from .time_arrays import SCALAR_TYPES

MIN_IDENTIFIER_COUNT = 8  # With fewer values, real categories are often all distinct.
_MIN_DISTINCT_SHARE = 0.9  # An identifier may repeat in a few duplicated rows.
_MAX_PARSED_LENGTH = 64


class ColumnProblem(StrEnum):
    """The reason why a column of a raw table cannot be measured."""

    EMPTY = auto()
    IDENTIFIER = auto()
    ROW_NUMBER = auto()
    NUMBERS_AS_TEXT = auto()
    DATES_AS_TEXT = auto()
    UNREADABLE = auto()


class _Form(Enum):
    MARKER = auto()  # stands for a missing value
    CODE = auto()  # digits with a leading zero
    INTEGER = auto()
    DECIMAL = auto()
    DATE = auto()
    FORMATTED_NUMBER = auto()  # with a currency, a percent sign, a decimal comma or digit groups
    QUANTITY = auto()  # a number and a short suffix, which may be a unit
    OTHER_TEXT = auto()
    TIME_OBJECT = auto()
    OTHER_OBJECT = auto()  # usually a number


_CURRENCY = r"(?:[a-z]{0,2}[$¢-¥₠-⃀]|usd|eur|gbp|chf|jpy|cad|aud|cny|inr|kr|zł)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]m)?\s?(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?"
_DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d-(?:0\d|1[012])"
    rf"|(?:\d\d?[-\s])?{_MONTH}[-\s,]+\d{{2,4}}|{_MONTH}\s\d\d?,?\s\d{{4}})"
)
_PATTERNS = frozendict(  # The first that matches decides.
    MARKER=r"|[-–—?.]+|#?n/?a|n\.a\.|nan|nat|null|none|nil|missing|unknown|#[a-z/0]+[!?]",
    CODE=r"0\d+",
    INTEGER=r"\d+",
    DECIMAL=r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?",
    DATE=rf"{_DAY}(?:(?:t|,?\s){_CLOCK})?|{_CLOCK}",
    FORMATTED_NUMBER=rf"\(?[-+−]?(?:{_CURRENCY}\s?)?[-+−]?\d+(?:[.,'’_\s]\d+)*(?:e[+-]?\d+)?\s?(?:%|{_CURRENCY})?[-)]?",
    QUANTITY=r"(?P<number>[-+]?\d+(?:[.,]\d+)*)\s?(?P<unit>[^\d\s.,]\D{0,9})",
)
_FORM_PATTERN = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items())
_PLAIN_NUMBERS = frozenset({_Form.CODE, _Form.INTEGER, _Form.DECIMAL, _Form.OTHER_OBJECT})
_PLAIN_DATES = frozenset({_Form.DATE, _Form.TIME_OBJECT})


class Cell(NamedTuple):
    block_name: str
    row: int
    value: Any


class TextFinding(NamedTuple):
    problem: ColumnProblem
    description: str
    row: int | None = None  # of the cell that `description` quotes


class TextProfile(NamedTuple):
    """How many cells of a column have each form."""

    counts: Counter[_Form]
    first_cells: dict[_Form, Cell]  # in row order
    quantities: frozenset[tuple[str, ...]]  # the number and the suffix of each distinct `QUANTITY`

    @classmethod
    def merge(cls, profiles: Sequence[TextProfile]) -> TextProfile:
        """Return the profile of a column from the `profiles` of its row blocks."""
        first_cells: dict[_Form, Cell] = {}
        for profile in profiles:
            for form, cell in profile.first_cells.items():
                first_cells.setdefault(form, cell)
        quantities = frozenset(quantity for profile in profiles for quantity in profile.quantities)
        return cls(sum((profile.counts for profile in profiles), Counter()), first_cells, quantities)

    def find_problem(self, input_name: str, label: str, distinct_count: int) -> TextFinding | None:
        """Return why the column `label`, with `distinct_count` values, holds no categories, or None."""
        counts, cell_count = self.counts, self.counts.total()
        value_count = cell_count - counts[_Form.MARKER]
        is_code = counts[_Form.CODE] and counts[_Form.CODE] + counts[_Form.INTEGER] == value_count
        number_count = sum(counts[form] for form in (*_PLAIN_NUMBERS, _Form.FORMATTED_NUMBER))
        numbers, units = ({quantity[part] for quantity in self.quantities} for part in (0, 1))
        if len(numbers) > 2 * len(units):  # In "1st" and "2nd", the suffix varies with the number.
            number_count += counts[_Form.QUANTITY]
        if counts[_Form.TIME_OBJECT] or 2 * counts[_Form.DATE] > value_count:
            return self._describe_text(ColumnProblem.DATES_AS_TEXT, label, "date", _PLAIN_DATES)
        if counts[_Form.OTHER_OBJECT] or (2 * number_count > value_count and not is_code):
            return self._describe_text(ColumnProblem.NUMBERS_AS_TEXT, label, "number", _PLAIN_NUMBERS)
        if is_identifier(distinct_count, value_count):
            reason = f"it has {distinct_count:,} distinct values in {cell_count:,} cells"
            return TextFinding(ColumnProblem.IDENTIFIER, f"{input_name}, {label} is an identifier: {reason}.")
        return None

    def _describe_text(
        self, problem: ColumnProblem, label: str, noun: str, plain_forms: frozenset[_Form]
    ) -> TextFinding:
        offending = next((cell for form, cell in self.first_cells.items() if form not in plain_forms), None)
        cell = offending or next(cell for cell in self.first_cells.values() if isinstance(cell.value, str))
        reason = f"is not a plain {noun}, so the column's {noun}s are stored as text"
        if offending is None:
            reason = f"is text, although it reads as a {noun}"
        location = f"{cell.block_name}, row {cell.row}, {label}"
        return TextFinding(problem, f"{location}: {reprlib.repr(cell.value)} {reason}.", cell.row)


def is_identifier(distinct_count: int, value_count: int) -> bool:
    return value_count >= MIN_IDENTIFIER_COUNT and distinct_count > _MIN_DISTINCT_SHARE * value_count


def profile_text(column: Factorisation, table: Table) -> TextProfile:
    """Return the profile of `column`, which belongs to `table`."""
    match_form = re.compile(_FORM_PATTERN, re.IGNORECASE).fullmatch
    quantities = set()

    def get_form(value: Any) -> _Form | None:
        if not isinstance(value, str):
            form = _Form.TIME_OBJECT if isinstance(value, SCALAR_TYPES) else _Form.OTHER_OBJECT
            return None if is_missing(value) else form
        match = match_form(text) if len(text := value.strip()) <= _MAX_PARSED_LENGTH else None
        if match and match["QUANTITY"]:
            quantities.add(match.group("number", "unit"))
        return _Form[match.lastgroup] if match and match.lastgroup else _Form.OTHER_TEXT

    forms = list(map(get_form, column.values))
    cell_forms = column.map_values((form.value if form else 0 for form in forms), 0, np.int8)
    masks = {form: cell_forms == form.value for form in set(forms) if form}
    first_rows = sorted((int(mask.argmax()), form.value) for form, mask in masks.items())
    return TextProfile(
        Counter({form: int(np.count_nonzero(mask)) for form, mask in masks.items()}),
        {
            _Form(value): Cell(table.input_name, table.first_row + row, column.values[column.codes[row]])
            for row, value in first_rows
        },
        frozenset(quantities),
    )


def find_text_columns(table: Table) -> list[int]:
    """Return the columns that have a string in any cell, apart from those of a category type."""
    columns = [column for column, series in table.non_numeric.items() if series.is_text()]
    for first_column, part in table.iter_parts():
        if part.dtype.kind in "OUT":
            columns += (
                column
                for column, values in enumerate(part.T, first_column)
                if any(issubclass(cls, str) for cls in set(map(type, values.tolist())))
            )
    return columns
