"""Sorting, selection and a min-heap. numba's versions allocate, branch heavily, and compile slowly."""

import numpy as np

from .decorators import Array, Out, inline, mark_jit_function
from .simd import (
    LANES,
    Vector,
    count_bits,
    load,
    mask_first_lanes,
    maximum,
    minimum,
    pack_mask,
    reduce_max,
    reduce_min,
    select,
    splat,
    store,
    unsigned,
)


@inline
def _count_smaller(values: Array, offset: int, count: int, vector: Vector) -> Vector:
    """Return, for each lane of `vector`, how many of the `count` values from `offset` on are smaller."""
    even = odd = splat(0.0)
    for i in range(unsigned(offset), unsigned(offset + count - 1), unsigned(2)):
        even = select(np.float64(values.flat[i]) < vector, even + 1.0, even)
        odd = select(np.float64(values.flat[i + unsigned(1)]) < vector, odd + 1.0, odd)
    last = np.float64(values.flat[unsigned(offset + count - 1)]) if count & 1 else np.inf
    return select(last < vector, even + 1.0, even) + odd


@inline
def select_kth_smallest(values: Array, offset: int, count: int, k: int) -> float:
    """Return the k-th smallest of `count` values in O(count²). One vector of padding must follow them."""
    kth_value = splat(-np.inf)
    for i in range(0, count, LANES):
        vector = select(mask_first_lanes(count - i), load(values, offset + i), kth_value)
        ranks = _count_smaller(values, offset, count, vector)
        kth_value = select(ranks < k, maximum(kth_value, vector), kth_value)
    return float(reduce_max(kth_value))


@mark_jit_function
def bound_kth_smallest(values: Out, offset: int, count: int, k: int) -> float:
    """Return a tight upper bound on the k-th smallest of the `count` values from `offset` on, by bisection.

    Ties aside, at most k + k // 16 values are within the bound. It is infinite if fewer than `k` values are
    finite. One vector of padding must follow the values, and is overwritten.
    """
    store(values, offset + count, splat(np.inf))
    low, high, covered_count = splat(np.inf), splat(-np.inf), 0
    for i in range(offset, offset + count, LANES):
        vector = load(values, i)
        low, high = minimum(low, vector), maximum(high, select(vector < np.inf, vector, high))
        covered_count += count_bits(pack_mask(vector < np.inf))
    if covered_count < k:
        return np.inf
    lower_bound, upper_bound = reduce_min(low), reduce_max(high)
    while lower_bound < upper_bound and covered_count > k + k // 16:
        pivot = lower_bound + (upper_bound - lower_bound) * 0.4
        max_below, min_above, pivot_rank = splat(-np.inf), splat(np.inf), 0
        for i in range(offset, offset + count, LANES):
            vector = load(values, i)
            is_within = vector <= pivot
            pivot_rank += count_bits(pack_mask(is_within))
            max_below = select(is_within, maximum(max_below, vector), max_below)
            min_above = select(is_within, min_above, minimum(min_above, vector))
        if pivot_rank >= k:
            upper_bound, covered_count = reduce_max(max_below), pivot_rank
        else:
            lower_bound = reduce_min(min_above)
    return float(upper_bound)


@mark_jit_function
def sort_by_key(keys: Out, items: Out, count: int) -> None:
    """Shell-sort the first `count` of `keys` and `items` by key. Below 16 entries this is insertion sort."""
    gap = count
    while gap > 1:
        gap = 1 if gap < 16 else (gap * 5 - 1) // 16 | 1
        for i in range(gap, count):
            key, item, j = keys[i], items[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j], items[j] = keys[j - gap], items[j - gap]
                j -= gap
            keys[j], items[j] = key, item


@inline
def push_heap(keys: Out, items: Out, size: int, key: float, item: int) -> int:
    """Insert (`key`, `item`) into the min-heap of `size` entries, and return its new size."""
    node = size
    while node and keys[(node - 1) >> 1] > key:
        keys[node], items[node] = keys[(node - 1) >> 1], items[(node - 1) >> 1]
        node = (node - 1) >> 1
    keys[node], items[node] = key, item
    return size + 1


@inline
def pop_heap(keys: Out, items: Out, size: int) -> int:
    """Remove the first entry of the min-heap of `size` entries, and return its new size."""
    size -= 1
    node, child = 0, 1
    while child < size:
        child += child + 1 < size and keys[child + 1] < keys[child]
        if keys[size] <= keys[child]:
            break
        keys[node], items[node] = keys[child], items[child]
        node, child = child, 2 * child + 1
    keys[node], items[node] = keys[size], items[size]
    return size
