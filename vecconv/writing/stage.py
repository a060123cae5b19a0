"""Writing one file and its side files, up to the point where they take their places."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context, StartAgain
from vecconv.core.errors import os_errors
from vecconv.core.format import Sink
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.core.staged import Staged
from vecconv.reading.meta_file import is_ours, stamp_of
from vecconv.reading.spool import spooled
from vecconv.streams.file_sets import FileSet
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import Output, check_target, open_output
from vecconv.streams.side_files import COLUMNS, KEYS, META, beside, meta_file_exists
from vecconv.streams.storage import is_stream
from vecconv.writing.database.unique_keys import KeySet, unique
from vecconv.writing.keys import ONE_KEY_A_LINE, KeyCheck, into_key_file, without_keys
from vecconv.writing.side_files import SideFiles
from vecconv.writing.target import Target
from vecconv.writing.verify import Fingerprint, is_misread, reading_as_written, verify


def stage(
    reading: Reading, target: Target, context: Context, notes: Notes
) -> tuple[Staged, Report]:
    """The complete output of a conformed table. It is discarded with `context` if not committed."""
    format, options = target.file_format, target.options
    reading = with_keys_that_fit(reading, target, notes)
    key_file, counted = _key_file(reading.schema, target), RowCounter(None)
    sides = SideFiles(target, reading.schema, lambda: open_side(COLUMNS), notes)
    reading = sides.noting_misread_columns(reading)
    given = Fingerprint(reading.schema, format, sides.goes_beside)
    if options.verify:
        reading = reading.with_batches(given.over(reading.batches))
    files = _open_set(reading.schema, key_file, target, context)

    def open_side(ending: str, place: Location | None = None) -> Output:
        place = place or beside(target.location, ending)[0]
        check_target(place, target.overwrites)
        return files.add(ending, context.enter(_open(place, target, is_text=True)))

    reading = sides.taking_columns(reading.with_batches(counted.over(reading.batches)))
    if key_file is not None:
        keys = open_side(KEYS, key_file)
        reading = into_key_file(reading, keys, format.columns_in_key_file, notes)
    with os_errors(target.name, "write"), context.for_part() as scratch:
        if format.needs_row_count(options) and reading.schema.rows is None:
            reading = spooled(reading, scratch)
        counter = RowCounter(reading.schema.rows if format.needs_row_count(options) else None)
        filename = None if is_stream(target.location) else target.filename
        sink = Sink(
            files.data.stream, notes, context.workers, context.scratch, filename, sides.note_guard
        )
        with files.data.keeping_up() if context.workers > 1 else nullcontext():
            format.write(sink, reading.schema, counter.over(reading.batches), options)
        if not counter.finished:
            raise notes.error("the writer left rows out")
        notes.flush()
        unchecked: tuple[str, ...] = ()
        if written := files.read_back():
            schema = replace(reading.schema, rows=counter.rows)
            layout = None
            if is_misread(written, schema, target):
                layout = reading_as_written(given.schema, key_file is not None, target)
            if meta := sides.meta_file(key_file is not None, layout):
                meta = replace(meta, files=_stamps(files, target))
                open_side(META).write(meta.to_bytes())
                files.read_back()
            elif layout is not None:
                notes.warn(
                    f"without a description, it may need --from {format.name} or --key to be read"
                )
            if options.verify:
                unchecked = verify(files, given, meta, target)
        names = {ending: side.name for ending, side in files.sides.items()}
        return files, Report(
            target=target.name,
            target_format=format.name,
            rows=counter.rows,
            dim=reading.schema.dim,
            dtype=reading.schema.dtype.name,
            size=written.stat().st_size if written else None,
            keys_file=names.get(KEYS),
            columns_file=names.get(COLUMNS),
            meta_file=names.get(META),
            warnings=(),
            advice=target.advice,
            verified=options.verify,
            not_verified=unchecked,
            columns=tuple(dict.fromkeys((*given.schema.columns, *counted.columns))),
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


def _key_file(schema: Schema, target: Target) -> Location | None:
    format = target.file_format
    as_ids = format.holds_integer_keys and schema.integer_keys and not target.keys_out
    return target.key_file() if schema.has_keys and format.keys == "none" and not as_ids else None


def _open(location: Location, target: Target, **how: bool) -> Output:
    like = [target.location, *target.replaces]
    return open_output(location, overwrite=target.overwrites, like=like, **how)


def _open_set(
    schema: Schema, key_file: Location | None, target: Target, context: Context
) -> FileSet:
    format, holds_keys = target.file_format, schema.has_keys and key_file is None
    unread = [*(target.key_files if holds_keys else ()), *_of_other_tools(target)]
    old = [file for file in target.side_files if file not in unread]
    if not target.layout:
        format.check_output(target.location)
    for location in old:
        check_target(location, target.overwrites)
    how = {"seekable": format.writes_by_seeking, "is_text": format.is_text}
    data = context.enter(_open(target.location, target, **how))
    data.is_durable |= target.durable or target.options.verify
    return FileSet(data, old)


def _of_other_tools(target: Target) -> Iterator[Location]:
    """Reading passes over such a description, so it may stay."""
    for place in filter(meta_file_exists, beside(target.location, META)):
        with open_source(place) as source:
            if not is_ours(source):
                yield place


def _stamps(files: FileSet, target: Target) -> dict[str, Any]:
    stamps, keys = {}, None if target.keys_out else files.sides.get(KEYS)
    for role, output in {
        "data": files.data,
        "keys": keys,
        "columns": files.sides.get(COLUMNS),
    }.items():
        if output is not None:
            with open_source(Location.input(output.read_back() or "")) as source:
                stamps[role] = stamp_of(source)
    return stamps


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
