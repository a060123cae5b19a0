"""Tables on a PostgreSQL server with pgvector."""
