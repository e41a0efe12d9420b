"""Generators of the small cases: random ones, and fixed ones that run on every seed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .._data import kinds, small
from .._data.narrowing import narrow_factors, narrow_problem
from .._data.source import Problem, RandomSource
from .._protocol.vectors import load_shipped_vectors
from .cases import Case, CaseGenerator, build_problem, materialise_case
from .implementation import ImplementationUnderTest

ProblemGenerator = Callable[[RandomSource], Problem]
# Draws one further field of a case, such as `k`, that is valid for the given problem.
FieldGenerator = Callable[[RandomSource, Problem], Any]

draw_moderate = partial(small.draw_problem, kinds=kinds.MODERATE + kinds.INVITING)
draw_batch = partial(small.draw_problem, queries=(2, 4))
draw_grid = partial(small.draw_problem, kinds=[kinds.decimal_grid], rows=(3, 10))
draw_near_ties = partial(small.draw_problem, kinds=[kinds.near_ties], rows=(3, 10), columns=(1, 2))
draw_timestamps = partial(
    small.draw_problem, kinds=[kinds.clock, kinds.clock, kinds.decimal_grid], rows=(3, 10)
)
draw_full_range = partial(small.draw_problem, kinds=kinds.MODERATE + kinds.EXTREME)


def draw_constant_columns(source: RandomSource, full_range: bool) -> Problem:
    """Draw one to three constant columns among one or two others. `full_range` allows any finite value."""
    problem = small.draw_problem(source, rows=(2, 20), columns=(1, 2))
    for _ in range(source.draw_from([1, 1, 2, 3])):
        random_value = source.draw_finite() if full_range else 10 ** source.draw_float(-30, 30)
        value = source.draw_from([source.draw_from(small.CONSTANTS), random_value])
        problem = small.insert_constant_column(source, problem, value)
    return problem


def draw_nearly_constant(source: RandomSource) -> Problem:
    problem = small.draw_problem(source, [kinds.decimal_grid], columns=(1, 1))
    return small.insert_constant_column(source, problem, source.draw_from(small.CONSTANTS), ulps=12)


def draw_k(source: RandomSource, problem: Problem) -> int:
    return source.draw_integer(1, len(problem.train))


def draw_powers_of_two(source: RandomSource, problem: Problem) -> list[float]:
    return small.draw_powers_of_two(source, problem.train.shape[1])


def draw_unit_factors(source: RandomSource, problem: Problem) -> list[float]:
    return small.draw_unit_factors(source, problem.train.shape[1])


def draw_signs(source: RandomSource, problem: Problem) -> list[float]:
    return [source.draw_from([-1.0, 1.0]) for _ in problem.train.T]


def draw_shifts(source: RandomSource, problem: Problem) -> list[float]:
    """Draw shifts of at most 1000 times each column's range, because far larger ones lose digits."""
    column_ranges = np.ptp(problem.train, axis=0).tolist()
    return [source.draw_from([1, -1, 0, -7.3, 273.15, 1000]) * column_range for column_range in column_ranges]


def draw_column_order(source: RandomSource, problem: Problem) -> list[int]:
    return small.draw_permutation(source, problem.train.shape[1])


def draw_row_order(source: RandomSource, problem: Problem) -> list[int]:
    return small.draw_permutation(source, len(problem.train))


def make_random_cases(
    case_count: int, draw_problem: ProblemGenerator, **fields: FieldGenerator
) -> CaseGenerator:
    """Return a generator of `case_count` cases from `draw_problem`, each with a value for all `fields`."""

    def generate_cases(source: RandomSource, implementation: ImplementationUnderTest) -> Iterator[Case]:
        for _ in range(case_count):
            problem = narrow_problem(draw_problem(source), implementation.precision)
            case = materialise_case(problem, {name: draw(source, problem) for name, draw in fields.items()})
            if implementation.precision == "float32" and "factors" in case:
                case["factors"] = narrow_factors(case["factors"])
            yield case

    return generate_cases


def make_1d_case(train: list[float], query: float, **fields: Any) -> Case:
    return {"train": [[value] for value in train], "queries": [[query]], **fields}


def make_fixed_cases(*cases: Case) -> CaseGenerator:
    """Return a generator of `cases`, narrowed to the precision of the implementation."""

    def generate_cases(_: RandomSource, implementation: ImplementationUnderTest) -> Iterator[Case]:
        for case in cases:
            problem = narrow_problem(build_problem(case, "float64"), implementation.precision)
            yield materialise_case(problem, case)

    return generate_cases


def make_vector_cases(*operations: str) -> CaseGenerator:
    """Return a generator of the test vectors' inputs for `operations`: edge cases that sampling misses."""

    def generate_cases(_: RandomSource, implementation: ImplementationUnderTest) -> Iterator[Case]:
        for vector in load_shipped_vectors():
            operation, integers, arrays = vector.request
            if operation not in operations or integers[0] != 0 or len(arrays[0]) <= implementation.ddof:
                continue
            if operation != "fit":
                case = materialise_case(Problem(*map(np.array, arrays)))
            else:  # Standardising μ itself exposes an error in any of its bits.
                means = vector.reply.values[::2] or arrays[0][0]
                case = materialise_case(Problem(np.array(arrays[0]), np.array([means])))
            if operation != "nearest":
                yield case
            elif vector.reply.status == "ok":
                yield case | {"k": integers[1]}

    return generate_cases
