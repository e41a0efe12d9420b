"""How often tuning overfits, or a unit changes its options: `python benchmarks/tuning_robustness.py`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from speed.timing import print_header, print_row
from tuning_accuracy import DEVELOPMENT_TABLES, load_table

from unitfree import tune_classifier, tune_regressor

TRIAL_COUNT, TEST_ROW_COUNT = 20, 1000
SIGNALS: dict[str, Callable[[np.ndarray], Any]] = {
    "none": lambda rows: 0,
    "every column equally": lambda rows: 2 * rows.sum(axis=1) / np.sqrt(rows.shape[1]),
    "one column": lambda rows: 2 * rows[:, 0],
}


def measure_overfitting(signal: str, row_count: int, column_count: int) -> np.ndarray:
    """Return how often importances are learned, and the mean held-out R² with them fixed at 1 and tuned."""
    results = []
    for seed in range(TRIAL_COUNT):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(row_count + TEST_ROW_COUNT, column_count))
        values = SIGNALS[signal](rows) + rng.normal(size=len(rows))
        train, expected = (rows[:row_count], values[:row_count]), values[row_count:]
        equal, tuned = tune_regressor(*train, importance=np.ones(column_count)), tune_regressor(*train)
        errors = [np.mean((each.model.predict(rows[row_count:]) - expected) ** 2) for each in (equal, tuned)]
        results.append(["importance" in tuned.options, *(1 - errors / expected.var())])
    return np.mean(results, axis=0)


def count_changed_options(dtype: str) -> int:
    """Return the number of real tables whose options change with the units and the row order."""
    rng, changed_count = np.random.default_rng(0), 0
    for name in DEVELOPMENT_TABLES:
        features, targets = load_table(name)
        tune = tune_classifier if targets.dtype.kind == "i" else tune_regressor
        numbers = features.select_dtypes("number").astype(dtype)
        converted = numbers * (10 ** rng.uniform(-6, 6, numbers.shape[1])).astype(dtype)
        order = rng.permutation(len(targets))
        before, after = (
            tune(
                features.assign(**columns).iloc[rows], targets[rows], missing="skip", constant="drop"
            ).options
            for columns, rows in ((numbers, slice(None)), (converted, order))
        )
        changed_count += before != after
    return changed_count


def main() -> None:
    print_header("signal", "rows", "columns", "importances learned", "R², equal importance", "R², tuned")
    for signal in SIGNALS:
        for shape in (30, 5), (30, 50), (200, 50):
            learned_share, *scores = measure_overfitting(signal, *shape)
            print_row(signal, *shape, f"{learned_share:.0%}", *(f"{score:.3f}" for score in scores))
    print()
    for dtype in "float64", "float32":
        print(f"{dtype}: {count_changed_options(dtype)} of {len(DEVELOPMENT_TABLES)} tables changed options")


if __name__ == "__main__":
    main()
