"""Opening a file and its side files so that they are of one version, whoever is replacing them."""

import os
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vecconv.core.context import Context
from vecconv.core.errors import VecconvError
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.registry import format_named, format_written_as
from vecconv.reading.inputs import Inputs
from vecconv.reading.one_file import read_source
from vecconv.streams.compression import split_compression
from vecconv.streams.file_sets import is_current, is_torn, marker_of, remote_version
from vecconv.streams.inputs import open_source
from vecconv.streams.side_files import (
    COLUMNS,
    KEYS,
    META,
    beside,
    key_file_exists,
    left_behind,
    meta_file_exists,
)
from vecconv.streams.storage import Status, exists, is_stream

# What only a described file needs is imported on use.
if TYPE_CHECKING:
    from vecconv.reading.meta_file import MetaFile

_PAUSES = (0, 0.002, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class OpenedInput:
    source: Source
    reading: Reading
    keys: Source | None = None
    others: tuple[Source, ...] = ()
    """The other side files that were opened."""


def open_file_set(inputs: Inputs, context: Context, *, takes_named: bool = True) -> OpenedInput:
    """The file with its side files. A key file that was named stands in for the one beside it."""
    location, named = inputs.locations[0], inputs.keys_file
    if inputs.format_name:
        format_named(inputs.format_name)  # a misspelled name is refused before a pipe is touched
    for pause in _PAUSES:
        if pause:  # even a sleep of 0 gives up the processor
            time.sleep(pause)
        attempt, opened, failure = _Attempt(inputs, context, takes_named), None, None
        with context.for_part() as own:
            try:
                opened = attempt.open(own)
            except VecconvError as error:  # which a writer at work may have caused
                failure = error
            # All are open now. If they are still in place after a moment at which the set was
            # whole, they were in place at that moment.
            torn = attempt.has_set and is_torn(location)
            if not (torn or (attempt.has_set and attempt.was_replaced())):
                if opened is None:
                    raise failure or AssertionError
                context.adopt(own)
                return opened
        if named and is_stream(named):
            break
    if torn:
        raise context.notes.about(location.name).error(
            "a write was interrupted between this file and its side files, so they may not belong "
            f"together; write them again, or delete {marker_of(location).name} to read them "
            "as they are"
        )
    notes = context.notes.about(location.name)
    raise notes.error("it keeps being replaced while it is opened; try again")


@dataclass
class _Attempt:
    inputs: Inputs
    context: Context
    takes_named: bool
    has_set: bool = False
    """The input has a place beside it, and side files may matter."""
    opened: dict[Location, Source] = field(default_factory=dict)
    missing: list[Location] = field(default_factory=list)
    version: object = None

    @property
    def location(self) -> Location:
        return self.inputs.locations[0]

    def open(self, own: Context) -> OpenedInput:
        inputs, location, options = self.inputs, self.location, self.inputs.options
        self.version = remote_version(location)
        source = self._open(location, own)
        has_place = bool(source.stored.path or source.stored.url) and not self._is_alone(source)
        # Each look at a remote place costs a request.
        self.has_set = has_place and not (location.is_remote and _holds_all(location))
        meta, name = self._meta(source, own) if self.has_set else (None, "")
        if meta is None:
            source, reading = own.enter(
                read_source(source, inputs.format_name, options, self.context)
            )
            self.has_set |= has_place and not reading.schema.has_keys
            return OpenedInput(source, reading, self._keys(reading, own))
        from vecconv.reading.described import read_described, wanted_beside, with_stated_keys

        meta.refuse_other("data", source, name)
        columns = None
        if wanted_beside(meta, options):
            remedy = "or pass --keep '' to read the table without those columns"
            columns = self._open(self._required(COLUMNS, source, name, remedy), own)
            meta.refuse_other("columns", columns, name)
        source, reading = read_described(
            source, meta, columns, inputs.format_name, options, self.context, own
        )
        keys = self._keys(reading, own)
        if "keys" in meta.files and inputs.keys_file is None and not reading.schema.has_keys:
            remedy = f'or delete the item "files" in {name} to read the table without keys'
            keys = keys or self._open(self._required(KEYS, source, name, remedy), own)
            meta.refuse_other("keys", keys, name)
        if inputs.keys_file is None and options.key is None and meta.description.has_keys:
            reading = with_stated_keys(reading, meta)
        others = (file for file in self.opened.values() if file.stored is not source.stored)
        return OpenedInput(source, reading, keys, tuple(others))

    def _is_alone(self, source: Source) -> bool:
        """It is the very file that was listed without side files. A link's may be elsewhere."""
        listed, stored = self.inputs.files[0].status, source.stored
        if not (self.inputs.lack_side_files and listed and stored.path):
            return False
        inode, size, time_ns = stored.identity()
        return listed == Status(False, size, str(time_ns), inode) and not stored.path.is_symlink()

    def was_replaced(self) -> bool:
        if remote_version(self.location) != self.version:
            return True
        has_come = not self.location.is_remote and any(map(exists, self.missing))
        return has_come or not all(is_current(*file) for file in self.opened.items())

    def _open(self, location: Location, own: Context) -> Source:
        self.opened[location] = own.enter(open_source(location, self.context.notes))
        return self.opened[location]

    def _meta(self, source: Source, own: Context) -> "tuple[MetaFile | None, str]":
        places, options = beside(self.location, META), self.inputs.options
        if place := next(filter(meta_file_exists, places), None):
            from vecconv.reading.meta_file import MetaFile, is_ours

            if is_ours(file := self._open(place, own)):
                return MetaFile.read(file, options.kept_columns != []), place.filename
        else:
            self.missing += places
        if not self.location.is_remote:
            self._refuse_strays(source, own)
        return None, ""

    def _refuse_strays(self, source: Source, own: Context) -> None:
        """Side files that renaming or compressing has cut off must not be passed over."""
        name = self.location.filename
        for place in left_behind(self.location):
            from vecconv.reading.meta_file import MetaFile, has_stamp, is_ours

            if is_ours(file := self._open(place, own)):
                stamp = MetaFile.read(file, False).files.get("data")
                if stamp and has_stamp(source, stamp):
                    raise source.error(
                        f"its description is in {place.filename}; rename that to {name}{META}, "
                        f"and its other side files to {name}{KEYS} and {name}{COLUMNS}"
                    )
        for place in (
            beside(self.location, COLUMNS) if self.inputs.options.kept_columns != [] else ()
        ):
            if os.path.lexists(place.path):
                raise source.error(
                    f"{place.filename} cannot be read without the {name}{META} that was written "
                    "with it; put that back, or pass --keep '' to read the table without columns"
                )

    def _required(self, ending: str, source: Source, meta_name: str, remedy: str) -> Location:
        places = beside(self.location, ending)
        if (place := next(filter(exists, places), None)) is None:
            self.missing += places
            raise source.error(
                f"{meta_name} was written with {places[0].filename}, which is missing; put it "
                f"back under that name, {remedy}"
            )
        return place

    def _keys(self, reading: Reading, own: Context) -> Source | None:
        if reading.schema.has_keys:
            return None
        if named := self.inputs.keys_file:
            return self._open(named, own) if self.takes_named else None
        places = beside(self.location, KEYS) if self.has_set else []
        for place in places:
            if key_file_exists(place, self.location, reading.notes):
                return self._open(place, own)
        self.missing += places
        return None


def _holds_all(location: Location) -> bool:
    """By its name, it is of a format that is never written with a description beside it."""
    format = format_written_as(split_compression(location.filename)[0])
    return format is not None and format.holds_metadata and format.holds_columns
