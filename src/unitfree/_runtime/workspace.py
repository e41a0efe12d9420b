"""A per-thread cache of small workspaces, whose allocation can cost more than a small job."""

import threading
from collections.abc import Callable, Hashable
from typing import cast

_MAX_CACHED_ITEMS = 2**17  # above this, allocation is a small part of the job, and caching would waste memory
_cache = threading.local()


def get_workspace[Workspace](
    key: str, shape: Hashable, item_count: int, allocate: Callable[[], Workspace]
) -> Workspace:
    """Return this thread's cached workspace for `key` if it has `shape`, or else the result of `allocate`.

    A new workspace is cached if its `item_count` is small. The caller must have finished with a workspace
    before it requests the same `key` again.
    """
    cached_shape, cached_workspace = getattr(_cache, key, (None, None))
    if cached_shape == shape:
        return cast(Workspace, cached_workspace)
    workspace = allocate()
    if item_count <= _MAX_CACHED_ITEMS:
        setattr(_cache, key, (shape, workspace))
    return workspace
