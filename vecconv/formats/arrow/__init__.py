"""Arrow IPC, as a file (Feather) or a stream. Its columns follow the rules of Parquet."""
