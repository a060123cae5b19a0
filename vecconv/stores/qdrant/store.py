"""What Qdrant holds, and how its folders are told."""

import json
import re
from pathlib import Path
from uuid import UUID

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database
from vecconv.stores.support.documents.store import DocumentStore

CATALOG = "meta.json"
_CATALOG_START = re.compile(rb'\s*\{\s*"(collections|aliases)"\s*:\s*\{')
_ANY_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?)(?:[0-9a-f]{4}\1){3}[0-9a-f]{12}")
_UNIT_ENOUGH = 1e-6
_TOO_SHORT = float(np.finfo(np.float32).eps)


def normalised(vectors: Array) -> Array:
    """The rows at length 1. Those that are so within rounding, or nearly zero, keep their bits."""
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
    kept = (np.abs(squares - 1) <= _UNIT_ENOUGH) | (squares <= _TOO_SHORT**2)
    if kept.all():
        return vectors
    unit: Array = vectors / np.sqrt(np.where(kept, 1, squares))[:, None]
    return unit.astype(np.float32)


class Qdrant(DocumentStore):
    name = "qdrant"
    description = "Qdrant: a folder of its local mode, or a server at qdrant://HOST:PORT"
    schemes = ("qdrant",)
    max_dim = 65536
    odd_in_names = r'[<>:"/\\|?*\0\x1f]|^\.(?=\.?\Z)'
    metrics = ("cosine", "dot", "l2", "l1")
    vector_kinds = ("dense", "sparse", "multi")
    prefers_unnamed_vector = True
    metric_for_unit_rows = "dot"  # which gives the scores of cosine, and keeps every bit
    merges = True
    options = frozenset({"key", "vector", "key_name", "vector_name"})

    def recognises(self, path: Path, head: bytes) -> bool:
        if head or not (path / CATALOG).is_file():
            return False
        try:
            with (path / CATALOG).open("rb") as file:
                is_like = _CATALOG_START.match(head := file.read(256))
                return bool(is_like) and {"collections", "aliases"} <= set(
                    json.loads(head + file.read())
                )
        except (OSError, ValueError, RecursionError):
            return False

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        from vecconv.stores.qdrant.folder_writing import WritableQdrantFolder
        from vecconv.stores.qdrant.server_writing import WritableQdrantServer

        if location.is_remote:
            return WritableQdrantServer(location, notes)
        self.check_folder(path := location.resolved().path, notes, writes)
        return WritableQdrantFolder(path, notes, writes)

    def other_spellings(self, key: str) -> tuple[str, ...]:
        if not _ANY_UUID.fullmatch(key):
            return ()
        return str(its := UUID(key)), its.hex

    def stored_vectors(self, vectors: Array, metric: str) -> Array:
        return normalised(vectors) if metric == "cosine" else vectors

    def tolerance(self, metric: str, location: Location) -> float:
        """A server may normalise once more, in float32."""
        return 2 * _UNIT_ENOUGH if metric == "cosine" and location.is_remote else 0.0
