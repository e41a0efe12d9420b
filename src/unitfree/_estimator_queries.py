"""The queries that the scikit-learn estimators need beyond the public methods: graphs and weight functions.

In each function, `queries` is a table in memory, or None for each training row among the others.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._jit import Array
from ._models import Classifier, Regressor
from ._neighbours import Neighbours, get_backend
from ._ranking.certificate import CONSTANT_TEST_SLACK
from ._ranking.monotonic import make_distances_monotonic
from ._ranking.weight_function import (
    FunctionWeights,
    WeightFunction,
    compute_function_means,
    compute_function_probabilities,
)
from ._runtime.floating_point import disable_flush_to_zero
from ._search.backend import SearchBackend
from ._search.handlers.base import ResultHandler
from ._search.handlers.lists import (
    KNearestHandler,
    RadiusGraphHandler,
    WeightFunctionHandler,
    convert_to_ragged,
)
from ._search.local import LocalBackend
from ._search.options import AdjustedScale, IndexOptions, MetricName
from ._search.results import RaggedNeighbours

__all__ = [
    "CONSTANT_TEST_SLACK",
    "AdjustedScale",
    "IndexOptions",
    "MetricName",
    "RaggedNeighbours",
    "WeightFunction",
    "find_nearest_lists",
    "find_radius_lists",
    "predict_means",
    "predict_probabilities",
]


@disable_flush_to_zero
def find_nearest_lists(index: Neighbours, queries: Any, k: int) -> RaggedNeighbours:
    """Return the `k` nearest rows of each query, with distances that never decrease along a list."""
    lists = convert_to_ragged(_run_handler(get_backend(index), queries, KNearestHandler(k)))
    make_distances_monotonic(lists.offsets, np.full(len(lists.offsets) - 1, np.inf), lists.distances)
    return lists


@disable_flush_to_zero
def find_radius_lists(index: Neighbours, queries: Any, radius: Any, is_symmetric: bool) -> RaggedNeighbours:
    """Return the rows within `radius`. With `is_symmetric`, a pair must be within it in both directions."""
    return _run_handler(get_backend(index), queries, RadiusGraphHandler(is_symmetric=is_symmetric), radius)


@disable_flush_to_zero
def predict_means(model: Regressor, queries: Any, k: int, function: WeightFunction) -> Array:
    weights = _compute_function_weights(model, queries, k, function)
    return compute_function_means(weights, model.values)


@disable_flush_to_zero
def predict_probabilities(
    models: Sequence[Classifier], queries: Any, k: int, function: WeightFunction
) -> list[Array]:
    """Return the class probabilities of each of `models`, which share one index."""
    probabilities, weights = [], None
    for model in models:
        if weights is None or model._class_factors is not None:
            weights = _compute_function_weights(model, queries, k, function)
        probabilities.append(compute_function_probabilities(weights, model._row_classes, queries is None))
    return probabilities


def _compute_function_weights(
    model: Classifier | Regressor, queries: Any, k: int, function: WeightFunction
) -> FunctionWeights:
    backend = model._backend
    assert isinstance(backend, LocalBackend)  # the estimators take no Dask collection
    return _run_handler(
        backend, queries, WeightFunctionHandler(k, False, function, backend.row_targets.weights)
    )


def _run_handler[Result](
    backend: SearchBackend, queries: Any, handler: ResultHandler[Result], radius: Any = math.inf
) -> Result:
    if queries is None:
        return backend.run_leave_one_out(handler, radius)
    return backend.run_queries(queries, handler, radius)
