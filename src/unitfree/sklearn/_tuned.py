"""`KNeighborsClassifierCV` and `KNeighborsRegressorCV`, which tune the plain estimators inside `fit`."""

from dataclasses import field
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._input import Table, options
from .._input.class_weights import ClassWeight
from .._input.column_options import Categorical, Ordinal
from .._input.columns import Columns
from .._input.constraints import ConstraintOption
from .._input.importance import Importance
from .._tuning import TuningResult, copy_trials, tune_classifier, tune_regressor
from ._base import Estimator, declare_parameters, read_feature_table
from ._neighbours import KNeighborsClassifier, KNeighborsRegressor, Weighting

_TUNED_PARAMETERS = "n_neighbors", "weights", "metric", "ranked", "importance"


@declare_parameters
class _TunedBase(Estimator):
    n_neighbors: int | None = None
    weights: options.Weights | None = None
    metric: Any = None
    ranked: bool | Columns | None = None
    importance: Importance | None = None
    columns: Columns | None = None
    categorical: Categorical | None = None
    ordinal: Ordinal | None = None
    constraints: ConstraintOption | None = None
    unmatched: options.Unmatched = "raise"
    missing: options.Missing = "raise"
    constant: options.Constant = "raise"
    n_jobs: int | None = None
    verbose: bool | int = False

    # As on the plain estimators, `sample_weight` is declared only for metadata routing.
    __metadata_request__fit = {"sample_weight": None}  # noqa: RUF012

    def fit(self, X: Any, y: Any, **weighting: Unpack[Weighting]) -> Self:
        """Tune the parameters that are None by leave-one-out, and fit `best_estimator_` with them.

        Parameters
        ----------
        $training_rows
        y : array-like of shape (n_samples,), or for a regressor (n_samples, n_outputs)
            The class labels or regression targets.
        **weighting
            Only `sample_weight`: a factor >= 0 on each row's vote, and on its error in the score.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If a parameter or a cell or target is invalid, `y` does not vary, or there are fewer than 3 rows.
        """
        X = X if type(X) is np.ndarray else read_feature_table(X)  # a stream can be read only once
        # This first fit validates the input in the way that scikit-learn expects.
        estimator = self._make_estimator().fit(X, y, **weighting)
        fixed: dict[str, Any] = {**estimator._build_index_options(), **weighting, "unmatched": self.unmatched}
        fixed |= {name: None for name in ("metric", "ranked") if getattr(self, name) is None}
        fixed |= {"k": self.n_neighbors, "weights": self.weights, "progress": bool(self.verbose)}
        with estimator._manage_call(X):
            result = self._tune_model(read_feature_table(X), y, estimator, fixed)
        tuned = {"importance": None, "n_neighbors": result.options["k"]} | result.options
        self.best_params_ = {name: tuned[name] for name in _TUNED_PARAMETERS}
        estimator.set_params(**self.best_params_, missing=fixed["missing"])
        self.best_estimator_ = estimator.fit(X, y, **weighting)
        self.best_score_, self.cv_results_ = result.score, copy_trials(result)
        names = getattr(estimator, "feature_names_in_", None)
        self._set_feature_info(estimator.n_features_in_, None if names is None else tuple(names))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the target of each query with `best_estimator_`.

        Parameters
        ----------
        $queries

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The labels or values.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has an invalid cell, or other columns than the training rows.
        """
        self._check_fitted()
        predictions: NDArray[Any] = self.best_estimator_.predict(X)
        return predictions

    def _make_estimator(self) -> Any:
        """Return the unfitted plain estimator with the fixed parameters."""
        given = {
            name: value
            for name, value in self.get_params().items()
            if value is not None and name != "verbose"
        }
        estimator_type = KNeighborsClassifier if isinstance(self, ClassifierMixin) else KNeighborsRegressor
        return estimator_type(scale=True, **given)

    def _tune_model(self, table: Table, y: Any, estimator: Any, fixed: dict[str, Any]) -> TuningResult[Any]:
        """Tune on `table` and `y`, which the plain `estimator` has been fitted on."""
        raise NotImplementedError

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore `state`, also copying the arrays in `cv_results_`."""
        super().__setstate__(state)
        if "cv_results_" in state:
            self.cv_results_ = {name: np.array(column) for name, column in self.cv_results_.items()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._make_estimator()._should_allow_missing()
        return tags


@declare_parameters
class KNeighborsClassifierCV(ClassifierMixin, _TunedBase):  # type: ignore[misc]
    """A `KNeighborsClassifier` whose parameters are chosen by the leave-one-out Brier score.

    Parameters
    ----------
    $tuned_parameters
    class_weight : mapping or "balanced", default=None
        A factor by label on each row's vote, and on its error in the score.

    Attributes
    ----------
    best_estimator_ : KNeighborsClassifier
        The plain estimator with `best_params_` and `scale=True`, fitted on all the rows.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    $tuned_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import KNeighborsClassifierCV
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> model = KNeighborsClassifierCV().fit(X, ["small", "small", "large", "large"])
    >>> model.best_params_["n_neighbors"], model.predict([[1.4, 128]]).tolist()
    (1, ['large'])
    """

    class_weight: ClassWeight | None = None

    if TYPE_CHECKING:
        best_estimator_: KNeighborsClassifier = field(init=False)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Compute each class's share of the votes with `best_estimator_`.

        Parameters
        ----------
        $queries

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The probabilities, in the order of `classes_`.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has an invalid cell, or other columns than the training rows.
        """
        self._check_fitted()
        probabilities: NDArray[np.float64] = self.best_estimator_.predict_proba(X)
        return probabilities

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted class labels."""
        self._check_fitted()
        classes: NDArray[Any] = self.best_estimator_.classes_
        return classes

    def _tune_model(self, table: Table, y: Any, estimator: Any, fixed: dict[str, Any]) -> TuningResult[Any]:
        if estimator.outputs_2d_:
            raise ValueError(
                f"y must have one column of labels, got {len(estimator.classes_)}. Wrap this estimator in "
                "sklearn.multioutput.MultiOutputClassifier."
            )
        return tune_classifier(table, y, class_weight=self.class_weight, **fixed)


@declare_parameters
class KNeighborsRegressorCV(MultiOutputMixin, RegressorMixin, _TunedBase):  # type: ignore[misc]
    """A `KNeighborsRegressor` whose parameters are chosen by the leave-one-out squared error.

    Parameters
    ----------
    $tuned_parameters

    Attributes
    ----------
    best_estimator_ : KNeighborsRegressor
        The plain estimator with `best_params_` and `scale=True`, fitted on all the rows.
    $tuned_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import KNeighborsRegressorCV
    >>> X = [[row, row * 37 % 101] for row in range(100)]  # the second column is noise
    >>> KNeighborsRegressorCV().fit(X, [2 * row for row in range(100)]).best_params_["importance"]
    {0: 1.0, 1: 0.0}
    """

    if TYPE_CHECKING:
        best_estimator_: KNeighborsRegressor = field(init=False)

    def _tune_model(self, table: Table, y: Any, estimator: Any, fixed: dict[str, Any]) -> TuningResult[Any]:
        return tune_regressor(table, y, **fixed)
