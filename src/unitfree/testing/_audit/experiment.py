"""A model with its data: the transformations that should not change its outputs, and the controls."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .answers import Outputs, align_cluster_labels, compute_error_ratios, compute_range, make_outputs
from .models import AuditedModel, FunctionModel
from .tables import AuditTable, ColumnMap, match_columns, select_targets

# Default tolerances, as fractions of an output's range. They allow for a solver that amplifies rounding.
_DOUBLE_TOLERANCE, _SINGLE_TOLERANCE = 1e-7, 1e-3
_MAX_ROUNDING_ERROR = 0.01  # A larger difference is reported, however few digits a column has.
_SINGLE_QUERY_COUNT = 4
_HEADROOM_BITS = 16  # A rescaled column stays this far inside the float range, for sums and differences.


class NumericColumn(NamedTuple):
    """A column that is numeric in both tables."""

    name: Hashable
    train_index: int
    query_index: int
    value_range: float  # of the training values; for a constant column, its magnitude or 1
    dtype: type[np.floating[Any]]  # of the column after a transformation
    rounding_error: float  # of a few operations, as a fraction of `value_range`
    is_integral: bool
    exact_exponents: range  # each e for which multiplying by 2**e neither overflows nor underflows


class TrialResult(NamedTuple):
    """The outputs for the queries at `query_indices`."""

    query_indices: NDArray[np.intp]
    outputs: Outputs


def find_numeric_columns(train: AuditTable, queries: AuditTable) -> Iterator[NumericColumn]:
    for j, query_index in enumerate(match_columns(train, queries)):
        if not (train.is_numeric(j) and queries.is_numeric(query_index)):
            continue
        values = train.get_values(j)
        values = values[np.isfinite(values)]
        value_range = compute_range(values) or 1.0
        is_single = train.is_single_precision(j) or queries.is_single_precision(query_index)
        limits = np.finfo(np.float32 if is_single else np.float64)
        rounding_error = 16 * float(limits.eps) * float(np.abs(values).max(initial=0)) / value_range
        exponents = np.frexp(np.concatenate([values, queries.get_values(query_index)]))[1]
        min_exponent = min(0, limits.minexp + _HEADROOM_BITS - exponents.min())
        max_exponent = max(0, limits.maxexp - _HEADROOM_BITS - exponents.max())
        yield NumericColumn(
            name=train.column_names[j],
            train_index=j,
            query_index=query_index,
            value_range=value_range,
            dtype=limits.dtype.type,
            rounding_error=min(rounding_error, _MAX_ROUNDING_ERROR),
            is_integral=bool((values % 1 == 0).all()),
            exact_exponents=range(min_exponent, max_exponent + 1),
        )


@dataclass(frozen=True)
class Experiment:
    """A model with its data. Each `run_*` method refits the model on one transformation of the data."""

    model: AuditedModel
    train: AuditTable
    y: Any
    queries: AuditTable
    columns: tuple[NumericColumn, ...]
    seed: int
    tolerance: float | None

    @cached_property
    def baseline(self) -> Outputs:
        return self._fit()(self.queries)

    def compute_error_ratios(self, result: TrialResult, rounding_error: float) -> NDArray[np.float64]:
        """Return a row of ratios for the answers and one for the scores. A ratio above 1 is a change.

        `rounding_error` is the relative error that the transformation itself puts into the data.
        """
        is_single = any(column.dtype is np.float32 for column in self.columns)
        ratios = []
        for expected, actual in zip(self.baseline, result.outputs, strict=True):
            has_few_digits = is_single or expected.dtype in (np.float16, np.float32)
            default = _SINGLE_TOLERANCE if has_few_digits else _DOUBLE_TOLERANCE
            tolerance = max(default if self.tolerance is None else self.tolerance, rounding_error)
            ratios.append(compute_error_ratios(expected, result.query_indices, actual, tolerance))
        return np.array(ratios)

    def run_unchanged(self) -> TrialResult:
        return self._make_result(self._fit()(self.queries))

    def run_converted(self, column: NumericColumn, factor: float = 1.0, offset: float = 0.0) -> TrialResult:
        return self._run_mapped({column: lambda values: values * factor + offset})

    def run_perturbed(self, draw: int) -> TrialResult:
        """Move about half of the values by one unit in the last place. `draw` selects which."""
        multiplier = np.random.default_rng([self.seed, draw]).integers(2**64, dtype=np.uint64) | np.uint64(1)
        return self._run_mapped({c: partial(_perturb_by_ulp, c.dtype, multiplier) for c in self.columns})

    def run_reordered(self, shuffle: bool) -> TrialResult:
        rng, row_count = np.random.default_rng(self.seed), len(self.train)
        order = rng.permutation(row_count) if shuffle else np.arange(row_count)[::-1].copy()
        outputs = self._fit(order)(self.queries)
        answers, expected = outputs.answers, self.baseline.answers
        if self.model.is_transductive:
            outputs = outputs.select_rows(np.argsort(order))
        elif (
            # Integers may be row indices, which follow their rows to the new positions.
            not self.model.is_clusterer
            and answers.dtype.kind in "iu"
            and answers.shape == expected.shape
            and np.isin(answers, order).all()
            and (order[answers] != expected).sum() < (answers != expected).sum()
        ):
            outputs = outputs._replace(answers=order[answers])
        return self._make_result(outputs)

    def run_single_queries(self) -> TrialResult:
        indices = np.random.default_rng(self.seed).permutation(len(self.queries))[:_SINGLE_QUERY_COUNT]
        outputs = [self._fit()(self.queries.select_rows(index)) for index in indices[:, None]]
        return TrialResult(indices, Outputs(*map(np.vstack, zip(*outputs, strict=True))))

    def run_with_extra_queries(self, far: bool) -> TrialResult:
        return self._make_result(self._fit()(self._interleave_queries(far)).select_rows(slice(1, None, 2)))

    def run_after_extra_queries(self) -> TrialResult:
        """Answer the queries with a fitted model that has already answered others."""
        predict = self._fit()
        with suppress(Exception):  # A model may reject far queries.
            predict(self._interleave_queries(far=True))
        return self._make_result(predict(self.queries))

    @cached_property
    def tie_control(self) -> Experiment | None:
        """The experiment with noise in each numeric cell, or None if the model rejects such data."""
        rng = np.random.default_rng(self.seed)

        def add_noise(column: NumericColumn, values: NDArray[np.float64]) -> NDArray[np.float64]:
            # The noise is positive, so that non-negative data stays non-negative.
            return values + rng.uniform(0, column.value_range / 100, len(values))

        # Integers may be category codes, which a model can reject once they have moved.
        for columns in (self.columns, [column for column in self.columns if not column.is_integral]):
            experiment = self._map_columns({column: partial(add_noise, column) for column in columns})
            with suppress(Exception):
                experiment.baseline  # noqa: B018
                return experiment
        return None

    @cached_property
    def solver_control(self) -> Experiment | None:
        """The experiment with a tighter solver, or None if the model has no `tol` parameter."""
        model = self.model.tighten_solver()
        return None if model is None else replace(self, model=model)

    def _fit(self, order: NDArray[np.intp] | None = None) -> Callable[[AuditTable], Outputs]:
        """Fit the model on the training rows in `order`, and return the function that answers queries."""
        train = self.train if order is None else self.train.select_rows(order)
        y = select_targets(self.y, np.arange(len(train)) if order is None else order)
        predict = self.model.fit(train.copy_native(), y)
        return lambda queries: make_outputs(len(queries), *predict(queries.copy_native()))

    def _make_result(self, outputs: Outputs) -> TrialResult:
        """Pair `outputs` with all the queries, with any clusters numbered as in the baseline."""
        expected = self.baseline.answers
        # A function does not declare that it clusters. It is taken to if it has no targets and returns
        # the same set of integers as before, which changed row indices would not.
        if self.model.is_clusterer or (
            isinstance(self.model, FunctionModel)
            and self.y is None
            and expected.dtype.kind == outputs.answers.dtype.kind == "i"
            and np.array_equal(np.unique(expected), np.unique(outputs.answers))
        ):
            outputs = outputs._replace(answers=align_cluster_labels(expected, outputs.answers))
        return TrialResult(np.arange(len(self.queries)), outputs)

    def _map_columns(self, maps: dict[NumericColumn, ColumnMap]) -> Experiment:
        train = self.train.map_columns({column.train_index: maps[column] for column in maps})
        queries = self.queries.map_columns({column.query_index: maps[column] for column in maps})
        return replace(self, train=train, queries=queries)

    def _run_mapped(self, maps: dict[NumericColumn, ColumnMap]) -> TrialResult:
        return self._make_result(self._map_columns(maps).baseline)

    def _interleave_queries(self, far: bool) -> AuditTable:
        """Precede each query by a copy of one of the first three, which is an outlier if `far`."""
        rng, query_count = np.random.default_rng(self.seed), len(self.queries)
        pairs = np.column_stack([rng.integers(min(query_count, 3), size=query_count), np.arange(query_count)])
        queries = self.queries.select_rows(pairs.ravel())
        if not far:
            return queries
        maps: dict[int, ColumnMap] = {}
        # The offsets differ by column, since a leak that rescales all columns alike moves no neighbour.
        for j, column in enumerate(self.columns):
            offsets = np.zeros(2 * query_count)
            offsets[::2] = column.value_range * (300, 3, 30)[j % 3] * rng.uniform(0.5, 1, query_count)
            maps[column.query_index] = partial(np.add, offsets)
        return queries.map_columns(maps)


def _perturb_by_ulp(
    dtype: type[np.floating[Any]], multiplier: np.uint64, values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Move the `values` whose hash under `multiplier` has its top bit set to the next float of `dtype`.

    As under real rounding, equal values stay equal and 0 stays 0.
    """
    bits = values.view(np.uint64)
    is_moved = ((bits ^ (bits >> 32)) * multiplier >> 63 == 1) & (values != 0)
    moved = np.nextafter(values.astype(dtype), np.copysign(np.inf, values).astype(dtype))
    return np.where(is_moved, moved, values)
