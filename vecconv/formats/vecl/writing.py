"""Writing in one pass, without seeking. What follows the vectors waits in temporary files."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from io import BytesIO
from typing import IO

import numpy as np

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Sink
from vecconv.core.temporary import temporary_file
from vecconv.formats.vecl import layout as parts
from vecconv.formats.vecl.blocks import SummingWriter
from vecconv.formats.vecl.keys import bucket_starts, index_entries
from vecconv.formats.vecl.layout import aligned, sealed
from vecconv.numeric.dtypes import little_endian_bytes

MAX_ROWS = ((1 << 32) - parts.ALIGNMENT - parts.INDEX_OFFSET) // 8
"""With more, the index would push the data's offset past 32 bits."""

_PIECE = 1 << 20
_Sections = dict[bytes, IO[bytes]]


def write_vecl(sink: Sink, schema: Schema, batches: Iterable[Batch]) -> None:
    rows, row_bytes = schema.rows or 0, schema.dim * schema.dtype.itemsize
    if rows > MAX_ROWS:
        raise VecconvError(
            f"{sink.notes.name}: vecl holds at most {MAX_ROWS:,} rows, not {rows:,}, because its "
            "data offset has 32 bits; split the output with --shard-rows"
        )
    data = aligned(parts.INDEX_OFFSET + 8 * rows)
    table = aligned(data + rows * row_bytes)
    out = SummingWriter(sink.stream)
    with ExitStack() as stack:
        sections = _small_sections(schema, sink)
        growing = [parts.SCALES] * schema.scaled
        growing += [parts.KEY_ENDS, parts.KEY_TEXT, parts.KEY_INDEX] * schema.has_keys
        growing += [parts.COLUMNS] * _needs_column_section(schema)
        for kind in growing:
            sections[kind] = stack.enter_context(temporary_file(sink.scratch))
        out.write(_header(schema, data, table, len(sections) + 1))
        out.pad_to(parts.INDEX_OFFSET)
        for start in range(0, rows, _PIECE):
            numbers = np.arange(start, min(rows, start + _PIECE))
            out.write((data + row_bytes * numbers).astype("<u8"))
        out.pad_to(data)
        if parts.COLUMNS in sections:
            batches = _storing_columns(batches, sections[parts.COLUMNS], schema, sink)
        _write_rows(out, batches, sections)
        if schema.has_keys:
            _sort_key_index(sections[parts.KEY_INDEX], rows)
        out.pad_to(table)
        _write_sections(out, sections)


def _needs_column_section(schema: Schema) -> bool:
    has_key_type = schema.has_keys and schema.integer_keys and schema.key_type is not None
    has_names = {schema.key_name, schema.vector_name} - {None, KEY_NAME, VECTOR_NAME}
    return bool(
        schema.columns
        or (has_names and not schema.vector_columns)
        or schema.fixed_size
        or (has_key_type and schema.key_type != np.int64)
    )


def _storing_columns(
    batches: Iterable[Batch], file: IO[bytes], schema: Schema, sink: Sink
) -> Iterator[Batch]:
    from vecconv.formats.vecl.columns.writing import ColumnsWriter

    writer = ColumnsWriter(file, schema, sink.notes)
    for batch in batches:
        writer.add(batch.with_columns_of(schema).columns)
        yield batch
    writer.finish()


def _header(schema: Schema, data: int, table: int, sections: int) -> bytes:
    magic = b"VECL" if schema.dtype == np.float32 else b"VECX"
    published = parts.PUBLISHED.pack(
        magic, parts.VERSION, schema.rows, schema.dim, parts.HEADER_BYTES, parts.INDEX_OFFSET, data
    )
    return sealed(published + parts.RESERVED.pack(parts.MARKER, parts.REVISION, table, sections))


def _small_sections(schema: Schema, sink: Sink) -> _Sections:
    contents = {}
    if schema.dtype != np.float32:
        contents[parts.TYPE] = sealed(schema.dtype.name.encode())
    if schema.metadata:
        contents[parts.METADATA] = sealed(_metadata_json(schema.metadata, sink))
        if len(contents[parts.METADATA]) > (limit := parts.MAX_METADATA_BYTES):
            raise VecconvError(f"{sink.notes.name}: vecl holds at most {limit:,} bytes of metadata")
    if schema.has_keys and schema.integer_keys:
        contents[parts.INTEGER_KEYS] = b""
    return {kind: BytesIO(content) for kind, content in contents.items()}


def _metadata_json(metadata: Mapping[str, str], sink: Sink) -> bytes:
    for name, value in metadata.items():
        # Python would escape a lone surrogate, which strict JSON readers refuse.
        if re.search("[\ud800-\udfff]", name + value):
            raise VecconvError(
                f"{sink.notes.name}: the metadata {show(name)} is not valid Unicode; "
                "give it another value with --meta"
            )
    return json.dumps(dict(metadata)).encode()


def _write_rows(out: SummingWriter, batches: Iterable[Batch], sections: _Sections) -> None:
    rows = 0
    for batch in batches:
        out.write(little_endian_bytes(batch.vectors))
        if batch.scales is not None:
            sections[parts.SCALES].write(little_endian_bytes(batch.scales))
        if batch.keys:
            keys, text = list(map(str.encode, batch.keys)), sections[parts.KEY_TEXT]
            ends = text.tell() + np.cumsum(np.fromiter(map(len, keys), np.int64, len(keys)) + 1)
            text.write(b"\0".join(keys) + b"\0")
            sections[parts.KEY_ENDS].write(little_endian_bytes(ends))
            sections[parts.KEY_INDEX].write(index_entries(keys, rows).tobytes())
        rows += len(batch)


def _sort_key_index(file: IO[bytes], rows: int) -> None:
    file.seek(0)
    entries = np.fromfile(file, np.uint64, rows)
    entries.sort()
    file.seek(0)
    file.write(little_endian_bytes(entries))
    file.write(bucket_starts(entries).tobytes())


def _write_sections(out: SummingWriter, sections: _Sections) -> None:
    entries, offsets = [], []
    end = out.offset + (len(sections) + 1) * parts.ENTRY.size + 8
    for kind, file in sections.items():
        flags = parts.REQUIRED if kind in (parts.TYPE, parts.SCALES) else 0
        offsets.append(offset := aligned(end))
        entries.append(parts.ENTRY.pack(kind, flags, offset, size := file.seek(0, 2)))
        end = offset + size
    entries.append(parts.ENTRY.pack(parts.SUMS, 0, aligned(end), parts.sums_size(aligned(end))))
    out.write(sealed(b"".join(entries)))
    for offset, file in zip(offsets, sections.values(), strict=True):
        out.pad_to(offset)
        file.seek(0)
        while piece := file.read(_PIECE):
            out.write(piece)
    out.pad_to(aligned(end))
    out.write_sums()
