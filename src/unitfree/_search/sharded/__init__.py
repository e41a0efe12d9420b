"""The backend whose rows stay on Dask's workers, with a shard for each block of the training table.

Ties are not transitive, so the shards' own k nearest rows cannot be merged. Each shard returns its candidates
instead, and the handler runs once on all of them: `shards_can_be_merged` in proofs_notes/coq/Statements.v.

    fitting        one pass summarises the blocks, and a second builds the shards
    targets        labels and values, split as the shards are
    backend        the task graph of a search: each block of queries goes to every shard, and is then merged
    shard_search   the candidates of one shard for a block of queries
    merge          the result, from the candidates of all shards

Only the first three import Dask.
"""
