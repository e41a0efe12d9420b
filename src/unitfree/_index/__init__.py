"""The search index, which generates a small superset of each query's neighbours.

The index decides no answer. It discards a point only under a proved lower bound on its distance, and the
caller ranks the remaining candidates from their original values. So the tree's shape, the filter and the
order of the queries affect speed alone, and any of them can be heuristic. Proof: proofs_notes/05-filter.md.

Three methods cover the range of tables. A k-d tree prunes well in few dimensions. PCA lets it prune
correlated columns too. Where nothing is pruned, the traversal becomes a blocked scan of quantised codes.

    build.build_index
      duplicates        stores equal rows once, as a *point*
      whitening         replaces the columns by whitened coordinates, for the Mahalanobis metric
      pca               replaces the columns by 16 coordinates in the tree, if those explain the variance
      tree, boxes       builds the k-d tree, and the bounding box of each node
      filters/          encodes each leaf's points
      constraint_cells  orders and bounds the cells that the constraints test

    candidate_generation.generate_candidates, for each block of 256 queries
      start_nodes ──► traversal ──► scan ──► reservoirs ──► CandidatePoints ──► duplicates.expand_points
      a node near     the next      scores   keep the hits,
      each query      leaf          a leaf   lower the thresholds
                          ▲           ▲         │
                          └───────────┴─────────┘ a threshold prunes both boxes and scores

Until those kernels are worth compiling or loading, `deferral` leaves the boxes and the filter out, and
`exhaustive_scan` generates the candidates in NumPy.

numba specialises these kernels on the classes of the metric and the filter, so no loop branches on either.
"""
