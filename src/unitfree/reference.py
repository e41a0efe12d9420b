"""The definitions of unitfree, in exact rationals.

This module is the specification, to be read and ported: it is slow, uses only the standard library, and
expects finite floats. `Fraction(x)` is the exact value of a float, and `float(fraction)` rounds to the
nearest float64, ties to even, raising `OverflowError` if that is infinite.

In a search a cell may also be missing (None or NaN), or a category. A *surrogate* is a distance raised
to its metric's power: d² for the Euclidean metric, and d itself for the others.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from math import frexp, isinf, isqrt, sqrt
from typing import Any, NamedTuple

Row = Sequence[float]
Cells = Sequence[Any]

FLOAT64_RESOLUTION = 2.0**-51
FLOAT32_RESOLUTION = 2.0**-22
POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": 1}
# The two parts of the tie tolerance w, relative to d². They are halved where the surrogate is d, so that
# they are the same fraction of the distance.
RELATIVE_TOLERANCE = Fraction(1, 2**30)
INPUT_ERROR_CAP = Fraction(1, 2**8)


class Interval(NamedTuple):
    """The tie interval of a row: from `low` = d² − w to `high` = d² + w.

    Examples
    --------
    >>> low, high = interval([0.0], [3.0], sigma=[1.0], resolution=[0.0])
    >>> (low + high) / 2, (high - low) / 2 == 9 * RELATIVE_TOLERANCE
    (Fraction(9, 1), True)
    """

    low: Fraction
    high: Fraction


# Standardising.


def rounded_root(square: Fraction) -> float:
    """Return a correctly rounded square root.

    Parameters
    ----------
    square : Fraction
        At least 0.

    Returns
    -------
    float
        The float64 nearest to √square, ties to even.
    """
    # Every float, and every midpoint between two floats, is a multiple of 2**-1075. A root that
    # lies strictly between two such multiples therefore rounds as their centre does.
    scaled = square * 4**1075
    floor_root = isqrt(int(scaled))
    root = floor_root if floor_root * floor_root == scaled else floor_root + Fraction(1, 2)
    return float(Fraction(root, 2**1075))


def _pair_with_weights(column: Row, weights: Row | None) -> list[tuple[Fraction, Fraction]]:
    """Return (value, weight) for each row of `column` whose weight is not 0. The default weight is 1."""
    pairs = zip(column, [1] * len(column) if weights is None else weights, strict=True)
    return [(Fraction(value), Fraction(weight)) for value, weight in pairs if weight]


def mean(column: Row, weights: Row | None = None) -> float:
    """Return the mean μ of a column.

    Parameters
    ----------
    column, weights : sequence of float
        The values x, and optionally a weight w for each.

    Returns
    -------
    float
        Σwx/Σw, rounded once.
    """
    pairs = _pair_with_weights(column, weights)
    return float(sum(weight * value for value, weight in pairs) / sum(weight for _, weight in pairs))


def standard_deviation(column: Row, ddof: int = 0, weights: Row | None = None) -> float:
    """Return the standard deviation σ of a column, about its exact mean.

    Parameters
    ----------
    column, weights : sequence of float
        The values x, and optionally a weight w for each.
    ddof : int
        Delta degrees of freedom, below Σw.

    Returns
    -------
    float
        √(Σw(x − μ)²/(Σw − ddof)), rounded once. A column whose σ rounds to 0 cannot be standardised.

    Raises
    ------
    OverflowError
        If σ rounds to infinity.
    """
    pairs = _pair_with_weights(column, weights)
    weight_sum = sum((weight for _, weight in pairs), Fraction())
    mu = sum(weight * value for value, weight in pairs) / weight_sum
    return rounded_root(sum(weight * (value - mu) ** 2 for value, weight in pairs) / (weight_sum - ddof))


def is_constant(column: Row, resolution: float = FLOAT64_RESOLUTION, weights: Row | None = None) -> bool:
    """Return whether a column's values differ by no more than their rounding.

    Parameters
    ----------
    column, weights : sequence of float
        The values, and optionally their weights. A row of weight 0 is absent.
    resolution : float
        The ε of the column's dtype.

    Returns
    -------
    bool
        Whether max − min ≤ ε·(|max| + |min|).
    """
    values = [value for value, _ in _pair_with_weights(column, weights)]
    low, high = min(values), max(values)
    return high - low <= Fraction(resolution) * (abs(high) + abs(low))


def transform(value: float, mu: float, sigma: float) -> float:
    """Standardise one value.

    Parameters
    ----------
    value, mu, sigma : float
        The value, and its column's μ and σ.

    Returns
    -------
    float
        IEEE `(value - mu) / sigma`, except that the subtraction cannot overflow.

    Raises
    ------
    OverflowError
        If the quotient overflows.
    """
    if isinf((value - mu) / sigma):
        return float(_round_without_overflow(Fraction(value) - Fraction(mu)) / Fraction(sigma))
    return (value - mu) / sigma


def inverse_transform(reduced: float, mu: float, sigma: float) -> float:
    """Map one standardised value back to its column's unit.

    Parameters
    ----------
    reduced, mu, sigma : float
        The standardised value, and its column's μ and σ.

    Returns
    -------
    float
        IEEE `reduced * sigma + mu`, except that the product cannot overflow.

    Raises
    ------
    OverflowError
        If the sum overflows.
    """
    if isinf(reduced * sigma + mu):
        return float(_round_without_overflow(Fraction(reduced) * Fraction(sigma)) + Fraction(mu))
    return reduced * sigma + mu


def _round_without_overflow(value: Fraction) -> Fraction:
    """Round `value`, which is far from underflow, as float64 would if its largest exponent were 1 higher."""
    return 2 * Fraction(float(value / 2))


def divisor(sigma: float, importance: float) -> float:
    """Return the number that replaces a column's σ in a distance.

    Parameters
    ----------
    sigma, importance : float
        Both are above 0. σ is 1 for a category, and a column of importance 0 is removed instead.

    Returns
    -------
    float
        σ/importance, rounded once.
    """
    return float(Fraction(sigma) / Fraction(importance))


def compute_mismatch_divisor(
    column: Row, importance: float, standardised: bool, resolution: float = FLOAT64_RESOLUTION
) -> float:
    """Return the divisor of the mismatch that a missing training cell causes in a numeric column.

    Parameters
    ----------
    column : sequence of float
        The training values that are present.
    importance, resolution : float
        The column's importance and ε.
    standardised : bool
        Whether the column is divided by its σ.

    Returns
    -------
    float
        The divisor that makes a mismatch one training σ, or one unit if the column has no σ.
    """
    if standardised or not column or is_constant(column, resolution):
        return divisor(1.0, importance)
    return divisor(divisor(1.0, importance), standard_deviation(column) or 1.0)  # σ can round to 0


def compute_rank(value: float, column: Row) -> Fraction:
    """What takes the place of `value` in a ranked column, whose training values are `column`."""
    return Fraction(sum(1 if other < value else -1 for other in column if other != value), 2)


# Distances.


def _is_present(cell: Any) -> bool:
    return cell is not None and cell == cell


def _combine_terms(terms: Iterable[Fraction], metric: str) -> Fraction:
    return max(terms, default=Fraction()) if metric == "chebyshev" else sum(terms, Fraction())


def _compute_difference_and_magnitude(q: float, x: float, sigma: float) -> tuple[Fraction, Fraction]:
    """Return |q − x|/σ, and (|q| + |x|)/σ, to which the rounding error of the two values is proportional."""
    a, b, s = Fraction(q), Fraction(x), Fraction(sigma)
    return abs(a - b) / s, (abs(a) + abs(b)) / s


def _bound_input_error(difference: Fraction, magnitude: Fraction, resolution: float, metric: str) -> Fraction:
    """Return a bound on the error that two roundings of each value cause in one column's term."""
    rounding = Fraction(resolution) * magnitude
    return difference * rounding if POWERS[metric] == 2 else min(difference, rounding / 2)


def surrogate(
    a: Cells,
    b: Cells,
    sigma: Row,
    metric: str = "euclidean",
    categorical: Collection[int] = (),
    mismatch_divisors: Row | None = None,
) -> Fraction:
    """Return the surrogate distance from a query to a training row.

    A column that the query lacks is left out. A cell that only the training row lacks is a mismatch, as two
    different categories are. With missing cells the distance is therefore not symmetric.

    Parameters
    ----------
    a, b : sequence
        The query and the training row.
    sigma : sequence of float
        Each column's `divisor`.
    metric : {"euclidean", "manhattan", "chebyshev"}
    categorical : collection of int
        The indices of the categorical columns.
    mismatch_divisors : sequence of float, optional
        Each numeric column's `compute_mismatch_divisor`. The default, 1, suits standardised columns.

    Returns
    -------
    Fraction
        The exact distance, raised to `POWERS[metric]`.
    """
    power, terms = POWERS[metric], []
    for j, (q, x, column_sigma) in enumerate(zip(a, b, sigma, strict=True)):
        if not _is_present(q) or q == x:
            continue
        if j in categorical or not _is_present(x):  # as if one-hot: a difference of 1 in each of two columns
            numeric_divisor = 1.0 if mismatch_divisors is None else mismatch_divisors[j]
            terms += [1 / Fraction(column_sigma if j in categorical else numeric_divisor) ** power] * 2
        else:
            terms.append(_compute_difference_and_magnitude(q, x, column_sigma)[0] ** power)
    return _combine_terms(terms, metric)


def squared_distance(a: Row, b: Row, sigma: Row) -> Fraction:
    """Return the squared Euclidean distance between two complete numeric rows.

    Parameters
    ----------
    a, b, sigma : sequence of float
        The two rows, and each column's σ.

    Returns
    -------
    Fraction
        Σ((a − b)/σ)², exactly.
    """
    return surrogate(a, b, sigma)


def distance(
    a: Cells,
    b: Cells,
    sigma: Row,
    metric: str = "euclidean",
    categorical: Collection[int] = (),
    mismatch_divisors: Row | None = None,
) -> float:
    """Return the distance from a query to a training row.

    Parameters
    ----------
    a, b, sigma, metric, categorical, mismatch_divisors
        As in `surrogate`.

    Returns
    -------
    float
        The exact distance, rounded once.
    """
    value = surrogate(a, b, sigma, metric, categorical, mismatch_divisors)
    return rounded_root(value) if POWERS[metric] == 2 else float(value)


def interval(
    query: Cells,
    row: Cells,
    sigma: Row,
    resolution: Row,
    metric: str = "euclidean",
    categorical: Collection[int] = (),
    mismatch_divisors: Row | None = None,
) -> Interval:
    """Return the tie interval of one training row.

    Parameters
    ----------
    query, row, sigma, metric, categorical, mismatch_divisors
        As in `surrogate`.
    resolution : sequence of float
        Each column's ε.

    Returns
    -------
    Interval
        The surrogate ∓ the tie tolerance w.
    """
    input_errors = [
        _bound_input_error(*_compute_difference_and_magnitude(q, x, column_sigma), epsilon, metric)
        for j, (q, x, column_sigma, epsilon) in enumerate(zip(query, row, sigma, resolution, strict=True))
        if j not in categorical and _is_present(q) and _is_present(x)
    ]
    centre = surrogate(query, row, sigma, metric, categorical, mismatch_divisors)
    base = centre * POWERS[metric] / 2
    tolerance = RELATIVE_TOLERANCE * base + min(INPUT_ERROR_CAP * base, _combine_terms(input_errors, metric))
    return Interval(centre - tolerance, centre + tolerance)


def intervals(
    train: Iterable[Cells],
    query: Cells,
    sigma: Row,
    resolution: Row | None = None,
    metric: str = "euclidean",
    categorical: Collection[int] = (),
    mismatch_divisors: Row | None = None,
) -> dict[int, Interval]:
    """Return the tie interval of every training row.

    Parameters
    ----------
    train : iterable of sequence
        The training rows.
    query, sigma, resolution, metric, categorical, mismatch_divisors
        As in `interval`. `resolution` defaults to that of float64.

    Returns
    -------
    dict of int to Interval
        The intervals by row index. Delete an entry to exclude its row.
    """
    resolution = [FLOAT64_RESOLUTION] * len(sigma) if resolution is None else resolution
    return {
        row_index: interval(query, row, sigma, resolution, metric, categorical, mismatch_divisors)
        for row_index, row in enumerate(train)
    }


# The Mahalanobis distance.


def compute_correlation(a: Row, b: Row) -> float:
    """Return the correctly rounded correlation of two columns.

    Parameters
    ----------
    a, b : sequence of float
        Neither is constant.

    Returns
    -------
    float
        The float64 nearest to Σ(a − ā)(b − b̄)/√(Σ(a − ā)²·Σ(b − b̄)²), about the exact means.
    """

    def sum_centred_products(left: Row, right: Row) -> Fraction:
        x, y = [*map(Fraction, left)], [*map(Fraction, right)]
        return _sum_products(x, y) - sum(x, Fraction()) * sum(y, Fraction()) / len(x)

    covariance = sum_centred_products(a, b)
    magnitude = rounded_root(covariance**2 / (sum_centred_products(a, a) * sum_centred_products(b, b)))
    return -magnitude if covariance < 0 else magnitude


def compute_whitening(train: Sequence[Row]) -> list[list[float]]:
    """Return W, for which WᵀW is the inverse of the correlation matrix R, up to rounding.

    This sequence of float operations defines W: symmetric elimination on the rows of [R | I].

    Parameters
    ----------
    train : sequence of sequence of float
        The training rows, whose columns are linearly independent.

    Returns
    -------
    list of list of float
        The rows of W, which is lower triangular.
    """
    columns = list(zip(*train, strict=True))
    size = len(columns)
    rows = [
        [compute_correlation(a, b) for b in columns] + [float(i == j) for j in range(size)]
        for i, a in enumerate(columns)
    ]
    for j in range(size):
        root = sqrt(rows[j][j])
        pivot_row = rows[j] = [value / root for value in rows[j]]
        for i in range(j + 1, size):
            rows[i] = [value - pivot_row[i] * other for value, other in zip(rows[i], pivot_row, strict=True)]
    return [row[size:] for row in rows]


def _sum_products(a: Iterable[float | Fraction], b: Iterable[Fraction]) -> Fraction:
    return sum((Fraction(x) * y for x, y in zip(a, b, strict=True)), Fraction())


def compute_mahalanobis_interval(
    query: Row, row: Row, sigma: Row, resolution: Row, whitening: Sequence[Row]
) -> Interval:
    """Return the tie interval of one training row. The functions below then treat it as a Euclidean one.

    Parameters
    ----------
    query, row, sigma, resolution : sequence of float
        As in `interval`, with no missing cell.
    whitening : sequence of sequence of float
        W, from `compute_whitening`.

    Returns
    -------
    Interval
        d² ∓ w, where d² = ‖W·s‖² and s = (`query` − `row`)/`sigma`.
    """
    columns = [[*map(Fraction, values)] for values in zip(query, row, sigma, resolution, strict=True)]
    differences = [(q - x) / column_sigma for q, x, column_sigma, _ in columns]
    roundings = [epsilon * (abs(q) + abs(x)) / column_sigma for q, x, column_sigma, epsilon in columns]
    whitened = [_sum_products(coefficients, differences) for coefficients in whitening]
    gradient = [_sum_products(coefficients, whitened) for coefficients in zip(*whitening, strict=True)]
    centre, input_error = _sum_products(whitened, whitened), _sum_products(map(abs, gradient), roundings)
    tolerance = RELATIVE_TOLERANCE * centre + min(INPUT_ERROR_CAP * centre, input_error)
    return Interval(centre - tolerance, centre + tolerance)


# The neighbour rule.


def ranking(rows: dict[int, Interval]) -> Iterator[int]:
    """Order the rows: the next neighbour is the lowest-numbered remaining row that could be the nearest.

    Parameters
    ----------
    rows : dict of int to Interval
        The result of `intervals`.

    Yields
    ------
    int
        Each row index once.
    """
    remaining = dict(rows)
    while remaining:
        min_high = min(row.high for row in remaining.values())
        chosen = min(row_index for row_index, row in remaining.items() if row.low <= min_high)
        del remaining[chosen]
        yield chosen


def nearest(rows: dict[int, Interval], k: int) -> list[int]:
    """Return the k nearest rows.

    Parameters
    ----------
    rows : dict of int to Interval
    k : int

    Returns
    -------
    list of int
        The first `k` row indices of the `ranking`.
    """
    return list(islice(ranking(rows), k))


def within(rows: dict[int, Interval], radius: float, metric: str = "euclidean") -> list[int]:
    """Return every row that could be within a radius.

    Parameters
    ----------
    rows : dict of int to Interval
    radius : float
        A distance, not a surrogate.
    metric : str
        The metric of `rows`.

    Returns
    -------
    list of int
        The row indices, in the order of the `ranking`.
    """
    surrogate_radius = Fraction(radius) ** POWERS[metric]
    return [row_index for row_index in ranking(rows) if rows[row_index].low <= surrogate_radius]


def is_eligible(q: Any, x: Any, condition: str | float, resolution: float = FLOAT64_RESOLUTION) -> bool:
    """Return whether a training row satisfies one constraint. Remove the other rows from `intervals`.

    Parameters
    ----------
    q, x : cell
        The query's and the row's cell in the constrained column.
    condition : {"equal", "different", "less"} or float
        A number is a caliper. It allows for rounding by at most 2⁻⁹ of itself, in these float operations.
    resolution : float
        The coarser ε of the two cells.

    Returns
    -------
    bool
        False if either cell is missing.
    """
    if not (_is_present(q) and _is_present(x)):
        return False
    if isinstance(condition, str):
        return bool(x < q if condition == "less" else (x == q) == (condition == "equal"))
    width = condition + min(1.5 * resolution * (abs(q) + condition), 2.0**-9 * condition)
    return bool(q - width <= x <= q + width)


# Votes.

WEIGHT_TOLERANCE = Fraction(1, 2**40)  # sums of row weights that are this close count as equal


def voters(rows: dict[int, Interval], k: int) -> list[int]:
    """Return every row that could be among the k nearest.

    Parameters
    ----------
    rows : dict of int to Interval
    k : int
        From 1 to `len(rows)`.

    Returns
    -------
    list of int
        At least `k` row indices, in the order of `rows`.
    """
    kth_high = sorted(row.high for row in rows.values())[k - 1]
    return [row_index for row_index, row in rows.items() if row.low <= kth_high]


def elect(
    rows: dict[int, Interval],
    labels: Sequence[Any],
    k: int,
    weighted: bool = False,
    metric: str = "euclidean",
    sizes: Mapping[Any, int] | None = None,
    row_weights: Row | None = None,
) -> Any:
    """Return the class that the `voters` predict.

    Parameters
    ----------
    rows, k
        As in `voters`.
    labels : sequence
        The class of each training row.
    weighted : bool
        Whether a vote has the weight 1/distance.
    metric : str
        The metric of `rows`.
    sizes : mapping, optional
        Each class's number of training rows, without an excluded one. By default, `rows` are counted.
    row_weights : sequence of float, optional
        A factor on each training row's vote. Leave the rows of weight 0 out of `rows`.

    Returns
    -------
    label
        The class that could have the most votes; then has nearer voters; then more rows; then sorts first.
    """
    classes: dict[Any, list[Interval]] = {}
    factors: dict[Any, list[Fraction]] = {}
    for row_index in voters(rows, k):
        classes.setdefault(labels[row_index], []).append(rows[row_index])
        factors.setdefault(labels[row_index], []).append(
            Fraction(row_weights[row_index] if row_weights else 1)
        )
    has_exact_match = any(row.low <= 0 for members in classes.values() for row in members)

    def compute_weight(endpoint: Fraction) -> Fraction:
        if not weighted or has_exact_match:  # exact copies of the query take all the weight
            return Fraction(not weighted or endpoint <= 0)
        if POWERS[metric] == 1:
            return 1 / endpoint
        return Fraction(2**2400, isqrt(int(endpoint * 4**2400)))  # 1/√endpoint, to hundreds of bits

    def sum_votes(label: Any, endpoint: int) -> Fraction:
        pairs = zip(classes[label], factors[label], strict=True)
        return sum((factor * compute_weight(row[endpoint]) for row, factor in pairs), Fraction())

    tolerance = WEIGHT_TOLERANCE if row_weights and (has_exact_match or not weighted) else 0
    threshold = max(sum_votes(c, 1) for c in classes) * (1 - tolerance)
    leaders = [c for c in classes if sum_votes(c, 0) * (1 + tolerance) >= threshold]
    for rank in range(len(rows)):
        if present := [c for c in leaders if rank < len(classes[c])]:
            min_high = min(sorted(row.high for row in classes[c])[rank] for c in present)
            leaders = [c for c in present if sorted(row.low for row in classes[c])[rank] <= min_high]
    counts = Counter(labels[row_index] for row_index in rows) if sizes is None else sizes
    return min(leaders, key=lambda label: (-counts[label], label))


def impute(
    rows: dict[int, Interval],
    column: Cells,
    k: int,
    categorical: bool = False,
    metric: str = "euclidean",
    ordinal: bool = False,
) -> Any:
    """Return the value of a missing cell, under uniform weights, from the donors: rows that have its column.

    Parameters
    ----------
    rows, k, metric
        As in `elect`. With fewer than `k` donors, all of them vote.
    column : sequence
        The cell's column in the training rows.
    categorical : bool
        Whether the column holds categories or booleans.
    ordinal : bool
        Whether the column holds the positions of ordered levels.

    Returns
    -------
    float or label
        The voters' elected value if `categorical`, their lower median if `ordinal`, and otherwise their mean.
    """
    donors = {row_index: rows[row_index] for row_index, cell in enumerate(column) if _is_present(cell)}
    k = min(k, len(donors))
    if categorical:
        return elect(donors, column, k, False, metric)
    values = [column[row_index] for row_index in voters(donors, k)]
    return sorted(values)[(len(values) - 1) // 2] if ordinal else mean(values)


# Matching. With replacement, a focal row's weight is divided equally among its `voters`.


def match_without_replacement(
    pairs: Mapping[tuple[int, int], Interval], rows: Sequence[Cells], k: int = 1
) -> dict[tuple[int, int], Fraction]:
    """Take the closest remaining pair until none is left, and let equal rows share their weights.

    Parameters
    ----------
    pairs : dict of (int, int) to Interval
        Each focal row with each row of the other group that is eligible for it.
    rows : sequence of rows
        The matching columns of all rows. Tied pairs go by the focal row's cells and then by the other row's,
        in lexicographic order with missing cells last.
    k : int
        How many matches a focal row takes.

    Returns
    -------
    dict of (int, int) to Fraction
        The weight of each matched pair. A focal row's weights sum to 1, or to less if the focal rows that
        equal it have taken fewer than one match each.
    """
    keys = [tuple((False, cell) if _is_present(cell) else (True, 0) for cell in row) for row in rows]
    remaining, taken = dict(pairs), list[tuple[int, int]]()
    while remaining:
        smallest_high = min(pair.high for pair in remaining.values())
        tied = [pair for pair in remaining if remaining[pair].low <= smallest_high]
        focal, match = min(tied, key=lambda pair: (keys[pair[0]], keys[pair[1]]))
        taken.append((focal, match))
        is_full = sum(i == focal for i, _ in taken) == k
        remaining = {
            (i, j): remaining[i, j] for i, j in remaining if j != match and not (is_full and i == focal)
        }
    focal_sizes = Counter(keys[i] for i in {i for i, _ in pairs})
    match_sizes = Counter(keys[j] for j in {j for _, j in pairs})
    counts, totals = Counter((keys[i], keys[j]) for i, j in taken), Counter(keys[i] for i, _ in taken)
    return {
        (i, j): Fraction(count, max(totals[keys[i]], focal_sizes[keys[i]]) * match_sizes[keys[j]])
        for i, j in pairs
        if (count := counts[keys[i], keys[j]])
    }


# The certificate: whether a result is invariant under a positive factor on each column, and a new fit. The
# values are rounded twice: once from their exact values into this unit, and once into the other unit.

PERTURBATION_FACTOR = Fraction(101, 100)
MAX_SCALE_PERTURBATION = Fraction(1, 2**8)  # with a larger `drift` in any column, nothing is certified
MARGIN_FACTOR = 1 + Fraction(1, 2**7)  # at least 1 + RELATIVE_TOLERANCE + INPUT_ERROR_CAP


class Change(NamedTuple):
    """Bounds on the effect of a unit conversion on one column. The defaults suit an unscaled column.

    Examples
    --------
    >>> change = Change(Fraction(FLOAT64_RESOLUTION) / 2, drift([1.0, 2.0]))
    >>> change.drift <= MAX_SCALE_PERTURBATION
    True
    """

    rounding: Fraction = Fraction()  # on the relative change in a value: ε/2 of the coarser dtype
    drift: Fraction = Fraction()  # the scale perturbation δ
    alike: bool = True  # the training rows and the query have one dtype, so equal values stay equal


def drift(
    column: Row,
    resolution: float = FLOAT64_RESOLUTION,
    metric: str = "euclidean",
    importance: float = 1.0,
) -> Fraction:
    """Return the scale perturbation δ of a standardised column.

    Parameters
    ----------
    column : sequence of float
        The training values that are present.
    resolution, importance : float
        The column's ε and importance.
    metric : str

    Returns
    -------
    Fraction
        A bound on the relative change that a unit conversion and a new fit cause in 1/σ to the metric's
        power. It holds if it is at most `MAX_SCALE_PERTURBATION`.
    """
    values = [Fraction(value) for value in column]
    squares = sum((value**2 for value in values), Fraction())
    condition = rounded_root(squares / (squares - sum(values, Fraction()) ** 2 / len(values)))
    fit_errors = Fraction(2 if importance == 1 else 4, 2**53)  # each fit rounds σ, and then σ/importance
    sigma_error = Fraction(resolution) / 2 * Fraction(condition) + fit_errors
    return PERTURBATION_FACTOR * POWERS[metric] * sigma_error


def _compute_binade(value: float) -> Fraction:
    """Return the largest power of two that is at most |`value`|, or 0 for 0."""
    return Fraction(2) ** (frexp(value)[1] - 1) if value else Fraction()


def _bound_term_perturbation(
    q: float, x: float, sigma: float, resolution: float, change: Change, metric: str
) -> tuple[Fraction, Fraction]:
    """Return bounds on how far `change` moves one column's term, and the term's input error."""
    difference, magnitude = _compute_difference_and_magnitude(q, x, sigma)
    # The rounding into this unit is relative to a value's binade, and the other one to the value itself.
    binades = (_compute_binade(q) + _compute_binade(x)) / Fraction(sigma)
    shift = Fraction() if q == x and change.alike else change.rounding * (magnitude + binades) / 2
    rounding, delta = Fraction(resolution) * magnitude, change.drift
    if POWERS[metric] == 2:
        term_change, error_change = shift * (2 * difference + shift), 3 * shift * rounding
    else:  # well above `rounding`, the input error does not depend on `difference`
        term_change = shift
        error_change = shift if difference <= rounding + shift else shift * Fraction(resolution)
    return (
        (1 + delta) * term_change + delta * difference ** POWERS[metric],
        (1 + delta) * error_change + delta * _bound_input_error(difference, magnitude, resolution, metric),
    )


def margin(
    query: Cells,
    row: Cells,
    sigma: Row,
    resolution: Row,
    changes: Sequence[Change],
    metric: str = "euclidean",
) -> Fraction:
    """Return the stability margin of one training row. A mismatch adds nothing, since it has no unit.

    Parameters
    ----------
    query, row, sigma, resolution, metric
        As in `interval`.
    changes : sequence of Change
        One for each column.

    Returns
    -------
    Fraction
        A bound on how far a unit conversion moves either endpoint of the row's interval.
    """
    perturbations = [
        _bound_term_perturbation(q, x, column_sigma, epsilon, change, metric)
        for q, x, column_sigma, epsilon, change in zip(query, row, sigma, resolution, changes, strict=True)
        if change != Change() and _is_present(q) and _is_present(x)
    ]
    totals = (_combine_terms(parts, metric) for parts in zip(*perturbations, strict=True))
    return MARGIN_FACTOR * sum(totals, Fraction())


def is_stable(rows: dict[int, Interval], margins: Mapping[int, Fraction], k: int) -> bool:
    """Return whether the list of the k nearest rows is certified.

    Parameters
    ----------
    rows, k
        As in `voters`.
    margins : mapping of int to Fraction
        Each row's `margin`.

    Returns
    -------
    bool
        True only if the first `k` choices are the same wherever each endpoint lies within its margin.
    """
    remaining = dict(rows)
    for _ in range(k):
        threshold = min(row.high + margins[i] for i, row in remaining.items())
        chosen = min(i for i, row in remaining.items() if row.low - margins[i] <= threshold)
        low = remaining.pop(chosen).low + margins[chosen]
        if any(row.high - margins[i] < low for i, row in remaining.items()):
            return False
    return True


def _sort_endpoints(
    rows: Mapping[int, Interval], margins: Mapping[int, Fraction], endpoint: int, sign: int
) -> list[Fraction]:
    """Return the lower (`endpoint` 0) or upper (1) endpoints plus `sign` times their margins, ascending."""
    return sorted(row[endpoint] + sign * margins[i] for i, row in rows.items())


def are_voters_stable(rows: dict[int, Interval], margins: Mapping[int, Fraction], k: int) -> bool:
    """Return whether the `voters` are certified, and with them their mean under uniform weights.

    Parameters
    ----------
    rows, margins, k
        As in `is_stable`.

    Returns
    -------
    bool
        True only if the same rows vote wherever each endpoint lies within its margin.
    """
    min_kth_high, max_kth_high = (_sort_endpoints(rows, margins, 1, sign)[k - 1] for sign in (-1, 1))
    possible = [i for i, row in rows.items() if row.low - margins[i] <= max_kth_high]
    return len(possible) <= k or all(rows[i].low + margins[i] <= min_kth_high for i in possible)


def is_class_stable(
    rows: dict[int, Interval], margins: Mapping[int, Fraction], labels: Sequence[Any], k: int
) -> bool:
    """Return whether the class that `elect` predicts under uniform weights is certified.

    Parameters
    ----------
    rows, margins, k
        As in `is_stable`.
    labels : sequence
        The class of each training row.

    Returns
    -------
    bool
        True only if the voters, and each step of the tie-break by nearer voters, are the same wherever each
        endpoint lies within its margin.
    """
    classes: dict[Any, dict[int, Interval]] = {}
    for row_index in voters(rows, k):
        classes.setdefault(labels[row_index], {})[row_index] = rows[row_index]
    vote_count = max(map(len, classes.values()))
    leaders = [c for c in classes if len(classes[c]) == vote_count]
    min_lows, max_lows, min_highs, max_highs = (
        {c: _sort_endpoints(classes[c], margins, endpoint, sign) for c in leaders}
        for endpoint in (0, 1)
        for sign in (-1, 1)
    )
    for rank in range(vote_count):
        kept = [c for c in leaders if min_lows[c][rank] <= min(max_highs[d][rank] for d in leaders)]
        if any(min_highs[d][rank] < max_lows[c][rank] for c in kept for d in leaders if d != c):
            return False
        leaders = kept
    return are_voters_stable(rows, margins, k)
