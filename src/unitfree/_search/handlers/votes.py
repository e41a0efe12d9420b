"""Handlers whose result aggregates the targets of every row that could be among the k nearest."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from operator import call
from typing import Self, cast

import numpy as np

from ..._index.duplicates import find_first_duplicates
from ..._jit import Array
from ..._metrics import exact
from ..._ranking import csr
from ..._ranking.candidates import AMBIGUOUS
from ..._ranking.class_pruning import (
    MAX_UNPRUNED_CLASSES,
    bound_pruned_entries,
    count_point_entries,
    prune_classes,
)
from ..._ranking.class_scores import ClassScores, VoteInputs, compute_class_scores, refine_class_scores
from ..._ranking.class_selection import scatter_probabilities, select_classes
from ..._ranking.means import compute_voter_means
from ..._ranking.medians import select_medians
from ..._ranking.targets import ClassTargets, RegressionTargets, count_eligible_rows
from ..._runtime.memory import check_memory
from ..._runtime.recording import CallRecorder, Runner
from ..batch import CandidateBatch, split_by_entry_count
from ..queries import QuerySet
from .base import ResultHandler, make_unmatched_error

_BATCHES_HINT = "Pass the queries in batches."
_MAX_SCORE_COUNT = 2**17  # class scores of the queries that vote together
_MIN_DEDUPLICATED_CLASSES = 256  # with so many, one vote can cost far more than finding the equal queries
_MIN_DEDUPLICATED_QUERIES = 512  # more than a small batch, whose buffers must keep a row for every query


@dataclass
class ArrayHandler(ResultHandler[Array]):
    """The base of handlers that fill `_predictions` with one row for each distinct query."""

    # If False, a query without candidates is an error.
    masks_unmatched: bool = field(default=False, kw_only=True)
    _predictions: Array = field(init=False, compare=False, repr=False)
    _unmatched_queries: list[Array] = field(init=False, compare=False, repr=False)

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        return queries.deduplicate()

    def begin(self, queries: QuerySet) -> Self:
        started = super().begin(queries)
        started._unmatched_queries = []
        return started

    def process_candidates(self, batch: CandidateBatch) -> Array:
        candidate_counts = csr.compute_lengths(batch.candidates.offsets)
        if np.count_nonzero(candidate_counts) < len(candidate_counts):
            self._unmatched_queries.append(batch.queries.indices[candidate_counts == 0])
        return self.store_predictions(batch)

    @abstractmethod
    def store_predictions(self, batch: CandidateBatch) -> Array:
        """Fill the rows of `_predictions` for the queries of `batch`, and return their statuses."""

    def _allocate_predictions(self, query_count: int, output_count: int, description: str) -> None:
        full_count = query_count if self.queries.inverse is None else len(self.queries.inverse)
        check_memory(full_count * output_count * 8, description, _BATCHES_HINT)
        self._predictions = np.zeros((query_count, output_count))

    def get_result(self) -> Array:
        inverse = slice(None) if self.queries.inverse is None else self.queries.inverse
        result = self.decode_predictions(self._predictions[inverse])
        if not (self._unmatched_queries or self.masks_unmatched):
            return result
        is_unmatched = np.zeros(len(self.queries), bool)
        for indices in self._unmatched_queries:
            is_unmatched[indices] = True
        if not self.masks_unmatched:
            raise make_unmatched_error(self.queries, int(is_unmatched.argmax()))
        mask = np.zeros(result.shape, bool)
        mask[is_unmatched[inverse]] = True
        return np.ma.MaskedArray(result, mask)

    def decode_predictions(self, predictions: Array) -> Array:
        return predictions


class RecordableHandler(ArrayHandler):
    """The base of handlers that pass each write to a `Runner`, so that a small batch can repeat them."""

    @abstractmethod
    def store_predictions(self, batch: CandidateBatch, run: Runner = call) -> Array: ...

    def bind_buffers(self, queries: QuerySet, batch: CandidateBatch) -> Callable[[], Array | None] | None:
        if _get_many_classes(batch):  # the workspaces would be large, and their sizes depend on the voters
            return None
        started, recorder, offsets = self.begin(queries), CallRecorder(), batch.candidates.offsets
        recorder(started._predictions.fill, 0)
        statuses = started.store_predictions(batch, recorder)

        def process_buffers() -> Array | None:
            if len(set(offsets.tolist())) < len(offsets):  # a query has no candidate
                return None
            recorder.replay_calls()
            return None if AMBIGUOUS in statuses.tolist() else started.get_result().copy()

        return process_buffers


@dataclass
class VoteHandler(RecordableHandler):
    """If there are fewer than `k` eligible rows, they all vote."""

    k: int
    by_distance: bool

    @abstractmethod
    def predict_batch(self, batch: CandidateBatch, run: Runner = call) -> tuple[Array, Array]:
        """Return the prediction and the status of each query of `batch`."""

    def store_predictions(self, batch: CandidateBatch, run: Runner = call) -> Array:
        predictions, statuses = self.predict_batch(batch, run)
        run(self._predictions.__setitem__, batch.queries.indices, predictions)
        return statuses


@dataclass
class MeanHandler(VoteHandler):
    output_shape: tuple[int, ...] = ()  # of one row's targets

    def allocate_result(self, query_count: int) -> None:
        self._allocate_predictions(
            query_count, self.output_shape[0] if self.output_shape else 1, "The predictions"
        )

    def predict_batch(self, batch: CandidateBatch, run: Runner = call) -> tuple[Array, Array]:
        assert isinstance(batch.targets, RegressionTargets)
        candidates, voters = batch.select_voters(self.k, self.by_distance, run)
        means = compute_voter_means(candidates, voters, batch.targets, batch.queries.selector, run)
        return means, voters.statuses

    def decode_predictions(self, predictions: Array) -> Array:
        return predictions.reshape(len(predictions), *self.output_shape)


@dataclass
class ClassModeHandler(VoteHandler):
    classes: Array = field(compare=False)  # the label of each class index, which is fixed for one backend

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        is_costly = (
            len(self.classes) >= _MIN_DEDUPLICATED_CLASSES and len(queries) >= _MIN_DEDUPLICATED_QUERIES
        )
        return queries.deduplicate(always=is_costly)

    def allocate_result(self, query_count: int) -> None:
        self._predictions = np.empty(query_count, np.int64)

    def predict_batch(self, batch: CandidateBatch, run: Runner = call) -> tuple[Array, Array]:
        prediction = select_classes(*score_classes(batch, self.k, self.by_distance, run, prunes=True), run)
        return prediction.classes, prediction.statuses

    def store_predictions(self, batch: CandidateBatch, run: Runner = call) -> Array:
        if not (targets := _get_many_classes(batch)):
            return super().store_predictions(batch, run)
        entry_counts = bound_pruned_entries(targets, batch.candidates.offsets, batch.candidates.points)
        return _store_in_parts(super().store_predictions, batch, entry_counts)

    def decode_predictions(self, predictions: Array) -> Array:
        return self.classes.take(predictions)


class MedianHandler(ClassModeHandler):
    """Predicts the lower median of classes whose indices are in order."""

    def predict_batch(self, batch: CandidateBatch, run: Runner = call) -> tuple[Array, Array]:
        return select_medians(score_classes(batch, self.k, self.by_distance)[1])

    def bind_buffers(self, queries: QuerySet, batch: CandidateBatch) -> None:
        """Bind nothing, because `select_medians` takes no runner."""


@dataclass
class ProbabilityHandler(RecordableHandler):
    k: int
    by_distance: bool
    class_count: int

    def allocate_result(self, query_count: int) -> None:
        self._allocate_predictions(query_count, self.class_count, "The probabilities")

    def store_predictions(self, batch: CandidateBatch, run: Runner = call) -> Array:
        if not (targets := _get_many_classes(batch)):
            return self._store_probabilities(batch, run)
        representatives, indices = self._find_representatives(batch), batch.queries.indices
        is_first = representatives == np.arange(len(indices))
        distinct = batch.select(np.flatnonzero(is_first))
        entry_counts = count_point_entries(targets, distinct.candidates.points)
        statuses = _store_in_parts(
            self._store_probabilities, distinct, csr.sum_segments(distinct.candidates.offsets, entry_counts)
        )
        for index, source in zip(indices[~is_first], indices[representatives[~is_first]], strict=True):
            self._predictions[index] = self._predictions[source]
        return np.asarray(statuses[(is_first.cumsum() - 1)[representatives]])

    def _find_representatives(self, batch: CandidateBatch) -> Array:
        """Return, for each query, the first one whose only candidate is the same point with exact weights."""
        candidates, keys = batch.candidates, -1 - np.arange(len(batch.queries.indices), dtype=np.int32)
        is_single = (csr.compute_lengths(candidates.offsets) == 1) & (
            batch.queries.selector.excluded_rows < 0
        )
        entries = candidates.offsets[:-1][is_single]
        is_exact = (candidates.rounding_errors[entries] == 0) | (not self.by_distance)
        keys[is_single] = np.where(is_exact, candidates.points[entries], keys[is_single])
        return find_first_duplicates(keys[:, None])

    def _store_probabilities(self, batch: CandidateBatch, run: Runner = call) -> Array:
        inputs, scores = score_classes(batch, self.k, self.by_distance, run)
        prediction = select_classes(inputs, scores, run)
        run(scatter_probabilities, scores, prediction, batch.queries.indices, self._predictions)
        return prediction.statuses


def _get_many_classes(batch: CandidateBatch) -> ClassTargets | None:
    """Return the targets of `batch` if a point has so many classes that they dominate the cost of a vote."""
    targets = batch.targets
    has_many = isinstance(targets, ClassTargets) and targets.max_point_classes > MAX_UNPRUNED_CLASSES
    return cast(ClassTargets, targets) if has_many else None


def _store_in_parts(
    store: Callable[[CandidateBatch], Array], batch: CandidateBatch, entry_counts: Array
) -> Array:
    """Call `store` on parts of `batch`, whose queries need `entry_counts` scores. Join the statuses."""
    parts = split_by_entry_count(csr.compute_offsets(entry_counts), _MAX_SCORE_COUNT)
    return np.concatenate([store(batch.select(np.arange(part.start, part.stop))) for part in parts])


def score_classes(
    batch: CandidateBatch, k: int, by_distance: bool, run: Runner = call, prunes: bool = False
) -> tuple[VoteInputs, ClassScores]:
    """Return the inputs and the scores of a vote. With `prunes`, they may omit classes that cannot win."""
    assert isinstance(batch.targets, ClassTargets)
    candidates, voters = batch.select_voters(k, by_distance, run)
    power = batch.tolerance.space.metric.get_exponent()
    inputs = VoteInputs(candidates, voters, batch.targets, batch.queries.selector)
    pruned = prune_classes(inputs) if prunes and _get_many_classes(batch) else inputs
    scores = compute_class_scores(pruned, power, run=run)
    if by_distance and batch.float_candidates is not None and candidates.distances.min() > 0:
        scores = refine_class_scores(scores, _iter_exact_votes(batch, inputs), power)  # ranks give no weights
    return pruned, scores


def _iter_exact_votes(
    batch: CandidateBatch, inputs: VoteInputs
) -> Iterator[tuple[int, Fraction, Fraction, Fraction]]:
    """Yield the class, total weight and exact endpoints of the voters of the only query in `batch`."""
    candidates, voters, targets, selector = inputs
    for point in candidates.points[voters.entries[: voters.offsets[1]]].tolist():
        interval = exact.compute_exact_interval(
            batch.queries.values[0], batch.points[point], batch.tolerance.space
        )
        weight = Fraction(targets.point_weights[point] if len(targets.point_weights) else 1)
        for entry in range(targets.offsets[point], targets.offsets[point + 1]):
            row_count = int(count_eligible_rows(targets, entry, point, selector, 0))
            yield int(targets.classes[entry]), weight * row_count, *interval
