"""One table written as numbered files, which appear together once the last is complete."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context, StartAgain
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.report import Report, summed
from vecconv.core.staged import Staged
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.folders.unfinished import mark_finished, mark_unfinished
from vecconv.reading.sidecars import KEY_FILE_ENDING
from vecconv.streams.storage import exists, list_folder, make_folder, remove
from vecconv.writing.stage import stage
from vecconv.writing.target import Target


def write_parts(reading: Reading, target: Target, context: Context) -> Report:
    total, notes, folder = reading.schema.rows, context.notes, target.location.folder
    cutter = _Cutter(reading.batches, target.options.shard_rows or 1)
    make_folder(folder)
    parts: list[tuple[Staged, Report]] = []
    while cutter.has_more() or not parts:
        rows = None if total is None else min(cutter.part_rows, total - cutter.rows)
        if rows is not None and rows <= 0 and parts:
            raise StartAgain
        part = replace(target, location=_part(target, f"{len(parts):05d}"))
        own = reading.with_batches(cutter.next_part(), rows=rows, rows_certain=rows is not None)
        parts.append(stage(own, part, context, notes.about(part.name)))
    notes.flush()
    mark_unfinished(folder)
    # A longer table's last parts would be taken for more rows of this one.
    for old in old_parts(target):
        remove(old)
    for staged, _ in parts:
        staged.commit()
    mark_finished(folder, notes)
    pattern = _part(target, "*").name
    return summed([report for _, report in parts], pattern, pattern + KEY_FILE_ENDING)


def _part(target: Target, number: str) -> Location:
    stem, suffix = split_suffix(target.location.filename)
    return target.location.folder.child(f"{stem}-{number}{suffix}")


def old_parts(target: Target) -> list[Location]:
    stem, suffix = map(re.escape, split_suffix(target.location.filename))
    part = re.compile(rf"{stem}-[0-9]{{5,}}{suffix}({re.escape(KEY_FILE_ENDING)})?")
    folder = target.location.folder
    names = list_folder(folder) if exists(folder) else {}
    return [folder.child(name) for name in sorted(names) if part.fullmatch(name)]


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
