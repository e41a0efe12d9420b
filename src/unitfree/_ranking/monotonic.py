"""Makes distances agree with the order of their list.

Tied rows are listed by index, so a distance can decrease, or exceed the radius, by the tie tolerance. A
consumer that sorts or filters the list again would then break the tie by rounding error.
"""

from .._jit import Array, Out, kernel, unsigned


@kernel(estimate_cost=lambda offsets, radii, distances: len(distances))
def make_distances_monotonic(offsets: Array, radii: Array, distances: Out) -> None:
    """Replace each list of `distances` by its cumulative maximum, clipped to the list's radius."""
    for query in range(len(radii)):
        max_distance = 0.0
        for entry in range(unsigned(offsets[query]), unsigned(offsets[query + 1])):
            max_distance = max(max_distance, distances[entry])
            distances[entry] = min(max_distance, radii[query])
