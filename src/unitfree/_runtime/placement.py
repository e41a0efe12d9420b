"""Annotations that ask Dask's distributed scheduler to run a task on the worker that holds its input."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import dask

type WorkerAnnotation = dict[str, Any]  # the keyword arguments of `dask.annotate`


def get_worker_annotations(persisted: Sequence[Any]) -> list[WorkerAnnotation]:
    """Return an annotation naming the workers that hold each `persisted` value; it is empty without a client.

    Other workers are allowed, because a task restricted to a dead worker would never run.
    """
    distributed: Any = sys.modules.get("distributed")
    futures = [] if distributed is None else distributed.futures_of(list(persisted))
    for future in futures:
        if future.client is None:  # it was unpickled in a worker
            future.bind_client(distributed.get_client())
    locations = futures[0].client.who_has(futures) if futures else {}
    worker_lists = (list(locations.get(value.key) or ()) for value in persisted)
    return [{"workers": workers, "allow_other_workers": True} if workers else {} for workers in worker_lists]


def make_annotated_task(annotation: WorkerAnnotation, function: Callable[..., Any], *args: Any) -> Any:
    """Return a delayed `function(*args)` that carries `annotation`."""
    with dask.annotate(**annotation):
        return dask.delayed(function)(*args)
