"""The interface between the public classes and the stored training rows."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

from .._input import Table, read_table
from .._input.radii import read_radii
from .._jit import Array
from .config import IndexConfig
from .handlers.base import ResultHandler
from .queries import QuerySet
from .results import remove_query_axis


class SearchBackend(ABC):
    """Stores the training rows, and runs any result handler on them."""

    config: IndexConfig

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of training rows."""

    @abstractmethod
    def search[Result](
        self, queries: QuerySet, handler: ResultHandler[Result], progress: bool = False
    ) -> Result:
        """Return the result of `handler` for `queries`, which are validated and in memory."""

    @abstractmethod
    def run_queries[Result](
        self, data: Any, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        """Return the result for the user's table or point `data`, lazily if it is a Dask collection."""

    @abstractmethod
    def run_leave_one_out[Result](
        self, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        """Return the result for each training row, which excludes itself."""

    @abstractmethod
    def read_labels(self, labels: Any) -> tuple[Array, Array]:
        """Return the sorted classes in `labels`, and the index of each training row's class."""

    @abstractmethod
    def read_values(self, values: Any) -> Array:
        """Return `values` as floats, with one or more for each training row."""

    @abstractmethod
    def read_weights(self, sample_weight: Any) -> Array:
        """Return `sample_weight` as a float for each training row."""

    @abstractmethod
    def attach_weights(self, sample_weights: Array | None, class_factors: Array | None) -> Self:
        """Return a backend whose targets carry the product of both weights. Weight 0 is not eligible."""

    @abstractmethod
    def attach_classes(self, row_classes: Array) -> Self:
        """Return a backend on the same rows whose batches carry `ClassTargets`."""

    @abstractmethod
    def attach_values(self, row_values: Array) -> Self:
        """Return a backend on the same rows whose batches carry `RegressionTargets`."""

    @abstractmethod
    def get_rows(self) -> Array:
        """Return the measured columns of the training rows."""

    @abstractmethod
    def take_rows(self, row_indices: Array) -> Array:
        """Return the measured columns of the training rows at `row_indices`."""

    @abstractmethod
    def count_duplicates(self) -> tuple[Array, Array]:
        """Return the most repeated training rows, and a lower bound on the number of copies of each.

        Copies that "equal", "different" or a caliper makes ineligible for each other count as 0.
        """

    def get_constraint_cells(self) -> Array | None:
        """Return the training cells that the constraints test, or None if the fit has no constraints."""
        raise NotImplementedError

    def run_table[Result](
        self, data: Any, handler: ResultHandler[Result], radius: Any = math.inf, *, progress: bool = False
    ) -> Result:
        """Do what `run_queries` does, for `data` that is in memory."""
        source = read_table(data, "queries", allow_point=True)
        result = self.search(read_query_set(source, self.config, radius), handler, progress)
        return remove_query_axis(result) if source.is_point else result


def read_query_set(source: Table, config: IndexConfig, radius: Any) -> QuerySet:
    table = config.columns.schema.read_queries(source, source.input_name)
    return attach_radii(config.make_query_set(source, table), radius)


def attach_radii(queries: QuerySet, radius: Any) -> QuerySet:
    """`radius` is one number, or one for each query."""
    return queries if radius is math.inf else replace(queries, radii=read_radii(radius, len(queries)))
