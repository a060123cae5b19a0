"""The folder of Chroma 0.3: one Parquet file lists the collections, and one has all their rows."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.reading.folders.assembly import file_named, flat_names, for_matrix
from vecconv.reading.inputs import Assembly, Inputs
from vecconv.reading.plain_file import read_columns

_METRICS = {"l2": "l2", "cosine": "cosine", "ip": "dot"}


def chroma_inputs(inputs: Inputs) -> Inputs | None:
    rows = file_named(inputs.files, "chroma-embeddings.parquet")
    listing = file_named(inputs.files, "chroma-collections.parquet")
    if not (rows and listing):
        return None
    options = for_matrix(inputs.options, key="id", vector="embedding", text=None, keep=None)
    assembly = Assembly((listing.location,), options, _one_collection, needs_columns=True)
    return replace(inputs, files=(rows,), assembly=assembly)


def _one_collection(reading: Reading, inputs: Inputs, context: Context) -> Reading:
    assert inputs.assembly is not None
    notes, asked = context.notes.about(inputs.name), inputs.options.collection
    listing = read_columns(inputs.assembly.files[0], inputs.options, context).columns
    if {"uuid", "name", "metadata"} - {*listing} or "collection_uuid" not in reading.schema.columns:
        raise notes.error("its Parquet files lack the columns that Chroma writes")
    names = list(map(str, listing["name"]))
    if asked not in names and (asked is not None or len(names) != 1):
        raise notes.error(f"it has the collections {listed(names)}; choose with --collection NAME")
    at = names.index(asked or names[0])
    reading.origin.collection, wanted = names[at], listing["uuid"][at]
    space = _parsed(listing["metadata"][at], notes).get("hnsw:space", "l2")

    def batches() -> Iterator[Batch]:
        for batch in reading.batches:
            own = np.array([cell == wanted for cell in batch.columns["collection_uuid"]])
            if len(batch := batch.filter(own)):
                records = [_parsed(cell, notes) for cell in batch.columns.get("metadata", ())]
                flat = flat_names(records, ["document"])
                columns = {flat[name]: [record.get(name) for record in records] for name in flat}
                yield replace(batch, columns={"document": batch.columns["document"], **columns})

    return replace(reading, view=None).with_batches(
        batches(),
        **{"rows": None, "rows_certain": False, "columns": ("document",), "late_columns": True},
        column_types={},
        collection_name=names[at],
        metric=_METRICS.get(str(space)),
    )


def _parsed(cell: Any, notes: Notes) -> dict[str, Any]:
    try:
        return dict(json.loads(cell or "null") or {})
    except (ValueError, TypeError, RecursionError):
        raise notes.error(f"expected JSON as metadata, found {show(str(cell))}") from None
