"""The parameters of a scaler, and their validation when a user or a file supplies them."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import cells, options
from .table import ColumnNames
from .validation import read_numeric_table

FloatArray = NDArray[np.float64]


class ScalerParameters(NamedTuple):
    """The fields of a `Scaler`, in order."""

    mu: FloatArray
    sigma: FloatArray
    resolution: FloatArray
    dropped: tuple[int, ...]
    constants: FloatArray
    names: ColumnNames | None
    missing: options.Missing
    zeroed: bool
    standardised: NDArray[np.bool_]
    condition: FloatArray


def bound_condition_number(mu: FloatArray, sigma: FloatArray) -> FloatArray:
    """Bound the condition number of a column with mean `mu`, for a ddof of up to half its row count."""
    with np.errstate(over="ignore", under="ignore"):
        return np.minimum(np.hypot(1.0, math.sqrt(2) * (mu / sigma)), sys.float_info.max)


def validate_parameters(
    mu: Any,
    sigma: Any,
    resolution: Any,
    dropped: Any,
    constants: Any,
    names: Any,
    missing: options.Missing,
    zeroed: Any,
    standardised: Any,
    condition: Any,
) -> ScalerParameters:
    """Validate the arguments of `Scaler`, in which None selects the default."""
    options.check_choice("missing", missing, "raise", "skip")
    dropped = tuple(options.check_integer("an entry of dropped", index, 0) for index in dropped)
    zeroed = options.check_boolean("zeroed", zeroed) and bool(dropped)
    mu = _read_entries("mu", mu)
    kept_count, column_count = len(mu), len(mu) + len(dropped)
    if not kept_count and not zeroed:
        raise ValueError("mu must have one number for each column, got no entries.")
    sigma = _read_entries("sigma", sigma, kept_count)
    resolution = _read_entries("resolution", resolution, kept_count, default=cells.FLOAT64_RESOLUTION)
    constants = _read_entries("constants", constants, len(dropped))
    standardised = _read_entries("standardised", standardised, kept_count, default=True)
    condition = _read_entries("condition", condition, kept_count, default=1.0)
    for name, values, is_valid, requirement in (
        ("mu", mu, np.isfinite(mu), "a finite number"),
        ("sigma", sigma, (sigma > 0) & (sigma < math.inf), "a finite number > 0"),
        ("resolution", resolution, np.isin(resolution, cells.RESOLUTIONS), "2**-51, 2**-22 or 2**-9"),
        ("constants", constants, ~np.isinf(constants), "a finite number"),
        (
            "dropped",
            dropped,
            np.diff([*dropped, column_count]) > 0,
            f"increasing column indices < {column_count}",
        ),
        ("standardised", standardised, np.isin(standardised, (0, 1)), "True or False"),
        ("condition", condition, (condition >= 1) & (condition < math.inf), "a finite number >= 1"),
    ):
        for index in np.flatnonzero(~is_valid)[:1]:
            raise ValueError(f"{name}[{index}] must be {requirement}, got {values[index]}.")
    if names is not None:
        names = tuple(names)
        _check_length("names", len(names), column_count)
        if len(set(names)) < column_count:
            raise ValueError(f"names must be unique, got {names}.")
    condition = np.maximum(condition, bound_condition_number(mu, sigma))
    return ScalerParameters(
        mu, sigma, resolution, dropped, constants, names, missing, zeroed, standardised == 1, condition
    )


def _read_entries(
    name: str, entries: Any, length: int | None = None, default: float | None = None
) -> FloatArray:
    if entries is None and default is not None and length is not None:
        return np.full(length, default, np.float64)
    shape = np.asarray(entries, object).shape
    if len(shape) != 1:
        raise ValueError(f"{name} must be 1-D, with one number for each column, got shape {shape}.")
    if length is not None:
        _check_length(name, shape[0], length)
    values: FloatArray = (
        read_numeric_table(entries, name, allow_point=True).to_dense(cells.FLOAT64)[0]
        if shape[0]
        else np.empty(0)
    )
    return values


def _check_length(name: str, length: int, expected_length: int) -> None:
    if length != expected_length:
        raise ValueError(
            f"{name} must have {expected_length} entries, one for each of its columns, got {length}."
        )
