"""Times as categories: two values are equal exactly if they denote the same time.

`datetime` has no nanoseconds, and compares two times of one zone by wall clock, which repeats when the
clocks go back. A value with sub-microsecond digits is therefore held as a NumPy scalar or, if it has a time
zone, as a `pandas.Timestamp`. A value in a repeated hour gets a fixed UTC offset.
"""

from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

import numpy as np
lazy import pandas as pd

TIME_TYPES = (datetime, timedelta, np.datetime64, np.timedelta64)
_EPOCH, _UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SUBMICROSECOND_UNITS = ("ns", "ps", "fs", "as")


def to_fixed_offset(value: Any) -> Any:
    """Return `value` with a fixed UTC offset if it is a datetime in a repeated hour, and else unchanged."""
    if not isinstance(value, datetime) or value.tzinfo is None:
        return value
    offset = value.utcoffset()
    if offset is None or value.replace(fold=1 - value.fold).utcoffset() == offset:
        return value
    return value.replace(tzinfo=timezone(offset), fold=0)


def normalise_time(value: Any) -> Any:
    """Return the representation of `value` that is the same from every container and storage unit."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.datetime_data(value.dtype)[0] not in _SUBMICROSECOND_UNITS:
            return value if isinstance(item := value.item(), int) else item  # an int is out of range
        truncated = value.astype(f"{value.dtype.char}8[us]")
        return truncated.item() if truncated == value else value
    if _get_nanosecond(value) and getattr(value, "tzinfo", None) is None:
        return value.to_numpy()
    return to_fixed_offset(value)


def restore_nanoseconds(values: list[Any], nanoseconds: list[int | None]) -> list[Any]:
    """Correct `values`, which a library truncated to microseconds, from the integers that it stores."""
    return [
        _from_nanoseconds(count, value) if count and count % 1000 else value
        for value, count in zip(values, nanoseconds, strict=True)
    ]


def _from_nanoseconds(count: int, truncated: Any) -> Any:
    if not isinstance(truncated, datetime):
        return np.timedelta64(count, "ns")  # a duration, or a time of day as the time since midnight
    if truncated.tzinfo is None:
        return np.datetime64(count, "ns")
    return pd.Timestamp(count, tz=UTC).tz_convert(truncated.tzinfo)


def count_nanoseconds(value: Any) -> int:
    """Return the nanoseconds from the epoch (for a time of day, from midnight) to `value`."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return int(value.astype(f"{value.dtype.char}8[ns]").astype(np.int64))
    if isinstance(value, time):
        value = datetime.combine(_EPOCH, value)
    if isinstance(value, datetime):
        value -= _EPOCH if value.utcoffset() is None else _UTC_EPOCH
    elif isinstance(value, date):
        value -= _EPOCH.date()
    return int(value // _MICROSECOND) * 1000 + _get_nanosecond(value)


def _get_nanosecond(value: Any) -> int:
    """Return the sub-microsecond digits of a pandas timestamp or duration, and 0 for any other value."""
    return getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)


def split_nanoseconds(value: Any) -> tuple[Any, int]:
    """Return a sort key under which NumPy's nanosecond times compare with those of `datetime`."""
    if not isinstance(value, np.datetime64 | np.timedelta64):
        return value, 0
    return value.astype(f"{value.dtype.char}8[us]").item(), count_nanoseconds(value) % 1000
