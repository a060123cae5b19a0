"""Which files a folder, a glob or several inputs stand for, and in what order."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import Inputs, Location, ReadOptions
from vecconv.formats.detect import is_one_table
from vecconv.reading.folders.ignored import is_stray, is_stray_folder, without_strangers
from vecconv.reading.folders.names import Shard, in_natural_order, name_pattern, warn_of_gaps
from vecconv.reading.folders.spark import check_spark_folder, is_empty_partition
from vecconv.reading.folders.unfinished import refuse_unfinished
from vecconv.streams.inputs import input_name, is_folder, open_source
from vecconv.streams.locations import (
    STANDARD_STREAM,
    absolute,
    filename_of,
    folder_of,
    inside,
    is_web,
    resolved,
    shown,
)
from vecconv.streams.storage import Status, is_pattern, list_folder, matches, status_of


@dataclass(frozen=True)
class Shards:
    name: str
    files: list[Shard]
    folders: list[str]
    """Those that were searched."""


Found = Location | Shards


def find_input(
    inputs: Inputs | Shards,
    format_name: str | None,
    options: ReadOptions,
    notes: Notes | None,
    resuming: str | None = None,
) -> Found:
    """A lone file or model stays as it is. The folder `resuming` is allowed to be unfinished."""
    if isinstance(inputs, Shards):
        return inputs
    given = _as_list(inputs)
    if len(given) == 1 and not _stands_for_many(given[0], format_name):
        return given[0]
    name = input_name(given[0]) + (f" and {len(given) - 1:,} more" if len(given) > 1 else "")
    notes = notes.about(name) if notes else Notes(name)
    search = _Search(format_name, options, notes)
    files = [shard for one in _numbers_in_order(given) for shard in search.shards_of(one)]
    if not files:
        raise VecconvError(f"{name}: there are no embedding files in it")
    _refuse_repeats(files)
    for folder in sorted({*search.folders, *(folder_of(shard.location) for shard in files)}):
        if not options.ignore_count and absolute(folder).rstrip("/") != resuming:
            refuse_unfinished(folder)
    warn_of_gaps(files, notes)
    filled = [shard for shard in files if not is_empty_partition(shard)]
    return Shards(name, filled or files, search.folders)


def locations_of(found: Found) -> list[Location]:
    return [shard.location for shard in found.files] if isinstance(found, Shards) else [found]


def _as_list(inputs: Inputs) -> list[Location]:
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if not isinstance(given, Sequence | Iterator) or isinstance(given, bytes):
        raise UsageError(f"expected a path, a URL or a list of them, found {type(given).__name__}")
    given = list(given)
    if not given or not all(isinstance(one, str | os.PathLike) for one in given):
        raise UsageError("expected at least one input, and each a path or a URL")
    return given


def _stands_for_many(location: Location, format_name: str | None) -> bool:
    if location == STANDARD_STREAM:
        return False
    if not is_folder(location):
        return is_pattern(location)
    with open_source(location, Notes(input_name(location))) as source:
        return not is_one_table(source, format_name)


def _numbers_in_order(given: list[Location]) -> list[Location]:
    """Undo a shell's 1, 10, 2, but keep the order of names that differ in more than numbers."""
    alike = defaultdict(list)
    for location in given:
        alike[name_pattern(shown(location))].append(location)
    queues = {name: iter(in_natural_order(group, shown)) for name, group in alike.items()}
    return [next(queues[name_pattern(shown(location))]) for location in given]


def _refuse_repeats(files: list[Shard]) -> None:
    """Two links to one file elsewhere are two shards: a download cache stores equal files once."""
    places: dict[str, Shard] = {}
    for shard in files:
        folder, name = os.path.split(shard.location)
        if (first := places.setdefault(f"{resolved(folder)}/{name}", shard)) is not shard:
            raise _twice(shard, first)
    for shard in files:
        if (first := places.get(resolved(shard.location), shard)) is not shard:
            raise _twice(shard, first)


def _twice(shard: Shard, first: Shard) -> UsageError:
    also = "" if shard.name == first.name else f", also as {shard.name}"
    return UsageError(f"{first.name} is among the inputs twice{also}")


def _is_left_out(name: str, status: Status) -> bool:
    return is_stray_folder(name) if status.is_folder else name.startswith(".") or is_stray(name)


class _Search:
    def __init__(self, format_name: str | None, options: ReadOptions, notes: Notes) -> None:
        self._format_name, self._options, self._notes = format_name, options, notes
        self.folders: list[str] = []

    def shards_of(self, given: Location) -> list[Shard]:
        location = os.fspath(given)
        if filename_of(given).startswith("_") and is_stray_folder(filename_of(given)):
            return []  # from a shell's *
        if _stands_for_many(given, self._format_name):
            found = self._within(location, "") if is_folder(given) else self._matching(location)
            ordered = in_natural_order(found, lambda shard: shard.relative)
            return without_strangers(ordered, self._format_name, self._options, self._notes)
        if is_stray(filename_of(given)) and not is_folder(given):
            return []
        status = Status(False, None) if given == STANDARD_STREAM else status_of(given)
        if status is None:
            raise VecconvError(f"{shown(given)}: cannot read: no such file or folder")
        if status.size is None and not (status.is_folder or is_web(given)):
            raise UsageError(f"{input_name(given)} is a stream, so it cannot be one of several")
        return [Shard(location, filename_of(given), status.size)]

    def _within(self, folder: str, prefix: str, above: tuple[str, ...] = ()) -> Iterator[Shard]:
        if (place := resolved(folder)) in above:
            raise VecconvError(
                f"{shown(folder)}: this link leads back to a folder that holds it; "
                "choose the files with a glob"
            )
        self.folders.append(folder)
        listed = list_folder(folder)
        check_spark_folder(folder, list(listed), self._notes)
        for name, status in listed.items():
            if _is_left_out(name, status):
                continue
            if status.is_folder:
                deeper = inside(folder, name + "/")
                yield from self._within(deeper, f"{prefix}{name}/", (*above, place))
            else:
                yield Shard(inside(folder, name), prefix + name, status.size)

    def _matching(self, pattern: str) -> Iterator[Shard]:
        if not (found := matches(pattern)):
            raise VecconvError(f"{shown(pattern)}: no file has this name or matches it")
        fixed = re.split(r"[*?\[]", shown(os.path.expanduser(pattern)))[0]
        start = fixed.rfind("/") + 1
        for location, status in found.items():
            relative = shown(location)[start:].rstrip("/")
            *folders, name = relative.split("/")
            if any(map(is_stray_folder, folders)) or _is_left_out(name, status):
                continue
            if not status.is_folder:
                yield Shard(location, relative, status.size)
            elif "**" not in pattern:  # which has matched the files within already
                yield from self._within(location, relative + "/")
