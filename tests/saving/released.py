"""Objects of every public class, and the results that a release computed for them.

An object's name is its class, followed by a description if the class has several objects.

`python tests/saving/released.py VERSION`, run on that release, writes its two files in kept/. A file in
kept/ is never written again.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import unitfree
from unitfree import sklearn

RELEASED_DIRECTORY = Path(__file__).with_name("kept")
TRAIN = pd.DataFrame(
    {
        "kg": [1.0, 2.0, 1.3, 1.8, 1.1, 2.4, 1.3],
        "batch": 7,
        "mm": np.float32([100, 130, 104, 126, 101, 99, 108]),
        "box": ["a", "b", "a", "b", "c", "a", "c"],
        "size": pd.Categorical(list("SLMLSMS"), list("SML"), ordered=True),
        "price": [3, 5, 4, 7, 3.5, 2, 9],
        "ripe": [False, True, True, False, True, True, False],
    }
)
QUERIES = TRAIN.assign(mm=TRAIN["mm"] + 3, kg=TRAIN["kg"][::-1].to_numpy())
LABELS, VALUES = list("pqpqrpq"), np.arange(14).reshape(7, 2) / 7
NUMERIC_COLUMNS = ["kg", "batch", "mm", "ripe"]
OPTIONS = {"constant": "drop", "importance": {"kg": 0.3, "price": 0}, "categorical": ["box"]}

TYPED_TRAIN = TRAIN.assign(
    sent=pd.Timestamp("2026-03-01", tz="Europe/Paris") + pd.to_timedelta([0, 3, 9, 4, 30, 2, 11], "D"),
    delay=pd.to_timedelta([5, 90, 20, 45, 10, 60, 30], "min"),
    grade=["low", "high", "mid", "mid", "low", "high", "low"],
    depot=list("xyxyxyx"),
)
TYPED_QUERIES = TYPED_TRAIN.assign(mm=QUERIES["mm"], kg=QUERIES["kg"])
TYPED_OPTIONS = {
    "columns": ["kg", "mm", "box", "size", "price", "ripe", "sent", "delay", "grade"],
    "categorical": "auto",
    "ordinal": {"grade": ["low", "mid", "high"]},
    "ranked": ["price"],
}
CONSTRAINTS = {"depot": "equal", "kg": 0.6, "sent": "less"}
WEIGHTS, TREATMENT = [1, 0.5, 0, 2, 1, 3, 1], [True, False, True, False, False, True, False]


def build_objects():
    numbers, scale = TRAIN[NUMERIC_COLUMNS], ["kg", "batch", "mm"]
    index = unitfree.Neighbours.fit(TRAIN, metric="chebyshev", scale=scale, **OPTIONS)
    classifier = unitfree.Classifier.fit(TRAIN, LABELS, 3, "distance", metric="manhattan", **OPTIONS)
    return {
        "Moments": unitfree.Moments.of(numbers, sample_weight=[0.1, 1, 0, 3, 1e-9, 1, 1]),
        "Scaler": unitfree.Scaler.fit(numbers, ddof=1, constant="zero", scale=scale, centre=False),
        "Neighbours": index,
        "Classifier": classifier,
        "Regressor": unitfree.Regressor.fit(TRAIN, VALUES, 2, missing="skip", **OPTIONS),
        "Imputer": unitfree.Imputer.fit(TRAIN, 2, **OPTIONS),
        "Found": index.nearest(QUERIES, 2),
        "FoundWithin": index.within(QUERIES, 1),
        "Voters": classifier.voters(QUERIES),
        "ConstantColumnError": unitfree.ConstantColumnError("column 1 is constant", [1]),
        "StandardScaler": sklearn.StandardScaler(constant="drop").fit(numbers),
        "KNeighborsClassifier": sklearn.KNeighborsClassifier(3, **OPTIONS).fit(TRAIN, LABELS),
        "KNeighborsRegressor": sklearn.KNeighborsRegressor(2, weights="distance", **OPTIONS).fit(
            TRAIN, VALUES
        ),
        "NearestNeighbors": sklearn.NearestNeighbors(n_neighbors=3, radius=2.5, p=1, **OPTIONS).fit(TRAIN),
        "KNeighborsTransformer": sklearn.KNeighborsTransformer(n_neighbors=2, **OPTIONS).fit(TRAIN),
        "RadiusNeighborsTransformer": sklearn.RadiusNeighborsTransformer(radius=2.5, **OPTIONS).fit(TRAIN),
        "KNNImputer": sklearn.KNNImputer(n_neighbors=2, add_indicator=True, constant="drop").fit(numbers),
    } | build_objects_since_0_3()


def build_objects_since_0_3():
    index = unitfree.Neighbours.fit(TYPED_TRAIN, **TYPED_OPTIONS)
    constrained = TYPED_OPTIONS | {"constraints": CONSTRAINTS, "unmatched": "missing"}
    matching = unitfree.match_rows(TYPED_TRAIN, TREATMENT, estimand="ate", **TYPED_OPTIONS)
    return {
        "Neighbours with column types": index,
        "Neighbours with Mahalanobis distance": unitfree.Neighbours.fit(
            TYPED_TRAIN, columns=["kg", "mm", "sent"], metric="mahalanobis"
        ),
        "Classifier with constraints": unitfree.Classifier.fit(
            TYPED_TRAIN, LABELS, 2, sample_weight=WEIGHTS, class_weight="balanced", **constrained
        ),
        "Regressor with constraints": unitfree.Regressor.fit(
            TYPED_TRAIN, VALUES, 2, sample_weight=WEIGHTS, **constrained
        ),
        "Imputer with column types": unitfree.Imputer.fit(TYPED_TRAIN, 2, **TYPED_OPTIONS),
        "KNeighborsClassifier with column types": sklearn.KNeighborsClassifier(
            3, class_weight={"p": 2}, **TYPED_OPTIONS
        ).fit(TYPED_TRAIN, LABELS, sample_weight=WEIGHTS),
        "KNeighborsClassifierCV": sklearn.KNeighborsClassifierCV(**TYPED_OPTIONS).fit(TYPED_TRAIN, LABELS),
        "KNeighborsRegressorCV": sklearn.KNeighborsRegressorCV(**TYPED_OPTIONS).fit(TYPED_TRAIN, VALUES),
        "FoundPairs": index.find_pairs(4),
        "Matching": matching,
        "Effect": matching.estimate_effect(VALUES[:, 0]),
        "TuningResult": unitfree.tune_regressor(TYPED_TRAIN, VALUES, **TYPED_OPTIONS),
    }


def compute_results(name, loaded):
    """Return the results of `loaded`, the object called `name`, as plain Python values."""
    numbers, incomplete = QUERIES[NUMERIC_COLUMNS], QUERIES.assign(kg=np.nan, box=None)
    calls = {
        "Moments": lambda: [str(loaded.rows), unitfree.Scaler.from_moments(loaded, constant="drop").sigma],
        "Scaler": lambda: [loaded.to_json(), loaded.transform(numbers)],
        "Neighbours": lambda: [
            loaded.nearest(QUERIES, 3),
            loaded.within(QUERIES, 1),
            loaded.nearest_others(2),
        ],
        "Classifier": lambda: [
            loaded.predict(QUERIES),
            loaded.predict_proba(QUERIES),
            loaded.predict_others(),
        ],
        "Regressor": lambda: [loaded.predict(QUERIES), loaded.voters(QUERIES)],
        "Imputer": lambda: loaded.transform(incomplete),
        "ConstantColumnError": lambda: [str(loaded), loaded.columns],
        "StandardScaler": lambda: [loaded.transform(numbers), loaded.mean_, loaded.get_feature_names_out()],
        "KNeighborsClassifier": lambda: [
            loaded.predict(QUERIES),
            loaded.predict_proba(None),
            loaded.classes_,
        ],
        "KNeighborsRegressor": lambda: [loaded.predict(QUERIES), loaded.kneighbors(QUERIES)],
        "NearestNeighbors": lambda: [loaded.kneighbors(), loaded.radius_neighbors(QUERIES)],
        "KNeighborsTransformer": lambda: loaded.transform(QUERIES),
        "RadiusNeighborsTransformer": lambda: loaded.transform(QUERIES),
        "KNNImputer": lambda: [loaded.transform(numbers.assign(kg=np.nan)), loaded.get_feature_names_out()],
        "Neighbours with column types": lambda: [loaded.nearest(TYPED_QUERIES, 3), loaded.find_pairs(4)],
        "Neighbours with Mahalanobis distance": lambda: loaded.nearest(TYPED_QUERIES, 3),
        "Classifier with constraints": lambda: [loaded.predict(TYPED_QUERIES), loaded.voters(TYPED_QUERIES)],
        "Regressor with constraints": lambda: [loaded.predict(TYPED_QUERIES), loaded.predict_others()],
        "Imputer with column types": lambda: loaded.transform(
            TYPED_QUERIES.assign(sent=None, delay=None, grade=None, price=np.nan)
        ).astype(str),
        "KNeighborsClassifier with column types": lambda: loaded.predict_proba(TYPED_QUERIES),
        "KNeighborsClassifierCV": lambda: [loaded.predict_proba(TYPED_QUERIES), loaded.best_score_],
        "KNeighborsRegressorCV": lambda: [loaded.predict(TYPED_QUERIES), loaded.best_score_],
        "Matching": lambda: [
            loaded.to_frame(),
            loaded.weights,
            loaded.compute_balance(["kg", "mm"]),
            loaded.estimate_effect(VALUES[:, 1]),
        ],
        "TuningResult": lambda: [loaded.model.predict(TYPED_QUERIES), loaded.score, loaded.options["k"]],
    }
    return convert_to_plain(calls[name]() if name in calls else loaded)


def convert_to_plain(value):
    if isinstance(value, unitfree.Found | unitfree.FoundWithin | unitfree.FoundPairs | unitfree.Voters):
        fields = [name for name in ("indices", "distances", "weights", "stable") if hasattr(value, name)]
        return {name: convert_to_plain(getattr(value, name)) for name in fields}
    if isinstance(value, unitfree.Effect):
        return [value.estimate, value.standard_error]
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    if sparse.issparse(value):
        return convert_to_plain([value.indptr, value.indices, value.data])
    if isinstance(value, np.ndarray | list | tuple):
        return [convert_to_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


if __name__ == "__main__":
    objects = build_objects()
    with (RELEASED_DIRECTORY / f"objects-{sys.argv[1]}.pickle").open("xb") as file:
        pickle.dump({name: pickle.dumps(value) for name, value in objects.items()}, file)
    with (RELEASED_DIRECTORY / f"answers-{sys.argv[1]}.json").open("x") as file:
        lines = (f'"{name}": {json.dumps(compute_results(name, value))}' for name, value in objects.items())
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
