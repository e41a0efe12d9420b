"""The fallback for `numba_private`, which uses only numba's documented API.

The results are the same, but nothing is cached, calls cost more, and every function counts references.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numba
from numba import types
from numba.extending import overload, overload_method

from .decorators import jit_functions, jit_structs

types.NamedTuple.__bool__ = lambda _: True  # or numba drops a method's `self` if the struct has no fields


class DispatchTable:
    """An empty table: every call is a miss, and `on_miss` looks up the entry point in Python."""

    def __init__(self, function: Callable[..., Any], on_miss: Callable[..., Callable[..., Any]]) -> None:
        self.dispatch = lambda *arguments: on_miss(*arguments)(*arguments)

    def insert_entry_point(self, argument_types: tuple[Any, ...], entry_point: Callable[..., Any]) -> None:
        pass


def describe_target() -> str:
    return "no machine code is saved"


def compile_kernel(
    function: Callable[..., Any], signature: tuple[Any, ...], options: Mapping[str, Any]
) -> tuple[Callable[..., Any], bytes | None]:
    return numba.njit(**options)(function).compile(signature), None


def register_function(function: Callable[..., Any], options: Mapping[str, Any]) -> None:
    overload(function, jit_options=dict(options), strict=False)(lambda *_, **__: function)
    if any(vars(cls).get(function.__name__) is function for cls in jit_structs.values()):
        _register_method(function.__name__)


@cache
def _register_method(name: str) -> None:
    numba.njit(lambda: None)()  # numba must register field access first, or this would hide a field `name`

    @overload_method(types.BaseNamedTuple, name, jit_options={"forceinline": True})
    def resolve_method(self, *arguments):  # type: ignore[no-untyped-def]
        method: Any = vars(self.instance_class).get(name)
        if method in jit_functions:
            return lambda self, *arguments: method(self, *arguments)
