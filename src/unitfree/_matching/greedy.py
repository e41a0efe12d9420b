"""Matching without replacement: the closest remaining pair is taken first.

A round lists a few neighbours of each profile, and takes pairs in order until some profile has lost its whole
list. Where profiles compete, that happens early. The matching up to a smaller radius then involves only the
profiles that have a neighbour within it, so it is solved on those alone, recursively. Choosing the radius as
a median halves the problem, which keeps the total near-linear. The lists and the radii affect only the time,
never the result. Proof: proofs_notes/12-matching.md.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, int64, kernel
from .._jit.sorting import pop_heap, push_heap
from .._pair_search import PairIntervals, PairSearch
from .profiles import ProfilePairs, Profiles, weight_pairs

EXTRA_LIST_LENGTH = 7  # neighbours that a list has beyond the k that a row needs
MIN_PAIR_BUDGET = 2**13  # listing this many pairs costs about as much as starting a round
_MAX_KEPT_FRACTION = 0.75  # a round that leaves more of its queries than this is followed by a split


class _PairQueue(NamedTuple):
    """The listed pairs by ascending lower endpoint."""

    focal: Array
    matches: Array
    query_profiles: Array  # whichever of those two the pair was listed for
    query_indices: Array  # its position among the round's queries
    lower_keys: Array
    upper_keys: Array
    upper_order: Array  # the pairs by ascending upper endpoint, up to the first beyond the radius


class _QueueWorkspace(NamedTuple):
    heap_keys: Array  # the lexicographic ranks of the pairs that could be the closest
    heap_pairs: Array
    closed_counts: Array  # for each query, how many of its pairs are no longer available


class _NearestRadii(NamedTuple):
    """For each profile, bounds on the radius at which it first has an available pair; ∞ without one."""

    minima: Array
    estimates: Array


def match_without_replacement(
    search: PairSearch, profiles: Profiles, is_focal: Array, k: int
) -> ProfilePairs:
    """Give each row of the profiles in the mask `is_focal` up to `k` of the other rows."""
    matcher = _GreedyMatcher(search, profiles.sample_rows, profiles.sizes * np.where(is_focal, k, 1), k)
    matcher.match_within(np.flatnonzero(is_focal), np.flatnonzero(~is_focal), math.inf)
    focal, matches, distances, counts = map(np.concatenate, zip(*matcher.taken, strict=True))
    return weight_pairs(profiles, focal, matches, distances, counts, is_shared=True)


class _GreedyMatcher:
    def __init__(self, search: PairSearch, sample_rows: Array, capacities: Array, k: int) -> None:
        self._search, self._sample_rows, self._is_symmetric = search, sample_rows, search.is_symmetric
        self._capacities = capacities  # how many more pairs of rows each profile can join
        self._list_length = k + EXTRA_LIST_LENGTH
        self.taken: list[tuple[Array, Array, Array, Array]] = []  # focal, match, distance, count

    def match_within(self, focal: Array, pool: Array, radius: float) -> None:
        """Take pairs until no upper endpoint is within `radius`.

        `focal` and `pool` must include both profiles of each available pair that is within `radius`.
        """
        min_list_length = self._list_length
        while len(focal := self._keep_available(focal)) and len(pool := self._keep_available(pool)):
            is_reversed = self._is_symmetric and len(pool) < len(focal)
            step = -1 if is_reversed else 1
            queries, candidates = (focal, pool)[::step]
            pair_budget = MIN_PAIR_BUDGET + len(candidates)
            list_length = min(max(min_list_length, pair_budget // len(queries)), len(candidates))
            listed = self._list_pairs(queries, candidates, list_length, radius)
            if self._take_pairs(listed, queries, candidates, list_length, radius, is_reversed):
                return
            query_radii = self._bound_nearest_radii(listed, queries, candidates)
            is_kept = (self._capacities[queries] > 0) & (query_radii.minima < math.inf)
            if np.count_nonzero(is_kept) <= _MAX_KEPT_FRACTION * len(queries):
                focal, pool = (queries[is_kept], candidates)[::step]
                continue
            queries, candidates = queries[is_kept], self._keep_available(candidates)
            if not len(candidates):
                return
            query_radii = _NearestRadii(*(field[is_kept] for field in query_radii))
            candidate_radii = self._search_nearest_radii(candidates, queries, radius)
            median_rank = (min(len(queries), len(candidates)) - 1) // 2
            inner_radius = max(
                float(np.partition(radii.estimates, median_rank)[median_rank])
                for radii in (query_radii, candidate_radii)
            )
            if inner_radius < radius:
                inner = (
                    queries[query_radii.minima <= inner_radius],
                    candidates[candidate_radii.minima <= inner_radius],
                )[::step]
                self.match_within(inner[0], inner[1], inner_radius)
            else:  # most profiles tie at the radius
                min_list_length = 2 * list_length
            focal, pool = (queries, candidates[candidate_radii.minima < math.inf])[::step]

    def _keep_available(self, profiles: Array) -> Array:
        return profiles[self._capacities[profiles] > 0]

    def _list_pairs(self, queries: Array, candidates: Array, length: int, radius: float) -> PairIntervals:
        rows = self._sample_rows
        return self._search.find_intervals(rows[queries], rows[candidates], length, radius)

    def _take_pairs(
        self,
        listed: PairIntervals,
        queries: Array,
        candidates: Array,
        list_length: int,
        radius: float,
        is_reversed: bool,
    ) -> bool:
        """Take the pairs that `listed` decides, and return whether none is left within `radius`."""
        pairs, pair_count = listed.pairs, len(listed.lower_keys)
        query_profiles, candidate_profiles = queries[pairs.query_indices], candidates[pairs.row_indices]
        focal, matches = (query_profiles, candidate_profiles)[:: -1 if is_reversed else 1]
        upper_order = listed.upper_keys.argsort(kind="stable")  # nearly sorted already
        queue = _PairQueue(
            focal,
            matches,
            query_profiles,
            pairs.query_indices,
            listed.lower_keys,
            listed.upper_keys,
            upper_order[np.logical_and.accumulate(listed.max_radii[upper_order] <= radius)],
        )
        heap_keys, heap_pairs, counts = np.zeros((3, pair_count), np.int64)
        workspace = _QueueWorkspace(heap_keys, heap_pairs, np.zeros(len(queries), np.int64))
        is_complete = _take_closest_pairs(queue, list_length, self._capacities, workspace, counts)
        taken = np.flatnonzero(counts)
        self.taken.append((focal[taken], matches[taken], pairs.distances[taken], counts[taken]))
        return is_complete

    def _bound_nearest_radii(self, listed: PairIntervals, queries: Array, candidates: Array) -> _NearestRadii:
        """Use each query's first available pair or, if it has none, its last: no unlisted pair is nearer."""
        query_indices = listed.pairs.query_indices
        is_available = self._capacities[candidates[listed.pairs.row_indices]] > 0
        bounds = []
        for radii in listed.min_radii, listed.max_radii:
            nearest = np.full(len(queries), -math.inf)
            np.maximum.at(nearest, query_indices, radii)
            np.minimum.at(nearest, query_indices[is_available], radii[is_available])
            bounds.append(np.where(nearest < 0, math.inf, nearest))
        return _NearestRadii(*bounds)

    def _search_nearest_radii(self, queries: Array, candidates: Array, radius: float) -> _NearestRadii:
        """Search in the reverse direction. If that has other distances, 0 is the only bound."""
        if not self._is_symmetric:
            return _NearestRadii(*np.zeros((2, len(queries))))
        return self._bound_nearest_radii(
            self._list_pairs(queries, candidates, 1, radius), queries, candidates
        )


@kernel(estimate_cost=lambda queue, *_: len(queue.focal))
def _take_closest_pairs(
    queue: _PairQueue,
    list_length: int,
    capacities: Out,
    workspace: Annotated[_QueueWorkspace, WRITABLE],
    counts: Out,
) -> bool:
    """Apply the neighbour rule to `queue`, and write how many pairs of rows each pair took to `counts`.

    Return False on reaching the end of an available query's list, since an unlisted pair could be next.
    """
    heap_keys, heap_pairs, closed_counts = workspace
    heap_size, next_pair = int64(0), 0
    for closest in queue.upper_order:
        min_upper = queue.upper_keys[closest]
        while capacities[queue.focal[closest]] and capacities[queue.matches[closest]]:
            while next_pair < len(counts) and queue.lower_keys[next_pair] <= min_upper:
                focal, match = queue.focal[next_pair], queue.matches[next_pair]
                if capacities[focal] and capacities[match]:
                    rank = focal * len(capacities) + match
                    heap_size = push_heap(heap_keys, heap_pairs, heap_size, rank, next_pair)
                next_pair += 1
            chosen = heap_pairs[0]
            heap_size = pop_heap(heap_keys, heap_pairs, heap_size)
            counts[chosen] = min(capacities[queue.focal[chosen]], capacities[queue.matches[chosen]])
            capacities[queue.focal[chosen]] -= counts[chosen]
            capacities[queue.matches[chosen]] -= counts[chosen]
        query = queue.query_indices[closest]
        closed_counts[query] += 1
        if closed_counts[query] == list_length and capacities[queue.query_profiles[closest]]:
            return False
    return True
