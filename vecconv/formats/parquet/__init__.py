"""Parquet, through pyarrow: a list or a column for each value, with a key and other columns."""
