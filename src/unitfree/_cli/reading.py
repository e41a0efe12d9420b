"""Input files as streams of Arrow tables. Every CSV cell stays text, so that it is written unchanged."""

import csv
import io
import re
import shutil
import sys
import tempfile
import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy import pyarrow.parquet as pq

from .errors import CommandError, format_names

BATCH_ROW_COUNT = 2**16
_BLOCK_BYTES = 2**20  # also the limit on the length of a row
_DELIMITERS = ",;\t|"
_HEADER_REMEDY = (
    "If the column names are on a later line, pass --skip-rows with the number of lines above it."
)


def normalise_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _index_unique_names(names: list[str]) -> dict[str, int]:
    """Return the index of each name that occurs exactly once in `names`."""
    counts = Counter(names)
    return {name: index for index, name in enumerate(names) if counts[name] == 1}


class InputFile:
    """A CSV, TSV or Parquet file. `names` is the header as written, and `label` is for messages."""

    def __init__(self, argument: str, options: Namespace, stack: ExitStack) -> None:
        self.label = "standard input" if argument == "-" else argument
        self.is_parquet = Path(argument).suffix.lower() == ".parquet"
        self.delimiter: str | None = options.delimiter
        self.is_exhausted = False  # whether `iter_batches` has reached its last batch
        self.options = options
        self._invalid_row: pyarrow.csv.InvalidRow | None = None
        if Path(argument).suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip"):
            raise CommandError(f"{argument}: expected a CSV, TSV or Parquet file. Export the table as CSV.")
        self._path = (
            Path(argument) if argument != "-" and Path(argument).is_file() else _spool(argument, stack)
        )
        with self._translate_errors():
            if self.is_parquet:
                self._schema = pq.read_schema(pa.OSFile(str(self._path))).remove_metadata()
            else:
                if options.encoding != "utf-8":
                    self._path = self._transcode_file(stack)
                self.delimiter = self.delimiter or self._detect_delimiter()
                self._schema = self._open_csv().schema
        self.names: list[str] = self._schema.names
        if options.header is False and not self.is_parquet:
            self.names = [f"column{index + 1}" for index in range(len(self.names))]
        self._check_header()
        self._index_by_name = _index_unique_names(list(map(normalise_text, self.names)))
        self._index_by_folded_name = _index_unique_names(
            [normalise_text(name).casefold() for name in self.names]
        )

    def find_column(self, name: str) -> int | None:
        """Return the index of column `name`. Letter case is ignored unless it distinguishes two columns."""
        name = normalise_text(name)
        return self._index_by_name.get(name, self._index_by_folded_name.get(name.casefold()))

    def get_column_name(self, index: int) -> str:
        """Return the name of column `index` in the library and in messages, which is never empty."""
        return normalise_text(self.names[index]) or f"column{index + 1}"

    def get_column_index(self, name: str, purpose: str) -> int:
        index = self.find_column(name)
        if index is None:
            remedy = "" if self.is_parquet else f" {_HEADER_REMEDY}"
            raise CommandError(
                f"{self.label} has no column {name!r} ({purpose}). Its columns are "
                f"{format_names(self.names, 30)}.{remedy}"
            )
        return index

    def read_table(self) -> pa.Table:
        return pa.concat_tables(self.iter_batches())

    def iter_batches(self) -> Iterator[pa.Table]:
        """Yield the rows in at least one table, each of about `BATCH_ROW_COUNT` rows."""
        footer_count = 0 if self.is_parquet else self.options.skip_footer or 0
        pending = self._schema.empty_table()
        with self._translate_errors():
            for block in self._iter_blocks():
                pending = pa.concat_tables([pending, pa.Table.from_batches([block], self._schema)])
                while len(pending) > BATCH_ROW_COUNT + footer_count:
                    yield pending.slice(0, BATCH_ROW_COUNT).rename_columns(self.names)
                    pending = pending.slice(BATCH_ROW_COUNT)
        self.is_exhausted = True
        yield pending.slice(0, max(len(pending) - footer_count, 0)).rename_columns(self.names)

    def _iter_blocks(self) -> Iterable[pa.RecordBatch]:
        if self.is_parquet:
            file = pq.ParquetFile(pa.OSFile(str(self._path)), pre_buffer=False, buffer_size=_BLOCK_BYTES)
            yield from file.iter_batches(BATCH_ROW_COUNT)
            return
        for block in self._open_csv():
            self._check_cells(block)
            yield _drop_blank_rows(block)

    def _open_stream(self) -> pa.NativeFile:
        return pa.input_stream(self._path, compression="detect")

    def _transcode_file(self, stack: ExitStack) -> Path:
        """Return a UTF-8 copy. Arrow would run the codec in a background thread, which can hang at exit."""
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
        with (
            io.TextIOWrapper(self._open_stream(), self.options.encoding, newline="") as source,
            path.open("w", encoding="utf-8", newline="") as destination,
        ):
            shutil.copyfileobj(source, destination)
        return path

    def _detect_delimiter(self) -> str:
        with io.TextIOWrapper(self._open_stream(), "utf-8") as text:
            header = next(filter(str.strip, islice(text, self.options.skip_rows or 0, None)), None)
        if header is None:
            raise CommandError(f"{self.label} is empty: expected a line of column names, and then the rows.")
        if not set(header) & set(_DELIMITERS):
            return ","
        return csv.Sniffer().sniff(header, _DELIMITERS).delimiter

    def _open_csv(self) -> pyarrow.csv.CSVStreamingReader:
        return pyarrow.csv.open_csv(
            self._open_stream(),
            pyarrow.csv.ReadOptions(
                use_threads=False,  # an invalid row has a number only without threads
                block_size=_BLOCK_BYTES,
                skip_rows=self.options.skip_rows or 0,
                skip_rows_after_names=self.options.skip_after_header or 0,
                autogenerate_column_names=self.options.header is False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                invalid_row_handler=self._handle_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(default_column_type=pa.string()),
        )

    def _handle_invalid_row(self, row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(self.delimiter, "").strip():
            return "skip"
        self._invalid_row = row
        return "error"

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, UnicodeError, csv.Error, OSError) as error:
            if row := self._invalid_row:
                message = (
                    f"expected {row.expected_columns} fields separated by {self.delimiter!r}, "
                    f"as in the header, got {row.actual_columns} in line {row.number}: {row.text[:80]!r}. "
                    f"Correct that line, or pass --delimiter. {_HEADER_REMEDY}"
                )
            elif isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                message = (
                    f"the file is not {self.options.encoding} text. Pass --encoding, such as cp1252 "
                    "or utf-16. A Parquet file needs the extension .parquet."
                )
            elif isinstance(error, csv.Error):
                message = "cannot determine the delimiter from the header. Pass --delimiter."
            elif "straddl" in str(error):
                message = (
                    f"a row is longer than {_BLOCK_BYTES} bytes. Check for a quote that is never closed."
                )
            else:
                message = f"cannot read the file: {error}"
            raise CommandError(f"{self.label}: {message}") from error

    def _check_header(self) -> None:
        names = [normalise_text(name) for name in self.names]
        for name, count in Counter(filter(None, names)).items():
            if count > 1 and self.is_parquet:
                raise CommandError(f"{self.label}: {count} columns are named {name!r}. Rename them.")
            if count > 1:
                raise CommandError(
                    f"{self.label}: {count} columns are named {name!r}. Rename them, or pass --no-header "
                    f"if the first line is data. {_HEADER_REMEDY}"
                )
        if self.is_parquet:
            return
        if self.options.delimiter is None and self.delimiter == ",":
            for name, delimiter in ((name, each) for name in names for each in ";\t" if each in name):
                raise CommandError(
                    f"{self.label}: the column name {name!r} contains {delimiter!r}, so the delimiter is "
                    "ambiguous. Pass --delimiter."
                )
        numbers = [name for name in names if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", name)]
        # Increasing integers, such as years or the default names of a pandas frame, are plausible names.
        is_sequence = all(map(str.isdecimal, numbers)) and numbers == sorted(numbers, key=int)
        if self.options.header is None and 2 * len(numbers) >= len(names) and not is_sequence:
            raise CommandError(
                f"{self.label}: expected column names in the first line, got numbers such as {numbers[0]}. "
                "Pass --no-header if that line is data, or --header if it holds the names."
            )

    def _check_cells(self, block: pa.RecordBatch) -> None:
        for index, name in enumerate(self.names):
            # pandas and R save row labels in a first column without a name.
            if index and not name.strip() and not pc.all(_is_blank(block.column(index)), min_count=0).as_py():
                raise CommandError(
                    f"{self.label}: column {index + 1} has values but no name in the header "
                    f"{str(self.delimiter).join(self.names)[:80]!r}. {_HEADER_REMEDY}"
                )
        # Arrow reads from an unclosed quote to the end of the file as one cell.
        last_cell = block.columns[-1][-1].as_py() if len(block) else ""
        lines = [line for line in last_cell.splitlines()[1:] if line]
        if lines and all(line.count(str(self.delimiter)) >= len(self.names) - 1 > 0 for line in lines):
            raise CommandError(
                f"{self.label}: the quote before {last_cell[:40]!r} is never closed, so the remaining rows "
                "are one cell. Close the quote or remove it."
            )


def _spool(argument: str, stack: ExitStack) -> Path:
    """Copy standard input or a pipe to a temporary file, since the header is read before the rows."""
    if argument == "-" and sys.stdin.isatty():
        raise CommandError("standard input is a terminal: name a file, or pipe a table into the command.")
    source = sys.stdin.buffer if argument == "-" else stack.enter_context(Path(argument).open("rb"))  # noqa: SIM115
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input" + Path(argument).suffix)
    with path.open("wb") as destination:
        shutil.copyfileobj(source, destination)
    return path


def _is_blank(cells: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(cells), "")


def _drop_blank_rows(block: pa.RecordBatch) -> pa.RecordBatch:
    is_blank_row = None
    for cells in block.columns:
        is_blank_row = _is_blank(cells) if is_blank_row is None else pc.and_(is_blank_row, _is_blank(cells))
        if not is_blank_row.true_count:
            return block
    return block.filter(pc.invert(is_blank_row))
