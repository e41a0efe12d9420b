"""Large cases: the sizes at which optimised code switches algorithm, crossed with adversarial layouts.

A shape is (row_count, column_count, query_count), followed by k for a search. Sizes lie at, just above
and between the round numbers that are typical of thresholds and blocks. Expensive shapes get fewer layouts.
"""

from collections.abc import Iterator, Sequence

from .. import bounds
from .._data.source import RandomSource
from .cases import Case, CaseGenerator
from .implementation import ImplementationUnderTest

Shape = tuple[int, ...]

# Nested sets of layouts for searches. The smaller sets keep the layouts that expose the most faults.
_CORE_LAYOUTS = ("scatter", "clusters")
_SENSITIVE_LAYOUTS = (*_CORE_LAYOUTS, "shells", "grid", "sorted", "outliers", "offsets")
_SEARCH_LAYOUTS = (*_SENSITIVE_LAYOUTS, "coarse_grid", "remote_grid", "skewed", "counts", "clocks")
_FIT_LAYOUTS: tuple[str, ...] = (
    "scatter",
    "offsets",
    "sorted",
    "outliers",
    "counts",
    "cancelling",
    "extremes",
)
_FIT_LAYOUTS += ("ranges", "integers")
_SIMD_MULTIPLES = (24, 32, 48, 64, 128, 256)
_COLUMN_COUNTS = sorted([*range(1, 21), 100, *(n + offset for n in _SIMD_MULTIPLES for offset in (-1, 0, 1))])


def clip_to_limits(implementation: ImplementationUnderTest, shape: Shape) -> Shape:
    row_count = min(shape[0], bounds.PRECISIONS[implementation.precision].max_terms)
    sizes = implementation.limits.clip_shape(row_count, *shape[1:])
    return (*sizes, min(shape[3], sizes[0])) if len(shape) > 3 else sizes


def generate_case(
    source: RandomSource, implementation: ImplementationUnderTest, shape: Shape, layout: str
) -> Iterator[Case]:
    """Yield one case of `shape` and `layout`, or none if `layout` does not apply at this level."""
    if implementation.is_exact or layout != "extremes":
        case: Case = {"shape": (*shape[:3], layout, source.draw_integer(0, 9999))}
        yield case | {"k": shape[3]} if len(shape) > 3 else case


def _make_cases(layouts: Sequence[str], *shapes: Shape, **fields: int) -> CaseGenerator:
    """Return a generator of the Cartesian product of `shapes` and `layouts`, each with `fields`."""

    def generate_cases(source: RandomSource, implementation: ImplementationUnderTest) -> Iterator[Case]:
        # Clipping can map several shapes to the same one.
        for shape in dict.fromkeys(clip_to_limits(implementation, shape) for shape in shapes):
            for layout in layouts:
                yield from (case | fields for case in generate_case(source, implementation, shape, layout))

    return generate_cases


def _make_medium_cases(case_count: int, is_search: bool) -> CaseGenerator:
    """Return a generator of random shapes of 8 to 362 rows, for faults at remainders or at equal sizes."""

    def generate_cases(source: RandomSource, implementation: ImplementationUnderTest) -> Iterator[Case]:
        draw_from, draw_integer = source.draw_from, source.draw_integer
        for case_index in range(case_count):
            row_count = round(2 ** source.draw_float(3, 8.5))
            column_count = draw_from([1, 2, 3, draw_integer(4, 12), min(row_count, 24)])
            query_counts = [1, draw_integer(2, 40), draw_integer(2, 40), column_count, min(row_count, 70)]
            sizes = row_count, column_count, draw_from(query_counts)
            k_values = [1, 2, draw_integer(3, 8), draw_integer(1, row_count), row_count - draw_integer(0, 1)]
            k = draw_from(k_values)
            shape = clip_to_limits(implementation, (*sizes, k) if is_search else sizes)
            layout = _SEARCH_LAYOUTS[case_index % len(_SEARCH_LAYOUTS)]
            yield from generate_case(source, implementation, shape, layout)

    return generate_cases


FITS = {
    "middle_sizes": (_make_medium_cases(80, is_search=False),),
    "many_rows": (
        _make_cases(_FIT_LAYOUTS, (300, 5, 9), (1024, 4, 9), (1025, 3, 9), (5003, 5, 9), (20_000, 3, 9)),
        _make_cases(("cancelling", "offsets", "sorted"), (70_001, 3, 9)),
        _make_cases(("drift",), (140_003, 1, 9)),
    ),
    "many_columns": (
        _make_cases(("scatter",), *((12, count, 5) for count in _COLUMN_COUNTS)),
        _make_cases(_FIT_LAYOUTS, (9, 70, 5), (40, 301, 5), (1100, 37, 5)),
        _make_cases(("scatter", "offsets"), (12, 1031, 4), (600, 135, 4)),
    ),
    "large_batch": (
        _make_cases(_FIT_LAYOUTS, (9, 3, 1024), (30, 2, 5003), (20, 40, 301)),
        _make_cases(("scatter", "offsets"), (9, 2, 70_001), (9, 1, 140_003)),
    ),
}

SEARCHES = {
    "middle_sizes": (_make_medium_cases(156, is_search=True),),
    "many_rows": (
        _make_cases(
            _SEARCH_LAYOUTS,
            (300, 2, 48, 1),
            (601, 1, 24, 4),
            (1024, 3, 32, 5),
            (1300, 7, 24, 10),
            (2501, 2, 32, 3),
        ),
        _make_cases(_SEARCH_LAYOUTS, (5003, 4, 18, 8)),
        _make_cases(_SENSITIVE_LAYOUTS, (4097, 3, 24, 1), (10_500, 1, 12, 2), (21_001, 3, 12, 6)),
        _make_cases((*_CORE_LAYOUTS, "shells", "grid"), (70_001, 2, 12, 5)),
        _make_cases(("scatter",), (140_003, 2, 6, 3)),
    ),
    "many_columns": (
        _make_cases(_CORE_LAYOUTS, *((70, count, 9, 5) for count in _COLUMN_COUNTS)),
        _make_cases(
            (*_CORE_LAYOUTS, "grid"), (2100, 8, 12, 5), (2100, 16, 9, 1), (600, 32, 9, 20), (600, 64, 8, 3)
        ),
        _make_cases(_SEARCH_LAYOUTS, (300, 21, 16, 5), (130, 67, 12, 3)),
        _make_cases(_SENSITIVE_LAYOUTS, (1100, 35, 12, 10), (60, 300, 9, 5)),
        _make_cases(_CORE_LAYOUTS, (2100, 131, 9, 5), (5200, 19, 24, 1), (24, 1031, 6, 8)),
        _make_cases(_CORE_LAYOUTS, (10_500, 33, 9, 10)),
    ),
    "large_k": (
        _make_cases(_SEARCH_LAYOUTS, (150, 3, 12, 150), (700, 2, 16, 40), (1100, 5, 9, 130)),
        _make_cases(_SENSITIVE_LAYOUTS, (4200, 3, 12, 70), (2100, 2, 6, 300), (400, 18, 6, 399)),
        _make_cases(("scatter", "grid"), (2300, 2, 3, 1100), (9000, 2, 3, 2100)),
        _make_cases(("scatter", "sorted"), (33_000, 1, 4, 600)),
    ),
    "large_batch": (
        _make_cases(_SEARCH_LAYOUTS, (40, 3, 256, 3), (20, 2, 1101, 1)),
        _make_cases(_SENSITIVE_LAYOUTS, (12, 2, 5003, 4), (300, 5, 257, 7)),
        _make_cases(("clusters",), (14, 2, 70_001, 2)),
        _make_cases(("itself",), (12, 2, 12, 3), (130, 9, 130, 1), (1100, 2, 1100, 2)),
    ),
    "large_search": (
        _make_cases((*_CORE_LAYOUTS, "grid"), (2100, 3, 521, 10)),
        _make_cases(("shells",), (1100, 8, 300, 1)),
        _make_cases(_CORE_LAYOUTS, (1100, 17, 270, 20)),
        _make_cases(("scatter",), (4200, 10, 260, 5), (11_000, 5, 110, 33)),
        _make_cases(("clusters",), (8300, 2, 520, 3)),
    ),
}

TIE_BOUNDARY_SEARCHES = _make_cases(
    ("edge",),
    (40, 2, 4, 2),
    (300, 1, 4, 1),
    (1100, 2, 4, 3),
    (5003, 1, 4, 1),
    (70, 17, 2, 1),
    (12, 1, 130, 1),
)
# These are separate, so that another convention for constant columns fails one property and masks no fault.
CONSTANT_FITS = _make_cases(
    ("constants",), (9, 70, 5), (40, 301, 5), (1100, 37, 5), (20_000, 4, 9), (30, 4, 5003), (270_001, 2, 9)
)
CONSTANT_SEARCHES = _make_cases(
    ("constants",),
    (130, 67, 12, 3),
    (300, 21, 16, 5),
    (1100, 5, 9, 130),
    (5003, 4, 18, 8),
    (20, 2, 1101, 1),
    (70_001, 2, 9, 3),
    (1100, 263, 6, 3),
)
# These are few, because correct code may take a slow path near overflow and underflow.
EXTREME_SEARCHES = _make_cases(
    ("extremes",), (40, 2, 3, 3), (300, 4, 2, 5), (2100, 2, 1, 3), (12, 40, 2, 3), (8, 2, 70, 1)
)
# The aliasing and state properties need large tables, because code often avoids copies only on those.
STATE_FITS = _make_cases(
    ("scatter",),
    (40, 3, 9),
    (300, 40, 70),
    (5003, 3, 1100),
    (21_001, 5, 5003),
    (70_001, 1, 70_001),
    (24, 4, 70_001),
)
STATE_SEARCHES = _make_cases(
    ("scatter",),
    (40, 3, 9, 1),
    (130, 35, 12, 40),
    (1100, 3, 12, 5),
    (5003, 2, 9, 3),
    (70, 2, 1100, 3),
    (12, 2, 5003, 4),
    (21_001, 2, 3, 270),
)
REPEATED_FITS = _make_cases(("offsets",), (40, 3, 9), call_count=1100)
REPEATED_SEARCHES = (
    _make_cases(("clusters",), (130, 3, 16, 3), call_count=130),
    _make_cases(("normal/units/shuffled",), (5003, 3, 16, 5), call_count=20),
)
