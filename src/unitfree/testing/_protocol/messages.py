"""Format and parse the requests and replies of the line protocol, which docs/porting.md specifies."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from math import isinf, isnan
from typing import NamedTuple

VERSION = 3
_EXCERPT_LENGTH = 200  # characters
_FLOAT_PATTERN = re.compile("[0-9a-fA-F]{16}")

type FloatRows = tuple[tuple[float, ...], ...]

# The metric of each operation that returns the k nearest rows of each query.
NEAREST_METRICS = frozendict(
    {"nearest": "euclidean", "manhattan": "manhattan", "chebyshev": "chebyshev"}
    | {"gaps": "euclidean", "gaps-manhattan": "manhattan", "gaps-chebyshev": "chebyshev"}
)
_SEARCH_PARAMETERS = ("ddof", "k"), ("train", "queries")
# For each operation, the names of its integers and then of its tables.
PARAMETERS = frozendict(
    {
        "hello": (("version",), ()),
        "echo": ((), ("values",)),
        "fit": (("ddof",), ("train",)),
        "reduce": (("ddof",), ("train", "points")),
        "nearest": _SEARCH_PARAMETERS,
        "distances": _SEARCH_PARAMETERS,
        "others": (("ddof", "k"), ("train",)),
        "within": (("ddof",), ("train", "queries", "radii")),
        "voters": _SEARCH_PARAMETERS,
        "classify": (("ddof", "k", "weighted"), ("train", "queries", "labels")),
        "regress": (("ddof", "k"), ("train", "queries", "targets")),
        **dict.fromkeys(NEAREST_METRICS, _SEARCH_PARAMETERS),
    }
)
OPERATIONS = tuple(operation for operation in PARAMETERS if operation != "hello")
# Maps each single-column table to the table whose row count it must have.
PER_ROW_TABLES = frozendict(radii="queries", labels="train", targets="train")


class MalformedLineError(Exception):
    """A line violates the format. This is not a `ValueError`, which would count as a refusal."""


def quote_excerpt(text: str) -> str:
    """Truncate untrusted `text` to `_EXCERPT_LENGTH`, quote it and escape its control characters."""
    return ascii(text[:_EXCERPT_LENGTH]) + ("..." if len(text) > _EXCERPT_LENGTH else "")


def to_hex(*values: float) -> str:
    return struct.pack(f">{len(values)}d", *values).hex(" ", 8)


def from_hex(word: str) -> float:
    if not _FLOAT_PATTERN.fullmatch(word):
        raise MalformedLineError(
            f"a float must be its 64 bits as 16 hex digits, zero-padded, got {quote_excerpt(word)}"
        )
    return float(struct.unpack(">d", bytes.fromhex(word))[0])


def _parse_integer(word: str, name: str, signed: bool = False) -> int:
    if not re.fullmatch("-?[0-9]{1,18}" if signed else "[0-9]{1,18}", word):
        raise MalformedLineError(f"{name} must be 1 to 18 decimal digits, got {quote_excerpt(word)}")
    return int(word)


def _split_words(line: str) -> list[str]:
    return re.findall("[^ \t\r\n]+", line)


def to_float_rows(rows: Iterable[float | Sequence[float]]) -> FloatRows:
    """Convert `rows` to tuples of floats. A number stands for a row with one column."""
    return tuple(tuple(map(float, row if isinstance(row, Iterable) else [row])) for row in rows)


class Request(NamedTuple):
    """An operation with its arguments, in the order of `PARAMETERS`."""

    operation: str
    integers: tuple[int, ...] = ()
    tables: tuple[FloatRows, ...] = ()

    @property
    def queries(self) -> FloatRows:
        """The table whose rows the reply describes: the second one, or the first if it is alone."""
        return self.tables[:2][-1]

    def to_line(self) -> str:
        words = [self.operation, *map(str, self.integers)]
        for rows in self.tables:
            words += [str(len(rows)), str(len(rows[0])), to_hex(*chain.from_iterable(rows))]
        return " ".join(words)

    def to_decimal(self) -> str:
        integer_names, table_names = PARAMETERS[self.operation]
        values = [*self.integers, *([list(row) for row in rows] for rows in self.tables)]
        arguments = zip((*integer_names, *table_names), values, strict=True)
        return " ".join([self.operation, *(f"{name}={value}" for name, value in arguments)])


class Reply(NamedTuple):
    """The status `ok` with its values, or the status `refused` or `error` with an optional reason."""

    status: str
    values: tuple[float | int | str, ...] = ()
    reason: str = ""

    def to_line(self, format_float: Callable[[float], str] = to_hex) -> str:
        words = (format_float(value) if isinstance(value, float) else str(value) for value in self.values)
        return " ".join([self.status, *words, self.reason]).rstrip(" ")

    def to_decimal(self) -> str:
        return self.to_line(repr)


def _parse_table(words: Iterator[str], name: str, allow_missing: bool) -> FloatRows:
    """Consume the table `name` from `words`. It may contain NaN only if `allow_missing` is true."""
    row_count = _parse_integer(next(words, ""), f"the row count of {name}")
    column_count = _parse_integer(next(words, ""), f"the column count of {name}")
    shape = f"{row_count} by {column_count}"
    if not row_count or not column_count:
        raise MalformedLineError(f"{name} must have at least one row and one column, got {shape}")
    # Parsing row by row allocates nothing for a declared shape that the line does not fill.
    rows = []
    for row_index in range(row_count):
        row = tuple(map(from_hex, islice(words, column_count)))
        if len(row) < column_count:
            raise MalformedLineError(f"{name} must have {shape} values, but ends in row {row_index}")
        if invalid := [value for value in row if isinf(value) or (isnan(value) and not allow_missing)]:
            raise MalformedLineError(f"row {row_index} of {name} must be finite, got {invalid[0]}")
        rows.append(row)
    return tuple(rows)


def parse_request(line: str) -> Request:
    words = iter(_split_words(line))
    operation = next(words, "")
    if operation not in PARAMETERS:
        raise MalformedLineError(
            f"the operation must be one of {', '.join(PARAMETERS)}, got {quote_excerpt(operation)}"
        )
    integer_names, table_names = PARAMETERS[operation]
    integers = tuple(_parse_integer(next(words, ""), name) for name in integer_names)
    tables = {name: _parse_table(words, name, operation.startswith("gaps")) for name in table_names}
    if extra := next(words, ""):
        raise MalformedLineError(
            f"{quote_excerpt(extra)} follows a complete request: remove it, or correct the table shapes"
        )
    for name, rows in tables.items():
        if name in PER_ROW_TABLES:
            row_count, column_count = len(tables[PER_ROW_TABLES[name]]), 1
        else:
            row_count, column_count = len(rows), len(tables[table_names[0]][0])
        if (len(rows), len(rows[0])) != (row_count, column_count):
            raise MalformedLineError(
                f"{name} must be {row_count} by {column_count} to match "
                f"{PER_ROW_TABLES.get(name, table_names[0])}, got {len(rows)} by {len(rows[0])}"
            )
    return Request(operation, integers, tuple(tables.values()))


def parse_reply(line: str, request: Request) -> Reply:
    """Parse `line`, and check that it has as many values as `request` calls for."""
    status, *words = _split_words(line) or [""]
    if status in ("refused", "error"):
        return Reply(status, reason=" ".join(words))
    if status != "ok":
        raise MalformedLineError(
            "a reply must start with ok, refused or error: print anything else to stderr"
        )
    if request.operation == "hello":
        return Reply(status, tuple(words))
    row_count, column_count = len(request.queries), len(request.queries[0])
    match request.operation:
        case "echo":
            _check_value_count(words, [row_count * column_count])
        case "fit" | "reduce":  # Constant columns may be removed.
            per_column = 2 if request.operation == "fit" else row_count
            _check_value_count(words, [per_column * kept for kept in range(column_count + 1)])
        case "classify" | "regress":
            _check_value_count(words, [row_count])
        case "within" | "voters":
            _check_length_prefixes(words, row_count)
        case _:
            _check_value_count(words, [row_count * request.integers[1]])
    if request.operation in ("within", "voters", "others", *NEAREST_METRICS):
        # A negative index is well formed but incorrect, so the suite can shrink the input that caused it.
        return Reply(status, tuple(_parse_integer(word, "a row index", signed=True) for word in words))
    return Reply(status, tuple(map(from_hex, words)))


def _check_length_prefixes(words: list[str], list_count: int) -> None:
    """Check that `words` holds exactly `list_count` lists, each preceded by its length."""
    position = 0
    for list_index in range(list_count):
        prefix = words[position] if position < len(words) else ""
        position += 1 + _parse_integer(prefix, f"the length of list {list_index}")
    if position != len(words):
        raise MalformedLineError(f"the list lengths call for {position} values after ok, got {len(words)}")


def _check_value_count(words: list[str], allowed_counts: list[int]) -> None:
    if len(words) not in allowed_counts:
        raise MalformedLineError(
            f"expected {allowed_counts[-1]} values after ok, got {len(words)}: send no row or column count"
        )
