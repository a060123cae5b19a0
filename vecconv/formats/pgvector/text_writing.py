"""Writing COPY text: the key, the vector and then any other columns."""

from collections.abc import Iterable

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Sink
from vecconv.formats.pgvector.bits import bit_texts
from vecconv.formats.pgvector.cells import CopyCells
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
        columns = [_fields(CopyCells(batch, name, sink.notes)) for name in schema.columns]
        return RowFrames(
            heads, [b"]\t%b\n" % b"\t".join(row) for row in zip(*columns, strict=True)]
        )

    if schema.is_bits:
        for batch in batches:
            sink.stream.write(_bit_lines(batch, schema, sink))
    else:
        write_rows(sink, schema, batches, frames, b",")


def _bit_lines(batch: Batch, schema: Schema, sink: Sink) -> bytes:
    fields = [bit_texts(batch.vectors, schema.width)]
    if batch.keys is not None:
        fields.insert(0, [escaped(key).encode() for key in batch.keys])
    fields += (_fields(CopyCells(batch, name, sink.notes)) for name in schema.columns)
    return b"".join(b"\t".join(row) + b"\n" for row in zip(*fields, strict=True))


def _fields(cells: CopyCells) -> list[bytes]:
    check_times_as_text(cells)
    return [NULL if text is None else escaped(text).encode() for text in cells.texts()]
