"""What tuning needs from a model beyond the public methods: its training rows, and the losses of every k."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ._jit import Array
from ._models import Classifier, Regressor
from ._neighbours import get_backend
from ._ranking.losses import TargetVectors, sum_point_targets
from ._runtime.floating_point import disable_flush_to_zero
from ._search.handlers.losses import LossHandler
from ._search.local import LocalBackend

__all__ = [
    "MeasuredRows",
    "Model",
    "TargetVectors",
    "compute_leave_one_out_losses",
    "get_measured_rows",
    "get_row_classes",
    "get_row_weights",
]

type Model = Classifier | Regressor


class TrainingConstraints(NamedTuple):
    """The constraints between the training rows. Without any, the constraint axis is empty."""

    conditions: tuple[str | float, ...]
    cells: Array  # [row, constraint]
    ranges: Array  # [row, constraint, 2]: where another row's cell must lie, or for "different" must not

    def select_cells(self, condition: str) -> Array:
        """Return the columns of `cells` that have `condition`."""
        return self.cells[:, [each == condition for each in self.conditions]]

    def clear_ineligible(self, query_rows: Array, rows: Array, weights: Array) -> None:
        """Set `weights[i, j]` to 0 unless `rows[j]` satisfies the constraints of `query_rows[i]`."""
        for j, condition in enumerate(self.conditions):
            cells, (low, high) = self.cells[rows, j], self.ranges[query_rows, j].T[:, :, None]
            weights *= (
                (cells < low) | (cells > high)
                if condition == "different"
                else (cells >= low) & (cells <= high)
            )


class MeasuredRows(NamedTuple):
    """The training rows as a model measures them: numeric columns first, and then category codes."""

    values: Array  # [row, column], float64; NaN for a missing cell
    numeric_count: int
    keys: list[Hashable]  # the name or position by which an option lists each column
    divisors: Array  # each column's divisor at importance 1
    constraints: TrainingConstraints


def get_measured_rows(model: Model) -> MeasuredRows:
    backend = get_backend(model.neighbours)
    assert isinstance(backend, LocalBackend)
    columns = backend.config.columns
    fitted = backend.config.constraints
    queries = backend.make_training_queries()
    if fitted is None or queries.constraint_cells is None or queries.ranges is None:
        constraints = TrainingConstraints((), np.empty((len(backend), 0)), np.empty((len(backend), 0, 2)))
    else:
        constraints = TrainingConstraints(fitted.conditions, queries.constraint_cells, queries.ranges)
    return MeasuredRows(
        backend.get_rows().astype(np.float64, copy=False),
        columns.numeric_count,
        list(map(columns.schema.get_key, columns.input_indices.tolist())),
        columns.scaler.sigma[columns.scaler_indices],
        constraints,
    )


def get_row_classes(model: Classifier) -> Array:
    """Return the index of each training row's label in `model.classes`."""
    return model._row_classes


def get_row_weights(model: Model) -> Array:
    """Return the factor on each training row's vote."""
    weights = _get_weighted_backend(model).row_targets.weights
    return np.ones(len(model.neighbours)) if weights is None else weights


@disable_flush_to_zero
def compute_leave_one_out_losses(model: Model, targets: TargetVectors, rows: Array, max_k: int) -> Array:
    """Return the squared error of predicting each of the training `rows` from the others, from one search.

    The shape is (len(rows), 2, max_k): uniform and then distance weights, and k from 1. A row without an
    eligible neighbour gets NaN.
    """
    backend = _get_weighted_backend(model)
    handler = LossHandler(max_k, sum_point_targets(targets, backend.index.point_of_row))
    return backend.search(backend.make_training_queries().select(rows), handler)


def _get_weighted_backend(model: Model) -> LocalBackend:
    """Return the backend that `model` predicts with, which rejects the rows of weight 0."""
    backend = model._backend
    assert isinstance(backend, LocalBackend)
    return backend
