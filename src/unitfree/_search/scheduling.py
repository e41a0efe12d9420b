"""The order, the chunks and the threads in which queries are searched. None of them changes a result."""

import numpy as np

from .._index.build import SearchIndex
from .._index.candidate_generation import QUERY_BLOCK_SIZE
from .._index.start_nodes import argsort_start_nodes, find_start_nodes
from .._jit import Array
from .._jit.simd import LANES
from .._runtime.threads import choose_thread_count, map_in_threads, split_range
from .queries import QuerySet

_MAX_CHUNK_CANDIDATES = 2**20  # bounds a chunk's memory
_MAX_CACHED_NEIGHBOURS = 2**15  # their intervals stay in the processor's cache
_MIN_CHUNK_NANOSECONDS = 2_000_000  # ten times a chunk's Python overhead, which threads cannot share
_MAX_SCANNED_VALUES, _MAX_MEASURED_VALUES = 2**35, 2**28  # each bounds a chunk's duration, for Ctrl-C
_CHUNKS_PER_THREAD = 16  # after this many, the pending queries of those chunks are resolved


def needs_start_nodes(index: SearchIndex, query_count: int) -> bool:
    """Return whether locating the queries in the tree pays. If not, they all start at the root."""
    return query_count >= LANES and index.tree_depth > 0


def sort_queries(index: SearchIndex, queries: QuerySet, k: int) -> tuple[Array, Array]:
    """Return the query indices in tree order, so that adjacent ones share leaves, and their start nodes."""
    query_count = len(queries)
    if not needs_start_nodes(index, query_count):
        return np.arange(query_count), np.zeros(query_count, np.int64)
    start_nodes, k = np.empty(query_count, np.int64), index.estimate_neighbour_count(k)

    def locate_chunk(bounds: tuple[int, int]) -> None:
        chunk = slice(*bounds)
        find_start_nodes(
            index.compute_tree_coordinates(queries.get_values(chunk), queries.get_ranges(chunk)),
            index.tree,
            k,
            start_nodes[chunk],
        )

    thread_count = choose_thread_count(25 * query_count)
    chunk_size = max(1, min(2**17 // index.points.shape[1], -(-query_count // thread_count)))
    map_in_threads(locate_chunk, split_range(query_count, chunk_size), thread_count)
    order = argsort_start_nodes(start_nodes, index.tree)
    return order, start_nodes.take(order)


def schedule_chunks(
    index: SearchIndex, query_count: int, k: int, capacity: int
) -> tuple[int, list[list[slice]]]:
    """Return the thread count, and the chunks of `query_count` queries in groups that run in parallel."""
    point_count, column_count = index.points.shape
    kept_count = min(index.estimate_neighbour_count(k), capacity)
    scanned_values = min(point_count, 32 << min(column_count, 31)) * (column_count + 8)
    nanoseconds = query_count * (100 + 20 * kept_count + scanned_values / 200)
    thread_count = choose_thread_count(nanoseconds)
    max_size = min(
        _MAX_CHUNK_CANDIDATES // capacity,
        max(_MAX_CACHED_NEIGHBOURS // kept_count, QUERY_BLOCK_SIZE),
        _MAX_SCANNED_VALUES // index.points.size,
        _MAX_MEASURED_VALUES // (capacity * column_count),
    )
    # More chunks than threads balance the load, but each should fill a few batches and outlast its set-up.
    useful_count = min(query_count // (4 * QUERY_BLOCK_SIZE), int(nanoseconds) // _MIN_CHUNK_NANOSECONDS)
    chunk_count = thread_count * min(8, 1 + useful_count // thread_count) if thread_count > 1 else 1
    chunk_size = max(1, min(max_size, -(-query_count // chunk_count)))
    chunks = [slice(*bounds) for bounds in split_range(query_count, chunk_size)]
    groups = split_range(len(chunks), _CHUNKS_PER_THREAD * thread_count)
    return thread_count, [chunks[start:stop] for start, stop in groups]
