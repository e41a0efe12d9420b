"""The option `columns`: which columns of the training table are read, and where a later table has them."""

from collections.abc import Hashable
from typing import NamedTuple

from .categories import index_values
from .table import ColumnNames, Table


class ColumnSelection(NamedTuple):
    """Pickles store the fields by position."""

    indices: tuple[int, ...]  # the position of each selected column in the training table
    column_count: int  # of the training table
    names: ColumnNames | None  # of the training table

    def get_key(self, column: int) -> Hashable:
        """Return the name or else the position by which an option lists the selected `column`."""
        return self.indices[column] if self.names is None else self.names[self.indices[column]]

    def match_table(self, table: Table) -> Table:
        """Return the selected columns of `table`.

        Without names on both sides, `table` must have all the training columns or only the selected ones.
        """
        if self.names is not None:
            names = tuple(self.names[index] for index in self.indices)
            table.check_series_name(names, allows_others=True)
            if table.names is not None and not table.has_default_labels(self.names):
                return self._match_names(table, names)
        if table.column_count == self.column_count:
            return table.select_columns(self.indices)
        if table.column_count != len(self.indices):
            raise ValueError(
                f"{table.input_name}: expected the {self.column_count} training columns or the "
                f"{len(self.indices)} in `columns`, found {table.column_count}. Other columns can be "
                "added or removed only if both tables have column names."
            )
        return table

    def _match_names(self, table: Table, names: ColumnNames) -> Table:
        index_by_name = index_values(table.names or ())
        if omitted := [name for name in names if name not in index_by_name]:
            # A record may omit a key, unless a name that the fit has not seen suggests a misspelling.
            training_names = set(self.names or ())
            unknown = [name for name in index_by_name if name not in training_names]
            if table.is_records and unknown:
                raise ValueError(
                    f"{table.input_name}: the keys {unknown} are not training columns, and these are "
                    f"missing: {omitted}. Correct or remove those keys, or give None for each missing cell."
                )
            if not table.is_records:
                raise ValueError(
                    f"{table.input_name}: columns are matched by name, and these are missing: {omitted}. "
                    "Pass every column that the fit read."
                )
            table = table.append_missing_columns(omitted)
            index_by_name = index_values(table.names or ())
        return table.select_columns([index_by_name[name] for name in names])
