"""Transformations of the input under which results must be invariant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.narrowing import round_to_precision
from ..oracle import FloatArray


class DataTransformation(NamedTuple):
    """The affine map `values * factors + shifts`, followed by permutations of the columns and rows."""

    factors: Sequence[float] | float = 1.0
    shifts: Sequence[float] | float = 0.0
    column_order: Sequence[int] | None = None
    row_order: Sequence[int] | None = None

    def get_coefficients(self) -> tuple[FloatArray, FloatArray]:
        return np.asarray(self.factors, dtype=float), np.asarray(self.shifts, dtype=float)

    def reorder_columns(self, array: FloatArray) -> FloatArray:
        return array if self.column_order is None else array[:, self.column_order]

    def apply_to(
        self, train: FloatArray, queries: FloatArray, precision: str
    ) -> tuple[FloatArray, FloatArray]:
        """Return the transformed `train` and `queries`, rounded to `precision`. Queries keep their order."""
        factors, shifts = self.get_coefficients()

        def convert_units(array: FloatArray) -> FloatArray:
            return self.reorder_columns(round_to_precision(array * factors + shifts, precision))

        permuted_train = train if self.row_order is None else train[list(self.row_order)]
        return convert_units(permuted_train), convert_units(queries)

    def is_lossless(self) -> bool:
        """Return whether each factor is ± a power of two and each shift is 0, so that nothing is rounded."""
        factors, shifts = self.get_coefficients()
        return bool((np.abs(np.frexp(factors)[0]) == 0.5).all() and not shifts.any())
