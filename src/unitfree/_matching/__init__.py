"""Matches treated rows to control rows, as a thin layer on the search.

Rows of one group that are equal in every matching column form a *profile*. Matching, weights and estimates
are computed between profiles, which are numbered in lexicographic order. Row order therefore cannot change a
bit, and duplicates cost nothing until the pairs are listed. The *focal* rows are those that look for matches:
the treated for "att", the controls for "atc", and all rows for "ate".

    match        `match_rows`: the options and the flow
    variables    reads the treatment and the outcome, and keeps both out of the matching columns
    profiles     groups equal rows, and holds the weighted pairs of profiles
    greedy       matching without replacement
    effects      the estimate and its standard error
    balance      standardised mean differences and variance ratios
    result       the public class `Matching`

Proofs: proofs_notes/12-matching.md.
"""

from .effects import Effect
from .match import match_rows
from .result import Matching

__all__ = ["Effect", "Matching", "match_rows"]
