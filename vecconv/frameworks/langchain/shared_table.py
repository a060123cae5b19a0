"""`PGVector` keeps all its collections in one table. To us, each is a collection."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Mode, Transaction
from vecconv.frameworks.framework import ExtendedDatabase

ROWS, NAMES = "langchain_pg_embedding", "langchain_pg_collection"
PREFIX = f"{ROWS}/"
"""Before a collection's name, it tells that from a table's."""
_OF_TABLE = ("collection_id", "uuid")
"""In the table of langchain-community, a row has a `uuid`, and the document's id is `custom_id`."""


class WithSharedTable(ExtendedDatabase):
    @cached_property
    def _is_there(self) -> bool:
        query = "SELECT has_table_privilege(to_regclass(%s), 'SELECT') AND to_regclass(%s) > 0"
        return bool(self.base.connection.execute(query, [NAMES, ROWS]).fetchone()[0])

    def _entry(self, name: str) -> Any:
        query = f"SELECT uuid, cmetadata::text FROM {NAMES} WHERE name = %s"
        asked = [name.removeprefix(PREFIX)]
        return self.base.connection.execute(query, asked).fetchone() if self._is_there else None

    def collections(self) -> list[str]:
        tables = self.inner.collections()
        if not self._is_there:
            return tables
        query = f"SELECT name FROM {NAMES} WHERE uuid IN (SELECT collection_id FROM {ROWS})"
        names = [
            PREFIX * (name in tables) + name for (name,) in self.base.connection.execute(query)
        ]
        return sorted([*names, *(name for name in tables if name != ROWS)])

    def find(self, name: str) -> str | None:
        if name.startswith(PREFIX):
            return name if self._entry(name) else None
        if self._entry(name) and name not in self.inner.collections():
            return PREFIX + name
        return self.inner.find(name)

    def attachments(self, collection: str) -> Attachments:
        if collection.startswith(PREFIX):
            return Attachments(is_ours=False)
        return self.inner.attachments(collection)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        if not collection.startswith(PREFIX):
            return self.inner.read(collection, source, options)
        from vecconv.stores.support.description import StoredDescription

        its_id, metadata = self._entry(collection)
        where = f"WHERE collection_id = '{its_id}'"
        rows: Reading = self.base.read(ROWS, source, options, where, _OF_TABLE)
        described = StoredDescription.parse(metadata)
        return replace(rows, schema=described.added_to(rows.schema))

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        if not collection.startswith(PREFIX):
            return self.inner.begin(collection, schema, mode)
        from vecconv.frameworks.langchain.shared_writing import SharedRows

        if schema.settings.get("postgres"):
            self.notes.warn(f"no index was built, as all of LangChain's collections share {ROWS}")
        return SharedRows(self, collection, replace(schema, settings={}), mode)
