"""Input generators. Each is a deterministic function of its random source, so a seed fixes the data.

source             the random source, and `Problem`
kinds, small       the column generators, and the small tables made of them
large, composite   large tables of one layout, or of a distribution, an encoding and a row order
narrowing          converts tables and factors for code in float32
"""
