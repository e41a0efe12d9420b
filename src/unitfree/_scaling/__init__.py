"""Column statistics and the affine map (x − μ)/σ. This package does not depend on search.

The sums are exact (see `_exact`), so row order, chunking and the thread count cannot change μ or σ.

    step             drivers                              kernels
    table → sums     dense_summation, sparse_summation    sum_kernels, weighted_sum_kernels,
                     (both fill `accumulators`)           sparse_sum_kernels; numpy_sums if interpreted
    sums → μ and σ   statistics, then fitting             estimates, which spare most columns exact rounding
    table → Σxy      cross_products, for correlations     cross_product_kernels
    x → (x − μ)/σ    dense_transform, sparse_transform    affine

`serialisation` reads and writes a scaler's JSON format.
"""
