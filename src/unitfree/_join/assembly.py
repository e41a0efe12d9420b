"""Builds the frame of a join from the left rows and their matches."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw
lazy import pandas as pd

from .._estimator_queries import RaggedNeighbours

type Frame = nw.DataFrame[Any]


def assemble_join(left: Frame, matched: Frame, matches: RaggedNeighbours, is_nullable: bool) -> Any:
    """Return the native joined frame. `matched` holds the right frame's row for each item of `matches`.

    With `is_nullable`, the dtypes can hold nulls even if every left row has a match.
    """
    match_counts = np.diff(matches.offsets)
    row_counts = np.maximum(match_counts, 1)
    if row_counts.sum() > len(left):
        left = left[np.arange(len(left)).repeat(row_counts)]
    labels = nw.maybe_get_index(left)
    taken = {*left.columns, *([] if labels is None else labels.names)}
    added = _convert_library(_make_added_columns(matched, matches, taken), left.implementation)
    if is_nullable or not match_counts.all():
        added = _insert_null_rows(added, (match_counts > 0).repeat(row_counts))
    joined = _concatenate_columns([left, added], [*left.columns, *added.columns]).to_native()
    if labels is not None:
        joined.index = labels
    return joined


def _make_added_columns(matched: Frame, matches: RaggedNeighbours, taken: set[Hashable]) -> Frame:
    """Return the right frame's columns, its index labels or positions, and the distances."""
    backend = matched.implementation
    if (labels := nw.maybe_get_index(matched)) is None:
        label_frame, label_names = nw.from_dict({"": matches.indices}, backend=backend), ["index_right"]
    else:
        label_frame = nw.from_native(labels.to_frame(index=False, name=_make_level_names(labels)))
        label_names = ["index_right" if name is None else name for name in labels.names]
    names = _choose_names([*matched.columns, *label_names], taken, "_right")
    names += _choose_names(["distance"], taken | set(names), "_")
    distances = nw.from_dict({"": matches.distances}, backend=backend)
    return _concatenate_columns([matched, label_frame, distances], names)


def _concatenate_columns(parts: Sequence[Frame], names: list[Any]) -> Frame:
    """Return `parts` side by side, paired by position, with the column `names`."""
    if not (backend := parts[0].implementation).is_pandas_like():
        new_names = iter(names)
        renamed = [part.rename({name: next(new_names) for name in part.columns}) for part in parts]
        return nw.concat(renamed, how="horizontal")
    # narwhals would copy every column, and cannot rename the columns of a MultiIndex.
    natives = [part.to_native().reset_index(drop=True) for part in parts]
    native = backend.to_native_namespace().concat(natives, axis=1, ignore_index=True)
    frame: Frame = nw.from_native(
        native.set_axis(pd.Index(names, tupleize_cols=False), axis=1), eager_only=True
    )
    return frame


def _make_level_names(labels: Any) -> Any:
    """Return distinct names for `labels.to_frame`, which takes a list only for a MultiIndex."""
    return list(range(labels.nlevels)) if hasattr(labels, "levels") else 0


def _choose_names(names: Sequence[Any], taken: set[Hashable], suffix: str) -> list[Any]:
    """Return `names`, with `suffix` appended to each one that is `taken` or repeated until it is unique."""
    used, reserved, chosen = set(taken), set(names), []
    for name in names:
        if name in used:
            while name in used or name in reserved:
                name = f"{name}{suffix}"
        used.add(name)
        chosen.append(name)
    return chosen


def _convert_library(frame: Frame, backend: nw.Implementation) -> Frame:
    if frame.implementation is backend:
        return frame
    table = _concatenate_columns([frame], list(map(str, frame.columns))).to_arrow()
    if backend.is_pandas_like():  # NumPy dtypes would turn integers with nulls into floats
        native = backend.to_native_namespace().DataFrame(table.to_pandas(types_mapper=pd.ArrowDtype))
        return nw.from_native(native, eager_only=True)  # type: ignore[no-any-return]
    return nw.from_arrow(table, backend=backend.to_native_namespace())


def _insert_null_rows(frame: Frame, is_matched: NDArray[np.bool_]) -> Frame:
    """Return a frame with the rows of `frame` where `is_matched`, and a row of nulls elsewhere."""
    positions = np.where(is_matched, is_matched.cumsum() - 1, len(frame))
    if not frame.implementation.is_pandas_like():
        null_row = nw.from_dict({frame.columns[-1]: [None]}, backend=frame.implementation)
        null_row = null_row.select(nw.all().cast(nw.Float64))
        return nw.concat([frame, null_row], how="diagonal")[positions]
    native = frame.to_native()
    nullable_dtypes = {
        name: pd.array(np.empty(0, dtype)).dtype
        for name, dtype in native.dtypes.items()
        if isinstance(dtype, np.dtype) and dtype.kind in "biu"
    }
    nullable: Frame = nw.from_native(native.astype(nullable_dtypes).reindex(positions), eager_only=True)
    return nw.maybe_reset_index(nullable)
