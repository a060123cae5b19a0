"""Action lines, and how each joins the document after it to make one record.

An action is told by its shape, not by counting lines, so that one lost line spoils only one row.
"""

import io
import re
from collections.abc import Callable, Container
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from vecconv.core.errors import listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.bulk import COLUMNS, KEY
from vecconv.formats.bulk.replay import has_changes, replayed
from vecconv.formats.records.layout import choose_layout
from vecconv.formats.records.reading import LAYOUT_BYTES, scan_records
from vecconv.formats.records.rows import Row
from vecconv.formats.records.sample import take_sample
from vecconv.formats.records.scan import RecordParser, Text
from vecconv.formats.records.syntax import Framing, Record, Span, is_blank, parse_json
from vecconv.formats.support.chunk_parser import Parsed
from vecconv.formats.support.scanning import BadRow
from vecconv.streams.text import PieceStream, as_utf8

_FIELDS = {KEY: KEY, "_routing": "_routing"} | {name: column for column, name in COLUMNS.items()}
# Lists of numbers are no part of an action, so a record that is called "index" is not one.
_FLAT = rb'[^"{}\[]++|"[^"\\]*+(?:\\.[^"\\]*+)*+"|\[(?=\s*+["\]])'
_ACTION = re.compile(
    rb'\s*+\{\s*+"(index|create|update|delete)"\s*+:\s*+\{(?:%b|\{(?:%b)*+\})*+\}\s*+\}\s*+'
    % (_FLAT, _FLAT)
)
_TOO_LATE = (
    "cannot replay the action {}; give a plain UTF-8 file, not a pipe or a compressed one, "
    "with each action and document on a line, and an _id in each update and delete"
)
_DROPPED = "actions whose other parameters were dropped"
_MOST_BLANK_LINES = 1000  # between an action and its document


def read_bulk(source: Source, options: ReadOptions) -> Reading:
    data, offset = as_utf8(source, options)
    if is_replayed := has_changes(data):
        pieces = replayed(data.open(offset), lambda line: verb_of(line, (0, len(line))))
        data, offset = Source(io.BufferedReader(PieceStream(pieces)), source.notes), 0
    lines = take_sample(data, options, LAYOUT_BYTES, ReadOptions())
    records = {record.span: record for record in lines.records}
    verbs = {span: verb_of(record.data, span) for span, record in records.items()}
    sample = replace(lines, records=[], key=(KEY,), shared=tuple((name,) for name in COLUMNS))
    problem = None
    for document, action in pairs(list(records), verbs):
        try:
            sample.records.append(BulkRecord(records[action], document, options))
        except BadRow as bad:
            problem = problem or bad.problem
    if not sample.records:
        problem = problem or "found no action line that is followed by a document"
        raise source.error(*lines.fault or (problem,))
    layout = choose_layout(source.notes, sample, options)
    parser = _ReplayedParser if is_replayed and lines.framing is Framing.LINES else BulkParser
    return scan_records(source, data, offset, sample, layout, options, parser)


def verb_of(data: bytes, span: Span) -> bytes | None:
    """What the action does, or None if this is no action."""
    action = _ACTION.fullmatch(data, *span)
    return action[1] if action else None


class BulkRecord(Record):
    """A document, with its action's id, index and routing as its first fields."""

    __slots__ = ("_is_update", "_metadata", "dropped")

    def __init__(self, action: Record, span: Span, options: ReadOptions) -> None:
        ((verb, parameters),) = action.fields.items()
        self._is_update = verb == "update"
        self._metadata: dict[str, Any] = {}
        self.dropped: dict[str, None] = {}
        for name, value in parameters.items():
            if name in _FIELDS:
                self._metadata[_FIELDS[name]] = value
            else:
                self.dropped[name] = None
        if self._metadata.get(KEY, "") is None:
            del self._metadata[KEY]
        super().__init__(action.data, span, options)

    def parse(self, lifted: Container[Span] | None = None) -> dict[str, Any]:
        return self._joined(super().parse(lifted))

    def spelled(self) -> dict[str, Any]:
        return self._joined(super().spelled())

    def _joined(self, fields: dict[str, Any]) -> dict[str, Any]:
        if self._is_update:
            if type(fields.get("doc")) is not dict:
                raise BadRow(f"expected an update with a 'doc', found one with {listed(fields)}")
            self.dropped |= {name: None for name in fields if name not in ("doc", "doc_as_upsert")}
            fields = fields["doc"]
        for name, value in self._metadata.items():
            if name in fields and str(fields[name]) != str(value):
                raise BadRow(f"the action and its document differ in {show(name)}")
        return self._metadata | fields


class BulkParser(RecordParser):
    """The rows of actions and documents."""

    refused: tuple[bytes, ...] = (b"delete", b"update")

    def _run_reader(self) -> None:
        return None

    def _at_once(self, text: Text, parsed: Parsed) -> bool:
        """For documents that each follow an action with nothing to drop."""
        data, runs, dim = text.data, super()._run_reader(), self.schema.dim
        spans = [span for span in text.frames.spans if not is_blank(data, span)]
        if not runs or len(spans) % 2 or not 0 < len(spans) // 2 <= len(data) // dim:
            return False
        try:
            actions = [_kept_parameters(data, span, self.options) for span in spans[::2]]
        except (ValueError, KeyError):
            return False
        view = memoryview(data)
        documents = b"".join([view[start:end] for start, end in spans[1::2]])
        parsed.block = np.empty((len(actions), dim), self.schema.dtype)
        return runs.read(memoryview(documents), parsed, actions)[2]

    def _text(self, view: memoryview, last: bool) -> Text:
        data, frames = text = super()._text(view, last)
        if last and not frames.fault:
            return text
        # An action waits for the chunk that has its document.
        for unit in range(len(frames.spans))[: -_MOST_BLANK_LINES - 2 : -1]:
            if not is_blank(data, span := frames.spans[unit]):
                if verb_of(data, span) not in (None, b"delete"):
                    frames.used = frames.spans[unit - 1][1] if unit else 0
                    del frames.spans[unit:]
                break
        return text

    def _row_maker(self, text: Text) -> Callable[[Span, int], list[Row]]:
        data, options = text.data, self.options
        spans = [span for span in text.frames.spans if not is_blank(data, span)]
        verbs = {span: verb_of(data, span) for span in spans}
        actions = dict(pairs(spans, verbs))
        answered = set(actions.values())

        def rows_of(span: Span, unit: int) -> list[Row]:
            if verbs[span] in self.refused:
                raise self.notes.error(_TOO_LATE.format(show(data[slice(*span)].strip())))
            if span in answered:
                return []
            if span in actions:
                document = BulkRecord(Record(data, actions[span], options), span, options)
                rows = self.reader.rows(document, unit)
                if document.dropped:
                    rows[0].remarks += ((_DROPPED, listed(document.dropped)),)
                return rows
            line = show(data[slice(*span)].strip())
            if verbs[span]:
                raise BadRow(f"expected a document after the action {line}, found none")
            raise BadRow(f'expected an action such as {{"index": {{}}}}, found {line}')

        return rows_of


class _ReplayedParser(BulkParser):
    refused = (b"delete",)  # an update that is left is the first of its id


def _kept_parameters(data: bytes, span: Span, options: ReadOptions) -> dict[str, Any]:
    """As fields. It raises an error for all but a plain `index` or `create`."""
    if verb_of(data, span) not in (b"index", b"create"):
        raise ValueError
    (parameters,) = parse_json(data[span[0] : span[1]], options).values()
    if None in parameters.values():
        raise ValueError
    return {_FIELDS[name]: value for name, value in parameters.items()}


def pairs(spans: list[Span], verbs: dict[Span, bytes | None]) -> list[tuple[Span, Span]]:
    """Each document that has an action, and that action."""
    return [
        (document, action)
        for action, document in pairwise(spans)
        if verbs[action] not in (None, b"delete") and verbs[document] is None
    ]
