"""The lower weighted median of ordered classes. Proof: proofs_notes/09-votes.md."""

import numpy as np

from .._jit import Array, Out, kernel
from .candidates import AMBIGUOUS
from .class_scores import ClassScores, is_comparison_ambiguous
from .csr import compute_entry_queries


def select_medians(scores: ClassScores) -> tuple[Array, Array]:
    """Return each query's lowest class up to which the scores could sum to half the total, and its status.

    The class is −1 for a query without voters.
    """
    order = np.lexsort((scores.classes[: scores.offsets[-1]], compute_entry_queries(scores.offsets)))
    medians, statuses = np.full(len(scores.statuses), -1), scores.statuses.copy()
    # The fractions of `refine_class_scores` take the kernel's Python source.
    fill_medians = _fill_medians.__wrapped__ if scores.min_scores.dtype == object else _fill_medians
    fill_medians(scores, order, medians, statuses)
    return medians, statuses


@kernel
def _fill_medians(scores: ClassScores, order: Array, medians: Out, statuses: Out) -> None:
    for query in range(len(medians)):
        entries = order[scores.offsets[query] : scores.offsets[query + 1]]
        # The subtraction makes the error relative to the total, and each class adds three roundings.
        error = (2 + len(entries) / 8) * scores.relative_errors[query]
        max_below = min_above = 0
        for entry in entries:
            min_above += scores.min_scores[entry]
        for entry in entries:
            max_below, min_above = max_below + scores.max_scores[entry], min_above - scores.min_scores[entry]
            if is_comparison_ambiguous(max_below, min_above, error):
                statuses[query] = AMBIGUOUS
            if max_below >= min_above:
                medians[query] = scores.classes[entry]
                break
