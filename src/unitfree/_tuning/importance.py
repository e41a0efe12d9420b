"""Learns each column's importance by stochastic gradient descent, and rounds it to a coarse grid."""

import math
from collections.abc import Hashable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np

from .._jit import Array
from .._scaler import Scaler
from .._tuning_queries import MeasuredRows, TargetVectors
from .gradient import CODE_SPACING, compute_gradient, make_references
from .sampling import RowSample
from .targets import make_dense_targets, quantise_z_scores

_STEP_COUNT, _BATCH_SIZE = 48, 64
_LEARNING_RATE = 0.4  # the largest typical change of a factor's logarithm in one step
_MOMENTUM, _SQUARE_MOMENTUM = 0.7, 0.9  # Adam's β₁ and β₂
_INITIAL_SUM = 4.0  # of the factors
_L1_PENALTY = 0.5  # on the importances, against the sum of the squared errors
_MIN_IMPORTANCE = 0.02  # relative to the largest. A smaller one becomes 0
_GRID = 1.0, 1.5, 2.2, 3.3, 4.7, 6.8, 10.0  # the E6 series of preferred numbers, which repeats in each decade


class ImportanceLearner:
    """Learns importances for the `measured` columns. Those in `fixed` keep their values."""

    def __init__(
        self, measured: MeasuredRows, targets: TargetVectors, fixed: Mapping[Hashable, float]
    ) -> None:
        self._measured, self._targets, self._fixed = measured, targets, fixed
        self._scaler = Scaler.fit(measured.values, constant="zero", missing="skip")
        # An importance times this is the factor on the z-score. It is 1 where the divisor is σ.
        self._scale_ratios = np.ones(len(measured.keys))
        for sigma, column in zip(self._scaler.sigma, self._scaler.kept, strict=True):
            if column < measured.numeric_count:
                self._scale_ratios[column] = sigma / measured.divisors[column]

    def learn_importances(self, sample: RowSample, is_squared: bool) -> dict[Hashable, float]:
        """Return the importances by column, from the rows of `sample` alone."""
        keys = self._measured.keys

        # The fixed columns share one parameter, so their ratios stay, and the result is scaled to match them.
        is_fixed = np.array([key in self._fixed for key in keys])
        initial = np.where(is_fixed, [self._fixed.get(key, 1) for key in keys] * self._scale_ratios, 1)
        if is_fixed.any():
            initial[is_fixed] /= initial[is_fixed].max()
        learned = self._minimise_loss(sample, initial, is_fixed, is_squared)
        importances = np.where(learned < _MIN_IMPORTANCE * learned.max(), 0, learned) / self._scale_ratios
        if is_fixed.any():
            anchor = (initial * is_fixed).argmax()
            importances *= self._fixed[keys[anchor]] * self._scale_ratios[anchor] / learned[anchor]
        else:
            importances /= importances.max()
        rounded = dict(zip(keys, map(round_to_grid, importances.tolist()), strict=True))
        return rounded | dict(self._fixed)

    def _minimise_loss(self, sample: RowSample, initial: Array, is_tied: Array, is_squared: bool) -> Array:
        """Return the importances after Adam's steps on their logarithms. `is_tied` columns share a step."""
        values, numeric_count = self._measured.values[sample.rows], self._measured.numeric_count
        coordinates = quantise_z_scores(self._scaler.transform(values))
        coordinates[:, numeric_count:] = values[:, numeric_count:] * CODE_SPACING
        targets = make_dense_targets(self._targets, sample.rows, sample.weights)
        references = make_references(coordinates, numeric_count, targets, is_squared)
        row_count = len(coordinates)
        weights, batch_size = sample.weights.astype(np.float32), min(_BATCH_SIZE, row_count)
        padded_weights = np.pad(weights, (0, references.targets.shape[1] - row_count))
        vote_weights = np.empty((batch_size, len(padded_weights)), np.float32)
        initial = initial.astype(np.float32).astype(np.float64)
        factors: Array = (initial * initial if is_squared else initial) * (_INITIAL_SUM / len(initial))
        mean, mean_square = np.zeros((2, len(factors)))
        mean_bias = square_bias = 1.0
        for step in range(_STEP_COUNT):
            batch = (step * batch_size + np.arange(batch_size)) % row_count
            vote_weights[:] = padded_weights
            vote_weights[np.arange(batch_size), batch] = 0
            self._measured.constraints.clear_ineligible(
                sample.rows[batch], sample.rows, vote_weights[:, :row_count]
            )
            gradient = compute_gradient(
                references,
                coordinates[batch],
                targets[batch],
                weights[batch],
                vote_weights,
                factors.astype(np.float32),
            )
            penalty = _L1_PENALTY * (np.sqrt(factors) if is_squared else factors)
            gradient = factors * gradient / batch_size + penalty / row_count
            gradient[is_tied] = math.fsum(gradient[is_tied])

            mean = _MOMENTUM * mean + (1 - _MOMENTUM) * gradient
            mean_square = _SQUARE_MOMENTUM * mean_square + (1 - _SQUARE_MOMENTUM) * gradient * gradient
            mean_bias, square_bias = mean_bias * _MOMENTUM, square_bias * _SQUARE_MOMENTUM
            direction = mean / (1 - mean_bias) / (np.sqrt(mean_square / (1 - square_bias)) + 1e-12)
            half_change = _LEARNING_RATE * min(1, 2 - 2 * step / _STEP_COUNT) * direction / 2
            factors *= (1 - half_change) / (1 + half_change)  # about exp(−change), without libm
        return np.sqrt(factors) if is_squared else factors


def round_to_grid(importance: float) -> float:
    """Return the E6 number that is nearest to `importance` by ratio, or 0 for 0."""
    exponent = Decimal.from_float(importance).adjusted()
    mantissa = float(Fraction(importance) / Fraction(10) ** exponent)
    index = sum(mantissa * mantissa > low * high for low, high in pairwise(_GRID))
    return importance and float(f"{_GRID[index]}e{exponent}")
