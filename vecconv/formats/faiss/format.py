"""FAISS indexes. Flat ones are read and written here, and all others by the library."""

import io
import re
from collections.abc import Iterable

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Folder, Source
from vecconv.formats.faiss.header import index_header, is_flat
from vecconv.streams.inputs import open_source
from vecconv.streams.storage import exists, status_of

# The attribute that LangChain's pickle starts with. Any other pickle is no part of the index.
_DOCUMENT_STORE = re.compile(rb"\x05(\0\0\0)?_dict")


class Faiss(Format):
    name = "faiss"
    description = "FAISS index: flat, or any that --index names; integer keys are its ids"
    suffixes = (".faiss",)
    other_suffixes = (".index", ".faissindex")
    keys = "none"
    holds_integer_keys = True
    holds_nonfinite = False
    metric_for_unit_rows = "dot"
    stated_metrics = ("dot", "l2", "l1", "hamming")
    dtypes = ("float32", "uint8")
    options = frozenset({"metric", "index", "vector"})
    also_reads_folders = True
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if source.folder is not None:
            return Fit.CERTAIN if _stems_with_documents(source.folder) else Fit.NO
        return Fit.CERTAIN if index_header(source.peek(64)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.faiss.reading import read_index

        if source.folder is not None:
            from vecconv.formats.faiss.langchain import read_folder

            return read_folder(source, _stems_with_documents(source.folder), options)
        if options.vector is not None and options.refuses_unused:
            raise UsageError(f"{source.name} is one index, so --vector does not apply")
        if source.path and source.path.suffix == ".faiss":
            texts = source.path.with_suffix(".pkl")
            if _has_documents(Location.input(texts)):
                from vecconv.formats.faiss.langchain import read_pair

                data, notes = texts.read_bytes(), source.notes.about(str(texts))
                return read_pair(source, Source(io.BytesIO(data), notes, size=len(data)), options)
        return read_index(source, options)

    def check_output(self, location: Location) -> None:
        if not location.filename.endswith(".faiss") or not exists(location):
            return
        texts = location.folder.child(location.filename.removesuffix(".faiss") + ".pkl")
        if _has_documents(texts):
            raise UsageError(
                f"{texts.name} has the ids and texts of the rows of {location.name}, and would "
                "give them to other rows; write to another name, or move both files away first"
            )

    def needs_row_count(self, options: WriteOptions) -> bool:
        return is_flat(options.index)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.faiss.writing import write_index

        write_index(sink, schema, batches, options)


def _has_documents(texts: Location) -> bool:
    if (status := status_of(texts)) is None or not status.size or status.is_folder:
        return False
    with open_source(texts) as source:
        return _DOCUMENT_STORE.search(source.peek(512)) is not None


def _stems_with_documents(folder: Folder) -> list[str]:
    stems = (name.removesuffix(".faiss") for name in folder.names if name.endswith(".faiss"))
    paired = (stem for stem in stems if f"{stem}.pkl" in folder.names)
    return [stem for stem in paired if _DOCUMENT_STORE.search(folder.open(f"{stem}.pkl").peek(512))]
