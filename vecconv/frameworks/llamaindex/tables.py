"""In PostgreSQL, `docs` is the table `data_docs`, whose primary key only numbers the rows."""

from collections.abc import Iterable
from dataclasses import replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Mode, Transaction
from vecconv.frameworks.framework import ExtendedDatabase
from vecconv.frameworks.llamaindex.nodes import KEY, collection_name, table_name
from vecconv.stores.postgres.catalog import table_named
from vecconv.stores.postgres.writing import NewTable

_COLUMNS = {"id", "text", "metadata_", KEY, "embedding"}
_DERIVED = ("id", "text_search_tsv")


class WithNodeTables(ExtendedDatabase):
    def _has_nodes(self, table: str) -> bool:
        if table_name(collection_name(table)) != table:
            return False
        return table_named(self.base.connection, table).columns.keys() >= _COLUMNS

    def collections(self) -> list[str]:
        def shown(table: str) -> str:
            name = collection_name(table)
            return name if self._has_nodes(table) and not self.inner.find(name) else table

        return sorted(map(shown, self.inner.collections()))

    def find(self, name: str) -> str | None:
        """The table's own name serves too, though a writer has put the prefix before it again."""
        tables = table_name(name), collection_name(name)
        return self.inner.find(name) or next(filter(self._has_nodes, tables), None)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        if options.key not in (None, KEY) or not self._has_nodes(collection):
            return self.inner.read(collection, source, options)
        without = tuple(name for name in _DERIVED if name not in options.named_columns)
        rows: Reading = self.base.read(collection, source, replace(options, key=KEY), "", without)
        return rows

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        if schema.framework != "llamaindex" or mode not in ("create", "replace"):
            return self.inner.begin(collection, schema, mode)
        table = table_named(self.base.connection, collection)
        if "." in table.name or table.schema != (collection.rpartition(".")[0] or "public"):
            raise self.notes.error(
                f"LlamaIndex would not find the table {show(table.name, 200)} in the schema "
                f"{show(table.schema)}; pass --collection-name SCHEMA.NAME, of a schema that exists"
            )
        return _NewNodes(table, schema, self.notes, self.base.connect)


class _NewNodes(NewTable):
    serial_key = "id"

    def write(self, batches: Iterable[Batch]) -> None:
        super().write(batches)
        self._run(f"CREATE INDEX ON {self._new.sql} ((metadata_ ->> 'ref_doc_id'))")
