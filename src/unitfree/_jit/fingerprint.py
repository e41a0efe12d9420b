"""A digest of all the code and constants that a kernel reaches, in any module, and of the code generator.

An edit to anything else, even in the kernel's own file, causes no recompilation.
"""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import resources
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numpy as np

from .decorators import allocating_functions, jit_functions

# These modules of the package cannot affect machine code, except through functions that a kernel reaches.
_UNHASHED_MODULES = frozenset(
    {"__init__", "cache", "compile_lock", "kernels", "policy", "sorting", "structs", "widening"}
)


def compute_fingerprint(*roots: Any) -> bytes:
    """Return the digest of `roots`, which are a kernel's function and the classes of its struct arguments."""
    digest = hashlib.sha256(_hash_package_sources())
    for token in _iter_tokens(roots, set()):
        digest.update(repr(token).encode())
    return digest.digest()


@cache
def _hash_package_sources() -> bytes:
    """Return a digest of this package's modules that determine the machine code of every kernel."""
    paths = [path for path in resources.files(__package__).iterdir() if path.is_file()]
    sources = [path.read_bytes() for path in paths if path.name.partition(".")[0] not in _UNHASHED_MODULES]
    return hashlib.sha256(b"".join(sorted(sources))).digest()


def _iter_tokens(value: Any, visited: set[Any]) -> Iterator[Any]:
    """Yield objects whose reprs identify `value` and its dependencies. `visited` holds expanded callables."""
    if isinstance(value, tuple):
        yield len(value)
        if hasattr(value, "_fields"):
            yield from _iter_tokens(type(value), visited)
        for item in value:
            yield from _iter_tokens(item, visited)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | np.generic | np.dtype | None):
        yield value
    elif callable(value):
        yield getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if value in visited:
            return
        visited.add(value)
        if value in jit_functions:
            yield from _iter_function_tokens(value, visited)
        elif isinstance(value, type) and hasattr(value, "_fields"):
            yield value._fields
            methods = [member for member in vars(value).values() if isinstance(member, FunctionType)]
            yield from _iter_tokens(tuple(method for method in methods if method in jit_functions), visited)


def _iter_function_tokens(function: Any, visited: set[Any]) -> Iterator[Any]:
    yield jit_functions[function], function in allocating_functions
    closure_values = tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield from _iter_tokens((function.__defaults__, closure_values), visited)
    for code in _iter_code_objects(function.__code__):
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        yield code.co_code, code.co_names, code.co_varnames, constants
        yield from _iter_tokens(tuple(_resolve_names(code.co_names, function.__globals__, set())), visited)


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _resolve_names(names: tuple[str, ...], namespace: dict[str, Any], visited: set[Any]) -> Iterator[Any]:
    """Yield the value of each of `names` in `namespace`, and in each module among those values."""
    for name in names:
        value = namespace.get(name)
        if isinstance(value, LazyImportType):
            # numba reads a function's globals directly, so it too needs the resolved value there.
            value = namespace[name] = value.resolve()
        if not isinstance(value, ModuleType):
            yield value
        elif value not in visited and value is not np:
            visited.add(value)
            yield from _resolve_names(names, vars(value), visited)
