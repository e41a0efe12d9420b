"""Certifies the predicted class of a query whose voters are certified. Proof: proofs_notes/07-stable.md."""

import numpy as np

from .._jit import Array
from . import csr
from .candidates import AMBIGUOUS
from .class_scores import VoteInputs, compute_class_scores
from .class_selection import select_classes


def certify_classes(inputs: VoteInputs, power: int) -> Array:
    """Return whether each query's class is the same for all endpoints within the stability margins.

    `inputs.voters` has one entry for each unique point.
    """
    candidates, voters = inputs.candidates, inputs.voters
    margins, is_certain = candidates.stability_margins, np.ones(len(voters.statuses), bool)
    if not voters.by_distance:
        scores = compute_class_scores(inputs, power)
    else:
        # A conversion could move a voter to or from distance 0 if its margin is close to its lower endpoint.
        is_near_zero = (margins > 0) & (2 * margins >= candidates.lower_bounds)
        is_certain = csr.sum_segments(voters.offsets, is_near_zero[voters.entries]) == 0
        widths = np.where(is_near_zero, 0.0, margins)
        widened = candidates._replace(
            lower_bounds=candidates.lower_bounds - widths, upper_bounds=candidates.upper_bounds + widths
        )
        scores = compute_class_scores(inputs._replace(candidates=widened), power)
        # Weights move with the distances, so one class must lead alone, unless exact copies have all of them.
        has_copy = csr.sum_segments(voters.offsets, candidates.distances[voters.entries] == 0) > 0
        is_certain &= has_copy | (
            csr.sum_segments(scores.offsets, scores.is_leader[: scores.offsets[-1]]) <= 1
        )
    perturbed = inputs._replace(candidates=candidates._replace(rounding_errors=margins))
    return np.asarray(is_certain & (select_classes(perturbed, scores).statuses != AMBIGUOUS))
