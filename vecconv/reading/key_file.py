"""Keys that live beside a keyless file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import cast

from vecconv.core.batch import Batch
from vecconv.core.column import take
from vecconv.core.errors import UsageError, VecconvError, counted
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.label_files import label_names, split_labels
from vecconv.formats.support.vocabulary import read_keys
from vecconv.roles.names import is_heading

_TABLE_START = re.compile(
    rb"(?s)\x80[\2-\5]|\x93NUMPY|PAR1\x15|ARROW1\0|SQLite format 3\0|.{8}DUCK.\0"
    rb"|\s*\[\s*(?:\{\s*\"|-?\d+\s*,)"
)
_WRAPPED_LISTS = re.compile(rb'\s*\{\s*"(?:\d+"\s*:\s*"|[^[]*\[\s*["{\d])')


def with_key_file(reading: Reading, key_file: Source | None, options: ReadOptions) -> Reading:
    """The rows up to the limit, with the keys of `key_file` if they have none."""
    reading, format = limited(reading, options.limit), reading.origin.format
    if options.keys_file is not None and reading.schema.has_keys and options.refuses_unused:
        raise UsageError(f"{reading.name} has keys of its own; --keys-file is for keyless files")
    if key_file is None or reading.schema.has_keys:
        return reading
    reading.origin.key_file, lines = key_file.name, _lines(key_file, options)
    names: list[str] = []
    if format is not None and format.columns_in_key_file:
        first = list(islice(lines, 1))
        if not (names := label_names(first[0], key_file.notes) if first else []):
            lines = chain(first, lines)
    keyed = reading.with_batches(_keyed(reading, lines, key_file, options.limit), has_keys=True)
    if not names:
        return keyed
    if reading.schema.columns:  # they are beside the file, and the labels only spell them
        return keyed.with_batches(
            replace(batch, keys=split_labels(batch, names, key_file.notes).keys)
            for batch in keyed.batches
        )
    labelled = (split_labels(batch, names, key_file.notes) for batch in keyed.batches)
    return keyed.with_batches(labelled, columns=tuple(names[1:]), key_name=names[0])


def all_keys(key_file: Source, rows: int, options: ReadOptions, notes: Notes) -> list[str]:
    keys = list(_read_keys(key_file, options))
    while len(keys) > rows and not keys[-1]:
        keys.pop()
    if len(keys) != rows:
        raise _count_error(notes, rows, key_file, len(keys))
    return keys


def _read_keys(key_file: Source, options: ReadOptions) -> Iterable[str]:
    """Lines and vocabularies come first. A file that was named may also be any table."""
    name, head = key_file.filename.lower(), key_file.peek(200)
    if options.keys_file is None or key_file.stored.size is None or name.endswith(".txt"):
        return read_keys(key_file, options)
    cells = head.partition(b"\n")[0].decode(errors="replace").split(",")
    is_csv = name.endswith(".csv") and any(map(is_heading, cells))
    if not (is_csv or _TABLE_START.match(head)):
        try:
            return read_keys(key_file, options)
        except VecconvError:
            is_tokenizer = b'"added_tokens"' in head or b'"vocab"' in head
            if is_tokenizer or not (_WRAPPED_LISTS.match(head) or name.endswith(".jsonl")):
                raise
    from vecconv.reading.lining_up import read_key_column

    return read_key_column(Location.input(options.keys_file), options, key_file.notes)


def _lines(key_file: Source, options: ReadOptions) -> Iterator[str]:
    """Nothing is read until the first is asked for."""
    yield from _read_keys(key_file, options)


def _keyed(
    reading: Reading, keys: Iterator[str], key_file: Source, limit: int | None
) -> Iterator[Batch]:
    """A row has the key on the line of its number, so a skipped row's key is passed over."""
    good = found = 0
    for batch in reading.batches:
        good, first, end = good + len(batch), found, batch.source_row(-1) + 1
        taken = list(islice(keys, end - found))
        if (found := found + len(taken)) == end:
            if len(taken) > len(batch) and batch.source_rows is not None:
                taken = cast(list[str], take(taken, batch.source_rows - first))
            yield replace(batch, keys=taken)
        elif good == limit:
            raise _count_error(reading.notes, end, key_file, found)
    if good != limit:
        rows = good + reading.origin.skipped_rows
        found += sum(1 for _ in islice(keys, rows - found))
        # Blank lines at the end of the file are no keys.
        found += max((n for n, key in enumerate(keys, 1) if key), default=0)
        if found != rows:
            raise _count_error(reading.notes, rows, key_file, found)


def _count_error(notes: Notes, rows: int, key_file: Source, keys: int) -> VecconvError:
    return notes.error(
        f"has {counted(rows, 'row')}, but {key_file.name} has {counted(keys, 'key')}; "
        "there must be one for each row"
    )


def limited(reading: Reading, limit: int | None) -> Reading:
    if limit is None:
        return reading

    def first_rows(left: int) -> Iterator[Batch]:
        for batch in reading.batches if left else ():
            yield batch.take(slice(left))
            if (left := left - len(batch)) <= 0:
                return

    rows = reading.schema.rows
    return reading.with_batches(first_rows(limit), rows=rows and min(rows, limit))
