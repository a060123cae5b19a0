"""From Milvus' columns to rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.description import VectorColumn
from vecconv.core.errors import listed
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.milvus.messages import (
    DENSE,
    DYNAMIC,
    FIRST_VECTOR,
    INT64,
    SPARSE,
    MilvusCollection,
    MilvusField,
)
from vecconv.stores.support.description import JSON
from vecconv.stores.support.documents.cells import Cells, restored
from vecconv.stores.support.documents.pages import Page, PagedCollection, Paging, read_paged

METRICS = {"cosine": "COSINE", "dot": "IP", "l2": "L2"}
TYPED_FIELDS, LIMITS = "$fields", ("max_length", "max_capacity")
SPARE_INDEX, EMPTY, ABSENT = 2**32 - 2, 1.0, 2.0
"""Lite takes no sparse vector that is empty or null, so those have one value at the last index."""

Columns = dict[str, Any]
Pages = Callable[[list[str], Paging], Iterator[Columns]]
"""With at least these fields."""


def stands_for_null(field: MilvusField, cell: Any) -> bool:
    """Lite would turn a dense vector that is null into zeros, so it gets negative ones instead."""
    is_nullable = field.type in DENSE and field.is_optional
    return bool(is_nullable and cell and not any(cell) and np.signbit(cell).all())


def rows_of(columns: Columns, fields: dict[str, MilvusField], count: int) -> list[Cells]:
    """With these fields, and the dynamic ones beside them."""
    rows = [row or {} for row in columns.get(DYNAMIC) or [None] * count]
    for name, field in fields.items():
        for row, cell in zip(rows, columns[field.name], strict=True):
            row[name] = cell.tolist() if hasattr(cell, "tolist") else cell
            if stands_for_null(field, row[name]):
                row[name] = None
            elif field.type == SPARSE and cell and cell["indices"] == [SPARE_INDEX]:
                fillers: dict[float, Any] = {EMPTY: {"indices": [], "values": []}, ABSENT: None}
                row[name] = fillers.get(cell["values"][0], cell)
    return rows


def _metric(collection: MilvusCollection, field: str) -> str | None:
    theirs = collection.indexes.get(field, {}).get("metric_type", "").upper()
    return next((ours for ours, its in METRICS.items() if its == theirs), None)


def _index_settings(index: dict[str, str]) -> dict[str, Any]:
    if index.get("index_type") == "AUTOINDEX":
        return {}
    own = {name: str(value) for name, value in index.items() if name not in ("metric_type", "dim")}
    return {name: int(text) if text.isdecimal() else text for name, text in own.items()}


def _declared(field: MilvusField) -> dict[str, Any]:
    limits = {name: int(field.settings[name]) for name in LIMITS if name in field.settings}
    kinds = {"data_type": field.type, "element_type": field.element_type}
    return {**kinds, "nullable": field.is_optional, **limits}


def read_entities(
    collection: MilvusCollection, rows: int, pages: Pages, source: Source, options: ReadOptions
) -> Reading:
    fields, key, own = collection.fields, collection.key, collection.description
    if collection.has_structs:
        raise source.error("has an array of structs, which vecconv cannot read")
    vectors = {
        name: VectorColumn("sparse", "dot")
        if field.type == SPARSE
        else VectorColumn("dense", _metric(collection, name), int(field.settings["dim"]))
        for name, field in fields.items()
        if field.type in DENSE or (field.type == SPARSE and not field.is_computed)
    }
    if not (dense := [name for name, its in vectors.items() if its.kind == "dense"]):
        raise source.error("has no dense vectors; sparse and binary ones make no table")
    # No write may guess which field it fills.
    may_choose = len(dense) == 1 or source.assumed_dim is None
    vector = options.vector or (own.vector_name if own.vector_name in dense else None)
    if (vector := vector or dense[0] * may_choose) not in dense:
        raise source.error(f"its dense vectors are {listed(dense)}; choose with --vector")
    if made := [n for n, field in fields.items() if field.is_computed and field.type == SPARSE]:
        source.notes.remark(f"Milvus makes {listed(made)} from a text, and does not give that out")
    others = {n: f for n, f in fields.items() if not f.is_key and n not in (vector, *made)}
    names = [field.name for field in (key, fields[vector], *others.values())]
    matrix, indexes = vectors.pop(vector), collection.indexes.items()
    own = replace(
        own,
        key_name=own.renamed.get(key.name, key.name),
        integer_keys=own.integer_keys or key.type == INT64,
        encoded={**own.encoded, **{name: own.encoded.get(name, JSON) for name in others}},
    )
    settings = {"" if n == vector else n: _index_settings(its) for n, its in indexes if n in dense}
    settings[TYPED_FIELDS] = {n: _declared(f) for n, f in others.items() if f.type < FIRST_VECTOR}
    own = own.with_settings("milvus", {name: its for name, its in settings.items() if its})

    def paged(paging: Paging) -> Iterator[Page]:
        for columns in pages(names + [DYNAMIC] * collection.is_dynamic, paging):
            cells = rows_of(columns, others, len(ids := columns[key.name]))
            yield Page(ids, columns[fields[vector].name], list(map(restored, cells)))

    stored = PagedCollection(
        paged, own, rows, matrix.dim or 0, matrix.metric, vector, None, vectors
    )
    return read_paged(stored, source, options)
