"""The training file, which alone decides the columns that are measured and their types."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._input.classification import ColumnProblem
from .._input.constraints import IDENTITY_CONDITIONS
from .._runtime.progress import open_progress_bar
from .batches import FileBatch
from .cells import CellParser, is_number, is_text
from .columns import ColumnReader, TrainingColumn
from .errors import CommandError, format_count, print_note, translate_library_errors
from .reading import InputFile

_MAX_SUMMARY_NAME_COUNT = 12


class TrainingFile:
    """The whole training file. `select_columns` sets `columns`, the measured ones, sorted by name."""

    def __init__(self, file: InputFile, options: Namespace) -> None:
        self.file, self._options = file, options
        self._cells = file.read_table()
        if not len(self._cells):
            raise CommandError(f"{file.label} has a header but no rows.")
        self._reader = ColumnReader(file)
        self._reader.check_footer(self._cells, self._cells.slice(0, len(self._cells) - 1))
        self._row_indices: Any = range(len(self._cells))  # in the file, of the rows that are kept
        self.columns: list[TrainingColumn] = []
        self._carried: dict[int, str] = {}  # the reason why each other column is not measured
        self._declared_types = dict.fromkeys(self._resolve_names("numeric"), "number")
        self._declared_types |= dict.fromkeys(self._resolve_names("categorical"), "category")
        self.constraints = self._resolve_constraints()
        self._declared_types |= {
            index: "category" for index, each in self.constraints.items() if each in IDENTITY_CONDITIONS
        }
        self._levels = self._resolve_pairs("ordinal")
        self._importance = self._resolve_pairs("importance")
        writes_to_terminal = options.output is None and sys.stdout.isatty()
        self.shows_progress = sys.stderr.isatty() and not (options.quiet or writes_to_terminal)

    @property
    def values(self) -> pa.Table:
        return pa.table({column.name: column.values for column in self.columns})

    def read_column(self, index: int, type_name: str | None = None) -> TrainingColumn:
        """Return column `index`, which has the given `type_name` unless that is None."""
        return self._reader.infer_column(
            self._cells, index, type_name or self._declared_types.get(index), self._levels.get(index)
        )

    def select_columns(self, reserved: Mapping[int, str], numbers_only: bool = False) -> None:
        """Choose the measured columns. `reserved` gives the role of each column that must not be one."""
        listed, excluded = self._resolve_names("columns"), self._resolve_names("exclude")
        for index in listed & reserved.keys():
            raise CommandError(f"--columns lists {self.file.names[index]!r}, which is the {reserved[index]}.")
        for index in self.constraints.keys() & reserved.keys():
            raise CommandError(
                f"{self.file.names[index]!r} is the {reserved[index]}, so it cannot have a constraint."
            )
        for index in range(len(self.file.names)):
            is_selected = index not in excluded and (index in listed or not listed)
            if index in reserved:
                self._carried[index] = reserved[index]
            elif index in self.constraints:
                self._select_constrained_column(self.read_column(index), is_selected)
            elif not is_selected:
                self._carried[index] = "not selected"
            else:
                self._select_column(self.read_column(index), index in listed, numbers_only)
        if not self.columns:
            raise CommandError(
                f"{self.file.label} has no column that can be measured "
                f"({'; '.join(self._describe_columns())}). "
                "Check --delimiter and --skip-rows, or list the columns in --numeric."
            )
        self.columns.sort(key=lambda column: column.name)  # the order of a sum must not follow the file's

    def _select_constrained_column(self, column: TrainingColumn, is_measured: bool) -> None:
        condition = self.constraints[column.index]
        if not column.is_measurable and is_number(column.values.type):
            column = replace(column, type_name="number")
        prefix = f"{self.file.label}, column {column.name!r}"
        if not column.is_measurable or (
            column.type_name == "category" and condition not in IDENTITY_CONDITIONS
        ):
            raise CommandError(
                f"{prefix} cannot have this constraint ({_describe_type(column.type_name)}). --less and "
                "--caliper need numbers, dates or --ordinal levels. For other text, use --equal or "
                "--different."
            )
        is_time = column.type_name in ("timestamp", "duration")
        if not isinstance(condition, str) and isinstance(condition, timedelta) != is_time:
            expected = "a duration, such as 30d" if is_time else "a number without a unit"
            raise CommandError(f"{prefix} is a {column.type_name}, so its --caliper must be {expected}.")
        if not is_measured:
            self._importance[column.index] = 0.0
        self.columns.append(column)

    def _select_column(self, column: TrainingColumn, is_listed: bool, numbers_only: bool) -> None:
        is_requested = is_listed or column.index in self._importance
        if is_requested and not column.is_measurable and is_number(column.values.type):
            column = replace(column, type_name="number")
        if column.is_measurable and (column.type_name == "number" or not numbers_only):
            if self._missing_remedy:
                self._reader.check_missing(column.values, column.index, 0, self._missing_remedy)
            self.columns.append(column)
        elif is_listed:
            raise CommandError(
                f"{self.file.label}: --columns lists {column.name!r}, which cannot be measured "
                f"({_describe_type(column.type_name)}). Remove it, or list it in --numeric"
                + ("." if numbers_only else " or --categorical.")
            )
        else:
            self._carried[column.index] = _describe_type(column.type_name)

    def read_numbers(self, index: int, remedy: str, is_required: pa.Array | None = None) -> pa.Array:
        """Return column `index` as floats. Each row of the mask `is_required` (default: all) needs one."""
        values = self.read_column(index).values
        if not pa.types.is_boolean(values.type):
            values = self.read_column(index, "number").values
        values = values.cast(pa.float64(), safe=False)
        self._reader.check_missing(
            values if is_required is None else pc.if_else(is_required, values, 0.0), index, 0, remedy
        )
        return values

    def keep_rows(self, mask: pa.Array) -> None:
        self._cells, self._row_indices = self._cells.filter(mask), pc.indices_nonzero(mask).to_numpy()
        self.columns = [replace(column, values=column.values.filter(mask)) for column in self.columns]

    def find_spellings(self, index: int, values: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return the sorted distinct `values` of column `index`, and the commonest spelling of each.

        The cells "1" and "1.0" have one value, and the row order must not decide which of them is written.
        """
        cells = CellParser(self._options).clean_cells(self._cells[index])
        spellings, counts = pc.value_counts(cells.drop_null()).flatten()
        candidates = pa.table(
            {"value": values.take(pc.index_in(spellings, cells)), "count": counts, "spelling": spellings}
        )
        candidates = candidates.sort_by(
            [("value", "ascending"), ("count", "descending"), ("spelling", "ascending")]
        )
        distinct = pc.unique(candidates["value"])
        return distinct, candidates["spelling"].take(
            pc.index_in(distinct, candidates["value"])
        ).combine_chunks()

    @property
    def _missing_remedy(self) -> str | None:
        """The advice for a missing cell, or None if missing cells are accepted."""
        if getattr(self._options, "metric", None) == "mahalanobis":
            return "--metric mahalanobis needs complete rows: fill it in, or remove the row."
        return "Pass --missing skip to accept missing cells." if self._options.missing == "raise" else None

    def make_scaler_options(self) -> dict[str, Any]:
        missing = self._options.missing or ("raise" if self._missing_remedy else "skip")
        return {"ddof": self._options.ddof, "constant": self._options.constant, "missing": missing}

    def make_fit_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `Neighbours.fit` for `values`."""
        names = {column.index: column.name for column in self.columns}
        options = self.make_scaler_options() | {
            "categorical": [column.name for column in self.columns if column.type_name == "category"],
            "ordinal": {column.name: column.levels for column in self.columns if column.levels} or None,
        }
        ranks_all = self._options.ranked == ["all"] and self.file.find_column("all") is None
        unscaled = self._resolve_names("unscaled")
        ranked = set() if ranks_all else self._resolve_names("ranked")
        for flag, indices in (
            ("importance", set(self._importance)),
            ("unscaled", unscaled),
            ("ranked", ranked),
        ):
            for index in sorted(indices - names.keys()):
                raise CommandError(
                    f"--{flag} lists {self.file.names[index]!r}, which is not measured "
                    f"({self._carried[index]})."
                )
        if self._options.metric:
            options["metric"] = self._options.metric
        if self._options.ranked:
            options["ranked"] = ranks_all or sorted(names[index] for index in ranked)
        if self.constraints:
            options["constraints"] = {names[index]: each for index, each in self.constraints.items()}
        if self._importance:
            options["importance"] = {names[index]: factor for index, factor in self._importance.items()}
        if unscaled:
            options["scale"] = [
                c.name for c in self.columns if c.index not in unscaled and c.type_name != "category"
            ]
        return options

    def get_batch(self) -> FileBatch:
        return FileBatch(self.file, self._cells, self.values, [column.index for column in self.columns])

    def iter_query_batches(self, file: InputFile) -> Iterator[FileBatch]:
        """Yield the rows of `file`, with the values of the measured columns in the training file's types."""
        indices = [
            file.get_column_index(
                self.file.names[column.index], f"it is measured in {self.file.label}; see --exclude"
            )
            for column in self.columns
        ]
        reader, row_offset = ColumnReader(file), 0
        index_by_name = dict(zip(self.values.column_names, indices, strict=True))
        unseen: dict[str, tuple[int, Any]] = {}
        categories = {
            c.name: pc.unique(c.values.drop_null())
            for c in self.columns
            if c.type_name == "category" and self.constraints.get(c.index) != "different"
        }
        with open_progress_bar(0, self.shows_progress, " rows") as advance:
            for cells in file.iter_batches():
                if file.is_exhausted:
                    reader.check_footer(cells, self._cells)
                values = {}
                for column, index in zip(self.columns, indices, strict=True):
                    values[column.name] = reader.parse_column(cells[index], column, index, row_offset)
                    if self._missing_remedy:
                        reader.check_missing(values[column.name], index, row_offset, self._missing_remedy)
                for name, known in categories.items():
                    present = values[name].drop_null()
                    if len(new := present.filter(pc.invert(pc.is_in(present, known)))):
                        if is_text(known.type) and self._options.merge_spellings is None:
                            reader.check_spellings(values[name], known, index_by_name[name], row_offset)
                        elif is_text(known.type):  # The library too would refuse another spelling.
                            renamed = pc.binary_join_element_wise(values[name], "(new)", " ")
                            values[name] = pc.if_else(pc.is_in(values[name], known), values[name], renamed)
                        count, example = unseen.get(name, (0, new[0].as_py()))
                        unseen[name] = count + len(new), example
                yield FileBatch(file, cells, pa.table(values), indices, row_offset)
                row_offset += len(cells)
                advance(len(cells))
        for name, (count, example) in unseen.items():
            self.print_note(
                f"{file.label}: no training row matches {format_count(count, 'cell')} of {name!r}, "
                f"such as {example!r}."
            )

    def translate_errors(self) -> AbstractContextManager[None]:
        return translate_library_errors(self.file.label, self._row_indices)

    def print_note(self, text: str) -> None:
        if not self._options.quiet:
            print_note(text)

    def print_summary(self) -> None:
        self.print_note(
            "\n  ".join(
                [f"{self.file.label}: {format_count(len(self._cells), 'row')}", *self._describe_columns()]
            )
        )

    def _describe_columns(self) -> Iterator[str]:
        groups: dict[str, list[str]] = {}
        for column in sorted(self.columns, key=lambda column: column.index):
            missing = f" ({column.values.null_count:,} missing)" if column.values.null_count else ""
            title, condition = column.type_name, self.constraints.get(column.index)
            if condition is not None:
                if condition in IDENTITY_CONDITIONS or self._importance.get(column.index) == 0:
                    title = "not measured"
                title += (
                    f" (constraint: {condition if isinstance(condition, str) else f'within {condition}'})"
                )
            groups.setdefault(title, []).append(column.name + missing)
        for index, reason in self._carried.items():
            name = self.file.get_column_name(index)
            groups.setdefault(f"not measured ({reason})", []).append(name)
        for title, names in groups.items():
            shown = names if title.startswith("not measured") else names[:_MAX_SUMMARY_NAME_COUNT]
            remainder = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
            escaped = (name if name.isprintable() else repr(name) for name in shown)
            yield f"{title}: {', '.join(escaped)}{remainder}"

    def _resolve_names(self, flag: str) -> set[int]:
        """Return the columns that `flag` lists. A comma separates two names, unless it is part of one."""
        arguments: Iterable[str] = getattr(self._options, flag)
        return {
            self.file.get_column_index(name, f"listed in --{flag}")
            for argument in arguments
            for name in (argument.split(",") if self.file.find_column(argument) is None else [argument])
        }

    def _resolve_constraints(self) -> dict[int, Any]:
        constraints = self._resolve_pairs("caliper")
        for condition in (*IDENTITY_CONDITIONS, "less"):
            for index in self._resolve_names(condition):
                if index in constraints:
                    raise CommandError(
                        f"{self.file.names[index]!r} has two constraints. A column can have only one."
                    )
                constraints[index] = condition
        return constraints

    def _resolve_pairs(self, flag: str) -> dict[int, Any]:
        pairs = getattr(self._options, flag)
        return {self.file.get_column_index(name, f"listed in --{flag}"): value for name, value in pairs}


def _describe_type(type_name: str) -> str:
    return "unsupported type" if type_name is ColumnProblem.UNREADABLE else type_name.replace("_", " ")
