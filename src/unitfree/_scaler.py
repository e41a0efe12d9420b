"""The public class `Scaler`: μ and σ of each column, and the standardisation that they define."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._input import Table, options, parameters, read_numeric_table
from ._input.columns import Columns
from ._input.containers import FloatSparseTable, HasColumns
from ._input.dask.dispatch import map_over_dask_blocks
from ._input.parameters import ScalerParameters
from ._input.sparse import is_sparse_table
from ._input.table import ColumnNames
from ._metrics.distances import compute_squared_distances
from ._moments import Moments
from ._runtime.floating_point import disable_flush_to_zero
from ._scaling import fitting
from ._scaling.affine import tile_parameters
from ._scaling.dense_transform import (
    insert_columns,
    restore_constant_columns,
    transform_small_array,
    transform_table,
)
from ._scaling.serialisation import parse_scaler, serialise_scaler
from ._scaling.sparse_transform import invert_sparse_transform, transform_sparse
lazy from ._input import frames


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Scaler:
    """Standardises each column of a numeric table as (x − μ)/σ.

    Create one with `fit`, `from_moments` or `from_json`, or from known values. A scaler is immutable, and
    compares and hashes by value. Each parameter is also a read-only attribute.

    Parameters
    ----------
    mu : array-like of shape (n_kept,)
        The finite value that is subtracted from each kept column.
    sigma : array-like of shape (n_kept,)
        The finite, positive divisor of each kept column.
    resolution : array-like of shape (n_kept,), optional
        The relative resolution ε of each kept column's dtype: 2**-51 for float64, which is the default,
        2**-22 for float32 or 2**-9 for float16.
    dropped : sequence of int, default=()
        The indices of the constant input columns, in increasing order.
    constants : array-like of shape (n_dropped,), default=()
        The mean of each dropped column, which `inverse_transform` restores. NaN if it had no values.
    names : sequence of hashable, optional
        The names of all the input columns. The columns of a data frame are then matched by name.
    missing : {"raise", "skip"}, default="raise"
        Whether a missing value is an error in `transform` and `inverse_transform`, or passes through.
    zeroed : bool, default=False
        Whether the dropped columns stay in the result of `transform`, with the value 0.
    standardised : array-like of bool of shape (n_kept,), optional
        Whether each entry of `sigma` is the column's standard deviation, and so scales with its unit.
        All are True by default.
    condition : array-like of shape (n_kept,), optional
        An upper bound on each kept column's condition number √(Σx²/Σ(x − μ)²), which a search needs for
        its `stable` flag. It defaults to √(1 + 2·mu²/sigma²), and a lower value is raised to that.

    Attributes
    ----------
    kept : tuple of int
        The indices of the input columns that `mu` and `sigma` describe.
    width : int
        The number of input columns, including the dropped ones.

    Raises
    ------
    ValueError
        If a parameter has the wrong length or a value outside its range.

    Examples
    --------
    >>> from unitfree import Scaler
    >>> scaler = Scaler.fit([[1, 100], [2, 130]])
    >>> scaler
    Scaler
      column  mu     sigma
      0       1.5    0.5
      1       115.0  15.0
    >>> scaler.transform([[2, 100], [3, 145]]).tolist()
    [[1.0, -1.0], [3.0, 2.0]]
    >>> scaler.inverse_transform([3, 2]).tolist()
    [3.0, 145.0]
    >>> scaler.squared_distance([1, 100], [2, 130])
    8.0
    >>> Scaler.from_json(scaler.to_json()) == scaler == Scaler([1.5, 115], [0.5, 15])
    True
    """

    mu: NDArray[np.float64]
    sigma: NDArray[np.float64]
    resolution: NDArray[np.float64]
    dropped: tuple[int, ...]
    constants: NDArray[np.float64]
    names: ColumnNames | None
    missing: options.Missing
    zeroed: bool
    standardised: NDArray[np.bool_]
    condition: NDArray[np.float64]

    @disable_flush_to_zero
    def __init__(
        self,
        mu: ArrayLike,
        sigma: ArrayLike,
        resolution: ArrayLike | None = None,
        dropped: Sequence[int] = (),
        constants: ArrayLike = (),
        names: Sequence[Hashable] | None = None,
        missing: options.Missing = "raise",
        zeroed: bool = False,
        standardised: ArrayLike | None = None,
        condition: ArrayLike | None = None,
    ) -> None:
        fields = mu, sigma, resolution, dropped, constants, names, missing, zeroed, standardised, condition
        self._set_fields(parameters.validate_parameters(*fields))

    def _set_fields(self, fields: ScalerParameters) -> None:
        for name, value in zip(fields._fields, fields, strict=True):
            self.__dict__[name] = _copy_immutable(value) if isinstance(value, np.ndarray) else value

    @classmethod
    def fit(
        cls,
        train: Any,
        *,
        ddof: int = 0,
        constant: options.Constant = "raise",
        missing: options.Missing = "raise",
        scale: bool | Columns = True,
        centre: bool = True,
        sample_weight: Any = None,
    ) -> Scaler:
        """Compute the correctly rounded mean and standard deviation of each column.

        Parameters
        ----------
        train : array-like, data frame, sparse matrix or Dask collection of shape (n_rows, n_columns)
            The numeric training data. It is read once, and a dense table is not copied.
        ddof : int, default=0
            The variance has the divisor n − `ddof`, where n is the count of values or the sum of weights.
        constant : {"raise", "drop", "zero"}, default="raise"
            Whether a constant column is an error, is removed by `transform`, or is transformed to 0.
        missing : {"raise", "skip"}, default="raise"
            With "skip", the fit ignores missing values and `transform` passes them through.
        scale : bool or sequence of column names or indices, default=True
            The columns to standardise. The others have μ = 0 and σ = 1, and may be constant.
        centre : bool, default=True
            If False, every μ is 0, as `transform` requires for a sparse table. σ is unaffected.
        sample_weight : array-like of shape (n_rows,), optional
            A finite weight >= 0 for each row. Then μ = Σwx/Σw and σ² = Σw(x − μ)²/(Σw − ddof). An integer
            weight gives the same bits as repeating the row, and a row of weight 0 is ignored.

        Returns
        -------
        Scaler
            The fitted scaler. Each μ and σ is the float64 nearest to its exact value, with ties to even, so
            row order, chunking and the thread count do not affect it.

        Raises
        ------
        ConstantColumnError
            If a column in `scale` is constant and `constant` is "raise", or if "drop" leaves no column.
        ValueError
            If an option is invalid, if `train` is not numeric, has too few rows, or has an infinite or
            a disallowed missing value, or if a standard deviation is outside the range of float64.
        """
        options.check_fit_options(ddof, constant, missing)
        options.check_boolean("centre", centre)
        moments = Moments.of(train, missing=missing, sample_weight=sample_weight)
        return cls.from_moments(moments, ddof=ddof, constant=constant, scale=scale, centre=centre)

    @classmethod
    @disable_flush_to_zero
    def from_moments(
        cls,
        moments: Moments,
        *,
        ddof: int = 0,
        constant: options.Constant = "raise",
        missing: options.Missing | None = None,
        scale: bool | Columns = True,
        centre: bool = True,
    ) -> Scaler:
        """Build the scaler that `fit` would return for the rows that `moments` summarises.

        Parameters
        ----------
        moments : Moments
            The moments of the training data, which include any sample weights.
        ddof : int, default=0
            The variance has the divisor n − `ddof`, where n is the count of values or the sum of weights.
        constant : {"raise", "drop", "zero"}, default="raise"
            Whether a constant column is an error, is removed by `transform`, or is transformed to 0.
        missing : {"raise", "skip"}, optional
            How `transform` handles missing values. The default is ``moments.missing``.
        scale : bool or sequence of column names or indices, default=True
            The columns to standardise. The others have μ = 0 and σ = 1, and may be constant.
        centre : bool, default=True
            If False, every μ is 0. σ is unaffected.

        Returns
        -------
        Scaler
            The fitted scaler.

        Raises
        ------
        TypeError
            If `moments` is not a `Moments`.
        ConstantColumnError
            If a column in `scale` is constant and `constant` is "raise", or if "drop" leaves no column.
        ValueError
            If an option is invalid, if there are too few rows, or if a standard deviation is outside
            the range of float64.
        """
        if not isinstance(moments, Moments):
            raise TypeError(
                f"moments must be a Moments, got {type(moments).__name__}. "
                "Pass Moments.of(data), or use Scaler.fit."
            )
        missing = moments.missing if missing is None else missing
        ddof = options.check_fit_options(ddof, constant, missing)
        centre = options.check_boolean("centre", centre)
        scaler = object.__new__(cls)
        scaler._set_fields(fitting.fit_scaler_parameters(moments, ddof, constant, missing, scale, centre))
        return scaler

    @cached_property
    def width(self) -> int:
        """The number of input columns, including the dropped ones."""
        return len(self.mu) + len(self.dropped)

    @cached_property
    def kept(self) -> tuple[int, ...]:
        """The indices of the input columns that `mu` and `sigma` describe."""
        return tuple(sorted(set(range(self.width)) - set(self.dropped)))

    @cached_property
    def _drops_columns(self) -> bool:
        """Whether the result of `transform` has fewer columns than its input."""
        return bool(self.dropped) and not self.zeroed

    @cached_property
    def _tiled(self) -> NDArray[np.float64]:
        """The tiled (μ, σ) array that `transform` uses, with an entry for each input column.

        A dropped column has an infinite σ, which gives 0 while its non-finite values are still detected.
        """
        return self._tile_all_columns(dropped_mu=0.0, dropped_sigma=math.inf)

    @cached_property
    def _inverse_tiled(self) -> NDArray[np.float64]:
        """The tiled (μ, σ) array that `inverse_transform` uses, with an entry for each transformed column."""
        if self._drops_columns:
            return _copy_immutable(tile_parameters(self.mu, self.sigma))
        return self._tile_all_columns(dropped_mu=self.constants, dropped_sigma=0.0)

    def _tile_all_columns(self, dropped_mu: ArrayLike, dropped_sigma: float) -> NDArray[np.float64]:
        mu = insert_columns(self.mu, self.dropped, dropped_mu)
        sigma = insert_columns(self.sigma, self.dropped, dropped_sigma)
        return _copy_immutable(tile_parameters(mu, sigma))

    @overload
    def transform(self, x: NDArray[Any] | Sequence[Any]) -> NDArray[np.floating[Any]]: ...
    @overload
    def transform[Data: HasColumns | FloatSparseTable](self, x: Data) -> Data: ...
    @overload
    def transform(self, x: Any) -> Any: ...
    @disable_flush_to_zero
    @map_over_dask_blocks("data", returns_frame=True)
    def transform(self, x: Any) -> Any:
        """Standardise `x`.

        The result has the bits of ``(x - mu) / sigma`` in float64, and is still correct if only the
        subtraction overflows.

        Parameters
        ----------
        x : array-like, data frame, sparse matrix or Dask collection
            A table with all the input columns, or one point. A sparse table requires every μ to be 0.

        Returns
        -------
        ndarray, data frame, sparse matrix or Dask collection
            The standardised values in the container type of `x`, or an ndarray for a sequence. Dropped
            columns are removed, or are 0 if `zeroed`. float32 gives float32, rounded from the float64
            result, and other dtypes give float64.

        Raises
        ------
        ValueError
            If the columns differ from those of the fit, if `x` has an infinite or a disallowed missing
            value, if a result overflows its dtype, or if centring would make a sparse table dense.
        MemoryError
            If the result would not fit in memory.
        """
        if not self._drops_columns and (result := transform_small_array(x, self._tiled, False)) is not None:
            return result
        if is_sparse_table(x):
            return transform_sparse(x, self._get_parameters())
        table = read_numeric_table(x, "data", allow_point=True).match_columns(self.width, self.names)
        parts = transform_table(table, self._tiled, False, self.missing == "skip", self._drops_columns)
        if not self._drops_columns:
            return _wrap_result(table, table.names, parts)
        kept = replace(table, parts=parts).select_columns(self.kept)
        return _wrap_result(table, kept.names, kept.parts)

    @overload
    def inverse_transform(self, z: NDArray[Any] | Sequence[Any]) -> NDArray[np.floating[Any]]: ...
    @overload
    def inverse_transform[Data: HasColumns | FloatSparseTable](self, z: Data) -> Data: ...
    @overload
    def inverse_transform(self, z: Any) -> Any: ...
    @disable_flush_to_zero
    @map_over_dask_blocks("standardised data", returns_frame=True)
    def inverse_transform(self, z: Any) -> Any:
        """Convert the standardised values `z` back to the original units.

        The result has the bits of ``z * sigma + mu`` in float64, and is still correct if only the
        multiplication overflows.

        Parameters
        ----------
        z : array-like, data frame, sparse matrix or Dask collection
            A table or one point, with the columns that `transform` returns.

        Returns
        -------
        ndarray, data frame, sparse matrix or Dask collection
            All the input columns, with the container type and dtype that `transform` would give.
            Dropped columns are filled with their `constants`.

        Raises
        ------
        ValueError
            If the columns differ from those that `transform` returns, if `z` has an infinite or a
            disallowed missing value, if a result overflows its dtype, or if `z` is sparse and a μ is not 0.
        MemoryError
            If the result would not fit in memory.
        """
        result = None if self._drops_columns else transform_small_array(z, self._inverse_tiled, True)
        if result is not None:
            return result
        if is_sparse_table(z):
            return invert_sparse_transform(z, self._get_parameters())
        columns = self.kept if self._drops_columns else range(self.width)
        names = None if self.names is None else tuple(self.names[index] for index in columns)
        table = read_numeric_table(z, "standardised data", allow_point=True)
        table = table.match_columns(len(columns), names)
        parts = transform_table(table, self._inverse_tiled, True, self.missing == "skip", self._drops_columns)
        if not self._drops_columns:
            return _wrap_result(table, table.names, parts)
        parts = restore_constant_columns(table, parts, self.dropped, self.constants)
        return _wrap_result(table, self.names or self._insert_dropped_names(table.names or ()), parts)

    def _insert_dropped_names(self, names: ColumnNames) -> ColumnNames:
        """Add each dropped column's index to `names`, or return only indices if two names would collide."""
        kept_names = dict(zip(self.kept, names, strict=False))
        labels = [kept_names.get(index, index) for index in range(self.width)]
        return tuple(labels if len(set(map(str, labels))) == self.width else range(self.width))

    @disable_flush_to_zero
    def squared_distance(self, a: Any, b: Any) -> float | NDArray[np.float64]:
        """Compute the squared standardised distance Σ((a − b)/σ)² over the kept columns.

        Parameters
        ----------
        a, b : array-like or data frame
            Each is one point or a table, in the original units. Two tables are compared row by row, and
            a point or a single row is compared with every row of the other argument.

        Returns
        -------
        float or ndarray of shape (n_rows,)
            A float if `a` and `b` are both points.

        Raises
        ------
        ValueError
            If the columns differ from those of the fit, if the row counts are incompatible, if a value
            is missing or infinite, or if a result overflows float64.
        """
        a = read_numeric_table(a, "a", allow_point=True).match_columns(self.width, self.names)
        b = read_numeric_table(b, "b", allow_point=True).match_columns(self.width, self.names or a.names)
        first, second = (b, a) if b.row_count == 1 else (a, b)
        if first.row_count not in (1, second.row_count):
            raise ValueError(
                "a and b must have the same number of rows unless one is a single point, "
                f"got {first.row_count} and {second.row_count} rows."
            )
        kept = self.kept if self.dropped else None
        squares = compute_squared_distances(first, second, kept, self.sigma)
        return float(squares[0]) if first.is_point and second.is_point else squares

    @disable_flush_to_zero
    def to_json(self) -> str:
        """Serialise the scaler in a versioned JSON format that `from_json` restores bit for bit.

        Returns
        -------
        str
            ASCII text with a line for each input column, and a checksum.

        Raises
        ------
        ValueError
            If a column name is not a string, a finite number or a tuple of those.
        """
        return serialise_scaler(self._get_parameters())

    @classmethod
    @disable_flush_to_zero
    def from_json(cls, text: str | bytes) -> Scaler:
        """Load a scaler that `to_json` serialised.

        Parameters
        ----------
        text : str or bytes
            The JSON text, not a path.

        Returns
        -------
        Scaler
            A scaler equal to the one that was saved.

        Raises
        ------
        TypeError
            If `text` is neither str nor bytes.
        ValueError
            If `text` is malformed, fails its checksum or has an unknown format version.
        """
        return parse_scaler(text, cls)

    def _get_parameters(self) -> ScalerParameters:
        return ScalerParameters._make(getattr(self, name) for name in ScalerParameters._fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._get_parameters())

    def _make_comparison_key(self) -> tuple[Any, ...]:
        """Return the fields with arrays as bytes, normalised so that NaN equals NaN and −0.0 equals 0.0."""
        return tuple(
            np.nan_to_num(np.add(field, 0.0), nan=math.inf).tobytes()
            if isinstance(field, np.ndarray)
            else field
            for field in self._get_parameters()
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Scaler):
            return NotImplemented
        return self._make_comparison_key() == other._make_comparison_key()

    def __hash__(self) -> int:
        return hash(self._make_comparison_key())

    def __repr__(self) -> str:
        mu = insert_columns(self.mu, self.dropped, self.constants).tolist()
        sigma = dict(zip(self.kept, map(repr, self.sigma.tolist()), strict=True))
        lines = [
            (repr(name), repr(mu[index]), sigma.get(index, "zeroed" if self.zeroed else "dropped"))
            for index, name in enumerate(self.names or range(self.width))
        ]
        if len(lines) > 20:
            lines[10:-10] = [("...", "...", "...")]
        lines.insert(0, ("column", "mu", "sigma"))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)
        return "\n  ".join(["Scaler", *aligned])


def _copy_immutable(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of `array` that is backed by `bytes`, and so cannot be made writable again."""
    return np.ndarray(array.shape, array.dtype, array.tobytes())


def _wrap_result(source: Table, names: ColumnNames | None, parts: list[NDArray[Any]]) -> Any:
    """Return `parts` in the container type that `source` was read from."""
    if source.frame is None or names is None:
        return parts[0][0] if source.is_point else parts[0]

    return frames.write_frame(source, names, parts)
