"""A short run of the search for the worst error under each bound."""

import runpy
from pathlib import Path


def test_no_error_exceeds_its_bound():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "bound_shares.py"))
    ratios = script["find_worst_error_ratios"](100)
    assert ratios and all(0 < ratio <= 1 for ratio in ratios.values()), ratios
