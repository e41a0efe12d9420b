"""Properties and their cases.

A case is one input of a property. It consists of plain numbers and lists, so that its `repr` is Python code.
It has either `train` and `queries`, or the `shape` of a large table and optionally a `part`: one
(start, stop) each for the rows, columns and queries. It may also have `k`, `memory_order`,
`call_count` and the fields of a `DataTransformation`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._data.large import measurements
from .._data.narrowing import narrow_problem, round_to_precision
from .._data.source import Problem, RandomSource
from .implementation import ImplementationUnderTest
from .transformation import DataTransformation

Case = dict[str, Any]
CaseGenerator = Callable[[RandomSource, ImplementationUnderTest], Iterable[Case]]

_PROBLEM_FIELDS = ("train", "queries", "shape", "part")


@dataclass(frozen=True)
class Property:
    """A named assertion with its case generators. `cause` is reported unless the mismatch has its own."""

    name: str
    assertion: Callable[..., None]
    generators: tuple[CaseGenerator, ...]
    cause: str = ""

    def verify_case(self, implementation: ImplementationUnderTest, case: Case) -> None:
        """Raise `MismatchError` if `implementation` violates this property on `case`."""
        arguments = _get_extra_fields(case)
        if fields := {name: arguments.pop(name) for name in DataTransformation._fields if name in arguments}:
            arguments["transformation"] = DataTransformation(**fields)
        self.assertion(implementation, *build_problem(case, implementation.precision), **arguments)


def _get_extra_fields(case: Case) -> Case:
    return {name: value for name, value in case.items() if name not in _PROBLEM_FIELDS}


def materialise_case(problem: Problem, case: Case | None = None) -> Case:
    """Return a case with the arrays of `problem` as nested lists, and the other fields of `case`."""
    extra_fields = _get_extra_fields(case or {})
    return {"train": problem.train.tolist(), "queries": problem.queries.tolist(), **extra_fields}


def build_problem(case: Case, precision: str) -> Problem:
    """Return the float64 arrays that `case` describes, with values that are exact in `precision`."""
    if "shape" not in case:
        arrays = (np.array(case[name], dtype=np.float64) for name in Problem._fields)
        return Problem(*(round_to_precision(array, precision) for array in arrays))
    problem = _generate_large_problem(tuple(case["shape"]), precision)
    if "part" not in case:
        return problem
    row_slice, column_slice, query_slice = (slice(*span) for span in case["part"])
    return Problem(problem.train[row_slice, column_slice], problem.queries[query_slice, column_slice])


@lru_cache(maxsize=1)  # Shrinking evaluates many slices of one table.
def _generate_large_problem(shape: tuple[Any, ...], precision: str) -> Problem:
    # NumPy reduces the columns of a tall table far faster in Fortran order.
    return Problem(*map(np.asfortranarray, narrow_problem(measurements(*shape), precision)))
