"""The static types with which overloads say that a result frame is in the library of the input.

A parameter is typed by a protocol, because the class of a library that is not installed is `Any`, and would
match every argument. A result is typed by an alias, which Python does not evaluate at run time.
"""

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

type PandasFrame = pd.DataFrame
type PolarsFrame = pl.DataFrame
type ArrowTable = pa.Table


class PandasLike(Protocol):
    """A pandas, Modin or Dask frame."""

    def set_index(self, keys: Any, /) -> Any: ...


class PolarsLike(Protocol):
    """An eager polars frame."""

    def get_column_index(self, name: str, /) -> int: ...


class ArrowStream(Protocol):
    """A table that exports Arrow data. An overload for `NativeFrame` must come first, since those do too."""

    @property
    def schema(self) -> Any: ...
    def __arrow_c_stream__(self) -> Any: ...


type NativeFrame = PandasLike | PolarsLike  # a result has the type of such an input
