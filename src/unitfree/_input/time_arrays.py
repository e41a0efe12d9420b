"""A column of dates, timestamps or durations as a NumPy time array, whatever its container."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import cells, times
from .categories import is_missing

type TimeKind = Literal["naive", "aware", "duration"]

KIND_DESCRIPTIONS = frozendict(
    naive="a date or a timestamp without a time zone",
    aware="a timestamp with a time zone",
    duration="a duration",
)
UNIT_NANOSECONDS = frozendict(
    D=86_400 * 10**9, h=3_600 * 10**9, m=60 * 10**9, s=10**9, ms=10**6, us=1000, ns=1
)
NAT = np.iinfo(np.int64).min
SCALAR_TYPES = (date, timedelta, np.datetime64, np.timedelta64)
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_NUMPY_TYPES = (np.datetime64, np.timedelta64)
_UNIT_PROBLEM = "not a whole number of nanoseconds. Convert the column to a unit from days to nanoseconds"
RANGE_PROBLEM = "beyond the range of the column's time unit. Replace it or remove the row"


class TimeArray(NamedTuple):
    values: NDArray[Any]  # datetime64 or timedelta64, with NaT where missing, and in UTC if `is_aware`
    is_aware: bool = False
    is_boxed: bool = False  # whether the container holds objects of `datetime`, and not NumPy times
    zone: tzinfo = UTC  # of aware objects, if they all have the same

    @property
    def kind(self) -> TimeKind:
        return "duration" if self.values.dtype.kind == "m" else "aware" if self.is_aware else "naive"

    @property
    def unit(self) -> str:
        return np.datetime_data(self.values.dtype)[0]


def convert_to_times(column: NDArray[Any]) -> TimeArray | None:
    """Return the 1-D `column` as times, or None unless its dtype or its first value is a time."""
    if column.dtype.kind in "mM":
        return TimeArray(_normalise_unit(column))
    if column.dtype != object or not isinstance(next(filter(is_present, column), None), SCALAR_TYPES):
        return None
    return _convert_objects(column.tolist())


def is_present(cell: Any) -> bool:
    return (isinstance(cell, np.ndarray) and cell is not np.ma.masked) or not is_missing(cell)


def _normalise_unit(column: NDArray[Any]) -> NDArray[Any]:
    """Return `column` in native byte order and one of `UNIT_NANOSECONDS`, with NaT where it is masked."""
    (unit, step), code = np.datetime_data(column.dtype), column.dtype.char
    values: NDArray[Any] = np.ma.filled(column, np.int64(NAT).view(column.dtype.newbyteorder("=")))
    if unit in UNIT_NANOSECONDS and step == 1 and values.dtype.isnative:
        return values
    new_unit = unit if unit in UNIT_NANOSECONDS else "D" if unit in ("Y", "M", "W") else "ns"
    converted = values.astype(f"{code}8[{new_unit}]")
    has_no_length = unit == "generic" or (code == "m" and unit in ("Y", "M"))
    for row in np.flatnonzero(~np.isnat(values) & (has_no_length or converted != values))[:1]:
        raise cells.InvalidCellError(row, 0, values[row], _UNIT_PROBLEM)
    return converted


def _convert_objects(objects: list[Any]) -> TimeArray:
    rows = [row for row, cell in enumerate(objects) if type(cell) in SCALAR_TYPES[:2] or is_present(cell)]
    present = [objects[row] for row in rows]
    kind, cell_types = get_time_kind(present[0]), set(map(type, present))
    if cell_types == {date}:
        counts = np.full(len(objects), NAT)
        counts[rows] = np.fromiter(map(date.toordinal, present), np.int64, len(rows)) - _EPOCH_ORDINAL
        return TimeArray(counts.view("M8[D]"), is_boxed=True)
    for row, cell in zip(rows, present, strict=True):
        if get_time_kind(cell) != kind:
            problem = (
                f"not {KIND_DESCRIPTIONS[str(kind)]}, as row {rows[0]} is. Convert the column to one type"
            )
            raise cells.InvalidCellError(row, 0, cell, problem)
    if cell_types.issubset(_NUMPY_TYPES) and len({cell.dtype for cell in present}) == 1:
        values = np.full(len(objects), NAT).view(present[0].dtype)
        values[rows] = present
        return TimeArray(_normalise_unit(values))

    if not cell_types.isdisjoint(_NUMPY_TYPES):
        present = list(map(times.normalise_time, present))
    nanoseconds = list(map(times.count_nanoseconds, present))
    unit = "ns" if any(count % 1000 for count in nanoseconds) else "us"
    if set(map(type, present)) == {date}:
        unit = "D"
    counts, factor = np.full(len(objects), NAT), UNIT_NANOSECONDS[unit]
    for extreme in min(nanoseconds), max(nanoseconds):
        if abs(extreme // factor) >= -NAT:
            row = rows[nanoseconds.index(extreme)]
            raise cells.InvalidCellError(row, 0, objects[row], RANGE_PROBLEM)
    counts[rows] = [count // factor for count in nanoseconds]
    zone = UTC
    if kind == "aware" and all(cell.tzinfo == present[0].tzinfo for cell in present):
        zone = present[0].tzinfo
    return TimeArray(
        counts.view(f"{'m' if kind == 'duration' else 'M'}8[{unit}]"), kind == "aware", True, zone
    )


def get_time_kind(cell: Any) -> TimeKind | None:
    if isinstance(cell, datetime):
        return "naive" if cell.utcoffset() is None else "aware"
    if isinstance(cell, date | np.datetime64):
        return "naive"
    return "duration" if isinstance(cell, timedelta | np.timedelta64) else None
