"""Writing one file and its key file, up to the point where they take their places."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from vecconv.core.batch import Batch
from vecconv.core.context import Context, StartAgain
from vecconv.core.errors import os_errors
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.core.staged import Staged
from vecconv.reading.spool import spooled
from vecconv.streams.outputs import check_target, open_output
from vecconv.streams.pairs import Pair
from vecconv.streams.storage import is_stream
from vecconv.writing.database.unique_keys import KeySet, unique
from vecconv.writing.keys import ONE_KEY_A_LINE, KeyCheck, into_key_file, without_keys
from vecconv.writing.target import Target
from vecconv.writing.verify import Fingerprint, verify, warn_if_misread


def stage(
    reading: Reading, target: Target, context: Context, notes: Notes
) -> tuple[Staged, Report]:
    """The complete output of a conformed table. It is discarded with `context` if not committed."""
    format, options = target.file_format, target.options
    reading = with_keys_that_fit(reading, target, notes)
    given = Fingerprint(reading.schema, format)
    if options.verify:
        reading = reading.with_batches(given.over(reading.batches))
    pair = _open_pair(reading, target, context)
    if pair.keys is not None:
        reading = into_key_file(reading, pair.keys, format.columns_in_key_file, notes)
    with os_errors(target.name, "write"), context.for_part() as scratch:
        if format.needs_row_count(options) and reading.schema.rows is None:
            reading = spooled(reading, scratch)
        counter = RowCounter(reading.schema.rows if format.needs_row_count(options) else None)
        filename = None if is_stream(target.location) else target.filename
        sink = Sink(pair.data.stream, notes, context.workers, context.scratch, filename)
        with pair.data.keeping_up() if context.workers > 1 else nullcontext():
            format.write(sink, reading.schema, counter.over(reading.batches), options)
        if not counter.finished:
            raise notes.error("the writer left rows out")
        notes.flush()
        unchecked: tuple[str, ...] = ()
        if written := pair.read_back():
            if options.verify:
                unchecked = verify(pair, given, target)
            warn_if_misread(written, replace(reading.schema, rows=counter.rows), target, notes)
        return pair, Report(
            target=target.name,
            target_format=format.name,
            rows=counter.rows,
            dim=reading.schema.dim,
            dtype=reading.schema.dtype.name,
            size=written.stat().st_size if written else None,
            keys_file=pair.keys.name if pair.keys else None,
            warnings=(),
            advice=target.advice,
            verified=options.verify,
            not_verified=unchecked,
            columns=tuple(dict.fromkeys((*given.schema.columns, *counter.columns))),
        )


def with_keys_that_fit(reading: Reading, target: Target, notes: Notes) -> Reading:
    format, options = target.format, target.options
    if not reading.schema.has_keys:
        return reading
    if options.drop_keys:
        return without_keys(reading)
    check = KeyCheck(
        format.key_rule, format.name, options.on_bad_key, notes, bool(options.shard_rows)
    )
    if format.keys == "none":
        check = replace(check, rule=format.key_rule or ONE_KEY_A_LINE, holder="a key file")
    reading = reading.with_batches(check.over(reading.batches))
    if not format.holds_repeated_keys:
        reading = reading.with_batches(unique(reading.batches, KeySet(), None, notes, format.name))
    if options.on_bad_key == "skip":
        return reading.with_batches(reading.batches, rows=None, rows_certain=False)
    return reading


def _open_pair(reading: Reading, target: Target, context: Context) -> Pair:
    format, overwrite = target.file_format, target.overwrites
    as_ids = format.holds_integer_keys and reading.schema.integer_keys and not target.keys_out
    holds_keys = reading.schema.has_keys and (format.keys != "none" or as_ids)
    key_file = target.key_file() if reading.schema.has_keys and not holds_keys else None
    beside = [] if holds_keys else target.key_files
    if not target.layout:
        format.check_output(target.location)
    for location in beside:
        check_target(location, overwrite)
    opened = partial(open_output, overwrite=overwrite, like=[target.location, *target.replaces])
    data = context.enter(
        opened(target.location, seekable=format.writes_by_seeking, is_text=format.is_text)
    )
    keys = context.enter(opened(key_file, is_text=True)) if key_file else None
    data.is_durable |= target.durable or target.options.verify
    return Pair(data, keys, beside)


class RowCounter:
    def __init__(self, promised: int | None) -> None:
        self._promised = promised
        self.rows = 0
        self.columns: dict[str, None] = {}
        self.finished = False

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.rows += len(batch)
            self.columns |= dict.fromkeys(batch.columns)
            if self._promised is not None and self.rows > self._promised:
                raise StartAgain
            yield batch
        if self._promised not in (None, self.rows):
            raise StartAgain
        self.finished = True
