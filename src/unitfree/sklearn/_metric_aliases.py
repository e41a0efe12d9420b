"""scikit-learn's names for the metrics whose ties unitfree resolves exactly."""

import math
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric

from .._estimator_queries import MetricName

_METRICS_BY_NAME: dict[str, MetricName] = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "nan_euclidean": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "chebyshev": "chebyshev",
    "infinity": "chebyshev",
    "mahalanobis": "mahalanobis",
}
_METRICS_BY_POWER: dict[Any, MetricName] = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_METRICS_BY_TYPE = {
    type(DistanceMetric.get_metric(name, dtype)): name
    for name in _METRICS_BY_POWER.values()
    for dtype in (np.float32, np.float64)
}


def resolve_metric(metric: object, p: object, metric_params: object) -> MetricName:
    """Return unitfree's name for the metric that `metric`, `p` and `metric_params` select."""
    if metric_params is not None:
        p = _get_power(metric_params, p)
    if type(metric) in _METRICS_BY_TYPE:
        return _METRICS_BY_TYPE[type(metric)]
    if isinstance(metric, str) and metric in _METRICS_BY_NAME:
        return _METRICS_BY_NAME[metric]
    if not isinstance(metric, str) or metric not in ("minkowski", "p"):
        raise ValueError(
            "metric must be 'euclidean', 'manhattan', 'chebyshev', an alias of one, or the string "
            f"'mahalanobis', got {metric!r}."
        )
    if not isinstance(p, Real) or p not in _METRICS_BY_POWER:
        raise ValueError(f"p must be 1, 2 or np.inf, got {p!r}.")
    return _METRICS_BY_POWER[p]


def _get_power(metric_params: object, p: object) -> object:
    """Return the Minkowski exponent in `metric_params`, or `p` if it has none."""
    if isinstance(metric_params, Mapping) and any(metric_params.get(key) is not None for key in ("V", "VI")):
        raise ValueError(
            "metric_params must not hold V or VI: metric='mahalanobis' computes the covariance of X in fit, "
            "with the divisor n. Leave them out. For another matrix VI, search X @ np.linalg.cholesky(VI) "
            "with metric='euclidean' and scale=False."
        )
    if not isinstance(metric_params, Mapping) or any(
        name != "p" and value is not None for name, value in metric_params.items()
    ):
        raise ValueError(
            f"metric_params may hold only p, got {metric_params!r}. To weight columns, use importance."
        )
    if "p" in metric_params and p is not None:
        message = "The p in metric_params is used, and the parameter p is not. Pass p=None."
        warnings.warn(message, SyntaxWarning, stacklevel=2)
    return metric_params.get("p", p)
