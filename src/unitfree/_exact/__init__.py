"""Exact accumulation and correct rounding, shared by the column statistics and the voters' means.

An exact sum does not depend on the order of its terms, and each result is rounded once. Row order,
chunking and the thread count therefore cannot change a bit. Proofs: proofs_notes/02-exact-moments.md
and proofs_notes/09-votes.md.

    superaccumulator   long fixed-point numbers: adding floats and products, and propagating carries
    limbs              vector splitting of floats into parts whose sums and products are exact
    group_sums         the exact sum of each group of rows, as a short list of terms
    packing            superaccumulators → compact words → Python integers and fractions
    integers           arrays of floats → Python integers with a common exponent
    division           the correctly rounded quotient of two superaccumulators, inside a kernel
    rounding           correctly rounded quotients and square roots of Python integers
    double_double      approximations to about 100 bits, and a test of whether one rounds correctly
"""
