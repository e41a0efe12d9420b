"""The scoring loop that the integer filters share.

Relative to a leaf's centre, d² = ‖q‖² + ‖x‖² − 2·x·q, and the codes give x·q. Each query of a tile has its
own variables, so that its accumulators stay in registers.
"""

from typing import Any, NamedTuple, Protocol

from ..._jit import Array, boolean, has_avx512, inline
from ..._jit.simd import LANES, PANEL, Vector, load_panel, mask_with_infinity, minimum, splat_panel, store
from ..._metrics.intervals import bound_relative_error
from .base import SCORE_STRIDE, EncodedQueries, TileScores, compute_query_offset, mask_panel_lanes

MIN_RELATIVE_NORM = 2.0**-80  # of a point or query, relative to the leaf's scale; keeps scores within float32
FLOAT32_SLACK = 2.0**-20  # a score's term in ‖x‖² takes six roundings of 2**-24

TileVectors = tuple[Vector, Vector, Vector, Vector]  # [query of a tile][point of a panel]


class Tile(NamedTuple):
    queries: tuple[int, int, int, int]
    has_several: bool  # if false, only the first query is scored


class QuantisedFilter(Protocol):
    """What `score_tile` needs from a filter. `state` is its `EncodedQueries.filter_state`."""

    @property
    def panels(self) -> Array: ...

    @property
    def point_norms(self) -> Array:
        """[point]: its distance from the leaf's centre, relative to the leaf's scale."""

    def add_products(self, sums: Vector, point_words: Vector, query_word: Vector) -> Vector:
        """Return `sums` plus the products of the codes in `point_words` and `query_word`."""

    def compute_dot_products(self, state: Any, panel: int, tile: Tile) -> TileVectors:
        """Return the dot products of `panel` and `tile`, plus a bound on their quantisation error."""

    def compute_scores(self, state: Any, query: int, panel: int, point_norms: Vector, sums: Vector) -> Vector:
        """Return lower bounds on (‖x‖² − 2·x·q)/slope for `query`, given its dot products `sums`."""


@inline
def store_intercepts(
    encoded: EncodedQueries, first_query: int, squared_norms: Vector, leaf_scale: float, column_count: int
) -> Vector:
    """Store a packet's `squared_norms` less their error bound as its intercepts, and return that bound."""
    # The first term covers the rounding of ‖q‖², and the second the floor under each norm.
    error = bound_relative_error(column_count) * squared_norms + 2 * (leaf_scale * MIN_RELATIVE_NORM) ** 2
    store(encoded.intercepts, first_query, squared_norms - error)
    return error


@inline
def score_tile(
    leaf_filter: QuantisedFilter, state: Any, start: int, stop: int, scores: TileScores, slot_count: int
) -> None:
    """Implement `LeafFilter.score_codes` for `leaf_filter`."""
    indices = scores.query_indices
    queries = indices[0], indices[1], indices[2], indices[3]
    if slot_count > 1:  # two specialised calls, so that neither loop contains a branch
        _score_panels(leaf_filter, state, start, stop, scores, Tile(queries, boolean(True)))
    else:
        _score_panels(leaf_filter, state, start, stop, scores, Tile(queries, boolean(False)))


@inline
def _splat_word(words: Array, query: int, word: int) -> Vector:
    """Broadcast one word of `query` to every lane. `words` is [packet, word, lane]."""
    return splat_panel(words, compute_query_offset(query, words.shape[1]) + word * LANES)


@inline
def splat_tile_words(words: Array, tile: Tile, word: int) -> TileVectors:
    p, q, r, s = tile.queries
    a, b = _splat_word(words, p, word), _splat_word(words, q, word)
    c, d = _splat_word(words, r, word), _splat_word(words, s, word)
    return a, b, c, d


@inline
def accumulate_words(
    leaf_filter: QuantisedFilter,
    codes: Array,
    panel: int,
    start: int,
    stop: int,
    tile: Tile,
    sums: TileVectors,
) -> TileVectors:
    """Add to `sums` the products of `panel` and the query `codes`, for words from `start` to `stop`."""
    (p, q, r, s), (a, b, c, d) = tile.queries, sums
    for word in range(start, stop):
        x = load_panel(leaf_filter.panels, (panel * leaf_filter.panels.shape[1] + word) * PANEL)
        a = leaf_filter.add_products(a, x, _splat_word(codes, p, word))
        if tile.has_several:
            b = leaf_filter.add_products(b, x, _splat_word(codes, q, word))
        if tile.has_several and has_avx512():
            c = leaf_filter.add_products(c, x, _splat_word(codes, r, word))
            d = leaf_filter.add_products(d, x, _splat_word(codes, s, word))
    return a, b, c, d


@inline
def _store_scores(values: Vector, scores: TileScores, slot: int, offset: int, lane_minima: Vector) -> Vector:
    """Store `values` at `offset` in `slot`, and return the updated `lane_minima`."""
    store(scores.values, slot * SCORE_STRIDE + offset, values)
    return minimum(lane_minima, values)


@inline
def _score_panels(
    leaf_filter: QuantisedFilter, state: Any, start: int, stop: int, scores: TileScores, tile: Tile
) -> None:
    (p, q, r, s), first_panel = tile.queries, start // PANEL
    e = f = g = h = mask_with_infinity(splat_panel(leaf_filter.point_norms, 0), 0)  # lane minima, initially ∞
    for panel in range(first_panel, (stop - 1) // PANEL + 1):
        a, b, c, d = leaf_filter.compute_dot_products(state, panel, tile)
        norms = load_panel(leaf_filter.point_norms, panel * PANEL)
        norms = mask_with_infinity(norms, mask_panel_lanes(panel, start, stop))
        offset = (panel - first_panel) * PANEL
        e = _store_scores(leaf_filter.compute_scores(state, p, panel, norms, a), scores, 0, offset, e)
        if tile.has_several:
            f = _store_scores(leaf_filter.compute_scores(state, q, panel, norms, b), scores, 1, offset, f)
        if tile.has_several and has_avx512():
            g = _store_scores(leaf_filter.compute_scores(state, r, panel, norms, c), scores, 2, offset, g)
            h = _store_scores(leaf_filter.compute_scores(state, s, panel, norms, d), scores, 3, offset, h)
    store(scores.lane_minima, 0, e)
    store(scores.lane_minima, PANEL, f)
    store(scores.lane_minima, 2 * PANEL, g)
    store(scores.lane_minima, 3 * PANEL, h)
