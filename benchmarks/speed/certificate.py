"""Measure how often lists and predicted classes (k = 5) are `stable` on real tables, in both precisions."""

from unitfree import Classifier

from .data import load_real
from .timing import print_header, print_row

DTYPES = "float64", "float32"


def run_section() -> None:
    print_header(
        "table", "queries", *(f"{dtype} {result}" for dtype in DTYPES for result in ("lists", "classes"))
    )
    for name in "iris", "wine", "penguins", "diamonds, 3 columns", "diamonds", "flights":
        train, queries, labels, _ = load_real(name)
        shares = []
        for dtype in DTYPES:
            model, typed_queries = Classifier.fit(train.astype(dtype), labels), queries.astype(dtype)
            for found in model.neighbours.nearest(typed_queries), model.voters(typed_queries):
                shares.append(f"{found.stable.mean():.2%}")
        print_row(name, len(queries), *shares)
