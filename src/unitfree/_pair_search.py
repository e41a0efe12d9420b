"""The queries that matching needs beyond the public methods: from some of an index's rows to others."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from ._input import TableSchema
from ._jit import Array
from ._metrics.exact import compute_exact_interval
from ._metrics.intervals import OVERFLOW_SURROGATE, compute_intervals, make_pairs
from ._metrics.space import make_zero_perturbation
from ._neighbours import Neighbours, get_backend
from ._ranking.candidates import Candidates
from ._ranking.exact_ranks import convert_to_ranks, find_ambiguous_intervals
from ._search.backend import attach_radii
from ._search.handlers.voter_pairs import VoterPairHandler, VoterPairs
from ._search.local import LocalBackend
from ._search.options import FitOptions, IndexOptions
from ._search.queries import QuerySet

__all__ = ["FitOptions", "IndexOptions", "PairIntervals", "PairSearch", "VoterPairs"]

_ROOT_MARGIN = 2.0**-48  # covers the rounding of an endpoint ± its error, and of the root


class PairIntervals(NamedTuple):
    """Pairs with the endpoints of their tie intervals, by ascending lower endpoint."""

    pairs: VoterPairs
    lower_keys: Array  # these compare with `upper_keys` as the exact endpoints do
    upper_keys: Array
    min_radii: Array  # the pair is not within any smaller radius
    max_radii: Array  # the exact upper endpoint is within this radius


@dataclass(frozen=True, eq=False)
class PairSearch:
    """Searches subsets of the rows of an index in memory, under the scales that were fitted on all rows."""

    _backend: LocalBackend
    _queries: QuerySet  # every row

    @classmethod
    def from_index(cls, index: Neighbours) -> PairSearch:
        backend = cast(LocalBackend, get_backend(index))
        queries = replace(backend.make_training_queries(), excluded_rows=None, input_name="data")
        queries.check_has_cells()
        return cls(backend, queries)

    @property
    def is_symmetric(self) -> bool:
        """Whether exchanging a pair's rows changes neither their distance nor their eligibility."""
        constraints = self._backend.config.constraints
        if constraints is not None and "less" in constraints.conditions:
            return False
        return not (self._queries.allow_missing and np.isnan(self._queries.table).any())

    def get_schemas(self) -> list[tuple[TableSchema, list[Hashable]]]:
        """Return the schemas of the read and the constrained columns, each with its columns' keys."""
        config = self._backend.config
        schema, constraints = config.columns.schema, config.constraints
        schemas = [(schema, list(map(schema.get_key, range(schema.column_count))))]
        if constraints is not None:
            schemas.append((constraints.schema, list(constraints.schema.names or constraints.columns)))
        return schemas

    def get_columns(self) -> dict[Hashable, Array]:
        """Return the encoded cells of each measured or constrained column, by its name or else position.

        The columns are in the order of the option `columns`, followed by those that are only constrained.
        """
        backend, keys = self._backend, [keys for _, keys in self.get_schemas()]
        measured = [keys[0][column] for column in backend.config.columns.input_indices.tolist()]
        columns = dict(zip(measured, backend.get_rows().T, strict=True))
        if (cells := backend.get_constraint_cells()) is not None:
            columns.update(zip(keys[1], cells.T, strict=True))
        return {key: columns[key] for key in chain(*keys) if key in columns}

    def find_pairs(
        self,
        query_rows: Array,
        candidate_rows: Array,
        k: int,
        radius: float = math.inf,
        multiplicities: Array | None = None,
    ) -> VoterPairs:
        """Pair each of `query_rows` with the `candidate_rows` within `radius` that could be its `k` nearest.

        The result has positions in those two arrays, and may have further pairs beyond `radius`. Each
        candidate counts towards `k` as many times as `multiplicities` says.
        """
        order = candidate_rows.argsort()
        handler = VoterPairHandler(k, None if multiplicities is None else multiplicities[order])
        queries = attach_radii(self._queries.select(query_rows), radius)
        pairs = self._backend.select_rows(candidate_rows[order]).search(queries, handler)
        return pairs._replace(row_indices=order[pairs.row_indices])

    def find_intervals(
        self, query_rows: Array, candidate_rows: Array, k: int, radius: float
    ) -> PairIntervals:
        """Return the pairs of `find_pairs`, with endpoints that can be compared between queries."""
        pairs = self.find_pairs(query_rows, candidate_rows, k, radius)
        index, space = self._backend.index, self._backend.config.space
        values, points = self._queries.get_values(query_rows), index.point_of_row[candidate_rows]
        points, perturbation = points[pairs.row_indices], make_zero_perturbation(len(space.divisors))
        intervals = compute_intervals(
            index.points, values, make_pairs(pairs.query_indices, points), space, perturbation
        )
        lowers, uppers, errors = intervals.lower_bounds, intervals.upper_bounds, intervals.rounding_errors
        order, empty = lowers.argsort(), np.empty(0)
        keys = Candidates(
            empty, empty, empty, empty, empty, lowers[order], uppers[order], errors[order], empty
        )
        if len(find_ambiguous_intervals(keys, math.inf)):  # both functions read only the three given fields
            keys = convert_to_ranks(
                keys,
                None,
                lambda entry: compute_exact_interval(
                    values[pairs.query_indices[order[entry]]], index.points[points[order[entry]]], space
                ),
            )[0]
        exact_order = keys.lower_bounds.argsort(kind="stable")  # sorted already, unless ranks changed that
        order, root = order[exact_order], 1 / space.metric.get_exponent()
        max_uppers = np.where(uppers < OVERFLOW_SURROGATE, uppers + errors, np.inf)
        return PairIntervals(
            VoterPairs(*(field[order] for field in pairs)),
            keys.lower_bounds[exact_order],
            keys.upper_bounds[exact_order],
            np.maximum(lowers - errors, 0)[order] ** root * (1 - _ROOT_MARGIN),
            max_uppers[order] ** root * (1 + _ROOT_MARGIN),
        )
