"""The task graphs of collections whose rows must stay paired.

Two of Dask's behaviours would break the pairing:

- The disk and peer-to-peer shuffles, which `merge`, `shuffle`, `sort_values` and `set_index` use, order the
  rows of a partition differently in each computation. The optimiser also gives `frame[columns]` and `frame.y`
  a shuffle each, so that it is not enough to compute the two together.
- The optimiser fuses the partitions of a Parquet frame according to the columns that are selected.
"""

import uuid
from typing import Any

import dask
import dask.array as da
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
lazy from dask.dataframe.dask_expr._expr import are_co_aligned  # a plain Dask install has no pandas

from ..containers import is_dask

# The key prefixes of the disk shuffle, the peer-to-peer shuffle and the peer-to-peer join.
_SHUFFLE_PREFIXES = ("zpartd-", "shuffle-transfer-", "hash-join-transfer-")


def disable_partition_fusion() -> Any:
    """Return a context manager in which optimising a frame keeps its partitions."""
    return dask.config.set({"optimization.tune.active": False})


def is_shuffled(collection: Any) -> bool:
    """Return whether the row order of `collection` can differ between computations."""
    graph = collection.__dask_graph__()
    return bool(_find_shuffles(graph.get_all_external_keys() if isinstance(graph, HighLevelGraph) else graph))


def split_blocks(collection: Any) -> list[Any]:
    """Return a delayed value for each row block of `collection`.

    The value is a partition of a frame or series, or the list of an array's chunks in that row block.
    """
    with disable_partition_fusion():
        blocks = collection.to_delayed()
    return blocks.reshape(len(blocks), -1).tolist() if isinstance(collection, da.Array) else list(blocks)


def split_paired_blocks(data: Any, targets: dict[str, Any]) -> tuple[list[Any], dict[str, list[Any]]]:
    """Return `split_blocks` of `data`, and by name of those `targets` that are Dask collections.

    The rows of the lists correspond if all are evaluated in one call of `compute` or `persist`.
    Raise ValueError, naming the target, if a shuffle makes that impossible.
    """
    lazy_targets = {name: each for name, each in targets.items() if is_dask(each)}
    if not (targets and any(map(is_shuffled, (data, *lazy_targets.values())))):
        return split_blocks(data), {name: split_blocks(each) for name, each in lazy_targets.items()}

    # Before optimisation, a shuffle that several collections derive from has the same output keys in all
    # their graphs, so the union of the graphs runs it once.
    graph = dict(data.__dask_graph__())
    for each in lazy_targets.values():
        graph.update(each.__dask_graph__())

    def find_source_shuffles(collection: Any) -> set[str]:
        keys = list(flatten(collection.__dask_keys__())) if is_dask(collection) else []
        return _find_shuffles(cull(graph, keys)[0])

    for name, each in targets.items():
        if find_source_shuffles(data) != find_source_shuffles(each) and not _are_co_aligned(data, each):
            raise _make_pairing_error(name)
    layer = f"paired-{uuid.uuid4().hex}"
    shared_graph = HighLevelGraph.from_collections(layer, graph)

    def wrap_keys(collection: Any) -> list[Any]:
        keys = collection.__dask_keys__()
        if isinstance(collection, da.Array):
            return [[Delayed(key, shared_graph, layer=layer) for key in flatten([row])] for row in keys]
        return [Delayed(key, shared_graph, layer=layer) for key in keys]

    return wrap_keys(data), {name: wrap_keys(each) for name, each in lazy_targets.items()}


def _find_shuffles(keys: Any) -> set[str]:
    names = {key[0] if isinstance(key, tuple) else key for key in keys}
    return {name for name in names if isinstance(name, str) and name.startswith(_SHUFFLE_PREFIXES)}


def _are_co_aligned(data: Any, targets: Any) -> bool:
    """Return whether `data` and `targets` derive from one frame by partition-wise operations."""
    if isinstance(data, da.Array) or isinstance(targets, da.Array) or not is_dask(targets):
        return False
    return bool(are_co_aligned(data.expr, targets.expr))


def _make_pairing_error(targets_name: str) -> ValueError:
    return ValueError(
        f"{targets_name} cannot be paired with the rows of the training data: one of them comes from a Dask "
        "shuffle (merge, shuffle, sort_values or set_index) that the other does not share, and a shuffle "
        "orders the rows differently in each computation. Pass columns of one frame, such as frame[columns] "
        'and frame["y"], or call frame = frame.persist() before deriving both from it.'
    )
