"""The reports of `check`, and its handling of malformed results and invalid arguments."""

import subprocess
import sys
from ast import literal_eval
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from suite import faulty_at_scale
from suite.faulty import CATALOGUE, SOUND_REDUCE
from suite.sound import SMALL_LIMITS, make_nearest

from unitfree.testing import Broken, Failure, as_pytest, check, oracle, replay
from unitfree.testing._suite.implementation import ImplementationUnderTest
from unitfree.testing._suite.properties import get_property
from unitfree.testing._suite.runner import run_property

SMALL_CASE = {"train": [[0.0], [1.0]], "queries": [[2.0]]}


def find_failure(implementation, name):
    return run_property(get_property(name, implementation), implementation)


def test_failure_is_minimal_deterministic_and_reproduced_by_its_snippet():
    implementation = CATALOGUE["wrong_ddof"].implementation
    failure = find_failure(implementation, "values")
    assert np.shape(literal_eval(failure.input.removeprefix("train=").partition(", queries")[0])) == (2, 1)
    assert "ddof" in failure.cause
    assert failure == find_failure(implementation, "values")
    with pytest.raises(AssertionError) as raised:
        exec(failure.snippet, {"reduce": implementation.reduce, "nearest": implementation.nearest})
    assert str(raised.value) == f"expected {failure.expected}, got {failure.actual}"
    exec(failure.snippet, {"reduce": SOUND_REDUCE, "nearest": None})


def test_large_failing_case_is_shrunk():
    failure = find_failure(
        faulty_at_scale.CATALOGUE["tree_with_another_metric"].implementation, "neighbours_many_rows"
    )
    case = eval(f"dict({failure.input})")
    assert (np.shape(case["train"]), len(case["queries"])) == ((41, 2), 1)


def test_size_dependent_failure_is_trimmed_to_its_threshold_and_replayed():
    implementation = faulty_at_scale.CATALOGUE["constant_in_first_rows"].implementation
    failure = find_failure(implementation, "many_rows")
    assert len(failure.input) < 100 and "1025 × 1 rows" in failure.cause
    with pytest.raises(AssertionError, match="refused"):
        exec(failure.snippet, {"reduce": implementation.reduce})
    exec(failure.snippet, {"reduce": SOUND_REDUCE})


@pytest.mark.parametrize(
    ("fault", "name", "expected_text"),
    [
        ("multiplies_by_reciprocal", "constant_threshold", "multiplied by 1/σ"),
        ("rounded_sums", "values", "not correctly rounded"),
        ("constant_gets_sigma_one", "constant_column", "constant column is kept"),
        ("constant_gets_sigma_one", "neighbours_constant_column", "constant column is kept"),
        ("farthest_first", "neighbours_many_rows", "wrong order"),
        ("ties_to_last_row", "neighbours_hard_cases", "Only a tie"),
    ],
)
def test_cause_is_inferred_from_the_mismatch(fault, name, expected_text):
    implementation = CATALOGUE[fault].implementation
    if fault == "multiplies_by_reciprocal":  # Use the correct constant test, so that it is not the cause.
        implementation = replace(
            implementation,
            reduce=lambda x, faulty_reduce=implementation.reduce: (
                faulty_reduce if oracle.find_varying_columns(x).all() else oracle.reduce
            )(x),
        )
    assert expected_text in find_failure(implementation, name).cause


@pytest.mark.parametrize(
    "limits", [{"rows": 20, "columns": 4, "queries": 16, "k": 1, "work": 1000}, SMALL_LIMITS]
)
def test_limits_are_respected_and_disable_no_property(limits):
    calls, sizes = Counter(), []

    def reduce(train):
        calls[current[0]] += 1
        transform = SOUND_REDUCE(train)
        return lambda p: sizes.append((*train.shape, len(p), 0, max(train.size, p.size))) or transform(p)

    def nearest(train, queries, k):
        calls[current[0]] += 1
        sizes.append((*train.shape, len(queries), k, train.size * len(queries)))
        return make_nearest(SOUND_REDUCE)(train, queries, k)

    current = [None]
    report = check(reduce, nearest, limits=limits, progress=lambda name, *_: current.__setitem__(0, name))
    assert report.ok and set(calls) == set(report.passed)
    max_sizes = dict(zip(("rows", "columns", "queries", "k", "work"), np.max(sizes, axis=0), strict=True))
    assert all(limit / 2 < max_sizes[name] <= limit for name, limit in limits.items())


def test_progress_precedes_each_property():
    calls = []
    report = check(SOUND_REDUCE, limits={"work": 1000}, progress=lambda *call: calls.append(call))
    assert calls == [(name, index, len(report.passed)) for index, name in enumerate(report.passed)]
    assert not any("neighbours" in name for name in report.passed)
    assert report
    assert str(report) == f"level invariant, seed 0, work up to 1000: {len(calls)} passed, 0 failed"


@pytest.mark.parametrize(
    "base_reduce",
    [SOUND_REDUCE, CATALOGUE["wrong_ddof"].implementation.reduce],
    ids=["generating", "shrinking"],
)
def test_broken_aborts_the_run_without_another_call(base_reduce):
    inputs = []

    def reduce(train):
        inputs.append(train.tolist())
        if len(inputs) >= 3:
            raise Broken("it hangs")
        return base_reduce(train)

    report = check(reduce)
    (failure,) = report.failures
    assert (len(inputs), failure.name, failure.actual) == (3, "values", "it hangs")
    assert failure.input.startswith(f"train={inputs[-1]}")
    assert not report
    assert str(report).endswith(f"0 passed, 1 failed, {len(report.not_run)} not run")


def test_non_reproducible_failure_is_reported():
    reduce_functions = iter([CATALOGUE["wrong_ddof"].implementation.reduce] * 2)
    assert (
        find_failure(
            ImplementationUnderTest(lambda train: next(reduce_functions, SOUND_REDUCE)(train)), "values"
        ).name
        == "values"
    )


@pytest.mark.parametrize(
    "result", [None, [1.0], [["1"]], [[1j]], [[1.0], [1.0, 2.0]], [[]], [[3.0, 3.0]], [[np.nan]]], ids=repr
)
def test_malformed_transform_output_fails(result):
    with pytest.raises(AssertionError, match="expected"):
        replay("values", lambda train: lambda points: result, **SMALL_CASE)


@pytest.mark.parametrize("result", [[1, 0], [[1.0, 0.0]], [[1, 1]], [[-1, 0]], [[1]], [[]]], ids=repr)
def test_malformed_neighbour_indices_fail(result):
    with pytest.raises(AssertionError, match=r"array of integers|distinct row indices"):
        replay("neighbours", SOUND_REDUCE, lambda *args: result, k=2, **SMALL_CASE)


def test_untrusted_text_is_escaped_and_truncated():
    text = str(Failure("values", "", "", "\x1b[2J\nFAILED other" + "x" * 10_000, "", ""))
    assert r"\x1b[2J\nFAILED other" in text
    assert len(text) < 1000


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: check(None), TypeError, "reduce must be a function .*, got None"),
        (lambda: check(SOUND_REDUCE, 1), TypeError, "nearest must be a function .*, got 1"),
        (lambda: check(SOUND_REDUCE, ddof=2), ValueError, "ddof must be 0 .* or 1 .*, got 2"),
        (lambda: check(SOUND_REDUCE, level="strict"), ValueError, "level must be .*, got 'strict'"),
        (lambda: check(SOUND_REDUCE, progress=True), TypeError, "progress must be a function .*, got True"),
        (lambda: check(SOUND_REDUCE, precision="half"), ValueError, "precision must be .*, got 'half'"),
        (
            lambda: check(SOUND_REDUCE, level="exact", precision="float32"),
            ValueError,
            "Pass level='invariant'",
        ),
        (lambda: check(SOUND_REDUCE, limits=100), TypeError, "limits must be a mapping .*, got 100"),
        (
            lambda: check(SOUND_REDUCE, limits={"height": 100}),
            ValueError,
            "limits keys must .*, got 'height'",
        ),
        (lambda: check(SOUND_REDUCE, limits={"rows": 1}), ValueError, "an integer >= 20, got 1"),
        (
            lambda: as_pytest(SOUND_REDUCE, expected_failures={"valeus": ""}),
            ValueError,
            "name must .*, got 'valeus'",
        ),
        (lambda: as_pytest(SOUND_REDUCE, expected_failures=["values"]), TypeError, "property name: reason"),
    ],
)
def test_invalid_argument_raises(call, error, message):
    with pytest.raises(error, match=message):
        call()


def run_python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_expected_failures_are_strict(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "from unitfree.testing import as_pytest\n"
        "known = {'shift': 'not centred', 'sign_flip': 'unexpectedly passes'}\n"
        "test_raw = as_pytest(lambda train: lambda points: points, expected_failures=known)\n"
    )
    output = run_python("-m", "pytest", "-q", "-k", "shift or sign_flip or unit_change", cwd=tmp_path).stdout
    assert "2 failed" in output and "1 xfailed" in output
    assert "replay('unit_change'" in output


def test_only_the_strategies_need_hypothesis_and_nothing_needs_numba():
    blocked = "import sys; sys.modules.update(hypothesis=None, numba=None, pytest=None, sklearn=None); "
    result = run_python(
        "-c",
        blocked
        + "from unitfree.testing import audit, check; print('ready'); import unitfree.testing.strategies",
    )
    assert result.stdout == "ready\n"
    assert 'pip install ".[testing]"' in result.stderr


def test_inputs_depend_only_on_the_seed_and_no_file_is_written(tmp_path):
    (tmp_path / "literals.py").write_text("NUMBERS = [2, 3, 5, 7, 1.5, 123, 4.25]")
    script = (
        "import hashlib; from unitfree.testing import check, oracle; seen = hashlib.md5()\n"
        "reduce = lambda train: seen.update(train.tobytes()) or oracle.reduce(train)\n"
        f"assert check(reduce, seed=SEED, limits={SMALL_LIMITS}); print(seen.hexdigest())"
    )
    first, second, other = (
        run_python("-B", "-c", prefix + script, cwd=tmp_path).stdout
        for prefix in ("SEED = 1; ", "SEED = 1; import literals; ", "SEED = 2; ")
    )
    assert first == second != other and len(first) == len(other)
    assert [path.name for path in tmp_path.iterdir()] == ["literals.py"]
