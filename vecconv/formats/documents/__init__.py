"""JSON documents that hold a whole table, which is rewritten as records for their reader."""
