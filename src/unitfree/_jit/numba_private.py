"""The adapter to numba's private API. Importing this module fails if a name that it uses is missing."""

import inspect
import pickle
import zlib
from collections.abc import Callable, Mapping
from operator import attrgetter
from types import FunctionType
from typing import Any, cast

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult, Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu import CPUTargetOptions
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin

from .decorators import allocating_functions

attrgetter("_compile_for_args", "_insert")(CPUDispatcher)
attrgetter("_reduce", "_rebuild")(CompileResult)
attrgetter("_nrt", "no_cpython_wrapper", "no_cfunc_wrapper")(CPUTargetOptions)
attrgetter("no_compile")(Flags)
attrgetter("_optimize_final_module", "_finalize_final_module")(JITCodeLibrary)
attrgetter("_code")(types.int64)

_method_templates: dict[Callable[..., Any], type] = {}  # types a call of the function as a struct's method
_code_owners: list[Any] = []  # keeps machine code alive


class DispatchTable:
    """numba's dispatcher, which is written in C. It matches exact types only, and converts no argument."""

    def __init__(self, function: Callable[..., Any], on_miss: Callable[..., Callable[..., Any]]) -> None:
        self.dispatch = numba.njit(function)
        self.dispatch._compile_for_args = on_miss

    def insert_entry_point(self, argument_types: tuple[Any, ...], entry_point: Callable[..., Any]) -> None:
        """The caller keeps `argument_types` and `entry_point` alive."""
        self.dispatch._insert([numba_type._code for numba_type in argument_types], entry_point, False)


def describe_target() -> str:
    """Return the target triple, the processor and the features that numba may use."""
    return repr(cpu_target.target_context.codegen().magic_tuple())


def compile_kernel(
    function: Callable[..., Any], signature: tuple[Any, ...], options: Mapping[str, Any]
) -> tuple[Callable[..., Any], bytes | None]:
    """Return the entry point for `signature`, and its serialised form if that can be cached."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, _nrt=function in allocating_functions, **options)(
        _copy_with_unique_name(function, signature)
    )
    with global_compiler_lock:
        entry_point = dispatcher.compile(signature)
        compiled = dispatcher.overloads[signature]
        _code_owners.append(dispatcher)
        return entry_point, None if compiled.library.has_dynamic_globals else dumps(compiled._reduce())


def load_kernel(code: bytes) -> Callable[..., Any]:
    """Deserialise `code`. Unlike numba's cache, this skips the compiler's set-up, which doubles start-up."""
    with global_compiler_lock:
        rtsys.initialize(cpu_target.target_context)
        compiled = CompileResult._rebuild(cpu_target.target_context, *pickle.loads(code))
    _code_owners.append(compiled)
    return cast(Callable[..., Any], compiled.entry_point)


def register_function(function: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Let compiled code call `function`, as a function or a method. Each signature is compiled once."""
    options = {**options, "_nrt": False}
    python_signature = inspect.signature(function)
    compiled_by_types: dict[tuple[Any, ...], Any] = {}

    def resolve_signature(argument_types: tuple[Any, ...], keyword_types: dict[str, Any]) -> Any:
        bound_types = python_signature.bind(*argument_types, **keyword_types).arguments
        argument_types = tuple(
            types.unliteral(bound_types[name]) if name in bound_types else types.Omitted(parameter.default)
            for name, parameter in python_signature.parameters.items()
        )
        if argument_types not in compiled_by_types:
            compiled_by_types[argument_types] = _compile_callee(function, argument_types, options)
        return compiled_by_types[argument_types].signature.replace(pysig=python_signature)

    class FunctionTemplate(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: tuple[Any, ...], keyword_types: dict[str, Any]) -> Any:
            return resolve_signature(argument_types, keyword_types)

    class MethodTemplate(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: tuple[Any, ...], keyword_types: dict[str, Any]) -> Any:
            return resolve_signature((self.this, *argument_types), keyword_types).as_method()

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if len(arguments) < len(signature.args):  # numba drops a method's `self` if the struct has no fields
            arguments = (context.get_constant_null(signature.args[0]), *arguments)
        callee = compiled_by_types[signature.args]
        context.add_linking_libs([callee.library])
        result = context.call_internal(builder, callee.fndesc, signature, arguments)
        if context.enable_nrt:
            # The caller will release any array in the result, which the callee has only borrowed.
            context.nrt.incref(builder, signature.return_type, result)
        return result

    infer_global(function, types.Function(FunctionTemplate))
    lower_builtin(function, types.VarArg(types.Any))(lower_call)
    _method_templates[function] = MethodTemplate


def _compile_callee(
    function: Callable[..., Any], argument_types: tuple[Any, ...], options: Mapping[str, Any]
) -> Any:
    flags = cpu_target.options.parse_as_flags(Flags(), {"nopython": True, **options})
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    typing_context, context = cpu_target.typing_context, cpu_target.target_context
    library = _CalleeLibrary(context.codegen(), function.__name__)
    renamed = _copy_with_unique_name(function, argument_types)
    return compile_extra(typing_context, context, renamed, argument_types, None, flags, {}, library)


class _CalleeLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A library that is only linked into kernels. numba would optimise and emit it at each level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@infer_getattr
class _StructMethods(AttributeTemplate):  # type: ignore[misc]
    key = types.BaseNamedTuple

    def generic_resolve(self, struct_type: Any, name: str) -> Any:
        method = vars(struct_type.instance_class).get(name)
        if isinstance(method, FunctionType) and method in _method_templates:
            return types.BoundFunction(_method_templates[method], struct_type)
        return None


def _copy_with_unique_name(function: Any, signature: Any) -> FunctionType:
    """Return a copy of `function` whose name includes a hash of `signature`.

    numba's symbols can omit a struct's class, so specialisations that were cached separately could collide.
    """
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__qualname__ = f"{function.__qualname__}_{zlib.crc32(repr(signature).encode()):08x}"
    return copy
