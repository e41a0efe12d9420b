"""`KNNImputer`, which standardises for the search and fills in the original units."""

from dataclasses import field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils._set_output import _get_output_config

from .._estimator_queries import IndexOptions
from .._imputer import Imputer
from .._input import ColumnType, Table, TableSchema, categories, cells, frames, options
from .._neighbours import Neighbours, get_schema
from ._base import check_supported, declare_parameters, get_float_dtype, read_feature_table, to_float_array
from ._frames import build_frame
from ._missing_values import mask_missing_values
from ._neighbours_base import NeighborsBase


@declare_parameters
class KNNImputer(OneToOneFeatureMixin, TransformerMixin, NeighborsBase):  # type: ignore[misc]
    """Fills each missing cell from the nearest training rows that have its column, in the original units.

    Parameters
    ----------
    missing_values : number, np.nan or None, default=np.nan
        The marker of a missing cell. NaN, None and null are always missing.
    n_neighbors : int, default=5
        The number of donors. Every row that ties with the last of them is also a donor.
    weights : {"uniform", "distance"} or None, default="uniform"
        Equal weights or inverse distances.
    copy : bool, default=True
        Accepted for compatibility. The input is never modified.
    add_indicator : bool, default=False
        Whether to append a column of 0 and 1 for each training column that has a missing cell.
    keep_empty_features : bool, default=False
        Accepted for compatibility. It has no effect.
    metric : str or DistanceMetric, default="nan_euclidean"
        Euclidean, Manhattan or Chebyshev distance, under any of scikit-learn's names.
    missing : {"skip"}, default="skip"
        A column that the query lacks is left out, and a cell that only the training row lacks counts as a
        category mismatch.
    $search_parameters

    Attributes
    ----------
    model_ : unitfree.Imputer
        The fitted imputer.
    $search_attributes
    $feature_attributes

    Examples
    --------
    >>> from unitfree.sklearn import KNNImputer
    >>> X = [[1.0, 100], [1.2, 104], [1.8, 126], [2.0, 130]]  # kg, mm
    >>> KNNImputer(n_neighbors=2).fit(X).transform([[1.9, None]]).tolist()
    [[1.9, 128.0]]
    """

    missing_values: Any = np.nan
    n_neighbors: int = 5
    weights: options.Weights | None = "uniform"
    metric: Any = "nan_euclidean"
    missing: options.Missing = "skip"
    copy: bool = True
    add_indicator: bool = False
    keep_empty_features: bool = False

    if TYPE_CHECKING:
        model_: Imputer = field(init=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Standardise the training rows and index them as donors.

        Parameters
        ----------
        $training_rows
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        $fit_errors
        """
        return self._fit(X)

    def transform(self, X: Any) -> NDArray[Any] | Any:
        """Return a copy of `X` with its missing cells filled.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            The rows to fill.

        Returns
        -------
        ndarray or frame of shape (n_samples, n_features_out)
            The columns in the fitted order, followed by any indicators. An array holds objects if a column
            is not numeric. Under `set_output`, each column of a frame keeps its dtype.

        Raises
        ------
        $query_errors
        """
        self._check_fitted()
        library = _get_output_config("transform", self)["dense"]
        with self._manage_call(X):
            schema = get_schema(self._search_index)
            table = self._read_features(X).match_columns(
                self.n_features_in_, (schema.selection or schema).names
            )
            table = mask_missing_values(table, self.missing_values)
            dtype = get_float_dtype(table)
            indicators = [_find_missing_cells(table, position).astype(dtype) for position in self._indicated]
            if library != "default" and table.frame is not None:
                columns = frames.wrap_columns(
                    self._get_current_model().transform(replace(table, source=table.frame)), "X"
                )
                ordered = [
                    columns[position].native for position in table.source_columns or range(table.column_count)
                ]
                return build_frame(library, X, ordered + indicators)
            # The search reads each column in its own dtype, and the results are written to the one array.
            array = _to_array(table, schema)
            filled: Any = self._get_current_model().transform(
                replace(table, source=array, source_columns=None)
            )
        if library != "default" and filled.dtype == object:
            return build_frame(library, X, [*filled.T, *indicators])
        return np.column_stack([filled, *indicators]) if indicators else filled

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns. None uses `feature_names_in_`, or else x0, x1 and so on.

        Returns
        -------
        ndarray of str
            The input names, then "missingindicator_<name>" for each indicator.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `input_features` does not match the training columns.
        """
        names = super().get_feature_names_out(input_features)
        indicators = [f"missingindicator_{names[position]}" for position in self._indicated]
        return np.array([*names, *indicators], object)

    @property
    def _search_index(self) -> Neighbours:
        index: Neighbours = self.model_.neighbours
        return index

    def _read_training_table(self, X: Any) -> Table:
        return mask_missing_values(read_feature_table(X), self.missing_values)

    def _fit_index(
        self, table: Table, y: Any, index_options: IndexOptions
    ) -> tuple[Neighbours, dict[str, Any]]:
        model = Imputer.fit(table, self.n_neighbors, self.weights or "uniform", **index_options)
        positions = range(table.column_count if self.add_indicator else 0)
        indicated = tuple(position for position in positions if _find_missing_cells(table, position).any())
        return model.neighbours, {"model_": model, "_indicated": indicated}

    def _get_current_model(self) -> Imputer:
        """Return `model_` with the current `n_neighbors` and `weights`, which `set_params` can change."""
        model: Imputer = self.model_
        k, weights = self.n_neighbors, self.weights or "uniform"
        return model if (k, weights) == (model.k, model.weights) else replace(model, k=k, weights=weights)

    def _check_parameters(self) -> None:
        options.check_integer("n_neighbors", self.n_neighbors, 1)
        check_supported("weights", self.weights, ("uniform", "distance", None))
        check_supported("missing", self.missing, ("skip",))
        for name in ("copy", "add_indicator", "keep_empty_features"):
            options.check_boolean(name, getattr(self, name))
        if not (categories.is_missing(self.missing_values) or isinstance(self.missing_values, Real)):
            raise ValueError(f"missing_values must be np.nan or a number, got {self.missing_values!r}.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _to_array(table: Table, schema: TableSchema) -> NDArray[Any]:
    """Return `table` as a new array: of floats, unless a column that need not be numeric is not."""
    positions = schema.training_positions
    numeric_positions = {
        position
        for position, column_type, importance in zip(
            positions, schema.column_types, schema.importance, strict=True
        )
        if importance and column_type in (ColumnType.NUMBER, ColumnType.BOOLEAN)
    }
    if not any(
        position in table.non_numeric or table.get_column(position).dtype.kind not in "biuf"
        for position in set(range(table.column_count)) - numeric_positions
    ):
        return to_float_array(table)
    array = np.empty((table.row_count, table.column_count), object)
    for position in range(table.column_count):
        column = table.get_cells(position)
        values = np.asarray(column)
        # `astype(object)` would widen float32, whose resolution the next step's tie tolerance needs, and
        # would turn nanosecond times into integers.
        is_narrow = values.dtype.type in cells.NARROW_FLOATS or values.dtype.kind in "mM"
        array[:, position] = np.fromiter(values, object, len(values)) if is_narrow else values
        array[np.ma.getmaskarray(column), position] = np.nan
    return array


def _find_missing_cells(table: Table, position: int) -> NDArray[np.bool_]:
    """Return whether each cell in one column of `table` is missing."""
    column = table.get_cells(position)
    values = np.asarray(column)
    if values.dtype == object:
        return np.ma.getmaskarray(column) | np.fromiter(map(categories.is_missing, values), bool, len(values))
    return np.asarray(np.ma.getmaskarray(column) | (values != values))
