"""Maps the argument types of a call to machine code, which is loaded from the cache or compiled."""

import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba import types

from . import cache
from .decorators import WRITABLE, jit_functions
from .fingerprint import compute_fingerprint

try:
    from . import numba_private as numba_adapter
except ImportError, AttributeError:
    from . import numba_public as numba_adapter  # type: ignore[no-redef]

# No fastmath: the proofs count every rounding. Division by zero gives infinity, as in NumPy.
_OPTIONS = frozendict(nogil=True, error_model="numpy")
_registered_functions: set[Callable[..., Any]] = set()


class Specialisations:
    """The compiled signatures of one kernel.

    `dispatch` calls the one that matches its arguments. For new argument types, it calls the function that
    `on_miss(*arguments)` returns.
    """

    def __init__(self, function: Callable[..., Any], on_miss: Callable[..., Callable[..., Any]]) -> None:
        self._function = function
        self._by_types: dict[tuple[Any, ...], Callable[..., Any]] = {}
        self._by_signature: dict[tuple[Any, ...], Callable[..., Any]] = {}
        self._table = numba_adapter.DispatchTable(function, on_miss)
        self.dispatch: Callable[..., Any] = self._table.dispatch

    def find_entry_point(self, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
        """Return the entry point for the types of `arguments`, if any. An entry point checks no types."""
        return self._by_types.get(tuple(map(numba.typeof, arguments)))

    def add_entry_point(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """Return the entry point for the types of `arguments`, after loading or compiling it if needed."""
        argument_types = tuple(map(numba.typeof, arguments))
        if argument_types not in self._by_types:
            signature = _infer_signature(self._function, argument_types)
            if signature not in self._by_signature:
                self._by_signature[signature] = _load_or_compile(self._function, signature)
            self._table.insert_entry_point(argument_types, self._by_signature[signature])
            self._by_types[argument_types] = self._by_signature[signature]
        return self._by_types[argument_types]


def _infer_signature(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> tuple[Any, ...]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    annotations = [parameter.annotation for parameter in parameters]
    return tuple(map(_make_read_only, argument_types, annotations, strict=True))


def _make_read_only(numba_type: Any, annotation: Any = None) -> Any:
    """Return `numba_type` with its arrays declared read-only, unless `annotation` marks it as WRITABLE.

    Read-only and writable inputs then share one compilation.
    """
    if WRITABLE in getattr(annotation, "__metadata__", ()):
        return numba_type
    if isinstance(numba_type, types.Array):
        return numba_type.copy(readonly=True)
    if isinstance(numba_type, types.BaseNamedTuple):
        annotations = inspect.get_annotations(numba_type.instance_class, eval_str=True)
        field_types = map(_make_read_only, numba_type, map(annotations.get, numba_type.fields), strict=True)
        return types.BaseTuple.from_types(list(field_types), numba_type.instance_class)
    if isinstance(numba_type, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_make_read_only, numba_type)))
    return numba_type


def _iter_struct_classes(numba_types: Any) -> Iterator[type]:
    for numba_type in numba_types:
        if isinstance(numba_type, types.BaseNamedTuple):
            yield numba_type.instance_class
        if isinstance(numba_type, types.BaseTuple):
            yield from _iter_struct_classes(numba_type)


def _load_or_compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    versions = (sys.implementation.cache_tag, numba.__version__, np.__version__)
    key = repr((signature, versions, numba_adapter.describe_target(), bool(numba.config.BOUNDSCHECK)))
    # This also resolves the lazy imports that `function` reaches, so it must precede the registration.
    fingerprint = compute_fingerprint(function, *_iter_struct_classes(signature))
    if cached_code := cache.load_code(function, key, fingerprint):
        return numba_adapter.load_kernel(cached_code)
    if sys.stderr and sys.stderr.isatty():
        print(f"unitfree: compiling {function.__name__} for this machine", file=sys.stderr)
    _register_new_functions()
    entry_point, code = numba_adapter.compile_kernel(function, signature, _OPTIONS)
    if code:
        cache.save_code(function, key, fingerprint, code)
    return entry_point


def _register_new_functions() -> None:
    """Register with numba the intrinsics, and the functions decorated since the last compilation."""
    from . import intrinsics  # noqa: F401

    for function, force_inline in list(jit_functions.items()):
        if function not in _registered_functions:
            numba_adapter.register_function(function, _OPTIONS | {"forceinline": force_inline})
            _registered_functions.add(function)
