"""A model's targets as vectors. Their squared error gives the Brier score for labels, and R² for values."""

import math

import numpy as np

from .._jit import Array
from .._models import Classifier
from .._scaler import Scaler
from .._tuning_queries import Model, TargetVectors, get_row_classes, get_row_weights

MIN_ROW_COUNT = 3  # with two rows, each is predicted by the other under any options
_MAX_DENSE_CLASSES = 32
_CELLS_PER_SIGMA = 2**8 / math.sqrt(2)  # irrational, so that no simple fraction is on a cell's boundary


def compute_z_scores(values: Array) -> Array:
    """Return the standardised columns of `values`. A constant column gives 0, and a missing cell NaN."""
    z_scores: Array = Scaler.fit(values, constant="zero", missing="skip").transform(values)
    return z_scores


def quantise_z_scores(z_scores: Array) -> Array:
    """Return `z_scores` as float32, on a grid that is far coarser than the rounding of a unit conversion."""
    quantised: Array = (np.rint(z_scores * _CELLS_PER_SIGMA) / _CELLS_PER_SIGMA).astype(np.float32)
    return quantised


def read_target_vectors(model: Model) -> TargetVectors:
    """Return the targets of `model`. Raise ValueError if they leave nothing to tune."""
    weights = get_row_weights(model)
    if (row_count := np.count_nonzero(weights)) < MIN_ROW_COUNT:
        raise ValueError(
            f"Tuning needs at least {MIN_ROW_COUNT} training rows with a weight above 0, got {row_count} "
            "sample(s). Add rows."
        )
    if isinstance(model, Classifier):
        row_classes = get_row_classes(model)
        if len(classes := model.classes[np.unique(row_classes[weights > 0])].tolist()) == 1:
            raise ValueError(
                f"labels must have at least two classes, got one class ({classes[0]!r}). Add rows of another "
                "class, with a sample_weight and class_weight above 0."
            )
        return TargetVectors(
            row_classes[:, None].copy(), np.ones((len(weights), 1)), weights, len(model.classes)
        )
    values = model.values.reshape(len(weights), -1)
    z_scores = np.zeros(values.shape)
    z_scores[weights > 0] = compute_z_scores(values[weights > 0])
    if not z_scores.any():
        raise ValueError(
            "values must vary among the rows with a weight above 0, got the constant "
            f"{values[weights > 0][0, 0]}. Pass a target that varies."
        )
    return TargetVectors(
        np.tile(np.arange(values.shape[1]), (len(values), 1)), z_scores, weights, values.shape[1]
    )


def is_one_hot(targets: TargetVectors) -> bool:
    return bool(targets.outputs.shape[1] < targets.output_count)


def compute_deviations(targets: TargetVectors) -> Array:
    """Return how unusual each row's target is, with a mean of about 1: its z², or its class's rarity."""
    if is_one_hot(targets):
        labels = targets.outputs[:, 0]
        deviations: Array = len(labels) / (targets.output_count * np.bincount(labels)[labels])
    else:
        deviations = np.square(quantise_z_scores(targets.values), dtype=np.float64).cumsum(axis=1)[:, -1]
        deviations /= targets.output_count
    return deviations


def compute_baseline_loss(targets: TargetVectors, rows: Array, weights: Array) -> float:
    """Return the mean squared error of predicting `rows` by their mean. `weights` sum to 1."""
    if is_one_hot(targets):
        shares = np.bincount(targets.outputs[rows, 0], weights)
        return math.fsum(shares * (math.fsum(shares) - shares))
    return _compute_total_variance(targets.values[rows], weights)


def make_dense_targets(targets: TargetVectors, rows: Array, weights: Array) -> Array:
    """Return the quantised targets of `rows` for the optimiser, with a total variance of 1 under `weights`.

    Classes beyond `_MAX_DENSE_CLASSES` share outputs, so that the cost of a gradient is bounded.
    """
    if is_one_hot(targets):
        output_count = min(targets.output_count, _MAX_DENSE_CLASSES)
        dense = np.eye(output_count)[targets.outputs[rows, 0] % output_count]
        dense = dense[:, :1] if output_count == 2 else dense
    else:
        dense = quantise_z_scores(targets.values[rows]).astype(np.float64)
    variance = _compute_total_variance(dense, weights / math.fsum(weights))
    normalised: Array = (dense / math.sqrt(variance or 1)).astype(np.float32)
    return normalised


def _compute_total_variance(values: Array, weights: Array) -> float:
    shifted = values - values[0]  # so that equal values give exactly 0
    residuals = shifted - (weights[:, None] * shifted).cumsum(axis=0)[-1]
    return math.fsum((weights[:, None] * residuals * residuals).ravel())
