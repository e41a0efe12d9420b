"""Neighbour selection and voting on plain intervals. This package does not know how they were computed.

    candidates        the candidate rows of a batch of queries, each with its distance interval
    selection         orders candidates by the neighbour rule
    voters            selects the k nearest rows with all their ties, and weights them
    targets           the class counts or exact target sums of each unique point
    class_pruning     omits the classes that cannot be predicted, where a point has very many
    class_scores      sums the weights of each class
    class_selection   the argmax of the class scores, with its tie-breaks
    class_certificate whether a unit conversion can change that argmax
    medians           the lower median of the class scores, for ordered classes
    means             the exactly rounded weighted mean of the voters' targets
    losses            the squared error of the weighted mean, for every k at once
    weight_function   voter weights from a user's function
    exact_ranks       replaces endpoints by their exact ranks, so that the same kernels resolve a near tie
    certificate       bounds the effect of a unit conversion on a fit
    monotonic, csr    helpers for result lists and for CSR offsets

An endpoint is a row's surrogate distance minus or plus its tie tolerance. A leader is a class that could have
the largest score. `_search/__init__.py` defines the other terms.

Each endpoint is known only to within an error bound. A kernel returns a result only if every value within
the bounds gives that result. It first tries the stability margins, which also cover a unit conversion, and
reports `STABLE`. It then tries the rounding errors alone, and reports `RESOLVED`. Otherwise the query is
`AMBIGUOUS`, and the caller repeats the call with exact ranks.
"""
