"""Helpers for the CSR layout, in which segment i has the entries from `offsets[i]` to `offsets[i + 1]`."""

from collections.abc import Sequence

import numpy as np

from .._jit import Array


def compute_lengths(offsets: Array) -> Array:
    return offsets[1:] - offsets[:-1]


def compute_offsets(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def compute_entry_queries(offsets: Array) -> Array:
    """Return the segment (usually the query) of each entry."""
    return np.arange(len(offsets) - 1).repeat(compute_lengths(offsets))


def sum_segments(offsets: Array, integers: Array) -> Array:
    """Return the sum of `integers` over each segment."""
    return compute_lengths(compute_offsets(integers)[offsets])


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `range(starts[i], starts[i] + lengths[i])` for all i."""
    stops = lengths.cumsum()
    return np.asarray(np.arange(stops[-1] if len(stops) else 0) + (starts - stops + lengths).repeat(lengths))


def select_segments(offsets: Array, segments: Array) -> tuple[Array, Array]:
    """Return the offsets of `segments` alone, and the indices of their entries."""
    lengths = offsets[segments + 1] - offsets[segments]
    return compute_offsets(lengths), concatenate_ranges(offsets[segments], lengths)


def filter_entries(offsets: Array, mask: Array) -> tuple[Array, Array]:
    """Return the offsets of all segments with only the entries in `mask`, and those entries' indices."""
    entries = np.flatnonzero(mask)
    return entries.searchsorted(offsets), entries


def concatenate_offsets(parts: Sequence[Array]) -> Array:
    """Return the offsets of the segments of all `parts`, one part after another."""
    return compute_offsets(np.concatenate([compute_lengths(part) for part in parts]))


def merge_segments(parts: Sequence[Array], segments: Array | None = None) -> tuple[Array, Array]:
    """Merge segment `segments[i, part]` of each of `parts` into segment i. By default that is its segment i.

    All parts have as many segments. Return the offsets, and the order of the concatenated entries.
    """
    segment_count = len(parts[0]) - 1
    segments = np.arange(segment_count)[:, None] if segments is None else segments
    joined_segments = (segments + segment_count * np.arange(len(parts))).ravel()
    offsets, entries = select_segments(concatenate_offsets(parts), joined_segments)
    return offsets[:: len(parts)].copy(), entries


def split_segments(offsets: Array, *fields: Array) -> list[tuple[Array, ...]]:
    """Return each of `fields` as a tuple of views, one for each segment."""
    bounds = offsets.tolist()
    slices = list(map(slice, bounds[:-1], bounds[1:], strict=True))
    return [tuple(map(field.__getitem__, slices)) for field in fields]
