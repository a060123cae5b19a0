"""Writing one collection of `PGVector`'s table, and no row of any other."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.format import Sink
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Mode
from vecconv.formats.pgvector.binary_file import write_binary
from vecconv.formats.support.encoded_cells import encoded
from vecconv.frameworks.framework import ExtendedDatabase
from vecconv.stores.postgres.catalog import table_named
from vecconv.stores.postgres.references import references_to
from vecconv.stores.postgres.writing import Copy
from vecconv.stores.support.description import StoredDescription

_USUAL_METRIC = "cosine"  # which is not recorded
_TYPES = {"id": "varchar", "embedding": "vector", "document": "varchar", "cmetadata": "jsonb"}
_CREATE = """
    CREATE TABLE IF NOT EXISTS langchain_pg_collection (
        uuid uuid PRIMARY KEY, name varchar NOT NULL UNIQUE, cmetadata json);
    CREATE TABLE langchain_pg_embedding (
        id varchar PRIMARY KEY,
        collection_id uuid REFERENCES langchain_pg_collection ON DELETE CASCADE,
        embedding {}.vector, document varchar, cmetadata jsonb)"""
_INDEX = (
    "CREATE INDEX ix_cmetadata_gin ON langchain_pg_embedding USING gin (cmetadata jsonb_path_ops)"
)


class SharedRows(Copy):
    def __init__(self, database: ExtendedDatabase, name: str, schema: Schema, mode: Mode) -> None:
        shared, _, self._name = name.partition("/")
        table = table_named(database.base.connection, shared)
        super().__init__(table, schema, database.notes, database.base.connect)
        self._database, self._appends = database, mode in ("append", "merge")

    def merge(self, changes: Changes) -> None:
        self.write(chain(changes.changed, changes.added), changes.deleted)

    def write(self, batches: Iterable[Batch], deleted: list[str] | None = None) -> None:
        table = self._table
        if table.oid:
            self._refuse_table(deletes=bool(deleted) or not self._appends)
        else:
            self._run(_CREATE.format(self._extension()))
        its_id = self._enter()
        changes, self._sent = self._net_changes() if table.oid else {}, 0
        if not self._appends:
            self._delete("collection_id = %s", its_id)
        try:
            if deleted is None:
                written = self._copy(batches, its_id, table.sql)
            else:
                written = self._merge(batches, deleted, its_id)
        except table.connection.Error as error:
            if error.sqlstate != "23505":
                raise
            raise self._notes.error(
                "LangChain's ids are unique over all its collections, and another has one of "
                f"these ({show(error.diag.message_detail or '', 200)}); write to another database, "
                "or pass --drop-keys for new ids"
            ) from None
        if written < self._sent:
            raise self._refusal(f"has a trigger or a rule that drops {self._sent - written:,} rows")
        self._run("SET CONSTRAINTS ALL IMMEDIATE" if table.oid else _INDEX)
        if table.oid and (shrunk := self._shrunk_since(changes)):
            raise self._refusal(f"has a trigger or a rule that deletes rows of {listed(shrunk)}")

    def _delete(self, condition: str, *values: object) -> None:
        rows = f"FROM {self._table.sql} stored WHERE {condition}"
        self._run(f"DELETE {rows}", values)
        if self._run(f"SELECT {rows} LIMIT 1", values).rowcount:
            raise self._refusal("has a trigger or a rule that keeps rows which should go")

    def _merge(self, batches: Iterable[Batch], deleted: list[str], its_id: uuid.UUID) -> int:
        table, draft = self._table.sql, f"pg_temp.{self._draft}"
        names, is_ours = ", ".join([*_TYPES, "collection_id"]), f"stored.collection_id = '{its_id}'"
        self._run(
            f"CREATE TEMP TABLE {draft} ON COMMIT DROP AS SELECT {names} FROM {table} LIMIT 0"
        )
        self._copy(batches, its_id, draft)
        self._delete(f"{is_ours} AND id = ANY(%s)", deleted)
        match = f"{is_ours} AND stored.id = given.id"
        values = ", ".join(f"{name} = given.{name}" for name in _TYPES)
        changed = self._run(f"UPDATE {table} stored SET {values} FROM {draft} given WHERE {match}")
        added = self._run(
            f"INSERT INTO {table} ({names}) SELECT {names} FROM {draft} given "
            f"WHERE NOT EXISTS (SELECT FROM {table} stored WHERE {match})"
        )
        return int(changed.rowcount + added.rowcount)

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        # A new wrapper, as the tables may not have been there before.
        database = type(self._database)(self._database.inner, self._notes)
        rows = database.read(f"{self._table.name}/{self._name}", source, options)
        return rows.with_batches(rows.batches, metric=rows.schema.metric or _USUAL_METRIC)

    def _refuse_table(self, deletes: bool) -> None:
        table = self._table
        if not _TYPES.items() <= {name: c.type for name, c in table.columns.items()}.items():
            problem = "is not as langchain-postgres makes it"
        elif table.hides_rows:
            problem = "has row security"
        elif deletes and self._entry() and references_to(table):
            problem = "has rows that other tables refer to"
        else:
            return
        raise self._refusal(problem)

    def _refusal(self, problem: str) -> VecconvError:
        return self._notes.error(f"{show(self._table.name)} {problem}; write to another database")

    def _entry(self) -> Any:
        query = "SELECT uuid, cmetadata::text FROM langchain_pg_collection WHERE name = %s"
        return self._run(query, [self._name]).fetchone()

    def _enter(self) -> uuid.UUID:
        """The collection's id. Our description goes where the application has put nothing."""
        its_id, old = self._entry() or (uuid.uuid4(), None)
        own = self._schema.description
        metric = None if own.metric == _USUAL_METRIC else own.metric
        described = StoredDescription(metric=metric, metadata=own.metadata, vector_name="embedding")
        new = described.text if metric or own.metadata else None
        if self._appends or not (old in (None, "null") or StoredDescription.parse(old).is_ours):
            return its_id
        self._run(
            "INSERT INTO langchain_pg_collection (uuid, name, cmetadata) VALUES (%s, %s, %s) "
            "ON CONFLICT (uuid) DO UPDATE SET cmetadata = excluded.cmetadata",
            [its_id, self._name, new],
        )
        return its_id

    def _copy(self, batches: Iterable[Batch], its_id: uuid.UUID, table: str) -> int:
        pa = pyarrow()
        # A UUID is sent as its 16 bytes.
        kinds = {"document": pa.string(), "cmetadata": pa.json_(), "collection_id": pa.binary()}
        schema = replace(self._schema, columns=tuple(kinds), column_types=kinds)

        def stored() -> Iterator[Batch]:
            for batch in batches:
                columns = {
                    "cmetadata": encoded(batch.columns["cmetadata"], None, self._notes),
                    "collection_id": ArrowColumn(pa.repeat(its_id.bytes, len(batch))),
                }
                vectors = batch.vectors.astype("f4", copy=False)
                batch = replace(batch, vectors=vectors, columns={**batch.columns, **columns})
                self._sent += len(batch)
                yield self._for_jsonb(batch, ["cmetadata"])

        statement = f"COPY {table} (id, embedding, {', '.join(kinds)}) FROM STDIN"
        with (cursor := self._table.connection.cursor()).copy(
            f"{statement} (FORMAT binary)"
        ) as copy:
            write_binary(Sink(copy, self._notes), replace(schema, dtype=np.dtype("f4")), stored())
        return int(cursor.rowcount)
