"""The dtypes of a lazily imputed table, which must be declared before any block is read."""

from collections.abc import Hashable
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from dask.dataframe.utils import has_known_categories

from .. import TableSchema, frames


def declare_imputed_dtypes(meta: Any, schema: TableSchema) -> Any:
    """Return the empty result `meta` with dtypes that can hold whatever `schema`'s imputer fills in.

    An integer column that is imputed by a mean becomes float64. That includes NumPy integers in a frame,
    since Dask declares those for columns that have gaps in a Parquet file or after an outer join.
    """
    if isinstance(meta, np.ndarray):
        return meta.astype(np.float64) if meta.dtype.kind in "iu" else meta

    is_named = schema.names is not None and set(schema.names) <= set(meta.columns)
    names = list(schema.names or () if is_named else meta.columns)
    if not is_named and schema.selection and len(names) == schema.selection.column_count:
        names = [names[index] for index in schema.selection.indices]
    dtypes: dict[Hashable, Any] = {}
    for position, name in enumerate(names):
        dtype = meta[name].dtype
        if (levels := schema.categories.get(position, schema.levels.get(position))) is not None:
            if isinstance(dtype, pd.CategoricalDtype) and has_known_categories(meta[name]):
                dtypes[name] = _add_levels(dtype, levels, is_ordinal=position in schema.levels)
        elif position in schema.times:
            times = frames.wrap_series(meta[name], "data").to_times()  # An all-null column has any dtype.
            dtypes[name] = dtype if times and times.kind == schema.times[position].kind else object
        elif dtype.kind in "iu" and position not in schema.ignored_columns:
            extension_dtype = "float64[pyarrow]" if isinstance(dtype, pd.ArrowDtype) else "Float64"
            dtypes[name] = np.float64 if isinstance(dtype, np.dtype) else extension_dtype
    return meta.astype(dtypes)


def _add_levels(dtype: Any, fitted_levels: tuple[Hashable, ...], is_ordinal: bool) -> Any:
    """Return the categorical `dtype` with all `fitted_levels`. Ordinal levels keep their order."""
    if all(level in dtype.categories for level in fitted_levels):
        return dtype
    declared = dtype.categories
    levels = (*fitted_levels, *declared) if is_ordinal and dtype.ordered else (*declared, *fitted_levels)
    return pd.CategoricalDtype(list(dict.fromkeys(levels)), dtype.ordered)


def cast_block(block: Any, meta: Any) -> Any:
    """Return the imputed `block` in the dtypes of `meta`."""
    if isinstance(block, np.ndarray):
        return block.astype(meta.dtype, copy=False)

    # Unknown categories are declared by a placeholder, which is not a dtype to cast to.
    return block.astype(
        {
            name: column.dtype
            for name, column in meta.items()
            if column.dtype != "category" or has_known_categories(column)
        }
    )
