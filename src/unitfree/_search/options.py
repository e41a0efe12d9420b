"""The options of an index's fit, checked as far as is possible without the data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypedDict

from .._input import Table, options
from .._input.column_options import Categorical, ColumnOptions, Ordinal
from .._input.columns import Columns
from .._input.constraints import ConstraintOption
from .._input.importance import Importance
from .._metrics.minkowski import METRICS
from .._scaler import Scaler
from .._scaling.statistics import Statistics

type MetricName = Literal["euclidean", "manhattan", "chebyshev", "mahalanobis"]


@dataclass(frozen=True)
class AdjustedScale:
    """A private value of `scale`: fit a scaler as for True, then use the one that `adjust_scaler` returns."""

    adjust_scaler: Callable[[Scaler, Table, Statistics], Scaler]


class IndexOptions(TypedDict, total=False):
    """The keyword arguments that every `fit` accepts, for type checkers. `FitOptions` has the defaults."""

    scaler: Scaler | None
    ddof: int
    constant: options.Constant
    missing: options.Missing
    scale: bool | Columns
    importance: Importance | None
    columns: Columns | None
    categorical: Categorical | None
    ordinal: Ordinal | None
    ranked: bool | Columns
    constraints: ConstraintOption | None
    metric: MetricName


@dataclass
class FitOptions:
    scaler: Scaler | None = None
    ddof: int = 0
    constant: options.Constant = "raise"
    missing: options.Missing = "raise"
    scale: bool | Columns = True
    importance: Importance | None = None
    columns: Columns | None = None
    categorical: Categorical | None = None
    ordinal: Ordinal | None = None
    ranked: bool | Columns = False
    constraints: ConstraintOption | None = None
    metric: MetricName = "euclidean"

    adjusted_scale: AdjustedScale | None = None
    drops_empty_columns: bool = False  # whether constant="raise" accepts a column without values

    def __post_init__(self) -> None:
        if isinstance(self.scale, AdjustedScale):
            self.adjusted_scale, self.scale = self.scale, True
        self.ddof = options.check_fit_options(self.ddof, self.constant, self.missing)
        options.check_choice("metric", self.metric, *METRICS, "mahalanobis")
        if self.metric == "mahalanobis":
            self._check_mahalanobis_options()
        for name in "scale", "importance", "columns", "categorical", "ordinal", "ranked":
            if hasattr(value := getattr(self, name), "__next__"):  # each Dask block reads the option again
                setattr(self, name, list(value))
        if isinstance(self.ordinal, Mapping):
            self.ordinal = {
                key: list(levels) if isinstance(levels, Iterator) else levels
                for key, levels in self.ordinal.items()
            }
        if self.scaler is None:
            return
        if not isinstance(self.scaler, Scaler):
            raise TypeError(f"scaler must be a unitfree.Scaler or None, got a {type(self.scaler).__name__}.")
        if (self.ddof, self.constant) != (0, "raise") or self.scale is not True:
            raise ValueError(
                "ddof, constant and scale are for fitting a scaler. Pass them or scaler=, not both."
            )

    def _check_mahalanobis_options(self) -> None:
        self.adjusted_scale = None  # that distance is the same for any divisors
        if self.missing == "skip":
            raise ValueError(
                'metric="mahalanobis" needs complete rows, so it works with neither missing="skip" nor an '
                'imputer. Use metric="euclidean", or fill in the missing cells first.'
            )
        if self.scaler is not None:
            raise ValueError(
                'scaler must be None with metric="mahalanobis", which takes σ and the correlations from the '
                "same training rows. Leave scaler= out."
            )

    @property
    def requires_complete_numbers(self) -> bool:
        """Whether the metric takes neither categories nor missing cells."""
        return self.metric == "mahalanobis"

    @property
    def column_options(self) -> ColumnOptions:
        return ColumnOptions(self.columns, self.categorical, self.ordinal, self.importance, self.ranked)
