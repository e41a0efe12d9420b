"""The one search behind every query type, on rows in this process or in Dask shards.

A query type is a `ResultHandler`, as in faiss. It states how many candidates it needs, consumes batches of
them, and builds the result. A `SearchBackend` stores the rows and produces the batches, so any handler runs
on either backend.

    SearchBackend.run_queries(data, handler)            SearchBackend.run_leave_one_out(handler)
        │  reads the table into a QuerySet                  │  each training row excludes itself
        └──────────────────────┬────────────────────────────┘
                SearchBackend.search(queries, handler)
            ┌──────────────────┴───────────────────┐
    LocalBackend: pipeline.run_search       ShardedBackend: run_search on each shard, with a handler that
            │                                       │       only collects, then merge the candidates
            └──────────────────┬────────────────────┘
               handler.process_candidates(CandidateBatch)
                               │  ambiguous queries: exact_fallback calls it again with exact ranks
                      handler.get_result()

A few queries run the same kernels and handler in `small_batch`, and plain float64 ones skip validation too.
Dask queries and leave-one-out on shards build the sharded search's task graph without computing it.

For example, `Classifier.predict` passes a `ClassModeHandler`, and each chunk of queries goes through:

    generate_candidates (_index)     the points that could be among the k nearest
    expand_points (_index)           their rows
    fill_intervals (_metrics)        each row's distance interval
    select_voters, compute_class_scores, select_classes (_ranking)     called by the handler

Terms:

    point              a distinct training row. Duplicate rows share one. (In the public API: a 1-D query.)
    eligible row       a training row that the query's `RowSelector` allows
    reservoir          a query's bounded buffer of candidate points, with its pruning threshold, as in faiss
    entry              one (query, candidate row) pair of a batch, in CSR layout
    endpoints          the surrogate distance ± the tie tolerance. Two rows tie if their intervals overlap
    voter              a row that could be among the k nearest: one of them, or a row that ties with them
    stability margin   a bound on the change of an endpoint under any conversion of the columns' units
    to certify         to prove `stable`, by showing that a result holds within the stability margins
    range scale        a power of two on all distances of a pass, against overflow or underflow

Fitting:

    options          the options of a fit, checked before the data is read
    config           `IndexConfig`: the fitted state without the rows
    columns          the measured columns, with their divisors and their certificate
    diagnosis        after a failed fit, one error for all that is wrong with the table
    mahalanobis      fits that metric's matrix, and checks its columns
    given_scaler     matches a user's scaler to the training table

Searching:

    backend, local, sharded/     the interface, and its two implementations
    queries, results             the input and the output of a search
    handlers/                    one handler for each query type
    explanation                  the columns' terms in the distances to given rows
    pipeline                     the stages of a search on one index
    scheduling                   the order, chunks and threads of the queries
    tolerance                    the metric space and the pruning bound of a pass
    batch                        candidates with their distance intervals
    retries, far_queries         queries whose candidates overflowed their reservoir
    prefix_search                k-nearest queries among those, without collecting all their ties
    mismatch_levels              the distances at which categories make many rows tie
    exact_fallback               queries whose comparisons rounding could reverse
    small_batch                  the first stages on preallocated buffers, for a few queries

This package defines no compiled code.
"""
