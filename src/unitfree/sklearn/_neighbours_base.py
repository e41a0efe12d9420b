"""The base class of the estimators that search: their parameters, and the fit of the index."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Literal, Self

from .._estimator_queries import AdjustedScale, IndexOptions
from .._input import Table, options
from .._input.column_options import Categorical, Ordinal
from .._input.columns import Columns
from .._input.constraints import ConstraintOption
from .._input.importance import Importance
from .._moments import Statistics
from .._neighbours import Neighbours
from .._runtime.threads import get_cpu_count, thread_count_override
from .._scaler import Scaler
from ._base import Estimator, declare_parameters, read_feature_table, translate_sklearn_errors
from ._metric_aliases import resolve_metric
from ._prescaled import is_prescaled
from ._two_valued import scale_two_valued_columns


@declare_parameters
class NeighborsBase(Estimator):
    """Validates the search parameters and fits the index. Subclasses implement `_fit_index`."""

    algorithm: str = "auto"  # neither this nor `leaf_size` affects a result, so both are only validated
    leaf_size: int = 30
    metric: Any = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    scale: Literal["auto"] | bool | Columns = "auto"
    importance: Importance | None = None
    columns: Columns | None = None
    categorical: Categorical | None = None
    ordinal: Ordinal | None = None
    ranked: bool | Columns = False
    constraints: ConstraintOption | None = None
    missing: options.Missing = "raise"
    constant: options.Constant = "raise"

    def _fit_index(
        self, table: Table, y: Any, index_options: IndexOptions
    ) -> tuple[Neighbours, dict[str, Any]]:
        """Fit on `table` and `y`. Return the index and the attributes to set on the estimator."""
        raise NotImplementedError

    @property
    def _search_index(self) -> Neighbours:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        """Validate the parameters that `set_params` can change without a new fit. Subclasses extend this."""

    def _fit(self, X: Any, y: Any = None) -> Self:
        with self._manage_call(X, min_row_count=1 if self.scale is False else 2):
            index_options = self._build_index_options()
            table = self._read_training_table(X)
            index, fitted_attributes = self._fit_index(table, y, index_options)
        self.__dict__.update(fitted_attributes)
        self.n_samples_fit_ = table.row_count
        self.effective_metric_ = "nan_euclidean" if _is_string(self.metric, "nan_euclidean") else index.metric
        self.effective_metric_params_: dict[str, Any] = {}
        self._set_feature_info(table.column_count, table.names)
        return self

    def _read_training_table(self, X: Any) -> Table:
        return read_feature_table(X)

    def _build_index_options(self) -> IndexOptions:
        options.check_choice("algorithm", self.algorithm, "auto", "ball_tree", "kd_tree", "brute")
        options.check_integer("leaf_size", self.leaf_size, 1)
        options.check_choice("missing", self.missing, "raise", "skip")
        if isinstance(self.scale, str) and self.scale != "auto":
            raise ValueError(f"scale must be 'auto', True, False or a list of columns, got {self.scale!r}.")
        # Ranks are centred, so they would look as if an earlier step had scaled them.
        adjust_scaler = _apply_auto_scale if self.ranked is False else scale_two_valued_columns
        scale: Any = AdjustedScale(adjust_scaler) if _is_string(self.scale, "auto") else self.scale
        return IndexOptions(
            metric=resolve_metric(self.metric, self.p, self.metric_params),
            scale=scale,
            importance=self.importance,
            columns=self.columns,
            categorical=self.categorical,
            ordinal=self.ordinal,
            ranked=self.ranked,
            constraints=self.constraints,
            missing="skip" if self._should_allow_missing() else "raise",
            constant=self.constant,
        )

    def _should_allow_missing(self) -> bool:
        return _is_string(self.missing, "skip") or _is_string(self.metric, "nan_euclidean")

    def _read_queries(self, X: Any) -> Table | None:
        """Return the queries `X`, or None for leave-one-out."""
        self._check_fitted()
        return None if X is None else self._read_features(X)

    @contextmanager
    def _manage_call(self, X: Any, min_row_count: int = 0) -> Iterator[None]:
        """Validate the parameters, apply `n_jobs` to the enclosed block, and translate errors about `X`."""
        self._check_parameters()
        token = thread_count_override.set(_resolve_thread_count(self.n_jobs))
        try:
            with translate_sklearn_errors(X, min_row_count):
                yield
        finally:
            thread_count_override.reset(token)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._should_allow_missing()
        return tags


def _apply_auto_scale(scaler: Scaler, table: Table, statistics: Statistics) -> Scaler:
    """Return the scaler for `scale="auto"`, given the `scaler` that standardises every column of `table`."""
    scaler = scale_two_valued_columns(scaler, table, statistics)
    if is_prescaled(table, statistics, scaler):
        raise ValueError(
            "X looks as if an earlier step chose its scale: its columns differ in scale, yet they are "
            "centred or orthogonal beyond chance, as after PCA, TruncatedSVD or transformer_weights. "
            "Standardising would undo that. Pass scale=False to keep the scale, as scikit-learn does, or "
            "scale=True to standardise."
        )
    return scaler


def _is_string(value: object, expected: str) -> bool:
    """Return whether `value` is the string `expected`. On an array, `==` would compare elementwise."""
    return isinstance(value, str) and value == expected


def _resolve_thread_count(n_jobs: int | None) -> int | None:
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, -1 for every CPU, or None, got {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, get_cpu_count() + 1 + n_jobs))
