"""For each planted fault, an input on which it fails and the sound base classes pass.

A witness is a function of (reduce, nearest) that returns whether the result is correct. The reference
computations share no code with the base classes.
"""

from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache

import numpy as np
from suite.planted.faults import FAULTS, SOUND


def draw_normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def make_column(*parts):
    return np.hstack(parts).astype(float)[:, None]


def standardise_long_double(train, points):
    train = train.astype(np.longdouble)
    return (points - train.mean(axis=0)) / train.std(axis=0)


def make_values_witness(train, points=None):
    points = train[:5] if points is None else points

    def is_correct(reduce, nearest):
        try:
            return np.allclose(
                reduce(train)(points), standardise_long_double(train, points), rtol=1e-6, atol=1e-6
            )
        except ValueError:
            return False

    return is_correct


def make_search_witness(train, queries, k):
    def is_correct(reduce, nearest):
        sigma = train.astype(np.longdouble).std(axis=0)
        queries_copy = queries.copy()
        for query, indices in zip(queries, nearest(train, queries_copy, k), strict=True):
            d2 = (((train - query) / sigma) ** 2).sum(axis=1)
            if len(set(indices)) < k or not np.allclose(d2[indices], np.sort(d2)[:k], rtol=1e-7, atol=0):
                return False
        return np.array_equal(queries_copy, queries)

    return is_correct


def compute_reference_moments(train):
    moments = []
    for values in train.T.tolist():
        values = [Fraction(value) for value in values]
        mean = sum(values) / len(values)
        variance = sum((value - mean) ** 2 for value in values) / len(values)
        with localcontext(prec=2000):
            moments.append((float(mean), float((Decimal(variance.numerator) / variance.denominator).sqrt())))
    return np.array(moments).T


def find_reference_neighbours(train, query, k):
    sigma, low, high = compute_reference_moments(train)[1], {}, {}
    for i, row in enumerate(train):
        terms = [tuple(map(Fraction, values)) for values in zip(row, query, sigma, strict=True)]
        d2 = sum((q - x) ** 2 / s**2 for x, q, s in terms)
        input_error = sum(abs(q - x) * (abs(q) + abs(x)) / s**2 for x, q, s in terms)
        w = d2 / 2**30 + min(d2 / 2**8, input_error / 2**51)
        low[i], high[i] = d2 - w, d2 + w
    chosen = []
    for _ in range(k):
        limit = min(high.values())
        chosen.append(next(i for i in high if low[i] <= limit))
        del high[chosen[-1]]
    return chosen


def make_exact_values_witness(train, points):
    def is_correct(reduce, nearest):
        mu, sigma = compute_reference_moments(train)
        return np.array_equal(reduce(train)(points), (points - mu) / sigma)

    return is_correct


def make_exact_search_witness(train, query, k):
    expected = cache(lambda: find_reference_neighbours(train, query, k))
    return lambda reduce, nearest: nearest(train, np.array([query], float), k)[0].tolist() == expected()


def is_constant_refused(reduce, nearest):
    try:
        reduce(np.full((3, 1), 0.1))
    except ValueError:
        return True
    return False


def is_output_preserved(reduce, nearest):
    transform = reduce(draw_normal(20, 4))
    first = transform(draw_normal(2000, 4))
    saved = first.copy()
    transform(draw_normal(2000, 4, seed=1))
    return np.array_equal(first, saved)


def is_edit_detected(reduce, nearest):
    train, query = draw_normal(1000, 3), draw_normal(1, 3)
    nearest(train, query, 1)
    train[500] = query
    return make_search_witness(train, query, 1)(reduce, nearest)


def make_gaussian_witness(row_count, column_count, query_count, k):
    return make_search_witness(
        draw_normal(row_count, column_count), draw_normal(query_count, column_count, seed=1), k
    )


WITNESSES = {
    "OnePassVariance": make_values_witness(draw_normal(2000, 2) + 1e7),
    "UnweightedChunkMeans": make_values_witness(draw_normal(5000, 2)),
    "MergeCountOverflow": make_values_witness(make_column(np.arange(100_000))),
    "VarianceFloor": make_values_witness(draw_normal(10, 2) * 1e-15),
    "ConstantByZeroDeviation": is_constant_refused,
    "ConstantFromHead": make_values_witness(make_column(np.zeros(1500), np.ones(500))),
    "ReusedOutput": is_output_preserved,
    "ColumnMajorPoints": make_values_witness(draw_normal(10, 3), np.asfortranarray(draw_normal(4, 3))),
    "SinglePrecisionIndex": make_search_witness(make_column(draw_normal(3000), 1e9), draw_normal(5, 1), 3),
    "UncentredProduct": make_search_witness(draw_normal(200, 2) + 1e8, draw_normal(30, 2) + 1e8, 3),
    "ShortRowNumbers": make_search_witness(make_column(np.arange(70_000)), make_column(69_000.25), 1),
    "VectorTailDropped": make_gaussian_witness(100, 37, 10, 3),
    "PaddingRowsCompete": make_search_witness(draw_normal(600, 5), np.zeros((1, 5)), 3),
    "ThreadRemainder": make_gaussian_witness(30, 2, 1027, 2),
    "UnsquaredPlane": make_gaussian_witness(500, 2, 30, 5),
    "AxisCountedTwice": make_gaussian_witness(3000, 2, 200, 100),
    "LeafBudget": make_gaussian_witness(20_000, 12, 10, 10),
    "LeafOverflow": make_search_witness(make_column(np.zeros(128), np.ones(128)), make_column(0.1), 100),
    "PrunesBeforeFull": make_gaussian_witness(300, 1, 20, 100),
    "HeapLastChild": make_gaussian_witness(500, 3, 20, 20),
    "LaneQueues": make_gaussian_witness(2000, 3, 10, 200),
    "RadixSelectUnsorted": make_gaussian_witness(300, 2, 2, 150),
    "ByteShortlist": make_search_witness(make_column(draw_normal(12_000), 1e4), draw_normal(5, 1), 3),
    "SampledFingerprint": is_edit_detected,
    "QueriesMergedByRounding": make_search_witness(draw_normal(30, 2) * 1e-10, draw_normal(5, 2) * 1e-10, 2),
    "QueriesReducedInPlace": make_gaussian_witness(30, 16, 600, 1),
    "FiniteSentinel": make_search_witness(make_column(0, 1, 2), make_column(1e6), 2),
    "PackedSortKey": make_search_witness(make_column(1.0000001, -1, 5, -5), make_column(0), 1),
    "WarmStartFromNearest": make_gaussian_witness(50, 2, 300, 5),
    "ExtrapolatedEarlyExit": make_search_witness(
        np.array([[1] * 64 + [0] * 448, [0] * 64 + [0.4] * 448, [1] * 512, [-1] * 512], float),
        np.zeros((1, 512)),
        1,
    ),
    "RootOfRoundedVariance": make_exact_values_witness(draw_normal(7, 40), draw_normal(3, 40)),
    "RoundedChunkMeans": make_exact_values_witness(
        make_column(draw_normal(8192) + 1, draw_normal(8192, seed=1) - 1), make_column(0)
    ),
    "ShortAccumulator": make_exact_values_witness(make_column(1e30, -1e30, 1e-20), make_column(0)),
    "ReciprocalKernel": make_exact_values_witness(draw_normal(10, 2), draw_normal(300, 2)),
    "HalfResolution": make_exact_search_witness(
        make_column(2.0**30 + 1 + 3 * 2.0**-22, 2.0**30 - 1), [2.0**30], 1
    ),
    "FixedTieBuffer": make_exact_search_witness(make_column(np.full(5, 0.1), np.full(100, 0.3)), [0.2], 3),
    "FilterIgnoresInputRounding": make_exact_search_witness(
        make_column(2.0**30 + 1 + 2.0**-22, 2.0**30 - np.arange(1, 600)), [2.0**30], 1
    ),
    "ShardWinners": make_exact_search_witness(
        make_column(1 + 14e-10, 1 + 7e-10, np.arange(2, 1100), 1), [0.0], 1
    ),
    "DifferenceOverflows": make_exact_search_witness(
        np.array([[-1e308, 0], [1e308, 1], [0, 1], [-1e308, 1], [1e308, 1], [-1e308, 1]]), [1e308, 0], 4
    ),
    "UnderflowIsACopy": make_exact_search_witness(make_column(1e-200, 0, 1), [0.0], 1),
}


def main():
    assert len(FAULTS) == 40 and WITNESSES.keys() == FAULTS.keys()
    errors = []
    for name, (level, *faulty) in FAULTS.items():
        if WITNESSES[name](*faulty):
            errors.append(f"{name} passes its witness")
        for base, (base_level, *functions) in SOUND.items():
            if base_level in (level, "exact") and not WITNESSES[name](*functions):
                errors.append(f"{base} fails the witness for {name}")
    if errors:
        raise SystemExit("\n".join(errors))
    print(f"{len(FAULTS)} faults witnessed")


if __name__ == "__main__":
    main()
