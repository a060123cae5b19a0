"""LlamaIndex's storage folder. Its rows are laid out as LlamaIndex lays them out in Chroma."""

import json
import re
from dataclasses import replace
from typing import Any

from vecconv.core.batch import KEY_NAME, Batch
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.reading.folders.assembly import (
    completed,
    file_named,
    flat_names,
    for_matrix,
    open_choice,
)
from vecconv.reading.inputs import Assembly, Inputs, Shard
from vecconv.streams.inputs import open_source
from vecconv.streams.storage import exists

_EMPTY = re.compile(rb'\s*\{\s*"embedding_?[dD]ict"\s*:\s*\{\s*\}')
_OWN = ("text", "_node_content", "_node_type", "document_id", "doc_id", "ref_doc_id")
_SOURCE = ("1", "SOURCE")


def storage_inputs(inputs: Inputs) -> Inputs | None:
    """If among the files is a vector store that has its documents beside it."""
    stores = [file for file in inputs.files if file.relative.endswith("vector_store.json")]
    if not stores or not exists(documents := stores[0].location.folder.child("docstore.json")):
        return None
    filled = [file for file in stores if not _is_empty(file)] or stores[:1]
    chosen = file_named(filled, inputs.options.vector)
    if chosen is None and len(filled) > 1:
        raise open_choice(inputs.name, filled)
    store = chosen or filled[0]
    folder, vector = store.location.folder, None if chosen else inputs.options.vector
    documents = folder.child(documents.filename)
    beside = (documents, *filter(exists, [folder.child("index_store.json")]))
    options = for_matrix(inputs.options, vector=vector, key=None, text=None, keep=None)
    return replace(inputs, files=(store,), assembly=Assembly(beside, options, _with_nodes))


def _is_empty(file: Shard) -> bool:
    with open_source(file.location) as source:
        return _EMPTY.match(source.peek(100)) is not None


def _entries(file: Location, notes: Notes) -> dict[str, dict[str, Any]]:
    """The content of each entry, which is an object or its JSON text."""
    with open_source(file, notes) as source:
        try:
            entries = json.load(source.open()).get(f"{file.filename[:-5]}/data", {})
            found = {name: entry["__data__"] for name, entry in entries.items()}
            found = {n: dict(json.loads(e) if type(e) is str else e) for n, e in found.items()}
            for entry in found.values():
                for name in entry.keys() & {"metadata", "relationships", "nodes_dict"}:
                    entry[name] = dict(entry[name] or {})
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise source.error("this is not as LlamaIndex writes it; it is damaged") from None
    return found


def _with_nodes(reading: Reading, inputs: Inputs, context: Context) -> Reading:
    assert inputs.assembly is not None
    documents, *indexes = inputs.assembly.files
    if not (nodes := _entries(documents, context.notes)):
        return reading
    ids: dict[str, str] = {}
    if is_index := reading.origin.format is not None and reading.origin.format.name == "faiss":
        for index in (one for file in indexes for one in _entries(file, context.notes).values()):
            for row, key in index.get("nodes_dict", {}).items():
                if ids.setdefault(row, str(key)) != str(key):
                    raise reading.notes.error(
                        "index_store.json has several indexes, and does not say which this is"
                    )
    flat = flat_names(map(_metadata, nodes.values()), _OWN)
    # A node that was read back from a database has the ids of its source among its metadata.
    flat = {name: column for name, column in flat.items() if name not in _OWN[1:]}
    names = (_OWN[0], *flat.values(), *_OWN[1:])
    reading.notes.remark(f"took the texts and the metadata from {documents.filename}")

    def complete(batch: Batch) -> tuple[Batch, list[bool]]:
        labels = batch.keys or [str(batch.source_row(row)) for row in range(len(batch))]
        keys = [ids.get(label, "") for label in labels] if is_index else labels
        rows = [_cells(nodes.get(key, {}), flat) for key in keys if context.wants_columns]
        columns = {name: [row[at] for row in rows] for at, name in enumerate(names) if rows}
        return replace(batch, keys=keys, columns=columns), [key in nodes for key in keys]

    return completed(
        reading,
        complete,
        inputs.options,
        **{"has_keys": True, "key_name": KEY_NAME, "integer_keys": False, "key_type": None},
        **{"columns": names, "late_columns": False, "column_types": {}, "vector_name": None},
        text_name=_OWN[0],
        framework="llamaindex",
        metric=reading.schema.metric if is_index else "cosine",
    )


def _metadata(node: dict[str, Any]) -> dict[str, Any]:
    found = node.get("metadata") or node.get("extra_info")  # as early versions call it
    return found if type(found) is dict else {}


def _cells(node: dict[str, Any], flat: dict[str, str]) -> list[Any]:
    related = node.get("relationships", {})
    source = next((related[name] for name in _SOURCE if name in related), None)
    source = source.get("node_id", source.get("nodeId")) if type(source) is dict else source
    text, rest = node.get("text"), node | {"embedding": None}
    if "text" in node:
        rest["text"] = ""
    elif type(resource := node.get("text_resource")) is dict:
        text = resource.get("text")
    content, kind = json.dumps(rest, ensure_ascii=False), node.get("class_name", "TextNode")
    return [text, *map(_metadata(node).get, flat), content, kind, *[source or "None"] * 3]
