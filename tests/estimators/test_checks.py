"""scikit-learn's `check_estimator` suite, on the estimators that search."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from unitfree import sklearn as estimators


@parametrize_with_checks(
    [getattr(estimators, name)() for name in estimators.__all__ if name != "StandardScaler"]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
