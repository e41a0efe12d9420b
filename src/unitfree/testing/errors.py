"""The exceptions that report the failures of an implementation under test."""


class Broken(Exception):
    """The implementation cannot respond any more, for example because its process exited or timed out.

    Raise it from `reduce` or `nearest` to abort `check` at the current input, without shrinking.

    Parameters
    ----------
    *args : object
        The message, which becomes the `actual` field of the failure.

    Examples
    --------
    >>> from unitfree.testing import Broken, check
    >>> def reduce(train):
    ...     raise Broken("the server exited")
    >>> [(failure.name, failure.actual) for failure in check(reduce).failures]
    [('values', 'the server exited')]
    """


class MismatchError(AssertionError):
    """A property does not hold. A non-empty `cause` overrides the property's default cause."""

    def __init__(self, expected: str, actual: str, cause: str = "") -> None:
        super().__init__(f"expected {expected}, got {actual}")
        self.expected, self.actual, self.cause = expected, actual, cause


class RefusalError(MismatchError):
    """The implementation raised `ValueError`. This is a failure unless the property allows a refusal."""


class LimitExceededError(Exception):
    """A call would exceed the implementation's declared limits, so it is skipped."""
