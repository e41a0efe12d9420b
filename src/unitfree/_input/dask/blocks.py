"""Task graphs over the row blocks of Dask arrays and frames. No function here gathers the data."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass, replace
from functools import partial
from itertools import batched
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import optimize as cull_only
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArrayValuesDep
from dask.sizeof import sizeof
from numpy.typing import NDArray
lazy import pandas as pd

from .. import Table, TableSchema, read_numeric_table, read_table
from ..containers import is_dask
from ..validation import make_shape_error
from . import dtypes, graphs

type BlockFunction = Callable[[Any, Table], Any]  # takes a fitted object and one row block
type BlockLocation = tuple[str, int]  # the block's name in error messages, and the index of its first row
_FAN_IN = 8


def reduce_blocks[Summary](
    data: Any, input_name: str, summarise: Callable[..., Summary], sample_weight: Any = None
) -> Summary:
    """Return the sum of `summarise(table)` over the row blocks of `data`, computed as a tree reduction.

    If `sample_weight` is given, `summarise` receives the block's weights as a second argument.
    """
    operands = (
        [read_tables(data, input_name)]
        if sample_weight is None
        else _split_weights(data, input_name, sample_weight)
    )
    level = [dask.delayed(_summarise_block)(summarise, *block) for block in zip(*operands, strict=True)]
    while len(level) > 1:
        level = [dask.delayed(sum)(group) for group in batched(level, _FAN_IN, strict=False)]
    summary: Summary = level[0].compute()
    return summary


def read_tables(data: Any, input_name: str) -> list[Any]:
    """Return a delayed `Table` for each row block of `data`. Text and categories are kept."""
    _check_collection(data, input_name)
    return _read_blocks(data, input_name, graphs.split_blocks(data))


def read_tables_with_targets(
    data: Any, input_name: str, targets: dict[str, Any]
) -> tuple[list[Any], dict[str, list[Any]]]:
    """Return the `read_tables` of `data`, and by name the delayed row blocks of the Dask `targets`.

    Evaluate all the lists in one computation, as `graphs.split_paired_blocks` requires.
    """
    _check_collection(data, input_name)
    for name, each in targets.items():
        if is_dask(each) and not (hasattr(type(each), "ndim") and each.ndim):
            raise ValueError(
                f"{name} is a Dask {type(each).__name__} without rows. Pass an array or a series."
            )
    arrays = {
        name: each.rechunk(dict.fromkeys(range(1, each.ndim), -1))
        for name, each in targets.items()
        if isinstance(each, da.Array)
    }
    blocks, target_blocks = graphs.split_paired_blocks(data, targets | arrays)
    target_blocks |= {name: [chunk for (chunk,) in target_blocks[name]] for name in arrays}
    return _read_blocks(data, input_name, blocks), target_blocks


def _split_weights(data: Any, input_name: str, weights: Any) -> list[list[Any]]:
    """Return the `read_tables` of `data`, and `weights` split into the same row blocks."""
    _check_collection(data, input_name)
    if not is_dask(weights):
        weights = np.asanyarray(weights)
    if not hasattr(type(weights), "ndim") or weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, with one weight for each row of {input_name}.")
    row_counts = get_block_row_counts(data, 1)
    row_count = sum(row_counts)
    has_known_length = isinstance(weights, np.ndarray | da.Array) and not np.isnan(
        weights.shape[0] + row_count
    )
    if has_known_length and len(weights) != row_count:
        raise ValueError(
            f"sample_weight must have one weight for each of the {row_count} rows of {input_name}, "
            f"got {len(weights)}."
        )
    if has_known_length and is_dask(weights):
        weights = weights.rechunk((row_counts,))
    data_tables, paired = read_tables_with_targets(data, input_name, {"sample_weight": weights})
    weight_blocks = paired.get("sample_weight")
    if has_known_length and weight_blocks is None:
        weight_blocks = np.split(weights, np.cumsum(row_counts[:-1], dtype=int))
    if weight_blocks is None or len(weight_blocks) != len(data_tables):
        raise ValueError(
            f"sample_weight cannot be aligned with the blocks of {input_name} without computing them. "
            "Pass a Dask series or array with the same partitions, such as a column of the same frame."
        )
    return [data_tables, weight_blocks]


def get_block_row_counts(data: Any, block_count: int) -> tuple[float, ...]:
    """Return the row count of each of the `block_count` row blocks of `data`, or NaN where it is unknown."""
    return tuple(data.chunks[0]) if isinstance(data, da.Array) else (np.nan,) * block_count


def make_empty_table(data: Any, input_name: str) -> Table:
    """Return a table with the columns of `data` and no rows.

    Calling a method on it validates the columns and options eagerly, and gives the result's `meta`.
    """
    _check_collection(data, input_name)
    is_array = isinstance(data, da.Array)
    return read_table(np.empty((0, data.shape[1]), data.dtype) if is_array else data._meta, input_name)


def requires_columns(data: Any, input_name: str, meta: Any) -> bool:
    """Return whether results like `meta` must be series or frames for `data.assign` to accept them.

    An array would run a shuffle of its own, so its rows would not match those of a shuffled frame. Dask also
    fails to assign any array to a frame that lowering rewrites, such as a repartitioned one, and drops the
    mask of an array whose dtype has no null.
    """
    _check_collection(data, input_name)
    if isinstance(data, da.Array):
        return False
    is_vector = isinstance(meta, np.ndarray) and meta.ndim == 1
    return graphs.is_shuffled(data) or (
        is_vector and (needs_nullable_dtype(meta) or data.expr.lower_completely()._name != data._name)
    )


def needs_nullable_dtype(result: Any) -> bool:
    """Return whether `result` is a masked array of integers or booleans, which have no null value."""
    return np.ma.isMaskedArray(result) and result.dtype.kind in "biu"


class _UnfusedArray(da.Array):  # type: ignore[misc]
    """An array whose tasks are never fused, because fusion would drop their worker annotations."""

    __dask_optimize__ = staticmethod(cull_only)


def concatenate_results(meta: Any, results: Sequence[Any], row_counts: Sequence[float]) -> Any:
    """Concatenate the delayed `results`, which are like `meta` and have `row_counts` rows, lazily."""
    if isinstance(meta, np.ndarray):
        # `da.concatenate` would drop empty blocks, and the results would not be aligned with the queries.
        name, row_shape = f"unitfree-{uuid.uuid4().hex}", meta.shape[1:]
        layer = {(name, index, *[0] * len(row_shape)): result.key for index, result in enumerate(results)}
        graph = HighLevelGraph.from_collections(name, layer, results)
        return _UnfusedArray(graph, name, (tuple(row_counts), *((size,) for size in row_shape)), meta=meta)
    get_field = dask.delayed(_get_field)
    return _map_fields(
        meta,
        lambda name, field: concatenate_results(
            field, [get_field(name, result) for result in results], row_counts
        ),
    )


def map_blocks(
    data: Any,
    input_name: str,
    fitted: Any,
    function: BlockFunction,
    returns_frame: bool = False,
    imputed_schema: TableSchema | None = None,
) -> Any:
    """Return `function(fitted, data)` with a Dask collection for each array or frame in it.

    With `returns_frame`, `function` returns a frame for a frame. With `imputed_schema`, every block is cast
    to dtypes that can hold the values imputed for that schema.
    """
    meta, is_frame = function(fitted, make_empty_table(data, input_name)), not isinstance(data, da.Array)
    if imputed_schema is not None and (is_frame or np.ma.isMaskedArray(data._meta)):
        meta = dtypes.declare_imputed_dtypes(meta, imputed_schema)
        function = partial(_apply_and_cast, function, meta)
    fitted = dask.delayed(fitted, traverse=False)  # one task, so that each worker receives it once
    if is_frame and returns_frame:
        return data.map_partitions(partial(_apply_to_partition, function, input_name), fitted, meta=meta)
    if requires_columns(data, input_name, meta):
        return _map_to_columns(data, input_name, fitted, function, meta)
    return _map_to_arrays(data, input_name, fitted, function, meta)


def _map_to_columns(frame: Any, input_name: str, fitted: Any, function: BlockFunction, meta: Any) -> Any:
    """Return the results for `frame` as series or frames that are part of its expression."""
    meta = _convert_to_pandas(meta, frame._meta.index)
    task = partial(_apply_to_partition, partial(_apply_as_pandas, function), input_name)
    if not is_dataclass(meta):
        return frame.map_partitions(task, fitted, meta=meta)
    records = frame.map_partitions(task, fitted, meta=(None, object), enforce_metadata=False)
    columns = {name: records.map_partitions(getattr, name, meta=field) for name, field in vars(meta).items()}
    return replace(meta, **columns)  # type: ignore[type-var]


def _map_to_arrays(data: Any, input_name: str, fitted: Any, function: BlockFunction, meta: Any) -> Any:
    """Return the results for `data` as arrays with a block for each of its row blocks."""
    array = data
    if not isinstance(data, da.Array):  # the blocks of this array remain frames
        with graphs.disable_partition_fusion():
            array = data.map_partitions(
                _return_partition, meta=np.empty((0, data.shape[1])), enforce_metadata=False
            )
    locations = enumerate(_locate_blocks(data, input_name, array.numblocks[0]))
    location_operand = ArrayValuesDep(array.chunks[:1], {(index,): location for index, location in locations})
    operands = (partial(_apply_to_block, function), array, "ij", location_operand, "i", fitted, None)
    if not is_dataclass(meta):
        # Dask fuses a task with its input's task only if the result keeps every axis.
        keeps_axes = meta.ndim == 2 and array.numblocks[1] == 1
        return _build_blockwise_array(meta, "ij" if keeps_axes else "iab", *operands)
    records = _build_blockwise_array(np.empty(0, object), "i", *operands)  # each block is one dataclass
    return _map_fields(
        meta,
        lambda name, field: _build_blockwise_array(field, "iab", partial(_get_field, name), records, "i"),
    )


def _build_blockwise_array(meta: NDArray[Any], axes: str, task: Callable[..., Any], *operands: Any) -> Any:
    """Return an array like `meta` that runs `task` on each row block of `operands`. The row axis is "i"."""
    sizes = dict(zip(axes[1:], meta.shape[1:], strict=False))
    return da.blockwise(
        task,
        axes[: meta.ndim],
        *operands,
        new_axes={axis: size for axis, size in sizes.items() if axis != "j"},
        adjust_chunks={axis: size for axis, size in sizes.items() if axis == "j"},
        name=f"unitfree-{uuid.uuid4().hex}",
        align_arrays=False,
        meta=meta,
    )


def _check_collection(data: Any, input_name: str) -> None:
    """Raise ValueError unless `data` is a frame, or a 2-D array with a known column count."""
    if not hasattr(type(data), "ndim"):  # an instance of Delayed has every attribute
        raise ValueError(f"{input_name} must be a Dask array or frame, got a Dask {type(data).__name__}.")
    if data.ndim != 2:
        # The length of a series is unknown until it is computed.
        shape: Any = data.shape if isinstance(data, da.Array) else (np.nan,)
        raise make_shape_error(input_name, shape)
    if isinstance(data, da.Array) and np.isnan(data.shape[1]):
        raise ValueError(
            f"{input_name} is a Dask array with an unknown column count. Call .compute_chunk_sizes() on it."
        )


def _read_blocks(data: Any, input_name: str, blocks: list[Any]) -> list[Any]:
    locations = _locate_blocks(data, input_name, len(blocks))
    return [dask.delayed(_read_block)(*arguments) for arguments in zip(blocks, locations, strict=True)]


def _locate_blocks(data: Any, input_name: str, block_count: int) -> list[BlockLocation]:
    if not isinstance(data, da.Array):
        return [_locate_partition(input_name, index) for index in range(block_count)]
    return [
        (f"{input_name}, block {index}", 0) if np.isnan(first_row) else (input_name, int(first_row))
        for index, first_row in enumerate(np.cumsum([0, *data.chunks[0][:-1]]))
    ]


def _locate_partition(input_name: str, partition_index: int) -> BlockLocation:
    return f"{input_name}, partition {partition_index}", 0


# The functions below run inside tasks.


@sizeof.register(Table)  # type: ignore[untyped-decorator]
def _get_table_size(table: Table) -> int:
    """Return the size of `table` in bytes, so that the scheduler moves tasks to it and does not move it."""
    return sum(part.nbytes for part in table.parts)


def _read_block(block: Any, location: BlockLocation) -> Table:
    block_name, first_row = location
    if isinstance(block, list):  # the chunks of one row block of an array
        block = block[0] if len(block) == 1 else _join_chunks(block, block_name)
    return replace(read_table(block, block_name), first_row=first_row)


def _join_chunks(chunks: list[Any], block_name: str) -> NDArray[Any]:
    arrays = [read_numeric_table(chunk, block_name).parts[0] for chunk in chunks if chunk.shape[1]]
    joined: NDArray[Any] = (np.ma.hstack if any(map(np.ma.isMaskedArray, arrays)) else np.hstack)(arrays)
    return joined


def _summarise_block[Summary](summarise: Callable[..., Summary], table: Table, *weights: Any) -> Summary:
    # Reading rejects non-numeric columns.
    return summarise(read_numeric_table(table, table.input_name), *weights)


def _return_partition(partition: Any) -> Any:
    return partition


def _apply_to_block(function: BlockFunction, block: Any, location: BlockLocation, fitted: Any) -> Any:
    return function(fitted, _read_block(block, location))


def _apply_to_partition(
    function: BlockFunction, input_name: str, partition: Any, fitted: Any, partition_info: Any = None
) -> Any:
    return _apply_to_block(
        function, partition, _locate_partition(input_name, partition_info["number"]), fitted
    )


def _apply_and_cast(function: BlockFunction, meta: Any, fitted: Any, table: Table) -> Any:
    return dtypes.cast_block(function(fitted, table), meta)


def _apply_as_pandas(function: BlockFunction, fitted: Any, table: Table) -> Any:
    return _convert_to_pandas(function(fitted, table), table.source.index)


def _convert_to_pandas(result: Any, row_labels: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return _map_fields(result, lambda _, field: _convert_to_pandas(field, row_labels))
    if needs_nullable_dtype(result):
        return pd.Series(pd.array(np.ma.getdata(result)), row_labels).mask(np.ma.getmaskarray(result))
    dtype = object if result.dtype == object else None  # an inferred dtype would depend on the partition
    return (pd.Series if result.ndim == 1 else pd.DataFrame)(result, row_labels, dtype=dtype)


def _map_fields(record: Any, convert: Callable[[str, NDArray[Any]], Any]) -> Any:
    """Return a copy of the dataclass `record` with `convert(name, array)` as each field."""
    return replace(record, **{name: convert(name, _get_field(name, record)) for name in vars(record)})


def _get_field(name: str, record: Any) -> NDArray[Any]:
    """Return the field `name` of `record` as an array. A tuple of ragged rows becomes an object array."""
    value = getattr(record, name)
    return value if isinstance(value, np.ndarray) else np.fromiter(value, object, len(value))
