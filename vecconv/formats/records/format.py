"""JSON records: `{"id": ..., "embedding": [...], ...}` a line, in one array, or back to back."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, repeat

import orjson

from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn, Column, type_of, values_of
from vecconv.core.format import Container, Fit, Format, Sink, Use
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.records.sample import survey, take_sample
from vecconv.formats.records.syntax import Framing, Record
from vecconv.formats.support.json_cells import json_text, json_texts, output_names
from vecconv.formats.support.numbers import TEXT_DTYPES, RowFrames, write_rows
from vecconv.roles.fields import LISTS
from vecconv.roles.names import ends_like_vectors
from vecconv.streams.text import as_utf8, peek_text

_START = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+"')
_DOCUMENT_START = re.compile(rb'\s*+(?:(?:\[\s*+)?\{\s*+"|\[\s*+\[)')
_STARTS_WITH_LIST = re.compile(rb'\s*+\{\s*+"[^"]*+"\s*+:\s*+\[\s*+[^{]')
_SNIFF_BYTES = 1 << 16
_TRANSCODED_BYTES = 4 << 20


class Records(Format):
    name = "records"
    description = 'JSON Lines of {"id": ..., "embedding": [...], ...}; one array for .json'
    is_text = True
    suffixes = (".ndjson",)
    other_suffixes = (".jsonl", ".json")
    keys = "optional"
    dtypes = TEXT_DTYPES
    holds_nonfinite = False
    holds_columns = True
    keeps_json_cells = True
    takes_late_columns = True
    marks_roles = False
    options = frozenset({"key", "vector", "key_name", "vector_name", "bytes_as"})

    def claims_output(
        self, filename: str, options: WriteOptions, source: Container | None, schema: Schema | None
    ) -> bool:
        if not filename.lower().endswith((".jsonl", ".json")) or options.header:
            return False
        if options.key_name or options.vector_name or options.drop_keys:
            return True
        keeps_lines = isinstance(source, Records) and filename.lower().endswith(".jsonl")
        return keeps_lines or bool(schema and schema.has_named_fields)

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        # CERTAIN, because `jsonl` and `json` find any object that starts with a list LIKELY.
        head = peek_text(source, options, 4096)[0]
        if not options.needs_vectors:
            return Fit.CERTAIN if _START.match(head) else Fit.NO
        if _DOCUMENT_START.match(head) and _is_document(*_readable(source, options), options):
            return Fit.CERTAIN
        if not _START.match(head):
            return Fit.NO
        sample = take_sample(source, options, _SNIFF_BYTES, options)
        records = sample.records
        if sample.framing is Framing.ARRAY or _share_names(records):
            return Fit.CERTAIN
        if len(records) != 1:
            # Where the first value is a list, `json` is the one to say what is wrong.
            return Fit.NO if _STARTS_WITH_LIST.match(head) else Fit.POSSIBLE
        if options.key is not None or options.vector is not None:
            return Fit.CERTAIN
        return _fit_of_one(records[0])

    def read(self, source: Source, options: ReadOptions) -> Reading:
        data, offset = as_utf8(source, options)
        if options.needs_vectors and _is_document(data, offset, options):
            from vecconv.formats.documents.reading import read_document

            return read_document(source, data, offset, options)
        from vecconv.formats.records.reading import read_records

        return read_records(source, data, offset, options)

    def read_together(
        self, sources: Iterable[Source], options: ReadOptions, use: Use
    ) -> tuple[Reading, list[int]] | None:
        from vecconv.formats.records.reading import read_together

        return read_together(sources, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        key_name, vector_name = map(json_text, output_names(schema, options, sink.notes))

        head = b"{%b:%%b,%b:[" % (key_name.replace(b"%", b"%%"), vector_name.replace(b"%", b"%%"))

        def key_text(key: str) -> bytes:
            return key.encode() if PLAIN_INTEGER.fullmatch(key) else orjson.dumps(key)

        def frames(batch: Batch) -> RowFrames:
            heads, tails = [b"{%b:[" % vector_name] * len(batch), [b"]}\n"] * len(batch)
            if batch.keys is not None:
                spelled = map(key_text if schema.integer_keys else orjson.dumps, batch.keys)
                heads = [head % key for key in spelled]
            if columns := batch.with_columns_of(schema).columns:
                output_names(replace(schema, columns=tuple(columns)), options, sink.notes)
                tails = _tails(columns, schema, sink.notes)
            return RowFrames(heads, tails)

        if not (sink.filename or "").lower().endswith(".json"):
            return write_rows(sink, schema, batches, frames, b",")
        marks = chain([b""], repeat(b","))

        def items(batch: Batch) -> RowFrames:
            heads, tails = frames(batch)
            return RowFrames([next(marks) + head for head in heads], tails)

        sink.stream.write(b"[")
        write_rows(sink, schema, batches, items, b",")
        sink.stream.write(b"]\n")


def _tails(columns: Mapping[str, Column], schema: Schema, notes: Notes) -> list[bytes]:
    """What follows the values of each row: its other fields."""
    parts: list[Iterable[bytes]] = [repeat(b"]")]
    for name, column in columns.items():
        texts, label = _json_texts(column, notes), b",%b:" % json_text(name)
        if name in schema.columns:
            parts += repeat(label), texts
        else:  # the rows before a late field lack it, and so do all others where it is null
            pairs = zip(values_of(column), texts, strict=True)
            parts.append([b"" if cell is None else label + text for cell, text in pairs])
    return list(map(b"".join, zip(*parts, repeat(b"}\n"))))


def _json_texts(column: Column, notes: Notes) -> Iterable[bytes]:
    if isinstance(column, ArrowColumn):
        from vecconv.formats.support.arrow_shredding import printed_cells

        # Chunks are not joined: their dictionaries may have no union.
        printed = [cells for cells in map(printed_cells, column.chunks) if cells is not None]
        if len(printed) == len(column.chunks):
            return chain.from_iterable(printed)
    return json_texts(values_of(column), type_of(column), notes)


def _readable(source: Source, options: ReadOptions) -> tuple[Source, int]:
    """As `as_utf8`, but it leaves a stream unread."""
    if options.is_utf8:
        return as_utf8(source, options)
    head = peek_text(source, options, _TRANSCODED_BYTES)[0]
    return Source(io.BytesIO(head), source.notes, size=len(head)), 0


def _is_document(data: Source, offset: int, options: ReadOptions) -> bool:
    # Imported on use: every command loads this module, and most files are not JSON.
    from vecconv.formats.documents.finding import is_document

    return is_document(data, offset, options.vector)


def _share_names(records: list[Record]) -> bool:
    """In `jsonl` and `json` the names are keys, which seldom repeat."""
    names = Counter(name for record in records for name in record.fields)
    commonest = max(names.values(), default=0)
    if all(len(record.fields) == 1 for record in records):
        return commonest == len(records) > 1
    return commonest > max(1, len(records) / 2)


def _is_damaged_vector(value: object, commas: Counter[int]) -> bool:
    """A list as long as a good one, with a number in it."""
    if not isinstance(value, list) or len(value) - 1 not in commas:
        return False
    return any(isinstance(item, int | float | bytes) for item in value)


def _fit_of_one(record: Record) -> Fit:
    """One object is a record, or a whole table of key to list, which may have a damaged entry."""
    values = list(record.fields.values())
    spans = filter(None, map(record.lifted, values))
    widths = Counter(record.data.count(b",", *span) for span in spans)
    others = [value for value in values if value is not None and not record.lifted(value)]
    fields = survey([record])
    from vecconv.formats.records.layout import is_batch_output

    named = any(ends_like_vectors(f.path[-1]) for f in fields.values()) or is_batch_output(fields)
    if len(values) == 1 and not others:
        return Fit.LIKELY if named else Fit.NO  # {"embedding": [...]}: the file's name decides
    if not others or max(widths.values(), default=0) > len(others):
        return Fit.NO
    if not named and all(_is_damaged_vector(value, widths) for value in others):
        return Fit.NO
    has_vectors = any(found.kind in LISTS for found in fields.values())
    return Fit.CERTAIN if named or (has_vectors and not record.lifted(values[0])) else Fit.POSSIBLE
