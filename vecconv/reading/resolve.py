"""Which files a folder, a glob or several inputs stand for, and in what order."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import PathsOrUrls, ReadOptions, TextReadOptions
from vecconv.formats.detect import is_one_table
from vecconv.reading.folders.hive import with_partitions
from vecconv.reading.folders.ignored import (
    MOST_COMPANIONS,
    is_ignored,
    is_ignored_folder,
    is_prose,
    kind_of_file,
    refuse_database,
    without_other_files,
)
from vecconv.reading.folders.names import check_gaps, in_natural_order, without_shell_order
from vecconv.reading.folders.saved_dataset import saved_entries
from vecconv.reading.folders.spark import check_spark_folder, is_empty_partition
from vecconv.reading.folders.unfinished import refuse_unfinished
from vecconv.reading.inputs import Inputs, Shard
from vecconv.stores.registry import store_at
from vecconv.streams.file_sets import may_hold_sets
from vecconv.streams.inputs import open_source
from vecconv.streams.side_files import META
from vecconv.streams.storage import (
    Status,
    is_folder,
    is_pattern,
    is_stream,
    list_folder,
    matches,
    status_of,
)

_OF_DOCUMENTS = (".pdf", ".docx", ".html", ".png", ".jpg", ".jpeg", ".py", ".pyc", ".log")
_CHANGED = "its files changed while they were being read; try again once they are finished"


def parse_inputs(given: PathsOrUrls) -> list[Location]:
    several = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(several, Sequence | Iterator) or isinstance(several, bytes):
        raise UsageError(f"expected a path, a URL or a table, found {type(given).__name__}")
    several = list(several)
    if not several or not all(isinstance(one, str | os.PathLike) for one in several):
        raise UsageError("expected at least one input, and each a path or a URL")
    return list(map(Location.input, several))


def resolve(
    given: list[Location],
    format_name: str | None,
    options: ReadOptions,
    notes: Notes,
    resuming: Location | None = None,
) -> Inputs:
    """The files of one table. The folder `resuming` is allowed to be unfinished."""
    for location in given:
        if (store := store_at(location, format_name)) and len(given) > 1:
            raise UsageError(
                f"{location.name} is a database, so it cannot be one of several inputs; "
                "convert each in turn, with --append"
            )
        if store:
            return replace(Inputs.of_file(location, format_name, options), store=store)
    if isinstance(options, TextReadOptions) and len(given) == 1:
        with suppress(VecconvError):  # only its vectors show that a folder is a table in parts
            usual = resolve(given, format_name, ReadOptions(**vars(options)), Notes("", quiet=True))
            if usual.assembly:
                return resolve(given, format_name, usual.options, notes)
    if len(given) == 1 and not _stands_for_many(given[0], format_name):
        lone = Inputs.of_file(given[0], format_name, options)
        return _of_framework(lone) or lone
    name = given[0].name + (f" and {len(given) - 1:,} more" if len(given) > 1 else "")
    notes = notes.about(name)
    search, given = _InputSearch(format_name, options, notes), without_shell_order(given, notes)
    search.assembles = len(given) == 1 and options.needs_vectors
    files = search.shards_in(given)
    _refuse_repeats(files)
    folders = dict.fromkeys([*search.folders, *(shard.location.folder for shard in files)])
    for folder in folders:
        if not options.ignore_count and not (resuming and folder.resolved() == resuming.resolved()):
            refuse_unfinished(folder)
    if not files:
        raise VecconvError(f"{name}: there are no embedding files in it")
    check_gaps(files, options.ignore_count, notes)
    if search.assembled:
        return search.assembled
    filled = [shard for shard in with_partitions(files) if not is_empty_partition(shard)]
    inputs = Inputs(name, tuple(filled or files), format_name, options, True, tuple(search.folders))
    inputs = replace(inputs, given=tuple(given))
    # The listing may have been taken while a writer, who has since finished, had marked the folder.
    if _versions_now(inputs) != _versions(files):
        raise notes.error(_CHANGED)
    return replace(inputs, lack_side_files=not any(map(may_hold_sets, folders)))


def _of_framework(inputs: Inputs) -> Inputs | None:
    names = [file.relative for file in inputs.files]
    if any(name.endswith("vector_store.json") for name in names):
        from vecconv.reading.folders.llamaindex import storage_inputs

        return storage_inputs(inputs)
    if "chroma-embeddings.parquet" in names:
        from vecconv.reading.folders.old_chroma import chroma_inputs

        return chroma_inputs(inputs)
    return None


def _assembled(folder: Inputs, notes: Notes) -> Inputs | None:
    """The folder as one matrix with other files about its rows, unless it is shards."""
    own = replace(folder, files=tuple(file for file in folder.files if "/" not in file.relative))
    if found := _of_framework(own):
        return found
    tables = [file for file in folder.files if not kind_of_file(file).endswith(_OF_DOCUMENTS)]
    stems = [re.sub(r"\d+", "", file.relative) for file in tables if "/" not in file.relative]
    if len(set(stems)) < len(stems) or not 1 < len(own.files) <= MOST_COMPANIONS:
        return None
    if not all(is_prose(folder.only(file)) for file in tables if "/" in file.relative):
        return None
    from vecconv.reading.folders.companions import matrix_inputs

    return matrix_inputs(own, notes)


def refuse_changed(inputs: Inputs) -> None:
    """Shards are opened one after another, so they are one version only if none was replaced."""
    if all(not s.location.is_remote and status_of(s.location) == s.status for s in inputs.files):
        return
    if not _versions(inputs.files).items() <= _versions_now(inputs).items():
        raise VecconvError(f"{inputs.name}: {_CHANGED}")


def _versions(files: Iterable[Shard]) -> dict[Location, Status | None]:
    return {shard.location: shard.status for shard in files}


def _versions_now(inputs: Inputs) -> dict[Location, Status | None]:
    search = _InputSearch(inputs.format_name, inputs.options, Notes("", quiet=True))
    return _versions(search.shards_in(inputs.given))


def _stands_for_many(location: Location, format_name: str | None) -> bool:
    if not is_folder(location):
        return is_pattern(location)
    with open_source(location) as source:
        return not is_one_table(source, format_name)


def _refuse_repeats(files: list[Shard]) -> None:
    """Two links to one file elsewhere are two shards: a download cache stores equal files once."""
    places: dict[Location, Shard] = {}
    resolved = cache(Location.resolved)
    for shard in files:
        place = resolved(shard.location.folder).child(shard.location.filename)
        if (first := places.setdefault(place, shard)) is not shard:
            raise _twice(shard, first)
    for shard in (shard for shard in files if os.path.islink(shard.location.path)):
        if (first := places.get(shard.location.resolved(), shard)) is not shard:
            raise _twice(shard, first)


def _twice(shard: Shard, first: Shard) -> UsageError:
    also = "" if shard.name == first.name else f", also as {shard.name}"
    return UsageError(f"{first.name} is among the inputs twice{also}")


def _is_foreign(meta: Shard) -> bool:
    """Other programs keep their texts under the name that we give to a description."""
    from vecconv.reading.meta_file import is_ours  # which most inputs have no need to load

    with open_source(meta.location) as source:
        return not is_ours(source)


def _is_left_out(name: str, status: Status) -> bool:
    return is_ignored_folder(name) if status.is_folder else name.startswith(".") or is_ignored(name)


class _InputSearch:
    def __init__(self, format_name: str | None, options: ReadOptions, notes: Notes) -> None:
        self._reader = Inputs("", (), format_name, replace(options, keys_file=None))
        self._notes = notes
        self._options = options
        self.assembles = False
        self.assembled: Inputs | None = None
        self.folders: list[Location] = []
        self._metas: list[Shard] = []
        self._stated: dict[Location, int] = {}
        """The places of the shards that their folder lists in an order of its own."""

    def shards_in(self, given: Iterable[Location]) -> list[Shard]:
        return [shard for one in given for shard in self._shards_of(one)]

    def _shards_of(self, given: Location) -> list[Shard]:
        if given.filename.startswith("_") and is_ignored_folder(given.filename):
            return []  # from a shell's *
        if _stands_for_many(given, self._reader.format_name):
            found = self._within(given, "") if is_folder(given) else self._matching(given)
            ordered = in_natural_order(found, self._sorting_name)
            if self.assembles and is_folder(given) and not self._stated:
                files = (
                    *ordered,
                    *filter(_is_foreign, self._metas if len(ordered) <= MOST_COMPANIONS else ()),
                )
                whole = Inputs(given.name, files, self._reader.format_name, self._options)
                if found_whole := _assembled(whole, self._notes):
                    self.assembled = found_whole
                    return list(found_whole.files)
            return without_other_files(ordered, self._reader, self._notes)
        if is_ignored(given.filename) and not is_folder(given):
            return []
        if (status := status_of(given)) is None:
            raise VecconvError(f"{given.name}: cannot read: no such file or folder")
        if status.size is None and is_stream(given):
            raise UsageError(f"{given.name} is a stream, so it cannot be one of several")
        return [Shard(given, given.filename, status)]

    def _sorting_name(self, shard: Shard) -> str:
        if (place := self._stated.get(shard.location)) is None:
            return shard.relative
        return f"{shard.relative.removesuffix(shard.location.filename)}{place}"

    def _within(
        self, folder: Location, prefix: str, above: tuple[Location, ...] = ()
    ) -> Iterator[Shard]:
        if (place := folder.resolved()) in above:
            raise VecconvError(
                f"{folder.name}: this link leads back to a folder that holds it; "
                "choose the files with a glob"
            )
        self.folders.append(folder)
        listed = list_folder(folder)
        refuse_database(folder, listed)
        check_spark_folder(folder, list(listed), self._reader.options.ignore_count, self._notes)
        if (saved := saved_entries(folder, listed)) is not None:
            listed = {name: listed[name] for name in saved}
            self._stated |= {folder.child(name): at for at, name in enumerate(saved)}
        for name, status in listed.items():
            if name.endswith(META) and not (prefix or status.is_folder or name.startswith(".")):
                self._metas.append(Shard(folder.child(name), name, status))
            if _is_left_out(name, status):
                continue
            if status.is_folder:
                deeper = folder.child(name + "/")
                yield from self._within(deeper, f"{prefix}{name}/", (*above, place))
            else:
                yield Shard(folder.child(name), prefix + name, status)

    def _matching(self, pattern: Location) -> Iterator[Shard]:
        if not (found := matches(pattern)):
            raise VecconvError(f"{pattern.name}: no file has this name or matches it")
        for location, relative, status in found:
            *folders, name = relative.split("/")
            if any(map(is_ignored_folder, folders)) or _is_left_out(name, status):
                continue
            if not status.is_folder:
                yield Shard(location, relative, status)
            elif "**" not in pattern.name:  # which has matched the files within already
                yield from self._within(location, relative + "/")
