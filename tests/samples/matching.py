"""Row-by-row statements of matching and of its estimator, for comparison with the library."""

import math
from collections import Counter
from fractions import Fraction

from unitfree import reference

FOCAL_GROUPS = {"att": [True], "atc": [False], "ate": [True, False]}


def compute_reference_weights(rows, intervals, is_treated, k, replace, estimand):
    """Return the weight of each pair. `intervals[i]` has the interval of every row that is eligible for i."""
    lists = {
        i: {j: interval for j, interval in intervals[i].items() if is_treated[j] != is_treated[i]}
        for i in range(len(rows))
        if is_treated[i] in FOCAL_GROUPS[estimand]
    }
    if not replace:
        pairs = {(i, j): interval for i, others in lists.items() for j, interval in others.items()}
        return reference.match_without_replacement(pairs, rows, k)
    voters = {i: reference.voters(others, min(k, len(others))) for i, others in lists.items() if others}
    return {(i, j): Fraction(1, len(matches)) for i, matches in voters.items() for j in matches}


def compute_reference_effect(weights, is_treated, outcomes):
    """Return the estimate and the standard error that docs/matching.md defines."""
    outcomes, total = [Fraction(outcome) for outcome in outcomes], sum(weights.values())
    differences = {(i, j): (outcomes[i] - outcomes[j]) * (1 if is_treated[i] else -1) for i, j in weights}
    estimate = sum(weights[pair] * differences[pair] for pair in weights) / total
    variance = sum(weights[pair] * (differences[pair] - estimate) ** 2 for pair in weights) / total / 2
    own_weights, residuals, uses, squared_uses = Counter(), Counter(), Counter(), Counter()
    for (i, j), weight in weights.items():
        own_weights[i] += weight
        residuals[i] += weight * (differences[i, j] - estimate)
        uses[j] += weight
        squared_uses[j] += weight**2
    reuse = sum(uses[j] ** 2 - squared_uses[j] + 2 * own_weights[j] * uses[j] for j in uses)
    squares = sum(residual**2 for residual in residuals.values()) + variance * reuse
    return float(estimate), math.sqrt(squares) / total if total > 1 else math.nan


def get_pair_weights(matching):
    frame = matching.to_frame()
    pairs = zip(frame["row_index"].tolist(), frame["match_index"].tolist(), strict=True)
    return dict(zip(pairs, frame["weight"].tolist(), strict=True))


def round_weights(weights):
    return {pair: float(weight) for pair, weight in weights.items()}
