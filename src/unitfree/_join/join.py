"""The public function of the join."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Unpack, overload

from numpy.typing import ArrayLike
lazy import narwhals as nw
lazy import pandas as pd

from .._estimator_queries import IndexOptions, RaggedNeighbours
from .._index_options import accept_index_options
from .._input import Table, read_table
from .._input.alignment import check_row_alignment
from .._input.containers import is_dask, is_instance_of_library, is_sparse
from .._input.frames.annotations import ArrowStream, ArrowTable, NativeFrame, PandasFrame
from .._input.frames.output import check_library_installed, get_frame_library
from .._input.frames.streams import is_stream, read_stream
from .._input.identifiers import check_no_identifier
from .._input.options import check_choice, check_integer
from .._input.table import ColumnNames
from .._neighbours import Neighbours, bind_match_search, get_schema
from .assembly import Frame, assemble_join
lazy from .._input.dask.blocks import map_blocks
lazy from .._input.dask.rows import PersistedFrame
lazy from .._input.frames.arrow import replace_view_types


class _JoinOptions(IndexOptions, total=False):
    radius: ArrayLike
    ties: Literal["all", "first"]
    progress: bool


@overload
def join_nearest[Left: NativeFrame](
    left: Left, right: Any, k: int = 1, **options: Unpack[_JoinOptions]
) -> Left: ...
@overload
def join_nearest(
    left: ArrowStream, right: Any, k: int = 1, **options: Unpack[_JoinOptions]
) -> ArrowTable: ...
@overload
def join_nearest(left: Any, right: Any, k: int = 1, **options: Unpack[_JoinOptions]) -> PandasFrame: ...
@accept_index_options
def join_nearest(
    left: Any,
    right: Any,
    k: int = 1,
    *,
    radius: ArrayLike = math.inf,
    ties: Literal["all", "first"] = "all",
    progress: bool = False,
    **options: Unpack[IndexOptions],
) -> Any:
    """Join each row of `left` to its k nearest rows of `right`.

    `right` is the training table, so σ comes from it alone. Unless `columns` is given, the columns that both
    frames have are measured, and a number named like "id" is an error. A left row has no match if no
    eligible row is within `radius`, or if it has no value in any measured column. It is then kept once, with
    nulls in the added columns.

    Parameters
    ----------
    left : table
        The queries. A Dask frame gives a lazy result.
    right : table
        The rows to match. A Dask frame is persisted, and indexed in shards.
    k : int, default 1
        The number of matches for each left row. A row gets fewer if fewer are eligible and within `radius`.
    radius : float or array-like of shape (left_row_count,), default inf
        The largest distance of a match, in standard deviations.
    ties : {"all", "first"}, default "all"
        With "all", every row that ties with the k-th is joined too, so the order of the rows has no effect
        on which are joined. With "first", a left row has at most `k` matches, and earlier rows win a tie.
    progress : bool, default False
        Whether to show a progress bar.
    $index_options

    Returns
    -------
    frame
        A row for each match, in the order of `left` and then nearest first. It is in the library of `left`,
        which is pandas for an array, a list or a dict, and pyarrow for an Arrow stream.

        It has the columns and pandas index of `left`, the columns of `right`, the right row's pandas index
        labels (or its position) as `index_right` or under the index's own names, and `distance`. No left
        column is renamed. A right name that is already in use gets the suffix ``_right``, and `distance` gets
        ``_``, as often as is needed. pandas integers and booleans become nullable if a null is inserted, and
        always in a Dask frame.

    Raises
    ------
    ConstantColumnError
        If a column to standardise is constant in `right` and `constant="raise"`.
    ValueError
        If an option or a cell is invalid, or the frames have no column in common.
    MemoryError
        If the matches would not fit in memory.

    Examples
    --------
    >>> from unitfree import join_nearest
    >>> parcels = {"kg": [1.4], "mm": [128]}
    >>> boxes = {"kg": [1, 2], "mm": [100, 130], "box": ["small", "large"]}
    >>> join_nearest(parcels, boxes).round(2)
        kg   mm  kg_right  mm_right    box  index_right  distance
    0  1.4  128         2       130  large            1      1.21
    """
    check_choice("ties", ties, "all", "first")
    k = check_integer("k", k, 1)
    left_input, right_input = _read_input(left, "left"), _read_input(right, "right")
    has_default_columns = options.get("columns") is None
    if has_default_columns and left_input.names is not None and right_input.names is not None:
        options["columns"] = _list_shared_columns(left_input.names, right_input.names)
    if is_dask(right):
        rows = PersistedFrame(right)
        index = Neighbours.fit(rows.frame, **options)
    else:
        index, rows = Neighbours.fit(right_input, **options), _wrap_frame(right_input.source).to_native()
    if has_default_columns:
        check_no_identifier(get_schema(index), "right")
    find_matches = bind_match_search(index, k, radius, ties == "all", progress and not is_dask(left))
    join = _Join(find_matches, rows, is_nullable=is_dask(left))
    if is_dask(left):
        return map_blocks(left, "left", join, _Join.join_rows, returns_frame=True)
    check_row_alignment(left, radius, "radius")
    return join.join_rows(left_input)


@dataclass(frozen=True, eq=False)
class _Join:
    """Everything that a block of left rows needs."""

    find_matches: Callable[[Table], RaggedNeighbours]
    right: Any  # a `PersistedFrame`, or a native frame, since a narwhals one cannot be sent to a worker
    is_nullable: bool

    def join_rows(self, left: Table) -> Any:
        matches = self.find_matches(left)
        if get_frame_library(self.right) is None:
            matched = _wrap_frame(self.right.take_rows(matches.indices))
        else:
            matched = _wrap_frame(self.right)[matches.indices]
        return assemble_join(_wrap_frame(left.source), matched, matches, self.is_nullable)


def _read_input(data: Any, input_name: str) -> Table:
    """Return the table of `data`, whose `source` can be read again. A Dask frame gives only its columns."""
    if is_dask(data):
        if not hasattr(type(data), "iloc"):
            raise ValueError(f"{input_name} must be a Dask frame, got a Dask {type(data).__name__}.")
        return read_table(data._meta, input_name)
    if is_sparse(data):
        raise ValueError(
            f"{input_name} is sparse, and a join gives a dense frame. Pass {input_name}.toarray()."
        )
    if is_instance_of_library(data, "xarray") and hasattr(type(data), "data"):
        data = data.data  # pandas would iterate over a DataArray, and make one cell of each row
    if get_frame_library(data) == "pyarrow":  # a stream is consumed once, and a record batch becomes a table
        data = replace_view_types(read_stream(data) if is_stream(data) else data)
    return read_table(data, input_name)


def _list_shared_columns(left_names: ColumnNames, right_names: ColumnNames) -> list[Any]:
    left_set = set(left_names)
    if not (shared := [name for name in right_names if name in left_set]):
        raise ValueError(
            f"left and right have no column in common: left has {list(left_names)}, and right has "
            f"{list(right_names)}. Give the columns to measure the same names in both."
        )
    return shared


def _wrap_frame(data: Any) -> Frame:
    if get_frame_library(data) is None:
        check_library_installed("pandas", "pass both tables as frames of another library")
        data = pd.DataFrame(data)
    frame: Frame = nw.from_native(data, eager_only=True)
    return frame
