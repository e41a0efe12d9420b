"""A wrapper around the implementation under test, which converts each of its errors to a `MismatchError`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..bounds import PRECISIONS
from ..errors import Broken, MismatchError, RefusalError
from ..oracle import FloatArray, IndexArray
from .limits import Limits

InputArray = NDArray[Any]  # The dtype is the implementation's precision.
ReduceFunction = Callable[[InputArray], Callable[[InputArray], ArrayLike]]
NearestFunction = Callable[[InputArray, InputArray, int], ArrayLike]

LEVELS = ("invariant", "exact")


@dataclass(frozen=True)
class ImplementationUnderTest:
    """The validated arguments of `check`, with methods that call `reduce` and `nearest`."""

    reduce: ReduceFunction
    nearest: NearestFunction | None = None
    ddof: int = 0
    level: str = "invariant"
    precision: str = "float64"
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if not callable(self.reduce):
            raise TypeError(
                f"reduce must be a function that fits and returns a function, got {self.reduce!r}."
            )
        if not (self.nearest is None or callable(self.nearest)):
            raise TypeError(
                f"nearest must be a function of (train, queries, k) or None, got {self.nearest!r}."
            )
        if self.ddof not in (0, 1):
            raise ValueError(f"ddof must be 0 (divisor n) or 1 (divisor n − 1), got {self.ddof!r}.")
        if self.level not in LEVELS:
            raise ValueError(f"level must be 'invariant' or 'exact', got {self.level!r}.")
        if self.precision not in tuple(PRECISIONS):
            raise ValueError(f"precision must be 'float64' or 'float32', got {self.precision!r}.")
        if self.is_exact and self.precision != "float64":
            raise ValueError(
                f"level='exact' requires precision='float64', got {self.precision!r}. "
                "Pass level='invariant' to check float32 code."
            )

    @property
    def is_exact(self) -> bool:
        return self.level == "exact"

    def _copy_input(self, array: FloatArray) -> InputArray:
        """Copy `array`, so that an implementation that mutates its input fails only one property."""
        return np.array(array, dtype=self.precision, order="C")

    def fit(self, train: FloatArray) -> Callable[[FloatArray], FloatArray]:
        """Call `reduce` on `train`, and return its transform with validation of the output."""
        row_count, column_count = train.shape
        self.limits.check_shape(row_count, column_count, 1)
        with _translate_errors("reduce"):
            fitted_transform = self.reduce(self._copy_input(train))

        def transform(points: FloatArray) -> FloatArray:
            self.limits.check_shape(row_count, column_count, len(points))
            with _translate_errors("The function returned by reduce"):
                output = fitted_transform(self._copy_input(points))
            return _validate_output(output, len(points), "fiu", "numbers").astype(np.float64)

        return transform

    def find_neighbours(self, train: FloatArray, queries: FloatArray, k: int) -> IndexArray:
        """Call `nearest`, and check that it returns `k` distinct row indices for each of `queries`."""
        if self.nearest is None:
            raise TypeError("nearest must be a function to check a property of neighbours, got None.")
        self.limits.check_shape(len(train), train.shape[1], len(queries), k)
        train_copy = self._copy_input(train)
        # A caller that queries the training rows passes the same array object twice.
        queries_copy = train_copy if np.array_equal(train, queries) else self._copy_input(queries)
        with _translate_errors("nearest"):
            output = self.nearest(train_copy, queries_copy, k)
        indices = _validate_output(output, len(queries), "iu", "integers")
        sorted_indices = np.sort(indices, axis=1)
        has_duplicates = (sorted_indices[:, 1:] == sorted_indices[:, :-1]).any(axis=1)
        is_invalid = has_duplicates | ((indices < 0) | (indices >= len(train))).any(axis=1)
        if indices.shape[1] != k or is_invalid.any():
            i = is_invalid.argmax()
            expected = f"{k} distinct row indices from 0 to {len(train) - 1} for query {i}"
            cause = "Row indices are 1-based, duplicated or missing, or they overflow their integer type."
            raise MismatchError(expected, str(indices[i].tolist()), cause)
        return indices.astype(np.intp)


@contextmanager
def _translate_errors(function_name: str) -> Iterator[None]:
    """Convert `ValueError` to `RefusalError`, and any other exception except `Broken` to `MismatchError`."""
    try:
        yield
    except Broken:
        raise
    except ValueError as error:
        cause = f"{function_name} refused valid data. Does a threshold have a unit, or does a sum overflow?"
        raise RefusalError("a result", f"refused: {error}", cause) from error
    except Exception as error:
        cause = f"{function_name} crashed. Only ValueError counts as a refusal."
        raise MismatchError("a result or a ValueError", f"{type(error).__name__}: {error}", cause) from error


def _validate_output(output: ArrayLike, row_count: int, dtype_kinds: str, description: str) -> NDArray[Any]:
    """Convert `output` to a 2-D array with `row_count` rows and a `dtype.kind` in `dtype_kinds`."""
    expected = f"a 2-D array of {description} with {row_count} rows"
    cause = "The result has the wrong shape or dtype."
    try:
        array = np.asarray(output)
    except (TypeError, ValueError) as error:
        raise MismatchError(expected, str(error), cause) from error
    if array.ndim != 2 or len(array) != row_count or array.dtype.kind not in dtype_kinds:
        raise MismatchError(expected, f"shape {array.shape}, dtype {array.dtype}", cause)
    return array
