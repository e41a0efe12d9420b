"""Decorators for the functions and structs that kernels use. They only register, and do not import numba."""

from collections.abc import Callable
from types import FunctionType
from typing import Annotated, Any

from numpy.typing import NDArray

WRITABLE = "written by the kernel"
Array = NDArray[Any]
Out = Annotated[Array, WRITABLE]  # an assignment: a `type` alias would hide the metadata from the compiler

jit_functions: dict[Callable[..., Any], bool] = {}  # function → whether inlining is forced
allocating_functions: set[Callable[..., Any]] = set()
jit_structs: dict[tuple[str, tuple[str, ...]], type] = {}  # (class name, field names) → class


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, which is inlined into each caller. It must not allocate."""
    jit_functions.setdefault(function, True)
    return function


def mark_jit_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, without forcing it inline.

    It must not allocate, because it is compiled without reference counting, which is atomic and slow.
    """
    jit_functions.setdefault(function, False)
    return function


def allow_allocation[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` with reference counting, so that it can allocate. Apply this below `@kernel`."""
    allocating_functions.add(function)
    return function


def mark_jit_struct[Struct: type](cls: Struct) -> Struct:
    """Let kernels call the methods of the named tuple `cls`, which are resolved at compile time.

    A method is inlined unless it has the decorator `mark_jit_function`.
    """
    # numba distinguishes named tuples by name and fields alone, and would call the other class's methods.
    registered = jit_structs.setdefault((cls.__name__, vars(cls)["_fields"]), cls)
    if registered.__module__ != cls.__module__:
        raise TypeError(f"{registered.__module__} has a struct {cls.__name__} with these fields. Rename one.")
    for name, method in vars(cls).items():
        is_user_defined = isinstance(method, FunctionType) and method.__module__ == cls.__module__
        if is_user_defined and not name.startswith("__"):
            inline(method)
    return cls
