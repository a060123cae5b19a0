"""A node is kept as JSON, which the application reads, and as flat fields, which filters read."""

import json
import re
from dataclasses import replace
from typing import Any

import orjson

from vecconv.core.batch import Batch
from vecconv.core.column import Column, type_of, values_of
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.support.json_cells import as_json, json_text
from vecconv.frameworks.documents import Documents, FieldChange, Fields, fields_of, texts_of
from vecconv.roles.names import document_rank

CONTENT, KIND = "_node_content", "_node_type"
SOURCE_IDS = ("ref_doc_id", "doc_id", "document_id")
NO_SOURCE = "None"
_LARGE_FLOAT = re.compile(rb"e\+?\d{2,3}[],}]")
_OWN = frozenset({CONTENT, KIND, *SOURCE_IDS})
_TABLE_PREFIX, KEY = "data_", "node_id"
_FIRST, _ENDS = "excluded_embed_metadata_keys", {"id_", "metadata", "text", "class_name"}
_MIDDLE = f'"{_FIRST}":'


def read_nodes(batch: Batch, text: str, objects: tuple[str, ...], notes: Notes) -> Documents:
    """Each extra is a node and the id of its source. A field beside the node joins its metadata."""
    texts, rows = list(texts_of(batch, text, notes)) if text else [""] * len(batch), []
    extras: list[Fields] = []
    for row, flat in enumerate(fields_of(batch, text, objects, notes)):
        if not (content := flat.get(CONTENT)):
            rows.append(flat)
            extras.append({})
            continue
        if (node := _ends_of_node(content)) is None:
            raise notes.error(f"{CONTENT} is no node: {show(content)}", batch.place(row))
        own = node.get("metadata") or node.pop("extra_info", None) or {}
        if not flat.keys() - _OWN <= own.keys():
            more = {
                name: cell
                for name, cell in flat.items()
                if name not in _OWN and cell not in ("", None)
                if name not in own and name.removeprefix("metadata.") not in own
            }
            # A file with no description may have had a field of the metadata taken for its text.
            others = [n for n in more if document_rank(n) is not None and type(more[n]) is str]
            if others and (not text or own.get(text) == texts[row]):
                texts[row] = more[others[0]]
            found = text_of(node) or texts[row]
            own = own | {n: c for n, c in more.items() if not (n in others and c == found)}
        texts[row] = text_of(node) or texts[row]
        source = next(filter(None, map(flat.get, SOURCE_IDS)), NO_SOURCE)
        rows.append(own)
        extras.append({"node": node, "source": str(source), "kind": flat.get(KIND)})
    return Documents(batch, texts, rows, extras)


def _ends_of_node(content: Any) -> Fields | None:
    """Most of a text node lies between its metadata and its text, and is carried unparsed.

    It stands as the value of its first field. A cut inside a nested object shows in the parse."""
    if type(content) is str and (start := content.find(_MIDDLE) + len(_MIDDLE)) >= len(_MIDDLE):
        end = content.rfind(",", start, content.rfind('"text":') + 1)
        node = end > start and _node(f"{content[:start]}0{content[end:]}")
        if node and node.get(_FIRST) == 0 and node.keys() >= _ENDS:
            node[_FIRST] = orjson.Fragment(content[start:end].encode(errors="backslashreplace"))
            return node
    return _node(content)


def _node(content: Any) -> Fields | None:
    try:
        node = _parsed(content)
    except (ValueError, TypeError, RecursionError):
        return None
    return node if type(node) is dict and type(node.get("metadata") or {}) is dict else None


def _parsed(content: str) -> Any:
    """orjson is quicker, but takes no NaN, and makes a float of an integer beyond 64 bits."""
    try:
        node = orjson.loads(content)
        is_exact = not _LARGE_FLOAT.search(orjson.dumps(node.get("metadata")))
    except (ValueError, TypeError, AttributeError):
        is_exact = False
    return node if is_exact else json.loads(content)


def text_of(node: Fields) -> str:
    resource = node.get("text_resource")
    text = node.get("text") or (type(resource) is dict and resource.get("text"))
    return text if type(text) is str else ""


def texts_in(contents: Column) -> list[str]:
    return [text_of(_ends_of_node(content) or {}) for content in values_of(contents)]


def with_nodes_changed(batch: Batch, change: FieldChange, objects: tuple[str, ...]) -> Batch:
    columns = dict(batch.columns)
    for name, column in batch.columns.items():
        if name.rpartition(".")[2] == CONTENT:
            prefix = name.removesuffix(CONTENT)
            columns[name] = [_changed(cell, prefix, change) for cell in values_of(column)]
        elif name in objects and _may_have_content(column):
            cells = values_of(column)
            if any(has_node := [type(cell) is dict and CONTENT in cell for cell in cells]):
                columns[name] = [
                    cell | {CONTENT: _changed(cell[CONTENT], f"{name}.", change)} if has else cell
                    for cell, has in zip(cells, has_node, strict=True)
                ]
    return replace(batch, columns=columns)


def _may_have_content(column: Column) -> bool:
    """A struct's type tells, which spares making a dict of each cell."""
    kind = str(type_of(column))
    return CONTENT in kind or not kind.startswith("struct")


def _changed(content: Any, prefix: str, change: FieldChange) -> Any:
    """A field that moves out of its object leaves the node, and joins it again as a column."""
    if (node := _node(content)) is None:
        return content

    def new_name(old: str) -> str | None:
        if (new := change.new_name(prefix + old)) == prefix + old:
            return old
        outer, dot, name = (new or "").rpartition(".")
        return name if new and outer + dot == prefix else None

    related = node.get("relationships")  # each has a copy of its own node's metadata
    groups = related.values() if type(related) is dict else ()
    for one in (node, *(its for g in groups for its in (g if type(g) is list else [g]))):
        for part in ("metadata", "extra_info") if type(one) is dict else ():
            if type(fields := one.get(part)) is dict:
                one[part] = {new: v for old, v in fields.items() if (new := new_name(old))}
    for part in ("excluded_embed_metadata_keys", "excluded_llm_metadata_keys"):
        if type(names := node.get(part)) is list:
            node[part] = [new_name(str(old)) or old for old in names]
    if change.drops_text:
        node |= {"text_resource": None} if "text_resource" in node else {"text": ""}
    return json.dumps(node, ensure_ascii=False)


def stored_fields(documents: Documents, with_text: bool, notes: Notes) -> list[Fields]:
    """Each row's metadata with LlamaIndex's own fields."""
    extras, rows = documents.extras or [{}] * len(documents.texts), []
    keys = documents.batch.keys or ()
    for key, text, own, extra in zip(
        keys, documents.texts, documents.metadata, extras, strict=True
    ):
        extra = extra or _new_node(key, own)
        # The rest came from JSON, so only the metadata needs the slow look for NaN.
        node = extra["node"] | {"id_": key, "metadata": orjson.Fragment(as_json(own, notes))}
        source = extra["source"]
        kind = extra["kind"] or node.get("class_name", "TextNode")
        if kind != "Node":
            node["text"] = text if with_text else ""
        elif with_text and text != text_of(node):
            node["text_resource"] = {"text": text}
        for name in () if _OWN.isdisjoint(own) else SOURCE_IDS:
            if own.get(name, source) != source:
                notes.remark(f"filters on {show(name)} see the id of the source document instead")
        rows.append(row := {**own, CONTENT: json_text(node).decode(), KIND: kind})
        row["ref_doc_id"] = row["doc_id"] = row["document_id"] = source
    return rows


def _new_node(key: str, metadata: Fields) -> Fields:
    """Rows are deleted by their source document, so one that names none is its own."""
    source = str(key)
    if not _OWN.isdisjoint(metadata):
        source = str(next((metadata[n] for n in SOURCE_IDS if metadata.get(n) is not None), key))
    node = {"relationships": {"1": {"node_id": source}}, "class_name": "TextNode"}
    return {"node": node, "source": source, "kind": None}


def table_name(collection: str) -> str:
    """In PostgreSQL."""
    space, dot, name = collection.lower().rpartition(".")
    return f"{space}{dot}{_TABLE_PREFIX}{name}"


def collection_name(table: str) -> str:
    space, dot, name = table.rpartition(".")
    return space + dot + name.removeprefix(_TABLE_PREFIX)
