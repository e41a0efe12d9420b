"""Estimators with scikit-learn's names and parameters. docs/scikit-learn.md lists the differences.

_base             parameter declaration, input reading and error translation
_docstrings       the docstring sections that several estimators share
_scaler           StandardScaler
_neighbours_base  the base class of the estimators that search: their parameters, and the fit of the index
_metric_aliases   scikit-learn's names for the supported metrics
_two_valued       scale="auto": the divisor of a two-valued column
_prescaled        scale="auto": detection of a table that an earlier step scaled
_queries          k-nearest and radius queries, as arrays and as sparse graphs
_neighbours       KNeighborsClassifier, KNeighborsRegressor
_tuned            KNeighborsClassifierCV, KNeighborsRegressorCV
_unsupervised     NearestNeighbors, KNeighborsTransformer, RadiusNeighborsTransformer
_imputer          KNNImputer
_missing_values   masking of the cells that equal its `missing_values`
_frames           its result under `set_output`

A result whose type ends in `| Any` is usually an array. It is a list for several label columns, a sparse
matrix for sparse input, or a frame under `set_output`.
"""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        'unitfree.sklearn needs scikit-learn. In a clone of unitfree, run: pip install ".[sklearn]"'
    ) from error

from ._imputer import KNNImputer
from ._neighbours import KNeighborsClassifier, KNeighborsRegressor
from ._scaler import StandardScaler
from ._tuned import KNeighborsClassifierCV, KNeighborsRegressorCV
from ._unsupervised import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

__all__ = [
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
    "StandardScaler",
]
