"""Lets a row-wise method accept a Dask collection. Dask is imported only when one is passed."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..containers import is_dask
lazy from . import blocks


def map_over_dask_blocks[Method: Callable[..., Any]](
    input_name: str, *, returns_frame: bool = False, imputes: bool = False
) -> Callable[[Method], Method]:
    """Return a decorator that maps a method lazily over the row blocks of a Dask first argument.

    The method receives each block as a `Table`. It returns an array with one row for each input row, or a
    dataclass whose fields are such arrays or tuples of arrays. With `returns_frame`, it returns a frame for a
    frame. With `imputes`, the result is cast to dtypes that can hold the values imputed for the object's
    schema. `input_name` names the argument in error messages.
    """

    def decorate(method: Method) -> Method:
        _, data_parameter, *_ = inspect.signature(method).parameters

        @functools.wraps(method)
        def wrapper(fitted: Any, /, *args: Any, **kwargs: Any) -> Any:
            data = args[0] if args else kwargs.get(data_parameter)
            if type(data) is np.ndarray or not is_dask(data):
                return method(fitted, *args, **kwargs)
            # `progress` is dropped because it would show one bar for each block, and Dask has its own.
            kwargs = {
                name: value for name, value in kwargs.items() if name not in (data_parameter, "progress")
            }
            function = functools.partial(_call_method, method.__name__, args[1:], kwargs)
            schema = fitted._schema if imputes else None
            return blocks.map_blocks(data, input_name, fitted, function, returns_frame, schema)

        return cast(Method, wrapper)

    return decorate


def _call_method(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], fitted: Any, table: Any) -> Any:
    return getattr(fitted, name)(table, *args, **kwargs)
