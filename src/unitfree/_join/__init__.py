"""The nearest-neighbour join of two frames.

join       reads the arguments, fits an index on the right frame, and searches it with the left one
assembly   builds the joined frame from the matches, with its nulls and its column names
"""

from .join import join_nearest

__all__ = ["join_nearest"]
