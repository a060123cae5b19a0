"""Reading and writing a whole file of binary COPY."""

import json
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.description import Description
from vecconv.core.format import Sink
from vecconv.core.limits import BATCH_BYTES, MAX_ROW_BYTES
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
    BinaryRow,
    BinaryRows,
    Run,
)
from vecconv.formats.pgvector.binary_types import codec_for, is_json, typed_codec
from vecconv.formats.pgvector.bits import as_bits
from vecconv.formats.pgvector.cells import CopyCells
from vecconv.formats.pgvector.layout import (
    CopyLayout,
    layout_around,
    layout_as_written,
    vector_place,
)
from vecconv.formats.support.scanning import estimate_rows
from vecconv.roles.fields import Kind

_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
_HEADER = struct.Struct(">11sII")  # signature, flags, size of an extension to skip
_OWN_EXTENSION = b"vecconv\0"
_VALUE_TYPES = {4: ">f4", 2: ">f2", 0: "u1"}  # vector, halfvec and bit


def read_binary(source: Source, options: ReadOptions) -> Reading:
    start, codecs = _first_row(source), {}
    own = None if source.written_as else _own_description(source, start)
    if written := source.written_as:
        layout = layout_as_written(written)
        codecs = {at: codec_for(written.column_types[layout.names[at]]) for at in layout.others}
    elif own:
        layout = _described_layout(own, options, source)
        types = {name: own.column_types.get(name, pyarrow().string()) for name in layout.names}
        codecs = {at: typed_codec(types[layout.names[at]]) for at in layout.others}
    else:
        layout = find_layout(source, options, start)
    walker = BinaryRows(source, options, start, layout)
    rest = iter(walker)
    if (first := next(rest, None)) is None:
        raise source.error("holds no vectors, and so has no width")
    stored = np.dtype(_VALUE_TYPES[walker.value_bytes])
    names = tuple(layout.names[at] for at in codecs)
    schema = Schema(walker.width, stored.newbyteorder("="), layout.key is not None, columns=names)
    if own:
        schema = replace(
            schema,
            key_name=None if layout.key is None else layout.names[layout.key],
            vector_name=own.vector_name,
            text_name=layout.text_name,
            integer_keys=layout.key == 0 and bool(own.integer_keys),
            column_types={name: types[name] for name in names if not is_json(types[name])},
        )
    schema = as_bits(schema, walker.width) if layout.is_bits else schema
    # Stopping at the limit leaves alone whatever is wrong beyond it.
    rows = islice(chain([first], rest), options.limit)

    def some_rows() -> Iterator[BinaryRow]:
        stop = walker.offset + BATCH_BYTES
        for row in islice(rows, schema.batch_rows - 1):
            yield row
            if walker.offset > stop:
                return

    def batches() -> Iterator[Batch]:
        for row in rows:  # which has refilled the buffer
            run = walker.run(schema.batch_rows - 1)
            some = [row] if run else [row, *some_rows()]
            run = run or Run([], np.empty((0, len(row.values)), np.uint8), lambda at: [])
            keys, values, fields = zip(*some, strict=True)
            block = source.allocate((len(some) + len(run.values), schema.dim), schema.dtype)
            block[: len(some)] = np.frombuffer(b"".join(values), stored).reshape(len(some), -1)
            block[len(some) :] = run.values.view(stored)
            try:
                columns = {
                    layout.names[at]: codec.decode([its[at] for its in fields] + run.fields(at))
                    for at, codec in codecs.items()
                }
            except (ValueError, ArithmeticError, struct.error, RecursionError):
                raise source.error("a cell is not of its column's type; it is damaged") from None
            yield Batch(block, [*keys, *run.keys] if schema.has_keys else None, columns)

    return Reading(schema, batches(), estimate_rows(source, start, (walker.offset - start, 1)))


def write_binary(sink: Sink, schema: Schema, batches: Iterable[Batch]) -> None:
    codecs = {name: codec_for(schema.column_types[name]) for name in schema.columns}
    count = COUNT.pack(1 + schema.has_keys + len(codecs))
    width = SIZE.pack(schema.bits) if schema.is_bits else VECTOR_HEAD.pack(schema.dim, 0)
    vector_head = SIZE.pack(4 + schema.dtype.itemsize * schema.dim) + width
    extension = _extension(schema) if codecs else b""
    sink.stream.write(_HEADER.pack(_SIGNATURE, 0, len(extension)) + extension)
    for batch in batches:
        heads = [count + vector_head] * len(batch)
        if batch.keys is not None:
            keys = map(str.encode, batch.keys)
            heads = [count + SIZE.pack(len(key)) + key + vector_head for key in keys]
        columns = [
            map(_sized, codec.encode(CopyCells(batch, name, sink.notes)))
            for name, codec in codecs.items()
        ]
        rows = zip(
            heads, batch.vectors.astype(schema.dtype.newbyteorder(">")), *columns, strict=True
        )
        sink.stream.write(b"".join(chain.from_iterable(rows)))
    sink.stream.write(COUNT.pack(END))


def _extension(schema: Schema) -> bytes:
    """The names and types of the fields, in the part of the header that PostgreSQL skips."""
    key, vector = schema.key_name or KEY_NAME, schema.vector_name or VECTOR_NAME
    while key in schema.columns:
        key = f"_{key}"
    while vector in (key, *schema.columns):
        vector = f"_{vector}"
    own = replace(schema.description, key_name=key, vector_name=vector, metadata={}, metric=None)
    return _OWN_EXTENSION + json.dumps(own.to_json()).encode()


def _own_description(source: Source, start: int) -> Description | None:
    extension = source.peek(min(start, MAX_ROW_BYTES))[_HEADER.size :]
    if not extension.startswith(_OWN_EXTENSION):
        return None
    try:
        return Description.from_json(json.loads(extension.removeprefix(_OWN_EXTENSION)))
    except (ValueError, RecursionError):
        raise source.error("the description in its header is damaged", "byte 19") from None


def _described_layout(own: Description, options: ReadOptions, source: Source) -> CopyLayout:
    keys = [own.key_name or KEY_NAME] * bool(own.has_keys)
    names = [*keys, own.vector_name or VECTOR_NAME, *own.column_types]
    vector_place(names, {len(keys): Kind.FLOATS}, options, source.notes)
    texts = {*keys, *(name for name, kind in own.column_types.items() if "string" in str(kind))}
    cells = {at: ["" if name in texts else True] for at, name in enumerate(names)}
    key = "".join(keys) if options.key is None else options.key
    asked = replace(options, key=key, text=own.text_name if options.text is None else options.text)
    layout = layout_around(len(keys), names, cells, asked, source.notes)
    return replace(layout, is_bits=own.bits is not None)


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
