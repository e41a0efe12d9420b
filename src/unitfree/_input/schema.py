"""The schema of a training table, which converts any later table to numbers and back."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import cells, filling
from .categories import Factorisation, index_values, sort_categories
from .column_types import ColumnType
from .columns import Columns, resolve_column_indices
from .encoding import INCONSISTENT_LEVELS, ColumnEncoder, check_category_count, factorise_column
from .ranks import RankScale
from .selection import ColumnSelection
from .table import ColumnNames, Table
from .time_arrays import TimeArray
from .time_scale import TimeScale, convert_duration, read_times
from .validation import read_table

_TEXT_PROBLEM = "text. Convert it to a number. Only a column of names or labels belongs in `categorical`"
_NUMERIC_KINDS = frozenset("biuf")
_COLUMN_TYPES = frozendict((column_type.value, column_type) for column_type in ColumnType)


@dataclass(frozen=True)
class TableSchema:
    """The names, types and importances of the training columns.

    A category's code is its index in `categories[column]`, which holds the sorted values that occur. An
    ordinal cell is read as its index in `levels[column]`, which holds every declared level. A column of
    importance 0 has neither. With the option `columns`, the schema covers only the `selection`.
    `times` and `ranks` hold the fitted conversions of the time columns and the ranked ones.
    Pickles pass the fields by position, and those of release 0.2 only four.
    """

    column_count: int
    names: ColumnNames | None = None
    categories: Mapping[int, tuple[Hashable, ...]] = frozendict()
    importance: tuple[float, ...] = ()  # by default, 1 for every column
    column_types: tuple[ColumnType, ...] = ()  # by default, NUMBER unless in `categories` or `levels`
    levels: Mapping[int, tuple[Hashable, ...]] = frozendict()
    selection: ColumnSelection | None = None
    times: Mapping[int, TimeScale] = frozendict()
    ranks: Mapping[int, RankScale] = frozendict()

    def __post_init__(self) -> None:
        declared_types = [_COLUMN_TYPES[name] for name in self.column_types]
        column_types = declared_types or [ColumnType.NUMBER] * self.column_count
        for field_name, column_type in ("categories", ColumnType.CATEGORY), ("levels", ColumnType.ORDINAL):
            items = sorted(getattr(self, field_name).items())
            self.__dict__[field_name] = frozendict((column, tuple(values)) for column, values in items)
            for column, _ in items:
                column_types[column] = column_type
        times = frozendict((column, TimeScale(*scale)) for column, scale in sorted(self.times.items()))
        for column, scale in times.items():
            column_types[column] = ColumnType.DURATION if scale.kind == "duration" else ColumnType.TIMESTAMP
        self.__dict__.update(
            times=times,
            ranks=frozendict(
                (column, scale if isinstance(scale, RankScale) else RankScale(*scale))
                for column, scale in self.ranks.items()
            ),
            names=None if self.names is None else tuple(self.names),
            importance=tuple(self.importance) or (1.0,) * self.column_count,
            column_types=tuple(column_types),
            selection=self.selection and ColumnSelection(*self.selection),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.column_count, self.names, dict(self.categories), self.importance
        column_types, selection = tuple(map(str, self.column_types)), self.selection and tuple(self.selection)
        times = {column: tuple(scale) for column, scale in self.times.items()}
        ranks = {column: scale.get_fields() for column, scale in self.ranks.items()}
        return TableSchema, (*arguments, column_types, dict(self.levels), selection, times, ranks)

    @classmethod
    def merge(
        cls,
        schemas: Sequence[TableSchema],
        value_counts: Sequence[NDArray[Any]],
        sorted_columns: Collection[int] = (),
    ) -> TableSchema:
        """Return the schema of a table from the `schemas` of its row blocks.

        `value_counts[block][column]` counts the cells that are present. A block with none in a column does
        not decide that column's type. Numbers, booleans and level indices mean the same under the result as
        in their block, so their moments can be added; category codes do not. Nor do the indices of the
        `sorted_columns`, whose levels are the values that occur, or times, whose origin is the earliest.
        """
        first, has_values = schemas[0], np.array(value_counts) > 0
        column_types, categories, levels, times = list(first.column_types), {}, {}, {}
        typed_columns = {
            column
            for block_types in {schema.column_types for schema in schemas}
            for column, column_type in enumerate(block_types)
            if column_type is not ColumnType.NUMBER
        }
        for column in sorted(typed_columns):
            location = f"training data, {first.format_label(column)}"
            blocks = list(compress(schemas, has_values[:, column])) or [
                next(schema for schema in schemas if schema.column_types[column] is not ColumnType.NUMBER)
            ]
            column_types[column] = _merge_types({schema.column_types[column] for schema in blocks}, location)
            if column_types[column] is ColumnType.CATEGORY:
                values = [value for schema in blocks for value in schema.categories[column]]
                categories[column] = check_category_count(sort_categories(values), location)
            elif column in sorted_columns:
                values = [value for schema in blocks for value in schema.levels[column]]
                levels[column] = check_category_count(sort_categories(values), location)
            elif column_types[column] is ColumnType.ORDINAL:
                if len({schema.levels[column] for schema in blocks}) > 1:
                    raise ValueError(f"{location}: {INCONSISTENT_LEVELS}")
                levels[column] = blocks[0].levels[column]
            elif column in blocks[0].times:
                times[column] = TimeScale.merge([schema.times[column] for schema in blocks], location)
        return replace(
            first, categories=categories, column_types=tuple(column_types), levels=levels, times=times
        )

    def get_key(self, column: int) -> Hashable:
        """Return the name or else the training position by which an option lists `column`."""
        if self.selection is not None:
            return self.selection.get_key(column)
        return int(column) if self.names is None else self.names[column]

    def format_label(self, column: int) -> str:
        return f"column {self.get_key(column)!r}"

    def resolve_columns(self, option_name: str, listed: Columns) -> list[int]:
        """Return the indices of the `listed` training columns, without those that `columns` omits."""
        if self.selection is None:
            return resolve_column_indices(option_name, listed, self.column_count, self.names)
        indices, column_count, names = self.selection
        column_by_index = index_values(indices)
        listed_indices = resolve_column_indices(option_name, listed, column_count, names)
        return [column_by_index[index] for index in listed_indices if index in column_by_index]

    def match_table(self, table: Table) -> Table:
        """Return this schema's columns of the caller's whole `table`."""
        if self.selection is None:
            return table.match_columns(self.column_count, self.names)
        return self.selection.match_table(table)

    @property
    def training_positions(self) -> Sequence[int]:
        """The position of each column in the training table."""
        return range(self.column_count) if self.selection is None else self.selection.indices

    def select_training_columns(self, table: Table, positions: Sequence[int]) -> Table:
        """Return the columns of the caller's whole `table` for any `positions` in the training table."""
        if self.selection is None:
            return self.match_table(table).select_columns(positions)
        indices = tuple(dict.fromkeys((*self.selection.indices, *positions)))
        matched = self.selection._replace(indices=indices).match_table(table)
        column_by_position = index_values(indices)
        return matched.select_columns([column_by_position[position] for position in positions])

    @cached_property
    def reads_floats_unchanged(self) -> bool:
        """Whether a float64 array of `column_count` columns needs no conversion, categories aside."""
        is_permuted = self.selection is not None and self.selection.column_count == self.column_count
        return not (self.levels or self.times or self.ranks or is_permuted)

    def convert_duration(self, column: int, duration: Any) -> float:
        """Return `duration` in the unit of the floats of the time `column`."""
        if column not in self.times:
            raise ValueError(
                f"{self.format_label(column)} holds no times, so expected a number, got {duration!r}."
            )
        if (nanoseconds := convert_duration(duration)) is None:
            raise ValueError(
                f"{self.format_label(column)} holds times, so expected a duration of a fixed length, such as "
                f"datetime.timedelta(days=7), got {duration!r}."
            )
        return nanoseconds

    @cached_property
    def ignored_columns(self) -> tuple[int, ...]:
        """The indices of the columns of importance 0."""
        return tuple(column for column, importance in enumerate(self.importance) if not importance)

    @cached_property
    def _encoders(self) -> Mapping[int, ColumnEncoder]:
        items = *self.categories.items(), *self.levels.items()
        return frozendict((column, ColumnEncoder(values, column in self.levels)) for column, values in items)

    def read_queries(self, data: Any, input_name: str) -> Table:
        """Return `data` as numbers, in the training columns' order. 1-D data or one record is a point."""
        return self.rank_table(self.read_values(data, input_name))

    def read_values(self, data: Any, input_name: str) -> Table:
        """Like `read_queries`, but keep the values of the ranked columns."""
        table = self.match_table(read_table(data, input_name, allow_point=True))
        return self.encode_table(
            table,
            {column: factorise_column(table, column) for column in self._encoders},
            {column: read_times(table, column) for column in self.times},
        )

    def encode_table(
        self, table: Table, factorised: Mapping[int, Factorisation], times: Mapping[int, TimeArray | None]
    ) -> Table:
        """Return `table` as numbers, given its `factorised` categories and levels, and its `times`."""
        codes: dict[int, NDArray[Any]] = {
            column: self._encoders[column].encode_cells(values, table, column)
            for column, values in factorised.items()
        }
        for column, values in times.items():
            codes[column] = self.times[column].encode_cells(values, table, column)
        if self.ignored_columns:
            codes |= dict.fromkeys(self.ignored_columns, np.zeros(table.row_count, np.float32))
        table = _convert_objects(table.replace_columns(codes, _TEXT_PROBLEM) if codes else table)
        # A level's index is exact, although it is stored as float32.
        return _reset_resolutions(table, self.levels) if self.levels else table

    def rank_table(self, table: Table) -> Table:
        """Return the numeric `table` with ranks in its ranked columns."""
        if not self.ranks:
            return table
        ranks, resolutions, has_unstable_ranks = {}, table.get_resolutions(), False
        for column, scale in self.ranks.items():
            ranks[column], is_unstable = scale.encode_values(
                table.convert_column(column), resolutions[column]
            )
            has_unstable_ranks |= is_unstable
        table = _reset_resolutions(table.replace_columns(ranks), ranks)
        return table.replace_fields(has_unstable_ranks=has_unstable_ranks)

    def fill_cells(self, data: Any, encoded_fills: Mapping[int, tuple[ArrayLike, ArrayLike]]) -> Any:
        """Return a copy of `data`, in its own container and types, with some cells filled.

        `encoded_fills` maps a training column to row indices and their values as `read_values` would give
        them: a number, 0 or 1 for a boolean, a category's code, a level's index or a time's float.
        """
        table = self.match_table(read_table(data, "data", allow_point=True))
        source_columns, fills = table.source_columns or range(self.column_count), {}
        for column, (rows, values) in encoded_fills.items():
            if len(row_indices := np.asarray(rows, np.intp)):
                fills[source_columns[column]] = row_indices, self._decode_values(table, column, values)
        levels = {source_columns[column]: declared for column, declared in self.levels.items()}
        return filling.fill_table(table, fills, levels)

    def _decode_values(self, table: Table, column: int, encoded: ArrayLike) -> NDArray[Any]:
        values = np.asarray(encoded, np.float64)
        if column in self.times:
            return self.times[column].decode_values(values, table, column)
        if column in self._encoders:
            return self._encoders[column].decode_codes(values)
        return values.astype(bool) if self.column_types[column] is ColumnType.BOOLEAN else values


def _reset_resolutions(table: Table, columns: Collection[int]) -> Table:
    resolutions = list(table.get_resolutions())
    for column in columns:
        resolutions[column] = cells.FLOAT64_RESOLUTION
    return table.replace_fields(cell_resolutions=resolutions)


def _merge_types(column_types: set[ColumnType], location: str) -> ColumnType:
    if column_types == {ColumnType.NUMBER, ColumnType.BOOLEAN}:
        return ColumnType.NUMBER
    if len(column_types) > 1:
        raise ValueError(
            f"{location}: the blocks have different column types ({', '.join(sorted(column_types))}). "
            "Convert the column to one dtype."
        )
    return column_types.pop()


def _convert_objects(table: Table) -> Table:
    """Convert Python objects to floats now, so that an error about text can name `categorical`."""
    if table.non_numeric:
        table.check_numeric(_TEXT_PROBLEM)
    if {part.dtype.kind for part in table.parts} <= _NUMERIC_KINDS:
        return table
    parts = [
        part if part.dtype.kind in "biuf" else table.convert_part(part, 0, first_column, _TEXT_PROBLEM)
        for first_column, part in table.iter_parts()
    ]
    return table.replace_fields(parts=parts, cell_resolutions=table.get_resolutions())
