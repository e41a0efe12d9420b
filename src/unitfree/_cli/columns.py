"""The type of each column of a training file, and the refusal of cells that would be misread."""

import re
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._input.classification import ColumnProblem, classify_columns
from .cells import (
    CellParser,
    fold_spellings,
    has_large_values,
    is_date,
    is_number,
    is_text,
    suggest_reading_flag,
)
from .errors import CommandError
from .reading import InputFile, normalise_text

_INTEGER_PATTERNS = r"^\d+$", r"^[-+]?(0|[1-9]\d*)$"  # with leading zeros, or with signs
_CODE_PATTERN = r"^[A-Z]{2,5}$"  # such as a country or a region
_TOTAL_PATTERN = r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean):?"
_CATEGORY_REMEDY = "To use the column as it is, list it in --categorical, and to leave it out, in --exclude."


@dataclass(frozen=True)
class TrainingColumn:
    """A column of the training file. `type_name` is a `ColumnType`, or else a `ColumnProblem`."""

    name: str
    index: int
    type_name: str
    values: pa.Array
    levels: list[Any] | None = None  # of an ordinal column

    @property
    def is_measurable(self) -> bool:
        return not isinstance(self.type_name, ColumnProblem)


class ColumnReader:
    """Converts the cells of one file to values. Its errors give the row, the column and a flag."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._options, self._parser = file, file.options, CellParser(file.options)

    def infer_column(
        self, table: pa.Table, index: int, declared: str | None, levels: list[str] | None
    ) -> TrainingColumn:
        """Return column `index` of `table`, of the `declared` type if a flag gives one."""
        name = self._file.get_column_name(index)
        source = table[index]
        if pa.types.is_nested(source.type):
            return TrainingColumn(name, index, ColumnProblem.UNREADABLE, pa.nulls(len(source)))
        cells = self._parser.clean_cells(source)
        if levels is None and declared is None and getattr(source.type, "ordered", False):
            levels = self._parser.clean_cells(
                pa.chunked_array([source.combine_chunks().dictionary])
            ).to_pylist()
        if levels is not None:
            column = TrainingColumn(
                name, index, "ordinal", cells.cast(pa.string()), [normalise_text(str(v)) for v in levels]
            )
            self.parse_column(source, column, index, 0)
            return column
        if declared == "number":
            values = self._convert_cells(cells, pa.float64(), index, 0)
        else:
            values = self._parser.infer_values(cells)
        self._check_finite(values, index, 0)
        if declared and values.null_count < len(values):
            type_name = declared
        else:
            self._check_separator_ambiguity(cells, values, index)
            type_name = self._classify_values(values, index)
        if type_name == "category" and is_text(values.type):
            self._check_marker_ambiguity(source, values, index, 0)
            if self._options.merge_spellings:
                values = fold_spellings(values)
            elif self._options.merge_spellings is None:
                self.check_spellings(values, pc.unique(values.drop_null()), index, 0)
        return TrainingColumn(name, index, type_name, values)

    def parse_column(
        self, source: pa.ChunkedArray, column: TrainingColumn, index: int, row_offset: int
    ) -> pa.Array:
        """Return the cells of this file's column `index` in the type of the training `column`."""
        arrow_type = column.values.type
        if pa.types.is_date(arrow_type):
            arrow_type = pa.timestamp("us")  # a query may have a time of day
        cells = self._parser.clean_cells(source)
        if is_number(cells.type) and is_number(arrow_type) and column.type_name == "number":
            values = cells
        elif (
            column.type_name == "category"
            and pa.types.is_integer(arrow_type)
            and has_large_values(column.values)
        ):
            values = self._convert_cells(cells, arrow_type, index, row_offset)  # floats would merge them
        else:
            values = self._convert_cells(
                cells, pa.float64() if is_number(arrow_type) else arrow_type, index, row_offset
            )
        self._check_finite(values, index, row_offset)
        if column.type_name == "category" and is_text(values.type):
            if values.null_count:
                self._check_marker_ambiguity(source, column.values, index, row_offset)
            if self._options.merge_spellings:
                values = fold_spellings(values)
        if column.levels is not None:
            is_unknown = pc.and_(values.is_valid(), pc.invert(pc.is_in(values, pa.array(column.levels))))
            problem = f"is not one of the levels {', '.join(column.levels)}. List every level in --ordinal."
            self._refuse_cells(is_unknown, values, index, row_offset, problem)
        return values

    def check_spellings(self, text: pa.Array, categories: pa.Array, index: int, row_offset: int) -> None:
        """Refuse a cell such as "LYON" if "Lyon" is among `categories`. Aa and AA may differ."""
        first_spellings = categories.take(pc.index_in(fold_spellings(text), fold_spellings(categories)))
        is_respelt = pc.not_equal(text, first_spellings)
        if is_respelt.true_count:
            problem = (
                f"may be another spelling of {first_spellings.filter(is_respelt)[0].as_py()!r}. Pass "
                "--merge-spellings if they are one category, or --no-merge-spellings if they are two."
            )
            self._refuse_cells(is_respelt, text, index, row_offset, problem)

    def check_missing(self, values: pa.Array, index: int, row_offset: int, remedy: str) -> None:
        if values.null_count:
            row_index = row_offset + pc.index(values.is_null(), True).as_py()
            raise CommandError(f"{self._locate_cell(row_index, index)}: the cell is missing. {remedy}")

    def check_footer(self, table: pa.Table, known_rows: pa.Table) -> None:
        """Refuse a last row of `table` with a label such as "Total", unless `known_rows` has it too."""
        if self._file.is_parquet or self._options.skip_footer is not None or not len(table):
            return
        for last_cell in (cells[-1].as_py() for cells in table.columns):
            if re.fullmatch(_TOTAL_PATTERN, last_cell.strip()) and not any(
                is_text(cells.type) and pc.index(cells, last_cell).as_py() >= 0
                for cells in known_rows.columns
            ):
                raise CommandError(
                    f"{self._file.label}: the last row has the label {last_cell!r}, as totals do. Pass "
                    "--skip-footer 1 to leave it out, or --skip-footer 0 if it is data."
                )

    def _classify_values(self, values: pa.Array, index: int) -> str:
        # The library recognises a saved row number by its name, or by its position as the first column.
        name = normalise_text(self._file.names[index])
        table = pa.table({name + " ": pa.nulls(len(values))} if index else {})
        table = pa.Table.from_arrays([*table.columns, values], [*table.column_names, name])
        (result,) = classify_columns(table, self._file.label, columns=[name])
        if result.problem is ColumnProblem.UNREADABLE or result.problem is ColumnProblem.EMPTY:
            return result.problem
        if result.problem in (ColumnProblem.NUMBERS_AS_TEXT, ColumnProblem.DATES_AS_TEXT):
            is_numeric = result.problem is ColumnProblem.NUMBERS_AS_TEXT
            if is_numeric and any(
                pc.all(pc.match_substring_regex(values, pattern)).as_py() for pattern in _INTEGER_PATTERNS
            ):
                return ColumnProblem.IDENTIFIER  # of integers that are too long for a float64
            self._convert_cells(
                values, self._parser.choose_type(values, is_numeric), index, 0, _CATEGORY_REMEDY
            )
            raise CommandError(
                f"{self._file.label}, column {name!r}: numbers such as {values.drop_null()[0]} are "
                f"mixed with codes that have leading zeros. List the column in --numeric. {_CATEGORY_REMEDY}"
            )
        return result.problem or str(result.column_type)

    def _check_separator_ambiguity(self, cells: pa.Array, values: pa.Array, index: int) -> None:
        """Refuse a column whose points may all separate thousands, as is usual in a file with semicolons."""
        if self._file.delimiter != ";" or self._options.decimal or not is_number(values.type):
            return
        is_grouped = pc.match_substring_regex(cells, r"^[-+]?[1-9]\d?\d?\.\d\d\d$")
        if is_grouped.true_count == pc.match_substring(cells, ".").true_count:
            problem = "is ambiguous. Pass --decimal . for a fraction, or else --decimal , --thousands ."
            self._refuse_cells(is_grouped, cells, index, 0, problem)

    def _check_marker_ambiguity(
        self, source: pa.ChunkedArray, categories: pa.Array, index: int, row_offset: int
    ) -> None:
        """Refuse NA in `source` if `categories` are codes such as ZA or EU, since it may be one of them."""
        if self._options.na or not is_text(source.type):
            return
        codes = pc.unique(categories.drop_null())
        is_code = pc.match_substring_regex(codes, _CODE_PATTERN)
        if not is_code.false_count and not set(codes.to_pylist()) <= {"YES", "NO"}:
            cells = pc.utf8_trim_whitespace(source.cast(pa.string())).combine_chunks()
            problem = "may be a code like the others. Pass --na '' if it is, or --na NA if it is missing."
            self._refuse_cells(pc.equal(cells, "NA"), cells, index, row_offset, problem)

    def _check_finite(self, values: pa.Array, index: int, row_offset: int) -> None:
        if pa.types.is_floating(values.type):
            problem = "is not a finite number. Correct the cell, or list its text in --na."
            self._refuse_cells(pc.invert(pc.is_finite(values)), values, index, row_offset, problem)

    def _convert_cells(
        self, cells: pa.Array, arrow_type: pa.DataType, index: int, row_offset: int, remedy: str = ""
    ) -> pa.Array:
        try:
            return self._parser.parse_cells(cells, arrow_type)
        except (ValueError, pa.ArrowNotImplementedError) as error:
            row_index = self._parser.find_invalid_row(cells, arrow_type)
            cell = str(cells[row_index])[:80]
            expected = "a number" if is_number(arrow_type) else f"a value of type {arrow_type}"
            if is_date(arrow_type):
                expected = f"a date {'with' if getattr(arrow_type, 'tz', None) else 'without'} a UTC offset"
                expected += f", in the format {self._options.date_format or 'ISO 8601'}"
            raise CommandError(
                f"{self._locate_cell(row_offset + row_index, index)}: expected {expected}, got {cell!r}. "
                f"{suggest_reading_flag(cell, row_offset + row_index, arrow_type)} {remedy}".rstrip()
            ) from error

    def _refuse_cells(
        self, mask: pa.Array, cells: pa.Array, index: int, row_offset: int, problem: str
    ) -> None:
        if mask.true_count:
            row_index = pc.index(mask, True).as_py()
            location = self._locate_cell(row_offset + row_index, index)
            raise CommandError(f"{location}: {cells[row_index].as_py()!r} {problem}")

    def _locate_cell(self, row_index: int, index: int) -> str:
        return f"{self._file.label}, row {row_index + 1}, column {self._file.get_column_name(index)!r}"
