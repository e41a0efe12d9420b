"""Resolves the rare query whose result rounding errors could change. Every backend uses this one fallback."""

from fractions import Fraction

import numpy as np

from .._index.reservoirs import UNDERFLOW_ERROR
from .._metrics import exact
from .._ranking import csr
from .._ranking.candidates import AMBIGUOUS
from .._ranking.exact_ranks import convert_to_ranks
from .batch import CandidateBatch, make_candidate_rows, measure_candidates, prune_candidates
from .handlers.base import AnyHandler

# Floats can square the distances between these two. A range scale of 2**±RANGE_EXPONENT moves others there.
MIN_DISTANCE, MAX_DISTANCE, RANGE_EXPONENT = UNDERFLOW_ERROR * 2**20, 2.0**330, 700


def process_batch(batch: CandidateBatch, handler: AnyHandler) -> None:
    """Give `handler` a result for every query of `batch`."""
    if (ambiguous := process_in_floats(batch, handler)) is not None:
        resolve_ambiguous_queries(ambiguous, handler)


def process_in_floats(batch: CandidateBatch, handler: AnyHandler) -> CandidateBatch | None:
    """Pass `batch` to `handler`, and return the batch of the queries that stay ambiguous, if any."""
    if not len(batch.queries.indices):
        return None
    ambiguous = (handler.process_candidates(batch) == AMBIGUOUS).nonzero()[0]
    return batch.select(ambiguous) if len(ambiguous) else None


def resolve_ambiguous_queries(batch: CandidateBatch, handler: AnyHandler) -> None:
    """Rescale the queries whose k nearest distances all underflow, which is far faster than fractions."""
    candidates, is_tiny = batch.candidates, np.zeros(len(batch.queries.indices), bool)
    if (
        batch.exponents is not None
        and (rescaled := batch.tolerance.rescale_range(RANGE_EXPONENT)) is not None
    ):
        min_surrogate = MIN_DISTANCE ** rescaled.space.metric.get_exponent()
        is_near = candidates.upper_bounds + candidates.rounding_errors < min_surrogate
        near_counts = csr.sum_segments(candidates.offsets, is_near * candidates.row_counts)
        is_tiny = (near_counts >= handler.k) | (batch.queries.radii < MIN_DISTANCE)
        tiny = batch.select(is_tiny.nonzero()[0])
        # A distant row, as another shard may send, would overflow and get an infinite stability margin.
        kept = prune_candidates(tiny.candidates, handler.k)
        rows = make_candidate_rows(kept.offsets, kept.points, kept.row_indices, kept.row_counts)
        process_batch(measure_candidates(tiny.queries, rescaled, tiny.points, tiny.targets, rows), handler)
    for query in np.flatnonzero(~is_tiny):
        statuses = handler.process_candidates(_rank_exactly(batch.select(np.array([query])), handler.k))
        assert statuses[0] != AMBIGUOUS  # ranks have no rounding error


def _rank_exactly(batch: CandidateBatch, k: int) -> CandidateBatch:
    """Return the `batch` of one query with endpoints that compare as the exact ones do."""
    candidates, space = batch.candidates, batch.tolerance.space
    if len(candidates.points) > k:  # a row that is certainly beyond the k-th upper endpoint has no effect
        kth_upper = np.partition(candidates.upper_bounds + candidates.rounding_errors, k - 1)[k - 1]
        batch = batch.filter_candidates(candidates.lower_bounds - candidates.rounding_errors <= kth_upper)
    intervals: dict[bytes, tuple[Fraction, Fraction]] = {}

    def compute_exact_interval(entry: int) -> tuple[Fraction, Fraction]:
        point = batch.points[batch.candidates.points[entry]]
        if (key := point.tobytes()) not in intervals:
            intervals[key] = exact.compute_exact_interval(batch.queries.values[0], point, space)
        return intervals[key]

    radius = batch.queries.radii[0]
    surrogate = (
        None
        if radius == np.inf
        else (Fraction(radius) * Fraction(space.range_scale)) ** space.metric.get_exponent()
    )
    ranked, radius_rank = convert_to_ranks(batch.candidates, surrogate, compute_exact_interval)
    return batch._replace(
        tolerance=batch.tolerance._replace(certifies=False),
        candidates=ranked,
        surrogate_radii=np.array([radius_rank]),
        float_candidates=batch.candidates,
    )
