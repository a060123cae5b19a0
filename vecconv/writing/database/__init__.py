"""Writing a collection of a database."""
