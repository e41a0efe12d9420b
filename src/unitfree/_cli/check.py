"""`unitfree check`: test a program through the line protocol, and print the report."""

import argparse
import json
import os
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace

from unitfree.testing._port.client import ProtocolClient
from unitfree.testing._port.process import start_process
from unitfree.testing._protocol.messages import OPERATIONS
from unitfree.testing._suite.report import Report

_MAX_SNIPPET_LENGTH = 4000


def run_check(options: argparse.Namespace) -> int:
    """Test `options.command`. Return 0 if it passed, 1 if it failed, and 2 if nothing was checked."""
    if os.name != "posix":
        return _report_usage_error("this needs Linux or macOS: use WSL, or compare with `unitfree vectors`")
    if options.level == "exact" and options.precision != "float64":
        return _report_usage_error("--level exact compares the bits of float64: omit --level or --precision")
    with ExitStack() as stack:
        try:
            process = stack.enter_context(start_process(options.command, options.timeout))
        except OSError as error:
            remedy = "pass the executable and each of its arguments separately"
            return _report_usage_error(f"cannot start {options.command[0]!r}: {error.strerror}: {remedy}")
        stack.callback(_print_status_line, "")
        client = ProtocolClient(process)
        report = client.check(options.ddof, options.level, options.seed, options.precision, _print_progress)
    if options.json:
        details = {"ddof": options.ddof, "operations": client.operations, "stderr": process.stderr}
        print(
            json.dumps(
                {"ok": report.ok, **asdict(report), "limits": dict(report.limits), **details}, indent=2
            )
        )
    else:
        print(_format_report(report, client.operations, process.stderr))
    return 0 if report.ok else 1


def _report_usage_error(reason: str) -> int:
    print(f"unitfree check: {reason}", file=sys.stderr)
    return 2


def _print_progress(name: str, completed_count: int, total_count: int) -> None:
    _print_status_line(f"[{completed_count + 1}/{total_count}] {name}")


def _print_status_line(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _format_report(report: Report, operations: list[str], stderr: str) -> str:
    lines = []
    if stderr and not report.ok:
        escaped = (line.encode("unicode_escape").decode() for line in stderr.removesuffix("\n").split("\n"))
        lines += ["The end of the program's stderr:", *(f"  | {line}" for line in escaped), ""]
    placeholder = "# The requests are long: run again with --json, and see `snippet`."
    failures = (
        failure if len(failure.snippet) <= _MAX_SNIPPET_LENGTH else replace(failure, snippet=placeholder)
        for failure in report.failures
    )
    lines.append(str(replace(report, failures=tuple(failures))))
    if operations and (unsupported := [operation for operation in OPERATIONS if operation not in operations]):
        lines.append(f"not in the greeting, so not checked: {', '.join(unsupported)}")
    return "\n".join(lines)
