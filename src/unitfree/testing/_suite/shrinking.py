"""Shrinking of a failing case.

A large table is first sliced at both ends of each axis, so that `shape` and `part` still describe it.
A table that is then small enough is materialised, and loses as many rows, columns and digits as possible.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from .. import oracle
from .._data.source import Problem
from ..oracle import FloatArray
from .cases import Case, build_problem, materialise_case

_ROW_AXIS, _COLUMN_AXIS, _QUERY_AXIS = range(3)
_MAX_PRINTED_CELLS = 150
_MAX_MATERIALISED_CELLS = 20_000
# The budget for shrinking one case, small enough for a slow subprocess.
_MAX_CALLS = 400
_MAX_COST = 2 * 10**8


class _ShrinkBudgetExceeded(Exception):
    pass


class _Shrinker:
    """Holds the smallest `case` so far for which `is_failing` is true."""

    def __init__(self, case: Case, precision: str, is_failing: Callable[[Case], bool]) -> None:
        self.case, self.problem = case, build_problem(case, precision)
        self._precision, self._is_failing = precision, is_failing
        self._call_count = self._cost = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.problem.train), self.problem.train.shape[1], len(self.problem.queries)

    @property
    def cell_count(self) -> int:
        return self.problem.train.size + self.problem.queries.size

    def _try_case(self, case: Case, kept_columns: slice | list[int] = slice(None)) -> bool:
        """Adopt `case` and return True if it also fails. `kept_columns` indexes the current columns."""
        train, queries = problem = build_problem(case, self._precision)
        varying = oracle.find_varying_columns(train)
        # A column that became constant would turn this into a case of another property.
        if (varying != oracle.find_varying_columns(self.problem.train)[kept_columns]).any():
            return False
        if "k" in case:
            if not varying.any():
                return False
            case = case | {"k": min(case["k"], len(train))}
            self._cost += (train.size + 8 * len(train)) * len(queries)  # a cost per pair of query and row
        self._cost += 20 * (train.size + queries.size)
        self._call_count += 1
        if self._call_count > _MAX_CALLS or self._cost > _MAX_COST:
            raise _ShrinkBudgetExceeded
        if not self._is_failing(case):
            return False
        self.case, self.problem = case, problem
        return True

    def materialise_if_small(self) -> None:
        if self.cell_count <= _MAX_PRINTED_CELLS:
            self._try_case(materialise_case(self.problem, self.case))

    def shrink_k(self) -> None:
        if self.case.get("k", 1) > 1 and not self._try_case(self.case | {"k": 1}):
            for step in _iter_steps(self.case["k"]):
                while self.case["k"] > step and self._try_case(self.case | {"k": self.case["k"] - step}):
                    pass

    def trim_axis(self, axis: int) -> None:
        """Remove entries from both ends of `axis` by narrowing the case's `part`."""
        for step in _iter_steps(self.shape[axis]):
            for leading_count, trailing_count in ((0, step), (step, 0)):
                while self.shape[axis] > step and self._try_trim(axis, leading_count, trailing_count):
                    pass

    def _try_trim(self, axis: int, leading_count: int, trailing_count: int) -> bool:
        part = list(self.case.get("part", [(0, length) for length in self.shape]))
        part[axis] = (part[axis][0] + leading_count, part[axis][1] - trailing_count)
        kept = slice(leading_count, self.shape[axis] - trailing_count)
        kept_columns = kept if axis == _COLUMN_AXIS else slice(None)
        return self._try_case(self.case | {"part": tuple(part)}, kept_columns)

    def delete_slices(self, axis: int) -> None:
        """Remove contiguous slices of decreasing length from any position on `axis`."""
        for step in _iter_steps(self.shape[axis]):
            start = 0
            while start < self.shape[axis] and step < self.shape[axis]:
                kept = [*range(start), *range(start + step, self.shape[axis])]
                candidate = _select_subset(self.case, self.problem, axis, kept)
                if not self._try_case(candidate, kept if axis == _COLUMN_AXIS else slice(None)):
                    start += step

    def simplify_columns(self) -> None:
        row_count, column_count, _ = self.shape
        for j in range(column_count):
            points = np.vstack(self.problem)
            for column in _iter_simplifications(points[:, j].copy()):
                points[:, j] = column
                simplified = Problem(points[:row_count], points[row_count:])
                if self._try_case(materialise_case(simplified, self.case)):
                    break


def _iter_steps(length: int) -> Iterator[int]:
    """Yield `length` halved repeatedly, rounding up, down to 1."""
    while length > 1:
        length = (length + 1) // 2
        yield length


def _select_subset(case: Case, problem: Problem, axis: int, kept: list[int]) -> Case:
    """Restrict `case`, including its transformation, to the indices `kept` on `axis`."""
    train, queries = problem
    if axis == _QUERY_AXIS:
        return materialise_case(Problem(train, queries[kept]), case)
    if axis == _ROW_AXIS:
        subset, order_field = materialise_case(Problem(train[kept], queries), case), "row_order"
    else:
        subset = materialise_case(Problem(train[:, kept], queries[:, kept]), case)
        order_field = "column_order"
        for field in case.keys() & {"factors", "shifts"}:
            subset[field] = [case[field][j] for j in kept]
    if order_field in case:
        subset[order_field] = [kept.index(index) for index in case[order_field] if index in kept]
    return subset


def _iter_simplifications(column: FloatArray) -> Iterator[FloatArray]:
    """Yield the ranks of `column`, and then its values rounded to 1, 3 and 7 significant digits."""
    ranks = np.unique(column, return_inverse=True)[1].astype(np.float64)
    rounded = (np.array([float(f"{value:.{digits}g}") for value in column]) for digits in (1, 3, 7))
    for candidate in (ranks, *rounded):
        if np.array_equal(candidate, column):
            return
        if np.isfinite(candidate).all():
            yield candidate


def shrink_case(case: Case, precision: str, is_failing: Callable[[Case], bool]) -> Case:
    """Return `case`, or a smaller case for which `is_failing` returned True."""
    shrinker = _Shrinker(case, precision, is_failing)
    trimmed_case = None
    with suppress(_ShrinkBudgetExceeded):
        if "shape" in case:
            shrinker.trim_axis(_QUERY_AXIS)
            shrinker.shrink_k()
            shrinker.trim_axis(_COLUMN_AXIS)
            shrinker.trim_axis(_ROW_AXIS)
            trimmed_case = shrinker.case
            shrinker.materialise_if_small()
        previous_case = None
        while shrinker.case != previous_case and shrinker.cell_count <= _MAX_MATERIALISED_CELLS:
            previous_case = shrinker.case
            for axis in (_QUERY_AXIS, _ROW_AXIS, _COLUMN_AXIS):
                shrinker.delete_slices(axis)
            shrinker.shrink_k()
            if shrinker.cell_count <= _MAX_PRINTED_CELLS:
                shrinker.simplify_columns()
    return trimmed_case if trimmed_case and shrinker.cell_count > _MAX_PRINTED_CELLS else shrinker.case
