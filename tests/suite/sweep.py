"""Check on several seeds that there is no false positive and that every fault is detected.

PYTHONPATH=tests python -m suite.sweep [SEEDS]
"""

import sys
from collections import Counter

from suite import faulty, faulty_at_scale
from suite.sound import make_implementations

from unitfree.testing import check


def main(seed_count):
    catalogue = faulty.CATALOGUE | faulty_at_scale.CATALOGUE
    false_positives, misses = [], Counter()
    for seed in range(seed_count):
        # Each seed takes the next implementation, and ddof alternates every four seeds.
        ddof = seed // 4 % 2
        name, functions = list(make_implementations(ddof).items())[seed % 4]
        for precision in ("float64", "float32"):
            report = check(*functions, ddof, seed=seed, precision=precision)
            false_positives += [(name, precision, failure.name, seed) for failure in report.failures]
        for name, fault in catalogue.items():
            misses.update((name, missed) for missed in fault.list_misses(seed))
        print(f"seed {seed}: false positives {false_positives}, misses {dict(misses)}", flush=True)
    print(f"{len(false_positives)} false positives; {misses.total()} misses among {len(catalogue)} faults")
    return bool(false_positives or misses)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 4))
