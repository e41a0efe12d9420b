"""A batch of an input file's rows: its cells as they were read, and the values of its measured columns."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from .cells import is_text
from .errors import translate_library_errors
from .reading import InputFile
from .writing import Output


@dataclass(frozen=True)
class FileBatch:
    file: InputFile
    cells: pa.Table
    values: pa.Table  # under the training file's column names
    column_indices: list[int]  # the index in `cells` of each column of `values`
    row_offset: int = 0  # the number of the file's rows before this batch

    def translate_errors(self) -> AbstractContextManager[None]:
        return translate_library_errors(
            self.file.label, range(self.row_offset, self.row_offset + len(self.cells))
        )

    def slice_rows(self, start: int, row_count: int) -> FileBatch:
        cells, values = self.cells.slice(start, row_count), self.values.slice(start, row_count)
        return replace(self, cells=cells, values=values, row_offset=self.row_offset + start)

    def take_rows(self, row_indices: Any) -> FileBatch:
        return replace(self, cells=self.cells.take(row_indices), values=self.values.take(row_indices))

    def make_output(
        self, output: Output, added: Mapping[str, pa.Array], related: Mapping[str, FileBatch] = frozendict()
    ) -> pa.Table:
        """Return the cells, the `added` columns, and the cells of each of `related` under its name prefix.

        A name that is already in use gets the suffix _2, _3 and so on.
        """
        names, columns = self._format_columns(output)
        new_columns = [(name, output.format_values(values)) for name, values in added.items()]
        for prefix, batch in related.items():
            new_columns += [
                (prefix + name, cells) for name, cells in zip(*batch._format_columns(output), strict=True)
            ]
        used_names = set(names)
        for name, cells in new_columns:
            unique_name, suffix = name, 1
            while unique_name in used_names:
                suffix += 1
                unique_name = f"{name}_{suffix}"
            used_names.add(unique_name)
            names.append(unique_name)
            columns.append(cells)
        return pa.Table.from_arrays(columns, names)

    def _format_columns(self, output: Output) -> tuple[list[str], list[pa.Array]]:
        names = self.cells.column_names
        columns = [cells.combine_chunks() for cells in self.cells.columns]
        if self.file.is_parquet:
            return output.format_values(pa.array(names)).to_pylist(), list(map(output.format_values, columns))
        if output.is_parquet:
            for index, values in zip(self.column_indices, self.values.columns, strict=True):
                if not is_text(values.type):
                    columns[index] = values.combine_chunks()
        return names, columns
