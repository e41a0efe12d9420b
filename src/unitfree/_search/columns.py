"""The columns that an index measures, with their divisors and their stability certificate."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._input import ColumnType, Table, TableSchema, cells
from .._input.table import format_column_label
from .._jit import Array, freeze_arrays
from .._metrics.minkowski import Metric
from .._metrics.space import MetricSpace, make_metric_space
from .._moments import Moments
from .._ranking.certificate import (
    Certificate,
    bound_scale_perturbations,
    can_constant_test_change,
    make_certificate,
)
from .._scaler import Scaler
from .._scaling.statistics import Statistics


@dataclass(frozen=True, eq=False)
class MeasuredColumns:
    """The columns that take part in a distance, in the kernels' order: numeric columns, then categories."""

    scaler: Scaler
    schema: TableSchema

    @cached_property
    def scaler_indices(self) -> Array:
        """The index of each column among the scaler's kept columns."""
        kept, schema = self.scaler.kept, self.schema
        if not (schema.categories or schema.ignored_columns):
            indices = np.arange(len(kept))
        else:
            weighted = [index for index, column in enumerate(kept) if schema.importance[column]]
            indices = np.array(sorted(weighted, key=lambda index: kept[index] in schema.categories), np.intp)
        if not len(indices):
            raise ValueError(
                "training data: every column is constant or has importance 0, so nothing is left to measure. "
                "Add a column that varies."
            )
        return freeze_arrays(indices)

    @cached_property
    def input_indices(self) -> Array:
        """The index of each column in the input table."""
        return freeze_arrays(np.array(self.scaler.kept, np.intp)[self.scaler_indices])

    @cached_property
    def column_types(self) -> list[ColumnType]:
        return [self.schema.column_types[column] for column in self.input_indices.tolist()]

    @cached_property
    def numeric_count(self) -> int:
        return len(self.scaler_indices) - len(self.schema.categories)

    @cached_property
    def is_identity(self) -> bool:
        """Whether these are all the input columns, in their order."""
        return self.numeric_count == self.schema.column_count

    @cached_property
    def keeps_order(self) -> bool:
        """Whether these are all the input columns in their order, although the last may be categories."""
        return self.is_identity or self.input_indices.tolist() == list(range(self.schema.column_count))

    @cached_property
    def divisors(self) -> Array:
        """σ/importance of each column, rounded once."""
        sigma, importance = self.scaler.sigma[self.scaler_indices], self.schema.importance
        if set(importance) == {1}:
            return sigma
        with np.errstate(over="ignore", under="ignore"):
            divisors: Array = sigma / np.take(importance, self.input_indices)
        for column in self.input_indices[(divisors == 0) | np.isinf(divisors)][:1]:
            raise ValueError(
                f"importance is {importance[column]} for {format_column_label(column, self.schema.names)}, "
                "and float64 cannot hold σ divided by that. Use a factor nearer 1."
            )
        return divisors

    def extract_rows(self, table: Table) -> Array:
        """Return these columns of `table` in C order, as float32 if that is exact. It may be a view."""
        if not self.is_identity:
            table = table.select_columns(self.input_indices.tolist())
        if (
            len(table.parts) == 1
            and cells.is_contiguous_float(table.parts[0])
            and table.parts[0].flags.c_contiguous
        ):
            return table.parts[0]
        return table.to_dense(
            cells.FLOAT32 if all(map(cells.can_cast_to_float32, table.parts)) else cells.FLOAT64
        )

    def compute_mismatch_divisors(self, statistics: Statistics, indices: Array) -> Array:
        """Return the divisor of a missing training cell. `indices` locates these columns in `statistics`.

        A mismatch is one training σ. In a category, or an unscaled column without spread, it is one unit.
        """
        sigma, is_numeric = statistics.std[indices], np.arange(len(indices)) < self.numeric_count
        unscaled_sizes = np.where(is_numeric & ~statistics.is_constant[indices] & (sigma > 0), sigma, 1.0)
        with np.errstate(over="ignore", under="ignore"):
            per_sigma, per_unit = 1 / np.take(self.schema.importance, self.input_indices), self.divisors
            divisors = np.where(
                self.scaler.standardised[self.scaler_indices], per_sigma, per_unit / unscaled_sizes
            )
        return divisors.clip(math.ulp(0.0), sys.float_info.max)

    def make_space(
        self, metric: Metric, row_resolutions: Array, mismatch_divisors: Array | None
    ) -> MetricSpace:
        """`mismatch_divisors` is None if no cell may be missing."""
        resolutions = np.maximum(self.scaler.resolution[self.scaler_indices], row_resolutions)
        resolutions[self.numeric_count :] = 0
        allow_missing = mismatch_divisors is not None
        return make_metric_space(
            metric, self.divisors, resolutions, self.numeric_count, allow_missing, mismatch_divisors
        )

    def compute_certificate(
        self, moments: Moments, statistics: Statistics, metric: Metric, condition_numbers: Array
    ) -> Certificate:
        """Return the certificate of the rows in `moments`. `condition_numbers` is by kept column."""
        scaler, indices = self.scaler, self.scaler_indices
        row_resolutions = statistics.resolution[self.input_indices]
        resolutions = np.maximum(scaler.resolution[indices], row_resolutions)
        perturbations = bound_scale_perturbations(
            scaler.sigma[indices],
            self.divisors,
            condition_numbers[indices],
            resolutions,
            metric.get_exponent(),
        )
        is_tested = np.ones(self.schema.column_count, bool)
        is_tested.put(scaler.kept, scaler.standardised)
        return make_certificate(
            row_resolutions,
            np.where(scaler.standardised[indices], perturbations, 0.0),
            not can_constant_test_change(moments, statistics, is_tested),
        )
