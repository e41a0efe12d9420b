"""Leaf filters, which store each leaf's points as short codes and bound distances from those codes.

Scanning a leaf is the inner loop of a search. Codes of 8 to 32 bits put more points in each vector and cache
line than float64 does. Unlike faiss's scalar quantisers, a filter has a proved error bound, so it discards
only points that cannot be neighbours, and every filter gives the same answers. Codes are relative to the
leaf's centre and scale, so that offsets, clusters and outliers elsewhere cost no precision.

    Euclidean?                                                                     (selection)
     ├─ no ───────────────────────────────────► Float32Filter   lower and upper bounds from the codes
     └─ yes
         ├─ PCA describes most leaves well ───► PcaFilter       lower bounds from the codes, then `refine`
         ├─ 32 to 2,048 numeric columns and ──► Int8Filter      lower bounds from the codes, then `refine`
         │  few missing cells, on x86-64                        (from 16 columns if int16 codes do not apply)
         ├─ complete numeric rows ────────────► Int16Filter     lower and upper bounds from the codes
         └─ otherwise ────────────────────────► Float32Filter

A query that lacks a cell of the PCA basis gets the filter that the table would have without PCA.

`base.LeafFilter` is the interface, and numba specialises the kernels on the filter's class. The scan calls:

    encode_queries ──► score_codes ──────────► bound_distance
    for each packet    for each tile of        for each hit, which is a point whose score
    of queries         queries, on all points  is within the query's threshold

`dot_products` holds the scoring loop of the three integer filters, and `corrections` the int8 filter's terms
for categories and missing cells. Proofs: proofs_notes/05-filter.md and 15-mixed-filters.md.
"""
