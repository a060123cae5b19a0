"""The file of Milvus Lite 2: SQLite, with a protobuf message for each row."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from vecconv.core.batch import Schema
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Mode, Transaction
from vecconv.stores.milvus.messages import MilvusCollection, column, pairs, parsed
from vecconv.stores.milvus.reading import Columns, read_entities
from vecconv.stores.sqlite.opening import ReadOnlyFile, plain_connection
from vecconv.stores.support.documents.pages import Paging
from vecconv.stores.support.sql import quoted

_META = "FROM collection_meta WHERE meta_type = ?"


class Lite2File(Database):
    def __init__(self, path: Path, notes: Notes) -> None:
        with ExitStack() as stack:
            self._file = ReadOnlyFile(path, notes, stack)
            self._run = stack.enter_context(plain_connection(self._file.uri)).execute
            self._run("BEGIN")
            self._stack = stack.pop_all()

    def collections(self) -> list[str]:
        return sorted(name for (name,) in self._run(f"SELECT collection_name {_META}", ["schema"]))

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        meta = f"SELECT string_field, CAST(blob_field AS BLOB) {_META} AND collection_name = ?"
        indexes = {n: pairs(parsed(raw)[5]) for n, raw in self._run(meta, ["index", collection])}
        schema = self._run(meta, ["schema", collection]).fetchone()[1]
        # A key that was inserted again has a row for each time.
        table = quoted(collection)
        latest = f"FROM {table} WHERE id IN (SELECT max(id) FROM {table} GROUP BY milvus_id)"

        def pages(names: list[str], paging: Paging) -> Iterator[Columns]:
            cursor = self._run(f"SELECT CAST(data AS BLOB) {latest} ORDER BY id")
            while rows := cursor.fetchmany(paging.rows):
                columns: Columns = defaultdict(list)
                for (raw,) in rows:
                    cells = dict(map(column, parsed(raw)[1]))
                    for name in names:
                        columns[name].append(next(iter(cells.get(name, ())), None))
                yield columns
            self._file.check_unchanged()

        (count,) = self._run(f"SELECT count(*) {latest}").fetchone()
        stored = MilvusCollection.parse(schema, {}, indexes)
        return read_entities(stored, count, pages, source, options)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        raise AssertionError("it is not opened for writing")

    def close(self) -> None:
        self._stack.close()
