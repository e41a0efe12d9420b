"""Frames that combine every column type with missing cells, constraints and weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from unitfree import reference

LEVELS = ["S", "M", "L", "XL"]
MEASURED_COLUMNS = ["kg", "fuel", "sent", "size", "colour", "ripe"]
CONSTRAINTS = [
    {},
    {"depot": "equal"},
    {"depot": "different", "sent": "less"},
    {"kg": 0.2, "size": "less"},
    {"sent": pd.Timedelta(days=2), "fuel": "less"},
]


def draw_frame(rng, row_count, missing_share):
    """Return rows on coarse grids, so that they tie. The first two are complete and differ everywhere."""

    def draw_codes(level_count):
        return np.r_[0, level_count - 1, rng.integers(0, level_count, row_count - 2)]

    frame = pd.DataFrame(
        {
            "kg": (49 + draw_codes(6)) / 10,
            "fuel": 3.0 ** draw_codes(7),
            "sent": pd.Timestamp("2026-03-27", tz="Europe/Paris") + pd.to_timedelta(draw_codes(9), "D"),
            "size": np.take(LEVELS, draw_codes(4)),
            "colour": np.take(["red", "green", "blue"], draw_codes(3)),
            "ripe": pd.array(draw_codes(2) == 1, "boolean"),
            "depot": np.take(["north", "south"], draw_codes(2)),
        }
    )
    is_missing = rng.random(frame.shape) < missing_share
    is_missing[:2] = False
    is_missing[np.arange(row_count), rng.integers(0, len(MEASURED_COLUMNS), row_count)] = False
    return frame.mask(is_missing)


@dataclass(frozen=True)
class TypedCase:
    seed: int
    row_count: int
    missing_share: float
    metric: str
    constraints: dict

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        self.__dict__.update(
            train=draw_frame(rng, self.row_count, self.missing_share),
            queries=draw_frame(rng, 6, self.missing_share),
            labels=rng.integers(0, 3, self.row_count),
            row_weights=np.r_[np.ones(5), rng.choice([0, 0.1, 0.2, 0.3, 1], self.row_count - 5)],
            importance=dict(zip(MEASURED_COLUMNS, rng.choice([1, 1, 0.3, 2], 6).tolist(), strict=True)),
        )

    @property
    def options(self):
        return {
            "columns": MEASURED_COLUMNS,
            "categorical": "auto",
            "ordinal": {"size": LEVELS},
            "ranked": ["fuel"],
            "importance": self.importance,
            "missing": "skip",
            "metric": self.metric,
            "constraints": self.constraints or None,
        }

    def encode_cells(self, frame, name, ranked=False):
        """Return column `name` of `frame` as the reference takes it, with None for a missing cell."""
        present = self.train[name].dropna()
        encode = {
            "fuel": lambda value: float(reference.compute_rank(value, present.tolist())) if ranked else value,
            "sent": lambda value: (value - present.min()).total_seconds() * 1e9,
            "size": LEVELS.index,
            "ripe": float,
        }.get(name, lambda value: value)
        return [None if pd.isna(value) else encode(value) for value in frame[name]]

    def compute_intervals(self, queries):
        """Return, for each of `queries`, the reference's intervals of the eligible training rows."""
        train, cells = (
            list(
                zip(*(self.encode_cells(frame, name, ranked=True) for name in MEASURED_COLUMNS), strict=True)
            )
            for frame in (self.train, queries)
        )
        divisors = []
        for name, column in zip(MEASURED_COLUMNS, zip(*train, strict=True), strict=True):
            present = [cell for cell in column if cell is not None]
            sigma = 1.0 if name == "colour" else reference.standard_deviation(present)
            divisors.append(reference.divisor(sigma, self.importance[name]))
        mismatch_divisors = [reference.divisor(1.0, self.importance[name]) for name in MEASURED_COLUMNS]
        categorical = [MEASURED_COLUMNS.index("colour")]
        results = [
            reference.intervals(train, each, divisors, None, self.metric, categorical, mismatch_divisors)
            for each in cells
        ]
        for name, condition in self.constraints.items():
            limit = float(condition.value) if isinstance(condition, pd.Timedelta) else condition
            column = self.encode_cells(self.train, name)
            for rows, query in zip(results, self.encode_cells(queries, name), strict=True):
                for row_index in [i for i in rows if not reference.is_eligible(query, column[i], limit)]:
                    del rows[row_index]
        return results


def make_case_strategy(row_counts=(6, 40)):
    return st.builds(
        TypedCase,
        st.integers(0, 2**32),
        st.integers(*row_counts),
        st.sampled_from([0, 0.1, 0.4]),
        st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
        st.sampled_from(CONSTRAINTS),
    )
