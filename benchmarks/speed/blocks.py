"""Transform a Dask array of many small blocks, against `map_blocks` with the same arithmetic."""

import dask
import dask.array as da
import numpy as np

from unitfree import Scaler

from .timing import compare_with_peers, print_header


def run_section(block_count: int = 2000) -> None:
    table = np.random.default_rng(0).normal(size=(100 * block_count, 8))
    dask_array, scaler = da.from_array(table, chunks=(100, 8)), Scaler.fit(table)
    mu, sigma = scaler.mu, scaler.sigma
    print_header()
    for scheduler in "synchronous", "threads":
        with dask.config.set(scheduler=scheduler):
            compare_with_peers(
                f"transform of {block_count:,} blocks, {scheduler}",
                lambda: scaler.transform(dask_array).compute(),
                {"map_blocks": lambda: dask_array.map_blocks(lambda block: (block - mu) / sigma).compute()},
            )
