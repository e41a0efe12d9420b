"""Sources of the random choices that build a small table: a seeded generator, or Hypothesis."""

import sys
from collections.abc import Sequence
from math import ldexp, ulp
from random import Random
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray


class Problem(NamedTuple):
    """Training rows and the queries to run against them.

    Attributes
    ----------
    train : ndarray of shape (row_count, column_count)
        The training rows.
    queries : ndarray of shape (query_count, column_count)
        The query points.

    Examples
    --------
    >>> from unitfree.testing.strategies import measurements
    >>> problem = measurements(100, 3, 5)
    >>> problem.train.shape, problem.queries.shape
    ((100, 3), (5, 3))
    """

    train: NDArray[Any]
    queries: NDArray[Any]


class RandomSource(Protocol):
    """Draws random values. The range from `low` to `high` includes both endpoints."""

    def draw_integer(self, low: int, high: int) -> int: ...

    def draw_float(self, low: float, high: float) -> float: ...

    def draw_finite(self) -> float: ...

    def draw_from[T](self, options: Sequence[T]) -> T: ...


class SeededSource:
    """The suite's source. Hypothesis would mix in literals from imported modules, and write a cache."""

    def __init__(self, seed: str) -> None:
        self._random = Random(seed)

    def draw_integer(self, low: int, high: int) -> int:
        return self._random.randint(low, high)

    def draw_float(self, low: float, high: float) -> float:
        return self._random.uniform(low, high)

    def draw_finite(self) -> float:
        if self.draw_integer(0, 3) == 0:
            magnitude = self.draw_from([0.0, 1.0, ulp(0.0), sys.float_info.min, sys.float_info.max])
        else:
            magnitude = ldexp(self.draw_integer(2**52, 2**53 - 1), self.draw_integer(-1126, 971))
        return self.draw_from([magnitude, -magnitude])

    def draw_from[T](self, options: Sequence[T]) -> T:
        return self._random.choice(options)
