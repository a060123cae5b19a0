"""Writing to Milvus. In a new collection, columns are dynamic, unless Milvus had typed them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.store import Changes, Mode
from vecconv.stores.milvus import messages
from vecconv.stores.milvus.messages import (
    DYNAMIC,
    FIRST_VECTOR,
    FLOAT_VECTOR,
    INT64,
    SPARSE,
    MilvusCollection,
    MilvusField,
)
from vecconv.stores.milvus.reading import (
    ABSENT,
    EMPTY,
    LIMITS,
    METRICS,
    SPARE_INDEX,
    TYPED_FIELDS,
    rows_of,
    stands_for_null,
)
from vecconv.stores.milvus.service import MilvusService, among, entries, imported
from vecconv.stores.milvus.store import Milvus
from vecconv.stores.support.documents.cells import (
    Cells,
    CollectionDescription,
    Encoder,
    is_plain_json,
    merged,
)
from vecconv.stores.support.documents.pages import Paging
from vecconv.stores.support.documents.staging import Request, StagedCollection
from vecconv.stores.support.settings import Check, allowed, between, is_flag

_INDEX_SETTINGS: dict[str, Check] = {
    "index_type": ("FLAT", "HNSW", "HNSW_SQ", "IVF_FLAT", "IVF_SQ8").__contains__,  # as Lite has
    "M": between(2, 2048),
    "efConstruction": between(1, 2**31 - 1),
    "nlist": between(1, 65536),
}
_RESERVED = ("", DYNAMIC, "_seq", "_partition")
_LONGEST_TEXT, _MOST_VECTOR_FIELDS, _IDS_AT_ONCE, _BM25, _BOUNDED = 65_535, 4, 10_000, 1, 2
_INTEGER_BITS = {2: 8, 3: 16, 4: 32, INT64: 64}
_SCALARS = (1, *_INTEGER_BITS, messages.FLOAT, 11, messages.VARCHAR)
_FIELD_SETTINGS: dict[str, Check] = {
    "data_type": lambda kind: (
        type(kind) is int and kind in (*_SCALARS, messages.ARRAY, messages.JSON)
    ),
    "element_type": lambda kind: type(kind) is int and kind in (0, *_SCALARS),
    "nullable": is_flag,
    "max_length": between(1, _LONGEST_TEXT),
    "max_capacity": between(1, 4096),
}


def new_schema(
    name: str,
    key: str,
    is_integer: bool,
    dims: dict[str, int],
    nullable: Iterable[str] = (),
    typed: Iterable[dict[str, Any]] = (),
) -> bytes:
    """Sparse vectors have the width 0."""
    text = {"data_type": messages.VARCHAR, "type_params": entries({"max_length": _LONGEST_TEXT})}
    fields = [
        {"name": key, "is_primary_key": True} | ({"data_type": INT64} if is_integer else text)
    ]
    for field, dim in dims.items():
        dense = {"data_type": FLOAT_VECTOR, "type_params": entries({"dim": dim})}
        kind = dense if dim else {"data_type": SPARSE}
        fields.append({"name": field, "nullable": field in nullable, **kind})
    schema = imported("pymilvus.grpc_gen.schema_pb2").CollectionSchema
    return bytes(
        schema(name=name, fields=[*fields, *typed], enable_dynamic_field=True).SerializeToString()
    )


def _holds(field: MilvusField, kind: int, cell: Any) -> bool:
    """Whether a field of this type gives the cell back as it is. Lite checks no length."""
    if kind in _INTEGER_BITS:
        limit = 1 << _INTEGER_BITS[kind] - 1
        return type(cell) is int and -limit <= cell < limit
    if kind in (messages.FLOAT, 11):
        with np.errstate(over="ignore"):
            stored = np.float32 if kind == messages.FLOAT else float
            return type(cell) in (int, float) and float(stored(cell)) == cell
    if kind in (messages.ARRAY, FLOAT_VECTOR):
        element = field.element_type or messages.FLOAT
        fits = type(cell) is list and len(cell) <= int(field.settings.get("max_capacity", 1 << 20))
        fits = fits and all(_holds(field, element, item) for item in cell)
        return fits and not stands_for_null(field, cell)
    if kind == SPARSE:
        return type(cell) is dict and cell.keys() == {"indices", "values"}
    if kind in (1, messages.JSON):
        return type(cell) is bool or (kind != 1 and is_plain_json(cell))
    longest = int(field.settings.get("max_length", _LONGEST_TEXT))
    return type(cell) is str and len(cell.encode()) <= longest


class MilvusWrite(StagedCollection):
    def __init__(self, service: MilvusService, name: str, schema: Schema, mode: Mode) -> None:
        super().__init__(service, name, schema, mode, service.notes)
        self.service, self.temporary = service, self.temporary.replace("-", "_")
        self._vector = schema.vector_name or VECTOR_NAME
        self._prepare = imported("pymilvus").Prepare
        # Lite's upsert keeps the dynamic fields of the old row, and a server's insert the old row.
        self._is_lite = "lite" in service.call("GetVersion").version
        self._described: dict[str, Any] = {}

    def write(self, batches: Iterable[Batch]) -> None:
        first = list(islice(rest := filter(len, batches), 1))
        self._plan(first)
        super().write(chain(first, rest))

    def merge(self, changes: Changes) -> None:
        self._plan([])
        super().merge(changes)

    def _plan(self, first: list[Batch]) -> None:
        self._plan_new(first) if self.mode in ("create", "replace") else self._plan_old()
        fields = self._stored.fields
        self._typed = {n: f for n, f in fields.items() if not f.is_key and n != self._vector}
        taken = {*fields, *(field.name for field in fields.values()), *_RESERVED}
        self._encoder = Encoder(
            self.description, is_plain_json, self.notes, lambda n: n not in taken
        )

    def _plan_new(self, first: list[Batch]) -> None:
        schema, key = self.schema, self.schema.key_name or KEY_NAME
        if not self.name or Milvus().held_name(self.name) != self.name:
            raise UsageError(
                f"{self.notes.name}: a name in Milvus has 1 to 255 letters, digits and _, and no "
                f"digit first, unlike {show(self.name)}; see --collection-name"
            )
        if schema.dim < 2:
            raise self.notes.error("Milvus holds no vectors of fewer than 2 values")
        dims, metrics = {self._vector: schema.dim}, {self._vector: schema.metric or "cosine"}
        nullable = []
        for name, its in schema.carried_vectors.items():
            dim, is_dense = (its.dim or 0) * (its.kind == "dense"), its.kind == "dense"
            metric = its.metric or (metrics[self._vector] if is_dense else "dot")
            fits = dim > 1 if is_dense else its.kind == "sparse" and its.dim and metric == "dot"
            if fits and metric in METRICS and len(dims) < _MOST_VECTOR_FIELDS:
                dims[name], metrics[name] = dim, metric
                cells = (cell for batch in first for cell in values_of(batch.columns.get(name, [])))
                nullable += [name] * (is_dense and (self._is_lite or None in cells))
            else:
                self.notes.remark(f"Milvus gets no vector field for {show(name)}; it is a column")
        held = self._field_names([key, *dims])
        is_integer = bool(schema.integer_keys) and np.dtype(schema.key_type or "i8") != np.uint64
        dims = {held[name]: dim for name, dim in dims.items()}
        nullable = [held[n] for n in nullable]
        typed = list(self._typed_fields({*held, *held.values(), *_RESERVED}, first))
        self._new = new_schema(self.temporary, held[key], is_integer, dims, nullable, typed)
        indexes = {
            held[name]: {**self._index_settings(name), "metric_type": METRICS[metric]}
            for name, metric in metrics.items()
        }
        own = CollectionDescription.of_rows(schema, self.notes, Milvus.name)
        self.description = replace(own, renamed={its: n for n, its in held.items() if its != n})
        self._stored = MilvusCollection.parse(self._new, self.description.entries, indexes)

    def _typed_fields(self, taken: set[str], first: list[Batch]) -> Iterator[dict[str, Any]]:
        """Those of a Milvus source, unless the rows have been given another layout or values."""
        given = self.schema.settings.get(Milvus.name, {}).get(TYPED_FIELDS)
        if self.schema.framework or not isinstance(given, dict):
            return
        for name in self.schema.columns:
            own = allowed(given.get(name), _FIELD_SETTINGS, self.notes)
            if "data_type" not in own or name in taken or Milvus().held_name(name) != name:
                continue
            limits = {limit: own.pop(limit) for limit in LIMITS if limit in own}
            kind, element = own["data_type"], own.get("element_type", 0)
            field = MilvusField(name, kind, limits, False, False, False, element)
            cells = (cell for batch in first for cell in values_of(batch.columns.get(name, [None])))
            if all(own.get("nullable") if c is None else _holds(field, kind, c) for c in cells):
                yield {"name": name, "type_params": entries(limits), **own}

    def _field_names(self, names: list[str]) -> dict[str, str]:
        held: dict[str, str] = {}
        for name in names:
            its = Milvus().held_name(name)
            while its in (*held.values(), *_RESERVED) or (its != name and its in names):
                its = f"{its[:250]}_{len(held)}"
            if held.setdefault(name, its) != name:
                self.notes.remark(f"{show(name)} is the field {its}; vecconv restores the name")
        return held

    def _index_settings(self, name: str) -> dict[str, Any]:
        given = self.schema.settings.get(Milvus.name, {}).get("" if name == self._vector else name)
        own = allowed(given, _INDEX_SETTINGS, self.notes)
        return own if "index_type" in own else {}

    def _plan_old(self) -> None:
        self._stored = stored = self.service.described(self.name)
        schema = self.service.call("DescribeCollection", self.name).schema
        kinds = {field.type for field in stored.fields.values()}
        problems = {
            "makes its own ids, and would drop these keys": stored.key.is_computed,
            "has vectors of another type than float32, which would alter these": any(
                kind >= FIRST_VECTOR for kind in kinds - {FLOAT_VECTOR, SPARSE}
            ),
            "has a function that would send the texts to a model": any(
                function.type != _BM25 for function in schema.functions
            ),
            "has partitions, which the rows lack": self.mode != "append"
            and self.service.partitions(self.name),
        }
        if problem := next(filter(problems.get, problems), None):
            raise self.notes.error(f"the collection {problem}; write to another --collection-name")
        schema.name, self.description = self.temporary, stored.description
        self._new = schema.SerializeToString()
        if self.mode == "refill":  # their collection gets no `dim`, and so stays theirs
            new = CollectionDescription.of_rows(self.schema, self.notes, Milvus.name)
            self.description = replace(
                new, dim=self.description.dim, renamed=self.description.renamed
            )

    def encoded(self, batch: Batch) -> Request:
        dynamic = {n: cells for n, cells in batch.columns.items() if n not in self._typed}
        rows = self._encoder.rows(replace(batch, columns=dynamic))
        if not self._stored.is_dynamic and any(rows):
            raise self.notes.error(
                f"the collection has no field for {listed(dynamic)}; choose with --keep among "
                f"{listed(self._typed, 30)}, or write to another --collection-name"
            )
        ids: list[Any] = batch.keys or []
        if (key := self._stored.key).type == INT64:
            ids = [int(its) if PLAIN_INTEGER.fullmatch(its) else its for its in ids]
        self._check(key, ids, batch)
        for name, field in self._typed.items():
            has_cells = name in batch.columns
            if not field.is_computed and (has_cells or self.mode != "merge"):
                cells = self._encoder.cells(batch, name) if has_cells else [None] * len(batch)
                self._check(field, cells, batch)
                for row, cell in zip(rows, cells, strict=True):
                    row[name] = cell
        return ids, batch.vectors, rows

    def _check(self, field: MilvusField, cells: list[Any], batch: Batch) -> None:
        is_optional = field.is_optional or field.type == SPARSE
        for row, cell in enumerate(cells):
            if not (is_optional if cell is None else _holds(field, field.type, cell)):
                what = "null" if cell is None else show(str(cell))
                raise self.notes.error(
                    f"the collection's field {show(field.name)} cannot hold {what}; change the "
                    "row, or write to another --collection-name",
                    batch.place(row),
                )

    def create_temporary(self) -> None:
        call, name = self.service.call, self.temporary
        properties = entries(self.description.entries)
        call(
            "CreateCollection",
            name,
            schema=self._new,
            properties=properties,
            consistency_level=_BOUNDED,
        )
        for column, given in self._stored.indexes.items():  # a server loads none without
            if (field := self._stored.fields[column]).type >= FIRST_VECTOR:
                own = dict(given) if self.mode in ("create", "replace") else {}
                index = {"index_type": own.pop("index_type", field.usual_index)}
                index["metric_type"] = own.pop("metric_type", given["metric_type"])
                index["params"] = json.dumps(own)
                call("CreateIndex", name, field_name=field.name, extra_params=entries(index))

    def drop_temporary(self) -> None:
        self.service.call("DropCollection", self.temporary)

    def _put(self, collection: str, rows: list[Cells], replaces: bool) -> None:
        if collection not in self._described:
            reply = self.service.call("DescribeCollection", collection)
            described = imported("pymilvus.client.abstract").CollectionSchema(reply).dict()
            self._described[collection] = described["fields"]
        for name, field in self._stored.fields.items():
            for row in rows if field.type == SPARSE and not field.is_computed else ():
                cell = row.get(name) or {"indices": [SPARE_INDEX], "values": [ABSENT]}
                row[name] = dict(zip(cell["indices"], cell["values"], strict=True))
                row[name] = row[name] or {SPARE_INDEX: EMPTY}
            for row in rows if field.type == FLOAT_VECTOR and self._is_lite else ():
                if row.get(name) is None and field.is_optional:
                    row[name] = [-0.0] * int(field.settings["dim"])
            for row in rows if field.name != name else ():
                row[field.name] = row.pop(name, None)
        method = "Upsert" if replaces and not self._is_lite else "Insert"
        prepare = getattr(self._prepare, f"row_{method.lower()}_param")
        fields, is_dynamic = self._described[collection], self._stored.is_dynamic
        self.service.send(method, prepare(collection, rows, "", fields, enable_dynamic=is_dynamic))

    def send(self, collection: str, request: Request, replaces: bool = False) -> None:
        (ids, vectors, rows), key = request, self._stored.key.name
        key = self.description.renamed.get(key, key)
        for row, its, vector in zip(rows, ids, vectors, strict=True):
            row[key], row[self._vector] = its, vector
        self._put(collection, rows, replaces)

    def overwrite(self, request: Request, old: dict[Any, Any]) -> None:
        self.send(self.name, request, replaces=True)

    def update(self, request: Request, old: dict[Any, Any]) -> None:
        ids, vectors, rows = request
        columns = self.schema.columns
        rows = [merged(old.get(its), row, columns) for its, row in zip(ids, rows, strict=True)]
        self.overwrite((ids, vectors, rows), old)

    def restore(self, rows: dict[Any, Any]) -> None:
        self._put(self.name, list(map(dict, rows.values())), replaces=True)

    def count(self, collection: str) -> int:
        return self.service.count(collection)

    def present(self, ids: list[Any]) -> list[Any]:
        key = self._stored.key.name
        return list(self.service.query(self.name, among(key, ids), [key])[key])

    def fetch(self, ids: list[Any]) -> dict[Any, Any]:
        key = self._stored.key.name
        names = {n: field for n, field in self._stored.fields.items() if not field.is_computed}
        columns = self.service.query(self.name, among(key, ids), ["*"])
        found = columns.get(key, [])
        return dict(zip(found, rows_of(columns, names, len(found)), strict=True)) if found else {}

    def delete(self, ids: list[Any]) -> None:
        self.service.call("Delete", self.name, expr=among(self._stored.key.name, ids))

    def stored_ids(self) -> Iterator[list[Any]]:
        key = self._stored.key.name
        return (
            page[key] for page in self.service.pages(self.name, key, [key], Paging(_IDS_AT_ONCE))
        )

    def stored_metadata(self) -> Cells:
        return self.service.described(self.name).properties

    def update_metadata(self, changes: Cells) -> None:
        """A server takes new values or deletions in a request, but not both."""
        if kept := {name: value for name, value in changes.items() if value is not None}:
            self.service.call("AlterCollection", self.name, properties=entries(kept))
        if gone := sorted((changes.keys() - kept.keys()) & self.stored_metadata().keys()):
            self.service.call("AlterCollection", self.name, delete_keys=gone)

    def _rename(self, old: str, new: str) -> None:
        self.service.call("RenameCollection", oldName=old, newName=new)

    def take_name(self) -> None:
        """A name that is taken cannot be renamed to, so the old collection first steps aside."""
        self.service.call("Flush", collection_names=[self.temporary])
        if self.mode == "replace":
            self._rename(self.name, f"{self.temporary}_old")
        self._rename(self.temporary, self.name)
        self.owns_temporary = False
        if self.mode == "replace":
            self.service.call("DropCollection", f"{self.temporary}_old")
        if self.lock:  # on a server, it is to be ready for searches
            self.service.call("LoadCollection", self.name)

    def has_taken_name(self) -> bool:
        names, aside = self.service.names(), f"{self.temporary}_old"
        self.owns_temporary = self.temporary in names
        if aside in names and self.owns_temporary:
            self._rename(aside, self.name)
        elif aside in names:
            self.service.call("DropCollection", aside)
        return not self.owns_temporary
