"""What PostgreSQL holds with pgvector."""

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database, Store
from vecconv.formats.pgvector.copy_format import CopyFormat


class Postgres(Store):
    name = "postgres"
    description = "PostgreSQL with pgvector: a table with a vector, halfvec or bit column"
    schemes = ("postgresql", "postgres")
    is_embedded = False
    longest_name, odd_in_names = 63, r"\0"
    options = Store.options | {"index"}
    dtypes = ("float32", "float16")
    key_rule, max_dim = CopyFormat.key_rule, CopyFormat.max_dim
    needs_column_types = True
    merges = True
    holds_json = True
    holds_bits = True
    vector_kinds, sparse_limits = ("dense", "sparse"), (1_000_000_000, 16_000)
    metrics = (*Store.metrics, "l1", "hamming", "jaccard")

    def names_taken_by(self, name: str) -> list[str]:
        return [name.removeprefix("public.")]

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        from vecconv.stores.postgres.database import PostgresServer

        return PostgresServer(location, notes, writes)
