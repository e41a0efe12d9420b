"""The test vectors of `nearest`."""

from itertools import permutations
from math import ldexp

from .boundaries import BOUNDARY_QUERY, MAX_FLOAT, MIN_SUBNORMAL, TIMESTAMP, find_tie_boundary
from .families import Vectors, make_family, make_search


def _generate_untied_vectors() -> Vectors:
    untied = {
        "kg-mm": make_search([[1, 100], [2, 130]], [[1.4, 128]]),
        "g-mm": make_search([[1000, 100], [2000, 130]], [[1400, 128]]),
        "alone": make_search([[0, 0], [2, 2]], [[0, 3]], 1),
        "beside-a-far-query": make_search([[0, 0], [2, 2]], [[0, 3], [0, 100]], 1),
        "both-rows": make_search([0, 10], [1]),
        "euclidean": make_search([[0, 5], [5, 0], [3, 3], [4, 4]], [[0.25, 0]]),
    }
    note = "Raw distances, the wrong metric, or queries that leak into sigma."
    yield from make_family("nearest", note, untied, "invariant")
    extreme = {
        "outlier": make_search([0, 3, 1e10], [2], 1),
        "large": make_search([1e160, 3e160], [2.5e160], 1),
        "small": make_search([1e-170, 3e-170], [2.5e-170], 1),
        "difference-overflows": make_search([-MAX_FLOAT, -1e308, 0], [MAX_FLOAT]),
        "square-underflows": make_search([3e-200, 2e-200, 1e-200, 1], [0]),
        "subnormal": make_search([9 * MIN_SUBNORMAL, 5 * MIN_SUBNORMAL, 0], [MIN_SUBNORMAL]),
    }
    note = "Distances from dot products, rounded z-scores, or squares that leave the float range."
    yield from make_family("nearest-range", note, extreme, ddofs=[0])
    refused = {f"k{k}": make_search([1, 2, 4], [3], k) for k in (0, 4)}
    yield from make_family("nearest-count", "k lies between 1 and the row count.", refused, ddofs=[0])


def _generate_tie_vectors() -> Vectors:
    decimal = {}
    for unit in (1, 10, 1000, 0.001, 2.54, 0.45359237):
        decimal[f"integers-times-{unit}"] = make_search([x * unit for x in (2, 4, 6, 10)], [5 * unit])
        tenths = [x * unit for x in (5.3, 5.1, 4.9, 5.5)]
        decimal[f"tenths-times-{unit}"] = make_search(tenths, [5 * unit, 5.2 * unit])
        grid = [[0.4 * unit, 0.1], [0.1 * unit, 0.4], [0.3 * unit, 0.3], [0.2 * unit, 0.2]]
        decimal[f"grid-times-{unit}"] = make_search(grid, [[0.7 * unit, 0.7], [0.25 * unit, 0.25]])
    decimal["large-offset"] = make_search([1e9 + 0.3, 1e9 + 0.1, 1e9 + 0.5], [1e9 + 0.2, 1e9 + 0.4])
    decimal["duplicates"] = make_search([7, 1, 7, 1, 7], [7, 1, 4])
    decimal["far-query"] = make_search([1, 2, 3], [1e12, 1e300])
    note = "Rounding decides a tie that goes to the lowest row number."
    yield from make_family("tie", note, decimal, ddofs=[0])

    # The interval of each value overlaps the next one's, but the first does not overlap the last.
    chained_values = [1 + ldexp(3 * i, -32) for i in range(4)]
    orders = [*permutations(range(3)), (3, 2, 1, 0), (2, 3, 0, 1), (3, 1, 2, 0)]
    chains = {
        "-".join(map(str, order)): make_search([*(chained_values[i] for i in order), 9], [0])
        for order in orders
    }
    note = "Treating ties as transitive, or sorting with a tolerance."
    yield from make_family("chain", note, chains, ddofs=[0])

    note = "A wrong term in w, or floats deciding a comparison that needs exact arithmetic."
    boundaries = {
        "relative": find_tie_boundary(lambda x: make_search([x, -1, 9], [0]), 1, 2),
        "tiny": find_tie_boundary(lambda x: make_search([x, -1e-200, 9e-200], [0]), 1e-200, 2e-200),
        "resolution": find_tie_boundary(lambda x: make_search([x, 1e12 - 1, 0], [1e12]), 1e12 + 1, 1e12 + 2),
        "mixed": find_tie_boundary(
            lambda x: make_search([[x, 1e7], [1, 1e7], [30, 1e7 + 9]], [[0, 1e7 + 2]]), 1, 2
        ),
        "query": find_tie_boundary(lambda q: make_search([[0, 1], [3, 0], [-9, 5]], [[q, 0.1]]), 0, 3),
    }
    boundaries["touching"] = {
        name: make_search([query + 1025, query - 1023, 0], [query])
        for name, query in (("inside", BOUNDARY_QUERY), ("outside", BOUNDARY_QUERY - 1))
    }
    # The timestamps' input rounding exceeds the cap, so the cap alone sets the boundary in the second column.
    timestamp_rows = [[TIMESTAMP - 3, 0], [TIMESTAMP + 40, 9]]
    boundaries["cap"] = find_tie_boundary(
        lambda x: make_search([[TIMESTAMP + 3, x], *timestamp_rows], [[TIMESTAMP, 0]]), 0, 9
    )
    for name, pair in boundaries.items():
        yield from make_family(f"edge-{name}", note, pair, ddofs=[0])


def _generate_cap_vectors() -> Vectors:
    requests = {"copy": make_search([TIMESTAMP + 1, TIMESTAMP, TIMESTAMP - 1, TIMESTAMP + 900], [TIMESTAMP])}
    # The input rounding of these values is 1.5/step of d², so the cap applies to steps below 387.
    for step in (2, 200, 300, 380, 400, 800):
        for excess in (0.5, 1, 1.25, 1.5, 1.75):
            train = [TIMESTAMP + step + excess, TIMESTAMP - step]
            requests[f"step-{step}-plus-{excess}"] = make_search(train, [TIMESTAMP])
    note = "The inputs' rounding counts in w up to d^2/256, and no further."
    yield from make_family("cap", note, requests, ddofs=[0])


def generate_nearest_vectors() -> Vectors:
    for generate_families in (_generate_untied_vectors, _generate_tie_vectors, _generate_cap_vectors):
        yield from generate_families()
