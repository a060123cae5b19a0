"""Small local shards cost mostly their opening, so runs of them are read as one file.

A run in which anything is odd is declined. Its shards are then opened alone, which names the cause.
"""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, chain, pairwise

import numpy as np

from vecconv.core.errors import VecconvError
from vecconv.core.format import Format, Use
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.reading import Origin, Reading
from vecconv.core.source import Source
from vecconv.reading.as_asked import as_asked
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import InputHeader, Inputs, Shard
from vecconv.reading.scales import marked
from vecconv.streams.file_sets import side_files_in
from vecconv.streams.parallel import on_threads
from vecconv.streams.side_files import KEYS
from vecconv.streams.storage import SMALL_BYTES, read_small

MANY_SHARDS = 16
_RUN_SHARDS = 64


@dataclass(frozen=True)
class Run:
    shards: Sequence[Shard]
    reading: Reading | None = None
    rows: Sequence[int] = ()
    """Those of each shard."""


def is_like(header: InputHeader, first: InputHeader, *ignored: str) -> bool:
    blank = dict.fromkeys(("rows", "rows_certain", *ignored))
    own, other = (vars(one.schema) | blank for one in (header, first))
    # NumPy takes None for float64 when it compares types.
    same_keys = (own["key_type"] is None) == (other["key_type"] is None)
    return header.format is first.format and same_keys and own == other


def read_runs(inputs: Inputs, first: InputHeader, use: Use) -> Generator[Run, None, None]:
    """All the shards in order, and the rows of those runs that are like the first shard."""
    options, sides = inputs.options, cache(side_files_in)

    def read(shards: list[Shard]) -> Run:
        if len(shards) > 1:
            # A writer replaces a shard before its keys, so those of an unchanged shard are its own.
            folders = {os.path.dirname(shard.location.text) for shard in shards}
            if (endings := set[str]().union(*map(sides, folders))) <= {KEYS}:
                with suppress(VecconvError, OSError, UnicodeError):
                    return _together(shards, bool(endings), inputs, first, use) or Run(shards)
        return Run(shards)

    is_plain = options.limit is None and options.needs_vectors and not options.member
    if not is_plain or len(inputs.files) < MANY_SHARDS:
        yield Run(inputs.files)
        return
    runs = _runs(inputs.files, BATCH_BYTES * (4 if use == "load" else 2))
    # More threads would wait for the GIL.
    yield from map(read, runs) if options.workers == 1 else on_threads(read, runs, 2, 3)


def _together(
    shards: list[Shard], has_key_files: bool, inputs: Inputs, first: InputHeader, use: Use
) -> Run | None:
    options, format, notes = inputs.options, first.format, Notes(inputs.name, quiet=True)
    sources = (Source.of_bytes(read_small(s.location.text, s.status), notes) for s in shards)
    strict = replace(options, on_bad_row="error", threads=1)
    if not (isinstance(format, Format) and (found := format.read_together(sources, strict, use))):
        return None
    reading, rows = replace(found[0], origin=Origin(notes, format)), found[1]
    reading = as_asked(marked(reading, notes), options)
    batches = list(reading.batches)
    keys = list(chain.from_iterable(batch.keys or () for batch in batches))
    if has_key_files and not reading.schema.has_keys:
        lines = [_key_lines(shard) for shard in shards]
        if list(map(len, lines)) != rows or inputs.keys_file or not options.is_utf8:
            return None
        keys, reading = list(chain(*lines)), reading.with_batches((), has_keys=True)
    notes.flush()
    is_alike = is_like(InputHeader.of(reading), first, "late_columns")
    if notes.said or notes.remarks or not (all(rows) and is_alike):
        return None
    spans = pairwise(accumulate(map(len, batches), initial=0))
    numbered = [
        replace(batch, keys=keys[start:end] or None, source_rows=np.arange(start, end))
        for batch, (start, end) in zip(batches, spans, strict=True)
    ]
    return Run(shards, reading.with_batches(numbered), rows)


def _runs(files: Sequence[Shard], most_bytes: int) -> Iterator[list[Shard]]:
    run, size, suffix = list[Shard](), 0, split_suffix(files[0].relative)[1]
    for shard in files:
        is_usual = split_suffix(shard.relative)[1] == suffix and not shard.location.is_remote
        is_small = is_usual and not shard.partition and (shard.size or 0) <= SMALL_BYTES
        own = (is_small and shard.size) or most_bytes
        if run and (size + own > most_bytes or len(run) == _RUN_SHARDS):
            yield run
            run, size = [], 0
        run.append(shard)
        size += own
    yield run


def _key_lines(shard: Shard) -> list[str]:
    """No lines, unless they are of the plainest kind."""
    text = read_small(shard.location.text + KEYS).decode()
    is_plain = text.endswith("\n") and "\r" not in text and not text.startswith("\ufeff")
    return text[:-1].split("\n") if is_plain else []
