"""Fit plus search in few columns, against k-d trees."""

import math
import time

from . import peers
from .data import Array, load_real, make_synthetic
from .timing import Call, compare_with_peers, print_header, time_call

MAX_SAMPLE_CELLS, MAX_PEER_COUNT, MAX_SLOWDOWN = 250_000, 3, 1.5
CASES = [
    ("Gaussian", 10_007, 2, 1_003),
    ("Gaussian", 10_007, 3, 5_003),
    ("Gaussian", 10_007, 2, 50_021),
    ("Gaussian", 20_000, 2, 100_000),
    ("clustered", 10_007, 12, 1_003),
    ("Gaussian", 103_001, 2, 51_001),
    ("Gaussian", 103_001, 3, 5_003),
    ("clustered", 103_001, 5, 20_011),
    ("heavy-tailed", 103_001, 7, 5_003),
    ("Gaussian", 103_001, 12, 5_003),
    ("Gaussian", 1_000_003, 2, 100_003),
    ("heavy-tailed", 1_000_003, 4, 100_003),
    ("Gaussian", 1_000_003, 8, 10_007),
    ("clustered", 1_000_003, 11, 10_007),
]


def select_fastest_peers(train: Array, queries: Array) -> dict[str, Call]:
    """Return the peers that come close to the fastest on a sample, because timing them all takes minutes."""
    step = math.ceil(train.size / MAX_SAMPLE_CELLS)
    sampled = peers.make_tree_searches(train[::step].copy(), queries[::step].copy())
    times = {}
    for name, search in sampled.items():
        time.sleep(0.05)  # The previous library's threads busy-wait before they sleep.
        times[name] = min(time_call(search) for _ in range(2))
    names = sorted(times, key=times.__getitem__)[:MAX_PEER_COUNT]
    searches = peers.make_tree_searches(train, queries)
    return {name: searches[name] for name in names if times[name] <= MAX_SLOWDOWN * times[names[0]]}


def run_section() -> None:
    print_header()
    tables = ((distribution, *make_synthetic(distribution, *size)) for distribution, *size in CASES)
    for name, train, queries in (
        *tables,
        *((n, *load_real(n)[:2]) for n in ("diamonds, 3 columns", "diamonds", "flights")),
    ):
        workload = f"{name}, {len(train):,} × {train.shape[1]}, {len(queries):,} queries"
        compare_with_peers(
            workload, peers.make_unitfree_search(train, queries), select_fastest_peers(train, queries)
        )
