"""The client of the line protocol. It checks the handshake, the float encoding, vectors and properties."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from .._protocol import messages
from .._protocol.messages import OPERATIONS, VERSION, Reply, Request, quote_excerpt, to_float_rows
from .._protocol.server import compute_reply
from .._protocol.vectors import ConformanceVector, load_shipped_vectors
from .._suite.implementation import NearestFunction, ReduceFunction
from .._suite.limits import Limits
from .._suite.report import Failure, Report
from .._suite.runner import check
from ..errors import Broken
from ..oracle import FloatArray
from .process import ChildProcess

_HELLO = Request("hello", (VERSION,))
_REQUIRED_OPERATIONS = {"echo", "reduce"}
_ECHO = Request("echo", (), (to_float_rows([[1, -2.5, 0.1], [-5e-324, 1.7976931348623157e308, -1 / 3]]),))
_ECHO_CAUSE = (
    "Floats are decoded or encoded incorrectly, so no mathematics was checked. Negate each value, keep all "
    "64 bits, write the sign bit first, and use row-major order."
)
_BROKEN_CAUSE = "The program crashed, timed out or violated the protocol, so the run ends here."
_VERSION_CAUSE = (
    f"The program must accept `hello {VERSION}`. Since version 2, only `gaps` has changed: a cell that only "
    "the training row lacks is a mismatch, and no sum is scaled up. Since version 1, w has also gained a "
    "cap. See docs/porting.md."
)


def _make_suite_functions(
    send_request: Callable[[Request], Reply], ddof: int, operations: Sequence[str]
) -> tuple[ReduceFunction, NearestFunction | None]:
    """Wrap `send_request` as the suite's `reduce` and, if `operations` lists it, `nearest`."""

    def call_operation(operation: str, train: FloatArray, points: FloatArray, *integers: int) -> FloatArray:
        tables = to_float_rows(train.tolist()), to_float_rows(points.tolist())
        reply = send_request(Request(operation, (ddof, *integers), tables))
        if reply.status != "ok":
            raise (ValueError if reply.status == "refused" else RuntimeError)(reply.reason)
        return np.array(reply.values).reshape(len(points), -1)

    def reduce(train: FloatArray) -> Callable[[FloatArray], FloatArray]:
        return partial(call_operation, "reduce", train.copy())

    return reduce, partial(call_operation, "nearest") if "nearest" in operations else None


def _parse_greeting(greeting: Reply) -> tuple[list[str], Limits]:
    """Return the operations and size limits that `greeting`, the reply to `hello`, declares."""
    if greeting.status != "ok":
        raise ValueError(_VERSION_CAUSE)
    operations = set()
    limits: dict[str, int] = {}
    requirement = (
        f"The greeting must list echo and reduce, and may list any of {', '.join(OPERATIONS)} "
        "and limits such as rows=500"
    )
    for word in map(str, greeting.values):
        if match := re.fullmatch("([a-z]+)=([0-9]{1,18})", word):
            name, limit = match[1], int(match[2])
            if limits.setdefault(name, limit) != limit:
                raise ValueError(
                    f"The greeting must declare the limit {name} once, got {limits[name]} and {limit}."
                )
        elif word in OPERATIONS:
            operations.add(word)
        else:
            raise ValueError(f"{requirement}, got {quote_excerpt(word)}.")
    if missing := _REQUIRED_OPERATIONS - operations:
        raise ValueError(f"{requirement}, got no {' or '.join(sorted(missing))}.")
    return [operation for operation in OPERATIONS if operation in operations], Limits.from_mapping(limits)


class ProtocolClient:
    """One protocol session with `process`. The handshake sets `operations` and `limits`."""

    def __init__(self, process: ChildProcess) -> None:
        self._process = process
        self._replies: dict[int, Reply] = {}  # keyed by the hash of the request, which can be megabytes long
        self._aborted = False
        self.operations: list[str] = []
        self.limits = Limits()

    def check(
        self, ddof: int, level: str, seed: int, precision: str, progress: Callable[[str, int, int], object]
    ) -> Report:
        """Run the handshake, the echo, the test vectors and the properties, and return one report.

        A failed handshake, a failed echo or a broken process ends the run. The parameters are those of
        `unitfree.testing.check`.
        """
        progress("greeting", 0, 1)
        outcomes = {"greeting": self._perform_handshake()}
        if not any(outcomes.values()):
            echo = ConformanceVector("echo", level, _ECHO, compute_reply(_ECHO), _ECHO_CAUSE)
            outcomes["echo"] = self._run_vector(echo, precision)
        self._aborted = any(outcomes.values())
        families = self._select_families(ddof, level)
        for family_index, (name, vectors) in enumerate(families.items()):
            if not self._aborted:
                progress(name, family_index, len(families))
                results = (self._run_vector(vector, precision) for vector in vectors)
                outcomes[name] = next(filter(None, results), None)
        passed = tuple(name for name, failure in outcomes.items() if failure is None)
        failures = tuple(filter(None, outcomes.values()))
        if self._aborted:
            not_run = (*(name for name in families if name not in outcomes), "properties")
            return Report(level, seed, passed, failures, not_run, precision)
        functions = _make_suite_functions(self._send_request, ddof, self.operations)
        limits = self.limits.to_dict()
        report = check(
            *functions, ddof, level, seed=seed, precision=precision, limits=limits, progress=progress
        )
        failures += tuple(self._translate_snippet(failure, ddof) for failure in report.failures)
        return replace(report, passed=passed + report.passed, failures=failures)

    def _send_request(self, request: Request) -> Reply:
        request_line = request.to_line()
        reply_line = self._process.send_line(request_line)
        try:
            reply = self._replies[hash(request_line)] = messages.parse_reply(reply_line, request)
        except messages.MalformedLineError as error:
            reason = f"the malformed reply {quote_excerpt(reply_line)}: {error}"
            raise self._process.mark_broken(reason) from None
        return reply

    def _perform_handshake(self) -> Failure | None:
        try:
            reply = self._send_request(_HELLO)
        except Broken as error:
            actual, cause = str(error), _BROKEN_CAUSE
        else:
            try:
                self.operations, self.limits = _parse_greeting(reply)
                return None
            except ValueError as error:
                actual, cause = reply.to_line(), str(error)
        expected = "ok echo reduce, and optionally other operations and limits"
        return Failure("greeting", _HELLO.to_line(), expected, actual, cause, self._format_snippet([]))

    def _select_families(self, ddof: int, level: str) -> dict[str, list[ConformanceVector]]:
        """Group by family the vectors that apply to `ddof`, `level` and what the greeting declared."""
        applicable = (
            vector
            for vector in load_shipped_vectors()
            if vector.request.operation in self.operations
            and self._is_within_limits(vector.request)
            and (level == "exact" or (vector.level, vector.request.integers[0]) == (level, ddof))
        )
        return {f"vectors/{name}": list(family) for name, family in groupby(applicable, lambda v: v.family)}

    def _is_within_limits(self, request: Request) -> bool:
        train = request.tables[0]
        if request.operation == "fit":
            return self.limits.can_accept(len(train), len(train[0]), 1)
        integers = dict(zip(messages.PARAMETERS[request.operation][0], request.integers, strict=True))
        k = None if request.operation == "reduce" else integers.get("k", 1)
        return self.limits.can_accept(len(train), len(train[0]), len(request.queries), k)

    def _run_vector(self, vector: ConformanceVector, precision: str) -> Failure | None:
        request = vector.request
        try:
            reply = self._send_request(request)
        except Broken as error:
            actual, cause, self._aborted = str(error), _BROKEN_CAUSE, True
        else:
            if vector.is_satisfied_by(reply, precision):
                return None
            actual = reply.to_decimal()
            cause = vector.note if vector.name == "echo" else vector.explain_failure(reply)
        snippet = self._format_snippet([request.to_line()])
        return Failure(vector.name, request.to_decimal(), vector.reply.to_decimal(), actual, cause, snippet)

    def _translate_snippet(self, failure: Failure, ddof: int) -> Failure:
        """Replace the Python snippet of `failure` with a shell command that sends the same requests.

        Running the snippet against the cached replies reveals those requests.
        """
        request_lines = []

        def replay_request(request: Request) -> Reply:
            request_lines.append(request.to_line())
            if (key := hash(request_lines[-1])) not in self._replies:
                raise Broken
            return self._replies[key]

        reduce, nearest = _make_suite_functions(replay_request, ddof, self.operations)
        with suppress(AssertionError, Broken):
            # The snippet holds generated inputs only, and nothing that the process wrote.
            exec(failure.snippet, {"reduce": reduce, "nearest": nearest})
        return replace(failure, snippet=self._format_snippet(request_lines))

    def _format_snippet(self, request_lines: Iterable[str]) -> str:
        """Return a shell command that pipes the handshake and `request_lines` into the program."""
        quoted = map(shlex.quote, [_HELLO.to_line(), *request_lines])
        return " \\\n  ".join([r"printf '%s\n'", *quoted, f"| {shlex.join(self._process.command)}"])
