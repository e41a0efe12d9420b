"""A user's script, which `.ci/run` checks with `mypy --strict`. `assert_type` fails if a result is `Any`."""

from typing import Any, assert_type

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from unitfree import (
    Classifier,
    Imputer,
    Neighbours,
    Regressor,
    Scaler,
    join_nearest,
    match_rows,
    sklearn,
    tune_classifier,
    tune_regressor,
)

COLUMNS = {"kg": [1.0, 1.2, 1.8, 2.0], "mm": [100.0, 104.0, 126.0, 130.0]}
LABELS = [0, 0, 1, 1]
pandas_frame, polars_frame, arrow_table = pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), pa.table(COLUMNS)
array: NDArray[np.float64] = np.column_stack(list(COLUMNS.values()))

scaler = Scaler.fit(pandas_frame)
assert_type(scaler.transform(pandas_frame), pd.DataFrame)
assert_type(scaler.transform(polars_frame), pl.DataFrame)
assert_type(scaler.inverse_transform(arrow_table), pa.Table)
assert_type(scaler.transform(array), NDArray[np.floating[Any]])
sparse_table: sparse.csr_array[np.float64] = sparse.csr_array(array)
assert_type(Scaler.fit(array, centre=False).transform(sparse_table), sparse.csr_array[np.float64])
assert_type(Imputer.fit(polars_frame).transform(polars_frame), pl.DataFrame)

index = Neighbours.fit(polars_frame, metric="manhattan")
assert_type(index.nearest(array, k=1).indices, NDArray[np.int64])
assert_type(index.nearest(array, k=1).to_frame(), pl.DataFrame)
assert_type(index.nearest(pandas_frame, k=1).to_frame(), pd.DataFrame)
assert_type(index.within(arrow_table, 1.0).to_frame(), pa.Table)
assert_type(index.nearest_others(k=1).to_frame(), pl.DataFrame)
assert_type(index.find_pairs(1.0).distances, NDArray[np.float64])
assert_type(index.find_pairs(1.0).to_frame(), pl.DataFrame)
assert_type(index.find_pairs(1.0).to_frame("pyarrow"), pa.Table)
assert_type(index.explain_distances(pandas_frame.head(1), [0]), pd.DataFrame)
assert_type(Neighbours.fit(array).find_pairs(1.0).to_frame(), pd.DataFrame)
assert_type(Neighbours.fit(arrow_table).find_pairs(1.0).to_frame(), pa.Table)

model = Classifier.fit(array, LABELS, k=1)
assert_type(model.predict_proba(array), NDArray[np.float64])
assert_type(model.voters(polars_frame).to_frame(), pl.DataFrame)
assert_type(model.voters(array).to_frame("pandas"), pd.DataFrame)

assert_type(join_nearest(pandas_frame, polars_frame, radius=1.0), pd.DataFrame)
assert_type(join_nearest(polars_frame, pandas_frame, ties="first"), pl.DataFrame)
assert_type(join_nearest(arrow_table, pandas_frame, k=2), pa.Table)
assert_type(join_nearest(COLUMNS, polars_frame), pd.DataFrame)

matching = match_rows(polars_frame, LABELS, columns=["kg"], replace=False)
assert_type(matching.to_frame(), pl.DataFrame)
assert_type(matching.compute_balance(), pl.DataFrame)
assert_type(matching.estimate_effect("mm").standard_error, float)
assert_type(match_rows(arrow_table, LABELS, columns=["kg"]).to_frame(), pa.Table)

assert_type(tune_classifier(pandas_frame, LABELS).model, Classifier)
assert_type(tune_classifier(pandas_frame, LABELS).to_frame(), pd.DataFrame)
assert_type(tune_regressor(array, LABELS).model, Regressor)
assert_type(tune_regressor(polars_frame, LABELS).to_frame(), pl.DataFrame)

type Graph = sparse.csr_array[np.float64] | sparse.csr_matrix[np.float64]
search = sklearn.NearestNeighbors(n_neighbors=1).fit(array)
assert_type(search.kneighbors(array), tuple[NDArray[np.float64], NDArray[np.int64]])
assert_type(search.kneighbors_graph(array), Graph)
assert_type(search.radius_neighbors_graph(array), Graph)
assert_type(search.neighbours_, Neighbours)
assert_type(sklearn.KNeighborsTransformer(n_neighbors=1).fit_transform(array), Graph)
assert_type(sklearn.RadiusNeighborsTransformer().fit(array).transform(array), Graph)
assert_type(sklearn.KNeighborsClassifier(1).fit(array, LABELS).score(array, LABELS), float)
assert_type(sklearn.KNeighborsRegressor(1).fit(array, LABELS).model_, Regressor)
assert_type(sklearn.KNNImputer().fit(array).model_, Imputer)
assert_type(sklearn.StandardScaler().fit(array).scaler_, Scaler | None)
tuned = sklearn.KNeighborsClassifierCV().fit(array, LABELS)
assert_type(tuned.best_estimator_, sklearn.KNeighborsClassifier)
assert_type(tuned.best_score_, float)


def count_rows(index: Neighbours) -> int:
    """The frame's type parameter is optional in an annotation."""
    return len(index)


assert count_rows(index) == 4
