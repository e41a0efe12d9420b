"""Test third-party code: `check` an implementation against the definitions, or `audit` any model.

    reference ← oracle ← bounds       expected results and proved tolerances
    _data/                            input generators, which `strategies` also exposes to Hypothesis
    _protocol/                        the line protocol, its reference server and the test vectors
    _suite/                           the properties, their runner and the shrinker
    _port/                            a client that runs the vectors and the suite on a subprocess
    _audit/                           metamorphic tests of a model on the user's own table

This package uses neither numba nor the library's search. Its imports are lazy, so only `as_pytest`
requires pytest, and only `strategies` requires Hypothesis.
"""

lazy from ._audit.report import Audit, Finding
lazy from ._audit.runner import audit
lazy from ._suite.pytest_helper import as_pytest
lazy from ._suite.report import Failure, Report
lazy from ._suite.runner import check, replay
lazy from .errors import Broken

__all__ = ["Audit", "Broken", "Failure", "Finding", "Report", "as_pytest", "audit", "check", "replay"]
