"""Profiles, which are the classes of equal rows within a group, and weighted pairs of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._jit import Array


class Profiles(NamedTuple):
    """Profiles are numbered controls first, and in lexicographic order within each group."""

    of_row: Array  # the profile of each row
    sizes: Array  # the number of rows of each profile
    sample_rows: Array  # one row of each profile
    is_treated: Array

    def sum_by_profile(self, profiles: Array, terms: Array) -> Array:
        """Return each profile's sum of `terms`, which are added in their order."""
        return np.bincount(profiles, terms, len(self.sizes)).astype(np.float64, copy=False)


class ProfilePairs(NamedTuple):
    """The matched pairs of profiles in lexicographic order. Each stands for all pairs of their rows."""

    focal: Array
    matches: Array
    distances: Array
    weights: Array  # of one pair of rows
    focal_weights: Array  # by profile: the total weight of one row's pairs, which is 1 if it is fully matched

    def compute_match_weights(self, profiles: Profiles) -> Array:
        """Return, by profile, the total weight with which one row serves as a match."""
        return profiles.sum_by_profile(self.matches, self.weights * profiles.sizes[self.focal])


def find_profiles(is_treated: Array, columns: Iterable[Array]) -> Profiles:
    """Group the rows by `is_treated` and `columns`. Missing cells are equal, and sort last."""
    ranks = is_treated.astype(np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        keys, ranks = np.unique(ranks * len(values) + codes, return_inverse=True)
        if len(keys) == len(ranks):  # no later column can change the order
            break
    sizes = np.bincount(ranks)
    sample_rows = np.empty(len(sizes), np.int64)
    sample_rows[ranks] = np.arange(len(ranks))
    return Profiles(ranks, sizes, sample_rows, is_treated[sample_rows])


def weight_pairs(
    profiles: Profiles, focal: Array, matches: Array, distances: Array, counts: Array, is_shared: bool
) -> ProfilePairs:
    """Sort the pairs, and divide each focal row's weight among its matches in proportion to `counts`.

    If `is_shared`, the rows of a focal profile share its `counts` matched rows. A row then has less than
    weight 1 if there are fewer of those than the profile has rows.
    """
    order = (focal * len(profiles.sizes) + matches).argsort()
    focal, matches, counts = focal[order], matches[order], counts[order]
    totals = profiles.sum_by_profile(focal, counts)
    capacities = profiles.sizes if is_shared else np.ones_like(profiles.sizes)
    weights = counts / (np.maximum(totals, capacities)[focal] * profiles.sizes[matches])
    return ProfilePairs(focal, matches, distances[order], weights, np.minimum(totals / capacities, 1.0))
