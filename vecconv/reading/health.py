"""Watching batches go by for what is legal but seldom meant."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.packed_keys import PackedKeys
from vecconv.kernels import active
from vecconv.numeric.dtypes import all_finite

_KEYS_KEPT_BYTES = 4 << 20  # the first keys are kept, so that a repeat among them can be named


def nonfinite_rows(batch: Batch) -> Array:
    if batch.known_finite or all_finite(batch.vectors):
        return np.empty(0, np.intp)
    with np.errstate(invalid="ignore"):
        return np.flatnonzero(~np.isfinite(batch.vectors).all(axis=1))


def watch_values(batches: Iterable[Batch], notes: Notes) -> Iterator[Batch]:
    for batch in batches:
        if len(odd := nonfinite_rows(batch)):
            notes.tally("rows with NaN or infinity", batch.place(odd[0]), len(odd))
        yield batch if len(odd) or batch.known_finite else replace(batch, known_finite=True)


def watch_duplicates(batches: Iterable[Batch], notes: Notes) -> Generator[Batch, None, int]:
    """Returns their count. Keeps a 64-bit hash of each key, and up to twice that at the end."""
    hashes: list[bytes] = []
    source_rows: list[range | Array] = []
    first_keys: list[Sequence[str]] = []
    room = _KEYS_KEPT_BYTES
    seed = int.from_bytes(os.urandom(8))  # or some keys would be taken for repeats on every run
    for batch in batches:
        if batch.keys:
            text, end = _as_bytes(batch.keys)
            hashes.append(active.kernel.hash_keys(text, end, seed))
            source_rows.append(_compact(batch, source_rows[-1][-1] + 1 if source_rows else 0))
            if room > 0:
                first_keys.append(copy(batch.keys))
                room -= len(text) + 60 * len(batch)
        yield batch
    repeats, example = _count_repeats(hashes)
    if repeats:
        first, second = _first_two_rows(hashes, example)
        key = "".join(f": {show(key)}" for key in islice(chain(*first_keys), first, first + 1))
        rows = (next(islice(chain(*source_rows), at, None)) + 1 for at in (first, second))
        notes.warn(
            f"duplicate keys: {repeats:,} (as in rows {' and '.join(map(str, rows))}{key}); "
            "all rows are kept, and look-up gives the first"
        )
    return repeats


def _as_bytes(keys: Sequence[str]) -> tuple[bytes, bytes]:
    """The keys in UTF-8, each followed by a byte that none of them has, and that byte."""
    if isinstance(keys, PackedKeys):
        return keys.text, b"\0"
    if (text := "\0".join(keys)).count("\0") < len(keys):
        return text.encode(errors="surrogatepass") + b"\0", b"\0"
    return b"".join([key.encode(errors="surrogatepass") + b"\xff" for key in keys]), b"\xff"


def _compact(batch: Batch, following: int) -> range | Array:
    """The rows' numbers in the source, which mostly take no memory."""
    rows = batch.source_rows
    if rows is None:
        return range(following, following + len(batch))
    first = int(rows[0])
    in_order = rows.tobytes() == np.arange(first, first + len(rows)).tobytes()
    return range(first, first + len(rows)) if in_order else rows


def _count_repeats(hashes: list[bytes]) -> tuple[int, int]:
    """How many hashes repeat an earlier one, and one that does."""
    room = np.empty(sum(map(len, hashes)) // 8, np.int64)
    ordered = room[: active.kernel.sift_hashes(tuple(hashes), room)]
    ordered.sort()
    count = 0
    for start in range(0, len(ordered), 1 << 20):
        window = ordered[start : start + (1 << 20) + 1]
        count += int(np.count_nonzero(window[1:] == window[:-1]))
    # The earliest is the example, so that the message is the same on every run.
    for block in _as_arrays(hashes) if count else ():
        after = np.searchsorted(ordered, block) + 1
        repeated = (after < len(ordered)) & (ordered[np.minimum(after, len(ordered) - 1)] == block)
        if repeated.any():
            return count, int(block[repeated.argmax()])
    return 0, 0


def _as_arrays(hashes: list[bytes]) -> Iterator[Array]:
    return (np.frombuffer(block, np.int64) for block in hashes)


def _first_two_rows(hashes: list[bytes], wanted: int) -> list[int]:
    found: list[int] = []
    rows = 0
    for block in _as_arrays(hashes):
        found += (rows + np.flatnonzero(block == wanted)[:2]).tolist()
        if len(found) >= 2:
            break
        rows += len(block)
    return found[:2]
