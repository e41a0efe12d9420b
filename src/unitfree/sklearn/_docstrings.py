"""The docstring sections that several estimators share. A docstring includes one as `$name`."""

from .._docstrings import DocstringSections

SECTIONS = DocstringSections(
    vote_parameters="""\
n_neighbors : int, default=5
    The number of neighbours that vote. Every row that ties with the last of them also votes.
weights : {"uniform", "distance"}, callable or None, default="uniform"
    Equal weights, inverse distances, or a function from an array of distances to an array of weights.
unmatched : {"raise", "missing"}, default="raise"
    Whether a query without any eligible training row is an error, or gets a masked prediction.""",
    metric_parameters="""\
metric : str or DistanceMetric, default="minkowski"
    Euclidean, Manhattan or Chebyshev distance, under any of scikit-learn's names. "minkowski" uses `p`.
    "nan_euclidean" implies `missing="skip"`. "mahalanobis" uses the covariance of the training rows,
    with the divisor n.
missing : {"raise", "skip"}, default="raise"
    With "skip", a column that the query lacks is left out, and a cell that only the training row lacks
    counts as a category mismatch.""",
    search_parameters="""\
p : {1, 2, inf} or None, default=2
    The exponent of the metric "minkowski".
metric_params : dict, default=None
    It may hold only "p", which replaces the parameter `p`. "V" and "VI" are refused.
scale : "auto", bool or sequence of column names or indices, default="auto"
    The columns to standardise. "auto" divides a two-valued column by its range, standardises the others,
    and refuses a table that an earlier step such as PCA scaled. False measures the values as given.
importance : sequence or mapping of float, default=None
    A factor >= 0 on each column's standardised coordinate. 0 removes the column from the distance.
columns : sequence of column names or indices, default=None
    The columns to measure. The others may have any type. None means all.
categorical : "auto" or sequence of column names or indices, default=None
    Columns that count as if one-hot encoded. Columns of a category dtype need not be listed. "auto" takes
    every text column, and refuses one that holds numbers, dates, identifiers or two spellings of a category.
ordinal : sequence of column names or indices, or mapping, default=None
    Columns that are measured by their position among ordered levels. A mapping gives each column's levels.
constraints : mapping, default=None
    For each named column, the condition under which a training row is eligible for a query: "equal" or
    "different" cells, which are then not measured; "less", for a row whose value is below the query's; or a
    number or duration by which the two may differ, in the column's unit. A missing cell satisfies nothing.
ranked : bool or sequence of column names or indices, default=False
    Columns that are measured by their rank among the training values. True lists every column of numbers.
constant : {"raise", "drop", "zero"}, default="raise"
    Whether a constant column raises `ConstantColumnError` or is left out of the distance.
algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
    Accepted for compatibility. It has no effect.
leaf_size : int, default=30
    Accepted for compatibility. It has no effect.
n_jobs : int, default=None
    The number of threads. -1 means every CPU, and None means unitfree's default.""",
    search_attributes="""\
effective_metric_ : str
    "euclidean", "manhattan", "chebyshev", "mahalanobis" or "nan_euclidean".
effective_metric_params_ : dict
    Always empty.
n_samples_fit_ : int
    The number of training rows.""",
    tuned_parameters="""\
n_neighbors : int, default=None
    A fixed number of neighbours. None scores every number up to 64.
weights : {"uniform", "distance"}, default=None
    A fixed weighting. None scores both.
metric : str or DistanceMetric, default=None
    A fixed metric, under any name that the plain estimator takes. None scores Euclidean and Manhattan.
ranked : bool or sequence of column names or indices, default=None
    The columns to measure by rank. None scores False and True.
importance : sequence or mapping of float, default=None
    Fixed importances. None learns them all, and a mapping leaves the columns that it omits to be learned.
columns, categorical, ordinal, constraints, unmatched, missing, constant, n_jobs : optional
    As for the plain estimator. They apply to every score.
verbose : bool or int, default=False
    Whether to show a progress bar.""",
    tuned_attributes="""\
best_params_ : dict
    The selected `n_neighbors`, `weights`, `metric`, `ranked` and `importance`. The last is None if equal
    importance was kept.
best_score_ : float
    The leave-one-out Brier skill or R² of those parameters, which is optimistic.
cv_results_ : dict of ndarray
    Everything that was scored: the columns of `unitfree.TuningResult.to_frame`.""",
    feature_attributes="""\
n_features_in_ : int
    The number of training columns.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of the training columns. Defined only if all of them are strings.""",
    training_rows="""\
X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    The training rows, in their original units.""",
    queries="""\
X : array-like, sparse matrix or frame of shape (n_queries, n_features), or None
    The queries. None queries each training row against the others.""",
    fit_errors="""\
ConstantColumnError
    If a column to standardise is constant and `constant="raise"`.
ValueError
    If a parameter or a cell is invalid, or `scale="auto"` detects an earlier step's scale.""",
    query_errors="""\
NotFittedError
    If `fit` has not been called.
ValueError
    If a parameter is invalid, or `X` has an invalid cell or other columns than the training rows.""",
    graph="""\
sparse CSR matrix of shape (n_queries, n_samples_fit_)
    Row i has an entry for each neighbour of query i, nearest first.""",
)
