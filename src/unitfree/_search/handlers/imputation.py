"""Imputes several missing cells of a query from one search. Proof: proofs_notes/09-votes.md, 5.

A cell's voters are among its donors: the rows that have its column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._exact.group_sums import compute_group_sums
from ..._input import ColumnType
from ..._jit import Array, freeze_arrays
from ..._metrics.selector import make_unrestricted_selector
from ..._ranking import csr
from ..._ranking.candidates import AMBIGUOUS, RESOLVED
from ..._ranking.targets import ClassTargets, RegressionTargets, TrainingTargets, count_point_classes
from ..batch import CandidateBatch, split_by_entry_count
from ..queries import QuerySet
from .votes import ArrayHandler, ClassModeHandler, MeanHandler, MedianHandler, VoteHandler

_MAX_ENTRIES = 2**16  # of the cells that vote together, so that their candidates stay in the cache
# How each column type is imputed. A type that is not listed gets the mean.
_CLASS_HANDLERS = frozendict(
    {
        ColumnType.BOOLEAN: ClassModeHandler,
        ColumnType.CATEGORY: ClassModeHandler,
        ColumnType.ORDINAL: MedianHandler,
    }
)


class ColumnVote(NamedTuple):
    """The columns that one vote handler imputes.

    The cell of point p in the j-th of `columns` is the item p·len(columns) + j of the last two fields.
    """

    columns: Array  # in the result
    handler: VoteHandler
    targets: TrainingTargets
    donor_counts: Array


def make_column_votes(
    values: Array, starts: Array, column_types: Sequence[ColumnType], k: int, by_distance: bool
) -> list[ColumnVote]:
    """Return the votes for the columns of `values`. Point p has the rows `starts[p]:starts[p + 1]`."""
    votes, handler_types = [], [_CLASS_HANDLERS.get(each) for each in column_types]
    for handler_type in dict.fromkeys(handler_types):
        columns = np.flatnonzero([each is handler_type for each in handler_types])
        cells = values if len(columns) == len(handler_types) else values.take(columns, axis=1)
        donor_counts = ~np.isnan(cells)
        if len(starts) <= len(cells):
            donor_counts = np.add.reduceat(donor_counts, starts[:-1], dtype=np.int32)
        if handler_type is None:
            handler: VoteHandler = MeanHandler(k, by_distance)
            targets: TrainingTargets = RegressionTargets(compute_group_sums(cells, starts), np.zeros((1, 1)))
        else:
            codes, targets = _count_cell_classes(cells, starts, donor_counts.ravel())
            handler = handler_type(k, by_distance, codes)
        votes.append(ColumnVote(columns, handler, freeze_arrays(targets), donor_counts.ravel()))
    return votes


def _count_cell_classes(cells: Array, starts: Array, donor_counts: Array) -> tuple[Array, ClassTargets]:
    """Number the codes of all columns of `cells` in one sequence. Return each one's code, and the targets."""
    code_counts = np.fmax.reduce(cells, initial=0).astype(np.int64) + 1
    class_codes = csr.concatenate_ranges(np.zeros_like(code_counts), code_counts)
    rows, columns = (~np.isnan(cells)).nonzero()
    classes = cells[rows, columns].astype(np.int64) + csr.compute_offsets(code_counts)[columns]
    items = csr.compute_entry_queries(starts)[rows] * cells.shape[1] + columns
    targets = count_point_classes(
        classes,
        items.argsort(kind="stable"),
        csr.compute_offsets(donor_counts).astype(np.int32),
        np.bincount(classes, minlength=len(class_codes)),
    )
    return class_codes, targets._replace(row_classes=np.zeros(0, np.int64))


@dataclass(eq=False)
class ImputationHandler(ArrayHandler):
    """Imputes the cells in the mask `is_requested` from the `k` nearest rows. An undecided cell is NaN.

    `k` exceeds `donor_count`, since some rows lack the column. If the two are equal, there must be one
    column, which every row has. Then only a cell without eligible rows is undecided.
    """

    k: int
    donor_count: int
    votes: list[ColumnVote]
    is_requested: Array  # [query, column]

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        return queries  # the caller merges equal ones, together with their rows of `is_requested`

    def allocate_result(self, query_count: int) -> None:
        self._predictions = np.full(self.is_requested.shape, np.nan)

    def process_candidates(self, batch: CandidateBatch) -> Array:
        return self.store_predictions(batch)

    def store_predictions(self, batch: CandidateBatch) -> Array:
        is_requested = self.is_requested[batch.queries.indices]
        candidate_counts = csr.compute_lengths(batch.candidates.offsets)
        statuses = np.full(len(is_requested), RESOLVED)
        for vote in self.votes:
            queries, positions = is_requested[:, vote.columns].nonzero()
            # Each cell gets a copy of its query's candidates.
            for part in split_by_entry_count(csr.compute_offsets(candidate_counts[queries]), _MAX_ENTRIES):
                ambiguous = self._impute_cells(batch, vote, queries[part], positions[part])
                statuses[ambiguous] = AMBIGUOUS if self.k == self.donor_count else RESOLVED
        return statuses

    def _impute_cells(
        self, batch: CandidateBatch, vote: ColumnVote, queries: Array, positions: Array
    ) -> Array:
        """Impute the column `vote.columns[positions[i]]` of each of `queries`. Return the ambiguous ones."""
        offsets, entries = csr.select_segments(batch.candidates.offsets, queries)
        lengths = csr.compute_lengths(offsets)
        items = (batch.candidates.points.astype(np.int64) * len(vote.columns))[entries]
        items += positions.repeat(lengths)
        donor_counts = vote.donor_counts[items]
        # All voters are candidates if the other rows leave `donor_count` of the k nearest. Those of a point
        # that has enough donors displace none.
        other_counts = np.maximum(batch.candidates.row_counts[entries] - donor_counts, 0)
        other_counts *= donor_counts < self.donor_count
        is_complete = csr.sum_segments(offsets, other_counts) <= self.k - self.donor_count
        is_complete |= lengths == len(batch.points)
        offsets, kept = csr.filter_entries(offsets, (donor_counts > 0) & is_complete.repeat(lengths))
        has_donors = csr.compute_lengths(offsets) > 0
        queries, columns = queries[has_donors], vote.columns[positions[has_donors]]
        cells = batch.select_entries(np.append(0, offsets[1:][has_donors]), entries[kept])
        # Only the exact fallback reads the queries' values, and its batch has one cell.
        cells = cells._replace(
            queries=batch.queries._replace(selector=make_unrestricted_selector(len(queries))),
            candidates=cells.candidates._replace(
                points=items[kept], row_counts=donor_counts[kept].astype(np.int64)
            ),
            targets=vote.targets,
        )
        predictions, statuses = vote.handler.predict_batch(cells)
        values = np.where(statuses != AMBIGUOUS, vote.handler.decode_predictions(predictions), np.nan)
        self._predictions[batch.queries.indices[queries], columns] = values
        return queries.compress(statuses == AMBIGUOUS)
