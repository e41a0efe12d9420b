"""Distances between queries and training rows, with proved error bounds.

The neighbour rule compares intervals, not distances: a pair at squared distance d² has the interval
[d² − w, d² + w], where the tie tolerance w covers the rounding of the inputs. Exact rationals are too slow
for every pair, so a kernel computes each interval in float64 with a bound on its own rounding error. A caller
needs rationals only for a comparison that this bound leaves ambiguous.

    MetricSpace (space) = Metric (minkowski) + the divisor and resolution of each column
         │
         ├─ every candidate pair ──────► intervals.fill_intervals            float64 with error bounds
         ├─ outside 2**±900 ───────────► distances.compute_scaled_intervals  an exponent for each pair
         └─ an ambiguous comparison ───► exact.compute_exact_interval        rationals

    Mahalanobis (mahalanobis) is the metric with a fitted matrix. Each of those three has a variant for it.

    RowSelector (selector) says which training rows are eligible for each query.

numba specialises each kernel on the class of `MetricSpace.metric`, so no loop branches on the metric.

A *scaled difference* is |q − x|/σ in one column. A *surrogate* is a distance raised to its metric's exponent,
which orders rows as the distance does and needs no square root. This package does not depend on the index or
on ranking.
"""
