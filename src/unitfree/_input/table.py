"""The container-independent view of an input table, and the matching of its columns to those of a fit."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from . import cells
from .categories import index_values
from .series import Series

ColumnNames = tuple[Hashable, ...]
BLOCK_VALUES = 2**15  # A converted block of this size fits in the CPU cache.
SKIP_HINT = 'Fill it in, remove the row, or fit with missing="skip"'
SEARCH_HINT = 'A distance needs every column: fill it in, remove the row, or fit with missing="skip"'


def format_column_label(column_index: int, names: ColumnNames | None) -> str:
    return f"column {column_index if names is None else repr(names[column_index])}"


def read_unique_names(labels: Any, input_name: str) -> ColumnNames:
    names = tuple(labels.tolist() if hasattr(labels, "tolist") else labels)
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"{input_name} has more than one column named each of {repeated}. Rename or remove them."
        )
    return names


@dataclass(slots=True)
class Table:
    parts: list[NDArray[Any]]  # 2-D, side by side, unconverted: one array, or one for each column
    row_count: int
    column_count: int
    input_name: str  # the argument's name in error messages
    is_point: bool = False  # 1-D input, whose result has no row axis
    names: ColumnNames | None = None
    frame: Any = None  # the input frame, whose type a transformed table takes
    first_row: int = 0  # the offset of a block in a larger table
    source_columns: Sequence[int] | None = None  # each selected column's index in `source`
    cell_resolutions: list[float] | None = None  # each column's ε, if the dtypes of `parts` do not give it
    non_numeric: dict[int, Series] = field(default_factory=dict)  # by column; their `parts` are NaN
    source: Any = None  # the caller's object
    series_name: Hashable = None  # the name of a series that is read as a point
    is_records: bool = False  # a fitted name that it lacks is a missing cell
    python_rows: Sequence[Any] | None = None  # the rows before conversion, which keep booleans distinct
    has_unstable_ranks: bool = False  # whether the rounding of a unit conversion could change a rank

    def replace_fields(self, **changes: Any) -> Table:
        """Return what `dataclasses.replace` does, in a fifth of its time."""
        table = Table(*_get_table_fields(self))
        for name, value in changes.items():
            setattr(table, name, value)
        return table

    def iter_parts(self) -> Iterator[tuple[int, NDArray[Any]]]:
        first_column = 0
        for part in self.parts:
            yield first_column, part
            first_column += part.shape[1]

    def get_resolutions(self) -> list[float]:
        return self.cell_resolutions or [
            resolution for part in self.parts for resolution in cells.find_resolutions(part)
        ]

    def get_column(self, column_index: int) -> NDArray[Any]:
        return self.parts[0][:, column_index] if len(self.parts) == 1 else self.parts[column_index][:, 0]

    def get_cells(self, column_index: int) -> NDArray[Any]:
        """Return `get_column` or, for a non-numeric column of a frame, its cells as objects."""
        series = self.non_numeric.get(column_index)
        return self.get_column(column_index) if series is None else series.to_cells()

    def convert_column(self, column_index: int) -> NDArray[np.float64]:
        floats = self.convert_part(self.get_column(column_index)[:, None], 0, column_index)
        return floats[:, 0].astype(np.float64, copy=False)

    def replace_columns(
        self, columns: Mapping[int, NDArray[Any]], text_problem: str = cells.TEXT_PROBLEM
    ) -> Table:
        """Return this table with `columns` replaced. With float32 codes, one array stays one array."""
        dtypes = {column.dtype for column in columns.values()}
        needs_split = self.parts[0].dtype.kind in "mM" or not dtypes <= {cells.FLOAT32}
        if needs_split or len(self.parts) == self.column_count:
            parts = [
                (columns[index] if index in columns else self.get_column(index))[:, None]
                for index in range(self.column_count)
            ]
            remaining = {index: series for index, series in self.non_numeric.items() if index not in columns}
            return self.replace_fields(parts=parts, non_numeric=remaining)
        array = self.parts[0]
        if cells.can_cast_to_float32(array):
            copied = array.astype(cells.FLOAT32)
        else:
            copied = array.astype(object if array.dtype.kind in "SUT" else array.dtype)
        for column_index in columns:
            copied[:, column_index] = 0.0
        resolutions = self.cell_resolutions or cells.find_resolutions(
            copied if array.dtype.kind == "O" else array
        )
        numbers = self.convert_part(copied, text_problem=text_problem)
        for column_index, column in columns.items():
            numbers[:, column_index] = column
        return self.replace_fields(parts=[numbers], cell_resolutions=resolutions)

    def keep_text_names(self) -> Table:
        """Drop the column names unless all are strings, as scikit-learn does."""
        if self.names is None or all(isinstance(name, str) for name in self.names):
            return self
        return self.replace_fields(names=None)

    def get_key(self, column: int) -> Hashable:
        """Return the name of `column` or, without names, its position in the caller's table."""
        if self.names is not None:
            return self.names[column]
        return int(column if self.source_columns is None else self.source_columns[column])

    def describe_column(self, column: int) -> str:
        return f"{self.input_name}, column {self.get_key(column)!r}"

    def make_cell_error(self, row: int, column: int, problem: str) -> ValueError:
        return ValueError(
            f"{self.input_name}, row {self.first_row + row}, column {self.get_key(column)!r}: {problem}"
        )

    def convert_part(
        self,
        part: NDArray[Any],
        first_row: int = 0,
        first_column: int = 0,
        text_problem: str = cells.TEXT_PROBLEM,
    ) -> NDArray[Any]:
        """Convert `part` to floats. `first_row` and `first_column` give its offset, for errors."""
        try:
            return cells.convert_to_floats(part)
        except cells.InvalidCellError as error:
            raise self.make_cell_error(
                first_row + error.row, first_column + error.column, error.describe_problem(text_problem)
            ) from None

    def to_dense(self, dtype: np.dtype[Any], start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Return rows `start` to `stop` as a new C-ordered array."""
        stop = self.row_count if stop is None else stop
        result = np.empty((stop - start, self.column_count), dtype)

        def copy_rows(span: tuple[int, int]) -> None:
            for first_column, part in self.iter_parts():
                piece = part[start + span[0] : start + span[1]]
                if type(piece) is not np.ndarray or piece.dtype.char not in "fd":
                    piece = self.convert_part(piece, start + span[0], first_column)
                result[span[0] : span[1], first_column : first_column + part.shape[1]] = piece

        block_rows = max(8 * BLOCK_VALUES // self.column_count, 4096 if len(self.parts) > 1 else 1)
        map_in_threads(copy_rows, split_range(len(result), block_rows), choose_thread_count(result.size))
        return result

    def to_points(
        self,
        column_indices: Sequence[int] | NDArray[np.intp] | None = None,
        allow_missing: bool = False,
        missing_hint: str = SEARCH_HINT,
    ) -> NDArray[np.float64]:
        """Return the table, or its `column_indices`, as C-ordered float64. It may be the caller's array.

        Every value is finite or, with `allow_missing`, NaN. `missing_hint` is the remedy in the error.
        """
        array = self.parts[0]
        is_ready = cells.is_contiguous_float(array) and array.itemsize == 8 and array.flags.c_contiguous
        if len(self.parts) > 1 or not is_ready:
            array = self.to_dense(cells.FLOAT64)
        if allow_missing:
            if np.count_nonzero(np.isinf(array)):
                self.check_finite(None)
        elif np.count_nonzero(np.isfinite(array)) != array.size:
            self.check_finite(missing_hint)
        return array if column_indices is None else array.take(column_indices, axis=1)

    def check_numeric(self, text_problem: str = cells.TEXT_PROBLEM) -> None:
        for column_index, series in sorted(self.non_numeric.items()):
            if not series.is_all_null():
                raise series.make_dtype_error(self.describe_column(column_index), text_problem)

    def check_finite(self, missing_hint: str | None) -> None:
        """Raise ValueError at the first infinite cell or, unless `missing_hint` is None, missing cell."""
        for start, stop in split_range(self.row_count, max(1, 8 * BLOCK_VALUES // self.column_count)):
            block = self.to_dense(cells.FLOAT64, start, stop)
            is_invalid = np.isinf(block) if missing_hint is None else ~np.isfinite(block)
            if is_invalid.any():
                row, column = divmod(int(is_invalid.argmax()), self.column_count)
                value = block[row, column]
                problem = (
                    f"the value is missing (NaN, None, null or masked). {missing_hint}."
                    if np.isnan(value)
                    else f"{value} is not finite. Replace it or remove the row."
                )
                raise self.make_cell_error(start + row, column, problem)

    def slice_rows(self, start: int, stop: int) -> Table:
        parts = [part[start:stop] for part in self.parts]
        return self.replace_fields(
            parts=parts,
            row_count=len(parts[0]),
            first_row=self.first_row + start,
            non_numeric={index: series.slice_rows(start, stop) for index, series in self.non_numeric.items()},
            source=None,
            python_rows=None,
        )

    def select_columns(self, column_indices: Sequence[int]) -> Table:
        if len(self.parts) == 1:  # `take` would first copy all columns of an array that is not in C order
            part, indices = self.parts[0], np.asarray(column_indices, np.intp)
            parts = [part.take(indices, axis=1) if part.flags.c_contiguous else part[:, indices].copy()]
        else:
            parts = [self.parts[index] for index in column_indices]
        names = None if self.names is None else tuple([self.names[index] for index in column_indices])
        resolutions = self.cell_resolutions and [self.cell_resolutions[index] for index in column_indices]
        source_columns = self.source_columns or range(self.column_count)
        return self.replace_fields(
            parts=parts,
            column_count=len(column_indices),
            names=names,
            source_columns=[source_columns[index] for index in column_indices],
            cell_resolutions=resolutions,
            non_numeric={
                new: self.non_numeric[old]
                for new, old in enumerate(column_indices)
                if old in self.non_numeric
            },
        )

    def match_columns(self, column_count: int, names: ColumnNames | None) -> Table:
        """Return this table with the expected columns, matched by name if both sides have names."""
        if names is not None:
            self.check_series_name(names)
            if self.names is not None and names != self.names and not self.has_default_labels(names):
                table = self._add_omitted_columns(names) if self.is_records else self
                return table.select_columns(match_names(table.names or (), names, self.input_name))
        if self.column_count != column_count:
            hint = (
                " A 1-D input is one point; for one column of many rows, use reshape(-1, 1)." * self.is_point
            )
            raise ValueError(
                f"{self.input_name}: expected {column_count} columns, found {self.column_count}. "
                f"Pass the same columns as in the fit.{hint}"
            )
        return self

    def has_default_labels(self, fitted_names: ColumnNames) -> bool:
        """Return whether this is a point labelled 0, 1, 2…, as a pandas series is, and the fit was not."""
        if not (self.is_point and self.names == tuple(range(self.column_count))):
            return False
        labels, fitted = set(self.names), set(fitted_names)
        return labels != fitted and not (isinstance(self.source, Mapping) and labels < fitted)

    def _add_omitted_columns(self, expected_names: ColumnNames) -> Table:
        """Append a missing column for each omitted name, unless an unexpected name suggests a misspelling."""
        names = self.names or ()
        if len(names) >= len(expected_names) or not (present := set(names)).issubset(expected_names):
            return self
        return self.append_missing_columns([name for name in expected_names if name not in present])

    def append_missing_columns(self, omitted: Sequence[Hashable]) -> Table:
        """Return these records with a column of missing cells for each of the `omitted` names."""
        names = (*(self.names or ()), *omitted)
        part = self.parts[0] if self.parts[0].dtype.kind == "f" else self.parts[0].astype(object)
        padded = np.empty((self.row_count, len(names)), part.dtype)
        padded[:, : self.column_count] = part if type(part) is np.ndarray else np.ma.filled(part, np.nan)
        padded[:, self.column_count :] = np.nan
        return self.replace_fields(parts=[padded], column_count=len(names), names=names, python_rows=None)

    def check_series_name(self, names: ColumnNames, allows_others: bool = False) -> None:
        """Refuse a series named after a column, unless it is a frame's row, with all `names` as index."""
        if self.series_name is None or self.series_name not in names:
            return
        labels = set(self.names or ())
        if not (labels.issuperset(names) if allows_others else labels == set(names)):
            raise ValueError(
                f"{self.input_name} is a series named {self.series_name!r}, as a column of the fit is, but a "
                "series is read as one point. Pass a frame with every column, or a point as a list."
            )


_get_table_fields = attrgetter(*(each.name for each in fields(Table)))


def match_names(actual: ColumnNames, expected: ColumnNames, input_name: str) -> list[int]:
    """Return the index in `actual` of each name in `expected`. The two must hold the same names."""
    index_by_name, expected_set = index_values(actual), set(expected)
    if index_by_name.keys() == expected_set:
        return [index_by_name[name] for name in expected]
    problems = {
        "missing": [name for name in expected if name not in index_by_name],
        "not expected": [name for name in actual if name not in expected_set],
    }
    details = "; ".join(f"{problem}: {names}" for problem, names in problems.items() if names)
    raise ValueError(
        f"{input_name}: columns are matched by name, and these are {details}. "
        "Pass exactly the fitted columns."
    )
