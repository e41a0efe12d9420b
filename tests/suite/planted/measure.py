"""Measure the suite's detection rate on independently written faults, and report any false positive.

PYTHONPATH=tests python -m suite.planted.measure [SEEDS]
"""

import sys
from itertools import product

import numpy as np
from suite.planted import faults, second_faults

from unitfree.testing._suite.implementation import ImplementationUnderTest
from unitfree.testing._suite.properties import list_properties
from unitfree.testing._suite.runner import run_property


def find_first_failure(level, reduce, nearest, seed):
    """Run the properties like `check`, but without shrinking, and stop at the first failure."""
    implementation = ImplementationUnderTest(reduce, nearest, level=level)
    with np.errstate(all="ignore"):
        return next(
            filter(
                None,
                (
                    run_property(prop, implementation, seed, shrink=False)
                    for prop in list_properties(implementation)
                ),
            ),
            None,
        )


def main(seed_count):
    for seed, module in product(range(seed_count), (faults, second_faults)):
        missed = [name for name, fault in module.FAULTS.items() if find_first_failure(*fault, seed) is None]
        count = len(module.FAULTS)
        print(
            f"{module.__name__}, seed {seed}: {count - len(missed)} of {count} detected; missed {missed}",
            flush=True,
        )
        for name, sound in module.SOUND.items():
            print(f"  {name}: {find_first_failure(*sound, seed) or 'no false positive'}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
