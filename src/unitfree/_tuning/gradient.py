"""The gradient of a smooth stand-in for the leave-one-out error: diagonal neighbourhood components analysis.

A query is predicted by the mean of the reference rows' targets, weighted by about exp(−distance). The kernel
uses only float32 +, −, ×, / and comparisons, on vectors of 32 lanes that are summed in lane order. Its bits
therefore depend on neither the processor's vector width, nor FMA, BLAS or libm.
"""

from typing import Annotated, NamedTuple

import numpy as np

from .._jit import WRITABLE, Array, Out, inline, kernel
from .._jit.simd import PANEL, Vector, load_panel, minimum, select, splat_panel, store

_SQUARING_COUNT = 6  # exp(−x) ≈ (1 − x/64)**64
_MIN_BASE = 0.625  # gives a weight of 1e-13, so that no product is subnormal
_MISMATCH = 2.0  # the term of two different categories, or of a cell that only the reference row lacks
CODE_SPACING = 2.0  # between category codes, so that capping their term gives `_MISMATCH`


class References(NamedTuple):
    """The rows that vote, as float32 panels that are padded with zeros."""

    coordinates: Array  # [panel, column, lane]; NaN for a missing cell
    targets: Array  # [output, panel·lane]
    is_plain: Array  # [column]: numeric, and without missing cells
    caps: Array  # [column]: the largest term
    is_squared: bool  # whether a term is the squared difference, or the absolute one


class _GradientWorkspace(NamedTuple):
    weights: Array  # [panel·lane]: each reference's distance, and then its weight
    lanes: Array  # one panel, for reductions
    residuals: Array  # [output]
    constants: Array  # 0, `_MISMATCH`, ∞
    columns: Array  # the columns that the query has and whose factor is not 0
    gradients: Array  # [column, lane]


def make_references(coordinates: Array, numeric_count: int, targets: Array, is_squared: bool) -> References:
    """Lay out the float32 `coordinates` and `targets`, which have a row for each reference."""
    padding = (0, -len(coordinates) % PANEL), (0, 0)
    panels = np.pad(coordinates, padding).reshape(-1, PANEL, coordinates.shape[1]).transpose(0, 2, 1)
    is_numeric = np.arange(coordinates.shape[1]) < numeric_count
    return References(
        panels.copy(),
        np.pad(targets, padding).T.copy(),
        is_numeric & ~np.isnan(coordinates).any(axis=0),
        np.where(is_numeric, np.inf, _MISMATCH).astype(np.float32),
        is_squared,
    )


def compute_gradient(
    references: References,
    queries: Array,
    targets: Array,
    query_weights: Array,
    vote_weights: Array,
    factors: Array,
) -> Array:
    """Return the gradient of the weighted sum of the `queries`' squared errors, by each column's factor.

    A distance is the sum of factor·term. `vote_weights[query, reference]` is 0 for padding and for a row that
    is not eligible. Every argument is float32.
    """
    work = _GradientWorkspace(
        np.empty(vote_weights.shape[1], np.float32),
        np.empty(PANEL, np.float32),
        np.empty(targets.shape[1], np.float32),
        np.array([0, _MISMATCH, np.inf], np.float32),
        np.empty(len(factors), np.int64),
        np.zeros((len(factors), PANEL), np.float32),
    )
    _accumulate_gradients(references, queries, targets, query_weights, vote_weights, factors, work)
    gradient: Array = work.gradients.cumsum(axis=1, dtype=np.float64)[:, -1]
    return gradient


@inline
def _sum_lanes(vector: Vector, lanes: Out) -> np.float32:
    store(lanes, 0, vector)
    total = np.float32(0)
    for lane in range(PANEL):
        total += lanes[lane]
    return total


@inline
def _compute_terms(references: References, panel: int, column: int, cell: float, mismatch: Vector) -> Vector:
    differences = load_panel(references.coordinates, (panel * len(references.caps) + column) * PANEL) - cell
    terms = differences * differences if references.is_squared else abs(differences)
    if references.is_plain[column]:
        return terms
    return select(terms == terms, minimum(terms, references.caps[column]), mismatch)


@kernel(estimate_cost=lambda references, queries, *_: len(queries) * references.coordinates.size / 8)
def _accumulate_gradients(
    references: References,
    queries: Array,
    targets: Array,
    query_weights: Array,
    vote_weights: Array,
    factors: Array,
    work: Annotated[_GradientWorkspace, WRITABLE],
) -> None:
    panel_count, size = len(references.coordinates), len(work.weights)
    zero, mismatch = splat_panel(work.constants, 0), splat_panel(work.constants, 1)
    infinity = splat_panel(work.constants, 2)
    for query in range(len(queries)):
        column_count = 0
        for column in range(len(factors)):
            if factors[column] > 0 and queries[query, column] == queries[query, column]:
                work.columns[column_count] = column
                column_count += 1

        min_distances = infinity
        for panel in range(panel_count):
            distances = select(load_panel(vote_weights, query * size + panel * PANEL) > 0.0, zero, infinity)
            for column in work.columns[:column_count]:
                terms = _compute_terms(references, panel, column, queries[query, column], mismatch)
                distances = distances + terms * factors[column]
            store(work.weights, panel * PANEL, distances)
            min_distances = minimum(min_distances, distances)
        store(work.lanes, 0, min_distances)
        min_distance = work.lanes[0]
        for lane in range(PANEL):
            min_distance = min(min_distance, work.lanes[lane])
        if min_distance == np.inf:
            continue

        totals = zero
        for offset in range(0, size, PANEL):
            weights = 1.0 - (load_panel(work.weights, offset) - min_distance) * 0.5**_SQUARING_COUNT
            weights = select(weights > _MIN_BASE, weights, zero)
            for _ in range(_SQUARING_COUNT):
                weights = weights * weights
            weights = weights * load_panel(vote_weights, query * size + offset)
            store(work.weights, offset, weights)
            totals = totals + weights
        total = _sum_lanes(totals, work.lanes)

        # The derivative by one distance is −2·(weight/total)·residual·(reference's target − prediction).
        scale, shift = np.float32(-2) * query_weights[query] / total, np.float32(0)
        for output in range(len(work.residuals)):
            totals = zero
            for offset in range(0, size, PANEL):
                values = load_panel(references.targets, output * size + offset)
                totals = totals + load_panel(work.weights, offset) * values
            prediction = _sum_lanes(totals, work.lanes) / total
            work.residuals[output] = scale * (prediction - targets[query, output])
            shift += work.residuals[output] * prediction
        for panel in range(panel_count):
            slopes = zero - shift
            for output in range(len(work.residuals)):
                values = load_panel(references.targets, output * size + panel * PANEL)
                slopes = slopes + values * work.residuals[output]
            slopes = slopes * load_panel(work.weights, panel * PANEL)
            for column in work.columns[:column_count]:
                terms = _compute_terms(references, panel, column, queries[query, column], mismatch)
                store(
                    work.gradients,
                    column * PANEL,
                    load_panel(work.gradients, column * PANEL) + slopes * terms,
                )
