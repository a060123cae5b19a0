"""From batches to a published output and its key file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, VecconvError, os_errors
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions
from vecconv.pipeline.report import Report
from vecconv.reading.one_file import open_reading
from vecconv.reading.sidecars import ONE_KEY_A_LINE, divert_keys
from vecconv.reading.spool import spool
from vecconv.streams.outputs import check_target, open_output, output_name
from vecconv.streams.pairs import publish_with_keys
from vecconv.writing.conform import fit_contents, fit_keys
from vecconv.writing.target import Target
from vecconv.writing.verify import Fingerprint, verify


class CountWasWrong(Exception):
    """The header was written for a promised count, and the rows did not keep to it."""


@dataclass(frozen=True)
class Staged:
    """A complete output that has not yet taken its place."""

    report: Report
    publish: Callable[[], None]


def write_output(
    schema: Schema,
    batches: Iterable[Batch],
    target: Target,
    notes: Notes,
    workers: int,
    *,
    trust_count: bool = False,
) -> Report:
    """With `trust_count`, a promised count is used as it is, at the risk of CountWasWrong."""
    with ExitStack() as stack:
        staged = stage_output(schema, batches, target, notes, workers, stack, trust_count)
        with os_errors(target.name, "write"):
            staged.publish()
    return staged.report


def stage_output(
    schema: Schema,
    batches: Iterable[Batch],
    target: Target,
    notes: Notes,
    workers: int,
    stack: ExitStack,
    trust_count: bool = False,
) -> Staged:
    """What is not published when `stack` closes is discarded."""
    format, options = target.format, target.options
    schema = replace(schema, metadata={**schema.metadata, **options.metadata})
    schema, batches = fit_contents(schema, batches, format, notes)
    keys_location = _keys_location(target) if schema.has_keys else None
    keeps_keys = schema.has_keys and format.keys != "none" and not options.drop_keys
    if keeps_keys:
        batches = fit_keys(batches, format.key_rule, format.name, options.on_bad_key, notes)
    elif keys_location is not None:
        rule = format.key_rule or ONE_KEY_A_LINE
        batches = fit_keys(batches, rule, "a key file", options.on_bad_key, notes)
    fingerprint = Fingerprint(schema, keeps_keys or keys_location is not None)
    if options.verify:
        batches = fingerprint.over(batches)
    stale_keys = [] if keeps_keys else target.key_files
    for path in stale_keys:
        check_target(path, options.overwrite)

    with os_errors(target.name, "write"), ExitStack() as scratch:
        output = open_output(
            target.location, overwrite=options.overwrite, seekable=format.writes_by_seeking
        )
        stack.enter_context(output)
        key_output = None
        if keys_location is not None:
            key_output = stack.enter_context(
                open_output(keys_location, overwrite=options.overwrite)
            )
        if schema.has_keys and not keeps_keys:
            schema = replace(schema, has_keys=False)
            batches = divert_keys(batches, key_output)
        count_known = schema.rows is not None and (schema.rows_certain or trust_count)
        if not count_known or options.on_bad_key == "skip":
            schema = replace(schema, rows=None, rows_certain=False)
        if format.needs_row_count(options) and schema.rows is None:
            batches = scratch.enter_context(spool(schema, batches, target.scratch))
            schema = batches.schema
        counter = _RowCounter(schema.rows if format.needs_row_count(options) else None)
        sink = Sink(output.stream, notes, workers, target.scratch)
        format.write(sink, schema, counter.over(batches), options)
        if not counter.finished:
            raise VecconvError(f"{target.name}: the writer left rows out")
        notes.flush()
        written = output.finish()
        keys_written = key_output.finish() if key_output else None
        if written and options.verify:
            verify(written, keys_written, fingerprint, target)
        size = written.stat().st_size if written else None
        if written:
            _warn_if_misread(written, replace(schema, rows=counter.rows), target, notes)

    report = Report(
        target=target.name,
        target_format=format.name,
        rows=counter.rows,
        dim=schema.dim,
        dtype=schema.dtype.name,
        size=size,
        keys_file=None if keys_location is None else output_name(keys_location),
        warnings=tuple(notes.said),
        advice=target.advice,
        verified=options.verify,
    )
    return Staged(report, partial(publish_with_keys, output, key_output, stale_keys))


def _keys_location(target: Target) -> Location | None:
    options = target.options
    if target.format.keys != "none" or options.drop_keys:
        return None
    if options.keys_out is None and not target.key_files:
        raise UsageError(
            f"{target.format.name} holds no keys, and {target.name} has no place beside it; "
            "pass --keys-out FILE or --drop-keys"
        )
    return options.keys_out or target.key_files[0]


class _RowCounter:
    def __init__(self, promised: int | None) -> None:
        self._promised = promised
        self.rows = 0
        self.finished = False

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.rows += len(batch)
            if self._promised is not None and self.rows > self._promised:
                raise CountWasWrong
            yield batch
        if self._promised not in (None, self.rows):
            raise CountWasWrong
        self.finished = True


def _warn_if_misread(written: Path, schema: Schema, target: Target, notes: Notes) -> None:
    """Some tables look like others once written: a matrix of width 2, keys that are numbers."""
    if target.format.reads_by_seeking:
        return  # these start with a magic number, and unpacking one to look would take long
    quiet = Notes(target.name, quiet=True)
    try:
        with open_reading(written, None, ReadOptions(), quiet, target.filename) as opened:
            found, same_format = opened[2].schema, opened[0] is target.format
    except VecconvError as error:
        problem = str(error).removeprefix(f"{written}: ")
        notes.warn(f"written, but reading it back unaided will stop at: {problem}")
        return
    same_rows = found.rows in (None, schema.rows)
    if same_format and found.has_keys and not schema.has_keys and schema.columns:
        notes.warn("one of its columns will pass for keys; read it with --key '' to have none")
    elif not same_rows or (found.dim, found.has_keys) != (schema.dim, schema.has_keys):
        notes.warn(f"this file looks like another layout; read it with --from {target.format.name}")
