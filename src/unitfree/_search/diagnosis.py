"""After a fit has failed, finds all that is wrong with its table, and the options that would take it.

The table is read again in three passes, each of which leaves out the columns that the one before refused:
columns that cannot be read; text that holds no categories; infinite, missing and constant cells. A pass maps
a function over the row blocks, so that one code path serves memory and Dask. A valid table never gets here.
"""

import reprlib
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._input import Table, TableSchema, cells
from .._input.column_options import ColumnPlan, resolve_column_options
from .._input.constraints import read_constraint_columns, resolve_conditions
from .._input.training import SchemaDraft, draft_schema
from .._jit import Array
from .._moments import Moments
from .._runtime.floating_point import disable_flush_to_zero
from .._runtime.memory import check_memory
from .._scaling.fitting import ConstantColumnError, make_constant_column_error, resolve_scale_mask
from .config import ignore_identity_columns, select_scaled_columns
from .mahalanobis import get_missing_hint
from .options import FitOptions

type BlockMap = Callable[[Callable[[Table], Any]], Sequence[Any]]  # applies a function to each row block

_INPUT_NAME = "training data"
_MAX_LISTED = 20  # problems, or columns in one problem
_MAX_UNREADABLE_COLUMNS = 200  # Past this, the first error is raised alone, to bound the time.
_MAX_LISTED_POSITIONS = 50  # in the option `columns`


@dataclass
class _Report:
    problems: list[str] = field(default_factory=list)
    excluded_columns: set[int] = field(default_factory=set)  # no option but `columns` takes them
    constant_columns: list[int] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)  # as Python source

    def exclude_columns(self, problems: dict[int, str]) -> None:
        self.problems += (problem for _, problem in sorted(problems.items()))
        self.excluded_columns.update(problems)


class _CellSummary(NamedTuple):
    """What the last pass finds in one block."""

    moments: Moments  # of the finite cells
    infinities: dict[int, str]  # the error of each column that has one
    missing_counts: Array
    first_missing: str | None


@contextmanager
def report_all_problems(map_blocks: BlockMap, options: FitOptions) -> Iterator[None]:
    """Replace a ValueError of the enclosed fit by one that lists all the table's problems, if any."""
    try:
        yield
    except ValueError as error:
        report = None
        if options.scaler is None:  # With a given scaler, no option takes a table that does not match it.
            with suppress(ValueError, MemoryError):  # The fault is then in an option, or in the table's size.
                report = _diagnose_table(map_blocks, options, isinstance(error, ConstantColumnError))
        if report is None:
            raise
        raise report from None


def _diagnose_table(map_blocks: BlockMap, options: FitOptions, refuses_constants: bool) -> ValueError | None:
    report = _Report()
    report.exclude_columns(_merge_problems(map_blocks(partial(_find_unreadable_columns, options))))
    drafts, value_counts = zip(
        *map_blocks(partial(_draft_block, options, frozenset(report.excluded_columns))), strict=True
    )
    draft = SchemaDraft.merge(drafts, value_counts)
    _report_text(report, draft, options)

    schema = _ignore_columns(draft.schema, report.excluded_columns)
    summaries = map_blocks(partial(_summarise_cells, schema, get_missing_hint(options.metric)))
    report.exclude_columns(_merge_problems([summary.infinities for summary in summaries]))
    if options.missing == "raise":
        _report_missing_cells(report, schema, summaries, options)
    moments = reduce(add, (summary.moments for summary in summaries))
    is_constant = _find_constant_columns(_ignore_columns(schema, report.excluded_columns), moments, options)
    if moments.rows > 1 and (refuses_constants or options.constant == "raise"):
        _report_constant_columns(report, schema, moments, is_constant, options)
    return _make_error(report, schema, is_constant) if report.problems else None


def _merge_problems(blocks: Sequence[dict[int, str]]) -> dict[int, str]:
    """Return each column's problem in the first block that has one."""
    return {column: problem for block in reversed(blocks) for column, problem in block.items()}


def _ignore_columns(schema: TableSchema, columns: Collection[int]) -> TableSchema:
    fields = {
        name: {column: value for column, value in getattr(schema, name).items() if column not in columns}
        for name in ("categories", "levels", "times")
    }
    importance = tuple(0.0 if column in columns else each for column, each in enumerate(schema.importance))
    return replace(schema, importance=importance, **fields)  # type: ignore[arg-type]


def _describe_failure(function: Callable[..., object], *arguments: Any) -> str | None:
    try:
        function(*arguments)
    except ValueError as error:
        return str(error)
    return None


def _plan_block(block: Table, options: FitOptions) -> tuple[Table, ColumnPlan]:
    """Return the selected columns of `block`, and the plan that reads any text as categories."""
    if options.constraints:
        conditions = resolve_conditions(options.constraints, block.column_count, block.names)
        read_constraint_columns(block, conditions, options.ordinal)
        options = ignore_identity_columns(options, block, conditions)
    table, plan = resolve_column_options(block, options.column_options)
    check_memory(16 * table.row_count * table.column_count, "The table", "Pass fewer rows or columns.")
    return table, plan._replace(accepts_text=True)


@disable_flush_to_zero
def _find_unreadable_columns(options: FitOptions, block: Table) -> dict[int, str]:
    table, plan = _plan_block(block, options)
    suspects = {*table.non_numeric, *plan.ordinal}
    for first_column, part in table.iter_parts():
        if _describe_failure(table.convert_part, part, 0, first_column):
            suspects.update(range(first_column, first_column + part.shape[1]))
    problems = {}
    for column in sorted(suspects):
        if plan.importance[column] and (
            problem := _describe_failure(
                _read_column, table.select_columns([column]), plan.isolate_columns([column])
            )
        ):
            problems[column] = problem
            if len(problems) > _MAX_UNREADABLE_COLUMNS:
                raise ValueError(problem)
    return problems


def _read_column(table: Table, plan: ColumnPlan) -> None:
    draft_schema(table, plan)[0].convert_column(0)


@disable_flush_to_zero
def _draft_block(options: FitOptions, excluded: frozenset[int], block: Table) -> tuple[SchemaDraft, Array]:
    table, plan = _plan_block(block, options)
    importance = tuple(0.0 if column in excluded else each for column, each in enumerate(plan.importance))
    numbers, draft = draft_schema(table, plan._replace(importance=importance))
    return draft, np.count_nonzero(~np.isnan(numbers.to_dense(cells.FLOAT64)), axis=0)


@disable_flush_to_zero
def _summarise_cells(schema: TableSchema, missing_hint: str, block: Table) -> _CellSummary:
    table = schema.read_values(block, block.input_name)
    values = table.to_dense(cells.FLOAT64)
    is_infinite, missing_counts = np.isinf(values), np.count_nonzero(np.isnan(values), axis=0)
    infinities = {
        column: str(_describe_failure(table.select_columns([column]).check_finite, None))
        for column in np.flatnonzero(is_infinite.any(axis=0)).tolist()
    }
    values[:, list(infinities)] = 0
    finite = replace(table, parts=[values], cell_resolutions=table.get_resolutions())
    first_missing = _describe_failure(finite.check_finite, missing_hint)
    return _CellSummary(Moments.of(finite, missing="skip"), infinities, missing_counts, first_missing)


def _report_text(report: _Report, draft: SchemaDraft, options: FitOptions) -> None:
    schema = draft.schema
    if not (options.column_options.accepts_text or draft.text_profiles):  # "auto" is neither given nor needed
        draft = draft._replace(refuses_identifiers=False)
    report.exclude_columns(dict(draft.iter_text_errors(_INPUT_NAME)))
    columns = sorted(draft.text_profiles.keys() & schema.categories.keys() - report.excluded_columns)
    if options.column_options.accepts_text or not columns:
        return
    report.problems += (
        f"{_INPUT_NAME}, {schema.format_label(column)}: it holds text, such as "
        f"{reprlib.repr(schema.categories[column][0])}, and neither `categorical` nor `ordinal` lists it."
        for column in columns
    )
    if options.requires_complete_numbers:
        report.excluded_columns.update(columns)
    elif options.categorical is None:
        report.options["categorical"] = '"auto"'
    else:
        listed = schema.resolve_columns("categorical", options.categorical)
        report.options["categorical"] = repr([schema.get_key(column) for column in (*listed, *columns)])


def _report_missing_cells(
    report: _Report, schema: TableSchema, summaries: Sequence[_CellSummary], options: FitOptions
) -> None:
    counts = np.sum([summary.missing_counts for summary in summaries], axis=0)
    counts[list(report.excluded_columns)] = 0
    if not (columns := np.flatnonzero(counts).tolist()):
        return
    problem = next(summary.first_missing for summary in summaries if summary.first_missing)
    if counts.sum() > 1:
        listed = _truncate_list(
            [f"{counts[column]:,} in {schema.format_label(column)}" for column in columns]
        )
        problem += f" Missing cells: {', '.join(listed)}."
    report.problems.append(problem)
    if options.requires_complete_numbers:
        report.excluded_columns.update(columns)
    else:
        report.options["missing"] = '"skip"'


def _find_constant_columns(schema: TableSchema, moments: Moments, options: FitOptions) -> Array:
    """Return the mask of the constant columns that would be standardised."""
    statistics, is_ranked = moments.compute_statistics(0), np.zeros(schema.column_count, bool)
    if isinstance(options.ranked, bool | np.bool_):
        is_ranked[:] = options.ranked and [each == "number" for each in schema.column_types]
    else:
        is_ranked[schema.resolve_columns("ranked", options.ranked)] = True
    is_ranked[[*schema.categories, *schema.ignored_columns]] = False
    is_scaled = resolve_scale_mask(select_scaled_columns(options.scale, schema), moments)
    return np.where(is_ranked, statistics.maximum <= statistics.minimum, is_scaled & statistics.is_constant)


def _report_constant_columns(
    report: _Report, schema: TableSchema, moments: Moments, is_constant: Array, options: FitOptions
) -> None:
    columns, has_values = np.flatnonzero(is_constant).tolist(), moments.compute_statistics(0).weight_sum > 0
    if not columns or (options.drops_empty_columns and not has_values[columns].any()):
        return
    time_columns = [column for column in columns if column in schema.times and has_values[column]]
    report.problems += (
        f"{_INPUT_NAME}: {schema.format_label(column)} is constant, with the same time in every row."
        for column in time_columns
    )
    if others := sorted(set(columns) - set(time_columns)):
        labelled = replace(moments, names=tuple(map(schema.get_key, range(schema.column_count))))
        report.problems.append(str(make_constant_column_error(labelled, others)))
    report.constant_columns, report.options["constant"] = columns, '"drop"'


def _make_error(report: _Report, schema: TableSchema, is_constant: Array) -> ValueError:
    message, separator = report.problems[0], " "
    if len(report.problems) > 1:
        lines = _truncate_list(
            [problem.removeprefix(_INPUT_NAME).lstrip(",: ") for problem in report.problems]
        )
        message = "\n- ".join([f"{_INPUT_NAME} has {len(report.problems)} problems:", *lines])
        separator = "\n"
    kept = [column for column in range(schema.column_count) if column not in report.excluded_columns]
    if any(schema.importance[column] and not is_constant[column] for column in kept):
        options = {"columns": _format_columns(schema, kept)} if report.excluded_columns else {}
        source = ", ".join(f"{name}={value}" for name, value in (options | report.options).items())
        message += f"{separator}To fit the table as it is, pass: {source}"
    if not report.constant_columns:
        return ValueError(message)
    return ConstantColumnError(message, [schema.training_positions[each] for each in report.constant_columns])


def _format_columns(schema: TableSchema, kept: list[int]) -> str:
    keys: list[Hashable] = list(map(schema.get_key, kept))
    if schema.names is not None or schema.selection is not None or len(kept) <= _MAX_LISTED_POSITIONS:
        return repr(keys)
    return f"set(range({schema.column_count})) - {set(range(schema.column_count)) - set(kept)}"


def _truncate_list(items: list[str]) -> list[str]:
    omitted_count = len(items) - _MAX_LISTED
    return items if omitted_count <= 0 else [*items[:_MAX_LISTED], f"and {omitted_count:,} more"]
