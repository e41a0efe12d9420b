"""The test vectors of the optional searches. Each operation has a tie-free family for level `invariant`."""

from functools import partial
from math import nan, nextafter, sqrt

from unitfree import reference

from ..messages import Request
from .boundaries import BOUNDARY_QUERY, MAX_FLOAT, MIN_SUBNORMAL, TIMESTAMP, find_tie_boundary
from .families import TableLiteral, Vectors, make_family, make_request, make_search

# Each metric orders these rows differently, with no near tie. float32 holds every value.
_ROWS: TableLiteral = [[0, 530], [5.25, 0], [3, 310], [4.125, 420], [1.875, 140], [6.375, 270], [0.75, 690]]
_QUERIES: TableLiteral = [[0.25, 0], [5.5, 610], [2.25, 480], [4.625, 130]]
# A decimal grid with repeated rows, and queries on and between its points.
_GRID = [[(49 + i % 3) / 10, (1 + i * i % 5 + i // 6) / 100] for i in range(14)]
_GRID_QUERIES = [[5.0, 0.03], [4.95, 0.025], [5.05, 0.04], [5.3, 0.01]]


def _make_within(train: TableLiteral, queries: TableLiteral, radii: TableLiteral) -> Request:
    return make_request("within", [], train, queries, radii)


def _make_others(train: TableLiteral, k: int) -> Request:
    return make_request("others", [k], train)


def _make_classify(
    train: TableLiteral, queries: TableLiteral, k: int, labels: TableLiteral, weighted: bool = False
) -> Request:
    return make_request("classify", [k, int(weighted)], train, queries, labels)


def _make_regress(train: TableLiteral, queries: TableLiteral, k: int, targets: TableLiteral) -> Request:
    return make_request("regress", [k], train, queries, targets)


def _generate_distance_vectors() -> Vectors:
    invariant = {
        "untied": make_search(_ROWS, _QUERIES, 3, "distances"),
        "copy": make_search(_ROWS, _ROWS[:2], 2, "distances"),
    }
    note = "Squared distances, raw ones, or the wrong ddof."
    yield from make_family("distances", note, invariant, "invariant")
    exact = {
        "outlier": make_search([0, 3, 1e10], [2], 2, "distances"),
        "square-overflows": make_search([1, 2, 4], [1e200], 1, "distances"),
        "square-underflows": make_search([3e-200, 1e-200, 1], [0], 2, "distances"),
        "tie-keeps-its-order": make_search([TIMESTAMP + 301, TIMESTAMP - 300], [TIMESTAMP], 2, "distances"),
        "too-large": make_search([0, 1e-300], [1e300], 1, "distances"),
    }
    note = (
        "Distances from z-scores or from squares that leave the float range, or sorted apart from their rows."
    )
    yield from make_family("distances-range", note, exact, ddofs=[0])


def _generate_leave_one_out_vectors() -> Vectors:
    invariant = {f"k{k}": _make_others(_ROWS, k) for k in (1, 6, 7)}
    invariant["duplicates"] = _make_others([7, 1, 7, 1], 1)
    note = "A row is its own neighbour, its copy is left out with it, or sigma is fitted without it."
    yield from make_family("others", note, invariant, "invariant")
    chained_values = [1 + 3 * i * 2.0**-32 for i in (2, 1, 0)]
    exact = {
        "copies": _make_others([7, 7, 7, 7, 1], 2),
        "grid": _make_others(_GRID, 4),
        "chain": _make_others([*chained_values, 0, 9], 3),
    }
    note = "Searching for k + 1 rows and dropping the first, which need not be the row itself."
    yield from make_family("others-tie", note, exact, ddofs=[0])


def _generate_radius_vectors() -> Vectors:
    invariant = {
        "untied": _make_within(_ROWS, _QUERIES, [2.1, 1.5, 0.01, 9]),
        "zero": _make_within(_ROWS, [_ROWS[3], _QUERIES[0]], [0, 0]),
        "negative": _make_within(_ROWS, _QUERIES[:1], [-1]),
    }
    note = "A squared or shared radius, or rows out of order."
    yield from make_family("within", note, invariant, "invariant")
    # σ is 1 and the query is 0, so row 0 is within every radius >= √(d² − w).
    lower_bound = reference.interval([0.0], [-1.0], [1.0], [reference.FLOAT64_RESOLUTION]).low
    boundary_radii = [nextafter(sqrt(lower_bound), 0), sqrt(lower_bound), nextafter(sqrt(lower_bound), 2)]
    exact = {
        "edge": _make_within([-1, 1], [0] * 3, boundary_radii),
        "as-typed": _make_within([4.9, 5.1], [5.0], [1]),
        "grid": _make_within(_GRID, _GRID_QUERIES, [1.3, 1.1, 2, 3.5]),
        "cap": _make_within([TIMESTAMP - 300, TIMESTAMP + 300], [TIMESTAMP] * 2, [0.998, 0.9981]),
        "extreme": _make_within([3e-200, 1e-200, 1], [0, 1e200], [4e-200, MAX_FLOAT]),
    }
    note = "Comparing d^2, not d^2 - w, with the squared radius."
    yield from make_family("within-edge", note, exact, ddofs=[0])


def _generate_voter_vectors() -> Vectors:
    invariant = {f"k{k}": make_search(_ROWS, _QUERIES, k, "voters") for k in (1, 3, 7, 8)}
    yield from make_family("voters", "The voters are listed by row number.", invariant, "invariant")
    exact = {f"grid-k{k}": make_search(_GRID, _GRID_QUERIES, k, "voters") for k in (1, 2, 5)}
    for name, query in (("touching", BOUNDARY_QUERY), ("apart", BOUNDARY_QUERY - 1)):
        exact[name] = make_search([query + 1025, query - 1023, 0], [query], 1, "voters")
    exact["chain"] = make_search([1 + 3 * i * 2.0**-32 for i in range(4)] + [9], [0], 1, "voters")
    yield from make_family("voters-tie", "Exactly k voters, or ties taken as transitive.", exact, ddofs=[0])


def _generate_prediction_vectors() -> Vectors:
    invariant = {
        "untied": _make_classify(_ROWS, _QUERIES, 3, [1, 2, 2, 1, 1, 2, 1]),
        "majority": _make_classify([1, 3, 4, 9], [0], 3, [5, 2, 2, 5]),
        "weighted": _make_classify([1, 3, 4, 9], [0], 3, [5, 2, 2, 5], weighted=True),
        "weighted-not-squared": _make_classify([2, 3, 3.5, 9], [0], 3, [5, 2, 2, 5], weighted=True),
        "weighted-copy": _make_classify([0, 0.01, -0.02, 9], [0], 3, [5, 2, 2, 2], weighted=True),
        "nearer-voters": _make_classify([2, 1, 9], [0], 2, [1, 2, 1]),
    }
    note = "Wrong weights, or equal votes that do not go to the class with the nearer voters."
    yield from make_family("classify", note, invariant, "invariant")
    exact = {
        "tied-rows-vote": _make_classify([4.9, 5.1, 5.1, 7, 8], [5.0], 1, [1, 2, 2, 1, 1]),
        "second-nearest": _make_classify([4.9, 5.1, 5.3, 4.8, 9], [5.0], 4, [1, 2, 1, 2, 1]),
        "more-rows": _make_classify([4.9, 5.1, 7], [5.0], 2, [1, 2, 2]),
        "sorted-order": _make_classify([4.9, 5.1, 7], [5.0], 2, [10, 9, 3]),
        "weighted-tie": _make_classify([4.9, 5.2, 4.8, 7, 8], [5.0], 3, [2, 1, 1, 1, 1], weighted=True),
        "weighted-copies": _make_classify([5, 5, 5.1, 7, 8], [5], 3, [1, 2, 2, 1, 1], weighted=True),
    }
    labels = [i * 7 % 4 % 3 for i in range(len(_GRID))]
    for k in (1, 2, 4):
        exact[f"grid-k{k}-uniform"] = _make_classify(_GRID, _GRID_QUERIES, k, labels)
        exact[f"grid-k{k}-weighted"] = _make_classify(_GRID, _GRID_QUERIES, k, labels, weighted=True)
    note = "Equal votes go to nearer voters, then to more training rows, and only then to the lowest label."
    yield from make_family("classify-tie", note, exact, ddofs=[0])

    invariant = {"untied": _make_regress(_ROWS, _QUERIES, 4, [1, 2, 4, 8, 16, 32, -64])}
    yield from make_family("regress", "Not the mean of the voters' targets.", invariant, "invariant")
    exact = {
        "tied-rows-vote": _make_regress([4.9, 5.1, 7], [5.0], 1, [1, 2, 50]),
        "cancel": _make_regress([1, 2, 3], [0], 3, [1e16, 1, -1e16]),
        "overflow": _make_regress([1, 2, 3], [0], 2, [MAX_FLOAT, MAX_FLOAT, 0]),
        "subnormal": _make_regress([1, 2, 3], [0], 2, [0, 5 * MIN_SUBNORMAL, 1]),
        "grid": _make_regress(_GRID, _GRID_QUERIES, 3, [i * i / 10 for i in range(len(_GRID))]),
    }
    note = "The mean is over every voter, and rounded once."
    yield from make_family("regress-mean", note, exact, ddofs=[0])


def _generate_metric_vectors(metric: str) -> Vectors:
    request = partial(make_search, operation=metric)
    invariant = {"untied": request(_ROWS, _QUERIES)}
    yield from make_family(metric, "Another metric, or raw distances.", invariant, "invariant")
    grid = {
        "grid": request(_GRID, _GRID_QUERIES, 6),
        "copy": request([TIMESTAMP + 1, TIMESTAMP, 0], [TIMESTAMP], 2),
    }
    yield from make_family(f"{metric}-tie", "Rounding decides a tie.", grid, ddofs=[0])
    query = [[TIMESTAMP, 0]]
    cap_rows: TableLiteral = [[TIMESTAMP - 3, 0], [TIMESTAMP + 4000, 0.5]]
    ulp_rows: TableLiteral = [[TIMESTAMP, -1], [TIMESTAMP + 4000, 9]]
    boundaries = {
        "relative": find_tie_boundary(lambda x: request([x, -1, 9], [0]), 1, 2),
        "resolution": find_tie_boundary(lambda x: request([x, 1e12 - 1, 0], [1e12]), 1e12 + 1, 1e12 + 2),
        "cap": find_tie_boundary(lambda x: request([[TIMESTAMP + 3, x], *cap_rows], query), 0, 9),
        # A difference of one ulp is less than its input rounding, and so bounds its term in w.
        "small-step": find_tie_boundary(lambda x: request([[TIMESTAMP + 0.25, x], *ulp_rows], query), 0, 2),
    }
    exact = {f"{name}/{side}": case for name, pair in boundaries.items() for side, case in pair.items()}
    yield from make_family(f"{metric}-edge", "A wrong term in w.", exact, ddofs=[0])


def _generate_missing_cell_vectors(operation: str) -> Vectors:
    request = partial(make_search, operation=operation)
    incomplete = [[0.0, 530], [5.25, 0], [nan, 310], [4.125, 420], [1.875, 140], [6.375, nan], [0.75, 690]]
    other_rows: TableLiteral = [[2, 6], [9, 0], [5, 13]]
    invariant = {
        "in-rows": request(incomplete, _QUERIES[:3]),
        "in-queries": request(_ROWS, [[nan, 405], [2.25, nan]]),
        "in-both": request(incomplete, [[nan, 405], [5.5, nan]]),
        "nearly-empty-row": request([[1000, 2], [1500, 3], [3000, 5], [nan, 3]], [[1501, 3]]),
        "empty-row": request([[nan, nan], *other_rows], [[3, 7]]),
        # The rank of row 0 brackets the size of a mismatch.
        "mismatch-size": request([nan, *range(9)], [0]),
        # The distance from (1, NaN) to (1, 5) is 0, and the distance back is a mismatch.
        "asymmetric-from-incomplete": request([[1, 5], *other_rows], [[1, nan]]),
        "asymmetric-from-complete": request([[1, nan], *other_rows], [[1, 5]]),
    }
    note = "Leave out the columns that the query lacks. A cell that only the row lacks is a mismatch."
    yield from make_family(operation, note, invariant, "invariant")
    empty = {"beside-a-complete-query": request(_ROWS, [[2.25, 480], [nan, nan]], 1)}
    yield from make_family(f"{operation}-empty-query", "A query with no cell is refused.", empty, "invariant")
    grid = [[nan if (i + j) % 5 == 0 else cell for j, cell in enumerate(row)] for i, row in enumerate(_GRID)]
    boundaries = {
        "relative": find_tie_boundary(lambda x: request([nan, x, 30, 40], [0]), 29, 0),
        "resolution": find_tie_boundary(
            lambda x: request([nan, x, 1e12 + 30, 1e12 + 40], [1e12]), 1e12 + 29, 1e12
        ),
    }
    exact = {f"{name}/{side}": case for name, pair in boundaries.items() for side, case in pair.items()}
    exact["grid"] = request(grid, _GRID_QUERIES, 8)
    note = "A mismatch counts in the distance, and so in the relative term of w, but has no input rounding."
    yield from make_family(f"{operation}-tie", note, exact, ddofs=[0])


def generate_optional_vectors() -> Vectors:
    yield from _generate_distance_vectors()
    yield from _generate_leave_one_out_vectors()
    yield from _generate_radius_vectors()
    yield from _generate_voter_vectors()
    yield from _generate_prediction_vectors()
    for metric in ("manhattan", "chebyshev"):
        yield from _generate_metric_vectors(metric)
    for operation in ("gaps", "gaps-manhattan", "gaps-chebyshev"):
        yield from _generate_missing_cell_vectors(operation)
