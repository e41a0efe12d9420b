"""Read a table with text columns, against scikit-learn's encoder on those columns alone."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.preprocessing import OrdinalEncoder

from unitfree._input import read_training_table

from .timing import compare_with_peers, print_header

# The counts of rows, columns, text columns and categories.
CASES = [(53_940, 9, 3, 7), (100_000, 4, 1, 10_000), (2_900, 80, 43, 6)]


def run_section() -> None:
    print_header()
    for row_count, column_count, text_column_count, category_count in CASES:
        rng, levels = (
            np.random.default_rng(row_count),
            np.array([f"kind {number}" for number in range(category_count)]),
        )
        columns = {
            f"c{j}": rng.choice(levels, row_count) if j < text_column_count else rng.normal(size=row_count)
            for j in range(column_count)
        }
        peer_calls = {
            "scikit-learn": partial(
                OrdinalEncoder().fit_transform, pd.DataFrame(columns).iloc[:, :text_column_count]
            )
        }
        shape = f"{row_count:,} × {column_count}"
        for library, make_frame in ("pandas", pd.DataFrame), ("polars", pl.DataFrame), ("pyarrow", pa.table):
            workload = f"{library}, {shape}, {text_column_count} of text with {category_count:,} categories"
            compare_with_peers(
                workload,
                partial(read_training_table, make_frame(columns), "training data", range(text_column_count)),
                peer_calls,
            )
