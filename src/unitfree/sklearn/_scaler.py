"""`StandardScaler`, computed from exact moments."""

from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._input import Table, cells, options, read_numeric_table
from .._input.columns import Columns
from .._input.sparse import is_sparse_table
from .._jit import freeze_arrays
from .._moments import Moments, Statistics
from .._runtime.floating_point import disable_flush_to_zero
from .._scaler import Scaler
from .._scaling import fitting
from ._base import (
    Estimator,
    check_supported,
    declare_parameters,
    read_feature_table,
    to_float_array,
    translate_sklearn_errors,
)


@declare_parameters
class StandardScaler(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Replaces each value by (value − μ)/σ, with μ and σ correctly rounded.

    Parameters
    ----------
    copy : bool, default=True
        Accepted for compatibility. The input is never modified.
    with_mean : bool, default=True
        Whether to subtract μ. Sparse input requires False.
    with_std : bool, default=True
        Whether to divide by σ.
    constant : {"raise", "drop", "zero"}, default="raise"
        Whether a constant column raises `ConstantColumnError`, is removed, or is transformed to 0.
    missing : {"raise", "skip"}, default="raise"
        With "skip", `fit` ignores missing cells and `transform` passes them through.
    scale : bool or sequence of column names or indices, default=True
        The columns to transform. The others pass through unchanged.

    Attributes
    ----------
    mean_, scale_, var_ : ndarray of shape (n_features_in_,) or None
        The read-only μ, σ and σ² of each input column.
    n_samples_seen_ : int, float or ndarray of shape (n_features_in_,)
        The number of values, or the sum of their weights.
    moments_ : unitfree.Moments
        The exact moments of all the rows seen.
    scaler_ : unitfree.Scaler or None
        The fitted scaler, or None while `partial_fit` has seen too few distinct values.
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import StandardScaler
    >>> scaler = StandardScaler().fit([[1, 100], [2, 130]])
    >>> scaler.mean_.tolist(), scaler.scale_.tolist()
    ([1.5, 115.0], [0.5, 15.0])
    >>> scaler.transform([[2.5, 100]]).tolist()
    [[2.0, -1.0]]
    """

    copy: bool = True
    with_mean: bool = True
    with_std: bool = True
    constant: options.Constant = "raise"
    missing: options.Missing = "raise"
    scale: bool | Columns = True

    @disable_flush_to_zero
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Compute the mean and standard deviation of each column.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : float or array-like of shape (n_samples,), default=None
            The number of times that each row counts, >= 0.

        Returns
        -------
        self
            The fitted scaler.

        Raises
        ------
        ConstantColumnError
            If a column to standardise is constant and `constant="raise"`.
        ValueError
            If a parameter, a cell or a weight is invalid.
        """
        self._check_parameters()
        with translate_sklearn_errors(X, min_row_count=1 if self.constant == "zero" else 2):
            moments = self._compute_moments(self._read_input(X), sample_weight)
            return self._store_fit(moments, self._build_scaler(moments))

    @disable_flush_to_zero
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the fit. Every chunking gives the same bits as one call of `fit`.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            The next chunk of training rows. It may have one row.
        y : None
            Ignored.
        sample_weight : float or array-like of shape (n_samples,), default=None
            The number of times that each row counts, >= 0.

        Returns
        -------
        self
            The updated scaler.

        Raises
        ------
        ValueError
            If a parameter, a cell or a weight is invalid, or the columns differ from the first chunk's.
        """
        self._check_parameters()
        with translate_sklearn_errors(X):
            if self.__sklearn_is_fitted__():
                table = self._read_fitted_input(X)
                if isinstance(table, Table):
                    table = table.match_columns(self.n_features_in_, self.moments_.names)
                moments = self.moments_ + self._compute_moments(table, sample_weight)
            else:
                moments = self._compute_moments(self._read_input(X), sample_weight)
        # An invalid `scale` is an error whatever chunks follow.
        fitting.resolve_scale_mask(self.scale, moments)
        scaler = None
        with suppress(ValueError):  # a column may vary in a later chunk; if not, `transform` raises
            scaler = self._build_scaler(moments)
        return self._store_fit(moments, scaler)

    def transform(self, X: Any, copy: bool | None = None) -> NDArray[np.floating[Any]] | Any:
        """Standardise `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            The rows, in their original units.
        copy : bool, default=None
            Accepted for compatibility. `X` is never modified.

        Returns
        -------
        ndarray or sparse CSR matrix of shape (n_samples, n_features_out)
            The standardised rows. The dtype is float32 only if every column of `X` is float32.

        Raises
        ------
        $query_errors
        """
        scaler = self._get_scaler()
        with translate_sklearn_errors(X):
            return _to_output_format(scaler.transform(_merge_columns(self._read_fitted_input(X))))

    def inverse_transform(self, X: Any, copy: bool | None = None) -> NDArray[np.floating[Any]] | Any:
        """Convert standardised rows to the original units, restoring any dropped columns.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features_out)
            The standardised rows.
        copy : bool, default=None
            Accepted for compatibility. `X` is never modified.

        Returns
        -------
        ndarray or sparse CSR matrix of shape (n_samples, n_features)
            The rows in their original units. The dtype is float32 only if every column of `X` is float32.

        Raises
        ------
        $query_errors
        """
        scaler = self._get_scaler()
        with translate_sklearn_errors(X):
            return _to_output_format(scaler.inverse_transform(_merge_columns(self._read_input(X))))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns. None uses `feature_names_in_`, or else x0, x1 and so on.

        Returns
        -------
        ndarray of str
            The input names, without those that `constant="drop"` removed.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `input_features` does not match the training columns.
        """
        names, scaler = super().get_feature_names_out(input_features), self._get_scaler()
        return np.delete(names, [] if scaler.zeroed else scaler.dropped)

    @property
    def mean_(self) -> NDArray[np.float64] | None:
        """The mean of each input column, or None if `with_mean` and `with_std` are both false."""
        mean = self._get_statistics().mean
        return self._fill_unscaled(mean, 0.0) if self.with_mean or self.with_std else None

    @property
    def scale_(self) -> NDArray[np.float64] | None:
        """The σ of each input column: 0 if it is dropped, and 1 if zeroed. None without `with_std`."""
        statistics = self._get_statistics()
        sigma = np.where(statistics.is_constant, 1.0 if self.constant == "zero" else 0.0, statistics.std)
        return self._fill_unscaled(sigma, 1.0) if self.with_std else None

    @property
    def var_(self) -> NDArray[np.float64] | None:
        """The variance of each input column, or None without `with_std`."""
        statistics = self._get_statistics()
        with np.errstate(over="ignore", under="ignore"):
            variance = np.where(statistics.is_constant, 0.0, statistics.std**2)
        return self._fill_unscaled(variance, 1.0) if self.with_std else None

    @property
    def n_samples_seen_(self) -> float | NDArray[Any]:
        """The number of values or the sum of their weights: a scalar, or an array if the columns differ."""
        counts: NDArray[Any] = self._get_statistics().weight_sum
        if (counts % 1 == 0).all() and counts.max() <= cells.MAX_SAFE_INTEGER:
            counts = counts.astype(np.int64)
        return counts[0].item() if counts.min() == counts.max() else freeze_arrays(counts)

    def _get_statistics(self) -> Statistics:
        self._check_fitted()
        return self.moments_.compute_statistics()

    def _fill_unscaled(self, entries: NDArray[np.float64], fill_value: float) -> NDArray[np.float64]:
        entries = np.where(fitting.resolve_scale_mask(self.scale, self.moments_), entries, fill_value)
        return freeze_arrays(entries)  # an edit would have no effect on `transform`

    def _get_scaler(self) -> Scaler:
        """Return `scaler_`. If `partial_fit` could not build it, building it again raises the reason."""
        self._check_fitted()
        return self.scaler_ or self._build_scaler(self.moments_)

    def _check_parameters(self) -> None:
        for name in ("copy", "with_mean", "with_std"):
            check_supported(name, getattr(self, name), (True, False))
        options.check_fit_options(0, self.constant, self.missing)

    def _read_input(self, X: Any) -> Any:
        """Return `X` as a numeric `Table`, or unchanged if it is sparse."""
        if not is_sparse_table(X):
            return read_numeric_table(read_feature_table(X), "X")
        if self.with_mean:
            raise ValueError(
                "Cannot center sparse matrices: X would become dense. "
                "Pass with_mean=False, or X.toarray() if that fits in memory."
            )
        return X

    def _read_fitted_input(self, X: Any) -> Any:
        table = self._read_input(X)
        if isinstance(table, Table):
            return self._read_features(table)
        self._check_feature_count(table.shape[1])
        return table

    def _compute_moments(self, table: Any, sample_weight: Any) -> Moments:
        if isinstance(sample_weight, Real):
            sample_weight = np.full(
                table.row_count if isinstance(table, Table) else table.shape[0], sample_weight
            )
        return Moments.of(table, missing=self.missing, sample_weight=sample_weight)

    def _build_scaler(self, moments: Moments) -> Scaler:
        centre = bool(self.with_mean)
        if self.with_std:
            return Scaler.from_moments(
                moments, constant=self.constant, missing=self.missing, scale=self.scale, centre=centre
            )
        fields = fitting.fit_scaler_parameters(
            moments, 0, self.constant, self.missing, self.scale, centre, divide=False
        )
        return Scaler(*fields)

    def _store_fit(self, moments: Moments, scaler: Scaler | None) -> Self:
        self.moments_: Moments = moments
        self.scaler_: Scaler | None = scaler
        self._set_feature_info(moments.column_count, moments.names)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "skip"
        tags.input_tags.sparse = not self.with_mean
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _merge_columns(table: Any) -> Any:
    """Return a frame's `table` as one array with the same names. `set_output` chooses the container."""
    if not isinstance(table, Table) or (table.frame is None and len(table.parts) == 1):
        return table
    return replace(table, parts=[to_float_array(table)], frame=None)


def _to_output_format(result: Any) -> Any:
    """Convert a sparse `result` to CSR, as scikit-learn's scaler does."""
    return result if isinstance(result, np.ndarray) else result.tocsr()
