"""The optimiser's kernel computes the gradient of its loss, with the same bits however it is executed."""

import numpy as np
import pytest

from unitfree._tuning import gradient

pytestmark = pytest.mark.parametrize("is_squared", [True, False])


def make_arguments(is_squared):
    rng = np.random.default_rng(0)
    coordinates, targets = rng.normal(size=(40, 4)).astype("f"), rng.normal(size=(40, 2)).astype("f")
    coordinates[:, 3] = rng.integers(3, size=40) * gradient.CODE_SPACING
    coordinates[::7, 1] = coordinates[1::9, 3] = np.nan
    vote_weights = np.pad(rng.random((10, 40)) * (1 - np.eye(10, 40)), [(0, 0), (0, 24)]).astype("f")
    references = gradient.make_references(coordinates, 3, targets, is_squared)
    factors = np.array([0.3, 0.1, 0.05, 0.2], "f")
    return (
        coordinates,
        targets,
        (references, coordinates[:10], targets[:10], np.arange(10, dtype="f"), vote_weights, factors),
    )


def test_the_gradient_matches_finite_differences(is_squared):
    coordinates, targets, arguments = make_arguments(is_squared)
    _, queries, expected, query_weights, vote_weights, factors = arguments
    terms = np.abs(queries[:, None].astype(float) - coordinates) ** (1 + is_squared)
    terms[..., 3] = 2 * (terms[..., 3] != 0)
    terms = np.where(np.isnan(queries[:, None]), 0, np.nan_to_num(terms, nan=2))

    def compute_loss(factors):
        weights = np.exp(-terms @ factors) * vote_weights[:, :40]
        return query_weights @ ((weights @ targets / weights.sum(axis=1)[:, None] - expected) ** 2).sum(
            axis=1
        )

    differences = [
        (compute_loss(factors + step) - compute_loss(factors - step)) / 2e-6 for step in np.eye(4) * 1e-6
    ]
    # The kernel's weight (1 − x/64)**64 differs from exp(−x) by about x²/128 of itself.
    np.testing.assert_allclose(
        gradient.compute_gradient(*arguments), differences, atol=0.05 * max(np.abs(differences))
    )


def test_machine_code_and_numpy_give_the_same_bits(is_squared, monkeypatch):
    arguments = make_arguments(is_squared)[2]
    compiled = gradient.compute_gradient(*arguments)
    monkeypatch.setattr(gradient, "_accumulate_gradients", gradient._accumulate_gradients.__wrapped__)
    assert compiled.all() and gradient.compute_gradient(*arguments).tobytes() == compiled.tobytes()
