"""The maximum input sizes that an implementation declares."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Integral

from ..errors import LimitExceededError

_UNLIMITED = 10**18
# Every property has small cases within these sizes, so no limit can disable a property.
_MIN_LIMITS = frozendict(rows=20, columns=4, queries=16, k=1, work=1000)


@dataclass(frozen=True)
class Limits:
    """Maximum sizes per call. `work` bounds rows × queries × columns of a search, and any array's size."""

    rows: int = _UNLIMITED
    columns: int = _UNLIMITED
    queries: int = _UNLIMITED
    k: int = _UNLIMITED
    work: int = _UNLIMITED

    @classmethod
    def from_mapping(cls, limits: Mapping[str, int] | None) -> Limits:
        """Validate and convert the `limits` argument of `check`."""
        if not isinstance(limits, Mapping | None):
            raise TypeError(f"limits must be a mapping such as {{'rows': 1000}} or None, got {limits!r}.")
        for name, limit in (limits or {}).items():
            if name not in _MIN_LIMITS:
                raise ValueError(f"limits keys must be among {list(_MIN_LIMITS)}, got {name!r}.")
            minimum = _MIN_LIMITS[name]
            if not isinstance(limit, Integral) or limit < minimum:
                raise ValueError(f"limits[{name!r}] must be an integer >= {minimum}, got {limit!r}.")
        return cls(**{name: int(limit) for name, limit in (limits or {}).items()})

    def to_dict(self) -> dict[str, int]:
        """Return the limits that are set."""
        return {name: limit for name, limit in asdict(self).items() if limit != _UNLIMITED}

    def can_accept(self, row_count: int, column_count: int, query_count: int, k: int | None = None) -> bool:
        """Return whether a search, or if `k` is None a fit and a transform, is within the limits."""
        work = column_count * (max(row_count, query_count) if k is None else row_count * query_count)
        sizes = row_count, column_count, query_count, k or 0, work
        return all(size <= getattr(self, name) for name, size in zip(_MIN_LIMITS, sizes, strict=True))

    def check_shape(self, row_count: int, column_count: int, query_count: int, k: int | None = None) -> None:
        """Raise `LimitExceededError` unless `can_accept` is true for these sizes."""
        if not self.can_accept(row_count, column_count, query_count, k):
            sizes = f"{row_count} rows, {column_count} columns and {query_count} queries"
            raise LimitExceededError(f"{sizes} exceed limits={self.to_dict()}.")

    def clip_shape(
        self, row_count: int, column_count: int, query_count: int, k: int | None = None
    ) -> tuple[int, int, int]:
        """Return a shape within the limits. A search first loses queries, down to 4, then its longest axis.

        Rows are removed last, because the choice of code path depends mainly on `row_count`.
        """
        row_count, column_count = min(row_count, self.rows), min(column_count, self.columns)
        query_count, k = min(query_count, self.queries), None if k is None else 1
        while not self.can_accept(row_count, column_count, query_count, k):
            if k is not None and 4 < query_count <= row_count:
                query_count = max(4, query_count // 2)
            elif column_count >= max(row_count, query_count):
                column_count = column_count * 7 // 8
            elif query_count > row_count:
                query_count = query_count * 7 // 8
            else:
                row_count = row_count * 7 // 8
        return row_count, column_count, query_count
