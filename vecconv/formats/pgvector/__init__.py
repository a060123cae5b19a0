"""PostgreSQL's COPY text for a key and a pgvector column: `key<TAB>[1,2.5]` on each line."""
