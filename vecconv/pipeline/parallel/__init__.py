"""Converting shard by shard, on processes or a Dask cluster."""
