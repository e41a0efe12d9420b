"""The public class `Moments`: exact, mergeable summaries of columns."""

import math
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

from ._exact.packing import normalise_rational
from ._input import Table, options, read_numeric_table, weights
from ._input.alignment import check_row_alignment
from ._input.containers import is_dask
from ._input.sparse import SparseTable, is_sparse_table, read_sparse
from ._input.table import SKIP_HINT, match_names
from ._runtime.floating_point import disable_flush_to_zero
from ._runtime.threads import split_range
from ._scaling.accumulators import MAX_ROW_COUNT
from ._scaling.dense_summation import sum_dense_table, sum_weights
from ._scaling.sparse_summation import sum_sparse_table
from ._scaling.statistics import BaseMoments, Column, PackedColumns, Statistics, round_weight
lazy from ._input.dask import blocks

__all__ = ["Column", "Moments", "Statistics"]

Column.__module__ = __name__  # the pickles of every release name this module


@dataclass(frozen=True, repr=False)
class Moments(BaseMoments):
    """The exact count, sum, sum of squares and extrema of each column of a table.

    Create one with `Moments.of`. ``Moments.of(a) + Moments.of(b)`` equals the moments of the rows of both
    tables, bit for bit, so a table can be fitted in chunks. Moments compare, hash and pickle by value.

    Attributes
    ----------
    rows : int or Fraction
        The number of rows, or the exact sum of their weights.
    columns : sequence
        The exact sums and extrema of each column.
    names : tuple or None
        The column names, if the table had any.
    missing : {"raise", "skip"}
        How missing values were handled. A sum has "skip" if either operand has.

    See Also
    --------
    Scaler.from_moments : Build a scaler from moments.

    Examples
    --------
    >>> from unitfree import Moments, Scaler
    >>> chunks = [[1, 100], [2, 130]], [[6, 130]]
    >>> moments = sum(Moments.of(chunk) for chunk in chunks)
    >>> moments
    <Moments of 3 rows and 2 columns>
    >>> moments == Moments.of([[6, 130], [2, 130], [1, 100]])
    True
    >>> Scaler.from_moments(moments).mu.tolist()
    [3.0, 120.0]
    """

    @classmethod
    @disable_flush_to_zero
    def of(cls, data: Any, *, missing: options.Missing = "raise", sample_weight: Any = None) -> Moments:
        """Compute the moments of a table in one pass. A dense table is not copied.

        Parameters
        ----------
        data : array-like, data frame, sparse matrix or Dask collection of shape (n_rows, n_columns)
            A numeric table. It may have no rows, and its columns may be constant.
        missing : {"raise", "skip"}, default="raise"
            Whether a missing value is an error, or is left out of its column's sums.
        sample_weight : array-like of shape (n_rows,), optional
            A finite weight >= 0 for each row. An integer weight is equivalent to repeating the row, and
            a row of weight 0 is ignored. All the weights may be 0.

        Returns
        -------
        Moments
            The exact moments of each column.

        Raises
        ------
        ValueError
            If `data` is not a numeric table, if it has an infinite value or, with ``missing="raise"``, a
            missing one, or if `missing` or `sample_weight` is invalid.
        """
        options.check_choice("missing", missing, "raise", "skip")
        if is_dask(data):
            compute_block_moments = partial(_compute_moments, missing)
            return blocks.reduce_blocks(data, "training data", compute_block_moments, sample_weight)
        check_row_alignment(data, sample_weight, "sample_weight")
        reader = read_sparse if is_sparse_table(data) else read_numeric_table
        return _compute_moments(missing, reader(data, "training data"), sample_weight)

    @disable_flush_to_zero
    def __add__(self, other: Moments) -> Moments:
        """Merge with the moments `other`. Columns are matched by name if both operands have names."""
        if not isinstance(other, Moments):
            return NotImplemented
        other_columns = tuple(other.columns)
        if self.names is not None and other.names is not None and self.names != other.names:
            order = match_names(other.names, self.names, "the moments being added")
            other_columns = tuple(other_columns[index] for index in order)
        if len(other_columns) != self.column_count:
            raise ValueError(
                f"Moments must have the same number of columns to be added, got {self.column_count} and "
                f"{len(other_columns)} columns. Split a table by rows, keeping every column in each chunk."
            )
        columns = tuple(map(Column.merge_with, self.columns, other_columns, strict=True))
        missing = "skip" if self.missing == "skip" else other.missing
        total_weight = normalise_rational(self.rows + other.rows)
        return Moments(total_weight, columns, self.names or other.names, missing)

    def __radd__(self, other: int) -> Moments:
        """Accept 0 as the left operand, which is the start value of `sum`."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows, tuple(self.columns), self.names, self.missing)

    def __repr__(self) -> str:
        row_count = self.rows if isinstance(self.rows, int) else round_weight(self.rows)
        return f"<Moments of {row_count} rows and {self.column_count} columns>"


def _compute_moments(
    missing: options.Missing, table: Table | SparseTable, sample_weight: Any = None
) -> Moments:
    row_weights = None
    if sample_weight is not None:
        row_weights = weights.read_weights(sample_weight, table.row_count, table.first_row)
    if table.row_count > MAX_ROW_COUNT:
        chunks = (
            (table.slice_rows(start, stop), None if row_weights is None else row_weights[start:stop])
            for start, stop in split_range(table.row_count, MAX_ROW_COUNT)
        )
        return reduce(add, (_compute_moments(missing, *chunk) for chunk in chunks))

    total_weight = table.row_count if row_weights is None else sum_weights(row_weights)
    if isinstance(table, SparseTable):
        sums = sum_sparse_table(table, row_weights, total_weight)
    else:
        sums = sum_dense_table(table, row_weights, total_weight)
    minima, maxima, nan_counts = sums.summaries.T
    if minima.min() == -math.inf or maxima.max() == math.inf or (missing == "raise" and nan_counts.any()):
        hint = SKIP_HINT if missing == "raise" else None
        if isinstance(table, SparseTable):
            table.check_finite(hint, row_weights)
        else:
            weights.check_weighted_rows_finite(table, hint, row_weights)
    return Moments(total_weight, PackedColumns(sums, table.get_resolutions()), table.names, missing)
