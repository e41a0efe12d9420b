"""The inequalities of proofs_notes/16-many-ties.md, step 1, decided by Z3."""

from fractions import Fraction

import pytest
import z3
from proofs import test_lemmas as lemmas

from unitfree._search.tolerance import ABSOLUTE_FACTOR, KAPPA_FACTOR


def state_endpoint_bounds(exponent, kappa_factor=KAPPA_FACTOR - 1, absolute_factor=ABSOLUTE_FACTOR - 1):
    """One unit of each factor is left over for the roundings in `bound_endpoints`."""
    distance, deflated, norm, kappa = z3.Reals("distance deflated norm kappa")
    assumptions = (
        *(value >= 0 for value in (deflated, norm, kappa)),
        kappa <= lemmas.MAX_KAPPA,
        distance >= (1 + lemmas.to_real(kappa_factor) * kappa) * (deflated + absolute_factor * norm),
    )
    if exponent == 2:
        cross, square = map(lemmas.to_real, (lemmas.CROSS_COEFFICIENT, lemmas.SQUARE_COEFFICIENT))
        surrogate, min_surrogate, fraction = distance * distance, deflated * deflated, lemmas.RHO
        excess = kappa * surrogate + cross * distance * norm + square * norm * norm
    else:
        surrogate, min_surrogate, fraction = distance, deflated, lemmas.RHO / 2
        excess = 3 * kappa / 4 * distance + lemmas.to_real(lemmas.LINEAR_COEFFICIENT) * norm
    for factor in 1 - fraction, 1 + fraction:
        yield *assumptions, deflated + norm == 1, factor * surrogate - excess >= factor * min_surrogate


@pytest.mark.parametrize("exponent", [1, 2])
def test_the_endpoints_of_an_omitted_row_are_bounded(exponent):
    assert not lemmas.has_counter_example(state_endpoint_bounds(exponent))


@pytest.mark.parametrize("exponent", [1, 2])
@pytest.mark.parametrize("constants", [{"kappa_factor": Fraction(1, 4)}, {"absolute_factor": 1}])
def test_the_bounds_fail_with_a_weaker_constant(exponent, constants):
    assert lemmas.has_counter_example(state_endpoint_bounds(exponent, **constants))
