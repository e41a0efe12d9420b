"""The named properties. Each has an assertion, case generators and a default cause of failure."""

from collections.abc import Callable, Iterator
from functools import partial

from .._data import small
from . import covering_design, large_cases, search_assertions, small_cases, state_assertions, value_assertions
from .cases import CaseGenerator, Property
from .implementation import ImplementationUnderTest
from .small_cases import draw_grid, draw_k, draw_moderate, make_1d_case, make_fixed_cases, make_random_cases

# property name: (the generator of a `DataTransformation` field, the default cause of failure)
_TRANSFORMATIONS: dict[str, tuple[dict[str, small_cases.FieldGenerator], str]] = {
    "powers_of_two": (
        {"factors": small_cases.draw_powers_of_two},
        "A constant with a unit, such as an epsilon added to σ, or columns that are not scaled separately.",
    ),
    "unit_change": (
        {"factors": small_cases.draw_unit_factors},
        "A constant with a unit, a wrong power of σ, or a result that is too sensitive to rounding.",
    ),
    "shift": (
        {"shifts": small_cases.draw_shifts},
        "The mean is not subtracted, or there is cancellation, as in E[x²] − E[x]².",
    ),
    "sign_flip": (
        {"factors": small_cases.draw_signs},
        "Negative values are treated differently from positive ones.",
    ),
    "column_order": (
        {"column_order": small_cases.draw_column_order},
        "A result depends on the column index, or a column uses another column's μ or σ.",
    ),
    "row_order": (
        {"row_order": small_cases.draw_row_order},
        "Rows are weighted unequally or, at level exact, partial sums are rounded.",
    ),
}

# These apply to both `reduce` and `nearest`.
_STATE_PROPERTIES = {
    "input_untouched": (
        state_assertions.assert_input_unmodified,
        "An in-place operation, such as -=, writes to the caller's array.",
    ),
    "answers_kept": (
        state_assertions.assert_output_not_aliased,
        "An output buffer is reused, or a cached array is returned.",
    ),
    "independent_calls": (
        state_assertions.assert_calls_independent,
        "A cache returns a stale entry for a modified input, or repeated calls select another code path.",
    ),
    "memory_layout": (state_assertions.assert_strides_supported, "An array is assumed to be C-contiguous."),
}


def list_properties(implementation: ImplementationUnderTest) -> tuple[Property, ...]:
    """Return the properties that apply to `implementation` at its level."""
    properties = tuple(_iter_value_properties(implementation.is_exact))
    if implementation.nearest is None:
        return properties
    return (*properties, *_iter_search_properties(implementation.is_exact, implementation.ddof))


def get_property(name: str, implementation: ImplementationUnderTest) -> Property:
    properties = {prop.name: prop for prop in list_properties(implementation)}
    if name not in properties:
        raise ValueError(
            f"The property name must be one of {list(properties)} at level={implementation.level!r}, "
            f"got {name!r}."
        )
    return properties[name]


def _make_value_property(name: str, *generators: CaseGenerator) -> Property:
    return Property(name, value_assertions.assert_matches_reference, generators)


def _make_search_property(name: str, *generators: CaseGenerator) -> Property:
    return Property(name, search_assertions.assert_matches_reference, generators)


def _make_combination_property(name: str, generator: CaseGenerator) -> Property:
    cause = _STATE_PROPERTIES["input_untouched"][1]  # A wrong result has its own cause.
    return Property(name, state_assertions.assert_correct_and_unmodified, (generator,), cause)


def _iter_value_properties(is_exact: bool) -> Iterator[Property]:
    edge_cases = [
        make_1d_case([1.7e9 + value for value in (1.1, 2.3, 0.7, 5.9, 3.3, 4.1)], 1.7e9),
        make_1d_case([2.0**24, 2.0**24 + 2], 2.0**24),
        make_1d_case([0.0, 1e-30, 1e-30, 4e-30], 1e-18),
        make_1d_case([-1.0, 1.0], 1e-13),
        make_1d_case([1e13, 1e13 + 1, 1e13 + 3], 1e13 + 2),
    ]
    if is_exact:
        edge_cases.append(make_1d_case([1e15, 1e15 + 1] * 4, 1e15))
    yield _make_value_property("values", make_random_cases(150, draw_moderate), make_fixed_cases(*edge_cases))
    constants = make_fixed_cases(
        make_1d_case([2.0] * 3, 3.0),
        make_1d_case([0.1] * 15, 0.2),
        make_1d_case([5.0], 5.0),
        {"train": [[0.0, 1.0], [-0.0, 2.0]], "queries": [[1.0, 1.0]]},
        {"train": [[float(row % 7), 0.7] for row in range(300)], "queries": [[1.0, 0.8]]},
    )
    random_constants = make_random_cases(40, partial(small_cases.draw_constant_columns, full_range=is_exact))
    yield _make_value_property("constant_column", random_constants, constants, large_cases.CONSTANT_FITS)
    if is_exact:
        boundary_cases = make_fixed_cases(
            make_1d_case([0.3, 0.1 + 0.2], 0.3),
            *(make_1d_case([1 - n * 2.0**-53, 1 + 2.0**-51], 1.0) for n in (4, 5)),
        )
        nearly_constant = make_random_cases(60, small_cases.draw_nearly_constant)
        yield _make_value_property("constant_threshold", nearly_constant, boundary_cases)
        extremes = make_fixed_cases(
            make_1d_case([1e160, 3e160], 2.5e160),
            make_1d_case([1e-170, 3e-170], 0.0),
            make_1d_case([-1.7e308, -1e308], 1.7e308),
            make_1d_case([0.0, 1e-300], 1e300),
        )
        full_range = make_random_cases(150, small_cases.draw_full_range)
        yield _make_value_property("full_range", full_range, extremes)
        yield _make_value_property("hard_cases", small_cases.make_vector_cases("fit", "reduce"))
    for name, (fields, cause) in _TRANSFORMATIONS.items():
        cases = make_random_cases(20, draw_moderate, **fields)
        yield Property(name, value_assertions.assert_invariant, (cases,), cause)
    cause = "Queries leak into μ or σ, which must come from the training rows alone."
    batches = make_random_cases(20, small_cases.draw_batch)
    yield Property("independent_queries", value_assertions.assert_queries_independent, (batches,), cause)
    state_cases = (make_random_cases(8, draw_moderate), large_cases.STATE_FITS)
    cause = "Fits share mutable state."
    yield Property("independent_fits", state_assertions.assert_fits_independent, state_cases, cause)
    cause = "The fit retains the caller's array, or a view of it, and reads it later."
    yield Property("input_not_kept", state_assertions.assert_input_not_retained, state_cases, cause)
    for name, (assertion, cause) in _STATE_PROPERTIES.items():
        repeats = [large_cases.REPEATED_FITS] if name == "independent_calls" else []
        yield Property(name, assertion, (*state_cases, *repeats), cause)
    for name, generators in large_cases.FITS.items():
        yield _make_value_property(name, *generators)
    yield _make_combination_property("combinations", covering_design.FITS)


def _iter_search_properties(is_exact: bool, ddof: int) -> Iterator[Property]:
    edge_cases = make_fixed_cases(
        {"train": [[1.0, 100.0], [2.0, 130.0]], "queries": [[1.4, 128.0]], "k": 1},
        {"train": [[1000.0, 100.0], [2000.0, 130.0]], "queries": [[1400.0, 128.0]], "k": 1},
        make_1d_case([0.0, 3.0, 1e10], 2.0, k=1),
        make_1d_case([3.0, 0.0, 1e10], 1.0, k=1),
        make_1d_case([1e13, 1e13 + 3, 1e13 + 1], 1e13 + 3, k=2),
        make_1d_case([0.0, 3.0, 1.0], 1e25, k=2),
        make_1d_case([20.0, 40.0, 60.0, 100.0], 50.0, k=1),
        make_1d_case([0.1, 0.3], 0.2, k=1),
        make_1d_case([-1 - 1.2e-9, 1.0, 7.0], 0.0, k=1),  # Row 0 is just beyond the tie tolerance.
        make_1d_case([7.0, 1.0, -1 - 1.2e-9], 0.0, k=1),
        make_1d_case([1700000000.3, 1700000000.5], 1700000000.4, k=1),
        {"train": [[0.0, 1.0], [1.0, 0.0]], "queries": [[1e6, 1e3], [1e3, 1e6]], "k": 1},
    )
    draws = draw_moderate, draw_grid, small_cases.draw_near_ties
    random_cases = (make_random_cases(60, draw, k=draw_k) for draw in draws)
    yield _make_search_property("neighbours", *random_cases, edge_cases)
    constants = (
        make_random_cases(40, partial(small_cases.draw_constant_columns, full_range=is_exact), k=draw_k),
        make_fixed_cases({"train": [[0.0, 2.0], [1.0, 2.0]], "queries": [[1.0, 1e12]], "k": 1}),
        large_cases.CONSTANT_SEARCHES,
    )
    yield _make_search_property("neighbours_constant_column", *constants)
    cause = "Rows count as tied although one is clearly nearer. Is the input error in w capped at 2⁻⁸·d²?"
    timestamps = (
        make_random_cases(30, small_cases.draw_timestamps, k=draw_k),
        make_fixed_cases(make_1d_case([1.7e15 + 1, 1.7e15, 1.7e15 + 1e8], 1.7e15 - 1, k=1)),
    )
    yield Property("neighbours_exact_copy", search_assertions.assert_exact_match_first, timestamps, cause)
    yield Property("neighbours_cap", search_assertions.assert_tie_tolerance_capped, timestamps, cause)
    if is_exact:
        yield from _iter_exact_search_properties(ddof)
    assertion: Callable[..., None]
    for name, (fields, cause) in _TRANSFORMATIONS.items():
        is_identical = is_exact and name in ("powers_of_two", "sign_flip", "column_order")
        assertion = search_assertions.assert_identical if is_identical else search_assertions.assert_invariant
        generators = tuple(
            make_random_cases(15, draw, k=draw_k, **fields) for draw in (draw_moderate, draw_grid)
        )
        yield Property(f"neighbours_{name}", assertion, generators, cause)
    leakage_case = {"train": [[0.0, 0.0], [2.0, 2.0]], "queries": [[0.0, 3.0], [0.0, 100.0]], "k": 1}
    batches = make_random_cases(20, small_cases.draw_batch, k=draw_k), make_fixed_cases(leakage_case)
    cause = "Queries leak into σ, which must come from the training rows alone."
    assertion = search_assertions.assert_queries_independent
    yield Property("neighbours_independent_queries", assertion, batches, cause)
    state_cases = (make_random_cases(8, draw_moderate, k=draw_k), large_cases.STATE_SEARCHES)
    for name, (assertion, cause) in _STATE_PROPERTIES.items():
        repeats = large_cases.REPEATED_SEARCHES if name == "independent_calls" else ()
        yield Property(f"neighbours_{name}", assertion, (*state_cases, *repeats), cause)
    for name, generators in large_cases.SEARCHES.items():
        yield _make_search_property(f"neighbours_{name}", *generators)
    yield _make_combination_property("neighbours_combinations", covering_design.SEARCHES)


def _iter_exact_search_properties(ddof: int) -> Iterator[Property]:
    boundary_cases = make_random_cases(20, partial(small.draw_tie_boundary, ddof=ddof), k=draw_k)
    yield _make_search_property("neighbours_edge_of_tie", boundary_cases, large_cases.TIE_BOUNDARY_SEARCHES)
    nearly_constant = make_random_cases(30, small_cases.draw_nearly_constant, k=draw_k)
    yield _make_search_property("neighbours_constant_threshold", nearly_constant)
    extremes = make_fixed_cases(
        make_1d_case([1e160, 3e160], 2.5e160, k=1), make_1d_case([2e-200, 1e-200, 1.0], 0.0, k=1)
    )
    full_range = make_random_cases(100, small_cases.draw_full_range, k=draw_k)
    yield _make_search_property("neighbours_full_range", full_range, extremes, large_cases.EXTREME_SEARCHES)
    yield _make_search_property("neighbours_hard_cases", small_cases.make_vector_cases("nearest"))
    # No rule can preserve every neighbour list on arbitrary floats, so these two use only decimal grids.
    decimal_ties = {
        "unit_change": make_1d_case([2.0, 4.0, 6.0, 10.0], 5.0, k=1, factors=[10.0]),
        "shift": make_1d_case([0.1, 0.3], 0.2, k=1, shifts=[1.0]),
    }
    for name, case in decimal_ties.items():
        grids = make_random_cases(60, draw_grid, k=draw_k, **_TRANSFORMATIONS[name][0])
        generators = grids, make_fixed_cases(case)
        cause = "Rounding decides between rows that are equidistant in decimal arithmetic."
        yield Property(f"ties_{name}", search_assertions.assert_identical, generators, cause)
