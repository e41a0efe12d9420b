"""Output of Arrow tables as CSV, TSV or Parquet. A file is replaced atomically, once all rows are written."""

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from .errors import CommandError, format_count, print_note

_OUTPUT_SUFFIXES = (".csv", ".tsv", ".parquet")
# A leading sign starts a formula only with an operator or a call, so "-", "-ve" and "-1e+5" are unchanged.
_FORMULA_PATTERN = r"^\s*([=@]|[-+].*([(|!&*^=]|[^eE][-+/].*\w))"


def check_output_path(output: str, inputs: Iterable[str]) -> None:
    """Refuse an `output` that cannot be written or is one of `inputs`, before any work is done."""
    path = Path(output)
    if path.suffix.lower() not in _OUTPUT_SUFFIXES:
        raise CommandError(f"an output file must end in {', '.join(_OUTPUT_SUFFIXES)}, got {output!r}.")
    if not path.parent.is_dir():
        raise CommandError(f"cannot write {output}: the directory {path.parent} does not exist.")
    if not path.exists():
        return
    if not path.is_file():
        raise CommandError(f"cannot write {output}: it is not a regular file.")
    for name in inputs:
        if os.path.samestat(path.stat(), os.fstat(0) if name == "-" else Path(name).stat()):
            raise CommandError(f"the output {output} is also an input. Choose another name.")


class Output:
    """The destination of one table: the file `path`, or standard output if that is None."""

    def __init__(self, path: str | None, options: Namespace) -> None:
        self._path = path
        suffix = Path(path or "").suffix.lower()
        self.is_parquet = suffix == ".parquet"
        self._delimiter = options.output_delimiter or ("\t" if suffix == ".tsv" else ",")
        self._decimal_mark = options.decimal or "."
        self._escaped_count = 0

    def format_values(self, values: pa.Array) -> pa.Array:
        """Return `values` as they are written: unchanged for Parquet, and otherwise as text."""
        if self.is_parquet:
            return values
        if pa.types.is_floating(values.type):
            text = pc.if_else(pc.is_nan(values), None, values).cast(pa.string())
            return text if self._decimal_mark == "." else pc.replace_substring(text, ".", self._decimal_mark)
        if pa.types.is_integer(values.type):
            return values.cast(pa.string())
        if pa.types.is_duration(values.type):
            return pc.binary_join_element_wise(
                values.cast(pa.int64()).cast(pa.string()), values.type.unit, " "
            )
        if pa.types.is_nested(values.type) or "binary" in str(values.type):
            values = pa.array(
                [None if cell is None else str(cell) for cell in values.to_pylist()], pa.string()
            )
        return self._escape_formulas(values.cast(pa.string()))

    def write_tables(self, tables: Iterable[pa.Table]) -> None:
        """Write `tables`, of which there is at least one. For CSV, every column must be text."""
        tables = iter(tables)
        first = next(tables)  # an error in the first batch must leave standard output empty
        with _open_atomically(self._path) as file:
            if self.is_parquet:
                with pq.ParquetWriter(file, first.schema) as writer:
                    for table in chain([first], tables):
                        writer.write_table(table)
            else:
                self._write_rows(file, [pa.array([name]) for name in first.column_names])
                for table in chain([first], tables):
                    for batch in table.to_batches():
                        self._write_rows(file, batch.columns)
        if self._escaped_count:
            print_note(
                f"Added a leading ' to {format_count(self._escaped_count, 'cell')} "
                "that a spreadsheet would evaluate."
            )

    def write_columns(self, columns: Mapping[str, pa.ChunkedArray]) -> None:
        formatted = {name: self.format_values(values.combine_chunks()) for name, values in columns.items()}
        self.write_tables([pa.table(formatted)])

    def write_row(self, **cells: object) -> None:
        self.write_columns({name: pa.chunked_array([[cell]]) for name, cell in cells.items()})

    def _escape_formulas(self, text: pa.Array) -> pa.Array:
        is_formula = pc.match_substring_regex(text, _FORMULA_PATTERN)
        if not is_formula.true_count:
            return text
        self._escaped_count += is_formula.true_count
        return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)

    def _write_rows(self, file: BinaryIO, columns: list[pa.Array]) -> None:
        # Arrow's CSV writer quotes every text cell, which would make each number text for some readers.
        fields = [self._quote_cells(cells.fill_null(""), len(columns) == 1) for cells in columns]
        fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "")
        lines = pc.binary_join_element_wise(*fields, self._delimiter)
        file.write(_get_text_bytes(lines))

    def _quote_cells(self, cells: pa.Array, quotes_empty_cells: bool) -> pa.Array:
        special = self._delimiter + '"\r\n'
        content = _get_text_bytes(cells).to_pybytes()
        if not quotes_empty_cells and not any(character in content for character in special.encode()):
            return cells
        pattern = "[" + "".join(rf"\x{ord(character):02x}" for character in special) + "]"
        needs_quotes = pc.match_substring_regex(cells, pattern + "|^$" * quotes_empty_cells)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        return pc.if_else(needs_quotes, quoted, cells)


def _get_text_bytes(cells: pa.Array) -> pa.Buffer:
    """Return the concatenation of `cells`, which has no nulls."""
    return pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "")[0].as_buffer()


@contextmanager
def _open_atomically(name: str | None) -> Iterator[BinaryIO]:
    if name is None:
        yield sys.stdout.buffer
        return
    path = Path(name).resolve()
    with tempfile.TemporaryDirectory(prefix=".unitfree-", dir=path.parent) as directory:
        temporary_path = Path(directory, "output")
        with temporary_path.open("wb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
