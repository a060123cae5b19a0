"""Writing COPY text: the key, the vector and then any other columns."""

from collections.abc import Iterable

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Sink
from vecconv.formats.pgvector.cells import Cells
from vecconv.formats.pgvector.fields import NEEDS_ESCAPE, NULL, escaped
from vecconv.formats.pgvector.times import check_times_as_text
from vecconv.formats.support.numbers import RowFrames, write_rows


def write_text(sink: Sink, schema: Schema, batches: Iterable[Batch]) -> None:
    def frames(batch: Batch) -> RowFrames:
        heads = [b"["] * len(batch)
        if (keys := batch.keys) is not None:
            if NEEDS_ESCAPE.search("".join(keys)):
                keys = list(map(escaped, keys))
            heads = ("\t[\n".join(keys) + "\t[").encode().split(b"\n")
        if not schema.columns:
            return RowFrames(heads, [b"]\n"] * len(batch))
        columns = [_fields(Cells(batch, name, sink.notes)) for name in schema.columns]
        return RowFrames(
            heads, [b"]\t%b\n" % b"\t".join(row) for row in zip(*columns, strict=True)]
        )

    write_rows(sink, schema, batches, frames, b",")


def _fields(cells: Cells) -> list[bytes]:
    check_times_as_text(cells)
    return [NULL if text is None else escaped(text).encode() for text in cells.texts()]
