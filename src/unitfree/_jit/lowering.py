"""Registers a vector type with numba, and provides the helpers that lower a function call to LLVM IR."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import lower_builtin, models, register_model, type_callable

from .simd import LANES

I32, I64 = ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lane_count: int) -> None:
        self.dtype, self.lane_count = dtype, lane_count
        super().__init__(f"{dtype}x{lane_count}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, vector_type.lane_count))


FLOAT64_VECTOR = VectorType(types.float64, LANES)


class CallSite:
    """One call of an intrinsic, with methods that emit the IR that several intrinsics share.

    `argument_types` are numba types, `arguments` are LLVM values, and `result_type` is an LLVM type.
    The methods that access memory expect the arguments to start with (array, offset, count), or a prefix.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.argument_types, self.arguments = signature.args, arguments
        self.result_type = context.get_value_type(signature.return_type)

    def shuffle_lanes(self, vector: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(list(lanes)))

    def splat_scalar(self, scalar: Any, lane_count: int = LANES) -> Any:
        undefined = ir.VectorType(scalar.type, lane_count)(ir.Undefined)
        return self.shuffle_lanes(self.builder.insert_element(undefined, scalar, I32(0)), [0] * lane_count)

    def cast_argument(self, index: int, dtype: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.arguments[index], self.argument_types[index], dtype)

    def broadcast_arguments(self) -> list[Any]:
        """Return the arguments, with each scalar splatted to the type of the first vector."""
        vector_type = find_vector_type(*self.argument_types)
        return [
            argument
            if isinstance(self.argument_types[index], VectorType)
            else self.splat_scalar(self.cast_argument(index, vector_type.dtype), vector_type.lane_count)
            for index, argument in enumerate(self.arguments)
        ]

    def get_array(self) -> Any:
        return self.context.make_array(self.argument_types[0])(self.context, self.builder, self.arguments[0])

    def compute_address(self, offset: Any, item_count: Any) -> Any:
        """Return the address of the array's item at `offset`. A bounds check covers `item_count` items."""
        builder, array = self.builder, self.get_array()
        if config.BOUNDSCHECK:
            for index in (offset, builder.add(offset, builder.sub(item_count, I64(1)))):
                with builder.if_then(builder.icmp_unsigned(">=", index, array.nitems), likely=False):
                    self.context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
        return builder.gep(array.data, [offset])

    def load_item(self, offset: Any) -> Any:
        return self.builder.load(self.compute_address(offset, I64(1)))

    def compute_pointer(self, lane_count: int, item_count: Any = None) -> Any:
        """Return a pointer to `lane_count` lanes at `offset`, of which `item_count` (or all) are accessed."""
        element_type = self.context.get_data_type(self.argument_types[0].dtype)
        address = self.compute_address(self.cast_argument(1), item_count or I64(lane_count))
        return self.builder.bitcast(address, ir.VectorType(element_type, lane_count).as_pointer())

    def compute_partial_pointer(self) -> Any:
        """Return a pointer to the vector at `offset`, of which at most `count` lanes are accessed."""
        count = self.cast_argument(2)
        is_partial = self.builder.icmp_signed("<", count, I64(LANES))
        return self.compute_pointer(LANES, self.builder.select(is_partial, count, I64(LANES)))

    def convert_mask(self) -> Any:
        """Return the first argument, which is a mask, as a vector of i1."""
        mask = self.arguments[0]
        return self.builder.icmp_signed("<", mask, mask.type(None))

    def mask_lanes_below(self, index: int) -> Any:
        """Return a vector of i1 that is set in the lanes below the value of the argument at `index`."""
        lanes = ir.VectorType(I64, LANES)(list(range(LANES)))
        return self.builder.icmp_signed("<", lanes, self.splat_scalar(self.cast_argument(index)))

    def emit_partial_access(self, emit_full: Callable[[Any], Any], emit_masked: Callable[..., Any]) -> Any:
        """Branch to `emit_full(pointer)` if `count` fills a vector, else to `emit_masked(pointer, mask)`.

        The branch pays because masked loads and stores are slow on some processors.
        """
        builder, pointer, results = self.builder, self.compute_partial_pointer(), []
        is_full = builder.icmp_signed(">=", self.cast_argument(2), I64(LANES))
        with builder.if_else(is_full, likely=True) as (full_branch, masked_branch):
            with full_branch:
                results.append((emit_full(pointer), builder.block))
            with masked_branch:
                results.append((emit_masked(pointer, self.mask_lanes_below(2)), builder.block))
        if isinstance(results[0][0].type, ir.VoidType):
            return None
        phi = builder.phi(results[0][0].type)
        for value, block in results:
            phi.add_incoming(value, block)
        return phi

    def call_llvm(self, name: str, return_type: Any, *operands: Any) -> Any:
        function_type = ir.FunctionType(return_type, [operand.type for operand in operands])
        intrinsic = self.builder.module.declare_intrinsic(f"llvm.{name}", fnty=function_type)
        return self.builder.call(intrinsic, operands)

    def call_elementwise(self, name: str) -> Any:
        """Call the LLVM intrinsic `name` that is overloaded on the result type, with all the arguments."""
        operands = self.broadcast_arguments()
        return self.call_llvm(f"{name}.{format_type_suffix(self.result_type)}", self.result_type, *operands)

    def widen_to_result(self, vector: Any) -> Any:
        if vector.type.element in (I32, I64):
            return self.builder.sitofp(vector, self.result_type)
        return vector if vector.type == self.result_type else self.builder.fpext(vector, self.result_type)

    def narrow_to_pointee(self, vector: Any, pointer: Any) -> Any:
        pointee = pointer.type.pointee
        return vector if vector.type == pointee else self.builder.fptrunc(vector, pointee)

    def select_extremum(self, comparison: str, a: Any, b: Any) -> Any:
        """Return the minimum if `comparison` is "<", or the maximum if it is ">". A NaN selects `a`."""
        return self.builder.select(self.builder.fcmp_ordered(comparison, b, a), b, a)

    def reduce_lanes(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Reduce the first argument to a scalar, by applying `combine` to its halves repeatedly."""
        vector = self.arguments[0]
        for half in (4, 2, 1):
            vector = combine(*(self.shuffle_lanes(vector, range(start, start + half)) for start in (0, half)))
        return self.builder.extract_element(vector, I32(0))


def find_vector_type(*argument_types: Any) -> Any:
    """Return the first vector type among `argument_types`, or None."""
    return next((numba_type for numba_type in argument_types if isinstance(numba_type, VectorType)), None)


def infer_mask_type(*argument_types: Any) -> Any:
    """Return the first vector's mask type: signed integers of its lane width, each all ones or zero."""
    if vector_type := find_vector_type(*argument_types):
        return VectorType(types.Integer.from_bitwidth(vector_type.dtype.bitwidth), vector_type.lane_count)
    return None


def format_type_suffix(llvm_type: Any) -> str:
    """Return the suffix that names the vector `llvm_type` in an overloaded LLVM intrinsic, such as v8f64."""
    return f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"


def lower(
    function: Callable[..., Any], result: Any, *patterns: Any, writes: bool = False
) -> Callable[[Callable[[CallSite], Any]], None]:
    """Return a decorator that registers an IR emitter as the lowering of `function`.

    `result` is a numba type, or computes one from the argument types. `patterns` are the tuples of type
    classes that the lowering accepts, by default any. Arrays must be C-contiguous, and mutable if `writes`.
    """

    def infer_result_type(*argument_types: Any) -> Any:
        arrays = [numba_type for numba_type in argument_types if isinstance(numba_type, types.Array)]
        if any(array.layout != "C" or (writes and not array.mutable) for array in arrays):
            return None
        return result if isinstance(result, types.Type) else result(*argument_types)

    def register_emitter(emit: Callable[[CallSite], Any]) -> None:
        infer_result_type.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda _: infer_result_type)
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lambda *arguments: emit(CallSite(*arguments)))

    return register_emitter
