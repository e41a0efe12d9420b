"""Copies of a kernel's source for the interpreter, in which some global names have other values.

The interpreter's cost is per operation and not per lane, so wider vectors make a lane-wise kernel faster.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

from . import simd
from .decorators import jit_functions

_MAX_LANES = 4096  # a kernel's vectors then stay in the processor's cache


def widen_vectors[Result](
    function: Callable[..., Result], item_count: int, *skipped_names: str
) -> Callable[..., Result]:
    """Return `function` with a lane for each of `item_count` items, within limits.

    Its result must not depend on LANES, and it must reach no constant or array that is derived from LANES.
    Calls of the functions in `skipped_names` do nothing, which suits a loop of prefetches.
    """
    lane_count = min(_MAX_LANES, max(simd.LANES, 1 << (int(item_count) - 1).bit_length()))
    widened: Callable[..., Result] = replace_globals(
        function, LANES=lane_count, **dict.fromkeys(skipped_names, _skip_call)
    )
    return widened


def _skip_call(*_: Any) -> None:
    pass


@cache
def replace_globals(function: Any, **replacements: Any) -> Any:
    """Return a copy of `function` in which it and its callees see `replacements`. Methods are not copied."""
    function = getattr(function, "__wrapped__", function)
    namespace = dict(function.__globals__)
    for name in namespace.keys() & function.__code__.co_names:
        value = namespace[name]
        if name in replacements:
            namespace[name] = replacements[name]
        elif value is simd:
            namespace[name] = _copy_simd_module(**replacements)
        elif isinstance(value, FunctionType) and value.__module__ == simd.__name__:
            namespace[name] = getattr(_copy_simd_module(**replacements), value.__name__)
        elif isinstance(value, FunctionType) and value in jit_functions:
            namespace[name] = replace_globals(value, **replacements)
    return _copy_function(function, namespace)


@cache
def _copy_simd_module(**replacements: Any) -> SimpleNamespace:
    module = SimpleNamespace(vars(simd) | replacements)
    for name, value in vars(simd).items():
        if isinstance(value, FunctionType) and value.__module__ == simd.__name__:
            setattr(module, name, _copy_function(value, vars(module)))
    return module


def _copy_function(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    return FunctionType(function.__code__, namespace, None, function.__defaults__, function.__closure__)
