"""Reading a Chroma folder's own files, without the client."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any
from uuid import UUID

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.stores.chroma import log
from vecconv.stores.chroma.catalog import check_unchanged, file_versions
from vecconv.stores.chroma.database import ChromaDatabase
from vecconv.stores.chroma.records import DOCUMENT, ChromaReader
from vecconv.stores.chroma.saved_index import (
    COPY_AGAIN,
    HEADER,
    VERSION,
    SavedIndex,
    as_if_indexed,
    check_index,
)
from vecconv.stores.chroma.settings import configuration_in, space_of
from vecconv.stores.chroma.store import CATALOG
from vecconv.stores.sqlite.opening import ReadOnlyFile, plain_connection
from vecconv.stores.support.documents.cells import Cells
from vecconv.stores.support.documents.pages import Page, Paging

_NEWEST = {"embeddings_queue": 2, "metadb": 6, "sysdb": 10}
"""The last migration that we know of each part of the catalog."""
_SEGMENTS = {"urn:chroma:segment/vector/hnsw-local-persisted", "urn:chroma:segment/metadata/sqlite"}
_IN_SEGMENT = "SELECT id FROM embeddings WHERE segment_id = ?"
_IN_DEFAULT_DATABASE = (
    " WHERE database_id IN (SELECT id FROM databases "
    "WHERE name = 'default_database' AND tenant_id = 'default_tenant')"
)


@dataclass(frozen=True)
class CollectionModel:
    """With the names of the client's own."""

    id: str
    name: str
    dimension: int | None
    metadata: Cells
    configuration_json: Cells
    serialized_schema: Cells


class FolderFiles(ChromaDatabase):
    def __init__(self, path: Path, notes: Notes) -> None:
        self.path, self.notes, self._as_opened = path, notes, file_versions(path)
        with ExitStack() as stack:
            self._uri = ReadOnlyFile(path / CATALOG, notes, stack).uri
            with self.opened() as sql:
                query = "SELECT dir, max(version) FROM migrations GROUP BY dir"
                has_any = sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'")
                self.migrations = dict(sql.execute(query)) if has_any.fetchall() else {}
            self._stack = stack.pop_all()

    @contextmanager
    def opened(self) -> Iterator[Connection]:
        """Only for a moment, as a lock would fail an application's writes."""
        try:
            with plain_connection(self._uri) as sql:
                yield sql
        finally:
            check_unchanged(self.path, self._as_opened, self.notes)

    def is_known(self) -> bool:
        found = self.migrations
        if found.keys() != _NEWEST.keys() or any(found[part] > _NEWEST[part] for part in found):
            return False
        with self.opened() as sql:
            kinds = {kind for (kind,) in sql.execute("SELECT type FROM segments")}
        headers = (h for h in self.path.glob(f"*/{HEADER}") if h.stat().st_size >= len(VERSION))
        return kinds <= _SEGMENTS and all(
            np.fromfile(header, np.uint8, len(VERSION)).tobytes() == VERSION for header in headers
        )

    @cached_property
    def _by_name(self) -> dict[str, CollectionModel]:
        models = {}
        with self.opened() as sql:
            where = _IN_DEFAULT_DATABASE * (self.migrations["sysdb"] >= 4)
            found = sql.execute(f"SELECT * FROM collections{where}")
            for row in found:
                its = dict(zip((column[0] for column in found.description), row, strict=True))
                stated, schema = (
                    json.loads(its.get(name) or "{}") for name in ("config_json_str", "schema_str")
                )
                metadata = _metadata(sql, "collection", its["id"])
                settings = configuration_in(stated, schema)
                models[its["name"]] = CollectionModel(
                    its["id"], its["name"], its.get("dimension"), metadata, settings, schema
                )
        return models

    def _listed(self) -> list[Any]:
        return list(self._by_name.values())

    def find(self, name: str) -> str | None:
        if not self._has_listed:
            self._models()  # which names what killed runs have left
        return name if name in self._by_name else None

    def model(self, name: str) -> CollectionModel:
        return self._by_name[name]

    def records(self, name: str) -> ChromaReader:
        return _FileReader(self, self.model(name))

    def begin(self, *_: Any) -> Any:
        raise NotImplementedError

    def reuse(self) -> bool:
        return True

    def close(self) -> None:
        self._stack.close()


def _metadata(sql: Connection, owner: str, its_id: str) -> Cells:
    """Of a collection or a segment. The column for booleans came later."""
    query = f"SELECT * FROM {owner}_metadata WHERE {owner}_id = ? ORDER BY key"
    return {
        name: bool(cell) if kind == 3 else cell
        for _, name, *cells in sql.execute(query, (its_id,))
        for kind, cell in enumerate(cells)
        if cell is not None
    }


class _FileReader(ChromaReader):
    def __init__(self, files: FolderFiles, model: CollectionModel) -> None:
        self._files = files
        with files.opened() as sql:
            query = "SELECT scope, id, seq_id FROM segments LEFT JOIN max_seq_id ON id = segment_id"
            found = sql.execute(f"{query} WHERE collection = ?", (model.id,)).fetchall()
            self._segments = {scope: its_id for scope, its_id, _ in found}
            self._applied = {
                scope: int.from_bytes(last) if type(last) is bytes else last
                for scope, _, last in found
            }
            """The last entry of the log that each segment has."""
            if self._segments.keys() != {"VECTOR", "METADATA"}:
                raise files.notes.error(f"{show(model.name, 200)} lacks a segment; {COPY_AGAIN}")
            legacy_space = _metadata(sql, "segment", self._segments["VECTOR"]).get("hnsw:space")
        super().__init__(model, space_of(model, legacy_space), files.notes)

    @cached_property
    def _rows(self) -> tuple[Array, log.Changes]:
        """The numbers of the catalog's rows that are still there, and what the log adds to them."""
        query, segment = _IN_SEGMENT, self._segments["METADATA"]
        with self._files.opened() as sql:
            number_of = partial(self._number_of, sql)
            after = self._applied["METADATA"] or 0
            changes = log.replay(sql, self._model.id, after, number_of, of_vectors=False)
            numbers = np.sort(np.fromiter((n for (n,) in sql.execute(query, (segment,))), np.int64))
            gone = [number_of(key)[0] for key in changes.deleted]
        return np.delete(numbers, np.searchsorted(numbers, gone)), changes

    def _number_of(self, sql: Connection, key: str) -> Any:
        given = self._segments["METADATA"], key
        return sql.execute(f"{_IN_SEGMENT} AND embedding_id = ?", given).fetchone()

    @cached_property
    def _nested(self) -> dict[str, list[int]]:
        entries: dict[str, list[int]] = {}
        with self._files.opened() as sql:
            for key, number in log.nested_entries(sql, self._model.id):
                entries.setdefault(key, []).append(number)
        if entries:
            self._notes.warn(f"rows whose nested metadata was read as JSON text: {len(entries):,}")
        return entries

    @cached_property
    def _vectors(self) -> tuple[SavedIndex | None, log.Changes]:
        folder = self._files.path / str(UUID(self._segments["VECTOR"]))
        index, after = None, self._applied["VECTOR"]
        with self._files.opened() as sql:
            if check_index(folder, bool(after), self._notes, COPY_AGAIN):
                index = SavedIndex(folder, self._dim, self._space == "cosine", self._notes)
                after = index.last_logged if after is None else after
            had = (index.labels if index else {}).__contains__
            return index, log.replay(sql, self._model.id, after or 0, had, of_vectors=True)

    def _count(self) -> int:
        return len(self._rows[0]) + len(self._rows[1].added)

    def _first_metadatas(self, count: int) -> list[Cells]:
        with self._files.opened() as sql:
            return self._stored(sql, *self._between(0, count), wants_cells=True)[1]

    def _pages(self, skip: int, paging: Paging) -> Iterator[Page]:
        while skip < self._count():
            page = self._page(*self._between(skip, skip + paging.rows), paging)
            skip += len(page.ids)
            yield page

    def _pages_of(self, ids: list[str], paging: Paging) -> Iterator[Page]:
        changes = self._rows[1]
        with self._files.opened() as sql:
            found = [self._number_of(sql, its) for its in ids if its not in changes.deleted]
        added = [its for its in ids if its in changes.added]
        yield self._page(sorted(number for (number,) in filter(None, found)), added, paging)

    def _page(self, numbers: list[int], added: list[str], paging: Paging) -> Page:
        with self._files.opened() as sql:
            ids, rows = self._stored(sql, numbers, added, paging.wants_cells)
            vectors = self._vectors_of(sql, ids)
        texts, uris = ([row.pop(n, None) for row in rows] for n in (DOCUMENT, "chroma:uri"))
        return self._page_of(ids, vectors, rows, texts, uris)

    def _between(self, start: int, stop: int) -> tuple[list[int], list[str]]:
        """The numbers of the catalog's rows, and the ids of those that only the log has."""
        numbers = self._rows[0]
        added = self._added[max(0, start - len(numbers)) : max(0, stop - len(numbers))]
        return numbers[start:stop].tolist(), added

    def _stored(
        self, sql: Connection, numbers: list[int], added: list[str], wants_cells: bool
    ) -> tuple[list[str], list[Cells]]:
        """The ids and cells of these rows, with the cells in the order of their names."""
        changes = self._rows[1]
        ids: list[str] = []
        by_number: dict[int, Cells] = {number: {} for number in numbers}
        if by_number:
            first, last = min(by_number), max(by_number)
            is_dense = last - first < len(by_number)
            chosen = f"BETWEEN {first} AND {last}" if is_dense else f"IN {(*by_number, last)}"
            query = f"SELECT embedding_id FROM embeddings WHERE id {chosen} ORDER BY id"
            ids = [key for (key,) in sql.execute(query)]
            if wants_cells:
                self._fill_cells(sql, chosen, by_number)
        ids, rows = ids + added, [*by_number.values(), *({} for _ in added)]
        for at, key in enumerate(ids if wants_cells and (changes.entries or self._nested) else ()):
            row: Cells = {}
            for number in self._nested.get(key, ()):
                row |= log.logged_cells(sql, number, only_nested=True)
            row |= rows[at]
            for number in changes.entries.get(key, ()):
                row |= log.logged_cells(sql, number)
            rows[at] = {name: row[name] for name in sorted(row) if row[name] is not None}
        return ids, rows

    @cached_property
    def _added(self) -> list[str]:
        return list(self._rows[1].added)

    def _fill_cells(self, sql: Connection, chosen: str, rows: dict[int, Cells]) -> None:
        version = self._files.migrations["metadb"]
        flag = "bool_value" if version >= 2 else "NULL"
        query = f"SELECT id, key, coalesce(string_value, int_value, float_value), {flag} FROM "
        for number, name, cell, flag in sql.execute(
            f"{query} embedding_metadata WHERE id {chosen} ORDER BY id, key"
        ):
            if cell is not None or flag is not None:
                rows[number][name] = bool(flag) if cell is None else cell
        if version < 6:
            return
        lists: dict[int, Cells] = {}
        for number, name, cell, flag in sql.execute(
            f"{query} embedding_metadata_array WHERE id {chosen} ORDER BY id, key, rowid"
        ):
            items = lists.setdefault(number, {}).setdefault(name, [])
            items.append(bool(flag) if cell is None else cell)
        for number, cells in lists.items():
            rows[number] = dict(sorted((rows[number] | cells).items()))

    def _vectors_of(self, sql: Connection, ids: list[str]) -> Any:
        """A matrix, unless a row has no vector or one of another width."""
        index, changes = self._vectors
        vectors = np.zeros((len(ids), self._dim), np.float32)
        found = index.fill(vectors, ids) if index else np.zeros(len(ids), bool)
        odd: dict[int, Array | None] = dict.fromkeys(np.flatnonzero(~found).tolist())
        logged = []
        for row, key in enumerate(ids if changes.entries or changes.deleted else ()):
            if key in changes.entries:
                odd[row] = vector = log.logged_vector(sql, changes.entries[key][-1])
                if len(vector) == self._dim:
                    vectors[row] = odd.pop(row)
                    logged.append(row)
            elif key in changes.deleted:
                odd[row] = None
        if logged and self._space == "cosine":
            vectors[logged] = as_if_indexed(vectors[logged])
        return [odd.get(row, its) for row, its in enumerate(vectors)] if odd else vectors
