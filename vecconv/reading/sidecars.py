"""Keys that live beside a keyless file."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from vecconv.core.batch import Batch
from vecconv.core.errors import UsageError, VecconvError, counted, os_errors
from vecconv.core.format import KeyRule, Reading
from vecconv.core.options import Location, ReadOptions
from vecconv.core.source import Source
from vecconv.formats.support.vocabulary import read_keys
from vecconv.streams.inputs import input_name, open_source
from vecconv.streams.locations import is_url, shown, with_ending
from vecconv.streams.outputs import Output
from vecconv.streams.pairs import is_torn, marker_path
from vecconv.streams.storage import exists

KEY_FILE_ENDING = ".keys.txt"
ONE_KEY_A_LINE = KeyRule(re.compile(r"[\r\n]"), "a line break")


def key_files_beside(location: Location) -> list[Location]:
    """Where a file's keys are looked for. For a link, beside the file itself comes first."""
    if is_url(location):
        return [with_ending(location, KEY_FILE_ENDING)]
    path = os.path.expanduser(location)
    names = [os.path.realpath(path), path] if os.path.islink(path) else [path]
    return [Path(name + KEY_FILE_ENDING) for name in names]


def find_key_file(source: Source, options: ReadOptions) -> Location | None:
    """The key file of a keyless source: the one named, or else the one beside it."""
    path = source.stored.path or source.stored.url
    if path is not None and is_torn(path):
        raise source.error(
            "a write was interrupted between this file and its key file, so they may not belong "
            f"together; write them again, or delete {shown(marker_path(path))} to read them "
            "as they are"
        )
    if options.keys_file is not None or path is None:
        return options.keys_file
    return next(filter(exists, key_files_beside(path)), None)


def with_key_file(reading: Reading, source: Source, options: ReadOptions) -> Reading:
    if reading.schema.has_keys:
        if options.keys_file is not None and options.refuses_unused:
            raise UsageError(f"{source.name} has keys of its own; --keys-file is for keyless files")
        return reading
    location = find_key_file(source, options)
    if location is None:
        return reading
    batches = _keyed(reading.batches, location, source, options)
    return replace(reading, schema=replace(reading.schema, has_keys=True), batches=batches)


def _keyed(
    batches: Iterable[Batch], location: Location, source: Source, options: ReadOptions
) -> Iterator[Batch]:
    with open_source(location, source.notes.about(input_name(location))) as key_source:
        source.skipped = []
        keys = _less_skipped(read_keys(key_source, options), source.skipped)
        rows = found = 0
        for batch in batches:
            wanted = len(batch) if options.limit is None else min(len(batch), options.limit - rows)
            taken = list(islice(keys, wanted))
            rows, found = rows + wanted, found + len(taken)
            if rows == found:
                yield replace(batch.take(slice(wanted)), keys=taken)
            if rows == options.limit:
                break
        # Blank lines at the end of the file are no keys.
        surplus = max((n for n, key in enumerate(keys, 1) if key), default=0)
        if found < rows or (surplus and rows != options.limit):
            raise key_count_error(source, rows, key_source, found + surplus)


def key_count_error(source: Source, rows: int, key_source: Source, keys: int) -> VecconvError:
    return source.error(
        f"has {counted(rows, 'row')}, but {key_source.name} has {counted(keys, 'key')}; "
        "there must be one for each row"
    )


def _less_skipped(keys: Iterator[str], skipped: list[int]) -> Iterator[str]:
    """`skipped` grows as the rows are read, always ahead of the keys."""
    given = dropped = 0
    for key in keys:
        if dropped < len(skipped) and skipped[dropped] == given:
            dropped += 1
        else:
            given += 1
            yield key


def divert_keys(batches: Iterable[Batch], output: Output | None) -> Iterator[Batch]:
    """Take the keys off the batches, into `output` if there is one."""
    at_start = True
    for batch in batches:
        if output is not None and batch.keys:
            # Reading drops one BOM, which must not be the key's own.
            guard = "\ufeff" if at_start and batch.keys[0].startswith("\ufeff") else ""
            with os_errors(output.name, "write"):
                output.stream.write((guard + "\n".join(batch.keys) + "\n").encode())
                output.stream.flush()
            at_start = False
        yield replace(batch, keys=None)
