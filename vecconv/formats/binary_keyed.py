"""Records of a key and float32 values: the packed layout, and word2vec's binary one."""

import re
import struct
from collections.abc import Iterable
from itertools import chain

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Container, Fit, Format, KeyRule, Sink
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.numbers import header_line
from vecconv.formats.support.scanning import (
    BadRow,
    Scan,
    Scanned,
    Scanner,
    check_dim,
    estimate_rows,
)
from vecconv.kernels import active
from vecconv.kernels.interface import Cut, RecordStyle, Run

_COUNTS = struct.Struct("<ii")
_TEXT_COUNTS = re.compile(rb" *(\d{1,20})[ \t]+(\d{1,20})[ \r]*\n")
_OUT_OF_STEP = "a key with a space in it, or a wrong width in the header, has this effect"


class _RecordScanner(Scanner):
    unit = "record"
    least_bytes_per_value = 4
    exact = False  # it has no digits to keep

    def __init__(self, dim: int, options: ReadOptions, style: RecordStyle) -> None:
        super().__init__(dim, options)
        self._style = style
        self._encoding = "utf-8" if options.is_utf8 else options.encoding
        self.has_plain_keys = options.is_utf8

    def cut(self, data: memoryview) -> Cut:
        return active.kernel.cut_records(data, self._style, self.dim)

    def run(self, data: memoryview, out: Array) -> Run:
        return active.kernel.read_records(data, out, MAX_KEY_BYTES, self._style)

    def decode_keys(self, raw: bytes) -> list[str]:
        errors = self.options.encoding_errors
        if self.options.is_utf8:
            return raw.decode("utf-8", errors).split("\n")[:-1]
        return [key.decode(self._encoding, errors) for key in raw.split(b"\n")[:-1]]

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        left = len(data) - at
        if self._style == RecordStyle.LENGTH_THEN_KEY:
            key, values = self._counted_key(data, at)
        elif left < 16 and not bytes(data[at:]).strip(b"\r\n"):
            return Scanned(left, is_row=False)
        else:
            key, values = self._spaced_key(data, at)
        used = values + 4 * self.dim - at
        if used > left:
            problem = f"the file ends after {left:,} bytes of this record"
            raise BadRow(f"{problem}, which needs at least {used:,}; it is cut short", left)
        out[:] = np.frombuffer(data, "<f4", self.dim, values)
        return Scanned(
            used, self.decode_key(key, self._encoding, self.options.encoding_errors, used)
        )

    def _counted_key(self, data: memoryview, at: int) -> tuple[bytes, int]:
        size = int.from_bytes(data[at : at + 4], "little", signed=len(data) - at >= 4)
        if len(data) - at >= 4 and not 0 <= size <= MAX_KEY_BYTES:
            raise BadRow(f"expected a key length from 0 to {MAX_KEY_BYTES:,}, found {size:,}")
        return bytes(data[at + 4 : at + 4 + size]), at + 4 + size

    def _spaced_key(self, data: memoryview, at: int) -> tuple[bytes, int]:
        if self._style == RecordStyle.LINE_FEED_KEY_THEN_SPACE:
            if data[at] != ord("\n"):
                found = f"found byte {data[at]:#04x}"
                problem = f"expected a line feed after the values, {found}; {_OUT_OF_STEP}"
                raise BadRow(problem, units_back=1)
            at += 1
        key = bytes(data[at : at + MAX_KEY_BYTES + 1]).partition(b" ")[0]
        if len(key) > MAX_KEY_BYTES or b"\n" in key or b"\0" in key:
            raise BadRow(f"expected a key and a space, found {show(key)}; {_OUT_OF_STEP}")
        return key, at + len(key) + 1


def _sample(source: Source, dim: int) -> bytes:
    return source.peek((1 << 16) + 12 * dim)


def _reading(
    source: Source, options: ReadOptions, counts: tuple[int, int], start: int, style: RecordStyle
) -> Reading:
    rows, dim = counts
    schema = Schema(dim, np.dtype(np.float32), True, rows)
    scanner = _RecordScanner(dim, options, style)
    estimate = estimate_rows(source, start, scanner.cut(memoryview(_sample(source, dim))[start:]))
    return Reading(schema, Scan(source, source, scanner, schema, start), estimate)


def _write_records(sink: Sink, batch: Batch, heads: Iterable[bytes]) -> None:
    rows = batch.vectors.astype("<f4", copy=False)
    sink.stream.write(b"".join(chain.from_iterable(zip(heads, rows, strict=True))))


class PackedBinary(Format):
    name = "packed"
    description = "packed binary: length-prefixed key, then float32 values"
    suffixes = (".bin", ".bin2")

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = source.peek(12)
        rows, dim = _COUNTS.unpack_from(head) if len(head) >= 8 else (0, 0)
        if rows < 0 or not 1 <= dim <= MAX_DIM:
            return Fit.NO
        if len(head) < 12:
            return Fit.POSSIBLE if rows or len(head) > 8 else Fit.LIKELY
        if int.from_bytes(head[8:], "little") > MAX_KEY_BYTES:
            return Fit.NO
        body = _sample(source, dim)[8:]
        end, records = active.kernel.cut_records(body, RecordStyle.LENGTH_THEN_KEY, dim)
        next_size = int.from_bytes(body[end : end + 4], "little")
        in_step = records and rows and next_size <= MAX_KEY_BYTES
        if in_step and (end == len(body) or records > 1):
            return Fit.LIKELY
        first_key = body[4 : 4 + int.from_bytes(head[8:], "little")]
        return Fit.POSSIBLE if first_key and min(first_key) >= ord(" ") else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        head = source.peek(8)
        if len(head) < 8:
            raise source.error(f"expected a header of 8 bytes, found {len(head)}", "byte 0")
        rows, dim = _COUNTS.unpack(head)
        check_dim(source, dim, "header (byte 4)")
        if rows < 0:
            raise source.error(f"expected a row count, found {rows}", "header (byte 0)")
        return _reading(source, options, (rows, dim), 8, RecordStyle.LENGTH_THEN_KEY)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def advice(self, filename: str) -> str | None:
        return "for gensim, pass --to word2vec-bin" if filename.lower().endswith(".bin") else None

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        if (schema.rows or 0) >= 1 << 31:
            raise VecconvError(f"{sink.notes.name}: packed holds at most {(1 << 31) - 1:,} rows")
        sink.stream.write(_COUNTS.pack(schema.rows, schema.dim))
        for batch in batches:
            keys = map(str.encode, batch.keys or ())
            _write_records(sink, batch, [len(key).to_bytes(4, "little") + key for key in keys])


class Word2VecBinary(Format):
    name = "word2vec-bin"
    description = "word2vec binary, which gensim reads with binary=True"
    suffixes = (".w2v",)
    other_suffixes = (".bin",)
    key_rule = KeyRule(re.compile(r"[ \r\n\0]"), "a space, line break or NUL")

    def claims_output(
        self, filename: str, options: WriteOptions, source: Container | None, schema: Schema | None
    ) -> bool:
        return source is self and filename.lower().endswith(".bin")

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        header = _TEXT_COUNTS.match(source.peek(64))
        if not header or not 1 <= int(header[2]) <= MAX_DIM:
            return Fit.NO
        dim = int(header[2])
        # Text has this header too, but float32 bytes are seldom printable for long.
        values = _sample(source, dim)[header.end() :].partition(b" ")[2][: 4 * dim]
        starts_as_text = re.match(
            rb"[^\0\n]*\d[ \t,][-+.\de \t,]{3}|[-+.\de \t,]{%d,}\r?\n" % dim, values
        )
        is_binary = not values.isascii() or re.search(rb"[\0-\x08\x0e-\x1f]", values)
        return Fit.LIKELY if is_binary and not starts_as_text else Fit.POSSIBLE

    def read(self, source: Source, options: ReadOptions) -> Reading:
        header = _TEXT_COUNTS.match(source.peek(64))
        if not header:
            raise source.error(f"expected an 'N D' header, found {show(source.peek(40))}", "line 1")
        rows, dim, start = int(header[1]), int(header[2]), header.end()
        check_dim(source, dim, "line 1")
        # The C tool ends each record with LF and gensim does not. Holding a file to the habit of
        # its first record shows at once where a key with a space has put it out of step.
        head = source.peek(start + MAX_KEY_BYTES + 4 * dim + 2)
        after_first = head.find(b" ", start) + 1 + 4 * dim
        if head.startswith(b"\n", after_first):
            style, start = RecordStyle.LINE_FEED_KEY_THEN_SPACE, start - 1
        else:
            style = RecordStyle.KEY_THEN_SPACE
        return _reading(source, options, (rows, dim), start, style)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        # Each record brings the line feed that ends the one before it.
        sink.stream.write(header_line(schema)[:-1])
        for batch in batches:
            _write_records(sink, batch, [f"\n{key} ".encode() for key in batch.keys or ()])
        sink.stream.write(b"\n")
