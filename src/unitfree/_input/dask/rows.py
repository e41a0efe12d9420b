"""Fetches rows of Dask collections by their positions."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray
lazy from dask.dataframe.dispatch import concat  # unlike pandas.concat, it unites the partitions' categories

from . import graphs


def take_block_rows(
    blocks: Sequence[Any], row_counts: Sequence[int], row_indices: NDArray[Any], take: Callable[..., Any]
) -> tuple[Sequence[Any], NDArray[np.intp]]:
    """Return `take(block, positions)` for each of the delayed `blocks`, and how to order those rows.

    Each distinct row is fetched once. The second value locates each of `row_indices` in their concatenation.
    """
    distinct, inverse = np.unique(row_indices, return_inverse=True)
    first_rows = np.cumsum([0, *row_counts[:-1]])
    parts = zip(blocks, np.split(distinct, distinct.searchsorted(first_rows[1:])), first_rows, strict=True)
    return dask.compute(*(dask.delayed(take)(block, rows - first) for block, rows, first in parts)), inverse


class PersistedFrame:
    """A Dask frame whose row positions are fixed, even if it comes from a shuffle."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame.persist()
        self._partitions = graphs.split_blocks(self.frame)
        self._row_counts = dask.compute(*map(dask.delayed(len), self._partitions))

    def take_rows(self, row_indices: NDArray[Any]) -> Any:
        """Return the rows at `row_indices` as a pandas frame."""
        parts, order = take_block_rows(self._partitions, self._row_counts, row_indices, _take_partition_rows)
        return concat(list(parts)).take(order)


def _take_partition_rows(partition: Any, positions: NDArray[Any]) -> Any:
    return partition.take(positions)
