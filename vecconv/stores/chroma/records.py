"""Reading a Chroma collection. Its documents and URIs become columns beside the metadata."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.stores.chroma.client import Client
from vecconv.stores.chroma.settings import SPACES, metadata_of, settings_of
from vecconv.stores.support.documents.cells import OURS, Cells, CollectionDescription, restored
from vecconv.stores.support.documents.pages import Page, PagedCollection, Paging
from vecconv.stores.support.documents.server import Portions

DOCUMENT = "chroma:document"
"""In a description's `renamed`, where it has the name of the documents' column."""
ESCAPED_ID = f"{OURS}id_"
URI = "uri"
MARKS_URI = "vecconv:"
"""It starts a URI that has the row's marks, as JSON. A framework would show them as metadata."""
_SAMPLED_ROWS = 64
# An offset costs as much as the rows before it, so only the ids are paged that way.
_IDS_AT_ONCE = 250_000
_OVERLAP = 8

Texts = list[str | None]


class ChromaReader(ABC):
    def __init__(self, model: Any, space: str, notes: Notes) -> None:
        self._model, self._space, self._notes = model, space, notes
        described = CollectionDescription.in_metadata(metadata_of(model))
        self.description = described.with_settings("chroma", settings_of(model))

    @cached_property
    def document_name(self) -> str:
        if name := self.description.renamed.get(DOCUMENT):
            return name
        sample = self._first_metadatas(_SAMPLED_ROWS)
        return "document" if any("text" in (row or ()) for row in sample) else "text"

    def paged(self, source: Source, skip: int = 0, keys: Sequence[str] = ()) -> PagedCollection:
        if not (dim := self._model.dimension or self.description.dim or source.assumed_dim):
            name = show(self._model.name, 200)
            raise self._notes.error(f"the collection {name} never had a row, so it has no width")
        self._dim: int = dim
        metric = next((ours for ours, space in SPACES.items() if space == self._space), None)
        if source.wants_only_schema:
            return PagedCollection(lambda paging: iter(()), self.description, 0, dim, metric)
        ids = list({its: None for key in keys for its in (key, ESCAPED_ID + key) if its})
        rows = len(keys) or self._count() - skip
        pages = partial(self._pages_of, ids) if keys else partial(self._pages, skip)
        return PagedCollection(
            pages, self.description, rows, dim, metric, text_name=self.document_name
        )

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def _first_metadatas(self, count: int) -> list[Cells]: ...

    @abstractmethod
    def _pages(self, skip: int, paging: Paging) -> Iterator[Page]: ...

    @abstractmethod
    def _pages_of(self, ids: list[str], paging: Paging) -> Iterator[Page]: ...

    def _page_of(
        self, ids: list[str], vectors: Any, rows: list[Cells], texts: Texts, uris: Texts
    ) -> Page:
        """Each row's metadata comes in the order of its names."""
        for number, uri in enumerate(uris):
            if uri and uri.startswith(MARKS_URI + '{"'):
                marks = json.loads(uri.removeprefix(MARKS_URI))
                rows[number], uris[number] = dict(sorted((rows[number] | marks).items())), None
        if any(name.startswith(OURS) for name in set().union(*rows)):
            rows = list(map(restored, rows))
        rows = self._beside(self._beside(rows, URI, uris), self.document_name, texts)
        return Page([name.removeprefix(ESCAPED_ID) for name in ids], vectors, rows)

    def _beside(self, rows: list[Cells], name: str, texts: Texts) -> list[Cells]:
        for number, text in enumerate(texts):
            if text is not None:
                if name in (row := rows[number]) and not (name == URI and row[name] == text):
                    moved = f"metadata.{name}"
                    row[moved] = row.pop(name)
                    self._notes.remark(f"some metadata is named {show(name)} too; read as {moved}")
                rows[number] = {name: text, **row}
        return rows


class ClientReader(ChromaReader):
    def __init__(self, client: Client, model: Any, space: str, notes: Notes) -> None:
        super().__init__(model, space, notes)
        self._client = client

    def _count(self) -> int:
        return int(self._client.call("_count", collection_id=self._model.id))

    def _first_metadatas(self, count: int) -> list[Cells]:
        sample = Portions().first(count, lambda n: self._get(limit=n, include=["metadatas"]))
        return list(sample["metadatas"])

    def ids(self, offset: int = 0, limit: int = _SAMPLED_ROWS) -> Iterator[list[str]]:
        """Pages overlap, which shows if deleted rows have moved others past the offset."""
        portions, last = Portions(), list[str]()

        def page(size: int) -> tuple[list[str], int]:
            return self._get(offset=offset - len(last), limit=size, include=[])["ids"], size

        while True:
            ids, size = portions.first(limit, page)
            if ids[: len(last)] != last:
                raise self._notes.error(
                    "rows were deleted from it while it was being read, so others could be "
                    "missed; try again once its writers are finished"
                )
            if not (new := ids[len(last) :]):
                return
            yield new
            offset, limit = offset + len(new), min(_IDS_AT_ONCE, 64 * limit)
            last = ids[-max(1, min(_OVERLAP, size // 4)) :]

    def _get(self, **asked: Any) -> Any:
        return self._client.call("_get", collection_id=self._model.id, **asked)

    def _pages(self, skip: int, paging: Paging) -> Iterator[Page]:
        for ids in self.ids(skip):
            at = 0
            while some := ids[at : at + paging.rows]:
                at += len(some)
                yield from self._pages_of(some, paging)

    def _pages_of(self, ids: list[str], paging: Paging) -> Iterator[Page]:
        yield from paging.portions.each(len(ids), partial(self._page, ids, paging))

    def _page(self, ids: list[str], paging: Paging, part: slice) -> Page:
        ids, parts = ids[part], ["metadatas", "documents", "uris"] * paging.wants_cells
        found = self._get(ids=ids, limit=len(ids), include=["embeddings", *parts])
        ids, vectors = found["ids"], found["embeddings"]
        if not parts:
            return Page([name.removeprefix(ESCAPED_ID) for name in ids], vectors, [{} for _ in ids])
        rows, texts, uris = (list(found[name] or ()) for name in parts)
        return self._page_of(ids, vectors, [_cells(row or {}) for row in rows], texts, uris)


def _cells(metadata: Cells) -> Cells:
    """In the order of their names, as Chroma gives them in another each time."""
    cells = sorted(metadata.items())
    return {n: cell.to_dict() if hasattr(cell, "to_dict") else cell for n, cell in cells}
