"""The public class `Matching`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from .._input import read_table, read_training_table
from .._input.columns import Columns, resolve_column_indices
from .._input.frames.annotations import ArrowTable, PandasFrame, PolarsFrame
from .._input.frames.output import FrameLibrary, build_result_frame, get_frame_library
from .._jit import Array
from .._metrics.distances import make_range_error
from .._ranking import csr
from .._runtime.floating_point import disable_flush_to_zero
from .._runtime.memory import check_memory
from .balance import BalanceRow, Estimand, iter_balance_rows
from .effects import Effect, compute_effect
from .profiles import ProfilePairs, Profiles
from .variables import check_outcome_not_matched, get_column_keys, read_outcome, select_variable

_BYTES_PER_PAIR = 96  # the frame's four columns, and the arrays that build them


@dataclass(frozen=True, eq=False, repr=False)
class MatchedData:
    """The data of a matching, and how its columns were read."""

    data: Any  # a copy of the caller's table
    columns: Mapping[Hashable, Array]  # the encoded cells of each matching column
    has_default_columns: bool
    categorical: frozenset[Hashable]
    ordinal: Mapping[Hashable, tuple[Hashable, ...]]


@dataclass(frozen=True, eq=False, repr=False)
class Matching[Frame = Any]:
    """The matches between the treated and the control rows of a table. Create one with `match_rows`.

    The focal rows are those that look for matches: the treated for "att", the controls for "atc", and all
    rows for "ate".

    Attributes
    ----------
    estimand : {"att", "atc", "ate"}
        The option of `match_rows`.
    columns : tuple
        The names, or else the positions, of the columns that the rows were matched on.
    weights : ndarray of float64, shape (row_count,)
        Each row's weight in the matched sample: its own as a matched focal row, which is at most 1, plus
        its weights as a match. Both groups have the same total.
    unmatched : ndarray of int64
        The positions of the focal rows that have no match, ascending. They take no part in an estimate.

    Examples
    --------
    >>> from unitfree import match_rows
    >>> matching = match_rows({"age": [31, 30, 32, 60], "treat": [1, 0, 0, 0]}, "treat")
    >>> matching
    <Matching of 1 treated and 3 control rows on ['age'] for the ATT, 0 unmatched>
    >>> matching.weights.tolist()
    [1.0, 0.5, 0.5, 0.0]
    """

    estimand: Estimand
    columns: tuple[Hashable, ...]
    weights: NDArray[np.float64]
    unmatched: NDArray[np.int64]
    _source: MatchedData
    _profiles: Profiles
    _pairs: ProfilePairs

    @overload
    def to_frame(self, library: None = None) -> Frame: ...
    @overload
    def to_frame(self, library: Literal["pandas"]) -> PandasFrame: ...
    @overload
    def to_frame(self, library: Literal["polars"]) -> PolarsFrame: ...
    @overload
    def to_frame(self, library: Literal["pyarrow"]) -> ArrowTable: ...
    @overload
    def to_frame(self, library: FrameLibrary | None) -> Any: ...
    def to_frame(self, library: FrameLibrary | None = None) -> Any:
        """Return a frame with a row for each matched pair.

        Parameters
        ----------
        library : {"pandas", "modin", "polars", "pyarrow"}, optional
            The frame's library. The default is that of the data, or pandas if the data is not a frame.

        Returns
        -------
        frame
            The columns `row_index` (the focal row) and `match_index`, which are positions in the data and
            sort the frame, `distance` and `weight`. The weights of a fully matched focal row sum to 1.

        Raises
        ------
        ValueError
            If `library` is invalid, or float64 cannot hold a distance.
        MemoryError
            If the frame would not fit in memory.
        """
        sizes, pairs, row_count = self._profiles.sizes, self._pairs, len(self.weights)
        check_memory(
            int(sizes[pairs.focal] @ sizes[pairs.matches]) * _BYTES_PER_PAIR,
            "The frame of all pairs of tied rows",
            "Use `weights`, which has one value for each row.",
        )
        members, offsets = self._profiles.of_row.argsort(kind="stable"), csr.compute_offsets(sizes)
        pair_indices = np.arange(len(pairs.focal)).repeat(sizes[pairs.focal])
        rows = members[csr.select_segments(offsets, pairs.focal)[1]]
        match_profiles = pairs.matches[pair_indices]
        matches = members[csr.select_segments(offsets, match_profiles)[1]]
        rows, pair_indices = rows.repeat(sizes[match_profiles]), pair_indices.repeat(sizes[match_profiles])
        order = (rows * row_count + matches).argsort()
        rows, matches, pair_indices = rows[order], matches[order], pair_indices[order]
        distances = pairs.distances[pair_indices]
        for item in np.flatnonzero(~np.isfinite(distances))[:1]:
            raise make_range_error(
                f"data, row {rows[item]}: the distance to row {matches[item]}", distances[item]
            )
        return self._build_frame(
            {
                "row_index": rows,
                "match_index": matches,
                "distance": distances,
                "weight": pairs.weights[pair_indices],
            },
            library,
        )

    @overload
    def compute_balance(self, columns: Columns | None = None, library: None = None) -> Frame: ...
    @overload
    def compute_balance(self, columns: Columns | None = None, library: FrameLibrary | None = None) -> Any: ...
    @disable_flush_to_zero
    def compute_balance(self, columns: Columns | None = None, library: FrameLibrary | None = None) -> Any:
        """Compare the treated rows with the controls in each column, before and after matching.

        Parameters
        ----------
        columns : sequence of column names or indices, optional
            Any columns of the data. The default is the matching columns.
        library : {"pandas", "modin", "polars", "pyarrow"}, optional
            As for `to_frame`.

        Returns
        -------
        frame
            A row for each column, or for each category of a categorical one. `column` is its name.
            `smd_before` and `smd_after` are the treated mean minus the control mean, divided by the standard
            deviation of the focal group before matching (pooled for "ate"). `variance_ratio_before` and
            `variance_ratio_after` divide the treated variance by that of the controls, and are NaN for a
            category or a column with two values. Missing cells are skipped.

        Raises
        ------
        ValueError
            If `columns` or `library` is invalid, or a column has an invalid cell.
        """
        source, table = self._source, read_table(self._source.data, "data")
        listed = self.columns if columns is None else columns
        indices = resolve_column_indices("columns", listed, table.column_count, table.names)
        if not indices:
            raise ValueError(f"columns must list at least one column, got {columns!r}.")
        is_treated, keys = self._profiles.is_treated[self._profiles.of_row], get_column_keys(table)
        rows: list[BalanceRow] = []
        for index in sorted(indices) if isinstance(listed, set | frozenset) else indices:
            key = keys[index]
            column, schema = read_training_table(
                replace(table.select_columns([index]), names=(key,)),
                "data",
                [key] if key in source.categorical else "auto",
                ordinal={key: source.ordinal[key]} if key in source.ordinal else None,
            )
            rows += iter_balance_rows(column, schema, is_treated, self.weights, self.estimand)
        fields = map(np.array, zip(*rows, strict=True))
        return self._build_frame(dict(zip(BalanceRow._fields, fields, strict=True)), library)

    @disable_flush_to_zero
    def estimate_effect(self, outcome: Any) -> Effect:
        """Estimate the average effect of the treatment on an outcome, over the matched focal rows.

        Parameters
        ----------
        outcome : column name or index, or array-like of shape (row_count,)
            A column of the data that was not matched on, or a number for each row.

        Returns
        -------
        Effect
            The `estimate` and its `standard_error`.

        Raises
        ------
        ValueError
            If `outcome` has a missing or invalid value, if it is a matching column, or if no row is matched.
        """
        source = self._source
        variable = select_variable(read_table(source.data, "data"), outcome, "outcome")
        outcomes = read_outcome(variable)
        check_outcome_not_matched(variable, outcomes, source.columns, source.has_default_columns)
        if not len(self._pairs.focal):
            raise ValueError(
                f"All {len(self.unmatched)} focal rows are unmatched, so there is no effect to estimate. "
                "Loosen `constraints`."
            )
        return compute_effect(self._profiles, self._pairs, outcomes)

    def _build_frame(self, columns: Mapping[str, Array], library: FrameLibrary | None) -> Any:
        return build_result_frame(
            columns, get_frame_library(self._source.data) if library is None else library
        )

    def __repr__(self) -> str:
        treated_count = int(self._profiles.sizes @ self._profiles.is_treated)
        return (
            f"<Matching of {treated_count} treated and {len(self.weights) - treated_count} control rows on "
            f"{list(self.columns)} for the {self.estimand.upper()}, {len(self.unmatched)} unmatched>"
        )
