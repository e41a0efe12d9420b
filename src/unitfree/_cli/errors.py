"""Error reporting for the data commands, in terms of files and flags."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# A keyword argument in a message of the library, such as `constant="drop"`, that has a flag of the same name.
_KEYWORD_PATTERN = re.compile(
    r"\b(columns|categorical|ordinal|ranked|importance|metric|constant|missing|ddof|weights|unmatched"
    r'|estimand|class_weight|sample_weight)=(?:"(\w+)"|\[[^\]]*\]|\{[^}]*\}|\.\.\.)?'
)
_PHRASES = frozendict(
    {
        "fit with --": "pass --",
        "a masked result": "an empty cell",
        "a comparison, such as treatment == ": "the treated rows' value, as in --treated ",
        ", and pass booleans that are true for the treated": "",
        "Call match_rows": "Run the command",
        "Pass replace=True": "Remove --no-replace",
        "replace=True": "replacement",
        "replace=False": "--no-replace",
        "`columns`": "--columns",
        "`ordinal`": "--ordinal",
        "`categorical`": "--categorical",
        "`ranked`": "--ranked",
        "training data: ": "",
        "`constraints`": "the constraints",
    }
)
_ROW_PATTERN = re.compile(r"\b([Rr]ow|query) (\d+)\b")


class CommandError(Exception):
    """An error whose message is ready to print: it names the file, the cause and the flag."""


def print_note(text: str) -> None:
    print(text, file=sys.stderr)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which is plural unless `count` is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_names(names: Sequence[str], max_count: int) -> str:
    """Return the first `max_count` of `names` in quotes, followed by an ellipsis if there are more."""
    return ", ".join(map(repr, names[:max_count])) + (", ..." if len(names) > max_count else "")


@contextmanager
def translate_library_errors(file_name: str, row_indices: Sequence[int]) -> Iterator[None]:
    """Convert a `ValueError` about the rows `row_indices` of a file to a `CommandError` about that file.

    Keyword arguments become flags, and row indices become 1-based row numbers.
    """

    def renumber_row(match: re.Match[str]) -> str:
        index = int(match[2])
        return f"{match[1]} {row_indices[index] + 1}" if index < len(row_indices) else match[0]

    try:
        yield
    except ValueError as error:
        message = _KEYWORD_PATTERN.sub(
            lambda match: f"--{match[1].replace('_', '-')} {match[2] or ''}".rstrip(), str(error)
        )
        for python_phrase, shell_phrase in _PHRASES.items():
            message = message.replace(python_phrase, shell_phrase)
        message = _ROW_PATTERN.sub(renumber_row, message)
        raise CommandError(f"{file_name}: {message}") from error
