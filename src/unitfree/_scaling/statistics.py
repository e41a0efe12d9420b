"""Per-column moments, and the correctly rounded statistics that follow from them."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._exact.packing import normalise_rational, to_rational
from .._exact.rounding import round_quotient, round_sqrt
from .._exact.superaccumulator import MIN_EXPONENT
from .._input import cells, options
from .._input.table import ColumnNames
from .._jit import freeze_arrays
from .._runtime.floating_point import disable_flush_to_zero
from .accumulators import MAXIMUM, MINIMUM, ExactSums, ScaledInteger
from .estimates import estimate_statistics

_ZERO_EXPONENT = MIN_EXPONENT + 32 * 66  # the exponent of sums that are 0; above that of every float64


class Column(NamedTuple):
    """The exact moments of one column's non-missing values. Pickles store the fields by position."""

    weight_sum: int | Fraction = 0  # Σw, which is the count of values if there are no weights
    value_sum: int = 0  # Σwx, in units of 2**exponent
    square_sum: int = 0  # Σwx², in units of 4**exponent
    exponent: int = _ZERO_EXPONENT  # the largest possible in steps of 32, which keeps both integers short
    minimum: float = math.inf
    maximum: float = -math.inf
    resolution: float = cells.FLOAT64_RESOLUTION

    def merge_with(self, other: Column) -> Column:
        """Return the moments of the values of both this column and `other`, in canonical form."""
        exponent = min(self.exponent, other.exponent)
        shift, other_shift = self.exponent - exponent, other.exponent - exponent
        value_sum = (self.value_sum << shift) + (other.value_sum << other_shift)
        square_sum = (self.square_sum << 2 * shift) + (other.square_sum << 2 * other_shift)
        while exponent < _ZERO_EXPONENT and value_sum % 2**32 == square_sum % 2**64 == 0:
            value_sum, square_sum, exponent = value_sum >> 32, square_sum >> 64, exponent + 32
        weight_sum = normalise_rational(self.weight_sum + other.weight_sum)
        extrema = min(self.minimum, other.minimum), max(self.maximum, other.maximum)
        resolution = max(self.resolution, other.resolution)
        return Column(weight_sum, value_sum, square_sum, exponent, *extrema, resolution)

    def compute_mean(self) -> float:
        """Return μ, or NaN if there are no values."""
        if not self.weight_sum:
            return math.nan
        numerator, denominator = self.weight_sum.as_integer_ratio()
        return round_quotient(self.value_sum * denominator, numerator, self.exponent)

    def compute_std(self, ddof: int) -> float:
        """Return σ: NaN if Σw ≤ `ddof`, and infinity if it overflows float64."""
        if self.weight_sum <= ddof:
            return math.nan
        numerator, denominator = self.weight_sum.as_integer_ratio()
        divisor = numerator * (numerator - ddof * denominator)
        try:
            return round_sqrt(self._compute_centred_sum() * denominator, divisor, self.exponent)
        except OverflowError:
            return math.inf

    def compute_condition_number(self) -> float:
        """Return √(Σwx²/Σw(x − μ)²), the factor by which σ magnifies the rounding of the values."""
        try:
            return round_sqrt(self.weight_sum.numerator * self.square_sum, self._compute_centred_sum())
        except OverflowError, ZeroDivisionError:
            return math.inf

    def _compute_centred_sum(self) -> int:
        """Return Σw(x − μ)² in units of 4**exponent, times the numerator of `weight_sum`."""
        return self.weight_sum.numerator * self.square_sum - self.weight_sum.denominator * self.value_sum**2

    def is_constant(self, factor: float = 1.0) -> bool:
        """Return whether max − min ≤ factor·ε·(|max| + |min|), for `factor` ≤ 1.5. True without values."""
        if self.maximum <= self.minimum:
            return True
        if self.maximum - self.minimum > 8 * self.resolution * max(self.maximum, -self.minimum):
            return False  # too far above the threshold for rounding or underflow to matter
        minimum, maximum = Fraction(self.minimum), Fraction(self.maximum)
        return maximum - minimum <= Fraction(factor * self.resolution) * (abs(maximum) + abs(minimum))


class Statistics(NamedTuple):
    """The correctly rounded statistics of a table, as arrays with an entry for each column."""

    weight_sum: NDArray[np.float64]  # Σw over the non-missing values
    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    condition: NDArray[np.float64]
    minimum: NDArray[np.float64]
    maximum: NDArray[np.float64]
    resolution: NDArray[np.float64]
    is_constant: NDArray[np.bool_]


@dataclass(frozen=True, repr=False)
class BaseMoments:
    """The fields of the public class `Moments`, for the layers that cannot import it."""

    rows: int | Fraction  # Σw over all rows
    columns: Sequence[Column]
    names: ColumnNames | None = None
    missing: options.Missing = "raise"

    @property
    def column_count(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @disable_flush_to_zero
    def compute_statistics(self, ddof: int = 0) -> Statistics:
        """Compute the correctly rounded statistics of every column.

        Parameters
        ----------
        ddof : int, default=0
            The variance has the divisor Σw − `ddof`.

        Returns
        -------
        Statistics
            Each column's Σw, mean, standard deviation, condition number, extrema and resolution, and
            whether it is constant. A statistic that has too few values is NaN.
        """
        if isinstance(self.columns, PackedColumns):
            return self.columns.get_statistics(ddof)
        return _compute_exact_statistics(self.columns, ddof)


class PackedColumns(Sequence[Column]):
    """Acts as a tuple of `Column`, but builds their Python integers, which few fits need, on demand."""

    def __init__(self, sums: ExactSums, resolutions: Any) -> None:
        sums.summaries[:] += 0.0  # turns −0.0 into 0.0, so that row order cannot change the extrema
        has_values = sums.summaries[:, MINIMUM] <= sums.summaries[:, MAXIMUM]
        self._sums, self._resolution = sums, np.where(has_values, resolutions, cells.FLOAT64_RESOLUTION)
        self._statistics_by_ddof: dict[int, Statistics] = {}  # one fit reads them several times
        freeze_arrays((sums, self._resolution))

    def get_statistics(self, ddof: int) -> Statistics:
        if ddof not in self._statistics_by_ddof:
            self._statistics_by_ddof[ddof] = freeze_arrays(self._compute_statistics(ddof))
        return self._statistics_by_ddof[ddof]

    def _compute_statistics(self, ddof: int) -> Statistics:
        """Estimate each column's statistics, and use exact arithmetic where a rounding is ambiguous."""
        estimated = np.full((4, len(self)), math.nan)
        if ddof < cells.MAX_SAFE_INTEGER:
            estimate_statistics(*self._sums, self._resolution, float(ddof), estimated)
        minima, maxima, _ = self._sums.summaries.T.copy()
        result = Statistics._make([*estimated, minima, maxima, self._resolution.copy(), minima == maxima])
        ambiguous = np.isnan(estimated).any(axis=0).nonzero()[0]
        if len(ambiguous):
            exact = _compute_exact_statistics(self._unpack_columns(ambiguous), ddof)
            for values, exact_values in zip(result, exact, strict=True):
                values[ambiguous] = exact_values
        return result

    def _unpack_columns(self, indices: slice | NDArray[np.intp]) -> tuple[Column, ...]:
        summaries, resolutions = self._sums.summaries[indices].tolist(), self._resolution[indices].tolist()
        sums = self._sums.iter_integers(indices)
        return tuple(map(_make_column, sums, summaries, resolutions, strict=True))

    @cached_property
    def _unpacked(self) -> tuple[Column, ...]:
        return self._unpack_columns(slice(None))

    def __len__(self) -> int:
        return len(self._resolution)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or "_unpacked" in vars(self):
            return self._unpacked[index]
        return self._unpack_columns(np.array([index]))[0]

    def __iter__(self) -> Iterator[Column]:
        return iter(self._unpacked)

    def __eq__(self, other: object) -> bool:
        return self._unpacked == other

    def __hash__(self) -> int:
        return hash(self._unpacked)

    def __repr__(self) -> str:
        return repr(self._unpacked)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._unpacked,)


def round_weight(weight: int | Fraction) -> float:
    """Return the finite float that is nearest to `weight`."""
    return float(min(weight, sys.float_info.max))


def _make_column(sums: Sequence[ScaledInteger], summary: list[float], resolution: float) -> Column:
    """Convert one column's packed `sums` to the canonical form that `Column.merge_with` also gives."""
    (value_sum, value_exponent), (square_sum, square_exponent), weight_sum = sums
    exponent = _ZERO_EXPONENT
    if square_sum:
        exponent = square_exponent // 2
        exponent = min(exponent - (exponent - _ZERO_EXPONENT) % 32, _ZERO_EXPONENT)
        if value_sum:
            exponent = min(exponent, value_exponent)
            value_sum <<= value_exponent - exponent
        square_sum <<= square_exponent - 2 * exponent
    extrema = summary[MINIMUM], summary[MAXIMUM]
    return Column(to_rational(*weight_sum), value_sum, square_sum, exponent, *extrema, resolution)


def _compute_exact_statistics(columns: Sequence[Column], ddof: int) -> Statistics:
    values = []
    for column in columns:
        mean, std = column.compute_mean(), column.compute_std(ddof)
        condition, extrema = column.compute_condition_number(), (column.minimum, column.maximum)
        values.append((round_weight(column.weight_sum), mean, std, condition, *extrema, column.resolution))
    return Statistics._make([*np.array(values).T, np.array([column.is_constant() for column in columns])])
