"""The `unitfree` command. The subcommands are imported lazily, so that `--help` is fast.

arguments                                    the flags of the commands for tables
data                                         opens their files, runs one, and reports its errors
predict, impute, search, standardise, match  one module for each of those commands
training, columns, cells                     the training file, the types of its columns, and parsing
reading, batches, writing                    input files, their rows in batches, and output files
errors                                       the library's messages in terms of files and flags
check, compile, demo                         the other commands
"""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from math import inf

lazy from unitfree.testing._protocol.cases import generate_vectors
lazy from unitfree.testing._protocol.server import serve_requests
lazy from unitfree.testing._protocol.vectors import format_vectors

from .. import __version__
from .arguments import DATA_COMMANDS, add_data_arguments
lazy from .check import run_check
lazy from .compile import compile_kernels
lazy from .data import run_data_command
lazy from .demo import run_demo


class _PandasBlocker:
    """An import hook that hides pandas. pyarrow imports it if it can, which takes 0.4 s."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The data commands do not use pandas.", name=name)


def _parse_timeout(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, such as 2.5, got {text!r}")


def _serve_protocol() -> None:
    for reply in serve_requests(line.decode(errors="replace") for line in sys.stdin.buffer):
        print(reply, flush=True)


def _print_vectors() -> None:
    sys.stdout.buffer.write(format_vectors(generate_vectors()).encode("ascii"))


# A handler takes the parsed options and returns the exit status, or None for 0. The lambdas defer the lazy
# imports until a handler is called.
_COMMAND_GROUPS: dict[str, list[tuple[str, Callable[[argparse.Namespace], int | None], str]]] = {
    "commands for tables": [
        (name, lambda options: run_data_command(options), summary) for name, summary in DATA_COMMANDS.items()
    ],
    "commands for porting the library to another language": [
        ("check", lambda options: run_check(options), "test a port through the protocol of docs/porting.md"),
        ("serve", lambda _: _serve_protocol(), "run the exact reference as a line protocol server on stdio"),
        ("vectors", lambda _: _print_vectors(), "write the test vectors to stdout"),
    ],
    "other commands": [
        ("demo", lambda _: run_demo(), "show how units change a prediction, unless standardised"),
        ("compile", lambda _: compile_kernels(), "precompile every kernel, as for a container image"),
    ],
}


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unitfree",
        description="Standardising and nearest neighbours that do not depend on units.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n\n".join(
            "\n".join([f"{title}:", *(f"  {name:<13}{summary}" for name, _, summary in group)])
            for title, group in _COMMAND_GROUPS.items()
        ),
    )
    parser.add_argument("--version", action="version", version=f"unitfree {__version__}")
    commands = parser.add_subparsers(
        required=True, dest="subcommand", metavar="COMMAND", help="see below, and `unitfree COMMAND --help`"
    )
    for name, handler, summary in chain(*_COMMAND_GROUPS.values()):
        commands.add_parser(name, description=summary).set_defaults(handler=handler)
    add_data_arguments(commands.choices)

    check = commands.choices["check"]
    check.usage = "%(prog)s [options] -- COMMAND [ARGUMENT ...]"
    check.epilog = "exit codes: 0 passed, 1 failed, 2 nothing was checked, 128 + n stopped by signal n"
    check.add_argument("command", nargs="+", metavar="COMMAND", help="your program and its arguments")
    check.add_argument(
        "--level",
        choices=("invariant", "exact"),
        default="invariant",
        help="invariant: any sound code (default); exact: the whole contract, bit for bit",
    )
    check.add_argument(
        "--precision",
        choices=("float64", "float32"),
        default="float64",
        help="the arithmetic to allow for at level invariant (default float64)",
    )
    check.add_argument("--ddof", type=int, choices=(0, 1), default=0, help="divide by n - ddof (default 0)")
    check.add_argument("--seed", type=int, default=0, metavar="N", help="of the generated data (default 0)")
    check.add_argument(
        "--timeout", type=_parse_timeout, default=30.0, metavar="SECONDS", help="for each reply (default 30)"
    )
    check.add_argument("--json", action="store_true", help="print the report as one JSON object")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments` (by default `sys.argv[1:]`), and return its exit status."""
    options = _build_parser().parse_args(arguments)
    if arguments is None and options.subcommand in DATA_COMMANDS:
        sys.meta_path.insert(0, _PandasBlocker())  # only in the command's own process
    try:
        exit_status: int = options.handler(options) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return exit_status
