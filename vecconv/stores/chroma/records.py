"""Reading a Chroma collection. Its documents and URIs become columns beside the metadata."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.stores.chroma.client import Client
from vecconv.stores.support.documents.cells import OURS, Cells, Facts, restored
from vecconv.stores.support.documents.pages import Documents, Page, Paging

DOCUMENT = "chroma:document"
"""In a description's `renamed`, where it has the name of the documents' column."""
ESCAPED_ID = f"{OURS}id_"
SPACES = {"cosine": "cosine", "dot": "ip", "l2": "l2"}
_SAMPLED_ROWS = 64
# An offset costs as much as the rows before it, so only the ids are paged that way.
_IDS_AT_ONCE = 250_000


class Records:
    def __init__(self, client: Client, model: Any, notes: Notes) -> None:
        self._client, self._model, self._notes = client, model, notes
        self.facts = Facts.parse(model.metadata)

    @property
    def space(self) -> str:
        settings = self._model.configuration_json or {}
        index = settings.get("hnsw") or settings.get("spann") or {}
        return str(index.get("space") or (self._model.metadata or {}).get("hnsw:space", "l2"))

    @cached_property
    def document_name(self) -> str:
        if name := self.facts.description.renamed.get(DOCUMENT):
            return name
        sample = self._get(limit=_SAMPLED_ROWS, include=["metadatas"])["metadatas"]
        return "document" if any("text" in (row or ()) for row in sample) else "text"

    def documents(self) -> Documents:
        if not (dim := self._model.dimension or self.facts.dim):
            name = show(self._model.name, 200)
            raise self._notes.error(
                f"the collection {name} never had a row, so it has no width; --force replaces it"
            )
        rows = self._client.call("_count", collection_id=self._model.id)
        metric = next((ours for ours, space in SPACES.items() if space == self.space), None)
        return Documents(self._pages, self.facts, rows, dim, metric)

    def _get(self, **asked: Any) -> Any:
        return self._client.call("_get", collection_id=self._model.id, **asked)

    def _pages(self, paging: Paging) -> Iterator[Page]:
        offset, limit = 0, paging.rows
        while ids := self._get(offset=offset, limit=limit, include=[])["ids"]:
            at = 0
            while some := ids[at : at + paging.rows]:
                at += len(some)
                yield self._page(some, paging.wants_cells)
            offset, limit = offset + len(ids), min(_IDS_AT_ONCE, 64 * limit)

    def _page(self, ids: list[str], wants_cells: bool) -> Page:
        include = ["embeddings", *["metadatas", "documents", "uris"] * wants_cells]
        found = self._get(ids=ids, include=include)
        keys = [name.removeprefix(ESCAPED_ID) for name in found["ids"]]
        if not wants_cells:
            return Page(keys, found["embeddings"], [{} for _ in keys])
        rows = [_cells(row) if row else {} for row in found["metadatas"]]
        rows = self._beside(rows, "uri", found["uris"])
        return Page(
            keys, found["embeddings"], self._beside(rows, self.document_name, found["documents"])
        )

    def _beside(self, rows: list[Cells], name: str, texts: list[str | None] | None) -> list[Cells]:
        for number, text in enumerate(texts or ()):
            if text is not None:
                if name in (row := rows[number]):
                    moved = f"metadata.{name}"
                    row[moved] = row.pop(name)
                    self._notes.warn(f"some metadata is named {show(name)} too; read as {moved}")
                rows[number] = {name: text, **row}
        return rows


def _cells(metadata: Cells) -> Cells:
    """In the order of their names, as Chroma gives them in another each time."""
    cells = sorted(metadata.items())
    return restored({n: cell.to_dict() if hasattr(cell, "to_dict") else cell for n, cell in cells})
