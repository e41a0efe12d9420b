"""`KNeighborsClassifier` and `KNeighborsRegressor`, which standardise inside `fit`."""

import warnings
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score, r2_score

from .._estimator_queries import IndexOptions, WeightFunction, predict_means, predict_probabilities
from .._input import Table, frames, options
from .._input.class_weights import ClassWeight
from .._models import Classifier, Regressor, build_classifier, build_regressor
from .._neighbours import Neighbours
from ._base import check_supported, declare_parameters
from ._queries import KNeighborsMixin


class Weighting(TypedDict, total=False):
    sample_weight: Any


class _WeightedTargets(NamedTuple):
    targets: Any
    sample_weight: Any


@declare_parameters
class _PredictorBase(KNeighborsMixin):
    n_neighbors: int = field(default=5, kw_only=False)
    weights: options.Weights | WeightFunction | None = "uniform"
    unmatched: options.Unmatched = "raise"

    # scikit-learn takes a parameter `sample_weight` of `fit` as a promise that a weight equals repeated rows.
    # Here it changes neither k nor σ, so it is declared only for metadata routing.
    __metadata_request__fit = {"sample_weight": None}  # noqa: RUF012

    def fit(self, X: Any, y: Any, **weighting: Unpack[Weighting]) -> Self:
        """Standardise the training rows, index them and store their targets.

        Parameters
        ----------
        $training_rows
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The class labels or regression targets.
        **weighting
            Only `sample_weight`: a factor >= 0 on each row's vote. It changes neither `n_neighbors` nor σ,
            and a row of weight 0 is no voter, although `kneighbors` lists it.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If a parameter or a cell or target is invalid, or `scale="auto"` detects an earlier step's scale.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        for name in weighting.keys() - {"sample_weight"}:
            raise TypeError(f"{type(self).__name__}.fit() got an unexpected keyword argument {name!r}.")
        return self._fit(X, _WeightedTargets(y, weighting.get("sample_weight")))

    @property
    def _models(self) -> tuple[Any, ...]:
        """The fitted models, which share one index. A classifier has one for each label column."""
        self._check_fitted()
        return self.model_ if isinstance(self.model_, tuple) else (self.model_,)

    @property
    def _search_index(self) -> Neighbours:
        index: Neighbours = self._models[0].neighbours
        return index

    def _get_vote_parameters(self, row_count: int) -> tuple[int, options.Weights]:
        """Return the `k` and `weights` of a core model with `row_count` training rows."""
        k = options.check_integer("n_neighbors", self.n_neighbors, 1)
        return min(k, row_count), "distance" if self.weights == "distance" else "uniform"

    def _call_models(self, method: str, X: Any) -> list[NDArray[Any]]:
        """Call `method` of each model on `X`, with the current `n_neighbors` and `weights`."""
        k, weights = self._get_vote_parameters(self._resolve_neighbour_count(X))
        models = [
            model
            if (k, weights, self.unmatched) == (model.k, model.weights, model.unmatched)
            else replace(model, k=k, weights=weights, unmatched=self.unmatched)
            for model in self._models
        ]
        if X is None:
            return [getattr(model, f"{method}_others")() for model in models]
        table = self._read_features(X)
        return [getattr(model, method)(table) for model in models]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not callable(self.weights):
            check_supported("weights, unless it is a function,", self.weights, ("uniform", "distance", None))
        elif self.unmatched != "raise":
            raise ValueError(f"unmatched must be 'raise' if weights is a function, got {self.unmatched!r}.")


@declare_parameters
class KNeighborsClassifier(MultiOutputMixin, ClassifierMixin, _PredictorBase):  # type: ignore[misc]
    """A k-nearest-neighbour classifier whose predictions depend on neither units nor row order.

    Parameters
    ----------
    $vote_parameters
    class_weight : mapping or "balanced", default=None
        A factor by label on each row's vote. "balanced" is inversely proportional to the size of the class.
    $metric_parameters
    $search_parameters

    Attributes
    ----------
    model_ : unitfree.Classifier or tuple of unitfree.Classifier
        The fitted model, or one for each label column.
    classes_ : ndarray of shape (n_classes,) or list of ndarray
        The sorted class labels, or those of each label column.
    outputs_2d_ : bool
        Whether `y` had several columns.
    $search_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import KNeighborsClassifier
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> model = KNeighborsClassifier(n_neighbors=1).fit(X, ["small", "small", "large", "large"])
    >>> model.predict([[1.4, 128]]).tolist()
    ['large']
    """

    class_weight: ClassWeight | None = None

    if TYPE_CHECKING:
        model_: Classifier | tuple[Classifier, ...] = field(init=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each query.

        Parameters
        ----------
        $queries

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The labels. A tied vote goes to the class with nearer voters, and then to the larger class.

        Raises
        ------
        $query_errors
        """
        with self._manage_call(X):
            if callable(self.weights):
                pairs = zip(self._models, self._compute_probabilities(X, self.weights), strict=True)
                columns = [model.classes.take(scores.argmax(axis=1)) for model, scores in pairs]
            else:
                columns = self._call_models("predict", X)
        return _stack_columns(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Any) -> NDArray[np.float64] | Any:
        """Compute each class's share of the votes.

        Parameters
        ----------
        $queries

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list with one for each label column
            The probabilities, in the order of `classes_`.

        Raises
        ------
        $query_errors
        """
        with self._manage_call(X):
            if callable(self.weights):
                probabilities = self._compute_probabilities(X, self.weights)
            else:
                probabilities = self._call_models("predict_proba", X)
        return probabilities if self.outputs_2d_ else probabilities[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy of the predictions for `X`.

        Parameters
        ----------
        $queries
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            The true labels.
        sample_weight : array-like of shape (n_queries,), default=None
            The weight of each query.

        Returns
        -------
        float
            The weighted share of the queries whose labels are all predicted correctly.

        Raises
        ------
        $query_errors
        """
        predicted = _check_all_matched(self.predict(X))
        # On a small fold, scikit-learn's validation of the labels takes as long as the search.
        is_comparable = type(y) is np.ndarray and (y.shape, y.dtype) == (predicted.shape, predicted.dtype)
        if is_comparable and sample_weight is None and y.ndim == 1 and y.size and y.dtype.kind in "biuU":
            return float(np.mean(predicted == y))
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    @property
    def classes_(self) -> NDArray[Any] | Any:
        """The sorted class labels, or a list with those of each label column."""
        classes = [model.classes for model in self._models]
        return classes if self.outputs_2d_ else classes[0]

    @property
    def outputs_2d_(self) -> bool:
        """Whether `y` had several columns."""
        return len(self._models) > 1

    def _fit_index(
        self, table: Table, y: Any, index_options: IndexOptions
    ) -> tuple[Neighbours, dict[str, Any]]:
        neighbours = Neighbours.fit(table, **index_options)
        vote_parameters = self._get_vote_parameters(table.row_count)
        models = tuple(
            build_classifier(
                Classifier,
                neighbours,
                *vote_parameters,
                column,
                y.sample_weight,
                self.class_weight,
                self.unmatched,
            )
            for column in _split_label_columns(y.targets)
        )
        for model in models:
            if model.classes.dtype.kind == "f" and not all(float(x).is_integer() for x in model.classes):
                raise ValueError(
                    "Unknown label type: continuous. Use KNeighborsRegressor, or convert y to strings."
                )
        return neighbours, {"model_": models if len(models) > 1 else models[0]}

    def _compute_probabilities(self, X: Any, function: WeightFunction) -> list[NDArray[np.float64]]:
        k = self._resolve_neighbour_count(X)
        return predict_probabilities(self._models, self._read_queries(X), k, function)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@declare_parameters
class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, _PredictorBase):  # type: ignore[misc]
    """A k-nearest-neighbour regressor whose predictions depend on neither units nor row order.

    Parameters
    ----------
    $vote_parameters
    $metric_parameters
    $search_parameters

    Attributes
    ----------
    model_ : unitfree.Regressor
        The fitted model.
    $search_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import KNeighborsRegressor
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> KNeighborsRegressor(n_neighbors=2).fit(X, [3, 4, 7, 8]).predict([[1.4, 128]])
    array([7.5])
    """

    if TYPE_CHECKING:
        model_: Regressor = field(init=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the target of each query.

        Parameters
        ----------
        $queries

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The weighted mean of the voters' targets.

        Raises
        ------
        $query_errors
        """
        with self._manage_call(X):
            if callable(self.weights):
                k = self._resolve_neighbour_count(X)
                return predict_means(self.model_, self._read_queries(X), k, self.weights)
            return self._call_models("predict", X)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the coefficient of determination, R², of the predictions for `X`.

        Parameters
        ----------
        $queries
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            The true targets.
        sample_weight : array-like of shape (n_queries,), default=None
            The weight of each query.

        Returns
        -------
        float
            R², averaged over the outputs.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If a parameter or a cell is invalid, or a query has no eligible training row.
        """
        return float(r2_score(y, _check_all_matched(self.predict(X)), sample_weight=sample_weight))

    def _fit_index(
        self, table: Table, y: Any, index_options: IndexOptions
    ) -> tuple[Neighbours, dict[str, Any]]:
        model = build_regressor(
            Regressor,
            Neighbours.fit(table, **index_options),
            *self._get_vote_parameters(table.row_count),
            y.targets,
            y.sample_weight,
            self.unmatched,
        )
        return model.neighbours, {"model_": model}


def _check_all_matched(predicted: NDArray[Any]) -> NDArray[Any]:
    """Return `predicted`, or raise ValueError if a query has no prediction to score."""
    if np.ma.is_masked(predicted):
        row = np.ma.getmaskarray(predicted).nonzero()[0][0]
        raise ValueError(f"X, row {row} has no eligible training row, so it has no score. Remove it.")
    return predicted


def _split_label_columns(y: Any) -> list[Any]:
    """Return the columns of `y`, each in its own dtype. Any other shape is left to label validation."""
    if frames.is_from_library(y):
        y = frames.to_native(y, "labels")
        if frames.is_series(y):
            return [y]
        columns = [column.native for column in frames.wrap_columns(y, "labels")]
    else:
        array = y if isinstance(y, np.ndarray) else np.asarray(y, object)
        if array.ndim != 2:
            return [y]
        columns = list(array.T)
    if len(columns) == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    return columns if len(columns) > 1 else [y]


def _stack_columns(columns: list[NDArray[Any]]) -> NDArray[Any]:
    """Stack `columns`, as objects if their kinds differ, since NumPy would convert numbers to strings."""
    has_one_kind = len({column.dtype.kind for column in columns}) == 1
    return (np.ma.stack if np.ma.isMaskedArray(columns[0]) else np.stack)(
        columns, axis=1, dtype=None if has_one_kind else object
    )
