"""Count the neighbour lists (k = 5) that a change of unit alters on real tables."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from unitfree import Neighbours

from .data import Array, load_real
from .timing import print_header, print_row

FACTORS = np.array([1000, 2.54, 1 / 60, 0.45359237, 1e-6, 3.28084])
CONVERSIONS = {
    "× 1000": lambda x: x * 1000,
    "mixed factors": lambda x: x * np.resize(FACTORS, x.shape[1]),
    "°C to °F": lambda x: x * 1.8 + 32,
}


def search_unitfree(train: Array, queries: Array) -> Array:
    return Neighbours.fit(train).nearest(queries).indices


def search_sklearn(train: Array, queries: Array) -> Array:
    scaler = StandardScaler().fit(train)
    return NearestNeighbors().fit(scaler.transform(train)).kneighbors(scaler.transform(queries))[1]


def run_section() -> None:
    print_header(
        "table",
        "queries",
        *(f"{conversion}: unitfree / scikit-learn" for conversion in CONVERSIONS),
        "stable",
    )
    for name in "iris", "wine", "penguins", "diamonds, 3 columns", "diamonds", "flights":
        train, queries, _, _ = load_real(name)
        baselines = {search: search(train, queries) for search in (search_unitfree, search_sklearn)}
        changed_counts = [
            " / ".join(
                str((search(convert(train), convert(queries)) != expected).any(axis=1).sum())
                for search, expected in baselines.items()
            )
            for convert in CONVERSIONS.values()
        ]
        print_row(name, len(queries), *changed_counts, Neighbours.fit(train).nearest(queries).stable.sum())
