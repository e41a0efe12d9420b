"""Refuses per-row values that pandas would pair with a table's rows differently than their position does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .containers import is_instance_of_library


def check_row_alignment(data: Any, row_values: Any, input_name: str) -> None:
    """Raise ValueError if the pandas index of `row_values` is that of `data` in another order.

    A `Table` has no index, so the scikit-learn estimators, which pass one, pair by position.
    """
    if (value_labels := _get_row_labels(row_values)) is None or (labels := _get_row_labels(data)) is None:
        return
    if len(labels) != len(value_labels) or labels.equals(value_labels):
        return
    # Equal labels get equal codes, even if the two indexes differ in dtype.
    codes, value_codes = np.split(labels.append(value_labels).factorize()[0], 2)
    if (codes != value_codes).any() and np.array_equal(np.sort(codes), np.sort(value_codes)):
        row_index = int(np.argmax(codes != value_codes))
        raise ValueError(
            f"{input_name} has the table's index labels in another order: row {row_index} is labelled "
            f"{value_labels.tolist()[row_index]!r} in {input_name} and {labels.tolist()[row_index]!r} in the "
            f"table. Pass {input_name}.loc[table.index] to pair the rows by label, or "
            f"{input_name}.to_numpy() to pair them by position."
        )


def _get_row_labels(data: Any) -> Any:
    """Return the index of a pandas object or of a dict of series, and None for any other input."""
    if isinstance(data, Mapping):
        return next((labels for labels in map(_get_row_labels, data.values()) if labels is not None), None)
    if hasattr(type(data), "to_native"):  # narwhals
        data = data.to_native()
    return (
        data.index
        if hasattr(type(data), "iloc") and is_instance_of_library(data, "pandas", "modin")
        else None
    )
