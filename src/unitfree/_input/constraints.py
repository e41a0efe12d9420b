"""The option `constraints`: reads the cells that it tests, and turns a query's cells into eligible ranges.

The constraint columns have a schema of their own, because they are read whether or not they are measured.
"""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .column_options import ColumnOptions, ColumnPlan, Ordinal, resolve_column_options
from .columns import resolve_column_indices
from .schema import TableSchema
from .table import ColumnNames, Table, format_column_label
from .training import SchemaDraft, draft_schema

type Condition = Literal["equal", "different", "less"] | float | datetime.timedelta | np.timedelta64
type ConstraintOption = Mapping[Any, Condition]

IDENTITY_CONDITIONS = "equal", "different"  # they read their column as categories, and do not measure it
# This covers two roundings of both cells and of the caliper, and those of the range.
CALIPER_RESOLUTION_FACTOR = 1.5
MAX_CALIPER_SLACK = 2.0**-9  # of the caliper, so that coarse cells cannot widen it much


def resolve_conditions(option: Any, column_count: int, names: ColumnNames | None) -> dict[int, Any]:
    """Return the validated condition of each constrained column, by column index."""
    if not isinstance(option, Mapping):
        raise ValueError(f"constraints must be a mapping from column to condition, got {option!r}.")
    columns = resolve_column_indices("constraints", list(option), column_count, names)
    conditions = dict(sorted(zip(columns, option.values(), strict=True), key=lambda item: item[0]))
    for column, condition in conditions.items():
        if isinstance(condition, str) and condition in (*IDENTITY_CONDITIONS, "less"):
            continue
        if isinstance(condition, datetime.timedelta | np.timedelta64):
            is_valid = bool(condition >= condition * 0)
        else:
            is_valid = (
                isinstance(condition, Real | Decimal)
                and not isinstance(condition, bool)
                and float(condition) >= 0
            )
        if not is_valid:
            raise ValueError(
                f"constraints for {format_column_label(column, names)} must be 'equal', 'different', "
                f"'less', or a number or duration >= 0, got {condition!r}."
            )
    return conditions


def is_identity_condition(condition: Any) -> bool:
    return isinstance(condition, str) and condition in IDENTITY_CONDITIONS


@dataclass(frozen=True)
class Constraints:
    """The fitted constraints. Each tuple has an item for each constrained column. Pickles pass the fields."""

    columns: tuple[int, ...]  # in the training table
    conditions: tuple[str | float, ...]  # a caliper is in the unit of the encoded cells
    resolutions: tuple[float, ...]  # the ε of the training cells
    schema: TableSchema  # of the constrained columns alone

    def __reduce__(self) -> tuple[Any, ...]:
        return Constraints, (self.columns, self.conditions, self.resolutions, self.schema)

    @cached_property
    def is_negated(self) -> NDArray[np.bool_]:
        return np.array([condition == "different" for condition in self.conditions])

    @cached_property
    def max_spreads(self) -> NDArray[np.float64]:
        """The spread down to which the tree splits each column. A leaf then spans about two calipers."""
        by_name = {"equal": 0.0, "different": math.inf, "less": math.inf}
        return np.array([by_name[each] if isinstance(each, str) else each / 2 for each in self.conditions])

    def read_cells(self, table: Table) -> tuple[NDArray[np.float64], list[float]]:
        """Return the constrained cells of `table`, which has only those columns, and their ε."""
        encoded = self.schema.read_queries(table, table.input_name)
        return encoded.to_points(allow_missing=True), encoded.get_resolutions()

    def compute_ranges(self, values: NDArray[np.float64], resolutions: Any) -> NDArray[np.float64]:
        """Return [query, constraint, 2]: the closed range that a row's cell is tested against."""
        ranges = values[:, :, None].repeat(2, axis=2)
        for j, condition in enumerate(self.conditions):
            if condition == "less":
                ranges[:, j, 0], ranges[:, j, 1] = -math.inf, np.nextafter(values[:, j], -math.inf)
            elif not isinstance(condition, str):
                resolution = CALIPER_RESOLUTION_FACTOR * max(resolutions[j], self.resolutions[j])
                with np.errstate(over="ignore"):
                    slack = np.minimum(
                        resolution * (abs(values[:, j]) + condition), MAX_CALIPER_SLACK * condition
                    )
                    ranges[:, j] += (condition + slack)[:, None] * [-1, 1]
        return ranges


def read_constraint_columns(
    table: Table, conditions: dict[int, Any], ordinal: Ordinal | None
) -> tuple[Table, SchemaDraft]:
    """Return the columns of the unconverted training `table` that have `conditions`, and their schema."""
    levels = resolve_column_options(table, ColumnOptions(ordinal=ordinal))[1].ordinal
    categorical = frozenset(j for j, each in enumerate(conditions.values()) if is_identity_condition(each))
    ordered = {
        j: levels[column] for j, column in enumerate(conditions) if column in levels and j not in categorical
    }
    plan = ColumnPlan(None, (1.0,) * len(conditions), categorical, ordered, accepts_text=True)
    encoded, draft = draft_schema(table.select_columns(list(conditions)), plan)
    for j, (column, condition) in enumerate(conditions.items()):
        if j in draft.schema.categories and not is_identity_condition(condition):
            raise ValueError(
                f"{table.input_name}, {format_column_label(column, table.names)} holds text or categories. "
                "In constraints, 'less' and a caliper need an order. Convert the column to numbers or dates, "
                "or give its levels in `ordinal`. For text, use 'equal' or 'different'."
            )
    return encoded, draft


def make_constraints(
    conditions: dict[int, Any], schema: TableSchema, resolutions: NDArray[np.float64]
) -> Constraints:
    """Return the constraints for `conditions`, whose columns `schema` describes."""
    converted = tuple(_convert_condition(each, schema, j) for j, each in enumerate(conditions.values()))
    return Constraints(tuple(conditions), converted, tuple(resolutions.tolist()), schema)


def _convert_condition(condition: Any, schema: TableSchema, column: int) -> str | float:
    if isinstance(condition, str):
        return condition
    if column in schema.times or isinstance(condition, datetime.timedelta | np.timedelta64):
        return schema.convert_duration(column, condition)
    return float(condition)
