"""Each column's exact sums: superaccumulators while a table is being read, and packed words afterwards."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._exact.packing import START, STOP, Segment, pack_sums
from .._exact.superaccumulator import MIN_EXPONENT

MAX_ROW_COUNT = 2**25  # a row adds less than 2**37 to a digit, which must not overflow
VALUE_SUM, SQUARE_SUM, WEIGHT_SUM = range(3)  # the segments of a column's digits: Σwx, Σwx² and Σw
MINIMUM, MAXIMUM, NAN_COUNT = range(3)  # the fields of a column's `summaries`

type ScaledInteger = tuple[int, int]  # (integer, exponent), for integer·2**exponent
type Segments = tuple[Segment, Segment, Segment]

UNWEIGHTED = Segment(0, 68, MIN_EXPONENT), Segment(68, 202, 2 * MIN_EXPONENT), Segment(202, 206, 0)
# A weight shifts a product down by at most 34 digits. A shift by entire digits keeps both layouts aligned.
WEIGHTED = (
    Segment(0, 136, MIN_EXPONENT - 32 * 34),
    Segment(136, 336, 2 * MIN_EXPONENT - 32 * 34),
    Segment(336, 404, MIN_EXPONENT),
)


class ExactSums(NamedTuple):
    """The output of `pack_sums`, with each column's minimum, maximum and NaN count."""

    words: NDArray[np.uint32]
    headers: NDArray[np.int64]
    summaries: NDArray[np.float64]

    @classmethod
    def concatenate_columns(cls, batches: Sequence[ExactSums]) -> ExactSums:
        """Join the columns of all the `batches`, in order."""
        if len(batches) == 1:
            return batches[0]
        joined = cls._make(np.concatenate(arrays) for arrays in zip(*batches, strict=True))
        offsets = np.cumsum([0, *(len(batch.words) for batch in batches[:-1])])
        offsets = np.repeat(offsets, [len(batch.headers) for batch in batches])
        joined.headers[:, :, START : STOP + 1] += offsets[:, None, None]
        return joined

    def iter_integers(self, columns: slice | NDArray[np.intp]) -> Iterator[list[ScaledInteger]]:
        """Yield Σwx, Σwx² and Σw for each of the `columns`."""
        buffer = self.words.astype("<u4", copy=False).data
        for headers in self.headers[columns].tolist():
            yield [
                (sign * int.from_bytes(buffer[start:stop], "little"), exponent)
                for start, stop, exponent, sign in headers
            ]


class ColumnAccumulators(NamedTuple):
    """The arrays that the kernels update, with a row for each column of the table."""

    digits: NDArray[np.int64]
    summaries: NDArray[np.float64]
    segments: Segments

    @classmethod
    def make_empty(cls, column_count: int, weighted: bool) -> ColumnAccumulators:
        segments = WEIGHTED if weighted else UNWEIGHTED
        summaries = np.full((column_count, 3), (math.inf, -math.inf, 0.0))
        return cls(np.zeros((column_count, segments[-1].stop), np.int64), summaries, segments)

    def finalise_sums(self, total_weight: int | Fraction) -> ExactSums:
        """Add `total_weight` to Σw, from which the kernels subtracted each NaN's weight, and pack."""
        segment = self.segments[WEIGHT_SUM]
        units = int(total_weight * 2**-segment.exponent)
        for index in range(units.bit_length() // 32 + 1):
            if digit := (units >> 32 * index) % 2**32:
                self.digits[:, segment.start + index] += digit
        words, headers = np.empty(self.digits.size, np.uint32), np.empty((len(self.digits), 3, 4), np.int64)
        word_count = pack_sums(self.digits, _to_array(self.segments), words, headers)
        return ExactSums(words[:word_count].copy(), headers, self.summaries)


@cache
def _to_array(segments: Segments) -> NDArray[np.int64]:
    return np.array(segments, np.int64)
