"""Stores equal rows once, as a point, so that many duplicates cost a search no more than one row."""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, int64, kernel, mark_jit_struct, unsigned
from .._metrics.selector import NoConstraints, RowSelector
from .._runtime.threads import split_range

_MIN_DUPLICATE_COUNT = 16  # of a typical row. With fewer, deduplication costs more than it saves
_MIN_ROW_COUNT = 512  # a smaller table is quick to search, whatever it holds
_CELLS_PER_TASK = 2**24  # a fraction of a second, so that Ctrl-C is handled promptly
_INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_HASH_MULTIPLIER = 0x61C8864680B583EB  # 2**64·(1 − _INVERSE_GOLDEN_RATIO), as in Fibonacci hashing


@mark_jit_struct
class DuplicateGroups(NamedTuple):
    """The training rows of each point, in CSR layout."""

    row_indices: Array  # ordered by point, and ascending within each point
    offsets: Array  # empty if every point is one row
    max_size: int

    def get_span(self, point: int) -> tuple[int, int]:
        """Return the start and stop of the rows of `point` in `row_indices`."""
        if self.max_size == 1:
            return int64(point), int64(point) + 1
        return int64(self.offsets[unsigned(point)]), int64(self.offsets[unsigned(point + 1)])


class UniqueRows(NamedTuple):
    """A partition into groups of equal rows. No answer depends on whether equal rows are in fact grouped."""

    first_indices: Array  # the first row of each group, ascending
    representatives: Array | None  # for each row, the first row of its group. None if no rows are grouped


def find_unique_rows(rows: Array) -> UniqueRows:
    """Group the equal `rows` if a sample shows many duplicates, and otherwise leave each row on its own."""
    row_count = len(rows)
    if row_count >= _MIN_ROW_COUNT:
        sample = rows.take(_make_sample_indices(row_count), axis=0)
        sizes = np.bincount(find_first_duplicates(sample))
        if sizes.dot(sizes) - len(sample) >= 4 * _MIN_DUPLICATE_COUNT:
            representatives = find_first_duplicates(rows)
            first_indices = np.flatnonzero(representatives == np.arange(row_count)).astype(np.int32)
            return UniqueRows(first_indices, representatives)
    return UniqueRows(np.arange(row_count, dtype=np.int32), None)


@lru_cache(8)
def _make_sample_indices(row_count: int) -> Array:
    """These indices collide as random ones do. Among 2√n, a row with m copies gives about 2m pairs."""
    i = np.arange(2 * math.isqrt(row_count))
    return np.array(i * i * _INVERSE_GOLDEN_RATIO % 1 * row_count, np.intp)


def find_first_duplicates(rows: Array) -> Array:
    """Return, for each of `rows`, the index of the first row with the same bits."""
    hash_table = np.full(2 << len(rows).bit_length(), -1, np.int32)
    representatives = np.empty(len(rows), np.int32)
    words = rows.view(np.int32)  # compared by bits, so that a missing cell equals a missing cell
    for start, stop in split_range(len(rows), max(1, _CELLS_PER_TASK // words.shape[1])):
        _insert_rows(words, start, stop, hash_table, representatives)
    return representatives


@inline
def _are_rows_equal(words: Array, a: int, b: int) -> bool:
    differences = 0
    for j in range(unsigned(words.shape[1])):
        differences |= words[unsigned(a), j] ^ words[unsigned(b), j]
    return differences == 0


@kernel(estimate_cost=lambda words, start, stop, *_: (stop - start) * words.shape[1] / 8)
def _insert_rows(words: Array, start: int, stop: int, hash_table: Out, representatives: Out) -> None:
    """Insert `words[start:stop]` in `hash_table` by linear probing. Its size is a power of two."""
    for row in range(start, stop):
        hash_code = np.int64(0)
        for j in range(unsigned(words.shape[1])):
            hash_code = (hash_code + words[unsigned(row), j]) * _HASH_MULTIPLIER
            hash_code ^= hash_code >> 29
        slot = (hash_code * _HASH_MULTIPLIER >> 31) & (len(hash_table) - 1)
        while hash_table[slot] >= 0 and not _are_rows_equal(words, hash_table[slot], row):
            slot = (slot + 1) & (len(hash_table) - 1)
        if hash_table[slot] < 0:
            hash_table[slot] = row
        representatives[row] = hash_table[slot]


def group_duplicates(order: Array, unique_rows: UniqueRows) -> DuplicateGroups:
    """Return the groups of `unique_rows`, where `order[i]` is the first row of point i."""
    representatives = unique_rows.representatives
    if representatives is None:
        return DuplicateGroups(order, np.zeros(0, np.int32), 1)
    sizes, offsets = np.bincount(representatives)[order], np.zeros(len(order) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    row_indices, write_positions = np.empty_like(representatives), np.empty_like(representatives)
    write_positions[order] = offsets[:-1]
    _scatter_rows(representatives, write_positions, row_indices)
    return DuplicateGroups(row_indices, offsets, int(sizes.max()))


@kernel(estimate_cost=lambda representatives, *_: len(representatives) / 8)
def _scatter_rows(representatives: Array, write_positions: Out, row_indices: Out) -> None:
    for row in range(len(representatives)):
        first = unsigned(representatives[row])
        row_indices[unsigned(write_positions[first])] = row
        write_positions[first] += 1


class CandidateRows(NamedTuple):
    """Candidate rows in CSR layout: query i has the entries from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Array
    query_indices: Array
    point_indices: Array
    row_indices: Array
    row_counts: Array  # how many equal rows the entry represents


def allocate_candidate_rows(query_count: int, entry_count: int) -> CandidateRows:
    query_indices, point_indices = np.empty((2, entry_count), np.int32)
    row_indices, row_counts = np.empty((2, entry_count), np.int64)
    offsets = np.empty(query_count + 1, np.int64)
    return CandidateRows(offsets, query_indices, point_indices, row_indices, row_counts)


def _expand_points_in_numpy(
    groups: DuplicateGroups,
    offsets: Array,
    point_indices: Array,
    max_copies: int,
    selector: RowSelector,
    out: CandidateRows,
) -> None:
    """Interpret `expand_points`. If each point is one row and there are no constraints, it only filters."""
    if groups.max_size > 1 or not isinstance(selector.constraints, NoConstraints):
        expand_points.__wrapped__(groups, offsets, point_indices, max_copies, selector, out)
        return
    queries = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    points = point_indices[offsets[0] : offsets[-1]]
    entries = np.flatnonzero(selector.excluded_points[queries] != points)
    out.offsets[:], end = entries.searchsorted(offsets - offsets[0]), len(entries)
    out.query_indices[:end], out.point_indices[:end] = queries[entries], points[entries]
    out.row_indices[:end], out.row_counts[:end] = groups.row_indices[points[entries]], 1


@kernel(
    estimate_cost=lambda groups, offsets, point_indices, max_copies, *_: (
        (offsets[-1] - offsets[0]) * (min(max_copies, groups.max_size) / 3 if groups.max_size > 1 else 1 / 10)
    ),
    substitute=_expand_points_in_numpy,
)
def expand_points(
    groups: DuplicateGroups,
    offsets: Array,
    point_indices: Array,
    max_copies: int,
    selector: RowSelector,
    out: Annotated[CandidateRows, WRITABLE],
) -> None:
    """Write to `out` the first `max_copies` eligible rows of each point. The last one represents the rest."""
    end = unsigned(0)
    out.offsets[0] = 0
    for query in range(unsigned(len(offsets) - 1)):
        for pair in range(unsigned(offsets[query]), unsigned(offsets[query + unsigned(1)])):
            point = point_indices[pair]
            member, stop = groups.get_span(point)
            excluded_count = selector.count_excluded(query, point)
            # A leaf that cannot be scored passes on rejected points too.
            is_accepted = selector.constraints.accepts_point(query, point)
            eligible_count = stop - member - excluded_count if is_accepted else 0
            if stop - member == 1:  # the usual case, which the set-up of the loop would slow threefold
                out.query_indices[end], out.point_indices[end] = query, point
                out.row_indices[end], out.row_counts[end] = groups.row_indices[unsigned(member)], 1
                end += unsigned(eligible_count)
                continue
            for copy in range(1, min(max_copies, eligible_count) + 1):
                if excluded_count and groups.row_indices[unsigned(member)] == selector.excluded_rows[query]:
                    member += 1
                out.query_indices[end], out.point_indices[end] = query, point
                out.row_indices[end] = groups.row_indices[unsigned(member)]
                out.row_counts[end] = eligible_count - copy + 1 if copy == max_copies else 1
                member, end = member + 1, end + unsigned(1)
        out.offsets[query + unsigned(1)] = end
