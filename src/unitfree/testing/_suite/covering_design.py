"""A covering design of sizes, distributions, encodings, row orders and memory orders.

A fault of optimised code usually needs one or two sizes above their thresholds, and one property of the data.
The shapes therefore follow, for each pair of sizes, the frontier of what the time budget affords. The four
other factors are the columns of an orthogonal array of strength 2 with 7 levels. In case i of shape s,
factor f has the level (i + f·s) mod 7. Every shape thus meets every level of each factor, and any seven
consecutive shapes meet every pair of levels of any two factors. The seed rotates the levels.

A discrete distribution keeps its own values, so it replaces the encoding. Some sizes are a multiple of
every round block size, or one more, which leaves a last block that is empty or has one row.
"""

from collections.abc import Iterator, Sequence
from math import prod

from .._data.composite import DISCRETE_DISTRIBUTIONS
from .._data.source import RandomSource
from .cases import Case, CaseGenerator
from .implementation import ImplementationUnderTest
from .large_cases import Shape, clip_to_limits, generate_case

type Levels = tuple[str, str, str, str]  # distribution, encoding, row order and memory order

_LEVEL_COUNT = 7
_MIN_CROSSED_WORK = 50_000  # Low limits clip all shapes to almost the same one, so each then gets one case.
_FACTORS = (
    ("normal", "low_rank", "blobs", "heavy_tails", "repeated", "sparse", "discrete"),
    ("plain", "units", "offset", "float32", "int32", "units", "offset"),
    ("shuffled", "ascending", "descending", "approaching", "shuffled", "ascending", "shuffled"),
    ("C", "F", "C", "strided", "C", "F", "sliced"),
)
_DISCRETE_LEVELS = ("binary", "bytes", "decimals")  # Consecutive shapes take these in turn.
# The most expensive shapes get only the first few of these.
_PRIORITY_LEVELS: tuple[Levels, ...] = (
    ("low_rank", "units", "shuffled", "C"),
    ("normal", "offset", "ascending", "F"),
    ("repeated", "int32", "descending", "C"),
)


def list_levels(shape_index: int, rotations: Sequence[int]) -> list[Levels]:
    """Return the rows of the orthogonal array for one shape. `rotations` has an offset for each factor."""
    rows = []
    for case_index in range(_LEVEL_COUNT):
        distribution, encoding, row_order, memory_order = (
            levels[(case_index + factor_index * shape_index + rotation) % _LEVEL_COUNT]
            for factor_index, (levels, rotation) in enumerate(zip(_FACTORS, rotations, strict=True))
        )
        if distribution == "discrete":
            distribution = _DISCRETE_LEVELS[(shape_index + rotations[0]) % len(_DISCRETE_LEVELS)]
        encoding = "plain" if distribution in DISCRETE_DISTRIBUTIONS else encoding
        rows.append((distribution, encoding, row_order, memory_order))
    return rows


def _make_design(shapes: Sequence[Shape], expensive_shapes: dict[Shape, int]) -> CaseGenerator:
    """Cross `shapes` with the array, and each of `expensive_shapes` with its count of priority levels."""

    def generate_cases(source: RandomSource, implementation: ImplementationUnderTest) -> Iterator[Case]:
        rotations = [source.draw_integer(0, 20) for _ in _FACTORS]
        design = {shape: list_levels(shape_index, rotations) for shape_index, shape in enumerate(shapes)}
        design |= {shape: list(_PRIORITY_LEVELS[:count]) for shape, count in expensive_shapes.items()}
        for shape, rows in design.items():
            clipped_shape = clip_to_limits(implementation, shape)
            if prod(clipped_shape[:3]) < _MIN_CROSSED_WORK:
                rows = [source.draw_from(rows)]
            for *layout, memory_order in rows:
                for case in generate_case(source, implementation, clipped_shape, "/".join(layout)):
                    yield case | {"memory_order": memory_order}

    return generate_cases


FITS = _make_design(
    [
        # rows × columns
        (70, 521, 5),
        (1100, 131, 5),
        (4200, 33, 5),
        (16_385, 9, 5),
        (65_536, 2, 5),
        (270_001, 1, 5),
        # points × columns, and points × rows
        (24, 130, 1100),
        (1100, 9, 16_384),
        (11_000, 2, 65_537),
    ],
    {
        (4200, 263, 5): 2,
        (1100, 1031, 5): 1,
        (65_537, 17, 5): 1,
        (270_001, 4, 5): 2,
        (1_050_001, 1, 5): 2,
        (24, 1, 1_050_001): 1,
        (24, 263, 4200): 1,
        (12, 10_007, 3): 1,
    },
)

SEARCHES = _make_design(
    [
        # rows × columns
        (300, 521, 12, 5),
        (1100, 263, 12, 3),
        (4200, 67, 12, 10),
        (16_384, 17, 12, 5),
        (65_537, 4, 12, 12),
        (270_001, 2, 6, 3),
        # rows × k, and columns × k
        (21_001, 3, 6, 1100),
        (600, 131, 9, 270),
        # queries × rows, queries × columns and queries × k
        (4200, 3, 270, 5),
        (530, 3, 2049, 2),
        (130, 67, 270, 3),
        (70, 17, 1100, 10),
        (600, 5, 270, 130),
        # a single query, and a single neighbour
        (21_001, 9, 1, 20),
        (5200, 12, 40, 1),
    ],
    {
        (10_500, 263, 9, 5): 1,
        (5200, 263, 9, 20): 2,
        (2100, 1031, 6, 5): 1,
        (51_000, 33, 9, 10): 1,
        (140_003, 9, 9, 130): 1,
        (270_001, 3, 4, 1100): 2,
        (4300, 2, 3, 4200): 2,
        (2100, 2, 3, 2100): 1,
        (2100, 35, 4, 1100): 3,
        (1_050_001, 2, 6, 5): 1,
        (67_000, 2, 130, 3): 1,
        (4100, 1, 4099, 2): 1,
        (1100, 17, 1100, 40): 1,
        (24, 2, 140_003, 1): 1,
        (24, 10_007, 3, 3): 1,
    },
)
