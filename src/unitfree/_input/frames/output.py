"""Builds result frames, in the library that the input came from."""

from collections.abc import Hashable, Mapping
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

from ..containers import get_packages
from ..options import check_choice
from ..table import Table

type FrameLibrary = Literal["pandas", "modin", "polars", "pyarrow"]
_LIBRARIES: tuple[FrameLibrary, ...] = ("pandas", "modin", "polars", "pyarrow")


def get_frame_library(data: Any) -> FrameLibrary | None:
    """Return the library of the frame or series `data`, or None for an array, a list, a dict or records.

    A Dask frame gives "pandas", which its partitions are. Any other Arrow stream gives "pyarrow".
    """
    if type(data) is np.ndarray:
        return None
    if isinstance(data, Table):
        return get_frame_library(data.source)
    packages = get_packages(type(data))
    for library in _LIBRARIES:
        if library in packages:
            return library
    if "narwhals" in packages:
        return get_frame_library(data.to_native())
    if "dask" in packages:
        return "pandas" if hasattr(type(data), "iloc") else None
    return "pyarrow" if hasattr(type(data), "__arrow_c_stream__") else None


def check_library_installed(library: FrameLibrary, remedy: str) -> None:
    """Raise `ModuleNotFoundError` if `library` is absent. `remedy` is the alternative to installing it."""
    if find_spec(library) is None:
        raise ModuleNotFoundError(
            f"A result frame needs {library}, which is not installed. Install it, or {remedy}.", name=library
        )


def build_result_frame(columns: Mapping[Any, NDArray[Any]], library: FrameLibrary | None) -> Any:
    """Return the 1-D `columns` as a frame of `library`, which is pandas if None."""
    library = "pandas" if library is None else library
    check_choice("library", library, *_LIBRARIES)
    check_library_installed(library, "choose another library")
    names: list[Hashable] = list(columns)
    frame = nw.from_dict(
        dict(zip(map(str, names), columns.values(), strict=True)), backend=library
    ).to_native()
    # Only these libraries have column names that are not strings.
    if library in ("pandas", "modin") and any(type(name) is not str for name in names):
        frame.columns = names
    return frame
