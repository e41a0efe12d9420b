"""Applies x/σ or its inverse to the stored values of a sparse table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._input.parameters import ScalerParameters
from .._input.sparse import SparseTable, read_sparse
from .._input.table import SKIP_HINT, format_column_label
from .._runtime.memory import check_memory
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .affine import scale_sparse_values
from .dense_transform import check_constants_fit, describe_overflow, insert_columns

_MEMORY_HINT = "Pass fewer rows at a time."
_VALUES_PER_TASK = 2**18


def transform_sparse(data: Any, scaler: ScalerParameters) -> Any:
    table = _read_matrix(data, "data", len(scaler.mu) + len(scaler.dropped), scaler)
    result = _scale_matrix(table, insert_columns(scaler.sigma, scaler.dropped, np.inf), False, scaler)
    if scaler.zeroed:
        result.eliminate_zeros()
    elif scaler.dropped:
        result = result[:, _find_kept_columns(scaler)]
    return _match_format(data, result)


def invert_sparse_transform(data: Any, scaler: ScalerParameters) -> Any:
    sigma = insert_columns(scaler.sigma, scaler.dropped, 0.0) if scaler.zeroed else scaler.sigma
    table = _read_matrix(data, "standardised data", len(sigma), scaler)
    result = _scale_matrix(table, sigma, True, scaler)
    if not scaler.dropped:
        return _match_format(data, result)
    result = result.tocoo()
    columns = result.col if scaler.zeroed else _find_kept_columns(scaler)[result.col]
    # Only a non-zero constant needs stored values. The conversion from COO adds them to a zeroed column.
    check_constants_fit(scaler.dropped, scaler.constants, result.dtype)
    non_zero = scaler.constants.nonzero()[0]
    check_memory(40 * table.row_count * len(non_zero), "The constant columns", _MEMORY_HINT)
    constants = scaler.constants[non_zero].astype(result.dtype)
    values = np.append(result.data, np.repeat(constants, table.row_count))
    rows = np.append(result.row, np.arange(table.row_count * len(non_zero)) % max(table.row_count, 1))
    columns = np.append(columns, np.repeat(np.take(scaler.dropped, non_zero), table.row_count))
    shape = table.row_count, len(scaler.mu) + len(scaler.dropped)
    return _match_format(data, type(result)((values, (rows, columns)), shape).tocsc())


def _find_kept_columns(scaler: ScalerParameters) -> NDArray[np.intp]:
    return np.delete(np.arange(len(scaler.mu) + len(scaler.dropped)), scaler.dropped)


def _read_matrix(data: Any, input_name: str, column_count: int, scaler: ScalerParameters) -> SparseTable:
    """Read `data`, after checking that `scaler` preserves sparsity. It must have `column_count` columns."""
    if scaler.mu.any():
        label = format_column_label(_find_kept_columns(scaler)[np.argmax(scaler.mu != 0)], scaler.names)
        raise ValueError(
            f"{input_name} is sparse, and centring would make {label} dense. "
            "Fit with centre=False, or pass .toarray() if that fits in memory."
        )
    table = read_sparse(data, input_name)
    if table.column_count != column_count:
        raise ValueError(
            f"{input_name}: expected {column_count} columns, found {table.column_count}. "
            "Pass the same columns as in the fit."
        )
    return table


def _scale_matrix(
    table: SparseTable, sigma: NDArray[np.float64], inverse: bool, scaler: ScalerParameters
) -> Any:
    """Return a new matrix with the format and sparsity pattern of `table`, and its values scaled."""
    byte_count = table.values.nbytes + table.indices.nbytes
    check_memory(byte_count, f"The result for {table.input_name}", _MEMORY_HINT)
    columns = table.indices if table.is_csr else table.compute_major_indices()
    out, indices = np.empty_like(table.values), np.empty_like(table.indices)

    def scale_chunk(span: tuple[int, int]) -> bool:
        chunk = slice(*span)
        indices[chunk] = table.indices[chunk]
        return scale_sparse_values(table.values[chunk], columns[chunk], sigma, inverse, out[chunk])

    spans = split_range(len(out), _VALUES_PER_TASK)
    if not all(map_in_threads(scale_chunk, spans, choose_thread_count(2 * len(out)))):
        table.check_finite(None if scaler.missing == "skip" else SKIP_HINT)
        for index in np.flatnonzero(np.isinf(out))[:1]:
            reason = describe_overflow(table.values[index], out.dtype)
            raise table.get_entry(index).make_cell_error(0, 0, reason)
    result = type(table.matrix)((out, indices, table.indptr.copy()), table.matrix.shape)
    result.has_canonical_format = True
    return result


def _match_format(data: Any, result: Any) -> Any:
    """Convert `result` to CSC or COO if `data` has that format, else to CSR, as SciPy mostly does."""
    return result.asformat(data.format if data.format in ("csc", "coo") else "csr")
