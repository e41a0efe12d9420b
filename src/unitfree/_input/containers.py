"""Classifies an input container without importing the library that defines it."""

from collections import UserList, deque
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

_LIST_TYPES = list, tuple, deque, UserList, range


class HasColumns(Protocol):
    """A frame of any library."""

    @property
    def columns(self) -> Any: ...


def cache_by_class[Result](function: Callable[[type], Result]) -> Callable[[type], Result]:
    """Apply `lru_cache`, whose own annotation does not accept a class as an argument."""
    return lru_cache(function)


@cache_by_class
def get_packages(cls: type) -> frozenset[str]:
    """Return the top-level packages that define `cls` and its bases."""
    return frozenset(base.__module__.partition(".")[0] for base in cls.__mro__)


class FloatSparseTable(Protocol):
    """A sparse table whose format and dtype a scaler preserves."""

    @property
    def format(self) -> Literal["csr", "csc", "coo"]: ...
    @property
    def data(self) -> NDArray[np.float32 | np.float64]: ...


def is_instance_of_library(data: object, *libraries: str) -> bool:
    """Return whether the type of `data`, or one of its bases, is defined in one of `libraries`."""
    return not get_packages(type(data)).isdisjoint(libraries)


def is_dask(data: object) -> bool:
    # xarray and Pint have the method too, whatever they hold.
    return "dask" in get_packages(type(data)) and hasattr(type(data), "__dask_graph__")


def is_sparse(data: object) -> bool:
    return hasattr(type(data), "nnz") and is_instance_of_library(data, "scipy")


def is_list(data: object) -> bool:
    return isinstance(data, _LIST_TYPES)


@cache_by_class
def is_record(cls: type) -> bool:
    """Return whether `cls` names its values, as a dict, named tuple, dataclass or database row does."""
    return hasattr(cls, "keys") or hasattr(cls, "_fields") or is_dataclass(cls)


def is_list_of_records(data: Any) -> bool:
    return is_list(data) and any(map(is_record, set(map(type, data))))


def reject_quantities(classes: set[type], input_name: str) -> None:
    """Refuse a quantity: NumPy would strip its unit, so a fit in metres would accept kilometres."""
    for cls in filter(_is_quantity, classes):
        conversion = ".m_as(unit)" if hasattr(cls, "m_as") else ".to_value(unit)"
        raise ValueError(
            f"{input_name} holds a quantity, whose unit would be stripped. "
            f"Pass {conversion}, with the same unit in the fit and in every later call."
        )


@cache_by_class
def _is_quantity(cls: type) -> bool:
    return any(base.__name__ == "Quantity" for base in cls.__mro__)
