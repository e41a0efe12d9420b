"""The interface of a query type."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from ..._index.build import MAX_ROW_COUNT
from ..._jit import Array
from ..batch import CandidateBatch
from ..queries import QuerySet

ALL_ROWS = MAX_ROW_COUNT + 1  # as `k` or as `max_duplicates`


class ResultHandler[Result](ABC):
    """Consumes batches of candidates, and accumulates the result of a search.

    A subclass is a dataclass of the call's parameters. It implements `allocate_result`, `process_candidates`
    and `get_result`, and overrides the attributes below where it needs to. The instance that a caller
    creates holds no state, so it can be compared, reused and sent to Dask workers. A backend calls `begin`
    for each set of queries, which returns the copy that accumulates. For a Dask collection of queries,
    the result is an array with a row for each query, or a dataclass of such arrays or of tuples of arrays,
    and `get_result` is first called for zero queries to obtain its dtypes. A small batch reuses its buffers
    for a handler that compares equal, so every parameter that affects the result must be a field.
    """

    k: int  # every eligible row within the radius that could be among the k nearest is a candidate
    # The index stores duplicate rows as one point. This many of a point's rows, lowest index first, each get
    # an entry, and `row_counts` of the last entry includes the rest. A vote needs 1, and a list needs k.
    max_duplicates = 1
    certifies = False  # whether the result needs the stability margins
    is_symmetric = False  # whether a pair has the larger of its two directed distances; needs k = ALL_ROWS
    breaks_ties_by_index = False  # whether, if all rows tie, only the first k matter
    has_row_per_query = True  # if not, the arrays of a lazy leave-one-out result have unknown chunk sizes

    queries: QuerySet  # set by `begin`

    def begin(self, queries: QuerySet) -> Self:
        """Return a copy of this handler that is ready for the candidates of `queries`."""
        started = object.__new__(type(self))  # `copy.copy` takes ten times as long
        vars(started).update(vars(self))
        started.queries = self.prepare_queries(queries)
        started.allocate_result(len(started.queries))
        return started

    def prepare_queries(self, queries: QuerySet) -> QuerySet:
        """Validate or deduplicate `queries`. Calling it again on its result must change nothing."""
        return queries

    @abstractmethod
    def allocate_result(self, query_count: int) -> None:
        """Create the arrays that `process_candidates` fills, or raise MemoryError."""

    @abstractmethod
    def process_candidates(self, batch: CandidateBatch) -> Array:
        """Store the result of each query at its index in `batch.queries.indices`, and return the statuses.

        The statuses are those that a `_ranking` kernel gives for the batch's candidates. Take the candidates
        from `batch.get_absolute_candidates` to report distances, or `get_relative_candidates` for weights.

        Threads call this concurrently, on different queries. A query with the status `AMBIGUOUS` comes again,
        finally alone and with exact ranks for endpoints, and what was stored for it is then overwritten.
        """

    @abstractmethod
    def get_result(self) -> Result:
        """Return the result, once every query has been processed."""

    def check_result_size(self, queries: QuerySet, row_count: int, search: Callable[[QuerySet], Any]) -> None:  # noqa: B027
        """Refuse early a result that is too large. `search` returns the finished handler of a sample."""

    def bind_buffers(self, queries: QuerySet, batch: CandidateBatch) -> Callable[[], Result | None] | None:
        """Return a function that gives the result for the current contents of `batch`, if there is one.

        The arrays of `batch` are reused buffers, and at this call its offsets give each query its most
        entries. The function returns new arrays, or None to leave the queries to `process_candidates`.
        """
        return None


type AnyHandler = ResultHandler[Any]


def make_unmatched_error(queries: QuerySet, query: int) -> ValueError:
    return ValueError(
        f"{queries.describe_query(query)} has no eligible training row, because of the constraints or of "
        'weights of 0. Relax them, or fit with unmatched="missing" to get a masked result.'
    )
