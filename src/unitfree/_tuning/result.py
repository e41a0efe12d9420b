"""The result of tuning."""

from dataclasses import dataclass, field
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from .._input.frames.annotations import ArrowTable, PandasFrame, PolarsFrame
from .._input.frames.output import FrameLibrary, build_result_frame
from .._models import Classifier, Regressor


@dataclass(frozen=True, eq=False)
class TuningResult[Model: (Classifier, Regressor), Frame = Any]:
    """A tuned model, with its options and the scores of everything that was tried.

    `tune_classifier` and `tune_regressor` create it.

    Attributes
    ----------
    model : Classifier or Regressor
        An ordinary model, fitted on all the training rows.
    options : dict
        The tuned and the given options. `fit(train, targets, **options)` gives the same bits as `model`.
        "importance" maps each column to its factor. It is absent if equal importance was kept.
    score : float
        The leave-one-out R² or Brier skill of `model`: 1 is perfect, and 0 is as good as the mean target. It
        is optimistic, since the options were chosen on the same rows.

    Examples
    --------
    >>> from unitfree import tune_regressor
    >>> train = [[row, row * 37 % 101] for row in range(100)]  # the second column is noise
    >>> tuned = tune_regressor(train, [2 * row for row in range(100)])
    >>> tuned.options["importance"]
    {0: 1.0, 1: 0.0}
    >>> tuned.model.predict([[50.5, 7]]).tolist()
    [101.0]
    """

    model: Model = field(repr=False)
    options: dict[str, Any]
    score: float
    _trials: dict[str, NDArray[Any]] = field(repr=False)
    _library: FrameLibrary | None = field(repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore `state`, copying its arrays, which may be views of a memory-mapped file."""
        trials = {name: np.array(column) for name, column in state["_trials"].items()}
        self.__dict__.update(state, _trials=trials)

    @overload
    def to_frame(self, library: None = None) -> Frame: ...
    @overload
    def to_frame(self, library: Literal["pandas"]) -> PandasFrame: ...
    @overload
    def to_frame(self, library: Literal["polars"]) -> PolarsFrame: ...
    @overload
    def to_frame(self, library: Literal["pyarrow"]) -> ArrowTable: ...
    @overload
    def to_frame(self, library: FrameLibrary | None) -> Any: ...
    def to_frame(self, library: FrameLibrary | None = None) -> Any:
        """List every combination of options that was scored.

        Parameters
        ----------
        library : {"pandas", "modin", "polars", "pyarrow"}, optional
            The frame's library. The default is that of the training table, or else pandas.

        Returns
        -------
        frame
            The columns are "learned" (whether the importances were), "ranked", "metric", "weights", "k",
            "score", "validated_score" and "selected". A validated score uses importances that were learned
            without the scored row. It is NaN where that check was not needed, and otherwise it decides k and
            the weighting.

        Raises
        ------
        ModuleNotFoundError
            If the library is not installed.
        """
        return build_result_frame(copy_trials(self), self._library if library is None else library)


def copy_trials(result: TuningResult[Any]) -> dict[str, NDArray[Any]]:
    """Return the columns of `result.to_frame` as new arrays."""
    return {name: column.copy() for name, column in result._trials.items()}
