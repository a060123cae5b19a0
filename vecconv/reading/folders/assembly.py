"""What the folders have in common whose table is put together from several files."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch
from vecconv.core.errors import UsageError, listed
from vecconv.core.options import ReadOptions, SharedReadOptions
from vecconv.core.reading import Reading
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import Shard

_STALE = "vectors without a document, as when that was deleted"


def for_matrix(options: ReadOptions, **changes: Any) -> ReadOptions:
    """The matrix takes the options that it can use, and leaves the rest to the other files."""
    own = {spec.name: getattr(options, spec.name) for spec in fields(options)}
    return replace(SharedReadOptions(**own), limit=None, keys_file=None, **changes)


def file_named(files: Sequence[Shard], asked: str | None) -> Shard | None:
    found = [f for f in files if asked in (f.relative, split_suffix(f.relative)[0])]
    return found[0] if len(found) == 1 else None


def open_choice(folder: str, matrices: Sequence[Shard]) -> UsageError:
    offered = listed(file.relative for file in matrices)
    return UsageError(f"{folder}: it has the matrices {offered}; choose one with --vector NAME")


def flat_names(records: Iterable[Mapping[str, Any]], taken: Iterable[str]) -> dict[str, str]:
    """The column for each field of the metadata."""
    taken = {KEY_NAME, VECTOR_NAME, *taken}
    own = dict.fromkeys(chain.from_iterable(records))
    return {name: f"metadata.{name}" if name in taken else name for name in own}


def completed(
    reading: Reading,
    complete: Callable[[Batch], tuple[Batch, Sequence[bool]]],
    options: ReadOptions,
    **facts: Any,
) -> Reading:
    """`complete` gives a batch its keys and columns, and says which rows have a document."""
    may_skip = options.on_bad_row == "skip"

    def batches() -> Iterator[Batch]:
        skipped = 0
        for bare in reading.batches:
            batch, found = complete(bare)
            if len(stale := np.flatnonzero(~np.asarray(found, bool))):
                place = bare.place(int(stale[0]))
                if not may_skip:
                    raise reading.notes.error(
                        "the vector has no document; if that was deleted, --on-bad-row skip "
                        "leaves such rows out",
                        place,
                    )
                reading.notes.tally(f"skipped {_STALE}", place, len(stale))
                skipped += len(stale)
            if len(batch := batch.filter(np.asarray(found, bool))):
                yield batch
        reading.origin.skipped_rows += skipped  # no sooner, as the file's rows are numbered by it

    is_certain = reading.schema.rows_certain and not may_skip
    whole = reading.with_batches(batches(), rows_certain=is_certain, **facts)
    whole.origin.stored = whole.schema
    return replace(whole, view=None)
