"""JSON whose names are the keys: an object a line, or one object for the whole table."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import orjson

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.json_keyed.entries import (
    ENTRY,
    STRING,
    JsonLineScanner,
    JsonObjectScanner,
    not_json_remark,
)
from vecconv.formats.support.numbers import HEADER, TEXT_DTYPES, RowFrames, header_line, write_rows
from vecconv.formats.support.scanning import Scan, Scanner, check_dim, estimate_rows, scanned_dtype
from vecconv.kernels import active
from vecconv.streams.text import as_utf8, peek_text

_PREAMBLE = re.compile(rb"\s*+(?:%b\n\s*+)?" % HEADER.pattern)
_BETWEEN_ENTRIES = re.compile(rb"[\s{},]*+")
_FIRST_ENTRY = re.compile(rb"\{\s*+%b\s*+:\s*+\[\s*+[-+.\dNI]" % STRING)
_ROWS_IN_A_LIST = re.compile(rb"\]\s*+,\s*+\[\s*+[-\d]")
_TAIL_BYTES = 1 << 18
_ONE_ENTRY_A_LINE = re.compile(
    rb"\{[ \t]*+%b[ \t]*+:[ \t]*+\[[^\]\n]*+\][ \t]*+\}[ \t\r]*+\n" % STRING
)


class _Start(NamedTuple):
    text: bytes
    body: int
    rows: int | None
    dim: int | None


def _start_of(source: Source, options: ReadOptions) -> _Start:
    """The first few entries, however wide, and the header above them."""
    size = 1 << 16
    while True:
        text, whole = peek_text(source, options, size)
        preamble = _PREAMBLE.match(text)
        assert preamble is not None
        is_object = text.startswith(b"{", preamble.end())
        # Only a list that is still going at the end of the sample is a reason to read on.
        open_ended = b"{" not in text[-256:] and not _ROWS_IN_A_LIST.search(text[-_TAIL_BYTES:])
        if (
            whole
            or not is_object
            or active.kernel.cut_json(text)[1] >= 3
            or not open_ended
            or size > MAX_ROW_BYTES
        ):
            counts = [int(n) if n else None for n in preamble.groups()]
            return _Start(text + b"\n" * whole, preamble.end(), *counts)
        size *= 2


def _entries(start: _Start) -> list[re.Match[bytes]]:
    """The first entries that hold lists."""
    entries: list[re.Match[bytes]] = []
    at = start.body
    for _ in range(200):
        gap = _BETWEEN_ENTRIES.match(start.text, at)
        assert gap is not None
        if entry := ENTRY.match(start.text, gap.end()):
            entries.append(entry)
            at = entry.end()
        elif not (at := start.text.find(b"\n", gap.end()) + 1):
            break
    return entries


class _KeyedJson(Format):
    is_text = True
    dtypes = TEXT_DTYPES
    other_suffixes = (".json", ".jsonl", ".json2", ".ndjson")
    holds_nonfinite = False
    options = frozenset({"header"})
    by_line: bool

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        start = _start_of(source, options)
        if not start.text.startswith(b"{", start.body):
            return Fit.NO
        if not _FIRST_ENTRY.match(start.text, start.body):
            # A damaged first entry is still ours if good ones follow.
            lists = [entry["values"] is not None for entry in _entries(start)]
            if 2 * sum(lists) < len(lists) or not lists:
                return Fit.POSSIBLE if start.rows == 0 and not self.by_line else Fit.NO
        lines = islice(_ONE_ENTRY_A_LINE.finditer(start.text, start.body), 2)
        ends = [line.end() for line in lines if start.text[line.start() - 1 :][:1] in b"\n"]
        by_line = bool(ends) or bool(_ONE_ENTRY_A_LINE.match(start.text, start.body))
        if by_line == self.by_line:
            return Fit.LIKELY
        # One entry alone is both; the name decides.
        return Fit.LIKELY if by_line and len(_entries(start)) == 1 else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        data, offset = as_utf8(source, options)
        start = _start_of(data, ReadOptions())
        line = start.text.count(b"\n", 0, start.body) + 1
        body = start.text[start.body :]
        if start.rows is not None and re.fullmatch(rb"(\{\s*\})?\s*", body):
            body = b""
        elif not body.startswith(b"{"):
            problem = f"expected a JSON object, found {show(body)}{not_json_remark(body)}"
            raise source.error(problem, f"line {line}")
        dim = (
            start.dim
            if start.dim is not None
            else options.width or self._usual_width(source, start, line)
        )
        check_dim(source, dim, "line 1")
        offset += start.body
        if self.by_line or not body:
            offset += 0 if body else len(start.text)
            scanner: Scanner = JsonLineScanner(dim, options)
        else:
            scanner, offset, line = JsonObjectScanner(dim, options), offset + 1, 1
        schema = Schema(dim, scanned_dtype(data, scanner, dim, offset), True, start.rows)
        scan = Scan(source, data, scanner, schema, offset, line)
        return Reading(schema, scan, estimate_rows(source, offset, active.kernel.cut_json(body)))

    def _usual_width(self, source: Source, start: _Start, line: int) -> int:
        lists = [entry["values"] for entry in _entries(start)]
        widths = [values.count(b",") + 1 for values in lists if values and values.strip()]
        if not widths:
            found = show(start.text[start.body :].strip())
            problem = f'expected a whole {{"key": [values]}} entry, found {found}'
            cause = not_json_remark(start.text[start.body :])
            cause = cause or "; the file is empty, cut short or of another kind"
            raise source.error(problem + cause, f"line {line}")
        return max(widths, key=widths.count)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return bool(options.header)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        if options.header:
            sink.stream.write(header_line(schema))
        head, tail = (b"{%b:[", b"]}\n") if self.by_line else (b",%b:[", b"]")
        opened = self.by_line

        def frames(batch: Batch) -> RowFrames:
            nonlocal opened
            heads = [head % orjson.dumps(key) for key in batch.keys or ()]
            if not opened:
                heads[0], opened = b"{" + heads[0][1:], True
            return RowFrames(heads, [tail] * len(batch))

        write_rows(sink, schema, batches, frames, b",")
        if not self.by_line:
            sink.stream.write(b"}\n" if opened else b"{}\n")


class JsonLines(_KeyedJson):
    name = "jsonl"
    description = 'line-JSON: {"key": [...]} on each line'
    suffixes = (".jsonl",)
    by_line = True


class WholeJson(_KeyedJson):
    name = "json"
    description = "whole-JSON: one object of key to list"
    suffixes = (".json", ".json2")
    by_line = False
    holds_repeated_keys = False  # a parser would keep only the last
