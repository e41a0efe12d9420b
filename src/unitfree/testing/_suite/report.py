"""The result of `check`, and its text format."""

from dataclasses import dataclass

from .._text import sanitise_text


@dataclass(frozen=True)
class Failure:
    """A property that does not hold, with the smallest failing input found.

    Attributes
    ----------
    name : str
        The name of the property.
    input : str
        The input, as keyword arguments of `replay`.
    expected : str
        The result that the property requires.
    actual : str
        The result of the implementation.
    cause : str
        The likely cause of the failure.
    snippet : str
        Code that reproduces the failure.

    Examples
    --------
    >>> from unitfree.testing import check
    >>> failure = check(lambda train: lambda points: points, limits={"work": 1000}).failures[0]
    >>> failure.name
    'values'
    >>> failure.snippet.splitlines()[0]
    'from unitfree.testing import replay'
    """

    name: str
    input: str
    expected: str
    actual: str
    cause: str
    snippet: str

    def __str__(self) -> str:
        fields = {"input": self.input, "expected": self.expected, "actual": self.actual, "cause": self.cause}
        lines = [f"  {label + ':':<10}{sanitise_text(text)}" for label, text in fields.items()]
        code = [f"    {line}" for line in self.snippet.splitlines()]
        return "\n".join([f"FAILED {self.name}", *lines, "  reproduce:", *code])


@dataclass(frozen=True)
class Report:
    """The result of `check`. It is truthy if no property failed, and `str` gives the full report.

    Attributes
    ----------
    level : {"invariant", "exact"}
        The level that was checked.
    seed : int
        The seed of the generated inputs.
    passed : tuple of str
        The names of the properties that passed.
    failures : tuple of Failure
        One entry for each property that failed, in the order of execution.
    not_run : tuple of str
        The names of the properties that were skipped after the implementation raised `Broken`.
    precision : {"float64", "float32"}
        The arithmetic that the error bounds assumed.
    limits : tuple of (str, int)
        The size limits that were declared.

    Examples
    --------
    >>> from unitfree import Scaler
    >>> from unitfree.testing import check
    >>> report = check(lambda train: Scaler.fit(train).transform, limits={"work": 1000})
    >>> report.ok
    True
    >>> print(report)
    level invariant, seed 0, work up to 1000: 20 passed, 0 failed
    """

    level: str
    seed: int
    passed: tuple[str, ...]
    failures: tuple[Failure, ...]
    not_run: tuple[str, ...] = ()
    precision: str = "float64"
    limits: tuple[tuple[str, int], ...] = ()

    @property
    def ok(self) -> bool:
        """Whether no property failed."""
        return not self.failures

    def __bool__(self) -> bool:
        # Otherwise `assert check(...)` could never fail.
        return self.ok

    def __str__(self) -> str:
        counts = f"{len(self.passed)} passed, {len(self.failures)} failed"
        if self.not_run:
            counts += f", {len(self.not_run)} not run"
        settings = [f"level {self.level}", f"seed {self.seed}"]
        if self.precision != "float64":
            settings.append(self.precision)
        settings += [f"{name} up to {limit}" for name, limit in self.limits]
        return "\n\n".join([*map(str, self.failures), f"{', '.join(settings)}: {counts}"])
