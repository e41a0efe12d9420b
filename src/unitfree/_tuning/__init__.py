"""Chooses a model's options by leave-one-out on its training rows. Proof: proofs_notes/13-tuning.md.

    tuners       `tune_classifier` and `tune_regressor`
    selection    scores each candidate, validates learned importances, and picks the options
    targets      the labels or values as vectors, whose squared error is the loss
    sampling     a sample of rows, in an order that neither units nor row order change
    importance   learns the importances by gradient descent, and rounds them to a grid
    gradient     the kernel of that descent
    result       `TuningResult`

Learned importances are only a proposal. Every score comes from a search of the real model, through
`_tuning_queries`. Sums of floats use `math.fsum` or `cumsum`, whose results do not depend on the processor.
"""

from .result import TuningResult, copy_trials
from .tuners import tune_classifier, tune_regressor

__all__ = ["TuningResult", "copy_trials", "tune_classifier", "tune_regressor"]
