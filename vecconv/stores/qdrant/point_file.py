"""A local collection's storage.sqlite, which has each point as a pickle. None is ever run."""

import base64
import io
import json
import pickle  # only to write
import re
import uuid
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.formats.pickled.cells import NotData, as_cell
from vecconv.formats.pickled.machine import unpickle
from vecconv.formats.pickled.values import Budget, Floats, Instance, described
from vecconv.stores.qdrant.points import ids_for, models, page_of
from vecconv.stores.support.documents.cells import Cells, in_json_types
from vecconv.stores.support.documents.pages import Page, Paging

_USUAL_KEY = re.compile(rb"(?s)\x80\x04(?:K.|M..|\x95.{8}(?:[MJ\x8a].*|\x8c\$[0-9a-f-]{36}\x94))\.")
_INTEGER = re.compile(r"-?[0-9]{1,40}")
_FACTS = "vecconv"
"""A table beside the points. Clients before 1.16 fail on `metadata` in meta.json."""


def stored_metadata(connection: Any) -> Cells:
    query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
    if not connection.execute(query, [_FACTS]).fetchall():
        return {}
    return {n: json.loads(fact) for n, fact in connection.execute(f"SELECT * FROM {_FACTS}")}


def store_metadata(connection: Any, entries: Cells) -> None:
    connection.execute(f"CREATE TABLE IF NOT EXISTS {_FACTS} (name TEXT PRIMARY KEY, value TEXT)")
    rows = [(name, json.dumps(entry)) for name, entry in entries.items()]
    connection.executemany(f"REPLACE INTO {_FACTS} VALUES (?, ?)", rows)


def stored_key(point_id: int | str) -> str:
    return base64.b64encode(pickle.dumps(point_id, 4)).decode()


def _usual_id(point_id: Any) -> int | str:
    if type(point_id) not in (int, str):
        raise NotData(f"{described(point_id)} as its id")
    try:
        return point_id if type(point_id) is int else str(uuid.UUID(point_id))
    except ValueError:
        return str(point_id)


def _numbers(vector: Any, budget: Budget) -> Any:
    if type(vector) is Floats and isinstance(vector.items, array):
        return vector.items
    values = as_cell(vector, budget)
    if values is None or (type(values) is list and {float, int}.issuperset(map(type, values))):
        return values
    raise NotData("a vector of other things than numbers")


class PointFile:
    def __init__(self, connection: Any, notes: Notes, after: int = 0) -> None:
        self._connection, self._notes, self._after = connection, notes, after
        self.rows, self._outdated = 0, set[int]()
        self.oddly_keyed = self._survey()
        """The rows of each id under another key than `stored_key` gives."""

    def _source(self, content: bytes) -> Source:
        return Source(io.BytesIO(content), self._notes, size=len(content))

    def _survey(self) -> dict[int | str, list[int]]:
        """Older clients could store a point twice, under two spellings. The later one holds."""
        odd: dict[int | str, list[int]] = {}
        run = self._connection.execute
        for number, key in run("SELECT rowid, id FROM points WHERE +rowid > ?", [self._after]):
            self.rows += 1
            # A key that is no id says nothing of its point, which is judged when it is read.
            with suppress(NotData, VecconvError, ValueError, TypeError):
                if not _USUAL_KEY.fullmatch(raw := base64.b64decode(key)):
                    odd.setdefault(_usual_id(unpickle(self._source(raw))), []).append(number)
        for point_id, numbers in odd.items():
            usual = run("SELECT rowid FROM points WHERE id = ?", [stored_key(point_id)])
            self._outdated.update(sorted({*numbers, *(number for (number,) in usual)})[:-1])
        self.rows -= len(self._outdated)
        return odd

    def remove(self, point_id: int | str) -> bytes | None:
        """Delete the point under each of its spellings, and give its pickle."""
        numbers = ", ".join(map(str, self.oddly_keyed.pop(point_id, [])))
        rows = "FROM points WHERE id = ?" + f" OR rowid IN ({numbers})" * bool(numbers)
        run, key = self._connection.execute, [stored_key(point_id)]
        found = run(f"SELECT point {rows} ORDER BY rowid DESC", key).fetchone()
        run(f"DELETE {rows}", key)
        return found[0] if found else None

    def parts(self, content: bytes, without: str) -> tuple[dict[str, Any], Cells]:
        """A point's other vectors and its payload, as they are."""
        point, budget = unpickle(source := self._source(content)), Budget(source)

        def vector(given: Any) -> Any:
            if not (isinstance(given, Instance) and given.class_name == "SparseVector"):
                return as_cell(given, budget)
            parts = {n: as_cell(given.attributes.get(n), budget) for n in ("indices", "values")}
            return models().SparseVector(**parts)

        try:
            own = point.attributes if isinstance(point, Instance) else {}
            named = own["vector"] if type(own.get("vector")) is dict else {}
            vectors = {name: vector(its) for name, its in named.items() if name != without}
            return vectors, as_cell(own.get("payload") or {}, budget)
        except NotData as error:
            raise self._notes.error(f"a point holds {error}; write again with --force") from None

    def pages(self, names: list[str], paging: Paging, keys: Sequence[str] = ()) -> Iterator[Page]:
        """With `keys`, of the points that may have them. Local mode takes any id."""
        chosen = "rowid > ?"
        if keys:
            ids = [*ids_for(keys), *keys, *map(int, filter(_INTEGER.fullmatch, keys))]
            usual = ", ".join(f"'{stored_key(its)}'" for its in ids)
            odd = ", ".join(str(number) for its in ids for number in self.oddly_keyed.get(its, ()))
            chosen = f"+rowid > ? AND (id IN ({usual}) OR rowid IN ({odd or 'NULL'}))"
        query = f"SELECT rowid, point FROM points WHERE {chosen} ORDER BY rowid"
        stored = self._connection.execute(query, [self._after])
        current = (content for number, content in stored if number not in self._outdated)
        while contents := list(islice(current, paging.rows)):
            points, faults = [], {}
            # One for the page, so that many small pickles cannot each grow large.
            budget = Budget(Source(io.BytesIO(), self._notes, size=sum(map(len, contents))))
            for row, content in enumerate(contents):
                try:
                    points.append(self._point(content, names, budget))
                except (NotData, VecconvError) as error:
                    said = str(error).removeprefix(f"{self._notes.name}: ")
                    faults[row] = f"it holds {said}" if isinstance(error, NotData) else said
                    points.append((None, {}, {}))
            (page := page_of(points, names)).faults.update(faults)
            yield page

    def _point(self, content: bytes, names: list[str], budget: Budget) -> tuple[Any, Any, Cells]:
        point = unpickle(self._source(content))
        if not (isinstance(point, Instance) and point.class_name == "PointStruct"):
            raise NotData(f"{described(point)}, which is no point")
        vector, payload = point.attributes.get("vector"), point.attributes.get("payload")
        named = vector if type(vector) is dict else {"": vector}
        values = {name: as_cell(named.get(name), budget) for name in names[1:]}
        values[names[0]] = _numbers(named.get(names[0]), budget)
        if payload is not None and type(payload) is not dict:
            raise NotData(f"{described(payload)} as its payload")
        cells = in_json_types(as_cell(payload or {}, budget))
        return _usual_id(as_cell(point.attributes.get("id"), budget)), values, cells
