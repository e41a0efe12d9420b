"""Labels and values, in memory or in any Dask partitions, as a Dask array with a chunk for each shard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from ..._input import targets
from ..._input.dask import blocks
from ..._jit import Array


class TargetBlocks(NamedTuple):
    """The row blocks of Dask labels or values, persisted together with the shards."""

    delayed_blocks: list[Any]


def read_labels(labels: Any, shard_sizes: tuple[int, ...]) -> tuple[Array, Any]:
    """Return the sorted classes, and the index of each row's class."""
    if not isinstance(labels, TargetBlocks):
        classes, row_classes = targets.read_labels(labels, sum(shard_sizes))
        return classes, _split_array(row_classes, shard_sizes)
    parts, row_counts = _read_blocks(targets.read_labels, labels, "labels", sum(shard_sizes))

    # Each block has numbered its own classes, so the blocks' classes are read as labels in their turn.
    block_classes = dask.compute(*(part[0] for part in parts))
    dtypes = {classes.dtype for classes in block_classes}
    if len(dtypes) > 1 and any(dtype.kind not in "SU" for dtype in dtypes):  # NumPy would round integers
        block_classes = tuple(classes.astype(object) for classes in block_classes)
    stops = np.cumsum(list(map(len, block_classes)))
    classes, class_indices = targets.read_labels(np.concatenate(block_classes), stops[-1])
    renumbered = [
        dask.delayed(np.take)(mapping, part[1])
        for mapping, part in zip(np.split(class_indices, stops[:-1]), parts, strict=True)
    ]
    return classes, blocks.concatenate_results(class_indices[:0], renumbered, row_counts).rechunk(
        {0: shard_sizes}
    )


def read_values(
    values: Any,
    shard_sizes: tuple[int, ...],
    reader: Callable[[Any, int], Array] = targets.read_values,
    input_name: str = "values",
) -> Any:
    """Return the floats that `reader` makes of `values`."""
    if not isinstance(values, TargetBlocks):
        return _split_array(reader(values, sum(shard_sizes)), shard_sizes)
    parts, row_counts = _read_blocks(reader, values, input_name, sum(shard_sizes))
    (shape,) = dask.compute(parts[0].shape)
    return blocks.concatenate_results(np.empty((0, *shape[1:])), parts, row_counts).rechunk({0: shard_sizes})


def _read_blocks(
    reader: Callable[[Any, int], Any], source: TargetBlocks, input_name: str, expected_count: int
) -> tuple[list[Any], list[int]]:
    """Return the delayed result of `reader` for each block that has rows, and those blocks' row counts."""
    read = dask.delayed(_read_block)
    parts = dask.persist(
        *(read(reader, block, input_name, index) for index, block in enumerate(source.delayed_blocks))
    )
    row_counts = dask.compute(*(part[0] for part in parts))
    if sum(row_counts) != expected_count:
        raise ValueError(
            f"{input_name} has {sum(row_counts)} rows. "
            f"Pass one for each of the {expected_count} training rows."
        )
    results = [part[1] for part, count in zip(parts, row_counts, strict=True) if count]
    return results, list(filter(None, row_counts))


def _read_block(
    reader: Callable[[Any, int], Any], block: Any, input_name: str, index: int
) -> tuple[int, Any]:
    try:
        return len(block), reader(block, len(block)) if len(block) else None
    except ValueError as error:
        raise ValueError(f"In partition {index} of the {input_name}: {error}") from None


def _split_array(array: Array, shard_sizes: tuple[int, ...]) -> Any:
    return da.from_array(array, (shard_sizes, *array.shape[1:]), name=False)
