"""Watching batches go by for what is legal but seldom meant."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.numeric.dtypes import is_float

_KEYS_KEPT_BYTES = 4 << 20  # the first keys are kept, so that a repeat among them can be named


def name_row(batch: Batch, index: int, rows_before: int) -> str:
    key = "" if batch.keys is None else f", key {show(batch.keys[index])}"
    return f"row {rows_before + index + 1}{key}"


def nonfinite_rows(batch: Batch) -> Array:
    if batch.known_finite or not is_float(batch.vectors.dtype):
        return np.empty(0, np.intp)
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(batch.vectors)
    return np.empty(0, np.intp) if finite.all() else np.flatnonzero(~finite.all(axis=1))


def checked(batches: Iterable[Batch], notes: Notes, *, keys: bool = True) -> Iterator[Batch]:
    """Pass batches on, and at their end warn of whatever was odd about them."""
    batches = watch_values(filter(len, batches), notes)
    yield from watch_duplicates(batches, notes) if keys else batches
    notes.flush()


def watch_values(batches: Iterable[Batch], notes: Notes) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        if len(odd := nonfinite_rows(batch)):
            notes.tally("rows with NaN or infinity", name_row(batch, odd[0], rows), len(odd))
        rows += len(batch)
        yield batch if len(odd) or batch.known_finite else replace(batch, known_finite=True)


def watch_duplicates(batches: Iterable[Batch], notes: Notes) -> Generator[Batch, None, int]:
    """Returns their count. Keeps a 64-bit hash of each key, twice while they are sorted."""
    hashes: list[Array] = []
    first_keys: list[str] = []
    room = _KEYS_KEPT_BYTES
    for batch in batches:
        if batch.keys is not None:
            # Python hashes a string's stored bytes, which are the same for "bk" and "止".
            lengths = np.fromiter(map(len, batch.keys), np.int64, len(batch))
            hashes.append(np.fromiter(map(hash, batch.keys), np.int64, len(batch)) ^ lengths)
            if room > 0:
                first_keys += batch.keys
                room -= sum(map(len, batch.keys)) + 60 * len(batch)
        yield batch
    repeats, example = _count_repeats(hashes)
    if repeats:
        first, second = _first_two_rows(hashes, example)
        key = f": {show(first_keys[first])}" if first < len(first_keys) else ""
        notes.warn(
            f"duplicate keys: {repeats:,} (as in rows {first + 1} and {second + 1}{key}); "
            "all rows are kept, and look-up gives the first"
        )
    return repeats


def _count_repeats(hashes: list[Array]) -> tuple[int, int]:
    """How many hashes repeat an earlier one, and one that does."""
    if not hashes:
        return 0, 0
    ordered = np.concatenate(hashes)
    ordered.sort()
    count = 0
    for start in range(0, len(ordered), 1 << 20):
        window = ordered[start : start + (1 << 20) + 1]
        count += int(np.count_nonzero(window[1:] == window[:-1]))
    # The earliest is the example, so that the message is the same on every run.
    for block in hashes if count else ():
        after = np.searchsorted(ordered, block) + 1
        repeated = (after < len(ordered)) & (ordered[np.minimum(after, len(ordered) - 1)] == block)
        if repeated.any():
            return count, int(block[repeated.argmax()])
    return 0, 0


def _first_two_rows(hashes: list[Array], wanted: int) -> list[int]:
    found: list[int] = []
    rows = 0
    for block in hashes:
        found += (rows + np.flatnonzero(block == wanted)[:2]).tolist()
        if len(found) >= 2:
            break
        rows += len(block)
    return found[:2]
