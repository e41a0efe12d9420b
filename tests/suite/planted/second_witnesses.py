"""One witness input for each fault. Running this file checks them all.

Level "invariant" is checked in long double, and level "exact" in rationals. A sound base must pass
with the tolerances as they are, and a fault must fail with the tolerances multiplied by `FAULT_SLACK`.
"""

import sys
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
from suite.planted.second_faults import FAULTS, SOUND

FAULT_SLACK = 4


def draw_table(row_count, column_count, seed=0):
    return np.random.default_rng([seed, row_count, column_count]).normal(size=(row_count, column_count))


def replace_cells(table, index, values):
    table = table.copy()
    table[index] = values
    return table


def sort_rows(table):
    return table[np.argsort(table[:, 0])]


def compute_statistics(train):
    shifted = train.astype(np.longdouble) - train[0]
    return shifted.mean(axis=0) + train[0], shifted.std(axis=0)


def compute_exact_statistics(column):
    values = [Fraction(value) for value in column]
    mean = sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / len(values)
    with localcontext(prec=200):
        return float(mean), float((Decimal(variance.numerator) / variance.denominator).sqrt())


# Each check returns whether `implementation`, a (level, reduce, nearest) tuple, passes.


def check_values(implementation, slack, train, points=None):
    points = train[:50].copy() if points is None else points.copy(order="K")
    original = points.copy()
    actual = implementation[1](train)(points)
    mean, sigma = compute_statistics(train)
    expected = (original - mean) / sigma
    error = (len(train) + 4) * 2.0**-52
    mean_error = error * np.abs(train).mean(axis=0) / sigma
    bound = mean_error + np.abs(expected) * (error + mean_error**2)
    return np.array_equal(points, original) and (np.abs(actual - expected) <= slack * bound).all()


def check_neighbours(implementation, slack, train, queries, k):
    sigma = compute_statistics(train)[1]
    rows = train.astype(np.longdouble)
    for query, neighbours in zip(queries, implementation[2](train, queries, k), strict=True):
        differences = np.abs(rows - query) / sigma
        distances = (differences**2).sum(axis=1)
        input_error = 2.0**-51 * (differences * (np.abs(rows) + np.abs(query)) / sigma).sum(axis=1)
        tolerance = slack * (2.0**-30 * distances + np.minimum(2.0**-8 * distances, input_error))
        low, high = distances - tolerance, distances + tolerance
        for row_index in neighbours:
            if low[row_index] > high.min():
                return False
            low[row_index] = high[row_index] = np.inf
    return True


def check_last_query(implementation, slack, train, queries, k):
    last_only = None, None, lambda *_: implementation[2](train, queries, k)[-1:]
    return check_neighbours(last_only, slack, train, queries[-1:], k)


def check_second_call(implementation, slack, first_train, train):
    queries = draw_table(5, train.shape[1])
    implementation[2](first_train, queries, 3)
    return check_neighbours(implementation, slack, train, queries, 3)


def check_refusal(implementation, slack, train, queries):
    try:
        implementation[2](train, queries, 1)
    except ValueError:
        return True
    return False


def check_output_ownership(implementation, slack, train):
    transform = implementation[1](train)
    first = transform(train)
    expected = first.copy()
    transform(train + 1)
    return np.array_equal(first, expected)


def check_exact_values(implementation, slack, train, points):
    mean, sigma = np.array([compute_exact_statistics(column) for column in train.T]).T
    return np.array_equal(implementation[1](train)(points), (points - mean) / sigma)


def check_exact_neighbour(implementation, slack, column, query):
    variance, q = Fraction(compute_exact_statistics(column)[1]) ** 2, Fraction(query)
    intervals = []
    for x in map(Fraction, column):
        distance = (q - x) ** 2 / variance
        input_error = abs(q - x) * (abs(q) + abs(x)) / variance / 2**51
        tolerance = distance / 2**30 + min(distance / 2**8, input_error)
        intervals.append((distance - tolerance, distance + tolerance))
    bound = min(high for _, high in intervals)
    expected = next(i for i, (low, _) in enumerate(intervals) if low <= bound)
    return implementation[2](column[:, None], np.array([[query]]), 1)[0][0] == expected


def build_witnesses():
    """Return a dict from each fault's name to (check, *arguments)."""
    small, narrow, wide, tall = (
        draw_table(40, 2),
        draw_table(3000, 2),
        draw_table(80, 64),
        draw_table(20000, 2),
    )
    queries, near_origin = draw_table(8, 2), 1e-3 * draw_table(8, 2)
    ordered = sort_rows(draw_table(16384, 1))
    bits = (draw_table(300, 64) > np.linspace(0, 1.5, 64)).astype(float)
    cluster = replace_cells(draw_table(9000, 16), np.s_[:500], 1 + 1e-9 * draw_table(500, 16))
    # Row 0 is nearest to the query (20, 1.4) only before the query is clamped to the bounding box.
    corner = np.vstack([[[1, 0], [0.9, 1.4]], np.clip(narrow / 4, -1, 0.5)])
    # The query (0.03, 0.03) is in the grid cell next to row 0, and two cells from the nearer row 1.
    ring = np.vstack([[[0.42, 0.42], [-0.28, 0]], np.sign(tall)])
    # Row 0 is nearest to (50, 0, ...), and row 1 is nearest after saturation.
    outliers = replace_cells(draw_table(10000, 8), np.s_[:2], [[50, 3] + [0] * 6, [12] + [0] * 7])
    return {
        "UncheckedTailBlock": (check_refusal, small, replace_cells(draw_table(4100, 2), -1, np.nan)),
        "UnweightedChunkMeans": (check_values, draw_table(66000, 2)),
        "PooledThreadVariance": (check_values, sort_rows(draw_table(22000, 100))),
        "TableWideConditionCheck": (check_values, narrow * [1e9, 1] + [0, 3e6]),
        "Int64SumOfSquares": (check_values, np.rint(narrow * 2e8)),
        "UnitRangeAssumedBinary": (check_values, np.linspace(0, 1, 9)[:, None]),
        "SparseVarianceOmitsZeros": (check_values, np.eye(40)),
        "SampledConstantCheck": (check_values, replace_cells(np.zeros((5000, 1)), 1, 3)),
        "RankToleranceAcrossColumns": (check_values, small * [1e-9, 1e9]),
        "ConstantToleranceGrowsWithRows": (check_neighbours, tall + 1e12, queries + 1e12, 3),
        "HeadAndTailFitCache": (check_second_call, replace_cells(narrow, (1500, 0), 1e5), narrow),
        "PooledOutputBuffer": (check_output_ownership, draw_table(70000, 2)),
        "InPlaceColumnKernel": (check_values, wide, np.asfortranarray(wide)),
        "FlatChunkColumnPhase": (check_values, draw_table(40, 3), draw_table(90000, 3)),
        "ShortTailTileSkipped": (check_neighbours, tall[:8195], tall[8194:8195], 5),
        "PerTileQuota": (check_neighbours, sort_rows(draw_table(100000, 1)), np.zeros((1, 1)), 200),
        "Float32RadixKeys": (check_neighbours, narrow, queries * 1e5, 500),
        "FiniteHeapSentinel": (check_neighbours, small, queries * 1e6, 3),
        "ExactMatchEarlyExit": (check_neighbours, np.vstack([small + 1e-10, small]), small, 1),
        "UnweightedHammingKernel": (check_neighbours, bits, bits[:8], 5),
        "UnrolledKernelRemainder": (check_neighbours, draw_table(100, 263), draw_table(8, 263), 10),
        "TilePruningByBestDistance": (check_neighbours, ordered, ordered[8190:8191], 20),
        "SortedWindowClamped": (check_neighbours, ordered, ordered[:1], 3),
        "GridStopsAtFirstRing": (check_neighbours, ring, np.array([[0.03, 0.03]]), 1),
        "SaturatingInt8Shortlist": (check_neighbours, outliers, 50 * np.eye(1, 8), 1),
        "FixedFloat32Shortlist": (check_neighbours, cluster, cluster[:4], 3),
        "ErrorBoundRelativeToDistance": (check_neighbours, cluster, cluster[:20], 3),
        "ApproximateLargeTree": (check_neighbours, draw_table(100000, 6), draw_table(20, 6), 200),
        "QueryClampedToRootBox": (check_neighbours, corner, np.array([[20, 1.4]]), 1),
        "TreeCacheKeyedOnMoments": (check_second_call, narrow[::-1], narrow),
        "Uint8DuplicateCounts": (check_neighbours, np.sign(narrow), near_origin, 300),
        "Float32QueryDeduplication": (check_neighbours, small + 1e9, narrow[:256] + 1e9, 1),
        "Uint16QueryPermutation": (check_last_query, small, sort_rows(draw_table(65600, 2)), 1),
        "ThreadRemainderDropped": (check_last_query, tall, narrow[:841], 1),
        "OverlapAssumedSelfJoin": (check_neighbours, small, small[::-1], 1),
        "CollinearColumnsDropped": (check_neighbours, wide[:, [*range(16), 0, 0]], draw_table(8, 18), 5),
        "DoubleRoundedSigma": (check_exact_values, draw_table(1100, 30), draw_table(8, 30)),
        "ReciprocalForLargeBatches": (check_exact_values, small, tall),
        "BoundedTieBuffer": (check_exact_neighbour, np.r_[1 + 1e-12 * np.arange(100, 0, -1), 5], 0.0),
        "PrefilterOmitsInputError": (check_exact_neighbour, 1e9 + np.r_[1 + 2**-23, -1, 5:305], 1e9),
    }


def check_witnesses():
    witnesses, failure_count = build_witnesses(), 0
    assert witnesses.keys() == FAULTS.keys()
    for name, (check, *arguments) in witnesses.items():
        fault = FAULTS[name]
        bases = {base_name: base for base_name, base in SOUND.items() if base[0] == fault[0]}
        problems = [f"{key} fails" for key, base in bases.items() if not check(base, 1, *arguments)]
        if check(fault, FAULT_SLACK, *arguments):
            problems.append("the fault passes")
        failure_count += bool(problems)
        print(f"{name:32} {fault[0]:10} {', '.join(problems) or 'confirmed'}", flush=True)
    print(f"{len(FAULTS) - failure_count} of {len(FAULTS)} witnesses confirmed")
    return failure_count


if __name__ == "__main__":
    sys.exit(1 if check_witnesses() else 0)
