"""The folder of LangChain's `FAISS.save_local`: an index, and a pickle that is read as data.

The pickle is a pair: a store of documents by id, and the id for each of the index's rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from vecconv.cells.bad_rows import BadRows
from vecconv.core.batch import Batch
from vecconv.core.errors import VecconvError, counted, listed, show
from vecconv.core.limits import MAX_KEY_BYTES, is_too_long
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.detect import choose_reader
from vecconv.formats.faiss import ABOUT
from vecconv.formats.faiss.reading import read_index
from vecconv.formats.pickled.cells import NotData, as_cell
from vecconv.formats.pickled.machine import unpickle
from vecconv.formats.pickled.values import Budget, Instance, described

_TEXT, _METADATA = "page_content", "metadata"
_STALE = "the vector has no document, as when that was deleted"


def read_folder(source: Source, stems: list[str], options: ReadOptions) -> Reading:
    assert source.folder is not None
    stem = options.vector or stems[0]
    if stem not in stems or (options.vector is None and len(stems) > 1):
        raise source.error(f"it has the indexes {listed(stems)}; choose one with --vector NAME")
    file = source.folder.open(f"{stem}.faiss")
    choose_reader(file, options, "faiss")  # names a Git LFS pointer and its like
    # `load` sets its own allocator only after this has returned.
    file.allocate = lambda shape, dtype: source.allocate(shape, dtype)
    return read_pair(file, source.folder.open(f"{stem}.pkl"), options, source)


def read_pair(
    file: Source, texts: Source, options: ReadOptions, folder: Source | None = None
) -> Reading:
    source, index = folder or file, read_index(file, options)
    store = _Docstore(texts, index.schema.rows or 0, options)
    fields = [name for name in options.named_columns if name.startswith(f"{_METADATA}.")]
    names = tuple(dict.fromkeys((_TEXT, _METADATA, *filter(store.has_field, fields))))

    def batches() -> Iterator[Batch]:
        numbers, bad = count(), BadRows(source, options)
        for batch in index.batches:
            labels = map(int, batch.keys) if batch.keys else (next(numbers) for _ in batch.vectors)
            keys, documents = zip(*map(store.entry, labels), strict=True)
            faults = {row: _STALE for row, document in enumerate(documents) if not document}
            kept = bad.kept(len(batch), faults, None)
            columns = {
                name: [store.cell(*entry, name) for entry in zip(keys, documents, strict=True)]
                for name in (names if source.wants_columns else ())
            }
            batch = replace(batch, keys=list(keys), columns=columns)
            yield batch if kept is None else batch.take(kept)
        store.notes.flush()

    schema = replace(index.schema, has_keys=True, integer_keys=False, key_type=None, columns=names)
    is_certain = schema.rows_certain and options.on_bad_row != "skip"
    schema = replace(schema, rows_certain=is_certain, text_name=_TEXT, framework="langchain")
    schema = replace(schema, metadata={**schema.metadata, **store.metadata})
    return Reading(schema, batches(), index.estimated_rows)


class _Docstore:
    def __init__(self, file: Source, rows: int, options: ReadOptions) -> None:
        self.notes, self._budget = file.notes, Budget(file)
        match found := unpickle(file):
            case (Instance(attributes={"_dict": dict(documents)}), dict(ids)):
                self._ids, self._documents = ids, documents
                about = self._plain(ABOUT, found[0].attributes.get(ABOUT))
                pairs = about.items() if isinstance(about, dict) else ()
                self.metadata = {name: text for name, text in pairs if isinstance(text, str)}
            case _:
                raise file.error(
                    f"expected LangChain's documents and ids, found {described(found)}; the "
                    ".faiss file can be read once this one is moved away"
                )
        if len(ids) < rows and options.on_bad_row != "skip":
            raise file.error(
                f"it has {counted(len(ids), 'id')}, but the index has {rows:,} rows; if documents "
                "were deleted and their vectors stayed, --on-bad-row skip leaves those out"
            )
        if len(ids) > rows:
            raise self._mismatch(f"{counted(len(ids), 'id')}, but the index has {rows:,} rows")
        if len(documents) > rows:
            self.notes.warn(f"documents without a vector were left out: {len(documents) - rows:,}")

    def has_field(self, name: str) -> bool:
        documents = (one for one in self._documents.values() if isinstance(one, Instance))
        found = (document.attributes.get(_METADATA) for document in documents)
        return any(isinstance(one, dict) and name.partition(".")[2] in one for one in found)

    def entry(self, label: int) -> tuple[str, dict[Any, Any]]:
        """The key and the document's fields, for a row's number or its id in the index."""
        if label not in self._ids:
            return "", {}
        try:
            key = as_cell(name := self._ids.get(label), self._budget)
        except NotData:
            key = None
        if not isinstance(key, str | int):
            raise self._mismatch(f"{described(name)} as the id of the index's row {label:,}")
        if is_too_long(key := str(key)):
            raise self.notes.error(f"the id {show(key)} is over {MAX_KEY_BYTES:,} bytes")
        document = self._documents.get(name if isinstance(name, Instance | int) else key)
        if document is None:
            return key, {}
        if not isinstance(document, Instance) or _TEXT not in document.attributes:
            raise self._mismatch(f"no document for the id {show(key)}")
        return key, document.attributes

    def cell(self, key: str, document: dict[Any, Any], column: str) -> Any:
        name, _, field = column.partition(".")
        value = document.get(name)
        if field:
            value = value.get(field) if isinstance(value, dict) else None
        elif isinstance(value, dict) and isinstance(self._plain(key, list(value)), list):
            # One value that is not data leaves the others as they are.
            return {str(self._plain(key, own)): self._plain(key, value[own]) for own in value}
        return self._plain(key, value)

    def _plain(self, key: str, value: Any) -> Any:
        try:
            return as_cell(value, self._budget)
        except NotData as error:
            if self.notes.writes_all_columns:
                self.notes.lose(f"values that are not data become null, such as {error}")
                return None
            self.notes.tally("values that are not data, and became null", f"{show(key)}: {error}")
            return None

    def _mismatch(self, found: str) -> VecconvError:
        return self.notes.error(f"it has {found}; the two files do not belong together")
