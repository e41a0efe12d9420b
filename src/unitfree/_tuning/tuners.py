"""The public functions, which turn the caller's options into a search space and its outcome into a model."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, overload

import numpy as np

from .._docstrings import DocstringSections
from .._input import read_table
from .._input.alignment import check_row_alignment
from .._input.columns import resolve_column_indices
from .._input.containers import is_dask
from .._input.frames.annotations import ArrowStream, ArrowTable, NativeFrame, PandasFrame
from .._input.frames.output import get_frame_library
from .._input.options import Weights, check_boolean, check_choice, check_neighbour_count
from .._input.table import Table
from .._jit import Array
from .._models import Classifier, Regressor
from .._runtime.floating_point import disable_flush_to_zero
from .result import TuningResult
from .selection import WEIGHTINGS, OptionSelector, SearchSpace, Trial
from .targets import read_target_vectors

_MAX_K = 64
_TUNED_INDEX_OPTIONS = "importance", "ranked", "metric"
_SECTIONS = DocstringSections(
    summary="""\
It chooses `k`, `weights`, `importance`, `ranked` and `metric`, except those that are given. Neither the
units nor the row order change the choice. Learned importances are kept only if they beat equal ones.""",
    tuning_options="""\
k : int, optional
    A fixed number of neighbours. By default every k up to 64 is scored.
weights : {"uniform", "distance"}, optional
    A fixed weighting. By default both are scored.
progress : bool, default False
    Whether to show a progress bar.""",
)


@overload
def tune_classifier[Train: NativeFrame](
    train: Train, labels: Any, **options: Any
) -> TuningResult[Classifier, Train]: ...
@overload
def tune_classifier(
    train: ArrowStream, labels: Any, **options: Any
) -> TuningResult[Classifier, ArrowTable]: ...
@overload
def tune_classifier(train: Any, labels: Any, **options: Any) -> TuningResult[Classifier, PandasFrame]: ...
@_SECTIONS.expand_docstrings
def tune_classifier(
    train: Any,
    labels: Any,
    *,
    k: int | None = None,
    weights: Weights | None = None,
    progress: bool = False,
    **options: Any,
) -> TuningResult[Classifier]:
    """Choose a classifier's options by the leave-one-out Brier score of the training rows.

    $summary

    Parameters
    ----------
    train : table
        As for `Classifier.fit`, but in memory. Up to 4,096 rows are scored, each against all the others.
    labels : array-like of shape (row_count,)
        As for `Classifier.fit`.
    $tuning_options
    **options
        Other options of `Classifier.fit`, which stay fixed and apply to every score. A mapping for
        `importance` fixes only the columns that it lists.

    Returns
    -------
    TuningResult
        The fitted model, its options, and the scores.

    Raises
    ------
    ValueError
        If `Classifier.fit` refuses the arguments, there is one class or fewer than three rows, no row has an
        eligible neighbour, or `train` is a Dask collection.
    """
    return _tune_model(Classifier, train, labels, k, weights, progress, options)


@overload
def tune_regressor[Train: NativeFrame](
    train: Train, values: Any, **options: Any
) -> TuningResult[Regressor, Train]: ...
@overload
def tune_regressor(
    train: ArrowStream, values: Any, **options: Any
) -> TuningResult[Regressor, ArrowTable]: ...
@overload
def tune_regressor(train: Any, values: Any, **options: Any) -> TuningResult[Regressor, PandasFrame]: ...
@_SECTIONS.expand_docstrings
def tune_regressor(
    train: Any,
    values: Any,
    *,
    k: int | None = None,
    weights: Weights | None = None,
    progress: bool = False,
    **options: Any,
) -> TuningResult[Regressor]:
    """Choose a regressor's options by the leave-one-out squared error of the training rows.

    $summary

    Parameters
    ----------
    train : table
        As for `Regressor.fit`, but in memory. Up to 4,096 rows are scored, each against all the others.
    values : array-like of shape (row_count,) or (row_count, output_count)
        As for `Regressor.fit`. Each output's error is measured in its own σ.
    $tuning_options
    **options
        Other options of `Regressor.fit`, which stay fixed and apply to every score. A mapping for
        `importance` fixes only the columns that it lists.

    Returns
    -------
    TuningResult
        The fitted model, its options, and the scores.

    Raises
    ------
    ValueError
        If `Regressor.fit` refuses the arguments, `values` is constant, there are fewer than three rows, no
        row has an eligible neighbour, or `train` is a Dask collection.
    """
    return _tune_model(Regressor, train, values, k, weights, progress, options)


@disable_flush_to_zero
def _tune_model[Model: (Classifier, Regressor)](
    model_type: type[Model],
    train: Any,
    targets: Any,
    k: int | None,
    weights: Weights | None,
    progress: bool,
    options: dict[str, Any],
) -> TuningResult[Model]:
    if is_dask(train):
        raise ValueError(
            "train must be in memory, got a Dask collection. Tune on its compute() or on a sample of it, and "
            f"pass the result's options to {model_type.__name__}.fit with the collection."
        )
    progress = check_boolean("progress", progress)
    if weights is not None:
        check_choice("weights", weights, *WEIGHTINGS)
    given: dict[str, Any] = {
        name: list(value) if isinstance(value, Iterator) else value
        for name, value in options.items()
        if not (value is None and name in _TUNED_INDEX_OPTIONS)
    }
    check_row_alignment(train, targets, "labels" if model_type is Classifier else "values")
    check_row_alignment(train, given.get("sample_weight"), "sample_weight")
    table = read_table(train, "training data")  # only once, because a stream cannot be read again
    model = model_type.fit(table, targets, 1, **given)
    row_targets = read_target_vectors(model)
    other_count = int(np.count_nonzero(row_targets.weights)) - 1
    if k is not None:
        k = check_neighbour_count(k, other_count)
    space = SearchSpace(
        range(1, min(_MAX_K, other_count) + 1) if k is None else range(k, k + 1),
        WEIGHTINGS if weights is None else (weights,),
        _list_geometries(given),
        _read_fixed_importance(given, table),
    )
    fit_model = partial(model_type.fit, table, targets, 1, **given)
    trials, selected = OptionSelector(fit_model, model, row_targets, space).run_trials(progress)
    cell = selected.find_best_cell()
    votes: dict[str, Any] = {"k": space.ks[cell[1]], "weights": space.weightings[cell[0]]}
    tuned = given | votes | selected.options
    return TuningResult(
        model_type.fit(table, targets, **tuned),
        tuned,
        float(selected.scores[cell]),
        _tabulate_trials(trials, selected, space),
        get_frame_library(train),
    )


def _list_geometries(given: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the combinations of `ranked` and `metric` to try, starting with the defaults of `fit`."""
    metrics = [given["metric"]] if "metric" in given else ["euclidean", "manhattan"]
    geometries = [{"ranked": given.get("ranked", False), "metric": metric} for metric in metrics]
    has_own_scales = given.get("scaler") is not None or given.get("scale", True) is not True
    # Ranks would override the caller's scales, and can make columns dependent, which Mahalanobis refuses.
    if not ("ranked" in given or has_own_scales or metrics == ["mahalanobis"]):
        geometries.append({"ranked": True, "metric": metrics[-1]})
    return geometries


def _read_fixed_importance(given: dict[str, Any], table: Table) -> dict[Hashable, float] | None:
    """Return the importances that the caller fixes, by name or position, or None if none can be learned."""
    importance = given.get("importance", {})
    if not hasattr(type(importance), "keys") or given.get("metric") == "mahalanobis":
        return None
    items = list(importance.items())
    columns = resolve_column_indices("importance", [key for key, _ in items], table.column_count, table.names)
    keys = columns if table.names is None else [table.names[column] for column in columns]
    return {key: float(value) for key, (_, value) in zip(keys, items, strict=True)}


def _tabulate_trials(trials: list[Trial], selected: Trial, space: SearchSpace) -> dict[str, Array]:
    """Return the columns of `TuningResult.to_frame`."""
    shape = len(trials), len(space.weightings), len(space.ks)
    trial_indices, weighting_indices, k_indices = np.indices(shape).reshape(3, -1)
    validated, is_selected = np.full(shape, np.nan), np.zeros(shape, bool)
    for index, trial in enumerate(trials):
        if trial.validated_scores is not None:
            validated[index] = trial.validated_scores
        is_selected[index, *trial.find_best_cell()] = trial is selected
    return {
        "learned": np.array([trial.is_learned for trial in trials])[trial_indices],
        "ranked": np.array([_has_ranked_columns(trial.options["ranked"]) for trial in trials])[trial_indices],
        "metric": np.array([trial.options["metric"] for trial in trials])[trial_indices],
        "weights": np.array(space.weightings)[weighting_indices],
        "k": np.array(space.ks)[k_indices],
        "score": np.ravel([trial.scores for trial in trials]),
        "validated_score": validated.ravel(),
        "selected": is_selected.ravel(),
    }


def _has_ranked_columns(ranked: Any) -> bool:
    return bool(ranked if isinstance(ranked, bool | np.bool_) else len(ranked))
