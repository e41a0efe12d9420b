"""Detects a category whose type changed between fit and query, as it does in a CSV round trip.

Such a value equals no fitted category, and would silently count as unseen. Each value has match keys: the
values that a file reader could turn it into. Two values of different types that share a key are taken to be
one category in two types.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .categories import normalise_category

_BOOLEANS = frozendict(true=True, false=False)


class RetypedCategoryFinder:
    """An index of one column's fitted categories by match key and type."""

    def __init__(self, categories: Iterable[Hashable]) -> None:
        self._categories: dict[Hashable, dict[Hashable, Hashable]] = defaultdict(dict)
        for category in map(normalise_category, categories):
            for key in _iter_match_keys(category):
                self._categories[key].setdefault(_get_type_tag(category), category)

    def find_original(self, value: Hashable) -> Hashable | None:
        """Return a fitted category that differs from `value` only in type, or None."""
        value = normalise_category(value)
        for key in _iter_match_keys(value):
            for type_tag, category in self._categories.get(key, {}).items():
                if type_tag != _get_type_tag(value):
                    return category
        return None


def _get_type_tag(value: Any) -> Any:
    """Return the type of `value`, telling naive datetimes from aware ones and float32 from float64."""
    if isinstance(value, datetime | np.datetime64):
        return "naive" if getattr(value, "tzinfo", None) is None else "aware"
    return "float32" if _is_float32(value) else type(value)


def _is_float32(value: Any) -> bool:
    return type(value) is float and abs(value) < 2**24 and float(np.float32(value)) == value


def _iter_match_keys(value: Any) -> Iterator[Hashable]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    yield str(value)
    if isinstance(value, str):
        yield from _iter_parsed_values(value.strip())
    elif isinstance(value, int):
        yield value
    elif isinstance(value, Real | Decimal) and not isinstance(value, np.timedelta64):
        yield float(str(np.float32(value))) if _is_float32(value) else float(value)
        yield float(value)
    elif isinstance(value, datetime | np.datetime64):
        yield value
        yield datetime  # shared by all, since no naive time equals an aware one
    elif isinstance(value, date):
        yield datetime.combine(value, time())
    elif isinstance(value, time):
        yield value


def _iter_parsed_values(text: str) -> Iterator[Hashable]:
    if text.lower() in _BOOLEANS:
        yield _BOOLEANS[text.lower()]
    for parse in int, float, datetime.fromisoformat, time.fromisoformat:
        with suppress(ValueError):
            yield parse(text)
