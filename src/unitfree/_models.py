"""Classification and regression by neighbours. `fit` fits the scaler, so test rows cannot leak into it."""

import inspect
import sys
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ._index_options import accept_index_options
from ._input.class_weights import ClassWeight, read_class_weights
from ._input.containers import is_dask
from ._input.frames.annotations import ArrowStream, ArrowTable, NativeFrame
from ._input.options import Unmatched, Weights, check_choice, check_neighbour_count
from ._neighbours import Neighbours, attach_library, fit_index, get_backend
from ._runtime.floating_point import disable_flush_to_zero
from ._scaler import Scaler
from ._search.backend import SearchBackend
from ._search.handlers.lists import ClassVoterHandler, VoterHandler
from ._search.handlers.votes import ArrayHandler, ClassModeHandler, MeanHandler, ProbabilityHandler
from ._search.options import FitOptions, IndexOptions
from ._search.results import Voters


@dataclass(frozen=True, eq=False)
class NeighbourModel:
    """The base of the classifier, regressor and imputer. Pickles pass the fields to the constructor."""

    neighbours: Neighbours
    k: int
    weights: Weights

    def __post_init__(self) -> None:
        check_choice("weights", self.weights, "uniform", "distance")
        self.__dict__["k"] = self._check_k(self.k)
        for name, value in self.__dict__.items():
            if isinstance(value, np.ndarray):
                base = np.array(value)
                base.flags.writeable = False
                self.__dict__[name] = base.view()  # a view of a read-only array cannot be made writable

    def _check_k(self, k: object) -> int:
        return check_neighbour_count(k, len(self.neighbours))

    @property
    def scaler(self) -> Scaler:
        """The μ and σ of the training columns."""
        return self.neighbours.scaler

    @property
    def _by_distance(self) -> bool:
        return self.weights == "distance"

    def __sizeof__(self) -> int:
        array_bytes = sum(value.nbytes for value in self.__dict__.values() if isinstance(value, np.ndarray))
        return object.__sizeof__(self) + array_bytes + sys.getsizeof(self.neighbours)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))


class _Predictor(NeighbourModel):
    """A prediction is one search of `_backend` with `_prediction_handler`. `_search` describes the stages."""

    unmatched: Unmatched
    _sample_weights: NDArray[np.float64] | None
    _class_factors: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        check_choice("unmatched", self.unmatched, "raise", "missing")
        super().__post_init__()

    @property
    def _masks_unmatched(self) -> bool:
        return self.unmatched == "missing"

    @property
    def _is_weighted(self) -> bool:
        return self._sample_weights is not None or self._class_factors is not None

    @disable_flush_to_zero
    def predict(self, x: Any, *, progress: bool = False) -> NDArray[Any]:
        """Predict the target of each query from its voters: the k nearest rows, and all that tie with them.

        Parameters
        ----------
        x : table or point
            Rows with the training columns, in the training units. For a query with no cell, every row votes.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray
            For each query, the class with the most votes, or the voters' weighted mean, which is correctly
            rounded under uniform weights. Under `unmatched="missing"` it is a masked array.

        Raises
        ------
        ValueError
            If a cell is invalid, or `x` lacks a training column.
        """
        return self._backend.run_queries(x, self._prediction_handler, progress=progress)

    @disable_flush_to_zero
    def predict_others(self, *, progress: bool = False) -> NDArray[Any]:
        """Predict each training row from the others (leave-one-out), under the same scaler.

        Parameters
        ----------
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray
            A prediction for each training row.

        Raises
        ------
        ValueError
            If k is not below the number of training rows.
        """
        return self._make_assignable(self._run_leave_one_out(self._prediction_handler, progress))

    def _make_assignable(self, predictions: NDArray[Any]) -> NDArray[Any]:
        """Return leave-one-out `predictions` in a dtype that keeps their mask in the training frame."""
        return predictions

    @overload
    def voters[Queries: NativeFrame](self, x: Queries, *, progress: bool = False) -> Voters[Queries]: ...
    @overload
    def voters(self, x: ArrowStream, *, progress: bool = False) -> Voters[ArrowTable]: ...
    @overload
    def voters(self, x: Any, *, progress: bool = False) -> Voters[Any]: ...
    @disable_flush_to_zero
    def voters(self, x: Any, *, progress: bool = False) -> Voters:
        """List the training rows behind each prediction.

        Parameters
        ----------
        x : table or point
            As for `predict`.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        Voters
            The voters' indices, distances and weights, nearest first. `stable` certifies the voters, and
            with them a predicted class, or a mean under uniform weights. Under `unmatched="missing"`, a query
            without any eligible row has empty lists.

        Raises
        ------
        ValueError
            If a cell is invalid, or `x` lacks a training column.
        MemoryError
            If the result would not fit in memory.
        """
        has_classes = isinstance(self, Classifier)
        handler_type = ClassVoterHandler if has_classes else VoterHandler
        handler = handler_type(self.k, self._by_distance, allows_unmatched=self._masks_unmatched)
        backend = self._backend if has_classes or self._is_weighted else get_backend(self.neighbours)
        return attach_library(backend.run_queries(x, handler, progress=progress), self.neighbours, x)

    def _run_leave_one_out(self, handler: ArrayHandler, progress: bool) -> NDArray[Any]:
        check_neighbour_count(self.k, len(self.neighbours) - 1)
        return self._backend.run_leave_one_out(handler, progress=progress)

    @cached_property
    def _backend(self) -> SearchBackend:
        """The index's backend with the training targets and their weights attached."""
        backend = self._attach_targets(get_backend(self.neighbours))
        return (
            backend.attach_weights(self._sample_weights, self._class_factors)
            if self._is_weighted
            else backend
        )

    def _attach_targets(self, backend: SearchBackend) -> SearchBackend:
        raise NotImplementedError

    @cached_property
    def _prediction_handler(self) -> ArrayHandler:
        """The result handler that turns each query's candidates into its prediction."""
        raise NotImplementedError


# Python reports a bad argument under the function's qualified name, which would show the private class.
for _method in filter(inspect.isfunction, vars(_Predictor).values()):
    inspect.unwrap(_method).__qualname__ = _method.__name__


@dataclass(frozen=True, eq=False)
class Classifier(_Predictor):
    """A nearest-neighbour classifier whose predictions depend on neither the units nor the row order.

    Create one with `fit`. Classes with equal votes are compared by their nearest voters, then by their
    numbers of training rows, and only then by name.

    Attributes
    ----------
    classes : ndarray
        The sorted labels, which name the columns of `predict_proba`.
    neighbours : Neighbours
        The index of the training rows.
    k : int
        The option of `fit`.
    weights : str
        The option of `fit`.
    unmatched : str
        The option of `fit`.

    Examples
    --------
    >>> from unitfree import Classifier
    >>> model = Classifier.fit([[1, 100], [2, 130]], ["small", "large"], k=1)
    >>> model.predict([[1.4, 128]]).tolist()
    ['large']
    """

    classes: NDArray[Any]
    _row_classes: NDArray[np.int64] = field(repr=False)  # indices into `classes`
    unmatched: Unmatched = "raise"
    _sample_weights: NDArray[np.float64] | None = field(default=None, repr=False)
    _class_factors: NDArray[np.float64] | None = field(default=None, repr=False)

    @classmethod
    @accept_index_options
    def fit(
        cls,
        train: Any,
        labels: Any,
        k: int = 5,
        weights: Weights = "uniform",
        *,
        sample_weight: Any = None,
        class_weight: ClassWeight | None = None,
        unmatched: Unmatched = "raise",
        **options: Unpack[IndexOptions],
    ) -> Classifier:
        """Standardise and index the training rows, and store their labels.

        Parameters
        ----------
        train : table
            As for `Neighbours.fit`.
        labels : array-like of shape (row_count,)
            A label for each training row. They have one sortable type, and none is missing.
        k : int, default 5
            The number of neighbours that vote. Every row that ties with the last of them votes too.
        weights : {"uniform", "distance"}, default "uniform"
            Equal votes, or votes of 1/distance. Under "distance", rows at distance 0 take all the weight.
        $sample_weight
        class_weight : mapping or "balanced", optional
            A further factor by label, which is 1 for a label that the mapping omits. "balanced" is inversely
            proportional to the number of rows in the class.
        $unmatched
        $index_options

        Returns
        -------
        Classifier
            The fitted model.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If an option, a cell or a label is invalid, or the pandas index of `labels` is in another order.
        """
        neighbours, targets = fit_index(
            train, FitOptions(**options), labels=labels, sample_weight=sample_weight
        )
        return build_classifier(
            cls, neighbours, k, weights, class_weight=class_weight, unmatched=unmatched, **targets
        )

    @disable_flush_to_zero
    def predict_proba(self, x: Any, *, progress: bool = False) -> NDArray[np.float64]:
        """Compute each class's fraction of the votes.

        Parameters
        ----------
        x : table or point
            As for `predict`.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (query_count, class_count)
            The fractions, in the order of `classes`. A row's `argmax` is the predicted class.

        Raises
        ------
        ValueError
            If a cell is invalid, or `x` lacks a training column.
        MemoryError
            If the result would not fit in memory.
        """
        return self._backend.run_queries(x, self._probability_handler, progress=progress)

    @disable_flush_to_zero
    def predict_proba_others(self, *, progress: bool = False) -> NDArray[np.float64]:
        """Compute `predict_proba` for each training row from the others (leave-one-out).

        Parameters
        ----------
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (row_count, class_count)
            The fractions, in the order of `classes`.

        Raises
        ------
        ValueError
            If k is not below the number of training rows.
        MemoryError
            If the result would not fit in memory.
        """
        return self._run_leave_one_out(self._probability_handler, progress)

    @cached_property
    def _probability_handler(self) -> ProbabilityHandler:
        return ProbabilityHandler(
            self.k, self._by_distance, len(self.classes), masks_unmatched=self._masks_unmatched
        )

    def _attach_targets(self, backend: SearchBackend) -> SearchBackend:
        return backend.attach_classes(self._row_classes)

    def _make_assignable(self, predictions: NDArray[Any]) -> NDArray[Any]:
        # Dask assigns a masked boolean as True, and fails on a masked integer. A masked float becomes NaN.
        is_for_dask_frame = is_dask(predictions) and self.scaler.names is not None
        if is_for_dask_frame and self._masks_unmatched and self.classes.dtype.kind in "biu":
            is_exact = self.classes.astype(np.float64).tolist() == self.classes.tolist()
            return predictions.astype(np.float64) if is_exact else predictions
        return predictions

    @cached_property
    def _prediction_handler(self) -> ClassModeHandler:
        return ClassModeHandler(
            self.k, self._by_distance, self.classes, masks_unmatched=self._masks_unmatched
        )


@dataclass(frozen=True, eq=False)
class Regressor(_Predictor):
    """A nearest-neighbour regressor whose predictions depend on neither the units nor the row order.

    Create one with `fit`. A prediction is the voters' weighted mean, rounded once from exact sums.

    Attributes
    ----------
    values : ndarray
        The training targets. It is a Dask array if the training table was a Dask collection.
    neighbours : Neighbours
        The index of the training rows.
    k : int
        The option of `fit`.
    weights : str
        The option of `fit`.
    unmatched : str
        The option of `fit`.

    Examples
    --------
    >>> from unitfree import Regressor
    >>> model = Regressor.fit([[1.0, 100], [1.8, 126], [2.0, 130]], [3, 7, 8], k=2)
    >>> model.predict([[1.4, 128]]).tolist()
    [7.5]
    """

    values: NDArray[np.float64]
    unmatched: Unmatched = "raise"
    _sample_weights: NDArray[np.float64] | None = field(default=None, repr=False)

    @classmethod
    @accept_index_options
    def fit(
        cls,
        train: Any,
        values: Any,
        k: int = 5,
        weights: Weights = "uniform",
        *,
        sample_weight: Any = None,
        unmatched: Unmatched = "raise",
        **options: Unpack[IndexOptions],
    ) -> Regressor:
        """Standardise and index the training rows, and store their targets.

        Parameters
        ----------
        train : table
            As for `Neighbours.fit`.
        values : array-like of shape (row_count,) or (row_count, output_count)
            A finite number, or a row of them, for each training row.
        k : int, default 5
            The number of neighbours that vote. Every row that ties with the last of them votes too.
        weights : {"uniform", "distance"}, default "uniform"
            Equal weights, or weights of 1/distance. Under "distance", rows at distance 0 take all the weight.
        $sample_weight
        $unmatched
        $index_options

        Returns
        -------
        Regressor
            The fitted model.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If an option, a cell or a value is invalid, or the pandas index of `values` is in another order.
        """
        neighbours, targets = fit_index(
            train, FitOptions(**options), values=values, sample_weight=sample_weight
        )
        return build_regressor(cls, neighbours, k, weights, unmatched=unmatched, **targets)

    def _attach_targets(self, backend: SearchBackend) -> SearchBackend:
        return backend.attach_values(self.values)

    @cached_property
    def _prediction_handler(self) -> MeanHandler:
        return MeanHandler(
            self.k, self._by_distance, self.values.shape[1:], masks_unmatched=self._masks_unmatched
        )


def build_classifier(
    model_type: type[Classifier],
    neighbours: Neighbours,
    k: int,
    weights: Weights,
    labels: Any,
    sample_weight: Any = None,
    class_weight: ClassWeight | None = None,
    unmatched: Unmatched = "raise",
) -> Classifier:
    """Return the classifier on the fitted index `neighbours`, with arguments as for `Classifier.fit`."""
    classes, row_classes = get_backend(neighbours).read_labels(labels)
    sample_weights, class_factors = _read_sample_weights(neighbours, sample_weight), None
    if class_weight is not None:
        class_factors = read_class_weights(class_weight, classes, np.asarray(np.bincount(row_classes)))
        voting_counts = np.bincount(row_classes, None if sample_weights is None else sample_weights > 0)
        if not (class_factors * np.asarray(voting_counts)).any():
            raise ValueError("class_weight leaves every training row with weight zero. Give some class more.")
    return model_type(neighbours, k, weights, classes, row_classes, unmatched, sample_weights, class_factors)


def build_regressor(
    model_type: type[Regressor],
    neighbours: Neighbours,
    k: int,
    weights: Weights,
    values: Any,
    sample_weight: Any = None,
    unmatched: Unmatched = "raise",
) -> Regressor:
    """Return the regressor on the fitted index `neighbours`, with arguments as for `Regressor.fit`."""
    values = get_backend(neighbours).read_values(values)
    return model_type(
        neighbours, k, weights, values, unmatched, _read_sample_weights(neighbours, sample_weight)
    )


def _read_sample_weights(neighbours: Neighbours, sample_weight: Any) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    sample_weights = get_backend(neighbours).read_weights(sample_weight)
    if not sample_weights.any():
        raise ValueError("sample_weight is zero for every training row. Give some a weight above zero.")
    return sample_weights
