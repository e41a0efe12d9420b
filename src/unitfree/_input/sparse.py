"""Reads the stored entries of a SciPy sparse table, through its own methods and without importing SciPy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cells
from .containers import is_sparse
from .table import Table
from .validation import check_column_count


@dataclass(frozen=True, slots=True)
class SparseTable:
    """A CSR or CSC table without duplicate entries."""

    matrix: Any  # the SciPy table, with its values unconverted
    values: NDArray[Any]  # contiguous floats
    indices: NDArray[Any]  # each entry's column for CSR, or its row for CSC
    indptr: NDArray[Any]  # SciPy's `indptr`
    input_name: str
    first_row: int = 0  # the offset of a block in a larger table
    names: None = None

    @property
    def row_count(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def column_count(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def is_csr(self) -> bool:
        return bool(self.matrix.format == "csr")

    def get_resolutions(self) -> NDArray[np.float64]:
        return np.full(self.column_count, cells.get_resolution(self.matrix.dtype))

    def compute_major_indices(self) -> NDArray[Any]:
        """Return each entry's row index for CSR, or its column index for CSC."""
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=self.indices.dtype), np.diff(self.indptr))

    def slice_rows(self, start: int, stop: int) -> SparseTable:
        return replace(
            read_sparse(self.matrix[start:stop], self.input_name), first_row=self.first_row + start
        )

    def get_entry(self, entry_index: int) -> Table:
        """Return one entry as a 1 × 1 table, whose errors give the entry's row and column in this table."""
        major_index = int(np.searchsorted(self.indptr, entry_index, "right")) - 1
        minor_index = int(self.indices[entry_index])
        row, column = (major_index, minor_index) if self.is_csr else (minor_index, major_index)
        value = self.matrix.data[entry_index : entry_index + 1, None]
        return Table([value], 1, 1, self.input_name, first_row=self.first_row + row, source_columns=[column])

    def check_finite(self, missing_hint: str | None, weights: NDArray[np.float64] | None = None) -> None:
        """Like `Table.check_finite`, but skip the rows of weight 0."""
        is_invalid = np.isinf(self.values) if missing_hint is None else ~np.isfinite(self.values)
        if weights is not None:
            is_invalid &= weights[self.compute_major_indices() if self.is_csr else self.indices] > 0
        if is_invalid.any():
            self.get_entry(int(is_invalid.argmax())).check_finite(missing_hint)


def is_sparse_table(data: Any) -> bool:
    return type(data) is not np.ndarray and is_sparse(data) and data.ndim == 2


def read_sparse(data: Any, input_name: str) -> SparseTable:
    check_column_count(data.shape[1], input_name)
    if data.format in ("csr", "csc"):
        _check_index_arrays(data, input_name)
    matrix = data if data.format in ("csr", "csc") and data.has_canonical_format else _sum_duplicates(data)
    entry_count = matrix.indptr[-1]
    indices, starts = np.ascontiguousarray(matrix.indices[:entry_count]), np.ascontiguousarray(matrix.indptr)
    table = SparseTable(matrix, matrix.data[:entry_count], indices, starts, input_name)
    try:
        return replace(table, values=cells.convert_to_floats(table.values[:, None])[:, 0])
    except cells.InvalidCellError as error:
        raise table.get_entry(error.row).make_cell_error(0, 0, error.describe_problem()) from None


def _check_index_arrays(matrix: Any, input_name: str) -> None:
    """Validate the index arrays of `matrix`. SciPy accepts any, and the kernels do not check bounds."""
    starts, indices = matrix.indptr, matrix.indices[: matrix.indptr[-1]]
    minor_length = matrix.shape[1 if matrix.format == "csr" else 0]
    is_monotonic = starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
    has_all_entries = starts[-1] <= min(len(indices), len(matrix.data))
    # Viewed as unsigned, a negative index is out of bounds too.
    is_in_bounds = not len(indices) or indices.view(f"u{indices.itemsize}").max() < minor_length
    if not (is_monotonic and has_all_entries and is_in_bounds):
        raise ValueError(
            f"{input_name} is a sparse table whose indices do not fit its shape {matrix.shape}. "
            "Its check_format() reports the cause."
        )


def _sum_duplicates(matrix: Any) -> Any:
    """Return `matrix` as CSC, with duplicate entries summed in stored order, as `toarray` sums them."""
    coo = matrix.tocoo()
    merged = coo.tocsc()
    if merged.nnz == coo.nnz:
        return merged
    order = np.lexsort((coo.row, coo.col))  # SciPy's own sort is not stable
    return type(coo)((coo.data[order], (coo.row[order], coo.col[order])), coo.shape).tocsc()
