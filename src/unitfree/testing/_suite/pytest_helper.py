"""The properties as one parametrised pytest test."""

from collections.abc import Callable, Mapping

import pytest

from .implementation import ImplementationUnderTest, NearestFunction, ReduceFunction
from .limits import Limits
from .properties import get_property, list_properties
from .runner import run_property


def as_pytest(
    reduce: ReduceFunction,
    nearest: NearestFunction | None = None,
    ddof: int = 0,
    level: str = "invariant",
    *,
    seed: int = 0,
    precision: str = "float64",
    limits: Mapping[str, int] | None = None,
    expected_failures: Mapping[str, str] | None = None,
) -> Callable[[str], None]:
    """Build a parametrised pytest test with one item for each property that `check` would run.

    Parameters
    ----------
    reduce, nearest, ddof, level, seed, precision, limits
        As in `check`.
    expected_failures : mapping of str to str, optional
        The reason for each property that is expected to fail. Such a property is a strict `xfail`,
        so the test fails if it passes.

    Returns
    -------
    callable
        The test function. Assign it to a name that starts with `test_`, so that pytest collects it.

    Raises
    ------
    TypeError
        As in `check`, or if `expected_failures` is not a mapping.
    ValueError
        As in `check`, or if a key of `expected_failures` is not the name of an applicable property.
    """
    size_limits = Limits.from_mapping(limits)
    implementation = ImplementationUnderTest(reduce, nearest, ddof, level, precision, size_limits)
    if not isinstance(expected_failures, Mapping | None):
        raise TypeError(
            f"expected_failures must be a mapping {{property name: reason}}, got {expected_failures!r}."
        )
    marks = {
        get_property(name, implementation).name: [pytest.mark.xfail(reason=reason, strict=True)]
        for name, reason in (expected_failures or {}).items()
    }
    names = [prop.name for prop in list_properties(implementation)]

    @pytest.mark.parametrize("name", [pytest.param(name, marks=marks.get(name, [])) for name in names])
    def test_property(name: str) -> None:
        failure = run_property(get_property(name, implementation), implementation, seed)
        if failure is not None:
            pytest.fail(str(failure), pytrace=False)

    return test_property
