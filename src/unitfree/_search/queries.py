"""The queries of one search. A query's index in the set says where its result goes."""

from dataclasses import dataclass, replace

import numpy as np

from .._index.duplicates import find_first_duplicates
from .._jit import Array


@dataclass(eq=False, slots=True)  # never changed, but a frozen one takes four times as long to create
class QuerySet:
    table: Array  # the measured columns
    resolutions: Array  # the ε of the queries' dtype in each of them
    allow_missing: bool
    input_name: str = "queries"  # this and `first_row` are for messages
    first_row: int = 0
    table_rows: Array | None = None  # the row of `table` for each query; None for all rows in order
    radii: Array | None = None  # None if all are infinite
    excluded_rows: Array | None = None  # the training row that each query skips
    ranges: Array | None = None  # as in `RangeConstraints`; None without constraints
    constraint_cells: Array | None = None  # behind `ranges`; only training rows as queries keep them
    inverse: Array | None = None  # after `deduplicate`: the query that stands for each original one

    def __len__(self) -> int:
        return len(self.table if self.table_rows is None else self.table_rows)

    def get_values(self, queries: Array | slice) -> Array:
        """Return the values of `queries` as float64."""
        if self.table_rows is not None:
            return self.table.take(self.table_rows[queries], axis=0).astype(np.float64, copy=False)
        return self.table[queries] if isinstance(queries, slice) else self.table.take(queries, axis=0)

    def get_radii(self, queries: Array) -> Array:
        return np.full(len(queries), np.inf) if self.radii is None else self.radii[queries]

    def get_ranges(self, queries: Array | slice) -> Array | None:
        return None if self.ranges is None else self.ranges[queries]

    def select(self, queries: Array | slice) -> QuerySet:
        """Return a set of only `queries`, which refers to no other row."""
        return replace(
            self,
            table=self.get_values(queries),
            first_row=self.first_row + (queries.start if isinstance(queries, slice) else 0),
            table_rows=None,
            radii=None if self.radii is None else self.radii[queries],
            excluded_rows=None if self.excluded_rows is None else self.excluded_rows[queries],
            ranges=self.get_ranges(queries),
            constraint_cells=None if self.constraint_cells is None else self.constraint_cells[queries],
        )

    def deduplicate(self, always: bool = False) -> QuerySet:
        """Merge equal queries `always`, or if some lack cells: one with few cells can tie with most rows."""
        is_plain = self.excluded_rows is None and self.radii is None and self.inverse is None
        if not (
            is_plain and len(self) > 1 and (always or (self.allow_missing and np.isnan(self.table).any()))
        ):
            return self
        keys = (
            self.table if self.ranges is None else np.hstack([self.table, self.ranges.reshape(len(self), -1)])
        )
        first_duplicates = find_first_duplicates(keys)
        is_first = first_duplicates == np.arange(len(self))
        if is_first.all():
            return self
        return replace(self.select(is_first.nonzero()[0]), inverse=(is_first.cumsum() - 1)[first_duplicates])

    def check_has_cells(self) -> None:
        """Refuse a query without any measured cell, which is at distance 0 from every row."""
        if self.allow_missing and (is_empty := np.isnan(self.table).all(axis=1)).any():
            query = int((is_empty if self.table_rows is None else is_empty[self.table_rows]).argmax())
            raise ValueError(
                f"{self.describe_query(query)} has no value in any measured column, so no training row is "
                "nearer than another. Fill in a cell, or remove the row."
            )

    def describe_query(self, query: int) -> str:
        row = query if self.inverse is None else int(np.argmax(self.inverse == query))
        return f"{self.input_name}, row {self.first_row + row}"
