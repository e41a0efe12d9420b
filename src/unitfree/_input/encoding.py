"""Converts the cells of a categorical or ordinal column to float codes, and back."""

import math
import reprlib
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import categories, cells
from .categories import Factorisation
from .retyping import RetypedCategoryFinder
from .spellings import fold_spelling, group_spellings
from .table import Table

UNSEEN_CODE = -1.0  # the code of a category that no training row has
MAX_CATEGORIES = 2**24  # codes are float32, whose integers are exact up to here
INCONSISTENT_LEVELS = (
    "the blocks of this ordered category declare different levels, so its order is unknown. Declare one "
    "list, as in astype(pandas.CategoricalDtype(levels, ordered=True)), or list it in `categorical`."
)


class ColumnEncoder:
    """Maps each of a column's fitted `values` to its index among them."""

    def __init__(self, values: tuple[Hashable, ...], is_ordinal: bool) -> None:
        self._values, self._is_ordinal = values, is_ordinal
        self._codes = categories.index_values(map(categories.normalise_category, values))

    def encode_cells(self, column: Factorisation, table: Table, column_index: int) -> NDArray[np.float32]:
        """Return the code of each cell of `column`, or NaN. `table` and `column_index` locate an error."""
        codes: list[float | None] = list(map(self._codes.get, column.values))
        if None in codes:
            for value_index, value in enumerate(column.values):
                if codes[value_index] is None and categories.is_missing(value):
                    codes[value_index] = math.nan
                elif codes[value_index] is None:
                    codes[value_index] = self._codes.get(categories.normalise_category(value), UNSEEN_CODE)
                    if codes[value_index] == UNSEEN_CODE and (problem := self._explain_unseen(value)):
                        row_index = int(np.argmax(column.codes == value_index))
                        raise table.make_cell_error(row_index, column_index, problem)
        return column.map_values(codes, math.nan, np.float32)

    def decode_codes(self, codes: NDArray[np.float64]) -> NDArray[Any]:
        return categories.as_array(list(self._values)).take(codes.astype(np.intp))

    def _explain_unseen(self, value: Hashable) -> str | None:
        """Return None for a new category, and the error text for an unknown level or an altered category."""
        if (original := self._find_retyped(value)) is not None:
            return (
                f"{value!r} is not a category of the fit, but {original!r} is. "
                "Give the column the type that it had in the fit."
            )
        if self._is_ordinal:
            return (
                f"{value!r} is not one of the fit's ordered levels {reprlib.repr(list(self._values))}. "
                "Declare it as a level when you fit, or list the column in `categorical` to remove the order."
            )
        if isinstance(value, str) and (original := self._spellings.get(fold_spelling(value))) is not None:
            return (
                f"{value!r} is not a category of the fit, but may be another spelling of {original!r}. "
                "Spell it as the training data does or, if it is a new category, give it a distinct name."
            )
        return None

    def _find_retyped(self, value: Hashable) -> Hashable | None:
        # Categories of several types are grouped by type, so the first and last show whether there is one.
        value_types = set(map(type, (*self._values[:1], *self._values[-1:], value)))
        return None if value_types in ({str}, {int}) else self._finder.find_original(value)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Each text category by its folded spelling. It is empty if the fit told two spellings apart."""
        groups = group_spellings(self._values)
        has_variants = any(len(group) > 1 for group in groups.values())
        return {} if has_variants else {folded: group[0] for folded, group in groups.items()}

    @cached_property
    def _finder(self) -> RetypedCategoryFinder:
        return RetypedCategoryFinder(self._values)


def factorise_column(table: Table, column_index: int) -> Factorisation:
    try:
        if column_index in table.non_numeric:
            return table.non_numeric[column_index].factorise_cells()
        return categories.factorise_array(table.get_column(column_index))
    except cells.InvalidCellError as error:
        raise table.make_cell_error(error.row, column_index, error.describe_problem()) from None
    except OverflowError:
        raise ValueError(
            f"{table.describe_column(column_index)}: a time is infinite or beyond the range of `datetime`, "
            "so it cannot be a category. Replace it with a null, or convert the column to text."
        ) from None


def check_category_count(values: tuple[Hashable, ...], location: str) -> tuple[Hashable, ...]:
    """Return `values` if float32 can hold their codes. `location` names the column in the error."""
    if len(values) > MAX_CATEGORIES:
        raise ValueError(
            f"{location} has {len(values):,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Merge the rare ones, or give the column importance 0."
        )
    return values
