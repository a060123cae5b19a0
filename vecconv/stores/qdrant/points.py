"""Rows as Qdrant's points and back, for a folder and for a server alike."""

import re
import uuid
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from vecconv.core.batch import VECTOR_NAME, Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.description import VectorColumn, VectorKind
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.qdrant.settings import restore, settings_of
from vecconv.stores.qdrant.store import normalised
from vecconv.stores.support.documents.cells import (
    OURS,
    Cells,
    CollectionDescription,
    Encoder,
    is_plain_json,
    merged,
    restored,
)
from vecconv.stores.support.documents.pages import Page, PagedCollection, Paging, read_paged
from vecconv.stores.support.documents.staging import Request
from vecconv.stores.support.documents.temporary_names import is_temporary

Config = dict[str, Any]
"""A collection's `vectors`, `sparse_vectors`, `metadata` and settings, as in Qdrant's JSON."""
Pages = Callable[[list[str], Paging], Iterator[Page]]
"""Of the vectors that have these names. The first is the matrix."""

KEY_FIELD = f"{OURS}key"
FURTHER = f"{OURS}vectors"
"""Among a request's cells: the further vectors, which the writer takes out of the payload."""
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


def ids_for(keys: Iterable[str]) -> list[int | str]:
    """Those of the points that may have these keys."""
    return list({made(key): None for key in keys for made in (id_of, _application_id)})


@lru_cache(4096)
def _is_namesake(field: str, vectors: tuple[str, ...]) -> bool:
    """Beside several vectors, a field named like one is the column with a `_` more in front."""
    names = "|".join(re.escape(name or VECTOR_NAME) for name in vectors)
    return len(vectors) > 1 and bool(re.fullmatch(f"_*(?:{names})", field))


def page_of(points: Iterable[tuple[Any, Any, Cells]], names: list[str]) -> Page:
    """From each point's id, vectors by name, and payload."""
    page, taken = Page([], [], []), tuple(names)
    for point_id, vectors, payload in points:
        page.ids.append(payload.pop(KEY_FIELD) if type(payload.get(KEY_FIELD)) is str else point_id)
        page.vectors.append(vectors.get(names[0]))
        row = restored(payload)
        if len(names) > 1:
            row = {"_" * _is_namesake(name, taken) + name: cell for name, cell in row.items()}
            row |= {name or VECTOR_NAME: vectors.get(name) for name in names[1:]}
        page.rows.append(row)
    return page


def vector_settings(config: Config) -> dict[str, Config]:
    """The settings of each by its name, which is '' for the default one."""
    vectors = config.get("vectors") or {}
    return {"": vectors} if type(vectors.get("size")) is int else vectors


def _vectors_in(config: Config) -> dict[str, VectorColumn]:
    """By their names in Qdrant."""
    found, metrics = {}, {theirs: metric for metric, theirs in _DISTANCES.items()}
    for name, its in vector_settings(config).items():
        kind: VectorKind = "multi" if its.get("multivector_config") else "dense"
        found[name] = VectorColumn(kind, metrics.get(its["distance"]), its["size"])
    for name, its in (config.get("sparse_vectors") or {}).items():
        modifier = "idf" if its.get("modifier") == "idf" else None
        found[name] = VectorColumn("sparse", "dot", None, modifier)
    return found


def _config_for(vectors: dict[str, VectorColumn], notes: Notes) -> Config:
    dense, sparse = {}, {}
    for name, its in vectors.items():
        check_name(name or VECTOR_NAME, 200, "--vector-name and --rename", notes)
        if its.kind == "sparse":
            sparse[name] = {"modifier": "idf"} if its.modifier == "idf" else {}
            if its.metric not in (None, "dot"):
                notes.warn(f"Qdrant searches the sparse {show(name)} by dot, not by {its.metric}")
        else:
            multi = {"multivector_config": {"comparator": "max_sim"}} if its.kind == "multi" else {}
            dense[name] = {"size": its.dim, "distance": _DISTANCES[its.metric or "cosine"], **multi}
    config = {"vectors": dense[""] if list(dense) == [""] else dense}
    return config | ({"sparse_vectors": sparse} if sparse else {})


def _stored_name(name: str, stored: Container[str]) -> str:
    return "" if name == VECTOR_NAME and name not in stored else name


def _chosen(
    vectors: dict[str, VectorColumn], asked: str | None, ours: str | None, source: Source
) -> str:
    dense = [name for name, its in vectors.items() if its.kind == "dense"]
    if not dense:
        raise source.error("has no dense vectors; sparse vectors and multi-vectors make no table")
    if (name := _stored_name(asked or ours or "/", vectors)) in dense:
        return name
    if asked is None and (len(dense) == 1 or source.assumed_dim is None):  # no write may guess
        return dense[0]
    problem = f"has {len(dense)} dense vectors for each point"
    if asked is not None:
        problem = f"has no dense vectors named {show(asked)}"
    names = listed((name or VECTOR_NAME for name in dense), 30)
    raise source.error(f"{problem}; choose among {names} with --vector (--vector-name to append)")


def read_points(
    config: Config, rows: int, pages: Pages, source: Source, options: ReadOptions
) -> Reading:
    description = CollectionDescription.in_metadata(config.get("metadata"))
    vectors = _vectors_in(config)
    name = _chosen(vectors, options.vector, description.vector_name, source)
    names = [name, *(other for other in vectors if other != name)]
    description = description.with_settings(
        "qdrant", settings_of(config, vector_settings(config), name)
    )
    stored = PagedCollection(
        lambda paging: pages(names, paging),
        description,
        rows,
        vectors[name].dim or 0,
        vectors[name].metric,
        name or VECTOR_NAME,
        further_vectors={other or VECTOR_NAME: vectors[other] for other in names[1:]},
    )
    return read_paged(stored, source, options)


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
        self.id_of = _application_id if schema.framework else id_of
        self._notes, name = notes, schema.vector_name or VECTOR_NAME
        is_named = name != VECTOR_NAME if old is None else name in vector_settings(old)
        self.vector_name = name if is_named else ""
        kinds = {n: t for n, t in schema.column_types.items() if n not in schema.further_vectors}
        schema = replace(schema, column_types=kinds)  # as vectors need no encoding
        stored = (
            CollectionDescription.in_metadata(old.get("metadata"))
            if old
            else CollectionDescription(dim=schema.dim)
        )
        # Their collection gets no `dim` by a refill, and so stays theirs.
        self.description = (
            stored
            if appends
            else replace(
                CollectionDescription.of_rows(schema, notes, "qdrant", old is None), dim=stored.dim
            )
        )
        if noted := stored.settings.get("qdrant"):  # a refill keeps those that wait for a server
            self.description = replace(
                self.description, settings={**self.description.settings, "qdrant": noted}
            )
        further = schema.carried_vectors
        if old is None:
            matrix = {self.vector_name: VectorColumn("dense", schema.metric, schema.dim)}
            old = _config_for(matrix | {_stored_name(n, ()): v for n, v in further.items()}, notes)
            old |= restore(
                schema.settings.get("qdrant", {}), vector_settings(old), self.vector_name, notes
            )
        vectors = _vectors_in(old)
        self._further = {column: _stored_name(column, vectors) for column in further}
        named = tuple(vectors)
        self.config = old if appends else {**old, "metadata": self.description.entries}
        settings = vector_settings(old)[self.vector_name]
        written = (self.vector_name, *self._further.values())
        dtypes = (vector_settings(old).get(its, {}).get("datatype") for its in written)
        if dtype := next((its for its in dtypes if its not in (None, "float32")), None):
            raise notes.error(
                f"the collection has vectors of type {dtype}, which would alter these; "
                "write to another --collection-name"
            )
        self._models = models()
        self._normalises = settings["distance"] == "Cosine"
        self._encoder = Encoder(
            self.description,
            is_plain_json,
            notes,
            may_round=may_round,
            field_of=lambda name: name.removeprefix("_") if _is_namesake(name[1:], named) else name,
        )
        self._fields = {self._encoder.field_of(n) for n in schema.columns if n not in further}

    def point(self, point_id: Any, values: list[float], cells: Cells, old: Any = None) -> Any:
        """Of one row of a request. Of the `old` vectors and payload, it keeps what rows lack."""
        vectors, further = {self.vector_name: values}, cells.pop(FURTHER, {})
        if old is not None:
            written = {self.vector_name, *self._further.values()}
            named = old[0] if type(old[0]) is dict else {}
            vectors |= {name: its for name, its in named.items() if name not in written}
            cells = merged(old[1], cells, self._fields)
        for name, cell in further.items():
            is_sparse = type(cell) is dict
            vectors[name] = self._models.SparseVector.model_construct(**cell) if is_sparse else cell
        vector = values if list(vectors) == [""] else vectors
        return self._models.PointStruct.model_construct(id=point_id, vector=vector, payload=cells)

    def encoded(self, batch: Batch) -> Request:
        payload = {name: its for name, its in batch.columns.items() if name not in self._further}
        keys, rows = batch.keys or [], self._encoder.rows(replace(batch, columns=payload))
        for column, name in self._further.items():
            for cells, cell in zip(rows, values_of(batch.columns.get(column, ())), strict=False):
                if cell is not None:
                    cells.setdefault(FURTHER, {})[name] = cell
        ids = list(map(self.id_of, keys))
        if others := [row for row, key in enumerate(keys) if key != str(ids[row])]:
            for row in others:
                rows[row][KEY_FIELD] = keys[row]
            self._notes.remark(
                "Qdrant's ids are unsigned integers or UUIDs, so other keys get a UUID made from "
                f"them, and stay in the payload as {KEY_FIELD}; vecconv restores them on reading"
            )
        return ids, normalised(batch.vectors) if self._normalises else batch.vectors, rows
