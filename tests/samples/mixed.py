"""Random mixed-type tables with every search option, and the reference's results for them."""

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from unitfree import reference

METRICS = list(reference.POWERS)
COLUMN_DISTRIBUTIONS = {
    "grid": lambda rng, size: (50 + rng.integers(-3, 4, size)) / 10,
    "gaussian": lambda rng, size: rng.normal(size=size) * 1e3,
    "clock": lambda rng, size: 1.7e9 + rng.integers(0, 40, size) / 4,
    "dummy": lambda rng, size: rng.integers(0, 2, size) * 1.0,
    "outlier": lambda rng, size: np.where(rng.random(size) < 0.05, 1e9, rng.integers(0, 9, size)),
    "few categories": lambda rng, size: rng.integers(0, 3, size) * 1.0,
    "many categories": lambda rng, size: rng.integers(0, 9000, size) * 1.0,
}


@dataclass(frozen=True)
class MixedCase:
    train: np.ndarray
    queries: np.ndarray
    labels: np.ndarray
    metric: str
    categorical: tuple
    importance: tuple
    scale: tuple
    allow_missing: bool

    @property
    def options(self):
        lists = {name: list(getattr(self, name)) for name in ("categorical", "importance", "scale")}
        return {**lists, "metric": self.metric, "missing": "skip" if self.allow_missing else "raise"}

    @property
    def measured_columns(self):
        return [column for column, factor in enumerate(self.importance) if factor]

    def get_present_values(self, column):
        return self.train[~np.isnan(self.train[:, column]), column].tolist()

    def compute_divisors(self):
        sigma = {
            column: reference.standard_deviation(self.get_present_values(column)) for column in self.scale
        }
        return [
            reference.divisor(sigma.get(column, 1.0), self.importance[column])
            for column in self.measured_columns
        ]

    def compute_intervals(self, query, excluded_row=None):
        categories = [
            self.measured_columns.index(column)
            for column in self.categorical
            if column in self.measured_columns
        ]
        resolutions = [2 * float(np.finfo(self.train.dtype).eps)] * len(self.measured_columns)
        train, cells = self.train[:, self.measured_columns].tolist(), query[self.measured_columns].tolist()
        mismatch_divisors = [
            reference.compute_mismatch_divisor(
                self.get_present_values(column), self.importance[column], column in self.scale, resolutions[0]
            )
            for column in self.measured_columns
        ]
        rows = reference.intervals(
            train, cells, self.compute_divisors(), resolutions, self.metric, categories, mismatch_divisors
        )
        return {row_index: row for row_index, row in rows.items() if row_index != excluded_row}

    def compute_margins(self, query, row_indices):
        resolution = 2 * float(np.finfo(self.train.dtype).eps)
        perturbations = [
            reference.Change(
                Fraction(resolution) / 2,
                reference.drift(
                    self.get_present_values(column), resolution, self.metric, self.importance[column]
                ),
            )
            if column in self.scale
            else reference.Change()
            for column in self.measured_columns
        ]
        arguments = self.compute_divisors(), [resolution] * len(perturbations), perturbations, self.metric
        cells = query[self.measured_columns].tolist()
        return {
            row_index: reference.margin(
                cells, self.train[row_index, self.measured_columns].tolist(), *arguments
            )
            for row_index in row_indices
        }

    def count_classes(self, excluded_row=None):
        return Counter(
            label for row_index, label in enumerate(self.labels.tolist()) if row_index != excluded_row
        )

    def convert_units(self, factors):
        """Return this case with each standardised column multiplied by its factor, rounded once."""
        factors = np.array(
            [factor if column in self.scale else 1 for column, factor in enumerate(factors)], self.train.dtype
        )
        return replace(self, train=self.train * factors, queries=self.queries * factors)


def make_case(seed, row_count, distributions, metric, missing_fraction, dtype="f8", query_count=4):
    """Return a case whose first two rows differ in every column, and whose first six rows are complete."""
    rng = np.random.default_rng(seed)
    distributions = [
        "grid" if distribution == "clock" and dtype == "f4" else distribution
        for distribution in distributions
    ]
    table = np.column_stack(
        [COLUMN_DISTRIBUTIONS[distribution](rng, row_count + query_count) for distribution in distributions]
    )
    table[0] = table[1] + 1
    importance = (1.0, *rng.choice([1, 1, 1, 0, 0.3, 2, 7], len(distributions) - 1).tolist())
    is_missing = rng.random(table.shape) < missing_fraction
    is_missing[:6], is_missing[:, 0] = (
        False,
        is_missing[:, 0] & (~is_missing[:, 1:] & (np.array(importance[1:]) > 0)).any(axis=1),
    )
    is_missing[:6] = False
    table = np.where(is_missing, np.nan, table).astype(dtype)
    categorical = tuple(
        column for column, distribution in enumerate(distributions) if "categories" in distribution
    )
    scale = tuple(
        column for column in range(len(distributions)) if column not in categorical and rng.random() < 0.85
    )
    return MixedCase(
        table[:row_count],
        table[row_count:],
        rng.integers(0, 3, row_count),
        metric,
        categorical,
        importance,
        scale,
        missing_fraction > 0,
    )


def make_case_strategy(
    row_counts=(7, 12, 40),
    distributions=tuple(COLUMN_DISTRIBUTIONS),
    missing_fractions=(0, 0.3),
    dtypes=("f8", "f8", "f4"),
):
    return st.builds(
        make_case,
        st.integers(0, 2**16),
        st.sampled_from(row_counts),
        st.lists(st.sampled_from(distributions), min_size=1, max_size=5),
        st.sampled_from(METRICS),
        st.sampled_from(missing_fractions),
        st.sampled_from(dtypes),
    )
