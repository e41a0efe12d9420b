"""`unitfree search`: write a row for each pair of a query and one of its nearest training rows."""

import math
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .. import Neighbours
from .arguments import DEFAULT_K
from .batches import FileBatch
from .errors import CommandError
from .reading import InputFile
from .training import TrainingFile
from .writing import Output

_MAX_PAIR_COUNT = 2**18  # per search, which bounds the memory


def run_search(training: TrainingFile, queries: InputFile | None, options: Namespace) -> None:
    """Write the neighbours of `queries`, or those of each training row among the others if that is None."""
    training.select_columns({})
    training.print_summary()
    with training.translate_errors():
        index = Neighbours.fit(training.values, **training.make_fit_options())
    excludes_self = queries is None
    k = options.k or (DEFAULT_K if options.radius is None else len(index))
    # Under constraints a query can have fewer than k eligible rows, which only `within` accepts.
    radius = math.inf if options.radius is None and training.constraints else options.radius
    if radius is None and k > len(index) - excludes_self:
        raise CommandError(
            f"-k must be at most {len(index) - excludes_self}, since {training.file.label} has {len(index)} "
            f"rows, got {k}."
        )
    output = Output(options.output, options)
    training_batch = training.get_batch()
    batch_row_count = max(_MAX_PAIR_COUNT // k, 64)

    def iter_tables() -> Iterator[pa.Table]:
        for file_batch in [training_batch] if queries is None else training.iter_query_batches(queries):
            for start in range(0, max(len(file_batch.cells), 1), batch_row_count):
                batch = file_batch.slice_rows(start, batch_row_count)
                with batch.translate_errors():
                    pairs = _find_pairs(index, batch, k, radius, excludes_self)
                query_indices, row_indices, ranks, distances = pairs
                added = {
                    "query_row": pa.array(batch.row_offset + query_indices + 1),
                    "rank": pa.array(ranks + 1),
                    "distance": pa.array(distances),
                    "neighbour_row": pa.array(row_indices + 1),
                }
                yield batch.take_rows(query_indices).make_output(
                    output, added, {"neighbour_": training_batch.take_rows(row_indices)}
                )

    output.write_tables(iter_tables())


def _find_pairs(
    index: Neighbours, batch: FileBatch, k: int, radius: float | None, excludes_self: bool
) -> Any:
    """Return the query index, the training row index, the 0-based rank and the distance of each pair."""
    max_count = min(k + excludes_self, len(index))
    if radius is None:
        nearest = index.nearest(batch.values, max_count)
        counts = np.full(len(batch.values), max_count)
        row_indices, distances = nearest.indices.ravel(), nearest.distances.ravel()
    else:
        within = index.within(batch.values, radius, k=max_count)
        counts = np.fromiter(map(len, within.indices), np.int64)
        row_indices = np.concatenate([np.empty(0, np.int64), *within.indices])
        distances = np.concatenate([np.empty(0), *within.distances])
    query_indices = np.repeat(np.arange(len(counts)), counts)
    if excludes_self:
        is_other = row_indices != query_indices + batch.row_offset
        query_indices = query_indices[is_other]
        row_indices = row_indices[is_other]
        distances = distances[is_other]
        counts = np.bincount(query_indices, minlength=len(counts))
    ranks = np.arange(len(query_indices)) - np.repeat(np.cumsum(counts) - counts, counts)
    return tuple(array[ranks < k] for array in (query_indices, row_indices, ranks, distances))
