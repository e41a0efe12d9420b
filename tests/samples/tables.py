"""Tables too large for Hypothesis to draw cell by cell, defined by a distribution, a shape and a seed."""

import numpy as np
from hypothesis import strategies as st

from unitfree import reference

RESOLUTIONS = {"float16": 2.0**-9, "float32": reference.FLOAT32_RESOLUTION}


def _make_outlier_table(rng, shape):
    table = rng.normal(size=shape)
    table[rng.integers(shape[0])] = 1e12
    return table


def _make_mostly_zero_table(rng, shape):
    return rng.normal(size=shape).round(1) * (rng.random((shape[0], 1)) < 0.03)


DISTRIBUTIONS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "decimal grid": lambda rng, shape: (50 + rng.integers(-4, 5, shape)) / 10,
    "binary": lambda rng, shape: rng.integers(0, 2, shape) * 1.0,
    "few distinct rows": lambda rng, shape: rng.normal(size=(3, shape[1]))[rng.integers(0, 3, shape[0])],
    "mostly one row": _make_mostly_zero_table,
    "large offset": lambda rng, shape: 1e9 + rng.integers(0, 300, shape) / 10,
    "outlier": _make_outlier_table,
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "tight clusters": lambda rng, shape: (
        rng.normal(size=(4, shape[1]))[rng.integers(0, 4, shape[0])] + 1e-7 * rng.normal(size=shape)
    ),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
    "float32 grid": lambda rng, shape: ((400 + rng.integers(-30, 30, shape)) / 10).astype(np.float32),
    "huge": lambda rng, shape: rng.integers(-9, 10, shape) * 1e160,
    "tiny": lambda rng, shape: rng.integers(-9, 10, shape) * 1e-170,
}
FULL_RANGE_DISTRIBUTIONS = {
    "any exponent": lambda rng, shape: np.ldexp(rng.uniform(-1, 1, shape), rng.integers(-1074, 1024, shape)),
    "near overflow": lambda rng, shape: rng.uniform(-1, 1, shape) * 1.7e308,
    "subnormal": lambda rng, shape: rng.integers(-(2**40), 2**40, shape) * 5e-324,
    "many binades": lambda rng, shape: np.ldexp(rng.uniform(-1, 1, shape), rng.integers(-45, 9, shape)),
}


def make_table(distribution, row_count, column_count, seed=0):
    """Return a table whose first two rows differ in every column, so that no column is constant."""
    table = (DISTRIBUTIONS | FULL_RANGE_DISTRIBUTIONS)[distribution](
        np.random.default_rng(seed), (row_count, column_count)
    )
    table[0] = np.where(
        table[0] == table[1], table[1] / 2 + (table[1] == 0) * (abs(table).max() or 1), table[0]
    )
    return table


def make_table_strategy(distributions, row_counts, column_counts):
    """Return a strategy for the arguments of `make_table`."""
    return st.tuples(
        st.sampled_from(list(distributions)),
        st.sampled_from(row_counts),
        st.sampled_from(column_counts),
        st.integers(0, 2**16),
    )


def compute_exact_intervals(index, train, query, nearest_count=None, excluded_row=None):
    """Return the reference's intervals by row index.

    With `nearest_count`, only rows within 1% of that neighbour's distance are computed. The tie tolerances
    and the errors of the float estimate are far below 1% on the `DISTRIBUTIONS` tables.
    """
    kept, sigma = list(index.scaler.kept), index.scaler.sigma
    rows, query = train[:, kept].astype(float), np.asarray(query, float)[kept]
    resolution = [RESOLUTIONS.get(train.dtype.name, reference.FLOAT64_RESOLUTION)] * len(kept)
    row_indices = np.delete(np.arange(len(rows)), [] if excluded_row is None else excluded_row)
    if nearest_count is not None:
        estimates = np.linalg.norm((rows[row_indices] - query) / sigma, axis=1)
        input_error = 100 * np.linalg.norm(resolution * query / sigma)
        row_indices = row_indices[estimates <= 1.01 * np.sort(estimates)[nearest_count - 1] + input_error]
    interval_by_row, arguments = {}, (sigma.tolist(), resolution)
    for row_index in row_indices.tolist():
        if (row := tuple(rows[row_index].tolist())) not in interval_by_row:
            interval_by_row[row] = reference.interval(query.tolist(), row, *arguments)
    return {row_index: interval_by_row[tuple(rows[row_index].tolist())] for row_index in row_indices.tolist()}


MISSING_PATTERNS = "one cell", "one column", "scattered cells"


def make_low_rank_mixed_table(pattern, query_count):
    """Return enough training rows for PCA, and queries and options. The last column is categorical.

    The training rows lack cells in `pattern`. The first half of the queries follow that pattern,
    and the others lack increasing fractions of their cells.
    """
    rng, row_count, column_count = np.random.default_rng(0), 9000, 128
    table = rng.normal(size=(row_count + query_count, 6)) @ rng.normal(size=(6, column_count))
    table += 0.05 * rng.normal(size=table.shape)
    table[:, -1] = rng.integers(0, 4, len(table))
    rows = np.flatnonzero(rng.random(len(table)) < 0.1)
    rows = rows[:1] if pattern == "one cell" else rows
    table[rows, rng.integers(0, column_count, len(rows)) if pattern == "scattered cells" else 3] = np.nan
    train, queries = np.split(table, [row_count])
    queries[0, 3], incomplete = np.nan, queries[query_count // 2 :, 1:]
    incomplete[rng.random(incomplete.shape) < np.linspace(0.03, 1, len(incomplete))[:, None]] = np.nan
    return train, queries, {"missing": "skip", "categorical": [column_count - 1]}
