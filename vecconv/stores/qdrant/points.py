"""Rows as Qdrant's points and back, for a folder and for a server alike."""

import math
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from vecconv.core.batch import VECTOR_NAME, Batch, Schema
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.qdrant.store import normalised
from vecconv.stores.support.documents.cells import (
    OURS,
    Cells,
    CollectionDescription,
    Encoder,
    restored,
)
from vecconv.stores.support.documents.pages import Page, PagedCollection, Paging, read_paged
from vecconv.stores.support.documents.staging import Request, is_temporary

Config = dict[str, Any]
"""A collection's `vectors`, `sparse_vectors`, `metadata` and settings, as in Qdrant's JSON."""
Pages = Callable[[str, Paging], Iterator[Page]]
"""Of the vectors that have this name."""

KEY_FIELD = f"{OURS}key"
_DISTANCES = {"cosine": "Cosine", "dot": "Dot", "l2": "Euclid", "l1": "Manhattan"}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BARE_UUID = re.compile(r"[0-9a-f]{32}")
_UNSIGNED = re.compile(r"0|[1-9][0-9]{0,19}")
_NAME = re.compile(r'(?!\.\.?$)[^<>:"/\\|?*\0\x1f]+')


def models() -> Any:
    return import_extra("qdrant_client.http.models", "qdrant", "Qdrant")


def public_names(collections: Iterable[str], aliases: dict[str, str]) -> list[str]:
    """Collections under a name of ours go by their aliases."""
    ours = [alias for alias, name in aliases.items() if is_temporary(name)]
    return sorted([*ours, *(name for name in collections if not is_temporary(name))])


def id_of(key: str) -> int | str:
    if _UNSIGNED.fullmatch(key) and int(key) < 2**64:
        return int(key)
    return key if _UUID.fullmatch(key) else str(uuid.uuid5(uuid.NAMESPACE_URL, key))


def _application_id(key: str) -> int | str:
    """An application deletes by its ids, and Qdrant takes a UUID without its hyphens too."""
    return str(uuid.UUID(key)) if _BARE_UUID.fullmatch(key) else id_of(key)


def page_of(points: Iterable[tuple[Any, Any, Cells]]) -> Page:
    """From each point's id, vector and payload."""
    page = Page([], [], [])
    for point_id, vector, payload in points:
        page.ids.append(payload.pop(KEY_FIELD) if type(payload.get(KEY_FIELD)) is str else point_id)
        page.vectors.append(vector)
        page.rows.append(restored(payload))
    return page


def vector_settings(config: Config) -> dict[str, Config]:
    """The settings of each by its name, which is '' for the default one."""
    vectors = config.get("vectors") or {}
    return {"": vectors} if type(vectors.get("size")) is int else vectors


def _chosen(config: Config, asked: str | None, source: Source) -> str:
    notes = source.notes
    vectors, sparse = vector_settings(config), list(config.get("sparse_vectors") or ())
    dense = [name for name, its in vectors.items() if not its.get("multivector_config")]
    unnamed = [""] * ("" in vectors and asked == VECTOR_NAME and asked not in vectors)
    kinds = dict.fromkeys(vectors, "multi-vectors") | dict.fromkeys(sparse, "sparse vectors")
    candidates = unnamed or (dense if asked is None else [asked])
    if len(candidates) != 1 or candidates[0] not in dense:
        problem = f"has {len(dense) or 'no'} dense vectors for each point"
        if asked is not None:
            problem = f"has no vectors named {show(asked)}"
            problem = (
                f"{show(asked)} has {kinds[asked]}, which are not read"
                if asked in kinds
                else problem
            )
        if not dense:
            raise notes.error(f"{problem}; sparse vectors and multi-vectors make no table")
        names = listed((name or VECTOR_NAME for name in dense), 30)
        raise notes.error(
            f"{problem}; choose among {names} with --vector (--vector-name to append)"
        )
    if others := [name for name in kinds if name != candidates[0]]:
        shown = (f"{show(name)} ({'dense' if name in dense else kinds[name]})" for name in others)
        problem = f"only one vector of each point is read, which leaves out {', '.join(shown)}"
        if asked is None and source.assumed_dim is None:  # a writer leaves the others alone
            own = show(candidates[0] or VECTOR_NAME)
            raise notes.error(f"{problem}; to go on without, pass --vector {own}")
        notes.remark(problem)
    return candidates[0]


def read_points(
    config: Config, rows: int, pages: Pages, source: Source, options: ReadOptions
) -> Reading:
    name = _chosen(config, options.vector, source)
    settings = vector_settings(config)[name]
    metric = next((m for m, theirs in _DISTANCES.items() if theirs == settings["distance"]), None)
    description = CollectionDescription.in_metadata(config.get("metadata"))
    stored = PagedCollection(
        lambda paging: pages(name, paging), description, rows, settings["size"], metric
    )
    return read_paged(replace(stored, vector_name=name or VECTOR_NAME), source, options)


def _holds(cell: Any) -> bool:
    kind = type(cell)
    if kind is str or kind is bool or cell is None:
        return True
    if kind is dict:
        return all(type(name) is str for name in cell) and all(map(_holds, cell.values()))
    if kind is list:
        return all(map(_holds, cell))
    return (kind is int and -(2**63) <= cell < 2**64) or (kind is float and math.isfinite(cell))


def check_name(name: str, longest: int, flag: str, notes: Notes) -> None:
    if not _NAME.fullmatch(name) or len(name.encode()) > longest:
        raise UsageError(
            f'{notes.name}: a name in Qdrant has 1 to {longest} bytes and none of <>:"/\\|?*, '
            f"unlike {show(name)}; see {flag}"
        )


class PointMaker:
    """Makes points for a new collection, or for the one with the `old` settings."""

    def __init__(
        self,
        schema: Schema,
        old: Config | None,
        notes: Notes,
        appends: bool = False,
        may_round: Callable[[Any], bool] = lambda cell: False,
    ) -> None:
        self._id_of = _application_id if schema.framework else id_of
        self._notes, name = notes, schema.vector_name or VECTOR_NAME
        is_named = name != VECTOR_NAME if old is None else name in vector_settings(old)
        self.vector_name = name if is_named else ""
        stored = (
            CollectionDescription.in_metadata(old.get("metadata"))
            if old
            else CollectionDescription(dim=schema.dim)
        )
        # Their collection gets no `dim` by a refill, and so stays theirs.
        self.description = (
            stored
            if appends
            else replace(CollectionDescription.of_rows(schema, notes), dim=stored.dim)
        )
        if old is None:
            check_name(name, 200, "--vector-name", notes)
            settings = {"size": schema.dim, "distance": _DISTANCES[schema.metric or "cosine"]}
            old = {"vectors": {name: settings} if is_named else settings}
        self.config = old if appends else {**old, "metadata": self.description.entries}
        settings = vector_settings(old)[self.vector_name]
        if (dtype := settings.get("datatype")) not in (None, "float32"):
            raise notes.error(
                f"the collection has vectors of type {dtype}, which would alter these; "
                "write to another --collection-name"
            )
        self._normalises = settings["distance"] == "Cosine"
        self._encoder = Encoder(self.description, _holds, notes, may_round=may_round)

    def encoded(self, batch: Batch) -> Request:
        keys, rows = batch.keys or [], self._encoder.rows(batch)
        ids = list(map(self._id_of, keys))
        if others := [row for row, key in enumerate(keys) if key != str(ids[row])]:
            for row in others:
                rows[row][KEY_FIELD] = keys[row]
            self._notes.remark(
                "Qdrant's ids are unsigned integers or UUIDs, so other keys get a UUID made from "
                f"them, and stay in the payload as {KEY_FIELD}; vecconv restores them on reading"
            )
        return ids, normalised(batch.vectors) if self._normalises else batch.vectors, rows
