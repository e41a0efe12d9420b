"""Fit plus search in many columns, against flat scans."""

from . import peers
from .data import make_synthetic, sample_patches
from .timing import compare_with_peers, print_header

ROW_COUNT, QUERY_COUNT = 100_003, 5_003
CASES = [
    ("Gaussian", 16),
    ("Gaussian", 64),
    ("Gaussian", 256),
    ("Gaussian", 768),
    ("clustered", 17),
    ("clustered", 67),
    ("clustered", 261),
    ("heavy-tailed", 15),
    ("heavy-tailed", 61),
    ("heavy-tailed", 251),
    ("rank 8", 128),
]


def run_section() -> None:
    print_header()
    for distribution, column_count in CASES:
        train, queries = make_synthetic(distribution, ROW_COUNT, column_count, QUERY_COUNT)
        compare_with_peers(
            f"{distribution}, {column_count} columns",
            peers.make_unitfree_search(train, queries),
            peers.make_flat_searches(train, queries),
        )
    train, queries = sample_patches(ROW_COUNT, QUERY_COUNT)
    compare_with_peers(
        "photograph patches, 256 columns",
        peers.make_unitfree_search(train, queries),
        peers.make_flat_searches(train, queries),
    )
