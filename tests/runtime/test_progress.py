"""The progress bar counts each query once, and changes no result."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from unitfree import Classifier, Regressor

RNG = np.random.default_rng(6)
ROWS = RNG.integers(2, size=(3000, 2)) + np.eye(3000, 2)  # many duplicates, so some queries are retried
QUERIES = np.vstack([RNG.normal(size=(90, 2)), RNG.normal(size=(10, 2)) * 1e14])
CALLS = {
    "nearest": (100, lambda model, **options: model.neighbours.nearest(QUERIES, **options).indices),
    "nearest_others": (3000, lambda model, **options: model.neighbours.nearest_others(**options).indices),
    "within": (
        100,
        lambda model, **options: np.concatenate(model.neighbours.within(QUERIES, 2, **options).indices),
    ),
    "predict": (100, lambda model, **options: model.predict(QUERIES, **options)),
    "predict_proba": (100, lambda model, **options: model.predict_proba(QUERIES, **options)),
    "predict_others": (3000, lambda model, **options: model.predict_others(**options)),
    "regression": (100, lambda _, **options: Regressor.fit(ROWS, ROWS).predict(QUERIES, **options)),
}


@pytest.fixture(scope="module")
def model():
    return Classifier.fit(ROWS, np.arange(len(ROWS)) % 3)


@pytest.mark.parametrize("name", CALLS)
def test_the_bar_is_off_by_default_and_ends_at_the_number_of_queries(model, name, capsys):
    query_count, call = CALLS[name]
    expected = call(model)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(call(model, progress=True), expected)
    output, bar = capsys.readouterr()
    assert output == ""
    assert f" {query_count}/{query_count} " in bar.split("\r")[-1]


def test_a_missing_tqdm_raises_an_error_with_the_install_command(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[progress\]"'):
        model.predict(QUERIES, progress=True)
