"""The reference server of the line protocol. It computes every reply with `unitfree.reference`."""

from collections.abc import Iterable, Iterator
from math import isnan

from unitfree import reference

from . import messages
from .messages import NEAREST_METRICS, VERSION, FloatRows, MalformedLineError, Reply, Request, parse_request

# The server accepts any size. These limits keep `unitfree check` from sending what takes hours in rationals.
_LIMITS = ("k=40", "work=2000")

type _QueryIntervals = list[dict[int, reference.Interval]]  # for each query, the intervals by row index


def _fit_columns(ddof: int, train: FloatRows) -> list[tuple[float, float]]:
    """Return (μ, σ) of the non-missing values in each column of `train`."""
    parameters = []
    for j, cells in enumerate(zip(*train, strict=True)):
        column = [cell for cell in cells if not isnan(cell)]
        if len(column) <= ddof:
            raise ValueError(f"column {j} must have more than ddof = {ddof} values, got {len(column)}")
        if reference.is_constant(column):
            raise ValueError(f"column {j} is constant")
        sigma = reference.standard_deviation(column, ddof)
        if sigma == 0:
            raise ValueError(f"the sigma of column {j} rounds to zero")
        parameters.append((reference.mean(column), sigma))
    return parameters


def _fit_sigmas(ddof: int, train: FloatRows) -> list[float]:
    return [sigma for _, sigma in _fit_columns(ddof, train)]


def _compute_intervals(
    ddof: int, train: FloatRows, queries: FloatRows, metric: str = "euclidean"
) -> _QueryIntervals:
    sigmas = _fit_sigmas(ddof, train)
    for query_index, query in enumerate(queries):
        if all(map(isnan, query)):
            raise ValueError(f"every cell of query {query_index} is missing")
    return [reference.intervals(train, query, sigmas, metric=metric) for query in queries]


def _check_k(k: int, intervals: _QueryIntervals) -> _QueryIntervals:
    """Return `intervals`, after checking that each query has at least `k` rows to choose from."""
    if not 1 <= k <= len(intervals[0]):
        raise ValueError(f"k must be between 1 and {len(intervals[0])}, got {k}")
    return intervals


def _select_nearest(k: int, intervals: _QueryIntervals) -> list[int]:
    return [row_index for rows in _check_k(k, intervals) for row_index in reference.nearest(rows, k)]


def _select_voters(k: int, intervals: _QueryIntervals) -> list[list[int]]:
    return [reference.voters(rows, k) for rows in _check_k(k, intervals)]


def _flatten_with_lengths(index_lists: Iterable[list[int]]) -> list[int]:
    return [value for indices in index_lists for value in (len(indices), *indices)]


def _compute_values(request: Request) -> Iterable[float | int | str]:
    """Return the values of the `ok` reply to `request`. `ValueError` or `OverflowError` is a refusal."""
    match request:
        case ("hello", (version,), ()):
            if version != VERSION:
                raise ValueError(f"version must be {VERSION}, got {version}")
            return (*messages.OPERATIONS, *_LIMITS)
        case ("echo", (), (rows,)):
            return [-value for row in rows for value in row]
        case ("fit", (ddof,), (train,)):
            return [value for pair in _fit_columns(ddof, train) for value in pair]
        case ("reduce", (ddof,), (train, points)):
            mu, sigma = zip(*_fit_columns(ddof, train), strict=True)
            return [z for row in points for z in map(reference.transform, row, mu, sigma, strict=True)]
        case (operation, (ddof, k), (train, queries)) if operation in NEAREST_METRICS:
            return _select_nearest(k, _compute_intervals(ddof, train, queries, NEAREST_METRICS[operation]))
        case ("distances", (ddof, k), (train, queries)):
            indices = _select_nearest(k, _compute_intervals(ddof, train, queries))
            sigmas = _fit_sigmas(ddof, train)
            return [reference.distance(queries[i // k], train[row], sigmas) for i, row in enumerate(indices)]
        case ("others", (ddof, k), (train,)):
            intervals = _compute_intervals(ddof, train, train)
            for row_index, row_intervals in enumerate(intervals):
                del row_intervals[row_index]
            return _select_nearest(k, intervals)
        case ("within", (ddof,), (train, queries, radius_rows)):
            intervals, radii = _compute_intervals(ddof, train, queries), [radius for (radius,) in radius_rows]
            if min(radii) < 0:
                raise ValueError(f"each radius must be >= 0, got {min(radii)}")
            return _flatten_with_lengths(map(reference.within, intervals, radii, strict=True))
        case ("voters", (ddof, k), (train, queries)):
            return _flatten_with_lengths(_select_voters(k, _compute_intervals(ddof, train, queries)))
        case ("classify", (ddof, k, weighted), (train, queries, label_rows)):
            intervals = _check_k(k, _compute_intervals(ddof, train, queries))
            labels = [label for (label,) in label_rows]
            return [reference.elect(rows, labels, k, weighted != 0) for rows in intervals]
        case ("regress", (ddof, k), (train, queries, targets)):
            voter_lists = _select_voters(k, _compute_intervals(ddof, train, queries))
            return [reference.mean([targets[row_index][0] for row_index in voters]) for voters in voter_lists]
    raise MalformedLineError(f"the arguments do not match the parameters of {request.operation}")


def compute_reply(request: Request) -> Reply:
    try:
        return Reply("ok", tuple(_compute_values(request)))
    except ValueError as error:
        return Reply("refused", reason=str(error))
    except OverflowError:
        return Reply("refused", reason="a sigma or a result overflows float64")


def serve_requests(lines: Iterable[str]) -> Iterator[str]:
    """Yield one reply line for each of `lines`. A malformed request gets the status `error`."""
    for line in lines:
        try:
            yield compute_reply(parse_request(line)).to_line()
        except MalformedLineError as error:
            yield Reply("error", reason=str(error)).to_line()
