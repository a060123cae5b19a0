"""PostgreSQL's binary COPY for a key and a pgvector column. Everything in it is big-endian.

A row is a field count and then fields, each with its size. A vector is its width, a zero and
its values. A count of -1 ends the file.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import counted, show
from vecconv.core.format import Fit, Sink
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.text import EXPORT_ADVICE, CopyFormat
from vecconv.formats.support.bad_rows import skip_or_refuse
from vecconv.formats.support.scanning import BadRow, estimate_rows
from vecconv.streams.text import undecodable

_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
_HEADER = struct.Struct(">11sII")  # signature, flags, size of an extension to skip
_COUNT, _SIZE = struct.Struct(">h"), struct.Struct(">i")
_VECTOR_HEAD = struct.Struct(">hh")
_END = _NULL = -1
_VALUE_TYPES = {4: ">f4", 2: ">f2"}  # vector and halfvec


class _Rows:
    """The good rows as (key, bytes of the values). The first one settles the layout."""

    def __init__(self, source: Source, options: ReadOptions, start: int) -> None:
        self._source, self._options = source, options
        self._read = source.open(start).read
        self._encoding = "utf-8" if options.is_utf8 else options.encoding
        self._head = b""
        self.offset = start
        self.columns = self.dim = self.value_bytes = 0

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        row = good_rows = 0
        while True:
            row, start = row + 1, self.offset
            try:
                if (fields := self._fields()) is None:
                    break
                good = self._key(fields[0]) if self.columns == 2 else "", self._values(fields[-1])
            except BadRow as bad:
                place = f"row {row} (byte {start})"
                if bad.used is None:
                    raise self._source.error(bad.problem, place) from None
                skip_or_refuse(self._source, self._options, bad.problem, place, [good_rows])
            except (EOFError, struct.error):
                problem = "the file ends without COPY's end mark; it is cut short"
                if self._options.ignore_count:
                    return self._source.notes.warn(problem)
                remedy = "--ignore-count reads the whole rows that are there"
                place = f"row {row} (byte {start})"
                raise self._source.error(f"{problem}. {remedy}", place) from None
            else:
                good_rows += 1
                yield good
        if self._read(1):
            problem = "there is more after COPY's end mark; if files were joined, read each alone"
            raise self._source.error(problem, f"byte {self.offset + _COUNT.size}")

    def _fields(self) -> list[bytes | None] | None:
        read = self._read
        (count,) = _COUNT.unpack(read(2))
        if count != self.columns or not count:
            if count == _END:
                return None
            if self.columns or count not in (1, 2):
                wanted = self.columns or "a key and a vector"
                found = counted(count, "column")
                raise BadRow(f"found {found}, but expected {wanted}; {EXPORT_ADVICE}")
            self.columns = count
        fields: list[bytes | None] = []
        for _ in range(count):
            (size,) = _SIZE.unpack(read(4))
            if size == _NULL:
                fields.append(None)
                continue
            if not 0 <= size <= MAX_KEY_BYTES:
                raise BadRow(f"expected a field of 0 to {MAX_KEY_BYTES:,} bytes, found {size:,}")
            if len(field := read(size)) < size:
                raise EOFError
            fields.append(field)
            self.offset += size
        self.offset += 2 + 4 * count
        return fields

    def _key(self, field: bytes | None) -> str:
        if field is None:
            raise BadRow("the key is NULL", used=0)
        # The file does not name its types, but text cannot hold a NUL and integers nearly all do.
        if b"\0" in field:
            raise BadRow(f"the first column is not text (found {show(field)}); {EXPORT_ADVICE}")
        try:
            return field.decode(self._encoding, self._options.encoding_errors)
        except UnicodeError as error:
            problem = f"the key {show(field)} is {undecodable(error, self._options)}"
            raise BadRow(f"{problem}; if the column is not text, {EXPORT_ADVICE}", 0) from None

    def _values(self, field: bytes | None) -> bytes:
        if field is None:
            raise BadRow("the vector is NULL", used=0)
        head, values = field[:4], field[4:]
        if head != self._head or len(values) != self.dim * self.value_bytes or not self.dim:
            dim, zero = _VECTOR_HEAD.unpack(head.ljust(4, b"\xff"))
            if dim < 1 or zero or len(values) not in (2 * dim, 4 * dim):
                problem = "the last column is not a vector or a halfvec"
                raise BadRow(f"{problem} (it starts {field[:8].hex(' ')}); {EXPORT_ADVICE}")
            if self.dim:
                wanted = f"{counted(self.dim, 'value')} of {self.value_bytes} bytes"
                raise BadRow(f"expected {wanted}, found {dim:,} of {len(values) // dim}", used=0)
            self._head, self.dim, self.value_bytes = head, dim, len(values) // dim
        return values


class PgvectorBinary(CopyFormat):
    name = "pgvector-bin"
    description = "PostgreSQL COPY binary: a text key and a vector"

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if source.peek(6) == _SIGNATURE[:6] else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        start = _first_row(source)
        walker = _Rows(source, options, start)
        rest = iter(walker)
        if (first := next(rest, None)) is None:
            raise source.error("holds no vectors, and so has no width")
        stored = np.dtype(_VALUE_TYPES[walker.value_bytes])
        schema = Schema(walker.dim, stored.newbyteorder("="), walker.columns == 2)
        # Stopping at the limit leaves alone whatever is wrong beyond it.
        rows = islice(chain([first], rest), options.limit)

        def batches() -> Iterator[Batch]:
            while some := list(islice(rows, schema.batch_rows)):
                keys, values = zip(*some, strict=True)
                block = source.allocate((len(some), schema.dim), schema.dtype)
                block[:] = np.frombuffer(b"".join(values), stored).reshape(block.shape)
                yield Batch(block, list(keys) if schema.has_keys else None)

        return Reading(schema, batches(), estimate_rows(source, start, (walker.offset - start, 1)))

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        count = _COUNT.pack(1 + schema.has_keys)
        vector_head = _SIZE.pack(4 + 4 * schema.dim) + _VECTOR_HEAD.pack(schema.dim, 0)
        sink.stream.write(_HEADER.pack(_SIGNATURE, 0, 0))
        for batch in batches:
            heads = [count + vector_head] * len(batch)
            if batch.keys is not None:
                keys = map(str.encode, batch.keys)
                heads = [count + _SIZE.pack(len(key)) + key + vector_head for key in keys]
            rows = zip(heads, batch.vectors.astype(">f4"), strict=True)
            sink.stream.write(b"".join(chain.from_iterable(rows)))
        sink.stream.write(_COUNT.pack(_END))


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
