"""One calling convention for scikit-learn estimators and for functions of (train, y, queries)."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

lazy from sklearn.base import clone, is_outlier_detector

_SOLVER_TOLERANCE_FACTOR, _SOLVER_ITERATION_FACTOR = 1e-3, 10

type Predictor = Callable[[Any], tuple[Any, Any]]  # maps queries to (answers, scores or None)


@dataclass(frozen=True)
class FunctionModel:
    """A function of (train, y, queries), whose seed and solver are out of reach."""

    function: Callable[[Any, Any, Any], Any]
    is_transductive = False
    is_clusterer = False

    def fit(self, train: Any, y: Any) -> Predictor:
        # Each call gets its own copies, since the function may write to them.
        return lambda queries: (self.function(deepcopy(train), deepcopy(y), queries), None)

    def fix_seeds(self, seed: int) -> FunctionModel:
        return self

    def tighten_solver(self) -> None:
        return None


@dataclass(frozen=True)
class EstimatorModel:
    """A scikit-learn estimator, which is cloned for each fit."""

    estimator: Any

    @property
    def is_transductive(self) -> bool:
        """Whether the estimator labels only its training rows, through `fit_predict`."""
        has_query_method = hasattr(self.estimator, "predict") or hasattr(self.estimator, "transform")
        return hasattr(self.estimator, "fit_predict") and not has_query_method

    @property
    def is_clusterer(self) -> bool:
        """Whether the answers are arbitrary cluster numbers. This includes mixture models."""
        can_predict = self.is_transductive or hasattr(self.estimator, "predict")
        has_labels = can_predict and hasattr(self.estimator, "fit_predict")
        return has_labels and not is_outlier_detector(self.estimator)

    def fit(self, train: Any, y: Any) -> Predictor:
        estimator = clone(self.estimator)
        if self.is_transductive:
            labels = estimator.fit_predict(train) if y is None else estimator.fit_predict(train, y)
            return lambda _: (labels, _get_outlier_factors(estimator))
        estimator.fit(train, y)
        if hasattr(estimator, "predict"):
            return lambda queries: (estimator.predict(queries), self._compute_scores(estimator, queries))
        if hasattr(estimator, "transform"):
            return lambda queries: (estimator.transform(queries), None)
        if hasattr(estimator, "kneighbors"):
            return lambda queries: (estimator.kneighbors(queries, return_distance=False), None)
        raise TypeError(
            "model has no predict, transform, fit_predict or kneighbors method. "
            "Pass a function of (train, y, queries)."
        )

    def _compute_scores(self, fitted: Any, queries: Any) -> Any:
        # Probabilities come first: a decision function can hold a log-density, which has a unit.
        for method in () if self.is_clusterer else ("predict_proba", "decision_function"):
            if hasattr(fitted, method):
                return getattr(fitted, method)(queries)
        return None

    def fix_seeds(self, seed: int) -> EstimatorModel:
        """Return the model with `seed` in place of each `random_state=None`."""
        seeds = {name: seed % 2**32 for name, value in self._find_parameters("random_state") if value is None}
        return self._replace_parameters(seeds) or self

    def tighten_solver(self) -> EstimatorModel | None:
        """Return the model with a lower `tol` and a higher `max_iter`, or None if no `tol` is positive."""
        tolerances = {
            name: float(value) * _SOLVER_TOLERANCE_FACTOR
            for name, value in self._find_parameters("tol")
            if isinstance(value, Real) and float(value) > 0
        }
        iteration_limits = {
            name: value * _SOLVER_ITERATION_FACTOR
            for name, value in self._find_parameters("max_iter")
            if isinstance(value, int) and value > 0
        }
        return self._replace_parameters(tolerances | iteration_limits) if tolerances else None

    def _find_parameters(self, name: str) -> list[tuple[str, Any]]:
        """Return (path, value) of each parameter called `name`, in nested estimators too."""
        return [item for item in self.estimator.get_params().items() if item[0].split("__")[-1] == name]

    def _replace_parameters(self, parameters: dict[str, Any]) -> EstimatorModel | None:
        return EstimatorModel(clone(self.estimator).set_params(**parameters)) if parameters else None


def _get_outlier_factors(fitted: Any) -> Any:
    """Return the training rows' scores if `fitted` ends in a `LocalOutlierFactor`, and otherwise None."""
    final_step = fitted.steps[-1][1] if hasattr(fitted, "steps") else fitted
    return getattr(final_step, "negative_outlier_factor_", None)


type AuditedModel = FunctionModel | EstimatorModel


def wrap_model(model: Any) -> AuditedModel:
    """Validate the `model` argument of `audit`, and return its adapter."""
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}: pass an instance, {model.__name__}().")
    if not hasattr(model, "fit") and not hasattr(model, "fit_predict"):
        if not callable(model):
            raise TypeError(
                f"model must be an estimator or a function of (train, y, queries), got {model!r}."
            )
        return FunctionModel(model)
    if not hasattr(model, "get_params"):
        raise TypeError(
            "model has no get_params method, so it cannot be cloned. "
            "Pass a function of (train, y, queries) that fits it and predicts."
        )
    return EstimatorModel(model)
