"""The test vector file, with a request and its expected reply on each line. docs/porting.md specifies it."""

from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from .. import bounds
from .messages import VERSION, MalformedLineError, Reply, Request, parse_reply, parse_request, quote_excerpt

_LEVELS = ("invariant", "exact")
_FIELDS = ("name", "level", "request", "reply", "request in decimal", "reply in decimal", "note")
# The families that test whether a request is refused, rather than the values of the reply.
_REFUSAL_FAMILIES = ("constant", "varying", "sigma-limit", "transform-limit", "nearest-count")


class ConformanceVector(NamedTuple):
    """One test vector. `reply` is the expected reply, and `note` names the fault that the vector detects."""

    name: str
    level: str
    request: Request
    reply: Reply
    note: str

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    def to_line(self) -> str:
        hex_fields = self.request.to_line(), self.reply.to_line()
        decimal_fields = self.request.to_decimal(), self.reply.to_decimal()
        return "\t".join([self.name, self.level, *hex_fields, *decimal_fields, self.note])

    def is_satisfied_by(self, actual: Reply, precision: str = "float64") -> bool:
        """Return whether `actual` has the expected status and bits, including the sign of a zero.

        Its reason is ignored, and distances may differ by their rounding error in `precision`.
        """
        if self.request.operation == "distances" and self._has_expected_shape(actual):
            return self._has_expected_distances(actual, precision)
        # Removing the only column, because it is constant, leaves an `ok` without values.
        column_removed = self.family == "constant" and actual == Reply("ok")
        return column_removed or actual._replace(reason="").to_line() == self.reply.to_line()

    def explain_failure(self, actual: Reply) -> str:
        """Return the likely cause of the rejected reply `actual`: `note`, if that fits the symptom."""
        tests_refusal = self.family in _REFUSAL_FAMILIES
        if actual.status == "error":
            return "The program failed. Only `refused` counts as a refusal."
        if not self._has_expected_shape(actual):
            if tests_refusal or self.reply.status == "refused":
                return self.note
            return "Valid data is refused, or loses a column. " + self.note
        if self.request.operation == "reduce" and self._is_close(actual, 2.0**-51):
            return "The last bit differs: multiplying by 1/sigma, or mu or sigma not correctly rounded."
        if tests_refusal:
            return "The input is correctly accepted, but the values are wrong: see the other failures first."
        return self.note

    def _has_expected_shape(self, actual: Reply) -> bool:
        if self.request.operation in ("within", "voters"):  # Their length is part of the result.
            return actual.status == self.reply.status
        return (actual.status, len(actual.values)) == (self.reply.status, len(self.reply.values))

    def _has_expected_distances(self, actual: Reply, precision: str) -> bool:
        train, queries = map(np.array, self.request.tables)
        if self.level == "exact":  # The bound for one more column covers the rounding of the expected value.
            return self._is_close(actual, bounds.distance_error(train.shape[1] + 1))
        atol = bounds.sound_distance_error(train, queries, self.request.integers[0], precision).max()
        return self._is_close(actual, bounds.ROUNDOFF, atol)

    def _is_close(self, actual: Reply, rtol: float, atol: float = 0.0) -> bool:
        pairs = zip(map(float, actual.values), map(float, self.reply.values), strict=True)
        return all(abs(value - expected) <= rtol * abs(expected) + atol for value, expected in pairs)


def _format_header(vector_count: int) -> list[str]:
    return [f"# unitfree test vectors, version {VERSION}, {vector_count} cases", "# " + "\t".join(_FIELDS)]


def format_vectors(vectors: Iterable[ConformanceVector]) -> str:
    """Return the text of a vector file that holds `vectors`."""
    lines = [vector.to_line() for vector in vectors]
    return "".join(f"{line}\n" for line in _format_header(len(lines)) + lines)


def _parse_vector(line: str) -> ConformanceVector:
    fields = line.split("\t")
    if len(fields) != len(_FIELDS):
        raise MalformedLineError(f"expected {len(_FIELDS)} tab-separated fields, got {len(fields)}")
    name, level, request_line, reply_line, _, _, note = fields
    if level not in _LEVELS:
        raise MalformedLineError(f"level must be {' or '.join(_LEVELS)}, got {quote_excerpt(level)}")
    request = parse_request(request_line)
    vector = ConformanceVector(name, level, request, parse_reply(reply_line, request), note)
    if vector.to_line() != line:
        raise MalformedLineError("the decimal fields and the hex fields hold different values")
    return vector


def parse_vectors(text: str) -> list[ConformanceVector]:
    lines = text.removesuffix("\n").split("\n")
    vectors = []
    line_number = 1
    try:
        if lines[:2] != (header := _format_header(len(lines[2:]))):
            raise MalformedLineError(f"expected the header {header}")
        for line_number in range(3, len(lines) + 1):
            vectors.append(_parse_vector(lines[line_number - 1]))
    except MalformedLineError as error:
        raise MalformedLineError(
            f"line {line_number} of the vectors: {error}; `unitfree vectors` regenerates them"
        ) from None
    return vectors


def load_shipped_vectors() -> list[ConformanceVector]:
    """Load the vector file that is distributed with the package."""
    return parse_vectors(files("unitfree.testing").joinpath("vectors.tsv").read_text(encoding="ascii"))
