"""Access to the arrays inside the nested tuples (structs) that kernels take."""

import numpy as np

from .decorators import Array


def collect_arrays(struct: object) -> list[Array]:
    """Return every array in `struct`, at any depth."""
    arrays, queue = [], [struct]
    for item in queue:  # breadth first: the list grows during the iteration
        if isinstance(item, np.ndarray):
            arrays.append(item)
        elif isinstance(item, tuple):
            queue += item
    return arrays


def freeze_arrays[Struct](struct: Struct) -> Struct:
    """Make every array in `struct` read-only, and return `struct`."""
    for array in collect_arrays(struct):
        array.setflags(write=False)
    return struct
