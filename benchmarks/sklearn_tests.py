"""Run the installed scikit-learn's tests of scalers and neighbours against our estimators.

`python benchmarks/sklearn_tests.py [pytest's options]` prints how many of the functions that fit one of ours
pass in every case. It fails if that is below `MIN_PASS_RATE`, or if a failing function is not listed here
under a row of docs/scikit-learn.md.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import sklearn
from sklearn import neighbors, preprocessing
from sklearn.neighbors._base import KNeighborsMixin

from unitfree import sklearn as estimators
from unitfree.sklearn._base import declare_parameters

MIN_PASS_RATE = 0.6
DOCS_PATH = Path(__file__).parent.parent / "docs" / "scikit-learn.md"
MODULES = "sklearn.preprocessing.tests.test_data", "sklearn.neighbors.tests.test_neighbors"

# The options that give scikit-learn's geometry and policies.
REPLACED = [
    (preprocessing, "StandardScaler", {"constant": "zero", "missing": "skip"}),
    (neighbors, "KNeighborsClassifier", {"scale": False}),
    (neighbors, "KNeighborsRegressor", {"scale": False}),
    (neighbors, "NearestNeighbors", {"scale": False}),
    (neighbors, "KNeighborsTransformer", {"scale": False}),
    (neighbors, "RadiusNeighborsTransformer", {"scale": False}),
]

# The first cell of a row on the page, and the functions that fail for that reason, without "test_".
DIFFERENCES = {
    "`metric`, `p`, `metric_params`": [
        "callable_metric",
        "kneighbors_brute_backend",
        "metric_params_interface",
        "nearest_neighbours_works_with_p_less_than_1",
        "neighbors_metrics",
        "neighbors_minkowski_semimetric_algo_error",
        "neighbors_minkowski_semimetric_algo_warn",
        "neighbors_validate_parameters",
        "pairwise_boolean_distance",
        "radius_neighbors_brute_backend",
        "sparse_metric_callable",
        "unsupervised_radius_neighbors",
        "valid_brute_metric_for_auto_algorithm",
    ],
    '`metric="precomputed"`': [
        "kneighbors_regressor_sparse",
        "pipeline_with_nearest_neighbors_transformer",
        "precomputed_cross_validation",
        "precomputed_dense",
        "precomputed_sparse_invalid",
        "precomputed_sparse_knn",
        "precomputed_sparse_radius",
        "radius_neighbors_returns_array_of_objects",
    ],
    "`algorithm`, `leaf_size`": ["auto_algorithm", "predict_sparse_ball_kd_tree"],
    "a tree or a fitted estimator as `X`": ["unsupervised_inputs"],
    "`sort_results=False`": [
        "k_and_radius_neighbors_duplicates",
        "k_and_radius_neighbors_train_is_not_query",
        "radius_neighbors_sort_results",
    ],
    "error messages": ["KNeighborsClassifier_raise_on_all_zero_weights", "nearest_neighbors_validate_params"],
    '`constant="zero"`': ["standard_scaler_constant_features"],
    "which columns are constant": ["standard_scaler_near_constant_features"],
    "float16 input": ["standard_scaler_dtype"],
    "`copy=False`": ["scaler_2d_arrays"],
    "`set_callbacks`": ["standard_scaler_callback_support"],
}


class OutcomeRecorder:
    """A pytest plugin that records which functions fit one of our estimators, and which fail."""

    def __init__(self) -> None:
        self.current_test: str | None = None
        self.fitting_tests: set[str] = set()
        self.failing_tests: set[str] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        self.current_test = item.originalname.removeprefix("test_")
        return (yield)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed and self.current_test:
            self.failing_tests.add(self.current_test)

    def make_substitute(self, name: str, defaults: dict[str, Any]) -> type:
        """Subclass our estimator `name` with other `defaults`, and record its fits, even those that raise."""
        base = getattr(estimators, name)

        def __getattribute__(estimator: Any, attribute: str) -> Any:
            if attribute in ("fit", "partial_fit") and self.current_test:
                self.fitting_tests.add(self.current_test)
            return base.__getattribute__(estimator, attribute)

        # One test checks for this mixin, to choose between a count and a radius. Our methods override it.
        mixins = (KNeighborsMixin,) if hasattr(base, "kneighbors") else ()
        namespace = {"__annotations__": dict.fromkeys(defaults, Any), "__getattribute__": __getattribute__}
        return declare_parameters(type(name, (base, *mixins), namespace | defaults))


def iter_problems(recorder: OutcomeRecorder) -> Iterator[str]:
    listed = {function for functions in DIFFERENCES.values() for function in functions}
    for function in sorted(recorder.failing_tests - listed):
        yield f"test_{function} fails, and no deliberate difference accounts for it."
    page = DOCS_PATH.read_text("utf-8")
    for difference in DIFFERENCES:
        if f"\n| {difference} |" not in page:
            yield f"{DOCS_PATH.name} has no row for {difference}."
    if len(recorder.fitting_tests - recorder.failing_tests) < MIN_PASS_RATE * len(recorder.fitting_tests):
        yield f"The pass rate is below {MIN_PASS_RATE:.0%}."


def main() -> None:
    recorder = OutcomeRecorder()
    for module, name, defaults in REPLACED:
        substitute = recorder.make_substitute(name, defaults)
        substitute.__module__ = module.__name__  # where pickle looks for it
        setattr(module, name, substitute)
    quiet = ["-qq", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
    status = pytest.main([*quiet, *sys.argv[1:], "--pyargs", *MODULES], plugins=[recorder])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or not recorder.fitting_tests:
        sys.exit("scikit-learn's tests did not run.")

    passing_count, fitting_count = (
        len(recorder.fitting_tests - recorder.failing_tests),
        len(recorder.fitting_tests),
    )
    print(f"\nscikit-learn {sklearn.__version__}: of {fitting_count} functions that fit our estimators,")
    print(f"{passing_count} pass in every case ({passing_count / fitting_count:.1%}).")
    print(
        f"Failing before a fit, so not counted: {sorted(recorder.failing_tests - recorder.fitting_tests)}\n"
    )
    print("| difference | functions that fail |\n| --- | --- |")
    for difference, functions in DIFFERENCES.items():
        print(f"| {difference} | {', '.join(name for name in functions if name in recorder.failing_tests)} |")
    sys.exit("\n".join(iter_problems(recorder)) or None)


if __name__ == "__main__":
    main()
