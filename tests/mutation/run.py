"""Mutation testing: `python tests/mutation/run.py [MODULE ...] [--sample N]`. Needs mutmut 3 and `fork`.

mutmut makes the mutants. Each is imported in place of its module by a forked child, which runs that
module's ordinary tests without the compiler. It prints a row for each module, and then the survivors.
"""

import argparse
import os
import random
import resource
import signal
import sys
import time
from importlib.machinery import SourceFileLoader
from pathlib import Path

import hypothesis
import pytest
from mutants import iter_mutants

ROOT = Path(__file__).resolve().parents[2]
ENCLOSURE_TEST_PREFIX = "search/test_enclosures.py::test_floats_enclose_the_exact_interval_"
SEARCH_TESTS = [
    "search/test_neighbours.py::test_search_equals_the_reference_over_the_float_range",
    "search/test_neighbours.py::test_the_tie_boundary_equals_the_reference",
    "search/test_neighbours.py::test_k_may_be_the_row_count_and_the_radius_may_be_infinite",
]
INTERVAL_TESTS = [
    ENCLOSURE_TEST_PREFIX + "and_the_reference_margin",
    ENCLOSURE_TEST_PREFIX + "over_the_float_range",
    *SEARCH_TESTS,
]
VOTE_TEST_PREFIX = "models/test_votes.py::test_the_predicted_"
CLASS_TESTS = [VOTE_TEST_PREFIX + "class_equals_the_reference"]
EXACT_TESTS = [
    "search/test_neighbours.py::test_an_ambiguous_comparison_falls_back_to_exact_arithmetic",
    *SEARCH_TESTS,
]
# The mathematical modules, each with those of its tests that are fast without the compiler.
TESTS = {
    "_exact.rounding": ["scaling/test_columns.py", "proofs/test_small_formats.py"],
    "_metrics.minkowski": INTERVAL_TESTS,
    "_metrics.intervals": INTERVAL_TESTS,
    "_ranking.selection": SEARCH_TESTS,
    "_ranking.exact_ranks": EXACT_TESTS,
    "_search.exact_fallback": EXACT_TESTS,
    "_search.far_queries": ["search/test_neighbours.py::test_far_queries_equal_the_reference"],
    "_ranking.voters": CLASS_TESTS,
    "_ranking.class_scores": CLASS_TESTS,
    "_ranking.class_selection": CLASS_TESTS,
    "_ranking.medians": ["models/test_imputed_types.py"],
    "_ranking.weight_function": ["estimators/test_weight_functions.py"],
    "_ranking.means": [
        VOTE_TEST_PREFIX + "value_is_the_mean_of_the_voters",
        "models/test_votes.py::test_a_mean_is_correctly_rounded",
    ],
}


class NoShrinkingPlugin:
    """A pytest plugin. Any failure kills a mutant, so shrinking it would only cost time."""

    def pytest_collection(self):
        phases = hypothesis.Phase.explicit, hypothesis.Phase.generate
        hypothesis.settings.register_profile("mutation", hypothesis.settings(), phases=phases)
        hypothesis.settings.load_profile("mutation")


def run_tests(module, source, timeout_seconds):
    """Run the tests of `module` with `source` as its code. Return "survived", "timed out" or "failed"."""
    if child_pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
        return {0: "survived", -signal.SIGPROF: "timed out"}.get(status, "failed")
    try:
        resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
        signal.setitimer(signal.ITIMER_PROF, timeout_seconds)
        get_original_code, code = SourceFileLoader.get_code, compile(source, get_module_path(module), "exec")
        SourceFileLoader.get_code = lambda loader, name: (
            code if name == f"unitfree.{module}" else get_original_code(loader, name)
        )
        for stream in sys.stdout, sys.stderr:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        tests = [f"tests/{test}" for test in TESTS[module]]
        os._exit(pytest.main(["-x", "--tb=no", "-p", "no:cacheprovider", *tests], [NoShrinkingPlugin()]))
    finally:
        os._exit(1)


def get_module_path(module):
    return ROOT.joinpath("src", "unitfree", *module.split(".")).with_suffix(".py")


def find_survivors(module, sample_size):
    """Print the table row of `module`, and return the labels of its surviving mutants."""
    source, start = get_module_path(module).read_text("utf-8"), time.perf_counter()
    # A harness that failed by itself would kill every mutant.
    assert run_tests(module, source, 600) == "survived", f"the tests of {module} fail on its own source"
    timeout_seconds = 3 * (time.perf_counter() - start)
    mutants = list(iter_mutants(source))
    sampled = random.Random(0).sample(mutants, min(sample_size or len(mutants), len(mutants)))
    outcomes = [run_tests(module, mutant.source, timeout_seconds) for mutant in sampled]
    killed_count = len(sampled) - outcomes.count("survived")
    print(f"| `{module}` | {len(mutants)} | {len(sampled)} | {killed_count} |", flush=True)
    return [
        f"{module}.{mutant.label}"
        for mutant, outcome in zip(sampled, outcomes, strict=True)
        if outcome == "survived"
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"any of {', '.join(TESTS)}")
    parser.add_argument("--sample", type=int, help="the number of mutants to sample from each module")
    arguments = parser.parse_args()
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    sys.path.insert(0, str(ROOT / "src"))
    os.chdir(ROOT)  # mutmut looks for the project here
    print("| module | mutants | sampled | killed |", flush=True)
    survivors = [
        label for module in arguments.modules or TESTS for label in find_survivors(module, arguments.sample)
    ]
    print(*survivors, sep="\n")


if __name__ == "__main__":
    main()
