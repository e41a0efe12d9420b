"""Chooses between the exhaustive scan and the tree, while the tree's kernels are not loaded.

An index is deferred at first. It is encoded, for good, by the first search that the scan would make too slow.
"""

from typing import TypeGuard

from .._jit import Array
from .._metrics.mahalanobis import Mahalanobis
from .._metrics.space import MetricSpace
from . import candidate_generation
from .build import DeferredIndex, SearchIndex
from .candidate_generation import CandidatePoints, IndexQueries, collect_candidate_points
from .exhaustive_scan import ExhaustiveScan, estimate_scan_seconds
from .reservoirs import PruningBound

_COMPILE_SECONDS = 15.0  # of the kernels that encode and search an index
_SECONDS_PER_NEIGHBOUR = 20e-6  # of the interpreted stages after candidate generation
_MAX_DEFERRED_CELLS = 2**24  # each scan copies the points


def can_defer_encoding(rows: Array, space: MetricSpace) -> bool:
    """Return whether an index of `rows` without constraints should start as a `DeferredIndex`."""
    is_supported = rows.size <= _MAX_DEFERRED_CELLS and not isinstance(space.metric, Mahalanobis)
    return is_supported and _fits_budget(estimate_scan_seconds(rows, space, 0))


def is_deferred(index: SearchIndex) -> TypeGuard[DeferredIndex]:
    return isinstance(index, DeferredIndex) and not index.is_encoded


def prepare_index(index: SearchIndex, space: MetricSpace, query_count: int, k: int) -> None:
    """Encode `index` if it is deferred, and scanning it for `query_count` queries would exceed the budget."""
    if is_deferred(index):
        ranking_seconds = query_count * index.estimate_neighbour_count(k) * _SECONDS_PER_NEIGHBOUR
        if not _fits_budget(estimate_scan_seconds(index.points, space, query_count) + ranking_seconds):
            index.encode_points()


def generate_candidates(
    index: SearchIndex, space: MetricSpace, bound: PruningBound, queries: IndexQueries, capacity: int
) -> CandidatePoints:
    """Return the points of `index` within `bound` of each of `queries`, from the scan or from the tree."""
    found = _scan_points(index, space, bound, queries, capacity) if is_deferred(index) else None
    return found or candidate_generation.generate_candidates(index, space, bound, queries, capacity)


def _scan_points(
    index: SearchIndex, space: MetricSpace, bound: PruningBound, queries: IndexQueries, capacity: int
) -> CandidatePoints | None:
    """Return the candidates of the exhaustive scan, or None if the budget runs out first."""
    run_timed, blocks = collect_candidate_points.interpreter.run_timed, []
    scan = run_timed(ExhaustiveScan, index, space, bound, queries)
    for start in range(0, len(queries.values), scan.block_size):
        if start and not _fits_budget(0.0):
            return None
        blocks.append(run_timed(scan.find_candidates, start, capacity))
    return candidate_generation.concatenate_candidate_points(blocks)


def _fits_budget(seconds: float) -> bool:
    return collect_candidate_points.can_avoid_compiling(seconds, _COMPILE_SECONDS)
