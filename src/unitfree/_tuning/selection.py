"""Scores the candidate options by leave-one-out, and selects among them."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._jit import Array
from .._runtime.progress import open_progress_bar
from .._tuning_queries import Model, TargetVectors, compute_leave_one_out_losses, get_measured_rows
from .importance import ImportanceLearner
from .sampling import draw_sample
from .targets import compute_baseline_loss

WEIGHTINGS = "uniform", "distance"  # in the order of the losses' second axis
_FOLD_COUNT = 3
_SCORE_TOLERANCE = 1e-6  # an earlier candidate wins if it is within this of the best score
# A validated gain must be 1 + max(_SMALL_ROW_COUNT/rows, _SMALL_CLUSTER_COUNT/clusters) standard errors.
_SMALL_ROW_COUNT, _SMALL_CLUSTER_COUNT = 40, 4


@dataclass(frozen=True)
class SearchSpace:
    """The values to try for each option. Earlier values win ties."""

    ks: range
    weightings: tuple[str, ...]
    geometries: list[dict[str, Any]]  # each has the options `ranked` and `metric`
    fixed_importance: Mapping[Hashable, float] | None  # None if no importance is learned


@dataclass
class Trial:
    """The scores of one index. Each array of scores has the axes (weighting, k) of the search space."""

    options: dict[str, Any]
    is_learned: bool
    scores: Array
    row_losses: Array  # of each scored row, under the best weighting and k
    validated_scores: Array | None = None  # with importances that were learned without the scored row

    def find_best_cell(self) -> tuple[int, int]:
        """Return the indices of the best weighting and k, by the validated scores if there are any."""
        return _find_best_cell(self.scores if self.validated_scores is None else self.validated_scores)


class OptionSelector:
    """Runs the trials of a search space.

    `fit_model(**options)` fits the training rows under the fixed options and `options`. `model` is its result
    for the first geometry.
    """

    def __init__(
        self, fit_model: Callable[..., Model], model: Model, targets: TargetVectors, space: SearchSpace
    ) -> None:
        self._fit_model, self._space, self._targets = fit_model, space, targets
        self._measured = get_measured_rows(model)
        self._sample = draw_sample(self._measured, self._targets)
        self._first_model, self._first_losses = model, self._compute_losses(model, self._sample.rows)
        self._is_scored = ~np.isnan(self._first_losses[:, 0, 0])
        self._scored = self._sample.select(self._is_scored)
        if not len(self._scored.rows):
            raise ValueError(
                "No training row has an eligible neighbour, so nothing can be scored. Relax constraints."
            )
        self._weights = self._scored.weights / len(self._scored.rows)
        self._baseline_loss = compute_baseline_loss(self._targets, self._scored.rows, self._weights)
        if not self._baseline_loss:
            raise ValueError(
                "The rows that have an eligible neighbour all have the same target, so no score is defined. "
                "Relax constraints."
            )

    def run_trials(self, progress: bool) -> tuple[list[Trial], Trial]:
        """Return every trial, and the selected one."""
        space, fixed = self._space, self._space.fixed_importance
        learns = (
            fixed is not None and len(self._measured.keys) > 1 and bool({*self._measured.keys} - {*fixed})
        )
        geometries = space.geometries
        initial_trials: list[Trial] = []
        learned_trials: list[Trial] = []
        learners: list[ImportanceLearner] = []
        model, losses = self._first_model, self._first_losses[self._is_scored]
        with open_progress_bar(len(geometries) * (1 + learns) + learns, progress, "trial") as advance:
            for geometry in geometries:
                if initial_trials:
                    model = self._fit_model(**geometry)
                    losses = self._compute_losses(model, self._scored.rows)
                initial_trials.append(self._make_trial(geometry, False, losses))
                advance(1)
                if learns and fixed is not None:
                    learners.append(ImportanceLearner(get_measured_rows(model), self._targets, fixed))
                    options = self._learn_options(
                        learners[-1], geometry, np.ones(len(self._sample.rows), bool)
                    )
                    losses = self._compute_losses(self._fit_model(**options), self._scored.rows)
                    learned_trials.append(self._make_trial(options, True, losses))
                    advance(1)
            selected = initial_trials[_find_best_trial(initial_trials)]
            if learns:
                best = _find_best_trial(learned_trials)
                if self._validate_trial(learned_trials[best], learners[best], selected):
                    selected = learned_trials[best]
                advance(1)
        return initial_trials + learned_trials, selected

    def _validate_trial(self, trial: Trial, learner: ImportanceLearner, fallback: Trial) -> bool:
        """Return whether the learned importances of `trial` beat `fallback` on rows that did not shape them.

        Each importance gains about one cluster's loss by chance. A gain far beyond that needs no folds.
        """
        if not trial.scores.max() > fallback.scores.max() + _SCORE_TOLERANCE:
            return False
        gain, standard_error = self._compare_losses(fallback.row_losses, trial.row_losses)
        chance_bound = 4 * len(self._measured.keys) + 20
        row_loss = math.fsum(self._weights * fallback.row_losses) * self._sum_cluster_squares(self._weights)
        if gain > max(chance_bound * row_loss, math.sqrt(chance_bound) * standard_error):
            return True
        folds = self._sample.clusters % _FOLD_COUNT
        losses = np.empty((len(self._scored.rows), *trial.scores.shape))
        if folds.min() == folds.max():
            return False
        for fold in np.unique(folds[self._is_scored]):
            model = self._fit_model(**self._learn_options(learner, trial.options, folds != fold))
            is_held_out = folds[self._is_scored] == fold
            losses[is_held_out] = self._compute_losses(model, self._scored.rows[is_held_out])
        validated = self._make_trial(trial.options, True, losses)
        trial.validated_scores = validated.scores
        gain, standard_error = self._compare_losses(fallback.row_losses, validated.row_losses)
        row_count, cluster_count = len(self._scored.rows), len(np.unique(self._scored.clusters))
        min_t_statistic = 1 + max(_SMALL_ROW_COUNT / row_count, _SMALL_CLUSTER_COUNT / cluster_count)
        return gain > min_t_statistic * standard_error + _SCORE_TOLERANCE * self._baseline_loss

    def _learn_options(
        self, learner: ImportanceLearner, options: dict[str, Any], mask: Array
    ) -> dict[str, Any]:
        """Return `options` with the importances that the rows of the sample under `mask` give."""
        importance = learner.learn_importances(self._sample.select(mask), options["metric"] != "manhattan")
        return options | {"importance": importance}

    def _compute_losses(self, model: Model, rows: Array) -> Array:
        ks, weightings = self._space.ks, [WEIGHTINGS.index(each) for each in self._space.weightings]
        return compute_leave_one_out_losses(model, self._targets, rows, ks[-1])[:, weightings, ks[0] - 1 :]

    def _make_trial(self, options: dict[str, Any], is_learned: bool, losses: Array) -> Trial:
        scores = 1 - (self._weights[:, None, None] * losses).cumsum(axis=0)[-1] / self._baseline_loss
        return Trial(options, is_learned, scores, losses[:, *_find_best_cell(scores)].copy())

    def _compare_losses(self, before: Array, after: Array) -> tuple[float, float]:
        """Return the weighted mean of `before` − `after`, and its standard error."""
        gain = math.fsum(self._weights * (before - after))
        return gain, math.sqrt(self._sum_cluster_squares(self._weights * (before - after - gain)))

    def _sum_cluster_squares(self, terms: Array) -> float:
        """Sum the scored rows' `terms` within each cluster, whose rows are dependent, and add the squares."""
        return math.fsum(np.square(np.bincount(self._scored.clusters, terms)))


def _find_first_maximum(scores: Array) -> int:
    return int((scores >= scores.max() - _SCORE_TOLERANCE).argmax())


def _find_best_cell(scores: Array) -> tuple[int, int]:
    return divmod(_find_first_maximum(scores), len(scores[0]))


def _find_best_trial(trials: list[Trial]) -> int:
    return _find_first_maximum(np.array([trial.scores.max() for trial in trials]))
