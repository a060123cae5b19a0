"""A collection's log of changes. Its index, and after a crash its cells too, may lag behind it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.stores.support.documents.cells import Cells

_ADD, _UPDATE, _UPSERT, _DELETE = range(4)
_ENCODINGS = {"FLOAT32": "<f4", "INT32": "<i4"}


@dataclass
class Changes:
    """What some entries come to. It holds their numbers, and none of their content."""

    deleted: set[str] = field(default_factory=set)
    """Ids from before, even if they were then added again."""
    added: dict[str, None] = field(default_factory=dict)
    entries: dict[str, list[int]] = field(default_factory=dict)
    """For each id, those that took effect since it was last deleted."""


def replay(
    sql: Connection, collection: str, after: int, had: Callable[[str], bool], of_vectors: bool
) -> Changes:
    changes = Changes()
    query = "SELECT seq_id, id, operation, typeof(vector) = 'blob' FROM embeddings_queue"
    query += " WHERE seq_id > ? AND topic LIKE '%/' || ? ORDER BY seq_id"
    for number, key, operation, has_vector in sql.execute(query, (after, collection)):
        exists = key in changes.added or (key not in changes.deleted and had(key))
        if operation == _DELETE:
            if exists and key not in changes.added:
                changes.deleted.add(key)
            changes.added.pop(key, None)
            changes.entries.pop(key, None)
        elif operation != (_ADD if exists else _UPDATE) and (has_vector or not of_vectors):
            if not exists:
                changes.added[key] = None
            changes.entries.setdefault(key, []).append(number)
    return changes


def logged_vector(sql: Connection, number: int) -> Array:
    query = "SELECT vector, encoding FROM embeddings_queue WHERE seq_id = ?"
    content, encoding = sql.execute(query, (number,)).fetchone()
    return np.frombuffer(content, _ENCODINGS[encoding])


def logged_cells(sql: Connection, number: int, only_nested: bool = False) -> Cells:
    """None removes a cell. Nested ones, which old servers logged and never stored, become text."""
    query = "SELECT metadata FROM embeddings_queue WHERE seq_id = ?"
    cells = json.loads(sql.execute(query, (number,)).fetchone()[0] or "{}")
    nested = {name: json.dumps(cell) for name, cell in cells.items() if _is_nested(cell)}
    return nested if only_nested else cells | nested


def nested_entries(sql: Connection, collection: str) -> Iterator[tuple[str, int]]:
    """The ids and numbers of those with nested cells, since each id's last deletion."""
    entries = "SELECT id, seq_id FROM embeddings_queue WHERE topic LIKE '%/' || ? AND"
    deleted = None
    for key, number in sql.execute(f"{entries} metadata LIKE '{{%{{%' ORDER BY 2", (collection,)):
        if logged_cells(sql, number, only_nested=True):
            if deleted is None:
                query = f"{entries} operation = {_DELETE} ORDER BY 2"
                deleted = dict(sql.execute(query, (collection,)))
            if number > deleted.get(key, 0):
                yield key, number


def _is_nested(cell: Any) -> bool:
    """Sparse vectors and flat lists are Chroma's own."""
    if type(cell) is dict:
        return not {"indices", "values"} <= cell.keys()
    return type(cell) is list and any(type(item) in (dict, list) for item in cell)
