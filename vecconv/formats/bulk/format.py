"""Bulk files: an action line such as `{"index": {"_id": "oak"}}`, then the document, and so on."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.choosing import KeyCandidates, choose_key
from vecconv.formats.support.json_cells import as_json, json_text, output_names
from vecconv.formats.support.numbers import TEXT_DTYPES, RowFrames, write_rows
from vecconv.formats.support.scanning import BadRow, Scan, estimate_rows
from vecconv.formats.support.text_cells import cells_of
from vecconv.streams.text import as_utf8, peek_text

if TYPE_CHECKING:
    from vecconv.formats.records.sample import Sample

# A stray or damaged first line must not leave the file to `records`, which would lose the ids.
_START = re.compile(
    rb'(?:[^\n]*+\n){0,3}?\s*+(?:\[\s*+)?\{\s*+"(?:index|create|update|delete)"\s*+:\s*+\{'
)
_SNIFF_BYTES = 1 << 16
_LAYOUT_BYTES = 4 << 20
_MOST_ID_BYTES = 512
_REJECTED_IDS = f"keys that a server will reject, being empty or over {_MOST_ID_BYTES} bytes"


class Bulk(Format):
    name = "bulk"
    description = "Elasticsearch and OpenSearch bulk requests: an action line, then the document"
    is_text = True
    other_suffixes = (".bulk", ".ndjson", ".jsonl", ".json")
    keys = "optional"
    dtypes = TEXT_DTYPES
    holds_nonfinite = False
    holds_columns = True
    takes_late_columns = True
    options = frozenset({"key", "vector", "vector_name", "bytes_as"})

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if not _START.match(peek_text(source, options, _SNIFF_BYTES)[0]):
            return Fit.NO
        from vecconv.formats.bulk.actions import verb_of
        from vecconv.formats.records.sample import take_sample

        records = take_sample(source, options, _SNIFF_BYTES, options).records
        verbs = [verb_of(record.data, record.span) for record in records]
        # Records whose one field is called "index" have no documents between them.
        has_documents = None in verbs or b"delete" in verbs
        return Fit.CERTAIN if any(verbs[:2]) and has_documents else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        data, offset = as_utf8(source, options)
        from vecconv.formats.bulk.actions import BulkParser
        from vecconv.formats.records.layout import choose_layout
        from vecconv.formats.records.reading import schema_of
        from vecconv.formats.records.rows import RowReader
        from vecconv.formats.records.sample import take_sample

        sample = _documents(
            source, take_sample(data, options, _LAYOUT_BYTES, ReadOptions()), options
        )
        key = _usual_key(source.notes, sample) if options.key is None else options.key
        layout = choose_layout(source, sample, replace(options, key=key))
        reader, schema = RowReader(layout), schema_of(source, sample, layout)
        offset += sample.start
        parser = BulkParser(source.notes, sample.framing, reader, schema, options)
        scan = Scan(source, data, parser, schema, offset)
        return Reading(schema, scan, estimate_rows(source, offset, (sample.covered, layout.rows)))

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        notes, listed = sink.notes, set(schema.columns)
        vector_name = json_text(_vector_name(schema, schema.columns, options, notes))

        def frames(batch: Batch) -> RowFrames:
            columns = batch.with_columns_of(schema).columns
            _vector_name(schema, tuple(columns), options, notes)
            cells = {name: list(cells_of(name, column, notes)) for name, column in columns.items()}
            heads, tails = [], []
            for row in range(len(batch)):
                # The rows before a late field lack it, and so do all others where it is null.
                fields = {k: v[row] for k, v in cells.items() if v[row] is not None or k in listed}
                action = _action(None if batch.keys is None else batch.keys[row], fields, notes)
                heads.append(b'{"index":%b}\n{%b:[' % (json_text(action), vector_name))
                tails.append(b"],%b\n" % as_json(fields, notes)[1:] if fields else b"]}\n")
            return RowFrames(heads, tails)

        write_rows(sink, schema, batches, frames, b",")


def _documents(source: Source, lines: "Sample", options: ReadOptions) -> "Sample":
    """The sample with a record for each pair of action and document."""
    records = {record.span: record for record in lines.records}
    from vecconv.formats.bulk.actions import Document, pairs, verb_of

    verbs = {span: verb_of(record.data, span) for span, record in records.items()}
    sample, problem = replace(lines, records=[]), None
    for document, action in pairs(list(records), verbs):
        try:
            sample.records.append(Document(records[action], document, options))
        except BadRow as bad:
            problem = problem or bad.problem
    if not sample.records:
        problem = problem or "found no action line that is followed by a document"
        raise source.error(*lines.fault or (problem,))
    return sample


def _usual_key(notes: Notes, sample: "Sample") -> str:
    """Without ids in the actions, a field is the key only if its name says so."""
    names = {name: None for record in sample.records for name in record.fields}
    from vecconv.formats.bulk.actions import KEY

    if KEY in names:
        return KEY
    return choose_key(notes, None, KeyCandidates(by_name_only=list(names)), "field") or ""


def _vector_name(
    schema: Schema, columns: tuple[str, ...], options: WriteOptions, notes: Notes
) -> str:
    name = output_names(replace(schema, has_keys=False, columns=columns), options, notes)[1]
    from vecconv.formats.bulk.actions import COLUMNS, KEY

    if name == KEY or name in COLUMNS:
        raise UsageError(f"in bulk, the vectors cannot be named {show(name)}")
    if KEY in columns:
        raise UsageError(
            f"{notes.name}: a document cannot have a field {show(KEY)}; make that column the keys "
            f"with --key {KEY}, or leave it out of --keep"
        )
    return name


def _action(key: str | None, fields: dict[str, Any], notes: Notes) -> dict[str, Any]:
    """The action's parameters, which are taken out of `fields`."""
    action = {}
    from vecconv.formats.bulk.actions import COLUMNS, KEY

    for column, name in COLUMNS.items():
        if column in fields:
            action[name] = fields.pop(column)
            if isinstance(action[name], list | tuple | dict):
                raise notes.error(
                    f"the column {show(column)} goes into the action line, which takes no lists "
                    "or objects; leave it out of --keep"
                )
    if key is not None:
        action[KEY] = key
        if not 0 < len(key.encode()) <= _MOST_ID_BYTES:
            notes.tally(_REJECTED_IDS, show(key))
    return action
