"""The pickles of a release still load, and give the results that the release stored with them."""

import json
import pickle

import numpy as np
import pytest
from saving.released import QUERIES, RELEASED_DIRECTORY, compute_results

import unitfree
from unitfree import sklearn

RELEASES = "0.2.1", "0.3.0"
PICKLES = {
    release: pickle.loads((RELEASED_DIRECTORY / f"objects-{release}.pickle").read_bytes())
    for release in RELEASES
}
EXPECTED_RESULTS = {
    release: json.loads((RELEASED_DIRECTORY / f"answers-{release}.json").read_text("utf-8"))
    for release in RELEASES
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_same_results(actual, expected):
    """These releases certified one rounding, so some of their `stable` flags do not hold for two."""
    if isinstance(expected, list) and any(isinstance(part, dict) for part in expected):
        for actual_part, expected_part in zip(actual, expected, strict=True):
            assert_same_results(actual_part, expected_part)
    elif isinstance(expected, dict) and "stable" in expected:
        assert actual | {"stable": None} == expected | {"stable": None}
        assert np.less_equal(actual["stable"], expected["stable"]).all()
    else:
        assert actual == expected


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in RELEASES for name in EXPECTED_RESULTS[release]]
)
def test_a_released_pickle_gives_its_stored_results(release, name):
    loaded, class_name = pickle.loads(PICKLES[release][name]), name.split()[0]
    assert type(loaded) is getattr(unitfree if class_name in unitfree.__all__ else sklearn, class_name)
    expected = EXPECTED_RESULTS[release][name]
    assert_same_results(compute_results(name, loaded), expected)
    assert_same_results(compute_results(name, pickle.loads(pickle.dumps(loaded))), expected)


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_index_still_certifies(release):
    assert pickle.loads(PICKLES[release]["Neighbours"]).nearest(QUERIES, 1).stable.all()


def test_the_latest_release_has_a_pickle_of_every_public_class():
    class_names = {name for name in (*unitfree.__all__, *sklearn.__all__) if name[0].isupper()}
    assert class_names == {name.split()[0] for name in PICKLES[RELEASES[-1]]}
