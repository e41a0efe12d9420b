"""Assertions about aliasing, memory layout and state between calls. Each raises `MismatchError`.

Those with an optional `k` check `nearest` if it is given, and otherwise `reduce`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._data.narrowing import round_to_precision
from ..errors import MismatchError
from ..oracle import FloatArray
from . import search_assertions, value_assertions
from .comparison import assert_same_shape, assert_same_values
from .implementation import ImplementationUnderTest, InputArray

_MAX_INTERLEAVED_ROWS = 200  # There are as many queries.
_MEMORY_ORDERS: frozendict[str, Callable[[InputArray], InputArray]] = frozendict(
    C=lambda array: array,
    F=np.asfortranarray,
    strided=lambda array: np.repeat(array[::-1], 2, axis=1)[::-1, ::2],
    sliced=lambda array: np.hstack([-array[:, :1], array])[:, 1:],  # Only the rows are not adjacent.
)


def _add_hooks(
    implementation: ImplementationUnderTest,
    input_hook: Callable[[str, InputArray], InputArray] = lambda _, array: array,
    output_hook: Callable[[ArrayLike], ArrayLike] = lambda output: output,
) -> ImplementationUnderTest:
    """Wrap `implementation` so that arguments pass through `input_hook` and results through `output_hook`."""

    def reduce(train: InputArray) -> Callable[[InputArray], ArrayLike]:
        transform = implementation.reduce(input_hook("train", train))
        return lambda points: output_hook(transform(input_hook("queries", points)))

    def nearest(train: InputArray, queries: InputArray, k: int) -> ArrayLike:
        assert implementation.nearest is not None
        train, queries = input_hook("train", train), input_hook("queries", queries)
        return output_hook(implementation.nearest(train, queries, k))

    return replace(implementation, reduce=reduce, nearest=nearest)


def _bind_train(
    implementation: ImplementationUnderTest, train: FloatArray, k: int | None
) -> Callable[[FloatArray], InputArray]:
    """Return the function of the queries: the fitted transform if `k` is None, and otherwise the search."""
    if k is None:
        return implementation.fit(train)
    return lambda queries: implementation.find_neighbours(train, queries, k)


def _assert_correct(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    k: int | None,
    context: str = "",
) -> None:
    """Compare with the reference. Pass `context`, the cause, only if the input has passed without it."""
    try:
        if k is None:
            value_assertions.assert_matches_reference(implementation, train, queries)
        else:
            search_assertions.assert_matches_reference(implementation, train, queries, k)
    except MismatchError as mismatch:
        if not context:
            raise
        raise MismatchError(f"{context}, {mismatch.expected}", mismatch.actual) from mismatch


@contextmanager
def _watch_inputs(
    implementation: ImplementationUnderTest, memory_order: str
) -> Iterator[ImplementationUnderTest]:
    """Pass arguments to `implementation` in `memory_order`, and assert on exit that they are unchanged."""
    inputs: list[tuple[str, InputArray, InputArray]] = []

    def record_input(name: str, array: InputArray) -> InputArray:
        array = _MEMORY_ORDERS[memory_order](array)
        inputs.append((name, array.copy(order="K"), array))
        return array

    yield _add_hooks(implementation, record_input)
    for name, *arrays in inputs:
        snapshot, array = (np.asarray(array, dtype=np.float64) for array in arrays)
        assert_same_values(f"after the call, {name}", snapshot, array)


def assert_input_unmodified(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int | None = None
) -> None:
    """Assert that `implementation` does not write to `train` or `queries`."""
    with _watch_inputs(implementation, "C") as watched:
        _bind_train(watched, train, k)(queries)


def assert_correct_and_unmodified(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    memory_order: str,
    k: int | None = None,
) -> None:
    """Assert correct results for arguments in `memory_order`, and that the calls do not write to them."""
    with _watch_inputs(implementation, memory_order) as watched:
        _assert_correct(watched, train, queries, k)


def assert_input_not_retained(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray
) -> None:
    """Assert that the caller may overwrite `train` as soon as the fit returns."""
    inputs: list[InputArray] = []

    def record_input(_: str, array: InputArray) -> InputArray:
        inputs.append(array)
        return array

    expected = implementation.fit(train)(queries)
    assert_same_shape(queries, expected)
    transform = _add_hooks(implementation, record_input).fit(train)
    inputs[0][:] = train[::-1] * -3
    tolerance = value_assertions.compute_tolerance(implementation, train, queries)
    actual = transform(queries)
    assert_same_values("after train was overwritten, standardised queries", expected, actual, tolerance)


def assert_fits_independent(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray
) -> None:
    """Assert that later fits do not change the transform that was fitted on `train`."""
    transform = implementation.fit(train)
    expected = transform(queries)
    # Twenty fits exhaust a small pool of buffers, and are cheap on a small table.
    for fit_index in range(20 if train.size < 20 else 1):
        implementation.fit(train * (-3 - fit_index))(queries)
    assert_same_values("after other fits, standardised queries", expected, transform(queries))


def assert_output_not_aliased(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int | None = None
) -> None:
    """Assert that a later call neither writes to an earlier result nor reads the caller's writes to it."""
    outputs: list[ArrayLike] = []

    def record_output(output: ArrayLike) -> ArrayLike:
        outputs.append(output)
        return output

    call = _bind_train(_add_hooks(implementation, output_hook=record_output), train, k)
    snapshot = call(queries).astype(np.float64)
    for other_queries in (np.resize(train[::-1], queries.shape), queries[-1:]):
        call(other_queries)
        first_output = np.array(outputs[0], dtype=np.float64)
        assert_same_values("after a later call, the first result", snapshot, first_output)
    call(queries)
    if isinstance(last_output := outputs[-1], np.ndarray) and last_output.flags.writeable:
        last_output[:] = 111
        if (call(queries) == 111).all() and (snapshot != 111).any():
            raise MismatchError("a new result", "the array that the caller had overwritten")


def _assert_correct_after_repeats(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    k: int | None,
    call_count: int,
) -> None:
    """Assert a correct result after `call_count` calls on `train`, when code may have built an index."""
    if k is None:  # Every later fit returns this one, so that the assertion tests the same transform.
        transform = implementation.fit(train)
        implementation = replace(implementation, reduce=lambda _: transform)
    call = _bind_train(implementation, train, k)
    for call_index in range(call_count):
        call(queries[[call_index % len(queries)]])
    _assert_correct(implementation, train, queries, k, f"after {call_count} calls")


def assert_calls_independent(
    implementation: ImplementationUnderTest,
    train: FloatArray,
    queries: FloatArray,
    k: int | None = None,
    call_count: int = 0,
) -> None:
    """Assert correct results after in-place edits that a cache key may miss, or after `call_count` calls."""
    buffers: dict[tuple[str, tuple[int, ...]], InputArray] = {}

    def reuse_buffer(name: str, array: InputArray) -> InputArray:
        buffer = buffers.setdefault((name, array.shape), array)
        buffer[:] = array
        return buffer

    wrapped = _add_hooks(implementation, reuse_buffer)
    _assert_correct(wrapped, train, queries, k)
    if call_count:
        _assert_correct_after_repeats(wrapped, train, queries, k, call_count)
    if call_count or len(train) < 4:
        return
    # A sampled fingerprint is unlikely to include rows i and j. The last query equals row i.
    i, j = len(train) // 2 | 1, len(train) // 2 - 1
    new_queries = np.vstack([queries[:-1], train[i]])
    _assert_correct(wrapped, train, new_queries, k, "after a call with other queries")
    edited = train.copy()
    edited[[i, j]] = train[[j, i]]
    _assert_correct(wrapped, edited, new_queries, k, f"after rows {i} and {j} were swapped")
    edited[j] = np.where(train[i] > train.mean(axis=0), train.min(axis=0), train.max(axis=0))
    if (np.ptp(edited, axis=0) >= np.ptp(train, axis=0) / 2).all():  # The error bounds still hold.
        _assert_correct(wrapped, edited, new_queries, k, f"after row {j} was then modified")
    edited[[i, j]] = train[i], round_to_precision(train[i] * (1 + 2.0**-22), implementation.precision)
    if (np.ptp(edited, axis=0) >= np.ptp(train, axis=0) / 2).all():
        _bind_train(wrapped, edited, k)(new_queries)
        edited[[i, j]] = edited[[j, i]]
        edited[:, 0] = round_to_precision(edited[:, 0] * (1 + 2.0**-22), implementation.precision)
        context = f"after the almost equal rows {i} and {j} were swapped, and column 0 was scaled by 1 + 2⁻²²"
        _assert_correct(wrapped, edited, np.vstack([queries[:-1], edited[j]]), k, context)
    if k is not None and k < min(len(train), implementation.limits.k):
        _assert_correct(wrapped, train, new_queries, k)
        _assert_correct(wrapped, train, new_queries, k + 1, "after a call with a smaller k")


def assert_strides_supported(
    implementation: ImplementationUnderTest, train: FloatArray, queries: FloatArray, k: int | None = None
) -> None:
    """Assert correct results for Fortran order, which frames produce, and for non-unit, negative strides."""
    _assert_correct(implementation, train, queries, k)
    contexts = {
        "F": "in Fortran order",
        "strided": "from a strided view",
        "sliced": "from a slice of columns",
    }
    for memory_order, context in contexts.items():
        convert = _MEMORY_ORDERS[memory_order]
        converted = _add_hooks(implementation, lambda _, array: convert(array))  # noqa: B023
        _assert_correct(converted, train, queries, k, context)
    if k is not None and len(train) <= _MAX_INTERLEAVED_ROWS:
        interleaved = replace(implementation, nearest=partial(_search_interleaved, implementation))
        queries = np.resize(queries, train.shape)
        _assert_correct(interleaved, train, queries, k, "from interleaved views of one array")


def _search_interleaved(
    implementation: ImplementationUnderTest, train: InputArray, queries: InputArray, k: int
) -> ArrayLike:
    """Pass views that have one shape and one base array, as `rows[::2]` and `rows[1::2]` do."""
    assert implementation.nearest is not None
    pairs = np.stack([train, queries], axis=1)
    return implementation.nearest(pairs[:, 0], pairs[:, 1], k)
