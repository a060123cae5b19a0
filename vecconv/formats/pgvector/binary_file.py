"""Reading and writing a whole file of binary COPY."""

import struct
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Sink
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.binary_layout import find_layout
from vecconv.formats.pgvector.binary_rows import (
    COUNT,
    END,
    NULL,
    SIZE,
    VECTOR_HEAD,
    BinaryRows,
    Row,
)
from vecconv.formats.pgvector.binary_types import codec_for
from vecconv.formats.pgvector.cells import Cells
from vecconv.formats.pgvector.layout import layout_as_written
from vecconv.formats.support.scanning import estimate_rows

_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
_HEADER = struct.Struct(">11sII")  # signature, flags, size of an extension to skip
_VALUE_TYPES = {4: ">f4", 2: ">f2"}  # vector and halfvec


def read_binary(source: Source, options: ReadOptions) -> Reading:
    start, codecs = _first_row(source), {}
    if written := source.written_as:
        layout = layout_as_written(written)
        codecs = {at: codec_for(written.column_types[layout.names[at]]) for at in layout.others}
    else:
        layout = find_layout(source, options, start)
    walker = BinaryRows(source, options, start, layout)
    rest = iter(walker)
    if (first := next(rest, None)) is None:
        raise source.error("holds no vectors, and so has no width")
    stored = np.dtype(_VALUE_TYPES[walker.value_bytes])
    names = tuple(layout.names[at] for at in codecs)
    schema = Schema(walker.dim, stored.newbyteorder("="), layout.key is not None, columns=names)
    # Stopping at the limit leaves alone whatever is wrong beyond it.
    rows = islice(chain([first], rest), options.limit)

    def some_rows() -> Iterator[Row]:
        stop = walker.offset + BATCH_BYTES
        for row in islice(rows, schema.batch_rows):
            yield row
            if walker.offset > stop:
                return

    def batches() -> Iterator[Batch]:
        while some := list(some_rows()):
            keys, values, fields = zip(*some, strict=True)
            block = source.allocate((len(some), schema.dim), schema.dtype)
            block[:] = np.frombuffer(b"".join(values), stored).reshape(block.shape)
            columns = {
                layout.names[at]: codec.decode(row[at] for row in fields)
                for at, codec in codecs.items()
            }
            yield Batch(block, list(keys) if schema.has_keys else None, columns)

    return Reading(schema, batches(), estimate_rows(source, start, (walker.offset - start, 1)))


def write_binary(sink: Sink, schema: Schema, batches: Iterable[Batch]) -> None:
    codecs = {name: codec_for(schema.column_types[name]) for name in schema.columns}
    count = COUNT.pack(1 + schema.has_keys + len(codecs))
    vector_head = SIZE.pack(4 + schema.dtype.itemsize * schema.dim) + VECTOR_HEAD.pack(
        schema.dim, 0
    )
    sink.stream.write(_HEADER.pack(_SIGNATURE, 0, 0))
    for batch in batches:
        heads = [count + vector_head] * len(batch)
        if batch.keys is not None:
            keys = map(str.encode, batch.keys)
            heads = [count + SIZE.pack(len(key)) + key + vector_head for key in keys]
        columns = [
            map(_sized, codec.encode(Cells(batch, name, sink.notes)))
            for name, codec in codecs.items()
        ]
        rows = zip(
            heads, batch.vectors.astype(schema.dtype.newbyteorder(">")), *columns, strict=True
        )
        sink.stream.write(b"".join(chain.from_iterable(rows)))
    sink.stream.write(COUNT.pack(END))


def _sized(field: bytes | None) -> bytes:
    return SIZE.pack(NULL) if field is None else SIZE.pack(len(field)) + field


def _first_row(source: Source) -> int:
    head = source.peek(_HEADER.size)
    if not _SIGNATURE.startswith(head[: len(_SIGNATURE)]):
        problem = f"expected the signature {_SIGNATURE!r}, found {head[: len(_SIGNATURE)]!r}"
        if head.startswith(_SIGNATURE[:6]):
            problem += "; the file was passed on as text, which changed its bytes"
        raise source.error(problem, "byte 0")
    if len(head) < _HEADER.size:
        raise source.error("the file ends inside its header; it is cut short", f"byte {len(head)}")
    _, flags, extension = _HEADER.unpack(head)
    # The low 16 flags may be ignored; the others change the layout.
    if flags >> 16:
        problem = f"expected no flags, found {flags:#x}; export it again without OIDS"
        raise source.error(problem, "byte 11")
    return _HEADER.size + int(extension)
