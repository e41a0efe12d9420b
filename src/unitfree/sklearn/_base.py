"""scikit-learn's conventions for parameters, input and errors, built on unitfree's input validation.

scikit-learn's own validation is never used to convert data: it is slow, rounds large integers, drops masks
and gives all of a frame's columns one dtype.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, make_dataclass
from inspect import get_annotations, signature
from typing import Any, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array

from .._input import Table, cells, read_table
from .._input.table import ColumnNames
from .._runtime.memory import check_memory
from ._docstrings import SECTIONS


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def declare_parameters[Class: type](cls: Class) -> Class:
    """Generate the `__init__` of `cls`, which only stores the annotated fields, and expand its docstrings.

    Fields are inherited, and a pickle that predates a parameter finds its default on the class. `cls` does
    not become a dataclass, because Dask would then tokenise and copy it by its fields, without its fit. A
    fitted attribute is annotated under `TYPE_CHECKING`, so that it does not become a parameter.
    """
    estimator: Any = SECTIONS.expand_docstrings(cls)
    estimator._declared_fields = {
        name: (name, hint, vars(cls)[name]) for name, hint in get_annotations(cls).items()
    }
    fields: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        fields |= vars(base).get("_declared_fields", {})
    generated: Any = make_dataclass(cls.__name__, fields.values(), kw_only=True, eq=False, repr=False)
    generated.__init__.__signature__ = signature(generated.__init__)  # cached for `get_params`
    for name in "__init__", *estimator._declared_fields:
        setattr(cls, name, getattr(generated, name))
    return cls


class Estimator(BaseEstimator):  # type: ignore[misc]
    """The base class of all the estimators."""

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore `state`, copying its arrays, which may be views of a memory-mapped file."""
        arrays = {name: np.array(value) for name, value in state.items() if isinstance(value, np.ndarray)}
        super().__setstate__(state | arrays)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _set_feature_info(self, feature_count: int, names: ColumnNames | None) -> None:
        self.n_features_in_ = feature_count
        self.__dict__.pop("feature_names_in_", None)
        if names is not None and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _read_features(self, X: Any) -> Table:
        """Read `X`, which must have the fitted columns. Named columns are checked later, by name."""
        table = read_feature_table(X)
        if table.names is None:
            self._check_feature_count(table.column_count)
        return table

    def _check_feature_count(self, feature_count: int) -> None:
        if feature_count != self.n_features_in_:
            raise ValueError(
                f"X has {feature_count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the same columns as in the fit."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def read_feature_table(X: Any) -> Table:
    """Read `X`. As in scikit-learn, its columns have names only if every label is a string."""
    return read_table(X, "X").keep_text_names()


def get_float_dtype(table: Table) -> np.dtype[Any]:
    """Return float32 if every column of `table` has that dtype, and otherwise float64."""
    return cells.FLOAT32 if all(part.dtype == cells.FLOAT32 for part in table.parts) else cells.FLOAT64


def to_float_array(table: Table) -> NDArray[Any]:
    """Return the values of `table` as a new array of `get_float_dtype(table)`."""
    dtype = get_float_dtype(table)
    byte_count = 2 * table.row_count * table.column_count * dtype.itemsize
    check_memory(byte_count, "X as an array, and its result,", "Pass fewer rows at a time.")
    return table.to_dense(dtype)


@contextmanager
def translate_sklearn_errors(X: Any, min_row_count: int = 0) -> Iterator[None]:
    """If scikit-learn also rejects the array `X`, add its message and raise its type, as callers expect."""
    try:
        yield
    except ValueError as error:
        if type(X) is np.ndarray:
            try:
                check_array(X, ensure_all_finite=False, ensure_min_samples=min_row_count)
            except (TypeError, ValueError) as sklearn_error:
                raise type(sklearn_error)(f"{error}\nscikit-learn reports: {sklearn_error}") from None
        raise


def check_supported(name: str, value: object, supported: tuple[object, ...]) -> None:
    """Raise ValueError unless `value`, given for the parameter `name`, is in `supported`."""
    if not (value is None or np.isscalar(value)) or value not in supported:
        raise ValueError(f"{name} must be {' or '.join(map(repr, supported))}, got {value!r}.")
