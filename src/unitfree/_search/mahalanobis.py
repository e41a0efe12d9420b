"""Fits the Mahalanobis metric, and refuses the options and columns for which it has no meaning."""

from collections.abc import Callable

import numpy as np

from .._input import TableSchema
from .._input.table import SEARCH_HINT
from .._jit import Array
from .._metrics.mahalanobis import (
    MAX_COLUMN_COUNT,
    DependentColumnsError,
    Mahalanobis,
    compute_whitening_matrix,
    make_mahalanobis,
)
from .._scaling.cross_products import CrossProducts
from .columns import MeasuredColumns

_MISSING_HINT = 'metric="mahalanobis" needs complete rows: fill it in, or remove the row'
_PREFIX = 'training data: metric="mahalanobis"'
_MAX_NAMED_COLUMNS = 12


def get_missing_hint(metric: str) -> str:
    """Return the remedy for a missing cell that an index with `metric` refuses."""
    return _MISSING_HINT if metric == "mahalanobis" else SEARCH_HINT


def check_mahalanobis_schema(schema: TableSchema) -> None:
    """Refuse categories, and any importance other than 0 or 1."""
    for column, importance in enumerate(schema.importance):
        if importance and column in schema.categories:
            raise ValueError(
                f"{_PREFIX} takes only numbers, but {schema.format_label(column)} holds categories. Give it "
                'importance 0 or the constraint "equal", or replace it by a boolean column for each category '
                "except one."
            )
        if importance not in (0, 1):
            raise ValueError(
                f'importance must be 0 or 1 with metric="mahalanobis", got {importance} for '
                f"{schema.format_label(column)}. No factor on a column changes that distance: remove the "
                'factor, or use metric="euclidean".'
            )


def fit_mahalanobis(
    columns: MeasuredColumns, row_count: int, extrema: Array, sum_products: Callable[[Array], CrossProducts]
) -> Mahalanobis:
    """Return the metric of the measured `columns`. `sum_products` takes each one's largest magnitude."""
    schema, indices = columns.schema, columns.input_indices
    for column in indices[~columns.scaler.standardised[columns.scaler_indices]][:1]:
        raise ValueError(
            f'scale must include every measured column with metric="mahalanobis", but it leaves out '
            f"{schema.format_label(column)}. Pass scale=True: no column's unit changes that distance."
        )
    if len(indices) > MAX_COLUMN_COUNT:
        raise ValueError(
            f"{_PREFIX} takes at most {MAX_COLUMN_COUNT} columns, got {len(indices)}. Use fewer columns."
        )
    if row_count <= len(indices):
        raise ValueError(
            f"{_PREFIX} needs more rows than columns, got {row_count} rows and {len(indices)} columns, which "
            'are therefore linearly dependent. Use fewer columns, or metric="euclidean".'
        )
    correlations = sum_products(abs(extrema).max(axis=0)).compute_correlations()
    try:
        return make_mahalanobis(compute_whitening_matrix(correlations), np.array(extrema, np.float64))
    except DependentColumnsError as error:
        *others, last = (schema.format_label(column) for column in indices[error.args[0]])
        if len(others) > _MAX_NAMED_COLUMNS:
            others[_MAX_NAMED_COLUMNS - 1 :] = [f"{len(others) - _MAX_NAMED_COLUMNS + 1} others"]
        raise ValueError(
            f"{_PREFIX} needs linearly independent columns, but {last} is a linear function of "
            f"{', '.join(others)}, exactly or to about 0.1% of a standard deviation. Remove one of these "
            "columns, or give it importance 0."
        ) from None
