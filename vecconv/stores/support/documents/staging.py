"""Whole or not at all, where a store has no transactions."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, compress
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Database, Mode, Transaction
from vecconv.stores.support.documents.cells import INCOMPLETE, Cells, CollectionDescription
from vecconv.stores.support.documents.lock import ServerLock
from vecconv.stores.support.documents.object_spool import ObjectSpool
from vecconv.stores.support.documents.pages import INCOMPLETE_ADVICE, rows_at_once
from vecconv.stores.support.documents.server import Portions, T
from vecconv.stores.support.documents.temporary_names import temporary_name

Request = tuple[list[Any], Array, list[Cells]]
"""Ids, vectors and cells, as the store takes them."""


def _hashes(ids: list[Any]) -> Array:
    return np.array([xxh3_64_intdigest(repr(its).encode()) for its in ids], np.uint64)


class StagedCollection(Transaction):
    """A new collection is filled under a temporary name.

    Rows for one that exists wait on disk until all have come. The commit then changes it request
    by request, having first noted on disk how to undo each. The hooks may raise `RequestTooLarge`.
    """

    def __init__(
        self, database: Database, name: str, schema: Schema, mode: Mode, notes: Notes
    ) -> None:
        self._database, self.name, self.schema = database, name, schema
        self.mode, self.notes, self.temporary = mode, notes, temporary_name()
        self.owns_temporary = False
        self.lock: ServerLock | None = None
        """To be checked ahead of the commit."""
        self.description = CollectionDescription()
        """To append, set it to the collection's. To refill, set it to those of the new rows."""
        self._portions: defaultdict[str, Portions] = defaultdict(Portions)
        self._files = ExitStack()
        self._is_in_place = mode in ("append", "merge", "refill")
        self._has_committed: bool | None = False

    @abstractmethod
    def encoded(self, batch: Batch) -> Request: ...

    @abstractmethod
    def create_temporary(self) -> None: ...

    @abstractmethod
    def drop_temporary(self) -> None: ...

    @abstractmethod
    def send(self, collection: str, request: Request) -> None:
        """Rows that it does not have."""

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

    def has_taken_name(self) -> bool | None:
        """After `take_name` has failed: whether the name has the new rows, or is as it was."""
        return None

    @abstractmethod
    def stored_ids(self) -> Iterator[list[Any]]:
        """To refill: all the collection's ids, in pages. Nothing is changed meanwhile."""

    @abstractmethod
    def fetch(self, ids: list[Any]) -> dict[Any, Any]:
        """To refill: by its id, each of these rows that it has, whole and fit to be pickled."""

    @abstractmethod
    def restore(self, rows: dict[Any, Any]) -> None:
        """To refill: put back what `fetch` gave. Any row with such an id gives way wholly."""

    @abstractmethod
    def overwrite(self, request: Request, old: dict[Any, Any]) -> None:
        """To refill: rows of which the `old` ones give way wholly. Best done in one request."""

    @abstractmethod
    def stored_metadata(self) -> Cells:
        """To refill: the collection's own."""

    @abstractmethod
    def update_metadata(self, changes: Cells) -> None:
        """To refill: set these, remove those that are None, and leave the rest."""

    def update(self, request: Request, old: dict[Any, Any]) -> None:
        """To merge: as `overwrite`, but what the schema lacks stays. See `cells.merged`."""
        raise NotImplementedError

    def request_rows(self, rows: list[Cells]) -> int:
        """How many rows like these to send at once."""
        return rows_at_once(self.schema.dim, rows)

    def write(self, batches: Iterable[Batch]) -> None:
        if not self._is_in_place:
            self.fill(self._cut(batches))
            return
        if self.mode == "append" and self.description.is_incomplete:
            raise self.notes.error(INCOMPLETE_ADVICE)
        self.warn_of_kills()
        self.spool(batches)

    def merge(self, changes: Changes) -> None:
        if self.description.is_incomplete and not changes.is_whole:
            raise self.notes.error(INCOMPLETE_ADVICE)
        self._changes = changes
        self.spool(chain(changes.changed, changes.added))

    def send_changes(self) -> None:
        """Deletes come last, so that a failure costs no row whose successor has yet to come."""
        rows, deleted = self.count(self.name), self._changes.deleted
        overwritten: set[Any] = set()  # two spellings of a key may have one id
        for request in self.requests:
            self._send(self.name, request, old := self._fetched(request[0]))
            rows += len(request[0]) - len(old)
            overwritten.update(old)
        step = rows_at_once(self.schema.dim, [])
        for keys in (deleted[start : start + step] for start in range(0, len(deleted), step)):
            ids, _, _ = self.encoded(Batch(np.zeros((len(keys), self.schema.dim), "f4"), keys))
            self._by_parts(self.delete, ids := [its for its in ids if its not in overwritten])
            rows -= len(ids)
        self._check_count(self.name, rows)

    def _merge(self) -> None:
        self._has_committed, changes = None, self._changes
        has_changes = bool(changes.deleted or next(iter(self.requests), None))
        if has_changes and changes.is_whole:
            self.update_metadata({INCOMPLETE: True})
        self.send_changes()
        if changes.is_whole and (has_changes or self.description.is_incomplete):
            self.update_metadata({INCOMPLETE: None})
        self._has_committed = True

    def warn_of_kills(self) -> None:
        name = show(self.name, 200)
        action, left = "append", f"some of them in {name}"
        if self.mode == "refill":
            action, left = "replace a collection", f"old and new ones in {name}, marked incomplete"
        self.notes.remark(
            f"the database cannot {action} at once: a kill in the last step, after all rows are "
            f"read and checked, leaves {left}"
        )

    def spool(self, batches: Iterable[Batch]) -> None:
        self.requests = self._new_spool()
        for request in self._cut(batches):
            self.requests.add(request)

    def fill(self, requests: Iterable[Request]) -> None:
        self.owns_temporary = True  # a request may take effect though its answer is lost
        self.create_temporary()
        self.send_all(self.temporary, requests)

    def send_all(self, collection: str, requests: Iterable[Request]) -> None:
        """To a collection that is empty."""
        sent = 0
        for request in requests:
            self._send(collection, request)
            sent += len(request[0])
        self._check_count(collection, sent)

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        if self._is_in_place:
            self.fill(self.requests)
        return self._database.read(self.temporary, source, options)

    def commit(self) -> None:
        if self.lock:
            self.lock.check()
        if not self._is_in_place:
            self._has_committed = None
            self.take_name()
            return
        if self.mode == "merge":
            self._merge()
            return
        undo = self._new_spool()
        before = self.stored_metadata() if self.mode == "refill" else None
        try:
            self._has_committed = None
            (self._append if before is None else self._refill)(undo)
        except BaseException:
            self._roll_back(undo, before)
            raise
        self._has_committed = True

    def has_committed(self) -> bool | None:
        if self._has_committed is None and not self._is_in_place:
            return self.has_taken_name()
        return self._has_committed

    def discard(self) -> None:
        self._files.close()
        try:
            if self.owns_temporary:
                self.drop_temporary()
        except Exception:
            self.notes.warn(f"the temporary collection {show(self.temporary)} may be left")

    def _append(self, undo: ObjectSpool) -> None:
        for request in self.requests:
            if len(set(ids := request[0])) < len(ids):
                raise self.notes.error("two of the keys would get the same id")
            if present := list(chain(*self._by_parts(self.present, ids))):
                raise self.notes.error(f"the collection has the id {show(str(present[0]))} already")
            undo.add((ids, {}))
            self._send(self.name, request)

    def _refill(self, undo: ObjectSpool) -> None:
        """New rows come before old ones go, so that a key which both have is never missing."""
        self.update_metadata({INCOMPLETE: True})
        hashes = [_hashes([])]
        for request in self.requests:
            undo.add((request[0], old := self._fetched(request[0])))
            self._send(self.name, request, old)
            hashes.append(_hashes(request[0]))
        new, stale = np.sort(np.concatenate(hashes)), self._new_spool()
        for ids in self.stored_ids():
            its = _hashes(ids)
            is_old = new.searchsorted(its, "left") == new.searchsorted(its, "right")
            stale.add(list(compress(ids, is_old)))
        step = rows_at_once(self.schema.dim, [])
        for ids in stale:
            for start in range(0, len(ids), step):
                undo.add((some := ids[start : start + step], self._fetched(some)))
                self._by_parts(self.delete, some)
        self._check_count(self.name, len(new))
        self.update_metadata({**self.description.entries, INCOMPLETE: None})

    def _fetched(self, ids: list[Any]) -> dict[Any, Any]:
        return {its: row for rows in self._by_parts(self.fetch, ids) for its, row in rows.items()}

    def _roll_back(self, undo: ObjectSpool, metadata: Cells | None) -> None:
        name = show(self.name, 200)
        try:
            for ids, old in reversed(undo):
                self._by_parts(self.delete, [its for its in ids if its not in old])
                self._restore(old)
        except Exception:
            self.notes.warn(f"some of the new rows may be left in {name}")
            return
        self._has_committed = False
        try:
            if metadata is not None:
                ours = (*self.description.entries, INCOMPLETE)
                self.update_metadata({fact: metadata.get(fact) for fact in ours})
        except Exception:
            self.notes.warn(f"{name} has its old rows, but may be left marked as incomplete")

    def _restore(self, old: dict[Any, Any]) -> None:
        def restore(ids: list[Any]) -> None:
            self.restore({its: old[its] for its in ids})

        self._by_parts(restore, list(old))

    def _by_parts(self, call: Callable[[list[Any]], T], ids: list[Any]) -> list[T]:
        portions = self._portions[call.__name__]
        return list(portions.each(len(ids), lambda part: call(ids[part])))

    def _send(self, collection: str, request: Request, old: dict[Any, Any] | None = None) -> None:
        def send(part: slice) -> None:
            ids, vectors, rows = request
            some = ids[part], vectors[part], list(map(dict, rows[part]))  # a hook may alter them
            if old is None:
                self.send(collection, some)
            else:
                put = self.update if self.mode == "merge" else self.overwrite
                put(some, {its: old[its] for its in some[0] if its in old})

        list(self._portions["send"].each(len(request[0]), send))

    def _check_count(self, collection: str, sent: int) -> None:
        if (kept := self.count(collection)) != sent:
            raise self.notes.error(f"the database kept {kept:,} of {sent:,} rows")

    def _new_spool(self) -> ObjectSpool:
        return self._files.enter_context(closing(ObjectSpool()))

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
