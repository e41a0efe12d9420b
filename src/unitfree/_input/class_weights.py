"""Validates `class_weight`."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type ClassWeight = Mapping[Any, float] | Literal["balanced"]


def read_class_weights(
    class_weight: Any, classes: NDArray[Any], class_sizes: NDArray[Any]
) -> NDArray[np.float64]:
    """Return a factor for each of `classes`. "balanced" is inversely proportional to `class_sizes`.

    Only the ratios matter, so the factors are scaled by a power of two to at most 1, and no product
    overflows.
    """
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(1 / class_sizes)
    if not hasattr(type(class_weight), "items"):
        raise ValueError(
            f"class_weight must be 'balanced' or a mapping from label to weight, got {class_weight!r}."
        )
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    indices, factors = {label: index for index, label in enumerate(labels)}, np.ones(len(classes))
    unknown = [label for label, _ in class_weight.items() if label not in indices]
    # A fold of a cross-validation may lack a class, but then the mapping has no class left to misname.
    if unknown and len(class_weight) - len(unknown) < len(classes):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not one of the labels {labels[:20]}.")
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"class_weight[{label!r}] must be a finite number >= 0, got {weight!r}.")
        if label in indices:
            factors[indices[label]] = weight
    return np.ldexp(factors, -math.frexp(factors.max())[1])
