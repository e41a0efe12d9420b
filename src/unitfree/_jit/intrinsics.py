"""The lowering of each operation of `simd` to LLVM IR, which compiles to AVX-512, AVX2, SSE2 or NEON."""

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from . import simd
from .lowering import (
    FLOAT64_VECTOR,
    I32,
    I64,
    CallSite,
    VectorType,
    find_vector_type,
    format_type_suffix,
    infer_mask_type,
    lower,
)
from .simd import LANES, PANEL
from .target import has_feature

_INT64_VECTOR = VectorType(types.int64, LANES)
_BINARY_PATTERNS = (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)
# The LLVM types of a panel that is viewed as 16-bit lanes, and of those lanes after sign extension.
_INT16_PANEL, _WIDENED_INT16_PANEL = ir.VectorType(ir.IntType(16), 2 * PANEL), ir.VectorType(I32, 2 * PANEL)


def _emit_arithmetic(instruction: str, call: CallSite) -> Any:
    return getattr(call.builder, instruction)(*call.broadcast_arguments())


def _emit_comparison(comparison: str, avx_predicate: int, call: CallSite) -> Any:
    """Compare two vectors, where `avx_predicate` encodes `comparison`. Only `!=` is true for NaN."""
    builder, (a, b) = call.builder, call.broadcast_arguments()
    if a.type.count != LANES or not has_feature("avx2") or has_feature("avx512f"):
        compare = builder.fcmp_unordered if comparison == "!=" else builder.fcmp_ordered
        return builder.sext(compare(comparison, a, b), call.result_type)
    # With a generic comparison, LLVM packs the halves of a mask into one register and back at each & and |.
    half_type, halves = ir.VectorType(ir.DoubleType(), LANES // 2), []
    for lanes in range(LANES // 2), range(LANES // 2, LANES):
        operands = call.shuffle_lanes(a, lanes), call.shuffle_lanes(b, lanes), ir.IntType(8)(avx_predicate)
        halves.append(call.call_llvm("x86.avx.cmp.pd.256", half_type, *operands))
    mask = builder.shuffle_vector(*halves, ir.VectorType(I32, LANES)(list(range(LANES))))
    return builder.bitcast(mask, call.result_type)


for function, instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
):
    lower(function, find_vector_type, *_BINARY_PATTERNS)(partial(_emit_arithmetic, instruction))
for function, comparison, avx_predicate in (
    (operator.eq, "==", 0),
    (operator.lt, "<", 1),
    (operator.le, "<=", 2),
    (operator.ne, "!=", 4),
    (operator.ge, ">=", 13),
    (operator.gt, ">", 14),
):
    lower(function, infer_mask_type, *_BINARY_PATTERNS)(partial(_emit_comparison, comparison, avx_predicate))

lower(operator.neg, find_vector_type, (VectorType,))(lambda call: call.builder.fneg(*call.arguments))
lower(abs, find_vector_type, (VectorType,))(lambda call: call.call_elementwise("fabs"))
lower(simd.multiply_add, find_vector_type)(lambda call: call.call_elementwise("fmuladd"))
lower(simd.sqrt, find_vector_type)(lambda call: call.call_elementwise("sqrt"))
lower(simd.round_to_integer, FLOAT64_VECTOR)(lambda call: call.call_elementwise("rint"))
lower(simd.minimum, find_vector_type)(lambda call: call.select_extremum("<", *call.broadcast_arguments()))
lower(simd.maximum, find_vector_type)(lambda call: call.select_extremum(">", *call.broadcast_arguments()))
lower(simd.reduce_sum, types.float64)(lambda call: call.reduce_lanes(call.builder.fadd))
lower(simd.reduce_min, types.float64)(lambda call: call.reduce_lanes(partial(call.select_extremum, "<")))
lower(simd.reduce_max, types.float64)(lambda call: call.reduce_lanes(partial(call.select_extremum, ">")))
lower(simd.has_avx512, types.boolean)(lambda call: call.result_type(has_feature("avx512bw")))
lower(simd.unsigned, types.uint64)(lambda call: call.cast_argument(0))
lower(simd.splat, FLOAT64_VECTOR)(lambda call: call.splat_scalar(call.cast_argument(0, types.float64)))
lower(simd.mask_first_lanes, _INT64_VECTOR)(
    lambda call: call.builder.sext(call.mask_lanes_below(0), call.result_type)
)
lower(simd.count_bits, types.int64)(lambda call: call.call_llvm("ctpop.i64", I64, call.cast_argument(0)))


@lower(simd.count_trailing_zeros, types.int64)
def _emit_count_trailing_zeros(call: CallSite) -> Any:
    return call.call_llvm("cttz.i64", I64, call.cast_argument(0), ir.IntType(1)(1))


@lower(operator.invert, find_vector_type, (VectorType,))
def _emit_invert(call: CallSite) -> Any:
    return call.builder.xor(call.arguments[0], call.result_type([-1] * call.result_type.count))


@lower(simd.select, lambda _, true_type, __: true_type)
def _emit_select(call: CallSite) -> Any:
    return call.builder.select(call.convert_mask(), *call.arguments[1:])


@lower(simd.pack_mask, types.int64)
def _emit_pack_mask(call: CallSite) -> Any:
    mask = call.convert_mask()
    return call.builder.zext(call.builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


@lower(simd.round_to_float32, FLOAT64_VECTOR)
def _emit_round_to_float32(call: CallSite) -> Any:
    return call.widen_to_result(call.builder.fptrunc(call.arguments[0], ir.VectorType(ir.FloatType(), LANES)))


@lower(simd.load, FLOAT64_VECTOR)
def _emit_load(call: CallSite) -> Any:
    return call.widen_to_result(call.builder.load(call.compute_pointer(LANES), align=1))


def _emit_masked_load(call: CallSite, pointer: Any, mask: Any, fill: Any = None) -> Any:
    """Load the lanes that `mask` selects. The other lanes come from the vector `fill`, or are zero."""
    pointee = pointer.type.pointee
    name = f"masked.load.{format_type_suffix(pointee)}.p0"
    return call.call_llvm(name, pointee, pointer, I32(1), mask, fill or pointee(None))


@lower(simd.load_partial, FLOAT64_VECTOR)
def _emit_load_partial(call: CallSite) -> Any:
    vector = call.emit_partial_access(partial(call.builder.load, align=1), partial(_emit_masked_load, call))
    return call.widen_to_result(vector)


def _emit_full_store(call: CallSite, vector: Any, pointer: Any) -> Any:
    return call.builder.store(call.narrow_to_pointee(vector, pointer), pointer, align=1)


def _emit_masked_store(call: CallSite, vector: Any, pointer: Any, mask: Any) -> Any:
    name = f"masked.store.{format_type_suffix(pointer.type.pointee)}.p0"
    return call.call_llvm(name, ir.VoidType(), call.narrow_to_pointee(vector, pointer), pointer, I32(1), mask)


@lower(simd.store, types.void, writes=True)
def _emit_store(call: CallSite) -> None:
    _emit_full_store(call, call.arguments[2], call.compute_pointer(call.argument_types[2].lane_count))


def _emit_store_partial(call: CallSite, vector: Any) -> None:
    call.emit_partial_access(
        partial(_emit_full_store, call, vector), partial(_emit_masked_store, call, vector)
    )


lower(simd.store_partial, types.void, writes=True)(lambda call: _emit_store_partial(call, call.arguments[3]))


@lower(simd.store_packed, types.void, writes=True)
def _emit_store_packed(call: CallSite) -> None:
    builder, field_count = call.builder, len(call.argument_types[3])
    word_type, field_bits = ir.VectorType(I32, LANES), 32 // field_count
    packed = word_type(None)
    for index in range(field_count):
        vector = builder.extract_value(call.arguments[3], index)
        field = builder.fptosi(call.call_llvm("rint.v8f64", vector.type, vector), word_type)
        if index < field_count - 1:  # the last field's high bits are shifted out
            field = builder.and_(field, word_type([2**field_bits - 1] * LANES))
        packed = builder.or_(packed, builder.shl(field, word_type([index * field_bits] * LANES)))
    _emit_store_partial(call, packed)


@lower(simd.load_row_offsets, _INT64_VECTOR)
def _emit_load_row_offsets(call: CallSite) -> Any:
    first_row = call.splat_scalar(call.load_item(call.cast_argument(1)))
    row_indices = _emit_masked_load(call, call.compute_partial_pointer(), call.mask_lanes_below(2), first_row)
    row_indices = call.builder.sext(row_indices, call.result_type)
    return call.builder.mul(row_indices, call.splat_scalar(call.cast_argument(3)))


@lower(simd.compute_row_offsets, _INT64_VECTOR)
def _emit_compute_row_offsets(call: CallSite) -> Any:
    lanes = call.result_type(list(range(LANES)))
    increments = call.builder.select(call.mask_lanes_below(1), lanes, call.result_type(None))
    row_indices = call.builder.add(call.splat_scalar(call.cast_argument(0)), increments)
    return call.builder.mul(row_indices, call.splat_scalar(call.cast_argument(2)))


@lower(simd.gather, FLOAT64_VECTOR)
def _emit_gather(call: CallSite) -> Any:
    builder, vector = call.builder, None
    for lane in map(I32, range(LANES)):  # scalar loads are faster than a gather on most processors
        row_offset = builder.extract_element(call.arguments[1], lane)
        item = call.load_item(builder.add(row_offset, call.cast_argument(2)))
        vector = builder.insert_element(vector or ir.VectorType(item.type, LANES)(None), item, lane)
    return call.widen_to_result(vector)


@lower(simd.prefetch, types.void)
def _emit_prefetch(call: CallSite) -> None:
    address = call.builder.gep(call.get_array().data, [call.cast_argument(1)])
    address = call.builder.bitcast(address, ir.IntType(8).as_pointer())
    call.call_llvm("prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@lower(simd.load_panel, lambda array, _: VectorType(array.dtype, PANEL))
def _emit_load_panel(call: CallSite) -> Any:
    return call.builder.load(call.compute_pointer(PANEL), align=1)


@lower(simd.splat_panel, lambda array, _: VectorType(array.dtype, PANEL))
def _emit_splat_panel(call: CallSite) -> Any:
    return call.splat_scalar(call.load_item(call.cast_argument(1)), PANEL)


def _widen_int16_lanes(call: CallSite, panel: Any) -> Any:
    return call.builder.sext(call.builder.bitcast(panel, _INT16_PANEL), _WIDENED_INT16_PANEL)


def _accumulate_pairs(call: CallSite, vector: Any) -> Any:
    """Add each adjacent pair of lanes of `vector` to one lane of the first argument."""
    even, odd = (call.shuffle_lanes(vector, range(start, vector.type.count, 2)) for start in (0, 1))
    return call.builder.add(call.arguments[0], call.builder.add(even, odd))


@lower(simd.add_int16_pairs, find_vector_type)
def _emit_add_int16_pairs(call: CallSite) -> Any:
    return _accumulate_pairs(call, _widen_int16_lanes(call, call.arguments[1]))


@lower(simd.add_int16_products, find_vector_type)
def _emit_add_int16_products(call: CallSite) -> Any:
    a, b = (_widen_int16_lanes(call, panel) for panel in call.arguments[1:])
    return _accumulate_pairs(call, call.builder.mul(a, b))


@lower(simd.add_int8_products, find_vector_type)
def _emit_add_int8_products(call: CallSite) -> Any:
    """No sum of two products saturates, but LLVM needs the clamp in order to select x86's pmaddubsw."""
    builder, byte_type, wide_type = (
        call.builder,
        ir.VectorType(ir.IntType(8), 4 * PANEL),
        _WIDENED_INT16_PANEL,
    )
    unsigned, signed = (builder.bitcast(panel, byte_type) for panel in call.arguments[1:])
    even, odd = (
        builder.mul(
            builder.zext(call.shuffle_lanes(unsigned, lanes), wide_type),
            builder.sext(call.shuffle_lanes(signed, lanes), wide_type),
        )
        for lanes in (range(0, 4 * PANEL, 2), range(1, 4 * PANEL, 2))
    )
    sums = builder.add(even, odd)
    for name, limit in ("smax", -(2**15)), ("smin", 2**15 - 1):
        limits = wide_type([limit] * wide_type.count)
        sums = call.call_llvm(f"{name}.{format_type_suffix(wide_type)}", wide_type, sums, limits)
    sums = builder.add(builder.bitcast(call.arguments[0], _INT16_PANEL), builder.trunc(sums, _INT16_PANEL))
    return builder.bitcast(sums, call.result_type)


@lower(simd.to_float32, VectorType(types.float32, PANEL))
def _emit_to_float32(call: CallSite) -> Any:
    return call.builder.sitofp(call.arguments[0], call.result_type)


@lower(simd.mask_with_infinity, find_vector_type)
def _emit_mask_with_infinity(call: CallSite) -> Any:
    bitmask = call.builder.trunc(call.cast_argument(1), ir.IntType(PANEL))
    mask = call.builder.bitcast(bitmask, ir.VectorType(ir.IntType(1), PANEL))
    return call.builder.select(mask, call.arguments[0], call.result_type([np.inf] * PANEL))
