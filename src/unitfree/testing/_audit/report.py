"""The result of an audit, and its text form."""

from collections.abc import Hashable
from dataclasses import dataclass

from .._text import sanitise_text

RERUN, STATE, ROUNDING = "rerun", "state", "rounding"
UNIT, OFFSET, ROW_ORDER, OTHER_QUERIES = "unit", "offset", "row order", "other queries"

SAME, TIES, SOLVER = _PASSING_VERDICTS = ("same", "ties", "solver")
INCONCLUSIVE, UNSTABLE, STATEFUL, DEPENDS, FAILS = "inconclusive", "unstable", "stateful", "depends", "fails"
VERDICTS = (*_PASSING_VERDICTS, INCONCLUSIVE, UNSTABLE, STATEFUL, DEPENDS, FAILS)  # from best to worst

_CHECK_SUBJECTS = frozendict(
    {UNIT: "units", OFFSET: "offsets", ROW_ORDER: "the order of the rows", OTHER_QUERIES: "the other queries"}
)
_EXPLANATIONS = frozendict(
    {
        TIES: "ties were decided differently",
        SOLVER: "differences within the solver's tolerance appeared",
        INCONCLUSIVE: "the answers are constant or missing, so they could hide a dependence. "
        "Pass queries that the model answers differently.",
        UNSTABLE: "a change of one unit in the last place alters the answers, so it could hide a dependence. "
        "Let the model converge, or raise tolerance.",
    }
)


@dataclass(frozen=True)
class Finding:
    """The worst result of one check on one column.

    Attributes
    ----------
    check : str
        "rerun", "state", "rounding", "unit", "offset", "row order" or "other queries".
    column : hashable or None
        The column's name, or its index in an array. It is None for a check of the whole table.
    change : str
        The transformation that gave this result, such as "× 1024".
    changed, asked : int
        The number of queries whose answer or score changed, and the number that were compared.
    verdict : str
        "same", "ties" or "solver", which pass; or "inconclusive", "unstable", "stateful", "depends"
        or "fails".
    example : str
        One changed answer, or the exception that the model raised.

    Examples
    --------
    >>> from unitfree.testing import audit
    >>> report = audit(lambda train, y, queries: queries[:, 0], [[1.0], [2.0]])
    >>> finding = next(finding for finding in report.findings if not finding.ok)
    >>> finding.check, finding.column, finding.change, finding.example
    ('unit', 0, '× 1024', 'query 1: 2.0 became 2048.0')
    """

    check: str
    column: Hashable | None
    change: str
    changed: int
    asked: int
    verdict: str
    example: str

    @property
    def ok(self) -> bool:
        """Whether the verdict passes."""
        return self.verdict in _PASSING_VERDICTS


@dataclass(frozen=True)
class Audit:
    """The report of `audit`. It is true if every finding passes, and prints as a table.

    Attributes
    ----------
    findings : tuple of Finding
        The worst result of each check on each column.
    unchanged : tuple
        The columns that were not transformed because they are not numeric.

    Examples
    --------
    >>> from unitfree.testing import audit
    >>> def centre_and_sum(train, y, queries):
    ...     return (queries - train.mean(axis=0)).sum(axis=1)
    >>> report = audit(centre_and_sum, [[1.0, 100.0], [2.0, 130.0]], [[1.4, 128.0], [1.9, 101.0]])
    >>> report.ok, report.repeatable, report.columns
    (False, True, (0, 1))
    >>> print(str(report).splitlines()[-1])  # doctest: +NORMALIZE_WHITESPACE
    FAILED: the answers depend on the unit of 0, 1.
    They do not depend on offsets, the order of the rows or the other queries.
    """

    findings: tuple[Finding, ...]
    unchanged: tuple[Hashable, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every finding passes."""
        return all(finding.ok for finding in self.findings)

    def __bool__(self) -> bool:
        # Otherwise `assert audit(...)` could never fail.
        return self.ok

    @property
    def repeatable(self) -> bool:
        """Whether the same call gave the same answers throughout. If not, no other check is reported."""
        return all(finding.ok for finding in self.findings if finding.check in (RERUN, STATE))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns on whose unit or offset the answers depend."""
        return tuple(dict.fromkeys(f.column for f in self._find_dependences() if f.column is not None))

    def __str__(self) -> str:
        header = ("check", "column", "change", "changed", "verdict", "example")
        rows = [header, *self._format_rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        if self.unchanged:
            names = ", ".join(map(str, self.unchanged))
            lines.append(sanitise_text(f"Not numeric, so left as they are: {names}."))
        return "\n".join([*lines, self._format_conclusion()])

    def _find_dependences(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict in (DEPENDS, FAILS)]

    def _format_rows(self) -> list[tuple[str, ...]]:
        """Return a row for each finding, except that the columns of a check with no change share one."""
        rows: list[tuple[str, ...]] = []
        for check in dict.fromkeys(finding.check for finding in self.findings):
            findings = [finding for finding in self.findings if finding.check == check]
            changed = [finding for finding in findings if finding.changed]
            for f in changed:
                column = "" if f.column is None else sanitise_text(str(f.column), 40)
                example = sanitise_text(f.example, 120)
                rows.append((check, column, f.change, f"{f.changed} of {f.asked}", f.verdict, example))
            if unchanged := next((finding for finding in findings if not finding.changed), None):
                column = "" if unchanged.column is None else "the others" if changed else "all"
                rows.append((check, column, "", "0", unchanged.verdict, ""))
        return rows

    def _format_conclusion(self) -> str:
        verdicts = {finding.verdict for finding in self.findings}
        if STATEFUL in verdicts:
            return (
                "FAILED: the model is stateful: the same call gave other answers after other calls. "
                "Start each call from a fresh model, and audit it again."
            )
        if not self.repeatable:
            return (
                "FAILED: the model differs from itself on a plain rerun, so it is unseeded or stateful. "
                "Fix its seed, start each call from a fresh model, and audit it again."
            )
        explanations = [text for verdict, text in _EXPLANATIONS.items() if verdict in verdicts]
        if self.ok:
            return f"ok: only {' and '.join(explanations)}." if explanations else "ok: no answer changed."
        if dependences := self._format_dependences():
            conclusion = f"FAILED: the answers depend on {'; and on '.join(dependences)}."
        else:
            verdict = INCONCLUSIVE if INCONCLUSIVE in verdicts else UNSTABLE
            conclusion = f"{verdict.upper()}: {_EXPLANATIONS[verdict]}"
        passed_checks = {f.check for f in self.findings} - {f.check for f in self.findings if not f.ok}
        if passed := [subject for check, subject in _CHECK_SUBJECTS.items() if check in passed_checks]:
            subjects = " or ".join(filter(None, [", ".join(passed[:-1]), passed[-1]]))
            conclusion += f" {'They' if dependences else 'The answers'} do not depend on {subjects}."
        return conclusion

    def _format_dependences(self) -> list[str]:
        phrases = []
        for check, subject in _CHECK_SUBJECTS.items():
            if columns := [f.column for f in self._find_dependences() if f.check == check]:
                names = sanitise_text(", ".join(map(str, columns)), 250)
                phrases.append(f"the {check} of {names}" if check in (UNIT, OFFSET) else subject)
        return phrases
