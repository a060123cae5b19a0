"""Bulk files: an action line such as `{"index": {"_id": "oak"}}`, then the document, and so on."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.bulk import COLUMNS, KEY
from vecconv.formats.support.json_cells import as_json, json_text, output_names
from vecconv.formats.support.numbers import TEXT_DTYPES, RowFrames, write_rows
from vecconv.streams.text import peek_text

# A stray or damaged first line must not leave the file to `records`, which would lose the ids.
_START = re.compile(
    rb'(?:[^\n]*+\n){0,3}?\s*+(?:\[\s*+)?\{\s*+"(?:index|create|update|delete)"\s*+:\s*+\{'
)
_SNIFF_BYTES = 1 << 16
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
    marks_roles = False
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
        from vecconv.formats.bulk.actions import read_bulk

        return read_bulk(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        notes, listed = sink.notes, set(schema.columns)
        vector_name = json_text(_vector_name(schema, schema.columns, options, notes))

        def frames(batch: Batch) -> RowFrames:
            columns = batch.with_columns_of(schema).columns
            _vector_name(schema, tuple(columns), options, notes)
            cells = {name: list(values_of(column)) for name, column in columns.items()}
            heads, tails = [], []
            for row in range(len(batch)):
                # The rows before a late field lack it, and so do all others where it is null.
                fields = {k: v[row] for k, v in cells.items() if v[row] is not None or k in listed}
                action = _action(None if batch.keys is None else batch.keys[row], fields, notes)
                heads.append(b'{"index":%b}\n{%b:[' % (json_text(action), vector_name))
                tails.append(b"],%b\n" % as_json(fields, notes)[1:] if fields else b"]}\n")
            return RowFrames(heads, tails)

        write_rows(sink, schema, batches, frames, b",")


def _vector_name(
    schema: Schema, columns: tuple[str, ...], options: WriteOptions, notes: Notes
) -> str:
    name = output_names(replace(schema, has_keys=False, columns=columns), options, notes)[1]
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
