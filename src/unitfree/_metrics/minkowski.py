"""The Minkowski metrics with p = 1, 2 and ∞. Kernels are specialised on the metric's class.

The methods take float vectors in a kernel, and fractions in `exact`. `difference` is the scaled difference
|q − x|/σ in one column, and `rounding` is ε·(|q| + |x|)/σ.
"""

from typing import NamedTuple, Protocol

import numpy as np

from .._jit import inline, mark_jit_struct
from .._jit.simd import Vector, maximum, minimum, select

# The two parts of the tie tolerance w, relative to d². `compute_tie_tolerance` halves them for exponent 1.
RELATIVE_TOLERANCE = 2.0**-30
INPUT_ERROR_CAP = 2.0**-8


class Metric(Protocol):
    def get_exponent(self) -> int:
        """Return 1 or 2. The surrogate is the distance raised to this exponent."""

    def compute_term(self, difference: Vector) -> Vector:
        """Return |`difference`| raised to the exponent. A filter passes differences of either sign."""

    def combine_terms(self, total: Vector, term: Vector) -> Vector:
        """Return the surrogate `total` extended by one more column's `term`."""

    def bound_input_error(self, difference: Vector, rounding: Vector) -> Vector:
        """Return a bound on the error that the rounding of the inputs causes in a term."""

    def bound_term_perturbation(
        self, difference: Vector, shift: Vector, rounding: Vector, resolution: float
    ) -> tuple[Vector, Vector]:
        """Return bounds on the changes in the term and its input error if `difference` changes by `shift`.

        Proof: proofs_notes/07-stable.md.
        """


@mark_jit_struct
class Euclidean(NamedTuple):
    def get_exponent(self) -> int:
        return 2

    def compute_term(self, difference: Vector) -> Vector:
        return difference * difference

    def combine_terms(self, total: Vector, term: Vector) -> Vector:
        return total + term

    def bound_input_error(self, difference: Vector, rounding: Vector) -> Vector:
        return difference * rounding

    def bound_term_perturbation(
        self, difference: Vector, shift: Vector, rounding: Vector, resolution: float
    ) -> tuple[Vector, Vector]:
        return shift * (2.0 * difference + shift), 3.0 * shift * rounding


@inline
def _bound_linear_input_error(difference: Vector, rounding: Vector) -> Vector:
    return minimum(difference, rounding / 2)


@inline
def _bound_linear_perturbation(
    difference: Vector, shift: Vector, rounding: Vector, resolution: float
) -> tuple[Vector, Vector]:
    # Well above `rounding`, the input error does not depend on `difference`, and changes by only ε·`shift`.
    return shift, select(difference <= (rounding + shift) * (1 + 2.0**-20), shift, shift * resolution)


@mark_jit_struct
class Manhattan(NamedTuple):
    def get_exponent(self) -> int:
        return 1

    def compute_term(self, difference: Vector) -> Vector:
        return abs(difference)

    def combine_terms(self, total: Vector, term: Vector) -> Vector:
        return total + term

    def bound_input_error(self, difference: Vector, rounding: Vector) -> Vector:
        return _bound_linear_input_error(difference, rounding)

    def bound_term_perturbation(
        self, difference: Vector, shift: Vector, rounding: Vector, resolution: float
    ) -> tuple[Vector, Vector]:
        return _bound_linear_perturbation(difference, shift, rounding, resolution)


@mark_jit_struct
class Chebyshev(NamedTuple):
    def get_exponent(self) -> int:
        return 1

    def compute_term(self, difference: Vector) -> Vector:
        return abs(difference)

    def combine_terms(self, total: Vector, term: Vector) -> Vector:
        return maximum(total, term)

    def bound_input_error(self, difference: Vector, rounding: Vector) -> Vector:
        return _bound_linear_input_error(difference, rounding)

    def bound_term_perturbation(
        self, difference: Vector, shift: Vector, rounding: Vector, resolution: float
    ) -> tuple[Vector, Vector]:
        return _bound_linear_perturbation(difference, shift, rounding, resolution)


METRICS: dict[str, Metric] = {"euclidean": Euclidean(), "manhattan": Manhattan(), "chebyshev": Chebyshev()}


@inline
def compute_tie_tolerance(metric: Metric, surrogate: Vector, input_error: Vector) -> Vector:
    """Return w for `surrogate` and `input_error`. It divides by integers, so that fractions stay exact."""
    factor = 2 // metric.get_exponent()
    relative_part = surrogate / (int(1 / RELATIVE_TOLERANCE) * factor)
    return relative_part + minimum(surrogate / (int(1 / INPUT_ERROR_CAP) * factor), input_error)


@inline
def compute_mismatch_term(metric: Metric, difference: Vector) -> Vector:
    """Return the term of two different categories, which differ by `difference` in two one-hot columns."""
    return metric.combine_terms(metric.compute_term(difference), metric.compute_term(difference))


@inline
def convert_to_distance(exponent: int, surrogate: float) -> float:
    return float(np.sqrt(surrogate)) if exponent == 2 else surrogate
