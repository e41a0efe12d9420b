"""Run the properties on an implementation."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .._data.source import SeededSource
from ..errors import Broken, LimitExceededError, MismatchError
from .cases import Case, Property, build_problem
from .implementation import ImplementationUnderTest, NearestFunction, ReduceFunction
from .limits import Limits
from .properties import get_property, list_properties
from .report import Failure, Report
from .shrinking import shrink_case

_BROKEN_CAUSE = "The implementation stopped responding, so the input is not shrunk and the run is aborted."


def check(
    reduce: ReduceFunction,
    nearest: NearestFunction | None = None,
    ddof: int = 0,
    level: str = "invariant",
    *,
    seed: int = 0,
    precision: str = "float64",
    limits: Mapping[str, int] | None = None,
    progress: Callable[[str, int, int], object] | None = None,
) -> Report:
    """Test an implementation of standardisation and neighbour search against every property of `level`.

    `reduce` and `nearest` refuse an input by raising `ValueError`. `Broken` aborts the run, and any
    other exception is reported as a failure.

    Parameters
    ----------
    reduce : callable
        `reduce(train)` fits on a 2-D array, and returns a function that standardises a 2-D array of points.
    nearest : callable, optional
        `nearest(train, queries, k)` standardises the raw data itself, and returns k zero-based row
        indices for each query, nearest first. If None, only `reduce` is tested.
    ddof : {0, 1}, default 0
        The implementation's variance has the divisor n − `ddof`.
    level : {"invariant", "exact"}, default "invariant"
        "invariant" accepts results within the proved error bounds, and any order of ties. "exact"
        requires the reference's bits and the neighbour rule, over the whole finite range.
    seed : int, default 0
        The seed of the generated inputs.
    precision : {"float64", "float32"}, default "float64"
        The dtype of the input arrays, and the arithmetic that the error bounds assume.
    limits : mapping of str to int, optional
        The maximum "rows", "columns", "queries", "k" or "work" (rows × queries × columns) of one call.
    progress : callable, optional
        `progress(name, done, total)` is called before each property.

    Returns
    -------
    Report
        The properties that passed, and a shrunk counter-example for each one that failed.

    Raises
    ------
    TypeError
        If `reduce`, `nearest` or `progress` is not callable, or `limits` is not a mapping.
    ValueError
        If `ddof`, `level`, `precision` or an entry of `limits` is invalid, or if `level="exact"` is
        combined with `precision="float32"`.
    """
    size_limits = Limits.from_mapping(limits)
    implementation = ImplementationUnderTest(reduce, nearest, ddof, level, precision, size_limits)
    if not (progress is None or callable(progress)):
        raise TypeError(f"progress must be a function of (name, done, total) or None, got {progress!r}.")
    properties = list_properties(implementation)
    passed, failures = [], []
    for index, prop in enumerate(properties):
        if progress is not None:
            progress(prop.name, index, len(properties))
        failure = run_property(prop, implementation, seed)
        if failure is None:
            passed.append(prop.name)
            continue
        failures.append(failure)
        if failure.cause == _BROKEN_CAUSE:
            break
    not_run = tuple(prop.name for prop in properties[index + 1 :])
    limit_items = tuple(size_limits.to_dict().items())
    return Report(level, seed, tuple(passed), tuple(failures), not_run, precision, limit_items)


def replay(
    name: str,
    reduce: ReduceFunction,
    nearest: NearestFunction | None = None,
    ddof: int = 0,
    level: str = "invariant",
    *,
    precision: str = "float64",
    limits: Mapping[str, int] | None = None,
    **case: Any,
) -> None:
    """Test one property on one input. The `snippet` of a `Failure` calls this function.

    Parameters
    ----------
    name : str
        The name of the property.
    reduce, nearest, ddof, level, precision, limits
        As in `check`.
    **case
        The input, as the failure shows it: `train` and `queries`, or `shape` and optionally `part`.
        Some properties also take `k`, `factors`, `shifts`, `column_order`, `row_order`, `memory_order`
        or `call_count`.

    Returns
    -------
    None
        The property holds on this input.

    Raises
    ------
    AssertionError
        If the property does not hold.
    TypeError, ValueError
        As in `check`. `ValueError` is also raised if no property `name` applies to these arguments.
    Broken
        If the implementation raises it.
    """
    size_limits = Limits.from_mapping(limits)
    implementation = ImplementationUnderTest(reduce, nearest, ddof, level, precision, size_limits)
    get_property(name, implementation).verify_case(implementation, case)


def run_property(
    prop: Property, implementation: ImplementationUnderTest, seed: int = 0, *, shrink: bool = True
) -> Failure | None:
    """Return the first failure of `prop` on the cases of `seed`, or None if every case passes."""
    source = SeededSource(f"{seed} {prop.name}")
    for generate_cases in prop.generators:
        for case in generate_cases(source, implementation):
            if "k" in case:
                case["k"] = min(case["k"], implementation.limits.k)
            failure = _run_case(prop, implementation, case)
            if failure is not None:
                should_shrink = shrink and failure.cause != _BROKEN_CAUSE
                return _shrink_failure(prop, implementation, case, failure) if should_shrink else failure
    return None


def _run_case(prop: Property, implementation: ImplementationUnderTest, case: Case) -> Failure | None:
    try:
        prop.verify_case(implementation, case)
    except MismatchError as mismatch:
        return _build_failure(prop, implementation, case, mismatch)
    except Broken as error:
        no_result = MismatchError("a result", str(error), _BROKEN_CAUSE)
        return _build_failure(prop, implementation, case, no_result)
    except LimitExceededError:
        pass
    return None


def _build_failure(
    prop: Property, implementation: ImplementationUnderTest, case: Case, mismatch: MismatchError
) -> Failure:
    case_text = ", ".join(f"{name}={value!r}" for name, value in case.items())
    arguments = [repr(prop.name), "reduce" if implementation.nearest is None else "reduce, nearest"]
    arguments += [f"ddof={implementation.ddof}", f"level={implementation.level!r}"]
    if implementation.precision != "float64":
        arguments.append(f"precision={implementation.precision!r}")
    if limits := implementation.limits.to_dict():
        arguments.append(f"limits={limits}")
    snippet = f"from unitfree.testing import replay\nreplay({', '.join(arguments)}, {case_text})"
    cause = mismatch.cause or prop.cause
    if "shape" in case and cause != _BROKEN_CAUSE:
        train, queries = build_problem(case, implementation.precision)
        sizes = f"{len(train)} × {train.shape[1]} rows and {len(queries)} × {train.shape[1]} queries"
        cause += f" The input has {sizes}. If smaller inputs pass, does this size select another code path?"
    return Failure(prop.name, case_text, mismatch.expected, mismatch.actual, cause, snippet)


def _shrink_failure(
    prop: Property, implementation: ImplementationUnderTest, case: Case, failure: Failure
) -> Failure:
    # A stateful implementation may not fail in the same way twice, so each failure is recorded when seen.
    history = [(case, failure)]

    def is_failing(candidate: Case) -> bool:
        candidate_failure = None
        with suppress(ValueError):  # No error bound holds on this candidate, so it is inconclusive.
            candidate_failure = _run_case(prop, implementation, candidate)
        if candidate_failure is not None:
            history.append((candidate, candidate_failure))
            if candidate_failure.cause == _BROKEN_CAUSE:
                raise Broken
        return candidate_failure is not None

    try:
        shrunk_case = shrink_case(case, implementation.precision, is_failing)
    except Broken:
        return history[-1][1]
    return next(recorded for candidate, recorded in history if candidate is shrunk_case)
