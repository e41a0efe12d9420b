"""Validates scalar options."""

import math
import sys
from numbers import Integral, Real
from typing import Literal, cast

import numpy as np

Constant = Literal["raise", "drop", "zero"]
Missing = Literal["raise", "skip"]
Weights = Literal["uniform", "distance"]
Unmatched = Literal["raise", "missing"]


def check_choice(name: str, value: object, *allowed: str) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}, got {value!r}.")


def check_boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_integer(name: str, value: object, minimum: int) -> int:
    if type(value) is not int and isinstance(value, Integral) and not isinstance(value, bool):
        value = int(value)
    if type(value) is not int or value < minimum:
        raise ValueError(f"{name} must be an integer >= {minimum}, got {value!r}.")
    return value


def check_neighbour_count(k: object, eligible_count: int, name: str = "k") -> int:
    k = check_integer(name, k, 1)
    if k > eligible_count:
        raise ValueError(
            f"{name} must be <= {eligible_count}, the number of eligible training rows, got {k}. "
            "Lower it, or add rows."
        )
    return k


def check_radius(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not cast(float, value) >= 0:
        raise ValueError(f"radius must be a number >= 0, in standard deviations, got {value!r}.")
    return math.inf if isinstance(value, int) and value > sys.float_info.max else float(value)


def check_fit_options(ddof: object, constant: object, missing: object) -> int:
    """Validate the options of a fit before its data is read, and return `ddof` as an int."""
    check_choice("constant", constant, "raise", "drop", "zero")
    check_choice("missing", missing, "raise", "skip")
    return check_integer("ddof", ddof, 0)
