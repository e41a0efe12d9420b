"""Converts times to floats and back. Proof: proofs_notes/01-invariance.md.

A time's float is the exact number of nanoseconds since the earliest training time, rounded once. It
therefore depends on neither the storage unit, the time zone, row order nor a shift of all times.
"""

from collections.abc import Sequence
from datetime import UTC
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import cells
from .table import Table
from .time_arrays import (
    KIND_DESCRIPTIONS,
    NAT,
    RANGE_PROBLEM,
    UNIT_NANOSECONDS,
    TimeArray,
    TimeKind,
    convert_to_times,
    is_present,
)

_ZONE_REMEDY = "Give every table's column a time zone, or none"
# DuckDB exports an infinite time as the largest count of its type. In nanoseconds, that is a date in 2262.
_INFINITE_COUNTS = frozendict(
    {np.dtype("M8[D]"): 2**31 - 1} | {np.dtype(f"M8[{unit}]"): 2**63 - 1 for unit in ("s", "ms", "us")}
)
_INFINITY_PROBLEM = "the value that stands for an infinite time. Replace it with a null or a finite time"


class TimeScale(NamedTuple):
    """Pickles store the fields by position."""

    kind: TimeKind
    origin: int  # in nanoseconds since 1970, or since zero for durations
    is_date: bool  # whether the training column has no time of day

    @classmethod
    def fit(cls, column: TimeArray) -> TimeScale:
        counts = column.values.view(np.int64)
        if (minimum := counts.min(initial=-1 - NAT)) == NAT:
            minimum = counts.min(initial=-1 - NAT, where=counts != NAT)
        origin = 0 if minimum == -1 - NAT else int(minimum) * UNIT_NANOSECONDS[column.unit]
        return cls(column.kind, origin, column.unit == "D" and column.kind == "naive")

    @classmethod
    def merge(cls, scales: Sequence[TimeScale], location: str) -> TimeScale:
        """Return the scale of a column from the `scales` of its row blocks."""
        if len({scale.kind for scale in scales}) > 1:
            raise ValueError(f"{location}: only some of the blocks have a time zone. {_ZONE_REMEDY}.")
        origin = min(scale.origin for scale in scales)
        return cls(scales[0].kind, origin, all(scale.is_date for scale in scales))

    def encode_cells(self, times: TimeArray | None, table: Table, column: int) -> NDArray[np.float64]:
        """Return the floats of `column` of `table`, for which `read_times` gave `times`."""
        if times is not None and times.kind == self.kind:
            try:
                return _subtract_origin(times, self.origin)
            except cells.InvalidCellError as error:
                raise table.make_cell_error(error.row, column, error.describe_problem()) from None
        for row, cell in enumerate(table.get_cells(column)):
            if is_present(cell):
                differs_by_zone = times is not None and "duration" not in (times.kind, self.kind)
                remedy = (
                    _ZONE_REMEDY if differs_by_zone else "Give the column the type that it had in the fit"
                )
                if isinstance(cell, str):
                    remedy = "It is text: parse the column, as for the fit"
                problem = f"not {KIND_DESCRIPTIONS[self.kind]}, as the training values are. {remedy}"
                message = cells.InvalidCellError(row, column, cell, problem).describe_problem()
                raise table.make_cell_error(row, column, message)
        return np.full(table.row_count, np.nan)

    def decode_values(self, values: NDArray[np.float64], table: Table, column: int) -> NDArray[Any]:
        """Return `values` as the nearest times that `column` of `table` can hold, ties to even."""
        times, code = read_times(table, column), "m" if self.kind == "duration" else "M"
        if times is not None and times.kind != self.kind:  # It has no values, and takes the training type.
            times = None
        unit = times.unit if times else "D" if self.is_date else "us"
        has_object_source = isinstance(table.source, np.ndarray) and table.source.dtype == object
        is_boxed = times is None or times.is_boxed or (has_object_source and column in table.non_numeric)
        unit = "us" if is_boxed and unit == "ns" else unit
        counts = [
            round((Fraction(value) + self.origin) / UNIT_NANOSECONDS[unit]) for value in values.tolist()
        ]
        if max(map(abs, counts)) >= -NAT:
            raise ValueError(
                f"{table.describe_column(column)}: an imputed time is beyond the range of its unit, {unit}. "
                "Convert the column to a coarser unit."
            )
        typed = np.array(counts, np.int64).view(f"{code}8[{unit}]")
        if not is_boxed:
            return typed
        objects = typed.tolist()
        if self.kind == "aware":
            objects = [each.replace(tzinfo=UTC).astimezone(times.zone if times else UTC) for each in objects]
        return np.fromiter(objects, object, len(objects))


def read_times(table: Table, column: int) -> TimeArray | None:
    """Return `column` of `table` as times, or None if it holds something else."""
    try:
        if column in table.non_numeric:
            return table.non_numeric[column].to_times()
        return convert_to_times(table.get_column(column))
    except cells.InvalidCellError as error:
        raise table.make_cell_error(error.row, column, error.describe_problem()) from None


def find_time_candidates(table: Table) -> list[int]:
    """Return the columns whose dtype could hold times."""
    return [*table.non_numeric] + [
        column
        for first_column, part in table.iter_parts()
        if part.dtype.kind in "mMO"
        for column in range(first_column, first_column + part.shape[1])
    ]


def convert_duration(duration: Any) -> float | None:
    """Return `duration` in nanoseconds, rounded once, or None unless it is a duration of a fixed length."""
    try:
        times = convert_to_times(np.fromiter([duration], object, 1))
        return float(_subtract_origin(times, 0)[0]) if times and times.kind == "duration" else None
    except cells.InvalidCellError:
        return None


def _subtract_origin(times: TimeArray, origin: int) -> NDArray[np.float64]:
    """Return count·factor − origin for each count of units in `times`, rounded once, and NaN for NaT."""
    counts, factor = times.values.view(np.int64), UNIT_NANOSECONDS[times.unit]
    quotient, remainder = divmod(origin, factor)
    if not len(counts):
        return np.empty(0)
    minimum, maximum, is_null = int(counts.min()), int(counts.max()), None
    if minimum == NAT:
        is_null = counts == NAT
        counts = np.where(is_null, 0 if maximum == NAT else maximum, counts)
        minimum, maximum = int(counts.min()), int(counts.max())
    if (infinity := _INFINITE_COUNTS.get(times.values.dtype)) in (maximum, -minimum):
        row = int((abs(times.values.view(np.int64)) == infinity).argmax())
        raise cells.InvalidCellError(row, 0, times.values[row], _INFINITY_PROBLEM)
    max_difference = max(maximum - quotient, quotient - minimum)
    if (
        not remainder
        and abs(quotient) < -NAT
        and max_difference < (cells.MAX_SAFE_INTEGER if factor > 1 else -NAT)
    ):
        # The integer difference is exact, and only one of its conversion and the product can round.
        result = np.subtract(counts, quotient, out=np.empty(len(counts)), casting="unsafe")
        if factor > 1:
            result *= factor
    else:
        # Both terms are exact in float64, so only their sum rounds: |low·factor − remainder| < 2⁵³, and the
        # check bounds `high` times the odd part of `factor`.
        shift = 53 - factor.bit_length()
        if ((max_difference >> shift) + 1) * (factor // (factor & -factor)) > cells.MAX_SAFE_INTEGER:
            row = int(counts.argmax() if max_difference == maximum - quotient else counts.argmin())
            raise cells.InvalidCellError(row, 0, times.values[row], RANGE_PROBLEM)
        mask = (1 << shift) - 1
        high, low = (counts >> shift) - (quotient >> shift), (counts & mask) - (quotient & mask)
        result = high * float(factor << shift) + (low * factor - remainder)
    if is_null is not None:
        result[is_null] = np.nan
    return result
