"""The functions that build requests and vector families."""

from collections.abc import Iterator, Mapping, Sequence

from ..messages import Request, to_float_rows
from ..server import compute_reply
from ..vectors import ConformanceVector

type TableLiteral = Sequence[float | Sequence[float]]  # A flat list stands for a single column.
type Vectors = Iterator[ConformanceVector]


def make_request(operation: str, integers: Sequence[int], *tables: TableLiteral) -> Request:
    """Build a request with ddof = 0. `integers` are the arguments that follow ddof."""
    return Request(operation, (0, *integers), tuple(map(to_float_rows, tables)))


def make_search(
    train: TableLiteral, queries: TableLiteral, k: int | None = None, operation: str = "nearest"
) -> Request:
    """Build a request for the `k` nearest rows of `train`, or for all of them if `k` is None."""
    return make_request(operation, [len(train) if k is None else k], train, queries)


def make_family(
    family: str,
    note: str,
    requests: Mapping[str, Request],
    level: str = "exact",
    ddofs: Sequence[int] = (0, 1),
) -> Vectors:
    """Yield a vector named `family/case/ddofN` for each of `requests` and each of `ddofs`."""
    for case_name, template in requests.items():
        for ddof in ddofs:
            request = template._replace(integers=(ddof, *template.integers[1:]))
            reply = compute_reply(request)._replace(reason="")
            yield ConformanceVector(f"{family}/{case_name}/ddof{ddof}", level, request, reply, note)
