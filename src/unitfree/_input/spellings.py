"""Compares text values: whether two spell one category, and whether sorting gives their intended order."""

import re
import string
import unicodedata
from collections.abc import Hashable, Iterable, Sequence


def fold_spelling(text: str) -> str:
    """Return `text` without differences in letter case, character width, spacing or a final point."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".\0") or text


def group_spellings(values: Iterable[Hashable]) -> dict[str, list[str]]:
    """Return the strings among `values`, grouped by their folded spelling."""
    groups: dict[str, list[str]] = {}
    for value in values:
        if isinstance(value, str):
            groups.setdefault(fold_spelling(value), []).append(value)
    return groups


def is_ambiguous_order(levels: Sequence[Hashable]) -> bool:
    """Return whether `levels` are text in alphabetical order that may not be the intended one: L, M, S.

    Two levels have the same distances in either order. A, B, C and "stage 1", "stage 2" are not ambiguous.
    """
    texts = [level for level in levels if isinstance(level, str)]
    if len(levels) <= 2 or len(texts) < len(levels) or texts != sorted(texts):
        return False
    is_alphabet = [text.lower() for text in texts] == list(string.ascii_lowercase[: len(texts)])
    return not is_alphabet and len({re.sub(r"[0-9]", "0", text) for text in texts}) > 1
