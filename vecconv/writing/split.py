"""One table written as numbered files, which appear together once the last is complete."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context, StartAgain
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.report import Report, summed
from vecconv.reading.folders.names import split_suffix
from vecconv.streams.locks import locked
from vecconv.streams.storage import exists, make_folder
from vecconv.writing.part_swap import PartSwap
from vecconv.writing.stage import stage
from vecconv.writing.target import Target


def write_parts(reading: Reading, target: Target, context: Context) -> Report:
    swap = PartSwap(target.location, context.notes)
    make_folder(target.location.folder)
    with locked(target.location):
        swap.finish()  # of a run that was killed
        if (old := swap.old_parts()) and not target.overwrites:
            raise already_there(target, old[0])
        try:
            make_folder(swap.waiting)
            report = _write_waiting(reading, target, swap.waiting, context, old)
            swap.declare_complete(report, durable=bool(old) or target.options.verify)
            swap.finish()
        except BaseException:
            with suppress(VecconvError):  # the first error is the cause
                swap.finish()
            raise
    return report


def finish_parts(target: Target, notes: Notes) -> Report | None:
    """The report of a killed run whose parts were complete, once they are in their places."""
    swap = PartSwap(target.location, notes)
    if not exists(swap.waiting):
        return None
    with locked(target.location):
        report = swap.finish()
    return report and replace(report, resumed=len(report.shards), warnings=tuple(notes.said))


def old_parts(target: Target) -> list[Location]:
    return list(map(target.location.folder.child, PartSwap(target.location, Notes("")).old_parts()))


def already_there(target: Target, name: str) -> UsageError:
    part = target.location.folder.child(name)
    return UsageError(f"{part.name} already exists; pass --force to replace the shards")


def _write_waiting(
    reading: Reading, target: Target, waiting: Location, context: Context, old: list[str]
) -> Report:
    total, cutter = reading.schema.rows, _Cutter(reading.batches, target.options.shard_rows or 1)
    reports: list[Report] = []
    while cutter.has_more() or not reports:
        rows = None if total is None else min(cutter.part_rows, total - cutter.rows)
        if rows is not None and rows <= 0 and reports:
            raise StartAgain
        final = _part(target, f"{len(reports):05d}")
        part = replace(
            target,
            location=waiting.child(final.filename),
            shown_as=final.name,
            durable=bool(old),
            replaces=(final, *map(final.folder.child, old[:1])),
        )
        own = reading.with_batches(cutter.next_part(), rows=rows, rows_certain=rows is not None)
        with context.for_part() as one:
            staged, report = stage(own, part, one, context.notes.about(part.name))
            staged.commit()
        reports.append(report)
    context.notes.flush()
    pattern, format = _part(target, "*").name, reading.origin.format
    report = summed(reports, pattern, pattern)
    return replace(report, source_format=format.name if format else None)


def _part(target: Target, number: str) -> Location:
    stem, suffix = split_suffix(target.location.filename)
    return target.location.folder.child(f"{stem}-{number}{suffix}")


class _Cutter:
    def __init__(self, batches: Iterable[Batch], part_rows: int) -> None:
        self._batches, self.part_rows = filter(len, batches), part_rows
        self._waiting: Batch | None = None
        self.rows = 0

    def has_more(self) -> bool:
        self._waiting = self._waiting or next(self._batches, None)
        return self._waiting is not None

    def next_part(self) -> Iterator[Batch]:
        end = self.rows + self.part_rows
        while self.rows < end and self.has_more():
            assert self._waiting is not None
            room = end - self.rows
            batch = self._waiting.take(slice(room))
            self._waiting = self._waiting.take(slice(room, None))
            self.rows += len(batch)
            yield batch
