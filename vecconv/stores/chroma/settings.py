"""A Chroma collection's own metadata and settings."""

from collections.abc import Callable, Iterator
from itertools import count, takewhile
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.stores.support.documents.cells import OURS, Cells
from vecconv.stores.support.documents.server import RequestTooLarge, T
from vecconv.stores.support.settings import allowed, between

SPACES = {"cosine": "cosine", "dot": "ip", "l2": "l2"}
_DESCRIPTION = f"{OURS}description"
_CLOUD_VALUE_BYTES = 256
_HNSW_DEFAULTS = {
    "ef_construction": 100,
    "ef_search": 100,
    "max_neighbors": 16,
    "resize_factor": 1.2,
    "sync_threshold": 1000,
    "batch_size": 100,
}
_HNSW_CHECKS = dict.fromkeys(_HNSW_DEFAULTS, between(2, 10**6)) | {
    "ef_construction": between(1, 10**6),
    "ef_search": between(1, 10**6),
    "max_neighbors": between(1, 4096),
    "resize_factor": between(1.0, 10),
}
_LEGACY_NAMES = {
    "ef_construction": "construction_ef",
    "ef_search": "search_ef",
    "max_neighbors": "M",
}


def metadata_of(model: Any) -> Cells:
    """With our description in one piece."""
    metadata = dict(model.metadata or {})
    for name in takewhile(metadata.__contains__, (f"{_DESCRIPTION}_{n}" for n in count(1))):
        metadata[_DESCRIPTION] = f"{metadata.get(_DESCRIPTION, '')}{metadata.pop(name)}"
    return metadata


def send_metadata(metadata: Cells, send: Callable[[Cells], T]) -> T:
    """Our description, which is ASCII, goes in pieces if the server refuses it whole."""
    text, size = metadata.get(_DESCRIPTION, ""), _CLOUD_VALUE_BYTES
    try:
        return send(metadata)
    except RequestTooLarge:
        if len(text) <= size:
            raise
    rest = {f"{_DESCRIPTION}_{at // size}": text[at:][:size] for at in range(size, len(text), size)}
    return send({**metadata, _DESCRIPTION: text[:size], **rest})


def space_of(model: Any, legacy_space: str | None) -> str:
    """Before 1.0 the configuration said l2 whatever the space was, which stood in `hnsw:space`."""
    settings = model.configuration_json or {}
    space = (settings.get("hnsw") or settings.get("spann") or {}).get("space") or "l2"
    return str(legacy_space or space if space == "l2" else space)


def configuration_in(stated: Cells, schema: Cells) -> Cells:
    """What the client makes of the two in a folder's catalog. It ignores those from before 1.0."""
    vectors = schema.get("keys", {}).get("#embedding", {}).get("float_list") or {}
    newer = (vectors.get("vector_index") or {}).get("config") or {}
    hnsw = {**((stated.get("vector_index") or {}).get("hnsw") or {}), **(newer.get("hnsw") or {})}
    hnsw.pop("batch_size", None)
    if newer.get("space") not in (None, "l2"):
        hnsw["space"] = newer["space"]
    function = newer.get("embedding_function") or stated.get("embedding_function")
    return {"hnsw": hnsw, "embedding_function": function}


def settings_of(model: Any) -> Cells:
    """For the description. Of an embedding function only the name goes, as the rest may be code."""
    settings, metadata = model.configuration_json or {}, model.metadata or {}
    found: Cells = {}
    for name, usual in _HNSW_DEFAULTS.items():
        legacy = metadata.get(f"hnsw:{_LEGACY_NAMES.get(name, name)}")
        for value in (legacy, (settings.get("hnsw") or {}).get(name)):
            found |= {} if value in (None, usual) else {name: value}
    if (function := (settings.get("embedding_function") or {}).get("name", "default")) != "default":
        found["embedding_function"] = function
    return found


def hnsw_for(schema: Schema, notes: Notes) -> Cells:
    settings = {n: v for n, v in schema.settings.get("chroma", {}).items() if n != "metadata"}
    return allowed(settings, _HNSW_CHECKS, notes)


def owners_settings(model: Any) -> Iterator[str]:
    """What the collection has that a new one of ours would not."""
    settings, metadata = model.configuration_json or {}, model.metadata or {}
    for name in sorted(metadata):
        if name != "hnsw:space" and not name.startswith(OURS):
            yield f"the metadata {show(name, 200)}"
    # The client falls back on its default function where none is recorded.
    if (function := (settings.get("embedding_function") or {}).get("name")) not in (
        None,
        "default",
    ):
        yield f"the embedding function {show(function, 200)}"
    for name, value in (settings.get("hnsw") or {}).items():
        if _HNSW_DEFAULTS.get(name, value) != value and value is not None:
            yield f"the setting {name}={value}"
    if settings.get("spann") and _DESCRIPTION not in metadata:  # whose defaults are the server's
        yield "the settings of its SPANN index"
    schema = model.serialized_schema or {}
    for field, types in {"": schema.get("defaults") or {}, **schema.get("keys", {})}.items():
        for indexes in () if field.startswith("#") else filter(None, types.values()):
            for name, index in indexes.items():
                if index and index["enabled"] != name.endswith("_inverted_index"):
                    state = "on" if index["enabled"] else "off"
                    yield f"the setting {name}={state}" + f" for {show(field, 200)}" * bool(field)
