"""Infers the schema of a training table, and reads the table under it."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .categories import normalise_levels, sort_categories
from .column_options import Categorical, ColumnOptions, ColumnPlan, Levels, Ordinal, resolve_column_options
from .column_types import ColumnType, infer_column_types
from .encoding import INCONSISTENT_LEVELS, check_category_count, factorise_column
from .identifiers import iter_identifier_errors
from .importance import Importance
from .ranks import RankScale
from .schema import TableSchema
from .spellings import group_spellings, is_ambiguous_order
from .table import Table
from .text import ColumnProblem, TextFinding, TextProfile, find_text_columns, profile_text
from .time_scale import TimeScale, find_time_candidates, read_times
from .validation import read_table

_TEXT_REMEDIES = frozendict(
    {
        ColumnProblem.NUMBERS_AS_TEXT: "Convert the column to numbers, or leave it out of `columns`.",
        ColumnProblem.DATES_AS_TEXT: "Convert the column to dates, or leave it out of `columns`.",
        ColumnProblem.IDENTIFIER: "Leave it out of `columns`.",
    }
)


class SchemaDraft(NamedTuple):
    """The schema of some training rows, with the evidence that can be judged only over all of them."""

    schema: TableSchema
    text_profiles: Mapping[int, TextProfile]  # of the text columns whose meaning no option declares
    sorted_columns: frozenset[int]  # the ordinal columns whose levels are their sorted values
    ranked: bool | frozenset[int]  # the option; the schema has no ranks until `add_ranks`
    refuses_identifiers: bool  # whether `categorical` is "auto", and no option lists the columns

    @classmethod
    def merge(cls, drafts: Sequence[SchemaDraft], value_counts: Sequence[NDArray[Any]]) -> SchemaDraft:
        """Return the draft of a table from those of its row blocks. See `TableSchema.merge`."""
        sorted_columns = frozenset[int]().union(*(draft.sorted_columns for draft in drafts))
        profiles: dict[int, list[TextProfile]] = {}
        for draft in drafts:
            for column, profile in draft.text_profiles.items():
                profiles.setdefault(column, []).append(profile)
        return cls(
            TableSchema.merge([draft.schema for draft in drafts], value_counts, sorted_columns),
            {column: TextProfile.merge(blocks) for column, blocks in profiles.items()},
            sorted_columns,
            drafts[0].ranked,
            drafts[0].refuses_identifiers,
        )

    @property
    def depends_on_all_rows(self) -> bool:
        """Whether a measured number can differ between the schema of a block and that of the table."""
        return bool(self.sorted_columns or self.schema.times or self.schema.ranks)

    def fit_ranks(self, table: Table) -> dict[int, RankScale]:
        """Return the scale of each ranked column of `table`, which the schema has read."""
        schema, resolutions = self.schema, table.get_resolutions()
        if isinstance(self.ranked, bool):
            columns = [
                column
                for column, column_type in enumerate(schema.column_types)
                if self.ranked and column_type is ColumnType.NUMBER
            ]
        else:
            columns = sorted(self.ranked)
        for column in sorted(schema.categories.keys() & columns):
            raise ValueError(
                f"ranked lists {schema.format_label(column)}, which holds categories. "
                "Remove it, or give the column an order with `ordinal`."
            )
        return {
            column: RankScale.fit(table.convert_column(column), resolutions[column])
            for column in columns
            if schema.importance[column]
        }

    def add_ranks(self, ranks: Mapping[int, RankScale]) -> SchemaDraft:
        return self._replace(schema=replace(self.schema, ranks=ranks))

    def rank_training_table(self, table: Table) -> tuple[Table, SchemaDraft]:
        """Return `table`, which has all training rows, with ranks, and the draft that holds their scales."""
        if not self.ranked:
            return table, self
        draft = self.add_ranks(self.fit_ranks(table))
        return draft.schema.rank_table(table), draft

    def iter_text_findings(self, input_name: str) -> Iterator[tuple[int, TextFinding]]:
        schema = self.schema
        for column, profile in sorted(self.text_profiles.items()):
            # Distinct values are no fault in an ordinal column, so it counts none.
            distinct_count = len(schema.categories.get(column, ()))
            if finding := profile.find_problem(input_name, schema.format_label(column), distinct_count):
                yield column, finding

    def iter_text_errors(self, input_name: str) -> Iterator[tuple[int, str]]:
        """Yield each column whose meaning is unclear without an option, with its error message."""
        if self.refuses_identifiers:
            yield from iter_identifier_errors(self.schema, input_name)
        findings = dict(self.iter_text_findings(input_name))
        for column in sorted(self.text_profiles):
            if finding := findings.get(column):
                remedy = _TEXT_REMEDIES[finding.problem]
                if column in self.sorted_columns:
                    remedy = "Text sorts alphabetically: convert the column, or give its levels in `ordinal`."
                yield column, f"{finding.description} {remedy}"
            elif ambiguity := self._describe_ambiguity(column):
                yield column, f"{input_name}, {self.schema.format_label(column)}: {ambiguity}"

    def _describe_ambiguity(self, column: int) -> str | None:
        schema = self.schema
        if is_ambiguous_order(levels := schema.levels.get(column, ())):
            example = f"ordinal={{{schema.get_key(column)!r}: {reprlib.repr(list(levels))}}}"
            return (
                f"its text declares no order, and sorting it gives an arbitrary one. Pass {example} "
                "with all the levels in order, lowest first."
            )
        for first, *others in group_spellings(schema.categories.get(column, ())).values():
            if others:
                return (
                    f"{first!r} and {others[0]!r} may be two spellings of one category. Spell them alike or, "
                    "if they are two categories, list the column in `categorical`."
                )
        return None

    def check_text(self, input_name: str) -> None:
        for _, message in self.iter_text_errors(input_name):
            raise ValueError(message)


def read_training_table(
    data: Any,
    input_name: str,
    categorical: Categorical | None = None,
    importance: Importance | None = None,
    *,
    ordinal: Ordinal | None = None,
) -> tuple[Table, TableSchema]:
    """Return `data` as a numeric table, and the schema that reads queries in the same way."""
    options = ColumnOptions(None, categorical, ordinal, importance)
    table, draft = draft_schema(*resolve_column_options(read_table(data, input_name), options))
    draft.check_text(input_name)
    return table, draft.schema


def draft_schema(table: Table, plan: ColumnPlan) -> tuple[Table, SchemaDraft]:
    """Return the selected training columns `table` as numbers, and their schema."""
    inferred = set(find_text_columns(table) if plan.accepts_text else ()) - {*plan.categorical, *plan.ordinal}
    column_types = infer_column_types(table, plan.categorical | inferred, plan.ordinal, plan.importance)
    factorised, categories, levels, profiles, sorted_columns = {}, {}, {}, {}, set()
    for column in sorted({*plan.categorical, *plan.ordinal, *inferred, *table.non_numeric}):
        if column_types[column] not in (ColumnType.CATEGORY, ColumnType.ORDINAL):
            continue
        location = table.describe_column(column)
        factorised[column] = cells = factorise_column(table, column)
        if column_types[column] is ColumnType.CATEGORY:
            categories[column] = check_category_count(sort_categories(cells.values), location)
        elif (declared := plan.ordinal.get(column) or _get_declared_levels(table, column)) is not None:
            levels[column] = check_category_count(declared, location)
        else:
            levels[column] = check_category_count(sort_categories(cells.values), location)
            sorted_columns.add(column)
        if column in inferred or (column in sorted_columns and any(isinstance(v, str) for v in cells.values)):
            profiles[column] = profile_text(cells, table)
    times = {
        column: values
        for column in find_time_candidates(table)
        if plan.importance[column] and column not in factorised and (values := read_times(table, column))
    }
    scales = {column: TimeScale.fit(values) for column, values in times.items()}
    schema = TableSchema(
        table.column_count,
        table.names,
        categories,
        plan.importance,
        column_types,
        levels,
        plan.selection,
        scales,
    )
    refuses_identifiers = plan.accepts_text and plan.selection is None
    draft = SchemaDraft(schema, profiles, frozenset(sorted_columns), plan.ranked, refuses_identifiers)
    return schema.encode_table(table, factorised, times), draft


def _get_declared_levels(table: Table, column: int) -> Levels | None:
    series = table.non_numeric.get(column)
    if series is None or not series.declares_levels():
        return None
    if not series.has_consistent_levels():
        raise ValueError(f"{table.describe_column(column)}: {INCONSISTENT_LEVELS}")
    levels = normalise_levels(series.get_levels())
    # pandas sorts the levels of an unordered Categorical unless it was given them.
    return levels if series.is_ordered() or not is_ambiguous_order(levels) else None
