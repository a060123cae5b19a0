"""PostgreSQL's COPY files, as text and binary, for a table with a pgvector column."""
