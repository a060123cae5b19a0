"""Whole or not at all, where a store has no transactions."""

import os
import pickle
import re
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Mode, Transaction
from vecconv.stores.support.documents.cells import Cells
from vecconv.stores.support.documents.pages import rows_at_once

Request = tuple[list[Any], Array, list[Cells]]
"""Ids, vectors and cells, as the store takes them."""


def temporary_name() -> str:
    return f"vecconv-{os.urandom(6).hex()}"


def is_temporary(name: str) -> bool:
    return re.fullmatch(r"vecconv-[0-9a-f]{12}(-old)?", name) is not None


def warn_of_leftovers(names: Iterable[str], notes: Notes) -> None:
    if left := sorted(filter(is_temporary, names)):
        notes.warn(
            f"has the temporary collections {listed(left)}, from a run that was killed or is still "
            "going; --collection reads one, and the database's own client deletes it"
        )


class StagedCollection(Transaction):
    """New rows fill a temporary collection. Rows to append wait on disk until all have come."""

    def __init__(
        self, database: Database, name: str, schema: Schema, mode: Mode, notes: Notes
    ) -> None:
        self._database, self.name, self.schema = database, name, schema
        self.mode, self.notes, self.temporary = mode, notes, temporary_name()
        self.owns_temporary = False
        self._spool: IO[bytes] | None = None
        self._requests = 0

    @abstractmethod
    def encoded(self, batch: Batch) -> Request: ...

    @abstractmethod
    def create_temporary(self) -> None: ...

    @abstractmethod
    def drop_temporary(self) -> None: ...

    @abstractmethod
    def send(self, collection: str, request: Request) -> None: ...

    @abstractmethod
    def count(self, collection: str) -> int: ...

    @abstractmethod
    def present(self, ids: list[Any]) -> list[Any]:
        """Those that the collection has already."""

    @abstractmethod
    def delete(self, ids: list[Any]) -> None: ...

    @abstractmethod
    def take_name(self) -> None:
        """Clear `owns_temporary` as soon as its rows must not be dropped."""

    def request_rows(self, rows: list[Cells]) -> int:
        """How many rows like these to send at once."""
        return rows_at_once(self.schema.dim, rows)

    def write(self, batches: Iterable[Batch]) -> None:
        if self.mode != "append":
            self._fill(self._cut(batches))
            return
        self.notes.warn(
            f"the database cannot append at once: a kill in the last step, after all rows are read "
            f"and checked, leaves some of them in {show(self.name, 200)}"
        )
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        for request in self._cut(batches):
            if present := self.present(request[0]):
                raise self.notes.error(f"the collection has the id {show(str(present[0]))} already")
            pickle.dump(request, self._spool)
            self._requests += 1

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        if self.mode == "append":
            self._fill(self._spooled(self._requests))
        return self._database.read(self.temporary, source, options)

    def commit(self) -> None:
        if self.mode != "append":
            self.take_name()
            return
        begun = 0
        try:
            for request in self._spooled(self._requests):
                begun += 1
                self.send(self.name, request)
        except BaseException:
            try:
                for ids, _, _ in self._spooled(begun):
                    self.delete(ids)
            except Exception:
                self.notes.warn(f"some of the new rows may be left in {show(self.name, 200)}")
            raise

    def discard(self) -> None:
        if self._spool:
            self._spool.close()
        try:
            if self.owns_temporary:
                self.drop_temporary()
        except Exception:
            self.notes.warn(f"the temporary collection {show(self.temporary)} may be left")

    def _cut(self, batches: Iterable[Batch]) -> Iterator[Request]:
        ids: list[Any] = []
        vectors, rows = np.empty((0, self.schema.dim), np.float32), list[Cells]()
        for new_ids, new_vectors, new_rows in map(self.encoded, filter(len, batches)):
            ids, rows = ids + new_ids, rows + new_rows
            vectors, step = np.concatenate([vectors, new_vectors]), self.request_rows(new_rows)
            while len(ids) >= step:
                yield ids[:step], vectors[:step], rows[:step]
                ids, vectors, rows = ids[step:], vectors[step:], rows[step:]
        if ids:
            yield ids, vectors, rows

    def _fill(self, requests: Iterable[Request]) -> None:
        self.create_temporary()
        self.owns_temporary, sent = True, 0
        for request in requests:
            self.send(self.temporary, request)
            sent += len(request[0])
        if (kept := self.count(self.temporary)) != sent:
            raise self.notes.error(f"the database kept {kept:,} of {sent:,} rows")

    def _spooled(self, count: int) -> Iterator[Request]:
        assert self._spool is not None
        self._spool.seek(0)
        for _ in range(count):
            yield pickle.load(self._spool)  # our own, from a file without a name
