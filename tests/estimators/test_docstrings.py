"""The estimators' docstrings document every parameter and fitted attribute."""

import re

import numpy as np
import pytest

from unitfree import sklearn as estimators

pytestmark = pytest.mark.parametrize("name", estimators.__all__)


def list_entries(docstring, section):
    body = re.search(rf"^{section}\n-+\n(.*?)\n\n", docstring, re.DOTALL | re.MULTILINE)[1]
    return sorted(
        name for names in re.findall(r"^(\w.*?) : ", body, re.MULTILINE) for name in names.split(", ")
    )


def test_parameters_and_attributes_are_documented(name):
    estimator = getattr(estimators, name)().fit(np.arange(12).reshape(6, 2), np.arange(6) % 2)
    attributes = [attribute for attribute in dir(estimator) if re.fullmatch(r"[a-z]\w*_", attribute)]
    assert list_entries(estimator.__doc__, "Parameters") == sorted(estimator.get_params())
    assert list_entries(estimator.__doc__, "Attributes") == sorted([*attributes, "feature_names_in_"])
