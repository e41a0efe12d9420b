"""The handler that scores every k from one leave-one-out search."""

from dataclasses import dataclass, field

import numpy as np

from ..._jit import Array
from ..._ranking.losses import PointSums, compute_losses
from ..._ranking.voters import select_voters
from ..._runtime.memory import check_memory
from ..batch import CandidateBatch
from .base import ResultHandler


@dataclass
class LossHandler(ResultHandler[Array]):
    """Computes the squared error of each training row's prediction, for both weightings and each k to `k`.

    The result has the shape (query_count, 2, k), with uniform weights first. It is NaN for a query without
    an eligible row. `sums` refers to the points of one local backend.
    """

    k: int
    sums: PointSums = field(compare=False)

    def allocate_result(self, query_count: int) -> None:
        check_memory(query_count * self.k * 16, "The leave-one-out losses", "Lower k.")
        self._losses = np.empty((query_count, 2, self.k))

    def process_candidates(self, batch: CandidateBatch) -> Array:
        candidates = batch.get_relative_candidates()
        voters = select_voters(candidates, self.k, True)
        return compute_losses(
            candidates, voters, self.sums, batch.queries.selector, batch.queries.indices, self._losses
        )

    def get_result(self) -> Array:
        return self._losses
