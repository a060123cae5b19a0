"""One table written as numbered files, which appear together once the last is complete."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, os_errors
from vecconv.core.notes import Notes
from vecconv.core.options import Location
from vecconv.pipeline.report import Report
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.folders.unfinished import mark_finished, mark_unfinished
from vecconv.reading.sidecars import KEY_FILE_ENDING
from vecconv.streams.locations import filename_of, folder_of, inside, shown
from vecconv.streams.storage import exists, list_folder, make_folder, remove
from vecconv.writing.conform import fit_contents
from vecconv.writing.target import Target
from vecconv.writing.write import CountWasWrong, Staged, stage_output


def check_parts(target: Target, *inputs: Location | None) -> None:
    for old in _old_parts(target):
        replace(target, location=old).refuse_to_replace(*inputs)
        if not target.options.overwrite:
            raise UsageError(f"{shown(old)} already exists; pass --force to replace the shards")


def write_parts(
    schema: Schema,
    batches: Iterable[Batch],
    target: Target,
    notes: Notes,
    workers: int,
    *,
    trust_count: bool = False,
) -> Report:
    # Before the cut, so that row numbers that become keys run on from part to part.
    schema, batches = fit_contents(schema, batches, target.format, notes)
    total = schema.rows if schema.rows_certain or trust_count else None
    cutter = _Cutter(batches, target.options.shard_rows or 1)
    folder = folder_of(target.location)
    make_folder(folder)
    parts: list[Staged] = []
    with os_errors(target.name, "write"), ExitStack() as stack:
        while cutter.has_more() or not parts:
            rows = None if total is None else min(cutter.part_rows, total - cutter.rows)
            if rows is not None and rows <= 0 and parts:
                raise CountWasWrong
            part = replace(target, location=_part(target, f"{len(parts):05d}"))
            own = replace(schema, rows=rows, rows_certain=rows is not None)
            parts.append(
                stage_output(own, cutter.next_part(), part, notes.about(part.name), workers, stack)
            )
        notes.flush()
        mark_unfinished(folder)
        # A longer table's last parts would pass for more rows of this one.
        for old in _old_parts(target):
            remove(old)
        for staged in parts:
            staged.publish()
        mark_finished(folder, notes)
    reports = [staged.report for staged in parts]
    pattern = shown(_part(target, "*"))
    return replace(
        reports[-1],
        target=pattern,
        rows=sum(report.rows for report in reports),
        size=sum(report.size or 0 for report in reports),
        keys_file=reports[-1].keys_file and pattern + KEY_FILE_ENDING,
        shards=tuple(report.target for report in reports),
    )


def _part(target: Target, number: str) -> str:
    stem, suffix = split_suffix(filename_of(target.location))
    return inside(folder_of(target.location), f"{stem}-{number}{suffix}")


def _old_parts(target: Target) -> list[str]:
    stem, suffix = map(re.escape, split_suffix(filename_of(target.location)))
    part = re.compile(rf"{stem}-[0-9]{{5,}}{suffix}({re.escape(KEY_FILE_ENDING)})?")
    folder = folder_of(target.location)
    names = list_folder(folder) if exists(folder) else {}
    return [inside(folder, name) for name in sorted(names) if part.fullmatch(name)]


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
            batch, self._waiting = (
                self._waiting.take(slice(room)),
                self._waiting.take(slice(room, None)),
            )
            self.rows += len(batch)
            yield batch
